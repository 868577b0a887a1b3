//! What must hold after any sequence of calls and moves of the clock.

use std::collections::BTreeMap;

use proptest::prelude::*;
use serde::Deserialize;
use serde_json::{from_value, json};

use super::memory::MemoryStore;
use crate::points::account::Account;
use crate::points::calls::orders::OrderChange;
use crate::points::calls::{direct, holds, import, orders, purchases};
use crate::points::entry::LedgerEntry;
use crate::points::kind::EntryKind;
use crate::points::lot::{LotId, PointsBySource};
use crate::points::policy::PointsPolicy;
use crate::points::settings::PointsSettings;
use crate::time::{Interval, Timestamp, Utc};

/// Every instant is a midnight, so that calls, lapses and the ends of waits often coincide.
const DAY: i64 = 86_400_000_000;

fn settings() -> PointsSettings {
    from_value(json!({
        "buy": {"price_per_1000": 1000, "tiers": [[2000, 1000]]},
        "earn": {"points": 1, "per_cents": 1, "pending_days": 9},
        "expiry": {"months": 1},
    }))
    .unwrap()
}

#[derive(Clone, Copy, Debug)]
enum Call {
    Buy,
    Earn {
        days: i64,
    },
    Import {
        days: i64,
    },
    Order,
    Redeem,
    Hold {
        days: i32,
    },
    Charge,
    /// Ends or undoes a stored entry, counted back from the last. `is_gentle` chooses a release over a capture,
    /// and a refund over a chargeback.
    Undo {
        back: usize,
        is_gentle: bool,
    },
}

#[derive(Clone, Copy, Debug)]
struct TimedCall {
    /// How far the caller's clock moves before the call.
    days: i64,
    call: Call,
    points: i64,
}

fn steps(days: std::ops::Range<i64>) -> impl Strategy<Value = Vec<TimedCall>> {
    let call = prop_oneof![
        1 => Just(Call::Buy),
        3 => (1..20_i64).prop_map(|days| Call::Earn { days }),
        1 => (-2..20_i64).prop_map(|days| Call::Import { days }),
        2 => Just(Call::Order),
        2 => Just(Call::Redeem),
        3 => (1..20).prop_map(|days| Call::Hold { days }),
        1 => Just(Call::Charge),
        5 => (0..8_usize, any::<bool>()).prop_map(|(back, is_gentle)| Call::Undo { back, is_gentle }),
    ];
    let step = (prop_oneof![Just(0), days], call, prop_oneof![1..300_i64, 1..4000_i64]);
    prop::collection::vec(step.prop_map(|(days, call, points)| TimedCall { days, call, points }), 1..60)
}

/// Makes a step's call under a new key, and returns the answer as text.
fn make_call(store: &MemoryStore, account: &mut Account, step: TimedCall, key: &str) -> String {
    let settings = settings();
    let policy = PointsPolicy { settings: &settings, settings_version: 1, calendar: &Utc };
    let (points, now) = (step.points, account.now());
    let in_days = |days: i64| Timestamp(now.0 + days * DAY);
    match step.call {
        Call::Buy => {
            let request = purchases::PurchaseRequest { points, key: Some(key), ..Default::default() };
            shown(purchases::buy(account, policy, request, || Ok(None)))
        }
        Call::Earn { days } => shown(direct::earn(account, policy, points, key, None, Some(in_days(days)))),
        Call::Import { days } => {
            let lots = json!([{"points": points, "expires_at": in_days(days).to_string()}, {"points": 7}]);
            let (lots, options) = (Vec::deserialize(&lots).unwrap(), from_value(json!({})).unwrap());
            shown(import::import(account, policy, key, &lots, &options))
        }
        Call::Order => {
            shown(orders::settle(account, policy, key, account.balance().clamp(0, 50), points.into()))
        }
        Call::Redeem => shown(direct::redeem(account, points, key, None)),
        Call::Hold { days } => {
            shown(holds::hold(account, policy, points, key, Interval { months: 0, days, micros: 0 }))
        }
        Call::Charge => shown(direct::adjust(account, policy, -points, key, "a correction")),
        Call::Undo { back, is_gentle } => {
            let is_requested = |entry: &&LedgerEntry| entry.request.points > 0;
            let Some(original) = store.entries.iter().rev().filter(is_requested).nth(back) else {
                return String::new();
            };
            let request = &original.request;
            let original_key = request.key.as_deref().or(request.parent.as_deref()).unwrap();
            let points = points.min(request.points);
            let left = |kind| {
                let undoings = account.store().children(original_key, &[kind]).unwrap();
                request.points - undoings.iter().map(|entry| entry.request.points).sum::<i64>()
            };
            match request.kind {
                EntryKind::Buy => {
                    let refund = purchases::PurchaseRefund { original_key, key, points, force: !is_gentle };
                    shown(purchases::refund(account, policy, refund, |_| Ok(self::settings())))
                }
                EntryKind::Earn | EntryKind::Redeem | EntryKind::Capture => {
                    shown(direct::reverse(account, original_key, key, points))
                }
                EntryKind::Hold if is_gentle => shown(holds::release(account, original_key)),
                // A second capture of another amount is an error, so the amount depends on the hold alone.
                EntryKind::Hold => shown(holds::capture(account, original_key, (request.points + 1) / 2)),
                EntryKind::OrderRedeem => {
                    let returned = points.min(left(EntryKind::OrderReturn));
                    let change = OrderChange {
                        order_id: original_key,
                        key,
                        placed_at: account.now(),
                        redeemed: -returned,
                        earned: i64::into(0),
                    };
                    shown(orders::revise(account, policy, &change))
                }
                EntryKind::OrderEarn => {
                    let revoked = points.min(left(EntryKind::OrderRevoke));
                    let change = OrderChange {
                        order_id: original_key,
                        key,
                        placed_at: original.created_at,
                        redeemed: 0,
                        earned: i64::into(-revoked),
                    };
                    shown(orders::revise(account, policy, &change))
                }
                _ => String::new(),
            }
        }
    }
}

