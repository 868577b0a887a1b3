//! Exact arithmetic on money and points.

use std::cmp::Reverse;

use crate::error::{Error, Result};

/// Minor units of a currency.
pub type Cents = i64;

/// 100%, in basis points.
pub const WHOLE_BASIS_POINTS: i64 = 10_000;

/// Converts `wide` to a `bigint`, or fails if it is out of range. `what` names the number in the error:
/// "the cart's subtotal".
pub fn narrow(wide: i128, what: &str) -> Result<i64> {
    i64::try_from(wide).map_err(|_| Error::overflow(format!("{what} is out of range for bigint: {wide}")))
}

/// `a + b`. `what` names the sum in the error for an overflow.
pub fn add(a: i64, b: i64, what: &str) -> Result<i64> {
    narrow(i128::from(a) + i128::from(b), what)
}

/// `a · b`. `what` names the product in the error for an overflow.
pub fn mul(a: i64, b: i64, what: &str) -> Result<i64> {
    narrow(i128::from(a) * i128::from(b), what)
}

/// `floor(a · b / divisor)`. `what` names the result in the error for an overflow.
pub fn mul_div_floor(a: i64, b: i64, divisor: i64, what: &str) -> Result<i64> {
    let quotient = (i128::from(a) * i128::from(b)).checked_div_euclid(divisor.into());
    narrow(quotient.ok_or_else(|| Error::bug(format!("{what} divides by zero")))?, what)
}

/// `amount · part / whole`, rounded toward zero, or 0 if `whole` is 0. It needs `0 <= part <= whole`, and so cannot
/// overflow.
pub fn pro_rata(amount: i64, part: i64, whole: i64) -> i64 {
    divide_product(amount, part, whole).quotient
}

/// `basis_points` (at most `WHOLE_BASIS_POINTS`) of `amount`, rounded half up.
pub fn percent_of(amount: Cents, basis_points: i64) -> Cents {
    let Division { quotient, remainder } = divide_product(amount, basis_points, WHOLE_BASIS_POINTS);
    quotient + i64::from(remainder * 2 >= WHOLE_BASIS_POINTS)
}

/// Splits `amount` in proportion to `weights`, whose sum fits a `bigint`. Unless every weight is 0 the
/// shares sum to `amount`: leftover cents go to the largest remainders, and ties to the earlier weight.
pub fn allocate(amount: Cents, weights: &[Cents]) -> Vec<Cents> {
    let whole: Cents = weights.iter().sum();
    let mut shares = Vec::with_capacity(weights.len());
    let mut remainders = Vec::with_capacity(weights.len());
    let mut leftover = amount;
    for (index, &weight) in weights.iter().enumerate() {
        let Division { quotient: share, remainder } = divide_product(amount, weight, whole);
        leftover -= share;
        shares.push(share);
        if remainder > 0 {
            remainders.push((Reverse(remainder), index));
        }
    }
    let leftover = usize::try_from(leftover).unwrap_or(0);
    if 0 < leftover && leftover < remainders.len() {
        // Brings the `leftover` largest remainders to the front without sorting them all.
        remainders.select_nth_unstable(leftover);
    }
    for &(_, index) in remainders.iter().take(leftover) {
        if let Some(share) = shares.get_mut(index) {
            *share += 1;
        }
    }
    shares
}

/// As `allocate`, but no share passes its element of `limits`. What is cut is split again, by the same weights, over
/// the shares that are still below their limits. A weight of 0 must have a limit of 0.
///
/// Each round halves either what is left to split or the weight that is left, so there are few rounds.
pub fn allocate_within(amount: Cents, weights: &[Cents], limits: &[Cents]) -> Vec<Cents> {
    let mut shares = vec![0; weights.len()];
    let mut weights = weights.to_vec();
    let mut unplaced = amount.min(limits.iter().sum());
    let mut to_split = amount;
    while unplaced > 0 {
        let parts = allocate(to_split, &weights);
        for (((share, weight), part), &limit) in shares.iter_mut().zip(&mut weights).zip(parts).zip(limits) {
            let placed = part.min(limit - *share);
            *share += placed;
            to_split -= placed;
            unplaced -= placed;
            if *share == limit {
                *weight = 0;
            }
        }
    }
    shares
}

struct Division {
    quotient: i64,
    remainder: i64,
}

/// Works out `amount · part / whole`, for `0 <= part <= whole`.
fn divide_product(amount: i64, part: i64, whole: i64) -> Division {
    if whole <= 0 {
        return Division { quotient: 0, remainder: 0 };
    }
    // Dividing 128 bits is several times slower, and ordinary prices never need it.
    if let Some(product) = amount.checked_mul(part) {
        return Division { quotient: product / whole, remainder: product % whole };
    }
    let (product, whole) = (i128::from(amount) * i128::from(part), i128::from(whole));
    Division {
        quotient: i64::try_from(product / whole).unwrap_or(amount),
        remainder: i64::try_from(product % whole).unwrap_or(0),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn leftover_cents_go_to_the_largest_remainders_then_the_earliest() {
        assert_eq!(allocate(299, &[4300, 1400, 2300]), [161, 52, 86]);
        assert_eq!(allocate(500, &[1000, 1000, 1000]), [167, 167, 166]);
        assert_eq!(allocate(0, &[0, 0]), [0, 0]);
    }

    #[test]
    fn what_a_limit_cuts_is_split_again_until_it_fits() {
        assert_eq!(allocate_within(600, &[1000, 1000, 1000], &[50, 1000, 1000]), [50, 275, 275]);
        assert_eq!(allocate_within(600, &[1000, 1000, 1000], &[50, 250, 1000]), [50, 250, 300]);
        assert_eq!(allocate_within(600, &[1000, 1000, 0], &[50, 0, 0]), [50, 0, 0]);
    }

    #[test]
    fn a_percentage_rounds_half_up_at_any_size() {
        assert_eq!(percent_of(4995, 1000), 500);
        assert_eq!(percent_of(4994, 1000), 499);
        assert_eq!(percent_of(i64::MAX, WHOLE_BASIS_POINTS), i64::MAX);
    }

    proptest! {
        #![proptest_config(crate::seeded(512))]

        #[test]
        fn shares_sum_to_the_amount_and_stay_within_a_cent_of_exact(
            weights in prop::collection::vec(prop_oneof![0..5_i64, 0..100_000_i64, 0..i64::MAX / 20], 1..20),
            basis_points in 0..=WHOLE_BASIS_POINTS,
        ) {
            let whole: Cents = weights.iter().sum();
            let amount = percent_of(whole, basis_points);
            let shares = allocate(amount, &weights);
            prop_assert_eq!(shares.iter().sum::<Cents>(), amount);
            for (&share, &weight) in shares.iter().zip(&weights) {
                prop_assert!((0..=weight).contains(&share));
                let error = i128::from(share) * i128::from(whole) - i128::from(amount) * i128::from(weight);
                prop_assert!(error.abs() < i128::from(whole).max(1));
            }
        }
    }
}
