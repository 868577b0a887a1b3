//! Runs the simplest statements without starting an executor. README.md has the rules.

mod compile;
mod expression;
mod indexes;
mod run;
mod scan;

use std::cell::RefCell;
use std::ptr::null_mut;

use pgrx::pg_sys::{self, CachedPlan, CachedPlanSource, SPIPlanPtr};

use self::compile::DirectPlan;
pub use self::run::{Outcome, Run};
use crate::pg::ffi::guard::guarded_externs;
use crate::pg::ffi::nodes::only_item;

guarded_externs! {
    fn GetCachedPlan(
        source: *mut CachedPlanSource, parameters: pg_sys::ParamListInfo, owner: pg_sys::ResourceOwner,
        environment: *mut pg_sys::QueryEnvironment,
    ) -> *mut CachedPlan;
}

/// A statement's direct plan, for as long as PostgreSQL keeps the plan that it was made from.
pub struct KeptDirectPlan(RefCell<Option<Examined>>);

struct Examined {
    /// Tells PostgreSQL's successive plans for one statement apart.
    generation: i32,
    /// `None` if the statement is not simple enough.
    direct: Option<DirectPlan>,
}

impl KeptDirectPlan {
    pub const fn new() -> Self {
        Self(RefCell::new(None))
    }

    /// Locks the statement's table and calls `body`, if the statement has a direct plan that the current role may use.
    /// `before_planning` is called if PostgreSQL may have to plan the statement again.
    ///
    /// # Safety
    /// `prepared` is a kept statement with a generic plan, and the same in every call. `body` does not run that
    /// statement through SPI.
    pub unsafe fn with_run<T>(
        &self,
        prepared: SPIPlanPtr,
        before_planning: impl FnOnce(),
        body: impl FnOnce(Run) -> T,
    ) -> Option<T> {
        let mut kept = self.0.try_borrow_mut().ok()?;
        // SAFETY: a direct plan's memory lives until the statement is planned again, which changes the generation.
        unsafe {
            let source = only_item::<CachedPlanSource>(pg_sys::SPI_plan_get_plan_sources(prepared))?;
            let is_current = |examined: &&Examined| Some(examined.generation) == valid_generation(source);
            let examined = match kept.as_ref().filter(is_current) {
                Some(examined) => examined,
                None => {
                    before_planning();
                    kept.insert(examine(source)?)
                }
            };
            let direct = examined.direct.as_ref()?;
            // Taking the lock brings the news of any change to the table.
            pg_sys::LockRelationOid(direct.table, direct.lock_mode);
            if is_current(&examined) { Run::new(direct).map(body) } else { None }
        }
    }
}

/// # Safety
/// `source` is live.
unsafe fn valid_generation(source: *mut CachedPlanSource) -> Option<i32> {
    // SAFETY: the source owns its generic plan, if it has one.
    unsafe {
        let plan = (*source).gplan.as_ref()?;
        ((*source).is_valid && plan.is_valid).then_some(plan.generation)
    }
}

/// Has PostgreSQL plan the statement if it must, and makes the direct plan. Gives `None` if no plan is kept.
///
/// # Safety
/// `source` is kept, and asks for a generic plan.
#[cold]
unsafe fn examine(source: *mut CachedPlanSource) -> Option<Examined> {
    // SAFETY: the plan is held, and its tables are locked, while it is compiled.
    unsafe {
        let plan = GetCachedPlan(source, null_mut(), pg_sys::CurrentResourceOwner, null_mut());
        let generation = plan.as_ref()?.generation;
        let examined = (Some(generation) == valid_generation(source))
            .then(|| Examined { generation, direct: DirectPlan::compile(&*plan) });
        pg_sys::ReleaseCachedPlan(plan, pg_sys::CurrentResourceOwner);
        examined
    }
}
