//! Issuing, using and returning at once, at every isolation level.

use loyalty_tests::shop::{Shop, With, placing};
use loyalty_tests::{Conn, Isolation, SqlError, TestDb, at_once, json};

use crate::{balance, cart_with, issue, issuing_rule, reserving, returning, shop};

/// Runs `first` and leaves it open, sees `second` wait for it, and commits. Gives both answers. `second` is run again
/// if it could not be serialized.
#[track_caller]
fn race([one, two]: [&Conn; 2], isolation: Isolation, first: &str, second: &str) -> [String; 2] {
    one.begin(isolation);
    two.begin(isolation);
    let first_answer = one.text(first);
    let waited = one.blocks(two, second, "COMMIT").map(|rows| rows.concat());
    two.run("COMMIT");
    let second_answer = match waited {
        Err(error) if error.is_serialization_failure() => {
            assert_ne!(isolation, Isolation::ReadCommitted);
            two.try_text(second)
        }
        other => other,
    };
    [first_answer, second_answer.unwrap_or_else(|SqlError { code, .. }| code)]
}

#[test]
fn two_rewards_from_one_balance_give_one_code() {
    let db = shop();
    let other = db.connect();
    db.create_rule("friend", &issuing_rule(json!({"referral_points": 1})));
    db.create_rule("free", &issuing_rule(json!({})));
    for (isolation, member) in Isolation::ALL.into_iter().zip(["a", "b", "c"]) {
        db.call(&format!("earn_points('{member}', 1000, 'k')"));
        let issuing = |rule, key| {
            format!("SELECT reason, balance, replayed FROM loyalty.issue_code('{rule}', '{member}', '{key}')")
        };
        let run = |rule, keys: [&'static str; 2]| {
            race([&db, &other], isolation, &issuing(rule, keys[0]), &issuing(rule, keys[1]))
        };
        assert_eq!(run("reward", ["same", "same"]), ["NULL|600|f", "NULL|600|t"]);
        assert_eq!(run("reward", ["one", "two"]), ["NULL|200|f", "insufficient|200|f"]);
        assert_eq!(run("free", ["same", "same"]), ["NULL|200|f", "NULL|200|t"]);
        assert_eq!(run("friend", ["one", "two"]), ["NULL|200|f", "NULL|200|t"]);
        assert_eq!(db.int(&format!("SELECT count(*) FROM loyalty.member_codes('{member}')")), 4);
    }
    db.assert_sound();
}

#[test]
fn a_repeat_that_races_a_free_code_pays_nothing_though_the_rule_has_gained_a_price() {
    let db = shop();
    let (first, repeat) = (db.connect(), db.connect());
    db.create_rule("gift", &issuing_rule(json!({})));
    let issuing = "SELECT points, replayed FROM loyalty.issue_code('gift', 'ann', 'k')";
    first.run(&format!("BEGIN; {issuing}"));
    db.update_rule("gift", json!({"issue": {"points": 400}}));
    first.blocks(&repeat, issuing, "COMMIT").unwrap_err().assert("23505", "has just been used");
    assert_eq!(repeat.text(issuing), "0|t");
    assert_eq!(balance(&db), 1000);
    db.assert_sound();
}

#[test]
fn issuing_waits_for_no_other_member_and_changes_no_definition() {
    let db = shop();
    db.create_rule("friend", &issuing_rule(json!({"referral_points": 1, "usage_limit": 5})));
    db.call("earn_points('bob', 1000, 'k')");
    let (admin, other) = (db.connect(), db.connect());
    let token = db.text("SELECT token FROM loyalty._programs");
    admin.run("BEGIN; SELECT loyalty.update_price_rule('reward', '{\"priority\": 1}')");
    for (conn, member) in [(&*db, "ann"), (&other, "bob")] {
        conn.run("BEGIN; SET LOCAL lock_timeout = '5s'");
        conn.call(&format!("issue_code('reward', '{member}', 'k')"));
        conn.call(&format!("issue_code('friend', '{member}', 'k')"));
    }
    admin.run("ROLLBACK");
    other.run("COMMIT");
    db.run("COMMIT");
    assert_eq!(db.text("SELECT token FROM loyalty._programs"), token);
}

/// Rules whose codes have one use, several uses and a balance.
const RULES: [&str; 3] = ["reward", "thrice", "balance"];

fn shop_of_rewards() -> TestDb {
    let db = shop();
    db.create_rule("thrice", &issuing_rule(json!({"points": 400, "usage_limit": 3})));
    db.create_rule("balance", &issuing_rule(json!({"points": 400})).with("keep_balance", true));
    db.call("earn_points('ann', 1000000, 'more')");
    db
}

/// Gives ann's code to everybody, without a limit, so that an order shares no row with the return but a counter's.
fn open_to_all(db: &Conn, rule: &str, code: &str) {
    db.call(&format!("add_codes('{rule}', '{{{code}}}', NULL)"));
}

