//! One run of a direct plan.

use std::num::NonZeroU64;
use std::ops::ControlFlow;
use std::ptr::null_mut;

use pgrx::pg_sys::{self, HeapTuple, ItemPointerData, Relation, Snapshot, TM_Result, TupleTableSlot};

use super::compile::{Action, DirectPlan, OnConflict};
use super::expression::Projection;
use super::indexes::{IndexReason, WrittenTable};
use super::scan::Scan;
use crate::pg::query::handover::parameter_list;
use crate::pg::value::row::RowWriter;

/// What a statement gave. The rows are in the memory context that was current.
pub struct Outcome {
    pub touched: u64,
    pub columns: pg_sys::TupleDesc,
    pub rows: Vec<HeapTuple>,
    /// A DELETE met a row that has changed. The executor must run it again, for the rows that are left.
    pub is_unfinished: bool,
}

/// A direct plan that is valid, and whose table is locked.
pub struct Run<'a>(&'a DirectPlan);

impl<'a> Run<'a> {
    /// Gives `None` if the current role's rights would have to be checked.
    pub(super) fn new(plan: &'a DirectPlan) -> Option<Self> {
        // SAFETY: this reads a global variable, and perhaps the catalog.
        unsafe { pg_sys::has_privs_of_role(pg_sys::GetUserId(), plan.table_owner) }.then_some(Self(plan))
    }

    pub fn only_reads(&self) -> bool {
        matches!(self.0.action, Action::Select { .. })
    }

    /// Whether an expression of the statement could depend on `search_path` or another setting.
    pub fn may_read_settings(&self) -> bool {
        self.0.may_read_settings
    }

    /// Runs the statement under `snapshot`. Gives `None` if it declines, having changed and locked no row.
    /// A DELETE may stop partway instead.
    ///
    /// # Safety
    /// `parameters` are the statement's. `snapshot` is live, and for a write it has the current command id.
    pub unsafe fn execute(&self, snapshot: Snapshot, parameters: &RowWriter) -> Option<Outcome> {
        let plan = self.0;
        // SAFETY: the inputs are set before any expression runs. If anything unwinds, the abort releases the table
        // and the slot's buffer, and the next run sets the inputs again.
        unsafe {
            let table = pg_sys::table_open(plan.table, pg_sys::NoLock.cast_signed());
            let found = pg_sys::table_slot_create(table, null_mut());
            (*plan.inputs).ecxt_param_list_info = parameter_list(parameters.typed_values());
            (*plan.inputs).ecxt_scantuple = found;

            let outcome =
                Outcome { touched: 0, columns: plan.output_columns, rows: Vec::new(), is_unfinished: false };
            let mut open = OpenTable { plan, table, snapshot, found, outcome };
            let finished = open.act();

            pg_sys::ExecDropSingleTupleTableSlot(found);
            pg_sys::MemoryContextReset((*plan.inputs).ecxt_per_tuple_memory);
            pg_sys::table_close(table, pg_sys::NoLock.cast_signed());
            finished.map(|()| open.outcome)
        }
    }
}

/// The state of a run. Its methods give `None` to decline, and are safe to call only within `Run::execute`.
struct OpenTable<'a> {
    plan: &'a DirectPlan,
    table: Relation,
    snapshot: Snapshot,
    /// The stored row that the expressions see.
    found: *mut TupleTableSlot,
    outcome: Outcome,
}

