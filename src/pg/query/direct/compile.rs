//! Decides whether one of PostgreSQL's plans is simple enough, and makes its direct plan.

use pgrx::pg_sys::{self, CmdType, List, NodeTag, Oid, OnConflictAction, Relation};

use super::expression::{Compiler, Condition, Projection, Value};
use super::indexes::Indexes;
use super::scan::Scan;
use crate::pg::ffi::memory::in_memory;
use crate::pg::ffi::nodes::{cells, node_as, only_item};

pub struct DirectPlan {
    pub(super) table: Oid,
    pub(super) lock_mode: pg_sys::LOCKMODE,
    pub(super) table_owner: Oid,
    /// Where the expressions find the parameters and the current row.
    pub(super) inputs: *mut pg_sys::ExprContext,
    pub(super) action: Action,
    /// Makes a result row from the current row. `None` for a write without RETURNING.
    pub(super) output: Option<Projection>,
    pub(super) output_columns: pg_sys::TupleDesc,
    pub(super) may_read_settings: bool,
}

pub(super) enum Action {
    Select { scan: Scan, limit: Option<Value> },
    Lock(Scan),
    Delete(Scan),
    Update { scan: Scan, next_version: Projection, indexes: Indexes },
    Insert { values: Projection, on_conflict: Option<OnConflict>, indexes: Indexes },
}

pub(super) struct OnConflict {
    pub arbiters: *mut List,
    /// The condition and the new row of DO UPDATE. `None` for DO NOTHING.
    pub update: Option<(Condition, Projection)>,
}

impl DirectPlan {
    /// The result points into the memory of `cached`, and must not be used once that is freed.
    ///
    /// # Safety
    /// `cached` is a valid plan whose tables are locked.
    pub(super) unsafe fn compile(cached: &pg_sys::CachedPlan) -> Option<Self> {
        // SAFETY: each node is read as what its tag or its place in the plan says.
        unsafe {
            let statement = &*only_item::<pg_sys::PlannedStmt>(cached.stmt_list)?;
            let calls_only_built_ins = statement.invalItems.is_null();
            let is_lasting = !statement.transientPlan && !statement.dependsOnRole;
            if !(calls_only_built_ins && is_lasting && statement.subplans.is_null()) {
                return None;
            }
            let top = statement.planTree.as_ref()?;
            let table_number = table_number(top)?;
            let entry = cells(statement.rtable).get(usize::try_from(table_number).ok()?.checked_sub(1)?)?;
            let entry = &*entry.ptr_value.cast::<pg_sys::RangeTblEntry>();

            let table = pg_sys::table_open(entry.relid, entry.rellockmode);
            let compile = || {
                // No plan node is started in this EState. It only holds what the expressions and the indexes' code keep.
                let state = pg_sys::CreateExecutorState();
                (*state).es_range_table = statement.rtable;
                (*state).es_range_table_size = cells(statement.rtable).len() as u32;
                #[cfg(not(feature = "pg15"))]
                {
                    (*state).es_rteperminfos = statement.permInfos;
                }
                let planned = PlannedTable { state, table, table_number, lock_mode: entry.rellockmode };
                let direct = in_memory((*state).es_query_cxt, || planned.compile(top))?;
                pg_sys::MemoryContextSetParent((*state).es_query_cxt, cached.context);
                Some(direct)
            };
            let direct = is_plain(table).then(compile).flatten();
            pg_sys::table_close(table, pg_sys::NoLock.cast_signed());
            direct
        }
    }
}

/// The place in the range table of the table that `top` reads or writes, if `top` may be simple.
///
/// # Safety
/// `top` is a live plan node.
unsafe fn table_number(top: &pg_sys::Plan) -> Option<pg_sys::Index> {
    // SAFETY: each node is read as what its tag says.
    unsafe {
        match top.type_ {
            NodeTag::T_IndexScan | NodeTag::T_BitmapHeapScan | NodeTag::T_TidScan => {
                Some(node_as::<pg_sys::Scan>(top, top.type_)?.scanrelid)
            }
            NodeTag::T_Limit | NodeTag::T_LockRows => table_number(top.lefttree.as_ref()?),
            NodeTag::T_ModifyTable => {
                let [table] = cells(node_as::<pg_sys::ModifyTable>(top, top.type_)?.resultRelations) else {
                    return None;
                };
                table.int_value.try_into().ok()
            }
            _ => None,
        }
    }
}

fn is_only_a_count(limit: &pg_sys::Limit) -> bool {
    limit.limitOffset.is_null()
        && !limit.limitCount.is_null()
        && limit.limitOption == pg_sys::LimitOption::LIMIT_OPTION_COUNT
}

