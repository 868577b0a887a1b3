//! Who is asking, and whether they may.

use super::compiled::CompiledBinding;
use super::definitions::{CallerKind, canonical_id};
use super::facts::Trust;
use super::request::{Consistency, DecisionRequest, ExplanationLevel};
use super::store;
use crate::error::{Error, Result, quoted};
use crate::pg::{Db, Role};
use crate::program::Program;

/// A caller who has several of these roles is of the kind that comes first.
const CALLER_KINDS: [(Role, CallerKind); 3] = [
    (Role::App, CallerKind::System),
    (Role::Console, CallerKind::Console),
    (Role::Portal, CallerKind::Portal),
];

/// What was established about a caller who may make a request.
pub struct Admission {
    pub kind: CallerKind,
    pub consistency: Consistency,
    pub actor: Option<String>,
    /// A portal caller's sign-in.
    pub login: Option<String>,
}

pub fn caller_kind(db: &Db) -> Option<CallerKind> {
    CALLER_KINDS.into_iter().find(|(role, _)| db.caller_is(*role)).map(|(_, kind)| kind)
}

/// How far a fact from this kind of caller can be trusted. Only a system caller can verify a fact.
pub fn max_trust(kind: Option<CallerKind>) -> Trust {
    if kind == Some(CallerKind::System) { Trust::Verified } else { Trust::Asserted }
}

/// Guards whatever shows subjects' data. `what` names that thing in the error.
pub fn require_read_authority(db: &Db, kind: Option<CallerKind>, what: &str) -> Result<()> {
    if kind == Some(CallerKind::Portal) {
        return Err(Error::forbidden(format!("{what} is not for a portal caller")));
    }
    if !db.caller_is(Role::Report) {
        return Err(Error::forbidden(format!("{what} needs the role {}", Role::Report.name())));
    }
    Ok(())
}

pub fn admit(program: &Program, compiled: &CompiledBinding, request: &DecisionRequest) -> Result<Admission> {
    let (db, binding) = (program.db, &request.binding);
    let kind = caller_kind(db).ok_or_else(|| {
        Error::forbidden("only a member of loyalty_app, loyalty_console or loyalty_portal may ask a binding")
    })?;
    if !compiled.purpose.admits(kind) {
        return Err(Error::forbidden(format!("binding {binding} does not admit {} callers", kind.as_str()))
            .hint("Bind it with a purpose whose \"callers\" has this kind."));
    }
    if request.explanation >= ExplanationLevel::Admin {
        require_read_authority(db, Some(kind), "an admin or full explanation")?;
    }
    if kind == CallerKind::Portal {
        return admit_portal_caller(program, compiled, request);
    }

    let role = compiled.purpose.role.as_deref();
    if !role.map_or_else(|| db.caller_is(Role::Report), |role| has_role(db, role)) {
        let role = quoted(role.unwrap_or(Role::Report.name()));
        return Err(Error::forbidden(format!("binding {binding} needs the role {role}"))
            .hint("Grant that role, or bind it with a purpose whose \"role\" is another."));
    }
    let consistency = request.consistency.unwrap_or(Consistency::Authorization);
    if consistency == Consistency::Transactional && kind != CallerKind::System {
        return Err(Error::invalid("consistency \"transactional\" is for system callers")
            .hint("Ask with \"authorization\", which reads and records the same."));
    }
    Ok(Admission { kind, consistency, actor: request.actor().map(str::to_owned), login: None })
}

/// An admin counts as having `loyalty_app` and `loyalty_report`, without being granted them.
fn has_role(db: &Db, role: &str) -> bool {
    let own = [Role::App, Role::Report].into_iter().find(|own| own.name() == role);
    own.map_or_else(|| db.caller_has(role), |own| db.caller_is(own))
}

fn admit_portal_caller(
    program: &Program,
    compiled: &CompiledBinding,
    request: &DecisionRequest,
) -> Result<Admission> {
    if request.consistency.is_some_and(|consistency| consistency != Consistency::Display) {
        return Err(Error::forbidden("a portal caller may ask only with consistency \"display\""));
    }
    let (subject, login) = (&compiled.evaluator.subject, sign_in(program)?);
    let own_id = store::linked_id(program, &login, &subject.name)?.ok_or_else(|| {
        Error::forbidden(format!("sign-in {} is not linked to any {}", quoted(&login), quoted(&subject.name)))
            .hint("Link it with loyalty.link_login.")
    })?;
    let is_own = |id: &str| canonical_id(id, &subject.id_type()).is_some_and(|id| id == own_id);
    if ![request.subject(), request.actor()].into_iter().flatten().all(is_own) {
        return Err(Error::forbidden("a portal caller may ask only about themself, and only as themself"));
    }
    let (kind, consistency) = (CallerKind::Portal, Consistency::Display);
    Ok(Admission { kind, consistency, actor: Some(own_id), login: Some(login) })
}

/// A portal caller's sign-in: the JWT's `sub` behind a listed gateway, and otherwise the role's name. Anyone
/// can set `request.jwt.claims`, so it is believed only on a gateway's connection.
fn sign_in(program: &Program) -> Result<String> {
    let (db, gateways) = (program.db, &program.settings().gateways);
    if gateways.is_empty() || !gateways.contains(&db.original_login_name()) {
        return Ok(db.caller_name());
    }
    store::jwt_subject(db)?.ok_or_else(|| {
        Error::forbidden("a portal caller behind a gateway needs a \"sub\" in request.jwt.claims")
    })
}
