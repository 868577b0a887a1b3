//! An amendment is priced under the rules of its order's day, and under the codes and limits of today.

use loyalty_tests::json;
use loyalty_tests::shop::{Shop, With, fixed_off};

use crate::{amend, by_card, of, shop, with_codes};

#[test]
fn a_code_that_has_been_replaced_cannot_be_added() {
    let db = shop();
    db.create_rule("r", &fixed_off(500).with("code", "OLD"));
    db.place("without", &of(2000));
    db.place("with", &with_codes(2000, &["old"]));
    db.update_rule("r", json!({"code": "NEW"}));
    assert_eq!(["without", "with"].map(|id| amend(&db, id, &with_codes(3000, &["old"]))), [0, 500]);
    db.assert_sound();
}

#[test]
fn a_code_that_has_been_respelled_is_kept() {
    let db = shop();
    db.create_rule("r", &fixed_off(500).with("code", "İNDİRİM"));
    db.update_rule("r", json!({"code": "INDIRIM"}));
    db.place("o", &with_codes(2000, &["indirim"]));
    assert_eq!(amend(&db, "o", &with_codes(3000, &["indirim"])), 500);
}

#[test]
fn a_rule_that_is_new_to_the_order_must_pass_limits_that_came_later() {
    for limit in [json!({"limits": [{"uses": 1, "per": "card"}]}), json!({"per_member_limit": 1})] {
        for start in ["2027-01-15", "2027-01-16"] {
            let db = shop();
            let small = by_card("fp").with("member", "ann");
            let large = small.clone().with("lines", of(5000)["lines"].clone());
            db.create_rule("r", &fixed_off(1000).with("min_subtotal_cents", 5000));
            let change = limit.clone().with("starts_at", start);
            if start == "2027-01-16" {
                db.update_rule("r", change);
                db.place("early", &small);
            } else {
                db.place("early", &small);
                db.update_rule("r", change);
            }
            db.set_now("2027-01-16 12:00Z");
            assert_eq!(db.place("late", &large), 4000);
            assert_eq!(amend(&db, "early", &large), 0, "{limit} from {start}");
            db.assert_sound();
        }
    }
}

#[test]
fn an_own_discount_is_cut_to_a_balance_that_its_code_got_later() {
    let db = shop();
    db.create_rule("r", &fixed_off(1500).with("code", "A"));
    db.place("first", &with_codes(1000, &["a"]));
    db.update_rule("r", json!({"keep_balance": true}));
    assert_eq!(db.place("second", &with_codes(800, &["a"])), 300);
    assert_eq!(amend(&db, "first", &with_codes(2000, &["a"])), 1000);
    db.assert_sound();
}
