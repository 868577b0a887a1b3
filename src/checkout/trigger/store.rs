//! The trigger's queries whose text does not depend on the shop's table.

use crate::document::JsonBuf;
use crate::error::Result;
use crate::pg::row::ToRow;
use crate::pg::{Composite, Db, Oid, sql};

/// The table's quoted name. For a partition it is the name of the root table, which has the shop's grants.
pub fn root_table_name(db: &Db, table: Oid) -> Result<String> {
    let query = sql!("SELECT coalesce(pg_partition_root($1), $1)::regclass::text");
    Ok(db.read_one(query, (table,))?.unwrap_or_default())
}

/// Splits a name such as `shop."Cart"` at its dots, and unquotes the parts as PostgreSQL does.
pub fn name_parts(db: &Db, name: &str) -> Result<Vec<String>> {
    Ok(db.read_one(sql!("SELECT parse_ident($1)"), (name,))?.unwrap_or_default())
}

/// Calls `loyalty._row_order` as the caller. Its `arguments` start at `$2`, since `$1` is the trigger's `row`.
pub fn call_row_order(db: &Db, row: &Composite, arguments: impl ToRow) -> Result<Option<JsonBuf>> {
    let statement = "SELECT loyalty._row_order($2, $3, $4, $5, $6, $7)".to_owned();
    Ok(db.run_as_caller::<Option<JsonBuf>>(statement, row, arguments)?.pop().flatten())
}
