//! `place_order` on Citus, against a server that has not loaded it. Each call is prepared, has its arguments as text,
//! and is a transaction and a round trip. All the servers share one machine, so no figure has a network in it.

use std::cell::Cell;
use std::time::Instant;

use loyalty_tests::postgres::Statement;
use loyalty_tests::{Citus, Conn, pg_config, quote, wait_until};

use crate::measure::{in_turn, processor_time};
use crate::report::{Figure, Report, Target};
use crate::server::settle;
use crate::workload::{CARTS, standard};

const ROUNDS: usize = 21;
const ORDERS: usize = 200;
const FIRST_ORDERS: usize = 2_000;

/// Citus routes a statement that is nothing but a call. The extension routes any other.
const BARE_CALL: &str = "SELECT loyalty.place_order($1, $2::text::jsonb, program => $3)";
const CALL_IN_FROM: &str = "SELECT * FROM loyalty.place_order($1, $2::text::jsonb, program => $3)";

pub fn run(report: &mut Report) {
    if !pg_config("--pkglibdir").join("citus.so").exists() {
        eprintln!("error: the suite cluster needs Citus: set PG_CONFIG to a PostgreSQL that has it");
        std::process::exit(1);
    }
    let db = standard(1_000);
    let carts = db.rows("SELECT cart FROM workload.carts ORDER BY id");
    let citus = Citus::new();
    let coordinator = citus.coordinator.connect();
    coordinator.run("SELECT loyalty.distribute()");
    for rule in db.rows("SELECT format('%L, %L', name, definition) FROM workload.rules ORDER BY id") {
        coordinator.run(&format!("SELECT loyalty.create_price_rule({rule})"));
    }
    let [home, _] = citus.home_and_other(&coordinator, "default");
    let nodes = Vec::from_iter(citus.nodes().map(|node| node.connect()));
    nodes.iter().for_each(|node| copy_settings(&db, node));

    // Both sides place the same carts under the same ids.
    let (plain_orders, cluster_orders) = (Orders::of(&carts), Orders::of(&carts));
    Till::new(db.connect(), CALL_IN_FROM, &plain_orders).place(FIRST_ORDERS);
    Till::new(home.connect(), CALL_IN_FROM, &cluster_orders).place(FIRST_ORDERS);
    let servers = Vec::from_iter(nodes.iter().chain([&*db]));
    // Waiting for the disk hides much of the work, so the later rows leave that wait out on every server.
    for (synchronous_commit, label) in [("on", ""), ("off", ", `synchronous_commit = off`")] {
        servers.iter().for_each(|server| set_synchronous_commit(server, synchronous_commit));
        for (place, node, call, most) in [
            ("on the program's worker", home, CALL_IN_FROM, 1.2),
            ("through the coordinator", &citus.coordinator, BARE_CALL, 2.0),
            ("in `FROM`, through the coordinator", &citus.coordinator, CALL_IN_FROM, 2.0),
        ] {
            servers.iter().for_each(|server| settle(server));
            let tills = [
                Till::new(node.connect(), call, &cluster_orders),
                Till::new(db.connect(), call, &plain_orders),
            ];
            let [measured, against] = in_turn(ROUNDS, tills, |till, _| till.time_per_order());
            let work = format!("`place_order` {place}{label}, against a plain server");
            report.ratio(&work, measured, against, Target::AtMost(most));
        }
    }
    let discounts = "SELECT count(*), sum(discount_cents) FROM loyalty.orders";
    assert_eq!(
        coordinator.text(discounts),
        db.text(discounts),
        "the cluster's orders and the plain server's"
    );

    for (whose, node) in [("a worker's", home), ("the coordinator's", &citus.coordinator)] {
        let till = Till::new(node.connect(), CALL_IN_FROM, &cluster_orders);
        let [time] = in_turn(ROUNDS, [till], |till, _| till.processor_time_per_order());
        report.figure(&format!("{whose} own processor time for an order that is sent to it"), time, None);
    }
    set_synchronous_commit(&db, "on");
}

/// Gives the node what `ALTER SYSTEM` has set on the plain server.
fn copy_settings(plain: &Conn, node: &Conn) {
    let statements = plain.rows(
        "SELECT format('ALTER SYSTEM SET %I = %L', name, setting) FROM pg_file_settings
         WHERE sourcefile LIKE '%/postgresql.auto.conf'",
    );
    statements.iter().for_each(|statement| node.run(statement));
    node.run("SELECT pg_reload_conf()");
}

fn set_synchronous_commit(server: &Conn, value: &str) {
    server.run(&format!("ALTER SYSTEM SET synchronous_commit = {}", quote(value)));
    server.run("SELECT pg_reload_conf()");
    wait_until("the server has the setting", || server.text("SHOW synchronous_commit") == value);
}

/// The orders of one database.
struct Orders<'a> {
    carts: &'a [String],
    placed: Cell<usize>,
}

impl<'a> Orders<'a> {
    fn of(carts: &'a [String]) -> Self {
        Self { carts, placed: Cell::new(0) }
    }
}

struct Till<'a> {
    conn: Conn,
    statement: Statement,
    orders: &'a Orders<'a>,
}

impl<'a> Till<'a> {
    fn new(conn: Conn, call: &str, orders: &'a Orders<'a>) -> Self {
        let statement = conn.client().prepare(call).expect("the call is valid");
        let till = Self { conn, statement, orders };
        // The first calls fill the caches, and settle the plans.
        till.place(20);
        till
    }

    fn time_per_order(&self) -> Figure {
        let started = Instant::now();
        self.place(ORDERS);
        Figure::time(started.elapsed()).per(ORDERS)
    }

    fn processor_time_per_order(&self) -> Figure {
        processor_time(self.conn.pid(), || self.place(ORDERS)).per(ORDERS)
    }

    fn place(&self, count: usize) {
        for _ in 0..count {
            let number = self.orders.placed.replace(self.orders.placed.get() + 1);
            let (order_id, cart) = (format!("order-{number}"), &self.orders.carts[number % CARTS]);
            self.conn
                .client()
                .query_one(&self.statement, &[&order_id, cart, &"default"])
                .expect("the call succeeds");
        }
    }
}
