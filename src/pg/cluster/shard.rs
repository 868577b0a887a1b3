//! A shard on this node, and the planner hook that points a statement at it.
//!
//! The hook swaps each of the extension's tables for its shard, after views have been expanded. Citus then finds no
//! distributed table in the statement, and leaves it to PostgreSQL.

use std::cell::{Cell, OnceCell, RefCell};
use std::ffi::{c_char, c_int, c_void};
use std::ops::RangeInclusive;
use std::ptr;
use std::rc::Rc;

use foldhash::{HashMap, HashSet};
use pgrx::pg_sys::{self, Datum, Node, NodeTag, Oid, ParamListInfo, PlannedStmt, Query};
use pgrx::{is_a, pg_guard};

use crate::error::{Error, Result};
use crate::pg::ffi::caught::raising_errors;
use crate::pg::ffi::nodes::elements;

unsafe extern "C-unwind" {
    fn hash_bytes(bytes: *const u8, length: c_int) -> u32;
    fn ReleaseSysCache(row: pg_sys::HeapTuple);
    fn standard_planner(
        query: *mut Query,
        text: *const c_char,
        options: c_int,
        parameters: ParamListInfo,
    ) -> *mut PlannedStmt;
}

/// The number by which Citus finds a program's shard, which is `hashtext(program)`.
pub fn hash_of(program: &[u8]) -> i32 {
    // SAFETY: the C function only reads the bytes. No text is longer than a `c_int` can say.
    unsafe { hash_bytes(program.as_ptr(), program.len() as c_int) }.cast_signed()
}

/// One shard of each of the extension's tables. Together they hold the programs of a range of hashes.
pub struct LocalShard {
    /// Citus's id for the shard of `_programs`.
    pub id: i64,
    pub hashes: RangeInclusive<i32>,
    /// The table that is the shard of `_programs`. A shard that has left the node and come back is another table.
    pub placement: Oid,
    /// The shard of each table. A table that an update has added has none, until `distribute` is called again.
    pub tables: HashMap<Oid, Option<Oid>>,
    /// Any program of the shard, by which a statement of Citus's can find it.
    pub first_program: OnceCell<String>,
    /// The programs whose ids this backend has compared with the node's sequences.
    pub known_programs: RefCell<HashSet<Box<str>>>,
}

/// What the planner is to do with the statements that it is given.
#[derive(Clone)]
pub struct Target {
    pub shard: Rc<LocalShard>,
    /// A private view that the current role may read, and the role whose rights allow that.
    pub lent_view: Option<(Oid, Oid)>,
}

#[derive(Clone, Copy)]
struct Hooks {
    planner: pg_sys::planner_hook_type,
    statistics: pg_sys::get_relation_stats_hook_type,
}

thread_local! {
    static TARGET: RefCell<Option<Target>> = const { RefCell::new(None) };
    /// Once this file's hooks are installed, these are the hooks that were there before.
    static NEXT_HOOKS: Cell<Option<Hooks>> = const { Cell::new(None) };
}

impl Target {
    /// Runs `body`, in which every statement is planned for this target. No user's code may run in `body`.
    pub fn apply<T>(self, body: impl FnOnce() -> T) -> T {
        struct Restore(Option<Target>);
        impl Drop for Restore {
            fn drop(&mut self) {
                TARGET.set(self.0.take());
            }
        }
        if NEXT_HOOKS.get().is_none() {
            // SAFETY: the hooks live as long as the backend.
            NEXT_HOOKS.set(Some(unsafe {
                Hooks {
                    planner: (&raw mut pg_sys::planner_hook).replace(Some(plan)),
                    statistics: (&raw mut pg_sys::get_relation_stats_hook).replace(Some(borrow_statistics)),
                }
            }));
        }
        let _restore = Restore(TARGET.replace(Some(self)));
        body()
    }

    /// Whether a statement is running on a shard that does not hold `program`.
    pub fn excludes(program: &str) -> bool {
        TARGET.with_borrow(|target| {
            target.as_ref().is_some_and(|target| !target.shard.hashes.contains(&hash_of(program.as_bytes())))
        })
    }

    /// Gives false for a table that is not one of the extension's.
    fn swap_table(&self, table: &mut Oid) -> Result<bool> {
        let Some(shard) = self.shard.tables.get(table) else { return Ok(false) };
        *table = shard.ok_or_else(not_prepared)?;
        Ok(true)
    }

    fn lend_rights(&self, relation: Oid, checked_role: &mut Oid) {
        if let Some((_, lender)) = self.lent_view.filter(|(view, _)| *view == relation) {
            *checked_role = lender;
        }
    }

