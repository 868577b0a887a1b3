//! The only place where users' tables, views and functions are run: as the reader role, read-only, under
//! fixed settings, in a subtransaction that is always rolled back.

use std::cell::Cell;

use pgrx::pg_sys;

use super::db::{Db, c_string, set_at_this_level};
use super::deadline::Deadline;
use super::guard::Caught;
use super::identity::as_role;
use super::notice::log_on_server;
use super::subtransaction::Outcome;
use super::zone::Zone;
use crate::error::{Error, Result, quoted};

const QUERY_CANCELED: &str = "57014";
/// A source may call the extension. One that asks about itself twice would double its work at each level.
const MAX_NESTED_READS: u8 = 4;

thread_local! {
    static NESTED_READS: Cell<u8> = const { Cell::new(0) };
    /// When the statement began that last logged a failure, and the failure.
    static LAST_LOGGED: Cell<Option<(i64, Failure)>> = const { Cell::new(None) };
}

/// Who reads, and for how long.
pub struct Reading<'a> {
    pub role: &'a str,
    pub zone: Zone,
    pub timeout_ms: Option<i32>,
}

/// Proof of being inside `Db::as_reader`.
pub struct Reader<'a> {
    pub(super) db: &'a Db,
}

/// All that is told of a read that failed. Its text can hold data, and goes only to the server's log.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Failure {
    pub sqlstate: [u8; 5],
}

impl Failure {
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

    /// The read's own, or another server's. Any other cancel is raised.
    pub fn is_timeout(self) -> bool {
        self.sqlstate() == QUERY_CANCELED
    }
}

impl Db {
    /// An error of either kind is a `Failure`, except those that are about the caller's statement or
    /// transaction.
    pub fn as_reader<T>(
        &self,
        reading: &Reading,
        body: impl FnOnce(&Reader) -> Result<T>,
    ) -> Result<T, Failure> {
        let (timed_out, outer_reads) = (Cell::new(false), NESTED_READS.get());
        let outcome = self.subtransaction(|| {
            if outer_reads == MAX_NESTED_READS {
                return Err(Error::too_large(format!("reads are nested more than {MAX_NESTED_READS} deep")));
            }
            NESTED_READS.set(outer_reads + 1);
            let missing = || Error::not_found(format!("role {} does not exist", quoted(reading.role)));
            let role = self.find_role(reading.role).ok_or_else(missing)?;
            self.confine(reading.zone)?;
            let _deadline =
                reading.timeout_ms.and_then(|milliseconds| Deadline::start(milliseconds, &timed_out));
            as_role(role, pg_sys::SECURITY_RESTRICTED_OPERATION, || body(&Reader { db: self }))
                .map(Outcome::Undo)
        });
        NESTED_READS.set(outer_reads);
        let (sqlstate, message) = match outcome.unwrap_or_else(|error| Err(error.into())) {
            Err(caught) if is_the_callers(&caught, timed_out.get()) => caught.without_context().rethrow(),
            _ if timed_out.get() => (QUERY_CANCELED.to_owned(), "it ran past its timeout".to_owned()),
            Err(caught) => (caught.sqlstate(), caught.message()),
            Ok(value) => return Ok(value),
        };
        let failure = Failure::new(&sqlstate);
        // SAFETY: it reads a global.
        let this = Some((unsafe { pg_sys::GetCurrentStatementStartTimestamp() }, failure));
        // One statement can ask about a million subjects.
        if LAST_LOGGED.replace(this) != this {
            log_on_server(&format!(
                "loyalty: a read for eligibility failed with SQLSTATE {sqlstate}: {message}"
            ));
        }
        Err(failure)
    }

    /// The subtransaction's rollback undoes all of this.
    fn confine(&self, zone: Zone) -> Result<()> {
        // SAFETY: these read and write globals, and the rollback closes the level of settings.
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
        if !zone.is_the_sessions() {
            set_at_this_level(c"TimeZone", &c_string(zone.name())?);
        }
        Ok(())
    }
}

fn is_the_callers(caught: &Caught, timed_out: bool) -> bool {
    match caught.sqlstate().as_str() {
        "40001" | "40P01" => true,
        _ if caught.is_hearsay() => false,
        QUERY_CANCELED => !timed_out,
        // SAFETY: it reads a global. Without the caller's lock_timeout, it was a source that would not wait.
        "55P03" => unsafe { pg_sys::LockTimeout > 0 },
        _ => false,
    }
}
