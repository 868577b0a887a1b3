//! Locks a program for a change, and renews its token. The changes of one program wait for each other.

use super::access::Program;
use super::cache::{self, DEFAULT};
use super::store::IfMissing;
use crate::error::Result;
use crate::pg::row::ToRow;
use crate::pg::{Db, Query};
use crate::random::random_i64;

impl<'a> Program<'a> {
    /// Opens the program in order to change its definitions or codes. This waits for other changes, and holds them
    /// off until the transaction ends. The stored token stays as it is until `renew_token`.
    pub fn open_for_change(db: &'a Db, name: impl AsRef<str>) -> Result<Self> {
        let name = name.as_ref();
        let program =
            Self::lock(db, name, if name == DEFAULT { IfMissing::Create } else { IfMissing::Skip })?;
        program.loaded.require_known_zone()?;
        Ok(program)
    }

    pub(super) fn lock(db: &'a Db, name: &str, if_missing: IfMissing) -> Result<Self> {
        db.require_writable();
        Self::go_to(db, name)?;
        let loaded = cache::lock(db, name, if_missing)?;
        // The call gets a token of its own, so that what it caches before its change is never found again.
        Self::admit_caller(db, random_i64()?, loaded)
    }

    /// Runs a query that writes definitions. If the query wrote any row, this renews the token and gives true.
    pub fn write_definitions(&self, query: &Query, parameters: impl ToRow) -> Result<bool> {
        let has_written = self.db.write(query, parameters)? > 0;
        if has_written {
            self.renew_token()?;
        }
        Ok(has_written)
    }

    /// Makes every backend drop what it has cached of the program. Whoever changes a definition must call this.
    pub fn renew_token(&self) -> Result<()> {
        cache::renew_token(self.db, &self.loaded.name)
    }
}
