//! Orders at once, at every isolation level.

use loyalty_tests::shop::{Shop, placing};
use loyalty_tests::{Conn, Isolation, TestDb, Value, at_once, json};

use crate::balances::shop_with_balances;
use crate::{START, by_card, of, shop_with, with_codes};

fn clients(db: &TestDb, count: usize) -> Vec<Conn> {
    let clients = db.connections(count);
    clients.iter().for_each(|client| client.set_now(START));
    clients
}

/// Each client places `orders` orders, and cancels its first if it `cancels`. Any error but 40001 fails the test.
fn rush(
    clients: &[Conn],
    isolation: Isolation,
    orders: usize,
    cancels: bool,
    cart: impl Fn(usize) -> Value + Sync,
) {
    at_once(clients, |index, client| {
        let run = |sql: String| client.retry(isolation, |client| client.try_run(&sql)).unwrap();
        for n in 0..orders {
            let id = format!("{isolation} {index} {n}");
            run(placing(&id, &cart(index + n)));
            if cancels && n == 0 {
                run(format!("SELECT loyalty.cancel_order('{id}', 'k')"));
            }
        }
    });
}

fn standing_discount(db: &Conn, isolation: Isolation) -> i64 {
    db.int(&format!(
        "SELECT sum(discount_cents) FROM loyalty.orders WHERE status = 'placed' AND order_id LIKE '{isolation}%'"
    ))
}

#[test]
fn a_rush_gets_exactly_what_a_new_day_allows() {
    for limits in [json!([{"uses": 9, "period": "day"}]), json!([{"cents": 4700, "period": "day"}])] {
        let db = shop_with(limits);
        let clients = clients(&db, 6);
        for (day, isolation) in (20..).zip(Isolation::ALL) {
            clients.iter().for_each(|client| client.set_now(&format!("2027-01-{day} 12:00Z")));
            rush(&clients, isolation, 4, true, |_| of(2000));
            assert_eq!(standing_discount(&db, isolation), 4500, "{isolation}");
        }
        db.assert_sound();
    }
}

#[test]
fn a_rush_gets_one_use_for_each_card() {
    let db = shop_with(json!([{"uses": 1, "per": "card"}, {"cents": 50000, "period": "day"}]));
    let clients = clients(&db, 6);
    for isolation in Isolation::ALL {
        rush(&clients, isolation, 3, false, |n| by_card(&format!("{isolation} {}", n % 4)));
        assert_eq!(standing_discount(&db, isolation), 2000, "{isolation}");
    }
    assert_eq!(db.int("SELECT count(*) FROM loyalty._counters WHERE holder <> ''"), 12);
    db.assert_sound();
}

#[test]
fn a_rush_spends_a_balance_exactly() {
    let db = shop_with_balances();
    db.call("add_codes('gift', '{C}')");
    let clients = clients(&db, 6);
    for (code, isolation) in ["a", "b", "c"].into_iter().zip(Isolation::ALL) {
        rush(&clients, isolation, 3, true, |_| with_codes(400, &[code]));
        assert_eq!(standing_discount(&db, isolation), 1500, "{isolation}");
    }
    db.assert_sound();
}

#[test]
fn a_new_days_first_orders_do_not_wait_for_each_other() {
    // A 64th of the last budget is less than one discount.
    for (key, limit) in [("uses", 4), ("cents", 1_000_000), ("cents", 5000)] {
        let db = shop_with(json!([{key: limit, "period": "day"}, {"uses": 1, "per": "card"}]));
        let clients = clients(&db, 4);
        for (day, isolation) in (20..).zip(Isolation::ALL) {
            for (index, client) in clients.iter().enumerate() {
                client.set_now(&format!("2027-01-{day} 12:00Z"));
                client.begin(isolation);
                client.run("SET LOCAL lock_timeout = '5 s'");
                let id = format!("{day} {index}");
                assert_eq!(client.place(&id, &by_card(&id)), 1500, "{limit} {key}, {isolation}");
            }
            // Under SERIALIZABLE, reading the same absent rows can still fail a commit.
            let ending = if isolation == Isolation::Serializable { "ROLLBACK" } else { "COMMIT" };
            clients.iter().for_each(|client| client.run(ending));
        }
        db.assert_sound();
    }
}

#[test]
fn an_order_waits_for_the_last_use_and_gets_it_if_it_is_let_go() {
    for limit in [json!({"uses": 1, "period": "day"}), json!({"uses": 1, "per": "card"})] {
        let db = shop_with(json!([limit]));
        let other = &clients(&db, 1)[0];
        db.run("BEGIN");
        db.place("1", &by_card("a"));
        assert_eq!(db.blocks(other, &placing("2", &by_card("a")), "ROLLBACK").unwrap(), ["1500"]);
        db.call("cancel_order('2', 'k')");
        db.run("BEGIN");
        db.place("3", &by_card("a"));
        assert_eq!(db.blocks(other, &placing("4", &by_card("a")), "COMMIT").unwrap(), ["2000"]);
        db.assert_sound();
    }
}

#[test]
fn an_order_under_the_old_version_cannot_pass_a_lowered_daily_limit() {
    let db = shop_with(json!([{"uses": 1000, "period": "day"}]));
    let stale = &clients(&db, 1)[0];
    stale.begin(Isolation::RepeatableRead);
    assert_eq!(stale.discount(&of(2000)), 500);
    db.update_rule("r", json!({"limits": [{"uses": 1, "period": "day"}]}));
    assert_eq!(db.place("new", &of(2000)), 1500);
    assert!(stale.error(&placing("old", &of(2000))).is_serialization_failure());
    stale.run("ROLLBACK");
    db.assert_sound();
}
