//! A row trigger's event, and SQL that runs as the role that fired the trigger.

use std::cell::RefCell;
use std::hash::Hash;
use std::num::NonZeroUsize;
use std::rc::Rc;

use lru::LruCache;
use pgrx::pg_sys::{self, Datum, Oid};

use super::table_column::TableColumn;
use crate::error::{Error, Result};
use crate::pg::call::db::Db;
use crate::pg::entry::export::FunctionResult;
use crate::pg::ffi::text::owned_text;
use crate::pg::query::execute::{Access, collect_rows};
use crate::pg::query::statement::{Planning, Statement};
use crate::pg::value::composite::{Composite, WithRow, tuple_of};
use crate::pg::value::convert::FromSql;
use crate::pg::value::row::{FromRow, ToRow};
use crate::pg::value::sql_type::expect_type;

const KEPT_STATEMENTS: NonZeroUsize = NonZeroUsize::new(64).unwrap();

#[derive(PartialEq, Eq, Hash)]
struct StatementKey {
    text: String,
    /// The type cache's number for the layout of the row in `$1`, which any ALTER TABLE changes. A plan holds the
    /// positions and types of a parameter's fields, and PostgreSQL does not plan again when those change.
    layout: u64,
}

thread_local! {
    /// The plans of `run_as_caller`. The cache is never dropped, since a backend that is exiting cannot free a
    /// plan.
    static STATEMENTS: &'static RefCell<LruCache<StatementKey, Rc<Statement>>> =
        Box::leak(Box::new(RefCell::new(LruCache::new(KEPT_STATEMENTS))));
}

/// The event that fired a row trigger.
pub struct Trigger {
    pub name: String,
    pub arguments: Vec<String>,
    pub table: Oid,
    pub columns: Vec<TableColumn>,
    pub is_before: bool,
    pub is_update: bool,
    /// The row that PL/pgSQL calls `NEW`.
    pub row: Composite,
}

/// What a trigger function returns: the row that a BEFORE trigger lets through.
pub struct NewRow(pub Composite);

// SAFETY: the call is checked to be a trigger's, and the row to have the type of the trigger's table.
unsafe impl FunctionResult for NewRow {
    fn into_result(self, db: &Db) -> Result<Option<Datum>> {
        let data = db.trigger_data().ok_or_else(|| Error::bug("only a trigger can return a new row"))?;
        // SAFETY: the trigger's table is open for the whole call.
        expect_type(unsafe { (*(*data.tg_relation).rd_rel).reltype }, self.0.type_oid())?;
        let header = self.0.header()?;
        // SAFETY: the header starts a whole row, which is copied.
        Ok(Some(Datum::from(unsafe { pg_sys::heap_copytuple(&mut tuple_of(header)) })))
    }
}

impl Db {
    fn trigger_data(&self) -> Option<&pg_sys::TriggerData> {
        // SAFETY: the context is checked to be a trigger's, and lives for the whole call.
        unsafe { pgrx::called_as_trigger(self.call).then(|| &*(*self.call).context.cast()) }
    }

    /// Returns the trigger's event. Fails unless the call is a BEFORE or AFTER trigger for each row of an INSERT or
    /// an UPDATE.
    pub fn trigger(&self) -> Result<Trigger> {
        let misuse = || {
            Error::invalid(format!(
                "{} must be a trigger FOR EACH ROW, BEFORE or AFTER an INSERT",
                self.function_name()
            ))
        };
        let data = self.trigger_data().ok_or_else(misuse)?;
        // SAFETY: the parts of the trigger's data live for the whole call.
        unsafe {
            let (event, trigger, table) = (data.tg_event, &*data.tg_trigger, &*data.tg_relation);
            let is_update = pgrx::trigger_fired_by_update(event);
            if !pgrx::trigger_fired_for_row(event)
                || pgrx::trigger_fired_instead(event)
                || !(is_update || pgrx::trigger_fired_by_insert(event))
            {
                return Err(misuse());
            }
            let tuple = if is_update { data.tg_newtuple } else { data.tg_trigtuple };
            Ok(Trigger {
                name: owned_text(trigger.tgname),
                arguments: (0..trigger.tgnargs as usize)
                    .map(|index| owned_text(*trigger.tgargs.add(index)))
                    .collect(),
                table: table.rd_id,
                columns: TableColumn::all(table.rd_att),
                is_before: pgrx::trigger_fired_before(event),
                is_update,
                row: Composite::from_datum(
                    pg_sys::heap_copy_tuple_as_datum(tuple, table.rd_att),
                    (*table.rd_rel).reltype,
                )?,
            })
        }
    }

    /// Runs `text` with the caller's own rights and `search_path`. `$1` is `row`, and `others` follow.
    pub fn run_as_caller<T: FromRow>(
        &self,
        text: String,
        row: &Composite,
        others: impl ToRow,
    ) -> Result<Vec<T>> {
        // SAFETY: this is a catalog look-up, which raises unless the type is composite.
        let layout = unsafe { pg_sys::assign_record_type_identifier(row.type_oid(), -1) };
        let statement = STATEMENTS.with(|kept| {
            let new = || Rc::new(Statement::new(text.clone().into(), Planning::Once));
            Rc::clone(kept.borrow_mut().get_or_insert(StatementKey { text: text.clone(), layout }, new))
        });
        self.unpin_search_path();
        collect_rows(|each| self.execute(&statement, &WithRow(row, others), Access::Write, each))
    }
}
