//! `Program`: one call's access to one program.

use std::cell::OnceCell;
use std::rc::Rc;

use super::cache;
use super::ids::skip_ids_of_program;
use super::loaded::{LoadedProgram, Section};
use super::settings::ProgramSettings;
use super::store::{self, ProgramRow};
use crate::document::{Currency, JsonBuf};
use crate::error::{Error, Result, quoted};
use crate::pg::{Db, Zone};
use crate::time::Timestamp;

/// A program that the caller may use, with the call's database connection and clock.
#[derive(Clone)]
pub struct Program<'a> {
    pub db: &'a Db,
    pub(super) loaded: Rc<LoadedProgram>,
    /// Today's settings, kept while `with_settings_version` puts an earlier version in `loaded`.
    todays: Rc<LoadedProgram>,
    token: i64,
    now: Timestamp,
    /// The key for hashing identifiers, once the call has read it.
    pub(super) identifier_key: OnceCell<String>,
}

impl<'a> Program<'a> {
    /// Opens the program as the call's snapshot has it.
    pub fn open(db: &'a Db, name: impl AsRef<str>) -> Result<Self> {
        Self::go_to(db, name.as_ref())?;
        let loaded = cache::current(db, name.as_ref())?;
        Self::admit_caller(db, loaded.token, loaded)
    }

    /// On a cluster, points the call's queries at the program's shard, and catches this node's sequences up with the
    /// program's ids. Every way of opening a program starts with this.
    pub(super) fn go_to(db: &Db, name: &str) -> Result<()> {
        db.go_to_program(name)?;
        if db.is_read_only() {
            Ok(())
        } else {
            db.after_possible_move(name, || skip_ids_of_program(db, name))
        }
    }

    /// Refuses a caller whom the program's `roles` setting keeps out.
    pub(super) fn admit_caller(db: &'a Db, token: i64, loaded: Rc<LoadedProgram>) -> Result<Self> {
        if !caller_may_use(db, loaded.settings.roles.as_deref()) {
            let (caller, program) = (quoted(&db.caller_name()), quoted(&loaded.name));
            return Err(Error::forbidden(format!("role {caller} may not use program {program}"))
                .hint("Only members of the roles in the program's \"roles\" setting may."));
        }
        Ok(Self {
            db,
            todays: Rc::clone(&loaded),
            loaded,
            token,
            now: db.now()?,
            identifier_key: OnceCell::new(),
        })
    }

    /// The same program with the settings of an earlier version. Its definitions and its clock stay today's.
    pub fn with_settings_version(&self, version: i32) -> Result<Self> {
        if version == self.version() {
            return Ok(self.clone());
        }
        let row =
            store::find_version(self.db, self.name(), version)?.unwrap_or_else(ProgramRow::unconfigured);
        let loaded = LoadedProgram::new(self.name(), row)?;
        loaded.require_known_zone()?;
        Ok(Self { loaded, ..self.clone() })
    }

    /// A version of the settings, as it is stored. Version 0 has none.
    pub fn settings_document(&self, version: i32) -> Result<Option<JsonBuf>> {
        Ok(store::find_version(self.db, self.name(), version)?.map(|row| row.document))
    }

    /// Undoes `with_settings_version`.
    pub fn as_of_today(&self) -> Self {
        Self { loaded: Rc::clone(&self.todays), ..self.clone() }
    }

    /// The version of the settings that had been written by `instant`.
    pub fn settings_version_at(&self, instant: Timestamp) -> Result<i32> {
        store::version_at(self.db, self.name(), instant)
    }

    /// The same program, for storing what happened at another time.
    pub fn with_clock(&self, now: Timestamp) -> Self {
        Self { now, ..self.clone() }
    }

    pub fn name(&self) -> &str {
        &self.loaded.name
    }

    /// The name in a form that a cache can keep as its key without copying the text.
    pub fn shared_name(&self) -> Rc<str> {
        Rc::clone(&self.loaded.name)
    }

    /// The key for anything that is cached from the program's definitions. Every change to them gives a new token.
    pub fn token(&self) -> i64 {
        self.token
    }

    /// The version of the settings, which is 0 until the program is first configured.
    pub fn version(&self) -> i32 {
        self.loaded.settings_version
    }

    pub fn now(&self) -> Timestamp {
        self.now
    }

    pub fn settings(&self) -> &ProgramSettings {
        &self.loaded.settings
    }

    pub fn zone(&self) -> Zone {
        self.settings().zone
    }

    pub fn currency(&self) -> Currency {
        self.settings().currency
    }

    /// An area's part of the settings. It is parsed on first use, and cached with the program.
    pub fn section<T: Section>(&self) -> Result<Rc<T>> {
        self.loaded.section()
    }
}

/// Whether the caller may use a program that has this `roles` setting.
pub(super) fn caller_may_use(db: &Db, roles: Option<&[String]>) -> bool {
    roles.is_none_or(|roles| roles.iter().any(|role| db.caller_has(role)))
}
