//! Prices and offers, case by case.

use loyalty_tests::shop::{Shop, With, buy_x_get_y, cart, fixed_off, percent_off};
use loyalty_tests::{Conn, TestDb, Value, json, jsonb};

#[track_caller]
fn items(conn: &Conn, columns: &str, cart: &Value) -> Vec<String> {
    conn.rows(&format!("SELECT {columns} FROM loyalty.price_items({})", jsonb(cart)))
}

fn skus(names: &[&str]) -> Value {
    json!({"skus": names})
}

#[test]
fn each_line_is_priced_as_one_unit_alone() {
    let db = TestDb::new();
    db.configure(json!({"max_discount_percent": 50}));
    db.create_rule(
        "sale",
        &json!({"kind": "unit_price", "price_cents": 800, "target": {"categories": ["tea"]}}),
    );
    db.create_rule("ten", &percent_off(10).with("max_units", 1));
    db.create_rule("bulk", &percent_off(10).with("min_quantity", 1));
    db.create_rule("five", &fixed_off(5));
    let page = json!({"lines": [
        {"line_id": "t", "sku": "green", "category": "tea", "unit_price_cents": 1000},
        {"sku": "black", "category": "tea", "unit_price_cents": 3000, "quantity": 7},
        {"sku": "pot", "unit_price_cents": 1000, "quantity": 0.5, "options": {"floor_cents": 950}},
        {"sku": "card", "unit_price_cents": 1000, "options": {"discountable": false}},
        {"sku": "cheese", "options": {"total_cents": 730}},
        {"sku": "screw", "quantity": 1000, "options": {"total_cents": 90404}},
    ]});
    let reporter = db.connect_as(&["loyalty_report"]);
    reporter.run("SET default_transaction_read_only = on");
    assert_eq!(
        items(&reporter, "*", &page),
        [
            "t|green|1000|720|{sale,ten}|{}",
            "2|black|3000|1500|{sale}|{}",
            "3|pot|1000|950|{ten}|{}",
            "4|card|1000|1000|{}|{}",
            "5|cheese|730|657|{ten}|{}",
            "6|screw|90|81|{ten}|{}"
        ]
    );
    assert_eq!(items(&db, "*", &cart(&[])), [""; 0]);
    assert_eq!(items(&db, "sku", &cart(&[(1, i64::MAX), (1, i64::MAX)])), ["s1", "s2"]);
    db.fails(r#"price_items('{"lines": [{"sku": "a"}]}')"#).assert("22023", "lines[0].unit_price_cents");
}

#[test]
fn an_offer_lists_the_item_in_any_of_its_targets() {
    let db = TestDb::new();
    db.create_rule(
        "three-for-two",
        &buy_x_get_y(2, 1).with("target", json!({"skus": ["s1", "s2"], "max_unit_price_cents": 150})),
    );
    db.create_rule(
        "cup",
        &buy_x_get_y(1, 1).with("target", skus(&["pot"])).with("get_target", skus(&["s2"])),
    );
    db.create_rule("mug", &json!({"kind": "gift", "get_target": skus(&["s3"]), "min_subtotal_cents": 9000}));
    let slots = json!([{"target": skus(&["s3", "s4"])}, {"target": skus(&["s4"])}]);
    db.create_rule("meal", &json!({"kind": "set_price", "price_cents": 5, "slots": slots}));
    db.create_rule("ships", &json!({"kind": "free_shipping", "requires": [{"target": skus(&["s5"])}]}));
    db.create_rule("bulk", &percent_off(5).with("target", skus(&["s1", "s5"])).with("min_quantity", 6));
    db.create_rule("everything", &buy_x_get_y(9, 1));
    let mut page = cart(&[(1, 100), (1, 200), (1, 300), (1, 400), (1, 500), (1, 600)]);
    page["lines"][4]["options"] = json!({"discountable": false});
    assert_eq!(
        items(&db, "offers", &page),
        ["{three-for-two,bulk}", "{cup}", "{meal,mug}", "{meal}", "{ships}", "{}"]
    );
    db.update_rule("cup", json!({"get_target": skus(&["s6"])}));
    assert_eq!(items(&db, "offers", &page)[5], "{cup}");
}

#[test]
fn an_offer_lacks_nothing_but_lines() {
    let db = TestDb::new();
    db.set_now("2027-03-10");
    let deal = buy_x_get_y(2, 1).with("target", skus(&["s1", "s2", "s3"]));
    for (name, key, value) in [
        ("app", "when", json!({"channel": ["app"]})),
        ("coded", "code", json!("SAVE")),
        ("ended", "ends_at", json!("2027-03-01")),
        ("first", "first_order", json!(true)),
        ("full-price", "target", json!({"skus": ["s1", "s2"], "discounted": false})),
        ("later", "starts_at", json!("2027-04-01")),
        ("spent", "usage_limit", json!(0)),
    ] {
        db.create_rule(name, &deal.with(key, value));
    }
    let early = percent_off(10).with("priority", 1);
    db.create_rule("sale", &early.with("target", skus(&["s2"])));
    db.create_rule("final", &early.with("target", skus(&["s3"])).with("stop", true));
    let page = cart(&[(1, 100), (1, 100), (1, 100)]);
    assert_eq!(items(&db, "offers", &page), ["{full-price}", "{}", "{}"]);
    let page =
        page.with("member", "ann").with("codes", ["save"]).with("attributes", json!({"channel": "app"}));
    assert_eq!(items(&db, "offers", &page), ["{app,coded,first,full-price}", "{app,coded,first}", "{}"]);
    let in_april = format!("SELECT offers FROM loyalty.price_items({}, '2027-04-02')", jsonb(&page));
    assert_eq!(db.rows(&in_april)[1], "{app,coded,first,later}");
}

#[test]
fn a_budget_that_is_nearly_spent_serves_the_items_that_fit_it() {
    let db = TestDb::new();
    db.create_rule("ten", &percent_off(10).with("budget_cents", 100));
    let page = cart(&[(1, 2000), (1, 500), (1, 1010), (1, 1000), (1, 500), (1, 9000)]);
    assert_eq!(items(&db, "price_cents", &page), ["2000", "450", "1010", "900", "450", "9000"]);
    db.call(&format!("reserve_order('r', {})", jsonb(cart(&[(1, 1000)]))));
    assert_eq!(items(&db, "price_cents", &page)[1], "500");
    assert_eq!(items(&db, "price_cents", &page.with("reservation", "r"))[1], "450");
}

#[test]
fn many_items_read_the_tables_as_often_as_one() {
    let db = TestDb::watched();
    let limited = percent_off(5).with("per_member_limit", 3).with("budget_cents", 1_000_000_000);
    db.create_rule("first", &limited.with("first_order", true));
    db.create_rule(
        "daily",
        &limited.with("code", "SAVE").with("limits", json!([{"uses": 9, "period": "day"}])),
    );
    db.create_rule("spent", &limited.with("usage_limit", 0));
    db.create_rule(
        "deal",
        &buy_x_get_y(2, 1).with("usage_limit", 9).with("target", json!({"skus": ["s1", "s2", "s3"]})),
    );
    // The program's row is read again only if some other transaction has ended since the last call.
    let scans = "SELECT sum(seq_scan + idx_scan) FROM pg_stat_xact_all_tables
                 WHERE schemaname = 'loyalty' AND relname !~ '^_programs'";
    db.run("BEGIN");
    let [_, one, many] = [1, 1, 200].map(|count| {
        let lines = Vec::from_iter((0..count).map(|n| (1, 1000 + 37 * n)));
        let page = cart(&lines).with("member", "ann").with("codes", ["SAVE"]);
        let before = db.int(scans);
        assert_eq!(items(&db, "rule_names, offers", &page)[0], "{daily,first}|{deal}");
        db.int(scans) - before
    });
    assert!(one > 0 && many == one, "{many} scans for many items, and {one} for one");
}

#[test]
fn a_set_is_not_offered_for_an_item_that_its_own_target_bars() {
    let db = TestDb::new();
    let slots = json!([{"target": {"skus": ["a"]}, "quantity": 2}]);
    db.create_rule(
        "set",
        &json!({"kind": "set_price", "slots": slots, "percent": 10, "target": {"reduced": false}}),
    );
    let line = |list_price| json!({"sku": "a", "unit_price_cents": 500, "options": {"list_price_cents": list_price}});
    let cart = json!({"lines": [line(500), line(600)]});
    assert_eq!(db.rows(&format!("SELECT offers FROM loyalty.price_items('{cart}')")), ["{set}", "{}"]);
}
