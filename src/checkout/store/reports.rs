//! The queries behind the reports on orders, and behind `verify`.

use std::ops::Range;

use crate::document::Currency;
use crate::error::Result;
use crate::money::Cents;
use crate::pg::row::Joined;
use crate::pg::{row, sql};
use crate::points::Fault;
use crate::pricing::packed_cart::PackedCart;
use crate::program::Program;
use crate::time::Timestamp;

pub struct PastOrder {
    pub order_id: String,
    pub discount_cents: Cents,
    pub currency: Currency,
    pub cart: PackedCart,
}

/// The earliest order comes first. OFFSET 0 makes PostgreSQL look up each order's cart by its key, so that the cost
/// follows the period, whatever the statistics say.
pub fn each_order_placed(
    program: &Program,
    period: Range<Timestamp>,
    mut each: impl FnMut(PastOrder) -> Result<()>,
) -> Result<()> {
    let query = sql!(
        "SELECT order_id, discount_cents, currency, c.*
         FROM loyalty._orders o, LATERAL (
             SELECT cart, skus, quantities, unit_prices FROM loyalty._carts
             WHERE (program, order_id, revision) = (o.program, o.order_id, o.revision) OFFSET 0) c
         WHERE program = $1 AND placed_at >= $2 AND placed_at < $3 ORDER BY placed_at, order_id"
    );
    program.db.stream(query, (program.name(), period.start, period.end), |row| {
        let Joined((order_id, discount_cents, currency), cart) = row;
        each(PastOrder { order_id, discount_cents, currency, cart })
    })
}

/// A row of `rule_report`.
pub struct RuleFigures {
    pub rule_name: String,
    pub currency: String,
    pub orders: i64,
    pub members: i64,
    pub discount_cents: Cents,
    /// What the rule's orders were paid in money, less their refunds.
    pub revenue_cents: Cents,
}

row!(RuleFigures { rule_name, currency, orders, members, discount_cents, revenue_cents });

pub fn each_rules_figures(
    program: &Program,
    period: Range<Timestamp>,
    each: impl FnMut(RuleFigures) -> Result<()>,
) -> Result<()> {
    let query = sql!(
        "SELECT a.rule_name, o.currency, count(*), count(DISTINCT o.member), sum(a.discount_amount)::bigint,
                sum(o.total_cents - o.refunded_cents)::bigint
         FROM loyalty._orders o, LATERAL (
             SELECT rule_name, sum(discount_amount) AS discount_amount FROM loyalty._all_applications
             WHERE (program, order_id) = (o.program, o.order_id) AND reversed_at IS NULL GROUP BY rule_name) a
         WHERE program = $1 AND o.placed_at >= $2 AND o.placed_at < $3 AND NOT o.is_cancelled
         GROUP BY 1, 2 ORDER BY 1, 2"
    );
    program.db.stream(query, (program.name(), period.start, period.end), each)
}

pub fn find_faults(program: &Program, mut each: impl FnMut(Fault) -> Result<()>) -> Result<()> {
    program.db.stream(sql!(include_str!("order_faults.sql")), (program.name(),), &mut each)?;
    crate::pricing::store::limit_faults::find(program, &mut each)?;
    program.db.stream(sql!(include_str!("movement_faults.sql")), (program.name(),), &mut each)?;
    program.db.stream(sql!(include_str!("issuing_faults.sql")), (program.name(),), &mut each)?;
    program.db.stream(sql!(include_str!("perk_faults.sql")), (program.name(),), &mut each)?;
    program.db.stream(sql!(include_str!("reservation_faults.sql")), (program.name(),), each)
}
