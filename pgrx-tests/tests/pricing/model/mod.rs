//! Seeded random rules and carts, against a naive model.

mod basket;
mod conditions;
mod coverage;
mod fields;
mod kinds;
mod naive;
mod pools;
mod random;
mod refunds;
mod stored;
mod till;

use std::collections::BTreeSet;
use std::ops::Range;

use loyalty_tests::{Conn, Rng, Value, json, jsonb, soak_factor};

use crate::shop;
use coverage::Untested;
use fields::{int, items, line_subtotal, subtotal};
use naive::{Application, Drafts};
use stored::Checkout;
use till::Till;

fn cases(usual: usize) -> Range<usize> {
    0..usual * soak_factor()
}

fn record(db: &Conn, call: &str) -> Value {
    db.record(&format!("SELECT * FROM loyalty.{call}"))
}

/// The result's sums hold, and it has the applications of one of the `right` prices. Gives those.
#[track_caller]
fn assert_priced(
    priced: &Value,
    cart: &Value,
    right: Vec<Vec<Application>>,
    context: impl Fn() -> String,
) -> Vec<Application> {
    let read = |application: &Value| Application {
        rule: application["rule_name"].as_str().unwrap().to_owned(),
        code: application["code"].as_str().map(String::from),
        cents: int(&application["discount_amount"]),
        by_line: items(&application["line_discounts"]).iter().map(int).collect(),
    };
    let found = Vec::from_iter(items(&priced["applications"]).iter().map(read));
    assert!(right.contains(&found), "\nfound {found:?}\nright {right:?}\ncart {cart}\n{}", context());

    let (shipping, off_shipping) = (int(&cart["shipping_cents"]), int(&priced["shipping_discount_cents"]));
    let mut discount = off_shipping;
    for (index, line) in items(&cart["lines"]).iter().enumerate() {
        let (share, points) =
            (int(&priced["line_discounts"][index]), int(&priced["line_points_cents"][index]));
        assert_eq!(share, found.iter().map(|a| a.by_line[index]).sum::<i64>());
        assert!((0..=line_subtotal(line)).contains(&(share + points)));
        assert!(points == 0 || line["options"]["redeemable"] != false, "points paid for {line}");
        discount += share;
    }
    assert!((0..=shipping).contains(&off_shipping));
    assert_eq!(discount, found.iter().map(|a| a.cents).sum::<i64>());
    assert_eq!(priced["discount_cents"], discount);
    assert_eq!(priced["total_cents"], subtotal(cart) + shipping - discount - int(&priced["points_cents"]));
    found
}

#[test]
fn previews_match_the_model() {
    let (db, mut rng) = (shop(), Rng::with_seed(1));
    let mut pairs = BTreeSet::new();
    let mut untested = Untested::new(
        "total_cents list_price_cents floor_cents discountable channel store when unless requires min_cents minimums \
         min_quantity min_subtotal_cents min_unit_price_cents max_unit_price_cents exclude_attributes exclude_skus \
         exclude_categories reduced discounted max_units max_applications max_discount_cents pick spread pool group stop",
    );
    let prices = |case: &Value| {
        let (cart, rules) = (&case["cart"], &case["rules"]);
        naive::prices(cart, rules, &Drafts { cart, rules })
    };
    for _ in cases(6000) {
        let program = random::drafts(&mut rng);
        let (cart, rules) = (random::cart(&mut rng, &program), &program["rules"]);
        let preview = record(&db, &format!("preview_cart({}, {})", jsonb(&cart), jsonb(rules)));
        let case = json!({"cart": cart, "rules": rules});
        let applications = assert_priced(&preview, &cart, prices(&case), || format!("rules {rules}"));
        let kind = |application: &Application| rules[&application.rule]["kind"].to_string();
        pairs.extend(applications.windows(2).map(|pair| (kind(&pair[0]), kind(&pair[1]))));
        untested.note(&case, prices);
    }
    assert_eq!(pairs.len(), random::KINDS.len().pow(2), "each kind should have followed each kind");
    untested.assert_none();
}

const STORED_KEYS: &str = "max_discount_percent usage_limit per_member_limit budget_cents first_order uses cents per=member \
     per=card period=day period=week period=month period=year codes_of per_code keep_balance expires_at pool floor_cents";

#[test]
fn quotes_explanations_and_orders_match_the_model_while_limits_run_out() {
    let (db, mut rng) = (shop(), Rng::with_seed(2));
    let (mut reasons, mut untested) = (BTreeSet::new(), Untested::new(STORED_KEYS));
    for _ in cases(80) {
        let mut till = Till::open(&db, &mut rng);
        for id in 0..12 {
            till.wait(&mut rng);
            let cart = random::cart(&mut rng, &till.program);
            note_keys(&mut untested, till.checkout(&cart));
            reasons.extend(till.explain(&cart));
            till.place(id, &cart);
            if rng.u32(..3) == 0 {
                till.cancel(rng.usize(..till.orders.len()));
            }
        }
        till.close();
    }
    assert_eq!(
        Vec::from_iter(reasons).join(" "),
        "attributes budget cap code_required expired first_order floor gift_missing identifier_required limit \
         lost_in_group lost_in_pool member_required min_quantity min_subtotal min_tier no_matching_lines \
         nothing_to_discount other_code per_member_limit requires stopped usage_limit"
    );
    untested.assert_none();
}

#[test]
fn amendments_match_the_model_while_limits_run_out() {
    let (db, mut rng) = (shop(), Rng::with_seed(5));
    let (mut cuts, mut untested) = (0, Untested::new(STORED_KEYS));
    for _ in cases(60) {
        let mut till = Till::open(&db, &mut rng);
        till.add_tight_budget(&mut rng);
        for step in 0..14 {
            till.wait(&mut rng);
            if till.orders.len() < 2 || rng.u32(..3) == 0 {
                till.place(step, &random::cart(&mut rng, &till.program));
                continue;
            }
            let place = rng.usize(..till.orders.len());
            if rng.u32(..8) == 0 {
                till.cancel(place);
                continue;
            }
            let mut others = till.orders.clone();
            let order = others.remove(place);
            let cart = random::amended(&mut rng, &till.program, &order.cart);
            note_keys(
                &mut untested,
                Checkout { other_orders: &others, amended: Some(&order), ..till.checkout(&cart) },
            );
            till.amend(place, &step.to_string(), &cart);
            cuts += till.orders.last().unwrap().cut_rules.len();
        }
        till.close();
    }
    assert!(cuts > 10, "only {cuts} rules were cut to their budgets");
    untested.assert_none();
}

fn note_keys(untested: &mut Untested, checkout: Checkout) {
    let case = json!({"program": checkout.program, "cart": checkout.cart});
    untested
        .note(&case, |case| Checkout { program: &case["program"], cart: &case["cart"], ..checkout }.prices());
}
