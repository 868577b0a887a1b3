//! An order as it is stored.

use serde::{Deserialize, Serialize};

use super::movement::breakdown::Breakdown;
use super::priced_cart::{CodeResult, PricedCart};
use crate::document::{Currency, Id, JsonBuf, decode, encode};
use crate::error::{Error, Result};
use crate::money::Cents;
use crate::points::orders::{EarningRate, Redemption};
use crate::pricing::cart::Cart;
use crate::pricing::engine::BaseRate;
use crate::time::Timestamp;

/// One revision of one order. Its cart, its applications and its refunds are stored under this key.
#[derive(Clone, Copy)]
pub struct Revision<'a> {
    pub order_id: &'a str,
    pub number: i32,
}

impl<'a> Revision<'a> {
    /// The order as it was placed.
    pub fn first(order_id: &'a str) -> Self {
        Self { order_id, number: 1 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OrderState {
    /// The order holds its rules' uses. Some of it may have been refunded.
    Placed,
    /// Everything has been given back.
    Cancelled,
}

pub struct Order {
    pub state: OrderState,
    pub revision: i32,
    pub placed_at: Timestamp,
    pub is_imported: bool,
    pub cart_document: JsonBuf,
    pub amounts: OrderAmounts,
    pub earning: StoredEarning,
    pub refunded: Refunded,
    /// The points from its rules that refunds have left. `None` unless it has, or has had, any `Perks`.
    pub bonus_points: Option<i64>,
}

/// What a new order's row says of its cart.
pub struct OrderHeader<'a> {
    pub order_id: &'a str,
    pub member: Option<&'a str>,
    pub attributes: Option<&'a JsonBuf>,
}

/// The cart's attributes as an order stores them. `None` if there are none.
pub fn stored_attributes(cart: &Cart) -> Result<Option<JsonBuf>> {
    (!cart.attributes.is_empty()).then(|| encode(&cart.attributes)).transpose()
}

/// What held when an order was first priced. An amendment is priced on the same terms.
#[derive(Serialize, Deserialize)]
pub struct PricingTerms {
    pub priced_at: Timestamp,
    /// The rule versions with a higher id were written later.
    pub last_rule_id: i64,
    pub settings_version: i32,
    /// The member's status.
    pub status: Option<String>,
}

/// What pricing worked out, but for the applications.
pub struct OrderAmounts {
    pub currency: Currency,
    pub discount_cents: Cents,
    pub shipping_discount_cents: Cents,
    pub total_cents: Cents,
    pub points_redeemed: i64,
    pub points_cents: Cents,
    pub points_earned: i64,
    pub line_discounts: Vec<Cents>,
    /// `None` if points paid nothing.
    pub line_points_cents: Option<Vec<Cents>>,
    /// Why each of the cart's codes did not apply. `None` if the cart has no codes.
    pub code_reasons: Option<Vec<Option<String>>>,
}

impl OrderAmounts {
    /// The result that pricing `cart` gave, without its applications.
    pub fn priced(&self, cart: &Cart) -> PricedCart {
        PricedCart {
            currency: self.currency,
            subtotal_cents: cart.subtotal(),
            shipping_cents: cart.shipping_cents.0,
            discount_cents: self.discount_cents,
            total_cents: self.total_cents,
            line_discounts: self.line_discounts.clone(),
            shipping_discount_cents: self.shipping_discount_cents,
            applications: Vec::new(),
            codes: CodeResult::all_of(cart, self.code_reasons.iter().flatten().cloned()),
            points_redeemed: self.points_redeemed,
            points_cents: self.points_cents,
            line_points_cents: self.line_points_cents.clone().unwrap_or_else(|| vec![0; cart.lines.len()]),
            points_earned: self.points_earned,
            replayed: false,
        }
    }
}

/// What an order earns points on, and at what rate. Its refunds take points back by the same figures.
#[derive(Clone, Serialize, Deserialize)]
pub struct Earning {
    pub rate: EarningRate,
    /// The money paid for each line, or `None` for a line that earns no points.
    pub line_cents: Vec<Option<Cents>>,
}

impl Earning {
    /// A cart earns on each line whose options do not say otherwise.
    pub fn of_cart(cart: &Cart, priced: &PricedCart, rate: EarningRate) -> Self {
        let lines = cart.lines.iter().zip(priced.money_by_line(cart));
        Self { rate, line_cents: lines.map(|(line, cents)| line.options.earns.then_some(cents)).collect() }
    }

    /// Makes the lines with these indexes earn nothing.
    pub fn without(mut self, lines: impl IntoIterator<Item = usize>) -> Self {
        for line in lines {
            if let Some(cents) = self.line_cents.get_mut(line) {
                *cents = None;
            }
        }
        self
    }

    pub fn total_cents(&self) -> Cents {
        self.line_cents.iter().flatten().sum()
    }

    pub fn earns_on(&self, line: usize) -> bool {
        matches!(self.line_cents.get(line), Some(Some(_)))
    }

    /// The money of a position that earns points.
    pub fn cents_in(&self, position: &Breakdown) -> Cents {
        let lines = position.lines().iter().enumerate();
        lines.filter(|&(index, _)| self.earns_on(index)).map(|(_, line)| line.money()).sum()
    }

    /// The points that the order earns at its rate once `refunded_cents` of its earning money no longer counts.
    pub fn points_after(&self, refunded_cents: Cents) -> Result<i64> {
        self.rate.earning(self.total_cents() - refunded_cents)
    }
}

/// What a multiplier multiplies: the `rate` without the status's bonus.
pub fn base_rate(rate: EarningRate) -> BaseRate {
    BaseRate { points: rate.points, per_cents: rate.per_cents }
}

/// An order that earned no points stores neither part. One that 0.1.0 placed has only the rate.
pub struct StoredEarning {
    pub rate: Option<EarningRate>,
    pub line_cents: Option<Vec<Option<Cents>>>,
}

/// All that refunds have given back of an order's latest revision. An amendment starts it again from the allowances.
#[derive(Clone, Default)]
pub struct Refunded {
    pub money_cents: Cents,
    /// The value of the points that were given back.
    pub points_cents: Cents,
    /// How much of the money that earned points no longer does.
    pub earning_cents: Cents,
    /// The units returned of each line. Empty before the first refund.
    pub quantities: Vec<i64>,
    /// The standing allowance of each line, and then of the shipping. `None` until the order has had an allowance.
    pub allowances: Option<Vec<Cents>>,
}

impl Order {
    pub fn cart(&self) -> Result<Cart<'_>> {
        Cart::parse_stored(self.cart_document.as_json())
    }

    pub fn has_had_perks(&self) -> bool {
        self.bonus_points.is_some()
    }

    /// The cart's member, without the cost of parsing its lines.
    pub fn member(&self) -> Result<Option<&str>> {
        let member = self.cart_document.as_json().get("member");
        member.map_or(Ok(None), |member| decode(member, "a stored cart's member"))
    }

    pub fn redemption(&self) -> Redemption {
        Redemption { points: self.amounts.points_redeemed, cents: self.amounts.points_cents }
    }

    /// The value of the redeemed points that no refund has given back.
    pub fn points_cents_kept(&self) -> Cents {
        self.amounts.points_cents - self.refunded.points_cents
    }

    /// The redeemed points that no refund has given back.
    pub fn points_spent(&self) -> i64 {
        self.amounts.points_redeemed - self.redemption().points_returned(self.refunded.points_cents)
    }

    /// Refuses an imported order, whose prices the rules here did not make. `changed` is what was to be done to it.
    pub fn require_own_prices(&self, order_id: &Id, changed: &str) -> Result<()> {
        if self.is_imported {
            return Err(Error::refused(
                "imported",
                format!("order {order_id} was imported, and cannot be {changed}"),
            )
            .hint("It can be refunded by units or by an amount, and cancelled."));
        }
        Ok(())
    }

    /// `cart` and `priced` are the order's own.
    pub fn earning(&self, cart: &Cart, priced: &PricedCart) -> Earning {
        let rate = self.earning.rate.unwrap_or(EarningRate::NO_EARNING);
        match &self.earning.line_cents {
            Some(line_cents) => Earning { rate, line_cents: line_cents.clone() },
            None => Earning::of_cart(cart, priced, rate),
        }
    }
}
