//! Stores new applications.

use std::rc::Rc;

use super::CHUNK;
use crate::error::Result;
use crate::money::Cents;
use crate::pg::row::{Joined, RowWriter, ToRow};
use crate::pg::sql;
use crate::pricing::counting::{ClaimedPricing, NewApplication};
use crate::pricing::reserved::ReservedApplication;
use crate::pricing::shares::{ShareArrays, Shares};
use crate::pricing::store::taken_counters::CounterArrays;
use crate::program::Program;

/// Reading one packed application reads the shares of them all, so an order with more shares gets rows.
const MAX_PACKED_SHARES: usize = 2_000;

/// The applications of one revision of an order, in the order in which their rules ran.
pub struct NewApplications<'a>(Vec<NewApplication<'a>>);

impl<'a> NewApplications<'a> {
    pub fn of_claimed(claimed: &'a ClaimedPricing) -> Self {
        Self(claimed.applications().collect())
    }

    /// `shares` has an element for each of `reserved`.
    pub fn of_reserved(
        reserved: &'a [ReservedApplication],
        shares: impl Iterator<Item = &'a Shares>,
    ) -> Self {
        let new = reserved.iter().zip(shares).map(|(reserved, shares)| NewApplication {
            rule_id: reserved.rule_id,
            rule_version: reserved.rule_version,
            rule_name: &reserved.rule_name,
            limits_member: reserved.limits_member,
            code: reserved.code.as_deref(),
            amount: reserved.amount,
            points: reserved.points,
            shares,
            counters: &reserved.counters,
        });
        Self(new.collect())
    }

    /// For a new order, which must then be inserted with the result. Applications that cannot be packed are inserted
    /// here, and the result is empty.
    pub fn pack_or_insert(
        &self,
        program: &Program,
        order_id: &str,
        member: Option<&str>,
    ) -> Result<PackedApplications> {
        let share_count = || self.0.iter().map(|new| new.shares.iter().count()).sum::<usize>();
        // Only rows are in the index that counts a member's uses of a rule.
        let can_pack = (1..=CHUNK).contains(&self.0.len())
            && !self.0.iter().any(|new| new.limits_member)
            && share_count() <= MAX_PACKED_SHARES;
        if can_pack {
            return Ok(PackedApplications::new(&self.0));
        }
        self.insert(program, order_id, 1, member)?;
        Ok(PackedApplications::default())
    }

    /// Stores a row for each application.
    pub fn insert(
        &self,
        program: &Program,
        order_id: &str,
        revision: i32,
        member: Option<&str>,
    ) -> Result<()> {
        let query = sql!(
            "INSERT INTO loyalty._applications (
                 program, order_id, revision, member, applied_at, position, limits_member,
                 rule_id, rule_version, rule_name, code, discount_amount,
                 lines, line_cents,
                 limited_counters, counters, counter_holders, counter_periods, points)
             SELECT $1, $2, $3, $4, $5, $6 + n, $7[n],
                    $8[n], $9[n], $10[n], $11[n], $12[n],
                    $14[$13[n] + 1 : $13[n + 1]], $15[$13[n] + 1 : $13[n + 1]],
                    $17[n], $18[$16[n] + 1 : $16[n + 1]], $19[$16[n] + 1 : $16[n + 1]], $20[$16[n] + 1 : $16[n + 1]],
                    $21[n]
             FROM (SELECT generate_subscripts($8, 1) AS n) numbers"
        );
        for (rows_before, chunk) in (0_i32..).step_by(CHUNK).zip(self.0.chunks(CHUNK)) {
            let limits_member = Vec::from_iter(chunk.iter().map(|new| new.limits_member));
            let order =
                (program.name(), order_id, revision, member, program.now(), rows_before, limits_member);
            program.db.write(query, Joined(order, PackedApplications::new(chunk)))?;
        }
        Ok(())
    }
}

/// Several applications as arrays. As parameters, they are the columns of `_orders` from `rule_ids` to
/// `counter_periods`, and `rule_points`. The default has no applications, and is NULL in every column.
#[derive(Default)]
pub struct PackedApplications {
    rule_ids: Option<Vec<i64>>,
    rule_versions: Option<Vec<i32>>,
    rule_names: Option<Vec<Rc<str>>>,
    /// Also `None` if no application has a code, so that the column takes no space.
    codes: Option<Vec<Option<Rc<str>>>>,
    amounts: Option<Vec<Cents>>,
    shares: Option<ShareArrays>,
    counters: Option<CounterArrays>,
    /// Also `None` if no application gave points.
    points: Option<Vec<Option<i64>>>,
}

impl PackedApplications {
    fn new(applications: &[NewApplication]) -> Self {
        let all = || applications.iter();
        let has_codes = all().any(|new| new.code.is_some());
        Self {
            rule_ids: Some(all().map(|new| new.rule_id).collect()),
            rule_versions: Some(all().map(|new| new.rule_version).collect()),
            rule_names: Some(all().map(|new| new.rule_name.into()).collect()),
            codes: has_codes.then(|| all().map(|new| new.code.map(Rc::from)).collect()),
            amounts: Some(all().map(|new| new.amount).collect()),
            shares: Some(ShareArrays::new(all().map(|new| new.shares))),
            counters: Some(CounterArrays::new(all().map(|new| new.counters))),
            points: all().any(|new| new.points.is_some()).then(|| all().map(|new| new.points).collect()),
        }
    }
}

impl ToRow for PackedApplications {
    fn write(&self, columns: &mut RowWriter) -> Result<()> {
        let (shares, counters) = (self.shares.as_ref(), self.counters.as_ref());
        let arrays = (
            &self.rule_ids,
            &self.rule_versions,
            &self.rule_names,
            &self.codes,
            &self.amounts,
            shares.map(|shares| &shares.ends),
            shares.map(|shares| &shares.line_numbers),
            shares.map(|shares| &shares.cents),
            counters.map(|counters| &counters.ends),
            counters.map(|counters| &counters.limited_counts),
            counters.map(|counters| &counters.owners),
            counters.and_then(|counters| counters.holders.as_ref()),
            counters.and_then(|counters| counters.periods.as_ref()),
            &self.points,
        );
        arrays.write(columns)
    }
}
