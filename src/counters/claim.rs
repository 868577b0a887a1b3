//! Claims, and the netting of several claims on one counter.

use super::counter::Counter;
use crate::error::Result;
use crate::money::{self, Cents};

/// An addition to a counter. Negative amounts give back.
#[derive(Clone, Debug)]
pub struct Claim {
    pub counter: Counter,
    pub uses: i64,
    pub cents: Cents,
}

impl Claim {
    pub fn one_use(counter: Counter, cents: Cents) -> Self {
        Self { counter, uses: 1, cents }
    }

    /// The claim that undoes this claim.
    pub fn reversed(self) -> Self {
        Self { uses: -self.uses, cents: -self.cents, ..self }
    }

    /// The cents that a quota needs to serve a claim like this. It is at least 1, so that it can divide.
    pub(super) fn size(&self) -> i128 {
        i128::from(self.cents).abs().max(1)
    }

    /// Adds a claim on the same counter, and keeps the newer knowledge of the limits.
    fn absorb(&mut self, other: Self) -> Result<()> {
        self.uses = money::add(self.uses, other.uses, "the sum of the uses on one counter")?;
        self.cents = money::add(self.cents, other.cents, "the sum of the cents on one counter")?;
        if other.counter.limits_version > self.counter.limits_version {
            self.counter = other.counter;
        }
        Ok(())
    }
}

/// Gives one claim for each counter, in the order of their keys. Claims that cancel out are dropped.
pub fn net(mut claims: Vec<Claim>) -> Result<Vec<Claim>> {
    claims.sort_unstable_by(|a, b| a.counter.key.cmp(&b.counter.key));
    let mut netted: Vec<Claim> = Vec::with_capacity(claims.len());
    for claim in claims {
        match netted.last_mut() {
            Some(last) if last.counter.key == claim.counter.key => last.absorb(claim)?,
            _ => netted.push(claim),
        }
    }
    netted.retain(|claim| claim.uses != 0 || claim.cents != 0);
    Ok(netted)
}
