//! A cart with a code, a member's status, earning and an eligibility binding, against the same by hand.

use loyalty_tests::TestDb;

use crate::calls::compare;
use crate::report::{Report, Target};
use crate::server::settle;
use crate::workload::{file_option, standard};

/// Two for each member, which gives about half of them the status.
const FIRST_ORDERS: usize = 5_000;
const CART: &str = "a code, a status, earning and an eligibility binding";

pub fn run(report: &mut Report) {
    let db = standard(1_000);
    db.psql(&[&file_option("member_carts.sql")]);
    // Ages are counted in the program's time zone.
    db.run(&format!("ALTER DATABASE {} SET TimeZone = UTC; SET TimeZone = UTC", db.name()));
    for first in (0..FIRST_ORDERS).step_by(500) {
        db.run("VACUUM ANALYZE");
        db.run(&format!(
            "SELECT count(loyalty.place_order(id::text, cart)), count(baseline.place_member_order(id::text, cart))
             FROM workload.member_carts WHERE id > {first} AND id <= {first} + 500"
        ));
    }
    settle(&db);
    assert_same_quotes(&db);

    // Each cart has a code of its own, which is good for one order.
    let carts =
        db.rows(&format!("SELECT cart FROM workload.member_carts WHERE id > {FIRST_ORDERS} ORDER BY id"));
    let sides = [
        "(loyalty.price_cart($1::text::jsonb)).discount_cents",
        "(baseline.price_member_cart($1::text::jsonb)).discount_cents",
        "$1::text::jsonb IS NULL",
    ];
    compare(
        report,
        &db,
        &format!("`price_cart` with {CART}"),
        sides,
        &|n| vec![carts[n].clone()],
        Target::None,
    );

    let sides = [
        "(loyalty.place_order($1, $2::text::jsonb)).discount_cents",
        "baseline.place_member_order($1, $2::text::jsonb)",
        "$1::text IS NULL OR $2::text::jsonb IS NULL",
    ];
    let order = |n: usize| vec![format!("call-{n}"), carts[n].clone()];
    compare(report, &db, &format!("`place_order` with {CART}"), sides, &order, Target::None);
    assert_same_orders(&db);
}

/// Rule by rule and line by line, on carts whose codes are used up and carts whose codes are not.
fn assert_same_quotes(db: &TestDb) {
    let meets =
        |rule: &str| format!("count(DISTINCT '{rule}' IN (SELECT rule_name FROM unnest(ours.applications)))");
    let found = db.text(&format!(
        "SELECT count(*) FILTER (WHERE ours.points_earned <> theirs.points_earned
                    OR ARRAY(SELECT (discount_amount, line_discounts)::text FROM unnest(ours.applications))
                    <> ARRAY(SELECT (discount_amount, line_cents)::text FROM unnest(theirs.applications))), {}
         FROM workload.member_carts, loyalty.price_cart(cart) ours, baseline.price_member_cart(cart) theirs
         WHERE id BETWEEN {FIRST_ORDERS} - 500 AND {FIRST_ORDERS} + 2000",
        ["gold", "adult", "mailing"].map(meets).join(", ")
    ));
    assert_eq!(
        found, "0|2|2|2",
        "carts that differ from the baseline's | that each rule both applies and misses"
    );
}

fn assert_same_orders(db: &TestDb) {
    let differing = db.int(
        "SELECT count(*)
         FROM loyalty.orders ours
         FULL JOIN (SELECT order_id COLLATE \"C\" AS order_id, discount_cents FROM baseline.orders) theirs USING (order_id)
         FULL JOIN baseline.earnings USING (order_id)
         WHERE (ours.discount_cents, ours.points_earned) IS DISTINCT FROM (theirs.discount_cents, points)",
    );
    assert_eq!(differing, 0, "orders whose discount or points differ from the baseline's");
}
