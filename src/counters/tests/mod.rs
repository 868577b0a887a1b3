//! The arithmetic and the choice of ways, run on a table that is kept in memory.

mod table;

use chrono::NaiveDate;
use proptest::prelude::*;
use proptest::sample::Index;

use self::table::Table;
use super::claim::{Claim, net};
use super::counter::{Bounds, Counter, CounterKey, FIRST_LIMITS_VERSION, MAX_SLOTS, Slot};
use super::gathering::donors;
use super::headroom::Shortage;
use super::plan::{ClaimPlan, Way};

const KEY: CounterKey = CounterKey { owner: 1, holder: None, period: None };

fn limited(uses: Option<i64>, cents: Option<i64>) -> Counter {
    Counter::new(KEY, Bounds { uses, cents }, FIRST_LIMITS_VERSION)
}

#[derive(Clone, Debug)]
enum Step {
    /// Gives back a standing claim, takes a new claim, or does both in one call. The new claim may know old limits.
    Call {
        give_back: Option<Index>,
        take_cents: Option<i64>,
        known_limits: Index,
        home: Slot,
    },
    ChangeLimits(Bounds),
    Deal,
}

fn any_limits() -> impl Strategy<Value = Bounds> {
    let uses = prop::option::of(prop_oneof![0..8_i64, 0..100_i64]);
    (uses, prop::option::of(0..3000_i64)).prop_map(|(uses, cents)| Bounds { uses, cents })
}

fn any_step() -> impl Strategy<Value = Step> {
    let give_back = prop::option::weighted(0.35, any::<Index>());
    let call = (give_back, prop::option::weighted(0.8, 1..400_i64), any::<Index>(), 0..MAX_SLOTS).prop_map(
        |(give_back, take_cents, known_limits, home)| Step::Call {
            give_back,
            take_cents,
            known_limits,
            home,
        },
    );
    prop_oneof![12 => call, 2 => any_limits().prop_map(Step::ChangeLimits), 1 => Just(Step::Deal)]
}

/// A counter's table, beside a plain list of the claims that stand.
struct History {
    table: Table,
    versions: Vec<Counter>,
    current: Counter,
    standing: Vec<Claim>,
}

impl History {
    fn new(limits: Bounds) -> Self {
        let current = limited(limits.uses, limits.cents);
        Self { table: Table::default(), versions: vec![current.clone()], current, standing: Vec::new() }
    }

    fn standing_uses(&self) -> i64 {
        self.standing.len() as i64
    }

    fn standing_cents(&self) -> i64 {
        self.standing.iter().map(|claim| claim.cents).sum()
    }

    fn run(&mut self, step: Step) {
        match step {
            Step::Call { give_back, take_cents, known_limits, home } => {
                let taken =
                    take_cents.map(|cents| Claim::one_use(known_limits.get(&self.versions).clone(), cents));
                self.call(give_back.filter(|_| !self.standing.is_empty()), taken, home);
            }
            Step::ChangeLimits(limits) => {
                self.current = Counter::new(KEY, limits, self.current.limits_version + 1).over_every_slot();
                self.versions.push(self.current.clone());
                self.run(Step::Deal);
            }
            Step::Deal => self.table.deal(&Claim { counter: self.current.clone(), uses: 0, cents: 0 }),
        }
    }

    /// Asserts that the call is refused exactly when it would pass the current limits.
    fn call(&mut self, give_back: Option<Index>, taken: Option<Claim>, home: Slot) {
        let returned = give_back.map(|index| {
            let Claim { counter, cents, .. } = index.get(&self.standing);
            Claim::one_use(Counter::recorded(KEY, counter.is_limited()), *cents).reversed()
        });
        for claim in net(returned.into_iter().chain(taken.clone()).collect()).unwrap() {
            let Bounds { uses, cents } = self.current.limits;
            let passes_uses =
                claim.uses > 0 && uses.is_some_and(|limit| self.standing_uses() + claim.uses > limit);
            let passes_cents =
                claim.cents > 0 && cents.is_some_and(|limit| self.standing_cents() + claim.cents > limit);
            let expected = passes_uses.then_some(Shortage::Uses).or(passes_cents.then_some(Shortage::Cents));
            assert_eq!(self.table.take(claim, home), expected);
            if expected.is_some() {
                return;
            }
        }
        if let Some(index) = give_back {
            self.standing.remove(index.index(self.standing.len()));
        }
        self.standing.extend(taken);
    }

    fn assert_exact(&self) {
        let (rows, limits) = (&self.table.rows, self.current.limits);
        let (uses, cents) = (self.standing_uses(), self.standing_cents());
        assert_eq!(rows.iter().map(|row| row.uses).sum::<i64>(), uses);
        assert_eq!(rows.iter().map(|row| row.cents).sum::<i64>(), cents);
        if !rows.is_empty() {
            let left = |limit: Option<i64>, used: i64| limit.map(|limit| (limit - used).max(0));
            assert_eq!(rows.iter().map(|row| row.quota.uses).sum::<Option<i64>>(), left(limits.uses, uses));
            assert_eq!(
                rows.iter().map(|row| row.quota.cents).sum::<Option<i64>>(),
                left(limits.cents, cents)
            );
        }
        assert!(
            rows.iter().flat_map(|row| [row.quota.uses, row.quota.cents]).flatten().all(|quota| quota >= 0)
        );
    }
}

