//! Replacing a member's id, keys and notes in every table.

use super::with_subject_ids;
use crate::error::Result;
use crate::pg::{Query, sql};
use crate::program::Program;

/// The ids to erase, and what takes their place. The queries have these fields as `$2`, `$3` and `$4`.
pub struct Pseudonyms {
    pub ids: Vec<String>,
    /// A pseudonym for each id.
    pub names: Vec<String>,
    /// Random, and never stored. Keys are hashed with it, so that two copies of a key stay equal.
    pub salt: String,
}

/// The SQL for a text's pseudonym, or for the text itself if it is no erased id.
macro_rules! renamed {
    ($text:literal) => {
        concat!(" coalesce($3[array_position($2, ", $text, ")], ", $text, ") ")
    };
}

/// The SQL for the random text that replaces a key.
macro_rules! scrambled {
    ($text:literal) => {
        concat!(" left(encode(sha256(convert_to($4 || (", $text, "), 'UTF8')), 'hex'), 32) ")
    };
}

/// The SQL for a JSON object with its `member` and `actor` renamed and, where the query's column `is_theirs` is true,
/// its `key` and `login` replaced.
#[rustfmt::skip]
macro_rules! cleaned {
    ($object:literal) => {
        concat!(
            " (", $object, " || (SELECT coalesce(jsonb_object_agg(
                   part, CASE WHEN part IN ('member', 'actor') THEN", renamed!("said"), "ELSE", scrambled!("said"), "END), '{}')
               FROM unnest('{member, actor, key, login}'::text[]) part,
                    LATERAL (SELECT ", $object, " ->> part) s (said)
               WHERE said IS NOT NULL AND (part IN ('member', 'actor') OR is_theirs))) "
        )
    };
}

/// Rewrites all but the member's orders and reservations. Gives how many rows it changed, other than the members' own.
pub fn rewrite(program: &Program, pseudonyms: &Pseudonyms) -> Result<u64> {
    let Pseudonyms { ids, names, salt } = pseudonyms;
    let run = |queries: Vec<&Query>, ids: &[String], names: &[String]| -> Result<u64> {
        queries.into_iter().map(|query| program.db.write(query, (program.name(), ids, names, salt))).sum()
    };
    run(vec![members()], ids, names)?;
    let rows = run([points(), codes()].concat(), ids, names)?;
    let subject_ids = with_subject_ids(ids);
    let subject_names = [names.as_slice(), names.as_slice()].concat();
    Ok(rows + run(subject_records(), &subject_ids, &subject_names)? + run(records(), ids, names)?)
}

#[rustfmt::skip]
fn members() -> &'static Query {
    sql!(concat!(
        "UPDATE loyalty._members
         SET member =", renamed!("member"), ", merged_into =", renamed!("merged_into"), ", is_erased = true,
             granted_status = NULL, granted_until = NULL, granted_at = NULL
         WHERE program = $1 AND member = ANY ($2)"
    ))
}

/// A query that renames the member in a table which has nothing else of theirs.
#[rustfmt::skip]
macro_rules! rename_in {
    ($table:literal) => {
        sql!(concat!(
            "UPDATE loyalty.", $table, " SET member =", renamed!("member"), "WHERE program = $1 AND member = ANY ($2)"
        ))
    };
}

#[rustfmt::skip]
fn points() -> Vec<&'static Query> {
    // A parent is an order's id, a member's id or a key. The keys of an order's entries are left to `rewrite_orders`.
    // The note of a reward or a referral is its rule's name, by which `points_revenue` pairs a return with its reward.
    let own_entries = sql!(concat!(
        "UPDATE loyalty._entries
         SET member =", renamed!("member"), ", counterparty =", renamed!("counterparty"), ",
             actor =", renamed!("actor"), ", key =", scrambled!("key"), ",
             note = CASE WHEN kind ~ '^(reward|referral)' THEN note END,
             other_key = CASE WHEN kind ~ '^(order_|referral)' THEN other_key ELSE", scrambled!("other_key"), "END,
             parent = CASE WHEN kind ~ '^(order_|referral)' THEN parent
                           WHEN kind ~ '^merge_' THEN", renamed!("parent"), "ELSE", scrambled!("parent"), "END
         WHERE program = $1 AND member = ANY ($2)"
    ));
    // The two sides of a transfer share its key. A gift's key is its recipient's alone, who needs it for a refund.
    let others_entries = sql!(concat!(
        "UPDATE loyalty._entries
         SET counterparty =", renamed!("counterparty"), ", actor =", renamed!("actor"), ",
             key = CASE WHEN kind = 'transfer_out' AND counterparty = ANY ($2) THEN", scrambled!("key"), "ELSE key END,
             other_key = CASE WHEN kind = 'transfer_in' AND counterparty = ANY ($2)
                              THEN", scrambled!("other_key"), "ELSE other_key END
         WHERE program = $1 AND (counterparty = ANY ($2) OR actor = ANY ($2))"
    ));
    vec![
        own_entries, others_entries, rename_in!("_lot_moves"), rename_in!("_lots"), rename_in!("_waiting_lots"),
        rename_in!("_status_points"), rename_in!("_offer_uses"),
    ]
}

