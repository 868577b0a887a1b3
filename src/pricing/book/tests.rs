use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::entry::each_key_of_parsed;
use super::{Book, Entry};
use crate::document::encode;
use crate::pricing::cart::Cart;
use crate::pricing::keys::Keys;
use crate::pricing::rule::{RuleRow, StoredVersion};
use crate::pricing::testing::cart_of;
use crate::pricing::written::CommonKeys;
use crate::time::Timestamp;

fn row(id: i64, keys: &Value) -> RuleRow {
    let mut document = json!({"kind": "fixed_off", "amount_cents": 5});
    document.as_object_mut().unwrap().extend(keys.as_object().unwrap().clone());
    let stored = StoredVersion {
        id,
        family: id,
        version: 1,
        limits_version: 1,
        always_limits_members: false,
        starts_at: Timestamp::MIN,
        ends_at: Timestamp::MAX,
        retires_at: Timestamp::MAX,
    };
    let document = encode(&document).unwrap();
    RuleRow { stored, name: id.to_string(), document, limit_counters: None, code: None }
}

#[test]
fn an_outline_gives_the_keys_of_the_parsed_rule() {
    let listed = json!({"skus": ["a", 7, "a", " b"], "categories": [20], "exclude_skus": ["c"]});
    for (keys, is_outlined) in [
        (json!({"target": listed}), true),
        (json!({"target": listed, "requires": [{"target": {"skus": ["d"]}}]}), true),
        (json!({"target": listed, "requires_code": " False", "code": null}), true),
        (json!({"target": listed, "requires_code": "true"}), true),
        (json!({"target": listed, "code": "A"}), true),
        (json!({"target": listed, "per_code": true}), false),
        (json!({"target": listed, "keep_balance": true}), false),
        (json!({"target": listed, "codes_of": "other"}), false),
        (json!({"target": listed, "issue": {}}), false),
        (json!({"target": {"reduced": true}, "requires": [{"target": listed}]}), false),
        (json!({"target": null}), false),
    ] {
        let entry = Entry::new(row(1, &keys));
        let (mut found, mut expected) = (BTreeSet::new(), BTreeSet::from(["Family(1)".to_owned()]));
        entry.each_key(|key| found.extend([format!("{key:?}")])).unwrap();
        assert_eq!(entry.parsed().is_none(), is_outlined, "{keys}");
        let may_have_other_targets = entry.may_have_other_targets();
        each_key_of_parsed(entry.parse().unwrap(), |key| expected.extend([format!("{key:?}")]));
        assert_eq!(found, expected, "{keys}");
        assert!(may_have_other_targets || !entry.may_have_other_targets(), "{keys}");
    }
}

#[test]
fn the_outline_knows_every_key_about_codes() {
    let about_codes = Vec::from_iter(CommonKeys::NAMES.iter().filter(|key| key.contains("code")));
    assert_eq!(
        about_codes,
        [&"requires_code", &"code", &"codes_of", &"per_code"],
        "teach it to Outline::read"
    );
}

#[test]
fn a_cart_parses_only_its_candidates() {
    let rows =
        ["a", "b", "c"].into_iter().zip(1..).map(|(sku, id)| row(id, &json!({"target": {"skus": [sku]}})));
    let book = Book::new(rows.map(Entry::new).collect(), 3, || ()).unwrap();
    let cart = encode(&cart_of(&[(1, 100)])).unwrap();
    let found =
        book.candidates(&Cart::parse(cart.as_json()).unwrap(), Timestamp::MIN, [3].into_iter()).unwrap();
    assert_eq!(Vec::from_iter(found.iter().map(|candidate| &*candidate.rule.name)), ["1", "3"]);
    assert_eq!(book.all_entries().filter(|(_, entry)| entry.parsed().is_some()).count(), 2);
}

#[test]
fn a_book_does_not_grow_with_its_changes() {
    let version = |id: i64| row(id, &json!({"target": {"skus": [id % 10]}}));
    let mut book = Book::new(vec![Entry::new(version(1))], 1, || ()).unwrap();
    for id in 2..100 {
        book = book.with_changes([(version(id - 1), false), (version(id), true)].into_iter()).unwrap();
    }
    assert_eq!((book.entries.len(), book.last_rule_id), (1, 99));
    assert_eq!(book.definition_bytes, Entry::new(version(99)).definition_bytes());
}
