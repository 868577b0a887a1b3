//! A checkout is one transaction on one worker, whichever node the application talks to.

use loyalty_tests::jsonb;

use crate::platform::{Platform, REDUCED, SHOPS, members_cart, placing, selling, till};

#[test]
fn the_trigger_on_a_distributed_table_places_each_row_in_its_own_shop() {
    let platform = Platform::open();
    let mut expected = Vec::new();
    for when in ["BEFORE", "AFTER"] {
        platform.attach_trigger(when);
        for (number, node) in platform.citus.nodes().enumerate() {
            let (conn, id) = (till(node), format!("{when}-{number}"));
            for shop in SHOPS {
                conn.run(&selling(shop, &id));
                conn.run(&format!("BEGIN; {}; ROLLBACK", selling(shop, "abandoned")));
                expected.push(format!("{shop}|{id}|{REDUCED}"));
            }
        }
    }
    expected.sort();
    for query in
        ["SELECT shop, id, total FROM sales", "SELECT program, order_id, total_cents FROM loyalty.orders"]
    {
        let mut found = platform.rows(query);
        found.sort();
        assert_eq!(found, expected, "{query}");
    }
    platform.assert_all_sound();
}

#[test]
fn a_checkout_commits_or_rolls_back_whole_and_never_in_two_phases() {
    let platform = Platform::open();
    // The node that runs a two-phase commit records it in this table. Recovery would delete the record.
    let watchers = Vec::from_iter(platform.citus.nodes().map(|node| node.connect()));
    for watcher in &watchers {
        watcher.run("ALTER SYSTEM SET citus.recover_2pc_interval = -1");
        watcher.run("SELECT pg_reload_conf()");
        watcher.run("SELECT recover_prepared_transactions()");
    }
    let records = || watchers.iter().flat_map(|watcher| watcher.rows("SELECT gid FROM pg_dist_transaction"));
    let earlier = Vec::from_iter(records());
    let two_phase_commits = || records().filter(|gid| !earlier.contains(gid)).count();

    let (shop, cart) = (SHOPS[0], jsonb(members_cart()));
    for (number, node) in platform.citus.nodes().enumerate() {
        let conn = till(node);
        let checkouts = |id: &str| {
            let call = |name: &str, arguments: &str| {
                format!("SELECT loyalty.{name}({arguments}, program => '{shop}')")
            };
            let [first, second, third] = ["a", "b", "c"].map(|letter| format!("{id}-{number}{letter}"));
            [
                vec![selling(shop, &first), placing(shop, &first)],
                vec![call("place_order", &format!("'{second}', {cart}")), selling(shop, &second)],
                vec![
                    call("price_cart", &cart),
                    call("reserve_order", &format!("'{third}', {cart}")),
                    selling(shop, &third),
                    call("confirm_order", &format!("'{third}'")),
                ],
            ]
        };
        for (id, end) in [("kept", "COMMIT"), ("dropped", "ROLLBACK")] {
            for statements in checkouts(id) {
                conn.run("BEGIN");
                statements.iter().for_each(|statement| conn.run(statement));
                conn.run(end);
                assert_eq!(two_phase_commits(), 0, "on node {number}: {statements:?}");
            }
        }
    }
    let ids = platform.rows("SELECT id FROM sales ORDER BY id");
    assert!(ids.len() == 9 && ids.iter().all(|id| id.starts_with("kept")), "{ids:?}");
    assert_eq!(platform.rows("SELECT order_id FROM loyalty.orders ORDER BY order_id"), ids);

    let far_shop = platform.shop_away_from(shop);
    for (number, node) in platform.citus.nodes().enumerate() {
        let (id, before) = (format!("both-{number}"), two_phase_commits());
        till(node).run(&format!("BEGIN; {}; {}; COMMIT", placing(shop, &id), placing(far_shop, &id)));
        assert!(
            two_phase_commits() > before,
            "orders on two workers must commit together, from node {number}"
        );
        assert_eq!(platform.int(&format!("SELECT count(*) FROM loyalty.orders WHERE order_id = '{id}'")), 2);
    }

    // A worker's call, made from a statement that Citus runs on a shard, and then a row of another worker's.
    let (conn, before) = (till(platform.home_and_other(shop)[0]), two_phase_commits());
    conn.run("BEGIN");
    conn.run(&format!(
        "SELECT loyalty.earn_points('ada', 1, id, program => shop) FROM sales WHERE shop = '{shop}'"
    ));
    conn.run(&selling(far_shop, "far"));
    conn.run("COMMIT");
    assert!(two_phase_commits() > before, "points and a sale on two workers must commit together");
    platform.assert_all_sound();
}

#[test]
fn no_two_shops_get_the_same_rule_id() {
    let platform = Platform::open();
    assert_eq!(platform.text("SELECT count(*), count(DISTINCT id) FROM loyalty.price_rules"), "6|6");
}
