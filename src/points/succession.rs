//! What erasing and merging need of points, and the ids that one member has had.

use super::account::{Account, AccountStore, inconsistent, merge_request};
use super::calls::receipt::Receipt;
use super::calls::{holds, keys};
use super::entry::{EntryRequest, LedgerEntry};
use super::kind::EntryKind;
use super::ledger::{Ledger, save_locked};
use super::store::{StatusGrant, StoredMember};
use crate::error::{Error, Result, quoted};
use crate::program::Program;
use crate::time::Timestamp;

/// The most merges that one member's points can pass through, since a refund follows them one by one.
const MAX_MERGES_IN_A_ROW: i32 = 32;

/// Whether the member has a row of their own, as everyone has who was ever locked.
pub fn has_row(program: &Program, member: &str) -> Result<bool> {
    Ok(StoredMember::load(program, member)?.has_row())
}

/// The member's id, and every id that has been merged into it.
pub fn all_ids(program: &Program, member: &str) -> Result<Vec<String>> {
    StoredMember::load(program, member)?.all_ids()
}

/// The id that `member` was merged into, through any later merges, or else `member`.
pub fn present_id(program: &Program, member: &str) -> Result<String> {
    StoredMember::load(program, member)?.present_id()
}

/// It is an error if the member has been merged.
pub fn require_unmerged(program: &Program, member: &str) -> Result<()> {
    StoredMember::load(program, member)?.require_unmerged()
}

/// Releases a locked member's held points, and writes off all that they have or owe. Gives the points that they lost.
pub fn forfeit(program: &Program, name: &str) -> Result<i64> {
    let member = StoredMember::load(program, name)?.before_forfeit();
    let mut account = Ledger::of(program)?.account(&member)?;
    for wait in account.held_waits()? {
        if wait.sequence < 0 {
            account.unreserve(wait)?;
        } else {
            let key =
                member.key_of(wait.sequence)?.ok_or_else(|| inconsistent("a hold's entry is missing"))?;
            holds::release(&mut account, &key)?;
        }
    }
    let lost = -account.forfeit()?;
    save_locked(&member, &account).map(|()| lost)
}

/// The arguments of `merge_members`. The key is among the keys of `member`.
pub struct Merge<'a> {
    pub member: &'a str,
    pub heir: &'a str,
    pub key: &'a str,
}

impl Merge<'_> {
    /// The first answer, if this merge has been made. It is an error if the member has been merged by another call.
    pub fn find_repeat(&self, program: &Program) -> Result<Option<Receipt>> {
        let member = StoredMember::load(program, self.member)?;
        let request =
            EntryRequest { key: Some(self.key.to_owned()), ..merge_request(EntryKind::MergeOut, self.heir) };
        let first = keys::find_repeat(&Account::new(&member, member.row, program.now()), &request)?;
        Ok(first.map(|entry| Receipt { replayed: true, ..receipt(&entry) }))
    }

    /// Moves the points, the debt, the year's purchases and the status. The caller has locked both members.
    pub fn move_points(&self, program: &Program, has_live_reservation: bool) -> Result<Receipt> {
        // This raises an error if another call used the key while this call waited for its locks.
        self.find_repeat(program)?;
        let ledger = Ledger::of(program)?;
        let pair = [StoredMember::load(program, self.member)?, StoredMember::load(program, self.heir)?];
        let [member, heir] = &pair;
        check_mergeable(member, heir)?;
        let mut account = ledger.linked_accounts(&pair)?;
        if has_live_reservation || account.has_held_points()? {
            return Ok(Receipt::refused(&account, "held"));
        }
        let mut status_points = member.earnings(Timestamp::MIN, Timestamp::MAX)?;
        status_points.retain(|earning| earning.points != 0);
        let entry =
            account.merge(self.key, status_points)?.ok_or_else(|| Error::bug("a merge has no heir"))?;
        Ledger::save_linked(&pair, &account)?;
        if let Some(grant) = higher_grant(&ledger, member, heir) {
            heir.save_grant(Some(grant))?;
        }
        member.mark_merged_into(heir)?;
        Ok(receipt(&entry))
    }
}

fn receipt(departure: &LedgerEntry) -> Receipt {
    Receipt {
        accepted: true,
        reason: None,
        points: -departure.points,
        balance: departure.balance,
        replayed: false,
    }
}

fn check_mergeable(member: &StoredMember, heir: &StoredMember) -> Result<()> {
    if let Some(erased) = [member, heir].into_iter().find(|one| one.is_erased()) {
        return Err(Error::invalid(format!(
            "member {} is erased, and cannot be merged",
            quoted(erased.member())
        )));
    }
    if member.merges_in_a_row()? >= MAX_MERGES_IN_A_ROW {
        let name = quoted(member.member());
        return Err(Error::too_large(format!("member {name} ends a chain of {MAX_MERGES_IN_A_ROW} merges"))
            .hint("Merge the other member into this one."));
    }
    Ok(())
}

/// The member's grant, if it is live and beats the heir's: by its status, and then by its end.
fn higher_grant<'m>(
    ledger: &Ledger,
    member: &'m StoredMember,
    heir: &StoredMember,
) -> Option<&'m StatusGrant> {
    let rank = |one: &StoredMember| {
        let grant = one.grant.as_ref().filter(|grant| grant.until > ledger.program.now())?;
        Some((ledger.settings.status.named(&grant.status).map(|status| status.min_points), grant.until))
    };
    member.grant.as_ref().filter(|_| rank(member) > rank(heir))
}
