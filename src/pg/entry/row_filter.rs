//! Row filters: functions of one text with which a view hides rows, while it is still planned as a table is.
//!
//! PostgreSQL's own two ways of hiding rows cost too much. A `security_barrier` view keeps a join's keys from
//! reaching the indexes. A row policy does the same when the key is cast, makes `pg_dump` fail for
//! `pg_read_all_data`, and makes the view fail under `row_security = off`. But a plain view can show hidden rows to
//! a caller's function in two ways, and the filter's planner support function closes both:
//!
//! - A scan tests its conditions from the cheapest up, and equally cheap ones in the order written, which puts a
//!   view's first. The filter claims to cost nothing.
//! - The planner tries an operator on a table's statistics, unless the table has a row policy. The filter gives its
//!   table one that lets every row through.

use std::cell::RefCell;
use std::ptr;

use foldhash::HashMap;
use pgrx::pg_sys::{self, Datum, FunctionCallInfo, Node, NodeTag};
use pgrx::{PgMemoryContexts, is_a};

use super::export::{FunctionResult, Invoke, export, return_to_postgres};
use crate::error::{Error, Result};
use crate::pg::call::db::Db;
use crate::pg::value::sql_type::expect_type;
use crate::pg::value::varlena::contents_of;

/// A scan that has remembered this many answers forgets them all.
const MAX_ANSWERS: usize = 100_000;

/// The filter's answer for each text that one scan has met.
type Answers = RefCell<HashMap<Box<[u8]>, Option<Datum>>>;

/// Replaces `enter_function` for a row filter, so that the filter runs only once for each text that a scan meets.
///
/// # Safety
/// The contract of `enter_function` applies.
pub unsafe fn enter_row_filter(call: FunctionCallInfo, invoke: Invoke) -> Datum {
    // SAFETY: the caller upholds the contract. Only `answers_of` sets `fn_extra`, and only after the function's
    // declaration has been checked, so the argument is read only when it is known to be a text.
    unsafe {
        return_to_postgres(call, || {
            if let Some(answers) = (*(*call).flinfo).fn_extra.cast::<Answers>().as_ref()
                && let Some(text) = text_argument(call)
                && let Some(&answer) = answers.borrow().get(text)
            {
                return Ok(answer);
            }
            let db = Db::new(call);
            if db.signature.arguments[..] != [pg_sys::TEXTOID] || db.signature.result != pg_sys::BOOLOID {
                return Err(Error::bug("a row filter takes one text and returns a boolean"));
            }
            let answer = db.invoke_row_filter(invoke)?;
            if let Some(text) = text_argument(call) {
                let mut answers = answers_of(call).borrow_mut();
                if answers.len() == MAX_ANSWERS {
                    *answers = HashMap::default();
                }
                answers.insert(text.into(), answer);
            }
            Ok(answer)
        })
    }
}

/// The first argument, unless it is NULL.
///
/// # Safety
/// The first argument of `call` is a `text`, and the call lasts for `'a`.
unsafe fn text_argument<'a>(call: FunctionCallInfo) -> Option<&'a [u8]> {
    // SAFETY: the caller upholds the contract.
    unsafe {
        let argument = &*(*call).args.as_ptr();
        (!argument.isnull).then(|| contents_of(argument.value))
    }
}

/// The answers that PostgreSQL keeps with this use of the function in a query. They start empty.
///
/// # Safety
/// `call` is a call of a row filter, and lasts for `'a`.
unsafe fn answers_of<'a>(call: FunctionCallInfo) -> &'a Answers {
    // SAFETY: the caller upholds the contract, and the answers live as long as `fn_extra` does.
    unsafe {
        let function = &mut *(*call).flinfo;
        if function.fn_extra.is_null() {
            let mut memory = PgMemoryContexts::For(function.fn_mcxt);
            function.fn_extra = memory.leak_and_drop_on_delete(Answers::default()).cast();
        }
        &*function.fn_extra.cast::<Answers>()
    }
}

export!(plan_row_filter);

/// The argument of a planner support function. Only the planner can pass an `internal` there.
pub fn support_request(db: &Db) -> Result<*mut Node> {
    if db.signature.arguments[..] != [pg_sys::INTERNALOID] {
        return Err(Error::bug("a support function takes one request"));
    }
    // SAFETY: the call has that argument.
    Ok(unsafe { (*(*db.call).args.as_ptr()).value.cast_mut_ptr() })
}

/// The planner support function of every row filter.
fn plan_row_filter(db: &Db) -> Result<SupportAnswer> {
    let request = support_request(db)?;
    // SAFETY: the planner made the request, whose tag gives its type.
    unsafe {
        match (*request).type_ {
            NodeTag::T_SupportRequestCost => {
                let cost = &mut *request.cast::<pg_sys::SupportRequestCost>();
                (cost.startup, cost.per_tuple) = (0.0, 0.0);
                Ok(SupportAnswer(request))
            }
            // Most callers see every row, and too low an estimate is what makes a join quadratic.
            NodeTag::T_SupportRequestSelectivity => {
                (*request.cast::<pg_sys::SupportRequestSelectivity>()).selectivity = 1.0;
                Ok(SupportAnswer(request))
            }
            // This request comes before the planner looks at any statistics.
            NodeTag::T_SupportRequestSimplify => {
                withhold_statistics(&*request.cast());
                Ok(SupportAnswer(ptr::null_mut()))
            }
            _ => Ok(SupportAnswer(ptr::null_mut())),
        }
    }
}

/// Marks the filtered table as the policy `USING (true)` would, so that callers' operators see no statistics.
///
/// # Safety
/// The planner made `request`.
unsafe fn withhold_statistics(request: &pg_sys::SupportRequestSimplify) {
    // SAFETY: the caller upholds the contract. Each node's tag and each index is checked.
    unsafe {
        if (*request.fcall).args.is_null() {
            return;
        }
        let argument = pg_sys::list_nth((*request.fcall).args, 0).cast::<Node>();
        let Some(planner) = request.root.as_mut().filter(|_| is_a(argument, NodeTag::T_Var)) else { return };
        let (column, tables) = (&*argument.cast::<pg_sys::Var>(), (*planner.parse).rtable);
        let table_count = tables.as_ref().map_or(0, |tables| tables.length);
        if column.varlevelsup != 0 || !(1..=table_count).contains(&column.varno) {
            return;
        }
        let table = &mut *pg_sys::list_nth(tables, column.varno - 1).cast::<pg_sys::RangeTblEntry>();
        if table.rtekind == pg_sys::RTEKind::RTE_RELATION && table.securityQuals.is_null() {
            let no_conditions = ptr::null_mut();
            table.securityQuals = pg_sys::lappend(table.securityQuals, no_conditions);
            planner.qual_security_level = planner.qual_security_level.max(1);
        }
    }
}

/// A support function's answer: the request, filled in, or null for "nothing to say".
pub struct SupportAnswer(pub *mut Node);

// SAFETY: the function is checked to return `internal`, and the node is the planner's own request or null.
unsafe impl FunctionResult for SupportAnswer {
    fn into_result(self, db: &Db) -> Result<Option<Datum>> {
        expect_type(db.signature.result, pg_sys::INTERNALOID).map(|()| Some(Datum::from(self.0)))
    }
}
