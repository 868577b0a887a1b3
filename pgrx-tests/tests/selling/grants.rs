//! `grant_status` and the view `status_grants`.

use loyalty_tests::json;
use loyalty_tests::shop::{Shop, With, fixed_off};

use crate::{cart_of, program, status};

const GRANTS: &str = "SELECT * FROM loyalty.status_grants";

#[test]
fn a_grant_gives_a_stranger_a_status_everywhere_until_it_ends() {
    let db = program(json!({}));
    db.create_rule("for gold", &fixed_off(7).with("statuses", ["gold"]).with("min_quantity", 2));
    db.call("grant_status('m', 'gold', '2027-06-01Z')");
    assert_eq!(db.call("member_status('m')"), "gold|2027-06-01 00:00:00+00|0|platinum|5000");
    assert_eq!((status(&db).as_str(), db.discount(&cart_of(2))), ("gold|2027-06-01 00:00:00+00", 7));
    assert_eq!(db.rows(GRANTS), ["m|gold|2027-06-01 00:00:00+00|2027-03-10 12:00:00+00|default"]);
    assert_eq!(db.call("member_status('m', '2027-03-09Z')"), "NULL|NULL|0|silver|400");

    db.place("o", &cart_of(4));
    assert_eq!(status(&db), "gold|2027-06-01 00:00:00+00");
    db.set_now("2027-06-01Z");
    assert_eq!(status(&db), "silver|2028-03-10 12:00:00+00");
    // A repeat changes nothing, however late it comes.
    db.call("grant_status('m', 'gold', '2027-06-01Z')");
    assert_eq!(db.rows(GRANTS), ["m|gold|2027-06-01 00:00:00+00|2027-03-10 12:00:00+00|default"]);
    db.assert_sound();
}

#[test]
fn a_grant_replaces_the_last_one_and_never_lowers_a_status() {
    let db = program(json!({}));
    db.place("o", &cart_of(10));
    for (grant, expected) in [
        ("'platinum', NULL", "platinum|NULL"),
        ("'silver', 'infinity'", "gold|2028-03-10 12:00:00+00"),
        ("'gold', '2027-04-01Z'", "gold|2028-03-10 12:00:00+00"),
        ("'gold', '2030-01-01Z'", "gold|2030-01-01 00:00:00+00"),
        ("NULL, NULL", "gold|2028-03-10 12:00:00+00"),
    ] {
        db.call(&format!("grant_status('m', {grant})"));
        assert_eq!(status(&db), expected, "{grant}");
    }
    assert_eq!(db.rows(GRANTS), [""; 0]);

    db.call("grant_status('m', 'platinum', NULL)");
    db.configure(json!({"status": [{"name": "silver", "min_points": 400}]}));
    assert_eq!(status(&db), "silver|2028-03-10 12:00:00+00");
}

#[test]
fn only_an_admin_grants_and_only_a_known_status_for_a_time_to_come() {
    let db = program(json!({}));
    db.fails("grant_status('m', 'Gold', NULL)").assert("22023", "status names \"Gold\"");
    db.fails("grant_status('m', 'gold', '2027-03-10 12:00Z')").assert("22023", "until must be after");
    for role in ["loyalty_app", "loyalty_report"] {
        let conn = db.connect_as(&[role]);
        conn.fails("grant_status('m', 'gold', NULL)").assert("42501", "grant_status");
        assert_eq!(conn.call("member_status('m')"), "NULL|NULL|0|silver|400");
    }
    db.connect_as(&["loyalty_admin"]).call("grant_status('m', 'gold', NULL)");
    assert_eq!(
        db.connect_as(&["loyalty_report"]).text("SELECT status, until FROM loyalty.status_grants"),
        "gold|NULL"
    );
}
