//! The setting `loyalty.actor`, which names the person behind a shared login.

use std::ffi::{CStr, CString};

use pgrx::{GucContext, GucFlags, GucRegistry, GucSetting};

use super::db::Db;
use crate::document::MAX_ID_BYTES;
use crate::error::{Error, Result};
use crate::pg::ffi::settings::{current_value, is_defined};

const SETTING: &CStr = c"loyalty.actor";

pub fn define_setting() {
    static VALUE: GucSetting<Option<CString>> = GucSetting::<Option<CString>>::new(Some(c""));
    if !is_defined(SETTING) {
        GucRegistry::define_string_guc(
            SETTING,
            c"Names the person for whom the loyalty extension is called.",
            c"It is stored with changes, ledger entries and refunds.",
            &VALUE,
            GucContext::Userset,
            GucFlags::default(),
        );
    }
}

impl Db {
    /// The value of `loyalty.actor`, unless that is empty. The setting is read by name, since another version of the
    /// library may have defined it.
    pub fn actor(&self) -> Result<Option<String>> {
        let actor = current_value(SETTING);
        match actor.count_bytes() {
            0 => Ok(None),
            1..=MAX_ID_BYTES => {
                actor.into_string().map(Some).map_err(|_| Error::invalid("loyalty.actor is not valid UTF-8"))
            }
            length => {
                Err(Error::too_large(format!("loyalty.actor has {length} bytes, more than {MAX_ID_BYTES}")))
            }
        }
    }
}
