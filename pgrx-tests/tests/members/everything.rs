//! A member who has one of everything. A new table fails these tests until it is on one of the lists.

use std::collections::BTreeSet;

use loyalty_tests::shop::Shop;
use loyalty_tests::{Conn, TestDb, output_of};

use crate::shop::{self, NO_ROWS, books};

/// The tables in which `everything.sql` leaves the member's id or keys, each with a key of the export that shows the rows.
const HOLDS_MEMBERS: [(&str, &str); 21] = [
    ("_admin_changes", "changes"),
    ("_applications", "rule_applications"),
    ("_carts", "carts"),
    ("_codes", "codes"),
    ("_counters", "limit_counts"),
    ("_decisions", "decisions"),
    ("_entries", "ledger"),
    ("_events", "events"),
    ("_issued_codes", "issued_codes"),
    ("_logins", "logins"),
    ("_lot_moves", "lots"),
    ("_lots", "lots"),
    ("_members", "balances"),
    ("_movements", "order_movements"),
    ("_offer_uses", "offer_uses"),
    ("_orders", "orders"),
    ("_refunds", "refunds"),
    ("_reservations", "reservations"),
    ("_reserved_claims", "limit_counts"),
    ("_status_points", "status_points"),
    ("_waiting_lots", "holds"),
];

const HOLDS_NONE: [(&str, &str); 13] = [
    ("_bindings", "definitions"),
    ("_code_batches", "the requests for batches of codes, which are nobody's"),
    ("_discount_movements", "amounts, by order"),
    ("_eligibility_rules", "definitions"),
    ("_identifier_keys", "the program's secret"),
    ("_past_revisions", "amounts, by order"),
    ("_program_versions", "settings"),
    ("_programs", "settings"),
    ("_providers", "definitions"),
    ("_purposes", "definitions"),
    ("_rules", "definitions"),
    ("_subjects", "definitions"),
    ("_taken_event_ids", "numbers"),
];

fn filled() -> TestDb {
    let db = shop::open();
    db.run(include_str!("everything.sql"));
    db.assert_sound();
    db
}

fn tables(conn: &Conn) -> Vec<String> {
    conn.rows("SELECT tablename FROM pg_tables WHERE schemaname = 'loyalty' AND tablename <> '_cluster_secret' ORDER BY 1")
}

fn tables_with(conn: &Conn, text: &str) -> Vec<String> {
    let has_text = |table: &String| {
        conn.int(&format!("SELECT count(*) FROM loyalty.{table} t WHERE t::text LIKE '%{text}%'")) > 0
    };
    tables(conn).into_iter().filter(has_text).collect()
}

#[test]
fn every_table_is_filled_for_the_member_or_holds_none_and_the_export_has_it() {
    let db = filled();
    let names = |list: &[(&str, &str)]| BTreeSet::from_iter(list.iter().map(|(table, _)| table.to_string()));
    let personal = names(&HOLDS_MEMBERS);
    assert_eq!(BTreeSet::from_iter(tables_with(&db, "private")), personal);
    assert_eq!(BTreeSet::from_iter(tables(&db)), &personal | &names(&HOLDS_NONE));
    let suspect = db.rows(
        "SELECT DISTINCT table_name FROM information_schema.columns
         WHERE table_schema = 'loyalty' AND column_name IN ('member', 'referrer', 'holder', 'actor', 'buyer')",
    );
    assert!(names(&HOLDS_NONE).is_disjoint(&BTreeSet::from_iter(suspect)));

    let export = db.connect_as(&["loyalty_admin"]).json("SELECT loyalty.export_member('zoe-private')");
    let views = db.rows(
        "SELECT DISTINCT table_name FROM information_schema.columns
         WHERE table_schema = 'loyalty' AND table_name !~ '^_' AND column_name IN ('member', 'order_id')",
    );
    for key in views.iter().map(String::as_str).chain(HOLDS_MEMBERS.map(|(_, key)| key)) {
        assert!(export[key].as_array().is_some_and(|rows| !rows.is_empty()), "the export lacks {key}");
    }
    let ledger =
        "SELECT jsonb_agg(l ORDER BY member, sequence) FROM loyalty.ledger l WHERE member ~ 'private'";
    assert_eq!(export["ledger"], db.json(ledger));
    assert_eq!(export["orders"].as_array().unwrap().len(), 6);
    assert_eq!(export["merged_ids"].as_array().unwrap().len(), 2);
    assert!(!export.to_string().contains("Leeds"), "another subject's explanation");
    let of_stranger = db.json("SELECT loyalty.export_member('nobody')");
    assert!(of_stranger.as_object().unwrap().values().all(|rows| rows.as_array().unwrap().is_empty()));
}

#[test]
fn a_dump_holds_nothing_of_an_erased_member() {
    let db = filled();
    let (january, bob) = (books(&db, "2027-02-01Z"), shop::points(&db, "bob"));
    let pseudonym = db.call("erase_member('zoe-private')");
    db.assert_sound();
    assert_eq!(books(&db, "2027-02-01Z"), january);
    assert_eq!(shop::points(&db, "bob"), bob);
    assert_eq!(shop::points(&db, &pseudonym), "0|0|0|0");
    assert_eq!(
        db.rows("SELECT code FROM loyalty.codes WHERE is_active AND member IS DISTINCT FROM 'bob'"),
        NO_ROWS
    );
    assert_eq!(db.rows("SELECT status FROM loyalty.reservations ORDER BY order_id"), ["expired", "released"]);
    assert_eq!(db.rows("SELECT status FROM loyalty.holds ORDER BY held_at"), ["captured", "released"]);
    assert_eq!(db.rows("SELECT order_id FROM loyalty._carts WHERE cart ? 'facts'"), NO_ROWS);
    assert_eq!(db.text("SELECT name FROM loyalty.changes WHERE kind = 'erase_member'"), pseudonym);

    db.run("DELETE FROM contacts WHERE id = 'zoe-private'; DROP FUNCTION cart");
    let dump = output_of(&mut db.command("pg_dump"));
    assert!(dump.contains(&pseudonym));
    assert_eq!(Vec::from_iter(dump.lines().filter(|line| line.contains("private"))), NO_ROWS);

    db.run("SELECT loyalty.cancel_order(order_id, 'end') FROM loyalty.orders WHERE status = 'placed'");
    db.assert_sound();
    assert_eq!(
        db.rows("SELECT member FROM loyalty._members WHERE is_erased AND balance + reserved <> 0"),
        NO_ROWS
    );
    let taken = db.rows("SELECT data FROM loyalty.take_events('crm', 1000)");
    assert!(taken.len() > 30 && taken.iter().all(|data| data != "NULL" && !data.contains("private")));
}
