//! Bounds the searches by counting their steps, so that an answer never depends on the machine.

/// What each search may still spend on one pool. A step is about one addition and one comparison of scores.
#[derive(Clone, Copy)]
pub struct StepBound {
    pub walk: Steps,
    pub table: Steps,
    /// For giving the ties of an unproved plan to the earlier rules.
    pub ties: Steps,
}

impl StepBound {
    /// README.md works out the steps that the promised proofs need. Changing a bound changes some carts' prices.
    pub const STANDARD: Self = Self { walk: Steps(300_000), table: Steps(400_000), ties: Steps(400_000) };
}

/// What it costs to allocate one state of a search.
pub const STEPS_PER_STATE: usize = 8;

#[derive(Clone, Copy)]
pub struct Steps(pub usize);

impl Steps {
    pub fn covers(self, steps: usize) -> bool {
        steps <= self.0
    }

    /// Gives `None`, and spends nothing, if fewer steps are left.
    #[must_use]
    pub fn spend(&mut self, steps: usize) -> Option<()> {
        self.0 = self.0.checked_sub(steps)?;
        Some(())
    }
}
