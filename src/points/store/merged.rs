//! The queries that follow a member's ids through merges.

use super::members::StoredMember;
use crate::error::{Error, Result, quoted};
use crate::pg::{check_interrupts, sql};
use crate::points::kind::EntryKind;

/// The start of a query in which `ids` has member `$2` and every id that was merged into it.
macro_rules! with_ids {
    () => {
        r#"WITH RECURSIVE ids (member, merges) AS (
               SELECT $2 COLLATE "C", 0
               UNION ALL
               SELECT m.member, ids.merges + 1
               FROM ids JOIN loyalty._members m ON m.program = $1 AND m.merged_into = ids.member) "#
    };
}

impl StoredMember<'_> {
    /// The ids that the member's points have passed to, in order. The last is the present id.
    pub fn heirs(&self) -> Result<Vec<String>> {
        let (mut heirs, mut next) = (Vec::new(), self.marks.merged_into.clone());
        while let Some(name) = next {
            check_interrupts();
            next = StoredMember::load(self.program, &name)?.marks.merged_into;
            heirs.push(name);
        }
        Ok(heirs)
    }

    pub fn present_id(&self) -> Result<String> {
        Ok(self.heirs()?.pop().unwrap_or_else(|| self.name.to_owned()))
    }

    #[cold]
    pub(super) fn merged_error(&self) -> Result<Error> {
        let (name, heir) = (quoted(self.name), quoted(&self.present_id()?));
        Ok(Error::not_ready("merged", format!("member {name} has been merged into {heir}"))
            .hint(format!("Make the call for {heir}.")))
    }

    pub fn all_ids(&self) -> Result<Vec<String>> {
        self.program.db.read(sql!(concat!(with_ids!(), "SELECT member FROM ids")), self.parameters(()))
    }

    /// The most merges that any points have come through to reach the member.
    pub fn merges_in_a_row(&self) -> Result<i32> {
        let query = sql!(concat!(with_ids!(), "SELECT max(merges) FROM ids"));
        Ok(self.program.db.read_one(query, self.parameters(()))?.unwrap_or(0))
    }

    /// The merged id whose ledger has entries of these kinds with this parent, if any has.
    pub fn merged_id_with(&self, parent: &str, kinds: &[EntryKind]) -> Result<Option<String>> {
        if !self.marks.has_merged_ids {
            return Ok(None);
        }
        let query = sql!(concat!(
            with_ids!(),
            "SELECT member FROM ids
             WHERE merges > 0 AND (SELECT true FROM loyalty._entries e
                                   WHERE (e.program, e.member, e.parent) = ($1, ids.member, $3) AND e.kind = ANY ($4)
                                   LIMIT 1)
             ORDER BY member LIMIT 1"
        ));
        let kinds = Vec::from_iter(kinds.iter().map(|kind| kind.name()));
        self.program.db.read_one(query, self.parameters((parent, kinds)))
    }

    /// The merged id whose ledger has the standing credit for this order and rule or, if no ledger has one, any entry
    /// for them. `None` if that ledger is the member's own, or there is none.
    pub fn merged_id_with_referral(&self, order_id: &str, rule_name: &str) -> Result<Option<String>> {
        if !self.marks.has_merged_ids {
            return Ok(None);
        }
        // `+ 0` keeps the planner from walking a whole ledger backwards by its sequence.
        let query = sql!(concat!(
            with_ids!(),
            "SELECT member FROM ids, LATERAL (
                 SELECT e.kind FROM loyalty._entries e
                 WHERE (e.program, e.member, e.parent) = ($1, ids.member, $3)
                   AND e.kind IN ('referral', 'referral_revoke') AND e.arguments = $4
                 ORDER BY e.sequence + 0 DESC LIMIT 1) latest
             ORDER BY latest.kind = 'referral' DESC, merges, member LIMIT 1"
        ));
        let id: Option<String> = self.program.db.read_one(query, self.parameters((order_id, rule_name)))?;
        Ok(id.filter(|id| id != self.name))
    }

    /// The uses of an offer under all the member's ids. They stay where a refund of the purchase looks for them.
    pub(super) fn offer_uses_of_all_ids(&self, offer: &str) -> Result<i64> {
        let query = sql!(concat!(
            with_ids!(),
            "SELECT coalesce(sum(uses), 0)::bigint FROM loyalty._offer_uses
             WHERE program = $1 AND member = ANY (ARRAY(SELECT member FROM ids)) AND offer = $3"
        ));
        Ok(self.program.db.read_one(query, self.parameters((offer,)))?.unwrap_or(0))
    }

    /// Marks a member whose account has been emptied. The row is deleted and made again: a call that is waiting to
    /// update it would otherwise be left holding its lock, which must never be taken before the heir's.
    pub fn mark_merged_into(&self, heir: &StoredMember) -> Result<()> {
        let query = sql!(
            "WITH heir AS (
                 UPDATE loyalty._members SET has_merged_ids = true WHERE program = $1 AND member = $3
             ), emptied AS (
                 DELETE FROM loyalty._members WHERE program = $1 AND member = $2 RETURNING *
             )
             INSERT INTO loyalty._members (program, member, sequence, clock, year, has_merged_ids, merged_into)
             SELECT program, member, sequence, clock, year, has_merged_ids, $3 FROM emptied"
        );
        self.program.db.write(query, self.parameters((heir.name,))).map(drop)
    }
}