#[rustfmt::skip]
fn codes() -> Vec<&'static Query> {
    let codes = sql!(concat!(
        "UPDATE loyalty._codes
         SET member =", renamed!("member"), ", referrer =", renamed!("referrer"), ", is_active = false
         WHERE program = $1 AND (member = ANY ($2) OR referrer = ANY ($2))"
    ));
    let issued = sql!(concat!(
        "UPDATE loyalty._issued_codes SET member =", renamed!("member"), ", key =", scrambled!("key"), "
         WHERE program = $1 AND member = ANY ($2)"
    ));
    vec![codes, issued]
}

/// A query that rewrites the member's `changes`, with a further condition.
#[rustfmt::skip]
macro_rules! rewrite_changes {
    ($condition:literal) => {
        sql!(concat!(
            "UPDATE loyalty._admin_changes
             SET member =", renamed!("member"), ", actor =", renamed!("actor"), ",
                 (before, after) = (
                     SELECT", cleaned!("before"), ",", cleaned!("after"), "
                     FROM (SELECT ARRAY[member, before ->> 'member', after ->> 'member'] && $2) t (is_theirs))
             WHERE program = $1 AND ARRAY[member, actor, before ->> 'member', after ->> 'member'] && $2 ", $condition
        ))
    };
}

/// The rows that know the member as a subject of eligibility.
#[rustfmt::skip]
fn subject_records() -> Vec<&'static Query> {
    // A portal's caller can be a role that is named after the login, so this comes before the logins are replaced.
    let decisions = sql!(concat!(
        "UPDATE loyalty._decisions
         SET subject =", renamed!("subject"), ", actor =", renamed!("actor"), ", explanation = NULL,
             caller = CASE WHEN caller IN (SELECT login FROM loyalty._logins WHERE program = $1 AND id = ANY ($2))
                           THEN", scrambled!("caller"), "ELSE", renamed!("caller"), "END
         WHERE program = $1 AND (subject = ANY ($2) OR actor = ANY ($2))"
    ));
    let logins = sql!(concat!(
        "UPDATE loyalty._logins SET id =", renamed!("id"), ", login =", scrambled!("login"), "
         WHERE program = $1 AND id = ANY ($2)"
    ));
    vec![decisions, logins, rewrite_changes!("AND coalesce(after, before) ? 'login'")]
}

#[rustfmt::skip]
fn records() -> Vec<&'static Query> {
    let refunds = sql!(concat!(
        "UPDATE loyalty._refunds SET actor =", renamed!("actor"), "WHERE program = $1 AND actor = ANY ($2)"
    ));
    let events = sql!(concat!(
        "UPDATE loyalty._events
         SET member =", renamed!("member"), ",
             data = (SELECT", cleaned!("data"), "FROM (SELECT member = ANY ($2)) t (is_theirs))
         WHERE program = $1 AND ARRAY[member, data ->> 'actor'] && $2"
    ));
    vec![rewrite_changes!(""), refunds, events]
}

/// Removes the facts from the carts that `pseudonym` has been given, and replaces the keys of those orders' refunds
/// and amendments. The new keys sort as the old ones did, since the refunds of 0.1.0 are put in order by their keys.
pub fn rewrite_orders(program: &Program, pseudonym: &str, salt: &str) -> Result<()> {
    let query = sql!(
        "WITH own AS (
             SELECT ARRAY(SELECT order_id FROM loyalty._orders WHERE program = $1 AND member = $2) AS orders,
                    ARRAY(SELECT order_id FROM loyalty._reservations WHERE program = $1 AND member = $2) AS reserved
         ), carts AS (
             UPDATE loyalty._carts SET cart = cart - 'facts'
             FROM own
             WHERE program = $1 AND order_id = ANY (orders || reserved) AND cart ->> 'member' = $2 AND cart ? 'facts'
         ), keys AS (
             SELECT order_id, key,
                    to_char(row_number() OVER (PARTITION BY order_id ORDER BY key), 'FM0000000000')
                    || left(encode(sha256(convert_to($3 || key, 'UTF8')), 'hex'), 32) AS new_key
             FROM (SELECT order_id, key FROM own, loyalty._refunds WHERE program = $1 AND order_id = ANY (orders)
                   UNION
                   SELECT order_id, key FROM own, loyalty._movements
                   WHERE program = $1 AND order_id = ANY (orders) AND key IS NOT NULL) used
         ), refunds AS (
             UPDATE loyalty._refunds r SET key = k.new_key
             FROM keys k WHERE (r.program, r.order_id, r.key) = ($1, k.order_id, k.key)
         ), movements AS (
             UPDATE loyalty._movements m SET key = k.new_key
             FROM keys k WHERE (m.program, m.order_id, m.key) = ($1, k.order_id, k.key)
         )
         UPDATE loyalty._entries e SET other_key = k.new_key
         FROM keys k
         WHERE e.program = $1 AND CASE WHEN starts_with(e.kind, 'order_') THEN e.parent END = k.order_id
           AND e.other_key = k.key"
    );
    program.db.write(query, (program.name(), pseudonym, salt)).map(drop)
}
