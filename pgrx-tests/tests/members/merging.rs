//! What a merge moves, and what becomes of calls under the old id.

use loyalty_tests::shop::{Shop, With, cart, fixed_off, placing};
use loyalty_tests::{json, jsonb};

use crate::shop::{self, accept, cart_of, liability, points, reserve};

const MERGE: &str = "merge_members('old', 'new', 'm')";

#[test]
fn points_keep_their_source_expiry_and_pending_time() {
    let db = shop::open();
    accept(
        &db,
        &["buy_points('old', 6000, 'b')", "earn_points('old', 50, 'e', expires_at => '2027-02-01Z')"],
    );
    accept(&db, &["buy_points('new', 3000, 'b')"]);
    db.place("o", &cart_of("old"));
    db.set_now("2027-01-12Z");
    let before = db.rows("SELECT * FROM loyalty.liability()");
    assert_eq!(db.call(MERGE), "t|NULL|6150|9050|f");
    assert_eq!(db.rows("SELECT * FROM loyalty.liability()"), before);
    assert_eq!(
        db.rows(
            "SELECT source, remaining, available_at::date, expires_at::date FROM loyalty.lots
             WHERE member = 'new' AND sequence > 1 ORDER BY 2"
        ),
        [
            "earned|50|2027-01-12|2027-02-01",
            "earned|100|2027-01-17|2028-01-11",
            "bought|6000|2027-01-12|2028-01-11"
        ]
    );
    let summary =
        |member| db.text(&format!("SELECT bought_ytd, status FROM loyalty.member_summary('{member}')"));
    assert_eq!((summary("new"), summary("old")), ("9000|silver".into(), "0|NULL".into()));
    assert_eq!(points(&db, "old"), "0|0|0|0");
    assert_eq!(db.text("SELECT reason FROM loyalty.buy_points('new', 2000, 'c')"), "limit");
    assert_eq!(db.text("SELECT member FROM loyalty.orders"), "new");
    assert_eq!(
        db.rows("SELECT member, kind, points, key, counterparty FROM loyalty.ledger WHERE kind ~ 'merge' ORDER BY 3"),
        ["old|merge_out|-6150|m|new", "new|merge_in|100|m|old", "new|merge_in|6050|m|old"]
    );

    accept(&db, &["redeem_points('new', 50, 'r')"]);
    assert_eq!(db.call(MERGE), "t|NULL|6150|9050|t");
    db.fails("merge_members('old', 'third', 'm')").assert("23505", "different request");
    assert_eq!(db.int("SELECT count(*) FROM loyalty.changes WHERE kind = 'merge_members'"), 1);
    assert_eq!(db.call("refund_purchase('old', 'b', 'u', 2000)"), "t|NULL|2000|0|2000|7000|7000|f");
    assert_eq!(summary("new"), "7000|silver");
    db.assert_sound();
}

#[test]
fn points_pay_a_debt_at_once_whoever_had_it() {
    for (debtor, saver) in [("old", "new"), ("new", "old")] {
        let db = shop::open();
        accept(
            &db,
            &[
                &format!("adjust_points('{debtor}', -130, 'd', '')"),
                &format!("earn_points('{saver}', 60, 'e')"),
            ],
        );
        db.place("o", &cart_of(saver));
        accept(&db, &[MERGE]);
        assert_eq!(points(&db, "new"), "0|30|0|0");
        assert_eq!(liability(&db), "30|160|0|0|130|0");
        db.assert_sound();
    }
}

