//! `return_code`.

use loyalty_tests::shop::{Shop, With, cart};
use loyalty_tests::{json, jsonb};

use crate::{balance, cart_with, issue, issuing_rule, reserving, returning, shop};

#[test]
fn a_code_is_returned_once_at_the_price_paid_even_if_its_rule_has_ended() {
    let db = shop();
    let (code, leaked) = (issue(&db, "reward", "a"), issue(&db, "reward", "b"));
    db.update_rule("reward", json!({"issue": {"points": 900}}));
    assert_eq!(db.connect_as(&["loyalty_app"]).text(&returning(&code.to_lowercase())), "t|NULL|400|600|f");
    assert_eq!(db.price("codes[1].reason", &cart_with(&code)), "disabled");
    db.call("deactivate_price_rule('reward')");
    db.call(&format!("disable_codes('{{{leaked}}}')"));
    assert_eq!(db.text(&returning(&leaked)), "t|NULL|400|1000|f");
    assert_eq!(db.text(&returning(&code)), "t|NULL|400|600|t");
    assert_eq!(issue(&db, "reward", "a"), code);
    assert_eq!(balance(&db), 1000);
    db.assert_sound();
}

#[test]
fn points_go_back_to_their_lots_and_lapse_with_them() {
    let db = shop();
    db.call("earn_points('ann', 300, 'short', expires_at => '2027-04-01')");
    let code = issue(&db, "reward", "a");
    db.set_now("2027-04-02");
    assert_eq!(db.text(&returning(&code)), "t|NULL|400|1000|f");
    db.assert_sound();
}

#[test]
fn only_an_issued_code_that_has_not_expired_is_returned() {
    let db = shop();
    db.create_rule("short", &issuing_rule(json!({"points": 100, "valid_days": 1})));
    db.create_rule("free", &issuing_rule(json!({})));
    db.call("add_codes('free', '{listed}')");
    for code in ["listed", "unknown", ""] {
        db.error(&returning(code)).assert("42704", "has not been issued");
    }
    let for_anybody = db.text("SELECT code FROM loyalty.issue_code('free', NULL, 'k')");
    assert_eq!(db.text(&returning(&for_anybody)), "t|NULL|0|0|f");
    let code = issue(&db, "short", "k");
    db.set_now("2027-03-12");
    assert_eq!(db.text(&returning(&code)), "f|expired|0|900|f");
    db.call(&format!("set_code_expiry('{{{code}}}', 'infinity')"));
    assert_eq!(db.text(&returning(&code)), "t|NULL|100|1000|f");
}

#[test]
fn a_code_is_used_while_any_order_or_live_reservation_has_it() {
    let db = shop();
    db.create_rule("thrice", &issuing_rule(json!({"points": 400, "usage_limit": 3})));
    db.create_rule("balance", &issuing_rule(json!({"points": 400})).with("keep_balance", true));
    for rule in ["thrice", "balance"] {
        let code = issue(&db, rule, "k");
        let small = cart(&[(1, 100)]).with("member", "ann").with("codes", [code.as_str()]);
        let [cancelled, amended, released] = ["c", "a", "r"].map(|order| format!("{rule}-{order}"));
        assert_eq!((db.place(&cancelled, &small), db.place(&amended, &small)), (0, 0));
        assert_eq!(db.int(&reserving(&released, &small)), 0);
        for undo in [
            format!("cancel_order('{cancelled}', 'k')"),
            format!("amend_order('{amended}', 'k', {})", jsonb(small.with("codes", json!([])))),
            format!("release_order('{released}')"),
        ] {
            assert_eq!(db.text(&returning(&code)), "f|used|0|600|f");
            db.call(&undo);
        }
        assert_eq!(db.discount(&small), 100, "a refused return leaves the code as it was");
        assert_eq!(db.text(&returning(&code)), "t|NULL|400|1000|f");
        db.call(&format!("amend_order('{amended}', 'again', {})", jsonb(&small)));
        assert_eq!(db.int(&format!("SELECT discount_cents FROM loyalty.get_order('{amended}')")), 0);
    }
    db.assert_sound();
}

#[test]
fn a_lapsed_reservation_cannot_be_confirmed_once_its_code_is_returned() {
    let db = shop();
    db.create_rule("thrice", &issuing_rule(json!({"points": 100, "usage_limit": 3})));
    db.create_rule("balance", &issuing_rule(json!({"points": 100})).with("keep_balance", true));
    let rules = ["reward", "thrice", "balance"];
    let codes = rules.map(|rule| issue(&db, rule, "k"));
    for (rule, code) in rules.iter().zip(&codes) {
        assert_eq!(db.int(&reserving(rule, &cart_with(code))), 1500);
    }
    db.int(&reserving("second", &cart_with(&codes[1])));
    db.set_now("2027-03-11");
    for (rule, code) in rules.iter().zip(&codes) {
        assert!(db.text(&returning(code)).starts_with("t|"));
        let late = format!(r#"confirm_order('{rule}', options => '{{"late": true}}')"#);
        db.fails(&late).assert("23514", "cannot be used again");
        // This connection's clock is still before the deadline.
        db.connect().fails(&format!("confirm_order('{rule}')")).assert("23514", "expired");
        for limit in ["5", "NULL"] {
            db.call(&format!("add_codes('{rule}', '{{{code}}}', {limit}, 'ann')"));
            db.fails(&late).assert("23514", "cannot be used again");
            assert_eq!(db.discount(&cart_with(code)), 0);
        }
    }
    db.call("expire_reservations()");
    assert_eq!(balance(&db), 1000);
    db.assert_sound();
}
