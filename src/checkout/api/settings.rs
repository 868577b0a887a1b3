//! The SQL function that writes a program's settings. It is here because several areas each check a part.

use crate::audit;
use crate::document::{Id, Json, View, unknown_key};
use crate::eligibility::orders::check_binding;
use crate::error::Result;
use crate::events::Queues;
use crate::pg::{Db, export};
use crate::points::settings::PointsSettings;
use crate::program::{Program, ProgramSettings, Section};

export!(configure_program);

pub fn configure_program(db: &Db, settings: Json, program: Id) -> Result<i32> {
    check_keys(settings)?;
    let before = Program::open_to_configure(db, &program)?;
    let version =
        Program::configure(db, &program, settings, |document| PointsSettings::read(document)?.check())?;
    audit::record_settings(&before, version)?;
    // Offers are checked only when they are written, so that a binding which has been closed blocks no other change.
    if settings.get("buy_offers").is_some_and(|offers| !offers.is_null()) {
        let program = Program::open(db, program)?;
        let points = program.section::<PointsSettings>()?;
        points
            .buy_offers
            .check(&points.status, &program.zone(), |binding| check_binding(&program, binding))?;
    }
    Ok(version)
}

/// Refuses a key that no area has, and bad `queues`, which depend on no other key.
pub fn check_keys(settings: Json) -> Result<()> {
    let known =
        [ProgramSettings::KEYS.as_slice(), PointsSettings::KEYS.as_slice(), Queues::KEYS.as_slice()].concat();
    if let View::Object(mut entries) = settings.view()
        && let Some((key, _)) = entries.find(|(key, _)| !known.contains(key))
    {
        return Err(unknown_key("settings", key, &known));
    }
    Queues::read(settings).map(drop)
}
