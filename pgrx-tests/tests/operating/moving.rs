//! From staging to production.

use std::thread;

use loyalty_tests::shop::{Shop, With, cart, fixed_off};
use loyalty_tests::{Conn, Value, json, jsonb, wait_until};

use crate::shop::{self, NO_ROWS};

fn export(conn: &Conn) -> Value {
    conn.json("SELECT loyalty.export_definitions()")
}

fn applying(definitions: &Value, options: &Value) -> String {
    format!(
        "SELECT * FROM loyalty.apply_definitions({}, {}) WHERE action <> 'unchanged'",
        jsonb(definitions),
        jsonb(options)
    )
}

/// What changes. A dry run must say the same beforehand, and a repeat must change nothing.
#[track_caller]
fn apply_with(conn: &Conn, definitions: &Value, options: &Value) -> Vec<String> {
    conn.run("BEGIN READ ONLY");
    let foreseen = conn.rows(&applying(definitions, &options.with("dry_run", true)));
    assert_eq!(conn.text("SELECT pg_current_xact_id_if_assigned()"), "NULL");
    conn.run("COMMIT");
    assert_eq!(conn.rows(&applying(definitions, options)), foreseen);
    let recorded = conn.int("SELECT count(*) FROM loyalty.changes");
    assert_eq!(conn.rows(&applying(definitions, options)), NO_ROWS);
    assert_eq!(conn.int("SELECT count(*) FROM loyalty.changes"), recorded);
    foreseen
}

#[track_caller]
fn apply(conn: &Conn, definitions: &Value) -> Vec<String> {
    apply_with(conn, definitions, &json!({}))
}

#[test]
fn an_export_makes_the_same_program_on_another_server() {
    let (staging, production) = (shop::defined(), shop::empty());
    staging.configure(json!({"gateways": [staging.create_role(&[])]}));
    staging.call("add_codes('welcome', '{LISTED}')");
    staging.create_rule("old", &fixed_off(1));
    staging.call("deactivate_price_rule('old')");
    let exported = export(&staging);
    assert!(!["gateways", "LISTED", "\"old\""].iter().any(|word| exported.to_string().contains(word)));
    assert_eq!(exported["rules"]["gold"].as_array().map(Vec::len), Some(2));
    assert_eq!(apply_with(&staging, &exported, &json!({"prune": true})), NO_ROWS);

    let created = apply(&production, &exported);
    assert!(created.len() == 15 && created.iter().all(|row| row.ends_with("|created")), "{created:?}");
    assert_eq!(export(&production), exported);
    let order = cart(&[(1, 1000)])
        .with("member", "ann")
        .with("shipping_cents", 500)
        .with("codes", json!(["SECRET10"]));
    assert_eq!(production.price("total_cents", &order), staging.price("total_cents", &order));
    assert_eq!(production.price("total_cents", &order), "800");
    production.assert_sound();

    let elsewhere =
        format!("SELECT count(*) FROM loyalty.apply_definitions({}, program => 'north')", jsonb(&exported));
    assert_eq!(production.int(&elsewhere), 15);
    assert_eq!(production.json("SELECT loyalty.export_definitions('north')"), exported);

    // The scheduled change has taken effect since the export was made.
    production.set_now("2027-05-01Z");
    assert_eq!(apply(&production, &exported), NO_ROWS);
    assert_eq!(export(&production)["rules"]["gold"], exported["rules"]["gold"][1]);
}

#[test]
fn only_what_differs_changes_and_what_is_not_named_stays() {
    let db = shop::defined();
    db.call("deactivate_price_rule('club')");
    let wanted = json!({
        "settings": {"currency": "EUR", "earn": null, "time_zone": "Europe/Paris"},
        "eligibility": {"grown": {"subject": "contact", "expression": "years >= 21"}},
        "providers": {"credit": {"function": "public.credit", "fields": {"score": "int"}}},
        "bindings": {"club": {"rule": "club", "purpose": "shop", "keep_explanation": true, "sample_rate": 0.5}},
        "rules": {"club": fixed_off(100).with("eligibility", "club"),
                  "also": {"kind": "free_shipping", "codes_of": "welcome", "stop": false}}});
    assert_eq!(
        apply(&db, &wanted),
        [
            "eligibility|club|changed",
            "eligibility|grown|changed",
            "setting|currency|created",
            "setting|earn|changed",
            "rule|club|changed"
        ]
    );
    let discounts = ["ann", "bob"].map(|member| db.discount(&cart(&[(1, 1000)]).with("member", member)));
    assert_eq!(discounts, [100, 0]);
    assert_eq!(export(&db)["settings"]["buy"], json!({"price_per_1000": 1250}));
    assert_eq!(
        db.text("SELECT after FROM loyalty.changes WHERE kind = 'apply_definitions'"),
        r#"{"changed": 4, "created": 1}"#
    );

    let kept = json!({"rules": {"club": wanted["rules"]["club"]}});
    assert_eq!(
        apply_with(&db, &kept, &json!({"prune": true})),
        ["rule|also|deactivated", "rule|gold|deactivated", "rule|welcome|deactivated"]
    );
    assert_eq!(export(&db)["rules"], kept["rules"]);
}

