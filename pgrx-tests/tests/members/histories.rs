//! Random histories, in which members are merged and erased between their calls.

use loyalty_tests::shop::{Shop, With, cart};
use loyalty_tests::{Conn, Rng, json, jsonb};

use crate::shop::{self, NO_ROWS};

const MEMBERS: [&str; 6] = ["a", "b", "c", "d", "e", "f"];

/// A call that has a key to undo, or an order's id.
struct Earlier {
    member: &'static str,
    step: usize,
    /// The random number that chose the kind of call.
    choice: u32,
}

fn random_call(rng: &mut Rng, step: usize, earlier: &mut Vec<Earlier>) -> String {
    let (member, other) = (MEMBERS[rng.usize(..6)], MEMBERS[rng.usize(..6)]);
    let (points, choice) = (rng.i64(1..400), rng.u32(..100));
    let order = |rng: &mut Rng, member: &str| {
        jsonb(
            cart(&[(rng.i64(2..6), 5000)])
                .with("member", member)
                .with("redeem_points", rng.i64(0..2) * points / 4),
        )
    };
    if choice < 43 || earlier.is_empty() {
        earlier.push(Earlier { member, step, choice });
        return match choice {
            0..20 => format!("place_order('{step}', {})", order(rng, member)),
            20..28 => format!("earn_points('{member}', {points}, '{step}')"),
            28..34 => format!("buy_points('{member}', 1000, '{step}')"),
            _ => format!("redeem_points('{member}', {}, '{step}')", points),
        };
    }
    let Earlier { member: first, step: key, choice: kind } = earlier[rng.usize(..earlier.len())];
    let (is_order, is_purchase) = (kind < 20, (28..34).contains(&kind));
    match choice {
        43..49 if step > 25 => format!("merge_members('{member}', '{other}', '{step}')"),
        43..49 => format!("earn_points('{member}', 500, '{step}')"),
        49..50 => format!("erase_member('{member}')"),
        50..54 => format!("adjust_points('{member}', -{points}, '{step}', '')"),
        54..75 if is_order => format!("amend_order('{key}', '{step}', {})", order(rng, first)),
        _ if is_order => {
            format!("refund_order('{key}', '{step}', {})", jsonb(json!([{"line_id": 1, "quantity": 1}])))
        }
        _ if is_purchase => format!("refund_purchase('{first}', '{key}', '{step}', 1000, {})", rng.bool()),
        _ => format!("reverse_points('{first}', '{key}', '{step}', {})", points / 3 + 1),
    }
}

/// What the members have, less the liability, in points and in debt.
fn unaccounted(conn: &Conn) -> String {
    conn.text(
        "SELECT b.points - l.points, b.debt - l.debt
         FROM (SELECT coalesce(sum(available + pending + held), 0), coalesce(sum(debt), 0) FROM loyalty.balances) b (points, debt),
              (SELECT sum(outstanding), sum(debt) FROM loyalty.liability()) l (points, debt)",
    )
}

#[test]
fn the_books_balance_after_any_history() {
    let db = shop::open();
    db.configure(json!({"expiry": {"months": 1}, "buy": {"price_per_1000": 1000}}));
    let mut moved_after_a_merge = 0;
    for seed in 0..8 {
        let (mut rng, mut earlier, mut hours) = (Rng::with_seed(seed), Vec::new(), 0);
        db.run("BEGIN");
        for step in 0..130 {
            hours += rng.i64(0..3) * 10;
            let call = random_call(&mut rng, step, &mut earlier);
            let outcome = db.try_run(&format!(
                "SAVEPOINT call;
                 SELECT set_config('loyalty.now', (timestamptz '2027-12-01Z' + interval '{hours} hours')::text, true);
                 SELECT loyalty.{call}; RELEASE call"
            ));
            if let Err(error) = outcome {
                assert!(
                    ["22023", "23514", "42704", "55000"].contains(&&*error.code),
                    "seed {seed}, {call}: {error}"
                );
                db.run("ROLLBACK TO call; RELEASE call");
            }
        }
        assert_eq!(db.rows("SELECT * FROM loyalty.verify()"), NO_ROWS, "seed {seed}");
        assert_eq!(unaccounted(&db), "0|0", "seed {seed}");
        moved_after_a_merge +=
            db.int("SELECT count(*) FROM loyalty.ledger WHERE kind = 'merge_out' AND key IS NULL");
        db.run("ROLLBACK");
    }
    assert!(moved_after_a_merge > 50, "only {moved_after_a_merge} entries followed a merge");
}
