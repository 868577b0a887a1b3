//! What the owner of a referral code earns.

use loyalty_tests::shop::{Shop, With, buy_x_get_y};
use loyalty_tests::{TestDb, Value, json, jsonb};

use crate::{
    LATER, amend, balance, bonus, cart_of, create_referral_rule, earned, faults_after, issue, return_units,
};

/// A shop, and ann's referral code.
fn shop() -> (TestDb, String) {
    let db = crate::shop();
    create_referral_rule(&db);
    let code = issue(&db, "friend", "ann");
    (db, code)
}

fn referred(member: &str, units: i64, code: &str) -> Value {
    cart_of(member, &[(units, 1000)]).with("codes", [code])
}

#[test]
fn the_code_is_for_other_members_only() {
    let (db, code) = shop();
    let outcome = |cart: Value| db.price("discount_cents, codes[1].reason", &cart);
    assert_eq!(outcome(referred("ann", 2, &code)), "0|own_code");
    assert_eq!(outcome(referred("bob", 2, &code).with("member", Value::Null)), "0|member_required");
    assert_eq!(outcome(referred("bob", 2, &code)), "500|NULL");
    assert_eq!(db.place("own", &referred("ann", 2, &code)), 2000);
    assert_eq!(amend(&db, "own", &referred("ann", 3, &code))["codes"][0]["reason"], "own_code");
    assert_eq!(balance(&db, "ann"), 30);
}

#[test]
fn the_owner_earns_once_for_each_member() {
    let (db, code) = shop();
    for (id, member, units, expected) in [
        ("1", "bob", 1, 0),
        ("2", "bob", 2, 200),
        ("2", "bob", 2, 200),
        ("3", "bob", 2, 200),
        ("4", "cy", 2, 400),
    ] {
        db.place(id, &referred(member, units, &code));
        assert_eq!(balance(&db, "ann"), expected, "order {id}");
    }
    db.call("cancel_order('3', 'k')");
    assert_eq!(balance(&db, "ann"), 400);
    db.call("cancel_order('2', 'k')");
    assert_eq!(balance(&db, "ann"), 200);
    db.place("5", &referred("bob", 2, &code));

    db.call(&format!("disable_codes('{{{code}}}')"));
    let next_code = db.text("SELECT code FROM loyalty.issue_code('friend', 'ann', 'next')");
    assert_eq!(db.place("6", &referred("bob", 2, &next_code)), 1500);
    let entries =
        db.rows("SELECT kind, key, points FROM loyalty.ledger WHERE member = 'ann' ORDER BY sequence");
    assert_eq!(entries, ["referral|2|200", "referral|4|200", "referral_revoke|2|-200", "referral|5|200"]);
    db.assert_sound();
    let damage = "UPDATE loyalty._entries SET parent = '3' WHERE kind = 'referral' AND parent = '5'";
    assert!(faults_after(&db, damage).contains(&"referral".to_owned()));
}

#[test]
fn the_points_are_pending_owed_in_the_reports_and_not_toward_status() {
    let (db, code) = shop();
    db.configure(json!({
        "earn": {"points": 1, "per_cents": 100, "pending_days": 14},
        "status": [{"name": "gold", "min_points": 100}],
    }));
    db.create_rule("flat", &bonus("points", 1000));
    assert_eq!(earned(&db, "o", &referred("bob", 2, &code)), 1015);
    assert_eq!(balance(&db, "ann"), 0);
    db.set_now("2027-03-25");
    assert_eq!(balance(&db, "ann"), 200);
    assert_eq!(db.text("SELECT status FROM loyalty.member_status('ann')"), "NULL");
    let liability = "SELECT outstanding, issued, revoked FROM loyalty.liability() WHERE source = 'earned'";
    assert_eq!(db.text(liability), "1215|1215|0");
    db.call("cancel_order('o', 'k')");
    assert_eq!(db.text(liability), "0|1215|1215");
    let statement = |member| {
        db.rows(&format!(
            "SELECT kind, points FROM loyalty.statement('{member}', '-infinity', 'infinity') WHERE points <> 0"
        ))
    };
    assert_eq!(statement("ann"), ["referral|200", "referral_revoke|-200"]);
    assert_eq!(statement("bob"), ["order_earn|1015", "order_revoke|-1015"]);
    db.assert_sound();
}

