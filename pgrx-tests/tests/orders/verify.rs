//! Each check of orders and counts in `verify` names the damage that it is there for.

use loyalty_tests::history::unpack_applications;
use loyalty_tests::shop::{Shop, With, returning};
use loyalty_tests::{Conn, json, jsonb};

use crate::{shop_with, usual_cart};

/// The check and its subject, and the damage.
const DAMAGE: [(&str, &str); 27] = [
    ("usage_count|r", "UPDATE _counters SET uses = uses + 1 WHERE counter > 0"),
    ("usage_count|r", "UPDATE _applications SET rule_id = (SELECT max(id) FROM _rules)"),
    ("budget|r", "UPDATE _counters SET cents = cents + 1"),
    ("code_usage|code {id}", "UPDATE _applications SET code = NULL"),
    ("limit_shares|r", "UPDATE _counters SET uses_left = uses_left + 1"),
    ("limit_shares|r", "UPDATE _counters SET cents_left = 0 WHERE counter > 0"),
    ("limit_shares|code {id}", "UPDATE _counters SET uses_left = 0"),
    // Citus 13.2.2 crashes on an UPDATE that sets a column to a bare subscript.
    ("order_parts|o", "UPDATE _applications SET counters = counters[2:] || '{}'"),
    ("order_parts|o", "UPDATE _applications SET counters = counters || counters"),
    ("order_parts|o", "DELETE FROM _carts"),
    ("order_parts|o", "DELETE FROM _orders"),
    ("order_parts|o", r#"UPDATE _carts SET cart = cart || '{"member": "bob"}'"#),
    ("order_parts|o", r#"UPDATE _carts SET cart = cart || '{"currency": "EUR"}'"#),
    ("order_parts|o", r#"UPDATE _carts SET cart = cart || '{"shipping_cents": 1}'"#),
    ("order_parts|o", "UPDATE _applications SET member = 'bob'"),
    ("order_parts|o", "UPDATE _entries SET member = 'bob' WHERE kind = 'order_earn'"),
    ("order_total|o", "UPDATE _orders SET total_cents = total_cents + 1"),
    ("order_total|o", "UPDATE _orders SET line_discounts = '{499}'"),
    ("order_total|o", "UPDATE _carts SET quantities[1] = 9"),
    ("order_total|o", "UPDATE _orders SET line_earning_cents[1] = 1"),
    ("discount_shares|o", "UPDATE _applications SET line_cents = '{499}'"),
    ("discount_shares|o", "DELETE FROM _applications"),
    ("cancellation|o", "UPDATE _applications SET reversed_at = now()"),
    ("refunds|o", "DELETE FROM _refunds"),
    ("refunds|o", "UPDATE _orders SET refunded_cents = 9999; UPDATE _refunds SET refund_cents = 9999"),
    ("order_points|o", "UPDATE _orders SET points_earned = 0"),
    ("order_points|o", "UPDATE _refunds SET points_returned = 0"),
];

/// Damage to the applications while they are packed into the order's row.
const PACKED_DAMAGE: [(&str, &str); 6] = [
    ("usage_count|r", "UPDATE _orders SET rule_ids[1] = (SELECT max(id) FROM _rules)"),
    ("code_usage|code {id}", "UPDATE _orders SET rule_codes = NULL"),
    ("order_parts|o", "UPDATE _orders SET counter_ends = '{0,1}'"),
    ("discount_shares|o", "UPDATE _orders SET share_cents = '{499}'"),
    ("discount_shares|o", "UPDATE _orders SET rule_ids = NULL"),
    ("cancellation|o", "UPDATE _orders SET is_cancelled = true"),
];

#[test]
fn each_kind_of_damage_is_named_in_its_own_program_only() {
    let db = shop_with("requires_code", true);
    db.configure(json!({"earn": {"points": 1, "per_cents": 100}, "redeem": {"points": 1, "cents": 1}}));
    db.call("configure_program('{}', program => 'other')");
    db.call("add_codes('r', '{A}', 5)");
    db.call("earn_points('m', 100, 'k')");
    db.place("o", &usual_cart().with("member", "m").with("codes", json!(["A"])).with("redeem_points", 100));
    db.call(&format!("refund_order('o', 'k', {})", returning(&[(1, 1)])));
    db.call(&format!("update_price_rule('r', {})", jsonb(json!({"usage_limit": 9, "budget_cents": 9000}))));
    db.assert_sound();
    assert_each_is_named(&db, &PACKED_DAMAGE);
    unpack_applications(&db);
    db.assert_sound();
    assert_each_is_named(&db, &DAMAGE);
}

fn assert_each_is_named(db: &Conn, damages: &[(&str, &str)]) {
    let code_id = db.text("SELECT -counter FROM loyalty._codes");
    for &(expected, damage) in damages {
        let expected = expected.replace("{id}", &code_id);
        db.run(&format!("BEGIN; SET LOCAL search_path = loyalty; {damage}"));
        let found = db.rows("SELECT check_name, subject FROM loyalty.verify()");
        assert!(found.contains(&expected), "{damage} gave {found:#?}");
        assert_eq!(db.int("SELECT count(*) FROM loyalty.verify('other')"), 0);
        db.run("ROLLBACK");
    }
}
