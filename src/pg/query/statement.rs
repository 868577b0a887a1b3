//! A statement and its kept plan.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::ffi::{CStr, c_char, c_int};

use pgrx::pg_sys::{self, Oid, SPIPlanPtr};

use super::direct::KeptDirectPlan;
use crate::error::{Error, Result};
use crate::pg::ffi::guard::guarded_externs;
use crate::pg::ffi::text::c_string;
use crate::pg::value::small_list::SmallList;

guarded_externs! {
    fn SPI_prepare_cursor(text: *const c_char, count: c_int, types: *const Oid, options: c_int) -> SPIPlanPtr;
}

/// When a statement is planned.
#[derive(Clone, Copy)]
pub enum Planning {
    /// One generic plan serves all values of the parameters.
    Once,
    /// As `Once`, and a simple plan runs without an executor. Running it pins `search_path` where that matters.
    Direct,
    /// Each run is planned for the values of its parameters.
    EachTime,
    /// As `EachTime`, and the plan may use parallel workers.
    InParallel,
}

/// A statement that is prepared when it first runs, and kept until it is dropped.
pub struct Statement {
    text: Cow<'static, str>,
    planning: Planning,
    prepared: OnceCell<KeptPlan>,
    direct: KeptDirectPlan,
}

struct KeptPlan {
    plan: SPIPlanPtr,
    parameter_types: SmallList<Oid>,
}

impl Statement {
    pub const fn new(text: Cow<'static, str>, planning: Planning) -> Self {
        Self { text, planning, prepared: OnceCell::new(), direct: KeptDirectPlan::new() }
    }

    /// `None` if the statement must always run in the executor.
    pub fn direct(&self) -> Option<&KeptDirectPlan> {
        matches!(self.planning, Planning::Direct).then_some(&self.direct)
    }

    /// The plan, or `None` if the statement has not run yet.
    pub fn kept_plan(&self) -> Option<SPIPlanPtr> {
        self.prepared.get().map(|kept| kept.plan)
    }

    /// Returns the kept plan, and prepares it on the first call. SPI must be connected.
    pub fn plan(&self, types: &SmallList<Oid>) -> Result<SPIPlanPtr> {
        if let Some(kept) = self.prepared.get() {
            return if kept.parameter_types == *types {
                Ok(kept.plan)
            } else {
                Err(Error::bug("a query's parameters changed type"))
            };
        }
        let options = pg_sys::CURSOR_OPT_NO_SCROLL
            | match self.planning {
                Planning::Once | Planning::Direct => pg_sys::CURSOR_OPT_GENERIC_PLAN,
                Planning::EachTime => pg_sys::CURSOR_OPT_CUSTOM_PLAN,
                Planning::InParallel => pg_sys::CURSOR_OPT_CUSTOM_PLAN | pg_sys::CURSOR_OPT_PARALLEL_OK,
            };
        let text = c_string(&self.text)?;
        // SAFETY: SPI copies the text and the types. A kept plan outlives the connection.
        unsafe {
            let plan = SPI_prepare_cursor(text.as_ptr(), types.len() as i32, types.as_ptr(), options as i32);
            if plan.is_null() {
                return Err(spi_error(pg_sys::SPI_result));
            }
            pg_sys::SPI_keepplan(plan);
            Ok(self.prepared.get_or_init(|| KeptPlan { plan, parameter_types: types.clone() }).plan)
        }
    }
}

impl Drop for Statement {
    fn drop(&mut self) {
        if let Some(KeptPlan { plan, .. }) = self.prepared.take() {
            // SAFETY: nothing else owns the plan. An open cursor has its own reference to what it runs.
            unsafe { pg_sys::SPI_freeplan(plan) };
        }
    }
}

/// The error for a negative status from SPI.
pub fn spi_error(status: i32) -> Error {
    // SAFETY: the C function returns a static C string for any status.
    Error::bug(format!("a query failed: {:?}", unsafe {
        CStr::from_ptr(pg_sys::SPI_result_code_string(status))
    }))
}
