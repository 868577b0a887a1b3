//! Issued codes: many clients that issue them, the quotes beside those, and a member's among a million.

use std::thread;
use std::time::{Duration, Instant};

use loyalty_tests::TestDb;

use crate::crowd::{self, CLIENTS};
use crate::measure::{in_turn, time};
use crate::report::{Figure, Report, Target};
use crate::server::settle;
use crate::workload::{Engine, price_all, standard};

const MEMBERS: usize = 4_000;
const ROUNDS: usize = 9;

const EARN: &str = "earn_points(member, 10, key)";
const ISSUE: &str = "issue_code('welcome', member, key)";
const REWARD: &str = "issue_code('reward', member, key)";

pub fn run(report: &mut Report) {
    issuing(report);
    listing(report);
}

fn issuing(report: &mut Report) {
    let db = standard(1_000);
    db.run(&format!(
        r#"SELECT loyalty.create_price_rule('welcome', '{{"kind": "fixed_off", "amount_cents": 100, "issue": {{}}}}'),
                  loyalty.create_price_rule('reward',
                    '{{"kind": "fixed_off", "amount_cents": 100, "issue": {{"points": 10, "valid_days": 30}}}}');
           SELECT count(loyalty.earn_points('m' || n, 1000000, 'first')), count(loyalty.issue_code('reward', 'm' || n, 'first'))
           FROM generate_series(0, {MEMBERS}) n"#
    ));
    let mut run = 0;
    let mut quotes = Vec::new();
    let [earning, issuing, rewarding] = in_turn(ROUNDS, [EARN, ISSUE, REWARD], |&call, _| {
        run += 1;
        settle(&db);
        thread::scope(|scope| {
            let crowd = scope.spawn(|| crowd_rate(&db, call, run));
            thread::sleep(Duration::from_secs(1));
            quotes.push((call, time_per_quote(&db)));
            crowd.join().expect("the clients finish")
        })
    });
    let quotes_beside = |wanted| {
        Figure::median(quotes.iter().filter(|(call, _)| *call == wanted).map(|(_, quote)| *quote).collect())
    };
    for (what, call, rate) in [("codes", ISSUE, issuing), ("rewards", REWARD, rewarding)] {
        let work = format!("16 clients that issue {what} for different members, against `earn_points`");
        report.ratio(&work, rate, earning, Target::AtLeast(0.8));
        // "No slower" needs a margin: two runs of the same side differ by about this much.
        let work = "`price_cart` beside those clients, against beside `earn_points`";
        report.ratio(work, quotes_beside(call), quotes_beside(EARN), Target::AtMost(1.1));
    }
}

/// Quotes for a second and a half, in batches. The median would hide a stall, so this is the mean.
fn time_per_quote(db: &TestDb) -> Figure {
    const BATCH: usize = 200;
    let (started, mut quoted) = (Instant::now(), 0);
    while started.elapsed() < Duration::from_millis(1500) {
        db.text(&price_all(Engine::Loyalty, &format!("workload.carts WHERE id <= {BATCH}")));
        quoted += BATCH;
    }
    Figure::time(started.elapsed()).per(quoted)
}

/// The calls a second of clients that each have members of their own, and 5 ms of other work before they commit, as
/// the clients that place orders have.
fn crowd_rate(db: &TestDb, call: &str, run: usize) -> Figure {
    let script = format!(
        "\\set made :made + 1
         \\set n :made * {CLIENTS} + :client_id
         BEGIN;
         SELECT 1 / (loyalty.{call}).accepted::int
         FROM (SELECT 'm' || CAST(:n AS int) % {MEMBERS}, '{run}-' || CAST(:n AS int)) request (member, key);
         \\sleep 5 ms
         COMMIT;"
    );
    crowd::rate(db, &script)
}

/// Each member has two codes. Only those of the 50 members who are asked for are issued: the rest are inserted as rows,
/// which is many times quicker.
fn listing(report: &mut Report) {
    const CALLS: usize = 2_000;
    let databases = [1_000_000, 100].map(|count| {
        let db = TestDb::new();
        db.run(&format!(
            r#"SELECT loyalty.create_price_rule('welcome', '{{"kind": "fixed_off", "amount_cents": 100, "issue": {{}}}}');
               INSERT INTO loyalty._codes (program, code, counter, family, usage_limit, created_at, member)
               SELECT 'default', 'C' || lpad(n::text, 13, '0'), nextval('loyalty._code_counters'), 1, 1, now(), 'm' || n / 2
               FROM generate_series(100, {count} - 1) n;
               SELECT count(loyalty.issue_code('welcome', 'm' || n / 2, n::text)) FROM generate_series(0, 99) n"#
        ));
        settle(&db);
        db
    });
    let sql =
        format!("SELECT count(*) FROM generate_series(1, {CALLS}) n, loyalty.member_codes('m' || n % 50)");
    let [many, few] = in_turn(11, databases, |db, round| {
        if round == 0 {
            assert_eq!(db.int(&sql) as usize, 2 * CALLS);
        }
        time(db, &sql).per(CALLS)
    });
    report.ratio("`member_codes` among 1,000,000 codes, against 100", many, few, Target::AtMost(1.5));
}
