//! Who is calling, and running as someone else.
//!
//! Functions are entered with the caller's rights, since SECURITY DEFINER would lose the caller.

use pgrx::pg_sys;

use super::datum::Oid;
use super::db::{Db, c_string};
use super::guard::owned_text;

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
    pub fn jwt_claims(&self) -> String {
        // SAFETY: it gives a C string, or null for a setting that does not exist.
        unsafe { owned_text(pg_sys::GetConfigOption(c"request.jwt.claims".as_ptr(), true, false)) }
    }

    /// The role that connected, whatever SET ROLE has done since.
    pub fn login_name(&self) -> String {
        // SAFETY: it reads a global.
        role_name(unsafe { pg_sys::GetSessionUserId() })
    }

    /// An admin is also an app and a reporter, and a superuser is everything.
    pub fn caller_is(&self, role: Role) -> bool {
        self.caller_has(role.name())
            || (matches!(role, Role::App | Role::Report) && self.caller_is(Role::Admin))
    }

    /// Whether the caller has the rights of the role with this name. A superuser has, even if it is gone.
    pub fn caller_has(&self, role: &str) -> bool {
        // SAFETY: catalog look-ups.
        unsafe {
            pg_sys::superuser_arg(self.caller)
                || self.find_role(role).is_some_and(|role| pg_sys::has_privs_of_role(self.caller, role))
        }
    }

    pub fn find_role(&self, name: &str) -> Option<Oid> {
        // PostgreSQL would compare only the start of a longer name.
        let name = c_string(name).ok().filter(|name| name.count_bytes() < pg_sys::NAMEDATALEN as usize)?;
        // SAFETY: a catalog look-up.
        Some(unsafe { pg_sys::get_role_oid(name.as_ptr(), true) }).filter(|&role| role != Oid::INVALID)
    }

    /// No user's code may run in `body`.
    pub(super) fn as_owner<T>(&self, body: impl FnOnce() -> T) -> T {
        as_role(self.signature.owner, 0, body)
    }
}

fn role_name(role: Oid) -> String {
    // SAFETY: a catalog look-up that gives a C string or null.
    unsafe { owned_text(pg_sys::GetUserNameFromId(role, true)) }
}

/// `restrictions` are more of PostgreSQL's `SECURITY_` flags. If `body` unwinds, the abort restores the role.
pub(super) fn as_role<T>(role: Oid, restrictions: u32, body: impl FnOnce() -> T) -> T {
    let (mut outer_role, mut outer_flags) = (Oid::INVALID, 0);
    // SAFETY: both only read and write globals.
    unsafe {
        pg_sys::GetUserIdAndSecContext(&mut outer_role, &mut outer_flags);
        let flags = (pg_sys::SECURITY_LOCAL_USERID_CHANGE | restrictions).cast_signed();
        pg_sys::SetUserIdAndSecContext(role, outer_flags | flags);
        let result = body();
        pg_sys::SetUserIdAndSecContext(outer_role, outer_flags);
        result
    }
}
