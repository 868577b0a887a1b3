//! A code is found however a keyboard spells it.

use loyalty_tests::shop::{Shop, With, fixed_off, returning};
use loyalty_tests::{Conn, TestDb, json, jsonb};

use crate::codes::{coded, results, typed};
use crate::{shop, watched_shop};

const SPELLINGS: [(&str, &str); 7] = [
    ("İNDİRİM", "indirim"),
    ("kış", "KİŞ"),
    ("WINTER", "WİNTER"),
    ("grüße", "GRÜẞE"),
    ("STRAẞE", "strasse"),
    ("SAVE5", "ＳＡＶＥ５"),
    ("ｾｰﾙ", "セール"),
];

/// Stores `code` for `rule` whatever else folds alike, as a dump of 0.1.0 does.
fn restore_code(db: &Conn, rule: &str, code: &str) {
    db.call(&format!("add_codes('{rule}', '{{PLACEHOLDER}}')"));
    db.run(&format!("UPDATE loyalty._codes SET code = '{code}' WHERE code = 'PLACEHOLDER'"));
}

#[test]
fn every_spelling_spends_and_gives_back_the_same_use() {
    let ascii = TestDb::without_extension("TEMPLATE template0 ENCODING 'SQL_ASCII' LOCALE 'C'");
    ascii.run("CREATE EXTENSION loyalty");
    ascii.create_rule("r", &fixed_off(500).with("requires_code", true));
    for db in [coded(), ascii] {
        for (stored, other) in SPELLINGS {
            db.call(&format!("add_codes('r', '{{{stored}}}')"));
            assert_eq!([(); 2].map(|()| db.place(other, &typed(&[other]))), [1500, 1500], "{other}");
            let applied = format!("SELECT code FROM loyalty.rule_applications WHERE order_id = '{other}'");
            assert_eq!(db.text(&applied), stored.to_uppercase());
            assert_eq!(results(&db, &typed(&[stored])), format!("{} usage_limit", stored.to_uppercase()));
            db.assert_sound();
            db.call(&format!("cancel_order('{other}', 'k')"));
            assert_eq!(db.place(stored, &typed(&[stored, other])), 1500);
        }
        assert_eq!(results(&db, &typed(&["grusse"])), "GRUSSE unknown_code");
        db.assert_sound();
    }
}

#[test]
fn a_definitions_code_is_found_alike_in_a_quote_and_in_a_preview() {
    for (stored, other) in SPELLINGS {
        let (db, rule) = (shop(), fixed_off(500).with("code", stored));
        db.create_rule("r", &rule);
        let (order, drafts) = (jsonb(typed(&[other])), jsonb(json!({"r": rule})));
        for call in [format!("price_cart({order})"), format!("preview_cart({order}, {drafts})")] {
            assert_eq!(
                db.text(&format!("SELECT codes[1].applied, applications[1].code FROM loyalty.{call}")),
                format!("t|{}", stored.to_uppercase())
            );
        }
    }
}

#[test]
fn of_two_stored_spellings_each_is_its_own_code() {
    let db = coded();
    db.create_rule("other", &fixed_off(700).with("requires_code", true));
    restore_code(&db, "r", "INDIRIM");
    restore_code(&db, "other", "İNDİRİM");
    let discounts = || ["indirim", "İNDİRİM", "İndirim"].map(|code| db.discount(&typed(&[code])));
    assert_eq!(discounts(), [500, 700, 500]);

    let order =
        json!({"codes": ["İNDİRİM"], "lines": [{"sku": "a", "quantity": 2, "unit_price_cents": 1000}]});
    assert_eq!([(); 2].map(|()| db.place("o", &order)), [1300, 1300]);
    assert_eq!(discounts(), [500, 0, 500]);
    let refund = format!("SELECT refund_cents FROM loyalty.refund_order('o', 'a', {})", returning(&[(1, 1)]));
    assert_eq!(db.int(&refund), 650);
    assert_eq!(db.int("SELECT refund_cents FROM loyalty.cancel_order('o', 'b')"), 650);
    assert_eq!(discounts(), [500, 700, 500]);

    assert_eq!(db.call("add_codes('r', '{indirim}', 5)"), "1");
    assert_eq!(db.call("add_codes('other', '{İNDİRİM}', 5)"), "1");
    db.update_rule("other", json!({"code": "İNDİRİM"}));
    assert_eq!(db.call("disable_codes('{İNDİRİM}')"), "1");
    assert_eq!(discounts(), [500, 0, 500]);
    db.assert_sound();

    let drafts =
        json!({"a": fixed_off(500).with("code", "INDIRIM"), "b": fixed_off(700).with("code", "İNDİRİM")});
    let preview = |code| format!("preview_cart({}, {})", jsonb(typed(&[code])), jsonb(&drafts));
    let previewed = |code| db.int(&format!("SELECT discount_cents FROM loyalty.{}", preview(code)));
    assert_eq!(["indirim", "İNDİRİM", "İndirim"].map(previewed), [500, 700, 500]);
}