#[test]
fn a_code_that_is_returned_while_it_is_used_gives_the_discount_or_the_points() {
    let db = shop_of_rewards();
    let other = db.connect();
    for isolation in Isolation::ALL {
        for (rule, user) in RULES.into_iter().flat_map(|rule| [(rule, "ann"), (rule, "bob")]) {
            for call in [placing, reserving] {
                let before = balance(&db);
                let [used, returned] = [(); 2].map(|()| {
                    let code = issue(&db, rule, &loyalty_tests::unique_name("key"));
                    if user == "bob" {
                        open_to_all(&db, rule, &code);
                    }
                    code
                });
                let using = |code: &str| call(code, &cart_with(code).with("member", user));
                let reason = |code| format!("SELECT reason FROM loyalty.return_code('{code}')");
                let case = format!("{isolation}, {rule}, {user}");
                let conns = [&*db, &other];
                assert_eq!(race(conns, isolation, &using(&used), &reason(&used)), ["1500", "used"], "{case}");
                let answers = race(conns, isolation, &reason(&returned), &using(&returned));
                assert_eq!(answers, ["NULL", "2000"], "{case}");
                assert_eq!(balance(&db), before - 400, "{case}");
            }
        }
    }
    db.assert_sound();
}

#[test]
fn a_return_races_a_late_confirmation_and_another_return() {
    let db = shop_of_rewards();
    let (early, other) = (db.connect(), db.connect());
    db.set_now("2027-03-11");
    other.set_now("2027-03-11");
    let conns = [&*db, &other];
    for isolation in Isolation::ALL {
        for rule in RULES {
            let before = balance(&db);
            let [confirmed, returned, twice] = [(); 3].map(|()| {
                let code = issue(&db, rule, &loyalty_tests::unique_name("key"));
                open_to_all(&db, rule, &code);
                early.int(&reserving(&code, &cart_with(&code).with("member", json!(null))));
                code
            });
            let late = |code| {
                format!(
                    r#"SELECT total_cents FROM loyalty.confirm_order('{code}', options => '{{"late": true}}')"#
                )
            };
            let back = |code| format!("SELECT reason, replayed FROM loyalty.return_code('{code}')");
            let case = format!("{isolation}, {rule}");
            assert_eq!(
                race(conns, isolation, &late(&confirmed), &back(&confirmed)),
                ["1500", "used|f"],
                "{case}"
            );
            assert_eq!(
                race(conns, isolation, &back(&returned), &late(&returned)),
                ["NULL|f", "23514"],
                "{case}"
            );
            assert_eq!(race(conns, isolation, &back(&twice), &back(&twice)), ["NULL|f", "NULL|t"], "{case}");
            assert_eq!(balance(&db), before - 400, "{case}");
        }
    }
    db.assert_sound();
}

#[test]
fn a_snapshot_from_before_the_other_call_cannot_give_both() {
    let db = shop_of_rewards();
    let stale = db.connect();
    for isolation in [Isolation::RepeatableRead, Isolation::Serializable] {
        for (rule, returns_first) in RULES.into_iter().flat_map(|rule| [(rule, true), (rule, false)]) {
            let code = issue(&db, rule, &loyalty_tests::unique_name("key"));
            open_to_all(&db, rule, &code);
            let mut calls = [returning(&code), placing(&code, &cart_with(&code).with("member", json!(null)))];
            calls.rotate_left(usize::from(!returns_first));
            stale.begin(isolation);
            stale.take_snapshot();
            db.run(&calls[0]);
            assert_eq!(stale.error(&calls[1]).code, "40001");
            stale.run("ROLLBACK");
        }
    }
    db.assert_sound();
}

#[test]
fn a_crowd_that_uses_and_returns_one_code_does_not_deadlock() {
    let db = shop_of_rewards();
    let conns = db.connections(5);
    for isolation in Isolation::ALL {
        for rule in RULES {
            let (before, code) = (balance(&db), issue(&db, rule, &isolation.to_string()));
            open_to_all(&db, rule, &code);
            at_once(&conns, |index, conn| {
                let (order_id, cart) = (format!("{code}-{index}"), cart_with(&code));
                let sql = match index {
                    0 => placing(&order_id, &cart),
                    1 => placing(&order_id, &cart.with("member", "bob")),
                    2 => reserving(&order_id, &cart.with("member", json!(null))),
                    _ => returning(&code),
                };
                conn.retry(isolation, |conn| conn.try_run(&sql)).unwrap();
            });
            let was_used = db.bool(&format!(
                "SELECT EXISTS (SELECT FROM loyalty.rule_applications WHERE code = '{code}')
                     OR EXISTS (SELECT FROM loyalty.reservations WHERE order_id = '{code}-2' AND total_cents < 2000)"
            ));
            assert_eq!(before - balance(&db), if was_used { 400 } else { 0 }, "{isolation}, {rule}");
        }
    }
    db.assert_sound();
}
