//! `order_trigger` with `program_column`: one table for the orders of many programs.

use loyalty_tests::shop::{Shop, With, fixed_off};
use loyalty_tests::{Conn, SqlError, TestDb, Value, json, jsonb, quote};

use crate::usual_cart;

const TIMES: [&str; 2] = ["BEFORE INSERT", "AFTER INSERT"];

fn arguments() -> Value {
    json!({"program_column": "shop", "order_id": "id", "cart": "cart", "set": {"total": "total_cents"}})
}

/// The programs `1` and `2` give 100 and 200 off. The table has no primary key.
fn platform(shop_type: &str) -> TestDb {
    let db = TestDb::new();
    for shop in [1, 2] {
        db.call(&format!("configure_program('{{}}', program => '{shop}')"));
        db.call(&format!("create_price_rule('r', {}, program => '{shop}')", jsonb(fixed_off(100 * shop))));
    }
    db.run(&format!(
        "CREATE TABLE sales (shop {shop_type}, id int, cart jsonb, total int); GRANT ALL ON sales TO PUBLIC"
    ));
    db
}

fn attach(db: &Conn, name: &str, when: &str, arguments: &Value) {
    db.run(&format!(
        "CREATE OR REPLACE TRIGGER {name} {when} ON sales FOR EACH ROW EXECUTE FUNCTION loyalty.order_trigger({})",
        quote(arguments)
    ));
}

fn insert(conn: &Conn, shop: &str) -> Result<(), SqlError> {
    conn.try_run(&format!("INSERT INTO sales VALUES ({shop}, 7, {})", jsonb(usual_cart())))
}

#[test]
fn each_row_is_an_order_of_its_own_program_and_gets_only_its_own_amounts() {
    for (when, shop_type) in TIMES.into_iter().flat_map(|when| [(when, "text"), (when, "bigint")]) {
        let db = platform(shop_type);
        attach(&db, "price", when, &arguments());
        db.run(&format!("INSERT INTO sales VALUES ('1', 7, {0}), ('2', 7, {0})", jsonb(usual_cart())));
        let expected = ["1|7|1900", "2|7|1800"];
        assert_eq!(db.rows("SELECT shop, id, total FROM sales ORDER BY 1"), expected);
        assert_eq!(db.rows("SELECT program, order_id, total_cents FROM loyalty.orders ORDER BY 1"), expected);
    }
}

#[test]
fn an_action_without_a_cart_finds_the_order_in_the_rows_program() {
    let db = platform("text");
    attach(&db, "price", "BEFORE INSERT", &arguments());
    attach(&db, "cancel", "AFTER UPDATE", &arguments().with("action", "cancel"));
    for shop in ["'1'", "'2'"] {
        insert(&db, shop).unwrap();
    }
    db.run("UPDATE sales SET total = 0 WHERE shop = '2'");
    assert_eq!(db.rows("SELECT program, status FROM loyalty.orders ORDER BY 1"), ["1|placed", "2|cancelled"]);
}

#[test]
fn a_row_cannot_name_a_program_that_is_missing_or_closed_to_the_caller() {
    let db = platform("text");
    let (app, staff) = (db.connect_as(&["loyalty_app"]), db.create_role(&[]));
    db.call(&format!("configure_program({}, program => '2')", jsonb(json!({"roles": [staff]}))));
    for when in TIMES {
        attach(&db, "price", when, &arguments());
        for (shop, code, words) in [
            ("NULL", "22004", "the program in column \"shop\" must not be NULL"),
            ("''", "22023", "the program in column \"shop\" must be 1 to 200 bytes long"),
            ("'3'", "42704", "\"3\""),
            ("'2'", "42501", "may not use program \"2\""),
        ] {
            insert(&app, shop).unwrap_err().assert(code, words);
        }
    }
    insert(&app, "'1'").unwrap();
    assert_eq!(db.rows("SELECT program FROM loyalty.orders"), ["1"]);
}

#[test]
fn a_malformed_program_column_says_why() {
    let db = platform("text");
    for (arguments, words) in [
        (arguments().with("program", "1"), "must not have both program and program_column"),
        (arguments().with("program_column", "absent"), "program_column names \"absent\""),
        (arguments().with("program_column", 1), "program_column must be a string"),
    ] {
        attach(&db, "price", "BEFORE INSERT", &arguments);
        insert(&db, "'1'").unwrap_err().assert("22023", words);
    }
}
