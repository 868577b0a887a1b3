//! The two views of what each change did to each line.

use loyalty_tests::shop::{Shop, With, cart, fixed_off};
use loyalty_tests::{Conn, TestDb, json};

use crate::allowances::{amount, refund, units};
use crate::amendments::amend;

fn lines(db: &Conn) -> Vec<String> {
    db.rows(
        "SELECT sequence, kind, line_id, quantity, gross_cents, discount_cents, allowance_cents, points_cents,
                rounding_cents, money_cents
         FROM loyalty.order_movements ORDER BY sequence, line_id",
    )
}

fn discounts(db: &Conn) -> Vec<String> {
    db.rows("SELECT sequence, rule_name, line_id, sku, discount_cents FROM loyalty.discount_movements ORDER BY 1, 2, 3")
}

/// Wine and food at 5000 each, with 2000 off from 10000.
fn wine_and_food() -> TestDb {
    let db = TestDb::new();
    db.set_now("2027-03-01Z");
    db.create_rule("r", &fixed_off(2000).with("min_subtotal_cents", 10_000));
    db.place("o", &cart(&[(1, 5000), (1, 5000)]));
    db
}

/// Leaves the refunds as 0.1.0 stored them.
fn forget_movements(db: &Conn) {
    db.run(
        "DELETE FROM loyalty._movements; DELETE FROM loyalty._discount_movements;
         UPDATE loyalty._refunds SET has_movement = false",
    );
}

#[test]
fn an_orders_released_refunds_are_read_once_for_all_their_rows() {
    let db = TestDb::new();
    db.create_rule("r", &fixed_off(700));
    db.place("o", &cart(&[(100, 1001)]));
    db.run(
        r#"SELECT loyalty.refund_order('o', (1000 + n)::text, '[{"line_id": 1, "quantity": 1}]')
           FROM generate_series(1, 60) n"#,
    );
    let stored = (lines(&db), discounts(&db));
    forget_movements(&db);
    let refunds_read = || {
        db.int("SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables WHERE relname = '_refunds'")
    };
    db.run("BEGIN");
    let before = refunds_read();
    assert_eq!((lines(&db), discounts(&db)), stored);
    assert!(refunds_read() - before <= 4 * 60, "{} refunds were read", refunds_read() - before);

    for renamer in [&db.connect(), &*db] {
        renamer.run("UPDATE loyalty._refunds SET key = key || '-renamed'");
        assert_eq!(lines(&db), stored.0);
    }
}

#[test]
fn a_repriced_return_moves_the_discount_off_the_kept_line() {
    let db = wine_and_food();
    refund(&db, units(1, 1), json!({"reprice": true}));
    refund(&db, units(2, 1), json!({}));
    assert_eq!(
        lines(&db),
        [
            "1|placed|1|1|5000|1000|0|0|0|4000",
            "1|placed|2|1|5000|1000|0|0|0|4000",
            "2|refunded|1|-1|-5000|-1000|0|0|0|-4000",
            "2|refunded|2|0|0|-1000|0|0|0|1000",
            "3|refunded|2|-1|-5000|0|0|0|0|-5000",
        ]
    );
    assert_eq!(discounts(&db), ["1|r|1|s1|1000", "1|r|2|s2|1000", "2|r|1|s1|-1000", "2|r|2|s2|-1000"]);
}

#[test]
fn shipping_and_points_have_their_rows_and_columns() {
    let db = TestDb::new();
    db.configure(json!({"redeem": {"points": 1, "cents": 1}}));
    db.call("earn_points('m', 1100, 'welcome')");
    db.create_rule("ship", &json!({"kind": "free_shipping", "max_discount_cents": 200}));
    db.place(
        "o",
        &cart(&[(1, 1000)]).with("member", "m").with("shipping_cents", 500).with("redeem_points", 1100),
    );
    db.call("cancel_order('o', 'end')");
    assert_eq!(
        lines(&db),
        [
            "1|placed|1|1|1000|0|0|1000|0|0",
            "1|placed|NULL|0|500|200|0|100|0|200",
            "2|cancelled|1|-1|-1000|0|0|-1000|0|0",
            "2|cancelled|NULL|0|-500|-200|0|-100|0|-200",
        ]
    );
    assert_eq!(discounts(&db), ["1|ship|NULL|NULL|200", "2|ship|NULL|NULL|-200"]);
}

#[test]
fn a_repriced_refund_of_the_first_release_shows_as_plain_and_never_changes() {
    let db = wine_and_food();
    db.set_now("2027-03-02Z");
    refund(&db, units(1, 1), json!({"reprice": true}));
    forget_movements(&db);
    let closed = (lines(&db), discounts(&db));
    assert_eq!(
        closed.0[2..],
        ["2|refunded|1|-1|-5000|-1000|0|0|0|-4000", "2|refunded|2|0|0|0|-1000|0|0|1000"]
    );
    assert_eq!(closed.1[2..], ["2|r|1|s1|-1000"]);

    let every_column =
        "SELECT * FROM loyalty.order_movements WHERE occurred_at < '2027-04-01Z' ORDER BY sequence, line_id";
    let before = db.rows(every_column);
    db.set_now("2027-04-01Z");
    refund(&db, amount(2, 100), json!({}));
    let food = json!({"line_id": 2, "sku": "s2", "quantity": 3, "unit_price_cents": 5000});
    assert_eq!(amend(&db, &json!({"lines": [food]})), 13_000 - 100 - 4900);
    db.call("cancel_order('o', 'end')");
    assert_eq!((db.rows(every_column), &discounts(&db)[..3]), (before, &closed.1[..]));
    assert_eq!(
        db.rows(
            "SELECT DISTINCT sum(quantity), sum(gross_cents), sum(discount_cents), sum(allowance_cents), sum(money_cents)
             FROM loyalty.order_movements GROUP BY line_id"
        ),
        ["0|0|0|0|0"]
    );
    db.assert_sound();
}

#[test]
fn verify_finds_damage_to_movements_and_revisions() {
    let db = wine_and_food();
    refund(&db, units(1, 1), json!({}));
    amend(&db, &cart(&[(2, 5000), (1, 5000)]));
    for (damage, check) in [
        ("DELETE FROM loyalty._movements WHERE sequence = 2", "movements"),
        ("DELETE FROM loyalty._discount_movements WHERE sequence = 1", "movements"),
        ("UPDATE loyalty._movements SET gross_cents[1] = 1", "movements"),
        ("UPDATE loyalty._orders SET refunded_cents = 1", "movements"),
        ("DELETE FROM loyalty._carts WHERE revision = 1", "order_parts"),
        ("UPDATE loyalty._applications SET reversed_at = NULL", "cancellation"),
    ] {
        db.run(&format!("BEGIN; {damage}"));
        assert!(db.rows("SELECT check_name FROM loyalty.verify()").contains(&check.to_owned()), "{damage}");
        db.run("ROLLBACK");
    }
}