#[test]
fn a_live_hold_or_reservation_refuses_it() {
    let db = shop::open();
    accept(
        &db,
        &["earn_points('old', 100, 'e')", "hold_points('old', 10, 'h')", "earn_points('new', 7, 'e')"],
    );
    assert_eq!(db.call(MERGE), "f|held|0|7|f");
    accept(&db, &["release_hold('old', 'h')"]);
    reserve(&db, "r", &cart_of("old"));
    assert_eq!(db.call(MERGE), "f|held|0|7|f");

    let limits = json!([{"uses": 5, "per": "member", "period": "year"}]);
    db.create_rule("yearly", &fixed_off(100).with("limits", limits));
    reserve(&db, "r", &cart_of("old").with("redeem_points", 20));
    db.set_now("2027-01-11Z");
    accept(&db, &["hold_points('new', 1, 'h')", MERGE]);
    db.assert_sound();
    db.call(r#"confirm_order('r', options => '{"late": true}')"#);
    assert_eq!(points(&db, "new"), "86|98|1|0");
    db.assert_sound();
}

#[test]
fn earlier_calls_replay_and_other_writes_name_the_new_id() {
    let db = shop::open();
    db.create_rule("voucher", &fixed_off(100).with("issue", json!({"points": 10})));
    db.create_rule("hello", &fixed_off(100).with("issue", json!({})));
    db.create_rule("friend", &fixed_off(100).with("issue", json!({"referral_points": 10})));
    let of_old = jsonb(cart_of("old"));
    let earlier = [
        "earn_points('old', 500, 'a')".to_owned(),
        "buy_points('old', 1000, 'b')".into(),
        "transfer_points('old', 'bob', 5, 'c')".into(),
        "transfer_points('bob', 'old', 1, 'c')".into(),
        "hold_points('old', 5, 'h')".into(),
        "capture_hold('old', 'h', 5)".into(),
        "issue_code('voucher', 'old', 'a')".into(),
        "issue_code('hello', 'old', 'a')".into(),
        "issue_code('friend', 'old', 'a')".into(),
        format!("place_order('o', {of_old})"),
        format!("amend_order('o', 'a', {})", jsonb(cart_of("old").with("shipping_cents", 5))),
    ];
    let answers = earlier.each_ref().map(|call| db.record(&format!("SELECT * FROM loyalty.{call}")));
    accept(&db, &["merge_members('old', 'between', 'm')", "merge_members('between', 'new', 'm')"]);
    for (call, first) in earlier.iter().zip(answers) {
        assert_eq!(
            db.record(&format!("SELECT * FROM loyalty.{call}")),
            first.with("replayed", true),
            "{call}"
        );
    }
    for call in [
        "earn_points('old', 5, 'z')",
        "redeem_points('old', 5, 'z')",
        "buy_points('old', 1000, 'z')",
        "adjust_points('old', 5, 'z', '')",
        "import_member('old', 'z', '[]')",
        "hold_points('old', 5, 'z')",
        "release_hold('old', 'z')",
        "transfer_points('old', 'bob', 5, 'z')",
        "transfer_points('bob', 'old', 1, 'z')",
        "grant_status('old', 'gold', NULL)",
        "issue_code('voucher', 'old', 'z')",
        "issue_code('hello', 'old', 'z')",
        "issue_code('friend', 'old', 'z')",
        "add_codes('hello', '{MINE}', member => 'old')",
        r#"purchase_points('bob', 1000, 'z', '{"buyer": "old"}')"#,
        "merge_members('old', 'bob', 'z')",
        "merge_members('bob', 'old', 'z')",
        "erase_member('old')",
        &format!("place_order('z', {of_old})"),
        &format!("reserve_order('z', {of_old})"),
        &format!("import_order('z', {of_old}, '2026-01-01Z')"),
    ] {
        let error = db.fails(call);
        assert_eq!((&*error.code, &*error.detail), ("55000", "merged"), "{call}");
        error.assert("55000", r#"merged into "new""#);
    }
    db.error(&placing("o", &cart_of("bob"))).assert("23505", "different cart");
    db.fails("merge_members('new', 'new', 'z')").assert("22023", "another member");
    assert_eq!(db.call("balance('old')"), "0");
    assert_eq!(db.int("SELECT count(*) FROM loyalty.member_codes('new')"), 3);
    let code = db.text("SELECT code FROM loyalty.codes WHERE rule_name = 'voucher'");
    assert_eq!(db.call(&format!("return_code('{code}')")), "t|NULL|10|1491|f");
    db.assert_sound();
}

#[test]
fn a_refund_takes_the_orders_own_points_and_none_that_lapsed() {
    let db = shop::open();
    accept(&db, &["earn_points('new', 500, 'e', expires_at => 'infinity')"]);
    db.place("o", &cart_of("old"));
    accept(&db, &[MERGE]);
    db.call(r#"refund_order('o', 'a', '[{"line_id": 1, "quantity": 1}]')"#);
    assert_eq!(points(&db, "new"), "500|50|0|0");
    assert_eq!(db.text("SELECT points FROM loyalty.member_status('new')"), "50");
    db.set_now("2028-06-01Z");
    db.call("cancel_order('o', 'b')");
    assert_eq!(points(&db, "new"), "500|0|0|0");
    assert_eq!(liability(&db), "500|600|0|50|50|0");
    db.assert_sound();
}

#[test]
fn a_purchase_that_was_spent_is_not_refunded_from_other_points() {
    let db = shop::open();
    accept(
        &db,
        &[
            "buy_points('old', 1000, 'a')",
            "buy_points('old', 1000, 'b')",
            "redeem_points('old', 1, 'r')",
            MERGE,
        ],
    );
    assert_eq!(db.text("SELECT reason FROM loyalty.refund_purchase('old', 'a', 'u', 1000)"), "spent");
    accept(&db, &["redeem_points('new', 1500, 'r')", "earn_points('new', 600, 'e')"]);
    assert_eq!(db.text("SELECT reason FROM loyalty.refund_purchase('old', 'b', 'u', 1000)"), "spent");
    accept(
        &db,
        &["refund_purchase('old', 'b', 'u', 1000, true)", "refund_purchase('old', 'a', 'v', 1000, true)"],
    );
    assert_eq!(points(&db, "new"), "0|0|0|901");
    db.assert_sound();
}

#[test]
fn an_amendment_may_name_either_id() {
    let db = shop::open();
    accept(&db, &["earn_points('new', 5000, 'e')"]);
    db.place("o", &cart_of("old"));
    accept(&db, &[MERGE]);
    let amend = |key, member, redeemed| {
        let cart = jsonb(cart(&[(4, 5000)]).with("member", member).with("redeem_points", redeemed));
        format!("amend_order('o', '{key}', {cart})")
    };
    db.call(&format!("quote_amendment('o', {})", jsonb(cart_of("old"))));
    db.call(&amend("a", "old", 3000));
    assert_eq!(points(&db, "new"), "2000|170|0|0");
    db.call(&amend("b", "new", 1000));
    assert_eq!(points(&db, "new"), "4000|190|0|0");
    db.fails(&amend("c", "bob", 0)).assert("22023", "member");
    db.call("cancel_order('o', 'end')");
    assert_eq!(points(&db, "new"), "5000|0|0|0");
    db.assert_sound();
}

#[test]
fn counts_toward_limits_add_up_and_the_higher_grant_survives() {
    let db = shop::open();
    db.configure(json!({"buy_offers": [{"name": "sale", "per_member_limit": 1}]}));
    db.create_rule("twice", &fixed_off(1).with("per_member_limit", 2));
    db.create_rule(
        "yearly",
        &fixed_off(10).with("limits", json!([{"uses": 1, "per": "member", "period": "year"}])),
    );
    accept(&db, &["buy_points('old', 1000, 'b')"]);
    // One transaction remembers the counters that it has written.
    db.run("BEGIN");
    db.place("a", &cart_of("old"));
    db.place("b", &cart_of("new"));
    db.run("SELECT loyalty.grant_status('old', 'gold', '2027-06-01Z'), loyalty.grant_status('new', 'silver', NULL)");
    accept(&db, &[MERGE]);
    db.assert_sound();
    assert_eq!(db.rows("SELECT member, status FROM loyalty.status_grants"), ["new|gold"]);
    let offer = || db.text("SELECT offer FROM loyalty.buy_terms('new')");
    assert_eq!((db.discount(&cart_of("new")), offer()), (0, "NULL".into()));
    db.call("cancel_order('a', 'k')");
    accept(&db, &["refund_purchase('old', 'b', 'u', 1000)"]);
    assert_eq!((db.discount(&cart_of("new")), offer()), (1, "sale".into()));
    db.call("cancel_order('b', 'k')");
    assert_eq!(db.discount(&cart_of("new")), 11);
    db.run("COMMIT");
    db.assert_sound();
}

#[test]
fn both_referral_codes_survive_and_a_friend_pays_once() {
    let db = shop::open();
    db.create_rule("friend", &fixed_off(100).with("issue", json!({"referral_points": 200})));
    let with_code = |member| {
        let code = db.text(&format!("SELECT code FROM loyalty.issue_code('friend', '{member}', 'k')"));
        cart_of("bob").with("codes", json!([code]))
    };
    let (of_old, of_new) = (with_code("old"), with_code("new"));
    db.place("a", &of_old);
    accept(&db, &[MERGE]);
    assert_eq!((db.place("b", &of_old), db.place("c", &of_new)), (9900, 9900));
    assert_eq!(points(&db, "new"), "0|200|0|0");
    db.call("cancel_order('a', 'k')");
    assert_eq!(points(&db, "new"), "0|0|0|0");
    db.place("d", &of_old.with("member", "eve"));
    assert_eq!(points(&db, "new"), "0|200|0|0");
    db.assert_sound();
}

#[test]
fn a_chain_of_merges_has_a_limit() {
    let db = shop::open();
    accept(&db, &["earn_points('0', 10, 'e')"]);
    db.run("SELECT loyalty.require(loyalty.merge_members(n::text, (n + 1)::text, 'm')) FROM generate_series(0, 31) n");
    db.fails("merge_members('32', '33', 'm')").assert("54000", "32 merges");
    assert_eq!(db.call("reverse_points('0', 'e', 'r', 4)"), "t|NULL|4|6|f");
    db.assert_sound();
}

#[test]
fn verify_finds_a_merge_that_does_not_add_up() {
    let db = shop::open();
    db.place("o", &cart_of("old"));
    accept(&db, &[MERGE]);
    for (damage, check) in [
        ("UPDATE loyalty._status_points SET points = 99 WHERE member = 'new'", "merge"),
        ("UPDATE loyalty._members SET has_merged_ids = NULL", "merge"),
        ("UPDATE loyalty._members SET is_erased = true WHERE member = 'new'", "forfeit"),
    ] {
        db.run(&format!("BEGIN; {damage}"));
        assert_eq!(db.rows("SELECT DISTINCT check_name FROM loyalty.verify()"), [check], "{damage}");
        db.run("ROLLBACK");
    }
}

#[test]
fn a_gift_repeats_under_its_buyers_old_id() {
    let db = shop::open();
    let gift = |key| {
        format!(r#"SELECT replayed FROM loyalty.purchase_points('bob', 1000, '{key}', '{{"buyer": "old"}}')"#)
    };
    assert!(!db.bool(&gift("first")));
    accept(&db, &["merge_members('old', 'new', 'm')"]);
    assert!(db.bool(&gift("first")));
    db.error(&gift("second")).assert("55000", r#"merged into "new""#);
}
