//! Load, decide, store: how a call reaches a member's account, and stays exact beside other transactions.
//!
//! A call decides with no lock, so a refusal or a replay writes nothing and waits for nobody. Its first write
//! replaces the member's row, on condition that no other transaction has changed the row. If the row has changed,
//! the call locks it and decides again or, above READ COMMITTED, PostgreSQL raises 40001.

use std::iter;
use std::rc::Rc;

use super::account::{Account, AccountStore};
use super::kind::EntryKind;
use super::policy::PointsPolicy;
use super::settings::PointsSettings;
use super::store::{self, StoredMember};
use crate::error::{Error, Result};
use crate::program::Program;
use crate::time::Timestamp;

/// The number of unwritten lapses or ends of waits at which applying them again in every call costs too much. A member
/// with this many lapses has their balance summed from the live lots instead. A member with this many ended waits is
/// written by `expire_points`, although ending a wait makes no entry.
const LONG_BACKLOG: i64 = 16;

/// The way to the accounts of one program's members.
pub struct Ledger<'a> {
    pub program: &'a Program<'a>,
    pub settings: Rc<PointsSettings>,
}

impl<'a> Ledger<'a> {
    pub fn of(program: &'a Program<'a>) -> Result<Self> {
        Ok(Self { program, settings: program.section()? })
    }

