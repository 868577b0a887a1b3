//! Random orders with spare cents and unredeemable lines, changed at random until they are cancelled.

use loyalty_tests::movements::assert_movements_add_up;
use loyalty_tests::shop::{Shop, With, buy_x_get_y, fixed_off, percent_off};
use loyalty_tests::{Rng, Value, json, jsonb};

use crate::{PLAIN, REPRICE, amending, cart_of, refund, shop_with_points};

const POINTS: i64 = 1_000_000;

/// Only the odd lines are redeemable.
fn random_cart(rng: &mut Rng) -> Value {
    let line = |n: i32| {
        let total = if rng.bool() { rng.i64(0..20) } else { rng.i64(0..5000) };
        (rng.i64(1..6), json!({"total_cents": total, "redeemable": n % 2 == 1}))
    };
    cart_of(&Vec::from_iter((1..=3).map(line)))
        .with("shipping_cents", rng.i64(0..2) * 300)
        .with("redeem_points", rng.i64(0..6000))
}

#[test]
fn all_that_was_paid_comes_back_and_no_point_reaches_an_unredeemable_line() {
    let db = shop_with_points(POINTS);
    db.create_rule("deal", &buy_x_get_y(2, 1));
    db.create_rule("large", &fixed_off(1500).with("min_subtotal_cents", 4000));
    db.create_rule("all", &percent_off(7));
    let mut rng = Rng::with_seed(2027);
    for number in 0..120 {
        let order_id = number.to_string();
        let mut stays_paid = db.place(&order_id, &random_cart(&mut rng));
        for step in 0..6 {
            let line = rng.usize(1..=3);
            let of_line =
                format!("FROM loyalty.order_movements WHERE order_id = '{order_id}' AND line_id = '{line}'");
            let (units, money) = (
                db.int(&format!("SELECT sum(quantity) {of_line}")),
                db.int(&format!("SELECT sum(money_cents) {of_line}")),
            );
            match rng.u8(0..10) {
                _ if units == 0 => {}
                0 => stays_paid += db.int(&amending(&order_id, &step.to_string(), &random_cart(&mut rng))),
                1 if money > 0 => {
                    let lines = jsonb(json!([{"line_id": line, "amount_cents": rng.i64(1..=money)}]));
                    stays_paid -= db.int(&format!(
                        "SELECT refund_cents FROM loyalty.refund_order('{order_id}', '{step}', {lines})"
                    ));
                }
                choice => {
                    let options = if choice % 2 == 0 { PLAIN } else { REPRICE };
                    let refunded = refund(&db, &order_id, &[(line, rng.i64(1..=units))], options);
                    stays_paid -= refunded.split_once('|').unwrap().0.parse::<i64>().unwrap();
                }
            }
            assert!(stays_paid >= 0, "order {order_id}");
        }
        let rest = db.int(&format!("SELECT refund_cents FROM loyalty.cancel_order('{order_id}', 'end')"));
        assert_eq!((rest, db.int("SELECT loyalty.balance('m')")), (stays_paid, POINTS), "order {order_id}");
    }
    assert_eq!(
        db.rows("SELECT * FROM loyalty.order_movements WHERE line_id = '2' AND points_cents <> 0"),
        [""; 0]
    );
    assert_movements_add_up(&db);
    db.assert_sound();
}
