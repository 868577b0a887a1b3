//! What was acknowledged survives a crash, and what was in doubt can be retried.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use loyalty_tests::movements::assert_movements_add_up;
use loyalty_tests::shop::Shop;
use loyalty_tests::{Conn, SqlError, at_once, soak_factor, wait_until};

use crate::shop::{self, assert_same};

const CLIENTS: usize = 4;
const CRASHES: usize = 4;
const CALLS_BETWEEN_CRASHES: usize = 60;

/// Past the deadline of a reservation for one second, and before that of any other.
const LATER: &str = "SET LOCAL loyalty.now = '2027-03-01 12:01:00Z';";

/// What a call does when it is made again, after the rest of its order's life.
enum Repeat {
    AnswersAsBefore,
    Answers(&'static str),
    /// A released reservation's id is free.
    StartsAfresh,
}

struct Step {
    sql: String,
    /// The view and condition of the one row that is there once the call is made.
    row: String,
    repeat: Repeat,
}

impl Step {
    fn new(call: &str, row: &str) -> Self {
        let sql = format!("SELECT to_jsonb(r) - 'replayed' FROM (SELECT * FROM loyalty.{call}) r");
        Self { sql, row: row.to_owned(), repeat: Repeat::AnswersAsBefore }
    }

    fn later(self) -> Self {
        Self { sql: format!("{LATER} {}", self.sql), ..self }
    }

