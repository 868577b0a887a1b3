//! The shop that these tests share, and ways to compare all that it holds.

use std::sync::LazyLock;

use loyalty_tests::{Cluster, Conn, TestDb, Value, replicate_new_tables, repo_path};

use crate::calls::{self, transcript};

pub const NOW: &str = "2027-03-01 12:00:00Z";

/// What all the calls answer on a fresh shop that nothing disturbs, and its views afterwards.
pub static UNDISTURBED: LazyLock<(Vec<String>, Vec<String>)> = LazyLock::new(|| {
    let db = open();
    (transcript(&db, &calls::all(&db)), contents(&db, "default"))
});

pub fn open() -> TestDb {
    let db = TestDb::new();
    furnish(&db);
    db
}

/// For a test that stops or copies its server.
pub fn on_its_own_server() -> Cluster {
    let cluster = Cluster::new();
    let conn = cluster.connect();
    conn.run("CREATE EXTENSION loyalty");
    furnish(&conn);
    cluster
}

/// It also pins the clock, for every role that connects later.
pub fn furnish(conn: &Conn) {
    conn.run(&format!("ALTER DATABASE {} SET loyalty.now = '{NOW}'", conn.text("SELECT current_database()")));
    conn.set_now(NOW);
    replicate_new_tables(conn, r"^shop\.(contacts|addresses)$");
    conn.run(include_str!("shop.sql"));
    add_program(conn, "default");
}

pub fn add_program(conn: &Conn, program: &str) {
    conn.run(&include_str!("program.sql").replace(":program", program).replace(":now", NOW));
}

/// A document with every key of its kind, which the fuzzers start from too.
pub fn sample(name: &str) -> Value {
    serde_json::from_slice(&std::fs::read(repo_path(&format!("fuzz/seeds/{name}.json"))).unwrap()).unwrap()
}

/// The private tables, with their schema.
pub fn tables(conn: &Conn) -> Vec<String> {
    conn.rows("SELECT 'loyalty.' || tablename FROM pg_tables WHERE schemaname = 'loyalty' ORDER BY 1")
}

/// The public views, without their schema.
pub fn views(conn: &Conn) -> Vec<String> {
    conn.rows("SELECT viewname FROM pg_views WHERE schemaname = 'loyalty' AND viewname !~ '^_' ORDER BY 1")
}

/// Every view's rows of one program, as JSON.
pub fn exact_contents(conn: &Conn, program: &str) -> Vec<String> {
    let rows_of = |view: &String| {
        format!("SELECT jsonb_build_object('{view}', v) FROM loyalty.{view} v WHERE program = '{program}'")
    };
    let all_rows = Vec::from_iter(views(conn).iter().map(rows_of)).join(" UNION ALL ");
    // Without statistics the planner expects so many rows that it compiles this, which takes far longer than running it.
    conn.rows(&format!("SET LOCAL jit = off; {all_rows} ORDER BY 1"))
}

pub fn contents(conn: &Conn, program: &str) -> Vec<String> {
    let mut rows = comparable(&exact_contents(conn, program));
    rows.sort();
    rows
}

/// JSON rows, less what differs between two shops that did the same.
pub fn comparable(rows: &[String]) -> Vec<String> {
    fn blur(value: &mut Value) {
        match value {
            Value::String(code) if code.starts_with("GEN-") => code.truncate("GEN-".len()),
            Value::String(member) if member.starts_with("erased-") => member.truncate("erased-".len()),
            Value::String(key) if key.len() == 32 && key.bytes().all(|byte| byte.is_ascii_hexdigit()) => {
                key.clear()
            }
            Value::String(program) if program == "outlet" => "default".clone_into(program),
            Value::Array(elements) => elements.iter_mut().for_each(blur),
            Value::Object(entries) => {
                entries.retain(|key, _| {
                    !["id", "rule_id", "decision_id", "change_id", "event_id", "cached", "program"]
                        .contains(&&**key)
                });
                entries.values_mut().for_each(blur);
            }
            _ => {}
        }
    }
    let blurred = |row: &String| {
        let mut value = serde_json::from_str(row).unwrap_or(Value::Null);
        blur(&mut value);
        value.to_string()
    };
    rows.iter().map(blurred).collect()
}

/// Shows only the rows that differ.
#[track_caller]
pub fn assert_same(found: &[String], expected: &[String]) {
    let only_in =
        |a: &[String], b: &[String]| Vec::from_iter(a.iter().filter(|row| !b.contains(row)).cloned());
    let (extra, missing) = (only_in(found, expected).join("\n"), only_in(expected, found).join("\n"));
    assert!(found == expected, "found:\n{extra}\nexpected:\n{missing}");
}

/// Runs every call, and demands the answers and the data of a shop to which nothing else has happened.
#[track_caller]
pub fn assert_undisturbed(conn: &Conn) {
    assert_same(&transcript(conn, &calls::all(conn)), &UNDISTURBED.0);
    assert_same(&contents(conn, "default"), &UNDISTURBED.1);
}

#[test]
fn the_shop_has_rows_everywhere_and_every_call_is_a_yes() {
    let db = open();
    for relation in tables(&db).into_iter().chain(views(&db).iter().map(|view| format!("loyalty.{view}"))) {
        assert!(db.bool(&format!("SELECT EXISTS (TABLE {relation})")), "program.sql leaves {relation} empty");
    }
    for answer in &UNDISTURBED.0 {
        assert!(!answer.contains(r#""accepted":false"#) && !answer.contains("read_failed"), "{answer}");
    }
    assert!(UNDISTURBED.0.contains(&"verify: ".to_owned()));
    // 12,600 and 500 for shipping, less a free tea, 10% of the rest, the code and the shipping.
    assert_eq!(db.int("SELECT total_cents FROM loyalty.price_cart(shop.cart())"), 10_060);
}
