//! The SQL functions that define things. Repeating any of them changes nothing.

use crate::audit::{self, About, NOTHING, details};
use crate::document::{Id, Json, decode};
use crate::eligibility::definitions::{BindingOptions, Purpose, RuleText, canonical_id, check_name};
use crate::eligibility::drafts::Drafts;
use crate::eligibility::{defining, sources, store};
use crate::error::{Error, Result, quoted};
use crate::pg::{Db, Oid, export};
use crate::program::Program;

export!(define_subject, define_provider, define_eligibility, define_purpose, bind_eligibility);
export!(suspend_binding, resume_binding, link_login, unlink_login);

/// The caller must hold SELECT on every source.
fn define_subject(db: &Db, name: Id, source: Oid, options: Json, program: Id) -> Result<()> {
    check_name(&name).map_err(|error| error.at("name"))?;
    let program = Program::open_for_change(db, program)?;
    defining::put_subject(&program, &sources::new_subject(db, &name, source, decode(options, "options")?)?)
}

/// The caller must hold EXECUTE on the function. A changed definition starts with a closed circuit.
fn define_provider(db: &Db, name: Id, function: Oid, options: Json, program: Id) -> Result<()> {
    check_name(&name).map_err(|error| error.at("name"))?;
    let options = decode(options, "options")?;
    let program = Program::open_for_change(db, program)?;
    defining::put_provider(&program, &name, &defining::new_provider(db, function, options)?)
}

/// Gives the number of the rule's latest version. No version is added if the latest is the same.
fn define_eligibility(
    db: &Db,
    name: Id,
    subject: Id,
    expression: &str,
    options: Json,
    program: Id,
) -> Result<i32> {
    let program = Program::open_for_change(db, program)?;
    let options = decode(options, "options")?;
    let text = RuleText { subject: subject.as_ref().to_owned(), expression: expression.to_owned(), options };
    let mut drafts = Drafts::new(&program)?;
    drafts.rules.insert(name.as_ref().to_owned(), text);
    let versions = drafts.new_versions(|_, error| error)?;
    defining::put_rules(&program, &versions, |written| written == &*name)?;
    defining::suspend_followers(&program, &versions)?;
    Ok(store::rule(&program, &name, None)?.version)
}

fn define_purpose(db: &Db, name: Id, options: Json, program: Id) -> Result<()> {
    let purpose: Purpose = decode(options, "options")?;
    let program = Program::open_for_change(db, program)?;
    defining::check_role(db, &purpose)?;
    defining::put_purpose(&program, &name, &purpose)
}

/// Binding again never lifts a suspension.
fn bind_eligibility(db: &Db, binding: Id, rule: Id, options: Json, program: Id) -> Result<()> {
    let options: BindingOptions = decode(options, "options")?;
    let program = Program::open_for_change(db, program)?;
    defining::put_binding(&program, &binding, &rule, &options)
}

fn suspend_binding(db: &Db, binding: Id, program: Id) -> Result<()> {
    let program = Program::open_for_change(db, program)?;
    store::binding(&program, &binding)?;
    defining::set_suspended(&program, &binding, true)
}

/// Fails if the rule has another subject, or needs a new fact, since the binding was made.
fn resume_binding(db: &Db, binding: Id, program: Id) -> Result<()> {
    let program = Program::open_for_change(db, program)?;
    let stored = store::binding(&program, &binding)?;
    let rule = store::rule(&program, &stored.rule, stored.options.pinned_version())?;
    let refusal = |reason, change: String| {
        Error::not_ready(reason, format!("binding {binding} cannot be resumed: its rule now {change}")).hint(
            format!(
                "Once its callers are ready, bind it with {{\"version\": {}}} and resume it.",
                rule.version
            ),
        )
    };
    if stored.is_suspended {
        if rule.text.subject != stored.subject {
            return Err(refusal("subject_changed", format!("is about {}", quoted(&rule.text.subject))));
        }
        if let Some(fact) = rule.options().new_fact(&stored.facts) {
            return Err(refusal("new_fact", format!("needs the fact {}", quoted(fact))));
        }
    }
    defining::set_suspended(&program, &binding, false)
}

/// A link is data and not a definition: it takes no lock on the program, and no backend forgets anything.
fn link_login(db: &Db, login: Id, subject: Id, id: Id, program: Id) -> Result<()> {
    db.require_writable();
    let program = Program::open(db, program)?;
    let ty = store::subject(&program, &subject)?.id_type();
    let id = canonical_id(&id, &ty)
        .ok_or_else(|| Error::invalid(format!("id must be of type {ty}, found {id}")))?;
    let former_id = store::linked_id(&program, &login, &subject)?;
    if store::link(&program, &login, &subject, &id)? {
        let before = match former_id {
            Some(former_id) => Some(details! { "login": login, "subject": subject, "member": former_id }),
            None => None,
        };
        let after = details! { "login": login, "subject": subject, "member": id };
        audit::record(&program, "link_login", About::Member(&id), before, after)?;
    }
    Ok(())
}

fn unlink_login(db: &Db, login: Id, subject: Id, program: Id) -> Result<bool> {
    db.require_writable();
    let program = Program::open(db, program)?;
    store::subject(&program, &subject)?;
    let Some(id) = store::unlink(&program, &login, &subject)? else { return Ok(false) };
    let before = details! { "login": login, "subject": subject, "member": id };
    audit::record(&program, "unlink_login", About::Member(&id), before, NOTHING)?;
    Ok(true)
}
