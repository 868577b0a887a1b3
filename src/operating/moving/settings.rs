//! The settings, as they are exported and applied.

use std::collections::BTreeMap;

use super::outcome::{DefinitionAction, DefinitionOutcome};
use super::store;
use crate::checkout::api::settings::check_keys;
use crate::document::{Json, JsonBuf, decode, encode};
use crate::eligibility::moving::EligibilityPlan;
use crate::error::{Error, Result};
use crate::pg::Db;
use crate::points::settings::PointsSettings;
use crate::program::Program;

/// These settings name roles, which differ from one server to the next.
const SERVER_SPECIFIC_KEYS: [&str; 3] = ["roles", "reader", "gateways"];

pub fn export<'a>(program: &'a Program) -> Result<BTreeMap<&'a str, Json<'a>>> {
    let mut settings: BTreeMap<&str, Json> = decode(program.document(), "the stored settings")?;
    settings.retain(|key, _| !SERVER_SPECIFIC_KEYS.contains(key));
    Ok(settings)
}

pub struct SettingsPlan {
    /// The wanted settings that differ from the stored ones.
    pub changes: JsonBuf,
    pub outcomes: Vec<DefinitionOutcome>,
}

impl SettingsPlan {
    pub fn new(db: &Db, program: &str, wanted: Json) -> Result<Self> {
        let (stored, mut changes, mut outcomes) =
            (store::settings(db, program)?, BTreeMap::new(), Vec::new());
        let settings: BTreeMap<&str, Json> = decode(wanted, "settings")?;
        check_keys(wanted)?;
        for (key, value) in settings {
            if SERVER_SPECIFIC_KEYS.contains(&key) {
                return Err(Error::invalid(format!(
                    "settings {key} belongs to the server, and cannot be applied"
                ))
                .hint("Set it with loyalty.configure_program."));
            }
            let old = stored.as_json().get(key);
            let differs = old != Some(value).filter(|value| !value.is_null());
            changes.extend(differs.then_some((key, value)));
            outcomes.push(DefinitionOutcome {
                kind: "setting",
                name: key.to_owned(),
                action: DefinitionAction::of(old.is_some(), differs),
            });
        }
        Ok(Self { changes: encode(&changes)?, outcomes })
    }

    pub fn has_changes(&self) -> bool {
        self.changes.as_json() != Json::EMPTY_OBJECT
    }

    /// Refuses what `configure_program` would. `preview` is the program with the changes.
    pub fn check(&self, preview: &Program, eligibility: &EligibilityPlan) -> Result<()> {
        if !self.has_changes() {
            return Ok(());
        }
        let points = preview.section::<PointsSettings>()?;
        points.check()?;
        if self.changes.as_json().get("buy_offers").is_some() {
            points
                .buy_offers
                .check(&points.status, &preview.zone(), |binding| eligibility.check_binding(binding))?;
        }
        Ok(())
    }
}