#[test]
fn they_go_back_even_into_debt_once_the_kept_units_no_longer_meet_the_rule() {
    let (db, code) = shop();
    db.place("o", &referred("bob", 3, &code));
    db.place("ann's", &cart_of("ann", &[(1, 150)]).with("redeem_points", 150));
    let after_each = [1, 1, 1].map(|units| {
        return_units(&db, "o", &[(1, units)]);
        balance(&db, "ann")
    });
    assert_eq!(after_each, [50, -150, -150]);
    db.assert_sound();
}

#[test]
fn a_deal_and_a_bonus_are_met_as_a_cart_meets_them() {
    let db = crate::shop();
    let issuing = json!({"referral_points": 200});
    db.create_rule("deal", &buy_x_get_y(2, 1).with("issue", issuing.clone()));
    db.create_rule("points", &bonus("points", 9).with("min_quantity", 2).with("issue", issuing));
    let codes = [issue(&db, "deal", "ann"), issue(&db, "points", "ann")];
    db.place("o", &cart_of("bob", &[(4, 1000)]).with("codes", codes));
    let after_each = [1, 1, 1].map(|units| {
        return_units(&db, "o", &[(1, units)]);
        balance(&db, "ann")
    });
    assert_eq!(after_each, [400, 200, 0]);
    db.assert_sound();
}

#[test]
fn a_reservation_pays_when_it_is_confirmed_and_an_import_never() {
    let (db, code) = shop();
    for (id, member) in [("1", "bob"), ("2", "bob"), ("3", "cy"), ("4", "di")] {
        db.call(&format!("reserve_order('{id}', {})", jsonb(referred(member, 2, &code))));
    }
    let discounts = jsonb(json!([{"rule": "friend", "code": code, "amount_cents": 500}]));
    db.call(&format!("import_order('old', {}, '2027-01-01', {discounts})", jsonb(referred("ed", 2, &code))));
    assert_eq!(balance(&db, "ann"), 0);
    db.update_rule("friend", json!({"issue": {"referral_points": 7}}));
    db.call("confirm_order('1')");
    db.call("confirm_order('2')");
    db.call("release_order('4')");
    db.call("cancel_order('old', 'k')");
    assert_eq!(balance(&db, "ann"), 200);
    db.set_now(LATER);
    db.call(r#"confirm_order('3', options => '{"late": true}')"#);
    assert_eq!(balance(&db, "ann"), 400);
    db.assert_sound();
}

#[test]
fn an_amendment_pays_takes_back_and_changes_the_referrer() {
    let (db, code) = shop();
    let other_code = issue(&db, "friend", "zoe");
    db.place("o", &cart_of("bob", &[(2, 1000)]));
    for (units, code, expected) in [
        (2, &code, [200, 0]),
        (3, &code, [200, 0]),
        (1, &code, [0, 0]),
        (2, &code, [200, 0]),
        (2, &other_code, [0, 200]),
    ] {
        amend(&db, "o", &referred("bob", units, code));
        assert_eq!(["ann", "zoe"].map(|member| balance(&db, member)), expected);
    }
    db.assert_sound();
}

#[test]
fn a_free_sample_does_not_keep_the_points() {
    let (db, code) = shop();
    db.update_rule("friend", json!({"min_subtotal_cents": null}));
    db.place("o", &cart_of("bob", &[(1, 5000), (1, 0)]).with("codes", [code]));
    assert_eq!(balance(&db, "ann"), 200);
    return_units(&db, "o", &[(1, 1)]);
    assert_eq!(balance(&db, "ann"), 0);
    db.assert_sound();
}

#[test]
fn an_amendment_revives_no_points_that_have_lapsed() {
    let (db, code) = shop();
    db.configure(json!({"expiry": {"months": 1}}));
    db.place("bob's", &referred("bob", 2, &code));
    db.place("cy's", &cart_of("cy", &[(2, 1000)]));
    db.set_now("2027-06-01");
    db.configure(json!({"expiry": {"months": 2}}));
    return_units(&db, "bob''s", &[(1, 1)]);
    amend(&db, "bob''s", &referred("bob", 2, &code));
    amend(&db, "cy''s", &referred("cy", 2, &code));
    assert_eq!(db.int("SELECT count(*) FROM loyalty.ledger WHERE kind = 'referral'"), 3);
    assert_eq!(balance(&db, "ann"), 0);
    db.assert_sound();
}