#[test]
fn a_rule_gets_exactly_the_schedule_that_it_is_given() {
    let db = shop::empty();
    let from = |day: &str, cents| fixed_off(cents).with("starts_at", day);
    let (april, may) = (from("2027-04-01", 2), from("2027-05-01", 3));
    for (schedule, versions) in [
        (fixed_off(1), 1),
        (json!([fixed_off(1), april]), 2),
        (json!([fixed_off(1), april, may]), 3),
        (fixed_off(1), 4),
        (json!([april, may]), 6),
        (may.clone(), 7),
        (json!([april, from("2027-05-01", 2)]), 9),
    ] {
        assert_eq!(apply(&db, &json!({"rules": {"sale": schedule}})).len(), 1);
        assert_eq!(export(&db)["rules"]["sale"], schedule);
        assert_eq!(db.int("SELECT count(*) FROM loyalty.price_rules"), versions);
    }
}

#[test]
fn rules_can_swap_whose_codes_open_them() {
    let db = shop::empty();
    let pair = |lender: &str, borrower: &str| json!({"rules": {lender: fixed_off(1).with("requires_code", true), borrower: fixed_off(2).with("codes_of", lender)}});
    for wanted in [pair("b", "a"), pair("a", "b"), pair("b", "a")] {
        assert_eq!(apply(&db, &wanted).len(), 2);
    }
    let apart = json!({"rules": {"a": fixed_off(2), "b": fixed_off(1).with("requires_code", true).with("keep_balance", true)}});
    assert_eq!(apply(&db, &apart).len(), 2);
}

#[test]
fn a_rule_is_defined_after_the_rule_whose_codes_it_gives() {
    let db = shop::empty();
    let rules = json!({
        "a": {"kind": "free_shipping", "codes_of": "b"},
        "b": {"kind": "next_order_code", "rule": "c", "requires_code": true},
        "c": fixed_off(1).with("issue", json!({}))});
    assert_eq!(apply(&db, &json!({"rules": rules})).len(), 3);
    assert_eq!(export(&db)["rules"], rules);
}

#[test]
fn a_pinned_binding_keeps_its_text_whatever_number_that_has() {
    let (staging, production) = (shop::empty(), shop::empty());
    staging.run(
        r#"SELECT loyalty.define_subject('contact', 'public.contacts');
           SELECT loyalty.define_eligibility('grown', 'contact', 'years >= ' || n) FROM unnest('{16, 18, 21}'::int[]) n;
           SELECT loyalty.bind_eligibility('pinned', 'grown', '{"version": 2}'), loyalty.bind_eligibility('latest', 'grown')"#,
    );
    let exported = export(&staging);
    assert_eq!(apply(&staging, &exported), NO_ROWS);
    assert_eq!(apply(&production, &exported).len(), 4);
    assert_eq!(export(&production), exported);
    assert_eq!(
        production.text("SELECT loyalty.is_eligible('pinned', 'bob'), loyalty.is_eligible('latest', 'bob')"),
        "t|f"
    );
}

#[test]
fn rules_that_use_each_other_can_change_subject_together() {
    let db = shop::defined();
    let mut wanted = export(&db);
    wanted["subjects"]["person"] = json!({"source": "contacts"});
    for rule in ["club", "grown"] {
        wanted["eligibility"][rule]["subject"] = json!("person");
    }
    db.run("SELECT loyalty.bind_eligibility(name, 'grown') FROM unnest('{moved, unnamed}'::text[]) name");
    wanted["bindings"]["moved"] = json!({"rule": "club"});
    let changed =
        ["eligibility|club", "eligibility|grown", "binding|club", "binding|moved", "binding|unnamed"];
    assert_eq!(apply(&db, &wanted)[1..], changed.map(|definition| format!("{definition}|changed")));
    assert_eq!(
        db.rows("SELECT binding FROM loyalty.bindings WHERE suspended ORDER BY 1"),
        ["club", "unnamed"]
    );
    assert_eq!(
        db.rows("SELECT name FROM loyalty.changes WHERE kind = 'suspend_binding' ORDER BY 1"),
        ["club", "unnamed"]
    );
}

