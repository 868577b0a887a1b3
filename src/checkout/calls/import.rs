//! Stores an order from another system, with the discounts that it was given there.

use super::bill::Bill;
use super::order_id::{self, IdOwner};
use super::{look_up, quote, release, steps};
use crate::audit::{self, About, NOTHING, details};
use crate::checkout::order::{Order, PricingTerms, Revision};
use crate::checkout::perks::Perks;
use crate::checkout::priced_cart::{Application, CodeResult, PricedCart};
use crate::checkout::store::carts;
use crate::document::{Id, Json};
use crate::error::{Error, Result};
use crate::points;
use crate::pricing::cart::Cart;
use crate::pricing::imported::ImportedDiscounts;
use crate::program::Program;
use crate::time::Timestamp;

pub fn import(
    program: &Program,
    order_id: &Id,
    cart: &Cart,
    placed_at: Timestamp,
    discounts: Json,
) -> Result<PricedCart> {
    check_request(program, order_id, cart, placed_at)?;
    let discounts = ImportedDiscounts::read(program, cart, discounts)?;
    let priced = priced_with(program, cart, &discounts)?;
    let freed = match order_id::take(program, order_id, cart, &[])? {
        None => Vec::new(),
        Some(IdOwner::Order(order)) => return repeat(program, order_id, &order, cart, placed_at, &priced),
        Some(IdOwner::Reservation(locked)) if locked.is_live => {
            return Err(Error::conflict(format!("order {order_id} is a live reservation"))
                .hint("Give the imported orders ids of their own."));
        }
        Some(IdOwner::Reservation(ended)) => {
            carts::replace(program, order_id, cart)?;
            release::close_for_import(program, &ended)?
        }
    };

    if let Some(member) = &cart.member {
        points::orders::lock_member(program, member)?;
    }
    let claimed = discounts.claim(program, cart, placed_at, freed)?;
    let terms = PricingTerms { priced_at: placed_at, last_rule_id: 0, settings_version: 0, status: None };
    let bill = Bill { priced, earning: None, perks: Perks::default() };
    let priced =
        steps::record(&program.with_clock(placed_at), order_id, cart, claimed, &terms, |_| Ok(bill))?.priced;
    steps::record_import(program, order_id, cart, &priced)?;
    let after = details! { "placed_at": placed_at.to_string(), "discounts": priced.applications.len() };
    audit::record(program, "import_order", About::Name(order_id), NOTHING, after)?;
    Ok(priced)
}

fn check_request(program: &Program, order_id: &Id, cart: &Cart, placed_at: Timestamp) -> Result<()> {
    quote::warn_of_misplaced_options(cart);
    placed_at.to_utc().map_err(|error| error.at("placed_at is out of range:"))?;
    if placed_at > program.now() {
        return Err(Error::invalid("placed_at must not be in the future"));
    }
    if cart.redeem_points.0 > 0 {
        return Err(Error::invalid("cart redeem_points cannot be imported, since an import moves no points")
            .hint("Give what the points paid as a discount."));
    }
    steps::require_lines(order_id, cart)
}

/// A code of the cart for which no discount was given has the reason `imported`.
fn priced_with(program: &Program, cart: &Cart, discounts: &ImportedDiscounts) -> Result<PricedCart> {
    let reason = |code| Ok((!discounts.have_code(program, code)?).then(|| "imported".to_owned()));
    let reasons: Vec<_> = cart.codes.iter().map(reason).collect::<Result<_>>()?;
    let priced =
        PricedCart::new(cart, cart.currency.unwrap_or(program.currency()), discounts.pricing(), Vec::new());
    Ok(PricedCart { codes: CodeResult::all_of(cart, reasons.into_iter()), ..priced })
}

fn repeat(
    program: &Program,
    order_id: &Id,
    order: &Order,
    cart: &Cart,
    placed_at: Timestamp,
    asked: &PricedCart,
) -> Result<PricedCart> {
    // A rule may have a later version by now, so its id is not compared.
    let is_same = |(first, again): (&Application, &Application)| {
        (&first.rule_name, &first.code, first.discount_amount, first.line_discounts.by_line())
            == (&again.rule_name, &again.code, again.discount_amount, again.line_discounts.by_line())
    };
    let first = look_up::replay(program, Revision::first(order_id), order, Some(cart))?.filter(|first| {
        order.is_imported
            && order.placed_at == placed_at
            && first.applications.len() == asked.applications.len()
            && first.applications.iter().zip(&asked.applications).all(is_same)
    });
    first.ok_or_else(|| {
        Error::conflict(format!("order {order_id} exists already, and was not imported with these arguments"))
            .hint("Give each order an id of its own. loyalty.get_order shows the first.")
    })
}
