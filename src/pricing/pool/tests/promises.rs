//! What is promised of carts of any size.

use super::agreement::{best_of, check};
use super::cases::{Case, CaseLine, CaseRule, Dice, Kind, Skus};
use super::oracle::CENT;
use super::{StepBound, bound, solved};

pub const BILLION: i64 = 1_000_000_000;

pub fn on_everything(kind: Kind, cap: Option<i64>) -> CaseRule {
    CaseRule { kind, target: Skus::MAX, cap }
}

pub fn buy_and_get(buy: i64, get: i64) -> Kind {
    Kind::BuyXGetY { buy, get, percent: 100, get_target: None, spread: false }
}

/// Single units that are all unlike, which is what costs a search the most.
fn unlike_units(count: u32, floor: i64) -> Vec<CaseLine> {
    (0..count).map(|sku| CaseLine { sku, quantity: 1, price: 900 + 7 * i64::from(sku), floor }).collect()
}

#[test]
fn uncapped_rules_of_one_unit_are_proved_without_a_step_at_any_quantity() {
    let mut dice = Dice::new(40);
    let lines = dice.lines(40, 1, true);
    let mut case = Case { lines, rules: (0..20).map(|_| dice.plain_rule(1)).collect() };
    let alone = |&line: &CaseLine| best_of(&Case { lines: vec![line], rules: case.rules.clone() }).0;
    let for_one_of_each: i128 = case.lines.iter().map(alone).sum();
    case.lines.iter_mut().for_each(|line| line.quantity = BILLION);
    let answer = solved(&case, bound(0, 0));
    assert!(answer.is_best);
    assert_eq!(answer.saving(), for_one_of_each * i128::from(BILLION));
}

#[test]
fn ten_units_under_six_rules_are_proved() {
    let mut dice = Dice::new(10);
    for round in 0..40 {
        let lines = dice.lines(10, 1, true);
        let case = Case { lines, rules: (0..6).map(|_| dice.rule(3 + round % 4)).collect() };
        let answer = solved(&case, StepBound::STANDARD);
        assert!(answer.is_best && check(&case, &answer, best_of(&case)), "{case:?}");
    }
}

/// Every set gains something, each cap is the highest that binds, and the slots overlap in every way.
#[test]
fn the_costliest_six_rules_of_each_size_are_proved_on_ten_units() {
    for size in 1..=10 {
        let slot = |slot: i64| (1 << slot | Skus::MAX << (size - 1), 1);
        let rotated = |slot: i64| (!(1 << slot), 1);
        for slots in
            [vec![(Skus::MAX, size)], (0..size).map(slot).collect(), (0..size).map(rotated).collect()]
        {
            let rule = on_everything(Kind::SetPrice { slots, price: 1 }, Some((10 / size - 1).max(1)));
            let case = Case { lines: unlike_units(10, 500), rules: vec![rule; 6] };
            assert!(solved(&case, StepBound::STANDARD).is_best, "{case:?}");
        }
    }
}

#[test]
fn sixty_units_under_four_plain_rules_are_proved() {
    let costliest =
        Case { lines: unlike_units(60, 0), rules: vec![on_everything(buy_and_get(3, 1), None); 4] };
    assert!(solved(&costliest, StepBound::STANDARD).is_best);
    let mut dice = Dice::new(60);
    for round in 0..100 {
        let lines = dice.lines(60, 1 + round % 20, false);
        let sizes = [dice.between(1, 4), dice.between(2, 4), dice.between(2, 4), 4];
        let case = Case { lines, rules: sizes.map(|size| dice.plain_rule(size)).into() };
        assert!(solved(&case, StepBound::STANDARD).is_best, "{case:?}");
    }
}

/// The table tries every set, and the oracle vouches for the table.
#[test]
fn setting_bulk_aside_loses_nothing() {
    let mut dice = Dice::new(2);
    let mut proved_by_walk = 0;
    for _ in 0..1_000 {
        let line = |sku| CaseLine { sku, quantity: dice.between(1, 30), price: dice.price(), floor: 0 };
        let lines = [0, 1].map(line).into();
        let sizes = [dice.between(2, 5), dice.between(1, 4)];
        let case =
            Case { lines, rules: vec![dice.plain_rule(sizes[0]), dice.plain_rule(sizes[1]), dice.rule(3)] };
        let walked = solved(&case, bound(100_000, 0));
        if walked.is_best {
            let tabled = solved(&case, bound(0, usize::MAX));
            assert!(tabled.is_best && walked.saving() == tabled.saving(), "{case:?}");
            proved_by_walk += 1;
        }
    }
    assert!(proved_by_walk > 750, "{proved_by_walk}");
}

