//! Limits that change while an order is open. Orders run at every level, and changes under READ COMMITTED.

use loyalty_tests::shop::{Shop, With, placing};
use loyalty_tests::{Conn, Isolation, SqlError, TestDb, Value, json, jsonb};

use crate::{FULL, REDUCED, shop_with, use_up, usual_cart};

#[derive(Clone, Copy, Debug)]
enum Limit {
    Uses,
    Budget,
    Code,
    PerMember,
}

impl Limit {
    /// Those that all members share.
    const SHARED: [Self; 3] = [Self::Uses, Self::Budget, Self::Code];

    /// The statement that allows so many orders in all, or any number.
    fn setting(self, orders: Option<i64>) -> String {
        let update = |changes| format!("SELECT loyalty.update_price_rule('r', {})", jsonb(changes));
        match self {
            Self::Uses => update(json!({"usage_limit": orders})),
            Self::Budget => update(json!({"budget_cents": orders.map(|orders| orders * (FULL - REDUCED))})),
            Self::PerMember => update(json!({"per_member_limit": orders})),
            Self::Code => format!("SELECT loyalty.add_codes('r', '{{A}}', {})", json!(orders)),
        }
    }

    fn shop(self, orders: Option<i64>) -> TestDb {
        match self {
            Self::Uses => shop_with("usage_limit", orders),
            Self::Budget => shop_with("budget_cents", orders.map(|orders| orders * (FULL - REDUCED))),
            Self::PerMember => shop_with("per_member_limit", orders),
            Self::Code => {
                let db = shop_with("requires_code", true);
                db.run(&self.setting(orders));
                db
            }
        }
    }

    fn cart(self) -> Value {
        match self {
            Self::Uses | Self::Budget => usual_cart(),
            Self::Code => usual_cart().with("codes", json!(["A"])),
            Self::PerMember => usual_cart().with("member", "m"),
        }
    }
}

/// Commits an order that met a conflict, and gives its total. Above READ COMMITTED it must have raised 40001,
/// and is run again.
#[track_caller]
fn total_of(buyer: &Conn, isolation: Isolation, order: &str, outcome: Result<Vec<String>, SqlError>) -> i64 {
    if isolation == Isolation::ReadCommitted {
        buyer.run("COMMIT");
        return outcome.unwrap().concat().parse().unwrap();
    }
    assert_eq!(outcome.unwrap_err().code, "40001", "{isolation}");
    buyer.run("ROLLBACK");
    buyer.retry(isolation, |buyer| buyer.try_text(order)).unwrap().parse().unwrap()
}

#[test]
fn a_change_of_limit_waits_for_an_order_in_flight_and_counts_it() {
    for isolation in Isolation::ALL {
        for limit in Limit::SHARED {
            for (before, after, left) in [(None, 2, 1), (Some(1), 3, 2), (Some(9), 1, 0)] {
                let db = limit.shop(before);
                let buyer = db.connect();
                buyer.begin(isolation);
                assert_eq!(buyer.place("o", &limit.cart()), REDUCED);
                buyer.blocks(&db, &limit.setting(Some(after)), "COMMIT").unwrap();
                assert_eq!(use_up(&db, &limit.cart()), left, "{limit:?}, {before:?} to {after}, {isolation}");
                db.assert_sound();
            }
        }
    }
}

#[test]
fn an_order_that_waited_for_a_change_of_limit_is_held_to_the_new_one() {
    for isolation in Isolation::ALL {
        for limit in Limit::SHARED {
            for (before, after, total) in
                [(None, Some(0), FULL), (Some(9), Some(0), FULL), (Some(9), None, REDUCED)]
            {
                let db = limit.shop(before);
                let (buyer, order) = (db.connect(), placing("o", &limit.cart()));
                db.run(&format!("BEGIN; {}", limit.setting(after)));
                buyer.begin(isolation);
                let outcome = db.blocks(&buyer, &order, "COMMIT");
                let found = total_of(&buyer, isolation, &order, outcome);
                assert_eq!(found, total, "{limit:?}, {before:?} to {after:?}, {isolation}");
                db.assert_sound();
            }
        }
    }
}

#[test]
fn an_old_snapshot_cannot_pass_a_new_limit() {
    for isolation in Isolation::ALL {
        for limit in Limit::SHARED {
            for before in [None, Some(9)] {
                let db = limit.shop(before);
                let (buyer, order) = (db.connect(), placing("late", &limit.cart()));
                buyer.begin(isolation);
                assert_eq!(buyer.discount(&limit.cart()), FULL - REDUCED);
                db.run(&limit.setting(Some(1)));
                assert_eq!(use_up(&db, &limit.cart()), 1);
                let found = total_of(&buyer, isolation, &order, buyer.try_rows(&order));
                assert_eq!(found, FULL, "{limit:?}, from {before:?}, {isolation}");
                db.assert_sound();
            }
        }
    }
}

#[test]
fn a_members_limit_changes_without_waiting_and_later_orders_count_the_open_one() {
    let limit = Limit::PerMember;
    for isolation in Isolation::ALL {
        // The open order is the member's second.
        for (before, after, open_total, later_uses) in [
            (None, 1, REDUCED, 0),
            (None, 3, REDUCED, 1),
            (Some(1), 3, FULL, 2),
            (Some(2), 4, REDUCED, 2),
            (Some(9), 2, REDUCED, 0),
        ] {
            let (db, case) = (limit.shop(before), format!("{before:?} to {after}, {isolation}"));
            let (open, next, order) = (db.connect(), db.connect(), placing("next", &limit.cart()));
            assert_eq!(db.place("first", &limit.cart()), REDUCED);
            open.begin(isolation);
            assert_eq!(open.place("open", &limit.cart()), open_total, "{case}");
            db.run(&format!("SET LOCAL lock_timeout = '1s'; {}", limit.setting(Some(after))));

            next.begin(isolation);
            let outcome = open.blocks(&next, &order, "COMMIT");
            let is_next_reduced = total_of(&next, isolation, &order, outcome) == REDUCED;
            assert_eq!(is_next_reduced, later_uses > 0, "{case}");
            assert_eq!(usize::from(is_next_reduced) + use_up(&db, &limit.cart()), later_uses, "{case}");
            assert_eq!(db.int("SELECT total_cents FROM loyalty.get_order('open')"), open_total, "{case}");
            db.assert_sound();
        }
    }
}

#[test]
fn an_order_that_has_begun_keeps_the_members_limit_that_it_found() {
    let limit = Limit::PerMember;
    for isolation in Isolation::ALL {
        for (before, after, under_old, under_new) in
            [(None, 1, REDUCED, FULL), (Some(1), 2, FULL, REDUCED), (Some(2), 1, REDUCED, FULL)]
        {
            let db = limit.shop(before);
            let (buyer, order) = (db.connect(), placing("second", &limit.cart()));
            db.run(&format!("BEGIN; {}", placing("first", &limit.cart())));
            buyer.begin(isolation);
            let outcome = db.blocks(&buyer, &order, &format!("{}; COMMIT", limit.setting(Some(after))));
            // An order that is run again begins after the change.
            let total = if isolation == Isolation::ReadCommitted { under_old } else { under_new };
            assert_eq!(
                total_of(&buyer, isolation, &order, outcome),
                total,
                "{before:?} to {after}, {isolation}"
            );
            db.assert_sound();
        }
    }
}
