//! Bonus points in reservations, refunds and amendments.

use loyalty_tests::shop::{Shop, With, buy_x_get_y, percent_off, returning};
use loyalty_tests::{json, jsonb};

use crate::{LATER, amend, balance, bonus, cart_of, earned, refund, return_units, shop, skus};

#[test]
fn a_reservation_gives_the_reserved_points_when_it_is_confirmed_even_late() {
    let db = shop();
    db.create_rule("double", &bonus("multiplier", 2));
    let order = jsonb(cart_of("ann", &[(2, 1000)]));
    for id in ["soon", "late", "never"] {
        assert_eq!(db.int(&format!("SELECT points_earned FROM loyalty.reserve_order('{id}', {order})")), 40);
    }
    assert_eq!(balance(&db, "ann"), 0);
    db.update_rule("double", json!({"multiplier": 10}));
    db.call("confirm_order('soon')");
    db.set_now(LATER);
    db.call(r#"confirm_order('late', options => '{"late": true}')"#);
    assert_eq!(balance(&db, "ann"), 80);
    assert_eq!(db.rows("SELECT points FROM loyalty.rule_applications"), ["20", "20"]);
    assert_eq!(return_units(&db, "late", &[(1, 1)]), 20);
    db.assert_sound();
}

#[test]
fn points_stay_while_the_kept_units_meet_the_rule() {
    let db = shop();
    db.configure(json!({"earn": null}));
    db.create_rule("target", &bonus("points", 1).with("target", skus("s1")));
    db.create_rule("subtotal", &bonus("points", 10).with("min_subtotal_cents", 5000));
    db.create_rule("quantity", &bonus("points", 100).with("min_quantity", 4));
    db.create_rule("requires", &bonus("points", 1000).with("requires", json!([{"target": skus("s2")}])));
    assert_eq!(earned(&db, "o", &cart_of("ann", &[(2, 1000), (1, 1000), (3, 1000)])), 1111);
    let revoked = [3, 3, 1, 1, 2, 3].map(|line| return_units(&db, "o", &[(line, 1)]));
    assert_eq!(revoked, [0, 10, 100, 1, 1000, 0]);
    db.assert_sound();
}

#[test]
fn an_amount_takes_points_with_the_money() {
    let db = shop();
    db.create_rule("triple", &bonus("multiplier", 3).with("target", skus("s1")));
    db.create_rule("each", &bonus("points_per_unit", 100).with("target", skus("s1")));
    let order = cart_of("ann", &[(2, 2000), (1, 3000)]);
    assert_eq!(earned(&db, "o", &order), 350);
    let on_line = |line, cents| jsonb(json!([{"line_id": line, "amount_cents": cents}]));
    assert_eq!(refund(&db, "o", &on_line(2, 1000), json!({})), 10);
    assert_eq!(refund(&db, "o", &on_line(1, 1000), json!({})), 30);
    assert_eq!(amend(&db, "o", &order)["points_earned"], 310);
    db.assert_sound();
    assert_eq!(refund(&db, "o", &on_line(1, 3000), json!({})), 290);
    assert_eq!(amend(&db, "o", &order)["points_earned"], 20);
    assert_eq!(balance(&db, "ann"), 20);
    db.assert_sound();
}

#[test]
fn repricing_follows_the_money_and_never_earns() {
    let db = shop();
    db.create_rule("half", &percent_off(50).with("target", skus("s1")).with("min_subtotal_cents", 5000));
    db.create_rule("double", &bonus("multiplier", 2));
    db.create_rule("first", &bonus("multiplier", 11).with("target", skus("s1")));
    assert_eq!(earned(&db, "o", &cart_of("ann", &[(1, 2000), (1, 3000)])), 40 + 40 + 100);
    assert_eq!(refund(&db, "o", &returning(&[(2, 1)]), json!({"reprice": true})), 20);
    db.assert_sound();
    db.call("cancel_order('o', 'end')");
    assert_eq!(balance(&db, "ann"), 0);
    db.assert_sound();
}

#[test]
fn a_line_that_repricing_gives_a_discount_that_does_not_earn_stops_earning() {
    let db = shop();
    db.create_rule("pair", &buy_x_get_y(1, 1).with("percent", 50).with("earns", false));
    db.create_rule("double", &bonus("multiplier", 2));
    assert_eq!(earned(&db, "o", &cart_of("ann", &[(1, 3000), (1, 2000), (1, 1000)])), 100);
    assert_eq!(refund(&db, "o", &returning(&[(3, 1)]), json!({"reprice": true})), 40);
    db.assert_sound();
}

#[test]
fn an_amendment_moves_them_from_what_refunds_left_on_the_terms_of_the_order() {
    let db = shop();
    db.configure(json!({"status": [{"name": "gold", "min_points": 1000}]}));
    db.create_rule("weekend", &bonus("multiplier", 2).with("ends_at", "2027-03-10"));
    db.create_rule("pot", &bonus("points", 500).with("target", skus("s2")));
    assert_eq!(earned(&db, "o", &cart_of("ann", &[(3, 1000)])), 60);
    assert_eq!(return_units(&db, "o", &[(1, 1)]), 20);
    db.set_now(LATER);
    db.configure(json!({"earn": {"points": 9, "per_cents": 100}}));
    assert_eq!(amend(&db, "o", &cart_of("ann", &[(1, 1000), (1, 500)]))["points_earned"], 530);
    assert_eq!((balance(&db, "ann"), db.int("SELECT points FROM loyalty.member_status('ann')")), (530, 15));
    let rows = db.rows("SELECT revision, rule_name, points FROM loyalty.rule_applications ORDER BY 1, 2");
    assert_eq!(rows, ["1|weekend|30", "2|pot|500", "2|weekend|15"]);
    db.assert_sound();
    assert_eq!(return_units(&db, "o", &[(2, 1)]), 510);
    db.assert_sound();
}
