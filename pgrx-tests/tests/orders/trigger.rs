//! `order_trigger` on a shop's own tables.

use loyalty_tests::shop::{Shop, With};
use loyalty_tests::{Conn, SqlError, TestDb, Value, json, jsonb, quote};

use crate::{shop_with, usual_cart};

/// The table `sales`, with this type of id and no trigger yet.
fn shop(id_type: &str) -> TestDb {
    let db = shop_with("description", "for all");
    db.run(&format!(
        r#"CREATE TABLE sales (gone int, id {id_type}, cart jsonb, quoted bigint, off int, "Total" numeric(12));
           ALTER TABLE sales DROP gone;
           CREATE FUNCTION cart_of(sale sales) RETURNS jsonb LANGUAGE sql RETURN sale.cart"#
    ));
    db
}

fn arguments() -> Value {
    json!({"order_id": "id", "cart": "cart", "set": {"off": "discount_cents", "Total": "total_cents"}})
}

fn by_function(name: &str) -> Value {
    arguments().with("cart", Value::Null).with("cart_function", name)
}

#[track_caller]
fn attach(db: &Conn, when: &str, arguments: &Value) {
    db.run(&format!(
        "CREATE OR REPLACE TRIGGER price {when} ON sales FOR EACH ROW EXECUTE FUNCTION loyalty.order_trigger({})",
        quote(arguments)
    ));
}

/// What RETURNING sees of the amounts.
fn insert(db: &Conn, id: &str) -> Result<String, SqlError> {
    db.try_text(&format!(
        r#"INSERT INTO sales VALUES ({id}, {}) RETURNING off, "Total""#,
        jsonb(usual_cart())
    ))
}

