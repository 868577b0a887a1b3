//! What a caller asks to have refunded.

use serde::Deserialize;

use crate::checkout::movement::RefundKind;
use crate::document::{Id, Json, Ranged, decode};
use crate::error::{Error, Result};
use crate::money::Cents;
use crate::pricing::cart::{Cart, MAX_LINES};

/// The request as the caller wrote it.
pub enum RefundRequest<'a> {
    Return { lines: Vec<RequestedLine<'a>>, options: RefundOptions },
    Cancel,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RequestedLine<'a> {
    #[serde(borrow)]
    line_id: Id<'a>,
    quantity: Option<Ranged<1>>,
    amount_cents: Option<Ranged<1>>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RefundOptions {
    reprice: bool,
    keep_shipping: bool,
    amount_cents: Ranged<0>,
    shipping_cents: Ranged<0>,
}

/// The request in the order's own order of lines. A repeat is compared with this, so it may list its lines in any
/// order.
#[derive(Default, PartialEq, Eq)]
pub struct ResolvedRequest {
    pub kind: RefundKind,
    pub is_repriced: bool,
    pub keeps_shipping: bool,
    /// The allowance for each line. `None` if no line asks for one.
    pub line_allowances: Option<Vec<Cents>>,
    /// An allowance to share over all the lines.
    pub shared_allowance: Cents,
    pub shipping_allowance: Cents,
}

impl ResolvedRequest {
    pub fn has_allowances(&self) -> bool {
        self.line_allowances.is_some() || self.shared_allowance > 0 || self.shipping_allowance > 0
    }
}

impl<'a> RefundRequest<'a> {
    pub fn parse_return(lines: Json<'a>, options: Json) -> Result<Self> {
        let options: RefundOptions = decode(options, "options")?;
        let lines: Vec<RequestedLine> = decode(lines, "lines")?;
        if lines.len() > MAX_LINES {
            return Err(Error::too_large(format!(
                "lines has {} elements, more than {MAX_LINES}",
                lines.len()
            )));
        }
        if lines.is_empty() && options.amount_cents.0 == 0 && options.shipping_cents.0 == 0 {
            return Err(Error::invalid("lines must not be empty, unless an option names an amount")
                .hint("cancel_order returns all that is left."));
        }
        for (list_index, line) in lines.iter().enumerate() {
            let problem = match (line.quantity, line.amount_cents) {
                (None, None) => ".quantity is required, or amount_cents in its place",
                (Some(_), Some(_)) => " must have either quantity or amount_cents, and has both",
                _ => continue,
            };
            return Err(Error::invalid(format!("lines[{list_index}]{problem}"))
                .hint("To return units of a line and also give an amount on it, list the line twice."));
        }
        Ok(Self::Return { lines, options })
    }

    /// `cart` is that of the order `order_id`.
    pub fn resolve(&self, order_id: &Id, cart: &Cart) -> Result<ResolvedRequest> {
        let Self::Return { lines, options } = self else { return Ok(ResolvedRequest::default()) };
        let indexes = cart.line_indexes()?;
        let (mut quantities, mut allowances) = (vec![0; cart.lines.len()], vec![0; cart.lines.len()]);
        for (list_index, line) in lines.iter().enumerate() {
            let problem = |problem: &str| {
                Error::invalid(format!("lines[{list_index}].line_id {} {problem}", line.line_id))
            };
            let (by_line, asked) = match line.quantity {
                Some(quantity) => (&mut quantities, quantity.0),
                None => (&mut allowances, line.amount_cents.map_or(0, |cents| cents.0)),
            };
            match indexes.get(line.line_id.as_ref()).and_then(|&index| by_line.get_mut(index)) {
                Some(unset @ 0) => *unset = asked,
                Some(_) => return Err(problem("is given twice")),
                None => {
                    return Err(problem(&format!("is not a line of order {order_id}"))
                        .hint("A line that was placed with no line_id has its position, counted from 1."));
                }
            }
        }
        Ok(ResolvedRequest {
            kind: RefundKind::Return(quantities),
            is_repriced: options.reprice,
            keeps_shipping: options.keep_shipping,
            line_allowances: allowances.iter().any(|&cents| cents > 0).then_some(allowances),
            shared_allowance: options.amount_cents.0,
            shipping_allowance: options.shipping_cents.0,
        })
    }
}
