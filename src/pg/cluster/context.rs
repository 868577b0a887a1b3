//! What a call takes along to another node: the caller's settings, and the role that the caller connected as.
//!
//! Any role can call `_enter`, and most may neither set `loyalty.now` nor claim a gateway's login. So the sender signs
//! the context with the nodes' secret. Sessions of the same role can read the signed statement in `pg_stat_activity`,
//! so a signature holds only for one role and one key, and for a few minutes.

use std::cell::RefCell;
use std::ffi::CStr;

use hmac::{Hmac, KeyInit, Mac};
use pgrx::pg_sys;
use sha2::Sha256;

use super::layout::Layout;
use crate::document::digest_text;
use crate::error::{Error, Result};
use crate::pg::backend::memo::TransactionPoint;
use crate::pg::call::clock::statement_start;
use crate::pg::call::db::Db;
use crate::pg::ffi::settings::{current_value, set_at_this_level};
use crate::pg::ffi::text::c_string;

/// The settings that can change what a call does.
const SETTINGS: [&CStr; 7] = [
    c"loyalty.now",
    c"loyalty.actor",
    c"request.jwt.claims",
    c"TimeZone",
    c"DateStyle",
    c"lock_timeout",
    c"transaction_read_only",
];

/// The nodes' clocks must agree to within this.
const SIGNATURE_LIFETIME_MINUTES: u64 = 5;

/// The last call that came from another node.
struct Arrival {
    point: TransactionPoint,
    statement_start: pg_sys::TimestampTz,
    key: String,
    login: String,
    jwt_claims: String,
    search_path: String,
}

thread_local! {
    static ARRIVAL: RefCell<Option<Arrival>> = const { RefCell::new(None) };
}

/// Gives `read` the arrival of the present statement, if another node sent it.
fn with_arrival<T>(read: impl FnOnce(&Arrival) -> T) -> Option<T> {
    let is_present =
        |arrival: &&Arrival| arrival.statement_start == statement_start() && arrival.point.is_not_undone();
    ARRIVAL.with_borrow(|arrival| arrival.as_ref().filter(is_present).map(read))
}

/// The key because of which another node sent the present statement here, if one did.
pub fn arrival_key() -> Option<String> {
    with_arrival(|arrival| arrival.key.clone())
}

/// The caller's `search_path`, if another node sent the present statement. It is not in force on this node.
pub fn senders_search_path() -> Option<String> {
    with_arrival(|arrival| arrival.search_path.clone())
}

fn clock() -> pg_sys::TimestampTz {
    // SAFETY: this only reads the system's clock.
    unsafe { pg_sys::GetCurrentTimestamp() }
}

fn is_recent(signed_at: &str) -> bool {
    signed_at
        .parse()
        .is_ok_and(|signed_at| clock().abs_diff(signed_at) <= SIGNATURE_LIFETIME_MINUTES * 60_000_000)
}

impl Db {
    /// As `login_name`, but on the node that the caller connected to. Citus connects to the others as the current role.
    pub fn original_login_name(&self) -> String {
        with_arrival(|arrival| arrival.login.clone()).unwrap_or_else(|| self.login_name())
    }

    /// As `jwt_claims`, but those that were signed together with the original login.
    pub fn original_jwt_claims(&self) -> String {
        with_arrival(|arrival| arrival.jwt_claims.clone()).unwrap_or_else(|| self.jwt_claims())
    }

    /// The values of `SETTINGS`, and then the `search_path`, the login, the time and the signature.
    pub(super) fn pack_context(&self, layout: &Layout, key: &str) -> Result<Vec<String>> {
        self.unpin_search_path();
        let search_path = current_value(c"search_path").to_string_lossy().into_owned();
        // Values travel as text, and only this style of date is read the same way everywhere.
        self.pin_search_path();
        if !current_value(c"DateStyle").to_bytes().starts_with(b"ISO") {
            set_at_this_level(c"DateStyle", c"ISO");
        }
        let value = |name: &&CStr| {
            let invalid = |_| Error::invalid(format!("{} is not valid UTF-8", name.to_string_lossy()));
            current_value(name).into_string().map_err(invalid)
        };
        let mut context = SETTINGS.iter().map(value).collect::<Result<Vec<_>>>()?;
        context.extend([search_path, self.login_name(), clock().to_string()]);
        context.push(self.signature_of(layout, key, &context)?);
        Ok(context)
    }

    /// Puts a context in force. The settings last until the transaction ends, or the next call arrives.
    pub(super) fn unpack_context(&self, layout: &Layout, key: &str, context: &[String]) -> Result<()> {
        let forged = || {
            Error::forbidden("the call was not signed by a node of this cluster")
                .hint("If a node has been restored or replaced, call loyalty.distribute() again.")
        };
        let (signature, signed) = context.split_last().ok_or_else(forged)?;
        // Comparing signatures of the two signatures takes a time that says nothing about the right one.
        let hidden = |signature: &String| self.signature_of(layout, key, std::slice::from_ref(signature));
        let (values, [search_path, login, signed_at]) = signed.split_last_chunk().ok_or_else(forged)?;
        if values.len() != SETTINGS.len()
            || hidden(signature)? != hidden(&self.signature_of(layout, key, signed)?)?
        {
            return Err(forged());
        }
        if !is_recent(signed_at) {
            let message =
                format!("the call was not signed within {SIGNATURE_LIFETIME_MINUTES} minutes of now");
            return Err(Error::forbidden(message).hint("The nodes' clocks must agree."));
        }
        for (name, value) in SETTINGS.into_iter().zip(values) {
            let value = c_string(value)?;
            let would_allow_writes = name == c"transaction_read_only" && value.as_c_str() == c"off";
            if current_value(name) != value && !would_allow_writes {
                set_for_transaction(name, &value);
            }
        }
        let point = TransactionPoint::now();
        ARRIVAL.set(Some(Arrival {
            point,
            statement_start: statement_start(),
            key: key.to_owned(),
            login: login.clone(),
            jwt_claims: self.jwt_claims(),
            search_path: search_path.clone(),
        }));
        Ok(())
    }

    fn signature_of(&self, layout: &Layout, key: &str, parts: &[String]) -> Result<String> {
        let mut hash = Hmac::<Sha256>::new_from_slice(layout.secret.as_bytes()).map_err(Error::bug)?;
        for part in parts.iter().map(String::as_str).chain([key, &self.caller_name()]) {
            hash.update(part.as_bytes());
            hash.update(b"\0");
        }
        Ok(digest_text(&hash.finalize().into_bytes()))
    }
}

/// SET LOCAL, with a superuser's rights.
fn set_for_transaction(name: &CStr, value: &CStr) {
    use pg_sys::{GucAction::GUC_ACTION_LOCAL, GucContext::PGC_SUSET, GucSource::PGC_S_SESSION};
    let (name, value, level) = (name.as_ptr(), value.as_ptr(), pg_sys::PGERROR.cast_signed());
    // SAFETY: PostgreSQL copies both C strings.
    unsafe {
        pg_sys::set_config_option(name, value, PGC_SUSET, PGC_S_SESSION, GUC_ACTION_LOCAL, true, level, false)
    };
}
