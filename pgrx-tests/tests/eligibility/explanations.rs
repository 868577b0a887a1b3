//! The five levels of explanation.

use loyalty_tests::{Conn, Value, json};

use crate::shop::{Asking, Shop};

fn decision(conn: &Conn, contact: &str, level: &str) -> Value {
    conn.record(&format!(
        "SELECT reasons, message, explanation FROM loyalty.evaluate('club', '{contact}',
         explanation => '{level}')"
    ))
}

#[test]
fn scenario_10_detail_needs_the_read_authority_and_never_goes_to_a_portal() {
    let shop = Shop::new();
    shop.rule("club", "tier = 'gold'");
    shop.run(
        r#"SELECT loyalty.define_purpose('open', '{"callers": ["portal", "system"], "role": "loyalty_app"}');
           SELECT loyalty.bind_eligibility('club', 'club', '{"purpose": "open"}')"#,
    );
    let reporting_member = shop.portal("2");
    shop.run(&format!("GRANT loyalty_report TO {}", reporting_member.text("SELECT current_user")));
    for caller in [shop.connect_as(&["loyalty_app"]), shop.portal("2"), reporting_member] {
        assert_eq!(
            decision(&caller, "2", "none"),
            json!({"reasons": [], "message": null, "explanation": null})
        );
        let reasons = json!({"reasons": ["not_satisfied"], "message": null, "explanation": null});
        assert_eq!(decision(&caller, "2", "reasons"), reasons);
        assert_eq!(decision(&caller, "2", "portal")["explanation"], Value::Null);
        for level in ["admin", "full"] {
            caller.refusal(&format!("'club', '2', explanation => '{level}'")).assert("42501", "explanation");
        }
    }
    assert!(decision(&shop.system(), "2", "Full")["explanation"].is_object());
    shop.refusal("'club', '2', explanation => 'verbose'").assert("22023", "explanation");
    assert_eq!(shop.rows("SELECT DISTINCT reasons FROM loyalty.decisions"), ["{not_satisfied}"]);
}

#[test]
fn scenario_11_admin_names_values_and_full_shows_even_sensitive_ones() {
    let shop = Shop::new();
    shop.rule("club", "tier IN ('gold', 'platinum') AND 100 < income");
    let mut tier = json!({
        "condition": "tier IN ('gold', 'platinum')", "label": "Tier", "operator": "IN", "result": false,
        "decisive": true, "sensitive": false, "held": "Silver member",
        "required": ["Gold member", "platinum"],
    });
    let hidden = json!({
        "condition": "? < income", "label": "Income", "operator": ">", "result": true, "decisive": false,
        "sensitive": true,
    });
    assert_eq!(decision(&shop, "2", "admin")["explanation"], json!({"conditions": [tier, hidden]}));

    tier["values"] = json!({"tier": "silver"});
    let shown = json!({
        "condition": "100 < income", "label": "Income", "operator": ">", "result": true, "decisive": false,
        "sensitive": true, "held": 150, "required": 100, "values": {"income": 150},
    });
    assert_eq!(decision(&shop, "2", "full")["explanation"], json!({"conditions": [tier, shown]}));
    assert_eq!(
        decision(&shop, "3", "admin")["explanation"]["conditions"][0]["reasons"],
        json!(["value_null"])
    );
    assert_eq!(decision(&shop, "99", "admin")["explanation"], json!({"conditions": []}));
}

#[test]
fn scenario_11_portal_is_one_sentence_without_data() {
    let shop = Shop::new();
    let messages =
        |conn: &Conn| ["1", "2", "3"].map(|contact| decision(conn, contact, "portal")["message"].clone());
    let options = json!({"message": "It's for gold members.", "uncertain_message": "Ask us."});
    shop.rule_with("club", "tier = 'gold'", options, json!({}));
    assert_eq!(messages(&shop), [Value::Null, json!("It's for gold members."), json!("Ask us.")]);
    shop.rule("club", "tier = 'gold'");
    assert_eq!(
        messages(&shop),
        [Value::Null, json!("You are not eligible."), json!("We could not confirm that you are eligible.")]
    );
}

#[test]
fn nothing_worked_out_from_a_sensitive_field_is_shown_to_admin() {
    let shop = Shop::new();
    for expression in [
        "income + 0 > 777",
        "visits < income - 777",
        "coalesce(actor.income, income) > 777",
        "coalesce(income > 777, false)",
        "(SELECT sum(cents) FROM purchases) > 777",
        "EXISTS (SELECT FROM purchases WHERE cents > 777)",
    ] {
        shop.rule("club", expression);
        let admin = decision(&shop, "1", "admin").to_string();
        assert!(
            ["777", "91234", "90457", "3500", "held"].iter().all(|secret| !admin.contains(secret)),
            "{admin}"
        );
        assert!(decision(&shop, "1", "full").to_string().contains("777"));
    }
}

#[test]
fn a_trial_gives_the_full_trace() {
    let shop = Shop::new();
    let trial = r#"SELECT explanation #> '{conditions,0,values}' FROM loyalty.try_eligibility(
        'contact', 'age(born_on) + facts.n > (SELECT sum(cents) FROM purchases)', '1', '{"n": 5}',
        options => '{"facts": {"n": "integer"}}')"#;
    assert_eq!(
        shop.json(trial),
        json!({"born_on": "2000-06-15", "facts.n": 5, "(SELECT sum(cents) FROM purchases)": 3500})
    );
}
