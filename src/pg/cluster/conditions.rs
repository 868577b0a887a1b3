//! Takes a query's simple conditions on a view along to the shards, where they can use indexes.
//!
//! The planner support function of `_view_rows` adds three arguments to the call for each condition: the column's name,
//! the comparison, and the value. The query still tests every condition itself.

use std::ptr;

use pgrx::is_a;
use pgrx::pg_sys::{self, Datum, Node, NodeTag, Oid};

use super::raw_query::RawValue;
use crate::error::{Error, Result};
use crate::pg::call::db::Db;
use crate::pg::entry::export::export;
use crate::pg::entry::row_filter::{SupportAnswer, support_request};
use crate::pg::ffi::nodes::elements;
use crate::pg::ffi::text::owned_text;
use crate::sql_text::quote_name;

/// The index of the first argument of `_view_rows` that belongs to a condition.
pub const FIRST_CONDITION: usize = 2;
/// A call can have 100 arguments.
const MAX_CONDITIONS: usize = 30;
const COMPARISONS: [&str; 6] = ["=", "<", "<=", ">", ">=", "= ANY"];

pub struct Condition {
    column: String,
    comparison: &'static str,
    pub value: RawValue,
}

/// A user's type or operator would run the user's code.
fn is_built_in(object: Oid) -> bool {
    object != Oid::INVALID && object.to_u32() < pg_sys::FirstGenbkiObjectId
}

fn known_comparison(name: &str) -> Option<&'static str> {
    COMPARISONS.into_iter().find(|comparison| *comparison == name)
}

impl Condition {
    pub fn read_all(arguments: &[RawValue]) -> Result<Vec<Self>> {
        let malformed =
            || Error::invalid("a condition must be a column, a comparison and a value of a built-in type");
        let read = |arguments: &[RawValue]| match *arguments {
            [column, comparison, value] if is_built_in(value.ty) => Ok(Self {
                column: column.text()?.ok_or_else(malformed)?,
                comparison: comparison.text()?.as_deref().and_then(known_comparison).ok_or_else(malformed)?,
                value,
            }),
            _ => Err(malformed()),
        };
        arguments.chunks(3).map(read).collect()
    }

    /// The program, if this condition allows only one.
    pub fn program(&self) -> Option<RawValue> {
        (self.column == "program" && self.comparison == "=" && self.value.ty == pg_sys::TEXTOID)
            .then_some(self.value)
    }

    pub fn sql(&self, parameter: usize) -> String {
        format!("{} {} (${parameter})", quote_name(&self.column), self.comparison)
    }
}

export!(plan_view_rows);

/// The planner asks for a function's number of rows once it has found all the conditions on the function's columns.
fn plan_view_rows(db: &Db) -> Result<SupportAnswer> {
    let request = support_request(db)?;
    // SAFETY: the planner made the request, and each node's tag is checked. The call is the planner's own copy.
    unsafe {
        if is_a(request, NodeTag::T_SupportRequestRows) {
            let pg_sys::SupportRequestRows { root, node, .. } = *request.cast();
            if let Some(scan) = root.as_ref().and_then(|planner| scan_of(planner, node)) {
                add_conditions(&mut *node.cast(), scan)?;
            }
        }
    }
    Ok(SupportAnswer(ptr::null_mut()))
}

/// The item of FROM that is `call` and nothing else.
///
/// # Safety
/// `planner` is planning a query.
unsafe fn scan_of(planner: &pg_sys::PlannerInfo, call: *mut Node) -> Option<&pg_sys::RelOptInfo> {
    // SAFETY: both arrays have that size, and may hold nulls.
    unsafe {
        let is_the_call = |entry: &pg_sys::RangeTblEntry| {
            let calls =
                elements::<pg_sys::RangeTblFunction>(entry.functions).map(|function| function.funcexpr);
            is_a(call, NodeTag::T_FuncExpr) && !entry.funcordinality && calls.eq([call])
        };
        (1..planner.simple_rel_array_size as usize)
            .find(|&index| (*planner.simple_rte_array.add(index)).as_ref().is_some_and(is_the_call))
            .and_then(|index| (*planner.simple_rel_array.add(index)).as_ref())
    }
}

/// # Safety
/// `call` is a call of `_view_rows`, and `scan` reads it.
unsafe fn add_conditions(call: &mut pg_sys::FuncExpr, scan: &pg_sys::RelOptInfo) -> Result<()> {
    // SAFETY: the caller upholds the contract, and the new nodes are made in the planner's memory.
    unsafe {
        if elements::<Node>(call.args).count() != FIRST_CONDITION || call.funcvariadic {
            return Ok(());
        }
        let view = pg_sys::get_typ_typrelid(call.funcresulttype);
        let clauses = elements::<pg_sys::RestrictInfo>(scan.baserestrictinfo).map(|info| info.clause.cast());
        for (column, comparison, value) in
            clauses.filter_map(|clause| take_apart(clause)).take(MAX_CONDITIONS)
        {
            for text in [owned_text(pg_sys::get_attname(view, column, false)).as_str(), comparison] {
                let RawValue { ty, datum } = RawValue::new(text)?;
                let (collation, datum) = (pg_sys::DEFAULT_COLLATION_OID, datum.unwrap_or(Datum::from(0)));
                let constant = pg_sys::makeConst(ty, -1, collation, -1, datum, false, false);
                call.args = pg_sys::lappend(call.args, constant.cast());
            }
            call.args = pg_sys::lappend(call.args, pg_sys::copyObjectImpl(value.cast()));
        }
    }
    Ok(())
}

/// The column, the comparison and the value of a clause that compares a column with what is the same for every row.
///
/// # Safety
/// `clause` is a condition on the columns of one scan.
unsafe fn take_apart(clause: *mut Node) -> Option<(i16, &'static str, *mut Node)> {
    // SAFETY: each node's tag is checked.
    unsafe {
        let (mut operator, collation, operands, suffix) = match (*clause).type_ {
            NodeTag::T_OpExpr => {
                let test = &*clause.cast::<pg_sys::OpExpr>();
                (test.opno, test.inputcollid, test.args, "")
            }
            NodeTag::T_ScalarArrayOpExpr => {
                let test = &*clause.cast::<pg_sys::ScalarArrayOpExpr>();
                (test.opno, test.inputcollid, test.args, if test.useOr { " ANY" } else { " ALL" })
            }
            _ => return None,
        };
        let mut operands = elements::<Node>(operands).map(ptr::from_mut);
        let (mut column, mut value) = (operands.next()?, operands.next()?);
        if !is_a(column, NodeTag::T_Var) && suffix.is_empty() {
            (column, value, operator) = (value, column, pg_sys::get_commutator(operator));
        }
        let column = is_a(column, NodeTag::T_Var).then(|| &*column.cast::<pg_sys::Var>())?;
        let is_fixed = !(pg_sys::contain_var_clause(value)
            || pg_sys::contain_volatile_functions(value)
            || pg_sys::contain_subplans(value));
        let is_plain = is_built_in(operator) && is_built_in(pg_sys::exprType(value));
        if !(is_fixed && is_plain && column.varattno > 0 && collation == column.varcollid) {
            return None;
        }
        Some((
            column.varattno,
            known_comparison(&(owned_text(pg_sys::get_opname(operator)) + suffix))?,
            value,
        ))
    }
}
