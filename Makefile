# Every target builds for the PostgreSQL that PG_CONFIG names: by default, the pg_config on PATH.
export PG_CONFIG DESTDIR

.PHONY: all install package demo psql sql test bench check lint
.NOTPARALLEL:

# A release build, ready for `sudo make install`.
all:
	@scripts/build.sh release

install:
	@scripts/install.sh

# psql on a private server that is gone when psql ends.
psql:
	@scripts/with-server.sh debug scripts/psql.sh

# Runs FILE on a private server.
sql:
	@scripts/with-server.sh debug scripts/psql.sh --file='$(or $(FILE),$(error usage: make sql FILE=script.sql))'

# Every test, or ONLY='<a folder of pgrx-tests/tests, or "unit"> [filter]'.
test:
	@scripts/test.sh $(ONLY)

# Type-checks the extension.
check:
	@scripts/cargo.sh check

lint:
	@scripts/lint.sh
