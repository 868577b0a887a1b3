//! Runs a statement as the current role, with an explicit choice of snapshot.
//!
//! pgrx's `Spi` chooses the snapshot by whether the transaction has written. A read then either misses recent
//! changes or takes a transaction id.

use std::ffi::{c_char, c_int, c_long};
use std::ptr;

use pgrx::pg_sys::{self, Datum, SPIPlanPtr};

use super::direct::{Outcome, Run};
use super::statement::{Statement, spi_error};
use crate::error::{Error, Result};
use crate::pg::backend::reloads::check_after_write;
use crate::pg::call::db::Db;
use crate::pg::ffi::guard::{check_interrupts, guarded_externs};
use crate::pg::ffi::memory::in_scratch;
use crate::pg::value::row::{FromRow, RowReader, RowWriter, ToRow};
use crate::pg::value::small_list::SmallList;

guarded_externs! {
    fn SPI_execute_plan(
        plan: SPIPlanPtr, values: *const Datum, nulls: *const c_char, read_only: bool, limit: c_long,
    ) -> c_int;
    fn SPI_execute_snapshot(
        plan: SPIPlanPtr, values: *const Datum, nulls: *const c_char, snapshot: pg_sys::Snapshot, crosscheck: pg_sys::Snapshot,
        read_only: bool, fire_triggers: bool, limit: c_long,
    ) -> c_int;
    fn SPI_cursor_open(
        name: *const c_char, plan: SPIPlanPtr, values: *const Datum, nulls: *const c_char, read_only: bool,
    ) -> pg_sys::Portal;
    fn SPI_cursor_fetch(portal: pg_sys::Portal, forward: bool, count: c_long);
}

const ALL_ROWS: c_long = 0;
const ROWS_PER_FETCH: i64 = 1000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    /// The statement runs under the call's snapshot. It takes no transaction id, and works on a standby.
    Read,
    /// The statement runs under a new snapshot, and the call's next read takes a new snapshot too.
    Write,
    /// As `Write`, but only by a direct plan. If there is none, or it declines, the statement touches no rows.
    DirectWrite,
}

/// How much of a statement its direct plan has done.
struct Progress {
    touched: u64,
    is_finished: bool,
}

impl Progress {
    const NONE: Self = Self { touched: 0, is_finished: false };
}

/// An open query, which must not outlive the subtransaction that opened it.
pub struct Cursor<'a> {
    db: &'a Db,
    portal: Option<pg_sys::Portal>,
}

/// Is called for each row of a result. It is not generic, so that the library has one copy of the code that runs a
/// query.
pub type RowHandler<'a> = &'a mut dyn FnMut(&mut RowReader) -> Result<()>;

/// Collects the rows that `run` gives to its handler.
pub fn collect_rows<T: FromRow, R>(run: impl FnOnce(RowHandler) -> Result<R>) -> Result<Vec<T>> {
    let mut rows = Vec::new();
    run(&mut |columns| T::read(columns).map(|row| rows.push(row)))?;
    Ok(rows)
}

impl Db {
    /// Fails while a scan or another query is using the call's memory for queries.
    fn require_idle(&self) -> Result<()> {
        if self.is_busy.get() {
            Err(Error::bug("a query ran during a scan or another query"))
        } else {
            Ok(())
        }
    }

