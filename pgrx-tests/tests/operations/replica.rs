//! A streaming standby answers whatever only reads.

use loyalty_tests::shop::Shop;
use loyalty_tests::{Conn, wait_until};

use crate::calls::{self, Effect, transcript};
use crate::shop::{self, assert_same, exact_contents};

const TOTAL: &str = "SELECT total_cents FROM loyalty.price_cart(shop.cart())";
const DISPLAY: &str =
    "SELECT state, decision_id FROM loyalty.evaluate('club', 'm1', consistency => 'display')";

fn catch_up(standby: &Conn, primary: &Conn) {
    let has_replayed =
        format!("SELECT pg_last_wal_replay_lsn() >= '{}'", primary.text("SELECT pg_current_wal_lsn()"));
    wait_until("the standby has caught up", || standby.bool(&has_replayed));
}

#[test]
fn a_standby_reads_follows_changes_refuses_writes_and_can_take_over() {
    let primary_server = shop::on_its_own_server();
    let standby_server = primary_server.standby();
    let (primary, standby) = (primary_server.connect(), standby_server.connect());
    let (writes, reads): (Vec<_>, Vec<_>) =
        calls::all(&primary).into_iter().partition(|call| call.effect == Effect::Writes);
    let assert_alike = || {
        catch_up(&standby, &primary);
        assert_same(&transcript(&standby, &reads), &transcript(&primary, &reads));
        assert_same(&exact_contents(&standby, "default"), &exact_contents(&primary, "default"));
    };

    assert_alike();
    for call in &writes {
        standby.error(&call.sql()).assert("25006", "read-only");
    }
    transcript(&primary, &writes);
    assert_alike();

    // Inside one transaction too, each statement has the rules of its own snapshot.
    standby.run("BEGIN");
    let before = standby.int(TOTAL);
    assert_eq!(standby.text(DISPLAY), "eligible|NULL");
    primary.run(
        r#"SELECT loyalty.update_price_rule('mailing', '{"amount_cents": 300}');
           SELECT loyalty.define_eligibility('adult', 'contact', 'age(born_on) >= 99');
           SELECT loyalty.update_price_rule('club', '{"eligibility": null}');
           SELECT loyalty.bind_eligibility('club', 'adult', '{"sample_rate": 1}')"#,
    );
    catch_up(&standby, &primary);
    assert_eq!(standby.int(TOTAL), before - 100);
    assert_eq!(standby.text(DISPLAY), "ineligible|NULL");
    standby.run("COMMIT");

    primary_server.crash();
    assert!(standby.bool("SELECT pg_promote()"));
    assert!(standby.bool("SELECT replayed FROM loyalty.buy_points('m1', 5000, 'buy')"));
    assert_eq!(
        standby.int("SELECT total_cents FROM loyalty.place_order('after', shop.cart())"),
        before - 100
    );
    standby.assert_sound();
}

#[test]
fn a_standby_needs_no_row_for_the_default_program() {
    let primary = loyalty_tests::Cluster::new();
    primary.connect().run("CREATE EXTENSION loyalty");
    let standby = primary.standby();
    let answers = standby.connect().text(
        r#"SELECT loyalty.balance('m1'), (SELECT program FROM loyalty.programs), total_cents
           FROM loyalty.price_cart('{"lines": [{"sku": "pot", "quantity": 2, "unit_price_cents": 4500}]}')"#,
    );
    assert_eq!(answers, "0|default|9000");
}

/// PostgreSQL refuses to update or delete from a published table that has no primary key.
#[test]
fn publishing_every_table_stops_no_call() {
    let db = shop::open();
    db.run("CREATE PUBLICATION everything FOR ALL TABLES");
    shop::assert_undisturbed(&db);
}