fn amounts(db: &Conn) -> Vec<String> {
    db.rows(r#"SELECT off, "Total" FROM sales ORDER BY id"#)
}

#[test]
fn before_sets_the_new_row_and_after_updates_it_for_any_type_of_id() {
    let uuid = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11";
    for (id_type, id) in [("int", "7"), ("bigint", "9000000000"), ("uuid", uuid), ("varchar(9)", "it's")] {
        let db = shop(id_type);
        for (when, returned) in [("BEFORE INSERT", "500|1500"), ("AFTER INSERT", "NULL|NULL")] {
            for arguments in [arguments(), by_function("public.cart_of")] {
                db.run("BEGIN");
                attach(&db, when, &arguments);
                assert_eq!(insert(&db, &quote(id)).unwrap(), returned);
                assert_eq!(amounts(&db), ["500|1500"]);
                assert_eq!(db.text("SELECT order_id FROM loyalty.orders"), id);
                db.run("ROLLBACK");
            }
        }
    }
}

#[test]
fn each_row_of_a_partitioned_table_gets_its_own_amounts() {
    for when in ["BEFORE INSERT", "AFTER INSERT"] {
        let db = shop_with("usage_limit", 3);
        db.run(
            r#"CREATE TABLE sales (id int, cart jsonb, off int, "Total" bigint) PARTITION BY RANGE (id);
               CREATE TABLE low PARTITION OF sales FOR VALUES FROM (1) TO (3);
               CREATE TABLE high ("Total" bigint, off int, cart jsonb, id int);
               ALTER TABLE sales ATTACH PARTITION high DEFAULT;
               CREATE FUNCTION cart_of(sale sales) RETURNS jsonb LANGUAGE sql RETURN sale.cart"#,
        );
        for arguments in [arguments(), by_function("public.cart_of")] {
            db.run("BEGIN");
            attach(&db, when, &arguments);
            db.run(&format!("INSERT INTO sales SELECT generate_series(1, 4), {}", jsonb(usual_cart())));
            assert_eq!(amounts(&db), ["500|1500", "500|1500", "500|1500", "0|2000"]);
            db.run("ROLLBACK");
        }
    }
}

#[test]
fn deferred_it_sees_later_lines_and_finds_a_row_that_has_moved() {
    let db = shop("int");
    db.run(&format!(
        "CREATE TABLE lines (id int, sku text, quantity int, unit_price_cents int);
         CREATE FUNCTION lines_of(sale sales) RETURNS jsonb LANGUAGE sql STABLE
         RETURN (SELECT jsonb_build_object('lines', jsonb_agg(l)) FROM lines l WHERE l.id = sale.id);
         CREATE CONSTRAINT TRIGGER price AFTER INSERT ON sales DEFERRABLE INITIALLY DEFERRED FOR EACH ROW
         EXECUTE FUNCTION loyalty.order_trigger({})",
        quote(by_function("public.lines_of"))
    ));
    db.run("BEGIN; INSERT INTO sales VALUES (1); INSERT INTO lines VALUES (1, 'a', 2, 1000); UPDATE sales SET quoted = 1");
    assert_eq!(amounts(&db), ["NULL|NULL"]);
    db.run("COMMIT");
    assert_eq!(amounts(&db), ["500|1500"]);
    db.error("INSERT INTO sales VALUES (2)").assert("22023", "deferred");
    assert_eq!(db.int("SELECT count(*) FROM sales"), 1);
}

#[test]
fn an_expected_total_is_checked_unless_it_is_null() {
    let db = shop("int");
    attach(&db, "BEFORE INSERT", &arguments().with("expected_total", "quoted").with("set", Value::Null));
    let insert = |id, quoted| {
        db.try_run(&format!("INSERT INTO sales VALUES ({id}, {}, {quoted})", jsonb(usual_cart())))
    };
    insert(1, "1500").unwrap();
    insert(2, "NULL").unwrap();
    insert(3, "2000").unwrap_err().assert("23514", "total_changed");
    assert_eq!(db.uses("r"), 2);
}

#[test]
fn it_can_name_a_program_and_set_any_field_of_the_result() {
    let db = shop("int");
    db.call(r#"configure_program('{"currency": "EUR"}', program => 'eu')"#);
    db.call(r#"create_price_rule('eu', '{"kind": "fixed_off", "amount_cents": 7}', program => 'eu')"#);
    db.run("ALTER TABLE sales ADD currency char(3), ADD shares bigint[], ADD again boolean, ADD rules jsonb, ADD codes jsonb");
    let set = json!({"currency": "currency", "shares": "line_discounts", "again": "replayed", "rules": "applications", "codes": "codes"});
    for (id, when) in [("1", "BEFORE INSERT"), ("2", "AFTER INSERT")] {
        attach(&db, when, &arguments().with("program", "eu").with("set", set.clone()));
        insert(&db, id).unwrap();
    }
    assert_eq!(
        db.rows("SELECT currency, shares, again, rules -> 0 -> 'line_discounts', codes FROM sales"),
        ["EUR|{7}|f|[7]|[]"; 2]
    );
    assert_eq!(db.rows("SELECT program FROM loyalty.orders"), ["eu"; 2]);
}

#[test]
fn it_follows_changes_to_the_table_and_the_function() {
    let db = shop("int");
    attach(&db, "BEFORE INSERT", &by_function("public.cart_of"));
    insert(&db, "1").unwrap();
    db.run(
        r#"ALTER TABLE sales DROP off, ADD off text; DROP FUNCTION cart_of;
           CREATE FUNCTION cart_of(sale sales) RETURNS jsonb LANGUAGE sql RETURN sale.cart || '{"shipping_cents": 1}'"#,
    );
    assert_eq!(insert(&db, "2").unwrap(), "500|1501");
}

#[test]
fn a_trigger_that_cannot_work_says_why() {
    let db = shop("int");
    for (arguments, words) in [
        (json!({}), "order_id"),
        (json!({"order_id": "id"}), "cart_function"),
        (arguments().with("cart_function", "public.cart_of"), "cart_function"),
        (arguments().with("expected", "quoted"), "expected_total"),
        (arguments().with("order_id", "absent"), "absent"),
        (arguments().with("cart", "absent"), "absent"),
        (arguments().with("expected_total", "absent"), "absent"),
        (arguments().with("set", json!({"absent": "total_cents"})), "absent"),
        (arguments().with("set", json!({"off": "total_cent"})), "total_cents"),
        (by_function("cart_of"), "schema"),
        (by_function("public.cart_of(NULL); --"), "not a valid identifier"),
    ] {
        for when in ["BEFORE INSERT", "AFTER INSERT"] {
            attach(&db, when, &arguments);
            insert(&db, "1").unwrap_err().assert("22023", words);
        }
    }
    attach(&db, "BEFORE INSERT", &arguments());
    insert(&db, "NULL").unwrap_err().assert("22004", "column \"id\" must not be NULL");
    db.error("INSERT INTO sales VALUES (1)").assert("22004", "the cart of order \"1\" must not be NULL");
    assert_eq!(db.uses("r"), 0);
}

#[test]
fn it_must_be_a_row_trigger_on_insert_with_one_json_argument() {
    let db = shop("int");
    insert(&db, "0").unwrap();
    let good = quote(arguments());
    for (definition, arguments, statement, words) in [
        ("AFTER INSERT ON sales", good.as_str(), "INSERT INTO sales VALUES (1)", "FOR EACH ROW"),
        ("BEFORE DELETE ON sales FOR EACH ROW", &good, "DELETE FROM sales", "INSERT"),
        ("BEFORE INSERT ON sales FOR EACH ROW", "", "INSERT INTO sales VALUES (1)", "argument"),
        ("BEFORE INSERT ON sales FOR EACH ROW", "'id'", "INSERT INTO sales VALUES (1)", "JSON"),
    ] {
        db.run(&format!(
            "CREATE OR REPLACE TRIGGER price {definition} EXECUTE FUNCTION loyalty.order_trigger({arguments})"
        ));
        db.error(statement).assert("22023", words);
    }
    db.error("SELECT loyalty.order_trigger()").assert("22023", "trigger");
}

#[test]
fn the_function_and_the_update_run_as_the_inserting_role_which_must_be_an_app() {
    let db = shop("int");
    db.run(
        "CREATE FUNCTION signed(sale sales) RETURNS jsonb LANGUAGE sql
         RETURN sale.cart || jsonb_build_object('member', current_user);
         GRANT SELECT, INSERT ON sales TO PUBLIC",
    );
    attach(&db, "AFTER INSERT", &by_function("public.signed"));
    let role = db.create_role(&["loyalty_app"]);
    let app = db.login(&role);
    insert(&app, "1").unwrap_err().assert("42501", "sales");
    db.run("GRANT UPDATE ON sales TO PUBLIC");
    insert(&db.connect_as(&["loyalty_report"]), "1").unwrap_err().assert("42501", "");
    insert(&app, "1").unwrap();
    assert_eq!(db.text("SELECT member FROM loyalty.orders"), role);
}

#[test]
fn amounts_that_cannot_be_written_back_fail_the_insert() {
    let db = shop("int");
    attach(&db, "AFTER INSERT", &arguments());
    db.run(
        "GRANT ALL ON sales TO loyalty_app; ALTER TABLE sales ENABLE ROW LEVEL SECURITY;
         CREATE POLICY adding ON sales FOR INSERT WITH CHECK (true);
         CREATE POLICY reading ON sales FOR SELECT USING (true)",
    );
    insert(&db.connect_as(&["loyalty_app"]), "1").unwrap_err().assert("23514", "row_not_found");
    assert_eq!(db.uses("r"), 0);
}

#[test]
fn tenants_that_share_a_table_and_an_order_id_keep_their_own_amounts() {
    let db = shop("int");
    db.call("configure_program('{}', program => 'other')");
    db.run("ALTER TABLE sales ADD tenant text");
    for program in ["default", "other"] {
        db.run(&format!(
            "CREATE TRIGGER price_{program} AFTER INSERT ON sales FOR EACH ROW WHEN (NEW.tenant = '{program}')
             EXECUTE FUNCTION loyalty.order_trigger({})",
            quote(arguments().with("program", program))
        ));
    }
    let both = format!(
        "INSERT INTO sales (id, cart, tenant) SELECT 1, {}, unnest('{{default,other}}'::text[])",
        jsonb(usual_cart())
    );
    db.error(&both).assert("23514", "row_not_unique");
    db.run(&format!("ALTER TABLE sales ADD PRIMARY KEY (tenant, id); {both}"));
    assert_eq!(db.rows("SELECT tenant, off FROM sales ORDER BY tenant"), ["default|500", "other|0"]);
}

#[test]
fn on_update_it_places_a_draft_when_it_is_confirmed() {
    let db = shop("int");
    db.run(&format!(
        "CREATE TRIGGER price AFTER UPDATE ON sales FOR EACH ROW WHEN (NEW.quoted IS NOT NULL)
         EXECUTE FUNCTION loyalty.order_trigger({})",
        quote(arguments())
    ));
    insert(&db, "1").unwrap();
    for _ in ["confirmed", "again"] {
        db.run("UPDATE sales SET quoted = 1500");
        assert_eq!((amounts(&db).concat().as_str(), db.uses("r")), ("500|1500", 1));
    }
}

#[test]
fn on_update_it_fills_in_an_order_that_was_placed_already() {
    let db = shop("int");
    db.run("ALTER TABLE sales ADD again boolean");
    let mut arguments = arguments();
    arguments["set"]["again"] = json!("replayed");
    attach(&db, "AFTER UPDATE", &arguments);
    db.place("1", &usual_cart());
    for id in ["1", "2"] {
        insert(&db, id).unwrap();
    }
    db.run("UPDATE sales SET quoted = 1500");
    assert_eq!(db.rows(r#"SELECT off, "Total", again FROM sales ORDER BY id"#), ["500|1500|t", "500|1500|f"]);
}

#[test]
fn it_writes_once_though_the_shop_changes_the_amounts_and_updates_the_row() {
    for timing in ["IMMEDIATE", "DEFERRED"] {
        let db = shop("int");
        db.run(&format!(
            r#"ALTER TABLE sales ADD again boolean;
               CREATE FUNCTION taxed() RETURNS trigger LANGUAGE plpgsql AS
               $$ BEGIN NEW."Total" := NEW."Total" + 7; RETURN NEW; END $$;
               CREATE TRIGGER tax BEFORE UPDATE OF "Total" ON sales FOR EACH ROW EXECUTE FUNCTION taxed();
               CREATE CONSTRAINT TRIGGER price AFTER INSERT OR UPDATE ON sales DEFERRABLE INITIALLY {timing}
               FOR EACH ROW EXECUTE FUNCTION loyalty.order_trigger({})"#,
            quote(arguments().with("set", json!({"Total": "total_cents", "again": "replayed"})))
        ));
        db.run("SET statement_timeout = '1min'; BEGIN");
        insert(&db, "1").unwrap();
        db.run("UPDATE sales SET quoted = 1; COMMIT");
        assert_eq!(db.text(r#"SELECT "Total", again FROM sales"#), "1507|f", "{timing}");
    }
}
