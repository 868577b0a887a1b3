//! Gives a member a status on an admin's word, or takes it away.

use crate::audit::{self, About, details};
use crate::error::{Error, Result};
use crate::points::account::AccountStore;
use crate::points::ledger::Ledger;
use crate::points::store::{StatusGrant, StoredMember};
use crate::time::Timestamp;

impl Ledger<'_> {
    /// Replaces the member's grant, or removes it if there is no `status`.
    pub fn grant_status(&self, name: &str, status: Option<&str>, until: Timestamp) -> Result<()> {
        self.program.db.require_writable();
        let (member, now) = (StoredMember::load(self.program, name)?, self.program.now());
        member.require_unmerged()?;
        let stored = member.grant.as_ref().map(|grant| (grant.status.as_str(), grant.until));
        if stored == status.map(|status| (status, until)) {
            return Ok(());
        }
        if let Some(status) = status {
            self.settings.status.require(status, "status")?;
            if until <= now {
                return Err(Error::invalid(format!("until must be after {now}, found {until}"))
                    .hint("To end a grant, pass a NULL status."));
            }
        }
        let grant = status.map(|status| StatusGrant { status: status.to_owned(), until, granted_at: now });
        member.save_grant(grant.as_ref())?;
        let describe = |grant: &StatusGrant| -> Result<_> {
            Ok(details! { "status": grant.status, "until": grant.until.to_string() })
        };
        let (before, after) = (member.grant.as_ref().map(describe), grant.as_ref().map(describe));
        audit::record(
            self.program,
            "grant_status",
            About::Member(name),
            before.transpose()?,
            after.transpose()?,
        )
    }
}