#[track_caller]
fn shown(answer: crate::error::Result<impl std::fmt::Debug>) -> String {
    format!("{:?}", answer.unwrap())
}

/// A member, and the answers that their calls have had.
struct History {
    store: MemoryStore,
    now: Timestamp,
    answers: Vec<String>,
}

impl History {
    fn new() -> Self {
        Self { store: MemoryStore::new(), now: Timestamp(0), answers: Vec::new() }
    }

    /// Moves the clock as the first step says, and makes all of the calls on one loaded account.
    fn play(&mut self, steps: &[TimedCall]) {
        self.now.0 += steps.first().unwrap().days * DAY;
        let mut account = self.store.account(self.now);
        for &step in steps {
            let key = self.answers.len().to_string();
            self.answers.push(make_call(&self.store, &mut account, step, &key));
        }
        if account.has_posted() {
            self.store = self.store.with_saved(&account);
        }
    }

    /// All that must not depend on when the account was saved.
    fn outcome(&self) -> impl PartialEq + std::fmt::Debug + use<> {
        let store = self.store.swept(self.now);
        // An entry that time made is created by whichever call writes it.
        let undated = |entry: &LedgerEntry| LedgerEntry { created_at: Timestamp(0), ..entry.clone() };
        let entries = Vec::from_iter(store.entries.iter().map(undated));
        (self.answers.clone(), entries, store.all_lots(), store.waits, store.moves, store.row.balance)
    }
}

fn sum<'a>(amounts: impl IntoIterator<Item = &'a PointsBySource>) -> PointsBySource {
    let mut sum = PointsBySource::EMPTY;
    amounts.into_iter().for_each(|&points| sum += points);
    sum
}

fn assert_conserved(store: &MemoryStore) {
    let (row, live_lots) = (store.row, store.live_lots());
    let (spendable, waiting) = (sum(live_lots.values()), sum(store.waits.values()));
    assert_eq!((row.balance.max(0), row.waiting), (spendable.total(), waiting.total()));
    assert_eq!(store.entries.iter().map(|entry| entry.points).sum::<i64>(), row.balance + row.waiting);
    assert_eq!(sum(store.entries.iter().map(|entry| &entry.change)), sum([&spendable, &waiting]));

    // Each lot, lapsed or not, has what the entries put into it and did not take out.
    let mut differences = store.all_lots();
    let mut add = |lot, points| *differences.entry(lot).or_default() += points;
    store.waits.iter().for_each(|(&(_, lot), &points)| add(lot, points));
    store.moves.iter().for_each(|(&(_, lot), &points)| add(lot, -points));
    for entry in &store.entries {
        if let Some(expires_at) = entry.expires_at {
            add(LotId { expires_at, sequence: entry.sequence }, -entry.change);
        }
    }
    assert!(differences.values().all(|points| points.is_empty()), "{differences:?}");

    for points in store.all_lots().values().chain(store.waits.values()) {
        assert!(points.bought.min(points.bonus).min(points.earned).min(points.other) >= 0);
    }
    for (wait, lot) in store.waits.keys() {
        assert!(wait.ends_at > row.clock && wait.ends_at >= row.earliest_wait_end);
        assert!(row.balance >= 0 || wait.sequence != lot.sequence, "a member in debt has pending points");
    }
    assert!(live_lots.keys().all(|&lot| lot >= row.head.lot));
    assert!(store.entries.is_sorted_by_key(|entry| entry.effective_at));
    assert!(store.entries.iter().map(|entry| entry.sequence).eq(1..=row.sequence));
}

