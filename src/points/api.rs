//! The SQL functions for points.

use super::account::Account;
use super::buying::PurchaseBatch;
use super::calls::purchases::{self, Purchase, PurchaseRefund};
use super::calls::receipt::Receipt;
use super::calls::{direct, holds, import};
use super::ledger::Ledger;
use super::policy::PointsPolicy;
use super::report_rows::{LiabilityLine, MemberStatus, MemberSummary, StatementLine};
use super::store::{self, StoredMember};
use crate::audit::{self, About, NOTHING, details};
use crate::document::{Id, Json, JsonBuf, Ranged, decode, encode};
use crate::error::{Error, Result};
use crate::pg::{Db, Rows, check_interrupts, export, record};
use crate::program::Program;
use crate::time::{Interval, Timestamp};

export!(process_buy_points, refund_purchase);
export!(earn_points, redeem_points, transfer_points, reverse_points, adjust_points, import_member);
export!(hold_points, capture_hold, release_hold, expire_points);
export!(member_status, grant_status);
export!(balance, member_summary, statement, liability);

record!(Purchase { accepted, reason, base, bonus, price_cents, bought_ytd, balance, replayed });
record!(MemberStatus { status, until, points, next_status, points_to_next });
record!(Receipt { accepted, reason, points, balance, replayed });

const MAX_NOTE_BYTES: usize = 10_000;

/// Prices a list of purchases, and reads and stores nothing.
fn process_buy_points(_: &Db, input: Json) -> Result<JsonBuf> {
    encode(&decode::<PurchaseBatch>(input, "input")?.process(check_interrupts)?)
}

/// Takes back whole thousands of a purchase, with the bonus that the rest no longer qualifies for.
fn refund_purchase(
    db: &Db,
    member: Id,
    original_key: Id,
    key: Id,
    points: Ranged<0>,
    force: bool,
    program: Id,
) -> Result<Purchase> {
    let program = Program::open(db, program)?;
    let refund = PurchaseRefund { original_key: &original_key, key: &key, points: points.0, force };
    let settings_of = |version| store::settings::at_version(&program, version);
    Ledger::of(&program)?
        .change(&member, |account, policy| purchases::refund(account, policy, refund, settings_of))
}

/// Credits points that can be spent at once.
fn earn_points(
    db: &Db,
    member: Id,
    points: Ranged<1>,
    key: Id,
    note: Option<&str>,
    expires_at: Option<Timestamp>,
    program: Id,
) -> Result<Receipt> {
    check_note(note)?;
    change(db, program, member, |account, policy| {
        direct::earn(account, policy, points.0, &key, note, expires_at)
    })
}

/// Spends points, or answers `insufficient`.
fn redeem_points(
    db: &Db,
    member: Id,
    points: Ranged<1>,
    key: Id,
    note: Option<&str>,
    program: Id,
) -> Result<Receipt> {
    check_note(note)?;
    change(db, program, member, |account, _| direct::redeem(account, points.0, &key, note))
}

/// Moves points to another member. The key and the receipt are the sender's.
fn transfer_points(
    db: &Db,
    member: Id,
    recipient: Id,
    points: Ranged<1>,
    key: Id,
    program: Id,
) -> Result<Receipt> {
    if member == recipient {
        return Err(Error::invalid(format!("recipient must be another member, found {member} for both")));
    }
    Ledger::of(&Program::open(db, program)?)?.change_both(&member, &recipient, |sender, recipient| {
        direct::transfer(sender, recipient, points.0, &key)
    })
}

/// Undoes part or all of an earning, a redemption or a captured hold.
fn reverse_points(
    db: &Db,
    member: Id,
    original_key: Id,
    key: Id,
    points: Ranged<1>,
    program: Id,
) -> Result<Receipt> {
    change(db, program, member, |account, _| direct::reverse(account, &original_key, &key, points.0))
}

/// Adds points, or takes them away even into debt.
fn adjust_points(
    db: &Db,
    member: Id,
    points: Ranged<{ -i64::MAX }>,
    key: Id,
    note: &str,
    program: Id,
) -> Result<Receipt> {
    check_note(Some(note))?;
    if points.0 == 0 {
        return Err(Error::invalid("points must not be 0"));
    }
    change_as_admin(db, program, "adjust_points", member, &key, |account, policy| {
        direct::adjust(account, policy, points.0, &key, note)
    })
}

/// Loads an opening balance.
fn import_member(db: &Db, member: Id, key: Id, lots: Json, options: Json, program: Id) -> Result<Receipt> {
    let (lots, options) = (decode::<Vec<_>>(lots, "lots")?, decode(options, "options")?);
    change_as_admin(db, program, "import_member", member, &key, |account, policy| {
        import::import(account, policy, &key, &lots, &options)
    })
}

