//! What erasing does to points, and what can be done afterwards.

use loyalty_tests::shop::{Shop, With, fixed_off};
use loyalty_tests::{json, jsonb};

use crate::shop::{self, NO_ROWS, accept, cart_of, liability, points};

#[test]
fn points_are_revoked_and_a_debt_is_gone() {
    let db = shop::open();
    accept(
        &db,
        &[
            "earn_points('ann', 500, 'a')",
            "hold_points('ann', 100, 'h')",
            "adjust_points('bob', -70, 'b', '')",
        ],
    );
    db.place("o", &cart_of("ann"));
    assert_eq!(liability(&db), "600|600|0|0|0|70");
    let (ann, bob) = (db.call("erase_member('ann')"), db.call("erase_member('bob')"));
    assert_eq!(liability(&db), "0|600|0|0|600|0");
    let statement = |member| {
        db.rows(&format!(
            "SELECT kind, points, balance FROM loyalty.statement('{member}', '2027-01-01', '2028-01-01')"
        ))
    };
    assert_eq!(
        statement(&ann),
        ["opening|0|0", "earn|500|500", "order_earn|100|600", "forfeit|-600|0", "closing|0|0"]
    );
    assert_eq!(statement(&bob), ["opening|0|0", "adjust|-70|-70", "forfeit|70|0", "closing|0|0"]);
    db.assert_sound();
}

#[test]
fn points_that_move_later_are_forfeited_at_once() {
    let db = shop::open();
    accept(&db, &["earn_points('ann', 1000, 'a')", "earn_points('bob', 50, 'b')"]);
    db.place("o", &cart_of("ann").with("redeem_points", 1000));
    let pseudonym = db.call("erase_member('ann')");
    assert_eq!(
        db.text("SELECT refund_cents, points_returned FROM loyalty.cancel_order('o', 'k')"),
        "9000|1000"
    );
    assert_eq!(db.call(&format!("earn_points('{pseudonym}', 5, 'late')")), "t|NULL|5|0|f");
    accept(&db, &[&format!("transfer_points('bob', '{pseudonym}', 50, 't')")]);
    db.place("p", &cart_of(&pseudonym));
    assert_eq!(points(&db, &pseudonym), "0|0|0|0");
    assert_eq!(liability(&db), "0|1245|0|0|1245|0");
    db.fails(&format!("merge_members('bob', '{pseudonym}', 'm')")).assert("22023", "is erased");
    db.assert_sound();
}

#[test]
fn whoever_comes_later_is_a_stranger() {
    let db = shop::open();
    let limits = json!([{"uses": 1, "per": "member", "period": "year"}]);
    db.create_rule(
        "new",
        &fixed_off(100).with("first_order", true).with("per_member_limit", 1).with("limits", limits),
    );
    accept(&db, &["earn_points('ann', 500, 'a')"]);
    assert_eq!(db.place("o", &cart_of("ann")), 9900);
    // One transaction remembers where it wrote the member's row and their counters.
    db.run(&format!(
        "SELECT loyalty.earn_points('ann', 1, 'b'); SELECT loyalty.erase_member('ann');
         SELECT loyalty.place_order('p', {}, 9900); SELECT loyalty.erase_member('ann');
         SELECT loyalty.place_order('q', {0}, 9900)",
        jsonb(cart_of("ann"))
    ));
    assert_eq!(db.call("earn_points('ann', 7, 'a')"), "t|NULL|7|7|f");
    db.assert_sound();
}

