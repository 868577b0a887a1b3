//! The money behind bought points.

use loyalty_tests::shop::{Shop, With, cart};
use loyalty_tests::{Conn, Rng, TestDb, Value, json, jsonb};

fn shop(more_settings: Value) -> TestDb {
    let db = TestDb::new();
    db.set_now("2027-01-10Z");
    db.configure(json!({"buy": {"price_per_1000": 1250, "tiers": []}, "redeem": {"points": 1, "cents": 1}}));
    db.configure(more_settings);
    db
}

/// Opening, sold, refunded, redeemed, lapsed and closing, for each month of 2027 before `until`.
fn months(conn: &Conn, until: u32) -> Vec<[i64; 6]> {
    let rows = conn.rows(&format!(
        "SELECT opening_cents, sold_cents, refunded_cents, redeemed_cents, lapsed_cents, closing_cents
         FROM loyalty.points_revenue('2027-01-01', '2027-{until}-01')"
    ));
    let numbers = |row: &String| Vec::from_iter(row.split('|').map(|cents| cents.parse::<i64>().unwrap()));
    rows.iter().map(|row| numbers(row).try_into().unwrap()).collect()
}

#[test]
fn money_is_earned_as_its_points_are_redeemed() {
    let db = shop(json!({}));
    assert_eq!(months(&db, 2), [[0; 6]]);
    db.call("buy_points('ann', 10000, 'buy')");
    db.set_now("2027-02-10Z");
    db.call("redeem_points('ann', 4000, 'spend')");
    let reporter = db.connect_as(&["loyalty_report"]);
    assert_eq!(
        reporter.call("points_revenue('2027-01-02', '2027-02-02')"),
        "2027-02-01|12500|0|0|5000|0|7500"
    );
    assert_eq!(db.rows("SELECT * FROM loyalty.points_revenue('2027-01-02', '2027-02-01')"), [""; 0]);
    db.fails("points_revenue('2027-02-01', '2027-01-01')").assert("22023", "until");
    db.fails("points_revenue('2027-02-01', 'infinity')").assert("22023", "until");
}

#[test]
fn points_that_are_given_back_are_outstanding_and_moved_points_get_no_share() {
    let db = shop(json!({}));
    db.call("buy_points('ann', 10000, 'buy')");
    db.run(&format!(
        "SELECT loyalty.redeem_points('ann', 4000, 'undone'), loyalty.reverse_points('ann', 'undone', 'undo', 4000);
         SELECT loyalty.hold_points('ann', 500, 'hold'), loyalty.capture_hold('ann', 'hold', 500),
                loyalty.reverse_points('ann', 'hold', 'undo hold', 500);
         SELECT loyalty.place_order('o', {}), loyalty.cancel_order('o', 'cancel');
         SELECT loyalty.transfer_points('ann', 'bob', 3000, 'gift'), loyalty.redeem_points('ann', 2000, 'kept');
         SELECT loyalty.earn_points('cat', 9000, 'free'), loyalty.redeem_points('cat', 5000, 'spend')",
        jsonb(cart(&[(1, 1000)]).with("member", "ann").with("redeem_points", 300))
    ));
    db.set_now("2027-02-10Z");
    db.run(
        "SELECT loyalty.reverse_points('ann', 'kept', 'undo later', 2000), loyalty.redeem_points('bob', 1000, 'spend'),
                loyalty.adjust_points('bob', -2000, 'fraud', 'Taken')",
    );
    assert_eq!(months(&db, 3), [[0, 12500, 0, 2500, 0, 10000], [10000, 0, 0, 1000, 2000, 7000]]);
}

#[test]
fn a_return_takes_off_no_more_than_its_own_order_redeemed_in_that_month() {
    let db = shop(json!({}));
    let redeeming = |points| cart(&[(1, 5000)]).with("member", "ann").with("redeem_points", points);
    db.call("buy_points('ann', 10000, 'buy')");
    db.place("o", &redeeming(1000));
    db.set_now("2027-02-10Z");
    db.call(&format!("amend_order('o', 'more', {})", jsonb(redeeming(1100))));
    db.run("SELECT loyalty.cancel_order('o', 'cancel'), loyalty.redeem_points('ann', 1000, 'o')");
    assert_eq!(months(&db, 3)[1], [11250, 0, 0, 1125, 0, 10125]);
}

#[test]
fn a_refund_takes_its_money_and_a_chargeback_of_spent_points_takes_back_revenue() {
    let db = shop(json!({}));
    db.run(
        "SELECT loyalty.buy_points('ann', 10000, 'buy'), loyalty.refund_purchase('ann', 'buy', 'refund', 2000),
                loyalty.redeem_points('ann', 6000, 'spend')",
    );
    db.set_now("2027-02-10Z");
    db.call("refund_purchase('ann', 'buy', 'chargeback', 8000, force => true)");
    assert_eq!(months(&db, 3), [[0, 12500, 2500, 7500, 0, 2500], [2500, 0, 10000, -7500, 0, 0]]);
}