    /// # Safety
    /// The current memory context outlives the result.
    unsafe fn convert(&self, parameters: &dyn ToRow) -> Result<RowWriter<'_>> {
        // SAFETY: the caller upholds the contract.
        let mut columns = unsafe { RowWriter::new() };
        let _busy = self.mark_busy();
        parameters.write(&mut columns)?;
        Ok(columns)
    }

    /// Gives `run` the plan, the parameters' values and their null marks, in scratch memory.
    fn with_parameters<T>(
        &self,
        statement: &Statement,
        parameters: &dyn ToRow,
        run: impl FnOnce(SPIPlanPtr, *const Datum, *const c_char) -> Result<T>,
    ) -> Result<T> {
        self.require_idle()?;
        // SAFETY: the scratch memory lives until the call closes, and `T` owns its data.
        unsafe {
            in_scratch(self.connect(), || {
                let columns = self.convert(parameters)?;
                let null_marks: SmallList<u8> =
                    columns.nulls.iter().map(|&null| if null { b'n' } else { b' ' }).collect();
                run(statement.plan(&columns.types)?, columns.values.as_ptr(), null_marks.as_ptr().cast())
            })
        }
    }

    /// Runs a statement to its end, and gives the number of rows that it touched.
    pub(in crate::pg) fn execute(
        &self,
        statement: &Statement,
        parameters: &dyn ToRow,
        access: Access,
        each: RowHandler,
    ) -> Result<u64> {
        let Progress { touched, is_finished } = self.execute_directly(statement, parameters, access, each)?;
        if is_finished || access == Access::DirectWrite {
            return Ok(touched);
        }
        // The extension's own look-ups must not run under the caller's path. Other statements have chosen theirs.
        if statement.direct().is_some() {
            self.pin_search_path();
        }
        Ok(touched + self.execute_by_spi(statement, parameters, access, each)?)
    }

    /// Pinning `search_path` costs a good part of a simple statement, so this pins it only where it could matter.
    fn execute_directly(
        &self,
        statement: &Statement,
        parameters: &dyn ToRow,
        access: Access,
        each: RowHandler,
    ) -> Result<Progress> {
        let Some(direct) = statement.direct() else { return Ok(Progress::NONE) };
        let prepare = || {
            self.pin_search_path();
            self.with_parameters(statement, parameters, |plan, _, _| Ok(plan))
        };
        let prepared = statement.kept_plan().map_or_else(prepare, Ok)?;
        self.require_idle()?;
        // SAFETY: the parameters have the plan's types. They and the rows live until the scratch memory is emptied.
        unsafe {
            let run_and_read = |run: Run| {
                if run.may_read_settings() {
                    self.pin_search_path();
                }
                let columns = self.convert(parameters)?;
                statement.plan(&columns.types)?;
                let outcome = match access {
                    Access::Read if !run.only_reads() => None,
                    Access::Read => {
                        self.read_current(|snapshot| Ok(run.execute(snapshot.raw, &columns)), drop)?
                    }
                    Access::Write | Access::DirectWrite => self.write_under_new_snapshot(&run, &columns),
                };
                let Some(Outcome { touched, columns, rows, is_unfinished }) = outcome else {
                    return Ok(Progress::NONE);
                };
                read_rows(columns, &rows, each).map(|()| Progress { touched, is_finished: !is_unfinished })
            };
            in_scratch(self.scratch(), || direct.with_run(prepared, || self.pin_search_path(), run_and_read))
                .unwrap_or(Ok(Progress::NONE))
        }
    }

    /// Does around a direct plan what SPI does around a statement that writes.
    ///
    /// # Safety
    /// `parameters` are the statement's.
    unsafe fn write_under_new_snapshot(&self, run: &Run, parameters: &RowWriter) -> Option<Outcome> {
        // SAFETY: the snapshot is active while the plan runs. If that unwinds, the abort pops the snapshot.
        unsafe {
            // The executor has the errors for these two.
            if self.is_read_only() || pg_sys::IsInParallelMode() {
                return None;
            }
            self.forget_snapshot();
            pg_sys::CommandCounterIncrement();
            pg_sys::PushActiveSnapshot(pg_sys::GetTransactionSnapshot());
            let outcome = run.execute(pg_sys::GetActiveSnapshot(), parameters);
            pg_sys::PopActiveSnapshot();
            pg_sys::CommandCounterIncrement();
            check_after_write();
            outcome
        }
    }

    fn execute_by_spi(
        &self,
        statement: &Statement,
        parameters: &dyn ToRow,
        access: Access,
        each: RowHandler,
    ) -> Result<u64> {
        // SAFETY: there is a value and a mark for each of the plan's parameters.
        self.with_parameters(statement, parameters, |plan, values, null_marks| unsafe {
            let succeeded = |status| if status < 0 { Err(spi_error(status)) } else { Ok(()) };
            match access {
                Access::Read => self.read_current(
                    |snapshot| {
                        let (crosscheck, read_only, fire_triggers) = (ptr::null_mut(), true, true);
                        succeeded(SPI_execute_snapshot(
                            plan,
                            values,
                            null_marks,
                            snapshot.raw,
                            crosscheck,
                            read_only,
                            fire_triggers,
                            ALL_ROWS,
                        ))
                    },
                    |()| pg_sys::SPI_freetuptable(pg_sys::SPI_tuptable),
                )?,
                Access::Write | Access::DirectWrite => {
                    self.forget_snapshot();
                    let read_only = false;
                    succeeded(SPI_execute_plan(plan, values, null_marks, read_only, ALL_ROWS))?;
                    check_after_write();
                }
            }
            self.take_rows(each)
        })
    }

    /// Starts a query under the call's snapshot.
    pub(in crate::pg) fn open(&self, statement: &Statement, parameters: &dyn ToRow) -> Result<Cursor<'_>> {
        // SAFETY: there is a value and a mark for each of the plan's parameters. The cursor copies the parameters,
        // and takes the active snapshot.
        self.with_parameters(statement, parameters, |plan, values, null_marks| unsafe {
            let portal = self.read_current(
                |snapshot| {
                    pg_sys::PushActiveSnapshot(snapshot.raw);
                    let portal = SPI_cursor_open(ptr::null(), plan, values, null_marks, true);
                    pg_sys::PopActiveSnapshot();
                    Ok(portal)
                },
                |portal| pg_sys::SPI_cursor_close(portal),
            )?;
            // Users' code can run between two fetches, and must not be able to close the portal by its name.
            pg_sys::PinPortal(portal);
            Ok(Cursor { db: self, portal: Some(portal) })
        })
    }

    /// Reads and frees the rows of the statement that has just run, and returns how many rows the statement
    /// touched. The caller must empty the scratch memory afterwards.
    fn take_rows(&self, each: RowHandler) -> Result<u64> {
        // SAFETY: SPI's table, if there is one, has `numvals` rows of its descriptor.
        unsafe {
            let (table, touched) = (pg_sys::SPI_tuptable, pg_sys::SPI_processed);
            if table.is_null() {
                return Ok(touched);
            }
            pg_sys::MemoryContextSwitchTo(self.connect());
            let rows = std::slice::from_raw_parts((*table).vals, (*table).numvals as usize);
            let read = read_rows((*table).tupdesc, rows, each);
            pg_sys::SPI_freetuptable(table);
            read.map(|()| touched)
        }
    }
}

