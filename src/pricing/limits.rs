//! A rule's `limits`: those that count by period, by member or by one of the cart's identifiers.

use chrono::{Datelike, Days, Months, NaiveDate};
use serde::Deserialize;

use crate::document::{Id, Ranged};
use crate::error::{Error, Result};
use crate::money::Cents;
use crate::time::out_of_range;

const MAX_LIMITS: usize = 10;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WrittenLimit<'a> {
    uses: Option<Ranged<0>>,
    cents: Option<Ranged<0>>,
    #[serde(borrow)]
    per: Option<Id<'a>>,
    period: Option<Period>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Period {
    Day,
    Week,
    Month,
    Year,
}

impl Period {
    /// The first day of the period that has `day`.
    pub fn first_day(self, day: NaiveDate) -> Result<NaiveDate> {
        let days_in = match self {
            Self::Day => 0,
            Self::Week => day.weekday().num_days_from_monday(),
            Self::Month => day.day0(),
            Self::Year => day.ordinal0(),
        };
        day.checked_sub_days(Days::new(days_in.into())).ok_or_else(out_of_range)
    }

    /// The first day of the period after the period that starts on `first_day`.
    pub fn next(self, first_day: NaiveDate) -> Result<NaiveDate> {
        let next = match self {
            Self::Day => first_day.checked_add_days(Days::new(1)),
            Self::Week => first_day.checked_add_days(Days::new(7)),
            Self::Month => first_day.checked_add_months(Months::new(1)),
            Self::Year => first_day.checked_add_months(Months::new(12)),
        };
        next.ok_or_else(out_of_range)
    }

    fn name(self) -> &'static str {
        match self {
            Self::Day => "day",
            Self::Week => "week",
            Self::Month => "month",
            Self::Year => "year",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Per {
    Member,
    /// The name of one of the cart's `identifiers`.
    Identifier(Box<str>),
}

/// Which orders are counted together.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Scope {
    pub per: Option<Per>,
    pub period: Option<Period>,
}

/// The entries of `limits` that have one scope: one on uses, one on cents, or both.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ScopedLimit {
    pub scope: Scope,
    pub uses: Option<i64>,
    pub cents: Option<Cents>,
    /// The id that the limit's counters are stored under. It is 0 in a definition that was only parsed.
    pub owner: i64,
}

impl ScopedLimit {
    /// Gives the limits in the order of their scopes, which is also the order of `_rules.limit_counters`.
    pub fn parse_all(written: Option<Vec<WrittenLimit>>) -> Result<Box<[Self]>> {
        let written = written.unwrap_or_default();
        if written.len() > MAX_LIMITS {
            let count = written.len();
            return Err(Error::too_large(format!("limits has {count} elements, more than {MAX_LIMITS}")));
        }
        let mut limits: Vec<Self> = Vec::with_capacity(written.len());
        for (index, written) in written.into_iter().enumerate() {
            let at_place = |error: Error| error.at(format_args!("limits[{index}]"));
            let limit = Self::parse(written).map_err(at_place)?;
            match limits.iter_mut().find(|earlier| earlier.scope == limit.scope) {
                Some(earlier) => earlier.absorb(&limit).map_err(at_place)?,
                None => limits.push(limit),
            }
        }
        limits.sort_unstable_by(|a, b| a.scope.cmp(&b.scope));
        Ok(limits.into())
    }

    fn parse(written: WrittenLimit) -> Result<Self> {
        let (uses, cents) = (written.uses.map(|uses| uses.0), written.cents.map(|cents| cents.0));
        let per = written
            .per
            .map(|name| if &*name == "member" { Per::Member } else { Per::Identifier((*name).into()) });
        match (uses, cents, &per, written.period) {
            (None, None, ..) => Err(Error::invalid("must have uses or cents")),
            (Some(_), Some(_), ..) => Err(Error::invalid("must have either uses or cents, and has both")
                .hint("Write two elements with the same per and period.")),
            (.., None, None) => Err(Error::invalid("must have per, period or both")
                .hint("For a limit on all of a rule's orders, use usage_limit or budget_cents.")),
            (Some(_), _, Some(Per::Member), None) => {
                Err(Error::invalid("must have a period to limit the uses per member")
                    .hint("For all of a member's orders, use per_member_limit."))
            }
            (.., period) => Ok(Self { scope: Scope { per, period }, uses, cents, owner: 0 }),
        }
    }

