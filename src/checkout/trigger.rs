//! `order_trigger`: places each row of a shop's own table as an order.
//!
//! The shop's cart function and the UPDATE of its row run as the role that the trigger fires under.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::order;
use super::priced::PricedCart;
use crate::document::{Id, JsonBuf, check_size, decode, encode};
use crate::error::{Error, Result, quoted};
use crate::money::Cents;
use crate::pg::{Composite, Db, NewRow, Role, Trigger, export, quote_name, sql};
use crate::pricing::cart::Cart;
use crate::program::{DEFAULT, Program};

export!(order_trigger);

/// The row `$1` with the values of the object `$2`.
const FILLED: &str = "pg_catalog.jsonb_populate_record($1, $2)";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Options<'a> {
    order_id: &'a str,
    cart: Option<&'a str>,
    cart_function: Option<&'a str>,
    expected_total: Option<&'a str>,
    #[serde(default)]
    set: BTreeMap<&'a str, Option<Field>>,
    program: Option<Id<'a>>,
}

/// Of `priced_cart`.
#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Field {
    Currency,
    SubtotalCents,
    ShippingCents,
    DiscountCents,
    TotalCents,
    LineDiscounts,
    ShippingDiscountCents,
    Applications,
    Codes,
    PointsRedeemed,
    PointsCents,
    LinePointsCents,
    PointsEarned,
    Replayed,
}

impl Field {
    fn of(self, priced: &PricedCart) -> Result<JsonBuf> {
        match self {
            Self::Currency => encode(&priced.currency),
            Self::SubtotalCents => encode(&priced.subtotal_cents),
            Self::ShippingCents => encode(&priced.shipping_cents),
            Self::DiscountCents => encode(&priced.discount_cents),
            Self::TotalCents => encode(&priced.total_cents),
            Self::LineDiscounts => encode(&priced.line_discounts),
            Self::ShippingDiscountCents => encode(&priced.shipping_discount_cents),
            Self::Applications => encode(&priced.applications),
            Self::Codes => encode(&priced.codes),
            Self::PointsRedeemed => encode(&priced.points_redeemed),
            Self::PointsCents => encode(&priced.points_cents),
            Self::LinePointsCents => encode(&priced.line_points_cents),
            Self::PointsEarned => encode(&priced.points_earned),
            Self::Replayed => encode(&priced.replayed),
        }
    }
}

fn order_trigger(db: &Db) -> Result<NewRow> {
    let trigger = db.trigger()?;
    // PostgreSQL checks the right to a trigger's function only when the trigger is made.
    if !db.caller_is(Role::App) {
        return Err(Error::forbidden(format!("role {} may not place orders", quoted(&db.caller_name())))
            .hint("The role that the trigger fires under needs loyalty_app."));
    }
    let place = format!("the argument of trigger {}", quoted(&trigger.name));
    let [argument] = trigger.arguments.as_slice() else {
        return Err(Error::invalid(format!(
            "{place} must be one JSON object, found {}",
            trigger.arguments.len()
        )));
    };
    let document = db.parse_json(argument).map_err(|error| error.at(&place))?;
    let options: Options = decode(document.as_json(), &place)?;
    let table = Table::of(db, &trigger)?;
    let read = table.read_statement(db, &options).map_err(|error| error.at(&place))?;
    let write = table.write_back(&options).map_err(|error| error.at(&place))?;

    let (order_id, cart, expected_total): (Option<String>, Option<JsonBuf>, Option<Cents>) =
        db.run_as_caller(read, &trigger.row, ())?.pop().unwrap_or_default();
    let order_id = order_id.ok_or_else(|| Error::null("must not be NULL")).and_then(Id::new);
    let order_id =
        order_id.map_err(|error| error.at(format!("the order id in column {}", quoted(options.order_id))))?;
    let cart = cart.ok_or_else(|| Error::null(format!("the cart of order {order_id} must not be NULL")))?;
    let cart = cart.as_json();
    check_size(cart.bytes().len()).and_then(|()| cart.check_depth()).map_err(|error| error.at("cart"))?;

    let program = Program::open(db, options.program.as_deref().unwrap_or(DEFAULT))?;
    let priced = order::place(&program, &order_id, &Cart::parse(cart)?, expected_total)?;
    let Some(write) = write else { return Ok(NewRow(trigger.row)) };
    let values = options.columns_to_set().map(|(column, field)| Ok((column, field.of(&priced)?)));
    let values = encode(&values.collect::<Result<BTreeMap<_, _>>>()?)?;
    if trigger.is_before {
        return only_row(db.run_as_caller(format!("SELECT {FILLED}"), &trigger.row, (values,))?, &order_id);
    }
    // A repeat on UPDATE may come of this trigger's own, which must not set off another.
    let is_only_if_blank = trigger.is_update && priced.replayed;
    let updated = db.run_as_caller(write.statement(is_only_if_blank), &trigger.row, (values,))?;
    if is_only_if_blank && updated.is_empty() {
        Ok(NewRow(trigger.row))
    } else {
        only_row(updated, &order_id)
    }
}

