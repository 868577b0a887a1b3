//! Seeded crowds of reservations, orders, amendments, refunds, imports and changes of limit.

use std::collections::BTreeSet;

use loyalty_tests::movements::assert_movements_add_up;
use loyalty_tests::shop::{Shop, With, fixed_off, percent_off, placing, returning};
use loyalty_tests::{
    Conn, Isolation, Rng, SqlError, TestDb, Value, at_once, json, jsonb, soak_factor, unique_name,
};

use crate::{REDUCED, shop_with, use_up, usual_cart};

const SKUS: [&str; 4] = ["a", "b", "c", "d"];

/// The limits of the rules `capped` and `budgeted`, which no call changes.
const USES: i64 = 25;
const BUDGET: i64 = 2000;

fn random_limit(rng: &mut Rng, up_to: i64) -> Value {
    json!((rng.u32(..5) > 0).then(|| rng.i64(0..=up_to)))
}

/// The id settles the member and each line's SKU, so that any cart for an order can amend it.
fn random_cart(rng: &mut Rng, order_id: usize) -> String {
    let (mut skus, mut settled) = (SKUS, Rng::with_seed(order_id as u64));
    settled.shuffle(&mut skus);
    let member = settled.bool().then(|| settled.u32(..6));
    let quantity = rng.u32(1..=3);
    let line = |sku| json!({"sku": sku, "quantity": quantity, "unit_price_cents": 100});
    let lines = Value::from_iter(skus[..rng.usize(1..=4)].iter().map(line));
    jsonb(json!({"lines": lines, "member": member, "codes": [rng.choice(["X", "Y", "Z"])]}))
}

/// The id that a connection last reserved, and the one that it last placed.
#[derive(Default)]
struct Latest {
    reserved: usize,
    placed: usize,
}

/// One writing call, which may be about any connection's order.
fn random_call(rng: &mut Rng, order_id: usize, latest: &mut Latest) -> String {
    let (any, key) = (rng.usize(..=order_id), unique_name("key"));
    let (reserved, placed) = if rng.bool() { (latest.reserved, latest.placed) } else { (any, any) };
    match rng.u32(..32) {
        0 | 1 => {
            let (limit, up_to) = rng.choice([("usage_limit", 90), ("budget_cents", 900)]).unwrap();
            let changes = jsonb(json!({limit: random_limit(rng, up_to)}));
            format!("update_price_rule('{}', {changes})", rng.choice(SKUS).unwrap())
        }
        2 => format!("add_codes('coded', '{{X,Y}}', {})", random_limit(rng, 40)),
        3..=6 => format!("cancel_order('{any}', '{key}')"),
        7 | 8 => format!("refund_order('{placed}', '{key}', {})", returning(&[(1, 1)])),
        9 => format!(
            "refund_order('{placed}', '{key}', '[]', {})",
            jsonb(json!({"amount_cents": rng.u32(1..99)}))
        ),
        10 => format!("transfer_points('{}', '{}', 1, '{key}')", rng.u32(..3), rng.u32(3..6)),
        11..=13 => format!("amend_order('{placed}', '{key}', {})", random_cart(rng, placed)),
        14..=17 => format!("confirm_order('{reserved}', options => {})", jsonb(json!({"late": rng.bool()}))),
        18 => format!("release_order('{reserved}')"),
        19 => "expire_reservations(3)".to_owned(),
        20 => {
            let rule = rng.choice(["a", "b", "coded", "capped", "budgeted"]);
            let discounts = jsonb(json!([{"rule": rule, "amount_cents": 10}]));
            format!("import_order('{order_id}', {}, '2020-01-01Z', {discounts})", random_cart(rng, order_id))
        }
        21..=25 => {
            latest.reserved = order_id;
            let ttl = rng.choice(["1 ms", "1 h"]).unwrap();
            format!("reserve_order('{order_id}', {}, ttl => '{ttl}')", random_cart(rng, order_id))
        }
        _ => {
            latest.placed = order_id;
            format!("place_order('{order_id}', {})", random_cart(rng, order_id))
        }
    }
}

/// Only an import may pass a limit.
fn assert_within_limits(conn: &Conn) {
    let given = |rule: &str, total: &str| {
        conn.int(&format!(
            "SELECT coalesce({total}, 0) FROM loyalty.rule_applications a JOIN loyalty.orders o USING (order_id)
             WHERE rule_name = '{rule}' AND reversed_at IS NULL AND NOT is_imported"
        ))
    };
    assert!(given("capped", "count(*)") <= USES);
    assert!(given("budgeted", "sum(discount_amount)") <= BUDGET);
}

