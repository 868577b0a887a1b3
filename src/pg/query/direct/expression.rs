//! A direct plan's expressions, which PostgreSQL compiles and evaluates.

use std::cell::Cell;
use std::ptr::null_mut;

use pgrx::pg_sys::{self, ExprContext, List, TupleDesc, TupleTableSlot};

/// Compiles expressions into the current memory context.
pub struct Compiler {
    /// Where the expressions will find the parameters and the current row.
    pub inputs: *mut ExprContext,
    /// A copy of the table's columns, which needs no open relation.
    pub columns: TupleDesc,
    /// Whether an expression so far calls a function that is not immutable.
    pub may_read_settings: Cell<bool>,
}

impl Compiler {
    /// # Safety
    /// `expressions` is null, or a live expression or list of expressions.
    unsafe fn note_functions<T>(&self, expressions: *mut T) {
        // SAFETY: the caller upholds the contract.
        let is_mutable = unsafe { pg_sys::contain_mutable_functions(expressions.cast()) };
        self.may_read_settings.set(self.may_read_settings.get() || is_mutable);
    }

    /// # Safety
    /// `targets` is the target list of a plan node.
    pub unsafe fn projection(&self, targets: *mut List) -> Projection {
        // SAFETY: the slot has a column for each target.
        unsafe {
            self.note_functions(targets);
            let slot = virtual_slot(pg_sys::ExecTypeFromTL(targets));
            Projection(pg_sys::ExecBuildProjectionInfo(targets, self.inputs, slot, null_mut(), null_mut()))
        }
    }

    /// Makes the next version of the current row, in which the columns numbered `changed` have the values of `targets`.
    ///
    /// # Safety
    /// Both lists come from the plan of an update of the table.
    pub unsafe fn next_version(&self, targets: *mut List, changed: *mut List) -> Projection {
        let (&Self { inputs, columns, .. }, evaluates_targets) = (self, true);
        // SAFETY: the slot has the table's columns.
        Projection(unsafe {
            self.note_functions(targets);
            let slot = virtual_slot(columns);
            pg_sys::ExecBuildUpdateProjection(
                targets,
                evaluates_targets,
                changed,
                columns,
                inputs,
                slot,
                null_mut(),
            )
        })
    }

    /// # Safety
    /// `conditions` is a plan's list of conditions, which may be empty.
    pub unsafe fn condition(&self, conditions: *mut List) -> Condition {
        // SAFETY: the caller upholds the contract.
        unsafe {
            self.note_functions(conditions);
            Condition { state: pg_sys::ExecInitQual(conditions, null_mut()), inputs: self.inputs }
        }
    }

    /// # Safety
    /// `expression` comes from a plan, and refers to no row.
    pub unsafe fn value(&self, expression: *mut pg_sys::Expr) -> Value {
        // SAFETY: the caller upholds the contract.
        unsafe {
            self.note_functions(expression);
            Value { state: pg_sys::ExecInitExpr(expression, null_mut()), inputs: self.inputs }
        }
    }
}

/// # Safety
/// `columns` is live, and not reference-counted.
unsafe fn virtual_slot(columns: TupleDesc) -> *mut TupleTableSlot {
    // SAFETY: the caller upholds the contract.
    unsafe { pg_sys::MakeSingleTupleTableSlot(columns, &raw const pg_sys::TTSOpsVirtual) }
}

/// Makes a row from the parameters and the current row.
pub struct Projection(*mut pg_sys::ProjectionInfo);

impl Projection {
    /// The result points into the inputs. Writing it to a table gives it copies, which `ExecClearTuple` frees.
    ///
    /// # Safety
    /// The inputs are set.
    pub unsafe fn evaluate(&self) -> *mut TupleTableSlot {
        // SAFETY: the caller upholds the contract.
        unsafe { pg_sys::ExecProject(self.0) }
    }
}

pub struct Condition {
    state: *mut pg_sys::ExprState,
    inputs: *mut ExprContext,
}

impl Condition {
    /// # Safety
    /// The inputs are set.
    pub unsafe fn holds(&self) -> bool {
        // SAFETY: the caller upholds the contract.
        self.state.is_null() || unsafe { pg_sys::ExecQual(self.state, self.inputs) }
    }
}

pub struct Value {
    state: *mut pg_sys::ExprState,
    inputs: *mut ExprContext,
}

impl Value {
    /// # Safety
    /// The parameters are set.
    pub unsafe fn evaluate(&self) -> Option<pg_sys::Datum> {
        let mut is_null = false;
        // SAFETY: the caller upholds the contract.
        let datum = unsafe { pg_sys::ExecEvalExpr(self.state, self.inputs, &mut is_null) };
        (!is_null).then_some(datum)
    }
}
