//! Days and years are the program's, whatever the session's time zone.

use loyalty_tests::TestDb;

use crate::{Points, SELLING, program};
use loyalty_tests::shop::Shop;

/// Runs `check` in a program in `zone`, with a new member for each session time zone.
fn in_each_session_zone(zone: &str, settings: &str, check: impl Fn(&TestDb, &str)) {
    let db = program(settings);
    db.configure(format!(r#"{{"time_zone": "{zone}"}}"#));
    for session_zone in ["UTC", "Pacific/Kiritimati", "America/Los_Angeles", "Asia/Kathmandu"] {
        db.run(&format!("SET timezone = '{session_zone}'"));
        check(&db, session_zone);
    }
    db.assert_sound();
}

/// `column` of the member's summary, a microsecond before `instant` and at it.
fn around(db: &TestDb, member: &str, column: &str, instant: &str) -> [String; 2] {
    [1, 0].map(|micros| {
        db.set_now(&db.text(&format!("SELECT '{instant}'::timestamptz - {micros} * interval '1 us'")));
        assert_eq!(
            db.balance(member),
            db.int(&format!("SELECT available FROM loyalty.member_summary('{member}')"))
        );
        db.text(&format!("SELECT {column} FROM loyalty.member_summary('{member}')"))
    })
}

fn order(db: &TestDb, member: &str, id: &str) -> i64 {
    let cart = format!(
        r#"{{"member": "{member}", "lines": [{{"sku": "a", "quantity": 1, "unit_price_cents": 10000}}]}}"#
    );
    db.int(&format!("SELECT points_earned FROM loyalty.place_order('{member} {id}', '{cart}')"))
}

#[test]
fn the_annual_limit_starts_again_at_the_programs_midnight() {
    for (zone, last_moment, new_year) in [
        ("America/New_York", "2028-01-01 04:59:59.999999Z", "2028-01-01 05:00Z"),
        ("Pacific/Auckland", "2027-12-31 10:59:59.999999Z", "2027-12-31 11:00Z"),
    ] {
        in_each_session_zone(zone, SELLING, |db, member| {
            db.set_now(last_moment);
            db.given(&[&format!("buy_points('{member}', 100000, 'a')")]);
            assert!(db.call(&format!("buy_points('{member}', 1000, 'b')")).starts_with("f|limit"));
            assert_eq!(around(db, member, "bought_ytd", new_year), ["100000", "0"]);
            assert_eq!(
                db.call(&format!("buy_points('{member}', 1000, 'b')")),
                "t|NULL|1000|0|1250|1000|151000|f"
            );
        });
    }
}

#[test]
fn a_lot_is_good_through_its_last_day_across_a_clock_change() {
    for (zone, earned_at, lapses_at) in [
        // The last day has 23 hours, and then 25.
        ("America/New_York", "2027-02-15 04:30Z", "2027-03-15 04:00Z"),
        ("America/New_York", "2027-10-07 16:00Z", "2027-11-08 05:00Z"),
        // The next day has no midnight.
        ("America/Santiago", "2027-08-04 16:00Z", "2027-09-05 04:00Z"),
    ] {
        in_each_session_zone(zone, r#"{"expiry": {"months": 1}}"#, |db, member| {
            db.set_now(earned_at);
            db.given(&[&format!("earn_points('{member}', 10, 'e')")]);
            assert_eq!(around(db, member, "available", lapses_at), ["10", "0"]);
        });
    }
}

#[test]
fn a_day_that_the_month_lacks_is_its_last() {
    for (months, earned_at, lapses_at) in [
        (12, "2028-02-28 15:00Z", "2029-02-28 15:00Z"),
        (48, "2028-02-28 15:00Z", "2032-02-29 15:00Z"),
        (1, "2028-01-31 00:00Z", "2028-02-29 15:00Z"),
    ] {
        in_each_session_zone(
            "Asia/Tokyo",
            &format!(r#"{{"expiry": {{"months": {months}}}}}"#),
            |db, member| {
                db.set_now(earned_at);
                db.given(&[&format!("earn_points('{member}', 10, 'e')")]);
                assert_eq!(around(db, member, "available", lapses_at), ["10", "0"]);
            },
        );
    }
}

#[test]
fn a_pending_period_and_a_hold_of_days_end_at_the_same_time_of_day() {
    let earning = r#"{"earn": {"points": 1, "per_cents": 100, "pending_days": 2}}"#;
    in_each_session_zone("Europe/Paris", earning, |db, member| {
        db.set_now("2027-03-27 11:00Z");
        order(db, member, "1");
        db.given(&[
            &format!("earn_points('{member}', 3, 'e')"),
            &format!("hold_points('{member}', 1, 'a', '1 day')"),
            &format!("hold_points('{member}', 2, 'b', '24 hours')"),
        ]);
        assert_eq!(around(db, member, "held", "2027-03-28 10:00Z"), ["3", "2"]);
        assert_eq!(around(db, member, "held", "2027-03-28 11:00Z"), ["2", "0"]);
        assert_eq!(around(db, member, "pending", "2027-03-29 10:00Z"), ["100", "0"]);
    });
}

#[test]
fn a_status_lasts_twelve_of_the_programs_months() {
    let settings = r#"{"earn": {"points": 1, "per_cents": 100},
                       "status": [{"name": "gold", "min_points": 100, "earn_bonus_bp": 10000}]}"#;
    for (zone, ordered_at, ends_at) in [
        ("Asia/Tokyo", "2028-02-29 03:00Z", "2029-02-28 15:00Z"),
        // Winter time in one year and summer time in the next, in a zone whose name is also an abbreviation.
        ("CET", "2027-03-27 11:00Z", "2028-03-27 10:00Z"),
    ] {
        in_each_session_zone(zone, settings, |db, member| {
            db.set_now(ordered_at);
            assert_eq!(order(db, member, "1"), 100);
            assert_eq!(around(db, member, "status", ends_at), ["gold", "NULL"]);
            assert_eq!(order(db, member, "2"), 100);
        });
    }
}
