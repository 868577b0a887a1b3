//! Adds points and perks to a cart's discounts.

use super::cart_member::CartMember;
use crate::checkout::order::Earning;
use crate::checkout::perks::Perks;
use crate::checkout::priced_cart::PricedCart;
use crate::error::Result;
use crate::money;
use crate::pricing::cart::Cart;
use crate::pricing::engine::Pricing;
use crate::pricing::live::Live;

/// A priced cart, with what it earns points on, and its perks.
pub struct Bill {
    pub priced: PricedCart,
    /// `None` if it earns no points.
    pub earning: Option<Earning>,
    pub perks: Perks,
}

impl Bill {
    /// Adds to the discounts the points that pay, and the points that are earned.
    pub fn new(live: &mut Live<CartMember>, cart: &Cart, pricing: Pricing) -> Result<Self> {
        let (currency, code_outcomes) = (live.currency, live.code_outcomes(&pricing));
        let perks = Perks::of_pricing(&pricing)?;
        let barred_lines = Vec::from_iter(pricing.lines_that_earn_nothing());
        let mut priced = PricedCart::new(cart, currency, pricing, code_outcomes);
        let mut earning = None;
        if let Some(standing) = live.member.standing_in(currency)? {
            let redemption = standing.redemption(cart.redeem_points.0, priced.redeemable_cents(cart))?;
            priced.pay_with_points(cart, redemption);
            if standing.earning_rate.points > 0 || perks.bonus_points > 0 {
                let basis = Earning::of_cart(cart, &priced, standing.earning_rate).without(barred_lines);
                priced.points_earned =
                    money::add(basis.points_after(0)?, perks.bonus_points, "the points earned")?;
                earning = (priced.points_earned > 0).then_some(basis);
            }
        }
        Ok(Self { priced, earning, perks })
    }
}