#[test]
fn a_pin_carries_the_texts_of_the_rules_that_it_uses() {
    let (staging, production) = (shop::empty(), shop::empty());
    staging.run(
        "SELECT loyalty.define_subject('contact', 'public.contacts');
         SELECT loyalty.define_eligibility('grown', 'contact', 'years >= 18');
         SELECT loyalty.define_eligibility('voter', 'contact', $$eligible('grown')$$);
         SELECT loyalty.define_eligibility('club', 'contact', $$eligible('voter')$$);
         SELECT loyalty.define_eligibility('grown', 'contact', 'years >= 21');
         SELECT loyalty.bind_eligibility('latest', 'club')",
    );
    for (version, answers) in [(1, "t|f"), (2, "f|f"), (1, "t|f")] {
        staging.call(&format!(r#"bind_eligibility('pinned', 'club', '{{"version": {version}}}')"#));
        let exported = export(&staging);
        assert_eq!(apply(&staging, &exported), NO_ROWS);
        assert!(apply(&production, &exported).iter().any(|row| row.starts_with("binding|pinned")));
        assert_eq!(export(&production), exported);
        let asked = "SELECT loyalty.is_eligible('pinned', 'bob'), loyalty.is_eligible('latest', 'bob')";
        assert_eq!(production.text(asked), answers);
    }
}

#[test]
fn applying_locks_counters_in_the_order_in_which_orders_do() {
    let db = shop::empty();
    let limited = |limit| fixed_off(1).with("usage_limit", limit);
    // The order of the names is the reverse of the order of the counters.
    let [first, second] = ["z", "a"].map(|name| db.create_rule(name, &limited(100)));
    let locking = |counter| format!("SELECT FROM loyalty._counters WHERE counter = {counter} FOR UPDATE");
    let (order, admin) = (db.connect(), db.connect());
    order.run(&format!("BEGIN; {}", locking(first)));
    thread::scope(|scope| {
        let wanted = json!({"rules": {"a": limited(200), "z": limited(200)}});
        let (sql, admin) = (applying(&wanted, &json!({})), &admin);
        let applied = scope.spawn(move || admin.rows(&sql).len());
        let is_waiting = format!("SELECT pg_blocking_pids({}) <> '{{}}'", admin.pid());
        wait_until("applying waits for the order", || db.bool(&is_waiting));
        let next_lock = order.try_run(&format!("{} NOWAIT", locking(second)));
        order.run("COMMIT");
        assert_eq!((next_lock, applied.join().unwrap()), (Ok(()), 2));
    });
}

#[test]
fn a_programs_own_export_changes_nothing_even_when_its_tables_are_gone() {
    let db = shop::defined();
    db.run("DROP TABLE public.contacts; DROP FUNCTION public.credit");
    assert_eq!(apply(&db, &export(&db)), NO_ROWS);
    let untouched = shop::empty();
    assert_eq!(apply(&untouched, &export(&untouched)), NO_ROWS);
    assert_eq!(untouched.rows("TABLE loyalty.changes"), NO_ROWS);
}

#[test]
fn a_fault_anywhere_is_named_and_nothing_is_defined() {
    let db = shop::defined();
    let before = export(&db);
    let rule = |definition: Value| json!({"rules": {"new": definition}});
    let text = |expression| json!({"subject": "contact", "expression": expression});
    for (wanted, code, words) in [
        (json!([]), "22023", "definitions"),
        (json!({"rule": {}}), "22023", "rules"),
        (json!({"settings": {"reader": "postgres"}}), "22023", "belongs to the server"),
        (json!({"settings": {"curency": "EUR"}}), "22023", "currency"),
        (json!({"settings": {"time_zone": "Mars"}}), "22023", "time_zone"),
        (json!({"settings": {"buy_offers": [{"name": "x", "eligibility": "nobody"}]}}), "42704", "nobody"),
        (rule(json!({"kind": "fixed_off"})), "22023", "rule \"new\""),
        (rule(json!([])), "22023", "empty list"),
        (rule(json!([fixed_off(1), fixed_off(2)])), "22023", "starts_at"),
        (rule(fixed_off(1).with("statuses", json!(["tin"]))), "22023", "tin"),
        (rule(fixed_off(1).with("eligibility", "nobody")), "42704", "nobody"),
        (rule(fixed_off(1).with("codes_of", "nothing")), "42704", "nothing"),
        (json!({"subjects": {"x": {}}}), "22023", "subject \"x\": the definition needs the key \"source\""),
        (json!({"subjects": {"x": {"source": "nowhere"}}}), "42704", "nowhere"),
        (json!({"providers": {"x": {"function": "a b(", "fields": {}}}}), "42704", "provider \"x\""),
        (json!({"purposes": {"x": {"role": "nobody"}}}), "42704", "nobody"),
        (json!({"eligibility": {"x": text("yeers > 1")}}), "22023", "eligibility \"x\": expression"),
        (json!({"eligibility": {"x": text("eligible('y')"), "y": text("eligible('x')")}}), "22023", "cycle"),
        (json!({"bindings": {"x": {"rule": "nothing"}}}), "42704", "binding \"x\""),
        (json!({"bindings": {"x": {"rule": "club", "version": 9}}}), "42704", "version 9"),
    ] {
        for options in [json!({}), json!({"dry_run": true})] {
            db.error(&applying(&wanted, &options)).assert(code, words);
        }
    }
    db.error(&applying(&json!({}), &json!({"prune": true}))).assert("22023", "prune needs");
    db.fails("apply_definitions('{}', program => 'nowhere')").assert("42704", "nowhere");
    let taken_code = rule(fixed_off(1).with("code", "SECRET10")).with("settings", json!({"currency": "EUR"}));
    db.error(&applying(&taken_code, &json!({}))).assert("23505", "another rule");
    assert_eq!(export(&db), before);
}