/// Whether writing the table takes no more than its rows, its indexes and NOT NULL.
///
/// # Safety
/// `table` is open.
unsafe fn is_plain(table: Relation) -> bool {
    // A user's domain could gain a constraint without ending the plan.
    let is_built_in = |type_id: Oid| type_id.to_u32() < pg_sys::FirstNormalObjectId;
    // SAFETY: an open table has a row of pg_class and a descriptor.
    unsafe {
        let (class, columns) = (&*(*table).rd_rel, pgrx::PgTupleDesc::from_pg_unchecked((*table).rd_att));
        class.relkind as u8 == pg_sys::RELKIND_RELATION
            && class.relam == pg_sys::HEAP_TABLE_AM_OID
            && !(class.relhassubclass || class.relispartition || class.relrowsecurity)
            && class.relchecks == 0
            && (*table).trigdesc.is_null()
            && columns.iter().all(|column| column.attgenerated == 0 && is_built_in(column.atttypid))
    }
}

/// The open table of a plan that is being compiled.
struct PlannedTable {
    state: *mut pg_sys::EState,
    table: Relation,
    table_number: pg_sys::Index,
    lock_mode: pg_sys::LOCKMODE,
}

impl PlannedTable {
    /// # Safety
    /// `top` is the plan's top node, and the current memory context is that of `state`.
    unsafe fn compile(&self, top: &pg_sys::Plan) -> Option<DirectPlan> {
        // SAFETY: each node is read as what its tag says.
        unsafe {
            let compiler = &Compiler {
                inputs: pg_sys::CreateExprContext(self.state),
                columns: pg_sys::CreateTupleDescCopyConstr((*self.table).rd_att),
                may_read_settings: false.into(),
            };
            let (action, outputs) = if let Some(write) = node_as(top, NodeTag::T_ModifyTable) {
                (self.write(compiler, write)?, only_item::<List>(write.returningLists))
            } else if let Some(lock) = node_as::<pg_sys::LockRows>(top, NodeTag::T_LockRows) {
                let (mark, scan) =
                    (&*only_item::<pg_sys::PlanRowMark>(lock.rowMarks)?, top.lefttree.as_ref()?);
                let waits = mark.waitPolicy == pg_sys::LockWaitPolicy::LockWaitBlock;
                (waits && mark.markType == pg_sys::RowMarkType::ROW_MARK_NOKEYEXCLUSIVE).then_some(())?;
                (Action::Lock(Scan::compile(compiler, scan, self.lock_mode)?), Some(scan.targetlist))
            } else {
                let (scan, limit) = match node_as::<pg_sys::Limit>(top, NodeTag::T_Limit) {
                    None => (top, None),
                    Some(limit) if is_only_a_count(limit) => {
                        (top.lefttree.as_ref()?, Some(compiler.value(limit.limitCount.cast())))
                    }
                    Some(_) => return None,
                };
                (
                    Action::Select { scan: Scan::compile(compiler, scan, self.lock_mode)?, limit },
                    Some(scan.targetlist),
                )
            };
            let output = outputs.map(|outputs| compiler.projection(outputs));
            Some(DirectPlan {
                table: (*self.table).rd_id,
                lock_mode: self.lock_mode,
                table_owner: (*(*self.table).rd_rel).relowner,
                inputs: compiler.inputs,
                action,
                output,
                may_read_settings: compiler.may_read_settings.get(),
                output_columns: pg_sys::ExecTypeFromTL(outputs.unwrap_or(std::ptr::null_mut())),
            })
        }
    }

    /// # Safety
    /// As for `compile`.
    unsafe fn write(&self, compiler: &Compiler, write: &pg_sys::ModifyTable) -> Option<Action> {
        // SAFETY: each node is read as what its tag says.
        unsafe {
            let source = write.plan.lefttree.as_ref().filter(|_| write.withCheckOptionLists.is_null())?;
            let indexes = || Indexes::describe(self.state, self.table, self.table_number);
            let next_version = |targets, changed| {
                pg_sys::CheckCmdReplicaIdentity(self.table, CmdType::CMD_UPDATE);
                compiler.next_version(targets, changed)
            };
            if write.operation == CmdType::CMD_DELETE {
                pg_sys::CheckCmdReplicaIdentity(self.table, CmdType::CMD_DELETE);
                return Scan::compile(compiler, source, self.lock_mode).map(Action::Delete);
            }
            if write.operation == CmdType::CMD_UPDATE {
                return Some(Action::Update {
                    scan: Scan::compile(compiler, source, self.lock_mode)?,
                    next_version: next_version(source.targetlist, only_item(write.updateColnosLists)?),
                    indexes: indexes()?,
                });
            }
            let row: &pg_sys::Result = node_as(source, NodeTag::T_Result)?;
            let is_one_row =
                row.resconstantqual.is_null() && source.lefttree.is_null() && source.qual.is_null();
            (write.operation == CmdType::CMD_INSERT && is_one_row).then_some(())?;
            let on_conflict =
                (write.onConflictAction != OnConflictAction::ONCONFLICT_NONE).then(|| OnConflict {
                    arbiters: write.arbiterIndexes,
                    update: (write.onConflictAction == OnConflictAction::ONCONFLICT_UPDATE).then(|| {
                        let condition = compiler.condition(write.onConflictWhere.cast());
                        (condition, next_version(write.onConflictSet, write.onConflictCols))
                    }),
                });
            Some(Action::Insert {
                values: compiler.projection(source.targetlist),
                on_conflict,
                indexes: indexes()?,
            })
        }
    }
}
