//! `require`, which turns a no into an error.

use loyalty_tests::shop::Shop;
use loyalty_tests::{TestDb, json, replicate_new_tables};

use crate::assert_refused;

#[test]
fn require_passes_a_yes_and_raises_on_a_no() {
    let db = TestDb::new();
    db.configure(json!({"buy": {"price_per_1000": 100}}));
    replicate_new_tables(&db, "people");
    db.run(
        "CREATE TABLE people AS SELECT 1 AS id; GRANT SELECT ON people TO loyalty_reader;
         SELECT loyalty.define_subject('person', 'people'), loyalty.define_eligibility('one', 'person', 'id = 1'),
                loyalty.bind_eligibility('b', 'one', '{\"on_uncertain\": \"defer\"}')",
    );
    assert_eq!(db.call("require(loyalty.buy_points('m', 1000, 'a'))"), "t|NULL|1000|0|100|1000|1000|f");
    assert_eq!(db.call("require(loyalty.redeem_points('m', 1, 'b'))"), "t|NULL|1|999|f");
    assert_eq!(db.text("SELECT state FROM loyalty.require(loyalty.evaluate('b', '1'))"), "eligible");
    assert_refused(&db, "require(loyalty.buy_points('m', 999, 'c'))", "too small");
    assert_refused(&db, "require(loyalty.redeem_points('m', 1000, 'c'))", "insufficient");
    assert_refused(&db, "require(loyalty.evaluate('b', '2'))", "subject_not_found");
    assert_refused(&db, "require(loyalty.evaluate('b', '2', explanation => 'none'))", "indeterminate");
    db.fails("require(NULL::loyalty.receipt)").assert("22004", "x must not be NULL");
}
