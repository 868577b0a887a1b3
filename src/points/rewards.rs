//! The points that a member pays for a code, and those that a referral code earns its owner.
//!
//! These entries have no key of the member's own. Each has the key, or the referred order's id, as its `parent`
//! and `other_key`, and the rule's name as its note.

use super::account::{Account, AccountStore, inconsistent};
use super::calls::receipt::INSUFFICIENT;
use super::entry::{EntryRequest, LedgerEntry};
use super::kind::EntryKind;
use super::ledger::Ledger;
use super::lot::PointsBySource;
use super::policy::PointsPolicy;
use super::store::StoredMember;
use crate::error::Result;
use crate::program::Program;
use crate::time::Timestamp;

const REFERRAL_KINDS: &[EntryKind] = &[EntryKind::Referral, EntryKind::ReferralRevoke];

/// The balance of a member who is to be given a code. It is an error if they have been merged.
pub fn balance(program: &Program, member: &str) -> Result<i64> {
    let member = StoredMember::load(program, member)?;
    member.require_unmerged()?;
    Ledger::of(program)?.balance(&member)
}

/// The balance of the member or, if they have been merged, of the member that they are now.
pub fn present_balance(program: &Program, member: &str) -> Result<i64> {
    let member = StoredMember::load(program, member)?;
    match member.heirs()?.last() {
        Some(heir) => balance(program, heir),
        None => Ledger::of(program)?.balance(&member),
    }
}

/// What came of asking a member to pay for a reward.
pub enum RewardPayment<First> {
    Paid {
        entry: i64,
        balance: i64,
    },
    Refused {
        reason: &'static str,
        balance: i64,
    },
    /// An earlier call has issued the code.
    Repeat(First),
}

/// Takes a reward's points, unless `find_first` finds that the key has been used. It is asked again whenever another
/// transaction has changed the member, so two calls under one key cannot both pay.
pub fn pay<First>(
    program: &Program,
    member: &str,
    rule_name: &str,
    key: &str,
    points: i64,
    find_first: impl Fn() -> Result<Option<First>>,
) -> Result<RewardPayment<First>> {
    Ledger::of(program)?.change(member, |account, _| {
        if let Some(first) = find_first()? {
            return Ok(RewardPayment::Repeat(first));
        }
        account.store().require_unmerged()?;
        if account.balance() < points {
            return Ok(RewardPayment::Refused { reason: INSUFFICIENT, balance: account.balance() });
        }
        account.debit(points)?;
        let paid = account.post(request(EntryKind::Reward, points, key, Some(rule_name)))?;
        Ok(RewardPayment::Paid { entry: paid.sequence, balance: paid.balance })
    })
}

/// Gives the points of the reward that the member's `entry` paid for back to their lots, and gives the balance.
/// The caller makes sure that this happens once.
pub fn pay_back(program: &Program, member: &str, key: &str, entry: i64) -> Result<i64> {
    Ledger::of(program)?.change(member, |account, _| {
        let rewards = account.store().children(key, &[EntryKind::Reward])?;
        let paid = rewards.iter().find(|reward| reward.sequence == entry);
        let paid = paid.ok_or_else(|| inconsistent("a reward's entry is missing"))?;
        let EntryRequest { points, ref note, .. } = paid.request;
        account.undo_debit(paid, 0, points)?;
        Ok(account.post(request(EntryKind::RewardReturn, points, key, note.as_deref()))?.balance)
    })
}

/// An order that got a rule by another member's referral code.
pub struct Referral<'a> {
    /// The code's owner.
    pub referrer: &'a str,
    pub order_id: &'a str,
    pub rule_name: &'a str,
}

impl Referral<'_> {
    /// Credits the referrer, unless the points of this referral stand already. They are pending and lapse as those of
    /// an order of `placed_at`, and do not count toward status. Points that are credited again keep their first dates.
    pub fn credit(&self, program: &Program, points: i64, placed_at: Timestamp) -> Result<()> {
        self.change(program, |account, policy| {
            let entries = self.entries(account)?;
            if standing_credit(&entries).is_some() {
                return Ok(());
            }
            let (expires_at, available_at) = policy.dates_of_earning(entries.iter(), placed_at)?;
            account.credit(PointsBySource::earned(points), expires_at, available_at)?;
            account.post(self.request(EntryKind::Referral, points)).map(drop)
        })
    }

    /// Takes back the points of this referral, if they stand, even into debt.
    pub fn revoke(&self, program: &Program) -> Result<()> {
        self.change(program, |account, _| {
            let entries = self.entries(account)?;
            let Some(credit) = standing_credit(&entries) else { return Ok(()) };
            account.undo_credit(credit, PointsBySource::earned(credit.request.points))?;
            account.post(self.request(EntryKind::ReferralRevoke, credit.request.points)).map(drop)
        })
    }

    /// Runs `decide` on the ledger that has this referral, among those of all the referrer's ids.
    fn change(
        &self,
        program: &Program,
        decide: impl Fn(&mut Account, PointsPolicy) -> Result<()>,
    ) -> Result<()> {
        let find_merged_id =
            |referrer: &StoredMember| referrer.merged_id_with_referral(self.order_id, self.rule_name);
        Ledger::of(program)?.change_ledger(self.referrer, find_merged_id, decide)
    }

    /// The entries of this referral, the earliest first.
    fn entries(&self, account: &Account) -> Result<Vec<LedgerEntry>> {
        let mut entries = account.store().children(self.order_id, REFERRAL_KINDS)?;
        entries.retain(|entry| entry.request.arguments.as_deref() == Some(self.rule_name));
        entries.sort_unstable_by_key(|entry| entry.sequence);
        Ok(entries)
    }

    /// One order can have two rules' codes of one referrer, so `arguments` says which rule an entry is for.
    fn request(&self, kind: EntryKind, points: i64) -> EntryRequest {
        let arguments = Some(self.rule_name.to_owned());
        EntryRequest { arguments, ..request(kind, points, self.order_id, Some(self.rule_name)) }
    }
}

fn standing_credit(entries: &[LedgerEntry]) -> Option<&LedgerEntry> {
    entries.last().filter(|last| last.request.kind == EntryKind::Referral)
}

fn request(kind: EntryKind, points: i64, key: &str, rule_name: Option<&str>) -> EntryRequest {
    EntryRequest::new(kind, points).with_parent(key).with_other_key(key).with_note(rule_name)
}
