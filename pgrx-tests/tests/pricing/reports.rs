//! Drafts and reports: `preview_cart`, `backtest` and `rule_report`.

use loyalty_tests::shop::{Shop, With, cart, fixed_off, percent_off, returning};
use loyalty_tests::{Value, json, jsonb};

use crate::shop;

#[test]
fn a_preview_takes_stored_data_and_the_clock_as_met_and_needs_no_role() {
    let db = shop();
    db.create_rule("stored", &fixed_off(500));
    let rules = json!({"r": {
        "kind": "fixed_off", "amount_cents": 100, "starts_at": "2001-01-01", "ends_at": "2001-01-02",
        "schedule": {"from": "03:00", "to": "03:01"}, "usage_limit": 0, "budget_cents": 1, "per_member_limit": 0,
        "first_order": true, "statuses": ["gold"], "eligibility": "absent"}});
    let order = cart(&[(1, 1000)]).with("member", "m");
    let sql = format!(
        "SELECT total_cents, applications FROM loyalty.preview_cart({}, {})",
        jsonb(order),
        jsonb(rules)
    );
    assert_eq!(db.connect_as(&[]).text(&sql), r#"900|{"(,r,,100,{100})"}"#);
}

#[test]
fn a_preview_still_checks_what_the_cart_shows() {
    let db = shop();
    let preview = |cart: Value, rule: Value| {
        let (cart, rules) = (jsonb(cart), jsonb(json!({"r": rule})));
        db.text(&format!("SELECT discount_cents, codes FROM loyalty.preview_cart({cart}, {rules})"))
    };
    let (order, rule) = (cart(&[(1, 1000)]), fixed_off(100));
    assert_eq!(preview(order.clone(), rule.with("code", "A")), "0|{}");
    assert_eq!(
        preview(order.with("codes", json!(["a", "b"])), rule.with("code", "A")),
        r#"100|{"(A,t,)","(B,f,unknown_code)"}"#
    );
    assert_eq!(preview(order.with("currency", "GBP"), rule.with("currency", "EUR")), "0|{}");
    assert_eq!(preview(order.clone(), rule.with("min_subtotal_cents", 1001)), "0|{}");
}

#[test]
fn a_backtest_prices_the_periods_orders_under_draft_rules() {
    let db = shop();
    db.create_rule("live", &fixed_off(100));
    let mut order = cart(&[(1, 1000), (2, 3000)]).with("shipping_cents", 40);
    order["lines"][1]["attributes"] = json!({"brand": "x"});
    order["lines"][1]["category"] = json!("tea");
    for (id, day, codes) in [("early", 1, "A"), ("coded", 2, "A"), ("plain", 3, "B"), ("late", 4, "A")] {
        db.set_now(&format!("2027-02-{day}Z"));
        db.place(id, &order.with("codes", json!([codes])));
    }
    let draft = jsonb(json!({
        "tea": percent_off(10).with("target", json!({"categories": ["tea"], "attributes": {"brand": ["x"]}})),
        "post": {"kind": "free_shipping", "code": "a"}}));
    let rows =
        db.rows(&format!("SELECT * FROM loyalty.backtest({draft}, '2027-02-02Z', '2027-02-04Z') ORDER BY 1"));
    assert_eq!(rows, ["coded|100|640", "plain|100|600"]);
    db.fails(r#"backtest('{"bad": {"kind": "fixed_off"}}', '2030-01-01', '2030-01-02')"#)
        .assert("22023", "amount_cents");
}

#[test]
fn the_rule_report_spans_versions_and_leaves_cancelled_orders_out() {
    let db = shop();
    db.create_rule("all", &fixed_off(100));
    db.create_rule("big", &percent_off(10).with("min_subtotal_cents", 5000));
    db.place("1", &cart(&[(1, 1000)]).with("member", "m"));
    db.update_rule("all", json!({"amount_cents": 200}));
    db.place("2", &cart(&[(1, 5000)]).with("member", "m"));
    db.place("3", &cart(&[(1, 1000)]));
    db.place("4", &cart(&[(1, 9000)]).with("member", "n"));
    db.call(&format!("refund_order('4', 'k', {})", returning(&[(1, 1)])));
    db.set_now("2027-02-01Z");
    db.place("5", &cart(&[(1, 1000)]));
    assert_eq!(
        db.rows("SELECT * FROM loyalty.rule_report('2027-01-15 12:00Z', '2027-02-01Z') ORDER BY 1"),
        ["all|USD|3|1|500|6000", "big|USD|1|1|500|4300"]
    );
}
