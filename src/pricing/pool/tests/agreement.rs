//! Small carts, where the oracle knows the best deal.

use super::cases::{Case, CaseLine, Dice};
use super::oracle::{CENT, Worth, applications_of, best_sharing, saving_of_dearest_sets, single_units};
use super::{Solved, StepBound, bound, solved};
use crate::pricing::testing::priced;

/// Checks that the answer is a true sharing, and that it is the best if it says so. Returns whether it is the best.
pub fn check(case: &Case, answer: &Solved, best: Worth) -> bool {
    for (index, line) in case.lines.iter().enumerate() {
        let given: i64 = answer.rules.iter().map(|rule| rule.counts[index]).sum();
        assert!(given <= line.quantity, "a unit is used twice: {case:?} {answer:?}");
    }
    for given in &answer.rules {
        let lines =
            case.lines.iter().zip(&given.counts).map(|(&line, &quantity)| CaseLine { quantity, ..line });
        let most = best_sharing(&single_units(&Vec::from_iter(lines)), std::slice::from_ref(&given.rule)).0;
        assert!(given.saving <= most, "a rule saves more than its units allow: {case:?} {answer:?}");
    }
    let earliness =
        -answer.savings().iter().zip(0..).map(|(saving, position)| saving * position).sum::<i128>();
    if answer.is_best {
        assert_eq!((answer.saving(), earliness), best, "{case:?} {answer:?}");
    }
    answer.saving() == best.0
}

/// The oracle's best for the rules that have an application.
pub fn best_of(case: &Case) -> Worth {
    let units = single_units(&case.lines);
    let mut rules = case.rules.clone();
    rules.retain(|rule| !applications_of(rule, &units).is_empty());
    best_sharing(&units, &rules)
}

#[test]
fn every_small_cart_gets_the_best_sharing_and_no_bound_makes_is_best_untrue() {
    let mut dice = Dice::new(5);
    let bounds = [bound(0, 0), bound(100_000, 0), bound(0, 100_000), bound(300, 1_500)];
    let (mut unproved, mut not_best) = (0, 0);
    for _ in 0..2_000 {
        let case = dice.small_case();
        let best = best_of(&case);
        let answer = solved(&case, StepBound::STANDARD);
        assert!(answer.is_best && check(&case, &answer, best), "{case:?}");
        for bound in bounds {
            let answer = solved(&case, bound);
            unproved += usize::from(!answer.is_best);
            not_best += usize::from(!check(&case, &answer, best));
        }
    }
    assert!(
        unproved > 650 && not_best > 33,
        "the bounds must bite: {unproved} unproved, {not_best} not best"
    );
}

#[test]
fn with_no_steps_a_pool_saves_what_any_one_rule_does_with_the_dearest_units() {
    let mut dice = Dice::new(5);
    for _ in 0..1_000 {
        let mut case = dice.small_case();
        // With equal prices, "the dearest" would not name one set.
        case.lines.iter_mut().zip(0..).for_each(|(line, index)| line.price = line.price / 8 * 8 + index);
        let saving = solved(&case, bound(0, 0)).saving();
        for rule in &case.rules {
            assert!(saving >= saving_of_dearest_sets(&single_units(&case.lines), rule), "{case:?} {rule:?}");
        }
    }
}

#[test]
fn a_quote_rounds_each_rule_once_and_keeps_every_line_above_its_floor() {
    let mut dice = Dice::new(5);
    for _ in 0..1_000 {
        let case = dice.small_case();
        let priced = priced(&case.cart_json(), &case.pool_json());
        let rounded =
            solved(&case, StepBound::STANDARD).savings().into_iter().map(|saving| (saving + CENT / 2) / CENT);
        let amounts = priced.applied.iter().map(|applied| i128::from(applied.amount));
        assert_eq!(Vec::from_iter(amounts), Vec::from_iter(rounded.filter(|&cents| cents > 0)), "{case:?}");
        assert_eq!(priced.applied.len() + priced.missed.len(), case.rules.len());
        for (line, discount) in case.lines.iter().zip(priced.line_discounts) {
            assert!((0..=line.quantity * (line.price - line.floor).max(0)).contains(&discount), "{case:?}");
        }
    }
}
