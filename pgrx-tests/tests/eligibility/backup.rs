//! Rules still find the shop's tables, providers and logins after a restore.

use loyalty_tests::{TestDb, json, output_of};

use crate::shop::{Asking, ELIGIBLE, Shop};

#[test]
fn definitions_and_decisions_survive_dump_and_restore() {
    let shop = Shop::new();
    shop.run(
        r#"CREATE FUNCTION crm.risk(ids text[]) RETURNS TABLE (id text, facts jsonb)
               LANGUAGE sql AS $$ SELECT unnest(ids), '{"score": 1}'::jsonb $$;
           SELECT loyalty.define_provider('risk', 'crm.risk(text[])',
               '{"fields": {"score": "integer"}, "timeout_ms": 600000}')"#,
    );
    shop.open_rule(
        "club",
        "rank = 'high' AND risk.score = 1 AND EXISTS (SELECT FROM addresses)",
        json!({}),
        json!({}),
    );
    let member = shop.portal("1").text("SELECT current_user");
    assert_eq!(shop.ask("'club', '1'"), ELIGIBLE);

    let dump = shop.socket_folder().join(format!("{}.sql", shop.name()));
    output_of(shop.command("pg_dump").arg("--file").arg(&dump));
    let copy = TestDb::without_extension("");
    copy.psql(&["--file", dump.to_str().unwrap()]);
    assert_eq!(copy.text("SELECT state, decision_id FROM loyalty.evaluate('club', '1')"), "eligible|2");
    assert_eq!(copy.login(&member).ask("'club', '1'"), ELIGIBLE);
}
