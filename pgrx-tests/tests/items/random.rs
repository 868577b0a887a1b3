//! Each row equals the quote of that one unit, in a twin program that has only the rules which price single units.

use loyalty_tests::shop::{Shop, With, buy_x_get_y, fixed_off, percent_off};
use loyalty_tests::{Rng, TestDb, Value, json, jsonb};

const SHOPS: u64 = 60;
const PAGES: usize = 4;
const ITEMS: usize = 12;

fn one_of(rng: &mut Rng, values: Value) -> Value {
    rng.choice(values.as_array().unwrap()).unwrap().clone()
}

/// Gives `object` each of `keys` with a chance of one in `rarity`.
fn with_some(rng: &mut Rng, mut object: Value, rarity: u32, keys: Value) -> Value {
    for (key, value) in keys.as_object().unwrap() {
        if rng.u32(..rarity) == 0 {
            object[key] = value.clone();
        }
    }
    object
}

fn target(rng: &mut Rng) -> Value {
    let listed = json!({"skus": [rng.u8(..4), rng.u8(..4)], "categories": [rng.u8(..3)]});
    let filters = json!({
        "min_unit_price_cents": 500, "max_unit_price_cents": 2500, "reduced": rng.bool(), "discounted": false,
        "exclude_attributes": {"brand": ["own"]},
    });
    let listed = with_some(rng, json!({}), 2, listed);
    with_some(rng, listed, 10, filters)
}

fn unit_rule(rng: &mut Rng, name: &str) -> Value {
    let kinds = json!([
        percent_off(rng.u32(1..60)),
        percent_off(33.33).with("max_units", 1),
        {"kind": "unit_off", "amount_cents": rng.i64(1..900)},
        {"kind": "unit_price", "price_cents": rng.i64(0..2500)},
    ]);
    let rule = one_of(rng, kinds).with("target", target(rng)).with("priority", rng.u8(..4));
    let company = json!({"group": format!("g{}", rng.u8(..2)), "stop": rng.u8(..3) == 0});
    let rule = if rng.u8(..3) == 0 { rule.with("pool", "best") } else { with_some(rng, rule, 2, company) };
    let conditions = json!({
        "budget_cents": rng.i64(0..600), "usage_limit": rng.u8(..2), "per_member_limit": rng.u8(..2), "code": name,
        "first_order": true, "when": {"channel": ["app"]}, "unless": {"country": ["fr"]}, "ends_at": "2020-01-01",
        "limits": [{"cents": rng.i64(1..600), "period": "day"}, {"uses": 1, "per": "card"}],
    });
    with_some(rng, rule, 12, conditions)
}

/// A rule that could change a quote of one unit, and that a product page's price leaves out.
fn other_rule(rng: &mut Rng) -> Value {
    let kinds = json!([
        fixed_off(50).with("stop", true),
        buy_x_get_y(1, 1).with("pool", "best"),
        percent_off(70).with("min_subtotal_cents", 100).with("group", "g0"),
        percent_off(70).with("min_quantity", 1).with("pool", "best"),
        percent_off(70).with("requires", json!([{"min_cents": 1}])),
    ]);
    one_of(rng, kinds).with("target", target(rng)).with("priority", rng.u8(..4))
}

fn item(rng: &mut Rng) -> Value {
    let cents = rng.i64(0..3000);
    let options =
        json!({"floor_cents": rng.i64(0..2000), "list_price_cents": 2000, "discountable": rng.bool()});
    let options = with_some(rng, json!({}), 4, options);
    let line = json!({"sku": rng.u8(..6), "categories": [rng.u8(..4)], "quantity": 1});
    let line = with_some(rng, line, 4, json!({"attributes": {"brand": "own"}}));
    match rng.u8(..5) {
        0 => line.with("options", options.with("total_cents", cents)),
        _ => line.with("options", options).with("unit_price_cents", cents),
    }
}

fn page(rng: &mut Rng) -> Value {
    let shopper = json!({
        "member": "ann", "codes": ["r0", "r1", "r2", "r3"], "identifiers": {"card": "c"},
        "attributes": {"channel": one_of(rng, json!(["app", "web"])), "country": one_of(rng, json!(["fr", "de"]))},
    });
    let lines = Value::from_iter((0..ITEMS).map(|_| item(rng)));
    with_some(rng, json!({"lines": lines}), 2, shopper)
}

#[test]
fn each_row_equals_the_quote_of_its_one_unit() {
    let db = TestDb::new();
    let mut rows_by_rule_count = [0; 3];
    for seed in 0..SHOPS {
        let rng = &mut Rng::with_seed(seed);
        let (whole, twin) = (format!("whole-{seed}"), format!("twin-{seed}"));
        let settings = jsonb(with_some(rng, json!({}), 3, json!({"max_discount_percent": 40})));
        let mut script = format!(
            "SELECT loyalty.configure_program({settings}, '{whole}'), loyalty.configure_program({settings}, '{twin}');"
        );
        for number in 0..9 {
            let name = format!("r{number}");
            let (rule, programs) = if number < 6 {
                (unit_rule(rng, &name), vec![&whole, &twin])
            } else {
                (other_rule(rng), vec![&whole])
            };
            for program in programs {
                script +=
                    &format!("SELECT loyalty.create_price_rule('{name}', {}, '{program}');", jsonb(&rule));
            }
        }
        db.run(&script);

        for _ in 0..PAGES {
            let page = jsonb(page(rng));
            let found = db.rows(&format!(
                "SELECT line_id, unit_price_cents, price_cents, rule_names
                 FROM loyalty.price_items({page}, program => '{whole}')"
            ));
            let quoted = db.rows(&format!(
                "SELECT n, q.subtotal_cents, q.total_cents, ARRAY(SELECT rule_name FROM unnest(q.applications))
                 FROM jsonb_array_elements({page} -> 'lines') WITH ORDINALITY l (line, n),
                      loyalty.price_cart(jsonb_set({page}, '{{lines}}', jsonb_build_array(line)), NULL, '{twin}') q
                 ORDER BY n"
            ));
            assert_eq!(found, quoted, "seed {seed}\n{script}\n{page}");
            found.iter().for_each(|row| rows_by_rule_count[row.matches('r').count().min(2)] += 1);
        }
    }
    assert!(
        rows_by_rule_count.iter().all(|&rows| rows > 200),
        "too few of some rows: {rows_by_rule_count:?}"
    );
    db.assert_sound();
}
