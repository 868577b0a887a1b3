//! Referrers who are merged or erased.

use loyalty_tests::shop::{Shop, With, fixed_off, placing};
use loyalty_tests::{TestDb, Value, json, jsonb};

use crate::shop::{self, NO_ROWS, accept, cart_of, points};

fn open() -> TestDb {
    let db = shop::open();
    db.create_rule("friend", &fixed_off(100).with("issue", json!({"referral_points": 500})));
    db
}

/// Bob's cart, with the referrer's code.
fn referred_by(db: &TestDb, referrer: &str) -> Value {
    let code = db.text(&format!("SELECT code FROM loyalty.issue_code('friend', '{referrer}', 'code')"));
    cart_of("bob").with("codes", json!([code]))
}

#[test]
fn a_referral_is_taken_back_from_the_id_that_has_it() {
    for merges in [&[("ann", "cy")][..], &[("cy", "ann")], &[("ann", "dee"), ("cy", "dee")]] {
        let db = open();
        db.place("o", &referred_by(&db, "ann"));
        db.call(&format!("amend_order('o', 'a', {})", jsonb(referred_by(&db, "cy"))));
        for (member, heir) in merges {
            accept(&db, &[&format!("merge_members('{member}', '{heir}', 'm')")]);
        }
        let heir = merges[0].1;
        assert_eq!(points(&db, heir), "0|500|0|0");
        db.call("cancel_order('o', 'c')");
        assert_eq!(points(&db, heir), "0|0|0|0");
        db.assert_sound();
    }
}

#[test]
fn a_call_behind_its_referrers_erasure_does_not_bring_the_id_back() {
    let db = open();
    let waiter = db.connect();
    waiter.set_now("2027-01-10Z");
    let behind_erasure = |referrer: &str, query: &str| {
        db.run(&format!("BEGIN; SELECT loyalty.erase_member('{referrer}')"));
        let rows = db.blocks(&waiter, query, "COMMIT").unwrap();
        assert_eq!(
            db.rows(&format!("SELECT member FROM loyalty._members WHERE member = '{referrer}'")),
            NO_ROWS
        );
        rows
    };
    assert_eq!(behind_erasure("ann", &placing("o", &referred_by(&db, "ann"))), ["10000"]);
    shop::reserve(&db, "r", &referred_by(&db, "cy"));
    assert_eq!(behind_erasure("cy", "SELECT loyalty.release_order('r')"), ["t"]);
    db.place("p", &referred_by(&db, "dee"));
    assert_eq!(behind_erasure("dee", "SELECT refund_cents FROM loyalty.cancel_order('p', 'c')"), ["9900"]);
    db.assert_sound();
}

#[test]
fn an_order_behind_its_referrers_merge_locks_the_heir_in_the_order_of_names() {
    let db = open();
    let (order, waiter, holder) = (placing("o", &referred_by(&db, "zed")), db.connect(), db.connect());
    waiter.set_now("2027-01-10Z");
    holder.set_now("2027-01-10Z");
    accept(&db, &["earn_points('bob', 1, 'e')", "earn_points('ann', 1, 'e')"]);
    let is_behind = |waiting, holding| format!("SELECT {holding} = ANY (pg_blocking_pids({waiting}))");
    let (holder_waits, order_waits) = (is_behind(holder.pid(), db.pid()), is_behind(waiter.pid(), db.pid()));
    db.run("BEGIN; SELECT loyalty.merge_members('zed', 'ann', 'm')");
    // The order has bob and waits for zed. The other transaction gets ann, and then needs bob.
    let both = "SELECT loyalty.transfer_points('ann', 'bob', 1, 't')";
    std::thread::scope(|scope| {
        let placed = scope.spawn(|| waiter.try_rows(&order));
        loyalty_tests::wait_until("the order waits", || db.bool(&order_waits));
        let transferred = scope.spawn(|| holder.try_rows(both));
        loyalty_tests::wait_until("the transfer waits", || db.bool(&holder_waits));
        db.run("COMMIT");
        assert_eq!(placed.join().unwrap().unwrap(), ["9900"]);
        transferred.join().unwrap().unwrap();
    });
    assert_eq!(points(&db, "ann"), "0|500|0|0");
    db.assert_sound();
}
