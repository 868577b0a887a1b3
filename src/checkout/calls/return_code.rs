//! Takes back an issued code that is unused, and gives back any points that paid for it.
//!
//! It locks in the order of a checkout: the member, the code's row, reserved claims, counters.

use crate::error::{Error, Result, quoted};
use crate::pg::{Ending, check_interrupts};
use crate::points::orders::lock_known_member;
use crate::points::{Receipt, rewards};
use crate::pricing::code::Code;
use crate::pricing::issuing::close_if_unused;
use crate::pricing::store::codes;
use crate::pricing::store::issued::{self as store, IssuedRow};
use crate::program::Program;

pub fn return_code(program: &Program, code: &str) -> Result<Receipt> {
    let unknown = || Error::not_found(format!("code {} has not been issued", quoted(code)));
    let stored = codes::find_typed(program, &Code::typed(code))?.ok_or_else(unknown)?;
    let find = || store::find(program, &stored.code)?.ok_or_else(unknown);

    loop {
        check_interrupts();
        let issued = find()?;
        if let Some(answer) = answer_without_change(program, &issued)? {
            return Ok(answer);
        }
        let answer = program.db.subtransaction(|| {
            if let Some(payer) = issued.member.as_deref().filter(|_| issued.points > 0) {
                lock_known_member(program, payer)?;
            }
            store::disable(program, &stored.code)?;
            // While this call waited for those locks, another may have erased the member or returned the code.
            let locked = find()?;
            if locked.member != issued.member {
                return Ok(Ending::Undo(None));
            }
            if let Some(answer) = answer_without_change(program, &locked)? {
                return Ok(Ending::Undo(Some(answer)));
            }
            if !close_if_unused(program, stored.counter_id)? {
                return Ok(Ending::Undo(Some(refusal(program, &locked, "used")?)));
            }
            let balance = match (&locked.member, &locked.key, locked.entry) {
                (Some(payer), Some(key), Some(entry)) => rewards::pay_back(program, payer, key, entry)?,
                _ => owners_balance(program, &locked)?,
            };
            store::mark_returned(program, &stored.code, balance)?;
            let points = locked.points;
            Ok(Ending::Keep(Some(Receipt { accepted: true, reason: None, points, balance, replayed: false })))
        })?;
        if let Some(answer) = answer {
            return Ok(answer);
        }
    }
}

/// The answer for a code that has been returned already, or has expired.
fn answer_without_change(program: &Program, issued: &IssuedRow) -> Result<Option<Receipt>> {
    if let Some(balance) = issued.returned_balance {
        return Ok(Some(Receipt {
            accepted: true,
            reason: None,
            points: issued.points,
            balance,
            replayed: true,
        }));
    }
    let has_expired = issued.expires_at.is_some_and(|end| end <= program.now());
    has_expired.then(|| refusal(program, issued, "expired")).transpose()
}

fn refusal(program: &Program, issued: &IssuedRow, reason: &'static str) -> Result<Receipt> {
    let balance = owners_balance(program, issued)?;
    Ok(Receipt { accepted: false, reason: Some(reason), points: 0, balance, replayed: false })
}

fn owners_balance(program: &Program, issued: &IssuedRow) -> Result<i64> {
    issued.member.as_deref().map_or(Ok(0), |member| rewards::present_balance(program, member))
}
