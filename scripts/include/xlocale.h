/* conda-forge's PostgreSQL headers include this file, which glibc folded into locale.h in 2.26. */
#include <locale.h>
