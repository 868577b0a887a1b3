//! Who is asking, and whether they may.

use super::definitions::{CallerKind, canonical_id};
use super::facts::Trust;
use super::registry::Bound;
use super::request::{Consistency, Level, Request};
use super::store;
use crate::error::{Error, Result, quoted};
use crate::pg::{Db, Role};
use crate::program::Program;

/// A role of several kinds is the first of them here.
const KINDS: [(Role, CallerKind); 3] = [
    (Role::App, CallerKind::System),
    (Role::Console, CallerKind::Console),
    (Role::Portal, CallerKind::Portal),
];

/// The terms on which a request is answered.
pub struct Admission {
    pub kind: CallerKind,
    pub consistency: Consistency,
    pub actor: Option<String>,
    /// A portal caller's sign-in.
    pub login: Option<String>,
}

pub fn caller_kind(db: &Db) -> Option<CallerKind> {
    KINDS.into_iter().find(|(role, _)| db.caller_is(*role)).map(|(_, kind)| kind)
}

/// The most that a caller's word for a fact is worth.
pub fn trust_of(kind: Option<CallerKind>) -> Trust {
    if kind == Some(CallerKind::System) { Trust::Verified } else { Trust::Asserted }
}

/// For whatever shows the data of subjects.
pub fn require_read_authority(db: &Db, kind: Option<CallerKind>, what: &str) -> Result<()> {
    if kind == Some(CallerKind::Portal) {
        return Err(Error::forbidden(format!("{what} is not for a portal caller")));
    }
    if !db.caller_is(Role::Report) {
        return Err(Error::forbidden(format!("{what} needs the role {}", Role::Report.name())));
    }
    Ok(())
}

pub fn admit(program: &Program, bound: &Bound, request: &Request) -> Result<Admission> {
    let (db, binding) = (program.db, &request.binding);
    let kind = caller_kind(db).ok_or_else(|| {
        Error::forbidden("only a member of loyalty_app, loyalty_console or loyalty_portal may ask a binding")
    })?;
    if !bound.purpose.admits(kind) {
        return Err(Error::forbidden(format!("binding {binding} does not admit {} callers", kind.as_str()))
            .hint("Bind it with a purpose whose \"callers\" has this kind."));
    }
    if request.explanation >= Level::Admin {
        require_read_authority(db, Some(kind), "an admin or full explanation")?;
    }
    if kind == CallerKind::Portal {
        return admit_member(program, bound, request);
    }

    let role = bound.purpose.role.as_deref();
    if !role.map_or_else(|| db.caller_is(Role::Report), |role| holds(db, role)) {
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

/// An admin holds the app's and the reporter's role without being a member of them.
fn holds(db: &Db, role: &str) -> bool {
    let own = [Role::App, Role::Report].into_iter().find(|own| own.name() == role);
    own.map_or_else(|| db.caller_has(role), |own| db.caller_is(own))
}

fn admit_member(program: &Program, bound: &Bound, request: &Request) -> Result<Admission> {
    if request.consistency.is_some_and(|consistency| consistency != Consistency::Display) {
        return Err(Error::forbidden("a portal caller may ask only with consistency \"display\""));
    }
    let (subject, login) = (&bound.evaluator.subject, sign_in(program)?);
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

/// Anyone can set the claims, so they count only on a connection that a listed gateway made.
fn sign_in(program: &Program) -> Result<String> {
    let (db, gateways) = (program.db, &program.settings().gateways);
    if gateways.is_empty() || !gateways.contains(&db.login_name()) {
        return Ok(db.caller_name());
    }
    store::jwt_subject(db)?.ok_or_else(|| {
        Error::forbidden("a portal caller behind a gateway needs a \"sub\" in request.jwt.claims")
    })
}
