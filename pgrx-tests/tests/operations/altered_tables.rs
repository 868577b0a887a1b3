//! Whatever a DBA adds to the extension's tables takes effect, also in a connection that has its plans already.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use loyalty_tests::shop::{Shop, With, cart, fixed_off, placing};
use loyalty_tests::{Conn, SqlError, TestDb, Value, unique_name};

fn members_cart() -> Value {
    cart(&[(1, 1000)]).with("member", "m")
}

fn place(conn: &Conn) {
    assert_eq!(conn.place(&unique_name("order"), &members_cart()), 900);
}

/// A shop whose connection has placed orders.
fn busy_shop() -> TestDb {
    let db = TestDb::new();
    db.configure(r#"{"earn": {"points": 1, "per_cents": 100}}"#);
    db.create_rule("r", &fixed_off(100));
    place(&db);
    place(&db);
    db
}

fn refusal(db: &TestDb) -> SqlError {
    db.error(&placing("refused", &members_cart()))
}

#[test]
fn triggers_fire() {
    let db = busy_shop();
    db.connect().run(
        "CREATE TABLE public.seen (name text);
         CREATE FUNCTION public.note() RETURNS trigger LANGUAGE plpgsql
         AS $$ BEGIN INSERT INTO public.seen VALUES (TG_TABLE_NAME || ' ' || TG_OP); RETURN NULL; END $$;
         CREATE TRIGGER note AFTER INSERT ON loyalty._orders FOR EACH ROW EXECUTE FUNCTION public.note();
         CREATE TRIGGER note AFTER UPDATE ON loyalty._counters FOR EACH STATEMENT EXECUTE FUNCTION public.note()",
    );
    place(&db);
    assert_eq!(db.rows("SELECT DISTINCT name FROM seen ORDER BY 1"), ["_counters UPDATE", "_orders INSERT"]);
    assert_eq!(db.uses("r"), 3);
}

#[test]
fn constraints_refuse() {
    let db = busy_shop();
    for (table, constraint, sqlstate) in [
        ("_orders", "CHECK (total_cents = 0) NOT VALID", "23514"),
        ("_members", "CHECK (sequence <= 2)", "23514"),
        ("_carts", "FOREIGN KEY (order_id) REFERENCES loyalty._spare NOT VALID", "23503"),
    ] {
        db.connect().run(&format!(
            "CREATE TABLE loyalty._spare (id text PRIMARY KEY); ALTER TABLE loyalty.{table} ADD CONSTRAINT own {constraint}"
        ));
        refusal(&db).assert(sqlstate, "own");
        db.run(&format!("ALTER TABLE loyalty.{table} DROP CONSTRAINT own; DROP TABLE loyalty._spare"));
    }
    db.connect().run("CREATE UNIQUE INDEX own ON loyalty._entries (member) WHERE sequence >= 2");
    refusal(&db).assert("23505", "own");
    db.connect().run(
        "DROP INDEX loyalty.own; UPDATE loyalty._orders SET attributes = '{}';
         ALTER TABLE loyalty._orders ALTER attributes SET NOT NULL",
    );
    refusal(&db).assert("23502", "attributes");
}

#[test]
fn added_columns_get_their_values_and_keep_them() {
    let db = busy_shop();
    db.connect().run(
        "ALTER TABLE loyalty._members ADD gone int, ADD kept text DEFAULT 'old';
         ALTER TABLE loyalty._members DROP gone;
         ALTER TABLE loyalty._carts ADD source text DEFAULT 'web';
         ALTER TABLE loyalty._orders ADD twice bigint GENERATED ALWAYS AS (2 * total_cents) STORED",
    );
    place(&db);
    assert_eq!(db.rows("SELECT kept, balance FROM loyalty._members"), ["old|27"]);
    assert_eq!(db.rows("SELECT source, count(*) FROM loyalty._carts GROUP BY 1"), ["web|3"]);
    assert_eq!(db.int("SELECT sum(twice) FROM loyalty._orders"), 3 * 1800);
    db.assert_sound();
}

#[test]
fn a_publication_that_cannot_identify_rows_refuses_updates() {
    let db = busy_shop();
    db.connect().run("CREATE PUBLICATION own FOR TABLE loyalty._members WHERE (balance > 0)");
    refusal(&db).assert("42P10", "cannot update table");
}

#[test]
fn a_partial_index_on_a_users_function_has_its_rows_and_refuses_repeats() {
    let db = busy_shop();
    db.connect().run(
        "CREATE EXTENSION amcheck;
         CREATE FUNCTION public.tens(bigint) RETURNS bigint IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN $1 / 10; END';
         CREATE INDEX own_updated ON loyalty._members (public.tens(balance)) WHERE sequence % 2 = 0;
         CREATE UNIQUE INDEX own_inserted ON loyalty._entries (public.tens(sequence)) WHERE sequence IN (4, 7)",
    );
    for _ in 3..=6 {
        place(&db);
        db.run(
            "SELECT bt_index_check('loyalty.own_updated', heapallindexed => true),
                    bt_index_check('loyalty.own_inserted', heapallindexed => true)",
        );
    }
    refusal(&db).assert("23505", "own_inserted");
    assert_eq!(db.rows("SELECT sequence, balance FROM loyalty._members"), ["6|54"]);
    db.assert_sound();
}

/// From PostgreSQL 16 on, an update can be HOT and still need an entry in a BRIN index, though in no B-tree.
#[test]
fn a_brin_index_gives_a_b_tree_no_entry_for_a_hot_update() {
    let db = busy_shop();
    db.connect().run(
        "CREATE EXTENSION pageinspect;
         CREATE INDEX ON loyalty._members USING brin (balance) WHERE balance > 1000000",
    );
    let stray_entries = "SELECT count(*) FROM bt_page_items('loyalty._members_pkey', 1)
                         JOIN heap_page_items(get_raw_page('loyalty._members', 0)) ON htid = format('(0,%s)', lp)::tid,
                              heap_tuple_infomask_flags(t_infomask, t_infomask2)
                         WHERE 'HEAP_ONLY_TUPLE' = ANY (raw_flags)";
    for _ in 0..3 {
        place(&db);
        assert_eq!(db.int(stray_entries), 0);
    }
    db.assert_sound();
}

#[test]
fn indexes_that_are_built_under_traffic_have_every_row() {
    let db = busy_shop();
    db.run(
        "CREATE EXTENSION amcheck;
         CREATE FUNCTION public.twice(bigint) RETURNS bigint IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN 2 * $1; END'",
    );
    let (buyer, is_done) = (db.connect(), AtomicBool::new(false));
    thread::scope(|scope| {
        scope.spawn(|| {
            while !is_done.load(Ordering::Relaxed) {
                place(&buyer);
            }
        });
        let built = [
            "CREATE INDEX CONCURRENTLY ON loyalty._orders (total_cents, order_id)",
            "CREATE INDEX CONCURRENTLY ON loyalty._members (balance) WHERE sequence % 2 = 0",
            "REINDEX TABLE CONCURRENTLY loyalty._entries",
            "REINDEX TABLE CONCURRENTLY loyalty._counters",
            "CREATE INDEX CONCURRENTLY ON loyalty._entries (public.twice(balance))",
            "CREATE INDEX CONCURRENTLY ON loyalty._carts USING gin (skus)",
        ]
        .map(|statement| db.try_run(statement));
        is_done.store(true, Ordering::Relaxed);
        built.into_iter().for_each(Result::unwrap);
    });
    place(&buyer);
    db.run(
        "SELECT bt_index_parent_check(c.oid, heapallindexed => true) FROM pg_class c JOIN pg_am a ON a.oid = relam
         WHERE relnamespace = 'loyalty'::regnamespace AND amname = 'btree'",
    );
    db.run("SET enable_seqscan = off");
    let orders = db.int("SELECT count(*) FROM loyalty._orders");
    assert_eq!(db.int("SELECT count(*) FROM loyalty._carts WHERE skus @> '{}'"), orders);
    assert_eq!(db.uses("r"), orders);
    db.assert_sound();
}
