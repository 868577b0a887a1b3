//! Each points check of `verify` names the damage that it is there for.

use crate::{Points, SELLING, program};
use loyalty_tests::shop::Shop;

/// The check, some words of its detail, and the damage, which is to member `m`.
const DAMAGE: [(&str, &str, &str); 19] = [
    ("balance", "the total of points", "UPDATE _entries SET points = points + 1 WHERE key = 'earn'"),
    ("balance", "the spendable points", "UPDATE _members SET balance = balance + 1 WHERE member = 'm'"),
    ("balance", "the pending and held points", "UPDATE _members SET reserved = 0 WHERE member = 'm'"),
    ("balance", "the total of points", "DELETE FROM _members WHERE member = 'm'"),
    ("sequence", "the number of entries", "DELETE FROM _entries WHERE kind = 'release'"),
    (
        "sequence",
        "the sum of the entries' numbers",
        "UPDATE _entries SET sequence = 99 WHERE kind = 'release'",
    ),
    ("yearly_total", "the year's bought points", "UPDATE _members SET bought_in_year = 0 WHERE member = 'm'"),
    ("yearly_total", "the latest year", "UPDATE _members SET year = 2026 WHERE member = 'm'"),
    ("source", "the bonus points", "UPDATE _entries SET bought = NULL, bonus = bought WHERE key = 'redeem'"),
    (
        "lot",
        "off from the ledger by 0 bought, 1 bonus",
        "UPDATE _members SET head_bonus = head_bonus + 1 WHERE member = 'm'",
    ),
    ("lot", "off from the ledger", "UPDATE _lots SET expires_at = '2040-01-01' WHERE member = 'm'"),
    ("lot", "is negative", "UPDATE _lots SET other = -1 WHERE member = 'm'"),
    ("lot", "would never be spent", "UPDATE _members SET head_lot = 99 WHERE member = 'm'"),
    ("hold", "stored 40, expected 41", "UPDATE _entries SET asked = 41 WHERE key = 'hold'"),
    ("hold", "spendable on time", "UPDATE _members SET wakes_at = 'infinity' WHERE member = 'm'"),
    (
        "pending",
        "mature at another time",
        "UPDATE _waiting_lots SET available_at = '2030-01-01' WHERE sequence = lot",
    ),
    ("status_points", "stored 81, expected 80", "UPDATE _status_points SET points = points + 1"),
    ("transfer", "'send' differ by -25", "DELETE FROM _entries WHERE kind = 'transfer_in'"),
    (
        "reversal",
        "1 points more were undone of 'redeem'",
        "UPDATE _entries SET asked = 101 WHERE key = 'undo'",
    ),
];

#[test]
fn each_kind_of_damage_is_named() {
    let db = program(SELLING);
    db.configure(r#"{"earn": {"points": 1, "per_cents": 100, "pending_days": 14}}"#);
    db.call(r#"place_order('o', '{"member": "m", "lines": [{"sku": "a", "quantity": 1, "unit_price_cents": 8000}]}')"#);
    db.given(&[
        "buy_points('m', 5000, 'buy')",
        "earn_points('m', 300, 'earn')",
        "redeem_points('m', 100, 'redeem')",
        "reverse_points('m', 'redeem', 'undo', 10)",
        "transfer_points('m', 'n', 25, 'send')",
        "hold_points('m', 40, 'hold')",
        "hold_points('m', 1, 'brief')",
        "release_hold('m', 'brief')",
    ]);
    db.assert_sound();
    for (check, words, damage) in DAMAGE {
        db.run(&format!("BEGIN; SET LOCAL search_path = loyalty; {damage}"));
        let found = db.rows("SELECT check_name, subject, detail FROM loyalty.verify()");
        let is_named = found.iter().any(|row| row.starts_with(&format!("{check}|m|")) && row.contains(words));
        assert!(is_named, "{damage} gave {found:#?}");
        db.run("ROLLBACK");
    }
}

#[test]
fn a_ledger_of_several_batches_is_checked_to_its_last_member_and_beyond() {
    let db = program(SELLING);
    db.run(
        "SELECT count(loyalty.earn_points('m' || n % 2500, 10, 'k' || n)) FROM generate_series(1, 25000) n",
    );
    db.assert_sound();
    db.run("UPDATE loyalty._members SET balance = balance + 1");
    db.run("INSERT INTO loyalty._members (program, member, balance) VALUES ('default', 'a', 1), ('default', 'z', 1)");
    let named =
        "SELECT count(*), count(DISTINCT subject) FROM loyalty.verify() WHERE detail LIKE 'the total%'";
    assert_eq!(db.text(named), "2502|2502");
}
