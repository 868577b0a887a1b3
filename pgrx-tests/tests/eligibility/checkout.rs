//! Price rules that require a binding.

use loyalty_tests::shop::{Shop as _, With, cart, fixed_off};
use loyalty_tests::{Conn, Value, json, jsonb};

use crate::shop::{Asking, Shop};

fn cart_of(member: Option<&str>, facts: Value) -> Value {
    cart(&[(1, 1000)]).with("member", member).with("facts", facts)
}

fn offer(name: &str, cents: i64, binding: &str) -> String {
    let definition = fixed_off(cents).with("eligibility", binding);
    format!("SELECT loyalty.create_price_rule('{name}', {})", jsonb(definition))
}

/// 100 off for gold members.
fn gold_shop() -> Shop {
    let shop = Shop::new();
    shop.rule("gold", "tier = 'gold'");
    shop.run(&offer("gold_off", 100, "gold"));
    shop
}

/// Gives the discount.
fn place(conn: &Conn, order: &str, cart: &Value) -> i64 {
    conn.int(&format!("SELECT discount_cents FROM loyalty.place_order('{order}', {})", jsonb(cart)))
}

#[test]
fn an_order_records_each_binding_once_and_a_quote_records_none() {
    let shop = gold_shop();
    shop.run(&offer("more_off", 10, "gold"));
    let app = shop.connect_as(&["loyalty_app"]);
    let carts = ["1", "2", "3", "stranger"].map(|member| cart_of(Some(member), json!({})));
    assert_eq!(carts.each_ref().map(|cart| app.discount(cart)), [110, 0, 0, 0]);
    shop.run(&format!("SELECT loyalty.explain_cart({})", jsonb(&carts[0])));
    assert_eq!(shop.recorded(), 0);

    for _replay in 0..2 {
        assert_eq!([0, 1, 2, 3].map(|n| place(&app, &format!("o{n}"), &carts[n])), [110, 0, 0, 0]);
    }
    assert_eq!(
        shop.rows(
            "SELECT order_id, subject, eligible, reasons, consistency FROM loyalty.decisions ORDER BY 1"
        ),
        [
            "o0|1|t|{}|transactional",
            "o1|2|f|{not_satisfied}|transactional",
            "o2|3|f|{value_null}|transactional",
            "o3|stranger|f|{subject_not_found}|transactional",
        ]
    );

    app.run("BEGIN");
    place(&app, "undone", &carts[0]);
    app.run("ROLLBACK");
    assert_eq!(shop.recorded(), 4);
}

#[test]
fn the_bindings_policy_decides_what_an_unknown_member_gets_but_a_guest_gets_nothing() {
    let shop = gold_shop();
    for (policy, discount) in [("defer", 0), ("open_with_review", 100)] {
        shop.rule_with("gold", "tier = 'gold'", json!({}), json!({"on_uncertain": policy}));
        assert_eq!(place(&shop, policy, &cart_of(Some("3"), json!({}))), discount);
    }
    assert_eq!(place(&shop, "guest", &cart_of(None, json!({}))), 0);
    assert_eq!(shop.rows("SELECT order_id FROM loyalty.decisions WHERE needs_review"), ["open_with_review"]);
    assert_eq!(shop.recorded(), 2);
}

#[test]
fn a_suspended_closed_or_broken_binding_does_not_stop_a_checkout() {
    let gold = cart_of(Some("1"), json!({}));
    for (trouble, reason, recorded) in [
        ("SELECT loyalty.suspend_binding('gold')", "suspended", 0),
        (
            r#"SELECT loyalty.define_purpose('desk', '{"callers": ["console"]}');
               SELECT loyalty.bind_eligibility('gold', 'gold', '{"purpose": "desk"}')"#,
            "not_eligible",
            0,
        ),
        ("ALTER TABLE crm.contacts DROP tier", "not_eligible", 1),
    ] {
        let shop = gold_shop();
        assert_eq!(shop.discount(&gold), 100);
        shop.run(trouble);
        assert_eq!(shop.text(&format!("SELECT reason FROM loyalty.explain_cart({})", jsonb(&gold))), reason);
        assert_eq!((place(&shop, "o", &gold), shop.recorded()), (0, recorded));
    }
}