proptest! {
    #![proptest_config(crate::seeded(256))]

    #[test]
    fn no_history_passes_a_limit_and_the_quotas_sum_to_what_is_left(
        limits in any_limits(),
        steps in prop::collection::vec(any_step(), 0..60),
    ) {
        let mut history = History::new(limits);
        for step in steps {
            history.run(step);
            history.assert_exact();
        }
    }

    #[test]
    fn a_scoped_counter_is_exact_and_is_never_dealt_while_its_limits_stay(
        limits in any_limits().prop_filter("a scoped counter has a limit", |limits| *limits != Bounds::NONE),
        has_holder: bool,
        claims in prop::collection::vec((1..400_i64, 0..MAX_SLOTS), 0..40),
    ) {
        let key = CounterKey { holder: has_holder.then(|| "ann".into()), period: Some(NaiveDate::MIN), ..KEY };
        let counter = Counter::new(key, limits, FIRST_LIMITS_VERSION);
        let (mut table, mut left) = (Table::default(), limits);
        for (cents, home) in claims {
            let claim = Claim::one_use(counter.clone(), cents);
            let fits = left.uses != Some(0) && left.cents.is_none_or(|left| left >= cents);
            let plan = ClaimPlan::from_survey(claim, &table.survey(), home);
            prop_assert_eq!(matches!(plan.way, Way::LockAll), !fits);
            if fits {
                prop_assert!(table.follow(&plan, home));
                left = Bounds { uses: left.uses.map(|left| left - 1), cents: left.cents.map(|left| left - cents) };
            }
            let quotas = Vec::from_iter(donors(&table.survey(), &counter).iter().map(|donor| donor.state.quota));
            prop_assert_eq!(quotas.iter().map(|quota| quota.uses).sum::<Option<i64>>(), left.uses);
            prop_assert_eq!(quotas.iter().map(|quota| quota.cents).sum::<Option<i64>>(), left.cents);
            prop_assert!(table.rows.len() <= 1 || !has_holder);
        }
    }

    #[test]
    fn a_deal_gives_out_exactly_what_is_left(
        uses in prop::option::of(prop_oneof![0..200_i64, 0..i64::MAX]),
        cents in prop::option::of(prop_oneof![0..100_000_i64, 0..i64::MAX]),
        claimed in prop_oneof![0..3_i64, 0..50_000_i64],
    ) {
        let counter = limited(uses, cents);
        let mut table = Table::default();
        (0..counter.slot_count).for_each(|slot| table.add_missing_row(slot, Bounds::NONE, 0));
        let deal = table.survey().deal(&Claim::one_use(counter, claimed));
        for (quotas, limit, taken) in [(deal.use_quotas, uses, 1), (deal.cent_quotas, cents, claimed)] {
            prop_assert!(quotas.iter().flatten().all(|&quota| quota >= 0));
            prop_assert_eq!(quotas.map(|quotas| quotas.iter().sum()), limit.map(|limit| (limit - taken).max(0)));
        }
    }
}

#[test]
fn claims_are_netted_by_their_whole_key_and_come_in_its_order() {
    let of_ann = CounterKey { holder: Some("ann".into()), ..KEY };
    let of_a_day = CounterKey { period: NaiveDate::from_ymd_opt(2027, 1, 1), ..KEY };
    let claim = |key: &CounterKey, cents| Claim::one_use(Counter::unlimited(key.clone()), cents);
    let cancelled = claim(&CounterKey::overall(0), 9);
    let claims = vec![
        claim(&of_ann, 1),
        claim(&KEY, 500),
        cancelled.clone(),
        claim(&of_a_day, 2),
        claim(&KEY, 200).reversed(),
        claim(&of_ann, 4),
        cancelled.reversed(),
    ];
    let netted = net(claims).unwrap().into_iter().map(|claim| (claim.counter.key, claim.uses, claim.cents));
    assert_eq!(Vec::from_iter(netted), [(KEY, 0, 300), (of_a_day, 1, 2), (of_ann, 2, 5)]);
}

#[test]
fn claims_whose_sum_overflows_are_an_error() {
    assert!(net(vec![Claim::one_use(Counter::unlimited(KEY), i64::MAX); 2]).is_err());
}

#[test]
fn a_small_budget_is_dealt_in_whole_claims_and_the_last_is_split() {
    let mut table = Table::default();
    table.deal(&Claim::one_use(limited(None, Some(4 * 640)), 640));
    let quotas = Vec::from_iter(table.rows.iter().filter_map(|row| row.quota.cents));
    assert_eq!(quotas, [vec![650; 2], vec![10; 62]].concat());
}

#[test]
fn a_claim_tries_free_slots_twice_then_waits_and_then_locks_them_all() {
    let (mut table, claim) = (Table::default(), Claim::one_use(limited(Some(3), None), 1));
    assert!(matches!(ClaimPlan::from_survey(claim.clone(), &table.survey(), 0).way, Way::LockAll));
    table.deal(&claim);
    let way_after = |failures, stale_slots| {
        let mut plan = ClaimPlan { claim: claim.clone(), way: Way::Lane, failures, stale_slots };
        plan.choose_way(&table.survey(), 1);
        plan.way
    };
    assert!(matches!(way_after(1, vec![]), Way::FirstFree(slots) if slots == [1, 0]));
    assert!(matches!(way_after(1, vec![1]), Way::FirstFree(slots) if slots == [0]));
    assert!(matches!(way_after(2, vec![]), Way::WaitFor(1)));
    assert!(matches!(way_after(3, vec![]), Way::LockAll));
}