    /// # Safety
    /// `query` is a query that is about to be planned.
    unsafe fn redirect(&self, query: &Query) -> Result<()> {
        // SAFETY: the caller upholds the contract. A shard has the columns of its table, in the same order.
        unsafe {
            for entry in elements::<pg_sys::RangeTblEntry>(query.rtable) {
                if entry.rtekind == pg_sys::RTEKind::RTE_RELATION && self.swap_table(&mut entry.relid)? {
                    // The planner expects the parser to have taken this lock.
                    pg_sys::LockRelationOid(entry.relid, entry.rellockmode);
                    if pg_sys::get_rel_relkind(entry.relid) == 0 {
                        return Err(moved());
                    }
                }
                #[cfg(feature = "pg15")]
                self.lend_rights(entry.relid, &mut entry.checkAsUser);
            }
            #[cfg(not(feature = "pg15"))]
            for rights in elements::<pg_sys::RTEPermissionInfo>(query.rteperminfos) {
                self.swap_table(&mut rights.relid)?;
                self.lend_rights(rights.relid, &mut rights.checkAsUser);
            }
        }
        Ok(())
    }
}

pub fn not_prepared() -> Error {
    Error::not_ready("not_configured", "loyalty is not set up on this node of the cluster").hint(
        "Call loyalty.distribute() on the coordinator, and again after adding a node or updating loyalty.",
    )
}

pub fn moved() -> Error {
    Error::must_retry("the program is moving or has moved to another node").hint("Run the transaction again.")
}

unsafe extern "C-unwind" fn plan(
    query: *mut Query,
    text: *const c_char,
    options: c_int,
    parameters: ParamListInfo,
) -> *mut PlannedStmt {
    // SAFETY: the planner may change its query. This frame has nothing to drop when an error is raised.
    unsafe {
        raising_errors(|| {
            let Some(target) = TARGET.with_borrow(Clone::clone) else { return Ok(()) };
            let mut queries: Vec<*mut Query> = Vec::new();
            collect_queries(query.cast(), ptr::from_mut(&mut queries).cast());
            queries.into_iter().try_for_each(|query| target.redirect(&*query))
        });
        let next = NEXT_HOOKS.get().and_then(|hooks| hooks.planner).unwrap_or(standard_planner);
        next(query, text, options, parameters)
    }
}

/// Adds every query under `node` to the `Vec` that `found` points to.
#[pg_guard]
unsafe extern "C-unwind" fn collect_queries(node: *mut Node, found: *mut c_void) -> bool {
    // SAFETY: `node` is null or a node, whose tag is checked, and `found` is what `plan` passed.
    unsafe {
        if !is_a(node, NodeTag::T_Query) {
            return pg_sys::expression_tree_walker(node, Some(collect_queries), found);
        }
        (*found.cast::<Vec<*mut Query>>()).push(node.cast());
        pg_sys::query_tree_walker(node.cast(), Some(collect_queries), found, 0)
    }
}

/// A shard that is new or has just moved has no statistics until it is analyzed. Meanwhile it gets those of its table,
/// without which the planner would scan a program's rows to find one order (`sql/statistics.sql`).
unsafe extern "C-unwind" fn borrow_statistics(
    planner: *mut pg_sys::PlannerInfo,
    entry: *mut pg_sys::RangeTblEntry,
    column: pg_sys::AttrNumber,
    found: *mut pg_sys::VariableStatData,
) -> bool {
    // SAFETY: the planner passes a live entry and result, and releases the row with `freefunc`. This frame has nothing
    // to drop when an error is raised.
    unsafe {
        let (relation, cache) = ((*entry).relid, pg_sys::SysCacheIdentifier::STATRELATTINH as c_int);
        let table = TARGET.with_borrow(|target| {
            target
                .as_ref()?
                .shard
                .tables
                .iter()
                .find(|(_, shard)| **shard == Some(relation))
                .map(|(table, _)| *table)
        });
        let Some(table) = table else {
            let next = NEXT_HOOKS.get().and_then(|hooks| hooks.statistics);
            return next.is_some_and(|next| next(planner, entry, column, found));
        };
        raising_errors(|| {
            let (column, is_inherited) = (Datum::from(column), Datum::from(false));
            if pg_sys::SearchSysCacheExists(cache, relation.into(), column, is_inherited, Datum::from(0)) {
                return Ok(false);
            }
            (*found).statsTuple = pg_sys::SearchSysCache3(cache, table.into(), column, is_inherited);
            (*found).freefunc = Some(ReleaseSysCache);
            Ok(true)
        })
    }
}