/// Holds points, or answers `insufficient`.
fn hold_points(
    db: &Db,
    member: Id,
    points: Ranged<1>,
    key: Id,
    ttl: Interval,
    program: Id,
) -> Result<Receipt> {
    change(db, program, member, |account, policy| holds::hold(account, policy, points.0, &key, ttl))
}

/// Spends some or all of a hold, and releases the rest.
fn capture_hold(db: &Db, member: Id, hold_key: Id, points: Ranged<1>, program: Id) -> Result<Receipt> {
    change(db, program, member, |account, _| holds::capture(account, &hold_key, points.0))
}

/// Makes all of a hold spendable again.
fn release_hold(db: &Db, member: Id, hold_key: Id, program: Id) -> Result<Receipt> {
    change(db, program, member, |account, _| holds::release(account, &hold_key))
}

/// Writes what has lapsed and any long backlog of ended waits, and returns the number of members.
fn expire_points(db: &Db, max_members: Ranged<1>, program: Id) -> Result<i64> {
    Ledger::of(&Program::open(db, program)?)?.expire(max_members.0)
}

/// What the member can spend now, less their debt.
fn balance(db: &Db, member: Id, program: Id) -> Result<i64> {
    let program = Program::open(db, program)?;
    Ledger::of(&program)?.balance(&StoredMember::load(&program, &member)?)
}

/// The member's row of `balances`, which the application cannot read itself.
fn member_summary(db: &Db, member: Id, program: Id) -> Result<MemberSummary> {
    Ledger::of(&Program::open(db, program)?)?.summary(&member)
}

/// The member's status, when it ends, and how far the next one is.
fn member_status(db: &Db, member: Id, at: Option<Timestamp>, program: Id) -> Result<MemberStatus> {
    if let Some(instant) = at {
        instant.to_utc().map_err(|error| error.at("at is out of range:"))?;
    }
    let program = Program::open(db, program)?;
    Ledger::of(&program)?.member_status(&StoredMember::load(&program, &member)?, at)
}

/// Gives the member a status until an instant or for ever, in place of any earlier grant.
fn grant_status(
    db: &Db,
    member: Id,
    status: Option<Id>,
    until: Option<Timestamp>,
    program: Id,
) -> Result<()> {
    let until = until.unwrap_or(Timestamp::MAX);
    Ledger::of(&Program::open(db, program)?)?.grant_status(&member, status.as_deref(), until)
}

/// The member's entries in `[since, until)`, between an opening and a closing line.
fn statement<'a>(
    db: &'a Db,
    member: Id,
    since: Timestamp,
    until: Timestamp,
    program: Id,
) -> Result<Rows<'a, StatementLine>> {
    if until < since {
        return Err(Error::invalid(format!("until must not be before since, found {until} and {since}")));
    }
    let mut rows = db.rows();
    Ledger::of(&Program::open(db, program)?)?.statement(&member, since..until, |line| rows.push(line))?;
    Ok(rows)
}

/// The points outstanding at an instant, by source.
fn liability<'a>(db: &'a Db, as_of: Option<Timestamp>, program: Id) -> Result<Rows<'a, LiabilityLine>> {
    if let Some(instant) = as_of {
        instant.to_utc().map_err(|error| error.at("as_of is out of range:"))?;
    }
    let mut rows = db.rows();
    Ledger::of(&Program::open(db, program)?)?.liability(as_of, |line| rows.push(line))?;
    Ok(rows)
}

/// Opens the program, and runs `decide` on the member's account.
fn change<T>(
    db: &Db,
    program: Id,
    member: Id,
    decide: impl Fn(&mut Account, PointsPolicy) -> Result<T>,
) -> Result<T> {
    Ledger::of(&Program::open(db, program)?)?.change(&member, decide)
}

/// Does what `change` does, and records the call in `changes` unless it is a repeat.
fn change_as_admin(
    db: &Db,
    program: Id,
    function: &str,
    member: Id,
    key: &str,
    decide: impl Fn(&mut Account, PointsPolicy) -> Result<Receipt>,
) -> Result<Receipt> {
    let program = Program::open(db, program)?;
    let receipt = Ledger::of(&program)?.change(&member, decide)?;
    if receipt.accepted && !receipt.replayed {
        let after = details! { "key": key, "points": receipt.points, "balance": receipt.balance };
        audit::record(&program, function, About::Member(&member), NOTHING, after)?;
    }
    Ok(receipt)
}

fn check_note(note: Option<&str>) -> Result<()> {
    match note.map_or(0, str::len) {
        0..=MAX_NOTE_BYTES => Ok(()),
        length => Err(Error::too_large(format!("note has {length} bytes, more than {MAX_NOTE_BYTES}"))),
    }
}
