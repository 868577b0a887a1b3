//! Stores definitions, in a program that was opened for change, and records each change.

use std::collections::BTreeMap;

use super::definitions::{
    BindingOptions, DefinitionKind, NewVersion, Provider, ProviderOptions, Purpose, Subject,
};
use super::store;
use crate::audit::{self, About, details};
use crate::error::{Error, Result, quoted};
use crate::pg::{Db, Oid, warn};
use crate::program::Program;
use crate::random::random_i64;

/// Runs `write`. If `write` reports a change, this records the definition as it was before and after.
fn recorded(
    program: &Program,
    kind: DefinitionKind,
    name: &str,
    write: impl FnOnce() -> Result<bool>,
) -> Result<()> {
    let before = store::document(program, kind, name)?;
    if !write()? {
        return Ok(());
    }
    audit::record(program, kind.function(), About::Name(name), before, store::document(program, kind, name)?)
}

pub fn put_subject(program: &Program, subject: &Subject) -> Result<()> {
    recorded(program, DefinitionKind::Subject, &subject.name, || store::put_subject(program, subject))
}

/// Checks the function's shape, and that the caller may call it.
pub fn new_provider(db: &Db, function: Oid, options: ProviderOptions) -> Result<Provider> {
    let found = store::function(db, function)?;
    let found = found.ok_or_else(|| Error::not_found(format!("function {function} does not exist")))?;
    if !found.is_usable {
        let shape = "(ids text[]) RETURNS TABLE (id text, facts jsonb)";
        return Err(Error::invalid(format!("function {} must be {shape}, and not temporary", found.name)));
    }
    if !found.is_granted {
        return Err(Error::forbidden(format!(
            "only a role with EXECUTE on {} may make it a provider",
            found.name
        )));
    }
    Ok(Provider { function: found.name, options, circuit_key: random_i64()? })
}

pub fn put_provider(program: &Program, name: &str, provider: &Provider) -> Result<()> {
    recorded(program, DefinitionKind::Provider, name, || store::put_provider(program, name, provider))
}

/// Records only the rules that the caller named. Any other rule has a new version only because it uses a named rule.
pub fn put_rules(program: &Program, versions: &[NewVersion], was_named: impl Fn(&str) -> bool) -> Result<()> {
    for new in versions {
        let write = || store::add_version(program, new, &BTreeMap::new()).map(|_| true);
        if was_named(&new.name) {
            recorded(program, DefinitionKind::Rule, &new.name, write)?;
        } else {
            write()?;
        }
    }
    Ok(())
}

/// Suspends the bindings that follow one of these rules and were bound to another subject. Their callers would go on
/// sending ids of the old subject, and get answers about someone else.
pub fn suspend_followers(program: &Program, versions: &[NewVersion]) -> Result<()> {
    for new in versions {
        for binding in store::followers_of_another_subject(program, new)? {
            set_suspended(program, &binding, true)?;
            warn(&format!(
                "binding {} is now suspended, since its rule has changed subject",
                quoted(&binding)
            ));
        }
    }
    Ok(())
}

pub fn set_suspended(program: &Program, binding: &str, is_suspended: bool) -> Result<()> {
    if store::set_suspended_at(program, binding, is_suspended.then_some(program.now()))? {
        let function = if is_suspended { "suspend_binding" } else { "resume_binding" };
        let (before, after) =
            (details! { "suspended": !is_suspended }, details! { "suspended": is_suspended });
        audit::record(program, function, About::Name(binding), before, after)?;
    }
    Ok(())
}

pub fn check_role(db: &Db, purpose: &Purpose) -> Result<()> {
    match purpose.role.as_ref().filter(|role| db.find_role(role).is_none()) {
        Some(role) => Err(Error::not_found(format!("options role: role {} does not exist", quoted(role)))),
        None => Ok(()),
    }
}

pub fn put_purpose(program: &Program, name: &str, purpose: &Purpose) -> Result<()> {
    recorded(program, DefinitionKind::Purpose, name, || store::put_purpose(program, name, purpose))
}

pub fn put_binding(program: &Program, name: &str, rule: &str, options: &BindingOptions) -> Result<()> {
    store::purpose(program, options.purpose.as_deref())?;
    let version = store::rule(program, rule, options.pinned_version())?;
    recorded(program, DefinitionKind::Binding, name, || {
        store::put_binding(program, name, rule, options, &version)
    })
}
