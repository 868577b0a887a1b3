//! The last use of an offer goes to one purchase, at every isolation level.

use loyalty_tests::shop::Shop;
use loyalty_tests::{Isolation, TestDb, at_once, json};

use crate::{program, purchase};

fn with_limit(per_member_limit: i64) -> TestDb {
    program(json!({
        "buy": {"price_per_1000": 1250},
        "buy_offers": [{"name": "sale", "price_per_1000": 900, "per_member_limit": per_member_limit}],
    }))
}

fn buying(member: &str, buyer: &str, key: &str) -> String {
    format!("SELECT price_cents FROM loyalty.{}", purchase(member, 1000, key, json!({"buyer": buyer})))
}

#[test]
fn a_purchase_that_waits_for_the_last_use_pays_the_usual_price() {
    let db = with_limit(1);
    let (first, second) = (db.connect(), db.connect());
    for isolation in Isolation::ALL {
        for recipients in [["buyer", "buyer"], ["buyer", "x"], ["a", "buyer"], ["a", "x"]] {
            for has_row in [false, true] {
                let name = |role: &str| format!("{isolation} {recipients:?} {has_row} {role}");
                if has_row {
                    db.call(&format!("earn_points('{}', 1, 'welcome')", name("buyer")));
                }
                let [one, other] =
                    [0, 1].map(|n| buying(&name(recipients[n]), &name("buyer"), &n.to_string()));
                first.begin(isolation);
                second.begin(isolation);
                assert_eq!(first.int(&one), 900);
                match first.blocks(&second, &other, "COMMIT") {
                    Ok(prices) => {
                        assert_eq!((isolation, prices), (Isolation::ReadCommitted, vec!["1250".to_owned()]))
                    }
                    Err(error) => assert!(
                        isolation != Isolation::ReadCommitted && error.is_serialization_failure(),
                        "{error}"
                    ),
                }
                second.run("ROLLBACK");
                assert_eq!(second.int(&other), 1250);
            }
        }
    }
    db.assert_sound();
}

#[test]
fn members_who_give_to_each_other_and_refund_at_once_never_deadlock_or_pass_the_limit() {
    const LIMIT: i64 = 6;
    let db = with_limit(LIMIT);
    let pairs = [("a", "b"), ("b", "a"), ("c", "a"), ("a", "a"), ("b", "c")];
    let connections = db.connections(pairs.len());
    for isolation in Isolation::ALL {
        at_once(connections.iter().zip(pairs), |client, (conn, (member, buyer))| {
            let (member, buyer) = (format!("{isolation} {member}"), format!("{isolation} {buyer}"));
            for round in 0..12 {
                let key = format!("{client}/{round}");
                conn.retry(isolation, |conn| conn.try_run(&buying(&member, &buyer, &key))).unwrap();
                if round < 3 {
                    let refund = format!(
                        "SELECT loyalty.require(loyalty.refund_purchase('{member}', '{key}', '-{key}', 1000))"
                    );
                    conn.retry(isolation, |conn| conn.try_run(&refund)).unwrap();
                }
            }
        });
    }
    let uses = "SELECT count(*) FROM loyalty.purchases WHERE offer = 'sale' AND refunded_base = 0 GROUP BY coalesce(buyer, member)";
    assert_eq!(db.rows(uses), vec![LIMIT.to_string(); 9]);
    db.assert_sound();
}