#[test]
fn a_stranger_has_no_pseudonym_and_leaves_no_trace() {
    let db = shop::open();
    db.call("configure_program('{}', 'outlet')");
    accept(&db, &["earn_points('ann', 5, 'a', program => 'outlet')"]);
    assert_eq!(db.call("erase_member('ann')"), "NULL");
    assert_eq!(db.rows("SELECT program, member FROM loyalty._members"), ["outlet|ann"]);
    assert_eq!(db.rows("SELECT kind FROM loyalty.changes WHERE kind = 'erase_member'"), NO_ROWS);

    db.create_rule("mail", &fixed_off(100).with("requires_code", true));
    db.call("add_codes('mail', '{MINE}', member => 'ann')");
    assert!(db.call("erase_member('ann')").starts_with("erased-"), "a code is enough to be known by");
    assert_eq!(db.call("erase_member('ann')"), "NULL");
    assert_eq!(db.call("balance('ann', 'outlet')"), "5");
}

#[test]
fn an_admin_of_one_program_has_its_members_rights_and_no_others() {
    let db = shop::open();
    let (staff, other) = (db.create_role(&["loyalty_admin"]), db.connect_as(&["loyalty_admin"]));
    db.place("o", &cart_of("ann"));
    db.configure(json!({"roles": [staff]}));
    for call in [
        "export_member('ann')",
        "erase_member('ann')",
        "merge_members('ann', 'bob', 'k')",
        "purge('facts', now())",
    ] {
        assert_eq!(other.fails(call).code, "42501", "{call}");
    }
    assert_eq!(db.login(&staff).json("SELECT loyalty.export_member('ann')")["orders"][0]["order_id"], "o");
}

#[test]
fn a_closed_month_keeps_its_revenue_where_two_rewards_shared_a_key() {
    let db = shop::open();
    for rule in ["mug", "cap"] {
        db.create_rule(rule, &fixed_off(100).with("issue", json!({"points": 300})));
    }
    accept(&db, &["buy_points('ann', 1000, 'b')"]);
    let mug = db.text("SELECT code FROM loyalty.issue_code('mug', 'ann', 'k')");
    db.set_now("2027-02-10Z");
    let cap = db.text("SELECT code FROM loyalty.issue_code('cap', 'ann', 'k')");
    accept(
        &db,
        &[
            "redeem_points('ann', 100, 'r')",
            &format!("return_code('{mug}')"),
            &format!("return_code('{cap}')"),
        ],
    );
    db.set_now("2027-03-10Z");
    let closed = shop::books(&db, "2027-03-01Z");
    db.call("erase_member('ann')");
    assert_eq!(shop::books(&db, "2027-03-01Z"), closed);
}

#[test]
fn an_upper_case_uuid_finds_its_decisions_and_logins() {
    const ID: &str = "A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11";
    let (db, lower) = (shop::open(), ID.to_lowercase());
    db.run(&format!(
        "CREATE TABLE contacts (id uuid PRIMARY KEY, town text);
         INSERT INTO contacts VALUES ('{ID}', 'Leeds');
         GRANT SELECT ON contacts TO loyalty_reader;
         SELECT loyalty.define_subject('contact', 'public.contacts');
         SELECT loyalty.define_eligibility('local', 'contact', $$town <> 'Paris'$$);
         SELECT loyalty.bind_eligibility('local', 'local');
         SELECT loyalty.link_login('ann@example.org', 'contact', '{ID}');
         SELECT loyalty.evaluate('local', '{ID}');
         SELECT loyalty.grant_status('{lower}', 'gold', NULL)"
    ));
    let counts = |id: &str| {
        let export = db.json(&format!("SELECT loyalty.export_member('{id}')"));
        ["decisions", "logins", "changes"].map(|key| export[key].as_array().unwrap().len())
    };
    assert_eq!(counts(ID), [1, 1, 1]);
    let pseudonym = db.call(&format!("erase_member('{ID}')"));
    assert_eq!(counts(ID), [0, 0, 0]);
    assert_eq!(counts(&pseudonym), [1, 1, 2]);
    // For points, the id in lower case is another member, whose grant is still on record.
    assert_eq!(counts(&lower), [0, 0, 1]);
    assert_eq!(db.rows("SELECT change_id FROM loyalty.changes c WHERE c::text ~ 'ann@'"), NO_ROWS);
}
