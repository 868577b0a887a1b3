//! Runs the views and functions that users register for eligibility. They run as the reader role, read-only, under
//! settings that no caller can change, and in a subtransaction that is always rolled back.

use std::cell::Cell;

use pgrx::pg_sys;

use super::deadline::{Deadline, Interruption, request_cancel};
use super::released_locks::LockWatch;
use crate::error::{Error, Result, quoted};
use crate::pg::backend::zone::Zone;
use crate::pg::call::clock::statement_start;
use crate::pg::call::db::Db;
use crate::pg::call::identity::as_role;
use crate::pg::call::subtransaction::{Ending, SubtransactionError};
use crate::pg::cluster::presence::is_about_the_cluster;
use crate::pg::ffi::caught::Caught;
use crate::pg::ffi::guard::check_interrupts;
use crate::pg::ffi::notice::log_on_server;
use crate::pg::ffi::settings::set_at_this_level;
use crate::pg::ffi::text::c_string;

const QUERY_CANCELED: &str = "57014";
/// Users' code may call the extension in turn. Code that asks about itself twice doubles its work at each level.
const MAX_NESTING_DEPTH: u8 = 4;

thread_local! {
    static NESTING_DEPTH: Cell<u8> = const { Cell::new(0) };
    /// The failure that was last written to the server's log.
    static LAST_LOGGED: Cell<Option<LoggedFailure>> = const { Cell::new(None) };
}

#[derive(Clone, Copy, PartialEq)]
struct LoggedFailure {
    statement_start: pg_sys::TimestampTz,
    failure: ReadFailure,
}

/// The role, the time zone and the time limit of a read.
pub struct ReadOptions<'a> {
    pub role: &'a str,
    pub zone: Zone,
    pub timeout_ms: Option<i32>,
}

/// Only `Db::as_reader` makes a `Reader`, so a method of it can only run under that function's restrictions.
pub struct Reader<'a> {
    pub(in crate::pg) db: &'a Db,
}

/// A failed read, as the caller sees it. The error's message can hold data, so it goes only to the server's log.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ReadFailure {
    pub sqlstate: [u8; 5],
}

impl ReadFailure {
    fn new(sqlstate: &str) -> Self {
        Self { sqlstate: sqlstate.as_bytes().try_into().unwrap_or_default() }
    }

    pub fn sqlstate(&self) -> &str {
        str::from_utf8(&self.sqlstate).unwrap_or_default()
    }

    /// Whether a value was at fault, as in an overflow.
    pub fn is_about_data(self) -> bool {
        self.sqlstate.starts_with(b"22")
    }

    /// Whether the read ran past its own timeout, or another server's. Any other cancel is raised and never becomes
    /// a `ReadFailure`.
    pub fn is_timeout(self) -> bool {
        self.sqlstate() == QUERY_CANCELED
    }
}

/// Why a read gave no value.
enum ReadError {
    Timeout,
    Error(Caught),
}

impl Db {
    /// Runs `body` under the reader's restrictions, and runs it again if a table was reloaded meanwhile.
    ///
    /// An error that `body` returns or PostgreSQL raises becomes a `ReadFailure`. An error about the caller's
    /// statement, the caller's transaction or the server's resources is raised instead.
    pub fn as_reader<T>(
        &self,
        options: &ReadOptions,
        mut body: impl FnMut(&Reader) -> Result<T>,
    ) -> Result<T, ReadFailure> {
        let snapshot = self.snapshot();
        let mut outcome = self.try_read(options, &mut body);
        // The read may have failed because a reloaded table looked empty. The rollback has released the read's
        // locks, so there is no telling which tables it used, and any reloaded table counts.
        if matches!(outcome, Err(ReadError::Error(_))) && snapshot.is_outdated(|_| true) {
            self.forget_snapshot();
            outcome = self.try_read(options, &mut body);
        }
        let (sqlstate, message) = match outcome {
            Ok(value) => return Ok(value),
            Err(ReadError::Timeout) => (QUERY_CANCELED.to_owned(), "it ran past its timeout".to_owned()),
            Err(ReadError::Error(caught)) => (caught.sqlstate(), caught.message()),
        };
        let failure = ReadFailure::new(&sqlstate);
        let logged = Some(LoggedFailure { statement_start: statement_start(), failure });
        // One statement can ask about a million subjects, so a repeated failure is logged only once.
        if LAST_LOGGED.replace(logged) != logged {
            log_on_server(&format!(
                "loyalty: a read for eligibility failed with SQLSTATE {sqlstate}: {message}"
            ));
        }
        Err(failure)
    }

