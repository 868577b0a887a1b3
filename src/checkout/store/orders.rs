//! The queries on orders.

use super::carts;
use crate::checkout::order::{
    Earning, Order, OrderAmounts, OrderHeader, OrderState, PricingTerms, Refunded, Revision, StoredEarning,
};
use crate::checkout::perks::Perks;
use crate::checkout::priced_cart::PricedCart;
use crate::document::{Id, JsonBuf, decode, encode};
use crate::error::{Error, Result};
use crate::pg::row::{FromRow, Joined, RowReader, ToRow};
use crate::pg::{row, sql};
use crate::pricing::store::applications::PackedApplications;
use crate::program::Program;
use crate::time::Timestamp;

/// A query that gives an `OrderRow`, with a locking clause if one is given.
macro_rules! select_order {
    ($($locking:literal)?) => {
        sql!(concat!(
            "SELECT is_cancelled, revision, placed_at, is_imported,
                    currency, discount_cents, shipping_discount_cents, total_cents, points_redeemed, points_cents,
                    points_earned, line_discounts, line_points_cents, code_reasons,
                    earn_terms, line_earning_cents,
                    refunded_cents, refunded_points_cents, refunded_earning_cents, refunded_quantities, allowances,
                    bonus_points
             FROM loyalty._orders WHERE program = $1 AND order_id = $2 ",
            $($locking)?
        ))
    };
}

/// An order without its cart.
struct OrderRow {
    state: OrderState,
    revision: i32,
    placed_at: Timestamp,
    is_imported: bool,
    amounts: OrderAmounts,
    earning: StoredEarning,
    refunded: Refunded,
    bonus_points: Option<i64>,
}

row!(OrderAmounts {
    currency,
    discount_cents,
    shipping_discount_cents,
    total_cents,
    points_redeemed,
    points_cents,
    points_earned,
    line_discounts,
    line_points_cents,
    code_reasons,
});

impl FromRow for OrderRow {
    fn read(columns: &mut RowReader) -> Result<Self> {
        let (is_cancelled, revision, placed_at, is_imported) = FromRow::read(columns)?;
        let amounts = OrderAmounts::read(columns)?;
        let (rate, line_cents): (Option<JsonBuf>, _) = FromRow::read(columns)?;
        let rate = rate.map(|rate| decode(rate.as_json(), "a stored order's rate of earning")).transpose()?;
        let (money_cents, points_cents, earning_cents, quantities, allowances): (_, _, _, Option<_>, _) =
            FromRow::read(columns)?;
        Ok(Self {
            state: if is_cancelled { OrderState::Cancelled } else { OrderState::Placed },
            revision,
            placed_at,
            is_imported,
            amounts,
            earning: StoredEarning { rate, line_cents },
            refunded: Refunded {
                money_cents,
                points_cents,
                earning_cents,
                quantities: quantities.unwrap_or_default(),
                allowances,
            },
            bonus_points: columns.take()?,
        })
    }
}

impl OrderRow {
    fn with_cart(self, program: &Program, order_id: &str) -> Result<Order> {
        let Self { state, revision, placed_at, is_imported, amounts, earning, refunded, bonus_points } = self;
        let cart_document = carts::read(program, Revision { order_id, number: revision })?;
        Ok(Order {
            state,
            revision,
            placed_at,
            is_imported,
            cart_document,
            amounts,
            earning,
            refunded,
            bonus_points,
        })
    }
}

pub fn find(program: &Program, order_id: &str) -> Result<Option<Order>> {
    let row: Option<OrderRow> = program.db.read_one(select_order!(), (program.name(), order_id))?;
    row.map(|row| row.with_cart(program, order_id)).transpose()
}

pub fn require(program: &Program, order_id: &Id) -> Result<Order> {
    find(program, order_id)?.ok_or_else(|| no_such_order(order_id))
}

/// Holds off every other change to the order until this transaction ends.
pub fn lock(program: &Program, order_id: &Id) -> Result<Order> {
    let row: Option<OrderRow> =
        program.db.write_one(select_order!("FOR NO KEY UPDATE"), (program.name(), order_id))?;
    row.ok_or_else(|| no_such_order(order_id))?.with_cart(program, order_id)
}

fn no_such_order(order_id: &Id) -> Error {
    Error::not_found(format!("order {order_id} does not exist"))
}

