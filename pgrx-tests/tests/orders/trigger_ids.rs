//! `order_trigger` and the order's id: lists of columns, `prefix` and `on_repeat`.

use loyalty_tests::shop::{Shop, With, cart};
use loyalty_tests::{Conn, SqlError, TestDb, Value, json, jsonb, quote, wait_until};

const TIMES: [&str; 2] = ["BEFORE INSERT", "AFTER INSERT"];

fn arguments(order_id: Value) -> Value {
    json!({"order_id": order_id, "cart": "cart", "set": {"total": "total_cents"}})
}

/// Makes a table with the trigger on it. The two texts differ in collation, which must not matter.
#[track_caller]
fn make_table(db: &Conn, table: &str, when: &str, arguments: &Value) {
    db.run(&format!(
        r#"DROP TABLE IF EXISTS {table};
           CREATE TABLE {table} (shop text COLLATE "C", till text COLLATE "POSIX", number int DEFAULT 7,
                                 cart jsonb, total int);
           CREATE TRIGGER price {when} ON {table} FOR EACH ROW EXECUTE FUNCTION loyalty.order_trigger({})"#,
        quote(arguments)
    ));
}

fn insert(db: &Conn, table: &str, [shop, till]: [&str; 2], cents: i64) -> Result<(), SqlError> {
    let (shop, till, cart) = (quote(shop), quote(till), jsonb(cart(&[(1, cents)])));
    db.try_run(&format!("INSERT INTO {table} (shop, till, cart) VALUES ({shop}, {till}, {cart})"))
}

fn order_ids(db: &Conn) -> Vec<String> {
    db.rows("SELECT order_id FROM loyalty.orders ORDER BY total_cents")
}