    fn absorb(&mut self, other: &Self) -> Result<()> {
        if self.uses.and(other.uses).or(self.cents.and(other.cents)).is_some() {
            let key = if other.uses.is_some() { "uses" } else { "cents" };
            return Err(Error::invalid(format!(
                "limits the {key} of the same per and period as an earlier element"
            )));
        }
        (self.uses, self.cents) = (self.uses.or(other.uses), self.cents.or(other.cents));
        Ok(())
    }

    /// The limit on uses in words, such as "1 use a day for each card".
    pub fn uses_in_words(&self) -> String {
        self.in_words(self.uses, "use")
    }

    pub fn cents_in_words(&self) -> String {
        self.in_words(self.cents, "cent")
    }

    fn in_words(&self, count: Option<i64>, unit: &str) -> String {
        let count = count.unwrap_or_default();
        let plural = if count == 1 { "" } else { "s" };
        let period = self.scope.period.map(|period| format!(" a {}", period.name())).unwrap_or_default();
        let per = match &self.scope.per {
            None => String::new(),
            Some(Per::Member) => " for each member".into(),
            Some(Per::Identifier(name)) => format!(" for each {name}"),
        };
        format!("{count} {unit}{plural}{period}{per}")
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::pricing::testing::{parse, refusal};

    fn rule(limits: Value) -> Value {
        json!({"kind": "free_shipping", "limits": limits})
    }

    #[test]
    fn a_period_runs_from_its_first_day_to_the_first_day_of_the_next() {
        let date = |text: &str| text.parse::<NaiveDate>().unwrap();
        for (period, day, first, next) in [
            (Period::Day, "2028-02-29", "2028-02-29", "2028-03-01"),
            (Period::Week, "2027-01-03", "2026-12-28", "2027-01-04"),
            (Period::Week, "2027-01-04", "2027-01-04", "2027-01-11"),
            (Period::Month, "2027-12-31", "2027-12-01", "2028-01-01"),
            (Period::Year, "2028-12-31", "2028-01-01", "2029-01-01"),
        ] {
            assert_eq!(period.first_day(date(day)).unwrap(), date(first));
            assert_eq!(period.next(date(first)).unwrap(), date(next));
        }
    }

    #[test]
    fn the_order_of_the_entries_means_nothing() {
        let (a, b, c) = (
            json!({"uses": 1, "per": "card"}),
            json!({"cents": 5, "period": "day"}),
            json!({"uses": 2, "period": "day"}),
        );
        let definition = parse(rule(json!([a, b, c]))).unwrap();
        assert_eq!(definition.scoped_limits.len(), 2);
        assert_eq!(definition, parse(rule(json!([c, b, a]))).unwrap());
    }

    #[test]
    fn an_entry_that_cannot_work_is_refused_by_its_place() {
        let daily = json!({"uses": 1, "period": "day"});
        for (entry, message) in [
            (json!({"per": "card"}), "must have uses or cents"),
            (json!({"uses": 1, "cents": 1, "per": "card"}), "must have either uses or cents, and has both"),
            (json!({"cents": 1}), "must have per, period or both"),
            (json!({"uses": 1, "per": "member"}), "must have a period to limit the uses per member"),
            (daily.clone(), "limits the uses of the same per and period as an earlier element"),
        ] {
            assert_eq!(refusal(rule(json!([daily, entry]))), format!("rule limits[1] {message}"));
        }
        assert_eq!(refusal(rule(json!(vec![daily; 11]))), "rule limits has 11 elements, more than 10");
    }
}
