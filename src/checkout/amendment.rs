//! What an amendment may change, and what it comes to, worked out without the database.

use super::movement::breakdown::{Breakdown, LineKey};
use super::movement::reshaping::allowance_left;
use super::order::{Earning, Order, Refunded};
use super::priced_cart::PricedCart;
use crate::document::{Currency, Id};
use crate::error::{Error, Result, quoted};
use crate::money::Cents;
use crate::pricing::cart::Cart;

/// The SQL type `loyalty.amendment`.
pub struct Amendment {
    pub revision: i32,
    /// To collect or, when negative, to pay out.
    pub difference_cents: Cents,
    pub priced: PricedCart,
}

/// Refuses a cart that is not the same customer's order. `currency` is the one that `new` is in.
pub fn check_cart(order_id: &Id, order: &Order, old: &Cart, new: &Cart, currency: Currency) -> Result<()> {
    let cannot_change = |what: &str| {
        Error::invalid(format!("cart {what} is not that of order {order_id}, and cannot change"))
            .hint("Cancel the order, and place another.")
    };
    if new.member != old.member {
        return Err(cannot_change("member"));
    }
    if currency != order.amounts.currency {
        return Err(cannot_change("currency"));
    }
    let old_indexes = old.line_indexes()?;
    for (index, line) in new.lines.iter().enumerate() {
        let old_line = old_indexes.get(&line.id(index)).and_then(|&index| old.lines.get(index));
        if let Some(old_line) = old_line.filter(|old_line| old_line.sku != line.sku) {
            let (line_id, old_sku) = (quoted(&line.id(index)), &old_line.sku);
            return Err(Error::invalid(format!(
                "cart lines[{index}].sku is {}, but line {line_id} of order {order_id} is {old_sku}",
                line.sku
            ))
            .hint("Give another product a new line_id. A line with no line_id has its position, counted from 1."));
        }
    }
    if new.lines.is_empty() {
        return Err(Error::refused("empty_cart", format!("order {order_id} would have no lines"))
            .hint("cancel_order returns all that is left."));
    }
    Ok(())
}

pub fn identifiers_changed(order_id: &Id) -> Error {
    Error::invalid(format!("cart identifiers are not those of order {order_id}, and cannot change"))
        .hint("Send the identifiers that the order was placed with, or cancel it and place another.")
}

/// Where a newly priced cart leaves an order.
pub struct NewPosition {
    pub position: Breakdown,
    /// Only the allowances that still stand.
    pub refunded: Refunded,
}

impl NewPosition {
    /// `allowances` are those that `carried_over` gives, and `earning` is that of the new cart.
    pub fn new(allowances: Option<&[Cents]>, priced: Breakdown, earning: Option<&Earning>) -> Self {
        let mut position = priced;
        let Some(allowances) = allowances else {
            return Self { position, refunded: Refunded::default() };
        };
        let allowances = position.take_allowances(allowances);
        let refunded = Refunded {
            money_cents: allowances.iter().sum(),
            earning_cents: earning.map_or(0, |earning| earning.total_cents() - earning.cents_in(&position)),
            allowances: Some(allowances),
            ..Refunded::default()
        };
        Self { position, refunded }
    }
}

/// The allowances of the rows of `before`, for each line of `cart` and then for its shipping. Each shrinks with the
/// units that are amended away.
pub fn carried_over(allowances: &[Cents], before: &Breakdown, cart: &Cart) -> Vec<Cents> {
    let old_rows: foldhash::HashMap<_, _> =
        before.keys.iter().zip(before.rows.iter().zip(allowances)).collect();
    let carried = |(key, new_quantity): (LineKey, i64)| match old_rows.get(&key) {
        Some(&(old, &allowance)) => {
            allowance_left(allowance, (old.quantity - new_quantity).max(0), old.quantity)
        }
        None => 0,
    };
    let lines =
        cart.lines.iter().enumerate().map(|(index, line)| (LineKey::of(index, line), line.quantity.0));
    lines.chain([(LineKey::default(), 0)]).map(carried).collect()
}
