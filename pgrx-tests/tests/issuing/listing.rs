//! `member_codes` and `order_codes`.

use loyalty_tests::json;
use loyalty_tests::shop::{Shop, With, cart};

use crate::{cart_with, issue, issuing_rule, reserving, returning, shop};

const LISTED: &str =
    "SELECT rule_name, description, uses_left, cents_left, (expires_at AT TIME ZONE 'UTC')::date,
                             is_referral FROM loyalty.member_codes('ann')";

#[test]
fn a_member_is_shown_what_is_left_of_each_code() {
    let db = shop();
    let thrice = issuing_rule(json!({"usage_limit": 3, "valid_days": 5}));
    db.create_rule("thrice", &thrice.with("description", "5 off"));
    db.create_rule(
        "balance",
        &issuing_rule(json!({})).with("keep_balance", true).with("ends_at", "2027-06-30"),
    );
    db.create_rule("friend", &issuing_rule(json!({"referral_points": 1})).with("starts_at", "2027-04-01"));
    let [thrice, balance, _] = ["thrice", "balance", "friend"].map(|rule| issue(&db, rule, "k"));
    db.call("add_codes('reward', '{birthday}', NULL, 'ann')");
    db.call("issue_code('thrice', 'bob', 'k')");
    db.call("issue_code('thrice', NULL, 'k')");
    db.place("1", &cart_with(&thrice));
    db.int(&reserving("2", &cart_with(&thrice)));
    db.place("3", &cart(&[(1, 200)]).with("member", "ann").with("codes", [balance]));
    assert_eq!(
        db.connect_as(&["loyalty_app"]).rows(LISTED),
        [
            "thrice|5 off|1|NULL|2027-03-16|f",
            "balance|NULL|NULL|300|2027-07-01|f",
            "friend|NULL|NULL|NULL|NULL|t",
            "reward|NULL|NULL|NULL|NULL|f"
        ]
    );
    db.set_now("2027-03-11");
    assert_eq!(db.rows(LISTED)[0], "thrice|5 off|2|NULL|2027-03-16|f");
    db.call("configure_program('{}', 'outlet')");
    assert_eq!(db.rows("SELECT * FROM loyalty.member_codes('ann', 'outlet')"), [""; 0]);
    assert_eq!(db.rows("SELECT * FROM loyalty.order_codes('1')"), [""; 0]);
}

#[test]
fn a_code_that_can_never_be_used_is_left_out() {
    let db = shop();
    let free = issuing_rule(json!({}));
    for (name, rule) in [
        ("used", free.clone()),
        ("spent", free.with("keep_balance", true)),
        ("returned", free.clone()),
        ("deactivated", free.clone()),
        ("ended", free.with("ends_at", "2027-03-10")),
        ("expired", issuing_rule(json!({"valid_days": 0}))),
        ("too_early", issuing_rule(json!({"valid_days": 5})).with("starts_at", "2027-04-01")),
    ] {
        db.create_rule(name, &rule);
        issue(&db, name, "k");
    }
    assert_eq!(db.rows(LISTED).len(), 6);
    for rule in ["used", "spent"] {
        db.place(rule, &cart_with(&issue(&db, rule, "k")));
    }
    db.text(&returning(&issue(&db, "returned", "k")));
    db.call("deactivate_price_rule('deactivated')");
    db.set_now("2027-03-11");
    assert_eq!(db.rows(LISTED), [""; 0]);
    db.call("cancel_order('used', 'k')");
    assert_eq!(db.rows(LISTED), ["used|NULL|1|NULL|NULL|f"]);
}

#[test]
fn nobody_pays_for_a_reward_that_would_expire_before_its_rule_starts() {
    let db = shop();
    db.create_rule(
        "r",
        &issuing_rule(json!({"valid_days": 5, "points": 400})).with("starts_at", "2027-04-01"),
    );
    db.call("earn_points('early bird', 400, 'k')");
    let issue = "SELECT accepted, reason, balance FROM loyalty.issue_code('r', 'early bird', 'k')";
    assert_eq!(db.text(issue), "f|inactive|400");
    db.set_now("2027-03-30");
    assert_eq!(db.text(issue), "t|NULL|0");
}
