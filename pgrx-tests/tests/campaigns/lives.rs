//! Random sequences of calls that try to get points or a code for nothing.
//!
//! After every call, a model works out from the public views alone what each member may have.

use std::collections::BTreeSet;

use loyalty_tests::shop::{Shop, With, buy_x_get_y, fixed_off, percent_off, placing, returning};
use loyalty_tests::{Conn, Rng, TestDb, Value, json, jsonb, soak_factor};

use crate::{bonus, cart_of, create_referral_rule, issue, shop, skus};

const SEEDS: u64 = 16;
const STEPS: usize = 45;
const START: i64 = 1000;
const REWARD: i64 = 150;

fn shop_with_every_campaign() -> TestDb {
    let db = shop();
    create_referral_rule(&db);
    db.create_rule("reward", &fixed_off(300).with("issue", json!({"points": REWARD})));
    db.create_rule(
        "voucher",
        &percent_off(20).with("issue", json!({})).with("earns", false).with("target", skus("s2")),
    );
    db.create_rule("deal", &buy_x_get_y(2, 1).with("target", skus("s2")));
    db.create_rule(
        "thanks",
        &json!({"kind": "next_order_code", "rule": "voucher", "min_subtotal_cents": 3000}),
    );
    db.create_rule("triple", &bonus("multiplier", 3).with("target", skus("s1")));
    db.create_rule("each", &bonus("points_per_unit", 7).with("target", skus("s2")));
    db.create_rule("large", &bonus("points", 50).with("min_subtotal_cents", 4000));
    db
}

/// Three members, who have order ids and codes that no other seed has.
struct Party<'a> {
    db: &'a Conn,
    seed: u64,
    rng: Rng,
    members: [String; 3],
    /// The referral codes, and the latest rewards and codes from orders.
    codes: Vec<String>,
}

