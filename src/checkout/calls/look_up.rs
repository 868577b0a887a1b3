//! Reads a stored order back as the result that placing it gave.

use std::borrow::Cow;

use crate::checkout::order::{Order, OrderAmounts, Revision};
use crate::checkout::priced_cart::{Application, LineDiscounts, PricedCart};
use crate::checkout::store::{carts, orders, revisions};
use crate::document::{Currency, Id};
use crate::error::Result;
use crate::pg::check_interrupts;
use crate::points::succession;
use crate::pricing::cart::Cart;
use crate::pricing::code::Code;
use crate::pricing::identifiers;
use crate::pricing::store::applications::{self, StoredApplication};
use crate::pricing::store::codes;
use crate::program::Program;

pub fn find_priced_order(program: &Program, order_id: &str) -> Result<Option<PricedCart>> {
    let Some(order) = orders::find(program, order_id)? else { return Ok(None) };
    latest_result(program, order_id, &order, &order.cart()?).map(Some)
}

/// The result of the order's latest revision. `cart` is the order's own.
pub fn latest_result(program: &Program, order_id: &str, order: &Order, cart: &Cart) -> Result<PricedCart> {
    read_result(program, Revision { order_id, number: order.revision }, &order.amounts, cart)
}

/// The result that made `revision`, as the answer to a repeat. `None` if the call has a `cart`, and that revision has
/// another.
pub fn replay(
    program: &Program,
    revision: Revision,
    order: &Order,
    cart: Option<&Cart>,
) -> Result<Option<PricedCart>> {
    let past;
    let (document, amounts) = if revision.number == order.revision {
        (&order.cart_document, &order.amounts)
    } else {
        past = (carts::read(program, revision)?, revisions::past_amounts(program, revision)?);
        (&past.0, &past.1)
    };
    let first_cart = Cart::parse_stored(document.as_json())?;
    let cart = cart.unwrap_or(&first_cart);
    let Some(first_indexes) = repeated_lines(program, cart, &first_cart, amounts.currency)? else {
        return Ok(None);
    };
    let mut priced = read_result(program, revision, amounts, &first_cart)?;
    priced.replayed = true;
    priced.rearrange_lines(&first_indexes, check_interrupts);
    Ok(Some(priced))
}

/// If `cart` repeats `first`, which was priced in `currency`, gives the index in `first` of each of `cart`'s lines.
pub fn repeated_lines(
    program: &Program,
    cart: &Cart,
    first: &Cart,
    currency: Currency,
) -> Result<Option<Vec<usize>>> {
    if !identifiers::are_same(program, cart, first)? {
        return Ok(None);
    }
    under_present_id(program, cart, first.member.as_deref())?.repeats(first, currency, program.currency())
}

/// The cart with `orders_member` in place of its own, if its own has been merged into that member.
pub fn under_present_id<'c, 'a>(
    program: &Program,
    cart: &'c Cart<'a>,
    orders_member: Option<&str>,
) -> Result<Cow<'c, Cart<'a>>> {
    if let Some((named, present)) = cart.member.as_deref().zip(orders_member)
        && named != present
        && succession::present_id(program, named)? == present
    {
        return Ok(Cow::Owned(Cart { member: Some(Id::new(present.to_owned())?), ..cart.clone() }));
    }
    Ok(Cow::Borrowed(cart))
}

fn read_result(
    program: &Program,
    revision: Revision,
    amounts: &OrderAmounts,
    cart: &Cart,
) -> Result<PricedCart> {
    let line_count = cart.lines.len();
    let application = |StoredApplication { rule_id, rule_name, code, amount, shares }| Application {
        rule_id: Some(rule_id),
        rule_name: rule_name.into(),
        code,
        discount_amount: amount,
        line_discounts: LineDiscounts { line_count, shares },
    };
    let stored = applications::of_order(program, revision.order_id, revision.number, line_count)?;
    Ok(PricedCart { applications: stored.into_iter().map(application).collect(), ..amounts.priced(cart) })
}

pub fn hide_unused_codes(program: &Program, priced: &mut PricedCart) -> Result<()> {
    for text in priced.code_texts() {
        let Some(typed) = text.as_deref() else { continue };
        let code = codes::find_typed(program, &Code::stored(typed))?;
        if !code.map_or(Ok(false), |code| codes::is_used(program, &code.code))? {
            *text = None;
        }
    }
    Ok(())
}
