//! What must hold for any cart under any rules.

mod random;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;
use random::{cart, lone_rule, named, rules};
use serde_json::{Value, json};

use crate::document::encode;
use crate::money::{Cents, WHOLE_BASIS_POINTS, pro_rata};
use crate::pricing::basket::{Basket, UnitTracking};
use crate::pricing::cart::Cart;
use crate::pricing::definition::parse_drafts;
use crate::pricing::miss::Miss;
use crate::pricing::testing::{priced, priced_under_cap};
use crate::pricing::units::total_cents;

fn discount_alone(cart: &Value, rule: &Value) -> Cents {
    priced(cart, &json!({"only": rule})).applied.iter().map(|applied| applied.amount).sum()
}

fn integer(value: &Value) -> i64 {
    value.as_i64().unwrap()
}

fn subtotal_of(line: &Value) -> Cents {
    let product = integer(&line["quantity"]) * integer(&line["unit_price_cents"]);
    line["options"]["total_cents"].as_i64().unwrap_or(product)
}

proptest! {
    #![proptest_config(crate::seeded(400))]

    #[test]
    fn shares_sum_to_their_amount_and_nothing_goes_below_zero(cart in cart(), rules in rules()) {
        let priced = priced(&cart, &rules);
        let mut off_shipping = 0;
        for applied in &priced.applied {
            prop_assert!(applied.amount > 0 && applied.shares.iter().all(|&share| share >= 0));
            let on_shipping = if rules[&applied.name]["kind"] == "free_shipping" { applied.amount } else { 0 };
            prop_assert_eq!(applied.shares.iter().sum::<Cents>() + on_shipping, applied.amount);
            off_shipping += on_shipping;
        }
        prop_assert_eq!(priced.shipping_discount, off_shipping);
        prop_assert!(off_shipping <= integer(&cart["shipping_cents"]));

        for (index, line) in cart["lines"].as_array().unwrap().iter().enumerate() {
            let discount: Cents = priced.applied.iter().map(|applied| applied.shares[index]).sum();
            prop_assert_eq!(priced.line_discounts[index], discount);
            let floor = integer(&line["quantity"]) * line["options"]["floor_cents"].as_i64().unwrap_or(0);
            let most = if line["options"]["discountable"] == false { 0 } else { subtotal_of(line) - floor };
            prop_assert!(discount <= most.max(0));
        }
    }

    /// Each rule is cut to `percent` of its amount, as the cap would cut it. The bound on runs, whatever the
    /// quantities, is what keeps the cost of pricing independent of them.
    #[test]
    fn no_unit_goes_below_its_floor_and_runs_stay_few(
        cart in cart(),
        rules in rules(),
        percent in prop_oneof![Just(100_i64), 0..100_i64],
    ) {
        let cart = encode(&cart).unwrap();
        let cart = Cart::parse(cart.as_json()).unwrap();
        let rules = parse_drafts(encode(&rules).unwrap().as_json(), || ()).unwrap();
        let mut basket = Basket::new(&cart);
        for rule in &rules {
            let lines = basket.matching(&rule.definition.target);
            let Ok(discount) = rule.definition.discount_kind().unwrap().discount(&basket, &lines) else { continue };
            let amount = pro_rata(discount.amount, percent, 100);
            let discount = if amount < discount.amount { basket.cut(discount, amount) } else { discount };
            basket.subtract(discount, UnitTracking::Needed);
        }
        let runs = basket.units_of(&Vec::from_iter(0..cart.lines.len()));
        prop_assert_eq!(total_cents(&runs), basket.subtotal() - basket.off_all_lines());
        prop_assert!(runs.len() <= cart.lines.len() * (2 + 6 * rules.len()));
        for run in runs {
            let line = &cart.lines[run.line];
            let at_first = run.cents_before_discounts(line) / run.count;
            prop_assert!(run.cents_each >= line.options.floor_cents.0.min(at_first));
        }
    }

    #[test]
    fn the_cap_is_never_passed_and_changes_nothing_until_it_is_reached(
        cart in cart(),
        rules in rules(),
        basis_points in 0..=WHOLE_BASIS_POINTS,
    ) {
        let subtotal = cart["lines"].as_array().unwrap().iter().map(subtotal_of).sum();
        let cap = pro_rata(subtotal, basis_points, WHOLE_BASIS_POINTS);
        let (free, capped) = (priced(&cart, &rules), priced_under_cap(&cart, &rules, Some(basis_points)));
        let (wanted, given): (Cents, Cents) = (free.line_discounts.iter().sum(), capped.line_discounts.iter().sum());
        prop_assert!(given <= cap);
        if wanted <= cap {
            prop_assert_eq!(capped.applied, free.applied);
        }
    }

    #[test]
    fn each_rule_has_one_outcome_each_group_one_winner_and_stop_comes_last(cart in cart(), rules in rules()) {
        let priced = priced(&cart, &rules);
        let applied = Vec::from_iter(priced.applied.iter().map(|applied| &applied.name));
        let mut names = Vec::from_iter(priced.missed.iter().map(|(name, _)| name).chain(applied.clone()));
        names.sort();
        prop_assert_eq!(names, Vec::from_iter(rules.as_object().unwrap().keys()));
        for group in ["x", "y"] {
            prop_assert!(applied.iter().filter(|&&name| rules[name]["group"] == group).count() <= 1);
        }
        prop_assert!(applied.iter().rev().skip(1).all(|&name| rules[name]["stop"] != true));
    }

    #[test]
    fn a_group_gives_what_its_best_rule_gives_alone(cart in cart(), mut rules in vec(lone_rule(), 1..5)) {
        let best = rules.iter().map(|rule| discount_alone(&cart, rule)).max().filter(|&best| best > 0);
        for rule in &mut rules {
            rule["group"] = json!("all");
        }
        let priced = priced(&cart, &named(rules));
        prop_assert_eq!(Vec::from_iter(priced.applied.iter().map(|applied| applied.amount)), Vec::from_iter(best));
    }

    /// A rule that loses in its group is kept, because it decides where the group's winner runs.
    #[test]
    fn rules_that_miss_change_nothing(cart in cart(), mut rules in rules()) {
        let with_all = priced(&cart, &rules);
        for (name, miss) in &with_all.missed {
            if !matches!(miss, Miss::Lost { .. }) {
                rules[name] = Value::Null;
            }
        }
        prop_assert_eq!(priced(&cart, &rules).applied, with_all.applied);
    }

    /// The added rule makes the basket follow every unit to the end.
    #[test]
    fn following_units_changes_no_share_and_loses_no_cent(cart in cart(), mut rules in rules()) {
        for rule in rules.as_object_mut().unwrap().values_mut() {
            rule["stop"] = Value::Null;
        }
        let before = priced(&cart, &rules);
        rules["last"] = json!({"kind": "unit_off", "amount_cents": i64::MAX, "priority": 9});
        let mut after = priced(&cart, &rules);
        after.applied.retain(|applied| applied.name != "last");
        prop_assert_eq!(after.applied, before.applied);

        let everything = json!({"all": {"kind": "percent_off", "percent": 100}});
        prop_assert_eq!(after.line_discounts, priced(&cart, &everything).line_discounts);
    }

    /// Under several rules this can fail by spare cents, which fall on other units once a line is split. So
    /// can a rule under floors, which cut each line's share by itself.
    #[test]
    fn splitting_and_reordering_lines_do_not_change_what_one_rule_gives(
        mut cart in cart(),
        rule in lone_rule(),
        which_line: Index,
        where_to_split: Index,
    ) {
        for line in cart["lines"].as_array_mut().unwrap() {
            line["options"] = json!({"discountable": line["options"]["discountable"]});
        }
        // Which of two equal units is the gift decides what is left to meet the gift's conditions.
        prop_assume!(rule["kind"] != "gift");
        let whole = discount_alone(&cart, &rule);
        let lines = cart["lines"].as_array_mut().unwrap();
        let line = which_line.get_mut(lines);
        let quantity = integer(&line["quantity"]);
        let moved = where_to_split.index(quantity as usize) as i64;
        if moved > 0 {
            let mut part = line.clone();
            part["quantity"] = json!(moved);
            line["quantity"] = json!(quantity - moved);
            lines.push(part);
        }
        lines.reverse();
        prop_assert_eq!(discount_alone(&cart, &rule), whole);
    }
}