impl Party<'_> {
    fn cart(&mut self, member: &str) -> Value {
        let rng = &mut self.rng;
        let lines = [(rng.i64(1..4), 1001), (rng.i64(1..5), 707)];
        let codes = Vec::from_iter(self.codes.iter().filter(|_| rng.u8(..3) > 0).take(50).cloned());
        cart_of(member, &lines[..rng.usize(1..=2)])
            .with("codes", codes)
            .with("shipping_cents", rng.i64(0..2) * 300)
            .with("redeem_points", if rng.u8(..4) == 0 { rng.i64(1..900) } else { 0 })
    }

    fn random_call(&mut self, step: usize) -> String {
        let member = self.members[self.rng.usize(..3)].clone();
        let (order, cart) = (format!("{member}/{}", self.rng.u8(..2)), self.cart(&member));
        let rng = &mut self.rng;
        let call = match rng.u8(..if step < 8 { 5 } else { 20 }) {
            0 | 1 => return placing(&order, &cart),
            2 => format!("reserve_order('{order}', {})", jsonb(cart)),
            3 => format!(r#"confirm_order('{order}', options => '{{"late": true}}')"#),
            4 => format!("issue_code('reward', '{member}', '{step}')"),
            5 => format!("return_code('{}')", self.codes[rng.usize(..self.codes.len())]),
            6 => format!("release_order('{order}')"),
            7 => format!("cancel_order('{order}', '{step}')"),
            8 => return "SELECT set_config('loyalty.now', (loyalty._now() + '1 h')::text, false)".into(),
            9 | 10 => format!(
                r#"refund_order('{order}', '{step}', '[]', '{{"amount_cents": {}}}')"#,
                rng.i64(1..1500)
            ),
            11..=14 => format!("amend_order('{order}', '{step}', {})", jsonb(cart)),
            _ => {
                let options = jsonb(json!({"reprice": rng.bool(), "keep_shipping": rng.bool()}));
                format!(
                    "refund_order('{order}', '{step}', {}, {options})",
                    returning(&[(rng.usize(1..=2), 1)])
                )
            }
        };
        format!("SELECT loyalty.{call}")
    }

    fn run(&mut self, call: &str) {
        if let Err(error) = self.db.try_run(call) {
            let is_refusal = ["23505", "23514", "42704"].contains(&error.code.as_str())
                || error.to_string().contains("is not a line of order");
            assert!(is_refusal, "seed {}: {error}\nfrom: {call}", self.seed);
            return;
        }
        self.codes.truncate(3);
        self.codes.extend(
            self.db.rows(&format!("SELECT code FROM loyalty.codes WHERE member LIKE '{}-%'", self.seed)),
        );
        self.check(call);
    }

    /// No order has more points, a code or a referral than what is kept of it allows.
    fn check(&self, call: &str) {
        let (db, seed) = (self.db, self.seed);
        let orders = db.rows(&format!(
            "SELECT order_id, kept.*,
                    (SELECT coalesce(sum(points), 0) FROM loyalty.ledger
                     WHERE order_id = o.order_id AND kind IN ('order_earn', 'order_revoke')),
                    (SELECT coalesce(sum(points), 0) FROM loyalty.ledger
                     WHERE member LIKE '{seed}-%' AND key = o.order_id AND starts_with(kind, 'referral')),
                    (SELECT count(*) FROM loyalty.order_codes(order_id)),
                    (SELECT count(*) FROM loyalty.order_codes(order_id) WHERE uses_left > 0)
             FROM loyalty.orders o, LATERAL (
                 SELECT sum(quantity * unit), coalesce(sum(quantity) FILTER (WHERE sku = 's2'), 0),
                        sum(money_cents + allowance_cents), coalesce(sum(money_cents) FILTER (WHERE sku = 's1'), 0)
                 FROM loyalty.order_movements, LATERAL (SELECT CASE sku WHEN 's1' THEN 1001 ELSE 707 END) p (unit)
                 WHERE order_id = o.order_id AND sku IS NOT NULL) kept
             WHERE order_id LIKE '{seed}-%'"
        ));
        for row in orders {
            let numbers = Vec::from_iter(row.split('|').skip(1).map(|number| number.parse::<i64>().unwrap()));
            let [subtotal, second_units, price, first_money, points, referral, codes, usable] = numbers[..]
            else {
                unreachable!()
            };
            let bonus = first_money * 2 / 100 + second_units * 7 + i64::from(subtotal >= 4000) * 50;
            // A plain return after a repriced one can leave the order earning on up to its price before discounts.
            let most = price.max(subtotal) / 100 + bonus;
            let is_fair = (0..=most).contains(&points)
                && (0..=i64::from(subtotal >= 2000) * 200).contains(&referral)
                && codes <= 1
                && usable <= i64::from(subtotal >= 3000);
            assert!(is_fair, "seed {seed}: {row}\nafter: {call}");
        }
        let paid_twice = db.rows(&format!(
            "SELECT member FROM loyalty.ledger WHERE member LIKE '{seed}-%' AND starts_with(kind, 'referral')
             GROUP BY member, split_part(key, '/', 1) HAVING sum(points) > 200"
        ));
        assert_eq!(paid_twice, [""; 0], "seed {seed}, after: {call}");
    }

    /// Undoes every order, and checks that each member has what they began with, in points or in unused rewards.
    fn wind_up(&mut self) {
        let (db, seed) = (self.db, self.seed);
        db.run(&format!(
            "SELECT loyalty.release_order(order_id) FROM loyalty.reservations
             WHERE order_id LIKE '{seed}-%' AND status = 'reserved';
             SELECT loyalty.cancel_order(order_id, 'end') FROM loyalty.orders WHERE order_id LIKE '{seed}-%'"
        ));
        self.check("the end");
        for member in &self.members {
            let usable = format!("loyalty.member_codes('{member}') WHERE NOT is_referral");
            let rules = db.rows(&format!("SELECT rule_name FROM {usable}"));
            assert!(rules.iter().all(|rule| rule == "reward"), "seed {seed}: {rules:?}");
            assert_eq!(crate::balance(db, member), START - REWARD * rules.len() as i64, "seed {seed}");
            db.run(&format!("SELECT loyalty.return_code(code) FROM {usable}"));
            assert_eq!(crate::balance(db, member), START, "seed {seed}");
        }
    }
}

#[test]
fn no_sequence_of_calls_gets_something_for_nothing() {
    let db = shop_with_every_campaign();
    db.run("SET jit = off");
    for seed in 0..SEEDS * soak_factor() as u64 {
        let members = ["ann", "bob", "cy"].map(|name| format!("{seed}-{name}"));
        for member in &members {
            db.call(&format!("earn_points('{member}', {START}, 'start')"));
        }
        let codes = members.iter().map(|member| issue(&db, "friend", member)).collect();
        let mut party = Party { db: &db, seed, rng: Rng::with_seed(seed), members, codes };
        for step in 0..STEPS {
            let call = party.random_call(step);
            party.run(&call);
        }
        db.assert_sound();
        party.wind_up();
    }
    db.assert_sound();

    let met =
        db.rows("SELECT kind FROM loyalty.ledger UNION SELECT rule_name FROM loyalty.rule_applications");
    let met = BTreeSet::from_iter(met.iter().map(String::as_str));
    let wanted =
        ["reward", "reward_return", "referral", "referral_revoke", "voucher", "triple", "each", "large"];
    assert!(met.is_superset(&wanted.into()), "the sequences met only {met:?}");
}
