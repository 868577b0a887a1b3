//! Reading the points that count toward a member's status, and writing a granted status.

use super::members::{StatusGrant, StoredMember};
use crate::error::Result;
use crate::pg::{row, sql};
use crate::points::entry::StatusPoints;
use crate::time::Timestamp;

/// Most members have fewer earnings than this in a period. Reading so few costs less than starting a query that sums.
const FEW_EARNINGS: i64 = 24;

row!(StatusPoints { earned_at, points });

impl StoredMember<'_> {
    /// The status points earned between two instants. The sum stops at the largest `bigint`, which reaches any status.
    pub fn status_points(&self, since: Timestamp, until: Timestamp) -> Result<i64> {
        let query = sql!(
            "SELECT points FROM loyalty._status_points
             WHERE program = $1 AND member = $2 AND earned_at > $3 AND earned_at < $4 LIMIT $5"
        );
        let first: Vec<i64> = self.program.db.read(query, self.parameters((since, until, FEW_EARNINGS)))?;
        if (first.len() as i64) < FEW_EARNINGS
            && let Some(sum) = first.into_iter().try_fold(0, i64::checked_add)
        {
            return Ok(sum);
        }
        let query = sql!(
            "SELECT least(coalesce(sum(points), 0), $4)::bigint FROM loyalty._status_points
             WHERE program = $1 AND member = $2 AND earned_at > $3 AND earned_at < $5"
        );
        Ok(self.program.db.read_one(query, self.parameters((since, i64::MAX, until)))?.unwrap_or(0))
    }

    /// The status points of each instant between two instants, less what refunds took of them, oldest first.
    pub fn earnings(&self, since: Timestamp, until: Timestamp) -> Result<Vec<StatusPoints>> {
        let query = sql!(
            "SELECT earned_at, least(sum(points), $4)::bigint FROM loyalty._status_points
             WHERE program = $1 AND member = $2 AND earned_at > $3 AND earned_at < $5
             GROUP BY earned_at ORDER BY earned_at"
        );
        self.program.db.read(query, self.parameters((since, i64::MAX, until)))
    }

    pub fn save_grant(&self, grant: Option<&StatusGrant>) -> Result<()> {
        let query = sql!(
            "INSERT INTO loyalty._members (program, member, granted_status, granted_until, granted_at)
             VALUES ($1, $2, $3, $4, $5)
             ON CONFLICT (program, member) DO UPDATE SET granted_status = $3, granted_until = $4, granted_at = $5
             WHERE _members.merged_into IS NULL"
        );
        let columns = (
            grant.map(|grant| &grant.status),
            grant.map(|grant| grant.until),
            grant.map(|grant| grant.granted_at),
        );
        if self.program.db.write(query, self.parameters(columns))? == 0 {
            return Err(StoredMember::load(self.program, self.name)?.merged_error()?);
        }
        Ok(())
    }
}
