use proptest::prelude::*;

use super::breakdown::{Breakdown, BreakdownSum, LineAmounts, LineKey, RuleDiscounts, RuleKey};
use super::unrecorded::{UnrecordedRefund, derive_movements};
use super::{Movement, MovementKind, RefundKind};
use crate::money::Cents;
use crate::time::Timestamp;

/// A line's quantity, and the parts of its price: what each of two rules gave, what points paid, and the money.
type LineParts = (i64, [Cents; 4]);

/// The lines get the ids from `first_id` on.
fn position(first_id: usize, lines: &[LineParts], shipping: Cents) -> Breakdown {
    let key = |id: usize| LineKey { line_id: Some(id.to_string()), sku: Some("tea".into()) };
    let row = |&(quantity, parts): &LineParts| LineAmounts {
        quantity,
        gross: parts.iter().sum(),
        discount: parts[0] + parts[1],
        points: parts[2],
        ..LineAmounts::default()
    };
    let rule = |index: usize| RuleDiscounts {
        rule: RuleKey { rule_id: index as i64, rule_name: "rule".into(), code: None },
        cents: lines.iter().map(|(_, parts)| parts[index]).chain([0]).collect(),
    };
    Breakdown {
        keys: (first_id..).take(lines.len()).map(key).chain([LineKey::default()]).collect(),
        rows: lines
            .iter()
            .map(row)
            .chain([LineAmounts { gross: shipping, ..LineAmounts::default() }])
            .collect(),
        rules: vec![rule(0), rule(1)],
    }
}

fn any_position() -> impl Strategy<Value = Breakdown> {
    let line = (1..5_i64, prop::array::uniform4(prop_oneof![0..3_i64, 0..1000_i64]));
    (0..3_usize, prop::collection::vec(line, 1..5), 0..300_i64)
        .prop_map(|(first_id, lines, shipping)| position(first_id, &lines, shipping))
}

fn at_most_kept(position: &Breakdown, units: &[i64]) -> Vec<i64> {
    position.lines().iter().zip(units).map(|(line, &units)| units.min(line.quantity)).collect()
}

#[test]
fn a_part_return_puts_the_odd_cents_in_rounding() {
    let placed = position(1, &[(3, [1, 1, 0, 298])], 0);
    let returned = placed.without_units(&[1]).movement_from(&placed);
    assert_eq!(
        returned.rows,
        [LineAmounts { quantity: -1, gross: -100, rounding: 1, ..LineAmounts::default() }]
    );
    assert_eq!((returned.money(), returned.rules.len()), (-99, 0));
}

#[test]
fn a_repriced_refund_of_the_first_release_shows_as_plain_with_an_allowance() {
    let placed = position(1, &[(1, [1000, 0, 0, 4000]), (1, [1000, 0, 0, 4000])], 0);
    let refund = |kind, refund_cents| UnrecordedRefund {
        key: "k".into(),
        refunded_at: Timestamp(0),
        kind,
        refund_cents,
    };
    let refunds = [refund(RefundKind::Return(vec![1, 0]), 3000), refund(RefundKind::Cancel, 5000)];
    let summary = |movement: Movement| {
        let rows = movement.amounts.rows.iter().map(|row| (row.money(), row.allowance));
        (movement.sequence, movement.kind, Vec::from_iter(rows))
    };
    assert_eq!(
        Vec::from_iter(derive_movements(&placed, &refunds).map(summary)),
        [
            (2, MovementKind::Refunded, vec![(-4000, 0), (1000, -1000)]),
            (3, MovementKind::Cancelled, vec![(-5000, 1000)]),
        ]
    );
}

proptest! {
    #![proptest_config(crate::seeded(256))]

    #[test]
    fn the_movements_add_up_to_the_last_position(positions in prop::collection::vec(any_position(), 1..5)) {
        let last = positions.last().unwrap();
        let (mut whole, mut in_parts) = (BreakdownSum::new(last.emptied()), BreakdownSum::new(last.emptied()));
        let (mut before, mut movements) = (&Breakdown::default(), Vec::new());
        for after in &positions {
            let movement = after.movement_from(before);
            prop_assert_eq!(movement.money(), after.money() - before.money());
            whole.add(&movement);
            movements.push((in_parts.add_rows(&movement), movement));
            before = after;
        }
        for (row_indexes, movement) in &movements {
            movement.rules.iter().for_each(|rule| in_parts.add_rule(row_indexes, rule));
        }
        let sum = whole.into_own_lines();
        prop_assert_eq!(sum.movement_from(last), Breakdown::default());
        prop_assert_eq!(in_parts.into_own_lines(), sum);
    }

    #[test]
    fn returned_units_take_their_part_of_the_money(placed in any_position(), units in prop::array::uniform4(0..5_i64)) {
        let units = at_most_kept(&placed, &units);
        let after = placed.without_units(&units);
        for (index, (old, new)) in placed.lines().iter().zip(after.lines()).enumerate() {
            prop_assert_eq!(old.money() - new.money(), old.money() * units[index] / old.quantity);
            prop_assert_eq!(new.discount, after.rules.iter().map(|rule| rule.cents[index]).sum::<Cents>());
            prop_assert!(new.quantity > 0 || *new == LineAmounts::default());
        }
        prop_assert_eq!(after.shipping(), placed.shipping());
    }

    #[test]
    fn points_pay_only_for_what_is_redeemable(
        mut position in any_position(),
        is_redeemable in prop::array::uniform4(any::<bool>()),
        (cents, for_shipping) in (0..3000_i64, 0..300_i64),
    ) {
        let (price, most) = (position.money() + position.points(), position.redeemable_cents(&is_redeemable));
        position.pay_with_points(cents, for_shipping, &is_redeemable);
        prop_assert_eq!((position.points(), position.money()), (cents.min(most), price - cents.min(most)));
        prop_assert!(position.rows.iter().all(|row| row.money() >= 0));
        prop_assert!(position.lines().iter().zip(is_redeemable).all(|(line, may)| may || line.points == 0));
    }

    #[test]
    fn allowances_and_settling_leave_no_row_below_0(
        mut position in any_position(),
        allowances in prop::array::uniform5(0..1000_i64),
        stays_paid in 0..5000_i64,
    ) {
        let money = position.money();
        let taken = position.take_allowances(&allowances);
        prop_assert_eq!(position.money(), money - taken.iter().sum::<Cents>());
        position.adjust_money_to(stays_paid);
        prop_assert_eq!(position.money(), stays_paid);
        prop_assert!(position.rows.iter().all(|row| row.money() >= 0));
    }
}
