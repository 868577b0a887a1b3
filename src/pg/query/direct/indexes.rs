//! Keeps a table's indexes up to date with the rows that a direct plan writes.

use std::ptr::null_mut;

use pgrx::pg_sys::{self, EState, IndexInfo, List, Oid, Relation, ResultRelInfo, TupleTableSlot};

use crate::pg::ffi::guard::guarded_externs;
use crate::pg::ffi::nodes::cells;
use crate::pg::value::small_list::SmallList;

// pgrx's guard would drop the names of the table, the column and the constraint from these functions' errors.
guarded_externs! {
    fn ExecConstraints(table: *mut ResultRelInfo, row: *mut TupleTableSlot, state: *mut EState);
}
#[cfg(feature = "pg15")]
guarded_externs! {
    fn ExecInsertIndexTuples(
        table: *mut ResultRelInfo, row: *mut TupleTableSlot, state: *mut EState, is_update: bool,
        reports_conflict: bool, has_conflict: *mut bool, arbiters: *mut List,
    ) -> *mut List;
}
#[cfg(not(feature = "pg15"))]
guarded_externs! {
    fn ExecInsertIndexTuples(
        table: *mut ResultRelInfo, row: *mut TupleTableSlot, state: *mut EState, is_update: bool,
        reports_conflict: bool, has_conflict: *mut bool, arbiters: *mut List, only_summarizing: bool,
    ) -> *mut List;
}

const WRITE_LOCK: pg_sys::LOCKMODE = pg_sys::RowExclusiveLock.cast_signed();

/// What `ExecOpenIndices` works out for each statement, worked out once.
pub struct Indexes {
    state: *mut EState,
    /// The table's place in the plan's range table.
    table_number: pg_sys::Index,
    ids: Vec<Oid>,
    descriptions: Vec<*mut IndexInfo>,
    /// The conditions of the partial indexes that only the executor may write. They are not in `ids`.
    executor_conditions: Vec<*mut pg_sys::ExprState>,
}

impl Indexes {
    /// Gives `None` if an index rules out a direct plan. README.md says which do.
    ///
    /// # Safety
    /// `table` is open for writing, and the current memory context is that of `state`.
    pub unsafe fn describe(state: *mut EState, table: Relation, table_number: pg_sys::Index) -> Option<Self> {
        let mut indexes = Self {
            state,
            table_number,
            ids: Vec::new(),
            descriptions: Vec::new(),
            executor_conditions: Vec::new(),
        };
        // SAFETY: each index is open while it is described.
        unsafe {
            let ids =
                Vec::from_iter(cells(pg_sys::RelationGetIndexList(table)).iter().map(|cell| cell.oid_value));
            for id in ids {
                let index = pg_sys::index_open(id, WRITE_LOCK);
                let added = indexes.add(index);
                pg_sys::index_close(index, WRITE_LOCK);
                added?;
            }
        }
        Some(indexes)
    }

    /// # Safety
    /// `index` is open, and the current memory context is that of `state`.
    unsafe fn add(&mut self, index: Relation) -> Option<()> {
        // SAFETY: an open index has a row of pg_index. Its description has copies of its expressions.
        unsafe {
            let description = pg_sys::BuildIndexInfo(index);
            let IndexInfo { ii_Am, ii_Unique, ii_Expressions, ii_Predicate, ii_ExclusionOps, .. } =
                *description;
            let is_plain_btree = ii_Am == pg_sys::BTREE_AM_OID && ii_ExclusionOps.is_null();
            (is_plain_btree && (*(*index).rd_index).indisvalid && is_built_in(ii_Predicate)).then_some(())?;
            if is_built_in(ii_Expressions) {
                if ii_Unique {
                    pg_sys::BuildSpeculativeIndexInfo(index, description);
                }
                self.ids.push((*index).rd_id);
                self.descriptions.push(description);
            } else if ii_Predicate.is_null() {
                return None;
            } else {
                self.executor_conditions.push(pg_sys::ExecPrepareQual(ii_Predicate, self.state));
            }
        }
        Some(())
    }

    /// # Safety
    /// `table` is open for writing.
    pub unsafe fn with_target<T>(&self, table: Relation, write: impl FnOnce(&mut WrittenTable) -> T) -> T {
        let info = ResultRelInfo {
            type_: pg_sys::NodeTag::T_ResultRelInfo,
            ri_RangeTableIndex: self.table_number,
            ri_RelationDesc: table,
            ..Default::default()
        };
        let mut target = WrittenTable { indexes: self, info, open: SmallList::new() };
        let result = write(&mut target);
        for &index in &target.open {
            // SAFETY: `opened` opened it. If `write` unwinds, the abort closes it.
            unsafe { pg_sys::index_close(index, WRITE_LOCK) }
        }
        // SAFETY: the indexes' expressions are evaluated in this memory, and nothing of it is in use.
        if let Some(context) = unsafe { (*self.state).es_per_tuple_exprcontext.as_ref() } {
            // SAFETY: as above.
            unsafe { pg_sys::MemoryContextReset(context.ecxt_per_tuple_memory) }
        }
        result
    }
}

