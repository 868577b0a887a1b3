//! Rules whose columns and types change under them.

use crate::shop::{Asking, ELIGIBLE, INELIGIBLE, Shop, unknown};

#[test]
fn a_dropped_or_retyped_column_gives_read_failed() {
    for change in [
        "contacts DROP visits",
        "contacts RENAME visits TO calls",
        "contacts ALTER visits TYPE numeric",
        "contacts ALTER visits TYPE text",
        "purchases ALTER cents TYPE numeric USING cents / 100.0",
        "purchases ALTER contact_id TYPE numeric",
        "purchases RENAME TO sales",
    ] {
        let shop = Shop::new();
        shop.rule("keen", "visits > '9' AND (SELECT sum(cents) FROM purchases) > 100");
        shop.rule("gold", "tier = 'gold'");
        assert_eq!(shop.ask("'keen', '1'"), ELIGIBLE);
        let fresh = shop.connect();
        fresh.run(&format!("ALTER TABLE crm.{change}"));
        for conn in [&**shop, &fresh, &**shop] {
            assert_eq!(conn.ask("'keen', '1'"), unknown("read_failed"), "{change}");
            assert_eq!(conn.everyone("'keen'"), vec![unknown("read_failed"); 3], "{change}");
            assert_eq!(conn.ask("'gold', '1'"), ELIGIBLE);
        }
    }
}

#[test]
fn defining_a_rule_again_accepts_a_columns_new_type() {
    let shop = Shop::new();
    shop.rule("keen", "visits > 9 AND tier = 'gold'");
    shop.run("ALTER TABLE crm.contacts ADD nickname text, DROP tags, ALTER visits TYPE bigint");
    assert_eq!(shop.ask("'keen', '1'"), unknown("read_failed"));
    shop.rule("keen", "visits > 9 AND tier = 'gold'");
    assert_eq!(shop.text("SELECT state, rule_version FROM loyalty.evaluate('keen', '1')"), "eligible|2");
}

#[test]
fn a_rule_follows_an_enums_label_when_it_moves() {
    let shop = Shop::new();
    shop.rule("top", "rank = 'high'");
    assert_eq!(shop.ask("'top', '1'"), ELIGIBLE);
    shop.connect().run("ALTER TYPE crm.rank RENAME VALUE 'high' TO 'former'");
    assert_eq!(shop.ask("'top', '1'"), unknown("read_failed"));
    shop.connect().run("ALTER TYPE crm.rank ADD VALUE 'high'");
    assert_eq!(shop.ask("'top', '1'"), INELIGIBLE);
}
