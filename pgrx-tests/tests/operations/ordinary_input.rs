//! A document means the same in the other forms in which people type and save it, or its error names the cause.

use loyalty_tests::{Conn, TestDb, Value, json, jsonb};

use crate::shop::{self, comparable};

/// The sample settings, rule and cart, as one value for pointers to reach into.
fn samples() -> Value {
    json!({"settings": shop::sample("settings"), "rule": shop::sample("rule"), "cart": shop::sample("cart")})
}

/// An order under these documents on a Friday at noon, and the period that its rule was given.
fn outcome(conn: &Conn, documents: &Value) -> Result<Vec<String>, loyalty_tests::SqlError> {
    let [settings, rule, cart] = ["settings", "rule", "cart"].map(|name| jsonb(&documents[name]));
    let rows = conn.try_rows(&format!(
        "BEGIN; SET LOCAL loyalty.now = '2027-03-05 12:00Z';
         SELECT loyalty.configure_program({settings}), loyalty.create_price_rule('sample', {rule});
         SELECT to_jsonb(placed) FROM loyalty.place_order('sample', {cart}) placed
         UNION ALL SELECT to_jsonb(loyalty.quote_points('m1', 5000))
         UNION ALL SELECT jsonb_build_array(starts_at, ends_at) FROM loyalty.price_rules WHERE name = 'sample'"
    ));
    conn.run("ROLLBACK");
    rows.map(|rows| comparable(&rows))
}

