//! The extension's own queries. They run as the extension's owner, and the caller's `search_path` cannot affect them.

use std::borrow::Cow;
use std::cell::RefCell;

use foldhash::HashMap;
use pgrx::pg_sys;

use super::execute::{Access, RowHandler, collect_rows};
use super::statement::{Planning, Statement};
use crate::error::Result;
use crate::pg::call::db::Db;
use crate::pg::cluster::shard::Target;
use crate::pg::ffi::guard::check_interrupts;
use crate::pg::value::row::{FromRow, ToRow};

/// Makes a `&'static Query` whose plan is kept for the life of the backend. The text must be a constant, so that no
/// user's text can become SQL.
macro_rules! sql {
    ($text:expr) => {{
        const TEXT: &str = $text;
        // The query is leaked and never dropped, since a backend that is exiting cannot free a plan.
        thread_local!(static QUERY: &'static $crate::pg::Query = $crate::pg::Query::leak(TEXT));
        QUERY.with(|query| *query)
    }};
}
pub(crate) use sql;

/// A constant statement. `Db::read` and `Db::write` run it as a look-up, and `Db::stream` runs it as a report.
pub struct Query {
    look_up: Statement,
    report: Statement,
    text: &'static str,
    /// The same statement with plans for one shard, by the shard's id.
    on_shards: RefCell<HashMap<i64, &'static Query>>,
}

impl Query {
    /// Only `sql!` calls this.
    pub fn leak(text: &'static str) -> &'static Self {
        Box::leak(Box::new(Self {
            look_up: Statement::new(Cow::Borrowed(text), Planning::Direct),
            report: Statement::new(Cow::Borrowed(text), Planning::EachTime),
            text,
            on_shards: RefCell::default(),
        }))
    }
}

impl Db {
    /// Returns all rows of a query that finds them by index. The reads of a call share one snapshot, until the call
    /// writes.
    pub fn read<T: FromRow>(&self, query: &Query, parameters: impl ToRow) -> Result<Vec<T>> {
        collect_rows(|each| self.run_look_up(query, &parameters, Access::Read, each))
    }

    /// As `read`, for a query that returns at most one row.
    pub fn read_one<T: FromRow>(&self, query: &Query, parameters: impl ToRow) -> Result<Option<T>> {
        Ok(self.read(query, parameters)?.pop())
    }

    /// Runs a statement that writes, under a new snapshot, and returns how many rows it wrote.
    pub fn write(&self, query: &Query, parameters: impl ToRow) -> Result<u64> {
        self.run_look_up(query, &parameters, Access::Write, &mut |_| Ok(()))
    }

    /// As `write`, and returns the statement's rows. Use this for `SELECT ... FOR UPDATE` too.
    pub fn write_returning<T: FromRow>(&self, query: &Query, parameters: impl ToRow) -> Result<Vec<T>> {
        collect_rows(|each| self.run_look_up(query, &parameters, Access::Write, each))
    }

    /// As `write_returning`, for a statement that returns at most one row.
    pub fn write_one<T: FromRow>(&self, query: &Query, parameters: impl ToRow) -> Result<Option<T>> {
        Ok(self.write_returning(query, parameters)?.pop())
    }

    /// As `write_one`, if a [direct plan](direct/README.md) can do this INSERT or UPDATE. Otherwise this gives `None`,
    /// having changed and locked no row. So a caller that has another way needs no subtransaction to try this way.
    pub fn write_directly<T: FromRow>(&self, query: &Query, parameters: impl ToRow) -> Result<Option<T>> {
        Ok(collect_rows(|each| self.run_look_up(query, &parameters, Access::DirectWrite, each))?.pop())
    }

    /// Gives `each` the rows of a report. The query is planned for these parameters, and read one batch at a time.
    pub fn stream<T: FromRow>(
        &self,
        query: &Query,
        parameters: impl ToRow,
        each: impl FnMut(T) -> Result<()>,
    ) -> Result<()> {
        self.stream_with(PlannerSettings::FOR_REPORT, query, parameters, each)
    }

    /// As `stream`, for a report that runs once for each range of keys and so must not scan a whole table each
    /// time.
    pub fn stream_range<T: FromRow>(
        &self,
        query: &Query,
        parameters: impl ToRow,
        each: impl FnMut(T) -> Result<()>,
    ) -> Result<()> {
        let settings = PlannerSettings { table_scans: false, ..PlannerSettings::FOR_REPORT };
        self.stream_with(settings, query, parameters, each)
    }

    fn stream_with<T: FromRow>(
        &self,
        settings: PlannerSettings,
        query: &Query,
        parameters: impl ToRow,
        mut each: impl FnMut(T) -> Result<()>,
    ) -> Result<()> {
        self.pin_search_path();
        let mut cursor = {
            let _planner = settings.apply();
            self.run_own(query, Access::Read, |query| self.open(&query.report, &parameters))?
        };
        while cursor.is_open() {
            let rows = collect_rows(|each| self.as_owner(|| cursor.fetch(each)))?;
            for row in rows {
                check_interrupts();
                each(row)?;
            }
        }
        Ok(())
    }

    fn run_look_up(
        &self,
        query: &Query,
        parameters: &dyn ToRow,
        access: Access,
        each: RowHandler,
    ) -> Result<u64> {
        let _planner = PlannerSettings::FOR_LOOK_UP.apply();
        self.run_own(query, access, |query| self.execute(&query.look_up, parameters, access, each))
    }

    /// Runs `run` as the owner. If the call has a shard, `run` gets the form of `query` that is planned for that shard.
    #[inline]
    fn run_own<T>(&self, query: &Query, access: Access, run: impl FnOnce(&Query) -> Result<T>) -> Result<T> {
        let Some(shard) = self.shard() else { return self.as_owner(|| run(query)) };
        if access != Access::Read {
            self.keep_shard_here(&shard)?;
        }
        let query = *query.on_shards.borrow_mut().entry(shard.id).or_insert_with(|| Query::leak(query.text));
        Target { shard, lent_view: None }.apply(|| self.as_owner(|| run(query)))
    }
}

/// The planner's settings for the extension's own queries. JIT is always off: compiling a report's many expressions
/// takes seconds, and the cost penalty on a disabled kind of plan would trigger it.
#[derive(Clone, Copy)]
struct PlannerSettings {
    table_scans: bool,
    nested_loops: bool,
    jit: bool,
}

impl PlannerSettings {
    /// Nested loops are off. The planner expects one row for a program that is newer than the statistics, and a
    /// nested loop over that program's rows takes quadratic time.
    const FOR_REPORT: Self = Self { table_scans: true, nested_loops: false, jit: false };
    /// Table scans are off. A plan that is made while a table is small would scan the table, and would be kept
    /// while a single transaction fills it.
    const FOR_LOOK_UP: Self = Self { table_scans: false, nested_loops: true, jit: false };

    fn apply(self) -> SavedPlannerSettings {
        SavedPlannerSettings(self.swap())
    }

    /// Puts these settings in force, and returns the previous settings.
    fn swap(self) -> Self {
        // SAFETY: these are plain global variables. No user's code, and so no SET, runs until they are restored.
        unsafe {
            Self {
                table_scans: (&raw mut pg_sys::enable_seqscan).replace(self.table_scans),
                nested_loops: (&raw mut pg_sys::enable_nestloop).replace(self.nested_loops),
                jit: (&raw mut pg_sys::jit_enabled).replace(self.jit),
            }
        }
    }
}

/// Restores the settings when it is dropped.
struct SavedPlannerSettings(PlannerSettings);

impl Drop for SavedPlannerSettings {
    fn drop(&mut self) {
        self.0.swap();
    }
}