    fn on_repeat(self, repeat: Repeat) -> Self {
        Self { repeat, ..self }
    }
}

/// The calls about one order. Successive values of `kind` go through all the kinds of life.
fn life(kind: usize, id: &str, member: &str) -> Vec<Step> {
    let cart = format!(r#"shop.cart('{member}') || '{{"redeem_points": 3}}'"#);
    let (order, reservation) =
        (format!("orders WHERE order_id = '{id}'"), format!("reservations WHERE order_id = '{id}'"));
    let refund_row = |key: &str| format!("refunds WHERE order_id = '{id}' AND key = '{key}'");
    let refund = |key: &str, what: &str| {
        Step::new(&format!("refund_order('{id}', '{key}', {what})"), &refund_row(key))
    };
    let unit_back = |line: &str| refund(line, &format!(r#"'[{{"line_id": "{line}", "quantity": 1}}]'"#));
    let amount_back = refund("amount", r#"'[]', '{"amount_cents": 301}'"#);
    let place = Step::new(&format!("place_order('{id}', {cart})"), &order);
    let reserve = Step::new(&format!("reserve_order('{id}', {cart})"), &reservation);
    let amend = Step::new(
        &format!("amend_order('{id}', 'more', jsonb_set({cart}, '{{lines,0,quantity}}', '6'))"),
        &format!("{order} AND revision = 2"),
    );
    let buy =
        Step::new(&format!("buy_points('{member}', 1000, '{id}')"), &format!("purchases WHERE key = '{id}'"));
    let cancel = Step::new(&format!("cancel_order('{id}', 'rest')"), &refund_row("rest"));
    match kind % 6 {
        0 => vec![place, unit_back("a"), buy, cancel],
        1 => vec![reserve, Step::new(&format!("confirm_order('{id}')"), &order), amount_back, amend],
        2 => vec![
            reserve.on_repeat(Repeat::StartsAfresh),
            Step::new(&format!("release_order('{id}')"), &format!("{reservation} AND status = 'released'"))
                .on_repeat(Repeat::Answers(r#"{"release_order": false}"#)),
        ],
        3 => {
            // A guest's, so that no member's clock moves on. Nothing in it can run out before it is confirmed.
            let cart = "shop.cart(NULL, 'none') - 'shipping_cents'";
            vec![
                Step::new(&format!("reserve_order('{id}', {cart}, ttl => '1 s')"), &reservation),
                Step::new("expire_reservations()", &reservation)
                    .later()
                    .on_repeat(Repeat::Answers(r#"{"expire_reservations": 0}"#)),
                Step::new(&format!(r#"confirm_order('{id}', options => '{{"late": true}}')"#), &order)
                    .later(),
            ]
        }
        4 => vec![place, unit_back("a"), amend, buy, unit_back("b")],
        _ => {
            let discounts = r#"[{"rule": "mailing", "code": "once", "amount_cents": 200}]"#;
            let import =
                format!("import_order('{id}', shop.cart('{member}', 'once'), '2026-06-01Z', '{discounts}')");
            vec![Step::new(&import, &order), amount_back, unit_back("b")]
        }
    }
}

/// Takes one order after another through its life.
#[derive(Default)]
struct Client {
    number: usize,
    lives_begun: usize,
    steps: Vec<Step>,
    /// What each acknowledged call answered. The next one is in doubt after a crash.
    answers: Vec<String>,
}

impl Client {
    fn is_between_lives(&self) -> bool {
        self.answers.len() == self.steps.len()
    }

    fn call_next(&mut self, conn: &Conn) -> Result<(), SqlError> {
        if self.is_between_lives() {
            // Clients share members, so the crash finds some of them waiting for a lock.
            let (round, member) = (self.lives_begun, ["m1", "m2"][self.lives_begun % 2]);
            self.steps.extend(life(self.number + round, &format!("{}-{round}", self.number), member));
            self.lives_begun += 1;
        }
        conn.try_text(&self.steps[self.answers.len()].sql).map(|answer| self.answers.push(answer))
    }

    fn assert_each_is_there_once(&self, conn: &Conn) {
        for Step { sql, row, .. } in &self.steps[..self.answers.len()] {
            assert_eq!(conn.int(&format!("SELECT count(*) FROM loyalty.{row}")), 1, "{sql}");
        }
    }

    fn repeat_each(&self, conn: &Conn) {
        for (Step { sql, repeat, .. }, first) in self.steps.iter().zip(&self.answers) {
            let expected = match repeat {
                Repeat::AnswersAsBefore => first.as_str(),
                Repeat::Answers(answer) => answer,
                Repeat::StartsAfresh => continue,
            };
            match conn.try_text(sql) {
                Ok(again) => assert_eq!(again, expected, "{sql}"),
                Err(error) => _ = error.assert("23514", "cancelled"),
            }
        }
    }
}

/// Only the code `ONCE` is past its limit, by the imports.
fn assert_sound_and_within_limits(conn: &Conn) {
    conn.assert_sound();
    assert_movements_add_up(conn);
    let shipping =
        "SELECT max(total_usage_count + reserved_count) FROM loyalty.price_rules WHERE name = 'shipping'";
    assert!(conn.int(shipping) <= 20);
    assert!(conn.int("SELECT usage_count FROM loyalty.codes WHERE code = 'SHARED'") <= 6);
    assert_eq!(
        conn.int("SELECT usage_count FROM loyalty.codes WHERE code = 'ONCE'"),
        1 + conn.int("SELECT count(*) FROM loyalty.orders WHERE is_imported AND order_id ~ '^[0-9]'")
    );
}

#[test]
fn acknowledged_and_retried_calls_are_there_once_after_each_crash() {
    let server = shop::on_its_own_server();
    server.connect().run(
        r#"SELECT loyalty.configure_program('{"buy": {"price_per_1000": 1250}}');
           SELECT loyalty.update_price_rule('shipping', '{"usage_limit": 20}');
           SELECT loyalty.update_price_rule('3 für 2', '{"usage_limit": 100000}')"#,
    );
    let mut clients = Vec::from_iter((0..CLIENTS).map(|number| Client { number, ..Client::default() }));

    for _ in 0..CRASHES * soak_factor() {
        let (unfinished, done) = (server.connect(), AtomicUsize::new(0));
        unfinished.run(
            "BEGIN; SELECT loyalty.place_order('unfinished', shop.cart('zoë', 'none') - 'shipping_cents');
             SELECT loyalty.reserve_order('unfinished too', shop.cart('zoë', 'none') - 'shipping_cents')",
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
        assert_sound_and_within_limits(&conn);
        assert_eq!(conn.int("SELECT count(*) FROM loyalty.orders WHERE order_id = 'unfinished'"), 0);
        assert_eq!(
            conn.int("SELECT count(*) FROM loyalty.reservations WHERE order_id = 'unfinished too'"),
            0
        );
        for client in &mut clients {
            client.assert_each_is_there_once(&conn);
            client.call_next(&conn).unwrap();
        }
    }

    let conn = server.connect();
    for client in &mut clients {
        while !client.is_between_lives() {
            client.call_next(&conn).unwrap();
        }
    }
    let before = shop::exact_contents(&conn, "default");
    for client in &clients {
        client.assert_each_is_there_once(&conn);
        client.repeat_each(&conn);
    }
    assert_same(&shop::exact_contents(&conn, "default"), &before);
    assert_sound_and_within_limits(&conn);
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
