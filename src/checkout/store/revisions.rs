//! The queries that replace an order's revision, and that read the revisions which were replaced.

use crate::checkout::order::{Earning, OrderAmounts, PricingTerms, Revision};
use crate::checkout::priced_cart::PricedCart;
use crate::checkout::store::orders::amount_columns;
use crate::document::JsonBuf;
use crate::error::{Error, Result};
use crate::pg::row::Joined;
use crate::pg::sql;
use crate::program::Program;
use crate::time::Timestamp;

/// What held when the order was first priced. `None` for an order that 0.1.0 placed.
pub fn pricing_terms(program: &Program, order_id: &str) -> Result<Option<PricingTerms>> {
    let query = sql!(
        "SELECT coalesce(priced_at, placed_at), last_rule_id, settings_version, member_status FROM loyalty._orders
         WHERE program = $1 AND order_id = $2 AND settings_version IS NOT NULL"
    );
    let row: Option<(Timestamp, _, _, _)> = program.db.read_one(query, (program.name(), order_id))?;
    Ok(row.map(|(priced_at, last_rule_id, settings_version, status)| PricingTerms {
        priced_at,
        last_rule_id,
        settings_version,
        status,
    }))
}

/// The id and the time of each order of the member's that has no stored terms, and can still be amended.
pub fn orders_without_terms(program: &Program, member: &str) -> Result<Vec<(String, Timestamp)>> {
    let query = sql!(
        "SELECT order_id, placed_at FROM loyalty._orders
         WHERE program = $1 AND member = $2 AND settings_version IS NULL AND NOT is_cancelled"
    );
    program.db.read(query, (program.name(), member))
}

/// Stores the terms of an order that was priced when it was placed.
pub fn set_pricing_terms(program: &Program, order_id: &str, terms: &PricingTerms) -> Result<()> {
    let query = sql!(
        "UPDATE loyalty._orders SET last_rule_id = $3, settings_version = $4, member_status = $5
         WHERE program = $1 AND order_id = $2"
    );
    let parameters = (program.name(), order_id, terms.last_rule_id, terms.settings_version, &terms.status);
    program.db.write(query, parameters).map(drop)
}

/// Makes `next` the revision of a locked order, and keeps the amounts of the revision before it.
pub fn replace(
    program: &Program,
    next: Revision,
    attributes: Option<JsonBuf>,
    priced: &PricedCart,
    earning: Option<&Earning>,
) -> Result<()> {
    let query = sql!(
        "INSERT INTO loyalty._past_revisions (
             program, order_id, revision, currency, discount_cents, shipping_discount_cents, total_cents,
             points_redeemed, points_cents, points_earned, line_discounts, line_points_cents, code_reasons)
         SELECT program, order_id, revision, currency, discount_cents, shipping_discount_cents, total_cents,
                points_redeemed, points_cents, points_earned, line_discounts, line_points_cents, code_reasons
         FROM loyalty._orders WHERE program = $1 AND order_id = $2"
    );
    program.db.write(query, (program.name(), next.order_id))?;

    let query = sql!(
        "UPDATE loyalty._orders
         SET (revision, attributes, earn_terms, line_earning_cents, currency, subtotal_cents, shipping_cents,
              discount_cents, shipping_discount_cents, total_cents, points_redeemed, points_cents, points_earned,
              line_discounts, line_points_cents, code_reasons)
             = ($3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18)
         WHERE program = $1 AND order_id = $2"
    );
    let order = (program.name(), next.order_id, next.number, attributes);
    program.db.write(query, Joined(order, amount_columns(priced, earning)?)).map(drop)
}

/// The amounts of a revision that an amendment has replaced.
pub fn past_amounts(program: &Program, revision: Revision) -> Result<OrderAmounts> {
    let query = sql!(
        "SELECT currency, discount_cents, shipping_discount_cents, total_cents, points_redeemed, points_cents,
                points_earned, line_discounts, line_points_cents, code_reasons
         FROM loyalty._past_revisions WHERE program = $1 AND order_id = $2 AND revision = $3"
    );
    let amounts = program.db.read_one(query, (program.name(), revision.order_id, revision.number))?;
    amounts.ok_or_else(|| Error::damaged("an order's revision is missing"))
}
