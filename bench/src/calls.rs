//! Calls as an application makes them: one prepared call in a transaction, with its arguments as text, while other
//! connections commit.
//!
//! A figure is the backend's processor time, less the *floor*: that of a statement which only receives the arguments.

use std::cell::Cell;

use loyalty_tests::postgres::types::ToSql;
use loyalty_tests::{Conn, TestDb};

use crate::measure::{in_turn, processor_time};
use crate::points;
use crate::report::{Figure, Report, Target};
use crate::server::settle;
use crate::shop::Shop;
use crate::workload::{CARTS, Engine, standard};

const ROUNDS: usize = 15;
const CALLS: usize = 400;

/// Gives the arguments of call number `n`.
pub type Arguments<'a> = &'a dyn Fn(usize) -> Vec<String>;

pub fn run(report: &mut Report) {
    let db = standard(1_000);
    for engine in Engine::BOTH {
        db.run(&Shop::open(&db, engine).place_batch(9_000));
    }
    settle(&db);
    let carts = db.rows("SELECT cart FROM workload.carts ORDER BY id");
    let cart = |n: usize| carts[n % CARTS].clone();

    let sides = [
        "(loyalty.price_cart($1::text::jsonb)).discount_cents",
        "(baseline.price_cart($1::text::jsonb)).discount_cents",
        "$1::text::jsonb IS NULL",
    ];
    compare(report, &db, "`price_cart`", sides, &|n| vec![cart(n)], Target::FasterBy(7.0));

    let sides = [
        "(loyalty.place_order($1, $2::text::jsonb)).discount_cents",
        "baseline.place_order($1, $2::text::jsonb)",
        "$1::text IS NULL OR $2::text::jsonb IS NULL",
    ];
    compare(
        report,
        &db,
        "`place_order`",
        sides,
        &|n| vec![format!("call-{n}"), cart(n)],
        Target::FasterBy(2.5),
    );

    purchases(report);
}

fn purchases(report: &mut Report) {
    const BUYERS: usize = 10_000;
    let db = points::program();
    for engine in Engine::BOTH {
        db.run(&format!(
            "SELECT count({}.buy_points('member-' || n, 5000, 'first')) FROM generate_series(0, {BUYERS}) n",
            engine.schema()
        ));
    }
    settle(&db);
    let sides = [
        "(loyalty.buy_points($1, $2::text::bigint, $3)).reason",
        "baseline.buy_points($1, $2::text::bigint, $3)",
        "$1::text IS NULL OR $2::text::bigint IS NULL OR $3::text IS NULL",
    ];
    let purchase = |n: usize| {
        vec![format!("member-{}", n % BUYERS), (1000 * (1 + n % 30)).to_string(), format!("key-{n}")]
    };
    compare(report, &db, "`buy_points`", sides, &purchase, Target::FasterBy(0.67));
}

/// `sides` are three expressions of the same parameters: the extension's call, the baseline's, and the floor.
pub fn compare(
    report: &mut Report,
    db: &TestDb,
    work: &str,
    sides: [&str; 3],
    arguments: Arguments,
    target: Target,
) {
    let applications = sides.map(|expression: &str| Application::connect(db, expression, arguments));
    let [ours, theirs, floor] = in_turn(ROUNDS, applications.each_ref(), |side, _| side.time_per_call());
    let work = format!("{work}, per call, above a floor of {floor}, against the baseline");
    report.ratio(&work, ours.less(floor), theirs.less(floor), target);
}

/// A connection that makes one kind of call.
pub struct Application<'a> {
    conn: Conn,
    /// Commits before each call, so that no two calls have the same snapshot.
    neighbour: &'a Conn,
    statement: loyalty_tests::postgres::Statement,
    arguments: Arguments<'a>,
    next_call: Cell<usize>,
}

impl<'a> Application<'a> {
    pub fn connect(db: &'a TestDb, expression: &str, arguments: Arguments<'a>) -> Self {
        let conn = db.connect();
        // A flush of the log costs every side the same, and its cost is the disk's.
        conn.run("SET synchronous_commit = off");
        let statement = conn.client().prepare(&format!("SELECT {expression}")).expect("the call is valid");
        let application = Self { conn, neighbour: db, statement, arguments, next_call: Cell::new(0) };
        // The first calls fill the caches, and settle the plans.
        application.make_calls();
        application
    }

    pub fn time_per_call(&self) -> Figure {
        processor_time(self.conn.pid(), || self.make_calls()).per(CALLS)
    }

    fn make_calls(&self) {
        for _ in 0..CALLS {
            self.neighbour.run("SELECT pg_current_xact_id()");
            let arguments = (self.arguments)(self.next_call.replace(self.next_call.get() + 1));
            let parameters = Vec::from_iter(arguments.iter().map(|text| text as &(dyn ToSql + Sync)));
            self.conn.client().query_one(&self.statement, &parameters).expect("the call succeeds");
        }
    }
}
