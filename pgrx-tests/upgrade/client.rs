//! A connection that checks out in every way that a shop can, and knows what each answer must be.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use loyalty_tests::release::CLOCK;
use loyalty_tests::{Cluster, Conn, wait_until};

const ORDERS_A_ROUND: i64 = 4;
const ORDER_CENTS: i64 = 9400;
const REFUND_CENTS: i64 = 4700;
/// An order redeems 100 points and earns 94. A refund undoes half of each.
const ORDER_POINTS: i64 = -6;
const REFUND_POINTS: i64 = 3;
const GIFT_POINTS: i64 = 400;

const DEADLOCK: &str = "40P01";
/// The old library gets this when it counts a use after the update has changed the counters' key.
pub const OLD_KEY_IS_GONE: &str = "42P10";

pub struct Client {
    pub conn: Conn,
    member: String,
    rounds: i64,
}

impl Client {
    /// It loads no library until its first round.
    pub fn new(server: &Cluster, member: &str) -> Self {
        let conn = server.login("postgres", "till");
        conn.run("SET plan_cache_mode = force_generic_plan");
        Self { conn, member: member.to_owned(), rounds: 0 }
    }

    pub fn round(&mut self) {
        let (member, round) = (&self.member, self.rounds);
        let id = format!("{member} {round}");
        let place = |id: &str, member: &str| {
            format!(
                "SELECT total_cents, points_earned, replayed
                     FROM loyalty.place_order({id}, shop.cart({member}), program => 'live')"
            )
        };
        let direct = |id: &str| place(&format!("'{id}'"), &format!("'{member}'"));
        if round == 0 {
            self.conn.run(&format!(
                "PREPARE place AS {};
                 PREPARE balance AS SELECT available FROM loyalty.balances WHERE program = 'live' AND member = $1",
                place("$1", "$2")
            ));
        }

        let gift = format!("loyalty.earn_points('{member}', {GIFT_POINTS}, '{id}', program => 'live')");
        self.expect(&format!("SELECT replayed FROM loyalty.require({gift})"), "f");
        for sql in [
            direct(&id),
            format!(
                "SELECT total_cents, points_earned, replayed FROM shop.check_out('{id} wrapped', '{member}')"
            ),
            format!("EXECUTE place('{id} prepared', '{member}')"),
        ] {
            self.expect(&sql, &format!("{ORDER_CENTS}|94|f"));
        }
        let sale =
            format!("INSERT INTO shop.sales VALUES ('{id} sale', shop.cart('{member}')) RETURNING total");
        self.expect(&sale, &ORDER_CENTS.to_string());

        // The other library may have placed the last round's order.
        let earlier = format!("{member} {}", (round - 1).max(0));
        self.expect(&direct(&earlier), &format!("{ORDER_CENTS}|94|t"));
        let refunded = if round == 0 { format!("{id} sale") } else { earlier };
        let refund = format!(
            r#"SELECT refund_cents, points_returned, points_revoked, replayed
               FROM loyalty.refund_order('{refunded}', 'return', '[{{"line_id": 1, "quantity": 1}}]', program => 'live')"#
        );
        self.expect(&refund, &format!("{REFUND_CENTS}|50|47|f"));
        self.expect(&refund, &format!("{REFUND_CENTS}|50|47|t"));

        self.rounds += 1;
        self.expect(&format!("EXECUTE balance('{}')", self.member), &self.points().to_string());
        self.expect(&self.takings_query(), &self.takings());
    }

    /// A statement that meets the update may fail whole. Its repeat must then answer as a first try does.
    #[track_caller]
    fn expect(&self, sql: &str, expected: &str) {
        let found = match self.conn.try_text(sql) {
            Err(error) if [DEADLOCK, OLD_KEY_IS_GONE].contains(&error.code.as_str()) => {
                self.conn.try_text(sql)
            }
            result => result,
        };
        assert_eq!(found.as_deref(), Ok(expected), "from: {sql}");
    }

    fn points(&self) -> i64 {
        self.rounds * (GIFT_POINTS + ORDERS_A_ROUND * ORDER_POINTS + REFUND_POINTS)
    }

    fn takings_query(&self) -> String {
        format!("SELECT orders, cents FROM shop.takings WHERE member = '{}'", self.member)
    }

    fn takings(&self) -> String {
        let orders = self.rounds * ORDERS_A_ROUND;
        format!("{orders}|{}", orders * ORDER_CENTS - self.rounds * REFUND_CENTS)
    }
}

/// Every client checks out without a pause while `work` runs, and once more after it.
pub fn while_busy(clients: &mut [Client], work: impl FnOnce() + Send) {
    let is_over = AtomicBool::new(false);
    thread::scope(|scope| {
        for client in clients {
            scope.spawn(|| {
                while !is_over.load(Ordering::Relaxed) {
                    client.round();
                }
                client.round();
            });
        }
        let outcome = scope.spawn(work).join();
        is_over.store(true, Ordering::Relaxed);
        outcome.unwrap();
    });
}

pub fn wait_for_more_sales(conn: &Conn) {
    let sales = || conn.int("SELECT count(*) FROM shop.sales");
    let goal = sales() + 12;
    wait_until("the clients have made more sales", || sales() >= goal);
}

/// The database holds what these clients were told, once, and nothing else of theirs.
pub fn assert_nothing_is_lost<'a>(server: &Cluster, clients: impl IntoIterator<Item = &'a Client>) {
    let (conn, mut rounds) = (server.connect(), 0);
    for client in clients {
        assert_eq!(conn.text(&client.takings_query()), client.takings());
        assert_eq!(
            conn.int(&format!("SELECT loyalty.balance('{}', program => 'live')", client.member)),
            client.points()
        );
        rounds += client.rounds;
    }
    for (count, expected) in [
        ("count(*) FROM shop.sales", 1),
        ("count(*) FROM loyalty.refunds WHERE program = 'live'", 1),
        ("count(*) FROM loyalty.orders WHERE program = 'live'", ORDERS_A_ROUND),
        (
            "total_usage_count FROM loyalty.price_rules WHERE program = 'live' AND name = 'limited'",
            ORDERS_A_ROUND,
        ),
        ("usage_count FROM loyalty.codes WHERE program = 'live' AND code = 'SHARED'", ORDERS_A_ROUND),
    ] {
        assert_eq!(conn.int(&format!("SELECT {count}")), rounds * expected, "{count}");
    }
    assert_eq!(conn.rows("SELECT * FROM loyalty.verify('live')"), [""; 0]);
    conn.set_now(CLOCK);
    assert_eq!(
        conn.rows("SELECT * FROM loyalty.verify() UNION ALL SELECT * FROM loyalty.verify('outlet')"),
        [""; 0]
    );
}
