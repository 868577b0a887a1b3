//! `configure_program`, which lives here because every area checks its own part of the settings.

use crate::document::{Id, Json, View, unknown_key};
use crate::error::Result;
use crate::pg::{Db, export};
use crate::points::settings::Settings as PointsSettings;
use crate::program::{Program, Section, Settings};

export!(configure_program);

fn configure_program(db: &Db, settings: Json, program: Id) -> Result<i32> {
    let known = [Settings::KEYS, PointsSettings::KEYS].concat();
    if let View::Object(mut entries) = settings.view()
        && let Some((key, _)) = entries.find(|(key, _)| !known.contains(key))
    {
        return Err(unknown_key("settings", key, &known));
    }
    Program::configure(db, &program, settings, |document| PointsSettings::read(document).map(drop))
}
