//! What a call costs follows the size of its input and of its result.

use loyalty_tests::shop::{Shop, With, cart, fixed_off};
use loyalty_tests::{Conn, Value, json, jsonb};

use crate::{shop, watched_shop};

/// The most memory that the backend has had so far.
fn peak_bytes(conn: &Conn) -> i64 {
    conn.int(r"SELECT substring(pg_read_file('/proc/self/status') FROM 'VmHWM:\s*(\d+) kB')::bigint * 1024")
}

fn long_cart(lines: usize, quantity: i64) -> String {
    format!(
        "(SELECT jsonb_build_object('lines', jsonb_agg(jsonb_build_object(
             'sku', n, 'quantity', {quantity}, 'unit_price_cents', 100000 + n))) FROM generate_series(1, {lines}) n)"
    )
}

fn drafts(count: usize, rule: &Value) -> String {
    format!("(SELECT jsonb_object_agg(n, {}::jsonb) FROM generate_series(1, {count}) n)", jsonb(rule))
}

fn a_cent_off_each_unit() -> Value {
    json!({"kind": "unit_off", "amount_cents": 1})
}

/// A fifth of the largest result, which keeps a debug build quick.
#[test]
fn a_result_takes_little_more_than_three_times_its_size() {
    const RULES: usize = 500;
    let db = watched_shop();
    let growth = |rules| {
        let before = peak_bytes(&db);
        let (cart, rules) = (long_cart(10_000, 1), drafts(rules, &a_cent_off_each_unit()));
        let discount = db.int(&format!("SELECT discount_cents FROM loyalty.preview_cart({cart}, {rules})"));
        (discount, peak_bytes(&db) - before)
    };
    growth(1);
    let (discount, bytes) = growth(RULES);
    assert_eq!(discount, RULES as i64 * 10_000);
    assert!(bytes < discount * 8 * 33 / 10, "{bytes} bytes");
}

#[test]
fn an_order_of_many_applications_is_stored_and_read_whole_and_in_order() {
    let db = shop();
    let order = cart(&[(1, 1_000_000), (1, 2_000_000)]);
    for count in 1..=201 {
        db.create_rule(&format!("{count:03}"), &fixed_off(count));
        if [100, 201].contains(&count) {
            let applications = |call| {
                db.text(&format!("SELECT cardinality(applications), applications FROM loyalty.{call}"))
            };
            let placed = applications(format!("place_order('{count}', {})", jsonb(&order)));
            assert!(placed.starts_with(&format!("{count}|")));
            assert_eq!(applications(format!("get_order('{count}')")), placed);
        }
    }
    db.call("cancel_order('201', 'k')");
    db.assert_sound();
}

#[test]
fn a_number_with_endless_zeros_is_cut_short_in_a_line_and_in_a_target() {
    // Citus prints every digit of a cart that it sends to another node.
    let db = watched_shop();
    // PostgreSQL prints each number that it turns into jsonb, so the subquery has it turn only one.
    let numbers = "jsonb_build_object('size', (SELECT jsonb_agg((SELECT to_jsonb(round(0.5, 16383)))) FROM generate_series(1, 20000)))";
    let order = format!(
        "jsonb_build_object('lines', jsonb_build_array(jsonb_build_object(
             'sku', 'a', 'quantity', 1, 'unit_price_cents', 100, 'attributes', {numbers})))"
    );
    let rule = format!(
        "{}::jsonb || jsonb_build_object('target', jsonb_build_object('attributes', {numbers}))",
        jsonb(fixed_off(7))
    );
    db.run("SET statement_timeout = '10s'");
    let preview = format!("preview_cart({order}, jsonb_build_object('r', {rule}))");
    assert_eq!(db.int(&format!("SELECT discount_cents FROM loyalty.{preview}")), 7);

    // A repeat is compared with this text, so it must stay what it is in the orders of every version.
    db.call(&format!("place_order('o', {order})"));
    let stored = db.json("SELECT cart #> '{lines, 0, attributes, size}' FROM loyalty._carts");
    assert_eq!(stored, json!([format!("0.5{}...", "0".repeat(37))]));

    let huge = order.replace("round(0.5, 16383)", "1e131071");
    db.fails(&format!("preview_cart({huge}, '{{}}')")).assert("22023", "a short number");
}

#[test]
fn a_carts_units_are_split_into_at_most_500_000_runs() {
    let db = shop();
    // Each rule's spare cents end at another unit of every line.
    let preview = |splits: i64, last: &Value| {
        let split = |n| (format!("{n:03}"), fixed_off(n * 50_000));
        let rules = Value::from_iter((1..=splits).map(split)).with("last", last.with("priority", 1000));
        format!(
            "SELECT cardinality(applications) FROM loyalty.preview_cart({}, {})",
            long_cart(10_000, 1000),
            jsonb(rules)
        )
    };
    assert_eq!(db.int(&preview(49, &a_cent_off_each_unit())), 50);
    db.error(&preview(51, &a_cent_off_each_unit())).assert("54000", "500000 runs");
    assert_eq!(db.int(&preview(51, &fixed_off(1))), 52);
}

/// An error that only the last draft has shows whether parsing got that far.
#[test]
fn parsing_drafts_yields_to_a_timeout() {
    let db = shop();
    let rules = drafts(99_999, &json!({"kind": "free_shipping"}));
    db.run(&format!(r#"CREATE TABLE drafts AS SELECT {rules} || '{{"last": {{}}}}' AS rules"#));
    let preview = r#"SELECT loyalty.preview_cart('{"lines": []}', rules) FROM drafts"#;
    db.error(preview).assert("22023", "last");
    db.error(&format!("SET statement_timeout = 20; {preview}")).assert("57014", "timeout");
}
