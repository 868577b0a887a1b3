//! The same rights over what 0.1.0 stored.

use loyalty_tests::release::{CLOCK, dump};
use loyalty_tests::shop::{Shop, With, placing};
use loyalty_tests::{Cluster, json, jsonb, output_of, repo_path};

use crate::shop::{NO_ROWS, accept, books};

fn restored() -> Cluster {
    let cluster = Cluster::new();
    let script = repo_path("pgrx-tests/tests/release/fixtures/0.1.0/dump.sql");
    output_of(cluster.command("psql").args(["-Xq", "--set=ON_ERROR_STOP=1", "--file"]).arg(script));
    cluster
}

#[test]
fn a_merge_with_a_gold_member_leaves_an_order_its_status() {
    let cluster = restored();
    let db = cluster.connect();
    db.set_now(CLOCK);
    // Gold earns half as much again. The total itself may differ, since eligibility is asked about the present id.
    let bonus = "SELECT q.points_earned - q.total_cents / 100
                 FROM loyalty._carts, loyalty.quote_amendment(order_id, cart) q WHERE order_id = 'pending'";
    assert_eq!(db.text(bonus), "0");
    db.run("SELECT loyalty.release_hold(member, key) FROM loyalty.holds WHERE status = 'held'");
    for merge in ["merge_members('m2', 'm1', 'k')", "merge_members('m1', 'm2', 'k')"] {
        db.run("BEGIN");
        accept(&db, &[merge]);
        assert_eq!(db.text(bonus), "0", "{merge}");
        assert_eq!(db.text("SELECT member_status FROM loyalty._orders WHERE order_id = 'full'"), "gold");
        db.assert_sound();
        db.run("ROLLBACK");
    }
}

#[test]
fn a_released_dump_can_be_exported_purged_merged_and_erased() {
    let cluster = restored();
    let db = cluster.connect();
    db.set_now(CLOCK);
    let past = books(&db, "2027-03-01Z");

    let export = db.json("SELECT loyalty.export_member('m4')");
    let cart = &export["carts"][0]["cart"];
    assert_eq!(cart["facts"], json!({"income": 900}));
    assert_eq!(db.call("purge('facts', '2027-01-01Z')"), "0");
    assert_eq!(db.call("purge('facts', '2027-03-01Z')"), "1");
    assert_eq!(db.call("purge('facts', '2027-03-01Z')"), "0");
    assert_eq!(db.rows("SELECT order_id FROM loyalty._carts WHERE cart::text ~ 'income'"), NO_ROWS);

    accept(&db, &["merge_members('m4', 'm2', 'k')", "merge_members('m2', 'm1', 'k')"]);
    db.assert_sound();
    assert!(db.bool(&format!("SELECT replayed FROM loyalty.place_order('repriced', {})", jsonb(cart))));
    db.error(&placing("repriced", &cart.with("facts", json!({"income": 901}))))
        .assert("23505", "different cart");
    accept(&db, &["reverse_points('m2', 'voucher', 'again', 50)"]);
    assert_eq!(books(&db, "2027-03-01Z"), past);

    db.call("erase_member('m1')");
    db.assert_sound();
    assert_eq!(books(&db, "2027-03-01Z"), past);
    db.run("SELECT loyalty.cancel_order(order_id, 'end') FROM loyalty.orders WHERE program = 'default'");
    db.assert_sound();
    let rows = dump(&cluster, &["--exclude-schema=crm"]);
    let mut words = rows.split(|letter: char| !letter.is_alphanumeric());
    assert!(rows.contains("erased-"));
    assert_eq!(words.find(|word| ["m1", "m2", "m4", "survey", "unvoucher"].contains(word)), None);
}
