//! Everything that touches PostgreSQL's C interface, and so all of the `unsafe`. Start with README.md.
//!
//! An error that PostgreSQL raises unwinds the Rust stack, and never arrives as an `Err`. Only a subtransaction can
//! catch such an error, because only a rollback cleans up what the error left half done.

#![allow(unsafe_code, reason = "this module is the boundary")]

mod backend;
mod call;
mod cluster;
mod entry;
mod ffi;
mod parser;
mod query;
mod user;
mod value;

pub use backend::database::{database_id, enum_change_count};
pub use backend::lane;
pub use backend::memo::{TransactionMemo, TransactionPoint, rollback_count};
pub use backend::reloads::has_transaction_snapshot;
pub use backend::shared_table::SharedTable;
pub use backend::snapshot::SnapshotStamp;
pub use backend::zone::Zone;
pub use call::db::Db;
pub use call::identity::Role;
pub use call::subtransaction::{Ending, SubtransactionError};
pub(crate) use entry::export::export;
pub use entry::rows::Rows;
pub use ffi::guard::check_interrupts;
pub use ffi::notice::warn;
pub use pgrx::pg_sys::{Datum, Oid};
pub use query::own::Query;
pub(crate) use query::own::sql;
pub use query::statement::Planning;
pub use user::reader::{ReadFailure, ReadOptions, Reader};
pub use user::scan::{Scan, ScannedRow};
pub use user::table_column::{ColumnKind, Generated, TableColumn};
pub use user::trigger::{NewRow, Trigger};
pub use value::composite::Composite;
pub use value::convert::ToSql;
pub(crate) use value::convert::to_sql_as;
pub(crate) use value::record::record;
pub(crate) use value::row::row;
pub use value::scalar::Tid;
pub use value::sql_type::SqlType;
pub(crate) use value::text::keyword;

/// For a store that reads or writes a row by hand.
pub mod row {
    pub use super::value::row::{FromRow, Joined, RowReader, RowWriter, ToRow};
}

/// What the macros' expansions refer to.
pub mod macro_support {
    pub use pgrx::pg_sys::{FunctionCallInfo, Pg_finfo_record};

    pub use super::entry::export::SqlFunction;
    pub use super::value::record::{record_to_datum, records_to_array};

    /// The only functions through which `export!` can enter.
    pub mod enter {
        pub use crate::pg::cluster::entry::enter_on_any_node as function;
        pub use crate::pg::entry::row_filter::enter_row_filter as row_filter;
    }
}

/// Runs once in each backend, when the backend loads the library.
pub fn init() {
    backend::database::watch_enums();
    backend::memo::watch_transactions();
    backend::reloads::watch_relations();
    // The clock's setting comes last: it reserves the prefix, which drops the values of settings not yet defined.
    call::actor::define_setting();
    call::clock::define_setting();
    user::released_locks::watch_rollbacks();
}
