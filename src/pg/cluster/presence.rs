//! Whether Citus is there, and which errors are its own.

use pgrx::pg_sys::{self, Oid};

use crate::pg::ffi::caught::Caught;
use crate::pg::ffi::settings::{current_value, is_defined};
use crate::pg::ffi::text::c_string;

thread_local! {
    /// Citus can only be loaded when the server starts, so the answer never changes.
    static IS_LOADED: bool = is_defined(c"citus.shard_count");
}

/// Whether the server has loaded Citus. This is all that a server without Citus ever asks.
#[inline]
pub fn is_citus_loaded() -> bool {
    IS_LOADED.with(|is_loaded| *is_loaded)
}

/// Whether this database has Citus, so that users' tables may be distributed.
fn is_citus_installed() -> bool {
    // SAFETY: this is a catalog look-up.
    is_citus_loaded() && unsafe { pg_sys::get_extension_oid(c"citus".as_ptr(), true) } != Oid::INVALID
}

/// Whether a query of users' tables must be planned for each run. Citus finds a distributed table's shard from the
/// parameters' values, and has no generic plan for a join.
pub fn plans_need_values() -> bool {
    is_citus_installed()
}

/// Whether Citus opened this connection, to run another node's statements.
pub fn is_serving_another_node() -> bool {
    current_value(c"application_name").to_bytes().starts_with(b"citus_internal")
}

/// The name by which users know a table of this schema. A shard's name ends in its id, which they do not know.
pub fn without_shard_id(name: &str, schema: Oid) -> &str {
    let exists = |table| {
        // SAFETY: this is a catalog look-up, which reads a C string.
        c_string(table)
            .is_ok_and(|table| unsafe { pg_sys::get_relname_relid(table.as_ptr(), schema) } != Oid::INVALID)
    };
    match name.rsplit_once('_') {
        Some((table, id)) if id.parse::<u64>().is_ok() && is_citus_installed() && exists(table) => table,
        _ => name,
    }
}

/// A shard's id has at least six digits. A name such as `orders_202601` matches too, and its error is then raised.
fn names_a_shard(message: &str) -> bool {
    message.split('_').skip(1).any(|part| part.bytes().take_while(u8::is_ascii_digit).count() >= 6)
}

/// Whether a read of users' tables may have failed because of how the cluster is laid out, or because a node is down.
pub fn is_about_the_cluster(caught: &Caught, is_on_a_shard: bool) -> bool {
    if !is_citus_installed() {
        return false;
    }
    match caught.sqlstate().as_str() {
        // Citus cannot run the query, or cannot run it in this transaction. Many of its errors have no SQLSTATE.
        "0A000" | "25001" | "XX000" => true,
        // A table, a function, a role or a schema that is missing here may well exist on the coordinator.
        "42P01" | "42883" | "42704" | "3F000" => is_on_a_shard,
        "42501" => match caught.message_format().as_str() {
            // Citus copies a view to the workers without its grants.
            "permission denied for view %s" => is_on_a_shard,
            // It reads the shards under a view with the rights of the reader, not those of the view's owner.
            "permission denied for table %s" => names_a_shard(&caught.message()),
            _ => false,
        },
        sqlstate => sqlstate.starts_with("08") || sqlstate.starts_with("57P"),
    }
}
