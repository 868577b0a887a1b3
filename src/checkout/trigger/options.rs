//! The trigger's argument: what to do with a row, which of the table's columns make the order, and which get its
//! amounts.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::fields::PricedField;
use super::order_id::IdColumns;
use super::scale::Scale;
use crate::document::Id;
use crate::error::{Error, Result};
use crate::pg::Db;
use crate::program::DEFAULT;
use crate::time::Interval;

/// The default of `reserve_order`: 30 minutes.
const DEFAULT_TTL: Interval = Interval { months: 0, days: 0, micros: 30 * 60 * 1_000_000 };

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TriggerOptions<'a> {
    #[serde(default)]
    pub action: TriggerAction,
    ttl: Option<&'a str>,
    #[serde(borrow)]
    pub order_id: IdColumns<'a>,
    #[serde(default)]
    pub prefix: &'a str,
    /// The name of a column, as is `expected_total`.
    cart: Option<&'a str>,
    cart_function: Option<&'a str>,
    expected_total: Option<&'a str>,
    /// The field to write into each column. A column whose field is null is left alone.
    #[serde(default)]
    set: BTreeMap<&'a str, Option<PricedField>>,
    scale: Option<Scale>,
    #[serde(default)]
    pub on_repeat: OnRepeat,
    program: Option<Id<'a>>,
    program_column: Option<&'a str>,
}

/// What the trigger does with a row. An action ignores the keys that it has no use for, so that a table's triggers
/// can share one argument but for `action`.
#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TriggerAction {
    #[default]
    Place,
    Reserve,
    Confirm,
    Release,
    Cancel,
}

impl TriggerAction {
    fn needs_cart(self) -> bool {
        matches!(self, Self::Place | Self::Reserve)
    }

    fn gives_amounts(self) -> bool {
        matches!(self, Self::Place | Self::Reserve | Self::Confirm)
    }
}

/// What becomes of a row that is inserted under the id of an order.
#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OnRepeat {
    #[default]
    Replay,
    Error,
}

pub enum CartSource<'a> {
    Column(&'a str),
    Function(&'a str),
}

impl TriggerOptions<'_> {
    /// `None` if the action needs no cart.
    pub fn cart_source(&self) -> Result<Option<CartSource<'_>>> {
        match (self.cart, self.cart_function) {
            _ if !self.action.needs_cart() => Ok(None),
            (Some(column), None) => Ok(Some(CartSource::Column(column))),
            (None, Some(function)) => Ok(Some(CartSource::Function(function))),
            _ => Err(Error::invalid("must have either cart, a column, or cart_function")),
        }
    }

    pub fn ttl(&self, db: &Db) -> Result<Interval> {
        match self.ttl {
            None => Ok(DEFAULT_TTL),
            // To ignore this key would be to place orders that have not been paid for.
            Some(_) if self.action == TriggerAction::Place => {
                Err(Error::invalid("has a ttl, but its action is place").hint(r#"Add "action": "reserve"."#))
            }
            Some(text) => db.parse_interval(text).map_err(|error| error.at("ttl")),
        }
    }

    pub fn expected_total_column(&self) -> Option<&str> {
        self.expected_total.filter(|_| self.action.gives_amounts())
    }

    pub fn program_column(&self) -> Result<Option<&str>> {
        match (&self.program, self.program_column) {
            (Some(_), Some(_)) => Err(Error::invalid("must not have both program and program_column")),
            (_, column) => Ok(column),
        }
    }

    /// The program of every row, where there is no `program_column`.
    pub fn program(&self) -> &str {
        self.program.as_deref().unwrap_or(DEFAULT)
    }

    pub fn scale(&self) -> Scale {
        self.scale.unwrap_or_default()
    }

    pub fn columns_to_set(&self) -> impl Iterator<Item = (&str, PricedField)> {
        let set = self.set.iter().filter(|_| self.action.gives_amounts());
        set.filter_map(|(&column, &field)| Some((column, field?)))
    }

    /// The columns that are taken to hold cents only because no scale is given.
    pub fn columns_assumed_in_cents(&self) -> impl Iterator<Item = &str> {
        let money_to_set = self.columns_to_set().filter(|(_, field)| field.is_money());
        money_to_set
            .map(|(column, _)| column)
            .chain(self.expected_total_column())
            .filter(|_| self.scale.is_none())
    }
}
