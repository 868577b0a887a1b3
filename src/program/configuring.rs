//! Opens a program whose settings are about to be written. Such a program need not exist yet.

use super::access::Program;
use super::cache;
use super::loaded::LoadedProgram;
use super::store::{self, IfMissing, ProgramRow};
use crate::document::{Json, merge};
use crate::error::Result;
use crate::pg::{Db, random_token};

impl<'a> Program<'a> {
    /// As `open_for_change`, but creates the program if it is missing, and admits a time zone that the server lacks.
    pub fn open_to_configure(db: &'a Db, name: &str) -> Result<Self> {
        db.require_writable();
        Self::go_to(db, name)?;
        Self::admit_caller(db, random_token()?, cache::lock(db, name, IfMissing::Create)?)
    }

    /// The program with the settings that `changes` would give it. Nothing is written or locked.
    pub fn preview(db: &'a Db, name: &str, changes: Json) -> Result<Self> {
        Self::go_to(db, name)?;
        let row = store::find(db, name)?.unwrap_or_else(ProgramRow::unconfigured);
        let stored = Self::admit_caller(db, random_token()?, LoadedProgram::new(name, row)?)?;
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
