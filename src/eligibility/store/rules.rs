//! The versions of eligibility rules.

use std::collections::BTreeMap;

use super::definitions::{stored, undefined};
use crate::document::{JsonBuf, encode};
use crate::eligibility::definitions::{DefinitionKind, EligibilityRule, NewVersion, RuleText};
use crate::error::{Error, Result};
use crate::pg::sql;
use crate::program::Program;

/// Gives the latest version if none is named.
pub fn find_rule(program: &Program, name: &str, version: Option<i32>) -> Result<Option<EligibilityRule>> {
    let query = sql!(
        "SELECT version, subject, expression, options, layout, coalesce(uses, '{}'), coalesce(used_facts, '{}')
         FROM loyalty._eligibility_rules
         WHERE program = $1 AND name = $2 AND version BETWEEN coalesce($3, 1) AND coalesce($3, 2147483647)
         ORDER BY version DESC LIMIT 1"
    );
    let row = program.db.read_one(query, (program.name(), name, version))?;
    let Some((version, subject, expression, options, layout, uses, used_facts)) = row else {
        return Ok(None);
    };
    Ok(Some(EligibilityRule {
        version,
        text: RuleText { subject, expression, options: stored(&options)? },
        layout: stored(&layout)?,
        uses: stored(&uses)?,
        used_facts: stored(&used_facts)?,
    }))
}

/// As `find_rule`, for a version that must exist.
pub fn rule(program: &Program, name: &str, version: Option<i32>) -> Result<EligibilityRule> {
    find_rule(program, name, version)?.ok_or_else(|| {
        let version = version.map(|version| format!("version {version} of ")).unwrap_or_default();
        undefined(&(version + "eligibility rule"), name, DefinitionKind::Rule)
    })
}

/// The versions of the rule that have this text: the `preferred` version first, and then the latest.
pub fn versions_with(
    program: &Program,
    name: &str,
    text: &RuleText,
    preferred: Option<i32>,
) -> Result<Vec<i32>> {
    let query = sql!(
        "SELECT version FROM loyalty._eligibility_rules
         WHERE program = $1 AND name = $2 AND (subject, expression, options) = ($3, $4, $5)
         ORDER BY version IS DISTINCT FROM $6, version DESC"
    );
    let RuleText { subject, expression, options } = text;
    program.db.read(query, (program.name(), name, subject, expression, encode(options)?, preferred))
}

/// The rules whose latest version uses any of these rules, at any depth.
pub fn rules_using(program: &Program, names: &[&str]) -> Result<Vec<String>> {
    let query = sql!(
        "SELECT r.name FROM loyalty._eligibility_rules r
         WHERE r.program = $1 AND r.uses ?| $2
           AND r.version = (SELECT max(version) FROM loyalty._eligibility_rules WHERE program = $1 AND name = r.name)"
    );
    program.db.read(query, (program.name(), names))
}

/// Gives the new version's number. A used rule that is not in `used_versions` is used at its latest version.
pub fn add_version(
    program: &Program,
    new: &NewVersion,
    used_versions: &BTreeMap<String, i32>,
) -> Result<i32> {
    let query = sql!(
        "INSERT INTO loyalty._eligibility_rules
             (program, name, version, subject, expression, options, layout, defined_at, uses, used_facts)
         SELECT $1, $2, coalesce(max(version), 0) + 1, $3, $4, $5, $6, $7,
                (SELECT jsonb_object_agg(used, coalesce(
                            ($10 ->> used)::int,
                            (SELECT max(version) FROM loyalty._eligibility_rules WHERE program = $1 AND name = used)))
                 FROM unnest($8) used),
                nullif($9, '{}')
         FROM loyalty._eligibility_rules WHERE program = $1 AND name = $2
         RETURNING version"
    );
    let NewVersion { name, text: RuleText { subject, expression, options }, layout, uses, used_facts } = new;
    let [options, layout, used_facts]: [JsonBuf; 3] =
        [encode(options)?, encode(layout)?, encode(used_facts)?];
    let row = (
        program.name(),
        name,
        subject,
        expression,
        options,
        layout,
        program.now(),
        uses,
        used_facts,
        encode(used_versions)?,
    );
    let version = program.db.write_one(query, row)?.ok_or_else(|| Error::bug("a rule got no version"))?;
    program.renew_token()?;
    Ok(version)
}
