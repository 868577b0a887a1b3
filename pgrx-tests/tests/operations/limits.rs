//! Each limit works when it is reached, and is refused one past it. Those of expressions are in `eligibility/limits.rs`.

use loyalty_tests::shop::Shop;
use loyalty_tests::{Conn, TestDb};

use crate::shop;

/// `call(size)` is what follows `SELECT count(*) FROM loyalty.`.
#[track_caller]
fn assert_limit(conn: &Conn, most: usize, code: &str, call: impl Fn(usize) -> String) {
    let sql = |size| format!("SELECT count(*) FROM loyalty.{}", call(size));
    conn.error(&sql(most + 1)).assert(code, &most.to_string());
    conn.run(&sql(most));
}

fn repeated(text: &str, count: usize, separator: &str) -> String {
    vec![text; count].join(separator)
}

fn cart(lines: usize, quantity: usize) -> String {
    let line = format!(r#"{{"sku": "pot", "quantity": {quantity}, "unit_price_cents": 999}}"#);
    format!(r#"'{{"lines": [{}]}}'"#, repeated(&line, lines, ","))
}

#[test]
fn a_document_has_8_mb_and_32_levels() {
    let db = TestDb::new();
    let padded = |bytes| {
        format!(
            "jsonb_build_object('lines', '[]'::jsonb, 'facts', jsonb_build_object('text', repeat('x', {bytes})))"
        )
    };
    let overhead = db.int(&format!("SELECT pg_column_size({})", padded(0))) as usize;
    assert_limit(&db, 8 << 20, "54000", |bytes| format!("price_cart({})", padded(bytes - overhead)));

    let nested = |depth| {
        format!(
            r#"price_cart('{{"lines": [], "facts": {{"a": {}{}}}}}')"#,
            "[".repeat(depth - 2),
            "]".repeat(depth - 2)
        )
    };
    assert_limit(&db, 32, "54000", nested);
    db.error(&format!("SELECT loyalty.{}", nested(2000))).assert("54000", "nested");
}

#[test]
fn a_cart_has_10_000_lines_50_codes_and_a_billion_of_each_thing() {
    let db = shop::open();
    db.run(r#"SELECT loyalty.update_price_rule('3 für 2', '{"target": null}')"#);
    assert_limit(&db, 10_000, "54000", |lines| format!("place_order('lines', {})", cart(lines, 1)));
    assert_limit(&db, 1_000_000_000, "54000", |quantity| {
        format!("place_order('units', {})", cart(3, quantity))
    });
    assert_eq!(db.int("SELECT discount_cents FROM loyalty.get_order('units')"), 999_000_000_000);
    assert_limit(&db, 50, "54000", |codes| {
        format!(
            "price_cart(shop.cart() || (SELECT jsonb_build_object('codes', array_agg(n)) FROM generate_series(1, {codes}) n))"
        )
    });
    assert_limit(&db, 10_000, "54000", |lines| {
        let returned = "jsonb_agg(jsonb_build_object('line_id', n, 'quantity', 1))";
        format!("refund_order('lines', 'all', (SELECT {returned} FROM generate_series(1, {lines}) n))")
    });
    db.assert_sound();
}

#[test]
fn a_program_has_100_000_active_rules() {
    let db = TestDb::new();
    let create = |name: &str| {
        format!(
            r#"SELECT loyalty.create_price_rule('{name}', '{{"kind": "fixed_off", "amount_cents": 1, "target": {{"skus": ["{name}"]}}}}')"#
        )
    };
    db.run(&create("first"));
    // Copying the row is many times quicker than that many calls of a debug build.
    db.run(
        "INSERT INTO loyalty._rules
         SELECT copy.* FROM (SELECT nextval('loyalty._rule_ids') AS n FROM generate_series(2, 99999)) ids, loyalty._rules r,
              jsonb_populate_record(r, jsonb_build_object('name', n, 'id', n, 'family', n)) copy",
    );
    db.run(&create("pot"));
    db.error(&create("cup")).assert("54000", "100000 active rules");
    db.run(r#"SELECT loyalty.update_price_rule('pot', '{"amount_cents": 7}')"#);
    assert_eq!(db.int(&format!("SELECT discount_cents FROM loyalty.price_cart({})", cart(1, 1))), 7);
    db.run(&format!("SELECT loyalty.deactivate_price_rule('first'); {}", create("cup")));
}

#[test]
fn a_batch_has_50_questions() {
    assert_limit(&shop::open(), 50, "54000", |count| {
        format!("evaluate_batch('[{}]')", repeated(r#"{"binding": "club", "subject": "m1"}"#, count, ","))
    });
}

#[test]
fn an_id_has_200_bytes_and_a_note_10_000() {
    let db = shop::open();
    let noise = |bytes| {
        format!("(SELECT left(string_agg(md5(n::text), ''), {bytes}) FROM generate_series(1, 400) n)")
    };
    assert_limit(&db, 200, "22023", |bytes| format!("configure_program('{{}}', {})", noise(bytes)));
    assert_limit(&db, 200, "22023", |bytes| {
        format!("earn_points({0}, 1, {0}, program => {0})", noise(bytes))
    });
    assert_limit(&db, 200, "22023", |bytes| {
        format!("place_order({0}, shop.cart({0}), program => {0})", noise(bytes))
    });
    assert_limit(&db, 10_000, "54000", |bytes| format!("earn_points('m1', 1, 'noted', {})", noise(bytes)));
    db.error("SELECT loyalty.balance(repeat('é', 101))").assert("22023", "200 bytes long, found 202");
}

#[test]
fn lists_of_codes_and_roles_have_an_end() {
    let db = shop::open();
    db.error("SELECT loyalty.generate_codes('mailing', 10000001, 'many')").assert("54000", "10000000");
    db.error("SELECT loyalty.disable_codes(array_fill('a'::text, '{1000001}'))").assert("54000", "1000000");
    assert_limit(&db, 1000, "54000", |count| {
        format!(r#"configure_program('{{"roles": [{}]}}')"#, repeated("\"postgres\"", count, ","))
    });
}

#[test]
fn a_sum_past_bigint_is_22003_and_the_views_and_verify_still_work() {
    let db = shop::open();
    let most = i64::MAX;
    let dear = |quantity| {
        format!(r#"'{{"lines": [{{"sku": "a", "quantity": {quantity}, "unit_price_cents": {most}}}]}}'"#)
    };
    db.run(r#"SELECT loyalty.create_price_rule('free', '{"kind": "percent_off", "percent": 100}')"#);
    for name in ["first", "second"] {
        db.run(&format!("SELECT loyalty.earn_points('{name}', {most}, 'all')"));
    }
    db.run(&format!("SELECT loyalty.place_order('dear', {})", dear(1)));
    for call in [
        "earn_points('first', 1, 'more')".to_owned(),
        "transfer_points('first', 'second', 1, 'more')".to_owned(),
        "liability()".to_owned(),
        format!("price_cart({})", dear(2)),
    ] {
        db.error(&format!("SELECT loyalty.{call}")).assert("22003", "bigint");
    }
    assert!(shop::contents(&db, "default").concat().contains(&format!(r#""total_discount_cents":{most}"#)));
    db.assert_sound();
}
