//! `status_terms` and `member_status`.

use loyalty_tests::history::copy_rows;
use loyalty_tests::shop::{Shop, With, cart, fixed_off, returning};
use loyalty_tests::{TestDb, json, jsonb};

use crate::{cart_of, program, status};

fn with_terms(period: &str, keep_months: i64) -> TestDb {
    program(json!({"status_terms": {"period": period, "keep_months": keep_months}}))
}

#[test]
fn gold_by_calendar_year_reached_in_march_2027_lasts_until_2029() {
    let db = with_terms("calendar_year", 12);
    db.create_rule("for gold", &fixed_off(7).with("statuses", ["gold"]).with("min_quantity", 2));
    assert_eq!(db.call("member_status('m')"), "NULL|NULL|0|silver|400");
    db.place("o", &cart_of(10));
    assert_eq!(db.call("member_status('m')"), "gold|2029-01-01 00:00:00+00|1000|platinum|4000");
    db.set_now("2028-12-31 23:59:59.999999Z");
    assert_eq!(db.call("member_status('m')"), "gold|2029-01-01 00:00:00+00|0|platinum|5000");
    assert_eq!((status(&db).as_str(), db.discount(&cart_of(2))), ("gold|2029-01-01 00:00:00+00", 7));
    db.set_now("2029-01-01Z");
    assert_eq!((status(&db).as_str(), db.discount(&cart_of(2))), ("NULL|NULL", 0));
}

#[test]
fn calendar_years_do_not_add_up_and_end_in_the_programs_zone() {
    let db = with_terms("calendar_year", 0);
    db.configure(json!({"time_zone": "Asia/Tokyo"}));
    db.set_now("2027-12-31 14:59:59Z");
    db.place("december", &cart_of(9));
    assert_eq!(status(&db), "silver|2027-12-31 15:00:00+00");
    db.set_now("2027-12-31 15:00Z");
    db.place("january", &cart_of(3));
    assert_eq!(db.call("member_status('m')"), "NULL|NULL|300|silver|100");
    assert_eq!(status(&db), "NULL|NULL");
}

#[test]
fn a_rolling_status_ends_with_the_oldest_points_it_needs_or_is_kept_longer() {
    let db = program(json!({}));
    db.place("march", &cart_of(6));
    db.set_now("2028-02-01Z");
    db.place("february", &cart_of(4));
    assert_eq!(status(&db), "gold|2028-03-10 12:00:00+00");
    // The terms apply to the earnings that are stored already.
    db.configure(json!({"status_terms": {"keep_months": 1}}));
    assert_eq!(status(&db), "gold|2028-03-10 12:00:00+00");
    db.configure(json!({"status_terms": {"keep_months": 6}}));
    assert_eq!(status(&db), "gold|2028-08-01 00:00:00+00");
    db.set_now("2028-08-01Z");
    assert_eq!(status(&db), "silver|2029-02-01 00:00:00+00");
}

#[test]
fn every_earning_counts_however_many_there_are() {
    let db = program(json!({}));
    db.create_rule("for gold", &fixed_off(7).with("statuses", ["gold"]).with("min_quantity", 2));
    for earnings in [10, 20, 25, 40] {
        let member = format!("earns {earnings} times");
        let small = cart(&[(1, 1000 / earnings)]).with("member", member.as_str());
        let two_units = cart_of(2).with("member", member.as_str());
        for number in 1..=earnings {
            assert_eq!(db.discount(&two_units), 0, "before earning {number} of {earnings}");
            db.place(&format!("{number} of {earnings}"), &small);
        }
        assert_eq!(db.discount(&two_units), 7, "after {earnings} earnings");
    }
}

#[test]
fn points_of_a_leap_day_count_until_march() {
    let db = program(json!({}));
    db.set_now("2028-02-29 10:00Z");
    db.place("o", &cart_of(10));
    assert_eq!(status(&db), "gold|2029-03-01 00:00:00+00");
}

