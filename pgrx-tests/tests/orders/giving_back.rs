//! Cancelling gives back to the counters that the order took, whatever has become of their limits.

use loyalty_tests::history::unpack_applications;
use loyalty_tests::shop::{Shop, With};
use loyalty_tests::{Conn, json};

use crate::{REDUCED, shop_with, use_up, usual_cart};

/// Leaves the applications as 0.1.0 stored them.
const FORGET_COUNTERS: &str = "UPDATE loyalty._applications SET limited_counters = NULL, counters = NULL";

/// Gives the rule `r`, or its code `A`, a number of uses. `None` is no limit.
type SetLimit = fn(&Conn, Option<usize>);

const LIMITS: [SetLimit; 2] = [
    |db, uses| _ = db.update_rule("r", json!({"usage_limit": uses})),
    |db, uses| _ = db.call(&format!("add_codes('r', '{{A}}', {})", json!(uses))),
];

#[test]
fn a_use_comes_back_once_after_its_limit_is_added_changed_or_removed() {
    let db = shop_with("requires_code", true);
    db.call("add_codes('r', '{A}', NULL)");
    let cart = usual_cart().with("codes", json!(["A"]));
    let changes =
        [(None, Some(2)), (Some(2), Some(2)), (Some(2), Some(4)), (Some(3), Some(1)), (Some(2), None)];
    for set_limit in LIMITS {
        for (before, after) in changes {
            for is_recorded in [true, false] {
                db.run("BEGIN");
                set_limit(&db, before);
                assert_eq!(["kept", "cancelled"].map(|id| db.place(id, &cart)), [REDUCED; 2]);
                if !is_recorded {
                    unpack_applications(&db);
                    db.run(FORGET_COUNTERS);
                }
                set_limit(&db, after);
                db.call("cancel_order('cancelled', 'k')");
                db.assert_sound();
                let limit = after.unwrap_or(3);
                set_limit(&db, Some(limit));
                assert_eq!(use_up(&db, &cart), limit - 1, "{before:?} to {after:?}, recorded: {is_recorded}");
                db.run("ROLLBACK");
            }
        }
    }
}

#[test]
fn giving_back_from_another_lane_adds_no_slot_to_a_limited_counter() {
    let db = shop_with("usage_limit", 1);
    for conn in db.connections(4) {
        let id = conn.pid().to_string();
        assert_eq!(db.place(&id, &usual_cart()), REDUCED);
        conn.call(&format!("cancel_order('{id}', 'k')"));
    }
    assert_eq!(db.rows("SELECT slot, uses, uses_left FROM loyalty._counters"), ["0|0|1"]);
}

#[test]
fn counters_of_one_owner_are_kept_apart_by_holder_and_period() {
    for (key, limit) in [("usage_limit", 5), ("priority", 1)] {
        let db = shop_with(key, limit);
        db.update_rule("r", json!({"limits": [{"uses": 5, "per": "member", "period": "month"}]}));
        for (id, member, day) in
            [("o", "ann", "2027-01-05"), ("other", "bob", "2027-01-05"), ("later", "ann", "2027-02-05")]
        {
            db.set_now(day);
            db.place(id, &usual_cart().with("member", member));
        }
        assert_eq!(db.int("SELECT max(total_usage_count) FROM loyalty.price_rules"), 3);
        db.assert_sound();
        db.call("cancel_order('o', 'k')");
        assert_eq!(
            db.rows(
                "SELECT holder, period, sum(uses), sum(cents) FROM loyalty._counters WHERE holder <> ''
                 GROUP BY 1, 2 ORDER BY 1, 2"
            ),
            ["member:ann|2027-01-01|0|0", "member:ann|2027-02-01|1|500", "member:bob|2027-01-01|1|500"]
        );
        db.assert_sound();
    }
}
