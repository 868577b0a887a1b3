//! What a pool gives where no search can prove its answer.

use super::cases::{Case, CaseLine, Kind, Skus};
use super::oracle::CENT;
use super::promises::{BILLION, buy_and_get, on_everything};
use super::{StepBound, Steps, bound, solved};
use crate::document::encode;
use crate::pricing::basket::{Basket, LineIndexes};
use crate::pricing::cart::Cart;
use crate::pricing::pool::plan::{Applications, PoolPlan};
use crate::pricing::pool::problem::{Problem, Set, Units};
use crate::pricing::pool::{Deal, PoolTerms};

fn line(sku: u32, quantity: i64, price: i64, floor: i64) -> CaseLine {
    CaseLine { sku, quantity, price, floor }
}

#[test]
fn units_that_fit_two_slots_are_kept_for_the_slot_that_needs_them() {
    let free = Kind::BuyXGetY { buy: 1, get: 1, percent: 100, get_target: Some(1), spread: false };
    let set = Kind::SetPrice { slots: vec![(Skus::MAX, 1), (1, 1)], price: 600 };
    for (kind, each) in [(free, 500), (set, 300)] {
        for count in [189, 190, BILLION] {
            let lines = vec![line(0, count, 500, 0), line(1, count, 400, 0)];
            let case = Case { lines, rules: vec![on_everything(kind.clone(), None)] };
            assert_eq!(
                solved(&case, StepBound::STANDARD).saving(),
                i128::from(count * each) * CENT,
                "{case:?}"
            );
        }
    }
}

#[test]
fn units_at_their_floors_are_paid_for_and_the_others_are_free() {
    for (count, low_floor) in [(1, 0), (1, 1), (BILLION, 0)] {
        let at_floors = (1..=7).map(|step| line(0, count, 900 + step, 900 + step));
        let lines = at_floors.chain((1..=7).map(|step| line(1, count, 800 + step, low_floor))).collect();
        let case = Case { lines, rules: vec![on_everything(buy_and_get(1, 1), None)] };
        let expected = i128::from(count * (5_628 - 7 * low_floor)) * CENT;
        assert_eq!(solved(&case, StepBound::STANDARD).saving(), expected, "{case:?}");
    }
}

#[test]
fn once_the_units_at_their_floors_are_paid_for_the_rest_pair_up_by_price() {
    let mut lines = vec![line(0, 2, 900, 900), line(0, 2, 800, 0)];
    lines.extend([400, 300, 200, 100].map(|price| line(0, 1, price, 0)));
    let case = Case { lines, rules: vec![on_everything(buy_and_get(1, 1), None)] };
    assert_eq!(solved(&case, bound(0, 0)).saving(), (2 * 800 + 300 + 100) * CENT);
}

#[test]
fn ties_go_to_earlier_rules_only_while_the_steps_last() {
    let cart =
        encode(&Case { lines: vec![line(0, BILLION, 500, 0)], rules: Vec::new() }.cart_json()).unwrap();
    let cart = Cart::parse(cart.as_json()).unwrap();
    let basket = Basket::new(&cart);
    let terms = PoolTerms::UnitOff { amount_cents: 100, max_units: 1 };
    let deal = Deal::new(terms, &basket, LineIndexes::from_slice(&[0])).unwrap();
    let problem = Problem::new(&basket.units_of(&[0]), &[&deal; 1_000]);
    let favoured = |bids: std::ops::Range<usize>, steps: usize| {
        let (mut plan, mut steps) = (PoolPlan::new(), Steps(steps));
        for bid in bids {
            let set = Set::from_slice(&[Units { class: 0, count: 1 }]);
            plan.add_if_gaining(&problem, Applications { bid, set, times: 1 });
        }
        let plan = plan.favouring_earlier_bids(&problem, &mut steps);
        (Vec::from_iter(plan.applications.iter().map(|alike| alike.bid)), steps.0)
    };
    assert_eq!(favoured(7..10, 1_000).0, [0, 1, 2]);
    assert_eq!(favoured(7..10, 20).0, [0, 8, 9]);
    assert_eq!(favoured(0..1_000, 5_000), (Vec::from_iter(0..1_000), 0));
}