/// # Safety
/// Each of `rows` is live, and has these `columns`.
unsafe fn read_rows(columns: pg_sys::TupleDesc, rows: &[pg_sys::HeapTuple], each: RowHandler) -> Result<()> {
    if rows.is_empty() {
        return Ok(());
    }
    // SAFETY: the caller upholds the contract.
    unsafe {
        let mut reader = RowReader::new(columns);
        rows.iter().try_for_each(|&row| {
            reader.load(row);
            each(&mut reader)
        })
    }
}

impl Cursor<'_> {
    pub(in crate::pg) fn is_open(&self) -> bool {
        self.portal.is_some()
    }

    /// Reads the next batch of rows, and closes the cursor after the last batch.
    pub(in crate::pg) fn fetch(&mut self, each: RowHandler) -> Result<()> {
        let Some(portal) = self.portal else { return Ok(()) };
        check_interrupts();
        self.db.require_idle()?;
        // SAFETY: the portal is open until it is closed here, and the rows own their data.
        unsafe {
            let fetched = in_scratch(self.db.connect(), || {
                SPI_cursor_fetch(portal, true, ROWS_PER_FETCH);
                self.db.take_rows(each)
            })?;
            if fetched.cast_signed() < ROWS_PER_FETCH {
                self.close();
            }
        }
        Ok(())
    }

    fn close(&mut self) {
        if let Some(portal) = self.portal.take() {
            // SAFETY: the portal is pinned, so nothing else has closed it.
            unsafe {
                pg_sys::UnpinPortal(portal);
                pg_sys::SPI_cursor_close(portal);
            }
        }
    }
}

impl Drop for Cursor<'_> {
    fn drop(&mut self) {
        // After an error of PostgreSQL's, the abort closes the portal.
        if !std::thread::panicking() {
            self.close();
        }
    }
}
