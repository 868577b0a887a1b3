//! Places or reserves the workload's carts as orders, through either engine.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use loyalty_tests::TestDb;
use loyalty_tests::postgres::Statement;

use crate::crowd::{self, CLIENTS};
use crate::measure::time;
use crate::report::Figure;
use crate::server::settle;
use crate::workload::{CARTS, Engine, SITE_WIDE_RULE};

pub const ROUNDS: usize = 5;

/// Never reached, but enforced on every order.
pub const USAGE_LIMIT: usize = 1_000_000;

/// The orders that a shop has when it opens.
pub const FIRST_ORDERS: usize = 1_000;

const WORK_BEFORE_COMMIT: &str = "5 ms";

/// A call on a cart or its order. The baseline cannot reserve or confirm.
#[derive(Clone, Copy)]
pub enum Call {
    Quote,
    Place,
    Reserve,
    Confirm,
}

pub struct Shop<'a> {
    db: &'a TestDb,
    engine: Engine,
    /// Order `n` is cart `n % CARTS + 1`, so both engines place the same carts under the same ids.
    next_order: AtomicUsize,
}

impl<'a> Shop<'a> {
    /// Starts with some orders, since plans made for empty tables would be no real shop's.
    pub fn open(db: &'a TestDb, engine: Engine) -> Self {
        let shop = Self { db, engine, next_order: AtomicUsize::new(0) };
        db.run(&shop.place_batch(FIRST_ORDERS));
        settle(db);
        shop
    }

    pub fn with_usage_limit(self, limit: usize) -> Self {
        self.db.run(&match self.engine {
            Engine::Loyalty => format!(
                "SELECT loyalty.update_price_rule('{SITE_WIDE_RULE}', '{{\"usage_limit\": {limit}}}')"
            ),
            Engine::Baseline => {
                format!("UPDATE baseline.price_rules SET usage_limit = {limit} WHERE id = 1")
            }
        });
        self
    }

    /// A statement that places the next `orders` orders.
    pub fn place_batch(&self, orders: usize) -> String {
        let first = self.next_order.fetch_add(orders, Ordering::Relaxed);
        format!(
            "SELECT sum({}) FROM (SELECT generate_series({first}, {}) AS n) numbers",
            self.discount_from(Call::Place, "n"),
            first + orders - 1
        )
    }

    /// The same, with a commit after every so many.
    pub fn place_committing(&self, orders: usize, every: usize) -> String {
        let first = self.next_order.fetch_add(orders, Ordering::Relaxed);
        format!(
            "DO $$ BEGIN FOR n IN {first}..{} LOOP
                 PERFORM {};
                 IF n % {every} = 0 THEN COMMIT; END IF;
             END LOOP; END $$",
            first + orders - 1,
            self.discount_from(Call::Place, "n")
        )
    }

    pub fn time_in_one_transaction(&self, orders: usize) -> Figure {
        settle(self.db);
        time(self.db, &self.place_batch(orders))
    }

    /// One client, who makes these calls for each order. Every call is a transaction and a round trip.
    pub fn time_per_checkout(&self, calls: &[Call]) -> Figure {
        const ORDERS: usize = 500;
        settle(self.db);
        let statements = self.warm_up(calls);
        let started = Instant::now();
        for _ in 0..ORDERS {
            self.check_out_next(&statements);
        }
        Figure::time(started.elapsed()).per(ORDERS)
    }

    /// The orders a second of many clients, each of which has other work to do before it commits.
    pub fn crowd_rate(&self, call: Call) -> Figure {
        crowd::rate(self.db, &self.prepare_crowd(call))
    }

    /// Settles the server, and gives the script for one run of those clients.
    pub fn prepare_crowd(&self, call: Call) -> String {
        const MOST_ORDERS: usize = 101_000;
        settle(self.db);
        let first = self.next_order.fetch_add(MOST_ORDERS, Ordering::Relaxed);
        format!(
            "\\set made :made + 1
             \\set n {first} + :made * {CLIENTS} + :client_id
             BEGIN;
             SELECT {};
             \\sleep {WORK_BEFORE_COMMIT}
             COMMIT;",
            self.discount_from(call, "CAST(:n AS int)")
        )
    }

    /// Prepares a statement for each call, and runs them until the server has settled on their plans.
    fn warm_up(&self, calls: &[Call]) -> Vec<Statement> {
        let prepare = |&call| {
            let sql = format!("SELECT {}", self.discount_from(call, "$1::int"));
            self.db.client().prepare(&sql).expect("the checkout's statement is valid")
        };
        let statements = Vec::from_iter(calls.iter().map(prepare));
        for _ in 0..10 {
            self.check_out_next(&statements);
        }
        statements
    }

    fn check_out_next(&self, statements: &[Statement]) {
        let order = i32::try_from(self.next_order.fetch_add(1, Ordering::Relaxed)).expect("a run is short");
        for statement in statements {
            let row = self.db.client().query_one(statement, &[&order]).expect("the call succeeds");
            assert!(row.get::<_, i64>(0) > 0, "order {order} got no discount");
        }
    }

    /// An expression that makes the call for the order numbered by the expression `number`.
    fn discount_from(&self, call: Call, number: &str) -> String {
        let order_id = format!("'order-' || {number}");
        let cart = format!("(SELECT cart FROM workload.carts WHERE id = {number} % {CARTS} + 1)");
        let call = match call {
            Call::Quote => format!("price_cart({cart})"),
            Call::Place => format!("place_order({order_id}, {cart})"),
            Call::Reserve => format!("reserve_order({order_id}, {cart})"),
            Call::Confirm => format!("confirm_order({order_id})"),
        };
        match self.engine {
            Engine::Loyalty => format!("(loyalty.{call}).discount_cents"),
            Engine::Baseline => format!("baseline.{call}"),
        }
    }
}
