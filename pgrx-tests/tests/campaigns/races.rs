//! Referrals at the same moment, at every isolation level.

use std::thread;

use loyalty_tests::shop::{Shop, With, placing};
use loyalty_tests::{Isolation, Value, at_once, json, jsonb};

use crate::{balance, cart_of, create_referral_rule, issue, shop};

fn referred(member: &str, code: &str) -> Value {
    cart_of(member, &[(2, 1000)]).with("codes", [code])
}

/// Both calls start while a third transaction has both members locked. Calls that each locked their own member first
/// would then each get that lock, and wait for the other's.
#[test]
fn two_friends_who_refer_each_other_at_once_do_not_deadlock() {
    let db = shop();
    db.configure(json!({"earn": null}));
    create_referral_rule(&db);
    let conns = [db.connect(), db.connect()];
    for (round, isolation) in Isolation::ALL.into_iter().enumerate() {
        let friends = ["ann", "bob"].map(|name| format!("{name}{round}"));
        let codes = friends.each_ref().map(|friend| issue(&db, "friend", friend));
        let carts = [referred(&friends[0], &codes[1]), referred(&friends[1], &codes[0])];
        let both_at_once = |call: &(dyn Fn(&str, &Value) -> String + Sync), expected| {
            db.run("BEGIN; UPDATE loyalty._members SET reservations = reservations");
            thread::scope(|scope| {
                for ((conn, friend), cart) in conns.iter().zip(&friends).zip(&carts) {
                    scope.spawn(move || {
                        conn.retry(isolation, |conn| conn.try_run(&call(friend, cart))).unwrap()
                    });
                    db.wait_until_blocked(conn);
                }
                db.run("ROLLBACK");
            });
            assert_eq!(friends.each_ref().map(|friend| balance(&db, friend)), [expected; 2], "{isolation}");
        };
        let reserve = |prefix: &str| {
            for (friend, cart) in friends.iter().zip(&carts) {
                db.call(&format!("reserve_order('{prefix}{friend}', {})", jsonb(cart)));
            }
        };
        let amending = |id: &str, key, cart: &Value| {
            format!("SELECT loyalty.amend_order('{id}', '{key}', {})", jsonb(cart))
        };

        both_at_once(&placing, 200);
        both_at_once(&|id, cart| amending(id, "without", &cart.with("codes", json!([]))), 0);
        both_at_once(&|id, cart| amending(id, "with", cart), 200);
        both_at_once(&|id, _| format!("SELECT loyalty.cancel_order('{id}', 'k')"), 0);
        reserve("confirmed ");
        both_at_once(&|id, _| format!("SELECT loyalty.confirm_order('confirmed {id}')"), 200);
        reserve("replaced ");
        both_at_once(&|id, cart| placing(&format!("replaced {id}"), &cart.with("shipping_cents", 1)), 200);
    }
    db.assert_sound();
}

#[test]
fn orders_of_one_member_at_once_pay_the_owner_once() {
    let db = shop();
    create_referral_rule(&db);
    let code = issue(&db, "friend", "ann");
    let conns = [(); 4].map(|()| db.connect());
    for (round, isolation) in (1..).zip(Isolation::ALL) {
        let cart = referred(&format!("bob{round}"), &code);
        at_once(&conns, |index, conn| {
            conn.retry(isolation, |conn| conn.try_run(&placing(&format!("{round}-{index}"), &cart))).unwrap();
        });
        assert_eq!(balance(&db, "ann"), 200 * round, "{isolation}");
    }
    db.assert_sound();
}
