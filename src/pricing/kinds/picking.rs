//! `max_units` and `pick`, for the kinds that discount single units.

use serde::Deserialize;

use crate::document::Ranged;
use crate::error::{Error, Result};
use crate::money::Cents;
use crate::pricing::basket::{Basket, Discount};
use crate::pricing::keys::{NO_MAXIMUM, take_maximum};
use crate::pricing::miss::Miss;
use crate::pricing::units::{UnitRun, pick, sort_cheapest_first, sort_dearest_first};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Pick {
    Dearest,
    Cheapest,
}

/// Which of its targeted units a rule discounts.
#[derive(Debug, PartialEq, Eq)]
pub struct Picking {
    pub max_units: i64,
    pick: Pick,
}

impl Picking {
    pub const ALL: Self = Self { max_units: NO_MAXIMUM, pick: Pick::Dearest };

    pub fn take(max_units: &mut Option<Ranged<1>>, pick: &mut Option<Pick>) -> Result<Self> {
        if max_units.is_none() && pick.take().is_some() {
            return Err(
                Error::invalid("pick needs max_units").hint("Without max_units, every unit is discounted.")
            );
        }
        Ok(Self { max_units: take_maximum(max_units), pick: pick.take().unwrap_or(Pick::Dearest) })
    }

    /// Takes the picked units out of `runs`. A unit that costs `above_cents` or less is passed over.
    pub fn pick_from(&self, runs: &mut Vec<UnitRun>, above_cents: Cents) -> Vec<UnitRun> {
        match self.pick {
            Pick::Dearest => sort_dearest_first(runs),
            Pick::Cheapest => sort_cheapest_first(runs),
        }
        pick(runs, self.max_units, |run, count| if run.cents_each > above_cents { count } else { 0 })
    }

    /// Takes up to `most_off_each` off each picked unit of `lines`, but takes no unit below `lowest_cents`.
    pub fn off_each_unit(
        &self,
        basket: &Basket,
        lines: &[usize],
        most_off_each: Cents,
        lowest_cents: Cents,
    ) -> Result<Discount, Miss> {
        let mut runs = basket.units_of(lines);
        let mut picked = self.pick_from(&mut runs, lowest_cents);
        let mut wanted = 0;
        for run in &mut picked {
            let off_each = most_off_each.min(run.cents_each - lowest_cents);
            wanted += off_each * run.count;
            run.cents_each -= off_each.min(run.room_each());
        }
        runs.append(&mut picked);
        basket.down_to(runs).unless_floored(wanted)
    }
}
