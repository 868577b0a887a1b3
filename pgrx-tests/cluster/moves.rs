//! A shop's shards move to another worker while its tills are busy.

use std::sync::atomic::{AtomicBool, AtomicI64, Ordering};
use std::thread;
use std::time::Duration;

use loyalty_tests::shop::Shop as _;
use loyalty_tests::{Conn, Isolation, quote, wait_until};

use crate::platform::{FULL, Platform, REDUCED, SHOPS, USAGE_LIMIT, placing, selling, till};

const SHOP: &str = SHOPS[0];

#[test]
fn a_move_by_logical_replication_loses_and_doubles_nothing() {
    move_under_checkouts("force_logical");
}

#[test]
fn a_move_that_blocks_writes_loses_and_doubles_nothing() {
    move_under_checkouts("block_writes");
}

#[test]
fn a_warm_backend_and_an_open_cursor_do_not_miss_what_happened_on_another_worker() {
    let platform = Platform::open();
    let [home, other] = platform.home_and_other(SHOP);
    let (warm, report) = (till(home), other.connect());
    assert_eq!(warm.int(&placing(SHOP, "before")), REDUCED);
    report.run(&format!(
        "BEGIN; DECLARE early CURSOR FOR SELECT order_id FROM loyalty.orders WHERE program = '{SHOP}'"
    ));
    move_shop(&platform, "block_writes");
    report.error("FETCH ALL FROM early").assert("40001", "moved");
    report.run("ROLLBACK");

    platform.call(&format!("deactivate_price_rule('welcome', program => '{SHOP}')"));
    move_shop(&platform, "block_writes");
    assert_eq!(warm.int(&placing(SHOP, "after")), FULL);
    platform.assert_all_sound();
}

#[test]
fn a_worker_that_is_added_later_takes_its_share_of_the_shops() {
    let platform = Platform::open();
    let sell_everywhere = |conn: &Conn, id| SHOPS.map(|shop| conn.int(&placing(shop, id)));
    assert_eq!(sell_everywhere(&platform, "before"), [REDUCED; 6]);
    let newcomer = platform.citus.add_worker();
    platform.run("SELECT loyalty.distribute()");
    platform.run("SELECT rebalance_table_shards('sales', shard_transfer_mode => 'block_writes')");
    let host = quote(newcomer.folder().display());
    assert_ne!(
        platform.int(&format!("SELECT count(*) FROM pg_dist_shard_placement WHERE nodename = {host}")),
        0
    );

    assert_eq!(sell_everywhere(&platform, "after"), [REDUCED; 6]);
    assert_eq!(sell_everywhere(&till(&newcomer), "there"), [REDUCED; 6]);
    assert_eq!(newcomer.connect().int("SELECT count(*) FROM loyalty.orders"), 18);
    platform.assert_all_sound();
}

/// Moves the shop away and back, so that each worker also meets shards that it has had before.
fn move_under_checkouts(mode: &str) {
    let platform = Platform::open();
    platform.attach_trigger("BEFORE");
    let tills = Vec::from_iter(platform.citus.nodes().flat_map(|node| [till(node), till(node)]));
    let (committed, is_closed) = (&AtomicI64::new(0), &AtomicBool::new(false));
    thread::scope(|scope| {
        let _closing = SetOnDrop(is_closed);
        let selling = Vec::from_iter(tills.iter().enumerate().map(|(number, conn)| {
            scope.spawn(move || {
                for sale in (0..).take_while(|_| !is_closed.load(Ordering::Relaxed)) {
                    check_out(conn, &format!("{number}-{sale}"), number % 2 == 0);
                    committed.fetch_add(1, Ordering::Relaxed);
                    // The move must be able to catch up on a small machine.
                    thread::sleep(Duration::from_millis(50));
                }
            })
        }));
        let wait_for_orders = |count: i64| {
            let goal = committed.load(Ordering::Relaxed) + count;
            wait_until("the tills have sold more", || {
                assert!(!selling.iter().any(|till| till.is_finished()), "a till has failed");
                committed.load(Ordering::Relaxed) >= goal
            });
        };
        wait_for_orders(6);
        for _ in 0..2 {
            move_shop(&platform, mode);
            wait_for_orders(USAGE_LIMIT);
        }
    });

    let orders = committed.load(Ordering::Relaxed);
    let cents = USAGE_LIMIT * REDUCED + (orders - USAGE_LIMIT) * FULL;
    assert_eq!(platform.text("SELECT count(*), sum(total) FROM sales"), format!("{orders}|{cents}"));
    assert_eq!(
        platform.text("SELECT count(*), sum(total_cents) FROM loyalty.orders"),
        format!("{orders}|{cents}")
    );
    assert_eq!(platform.int(&format!("SELECT loyalty.balance('ada', program => '{SHOP}')")), cents / 100);
    platform.assert_all_sound();
}

/// Only 40001 is tried again.
fn check_out(conn: &Conn, id: &str, calls_first: bool) {
    conn.retry(Isolation::ReadCommitted, |conn| {
        if calls_first {
            conn.try_run(&placing(SHOP, id))?;
        }
        conn.try_run(&selling(SHOP, id))
    })
    .unwrap_or_else(|error| panic!("checkout {id} failed: {error}"));
}

fn move_shop(platform: &Platform, mode: &str) {
    let [from, to] = platform.home_and_other(SHOP);
    // Citus passes over a leftover that is in use, and then refuses to move the shard back.
    wait_until("the last move's leftovers are gone", || {
        platform.run("CALL citus_cleanup_orphaned_resources()");
        platform.int("SELECT count(*) FROM pg_dist_cleanup") == 0
    });
    platform.run(&format!(
        "SELECT citus_move_shard_placement(get_shard_id_for_distribution_column('sales', '{SHOP}'),
                                           {}, 5432, {}, 5432, '{mode}')",
        quote(from.folder().display()),
        quote(to.folder().display())
    ));
    assert_eq!(platform.home_and_other(SHOP)[0].folder(), to.folder());
}

/// Stops the tills even if the test fails.
struct SetOnDrop<'a>(&'a AtomicBool);

impl Drop for SetOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}