impl OpenTable<'_> {
    unsafe fn act(&mut self) -> Option<()> {
        let Self { plan, table, snapshot, found, .. } = *self;
        // SAFETY: the table is open and the inputs are set.
        unsafe {
            match &plan.action {
                Action::Select { scan, limit } => {
                    let limit = limit.as_ref().and_then(|limit| limit.evaluate());
                    // The executor has the answer to a limit of 0, and the error for a negative one.
                    let most = limit.map_or(Some(NonZeroU64::MAX), |limit| {
                        NonZeroU64::new(u64::try_from(limit.value() as i64).ok()?)
                    })?;
                    scan.for_each(table, snapshot, found, || {
                        self.emit(found);
                        if self.outcome.touched < most.get() {
                            ControlFlow::Continue(())
                        } else {
                            ControlFlow::Break(())
                        }
                    });
                    Some(())
                }
                Action::Delete(scan) => {
                    scan.for_each(table, snapshot, found, || self.delete_found());
                    Some(())
                }
                Action::Lock(scan) => self.with_only_row(scan, |open, place| open.lock(place)),
                Action::Update { scan, next_version, indexes } => self.with_only_row(scan, |open, place| {
                    open.fetch(place)?;
                    indexes.with_target(table, |target| open.update(target, place, next_version))
                }),
                Action::Insert { values, on_conflict, indexes } => {
                    let new = values.evaluate();
                    let finished = indexes.with_target(table, |target| self.insert(target, new, on_conflict));
                    pg_sys::ExecClearTuple(new);
                    finished
                }
            }
        }
    }

    /// Counts a row, and adds what the statement returns for it.
    unsafe fn emit(&mut self, row: *mut TupleTableSlot) {
        self.outcome.touched += 1;
        let Some(output) = &self.plan.output else { return };
        // SAFETY: `row` holds a row of the table, and the result is copied before anything changes.
        unsafe {
            (*self.plan.inputs).ecxt_scantuple = row;
            self.outcome.rows.push(pg_sys::ExecCopySlotHeapTuple(output.evaluate()));
        }
    }

    /// Gives `act` the place of the row that the scan finds, if it finds any. This declines if it finds two.
    unsafe fn with_only_row(
        &mut self,
        scan: &Scan,
        act: impl FnOnce(&mut Self, ItemPointerData) -> Option<()>,
    ) -> Option<()> {
        let (mut place, mut has_second) = (None, false);
        // SAFETY: the table is open and the inputs are set.
        unsafe {
            scan.for_each(self.table, self.snapshot, self.found, || {
                has_second = place.replace((*self.found).tts_tid).is_some();
                if has_second { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
            });
        }
        if has_second { None } else { place.map_or(Some(()), |place| act(self, place)) }
    }

    /// Puts the row at `place` into `found`. This declines if the snapshot does not see that row.
    unsafe fn fetch(&self, mut place: ItemPointerData) -> Option<()> {
        // SAFETY: `place` came from the table or one of its indexes.
        unsafe {
            // Under SERIALIZABLE, fetching by the snapshot would count as a read even of a row that it does not see.
            let any_version = &raw mut pg_sys::SnapshotAnyData;
            (pg_sys::table_tuple_fetch_row_version(self.table, &mut place, any_version, self.found)
                && pg_sys::table_tuple_satisfies_snapshot(self.table, self.found, self.snapshot))
            .then_some(())
        }
    }

    unsafe fn lock(&mut self, mut place: ItemPointerData) -> Option<()> {
        let only_this_version = 0;
        // SAFETY: `place` is that of a row which the snapshot sees.
        unsafe {
            let result = pg_sys::table_tuple_lock(
                self.table,
                &mut place,
                self.snapshot,
                self.found,
                pg_sys::GetCurrentCommandId(true),
                pg_sys::LockTupleMode::LockTupleNoKeyExclusive,
                pg_sys::LockWaitPolicy::LockWaitBlock,
                only_this_version,
                &mut pg_sys::TM_FailureData::default(),
            );
            (result == TM_Result::TM_Ok).then(|| self.emit(self.found))
        }
    }

    /// Deletes the row in `found`. This ends the scan if that row has changed since the snapshot.
    unsafe fn delete_found(&mut self) -> ControlFlow<()> {
        let (crosscheck, waits, changes_partition) = (null_mut(), true, false);
        // SAFETY: `found` holds a row which the snapshot sees, and keeps its page from being pruned.
        unsafe {
            let mut place = (*self.found).tts_tid;
            let result = pg_sys::table_tuple_delete(
                self.table,
                &mut place,
                pg_sys::GetCurrentCommandId(true),
                self.snapshot,
                crosscheck,
                waits,
                &mut pg_sys::TM_FailureData::default(),
                changes_partition,
            );
            if result != TM_Result::TM_Ok {
                self.outcome.is_unfinished = true;
                return ControlFlow::Break(());
            }
            self.emit(self.found);
        }
        ControlFlow::Continue(())
    }

    /// Replaces the row at `place`, which is in `found`, with its next version.
    unsafe fn update(
        &mut self,
        target: &mut WrittenTable,
        mut place: ItemPointerData,
        next_version: &Projection,
    ) -> Option<()> {
        let (crosscheck, waits, mut indexes_to_update) = (null_mut(), true, Default::default());
        // SAFETY: `place` is that of a row which the snapshot sees. These are the steps of the executor's `ExecUpdate`.
        unsafe {
            let new = next_version.evaluate();
            if target.needs_executor(new) {
                return None;
            }
            target.check_constraints(new);
            let result = pg_sys::table_tuple_update(
                self.table,
                &mut place,
                new,
                pg_sys::GetCurrentCommandId(true),
                self.snapshot,
                crosscheck,
                waits,
                &mut pg_sys::TM_FailureData::default(),
                &mut pg_sys::LockTupleMode::Type::default(),
                &mut indexes_to_update,
            );
            let finished = (result == TM_Result::TM_Ok).then(|| {
                // This is a boolean in PostgreSQL 15. Later it is an enum, and with only B-trees it is none or all.
                if u64::from(indexes_to_update) != 0 {
                    target.add_entries(new, IndexReason::Updated);
                }
                self.emit(new);
            });
            pg_sys::ExecClearTuple(new);
            finished
        }
    }

    unsafe fn insert(
        &mut self,
        target: &mut WrittenTable,
        new: *mut TupleTableSlot,
        on_conflict: &Option<OnConflict>,
    ) -> Option<()> {
        let table = self.table;
        // SAFETY: `new` has the table's columns. These are the steps of the executor's `ExecInsert`.
        unsafe {
            if target.needs_executor(new) {
                return None;
            }
            target.check_constraints(new);
            let command = pg_sys::GetCurrentCommandId(true);
            let &Some(OnConflict { arbiters, ref update }) = on_conflict else {
                pg_sys::table_tuple_insert(table, new, command, 0, null_mut());
                target.add_entries(new, IndexReason::Inserted);
                self.emit(new);
                return Some(());
            };
            if let Some(place) = target.find_conflict(new, arbiters) {
                let (condition, next_version) = update.as_ref()?;
                self.fetch(place)?;
                // DO UPDATE's expressions know this row as `excluded`.
                (*self.plan.inputs).ecxt_innertuple = new;
                return if condition.holds() { self.update(target, place, next_version) } else { None };
            }
            let transaction = pg_sys::GetCurrentTransactionId();
            let token = pg_sys::SpeculativeInsertionLockAcquire(transaction);
            pg_sys::table_tuple_insert_speculative(table, new, command, 0, null_mut(), token);
            let is_kept = target.add_entries(new, IndexReason::Speculative { arbiters });
            pg_sys::table_tuple_complete_speculative(table, new, token, is_kept);
            pg_sys::SpeculativeInsertionLockRelease(transaction);
            is_kept.then(|| self.emit(new))
        }
    }
}
