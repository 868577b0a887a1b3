//! Subjects, providers, purposes and bindings. Reading a name that is not defined is an error, and each `put_`
//! function says whether it changed anything.

use serde::de::DeserializeOwned;

use crate::document::{JsonBuf, decode, encode};
use crate::eligibility::definitions::{
    Binding, BindingOptions, DefinitionKind, EligibilityRule, NewVersion, Provider, Providers, Purpose,
    Subject,
};
use crate::error::{Error, Result, quoted};
use crate::pg::sql;
use crate::program::Program;
use crate::time::Timestamp;

pub(super) fn stored<T: DeserializeOwned>(document: &JsonBuf) -> Result<T> {
    decode(document.as_json(), "a stored definition")
}

pub(super) fn undefined(label: &str, name: &str, kind: DefinitionKind) -> Error {
    Error::not_found(format!("{label} {} does not exist", quoted(name)))
        .hint(format!("Create it with loyalty.{}.", kind.function()))
}

/// A definition as one document, if it exists.
pub fn document(program: &Program, kind: DefinitionKind, name: &str) -> Result<Option<JsonBuf>> {
    let query = sql!(
        "SELECT definition FROM loyalty._eligibility_definitions WHERE program = $1 AND kind = $2 AND name = $3"
    );
    program.db.read_one(query, (program.name(), kind.as_str(), name))
}

/// Every definition of a kind, by name. A pinned binding has its rule's text in place of the version's number, which
/// would mean another text on another server.
pub fn portable_documents(program: &Program, kind: DefinitionKind) -> Result<Vec<(String, JsonBuf)>> {
    let query = sql!(
        "SELECT d.name, d.definition || coalesce(
                    (SELECT jsonb_build_object('version', jsonb_strip_nulls(r.options || jsonb_build_object(
                                'subject', r.subject, 'expression', r.expression,
                                'uses', (SELECT jsonb_object_agg(u.name, u.options || jsonb_build_object(
                                                    'subject', u.subject, 'expression', u.expression))
                                         FROM loyalty._eligibility_rules u
                                         WHERE u.program = $1 AND u.version = (r.uses ->> u.name)::int))))
                     FROM loyalty._eligibility_rules r
                     WHERE r.program = $1 AND r.name = d.definition ->> 'rule'
                       AND r.version = (d.definition ->> 'version')::int), '{}')
         FROM loyalty._eligibility_definitions d WHERE d.program = $1 AND d.kind = $2"
    );
    program.db.read(query, (program.name(), kind.as_str()))
}

pub fn binding_names(program: &Program) -> Result<Vec<String>> {
    program
        .db
        .read(sql!("SELECT name FROM loyalty._bindings WHERE program = $1 ORDER BY name"), (program.name(),))
}

pub fn subject(program: &Program, name: &str) -> Result<Subject> {
    let query =
        sql!("SELECT source, options, layout FROM loyalty._subjects WHERE program = $1 AND name = $2");
    let row = program.db.read_one(query, (program.name(), name))?;
    let (source, options, layout) = row.ok_or_else(|| undefined("subject", name, DefinitionKind::Subject))?;
    Ok(Subject { name: name.to_owned(), source, options: stored(&options)?, layout: stored(&layout)? })
}

pub fn put_subject(program: &Program, subject: &Subject) -> Result<bool> {
    let query = sql!(
        "INSERT INTO loyalty._subjects AS s (program, name, source, options, layout) VALUES ($1, $2, $3, $4, $5)
         ON CONFLICT (program, name) DO UPDATE SET source = $3, options = $4, layout = $5
         WHERE (s.source, s.options, s.layout) <> ($3, $4, $5)"
    );
    let Subject { name, source, options, layout, .. } = subject;
    program.write_definitions(query, (program.name(), name, source, encode(options)?, encode(layout)?))
}

pub fn providers(program: &Program) -> Result<Providers> {
    let query =
        sql!("SELECT name, function, options, circuit_key FROM loyalty._providers WHERE program = $1");
    let provider = |(name, function, options, circuit_key)| {
        Ok((name, Provider { function, options: stored(&options)?, circuit_key }))
    };
    program.db.read(query, (program.name(),))?.into_iter().map(provider).collect()
}

