//! Reads the order that one of the shop's rows describes, and makes the call that the trigger is for.

use super::options::{OnRepeat, TriggerAction, TriggerOptions};
use crate::checkout::calls::confirm::{self, IfLapsed};
use crate::checkout::calls::order_id::{self, IdOwner};
use crate::checkout::calls::{place, refund, release, reserve};
use crate::checkout::priced_cart::PricedCart;
use crate::checkout::refund::request::RefundRequest;
use crate::checkout::store::orders;
use crate::document::{Id, JsonBuf, check_size};
use crate::error::{Error, Result, quoted};
use crate::money::Cents;
use crate::pg::{Composite, Db};
use crate::pricing::cart::Cart;
use crate::program::Program;
use crate::time::Interval;

/// The key of the refund with which the trigger cancels an order.
const CANCELLATION_KEY: &str = "trigger";

/// In order: the text of each id column, the cart, the expected total, and the program's name.
type RowValues = (Vec<Option<String>>, Option<JsonBuf>, Option<JsonBuf>, Option<String>);

pub struct RowOrder {
    pub order_id: Id<'static>,
    /// `None` if the trigger has no `program_column`.
    pub program: Option<Id<'static>>,
    pub cart: Option<JsonBuf>,
    pub expected_total: Option<Cents>,
}

impl RowOrder {
    /// `statement` is from `ShopTable::read_statement`.
    pub fn read(db: &Db, statement: String, row: &Composite, options: &TriggerOptions) -> Result<Self> {
        let (id_texts, cart, expected_total, program): RowValues =
            db.run_as_caller(statement, row, ())?.pop().unwrap_or_default();
        let program = options.program_column()?.map(|column| program_in(column, program)).transpose()?;
        let order_id = options.order_id.order_id(options.prefix, id_texts)?;
        let expected_total = options.expected_total_column().zip(expected_total).map(|(column, total)| {
            let error_place = format!("the expected total in column {}", quoted(column));
            options.scale().to_cents(total.as_json(), &error_place)
        });
        Ok(Self { order_id, program, cart, expected_total: expected_total.transpose()? })
    }

    /// Gives the amounts, unless the action is one that ends the order or its reservation.
    pub fn carry_out(
        &self,
        program: &Program,
        action: TriggerAction,
        ttl: Interval,
        on_repeat: OnRepeat,
    ) -> Result<Option<PricedCart>> {
        let (order_id, total) = (&self.order_id, self.expected_total);
        let unless_repeat = |call: &dyn Fn() -> Result<PricedCart>| {
            self.check_repeat(program, on_repeat)?;
            let priced = call()?;
            // The call may have waited for another transaction that was placing the order.
            if priced.replayed {
                self.check_repeat(program, on_repeat)?;
            }
            Ok(Some(priced))
        };
        match action {
            TriggerAction::Place => unless_repeat(&|| place::place(program, order_id, &self.cart()?, total)),
            TriggerAction::Reserve => {
                unless_repeat(&|| reserve::reserve(program, order_id, &self.cart()?, total, ttl))
            }
            TriggerAction::Confirm => {
                unless_repeat(&|| confirm::confirm(program, order_id, total, IfLapsed::TakeAgain))
            }
            TriggerAction::Release => release::release(program, order_id).map(|_| None),
            TriggerAction::Cancel => self.cancel(program).map(|()| None),
        }
    }

    /// Ends whatever has the id. The id stays locked, so a reservation cannot become an order in between.
    fn cancel(&self, program: &Program) -> Result<()> {
        match order_id::lock_owner(program, &self.order_id)? {
            None => Ok(()),
            Some(IdOwner::Reservation(_)) => release::release(program, &self.order_id).map(drop),
            Some(IdOwner::Order(_)) => {
                refund::refund(program, &self.order_id, &Id::new(CANCELLATION_KEY)?, &RefundRequest::Cancel)
                    .map(drop)
            }
        }
    }

    fn cart(&self) -> Result<Cart<'_>> {
        let Some(cart) = self.cart.as_ref().map(JsonBuf::as_json) else {
            return Err(Error::null(format!("the cart of order {} must not be NULL", self.order_id)));
        };
        check_size(cart.bytes().len()).and_then(|()| cart.check_depth()).map_err(|error| error.at("cart"))?;
        Cart::parse(cart)
    }

    fn check_repeat(&self, program: &Program, on_repeat: OnRepeat) -> Result<()> {
        if on_repeat == OnRepeat::Error && orders::find(program, &self.order_id)?.is_some() {
            return Err(Error::conflict(format!("order {} has already been placed", self.order_id))
                .hint("If another table numbers its rows alike, give this table's trigger a prefix."));
        }
        Ok(())
    }
}

fn program_in(column: &str, text: Option<String>) -> Result<Id<'static>> {
    text.ok_or_else(|| Error::null("must not be NULL"))
        .and_then(Id::new)
        .map_err(|error| error.at(format!("the program in column {}", quoted(column))))
}
