//! Reading and changing PostgreSQL's settings.
//!
//! A change lasts until the innermost nesting level of settings is closed, as a function's SET clause does.

use std::ffi::{CStr, CString};
use std::ptr;
use std::ptr::NonNull;

use pgrx::pg_sys::GucSource::PGC_S_DATABASE;
use pgrx::pg_sys::{self, config_generic};

thread_local! {
    /// Older minor versions of PostgreSQL lack this setting.
    static RESTRICTED_KINDS: Option<Setting> = Setting::find(c"restrict_nonsystem_relation_kind");
}

/// PostgreSQL's record of a setting. The record of a built-in setting lives as long as the backend. Any other
/// record can be freed when a module is loaded, so it must be used at once.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Setting(NonNull<config_generic>);

impl Setting {
    /// # Safety
    /// No module is loaded and no setting is created while the slice is in use.
    pub unsafe fn all() -> &'static [Self] {
        // SAFETY: `get_guc_variables` returns an array of `count` pointers, and none is null.
        unsafe {
            #[cfg(feature = "pg15")]
            let (records, count) = (pg_sys::get_guc_variables(), pg_sys::GetNumConfigOptions());
            #[cfg(not(feature = "pg15"))]
            let (records, count) = {
                let mut count = 0;
                (pg_sys::get_guc_variables(&mut count), count)
            };
            std::slice::from_raw_parts(records.cast(), count as usize)
        }
    }

    /// `name` must be in lower case.
    #[cfg(feature = "pg15")]
    pub fn find(name: &CStr) -> Option<Self> {
        // SAFETY: the search only reads the records.
        let all = unsafe { Self::all() };
        let place = all.binary_search_by(|setting| {
            setting.name().to_bytes().iter().map(u8::to_ascii_lowercase).cmp(name.to_bytes().iter().copied())
        });
        all.get(place.ok()?).copied()
    }

    #[cfg(not(feature = "pg15"))]
    pub fn find(name: &CStr) -> Option<Self> {
        // SAFETY: the C function returns a record or null, and is told not to raise.
        NonNull::new(unsafe { pg_sys::find_option(name.as_ptr(), false, true, 0) }).map(Self)
    }

    pub fn record(self) -> config_generic {
        // SAFETY: the record is live.
        unsafe { self.0.read() }
    }

    pub fn name(&self) -> &CStr {
        // SAFETY: the record is live, and has a name.
        unsafe { CStr::from_ptr((*self.0.as_ptr()).name) }
    }

    /// Whether the value comes from a role's default, a connection's option or SET.
    pub fn is_set_by_caller(self) -> bool {
        // SAFETY: the record is live.
        unsafe { (*self.0.as_ptr()).source > PGC_S_DATABASE }
    }
}

/// A setting whose value the extension fixes, whatever the database's default is.
struct FixedSetting {
    name: &'static CStr,
    value: &'static CStr,
    has_that_value: bool,
}

fn fixed_settings() -> [FixedSetting; 7] {
    let fixed = |name, value, has_that_value| FixedSetting { name, value, has_that_value };
    // SAFETY: this only reads global variables. `RESTRICTED_KINDS` is a built-in setting whose value is a string.
    unsafe {
        let is_empty = |setting: Setting| {
            let value = *(*setting.0.cast::<pg_sys::config_string>().as_ptr()).variable;
            value.is_null() || *value == 0
        };
        let restricts_nothing = RESTRICTED_KINDS.with(|kinds| kinds.is_none_or(is_empty));
        [
            fixed(c"array_nulls", c"on", pg_sys::Array_nulls),
            fixed(
                c"IntervalStyle",
                c"postgres",
                pg_sys::IntervalStyle == pg_sys::INTSTYLE_POSTGRES.cast_signed(),
            ),
            fixed(c"quote_all_identifiers", c"off", !pg_sys::quote_all_identifiers),
            fixed(c"restrict_nonsystem_relation_kind", c"", restricts_nothing),
            // When row_security is off, reading a table that has a policy fails.
            fixed(c"row_security", c"on", pg_sys::row_security),
            fixed(c"standard_conforming_strings", c"on", pg_sys::standard_conforming_strings),
            fixed(c"transform_null_equals", c"off", !pg_sys::Transform_null_equals),
        ]
    }
}

/// Whether `restore_standard_sql` fixes the setting.
pub fn is_fixed(name: &CStr) -> bool {
    fixed_settings().iter().any(|setting| setting.name == name)
}

/// Gives the settings that change what SQL means the values that the extension's own SQL is written for.
pub fn restore_standard_sql() {
    for setting in fixed_settings() {
        if !setting.has_that_value {
            set_at_this_level(setting.name, setting.value);
        }
    }
}

/// Whether a library has defined the setting. A connection that lives through an update of the extension loads two
/// versions of the library, and the second must not define the first's settings again.
pub fn is_defined(name: &CStr) -> bool {
    // SAFETY: both look-ups are told to allow for a setting that does not exist.
    unsafe {
        !pg_sys::GetConfigOption(name.as_ptr(), true, false).is_null()
            && pg_sys::GetConfigOptionFlags(name.as_ptr(), true).cast_unsigned()
                & pg_sys::GUC_CUSTOM_PLACEHOLDER
                == 0
    }
}

pub fn current_value(name: &CStr) -> CString {
    // SAFETY: the C function returns a C string, which is copied, or null.
    unsafe {
        let value = pg_sys::GetConfigOption(name.as_ptr(), true, false);
        if value.is_null() { CString::default() } else { CStr::from_ptr(value).to_owned() }
    }
}

/// Changes a setting until the innermost nesting level of settings is closed.
pub fn set_at_this_level(name: &CStr, value: &CStr) {
    set_or_reset(name, Some(value), pg_sys::PGERROR);
}

/// Sets a setting, or resets it if `value` is `None`. An invalid value is reported at `level`.
pub fn set_or_reset(name: &CStr, value: Option<&CStr>, level: u32) {
    use pg_sys::{GucAction::GUC_ACTION_SAVE, GucContext::PGC_USERSET, GucSource::PGC_S_SESSION};
    let (name, value, level) = (name.as_ptr(), value.map_or(ptr::null(), CStr::as_ptr), level.cast_signed());
    // SAFETY: the name is a C string, and the value is a C string or null. PostgreSQL copies both.
    unsafe {
        pg_sys::set_config_option(
            name,
            value,
            PGC_USERSET,
            PGC_S_SESSION,
            GUC_ACTION_SAVE,
            true,
            level,
            false,
        );
    }
}
