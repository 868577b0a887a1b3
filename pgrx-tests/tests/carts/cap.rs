//! The setting `max_discount_percent`, and the order that was priced under it.

use loyalty_tests::shop::{Shop, cart, percent_off};
use loyalty_tests::{TestDb, json, jsonb};

use crate::{REPRICE, refund};

#[test]
fn it_is_a_percentage_with_two_decimals() {
    let db = TestDb::new();
    for good in [json!(0), json!(12.25), json!("100"), json!(null)] {
        db.configure(json!({"max_discount_percent": good}));
    }
    for bad in [json!(-1), json!(100.01), json!(12.345), json!("half"), json!([10])] {
        db.fails(&format!("configure_program({})", jsonb(json!({"max_discount_percent": bad}))))
            .assert("22023", "settings max_discount_percent must be from 0 to 100");
    }
}

#[test]
fn repricing_has_the_cap_with_which_the_order_was_priced() {
    let db = TestDb::new();
    db.create_rule("half", &percent_off(50));
    assert_eq!(db.place("before", &cart(&[(4, 1000)])), 2000);
    db.configure(json!({"max_discount_percent": 20}));
    assert_eq!(db.place("under", &cart(&[(4, 1000)])), 3200);
    assert_eq!(refund(&db, "before", &[(1, 1)], REPRICE), "500|0");
    db.configure(json!({"max_discount_percent": null}));
    assert_eq!(refund(&db, "under", &[(1, 1)], REPRICE), "800|0");
    db.assert_sound();
}
