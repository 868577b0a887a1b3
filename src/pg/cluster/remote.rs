//! Sends a call to the node that has its program.
//!
//! The statement is `SELECT loyalty.name(...), true FROM loyalty._enter(program, context)`. `_enter` is the only
//! function that is distributed, and Citus sends a statement that has it alone in FROM to the node of its argument. It
//! goes over the caller's own connection, in the caller's transaction.

use std::cell::Cell;
use std::fmt::Write;

use pgrx::is_a;
use pgrx::pg_sys::{self, Datum, NodeTag};

use super::context::has_arrived_for;
use super::layout::{Layout, not_prepared};
use super::local::is_elsewhere;
use super::raw_query::{RawValue, first_column};
use super::shard::{elements, moved};
use crate::error::Result;
use crate::pg::call::db::Db;
use crate::pg::entry::export::export;
use crate::pg::ffi::settings::set_at_this_level;

thread_local! {
    /// Set while this backend waits for a call that it has sent.
    static IS_SENDING: Cell<bool> = const { Cell::new(false) };
}

struct Sending;

impl Drop for Sending {
    fn drop(&mut self) {
        IS_SENDING.set(false);
    }
}

export!(enter);

/// Readies this node for the call in the same statement. `key` is the program, or another name of the same shard.
fn enter(db: &Db, key: &str, context: Vec<String>) -> Result<()> {
    let layout = db.layout()?.ok_or_else(not_prepared)?;
    let is_here = layout.shard_of(key.as_bytes())?.is_here;
    match (is_here, IS_SENDING.get()) {
        (true, false) => db.unpack_context(&layout, key, &context),
        // Citus ran the statement on the sender, as it does inside a statement that it has sent itself.
        (false, true) => Err(is_elsewhere(key)),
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
        if has_arrived_for(key) {
            return Err(moved());
        }
        self.connect();
        let context = self.pack_context(layout)?;
        // A transaction block on the other node costs two more round trips. It is needed only if the call may write,
        // and the statement may fail after the call. Citus opens one anyway if the caller has.
        let needs_block = self.may_write() && !self.is_whole_statement();
        set_at_this_level(
            c"citus.function_opens_transaction_block",
            if needs_block { c"on" } else { c"off" },
        );
        let mut text = format!("SELECT {}(", self.function_name());
        for number in 1..=arguments.len() {
            _ = write!(text, "{}${number}", if number == 1 { "" } else { ", " });
        }
        _ = write!(text, "), true FROM loyalty._enter(${}, ${})", arguments.len() + 1, arguments.len() + 2);
        let parameters = [arguments, &[RawValue::new(key)?, RawValue::new(&context)?]].concat();
        IS_SENDING.set(true);
        let _sending = Sending;
        self.run_raw(&text, &parameters, &mut |row| {
            // SAFETY: the slot holds a row, and the call's expression is null or live.
            each(unsafe { first_column(row, pg_sys::get_fn_expr_rettype((*self.call).flinfo)) }?);
            Ok(())
        })
    }

    pub(super) fn may_write(&self) -> bool {
        // SAFETY: this is a catalog look-up.
        let volatility = unsafe { pg_sys::func_volatile((*(*self.call).flinfo).fn_oid) };
        volatility as u8 == pg_sys::PROVOLATILE_VOLATILE && !self.is_read_only()
    }

    /// Whether the client's statement is `SELECT call(...)` or `SELECT columns FROM call(...)`, with this very call.
    fn is_whole_statement(&self) -> bool {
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