#[test]
fn a_refund_or_an_amendment_takes_the_kept_status_with_the_points() {
    let db = with_terms("rolling", 24);
    db.call(&format!("reserve_order('o', {})", jsonb(cart_of(10))));
    assert_eq!(status(&db), "NULL|NULL");
    db.set_now("2027-03-10 12:10Z");
    db.call("confirm_order('o')");
    db.set_now("2028-06-01Z");
    assert_eq!(status(&db), "gold|2029-03-10 12:10:00+00");
    db.call(&format!("amend_order('o', 'fewer', {})", jsonb(cart_of(9))));
    assert_eq!(status(&db), "silver|2029-03-10 12:10:00+00");
    db.call(&format!("amend_order('o', 'more', {})", jsonb(cart_of(11))));
    assert_eq!(status(&db), "gold|2029-03-10 12:10:00+00");
    db.call(&format!("refund_order('o', 'back', {})", returning(&[(1, 2)])));
    assert_eq!(status(&db), "silver|2029-03-10 12:10:00+00");
    db.call("cancel_order('o', 'all')");
    assert_eq!(status(&db), "NULL|NULL");
    db.assert_sound();
}

#[test]
fn a_cancelled_order_prolongs_nothing() {
    let db = with_terms("rolling", 12);
    db.place("first", &cart_of(10));
    db.set_now("2028-03-01Z");
    db.place("second", &cart_of(1));
    assert_eq!(status(&db), "gold|2029-03-01 00:00:00+00");
    db.call("cancel_order('second', 'k')");
    assert_eq!(status(&db), "gold|2028-03-10 12:00:00+00");
}

#[test]
fn another_instant_counts_only_what_was_earned_by_then() {
    let db = with_terms("calendar_year", 12);
    db.call(
        r#"import_member('m', 'k', '[]', '{"status_points": [{"points": 500, "earned_at": "2026-05-01"}]}')"#,
    );
    db.place("o", &cart_of(50));
    let at = |instant: &str| db.call(&format!("member_status('m', '{instant}')"));
    assert_eq!(at("2026-04-30Z"), "NULL|NULL|0|silver|400");
    assert_eq!(at("2026-05-01Z"), "silver|2028-01-01 00:00:00+00|500|gold|500");
    assert_eq!(at("2027-03-10 11:59Z"), "silver|2028-01-01 00:00:00+00|0|gold|1000");
    assert_eq!(at("2027-03-10 12:00Z"), "platinum|2029-01-01 00:00:00+00|5000|NULL|NULL");
    assert_eq!(at("2030-01-01Z"), "NULL|NULL|0|silver|400");
    db.fails("member_status('m', 'infinity')").assert("22023", "at is out of range");
}

#[test]
fn terms_are_checked_and_read_alike_in_any_spelling() {
    let db = program(json!({"status_terms": {"period": " Calendar_Year ", "keep_months": "2"}}));
    db.place("o", &cart_of(10));
    db.set_now("2028-02-29Z");
    assert_eq!(status(&db), "gold|2028-03-01 00:00:00+00");
    for (terms, words) in [
        (json!({"period": "yearly"}), "status_terms.period"),
        (json!({"keep_months": 121}), "status_terms.keep_months"),
        (json!({"keep_month": 1}), "keep_months"),
    ] {
        db.fails(&format!("configure_program({})", jsonb(json!({"status_terms": terms}))))
            .assert("22023", words);
    }
    db.configure(json!({"status": [{"name": "member", "min_points": 0}]}));
    assert_eq!(status(&db), "member|NULL");
}

#[test]
fn earnings_that_no_longer_matter_are_not_read() {
    for period in ["rolling", "calendar_year"] {
        let db = with_terms(period, 12);
        db.place("o", &cart_of(10));
        let long_ago = [("earned_at", "earned_at - interval '26 months' - n * interval '1 hour'")];
        copy_rows(&db, "_status_points", 3000, &long_ago);
        db.run("BEGIN");
        let so_far = "SELECT pg_stat_get_xact_tuples_returned('loyalty._status_points_pkey'::regclass)
                           + pg_stat_get_xact_tuples_returned('loyalty._status_points'::regclass)";
        let before = db.int(so_far);
        assert!(status(&db).starts_with("gold"));
        assert!((1..20).contains(&(db.int(so_far) - before)));
        db.run("COMMIT");
    }
}