/// # Safety
/// `expressions` is empty, or a live list of expressions.
unsafe fn is_built_in(expressions: *mut List) -> bool {
    let (mut tables, mut other_objects) = (null_mut(), null_mut());
    // SAFETY: the C function accepts a list, and reports the functions and domains that are not built in.
    unsafe { pg_sys::expression_planner_with_deps(expressions.cast(), &mut tables, &mut other_objects) };
    other_objects.is_null()
}

/// The table that one run writes. Its indexes are opened only when needed, since most updates touch none.
pub struct WrittenTable<'a> {
    indexes: &'a Indexes,
    info: ResultRelInfo,
    open: SmallList<Relation>,
}

/// Why a row needs index entries.
#[derive(Clone, Copy)]
pub enum IndexReason {
    Inserted,
    /// A conflict in one of these indexes is reported, and not raised. An empty list stands for every index.
    Speculative {
        arbiters: *mut List,
    },
    Updated,
}

impl WrittenTable<'_> {
    /// Raises an error if `row` has a NULL that its table forbids.
    ///
    /// # Safety
    /// `row` has the table's columns.
    pub unsafe fn check_constraints(&mut self, row: *mut TupleTableSlot) {
        // SAFETY: the C function needs a table that has constraints.
        unsafe {
            if !(*(*self.info.ri_RelationDesc).rd_att).constr.is_null() {
                ExecConstraints(&mut self.info, row, self.indexes.state);
            }
        }
    }

    /// Whether `row` belongs in an index that only the executor may write.
    ///
    /// # Safety
    /// `row` has the table's columns.
    pub unsafe fn needs_executor(&self, row: *mut TupleTableSlot) -> bool {
        // SAFETY: the caller upholds the contract. The context is made once, and lives as long as `state`.
        self.indexes.executor_conditions.iter().any(|&condition| unsafe {
            let context = pg_sys::MakePerTupleExprContext(self.indexes.state);
            (*context).ecxt_scantuple = row;
            pg_sys::ExecQual(condition, context)
        })
    }

    /// The place of a row that has the same key as `row`. This waits for a transaction that is writing that key.
    ///
    /// # Safety
    /// `row` has the table's columns, and `arbiters` comes from the plan.
    pub unsafe fn find_conflict(
        &mut self,
        row: *mut TupleTableSlot,
        arbiters: *mut List,
    ) -> Option<pg_sys::ItemPointerData> {
        let (mut place, state) = (pg_sys::ItemPointerData::default(), self.indexes.state);
        // SAFETY: the caller upholds the contract.
        let is_free = unsafe {
            pg_sys::ExecCheckIndexConstraints(
                self.opened(),
                row,
                state,
                &mut place,
                #[cfg(feature = "pg18")]
                &mut pg_sys::ItemPointerData::default(),
                arbiters,
            )
        };
        (!is_free).then_some(place)
    }

    /// Returns false if a speculative row has met a conflict.
    ///
    /// # Safety
    /// `row` has just been written to the table.
    pub unsafe fn add_entries(&mut self, row: *mut TupleTableSlot, reason: IndexReason) -> bool {
        let arbiters = if let IndexReason::Speculative { arbiters } = reason { Some(arbiters) } else { None };
        let (mut has_conflict, state) = (false, self.indexes.state);
        // SAFETY: the caller upholds the contract. No index is deferred, so none needs checking again later.
        unsafe {
            ExecInsertIndexTuples(
                self.opened(),
                row,
                state,
                matches!(reason, IndexReason::Updated),
                arbiters.is_some(),
                &mut has_conflict,
                arbiters.unwrap_or(null_mut()),
                #[cfg(not(feature = "pg15"))]
                false,
            );
        }
        !has_conflict
    }

    fn opened(&mut self) -> *mut ResultRelInfo {
        if self.open.is_empty() {
            // SAFETY: the table is locked and its plan is valid, so the indexes exist.
            self.open
                .extend(self.indexes.ids.iter().map(|&id| unsafe { pg_sys::index_open(id, WRITE_LOCK) }));
        }
        self.info.ri_NumIndices = self.open.len() as i32;
        self.info.ri_IndexRelationDescs = self.open.as_mut_ptr();
        self.info.ri_IndexRelationInfo = self.indexes.descriptions.as_ptr().cast_mut();
        &mut self.info
    }
}