    fn try_read<T>(
        &self,
        options: &ReadOptions,
        body: &mut impl FnMut(&Reader) -> Result<T>,
    ) -> Result<T, ReadError> {
        let (interruption, outer_depth) = (Cell::new(None), NESTING_DEPTH.get());
        let read = || {
            if outer_depth == MAX_NESTING_DEPTH {
                return Err(Error::too_large(format!("reads are nested more than {MAX_NESTING_DEPTH} deep")));
            }
            NESTING_DEPTH.set(outer_depth + 1);
            let missing = || Error::not_found(format!("role {} does not exist", quoted(options.role)));
            let role = self.find_role(options.role).ok_or_else(missing)?;
            self.restrict_session(options.zone)?;
            let _deadline = Deadline::start(options.timeout_ms, &interruption);
            as_role(role, pg_sys::SECURITY_RESTRICTED_OPERATION, || {
                self.read_sources(|| body(&Reader { db: self })).map(Ending::Undo)
            })
        };
        let outcome = LockWatch::pause(|| self.try_subtransaction(read));
        NESTING_DEPTH.set(outer_depth);
        let outcome = outcome.map_err(|error| match error {
            SubtransactionError::Returned(error) => Caught::from(error),
            SubtransactionError::Raised(caught) => caught,
        });
        match (outcome, interruption.get()) {
            (Err(caught), interruption) if must_be_raised(self, &caught, interruption) => {
                caught.without_context().rethrow()
            }
            (_, Some(Interruption::CallersCancel)) => {
                // The read ended, or failed in another way, before it noticed the cancel.
                request_cancel();
                check_interrupts();
                Err(ReadError::Timeout)
            }
            (_, Some(Interruption::Timeout)) => Err(ReadError::Timeout),
            (outcome, None) => outcome.map_err(ReadError::Error),
        }
    }

    /// Makes the transaction read-only, and fixes its settings. The subtransaction's rollback undoes all of this.
    fn restrict_session(&self, zone: Zone) -> Result<()> {
        // SAFETY: these only read and write global variables, and the rollback closes the nesting level of
        // settings.
        let sends_notices = unsafe {
            pg_sys::XactReadOnly = true;
            pg_sys::NewGUCNestLevel();
            pg_sys::client_min_messages < pg_sys::PGERROR.cast_signed()
        };
        self.pin_search_path();
        // Notices and printed plans can hold data.
        if sends_notices {
            set_at_this_level(c"client_min_messages", c"error");
        }
        self.restore_database_defaults()?;
        if !zone.is_session_zone() {
            set_at_this_level(c"TimeZone", &c_string(zone.name())?);
        }
        Ok(())
    }
}

/// Whether the error is not the fault of the users' code. Such an error must reach the caller, or else a binding
/// that lets uncertain subjects through would do so because of it.
fn must_be_raised(db: &Db, caught: &Caught, interruption: Option<Interruption>) -> bool {
    let sqlstate = caught.sqlstate();
    if interruption == Some(Interruption::CallersCancel) {
        return sqlstate == QUERY_CANCELED && !caught.has_foreign_sqlstate();
    }
    match sqlstate.as_str() {
        // After a serialization failure or a deadlock, the caller must run the transaction again.
        "40001" | "40P01" => true,
        _ if caught.has_foreign_sqlstate() => false,
        QUERY_CANCELED => interruption.is_none(),
        // A lock error is the caller's only if its lock_timeout ran out. Otherwise the users' code asked not to
        // wait.
        // SAFETY: this only reads a global variable.
        "55P03" => caught.source_file() == "postgres.c" && unsafe { pg_sys::LockTimeout > 0 },
        _ => is_about_resources(caught, &sqlstate) || is_about_the_cluster(caught, db.is_on_a_shard()),
    }
}

fn is_about_resources(caught: &Caught, sqlstate: &str) -> bool {
    match sqlstate {
        // These SQLSTATEs mean a full stack, an I/O error, and a snapshot that is too old.
        "54001" | "58030" | "72000" => true,
        // This is how PostgreSQL refuses to allocate more than a gigabyte at once. It is never translated.
        "XX000" => caught.message().starts_with("invalid memory alloc request size"),
        // Class 54 counts only when PostgreSQL raised it. Passing a limit of the extension's is the fault of a rule
        // or a source.
        _ if sqlstate.starts_with("54") => !caught.source_file().is_empty(),
        // Class 53 is a lack of memory or disk, temp_file_limit, and the like.
        _ => sqlstate.starts_with("53"),
    }
}
