//! Reading the points settings, as they are and as they were in earlier versions.

use crate::document::{Json, JsonBuf, decode};
use crate::error::{Error, Result};
use crate::pg::sql;
use crate::points::settings::PointsSettings;
use crate::program::{Program, Section};
use crate::time::Timestamp;

impl Section for PointsSettings {
    fn read(settings: Json) -> Result<Self> {
        decode(settings, "settings")
    }
}

pub fn at_version(program: &Program, version: i32) -> Result<PointsSettings> {
    let document = program.settings_document(version)?;
    PointsSettings::read(document.ok_or_else(|| Error::bug("a purchase's settings are missing"))?.as_json())
}

/// The last settings up to `instant` that have a redemption rate, or else the first settings that have a rate.
pub fn for_valuing_points(program: &Program, instant: Timestamp) -> Result<Option<PointsSettings>> {
    let query = sql!(
        "SELECT settings FROM loyalty._program_versions WHERE program = $1 AND settings ? 'redeem'
         ORDER BY CASE WHEN created_at <= $2 THEN -version ELSE version END LIMIT 1"
    );
    let document: Option<JsonBuf> = program.db.read_one(query, (program.name(), instant))?;
    document.map(|document| PointsSettings::read(document.as_json())).transpose()
}
