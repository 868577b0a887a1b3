//! A kept status is worked out in Rust for the calls, and in SQL for the view `balances`. Random histories in awkward
//! time zones compare both with the rule as the manual words it, at the instants where a status ends.

use loyalty_tests::shop::{Shop, With, cart, returning};
use loyalty_tests::{Rng, TestDb, at_once, json, jsonb};

/// Each history starts just before a month's end or a clock change.
const ZONES_AND_STARTS: [(&str, &str); 4] = [
    ("America/New_York", "2027-03-14 06:30Z"),
    ("CET", "2027-10-31 00:30Z"),
    ("Australia/Lord_Howe", "2027-12-31 12:30Z"),
    ("Asia/Tokyo", "2028-02-28 15:00Z"),
];
const TERMS: [(&str, i64); 6] = [
    ("rolling", 0),
    ("rolling", 1),
    ("rolling", 14),
    ("calendar_year", 0),
    ("calendar_year", 2),
    ("calendar_year", 12),
];

/// Status `n` needs `n` units' points, and adds `n` points to what `PROBE_CENTS` earn.
const UNIT_CENTS: i64 = 100;
const PROBE_CENTS: i64 = 10_000;
const STATUSES: i64 = 60;

#[test]
fn the_view_and_the_calls_follow_the_rule_wherever_a_status_ends() {
    let endings = at_once(ZONES_AND_STARTS.into_iter().zip(1..), |_, ((zone, start), seed)| {
        let history = History::new(zone, start, seed);
        TERMS.map(|(period, keep_months)| history.follow_to_the_end(period, keep_months))
    });
    for (index, terms) in TERMS.iter().enumerate() {
        assert!(endings.iter().map(|counts| counts[index]).sum::<usize>() >= 4, "{terms:?}: {endings:?}");
    }
}

struct History {
    db: TestDb,
    zone: &'static str,
    last_call_at: String,
}

impl History {
    /// Keeps its own books in the tables `placed` and `granted`.
    fn new(zone: &'static str, start: &str, seed: u64) -> Self {
        let (db, mut rng) = (TestDb::new(), Rng::with_seed(seed));
        db.set_now(start);
        let status =
            |n: i64| json!({"name": n.to_string(), "min_points": n * UNIT_CENTS, "earn_bonus_bp": n});
        db.configure(json!({
            "time_zone": zone,
            "earn": {"points": 1, "per_cents": 1},
            "status": Vec::from_iter((1..=STATUSES).map(status)),
        }));
        db.run(
            "SET timezone = 'Asia/Kathmandu';
             CREATE TABLE placed (id int, at timestamptz, points bigint);
             CREATE TABLE granted (status bigint, until timestamptz)",
        );
        for id in 0..14 {
            let order = jsonb(cart(&[(rng.i64(2..=4), UNIT_CENTS)]).with("member", "m"));
            db.run(&format!(
                "INSERT INTO placed SELECT {id}, loyalty._now(), points_earned FROM loyalty.place_order('{id}', {order})"
            ));
            let step =
                rng.choice(["0", "30 min", "1 hour", "1 day", "1 month", "47 days", "5 months"]).unwrap();
            db.set_now(&db.text(&format!("SELECT loyalty._now() + interval '{step}'")));
        }
        for id in (0..14).filter(|id| id % 3 == 1) {
            let undo = if rng.bool() {
                format!("cancel_order('{id}', 'k')")
            } else {
                format!("refund_order('{id}', 'k', {})", returning(&[(1, 1)]))
            };
            db.run(&format!(
                "UPDATE placed SET points = points - points_revoked FROM loyalty.{undo} WHERE id = {id}"
            ));
        }
        db.run(&format!(
            "INSERT INTO granted VALUES ({}, loyalty._now() + interval '{} days');
             SELECT loyalty.grant_status('m', status::text, until) FROM granted",
            rng.i64(1..20),
            rng.i64(1..500)
        ));
        db.assert_sound();
        Self { last_call_at: db.text("SELECT loyalty._now()"), db, zone }
    }

    /// Moves the clock to each `until` in turn, and gives how many statuses ended.
    fn follow_to_the_end(&self, period: &str, keep_months: i64) -> usize {
        let db = &self.db;
        db.set_now(&self.last_call_at);
        db.configure(json!({"status_terms": {"period": period, "keep_months": keep_months}}));
        let agreed = || self.agreed_status(period, keep_months);
        for endings in 0.. {
            let status = agreed();
            let until = db.text("SELECT until FROM loyalty.member_status('m')");
            if status == 0 {
                assert_eq!(until, "NULL");
                return endings;
            }
            let context = format!("{} {period} {keep_months} until {until}", self.zone);
            db.set_now(&db.text(&format!("SELECT timestamptz '{until}' - interval '1 us'")));
            assert_eq!(agreed(), status, "{context}");
            db.set_now(&until);
            assert!(agreed() < status, "{context}");
        }
        unreachable!()
    }

    /// The number of the present status, or 0, once every way of finding it has agreed.
    fn agreed_status(&self, period: &str, keep_months: i64) -> i64 {
        let zone = format!("':{}'", self.zone);
        let local = |instant: &str| format!("({instant} AT TIME ZONE {zone})");
        let points_at = |instant: &str| {
            let in_period = if period == "rolling" {
                format!("p.at > ({} - interval '12 months') AT TIME ZONE {zone}", local(instant))
            } else {
                format!("date_part('year', {}) = date_part('year', {})", local("p.at"), local(instant))
            };
            format!(
                "(SELECT coalesce(sum(p.points), 0) FROM placed p WHERE p.at <= {instant} AND {in_period})"
            )
        };
        let kept_from = if period == "rolling" {
            local("o.at")
        } else {
            format!("date_trunc('year', {}) + interval '1 year'", local("o.at"))
        };
        let (present, after_order) = (points_at("loyalty._now()"), points_at("o.at"));
        let probe = jsonb(cart(&[(1, PROBE_CENTS)]).with("member", "m"));
        let found = self.db.record(&format!(
            "SELECT greatest(
                        div({present}, {UNIT_CENTS}),
                        (SELECT div(max({after_order}), {UNIT_CENTS}) FROM placed o
                         WHERE o.points > 0
                           AND ({kept_from} + interval '{keep_months} months') AT TIME ZONE {zone} > loyalty._now()),
                        (SELECT status FROM granted WHERE until > loyalty._now())) AS expected,
                    (SELECT coalesce(status::bigint, 0) FROM loyalty.balances) AS in_view,
                    (SELECT points_earned - {PROBE_CENTS} FROM loyalty.price_cart({probe})) AS in_cart,
                    coalesce(s.status::bigint, 0) AS in_call, s.points = {present} AS has_points,
                    s = loyalty.member_status('m', loyalty._now()) AS same_at_now, loyalty._now() AS now
             FROM loyalty.member_status('m') s"
        ));
        let context = format!("{} {period} {keep_months}: {found}", self.zone);
        assert!(
            ["in_view", "in_cart", "in_call"].iter().all(|way| found[way] == found["expected"]),
            "{context}"
        );
        assert!(found["has_points"] == true && found["same_at_now"] == true, "{context}");
        found["expected"].as_i64().unwrap()
    }
}