pub fn put_provider(program: &Program, name: &str, provider: &Provider) -> Result<bool> {
    let query = sql!(
        "INSERT INTO loyalty._providers AS p (program, name, function, options, circuit_key)
         VALUES ($1, $2, $3, $4, $5)
         ON CONFLICT (program, name) DO UPDATE SET function = $3, options = $4, circuit_key = $5
         WHERE (p.function, p.options) <> ($3, $4)"
    );
    let Provider { function, options, circuit_key } = provider;
    program.write_definitions(query, (program.name(), name, function, encode(options)?, circuit_key))
}

/// Gives the default purpose if none is named.
pub fn purpose(program: &Program, name: Option<&str>) -> Result<Purpose> {
    let Some(name) = name else { return Ok(Purpose::default()) };
    let query = sql!("SELECT options FROM loyalty._purposes WHERE program = $1 AND name = $2");
    let options = program.db.read_one(query, (program.name(), name))?;
    stored(&options.ok_or_else(|| undefined("purpose", name, DefinitionKind::Purpose))?)
}

pub fn put_purpose(program: &Program, name: &str, purpose: &Purpose) -> Result<bool> {
    let query = sql!(
        "INSERT INTO loyalty._purposes AS p (program, name, options) VALUES ($1, $2, $3)
         ON CONFLICT (program, name) DO UPDATE SET options = $3 WHERE p.options <> $3"
    );
    program.write_definitions(query, (program.name(), name, encode(purpose)?))
}

pub fn binding(program: &Program, name: &str) -> Result<Binding> {
    let query = sql!(
        "SELECT rule, options, subject, facts, suspended_at IS NOT NULL FROM loyalty._bindings
         WHERE program = $1 AND name = $2"
    );
    let row = program.db.read_one(query, (program.name(), name))?;
    let (rule, options, subject, facts, is_suspended) =
        row.ok_or_else(|| undefined("binding", name, DefinitionKind::Binding))?;
    Ok(Binding { rule, options: stored(&options)?, subject, facts: stored(&facts)?, is_suspended })
}

/// `version` is the version of `rule` that the binding answers with today.
pub fn put_binding(
    program: &Program,
    name: &str,
    rule: &str,
    options: &BindingOptions,
    version: &EligibilityRule,
) -> Result<bool> {
    let query = sql!(
        "INSERT INTO loyalty._bindings AS b (program, name, rule, options, subject, facts)
         VALUES ($1, $2, $3, $4, $5, $6)
         ON CONFLICT (program, name) DO UPDATE SET rule = $3, options = $4, subject = $5, facts = $6
         WHERE (b.rule, b.options) <> ($3, $4)"
    );
    let parameters = (
        program.name(),
        name,
        rule,
        encode(options)?,
        &version.text.subject,
        encode(&version.options().facts)?,
    );
    program.write_definitions(query, parameters)
}

/// None resumes the binding. A binding that is suspended already keeps its first time.
pub fn set_suspended_at(program: &Program, binding: &str, at: Option<Timestamp>) -> Result<bool> {
    let query = sql!(
        "UPDATE loyalty._bindings SET suspended_at = $3
         WHERE program = $1 AND name = $2 AND (suspended_at IS NULL) <> ($3 IS NULL)"
    );
    program.write_definitions(query, (program.name(), binding, at))
}

/// The active bindings that follow the latest version of the rule, and were bound to another subject than `new` has.
pub fn followers_of_another_subject(program: &Program, new: &NewVersion) -> Result<Vec<String>> {
    let query = sql!(
        "SELECT name FROM loyalty._bindings
         WHERE program = $1 AND rule = $2 AND subject <> $3 AND options ->> 'version' IS NULL AND suspended_at IS NULL
         ORDER BY name"
    );
    program.db.read(query, (program.name(), &new.name, &new.text.subject))
}
