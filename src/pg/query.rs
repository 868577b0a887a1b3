//! The extension's own queries. They run as its owner, with a pinned `search_path`.

use std::borrow::Cow;

use pgrx::pg_sys;

use super::db::Db;
use super::row::{FromRow, ToRow};
use super::spi::{Access, EachRow, Planning, Statement, collect};
use crate::error::Result;

/// A query whose text is a constant, so that no user's text can become SQL.
macro_rules! sql {
    ($text:expr) => {{
        static QUERY: $crate::pg::Query = $crate::pg::Query::new($text);
        &QUERY
    }};
}
pub(crate) use sql;

pub struct Query {
    by_index: Statement,
    report: Statement,
}

// SAFETY: a static demands `Sync`, but a backend has one thread.
unsafe impl Sync for Query {}

impl Query {
    pub const fn new(text: &'static str) -> Self {
        Self {
            by_index: Statement::new(Cow::Borrowed(text), Planning::Once),
            report: Statement::new(Cow::Borrowed(text), Planning::EachTime),
        }
    }
}

impl Db {
    /// For look-ups by index. The reads of a call share one snapshot, until it writes.
    pub fn read<T: FromRow>(&self, query: &Query, parameters: impl ToRow) -> Result<Vec<T>> {
        self.pin_search_path();
        self.read_qualified(query, parameters)
    }

    pub fn read_one<T: FromRow>(&self, query: &Query, parameters: impl ToRow) -> Result<Option<T>> {
        Ok(self.read(query, parameters)?.pop())
    }

    /// Spares the cost of pinning `search_path`. The query must give the schema of every table, function,
    /// type and operator.
    pub fn read_qualified<T: FromRow>(&self, query: &Query, parameters: impl ToRow) -> Result<Vec<T>> {
        collect(|each| self.by_index(query, &parameters, Access::Read, each))
    }

    /// Gives the number of rows written.
    pub fn write(&self, query: &Query, parameters: impl ToRow) -> Result<u64> {
        self.pin_search_path();
        self.by_index(query, &parameters, Access::Write, &mut |_| Ok(()))
    }

    /// Also for `SELECT ... FOR UPDATE`.
    pub fn write_returning<T: FromRow>(&self, query: &Query, parameters: impl ToRow) -> Result<Vec<T>> {
        self.pin_search_path();
        collect(|each| self.by_index(query, &parameters, Access::Write, each))
    }

    pub fn write_one<T: FromRow>(&self, query: &Query, parameters: impl ToRow) -> Result<Option<T>> {
        Ok(self.write_returning(query, parameters)?.pop())
    }

    /// For reports: planned for these parameters, and read a batch at a time.
    pub fn stream<T: FromRow>(
        &self,
        query: &Query,
        parameters: impl ToRow,
        mut each: impl FnMut(T) -> Result<()>,
    ) -> Result<()> {
        self.pin_search_path();
        let mut cursor = {
            let _planner = PlannerSettings::for_report();
            self.as_owner(|| self.open(&query.report, &parameters))?
        };
        while cursor.is_open() {
            let rows = collect(|each| self.as_owner(|| cursor.fetch(each)))?;
            rows.into_iter().try_for_each(&mut each)?;
        }
        Ok(())
    }

    fn by_index(&self, query: &Query, parameters: &dyn ToRow, access: Access, each: EachRow) -> Result<u64> {
        let _planner = PlannerSettings::for_look_up();
        self.as_owner(|| self.execute(&query.by_index, parameters, access, each))
    }
}

/// Restores the settings when it is dropped.
struct PlannerSettings {
    scans: bool,
    jit: bool,
}

impl PlannerSettings {
    /// Compiling a report's many expressions takes seconds, and wins nothing back.
    fn for_report() -> Self {
        // SAFETY: plain globals. No user's code runs, and so no SET, until they are restored.
        unsafe {
            let before = Self { scans: pg_sys::enable_seqscan, jit: pg_sys::jit_enabled };
            pg_sys::jit_enabled = false;
            before
        }
    }

    /// A plan made while a table is small would scan it, and would be kept while one transaction fills it.
    /// JIT is off too, or the penalty on a scan that remains would start it.
    fn for_look_up() -> Self {
        let before = Self::for_report();
        // SAFETY: as above.
        unsafe { pg_sys::enable_seqscan = false };
        before
    }
}

impl Drop for PlannerSettings {
    fn drop(&mut self) {
        // SAFETY: plain globals.
        unsafe { (pg_sys::enable_seqscan, pg_sys::jit_enabled) = (self.scans, self.jit) }
    }
}