#[test]
fn a_new_spelling_is_refused_to_another_rule_and_is_the_same_code_to_its_own() {
    let db = coded();
    db.create_rule("other", &fixed_off(1).with("requires_code", true));
    for (stored, other) in SPELLINGS {
        assert_eq!(db.call(&format!("add_codes('r', '{{{stored}, {other}}}')")), "1");
        db.fails(&format!("add_codes('other', '{{{other}}}')")).assert("23505", &stored.to_uppercase());
        db.fails(&format!("update_price_rule('other', {})", jsonb(json!({"code": other}))))
            .assert("23505", "another rule");
        assert_eq!(db.call(&format!("add_codes('r', '{{{other}}}')")), "0");
        assert_eq!(db.call(&format!("disable_codes('{{{other}}}')")), "1");
        assert_eq!(db.discount(&typed(&[stored])), 0);
    }
    assert_eq!(db.int("SELECT count(*) FROM loyalty.codes"), SPELLINGS.len() as i64);
}

#[test]
fn a_version_that_respells_its_code_keeps_the_one_code() {
    let db = shop();
    for (stored, other) in SPELLINGS {
        let define = |code: &str| {
            db.call(&format!("define_price_rule('{stored}', {})", jsonb(fixed_off(500).with("code", code))))
        };
        define(stored);
        assert_eq!(db.place(stored, &typed(&[stored])), 1500);
        assert_eq!(define(other), define(other));
        assert_eq!(db.place(other, &typed(&[other])), 1500);
        let discounts = || [stored, other].map(|code| db.discount(&typed(&[code])));
        assert_eq!(discounts(), [500, 500]);
        let codes =
            format!("SELECT code, usage_count, is_active FROM loyalty.codes WHERE rule_name = '{stored}'");
        assert_eq!(db.rows(&codes), [format!("{}|2|t", stored.to_uppercase())]);
        assert_eq!(db.call(&format!("disable_codes('{{{other}}}')")), "1");
        assert_eq!(discounts(), [0, 0]);
    }
    db.assert_sound();
}

#[test]
fn of_a_rules_two_stored_spellings_a_version_names_only_one() {
    let db = coded();
    db.update_rule("r", json!({"code": "INDIRIM"}));
    restore_code(&db, "r", "İNDİRİM");
    db.update_rule("r", json!({"code": "İNDİRİM"}));
    assert_eq!(["indirim", "İNDİRİM"].map(|code| db.discount(&typed(&[code]))), [0, 500]);
}

#[test]
fn a_reporter_reads_a_used_code_as_it_was_typed() {
    let db = coded();
    db.call("add_codes('r', '{SAVE5}')");
    db.place("o", &typed(&["ＳＡＶＥ５"]));
    let report = db.connect_as(&["loyalty_report"]);
    let seen = || report.text("SELECT codes[1].code, applications[1].code FROM loyalty.get_order('o')");
    assert_eq!(seen(), "ＳＡＶＥ５|SAVE5");
    db.call("cancel_order('o', 'k')");
    assert_eq!(seen(), "NULL|NULL");
}

#[test]
fn a_text_too_long_to_be_a_code_is_unknown_and_the_order_is_placed() {
    let db = coded();
    for (id, text) in [("a", "x".repeat(201)), ("b", "ŉ".repeat(499)), ("c", "ﷺ".repeat(100_000))] {
        assert_eq!([(); 2].map(|()| db.place(id, &typed(&[&text]))), [2000, 2000]);
        assert_eq!(
            db.text(&format!("SELECT codes[1].reason FROM loyalty.get_order('{id}')")),
            "unknown_code"
        );
        db.fails(&format!("add_codes('r', '{{{text}}}')")).assert("22023", "200 bytes");
        db.fails(&format!("update_price_rule('r', {})", jsonb(json!({"code": text}))))
            .assert("22023", "code must be 1 to 200 bytes");
    }

    // The first is typed in 300 bytes, and the second has the longest folded form that a code can.
    let (wide, longest) = ("Ｘ".repeat(100), "ﷺ".repeat(66));
    db.call(&format!("add_codes('r', '{{{}, {longest}}}')", "x".repeat(100)));
    assert_eq!([wide, longest].map(|code| db.discount(&typed(&[&code]))), [500, 500]);
}

#[test]
fn no_look_up_reads_other_codes_and_an_ascii_code_that_exists_takes_one() {
    const SCANS_AND_ROWS: &str = r"
        SELECT sum(pg_stat_get_xact_numscans(indexrelid)), sum(pg_stat_get_xact_tuples_returned(indexrelid))
        FROM pg_index WHERE indrelid::regclass::text ~ '^loyalty\._codes(_\d+)?$'";
    for only_code in ["ONE", "İKİ"] {
        let db = watched_shop();
        db.create_rule("r", &fixed_off(500).with("requires_code", true));
        // The plans are made while the table is small.
        db.run(&format!("SELECT loyalty.add_codes('r', '{{{only_code}}}')"));
        db.run("ANALYZE loyalty._codes");
        db.discount(&typed(&["ＯＮＥ"]));
        db.run(
            "BEGIN; SELECT loyalty.add_codes('r', array_agg(start || n))
                    FROM generate_series(1, 1000) n, unnest('{A,İ}'::text[]) start",
        );
        let counts = || db.text(SCANS_AND_ROWS).split('|').map(|n| n.parse().unwrap()).collect::<Vec<i64>>();
        for (code, expected) in [("a7", [1, 1]), ("i7", [2, 1]), ("ａ7", [3, 1]), ("none", [2, 0])] {
            let before = counts();
            db.discount(&typed(&[code]));
            let after = counts();
            assert_eq!([after[0] - before[0], after[1] - before[1]], expected, "{code}");
        }
    }
}