#[test]
fn a_price_rule_needs_a_binding_that_admits_system_callers() {
    let shop = gold_shop();
    shop.error(&offer("typo", 1, "glod")).assert("42704", "\"glod\"");
    shop.run(
        r#"SELECT loyalty.define_purpose('members', '{"callers": ["portal"]}');
           SELECT loyalty.bind_eligibility('mine', 'gold', '{"purpose": "members"}')"#,
    );
    shop.error(&offer("closed", 1, "mine")).assert("22023", "does not admit system callers");
}

#[test]
fn a_carts_facts_serve_all_its_bindings_and_only_a_system_caller_can_vouch_for_them() {
    let shop = Shop::new();
    let verified = json!({"facts": {"student": {"type": "boolean", "trust": "verified"}}});
    shop.rule_with("student", "facts.student", verified, json!({}));
    shop.rule_with("in_app", "facts.channel = 'app'", json!({"facts": {"channel": "text"}}), json!({}));
    shop.run(&format!("{}; {}", offer("student_off", 100, "student"), offer("app_off", 10, "in_app")));

    let facts = json!({"student": {"value": true, "trust": "verified"}, "channel": "app", "weather": "fine"});
    assert_eq!(shop.connect_as(&["loyalty_app"]).discount(&cart_of(Some("1"), facts.clone())), 110);
    assert_eq!(shop.connect_as(&["loyalty_report"]).discount(&cart_of(Some("1"), facts)), 10);
    let wrong = format!("SELECT loyalty.price_cart({})", jsonb(cart_of(Some("1"), json!({"channel": 5}))));
    shop.error(&wrong).assert("22023", "cart facts \"channel\" must be of type text");
}

#[test]
fn this_order_lets_a_rule_leave_out_the_order_being_placed() {
    let shop = Shop::new();
    shop.run("ALTER TABLE crm.purchases ALTER order_id TYPE bigint USING cents");
    shop.rule("new", "NOT EXISTS (SELECT FROM purchases WHERE order_id <> this_order)");
    shop.run(&offer("welcome", 100, "new"));
    let cart = cart_of(Some("2"), json!({}));
    assert_eq!(shop.discount(&cart), 100);
    let buy = |order| {
        shop.int(&format!(
            "INSERT INTO crm.purchases VALUES (2, {order})
             RETURNING (loyalty.place_order(order_id::text, {})).discount_cents",
            jsonb(&cart)
        ))
    };
    assert_eq!([buy(7), buy(8)], [100, 0]);
}

#[test]
fn this_order_is_found_by_a_uuid_in_either_case() {
    const ID: &str = "A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11";
    let shop = Shop::new();
    shop.run("ALTER TABLE crm.purchases ALTER order_id TYPE uuid USING NULL");
    shop.run(&format!("INSERT INTO crm.purchases VALUES (2, '{ID}')"));
    shop.rule("new", "NOT EXISTS (SELECT FROM purchases WHERE order_id <> this_order)");
    shop.run(&offer("welcome", 100, "new"));
    assert_eq!(place(&shop, ID, &cart_of(Some("2"), json!({}))), 100);
}

#[test]
fn a_quote_for_another_time_is_judged_as_of_that_day() {
    let shop = Shop::new();
    shop.rule("adult", "age(born_on) >= 18");
    shop.run(&offer("adult_off", 100, "adult"));
    let cart = cart_of(Some("2"), json!({}));
    assert_eq!(
        ["2033-12-31 23:59Z", "2034-01-01 00:00Z"].map(|at| shop
            .int(&format!("SELECT discount_cents FROM loyalty.price_cart({}, '{at}')", jsonb(&cart)))),
        [0, 100]
    );
}
