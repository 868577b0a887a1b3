//! `keep_balance`: a code never gives more than it is worth, and loses nothing.

use loyalty_tests::shop::{Shop, With, cart, fixed_off, returning};
use loyalty_tests::{Conn, Rng, TestDb, json, jsonb};

use crate::{amend, code_fates, confirming_late, reserve, shop, with_codes};

/// The codes A and B are worth 1500 each.
pub fn shop_with_balances() -> TestDb {
    let db = shop();
    db.create_rule("gift", &fixed_off(1500).with("keep_balance", true));
    db.call("add_codes('gift', '{A,B}')");
    db
}

fn left(db: &Conn, code: &str) -> i64 {
    db.int(&format!("SELECT cents_left FROM loyalty.codes WHERE code = '{code}'"))
}

#[test]
fn a_code_is_spent_over_several_orders_and_hidden_until_it_is() {
    let db = shop_with_balances();
    let reporter = db.connect_as(&["loyalty_report"]);
    let shown = || {
        reporter.text(
            "SELECT (SELECT count(code) FROM loyalty.codes), (SELECT count(code) FROM loyalty.discount_movements),
                    (SELECT count(code) FROM loyalty.rule_applications),
                    (SELECT count(a.code) FROM loyalty.get_order('1') o, unnest(o.applications) a)",
        )
    };
    assert_eq!((db.place("1", &with_codes(1000, &["a"])), left(&db, "A")), (0, 500));
    assert_eq!(shown(), "0|0|0|0");
    assert_eq!((db.place("2", &with_codes(800, &["a"])), left(&db, "A")), (300, 0));
    assert_eq!(shown(), "1|2|2|1");
    assert_eq!(code_fates(&db, &with_codes(800, &["a"])), "budget");
    assert_eq!(code_fates(&db, &with_codes(800, &["a", "b"])), "budget applied");
    db.call("cancel_order('1', 'k')");
    assert_eq!((left(&db, "A"), db.discount(&with_codes(5000, &["a", "b"]))), (1000, 1000));
    db.update_rule("gift", json!({"per_code": true}));
    assert_eq!(db.place("3", &with_codes(2000, &["a", "b"])), 0);
    assert_eq!((left(&db, "A"), left(&db, "B")), (0, 500));
    db.assert_sound();
}

#[test]
fn a_code_keeps_its_worth_whatever_becomes_of_the_rule() {
    let db = shop_with_balances();
    db.update_rule("gift", json!({"amount_cents": 1000}));
    db.call("add_codes('gift', '{A,C}', 5)");
    let generated = db.call("generate_codes('gift', 1, 'k')");
    assert_eq!([left(&db, "A"), left(&db, "C"), left(&db, &generated)], [1500, 1000, 1000]);
    assert_eq!(db.place("1", &with_codes(1200, &["a"])), 0);
    db.update_rule("gift", json!({"amount_cents": 9000}));
    assert_eq!(db.discount(&with_codes(9000, &["a"])), 300);

    db.update_rule("gift", json!({"keep_balance": null, "requires_code": true, "amount_cents": 200}));
    assert_eq!(
        [db.place("2", &with_codes(900, &["a"])), db.place("3", &with_codes(900, &["a"]))],
        [700, 900]
    );
    assert_eq!(code_fates(&db, &with_codes(900, &["a"])), "budget");
    db.assert_sound();
}

#[test]
fn the_codes_of_a_rule_that_gets_keep_balance_are_worth_their_first_amount_less_what_they_gave() {
    let db = shop();
    db.create_rule("gift", &fixed_off(1500).with("code", "A"));
    assert_eq!(db.place("1", &with_codes(1000, &["a"])), 0);
    db.set_now("2027-01-16 12:00Z");
    db.update_rule("gift", json!({"amount_cents": 700}));
    db.call("add_codes('gift', '{B}')");
    assert!(db.bool("SELECT every(cents_left IS NULL) FROM loyalty.codes"));
    db.update_rule("gift", json!({"keep_balance": true, "amount_cents": 9000}));
    assert_eq!([left(&db, "A"), left(&db, "B")], [500, 700]);
    assert_eq!(
        [db.place("2", &with_codes(900, &["a"])), db.place("3", &with_codes(900, &["a"]))],
        [400, 900]
    );
    assert_eq!([db.place("4", &with_codes(400, &["b"])), db.place("5", &with_codes(400, &["b"]))], [0, 100]);
    db.assert_sound();
}

#[test]
fn a_reservation_holds_its_part_of_a_balance_until_it_lapses() {
    let db = shop_with_balances();
    assert_eq!(reserve(&db, "r", &with_codes(1000, &["a"])), 1000);
    assert_eq!(db.discount(&with_codes(5000, &["a"])), 500);
    assert_eq!(reserve(&db, "r", &with_codes(1200, &["a"])), 1200);
    assert_eq!(db.place("1", &with_codes(100, &["a"])), 0);
    db.set_now("2027-01-15 13:00Z");
    assert_eq!(db.place("2", &with_codes(5000, &["a"])), 3600);
    db.fails(&confirming_late("r")).assert("23514", "(budget)");
    db.call("cancel_order('2', 'k')");
    db.call(&confirming_late("r"));
    assert_eq!(left(&db, "A"), 200);
    db.assert_sound();
}

