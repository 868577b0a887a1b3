//! Checkouts go on through every step of an upgrade.

use std::fs;

use loyalty_tests::{Conn, pg_config, wait_until};

use crate::client::{Client, assert_nothing_is_lost, wait_for_more_sales, while_busy};
use crate::server::{Server, libraries, version};
use crate::{NEW_LIBRARY, NEW_VERSION, OLD_LIBRARY, OLD_VERSION, UPDATE};

#[test]
fn connections_of_every_age_check_out_at_every_step() {
    let server = Server::with_shop();
    let (mut before, mut idle) = (Client::new(&server, "before"), Client::new(&server, "idle"));
    before.round();

    server.install_new_files();
    let mut between = Client::new(&server, "between");
    for client in [&mut before, &mut between] {
        client.round();
        assert_eq!(libraries(&client.conn), [OLD_LIBRARY]);
    }

    server.connect().run(UPDATE);
    let mut after = Client::new(&server, "after");
    for client in [&mut before, &mut between] {
        client.round();
        assert_eq!(libraries(&client.conn), [NEW_LIBRARY, OLD_LIBRARY]);
    }
    for client in [&mut idle, &mut after] {
        client.round();
        assert_eq!(libraries(&client.conn), [NEW_LIBRARY]);
    }

    fs::remove_file(pg_config("--pkglibdir").join(OLD_LIBRARY)).unwrap();
    let mut clients = [before, idle, between, after];
    clients.iter_mut().for_each(Client::round);
    assert_nothing_is_lost(&server, &clients);
}

#[test]
fn a_limit_counts_the_uses_under_both_libraries() {
    let server = Server::with_shop();
    let conn = server.connect();
    conn.run("SELECT loyalty.earn_points('m', 1000, 'gift', program => 'live')");
    let discount = |id: &str| {
        conn.int(&format!(
            "SELECT discount_cents FROM loyalty.place_order('{id}', shop.cart('m', 'SCARCE'), program => 'live')"
        ))
    };
    assert_eq!(discount("first"), 1300);
    server.install_new_files();
    conn.run(UPDATE);
    assert_eq!([discount("second"), discount("third")], [1300, 300]);
    conn.run("SELECT loyalty.cancel_order('first', 'cancel', program => 'live')");
    assert_eq!([discount("fourth"), discount("fifth")], [1300, 300]);
}

#[test]
fn the_clock_can_be_set_under_both_libraries_and_only_by_a_superuser() {
    let server = Server::with_shop();
    let (admin, mut client) = (server.connect(), Client::new(&server, "m"));
    let placed_at = |id: &str| {
        admin.run(&format!("SELECT shop.check_out('{id}', 'm')"));
        admin.text(&format!("SELECT placed_at FROM loyalty.orders WHERE order_id = '{id}'"))
    };
    client.round();
    admin.set_now("2101-01-01Z");
    assert_eq!(placed_at("old"), "2101-01-01 00:00:00+00");

    server.install_new_files();
    server.connect().run(UPDATE);
    assert_eq!(placed_at("kept"), "2101-01-01 00:00:00+00");
    admin.set_now("2102-01-01Z");
    assert_eq!(placed_at("changed"), "2102-01-01 00:00:00+00");
    admin.run("RESET loyalty.now");
    assert!(admin.bool("SELECT loyalty._now() = statement_timestamp()"));

    assert!(client.conn.bool("SELECT loyalty._now() = statement_timestamp()"));
    client.conn.error("SET loyalty.now = '2101-01-01Z'").assert("42501", "permission denied");
    for conn in [&admin, &client.conn] {
        assert_eq!(libraries(conn), [NEW_LIBRARY, OLD_LIBRARY]);
    }
}

#[test]
fn a_fresh_connection_checks_out_after_rolling_the_update_back() {
    let server = Server::with_shop();
    server.install_new_files();
    let mut client = Client::new(&server, "m");
    client.conn = server.connect();
    client.conn.run(&format!("BEGIN; {UPDATE}; SELECT loyalty.balance('m1'); ROLLBACK"));
    assert_eq!(version(&client.conn), OLD_VERSION);
    client.round();
    client.conn.run(UPDATE);
    client.round();
    assert_nothing_is_lost(&server, [&client]);
}

#[test]
fn the_update_runs_without_the_old_library() {
    let lose_the_file = |_: &Conn| fs::remove_file(pg_config("--pkglibdir").join(OLD_LIBRARY)).unwrap();
    let load_the_new_one_first = |conn: &Conn| conn.run(&format!("LOAD 'loyalty-{NEW_VERSION}'"));
    for shut_out in [lose_the_file as fn(&Conn), load_the_new_one_first] {
        let server = Server::with_shop();
        server.install_new_files();
        let mut client = Client::new(&server, "m");
        client.conn = server.connect();
        shut_out(&client.conn);
        client.conn.run(UPDATE);
        client.round();
        assert_nothing_is_lost(&server, [&client]);
    }
}

#[test]
fn busy_clients_lose_nothing_to_an_update_or_its_rollback() {
    let server = Server::with_shop();
    let mut clients = Vec::from_iter((0..6).map(|n| Client::new(&server, &format!("member {n}"))));
    let all_wait = format!("SELECT count(DISTINCT pid) = {} FROM pg_locks WHERE NOT granted", clients.len());

    while_busy(&mut clients, || {
        // If this fails, these connections close, so their locks do not keep the clients waiting.
        let (admin, watcher) = (server.connect(), server.connect());
        wait_for_more_sales(&watcher);
        server.install_new_files();
        for end in ["ROLLBACK", "COMMIT"] {
            wait_for_more_sales(&watcher);
            admin.run(&format!("BEGIN; {UPDATE}"));
            wait_until("every client waits for the update", || watcher.bool(&all_wait));
            admin.run(end);
        }
        wait_for_more_sales(&watcher);
    });
    assert_eq!(version(&server.connect()), NEW_VERSION);
    assert_nothing_is_lost(&server, &clients);
}

#[test]
fn a_standby_answers_through_the_update() {
    let server = Server::with_shop();
    let mut client = Client::new(&server, "m");
    client.round();
    let standby = server.standby();
    let reader = standby.login("postgres", "till");
    let quote = "SELECT total_cents FROM loyalty.price_cart(shop.cart('m'), program => 'live')";
    assert_eq!(reader.int(quote), 9400);

    server.install_new_files();
    server.connect().run(UPDATE);
    client.round();
    wait_until("the standby has caught up", || reader.int("SELECT count(*) FROM shop.sales") == 2);
    assert_eq!(reader.int(quote), 9400);
    assert_eq!(libraries(&reader), [NEW_LIBRARY, OLD_LIBRARY]);
}
