//! The settings `status` and `status_terms`.

use std::cmp::Reverse;
use std::collections::HashSet;

use serde::{Deserialize, Deserializer};

use crate::document::{Id, Ranged, problem};
use crate::error::{Error, Result, quoted};
use crate::points::rates::MAX_BONUS_BASIS_POINTS;

/// The `status_terms` section: which earnings count together, and how long the status that they reach is kept.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct StatusTerms {
    pub period: StatusPeriod,
    pub keep_months: Ranged<0, 120>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StatusPeriod {
    #[default]
    Rolling,
    CalendarYear,
}

impl StatusTerms {
    /// Whether a status depends on what each order reached, and not only on the sum of the last 12 months.
    pub fn keeps_statuses(self) -> bool {
        self.period == StatusPeriod::CalendarYear || self.keep_months.0 > 0
    }
}

#[derive(Clone, Debug)]
pub struct Status {
    pub name: String,
    pub min_points: i64,
    pub(super) earn_bonus_bp: i64,
}

/// A program's statuses. No two statuses have the same name or the same minimum.
#[derive(Debug, Default)]
pub struct Statuses {
    highest_first: Vec<Status>,
    names: HashSet<String>,
}

impl Statuses {
    pub fn is_empty(&self) -> bool {
        self.highest_first.is_empty()
    }

    pub fn contains(&self, name: &str) -> bool {
        self.names.contains(name)
    }

    pub fn named(&self, name: &str) -> Option<&Status> {
        self.highest_first.iter().find(|status| status.name == name)
    }

    /// Refuses a name that is not a status. `place` is the argument or key that gave the name.
    pub fn require(&self, name: &str, place: &str) -> Result<()> {
        if self.contains(name) {
            return Ok(());
        }
        Err(Error::invalid(format!("{place} names {}, which this program does not have", quoted(name)))
            .hint("Statuses are listed under \"status\" in configure_program."))
    }

    /// The status that comes after `status`, or the lowest for a member who has none.
    pub fn next_after(&self, status: Option<&Status>) -> Option<&Status> {
        let is_higher = |other: &Status| status.is_none_or(|status| other.min_points > status.min_points);
        self.highest_first.get(self.highest_first.partition_point(is_higher).checked_sub(1)?)
    }

    /// The highest status that `status_points` reach.
    pub fn reached_by(&self, status_points: i64) -> Option<&Status> {
        let out_of_reach = self.highest_first.partition_point(|status| status.min_points > status_points);
        self.highest_first.get(out_of_reach)
    }
}

impl<'de> Deserialize<'de> for Statuses {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct WrittenStatus<'a> {
            #[serde(borrow)]
            name: Id<'a>,
            min_points: Ranged<0>,
            #[serde(default)]
            earn_bonus_bp: Ranged<0, MAX_BONUS_BASIS_POINTS>,
        }

        let (mut names, mut minimums, mut statuses) = (HashSet::new(), HashSet::new(), Vec::new());
        for WrittenStatus { name, min_points: Ranged(min_points), earn_bonus_bp } in
            Vec::deserialize(deserializer)?
        {
            if !names.insert(String::from(&*name)) {
                return Err(problem(format!("has the name {name} twice"), ""));
            }
            if !minimums.insert(min_points) {
                return Err(problem(format!("has the min_points {min_points} twice"), ""));
            }
            statuses.push(Status { name: String::from(&*name), min_points, earn_bonus_bp: earn_bonus_bp.0 });
        }
        statuses.sort_by_key(|status| Reverse(status.min_points));
        Ok(Self { highest_first: statuses, names })
    }
}
