//! Looks users' tables up by name. The answers are current, as the planner's are, whatever the snapshot.

use std::collections::BTreeMap;

use pgrx::PgTupleDesc;
use pgrx::pg_sys::{self, Oid};

use crate::error::Result;
use crate::pg::call::db::Db;
use crate::pg::call::subtransaction::{Ending, SubtransactionError};
use crate::pg::cluster::context::senders_search_path;
use crate::pg::ffi::guard::guarded_externs;
use crate::pg::ffi::settings::set_at_this_level;
use crate::pg::ffi::text::{c_string, owned_text};
use crate::pg::value::input::oid_from_name;

guarded_externs! {
    fn try_relation_open(relation: Oid, lock: pg_sys::LOCKMODE) -> pg_sys::Relation;
}

impl Db {
    /// Finds a relation with the caller's own `search_path` and rights.
    pub fn find_relation(&self, name: &str) -> Result<Option<Oid>> {
        if let Some(path) = senders_search_path() {
            self.pin_search_path();
            set_at_this_level(c"search_path", &c_string(&path)?);
        } else {
            self.unpin_search_path();
        }
        let relation = self.relation_named(name);
        self.unpin_search_path();
        relation
    }

    fn relation_named(&self, name: &str) -> Result<Option<Oid>> {
        match self.try_subtransaction(|| oid_from_name(name, pg_sys::REGCLASSOID).map(Ending::Undo)) {
            Ok(relation) => Ok(Some(relation)),
            Err(SubtransactionError::Returned(error)) => Err(error),
            Err(SubtransactionError::Raised(caught)) => match caught.sqlstate().as_str() {
                // The relation or its schema does not exist, or the name is malformed.
                "42P01" | "42601" | "42602" | "3F000" | "0A000" | "22003" => Ok(None),
                _ => caught.rethrow(),
            },
        }
    }

    /// Returns the type of each column of the relation with this qualified name. The relation stays locked against
    /// changes to its columns.
    ///
    /// A domain counts as its base type. A built-in type has its catalog name (`int4`, `text[]`), and any other
    /// type has its qualified name. The name of an enum starts with the word `enum`.
    pub fn columns_of(&self, name: &str) -> Result<Option<BTreeMap<String, String>>> {
        self.pin_search_path();
        let look_up = || self.as_owner(|| self.relation_named(name));
        let Some(id) = look_up()? else { return Ok(None) };
        // SAFETY: the relation stays open while its descriptor is read.
        unsafe {
            let relation = try_relation_open(id, pg_sys::AccessShareLock.cast_signed());
            let Some(opened) = relation.as_ref() else {
                // It was dropped during the wait for its lock, and another may have taken its name.
                return if look_up()? == Some(id) { Ok(None) } else { self.columns_of(name) };
            };
            let description = PgTupleDesc::from_pg_unchecked(opened.rd_att);
            let columns = description.iter().filter(|column| !column.attisdropped);
            let columns =
                columns.map(|column| (owned_text(column.attname.data.as_ptr()), type_name(column.atttypid)));
            let columns = columns.collect();
            pg_sys::relation_close(relation, pg_sys::NoLock.cast_signed());
            Ok(Some(columns))
        }
    }

    /// Whether the column's collation can call two different strings equal. `relation` is a qualified name.
    /// PostgreSQL raises an error if the relation or the column does not exist.
    pub fn has_nondeterministic_collation(&self, relation: &str, column: &str) -> Result<bool> {
        self.pin_search_path();
        let relation = self.as_owner(|| oid_from_name(relation, pg_sys::REGCLASSOID))?;
        let column = c_string(column)?;
        let (mut ty, mut modifier, mut collation) = (Oid::INVALID, 0, Oid::INVALID);
        // SAFETY: these are catalog look-ups, which read a C string and write to local variables.
        unsafe {
            let number = pg_sys::get_attnum(relation, column.as_ptr());
            pg_sys::get_atttypetypmodcoll(relation, number, &mut ty, &mut modifier, &mut collation);
            Ok(collation != Oid::INVALID && !pg_sys::get_collation_isdeterministic(collation))
        }
    }
}

fn type_name(declared: Oid) -> String {
    // SAFETY: these are catalog look-ups. The type's row exists, or an earlier look-up would have raised an error.
    // The row is released once it has been read.
    unsafe {
        let ty = pg_sys::getBaseType(declared);
        let element = pg_sys::get_element_type(ty);
        if element != Oid::INVALID {
            return type_name(element) + "[]";
        }
        if pg_sys::type_is_enum(ty) {
            // PostgreSQL has no operators for a domain over an enum.
            let kind = if ty == declared { "enum " } else { "" };
            return format!("{kind}{}", owned_text(pg_sys::format_type_be_qualified(declared)));
        }
        if ty.to_u32() >= pg_sys::FirstGenbkiObjectId {
            return owned_text(pg_sys::format_type_be_qualified(ty));
        }
        let row = pg_sys::SearchSysCache1(pg_sys::SysCacheIdentifier::TYPEOID as _, ty.into());
        let name = owned_text(
            (*pg_sys::heap_tuple_get_struct::<pg_sys::FormData_pg_type>(row)).typname.data.as_ptr(),
        );
        pg_sys::ReleaseSysCache(row);
        name
    }
}
