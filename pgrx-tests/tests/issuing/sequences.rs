//! Random sequences of calls that try to keep both a code's discount and its points.

use loyalty_tests::shop::{Shop, With, cart, placing};
use loyalty_tests::{Rng, json, jsonb};

use crate::{balance, issue, issuing_rule, reserving, returning, shop};

const CODES: u64 = 36;
const STEPS: usize = 14;

#[test]
fn no_sequence_of_calls_gets_more_than_was_paid_for() {
    let db = shop();
    db.create_rule("twice", &issuing_rule(json!({"points": 400, "usage_limit": 2})));
    db.create_rule("balance", &issuing_rule(json!({"points": 400})).with("keep_balance", true));
    db.call("earn_points('ann', 1000000, 'more')");
    let (mut hours, mut returns, mut refusals) = (0, 0, 0);
    for seed in 0..CODES {
        let rng = &mut Rng::with_seed(seed);
        let (rule, worth) = [("reward", 500), ("twice", 1000), ("balance", 500)][seed as usize % 3];
        let (before, code) = (balance(&db), issue(&db, rule, &seed.to_string()));
        let given = format!(
            "SELECT (SELECT coalesce(sum(discount_amount), 0) FROM loyalty.rule_applications
                     WHERE code = '{code}' AND reversed_at IS NULL)
                  + (SELECT coalesce(sum(900 - total_cents), 0) FROM loyalty.reservations
                     WHERE order_id LIKE '{code}%' AND status = 'reserved')"
        );
        let mut is_returned = false;
        for step in 0..STEPS {
            let order = format!("{code}-{}", rng.u8(..2));
            let plain = cart(&[(3, 300)]).with("member", "ann");
            let coded = plain.with("codes", [code.as_str()]);
            let any_cart = jsonb(if rng.bool() { &plain } else { &coded });
            let call = match rng.u8(..if step < 4 { 3 } else { 12 }) {
                0 => placing(&order, &coded),
                1 | 2 => reserving(&order, &coded),
                3 => format!(r#"SELECT loyalty.confirm_order('{order}', options => '{{"late": true}}')"#),
                4 => format!("SELECT loyalty.release_order('{order}')"),
                5 => format!("SELECT loyalty.cancel_order('{order}', '{step}')"),
                6 => format!("SELECT loyalty.amend_order('{order}', '{step}', {any_cart})"),
                7 => format!(
                    r#"SELECT loyalty.refund_order('{order}', '{step}', '[{{"line_id": 1, "quantity": 2}}]',
                                                   '{{"reprice": true}}')"#
                ),
                8 | 9 => {
                    hours += 1;
                    format!(
                        "SELECT set_config('loyalty.now', (timestamptz '2027-03-11' + interval '{hours} h')::text, false)"
                    )
                }
                _ => {
                    let has_code = db.int(&given) > 0;
                    is_returned = db.text(&returning(&code)).starts_with("t|");
                    assert_eq!(is_returned, !has_code, "seed {seed}, step {step}");
                    (returns, refusals) = (returns + i32::from(is_returned), refusals + i32::from(has_code));
                    continue;
                }
            };
            if let Err(error) = db.try_run(&call) {
                assert!(["23505", "23514", "42704"].contains(&error.code.as_str()), "{error}\nfrom: {call}");
            }
            assert!(db.int(&given) <= if is_returned { 0 } else { worth }, "seed {seed}, after {call}");
        }
        assert_eq!(before - balance(&db), if is_returned { 0 } else { 400 }, "seed {seed}");
    }
    assert!(returns > 5 && refusals > 5, "{returns} returns and {refusals} refusals");
    db.assert_sound();
}
