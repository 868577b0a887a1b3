//! `_view_rows`, which the public views call once the tables are distributed.
//!
//! Citus would send a view's query to the shards with the reader's own rights, and can plan few of these queries
//! across shards. So each view's definition is kept as a private view, `_plain_<name>`, and is run on one shard at a time.

use pgrx::pg_sys::{self, Datum, Oid};

use super::conditions::{Condition, FIRST_CONDITION};
use super::layout::{Layout, Shard};
use super::raw_query::{RawRows, RawValue};
use super::shard::{Target, not_prepared};
use crate::error::{Error, Result};
use crate::pg::call::db::Db;
use crate::pg::entry::export::{FunctionResult, export};
use crate::pg::ffi::guard::check_interrupts;
use crate::pg::ffi::text::{c_string, owned_text};
use crate::pg::query::own::sql;
use crate::sql_text::quote_name;

/// How many names are tried in the search for one that hashes to each shard.
const MAX_TRIED_KEYS: u32 = 100_000;

export!(view_rows);

/// The arguments are a NULL of the private view's type, a key if only that key's shard is wanted, and conditions.
fn view_rows(db: &Db) -> Result<StoredRows> {
    let mut arguments = db.raw_arguments();
    let Some(([shape, key], conditions)) = arguments.split_first_chunk::<FIRST_CONDITION>() else {
        return Err(Error::invalid("a view's rows need its type and a key"));
    };
    let (view, conditions) = (PlainView::open(db, shape.ty)?, Condition::read_all(conditions)?);
    let program = conditions.iter().find_map(Condition::program);
    let key = key.text()?.map_or_else(|| program.map_or(Ok(None), RawValue::text), |key| Ok(Some(key)))?;
    let (rows, layout) = (RawRows::new(db), db.layout()?.ok_or_else(not_prepared)?);
    let shards = match &key {
        Some(key) => std::slice::from_ref(layout.shard_of(key.as_bytes())?),
        None => &layout.shards,
    };
    for shard in shards {
        check_interrupts();
        if shard.is_here {
            view.read(db, shard, &conditions, &rows)?;
        } else if let Some(key) =
            key.clone().map_or_else(|| key_of(db, &layout, shard), |key| Ok(Some(key)))?
        {
            db.connect();
            arguments.splice(1..FIRST_CONDITION, [RawValue::new(key.as_str())?]);
            // SAFETY: the values come from the same function, for the same view.
            db.send(&layout, &key, &arguments, &mut |row| unsafe { rows.push_value(row) })?;
        }
    }
    Ok(StoredRows)
}

/// A name that hashes to `shard`. `None` means that the shard has no program.
fn key_of(db: &Db, layout: &Layout, shard: &Shard) -> Result<Option<String>> {
    // The program "default" needs no row.
    let mut names =
        ["default".to_owned()].into_iter().chain((0..MAX_TRIED_KEYS).map(|number| number.to_string()));
    while shard.key.get().is_none()
        && let Some(name) = names.next()
    {
        layout.shard_of(name.as_bytes())?.key.get_or_init(|| name);
    }
    if let Some(key) = shard.key.get() {
        return Ok(Some(key.clone()));
    }
    // No other name is likely to hash to the shard of a tenant that has been isolated.
    let query = sql!(
        "SELECT success, result FROM run_command_on_shards('loyalty._programs', 'SELECT min(program) FROM %s')
         WHERE shardid = $1"
    );
    match db.read_one::<(bool, String)>(query, (shard.id,))? {
        Some((true, name)) => Ok((!name.is_empty()).then(|| shard.key.get_or_init(|| name).clone())),
        failure => Err(Error::unreachable(format!("shard {} could not be read", shard.id))
            .detail(failure.map(|(_, message)| message).unwrap_or_default())),
    }
}

/// The private view that has a public view's definition.
struct PlainView {
    oid: Oid,
    name: String,
}

impl PlainView {
    /// Fails unless the caller may read the public view.
    fn open(db: &Db, row_type: Oid) -> Result<Self> {
        // SAFETY: these are catalog look-ups.
        unsafe {
            let (oid, schema) =
                (pg_sys::get_typ_typrelid(row_type), pg_sys::get_func_namespace((*(*db.call).flinfo).fn_oid));
            let name = owned_text(pg_sys::get_rel_name(oid));
            let public_name =
                name.strip_prefix("_plain_").filter(|_| pg_sys::get_rel_namespace(oid) == schema);
            let public_name =
                public_name.ok_or_else(|| Error::invalid("the type is not that of a view of loyalty"))?;
            let public = pg_sys::get_relname_relid(c_string(public_name)?.as_ptr(), schema);
            if pg_sys::pg_class_aclcheck(public, db.caller, pg_sys::ACL_SELECT as _)
                != pg_sys::AclResult::ACLCHECK_OK
            {
                return Err(Error::forbidden(format!("permission denied for view {public_name}"))
                    .hint("On a cluster the reader needs the right to the whole view, even to read it through another."));
            }
            Ok(Self { oid, name })
        }
    }

    /// The query runs as the caller, since the view asks who that is.
    fn read(&self, db: &Db, shard: &Shard, conditions: &[Condition], rows: &RawRows) -> Result<()> {
        let tests =
            conditions.iter().zip(1..).map(|(condition, number)| format!(" AND {}", condition.sql(number)));
        let text = format!(
            "SELECT * FROM loyalty.{} WHERE true{}",
            quote_name(&self.name),
            tests.collect::<String>()
        );
        let values: Vec<RawValue> = conditions.iter().map(|condition| condition.value).collect();
        // The statement may have begun long ago, as a cursor's has.
        db.use_statement_snapshot();
        db.require_snapshot_after_move(shard)?;
        let target =
            Target { shard: db.go_to_shard(shard)?, lent_view: Some((self.oid, db.signature.owner)) };
        db.pin_search_path();
        // SAFETY: the slot holds a row.
        target.apply(|| db.run_raw(&text, &values, &mut |row| unsafe { rows.push_row(row) }))
    }
}

/// Says that the result is in the call's `RawRows`.
struct StoredRows;

// SAFETY: only `view_rows` makes this value, after it has started a set. PostgreSQL then ignores the datum.
unsafe impl FunctionResult for StoredRows {
    fn into_result(self, _: &Db) -> Result<Option<Datum>> {
        Ok(Some(Datum::from(0)))
    }
}
