//! Finds a table's rows by an index or by `ctid`.

use std::ops::ControlFlow;
use std::ptr::null_mut;

use pgrx::pg_sys::{self, NodeTag, Oid, Relation, ScanKeyData, Snapshot, TupleTableSlot};
use smallvec::SmallVec;

use super::expression::{Compiler, Condition, Value};
use crate::pg::ffi::guard::check_interrupts;
use crate::pg::ffi::nodes::{cells, node_as, only_item};

const NO_LOCK: pg_sys::LOCKMODE = pg_sys::NoLock.cast_signed();

pub struct Scan {
    path: Path,
    filter: Condition,
}

enum Path {
    /// Each key lacks only its value.
    Index {
        index: Oid,
        lock_mode: pg_sys::LOCKMODE,
        keys: Vec<(ScanKeyData, Value)>,
    },
    Ctid(Value),
}

impl Scan {
    /// # Safety
    /// `plan` is a live plan node, and its table is locked in `lock_mode`.
    pub unsafe fn compile(
        compiler: &Compiler,
        plan: &pg_sys::Plan,
        lock_mode: pg_sys::LOCKMODE,
    ) -> Option<Self> {
        // SAFETY: each node is read as what its tag says.
        unsafe {
            let path = if let Some(scan) = node_as::<pg_sys::TidScan>(plan, NodeTag::T_TidScan) {
                Path::Ctid(compiler.value(Comparison::of(only_item(scan.tidquals)?)?.value))
            } else if let Some(scan) = node_as::<pg_sys::IndexScan>(plan, NodeTag::T_IndexScan) {
                (scan.indexorderdir != pg_sys::ScanDirection::BackwardScanDirection).then_some(())?;
                Path::of_index(compiler, scan.indexid, scan.indexqual, lock_mode)?
            } else {
                // A bitmap scan of one index finds the same rows as a plain scan of that index.
                (plan.type_ == NodeTag::T_BitmapHeapScan).then_some(())?;
                let scan: &pg_sys::BitmapIndexScan = node_as(plan.lefttree, NodeTag::T_BitmapIndexScan)?;
                Path::of_index(compiler, scan.indexid, scan.indexqual, lock_mode)?
            };
            Some(Self { path, filter: compiler.condition(plan.qual) })
        }
    }

    /// Puts each row that `snapshot` sees into `slot`, and calls `each` if the row passes the filter.
    ///
    /// # Safety
    /// `table` is open, the parameters are set, and `slot` is the expressions' current row.
    pub unsafe fn for_each(
        &self,
        table: Relation,
        snapshot: Snapshot,
        slot: *mut TupleTableSlot,
        mut each: impl FnMut() -> ControlFlow<()>,
    ) {
        // SAFETY: this is what the executor's two nodes do. If anything unwinds, the abort ends the scan.
        unsafe {
            let mut visit = || if self.filter.holds() { each() } else { ControlFlow::Continue(()) };
            match &self.path {
                Path::Ctid(ctid) => {
                    let Some(ctid) = ctid.evaluate() else { return };
                    let mut ctid = *ctid.cast_mut_ptr::<pg_sys::ItemPointerData>();
                    let blocks =
                        pg_sys::RelationGetNumberOfBlocksInFork(table, pg_sys::ForkNumber::MAIN_FORKNUM);
                    if pgrx::itemptr::item_pointer_get_block_number_no_check(ctid) < blocks
                        && pg_sys::table_tuple_fetch_row_version(table, &mut ctid, snapshot, slot)
                    {
                        _ = visit();
                    }
                }
                Path::Index { index, lock_mode, keys } => {
                    let mut keys: SmallVec<[ScanKeyData; 6]> =
                        keys.iter().map(|key| with_value(key)).collect();
                    let (index, count) = (pg_sys::index_open(*index, *lock_mode), keys.len() as i32);
                    #[cfg(not(feature = "pg18"))]
                    let scan = pg_sys::index_beginscan(table, index, snapshot, count, 0);
                    #[cfg(feature = "pg18")]
                    let scan = pg_sys::index_beginscan(table, index, snapshot, null_mut(), count, 0);
                    pg_sys::index_rescan(scan, keys.as_mut_ptr(), count, null_mut(), 0);
                    while pg_sys::index_getnext_slot(scan, pg_sys::ScanDirection::ForwardScanDirection, slot)
                        && visit().is_continue()
                    {
                        check_interrupts();
                    }
                    pg_sys::index_endscan(scan);
                    pg_sys::index_close(index, NO_LOCK);
                }
            }
        }
    }
}

impl Path {
    /// # Safety
    /// As for `Scan::compile`.
    unsafe fn of_index(
        compiler: &Compiler,
        id: Oid,
        conditions: *mut pg_sys::List,
        lock_mode: pg_sys::LOCKMODE,
    ) -> Option<Self> {
        // SAFETY: the index is open while its operator families are read, and has a family for each column.
        unsafe {
            let index = pg_sys::index_open(id, lock_mode);
            let key = |cell: &pg_sys::ListCell| {
                let Comparison { column, operator, value } = Comparison::of(cell.ptr_value.cast())?;
                let family = *(*index).rd_opfamily.add(usize::try_from(column - 1).ok()?);
                let (mut strategy, mut column_type, mut value_type) = (0, Oid::INVALID, Oid::INVALID);
                let pg_sys::OpExpr { opno, opfuncid, inputcollid, .. } = *operator;
                pg_sys::get_op_opfamily_properties(
                    opno,
                    family,
                    false,
                    &mut strategy,
                    &mut column_type,
                    &mut value_type,
                );
                let (mut key, strategy) = (ScanKeyData::default(), u16::try_from(strategy).ok()?);
                pg_sys::ScanKeyEntryInitialize(
                    &mut key,
                    0,
                    column,
                    strategy,
                    value_type,
                    inputcollid,
                    opfuncid,
                    0.into(),
                );
                Some((key, compiler.value(value)))
            };
            let keys: Option<Vec<_>> = cells(conditions).iter().map(key).collect();
            // Another kind of index can give rows that have to be checked again.
            let is_btree = (*(*index).rd_rel).relam == pg_sys::BTREE_AM_OID;
            pg_sys::index_close(index, NO_LOCK);
            Some(Self::Index { index: id, lock_mode, keys: keys.filter(|_| is_btree)? })
        }
    }
}

/// # Safety
/// The parameters are set.
unsafe fn with_value((key, value): &(ScanKeyData, Value)) -> ScanKeyData {
    // SAFETY: the caller upholds the contract.
    match unsafe { value.evaluate() } {
        Some(sk_argument) => ScanKeyData { sk_argument, ..*key },
        None => ScanKeyData { sk_flags: pg_sys::SK_ISNULL.cast_signed(), ..*key },
    }
}

/// A condition of the form `column operator value`.
struct Comparison<'a> {
    column: pg_sys::AttrNumber,
    operator: &'a pg_sys::OpExpr,
    value: *mut pg_sys::Expr,
}

impl Comparison<'_> {
    /// # Safety
    /// `condition` is a live node.
    unsafe fn of(condition: *mut pg_sys::Node) -> Option<Self> {
        // SAFETY: each node is read as what its tag says.
        unsafe {
            let operator: &pg_sys::OpExpr = node_as(condition, NodeTag::T_OpExpr)?;
            let [column, value] = cells(operator.args) else { return None };
            let column: &pg_sys::Var = node_as(column.ptr_value, NodeTag::T_Var)?;
            Some(Self { column: column.varattno, operator, value: value.ptr_value.cast() })
        }
    }
}