#[test]
fn a_list_of_columns_is_escaped_and_joined_so_that_no_two_rows_share_an_id() {
    let rows = [
        (["a", "b"], "a/b/7"),
        (["a/b", "c"], r"a\/b/c/7"),
        (["a", "b/c"], r"a/b\/c/7"),
        ([r"a\", "b/c"], r"a\\/b\/c/7"),
        ([r"a\/b", "c"], r"a\\\/b/c/7"),
        (["", "/"], r"/\//7"),
        (["/", ""], r"\///7"),
        (["thé", "'{\"NULL\"}"], "thé/'{\"NULL\"}/7"),
    ];
    for when in TIMES {
        let db = TestDb::new();
        make_table(&db, "sales", when, &arguments(json!(["shop", "till", "number"])));
        for (cents, (texts, _)) in (1..).zip(rows) {
            insert(&db, "sales", texts, cents).unwrap();
        }
        assert_eq!(order_ids(&db), rows.map(|(_, order_id)| order_id));
        assert!(db.bool(
            "SELECT every(total IS NOT DISTINCT FROM (cart #> '{lines,0,unit_price_cents}')::int) FROM sales"
        ));
    }
}

#[test]
fn a_column_that_is_not_in_a_list_is_not_escaped_and_neither_is_the_prefix() {
    let db = TestDb::new();
    for (cents, order_id) in [(1, json!("shop")), (2, json!(["shop"]))] {
        make_table(&db, "sales", "AFTER INSERT", &arguments(order_id).with("prefix", "web/"));
        insert(&db, "sales", [r"a/b\", ""], cents).unwrap();
    }
    assert_eq!(order_ids(&db), [r"web/a/b\", r"web/a\/b\\"]);
}

#[test]
fn a_null_part_and_an_id_that_is_too_long_name_their_columns() {
    for when in TIMES {
        let db = TestDb::new();
        make_table(&db, "sales", when, &arguments(json!(["shop", "till"])).with("prefix", "p"));
        db.error(&format!("INSERT INTO sales (shop, cart) VALUES ('a', {})", jsonb(cart(&[(1, 1)]))))
            .assert("22004", "the order id in column \"till\" must not be NULL");
        insert(&db, "sales", [&"/".repeat(99), ""], 1).unwrap();
        insert(&db, "sales", [&"/".repeat(99), "x"], 1)
            .unwrap_err()
            .assert("22023", "columns \"shop\", \"till\" must be 1 to 200 bytes long, found 201");
    }
}

#[test]
fn a_malformed_key_says_why() {
    let db = TestDb::new();
    let good = arguments(json!("shop"));
    for (arguments, words) in [
        (arguments(json!([])), "order_id must be a column's name or a list of 1 to 32 names"),
        (arguments(json!(vec!["shop"; 33])), "1 to 32"),
        (arguments(json!(["shop", null])), "order_id must be"),
        (arguments(json!(7)), "order_id must be"),
        (arguments(json!(["shop", "absent"])), "order_id names \"absent\""),
        (good.with("prefix", json!(["a"])), "prefix must be a string"),
        (good.with("on_repeat", "ignore"), "on_repeat must be one of replay, error"),
    ] {
        make_table(&db, "sales", "BEFORE INSERT", &arguments);
        insert(&db, "sales", ["a", "b"], 1).unwrap_err().assert("22023", words);
    }
}

#[test]
fn a_prefix_keeps_apart_two_tables_that_number_their_rows_alike() {
    for when in TIMES {
        let db = TestDb::new();
        for table in ["web", "store"] {
            make_table(&db, table, when, &arguments(json!("number")).with("prefix", format!("{table}-")));
        }
        insert(&db, "web", ["", ""], 1).unwrap();
        insert(&db, "store", ["", ""], 2).unwrap();
        assert_eq!(order_ids(&db), ["web-7", "store-7"]);
        assert_eq!(db.text("SELECT web.total, store.total FROM web, store"), "1|2");
    }
}

#[test]
fn on_repeat_decides_whether_a_row_can_be_inserted_under_the_id_of_an_order() {
    for when in TIMES {
        let db = TestDb::new();
        for order_id in ["placed", "cancelled"] {
            db.place(order_id, &cart(&[(1, 20)]));
        }
        db.call("cancel_order('cancelled', 'k')");

        make_table(&db, "sales", when, &arguments(json!("shop")).with("on_repeat", "replay"));
        insert(&db, "sales", ["placed", ""], 20).unwrap();
        assert_eq!(db.int("SELECT total FROM sales"), 20);

        make_table(&db, "sales", when, &arguments(json!("shop")).with("on_repeat", "error"));
        for (order_id, cents) in [("placed", 20), ("placed", 30), ("cancelled", 20)] {
            insert(&db, "sales", [order_id, ""], cents)
                .unwrap_err()
                .assert("23505", "has already been placed");
        }
        insert(&db, "sales", ["new", ""], 40).unwrap();
        assert_eq!(db.rows("SELECT shop, total FROM sales"), ["new|40"]);
    }
}

#[test]
fn on_repeat_lets_an_update_repeat_the_order() {
    let db = TestDb::new();
    make_table(&db, "sales", "AFTER INSERT OR UPDATE", &arguments(json!("shop")).with("on_repeat", "error"));
    insert(&db, "sales", ["a", ""], 20).unwrap();
    db.run("UPDATE sales SET till = 'b'");
    assert_eq!(db.text("SELECT till, total FROM sales"), "b|20");
}

#[test]
fn on_repeat_refuses_an_order_that_was_placed_while_the_insert_waited() {
    let db = TestDb::new();
    make_table(&db, "sales", "BEFORE INSERT", &arguments(json!("shop")).with("on_repeat", "error"));
    let (first, second) = (db.connect(), db.connect());
    first.run("BEGIN");
    insert(&first, "sales", ["a", ""], 20).unwrap();
    std::thread::scope(|scope| {
        let waiting = scope.spawn(|| insert(&second, "sales", ["a", ""], 20));
        wait_until("the second insert waits", || !db.blockers_of(&second).is_empty());
        first.run("COMMIT");
        waiting.join().unwrap().unwrap_err().assert("23505", "has already been placed");
    });
}