#[test]
fn a_billion_units_take_a_few_steps() {
    let case = Case {
        lines: vec![CaseLine { sku: 0, quantity: BILLION, price: 300, floor: 0 }],
        rules: vec![
            on_everything(buy_and_get(2, 1), None),
            on_everything(Kind::BundlePrice { quantity: 4, price: 810 }, None),
            on_everything(Kind::PercentOff { percent: 25 }, None),
        ],
    };
    let answer = solved(&case, bound(2_000, 0));
    // The one unit that threes leave over saves more in a four (390) than alone beside one more three (375).
    assert_eq!(answer.savings(), [333_333_332 * 300 * CENT, 390 * CENT, 0]);
    assert!(answer.is_best);
}

#[test]
fn a_capped_rule_passes_over_a_billion_sets_that_save_nothing_at_once() {
    let at_floor = CaseLine { sku: 0, quantity: BILLION, price: 900, floor: 900 };
    let lines = vec![at_floor, CaseLine { sku: 1, quantity: BILLION, price: 300, floor: 0 }];
    let case = Case { lines, rules: vec![on_everything(buy_and_get(1, 1), Some(1))] };
    assert_eq!(solved(&case, bound(0, 0)).saving(), 300 * CENT);
}

#[test]
fn each_rule_saves_the_same_in_any_order_of_lines_however_a_line_is_split() {
    let mut dice = Dice::new(12);
    for round in 0..300 {
        let most_in_a_line = [2, 5, BILLION][round % 3];
        let lines = dice.lines(6 * most_in_a_line, most_in_a_line, round % 2 == 0);
        let mut case = Case { lines, rules: (0..4).map(|_| dice.rule(4)).collect() };
        let small = bound(10_000, 10_000);
        let before = solved(&case, small);
        if let Some(line) = case.lines.iter_mut().find(|line| line.quantity > 1) {
            line.quantity -= 1;
            let split_off = CaseLine { quantity: 1, ..*line };
            case.lines.push(split_off);
        }
        case.lines.sort_by_cached_key(|_| dice.between(0, 99));
        let after = solved(&case, small);
        assert_eq!((after.savings(), after.is_best), (before.savings(), before.is_best), "{case:?}");
    }
}

#[test]
fn the_earlier_of_two_equal_rules_has_the_units_under_any_bound() {
    let mut dice = Dice::new(6);
    for round in 0..300 {
        let rule = CaseRule { cap: None, ..dice.rule(4) };
        let case = Case { lines: dice.lines(9, 3, round % 2 == 0), rules: vec![rule; 2] };
        for bound in [bound(0, 0), bound(10_000, 0), StepBound::STANDARD] {
            let savings = solved(&case, bound).savings();
            assert_eq!(savings.get(1).unwrap_or(&0), &0, "{case:?}");
        }
    }
}

#[test]
fn the_largest_prices_and_sets_do_not_overflow() {
    let line = |sku, quantity, price| CaseLine { sku, quantity, price, floor: 1 };
    let rules = vec![
        on_everything(Kind::BundlePrice { quantity: 2, price: i64::MAX }, None),
        on_everything(Kind::UnitOff { cents: i64::MAX }, Some(1)),
        on_everything(Kind::BuyXGetY { buy: 1, get: 1, percent: 33, get_target: None, spread: true }, None),
        on_everything(buy_and_get(BILLION, BILLION), None),
    ];
    let dearest =
        Case { lines: vec![line(0, 1, i64::MAX / 2), line(1, 2, i64::MAX / 4)], rules: rules.clone() };
    let expected = i128::from(i64::MAX / 2 - 1) * CENT + i128::from(i64::MAX / 4) * 33 * CENT / 100;
    assert_eq!(solved(&dearest, StepBound::STANDARD).saving(), expected);
    let most = Case { lines: vec![line(0, BILLION, 4 * BILLION), line(1, BILLION, 4 * BILLION + 1)], rules };
    assert_eq!(solved(&most, StepBound::STANDARD).saving(), i128::from(BILLION * (4 * BILLION - 1)) * CENT);
}