fn only_row(mut updated: Vec<Composite>, order_id: &Id) -> Result<NewRow> {
    match (updated.pop(), updated.is_empty()) {
        (Some(row), true) => Ok(NewRow(row)),
        (Some(_), false) => {
            Err(Error::refused("row_not_unique", format!("several rows have order id {order_id}"))
                .hint("Give the table a primary key, so that only the order's own row gets its amounts."))
        }
        (None, _) => Err(Error::refused(
            "row_not_found",
            format!("the row of order {order_id} cannot be updated with its amounts"),
        )
        .hint("It was deleted, its key was changed, or row security hides it.")),
    }
}

impl Options<'_> {
    fn columns_to_set(&self) -> impl Iterator<Item = (&str, Field)> {
        self.set.iter().filter_map(|(&column, &field)| Some((column, field?)))
    }
}

struct Table {
    /// Quoted. Of a partition it is the root's, which is where the shop's grants are.
    name: String,
    columns: Vec<String>,
    /// Tenants that share the table may each have an order with the same id.
    primary_key: Vec<String>,
}

impl Table {
    fn of(db: &Db, trigger: &Trigger) -> Result<Self> {
        let query = sql!(
            "SELECT coalesce(pg_partition_root($1), $1)::regclass::text,
                    ARRAY(SELECT attname::text FROM pg_attribute WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped),
                    ARRAY(SELECT attname::text FROM pg_constraint JOIN pg_attribute ON attrelid = $1
                          WHERE conrelid = $1 AND contype = 'p' AND attnum = ANY (conkey))"
        );
        let (name, columns, primary_key) = db.read_one(query, (trigger.table,))?.unwrap_or_default();
        Ok(Self { name, columns, primary_key })
    }

    /// Quoted.
    fn column(&self, key: &str, name: &str) -> Result<String> {
        self.columns.iter().find(|column| *column == name).map(|column| quote_name(column)).ok_or_else(|| {
            Error::invalid(format!("{key} names {}, which is not a column of {}", quoted(name), self.name))
        })
    }

    /// Gives the id, the cart and the expected total of the row `$1`.
    fn read_statement(&self, db: &Db, options: &Options) -> Result<String> {
        let cart = match (options.cart, options.cart_function) {
            (Some(column), None) => format!("($1).{}", self.column("cart", column)?),
            (None, Some(function)) => format!("{}($1)", function_name(db, function)?),
            _ => return Err(Error::invalid("must have either cart, a column, or cart_function")),
        };
        let expected_total = match options.expected_total {
            Some(column) => format!("($1).{}", self.column("expected_total", column)?),
            None => "NULL".to_owned(),
        };
        let id = self.column("order_id", options.order_id)?;
        Ok(format!(
            "SELECT ($1).{id}::pg_catalog.text, {cart}::pg_catalog.jsonb, {expected_total}::pg_catalog.int8"
        ))
    }

    /// `None` if there is nothing to set.
    fn write_back(&self, options: &Options) -> Result<Option<WriteBack<'_>>> {
        let columns = options.columns_to_set().map(|(column, _)| self.column("set", column));
        let columns = columns.collect::<Result<Vec<_>>>()?.join(", ");
        let rest_of_key =
            self.primary_key.iter().map(String::as_str).filter(|&name| name != options.order_id);
        let key = rest_of_key.chain([options.order_id]).map(quote_name);
        let is_this_row =
            Vec::from_iter(key.map(|name| format!("{name} OPERATOR(pg_catalog.=) ($1).{name}")));
        Ok((!columns.is_empty()).then(|| WriteBack {
            table: &self.name,
            columns,
            is_this_row: is_this_row.join(" AND "),
        }))
    }
}

/// The parts of the UPDATE that stores the `FILLED` row.
struct WriteBack<'a> {
    table: &'a str,
    columns: String,
    is_this_row: String,
}

impl WriteBack<'_> {
    fn statement(&self, is_only_if_blank: bool) -> String {
        let Self { table, columns, is_this_row } = self;
        let is_blank = if is_only_if_blank { format!("AND ROW({columns}) IS NULL") } else { String::new() };
        format!(
            "UPDATE {table} SET ({columns}) = (SELECT {columns} FROM {FILLED})
             WHERE {is_this_row} {is_blank} RETURNING $1"
        )
    }
}

fn function_name(db: &Db, written: &str) -> Result<String> {
    let parts: Option<Vec<String>> = db.read_one(sql!("SELECT parse_ident($1)"), (written,))?;
    match parts.as_deref() {
        Some([schema, name]) => Ok(format!("{}.{}", quote_name(schema), quote_name(name))),
        _ => Err(Error::invalid(format!(
            "cart_function must be a name with its schema, found {}",
            quoted(written)
        ))),
    }
}