    pub fn policy(&self) -> PointsPolicy<'_> {
        let calendar = &self.program.settings().zone;
        PointsPolicy { settings: &self.settings, settings_version: self.program.version(), calendar }
    }

    /// The member's account as of now.
    pub fn account<'m>(&self, member: &'m StoredMember) -> Result<Account<'m>> {
        let mut account = Account::new(member, member.row, self.program.now());
        account.advance(self.program.now())?;
        Ok(account)
    }

    /// Runs `decide` on the member's account, and stores what it posts. `decide` runs again if the member was changed.
    pub fn change<T>(
        &self,
        name: &str,
        decide: impl Fn(&mut Account, PointsPolicy) -> Result<T>,
    ) -> Result<T> {
        self.change_ledger(name, |_| Ok(None), decide)
    }

    /// As `change`, for a call that adds to the entries of these `kinds` with this `parent`. They stay together, in
    /// the ledger of any merged id that has the first of them.
    pub fn continue_entries<T>(
        &self,
        name: &str,
        parent: &str,
        kinds: &[EntryKind],
        decide: impl Fn(&mut Account, PointsPolicy) -> Result<T>,
    ) -> Result<T> {
        self.change_ledger(name, |member| member.merged_id_with(parent, kinds), decide)
    }

    /// As `change`, in the ledger of the merged id that `find_merged_id` gives, if it gives one.
    pub fn change_ledger<T>(
        &self,
        name: &str,
        find_merged_id: impl Fn(&StoredMember) -> Result<Option<String>>,
        decide: impl Fn(&mut Account, PointsPolicy) -> Result<T>,
    ) -> Result<T> {
        self.program.db.require_writable();
        loop {
            let member = StoredMember::load(self.program, name)?;
            if let Some(merged_id) = find_merged_id(&member)? {
                return self.change_merged(&merged_id, &decide);
            }
            if member.is_merged() {
                return self.change_merged(name, &decide);
            }
            let mut account = self.account(&member)?;
            let outcome = decide(&mut account, self.policy())?;
            if !account.has_posted() || self.save_and_announce(&member, &account)? {
                return Ok(outcome);
            }
            store::lock_known_member(self.program, name)?;
        }
    }

    /// Changes a merged member's account, and through it their heirs'. The last heir's row is the lock on them all.
    #[cold]
    fn change_merged<T>(
        &self,
        name: &str,
        decide: &dyn Fn(&mut Account, PointsPolicy) -> Result<T>,
    ) -> Result<T> {
        let mut is_locked = false;
        loop {
            let first = StoredMember::load(self.program, name)?;
            let heirs = first.heirs()?;
            let later = heirs.iter().map(|heir| StoredMember::load(self.program, heir));
            let members = iter::once(Ok(first)).chain(later).collect::<Result<Vec<_>>>()?;
            let mut account = self.linked_accounts(&members)?;
            let outcome = decide(&mut account, self.policy())?;
            if !account.has_posted() {
                return Ok(outcome);
            }
            if is_locked {
                return Self::save_linked(&members, &account).map(|()| outcome);
            }
            store::lock_known_member(self.program, name)?;
            is_locked = true;
        }
    }

    /// The first member's account, which leaves all to the second's, and so on. All are brought to the latest clock.
    pub fn linked_accounts<'m>(&self, members: &'m [StoredMember]) -> Result<Account<'m>> {
        let clock = members.iter().map(|member| member.row.clock).fold(self.program.now(), Timestamp::max);
        let mut heir = None;
        for member in members.iter().rev() {
            let mut account = Account::new(member, member.row, self.program.now());
            account.advance(clock)?;
            if let Some(heir) = heir {
                account.leave_to(heir);
            }
            heir = Some(account);
        }
        heir.ok_or_else(|| Error::bug("an account has no member"))
    }

    /// Stores what `linked_accounts` gave. The caller has locked the members.
    pub fn save_linked(members: &[StoredMember], account: &Account) -> Result<()> {
        let accounts = iter::successors(Some(account), |account| account.heir());
        members.iter().zip(accounts).try_for_each(|(member, account)| save_locked(member, account))
    }

    /// Does what `change` does, for a sender and a recipient. Both are locked before either is written.
    pub fn change_both<T>(
        &self,
        sender_name: &str,
        recipient_name: &str,
        decide: impl Fn(&mut Account, &mut Account) -> Result<T>,
    ) -> Result<T> {
        self.program.db.require_writable();
        let load = |name| StoredMember::load(self.program, name);
        loop {
            let (sender, recipient) = (load(sender_name)?, load(recipient_name)?);
            let mut sender_account = self.account(&sender)?;
            let mut recipient_account = self.account(&recipient)?;
            let outcome = decide(&mut sender_account, &mut recipient_account)?;
            if !sender_account.has_posted() {
                return Ok(outcome);
            }
            store::lock_both_members(self.program, sender_name, recipient_name)?;
            let (locked_sender, locked_recipient) = (load(sender_name)?, load(recipient_name)?);
            if locked_sender.is_unchanged_since(&sender) && locked_recipient.is_unchanged_since(&recipient) {
                save_locked(&locked_sender, &sender_account)?;
                save_locked(&locked_recipient, &recipient_account)?;
                return Ok(outcome);
            }
        }
    }

    /// Writes the lapses and long backlogs of up to `max_members` members whom no other transaction has locked.
    /// Returns the number of members.
    pub fn expire(&self, max_members: i64) -> Result<i64> {
        self.program.db.require_writable();
        let mut done = 0;
        for name in store::lock_members_due(self.program, max_members, LONG_BACKLOG)? {
            let member = StoredMember::load(self.program, &name)?;
            let mut account = Account::new(&member, member.row, self.program.now());
            // `advance` would move the member's clock to now, and so postdate the entry of a call that began a
            // moment ago, or of a back-fill.
            account.catch_up(self.program.now())?;
            save_locked(&member, &account)?;
            done += 1;
        }
        Ok(done)
    }

    /// The spendable points less the debt, as of now.
    pub fn balance(&self, member: &StoredMember) -> Result<i64> {
        let (head, now) = (member.row.head.lot, self.program.now());
        if head.expires_at <= now {
            let first_lots = member.lots_from(head, LONG_BACKLOG)?;
            let lapsed = first_lots.iter().filter(|stored| stored.lot.expires_at <= now).count();
            if i64::try_from(lapsed) == Ok(LONG_BACKLOG) {
                return member.balance_from_lots();
            }
        }
        Ok(self.account(member)?.balance())
    }
}

pub fn save_locked(member: &StoredMember, account: &Account) -> Result<()> {
    if member.save(account)? { Ok(()) } else { Err(Error::bug("a locked member was changed by another")) }
}
