//! The trigger function, and the part of it that a cluster runs on the program's node.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::options::{OnRepeat, TriggerOptions};
use super::row_order::RowOrder;
use super::store;
use super::table::ShopTable;
use super::write_back::{RoundingCheck, WhenToWrite, WriteBack};
use crate::checkout::priced_cart::PricedCart;
use crate::document::{Id, Json, JsonBuf, decode, encode};
use crate::error::{Error, Result, quoted};
use crate::money::Cents;
use crate::pg::{Composite, Db, NewRow, Role, Trigger, export};
use crate::program::Program;
use crate::time::Interval;

export!(order_trigger, row_order);

/// What placing, reserving or confirming gives to write into the shop's row.
#[derive(Serialize, Deserialize)]
struct RowResult {
    replayed: bool,
    /// A JSON object with the value for each column to set.
    values: JsonBuf,
}

fn order_trigger(db: &Db) -> Result<NewRow> {
    let trigger = db.trigger()?;
    // PostgreSQL checks the right to a trigger's function only when the trigger is made.
    if !db.caller_is(Role::App) {
        return Err(Error::forbidden(format!("role {} may not place orders", quoted(&db.caller_name())))
            .hint("The role that the trigger fires under needs loyalty_app."));
    }
    let error_place = format!("the argument of trigger {}", quoted(&trigger.name));
    let argument = only_argument(db, &trigger).map_err(|error| error.at(&error_place))?;
    let options: TriggerOptions = decode(argument.as_json(), &error_place)?;
    let ttl = options.ttl(db).map_err(|error| error.at(&error_place))?;
    let table = ShopTable::of(db, &trigger)?;
    let read_statement = table.read_statement(db, &options).map_err(|error| error.at(&error_place))?;
    let write_back = table.write_back(&options).map_err(|error| error.at(&error_place))?;
    table.warn_of_missing_scale(&options);

    let row_order = RowOrder::read(db, read_statement, &trigger.row, &options)?;
    let program = row_order.program.as_deref().unwrap_or(options.program());
    let outcome = if db.is_program_here(program)? {
        carry_out(&Program::open(db, program)?, &row_order, &options, ttl, trigger.is_update)?
    } else {
        carry_out_elsewhere(db, program, &row_order, &argument, &trigger)?
    };
    let Some((RowResult { replayed, values }, write_back)) = outcome.zip(write_back) else {
        return Ok(NewRow(trigger.row));
    };
    refuse_rounding(db, &write_back, &trigger.row, &values, &row_order.order_id)?;
    // This trigger's own UPDATE can fire the trigger again. That repeat must not update the row once more.
    let when = if trigger.is_update && replayed { WhenToWrite::IfBlank } else { WhenToWrite::Always };
    store_values(db, &write_back, trigger, &values, &row_order.order_id, when).map(NewRow)
}

fn carry_out(
    program: &Program,
    row_order: &RowOrder,
    options: &TriggerOptions,
    ttl: Interval,
    is_update: bool,
) -> Result<Option<RowResult>> {
    let on_repeat = if is_update { OnRepeat::Replay } else { options.on_repeat };
    let Some(priced) = row_order.carry_out(program, options.action, ttl, on_repeat)? else { return Ok(None) };
    Ok(Some(RowResult { replayed: priced.replayed, values: values_to_set(program.db, options, &priced)? }))
}

/// A trigger fires where its row is, but a call of a SQL function is sent to the node of its program.
fn carry_out_elsewhere(
    db: &Db,
    program: &str,
    row_order: &RowOrder,
    argument: &JsonBuf,
    trigger: &Trigger,
) -> Result<Option<RowResult>> {
    let RowOrder { order_id, cart, expected_total, .. } = row_order;
    let arguments = (argument, &**order_id, trigger.is_update, cart, expected_total, program);
    let outcome = store::call_row_order(db, &trigger.row, arguments)?;
    outcome.map(|outcome| decode(outcome.as_json(), "the order's amounts")).transpose()
}

/// The other end of `carry_out_elsewhere`.
fn row_order(
    db: &Db,
    argument: Json,
    order_id: Id,
    is_update: bool,
    cart: Option<Json>,
    expected_total: Option<Cents>,
    program: Id,
) -> Result<Option<JsonBuf>> {
    db.require_writable();
    let options: TriggerOptions = decode(argument, "argument")?;
    let ttl = options.ttl(db).map_err(|error| error.at("argument"))?;
    let order_id = order_id.into_owned();
    let row_order = RowOrder { order_id, program: None, cart: cart.map(Json::to_buf), expected_total };
    let outcome = carry_out(&Program::open(db, program)?, &row_order, &options, ttl, is_update)?;
    outcome.map(|outcome| encode(&outcome)).transpose()
}

fn only_argument(db: &Db, trigger: &Trigger) -> Result<JsonBuf> {
    match trigger.arguments.as_slice() {
        [argument] => db.parse_json(argument),
        others => Err(Error::invalid(format!("must be one JSON object, found {}", others.len()))),
    }
}

fn values_to_set(db: &Db, options: &TriggerOptions, priced: &PricedCart) -> Result<JsonBuf> {
    let mut values = BTreeMap::new();
    for (column, field) in options.columns_to_set() {
        values.insert(column, field.value_in(db, priced, options.scale())?);
    }
    encode(&values)
}

/// Fails if a column's type would round the amount that is to be stored in the column.
fn refuse_rounding(
    db: &Db,
    write_back: &WriteBack,
    row: &Composite,
    values: &JsonBuf,
    order_id: &Id,
) -> Result<()> {
    for RoundingCheck { column, scale, statement } in write_back.rounding_checks() {
        if db.run_as_caller(statement, row, (values, column))?.pop() == Some(Some(true)) {
            let column = quoted(column);
            let exact_type = if scale.has_decimals() { "numeric" } else { "bigint" };
            return Err(Error::overflow(format!(
                "column {column} would round an amount of order {order_id}"
            ))
            .hint(format!("Make it a {exact_type}.")));
        }
    }
    Ok(())
}

/// Writes the order's amounts, and returns the row that the trigger is to return.
fn store_values(
    db: &Db,
    write_back: &WriteBack,
    trigger: Trigger,
    values: &JsonBuf,
    order_id: &Id,
    when: WhenToWrite,
) -> Result<Composite> {
    let mut rows = db.run_as_caller(write_back.statement(when), &trigger.row, (values,))?;
    match (rows.pop(), rows.is_empty()) {
        (Some(row), true) => Ok(row),
        (Some(_), false) => {
            Err(Error::refused("row_not_unique", format!("several rows have order id {order_id}"))
                .hint("Give the table a primary key, so that only the order's own row gets its amounts."))
        }
        (None, _) if when == WhenToWrite::IfBlank => Ok(trigger.row),
        (None, _) => Err(Error::refused(
            "row_not_found",
            format!("the row of order {order_id} cannot be updated with its amounts"),
        )
        .hint("It was deleted, its key was changed, or row security hides it.")),
    }
}
