//! Changes or previews a program's settings. The program need not exist yet.

use super::access::Program;
use super::cache;
use super::loaded::LoadedProgram;
use super::settings::ProgramSettings;
use super::store::{self, IfMissing, NewSettings, ProgramRow};
use crate::document::{Json, merge};
use crate::error::Result;
use crate::pg::Db;
use crate::random::random_i64;

impl<'a> Program<'a> {
    /// As `open_for_change`, but creates the program if it is missing, and admits a time zone that the server lacks.
    pub fn open_to_configure(db: &'a Db, name: &str) -> Result<Self> {
        Self::lock(db, name, IfMissing::Create)
    }

    /// Applies `changes` to the settings, and gives their version. A program that does not exist is created.
    /// `check_sections` lets the areas refuse the new settings.
    pub fn configure(
        db: &'a Db,
        name: &str,
        changes: Json,
        check_sections: fn(Json) -> Result<()>,
    ) -> Result<i32> {
        let program = Self::open_to_configure(db, name)?;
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
            NewSettings { document, parsed: &settings, token: random_i64()?, created_at: program.now() };
        store::add_version(db, name, &new)
    }

    /// The program with the settings that `changes` would give it. Nothing is written or locked.
    pub fn preview(db: &'a Db, name: &str, changes: Json) -> Result<Self> {
        Self::go_to(db, name)?;
        let row = store::find(db, name)?.unwrap_or_else(ProgramRow::unconfigured);
        let stored = Self::admit_caller(db, random_i64()?, LoadedProgram::new(name, row)?)?;
        let document = merge(stored.document(), changes, "settings")?;
        let loaded =
            LoadedProgram::new(name, ProgramRow { token: 0, settings_version: stored.version(), document })?;
        loaded.settings.check_zone(stored.settings())?;
        Self::admit_caller(db, stored.token(), loaded)
    }

    /// All the settings, as they are stored.
    pub fn document(&self) -> Json<'_> {
        self.loaded.document.as_json()
    }
}
