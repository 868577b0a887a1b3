//! The caller's identity and roles, and running as another role.
//!
//! Functions are entered with the caller's rights, since SECURITY DEFINER would hide who the caller is.

use pgrx::pg_sys::{self, Oid};

use super::db::Db;
use crate::pg::ffi::text::{c_string, owned_text};

/// For `as_role`: adds none of PostgreSQL's `SECURITY_` flags.
pub const NO_RESTRICTIONS: u32 = 0;

/// The roles that the extension creates.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    App,
    Report,
    Admin,
    Console,
    Portal,
}

impl Role {
    pub fn name(self) -> &'static str {
        match self {
            Self::App => "loyalty_app",
            Self::Report => "loyalty_report",
            Self::Admin => "loyalty_admin",
            Self::Console => "loyalty_console",
            Self::Portal => "loyalty_portal",
        }
    }
}

impl Db {
    /// The current role when the function was called.
    pub fn caller(&self) -> Oid {
        self.caller
    }

    pub fn caller_name(&self) -> String {
        role_name(self.caller)
    }

    /// The text of `request.jwt.claims`, which anyone can set.
    pub(in crate::pg) fn jwt_claims(&self) -> String {
        // SAFETY: the C function returns a C string, or null for a setting that does not exist.
        unsafe { owned_text(pg_sys::GetConfigOption(c"request.jwt.claims".as_ptr(), true, false)) }
    }

    /// The role that connected, whatever SET ROLE has done since.
    pub(in crate::pg) fn login_name(&self) -> String {
        // SAFETY: this only reads a global variable.
        role_name(unsafe { pg_sys::GetSessionUserId() })
    }

    /// Whether the caller has the rights of `role`. An admin also has the app and report roles, and a superuser has
    /// every role.
    pub fn caller_is(&self, role: Role) -> bool {
        self.caller_has(role.name())
            || (matches!(role, Role::App | Role::Report) && self.caller_is(Role::Admin))
    }

    /// Whether the caller has the rights of the role with this name. A superuser has them even if no such role
    /// exists.
    pub fn caller_has(&self, role: &str) -> bool {
        // SAFETY: these are catalog look-ups.
        unsafe {
            pg_sys::superuser_arg(self.caller)
                || self.find_role(role).is_some_and(|role| pg_sys::has_privs_of_role(self.caller, role))
        }
    }

    pub fn find_role(&self, name: &str) -> Option<Oid> {
        // PostgreSQL would compare only the start of a longer name.
        let name = c_string(name).ok().filter(|name| name.count_bytes() < pg_sys::NAMEDATALEN as usize)?;
        // SAFETY: this is a catalog look-up.
        Some(unsafe { pg_sys::get_role_oid(name.as_ptr(), true) }).filter(|&role| role != Oid::INVALID)
    }

    /// Runs `body` as the owner of the function that was called. No user's code may run in `body`.
    pub(in crate::pg) fn as_owner<T>(&self, body: impl FnOnce() -> T) -> T {
        as_role(self.signature.owner, NO_RESTRICTIONS, body)
    }
}

fn role_name(role: Oid) -> String {
    // SAFETY: this is a catalog look-up that gives a C string or null.
    unsafe { owned_text(pg_sys::GetUserNameFromId(role, true)) }
}

/// Runs `body` as `role`, with `restrictions` added to PostgreSQL's `SECURITY_` flags. If `body` unwinds, the abort
/// restores the role.
pub fn as_role<T>(role: Oid, restrictions: u32, body: impl FnOnce() -> T) -> T {
    let (mut outer_role, mut outer_flags) = (Oid::INVALID, 0);
    // SAFETY: both C functions only read and write global variables.
    unsafe {
        pg_sys::GetUserIdAndSecContext(&mut outer_role, &mut outer_flags);
        let flags = (pg_sys::SECURITY_LOCAL_USERID_CHANGE | restrictions).cast_signed();
        pg_sys::SetUserIdAndSecContext(role, outer_flags | flags);
        let result = body();
        pg_sys::SetUserIdAndSecContext(outer_role, outer_flags);
        result
    }
}
