//! The settings that every area shares.

use std::collections::HashSet;

use serde::Deserialize;

use crate::document::{Currency, Id, Json, decode, tidy};
use crate::error::{Error, Result, quoted};
use crate::money::WHOLE_BASIS_POINTS;
use crate::pg::{Db, Zone};

const MAX_ROLES: usize = 1000;

pub struct ProgramSettings {
    pub currency: Currency,
    pub zone: Zone,
    /// The `time_zone` setting, if this server lacks that zone. `zone` is then only a stand-in, and the program can
    /// be opened only to be configured.
    pub(super) unknown_zone: Option<String>,
    /// The roles whose members may use the program. `None` lets anyone.
    pub roles: Option<Vec<String>>,
    /// The role that reads the user's tables, in place of `loyalty_reader`.
    pub reader: Option<String>,
    /// The login roles whose JWT claims are believed.
    pub gateways: Vec<String>,
    /// The part of a cart's subtotal that its line discounts may come to.
    pub max_discount_basis_points: Option<i64>,
}

#[derive(Deserialize)]
struct WrittenSettings<'a> {
    #[serde(default)]
    currency: Currency,
    time_zone: Option<&'a str>,
    roles: Option<Vec<Id<'a>>>,
    reader: Option<Id<'a>>,
    #[serde(default)]
    gateways: Vec<Id<'a>>,
    max_discount_percent: Option<Json<'a>>,
}

impl ProgramSettings {
    pub const KEYS: [&str; 6] =
        ["currency", "time_zone", "roles", "reader", "gateways", "max_discount_percent"];

    pub(super) fn read(document: Json) -> Result<Self> {
        let written: WrittenSettings = decode(document, "settings")?;
        let zone_name = tidy(written.time_zone.unwrap_or("UTC"));
        let found = Zone::find(zone_name);
        let zone = found.or_else(|| Zone::find("GMT")).ok_or_else(|| Error::bug("the server has no GMT"))?;
        if written.roles.as_ref().is_some_and(Vec::is_empty) {
            return Err(Error::invalid("settings roles must not be empty")
                .hint("To open the program to every role, set \"roles\" to null."));
        }
        Ok(Self {
            currency: written.currency,
            zone,
            unknown_zone: found.is_none().then(|| zone_name.to_owned()),
            roles: written.roles.map(|roles| role_names("roles", &roles)).transpose()?,
            reader: written.reader.map(|reader| reader.as_ref().to_owned()),
            gateways: role_names("gateways", &written.gateways)?,
            max_discount_basis_points: written.max_discount_percent.map(cap_in_basis_points).transpose()?,
        })
    }

    /// Refuses a zone that this server lacks, or that means something else on another server. A zone of the second
    /// kind passes if the program had it `before`, so that it blocks no other change.
    pub(super) fn check_zone(&self, before: &Self) -> Result<()> {
        if let Some(name) = &self.unknown_zone {
            return Err(Error::invalid(format!(
                "settings time_zone must be a time zone's name, found {}",
                quoted(name)
            ))
            .hint("Use a name from pg_timezone_names, such as Europe/Paris or UTC, not an offset."));
        }
        if self.zone.depends_on_host() && self.zone.name() != before.zone.name() {
            return Err(Error::invalid(format!(
                "settings time_zone must mean the same on every server, found {}",
                quoted(self.zone.name())
            ))
            .hint("Use the zone's own name, such as Europe/Paris or UTC."));
        }
        Ok(())
    }

    /// Refuses a role that does not exist, and a reader that the caller is no member of. Roles that the program had
    /// `before` are not checked, so that a role which was dropped blocks no other change.
    pub(super) fn check_roles(&self, db: &Db, before: &Self) -> Result<()> {
        let checked: HashSet<_> = before.named_roles().collect();
        for (key, role) in self.named_roles().filter(|named| !checked.contains(named)) {
            if db.find_role(role).is_none() {
                return Err(Error::not_found(format!(
                    "settings {key}: role {} does not exist",
                    quoted(role)
                )));
            }
            if key == "reader" && !db.caller_has(role) {
                return Err(Error::forbidden(format!(
                    "only a member of {} may make it the reader",
                    quoted(role)
                )));
            }
        }
        Ok(())
    }

    /// Each role that the settings name, after the key that names it.
    fn named_roles(&self) -> impl Iterator<Item = (&str, &String)> {
        let roles = self.roles.iter().flatten().map(|role| ("roles", role));
        let reader = self.reader.iter().map(|role| ("reader", role));
        roles.chain(reader).chain(self.gateways.iter().map(|role| ("gateways", role)))
    }
}

fn cap_in_basis_points(percent: Json) -> Result<i64> {
    match percent.hundredths() {
        Some(basis_points @ 0..=WHOLE_BASIS_POINTS) => Ok(basis_points),
        _ => Err(Error::invalid(format!(
            "settings max_discount_percent must be from 0 to 100, with at most two decimals, found {percent}"
        ))
        .hint("Write 12.5 for 12.5%, or null for no cap.")),
    }
}

fn role_names(key: &str, roles: &[Id]) -> Result<Vec<String>> {
    if roles.len() > MAX_ROLES {
        return Err(Error::too_large(format!(
            "settings {key} has {} roles, more than {MAX_ROLES}",
            roles.len()
        )));
    }
    Ok(roles.iter().map(|role| role.as_ref().to_owned()).collect())
}
