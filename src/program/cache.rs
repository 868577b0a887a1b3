//! Reads, locks and renews a program's row, and remembers enough to skip most of those queries.

use std::cell::RefCell;
use std::num::NonZeroUsize;
use std::rc::Rc;

use lru::LruCache;

use super::loaded::LoadedProgram;
use super::store::{self, IfMissing, ProgramRow};
use crate::error::{Error, Result, quoted};
use crate::pg::{Db, SnapshotStamp, TransactionMemo, TransactionPoint};
use crate::random::random_i64;

/// The name of the program that exists even without a row.
pub const DEFAULT: &str = "default";
const CACHED_PROGRAMS: NonZeroUsize = NonZeroUsize::new(256).unwrap();

struct LastOpened {
    program: Rc<LoadedProgram>,
    point: TransactionPoint,
    snapshot: SnapshotStamp,
}

thread_local! {
    /// Spares a call the parsing of the settings. A program is used only if it has the token that the call sees.
    static LOADED: RefCell<LruCache<Rc<str>, Rc<LoadedProgram>>> = RefCell::new(LruCache::new(CACHED_PROGRAMS));
    /// Spares a call even the reading of the token, if the call before it saw the same rows.
    static LAST_OPENED: RefCell<Option<LastOpened>> = const { RefCell::new(None) };
    /// Lets a migration define many rules and lock the program's row only once.
    static LOCKED: TransactionMemo<Rc<str>, Rc<LoadedProgram>> = TransactionMemo::default();
    /// Lets a migration define many rules and write only one token. For each program, this is the subtransaction that
    /// wrote a token which no call has read since. Nothing is cached under that token, so it can cover more changes.
    static UNREAD_TOKENS: TransactionMemo<Rc<str>, TransactionPoint> = TransactionMemo::default();
}

/// The program as the call's snapshot has it.
pub fn current(db: &Db, name: &str) -> Result<Rc<LoadedProgram>> {
    let snapshot = db.snapshot_stamp();
    let reusable = LAST_OPENED.with_borrow(|last| {
        let last = last.as_ref()?;
        let sees_the_same = last.snapshot == snapshot && last.point.is_still_valid();
        (sees_the_same && *last.program.name == *name).then(|| Rc::clone(&last.program))
    });
    if let Some(program) = reusable {
        return Ok(program);
    }
    let program = load_by_token(db, name)?;
    UNREAD_TOKENS.with(|unread| unread.forget(name));
    LAST_OPENED.set(Some(LastOpened {
        program: Rc::clone(&program),
        point: TransactionPoint::now(),
        snapshot,
    }));
    Ok(program)
}

fn load_by_token(db: &Db, name: &str) -> Result<Rc<LoadedProgram>> {
    let token = match store::token(db, name)? {
        Some(token) => token,
        None if name == DEFAULT => ProgramRow::unconfigured().token,
        None => return Err(no_such_program(name)),
    };
    if let Some(program) = LOADED.with_borrow_mut(|loaded| loaded.get(name).cloned())
        && program.token == token
    {
        return Ok(program);
    }
    let program = LoadedProgram::new(name, store::find(db, name)?.unwrap_or_else(ProgramRow::unconfigured))?;
    program.require_known_zone()?;
    LOADED.with_borrow_mut(|loaded| loaded.put(Rc::clone(&program.name), Rc::clone(&program)));
    Ok(program)
}

/// Locks the program's row until the transaction ends, unless the transaction has locked it already.
pub fn lock(db: &Db, name: &str, if_missing: IfMissing) -> Result<Rc<LoadedProgram>> {
    if let Some(program) = LOCKED.with(|locked| locked.get(name)) {
        return Ok(program);
    }
    let row = store::lock(db, name, if_missing)?.ok_or_else(|| no_such_program(name))?;
    let program = LoadedProgram::new(name, row)?;
    LOCKED.with(|locked| locked.set(Rc::clone(&program.name), Rc::clone(&program)));
    Ok(program)
}

/// Makes the next `lock` read the row again. Call this when the settings change.
pub fn forget_locked(name: &str) {
    LOCKED.with(|locked| locked.forget(name));
}

/// Gives a locked program a token under which nothing is cached.
pub fn renew_token(db: &Db, name: &Rc<str>) -> Result<()> {
    let now = TransactionPoint::now();
    if UNREAD_TOKENS.with(|unread| unread.get(name)) != Some(now) {
        store::set_token(db, name, random_i64()?)?;
        UNREAD_TOKENS.with(|unread| unread.set(Rc::clone(name), now));
        LAST_OPENED.set(None);
    }
    Ok(())
}

fn no_such_program(name: &str) -> Error {
    Error::not_found(format!("program {} does not exist", quoted(name)))
        .hint("Create it with loyalty.configure_program('{}', program => ...).")
}