fn open() -> (TestDb, Vec<String>) {
    let db = shop::open();
    let expected = outcome(&db, &samples()).unwrap();
    assert!(expected[0].contains(r#""rule_name":"sample""#), "the sample rule must apply: {expected:?}");
    (db, expected)
}

fn with(pointer: &str, value: &Value) -> Value {
    let mut documents = samples();
    let (parent, key) = pointer.rsplit_once('/').unwrap();
    match documents.pointer_mut(parent).unwrap() {
        Value::Array(elements) => elements[key.parse::<usize>().unwrap()] = value.clone(),
        object => object[key] = value.clone(),
    }
    documents
}

fn respell(value: &mut Value, spelling: &impl Fn(&Value) -> Option<Value>) {
    match value {
        Value::Array(elements) => elements.iter_mut().for_each(|part| respell(part, spelling)),
        Value::Object(entries) => entries.values_mut().for_each(|part| respell(part, spelling)),
        scalar => *scalar = spelling(scalar).unwrap_or(scalar.clone()),
    }
}

#[test]
fn numbers_and_truths_as_drivers_and_spreadsheets_send_them() {
    let (db, expected) = open();
    let spellings: [fn(&Value) -> Option<Value>; 4] = [
        |value| value.as_number().map(|number| json!(number.to_string())),
        |value| value.as_f64().map(|number| json!(number)),
        |value| value.as_f64().map(|number| json!(format!(" {number:.2}\u{A0}"))),
        |value| value.as_bool().map(|truth| json!(truth.to_string().to_uppercase())),
    ];
    for spelling in spellings {
        let mut documents = samples();
        respell(&mut documents, &spelling);
        assert_eq!(outcome(&db, &documents).unwrap(), expected, "{documents}");
    }
}

#[test]
fn letter_case_spaces_accents_and_spellings_of_dates() {
    let (db, expected) = open();
    let forms = json!({
        "/settings/currency": ["usd", " Usd\n"],
        "/settings/time_zone": ["europe/paris", " EUROPE/PARIS "],
        "/rule/kind": ["BUY_X_GET_Y", " Buy_X_Get_Y\r\n"],
        "/rule/currency": ["usd", null],
        "/rule/code": ["ÉTÉ", "été ", "e\u{301}te\u{301}"],
        "/rule/schedule/days/0": ["Fri", "FRIDAY", " friday "],
        "/rule/schedule/from": ["9:00", "09:00:00", " 09:00 "],
        "/rule/starts_at": ["2027-01-01 09:00:00.5", "2027-01-01T08:00:00.500Z", "2027-01-01 08:00:00.5+00",
                            "2027-01-01t03:00:00.5-0500", "2027-01-01 08:00:00.5 UTC"],
        "/rule/ends_at": [" 2027-06-30 ", "2027-6-30", "2027/06/30", "2027-07-01 00:00", "2027-06-30T22:00:00.000Z"],
        "/cart/currency": ["usd ", null],
        "/cart/codes/0": ["\u{FEFF}été", "\tÉTÉ\u{A0}", "E\u{301}TE\u{301}"],
        "/cart/lines/0/attributes/brand": [["x"], ["y", "x", null]],
        "/cart/lines/0/created_at": ["a column of the shop's own"],
    });
    for (pointer, values) in forms.as_object().unwrap() {
        for value in values.as_array().unwrap() {
            assert_eq!(outcome(&db, &with(pointer, value)), Ok(expected.clone()), "{pointer}: {value}");
        }
    }
}

#[test]
fn a_form_that_is_in_doubt_is_an_error_that_names_the_cause() {
    let db = shop::open();
    for (pointer, value, words) in [
        ("/cart/lines/0/unit_price_cents", json!(19.99), "minor units"),
        ("/cart/lines/0/unit_price_cents", json!("19.99"), "minor units"),
        (
            "/cart/lines/0/unit_price_cents",
            json!("1,200"),
            r#"lines[0].unit_price_cents must be a whole number, found "1,200""#,
        ),
        ("/cart/lines/0/unit_price_cents", json!("$12"), r#"found "$12""#),
        ("/cart/lines/1/quantity", json!(""), "lines[1].quantity"),
        ("/cart/lines/1/options/earns", json!("no"), "true or false"),
        ("/cart/shippingCents", json!(500), r#"Did you mean "shipping_cents"?"#),
        ("/cart/Member ", json!("m1"), r#"Did you mean "member"?"#),
        ("/cart/codes", json!("a, b"), "codes must be an array"),
        ("/cart", json!(shop::sample("cart").to_string()), "JSON string"),
        ("/rule/percent", json!("12,5"), "Write 12.5"),
        ("/rule/percent", json!("12.5%"), "Write 12.5"),
        ("/rule/kind", json!("buy-x-get-y"), r#"Did you mean "buy_x_get_y"?"#),
        ("/rule/ends_at", json!("01/02/2027"), "ambiguous"),
        ("/rule/ends_at", json!("30.06.2027"), "Write the year first"),
        ("/rule/ends_at", json!("June 30, 2027"), "ISO 8601"),
        ("/rule/ends_at", json!(46568), "ends_at must be a string"),
        ("/rule/schedule/to", json!("7pm"), "24-hour clock"),
        ("/rule/statuses/0", json!("Gold"), r#""Gold""#),
        ("/settings/currency", json!("$"), "ISO 4217"),
        ("/settings/time_zone", json!("+01:00"), "not an offset"),
        ("/settings/buy/price_per_1000", json!(12.5), "whole number"),
    ] {
        outcome(&db, &with(pointer, &value)).expect_err(pointer).assert("22023", words);
    }
}

#[test]
fn ids_are_compared_byte_for_byte_and_a_whole_number_is_its_digits() {
    let db = TestDb::new();
    let members = ["zoë", "zoe\u{308}", "Zoë", "zoë ", "17850"];
    for (points, member) in (1..).zip(members) {
        assert_eq!(
            db.int(&format!("SELECT balance FROM loyalty.earn_points('{member}', {points}, 'gift')")),
            points
        );
    }
    db.run(r#"SELECT loyalty.place_order('1', '{"member": 17850.0, "lines": [{"sku": 2e3, "quantity": 1, "unit_price_cents": 1}]}')"#);
    assert_eq!(
        db.text("SELECT member, sku FROM loyalty.orders JOIN loyalty.order_lines USING (order_id)"),
        "17850|2000"
    );
}
