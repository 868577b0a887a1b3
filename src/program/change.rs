//! Changes a program's settings or definitions. The changes of one program wait for each other.

use super::access::Program;
use super::cache::{self, DEFAULT};
use super::settings::ProgramSettings;
use super::store::{self, IfMissing, NewSettings};
use crate::document::{Json, merge};
use crate::error::Result;
use crate::pg::row::ToRow;
use crate::pg::{Db, Query, random_token};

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

    fn lock(db: &'a Db, name: &str, if_missing: IfMissing) -> Result<Self> {
        db.require_writable();
        Self::go_to(db, name)?;
        let loaded = cache::lock(db, name, if_missing)?;
        // The call gets a token of its own, so that what it caches before its change is never found again.
        Self::admit_caller(db, random_token()?, loaded)
    }

    /// Applies `changes` to the settings, and gives their version. A program that does not exist is created.
    /// `check_sections` lets the areas refuse the new settings.
    pub fn configure(
        db: &'a Db,
        name: &str,
        changes: Json,
        check_sections: fn(Json) -> Result<()>,
    ) -> Result<i32> {
        let program = Self::lock(db, name, IfMissing::Create)?;
        let before = &program.loaded;
        let document = merge(before.document.as_json(), changes, "settings")?;
        let document = document.as_json();
        let settings = ProgramSettings::read(document)?;
        settings.check_zone(&before.settings)?;
        check_sections(document)?;
        if before.settings_version > 0 && document == before.document.as_json() {
            return Ok(before.settings_version);
        }
        settings.check_roles(db, &before.settings)?;
        cache::forget_locked(name);
        let new =
            NewSettings { document, parsed: &settings, token: random_token()?, created_at: program.now() };
        store::add_version(db, name, &new)
    }

    /// Runs a query that writes definitions, and renews the token if the query wrote any row.
    pub fn write_definitions(&self, query: &Query, parameters: impl ToRow) -> Result<()> {
        if self.db.write(query, parameters)? > 0 { self.renew_token() } else { Ok(()) }
    }

    /// Makes every backend drop what it has cached of the program. Whoever changes a definition must call this.
    pub fn renew_token(&self) -> Result<()> {
        cache::renew_token(self.db, &self.loaded.name)
    }
}