/// An entry changes the member's total by what was asked, or by less where lapsed points count as taken back.
fn assert_moves_what_was_asked(entry: &LedgerEntry) {
    use EntryKind::*;
    let asked = entry.request.points;
    let allowed = match entry.request.kind {
        EntryKind::MergeOut | EntryKind::MergeIn | EntryKind::Forfeit => {
            unreachable!("the member is never merged or erased")
        }
        Earn | Import | Adjust | OrderEarn | OrderReturn | TransferIn | RewardReturn | Referral => {
            asked..=asked
        }
        Redeem | Capture | OrderRedeem | TransferOut | Reward => -asked..=-asked,
        Hold | Release | Repay => 0..=0,
        Reverse if entry.points > 0 => asked..=asked,
        Reverse | OrderRevoke | ReferralRevoke => -asked..=0,
        Buy => entry.purchase.bought_change..=entry.purchase.bought_change * 11 / 10,
        PurchaseRefund | Chargeback => -asked - entry.purchase.refunded_bonus..=0,
        Expire => i64::MIN..=-1,
    };
    assert!(allowed.contains(&entry.points), "{entry:?}");
}

fn totals(lots: BTreeMap<LotId, PointsBySource>) -> Vec<(LotId, i64)> {
    lots.into_iter().map(|(lot, points)| (lot, points.total())).collect()
}

proptest! {
    #![proptest_config(crate::seeded(256))]

    #[test]
    fn points_are_conserved_even_if_the_callers_clock_goes_back(steps in steps(-4..12)) {
        let mut history = History::new();
        for step in steps {
            history.play(&[step]);
            assert_conserved(&history.store);
        }
        let at_the_end = history.store.swept(Timestamp(history.now.0 + 400 * DAY));
        assert_conserved(&at_the_end);
        at_the_end.entries.iter().for_each(assert_moves_what_was_asked);
        prop_assert!(at_the_end.row.balance <= 0 && at_the_end.row.waiting == 0);
    }

    #[test]
    fn the_earliest_points_to_expire_are_spent_first(steps in steps(-4..12)) {
        let mut history = History::new();
        for step in steps {
            let now = Timestamp(history.now.0 + step.days * DAY);
            let mut expected = totals(history.store.swept(now).live_lots());
            history.play(&[step]);
            let is_covered = expected.iter().map(|(_, points)| points).sum::<i64>() >= step.points;
            if is_covered && matches!(step.call, Call::Redeem | Call::Hold { .. } | Call::Charge) {
                expected.sort_by_key(|(lot, _)| (lot.expires_at, lot.sequence));
                let mut wanted = step.points;
                expected.retain_mut(|(_, points)| {
                    let taken = wanted.min(*points);
                    wanted -= taken;
                    *points -= taken;
                    *points > 0
                });
                prop_assert_eq!(totals(history.store.live_lots()), expected);
            }
        }
    }

    #[test]
    fn it_makes_no_difference_when_an_account_is_saved_and_loaded_again(steps in steps(1..12)) {
        let (mut each_call, mut daily, mut seldom) = (History::new(), History::new(), History::new());
        for &step in &steps {
            each_call.play(&[step]);
            for day in 0..=step.days {
                daily.store = daily.store.swept(Timestamp(daily.now.0 + day * DAY));
            }
            daily.play(&[step]);
        }
        // A loaded account has one present, and finds only stored entries to undo.
        for run in steps.chunk_by(|_, next| next.days == 0 && !matches!(next.call, Call::Undo { .. })) {
            seldom.play(run);
        }
        prop_assert_eq!(daily.outcome(), each_call.outcome());
        prop_assert_eq!(seldom.outcome(), each_call.outcome());
    }
}
