//! Sends a call to the node that has its program.
//!
//! The statement is `SELECT loyalty.name(...), true FROM loyalty._enter(program, context)`. `_enter` is the only
//! function that is distributed, and Citus sends a statement that has it alone in FROM to the node of its argument. It
//! goes over the caller's own connection, in the caller's transaction.

use std::cell::Cell;

use pgrx::is_a;
use pgrx::pg_sys::{self, Datum, NodeTag};

use super::context::arrival_key;
use super::layout::Layout;
use super::local::is_elsewhere;
use super::raw_query::{RawValue, first_column};
use super::shard::{moved, not_prepared};
use crate::error::{Error, Result};
use crate::pg::call::db::Db;
use crate::pg::entry::export::export;
use crate::pg::ffi::nodes::elements;
use crate::pg::ffi::settings::set_at_this_level;

/// How far this backend has got with sending a call.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Idle,
    /// The function is being called again, from a query on this node.
    Nesting,
    Sending,
}

thread_local! {
    static STAGE: Cell<Stage> = const { Cell::new(Stage::Idle) };
}

/// Puts the stage back when it is dropped.
struct EarlierStage(Stage);

impl Drop for EarlierStage {
    fn drop(&mut self) {
        STAGE.set(self.0);
    }
}

fn needs_another_node() -> Error {
    is_elsewhere("what the statement asks of loyalty")
}

export!(enter);

/// Readies this node for the call in the same statement. `key` is the program, or another name of the same shard.
fn enter(db: &Db, key: &str, context: Vec<String>) -> Result<()> {
    let layout = db.layout()?.ok_or_else(not_prepared)?;
    match (layout.shard_of(key.as_bytes())?.is_here, STAGE.get()) {
        (true, Stage::Idle) => db.unpack_context(&layout, key, &context),
        // Citus ran the statement on the sender, as it does inside a statement that it has sent itself.
        (false, Stage::Sending) => Err(needs_another_node()),
        _ => Err(moved()),
    }
}

impl Db {
    /// Calls the same function with `arguments` on the node of `key`, and gives `each` every value that it returns.
    pub(super) fn send(
        &self,
        layout: &Layout,
        key: &str,
        arguments: &[RawValue],
        each: &mut dyn FnMut(Option<Datum>),
    ) -> Result<()> {
        // Citus sends nothing on from a statement that it has sent.
        if let Some(arrived_for) = arrival_key() {
            return Err(if arrived_for == key { moved() } else { needs_another_node() });
        }
        self.connect();
        let placeholders: Vec<String> = (1..=arguments.len()).map(|number| format!("${number}")).collect();
        let select = format!("SELECT {}({}), true", self.function_name(), placeholders.join(", "));
        let each_row = &mut |row| {
            // SAFETY: the slot holds a row, and the call's expression is null or live.
            each(unsafe { first_column(row, pg_sys::get_fn_expr_rettype((*self.call).flinfo)) }?);
            Ok(())
        };
        // A transaction block on the other node costs two more round trips. It is needed only if the call may write,
        // and the statement may fail after the call. Citus opens one anyway if the caller has.
        let needs_block = self.may_write() && !self.is_whole_statement();
        // Citus opens that block only for a function that a query calls, and an AFTER trigger runs outside any query.
        // SAFETY: this only reads a global variable.
        if needs_block && STAGE.get() != Stage::Nesting && !unsafe { pg_sys::IsTransactionBlock() } {
            let _earlier = EarlierStage(STAGE.replace(Stage::Nesting));
            // The inner call sends the caller's `search_path`. The query has no name that depends on it.
            self.unpin_search_path();
            return self.run_raw(&select, arguments, each_row);
        }
        let context = self.pack_context(layout, key)?;
        let opens_block = if needs_block { c"on" } else { c"off" };
        set_at_this_level(c"citus.function_opens_transaction_block", opens_block);
        let text =
            format!("{select} FROM loyalty._enter(${}, ${})", arguments.len() + 1, arguments.len() + 2);
        let parameters = [arguments, &[RawValue::new(key)?, RawValue::new(&context)?]].concat();
        let _earlier = EarlierStage(STAGE.replace(Stage::Sending));
        self.run_raw(&text, &parameters, each_row)
    }

    pub(super) fn may_write(&self) -> bool {
        // SAFETY: this is a catalog look-up.
        let volatility = unsafe { pg_sys::func_volatile((*(*self.call).flinfo).fn_oid) };
        volatility as u8 == pg_sys::PROVOLATILE_VOLATILE && !self.is_read_only()
    }

    /// Whether the client's statement is `SELECT call(...)` or `SELECT columns FROM call(...)`, with this very call.
    pub(super) fn is_whole_statement(&self) -> bool {
        // SAFETY: the active portal and its plans are live, and each node's tag is checked.
        unsafe {
            // A cursor has a name, and so has the portal of a loop in a function.
            let Some(portal) = pg_sys::ActivePortal.as_ref().filter(|portal| *portal.name == 0) else {
                return false;
            };
            let Some(statement) = elements::<pg_sys::PlannedStmt>(portal.stmts).next() else { return false };
            let (plan, call) = (statement.planTree, (*(*self.call).flinfo).fn_expr);
            if plan.is_null()
                || !((*plan).qual.is_null() && (*plan).lefttree.is_null() && statement.subplans.is_null())
            {
                return false;
            }
            // An argument that writes would have to be committed together with the call.
            if !is_a(call, NodeTag::T_FuncExpr)
                || pg_sys::contain_volatile_functions((*call.cast::<pg_sys::FuncExpr>()).args.cast())
            {
                return false;
            }
            let mut outputs = elements::<pg_sys::TargetEntry>((*plan).targetlist)
                .map(|output| output.expr.cast::<pg_sys::Node>());
            match (*plan).type_ {
                NodeTag::T_Result => outputs.eq([call]),
                NodeTag::T_FunctionScan => {
                    let functions = elements::<pg_sys::RangeTblFunction>(
                        (*plan.cast::<pg_sys::FunctionScan>()).functions,
                    );
                    functions.map(|function| function.funcexpr).eq([call])
                        && outputs.all(|output| is_a(output, NodeTag::T_Var))
                }
                _ => false,
            }
        }
    }
}
