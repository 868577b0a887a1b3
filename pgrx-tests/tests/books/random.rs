//! After random changes, rollbacks and moves of the clock, a long-lived connection answers as a fresh one does.

use loyalty_tests::shop::{Shop, With, buy_x_get_y, fixed_off, percent_off};
use loyalty_tests::{Conn, Isolation, Rng, TestDb, Value, json, jsonb, quote};

const SEEDS: u64 = 2;
const TRANSACTIONS: usize = 30;
const RULES: u8 = 8;

/// `attempt` lets a random change be refused. `issuing` tells what issuing a code would do, and undoes it.
const HELPERS: &str = "
    CREATE FUNCTION attempt(call text) RETURNS boolean LANGUAGE plpgsql AS $$ BEGIN
        EXECUTE 'SELECT loyalty.' || call;
        RETURN true;
    EXCEPTION WHEN data_exception OR undefined_object OR unique_violation OR object_not_in_prerequisite_state THEN
        RETURN false;
    END $$;
    CREATE FUNCTION issuing(rule text) RETURNS text LANGUAGE plpgsql AS $$ BEGIN
        RAISE '%', (SELECT (reason, expires_at) FROM loyalty.issue_code(rule, 'ann', 'key'));
    EXCEPTION WHEN OTHERS THEN
        RETURN SQLERRM;
    END $$";

fn day(number: u8) -> String {
    format!("2027-01-{:02}", number + 1)
}

fn name(rng: &mut Rng) -> String {
    format!("r{}", rng.u8(..RULES))
}

fn target(rng: &mut Rng) -> Value {
    match rng.u8(..5) {
        0 => json!({}),
        1 => json!({"categories": [rng.u8(..2)]}),
        _ => json!({"skus": [rng.u8(..4), rng.u8(..4).to_string()]}),
    }
}

fn definition(rng: &mut Rng, name: &str, today: u8) -> Value {
    let kinds = [
        fixed_off(rng.i64(1..50)),
        percent_off(rng.u8(1..30)),
        buy_x_get_y(1, 1).with("get_target", target(rng)),
    ];
    let mut definition = rng.choice(kinds).unwrap().with("target", target(rng)).with("priority", rng.u8(..3));
    definition = match rng.u8(..10) {
        0..=1 => definition.with("code", name),
        2 => definition.with("codes_of", self::name(rng)),
        3 => definition.with("issue", json!({})),
        4 => definition.with("requires", json!([{"target": target(rng)}])),
        _ => definition,
    };
    if rng.u8(..3) == 0 {
        definition["starts_at"] = day(today + rng.u8(..4)).into();
    }
    if rng.u8(..4) == 0 {
        definition["ends_at"] = day(today + rng.u8(..5)).into();
    }
    definition
}

/// Gives whether the change was made.
fn change(rng: &mut Rng, conn: &Conn, today: u8) -> bool {
    let name = name(rng);
    let call = match rng.u8(..10) {
        0 => format!("deactivate_price_rule('{name}')"),
        1 => {
            format!("update_price_rule('{name}', {})", jsonb(json!({"starts_at": day(today + rng.u8(..4))})))
        }
        2 => format!("configure_program({})", jsonb(json!({"max_discount_percent": rng.u8(50..100)}))),
        _ => format!("define_price_rule('{name}', {})", jsonb(definition(rng, &name, today))),
    };
    conn.bool(&format!("SELECT attempt({})", quote(&call)))
}

/// Most questions touch few rules, so that a change often finds a rule that is not parsed yet.
fn question(rng: &mut Rng, today: u8) -> String {
    let line =
        |sku: u8| json!({"sku": sku, "categories": [sku % 3], "quantity": 2, "unit_price_cents": 1000});
    let cart = json!({"lines": [line(rng.u8(..2)), line(rng.u8(2..5))], "codes": [name(rng)]});
    let of_cart = |function: &str, days_on: u8| {
        let at = day(today + days_on);
        format!("ARRAY(SELECT answer::text FROM loyalty.{function}({}, '{at}') answer)", jsonb(&cart))
    };
    let other = match rng.u8(..6) {
        0 => of_cart("explain_cart", rng.u8(..3)),
        1..=2 => of_cart("price_items", rng.u8(..3)),
        _ => format!("(SELECT array_agg(issuing('r' || n)) FROM generate_series(0, {RULES}) n)"),
    };
    format!("SELECT {}, {}, {other}", of_cart("price_cart", 0), of_cart("price_cart", 3))
}

#[test]
fn a_long_lived_connection_answers_as_a_fresh_one() {
    for seed in 0..SEEDS {
        let (rng, db) = (&mut Rng::with_seed(seed), TestDb::new());
        db.run(HELPERS);
        let (till, mut today, mut changes, mut discounted) = (db.connect(), 0, 0, 0);
        for step in 0..TRANSACTIONS {
            today += u8::from(rng.u8(..3) == 0 && today < 25);
            let (fresh, asked) = (db.connect(), question(rng, today));
            for conn in [&*db, &till, &fresh] {
                conn.set_now(&day(today));
            }
            // The till's transaction spans the admin's. Above READ COMMITTED it must keep its answer.
            let isolation = rng.choice(Isolation::ALL).unwrap();
            let priced = asked.split(", (SELECT array_agg(issuing").next().unwrap();
            till.begin(isolation);
            let before = (rng.u8(..3) == 0).then(|| till.text(priced));

            db.run("BEGIN; SAVEPOINT s");
            for _ in 0..rng.u8(1..10) {
                match rng.u8(..10) {
                    0 => db.run("SAVEPOINT s"),
                    1 => db.run("ROLLBACK TO s"),
                    2..=4 => db.run(&question(rng, today)),
                    _ => changes += i32::from(change(rng, &db, today)),
                }
            }
            let own = db.text(&asked);
            let commits = rng.u8(..4) > 0;
            db.run(if commits { "COMMIT" } else { "ROLLBACK" });

            let (expected, place) = (fresh.text(&asked), format!("seed {seed}, step {step}: {asked}"));
            if let Some(before) = before {
                let is_read_committed = matches!(isolation, Isolation::ReadCommitted);
                let expected = if is_read_committed { fresh.text(priced) } else { before };
                assert_eq!(till.text(priced), expected, "{isolation}, {place}");
            }
            till.run("COMMIT");
            if commits {
                assert_eq!(own, expected, "before the commit, {place}");
            }
            for conn in [&*db, &till] {
                if rng.bool() {
                    assert_eq!(conn.text(&asked), expected, "{place}");
                }
            }
            discounted += usize::from(!expected.starts_with(r#"{"(USD,4000,0,0,"#));
        }
        assert!(changes > 40 && discounted > TRANSACTIONS / 3, "{changes} changes, {discounted} discounts");
        db.assert_sound();
    }
}
