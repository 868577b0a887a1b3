//! What was acknowledged survives a crash, and what was in doubt can be retried.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use loyalty_tests::shop::Shop;
use loyalty_tests::{Conn, SqlError, at_once, wait_until};

use crate::shop::{self, assert_same};

const CLIENTS: usize = 4;
const CRASHES: usize = 4;
const CALLS_BETWEEN_CRASHES: usize = 60;

/// Places an order, refunds part of it, buys points, cancels every other order, and starts again.
struct Client {
    number: usize,
    /// What each acknowledged call answered. The next one is in doubt after a crash.
    answers: Vec<String>,
}

impl Client {
    /// The call, and the view and condition of the one row that it makes.
    fn step(&self, index: usize) -> (String, String) {
        let (round, id) = (index / 4, format!("{}-{}", self.number, index / 4));
        // Clients share members, so the crash finds some of them waiting for a lock.
        let member = ["m1", "m2"][round % 2];
        let refund = |key| format!("refunds WHERE order_id = '{id}' AND key = '{key}'");
        match index % 4 {
            0 => (
                format!("place_order('{id}', shop.cart('{member}') || '{{\"redeem_points\": 3}}')"),
                format!("orders WHERE order_id = '{id}'"),
            ),
            1 => {
                (format!(r#"refund_order('{id}', 'a', '[{{"line_id": "a", "quantity": 1}}]')"#), refund("a"))
            }
            2 => (format!("buy_points('{member}', 1000, '{id}')"), format!("purchases WHERE key = '{id}'")),
            _ if round % 2 == 0 => (format!("cancel_order('{id}', 'rest')"), refund("rest")),
            _ => {
                (format!(r#"refund_order('{id}', 'b', '[{{"line_id": "b", "quantity": 1}}]')"#), refund("b"))
            }
        }
    }

    fn call(&self, conn: &Conn, index: usize) -> Result<String, SqlError> {
        conn.try_text(&format!("SELECT to_jsonb(r) - 'replayed' FROM loyalty.{} r", self.step(index).0))
    }

    fn call_next(&mut self, conn: &Conn) -> Result<(), SqlError> {
        self.call(conn, self.answers.len()).map(|answer| self.answers.push(answer))
    }

    fn assert_each_is_there_once(&self, conn: &Conn) {
        for (call, row) in (0..self.answers.len()).map(|index| self.step(index)) {
            assert_eq!(conn.int(&format!("SELECT count(*) FROM loyalty.{row}")), 1, "{call}");
        }
    }
}

#[test]
fn acknowledged_and_retried_calls_are_there_once_after_each_crash() {
    let server = shop::on_its_own_server();
    server.connect().run(
        r#"SELECT loyalty.configure_program('{"buy": {"price_per_1000": 1250}}');
           SELECT loyalty.update_price_rule('shipping', '{"usage_limit": 20}')"#,
    );
    let mut clients = Vec::from_iter((0..CLIENTS).map(|number| Client { number, answers: Vec::new() }));

    for _ in 0..CRASHES {
        let (unfinished, done) = (server.connect(), AtomicUsize::new(0));
        unfinished.run(
            "BEGIN; SELECT loyalty.place_order('unfinished', shop.cart('zoë', 'none') - 'shipping_cents')",
        );
        let connected = Vec::from_iter(clients.iter_mut().map(|client| (client, server.connect())));
        let errors = thread::scope(|scope| {
            scope.spawn(|| {
                wait_until("enough calls are made", || done.load(Ordering::Relaxed) >= CALLS_BETWEEN_CRASHES);
                server.crash();
            });
            at_once(connected, |_, (client, conn)| {
                loop {
                    match client.call_next(&conn) {
                        Ok(()) => done.fetch_add(1, Ordering::Relaxed),
                        Err(error) => return error,
                    };
                }
            })
        });
        assert!(errors.iter().all(SqlError::is_connection_failure), "{errors:?}");

        server.start();
        let conn = server.connect();
        conn.assert_sound();
        assert_eq!(conn.int("SELECT count(*) FROM loyalty.orders WHERE order_id = 'unfinished'"), 0);
        for client in &mut clients {
            client.assert_each_is_there_once(&conn);
            client.call_next(&conn).unwrap();
        }
    }

    let conn = server.connect();
    let before = shop::exact_contents(&conn, "default");
    for client in &clients {
        client.assert_each_is_there_once(&conn);
        for (index, first) in client.answers.iter().enumerate() {
            match client.call(&conn, index) {
                Ok(again) => assert_eq!(&again, first),
                Err(error) => _ = error.assert("23514", "cancelled"),
            }
        }
    }
    assert_same(&shop::exact_contents(&conn, "default"), &before);
    conn.assert_sound();
    assert!(conn.int("SELECT max(total_usage_count) FROM loyalty.price_rules WHERE name = 'shipping'") <= 20);
}

#[test]
fn a_prepared_order_keeps_its_use_of_a_code_through_a_crash() {
    let server = shop::on_its_own_server();
    server.connect().run(
        "BEGIN; SELECT loyalty.place_order('prepared', shop.cart('m1', 'leaked')); PREPARE TRANSACTION 'order'",
    );
    server.crash();
    server.start();

    let (conn, rival) = (server.connect(), server.connect());
    let rivals_code = "SELECT (codes[1]).reason FROM loyalty.place_order('rival', shop.cart('m2', 'leaked'))";
    thread::scope(|scope| {
        let waiting = scope.spawn(|| rival.text(rivals_code));
        conn.wait_until_blocked(&rival);
        conn.run("COMMIT PREPARED 'order'");
        assert_eq!(waiting.join().unwrap(), "usage_limit");
    });
    assert_eq!(conn.text("SELECT order_id FROM loyalty.rule_applications WHERE code = 'LEAKED'"), "prepared");
    conn.assert_sound();
}