#[test]
fn transactions_of_one_call_never_deadlock_and_every_snapshot_is_sound() {
    const CONNECTIONS: usize = 10;
    let db = TestDb::new();
    db.configure(json!({"earn": {"points": 1, "per_cents": 10}}));
    for (sku, limit) in SKUS.into_iter().zip([json!(5), json!(30), json!(70), Value::Null]) {
        db.create_rule(sku, &fixed_off(10).with("target", json!({"skus": [sku]})).with("usage_limit", limit));
    }
    db.create_rule("coded", &fixed_off(5).with("code", "Z").with("per_member_limit", 20));
    db.create_rule("capped", &fixed_off(3).with("usage_limit", USES));
    db.create_rule("budgeted", &percent_off(10).with("budget_cents", BUDGET));
    let outcomes = at_once(db.connections(CONNECTIONS), |index, conn| {
        let mut rng = Rng::with_seed(index as u64);
        let (mut outcomes, mut latest) = (BTreeSet::new(), Latest::default());
        for step in 0..150 * soak_factor() {
            let call = random_call(&mut rng, step * CONNECTIONS + index, &mut latest);
            let function = call.split('(').next().unwrap();
            let is_change = matches!(function, "update_price_rule" | "add_codes");
            let isolation = if is_change { Isolation::ReadCommitted } else { Isolation::ALL[index % 3] };
            match conn
                .retry(isolation, |conn| conn.try_run(&format!("SELECT loyalty.{call}, pg_sleep(0.001)")))
            {
                Ok(()) => outcomes.insert(function.to_owned()),
                Err(error) if ["42704", "23514"].contains(&error.code.as_str()) => {
                    outcomes.insert(error.code)
                }
                Err(error) => panic!("{error}\nfrom {call} at {isolation}"),
            };
            if step % (50 * soak_factor()) == 5 * index * soak_factor() {
                conn.assert_sound();
                assert_within_limits(&conn);
            }
        }
        outcomes
    });
    assert_eq!(
        Vec::from_iter(BTreeSet::from_iter(outcomes.into_iter().flatten())).join(" "),
        "23514 42704 add_codes amend_order cancel_order confirm_order expire_reservations import_order \
         place_order refund_order release_order reserve_order transfer_points update_price_rule"
    );
    let confirmed_late = "SELECT count(*) FROM loyalty.reservations JOIN loyalty.orders USING (order_id) WHERE placed_at > expires_at";
    assert!(db.int(confirmed_late) > 0);
    db.assert_sound();
    assert_within_limits(&db);
    assert_movements_add_up(&db);
}

/// How many more orders the limits of rule `r` allow in this connection's snapshot. Negative when overdrawn.
fn room(conn: &Conn) -> Result<i64, SqlError> {
    let room = conn.try_text(
        "SELECT least((definition ->> 'usage_limit')::int - total_usage_count,
                      (definition ->> 'budget_cents')::int / 500 - total_discount_cents / 500, 1000)
         FROM loyalty.price_rules WHERE is_active",
    )?;
    Ok(room.parse().unwrap())
}

/// One step of an open transaction, which has a savepoint. An order must be reduced exactly when there is room.
fn take_step(conn: &Conn, rng: &mut Rng) -> Result<&'static str, SqlError> {
    let (outcome, sql) = match rng.u32(..20) {
        0..=8 => {
            let has_room = room(conn)? > 0;
            let id = unique_name("order");
            let total = if rng.bool() {
                conn.try_text(&placing(&id, &usual_cart()))?
            } else {
                conn.try_run(&format!("SELECT loyalty.reserve_order('{id}', {})", jsonb(usual_cart())))?;
                conn.try_text(&format!("SELECT total_cents FROM loyalty.confirm_order('{id}')"))?
            };
            assert_eq!(total == REDUCED.to_string(), has_room);
            return Ok(if has_room { "reduced" } else { "full" });
        }
        9..=11 => (
            "cancelled",
            "SELECT loyalty.cancel_order(min(order_id), 'k') FROM loyalty.rule_applications
             WHERE reversed_at IS NULL HAVING count(*) > 0",
        ),
        12 => ("saved", "SAVEPOINT s"),
        13 => ("undone", "ROLLBACK TO s"),
        14 => ("rolled back", "ROLLBACK AND CHAIN; SAVEPOINT s"),
        _ => ("committed", "COMMIT AND CHAIN; SAVEPOINT s"),
    };
    conn.try_run(sql).map(|()| outcome)
}

/// One thread interleaves the transactions, so each answer can be checked; a wait ends at `lock_timeout`.
#[test]
fn interleaved_transactions_get_a_use_exactly_when_their_snapshot_has_one() {
    let outcomes = at_once(Isolation::ALL, |seed, isolation| {
        let (db, mut rng) = (shop_with("usage_limit", 6), Rng::with_seed(seed as u64));
        let conns = db.connections(3);
        conns.iter().for_each(|conn| conn.run("SET lock_timeout = 5"));
        let begin = format!("BEGIN ISOLATION LEVEL {isolation}; SAVEPOINT s");
        let mut outcomes = BTreeSet::new();
        for _ in 0..25 * soak_factor() {
            let (before, room_before) = (db.uses("r"), room(&db).unwrap());
            conns.iter().for_each(|conn| conn.run(&begin));
            for _ in 0..40 {
                let conn = &conns[rng.usize(..3)];
                outcomes.insert(take_step(conn, &mut rng).unwrap_or_else(|error| {
                    assert!(["55P03", "40001"].contains(&error.code.as_str()), "{error}");
                    conn.run("ROLLBACK");
                    conn.run(&begin);
                    "failed"
                }));
                assert!(db.uses("r") <= before + room_before.max(0), "a use too many at {isolation}");
            }
            conns.iter().for_each(|conn| conn.run("ROLLBACK"));
            db.assert_sound();
            let mut near =
                |each: i64| (rng.u32(..4) > 0).then(|| (db.uses("r") + rng.i64(-2..=6)).max(0) * each);
            let changes = json!({"usage_limit": near(1), "budget_cents": near(500)});
            db.update_rule("r", changes);
        }
        db.update_rule("r", json!({"usage_limit": db.uses("r") + 3, "budget_cents": null}));
        assert_eq!(use_up(&db, &usual_cart()), 3);
        outcomes.len()
    });
    assert_eq!(outcomes, [8; 3]);
}
