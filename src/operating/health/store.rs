//! The queries behind `health`.

use crate::document::JsonBuf;
use crate::error::Result;
use crate::money::Cents;
use crate::pg::{Db, row, sql};
use crate::program::Program;

pub struct LimitedRule {
    pub name: String,
    pub definition: JsonBuf,
    pub uses: i64,
    pub cents: Cents,
}

row!(LimitedRule { name, definition, uses, cents });

/// The counts include what live reservations hold, since an order cannot have that either.
pub fn live_rules_with_limits(program: &Program) -> Result<Vec<LimitedRule>> {
    let query = sql!(
        "SELECT r.name, r.definition, least(taken.uses - lapsed.uses, $3)::bigint,
                least(taken.cents - lapsed.cents, $3)::bigint
         FROM loyalty._rules r,
              LATERAL (SELECT coalesce(sum(uses), 0), coalesce(sum(cents), 0) FROM loyalty._counters
                       WHERE program = $1 AND counter = r.family AND holder = '' AND period = '-infinity'
                      ) taken (uses, cents),
              LATERAL (SELECT coalesce(sum(uses), 0), coalesce(sum(cents), 0) FROM loyalty._reserved_claims
                       WHERE program = $1 AND counter = r.family AND holder = '' AND period = '-infinity'
                         AND expires_at <= $2) lapsed (uses, cents)
         WHERE r.program = $1 AND r.is_active AND r.starts_at <= $2 AND $2 < least(r.ends_at, r.retires_at)
           AND r.definition ?| '{usage_limit, budget_cents}'
         ORDER BY r.name"
    );
    program.db.read(query, (program.name(), program.now(), i64::MAX))
}

pub fn versions_in_use_and_on_disk(db: &Db) -> Result<Option<(String, String)>> {
    let query = sql!(
        "SELECT installed_version, default_version FROM pg_available_extensions
         WHERE name = 'loyalty' AND installed_version <> default_version"
    );
    db.read_one(query, ())
}
