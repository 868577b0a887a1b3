//! Lines that points do not pay for.

use loyalty_tests::movements::assert_movements_add_up;
use loyalty_tests::shop::{Shop, With, fixed_off};
use loyalty_tests::{Conn, Value, json};

use crate::{PLAIN, REPRICE, amending, cart_of, refund, replaying, shop_with_points};

/// Wine and a gift card, for which every point is offered.
fn wine_and_card(wine_cents: i64) -> Value {
    cart_of(&[
        (1, json!({"total_cents": wine_cents})),
        (1, json!({"total_cents": 5000, "redeemable": false})),
    ])
    .with("redeem_points", 1_000_000)
}

fn balance(db: &Conn) -> i64 {
    db.int("SELECT loyalty.balance('m')")
}

#[test]
fn points_pay_for_the_other_lines_and_the_shipping() {
    let db = shop_with_points(3500);
    let order = wine_and_card(3000).with("shipping_cents", 500);
    let columns = "total_cents, points_redeemed, line_points_cents";
    assert_eq!(db.price(columns, &order), "5000|3500|{3000,0}");
    assert_eq!(db.price(columns, &order.with("redeem_points", 1000)), "7500|1000|{1000,0}");
    assert_eq!(db.price(columns, &wine_and_card(0)), "5000|0|{0,0}");

    db.run(&replaying("reserve_order", "o", &order));
    assert_eq!(balance(&db), 0);
    assert_eq!(db.text(&format!("SELECT {columns} FROM loyalty.confirm_order('o')")), "5000|3500|{3000,0}");
    assert_eq!(refund(&db, "o", &[(2, 1)], PLAIN), "5000|0");
    assert_eq!(refund(&db, "o", &[(1, 1)], PLAIN), "0|3500");
    db.assert_sound();
}

#[test]
fn an_amendment_gives_back_the_points_that_have_nothing_left_to_pay_for() {
    let db = shop_with_points(3000);
    db.place("o", &wine_and_card(3000));
    assert_eq!(db.int(&amending("o", "k", &wine_and_card(1000))), 0);
    assert_eq!(balance(&db), 2000);
    db.assert_sound();
}

#[test]
fn a_discount_that_repricing_takes_back_is_not_paid_with_points() {
    for has_allowance in [false, true] {
        let db = shop_with_points(4000);
        db.create_rule("r", &fixed_off(2000).with("min_subtotal_cents", 10000));
        assert_eq!(db.place("o", &wine_and_card(5000)), 4000);
        if has_allowance {
            db.call(r#"refund_order('o', 'scratch', '[]', '{"amount_cents": 100}')"#);
        }
        assert_eq!(refund(&db, "o", &[(1, 1)], REPRICE), "0|4000");
        assert_eq!(
            db.int("SELECT sum(abs(points_cents)) FROM loyalty.order_movements WHERE line_id = '2'"),
            0
        );
        assert_eq!(refund(&db, "o", &[(2, 1)], PLAIN), if has_allowance { "3900|0" } else { "4000|0" });
        assert_movements_add_up(&db);
        db.assert_sound();
    }
}

#[test]
fn after_repricing_the_line_still_earns_on_all_of_its_money() {
    let db = shop_with_points(2000);
    db.configure(json!({"earn": {"points": 1, "per_cents": 1}}));
    let wine = json!({"total_cents": 2000, "earns": false});
    db.place(
        "o",
        &cart_of(&[(2, wine), (1, json!({"total_cents": 5000, "redeemable": false}))])
            .with("redeem_points", 2000),
    );
    assert_eq!(refund(&db, "o", &[(1, 1)], REPRICE), "0|1000");
    assert_eq!(balance(&db), 5000 + 1000);
}
