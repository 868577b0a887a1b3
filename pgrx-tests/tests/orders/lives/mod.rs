//! Random lives of orders, several at a time, in a shop whose rules and settings keep changing.
//!
//! A failure prints its seed and every call.

mod books;
mod life;
mod limits;
mod request;
mod shop;

use std::collections::BTreeMap;

use loyalty_tests::shop::Shop;
use loyalty_tests::soak_factor;

use self::life::Life;
use self::shop::{MEMBERS, OPENING_POINTS, RULES, RandomShop};

const SEEDS: u64 = 4;
const STEPS: usize = 150;
const LIVES_AT_ONCE: usize = 4;

const KINDS_OF_STEP: [&str; 20] = [
    "reserve",
    "replace",
    "extend",
    "release",
    "lapse",
    "confirm",
    "late confirm",
    "place",
    "amend",
    "amend with an allowance",
    "plain return",
    "repriced return",
    "return with an allowance",
    "reprice with an allowance",
    "line amount",
    "amount_cents",
    "shipping_cents",
    "keep_shipping",
    "cancel",
    "repeat",
];

#[test]
fn random_lives_account_for_every_cent_point_and_use() {
    let seeds = SEEDS * soak_factor() as u64;
    let mut counts = BTreeMap::from(KINDS_OF_STEP.map(|name| (name, 0)));
    counts.extend(RULES.map(|name| (name, 0)));
    for name in (0..seeds).flat_map(run) {
        *counts.get_mut(name).unwrap() += 1;
    }
    println!("{counts:?}");
    assert!(
        counts.values().all(|&count| count >= seeds),
        "some steps or rules hardly ever succeeded: {counts:?}"
    );
}

/// Gives the names of the steps that succeeded, and after each step those of the rules that its order has.
fn run(seed: u64) -> Vec<&'static str> {
    println!("The seed is {seed}.");
    let mut shop = RandomShop::open(seed);
    let mut lives = Vec::from_iter((0..LIVES_AT_ONCE).map(|number| Life::new(format!("first-{number}"))));
    let mut done = Vec::new();
    for step in 0..STEPS {
        shop.wait(1);
        match shop.rng.u32(..20) {
            0 => shop.change_settings(),
            1..4 => shop.change_a_rule(),
            _ => {}
        }
        let index = shop.rng.usize(..LIVES_AT_ONCE);
        if lives[index].is_cancelled() && !shop.one_in(3) {
            lives[index] = Life::new(format!("order-{step}"));
        }
        done.extend(lives[index].step(&mut shop));
        let applications = lives[index].applications(&shop);
        done.extend(RULES.into_iter().filter(|&rule| applications.iter().any(|a| a["rule_name"] == rule)));
        lives[index].check(&shop);
        check_shop(&shop, &lives);
    }

    for life in &mut lives {
        life.end(&shop);
        life.check(&shop);
    }
    check_shop(&shop, &lives);
    let still_taken = "SELECT name FROM loyalty.price_rules
                       WHERE (usage_count, total_usage_count, total_discount_cents, reserved_count) <> (0, 0, 0, 0)
                       UNION ALL SELECT code FROM loyalty.codes WHERE usage_count <> 0
                       UNION ALL SELECT member FROM loyalty.balances WHERE (pending, held, debt) <> (0, 0, 0)";
    assert_eq!(shop.db.rows(still_taken), [""; 0]);
    limits::assert_all_are_given_back(&shop);
    done
}

/// Each member has their opening points, but for what the orders that stand have spent and earned.
fn check_shop(shop: &RandomShop, lives: &[Life]) {
    shop.db.assert_sound();
    limits::check(shop, lives);
    for member in MEMBERS {
        let own = lives.iter().filter(|life| life.cart["member"] == member);
        let moved: i64 = own.map(|life| life.books.points_earned - life.books.points_spent).sum();
        let points =
            format!("SELECT available + pending + held - debt FROM loyalty.member_summary('{member}')");
        assert_eq!(shop.db.int(&points), OPENING_POINTS + moved, "the points of {member}");
    }
}