#[test]
fn a_lapse_counts_in_its_month_before_it_is_written() {
    let db = shop(json!({"expiry": {"months": 1}}));
    db.call("buy_points('ann', 10000, 'buy')");
    assert_eq!(months(&db, 3)[1], [12500, 0, 0, 0, 0, 12500], "nothing has lapsed yet");
    db.set_now("2027-04-10Z");
    let expected = [[0, 12500, 0, 0, 0, 12500], [12500, 0, 0, 0, 12500, 0], [0; 6]];
    assert_eq!(months(&db, 4), expected);
    assert_eq!(db.call("expire_points()"), "1");
    assert_eq!(months(&db, 4), expected);
}

#[test]
fn a_new_time_zone_moves_no_closed_month() {
    let db = shop(json!({"time_zone": "Asia/Tokyo"}));
    for (now, key) in [("2027-01-31 20:00Z", "first"), ("2027-03-31 20:00Z", "second")] {
        db.set_now(now);
        db.call(&format!("buy_points('ann', 1000, '{key}')"));
        db.set_now("2027-03-15Z");
        db.configure(json!({"time_zone": "America/New_York"}));
    }
    assert_eq!(Vec::from_iter(months(&db, 5).iter().map(|month| month[1])), [0, 1250, 1250, 0]);
}

/// A call that may well be refused. Keys are the numbers of the steps.
fn random_call(rng: &mut Rng, step: usize) -> String {
    let (member, points) = (format!("'m{}'", rng.u8(..3)), rng.u32(1..3000));
    let earlier = rng.usize(step.saturating_sub(12)..=step);
    let purchase =
        format!("(SELECT max(key) FROM loyalty.purchases WHERE member = {member} AND refunded_base < base)");
    match rng.u8(..13) {
        0..3 => format!("buy_points({member}, {}, '{step}')", rng.u32(1..8) * 1000),
        3 => format!("earn_points({member}, {points}, '{step}')"),
        4 | 5 => format!("redeem_points({member}, {points}, '{step}')"),
        6 => format!("reverse_points({member}, '{earlier}', '{step}', {})", points / 4 + 1),
        7 => format!("transfer_points({member}, 'm{}', {points}, '{step}')", rng.u8(..3)),
        8 => format!("hold_points({member}, {points}, '{step}', '{} days')", rng.u8(1..30)),
        9 => format!("capture_hold({member}, '{earlier}', {})", points / 4 + 1),
        10 => format!("adjust_points({member}, -{}, '{step}', 'Taken')", points * 3),
        11 => format!("refund_purchase({member}, {purchase}, '{step}', 1000, {})", rng.bool()),
        _ => "expire_points(1)".to_owned(),
    }
}

#[test]
fn in_random_histories_each_month_balances_and_opens_the_next_and_a_closed_month_stays() {
    let db = shop(json!({}));
    let settings = json!({"buy": {"price_per_1000": 1237, "tiers": [[3000, 450]]},
                          "expiry": {"months": 1}});
    db.configure(settings);
    for seed in 0..6 {
        db.run("BEGIN");
        let (mut rng, mut closed, mut step) = (Rng::with_seed(seed), Vec::new(), 0);
        for month in 1..=11 {
            db.set_now(&format!("2027-{month}-01Z"));
            let now_closed = months(&db, month);
            assert!(now_closed.starts_with(&closed), "seed {seed}: {closed:?} became {now_closed:?}");
            closed = now_closed;
            // Quiet months leave lapses unwritten, and the last lets every point lapse.
            for day in (1..=28).filter(|_| month <= 7 && month != 4).step_by(2) {
                step += 1;
                db.set_now(&format!("2027-{month}-{day}Z"));
                db.run("SAVEPOINT call");
                if let Err(error) = db.try_run(&format!("SELECT loyalty.{}", random_call(&mut rng, step))) {
                    assert!(["22023", "22004", "42704"].contains(&&*error.code), "{error}");
                    db.run("ROLLBACK TO call");
                }
            }
        }
        db.call("expire_points()");
        assert_eq!(months(&db, 11), closed, "seed {seed}");
        let mut deferred = 0;
        for &[opening, sold, refunded, redeemed, lapsed, closing] in &closed {
            assert_eq!((opening, opening + sold - refunded - redeemed - lapsed), (deferred, closing));
            assert!(lapsed >= 0 && closing >= 0);
            deferred = closing;
        }
        let total = |column: usize| closed.iter().map(|month| month[column]).sum::<i64>();
        let in_purchases = db.text("SELECT sum(price_cents), sum(refunded_cents) FROM loyalty.purchases");
        assert_eq!(format!("{}|{}", total(1), total(2)), in_purchases);
        assert!(deferred == 0 && total(3) > 0 && total(4) > 0, "seed {seed}: {closed:?}");
        db.run("ROLLBACK");
    }
}