#[test]
fn repricing_gives_no_more_than_the_order_had_and_only_amending_restores() {
    let db = shop_with_balances();
    db.place("1", &with_codes(900, &["a"]));
    let order = cart(&[(1, 400), (1, 1000), (1, 1000)]).with("codes", json!(["a"]));
    assert_eq!(db.place("o", &order), 1800);
    db.call("cancel_order('1', 'k')");
    let reprice = |key: &str, line| {
        let lines = returning(&[(line, 1)]);
        db.int(&format!(
            r#"SELECT refund_cents FROM loyalty.refund_order('o', '{key}', {lines}, '{{"reprice": true}}')"#
        ))
    };
    assert_eq!([reprice("k1", 3), reprice("k2", 2)], [1000, 800]);
    assert_eq!(left(&db, "A"), 900);
    assert_eq!((amend(&db, "o", &with_codes(400, &["a"])), left(&db, "A")), (400, 1100));
    assert_eq!((amend(&db, "o", &with_codes(4000, &["a"])), left(&db, "A")), (1500, 0));
    assert_eq!((amend(&db, "o", &with_codes(700, &["b"])), left(&db, "A"), left(&db, "B")), (700, 1500, 800));
    db.assert_sound();
}

#[test]
fn after_any_calls_a_balance_is_its_worth_less_what_standing_orders_got() {
    let db = shop_with_balances();
    db.update_rule("gift", json!({"per_code": true}));
    // The tables have no statistics, so the planner would find each check worth compiling.
    db.run("SET jit = off");
    let mut rng = Rng::with_seed(15);
    let oldest_of_several = "SELECT CASE WHEN count(*) > 2 THEN min(order_id::int) ELSE -9 END
                             FROM loyalty.orders WHERE status = 'placed'";
    for step in 0..150 {
        db.set_now(&db.text(&format!("SELECT timestamptz '2027-01-15 12:00Z' + {step} * interval '7 min'")));
        let codes: &[&str] = [&["a"][..], &["b"], &["a", "b"]][rng.usize(..3)];
        let cart = jsonb(cart(&[(2, rng.i64(1..500))]).with("codes", codes));
        let id = step - rng.i64(0..6);
        let call = match rng.u8(..8) {
            0 => format!("place_order('{id}', {cart})"),
            1 | 2 => format!("reserve_order('{id}', {cart})"),
            3 => confirming_late(&id.to_string()),
            4 => format!("amend_order('{id}', '{step}', {cart})"),
            5 => {
                format!(r#"refund_order('{id}', '{step}', {}, '{{"reprice": true}}')"#, returning(&[(1, 1)]))
            }
            _ => format!("cancel_order('{}', '{step}')", db.text(oldest_of_several)),
        };
        if let Err(error) = db.try_run(&format!("SELECT loyalty.{call}")) {
            assert!(["23514", "23505", "42704"].contains(&error.code.as_str()), "{call}: {error}");
        }
        let is_exact = "SELECT every(cents_left = 1500 - coalesce(given, 0)) FROM loyalty.codes LEFT JOIN (
                            SELECT code, sum(discount_amount) AS given FROM loyalty.rule_applications
                            WHERE reversed_at IS NULL GROUP BY code) a USING (code)";
        assert!(db.bool(is_exact), "after {call}");
    }
    assert!(db.int("SELECT count(*) FROM loyalty.rule_applications") > 15);
    db.assert_sound();
}

#[test]
fn keep_balance_cannot_be_scheduled_behind_a_version_without_it() {
    let db = shop();
    db.create_rule("r", &fixed_off(500).with("code", "A"));
    let change = jsonb(json!({"keep_balance": true, "starts_at": "2027-02-01"}));
    db.error(&format!("SELECT loyalty.update_price_rule('r', {change})")).assert("22023", "keep_balance");
}

#[test]
fn a_balance_does_not_come_from_a_version_that_was_moved_before_it_started() {
    let db = shop();
    db.create_rule("r", &fixed_off(1500).with("requires_code", true));
    db.update_rule("r", json!({"amount_cents": 9000, "starts_at": "2027-02-01"}));
    db.update_rule("r", json!({"starts_at": "2027-03-01"}));
    db.set_now("2027-02-10Z");
    db.call("add_codes('r', '{A}')");
    db.update_rule("r", json!({"keep_balance": true, "starts_at": null}));
    assert_eq!(left(&db, "A"), 1500);
}

#[test]
fn a_code_that_is_made_while_its_rule_gains_keep_balance_gives_nothing_until_it_is_mended() {
    let db = shop();
    db.create_rule("r", &fixed_off(1500).with("requires_code", true));
    let maker = db.connect();
    maker.run("BEGIN; SELECT loyalty.add_codes('r', '{A}', NULL)");
    db.update_rule("r", json!({"keep_balance": true}));
    maker.run("COMMIT");
    assert_eq!(db.discount(&with_codes(2000, &["a"])), 0);
    assert_eq!(db.text("SELECT check_name FROM loyalty.verify()"), "code_balance");
    db.update_rule("r", json!({}));
    assert_eq!(db.discount(&with_codes(2000, &["a"])), 1500);
    db.assert_sound();
}