pub fn insert(
    program: &Program,
    header: OrderHeader,
    priced: &PricedCart,
    earning: Option<&Earning>,
    perks: &Perks,
    terms: &PricingTerms,
    applications: &PackedApplications,
) -> Result<()> {
    let query = sql!(
        "INSERT INTO loyalty._orders (
             program, order_id, member, placed_at, attributes, earn_terms, line_earning_cents, currency, subtotal_cents,
             shipping_cents, discount_cents, shipping_discount_cents, total_cents, points_redeemed, points_cents,
             points_earned, line_discounts, line_points_cents, code_reasons,
             priced_at, last_rule_id, settings_version, member_status,
             rule_ids, rule_versions, rule_names, rule_codes, rule_cents, share_ends, share_lines, share_cents,
             counter_ends, limited_counters, counters, counter_holders, counter_periods, rule_points, bonus_points)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19,
                 nullif($20, $4), $21, $22, $23,
                 $24, $25, $26, $27, $28, $29, $30, $31, $32, $33, $34, $35, $36, $37, $38)"
    );
    let order = (program.name(), header.order_id, header.member, program.now(), header.attributes);
    let terms = (terms.priced_at, terms.last_rule_id, terms.settings_version, &terms.status);
    let given = Joined(applications, ((!perks.is_empty()).then_some(perks.bonus_points),));
    program
        .db
        .write(query, Joined(Joined(order, amount_columns(priced, earning)?), Joined(terms, given)))
        .map(drop)
}

/// The parameters for the columns of `_orders` from `earn_terms` to `code_reasons`, in the order of `insert`.
pub(super) fn amount_columns(priced: &PricedCart, earning: Option<&Earning>) -> Result<impl ToRow> {
    Ok((
        earning.map(|earning| encode(&earning.rate)).transpose()?,
        earning.map(|earning| &earning.line_cents),
        priced.currency,
        priced.subtotal_cents,
        priced.shipping_cents,
        priced.discount_cents,
        priced.shipping_discount_cents,
        priced.total_cents,
        priced.points_redeemed,
        priced.points_cents,
        priced.points_earned,
        &priced.line_discounts,
        (priced.points_cents > 0).then_some(&priced.line_points_cents),
        (!priced.codes.is_empty()).then(|| Vec::from_iter(priced.codes.iter().map(|code| &code.reason))),
    ))
}

pub fn mark_imported(program: &Program, order_id: &str) -> Result<()> {
    let query = sql!("UPDATE loyalty._orders SET is_imported = true WHERE program = $1 AND order_id = $2");
    program.db.write(query, (program.name(), order_id)).map(drop)
}

pub fn update_refunded(
    program: &Program,
    order_id: &str,
    refunded: &Refunded,
    state: OrderState,
) -> Result<()> {
    let query = sql!(
        "UPDATE loyalty._orders
         SET is_cancelled = $3, refunded_cents = $4, refunded_points_cents = $5, refunded_earning_cents = $6,
             refunded_quantities = $7, allowances = $8
         WHERE program = $1 AND order_id = $2"
    );
    let Refunded { money_cents, points_cents, earning_cents, quantities, allowances } = refunded;
    let is_cancelled = state == OrderState::Cancelled;
    let row = (
        program.name(),
        order_id,
        is_cancelled,
        money_cents,
        points_cents,
        earning_cents,
        quantities,
        allowances,
    );
    program.db.write(query, row).map(drop)
}

pub fn set_bonus_points(program: &Program, order_id: &str, points: i64) -> Result<()> {
    let query = sql!("UPDATE loyalty._orders SET bonus_points = $3 WHERE program = $1 AND order_id = $2");
    program.db.write(query, (program.name(), order_id, points)).map(drop)
}

/// Whether an order of `member` has earned `referrer`, or an id that was merged into theirs, the rule's points, and
/// they have not been taken back.
pub fn has_paid_referrer(program: &Program, member: &str, referrer: &str, rule_name: &str) -> Result<bool> {
    let query = sql!(
        r#"WITH RECURSIVE ids (id) AS (
             SELECT $3 COLLATE "C"
             UNION ALL
             SELECT m.member FROM ids JOIN loyalty._members m ON m.program = $1 AND m.merged_into = id)
         SELECT true FROM loyalty._orders o
         WHERE o.program = $1 AND o.member = $2 AND o.bonus_points IS NOT NULL
           AND (SELECT sum(CASE kind WHEN 'referral' THEN 1 WHEN 'referral_revoke' THEN -1 END) FROM loyalty._entries
                WHERE program = $1 AND member = ANY (ARRAY(TABLE ids)) AND parent = o.order_id AND arguments = $4) > 0
         LIMIT 1"#
    );
    Ok(program.db.read_one(query, (program.name(), member, referrer, rule_name))?.unwrap_or(false))
}

/// Cancelled orders do not count, and nor does the order `except`.
pub fn member_has_an_order(program: &Program, member: &str, except: Option<&str>) -> Result<bool> {
    let query = sql!(
        "SELECT true FROM loyalty._orders
         WHERE program = $1 AND member = $2 AND NOT is_cancelled AND order_id IS DISTINCT FROM $3 LIMIT 1"
    );
    Ok(program.db.read_one(query, (program.name(), member, except))?.unwrap_or(false))
}
