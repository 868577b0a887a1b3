//! The SQL functions of issued codes. They are here because a reward is a code that is paid for with points.
//!
//! They lock in the order of a checkout: the member, the code's row, reserved claims, counters.

use serde::Deserialize;

use crate::document::{Id, Json, decode};
use crate::error::{Error, Result, quoted};
use crate::events::{self, EventKind};
use crate::pg::{Db, Ending, Rows, check_interrupts, export, record};
use crate::points::orders::{lock_known_member, lock_member};
use crate::points::rewards::{self, Receipt, RewardPayment};
use crate::pricing::book::Book;
use crate::pricing::cache;
use crate::pricing::code::Code;
use crate::pricing::issuing::{IssuingRule, MadeCode, close_if_unused};
use crate::pricing::store::codes;
use crate::pricing::store::issued::{self as store, FirstAnswer, IssuedRow, Origin, Payment, UsableCode};
use crate::program::Program;
use crate::time::Timestamp;

export!(issue_code, return_code, member_codes, order_codes);

/// The SQL type `loyalty.issued_code`.
#[derive(Default)]
struct IssuedCode {
    accepted: bool,
    reason: Option<&'static str>,
    code: Option<String>,
    expires_at: Option<Timestamp>,
    points: i64,
    balance: Option<i64>,
    replayed: bool,
}

record!(IssuedCode { accepted, reason, code, expires_at, points, balance, replayed });

impl IssuedCode {
    fn new(MadeCode { code, expires_at }: MadeCode, Payment { points, balance, .. }: Payment) -> Self {
        let code = Some(code.as_str().to_owned());
        Self { accepted: true, reason: None, code, expires_at, points, balance, replayed: false }
    }

    fn replayed(FirstAnswer { code, expires_at, points, balance }: FirstAnswer) -> Self {
        Self { accepted: true, reason: None, code: Some(code), expires_at, points, balance, replayed: true }
    }

    fn refused(reason: &'static str, balance: Option<i64>) -> Self {
        Self { reason: Some(reason), balance, ..Self::default() }
    }
}

/// There are no options yet. Refusing every key keeps all names free for later versions.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct IssueOptions {}

fn issue_code(
    db: &Db,
    rule: Id,
    member: Option<Id>,
    key: Id,
    options: Json,
    program: Id,
) -> Result<IssuedCode> {
    db.require_writable();
    let IssueOptions {} = decode(options, "options")?;
    let program = &Program::open(db, program)?;
    let request = IssueRequest { program, rule_name: &rule, member: member.as_deref(), key: &key };
    // A repeat gets its first answer, even if the member has been merged since.
    request.answer().or_else(|error| request.find_first()?.map(IssuedCode::replayed).ok_or(error))
}

/// The arguments of one `issue_code` call.
struct IssueRequest<'a> {
    program: &'a Program<'a>,
    rule_name: &'a str,
    member: Option<&'a str>,
    key: &'a str,
}

impl IssueRequest<'_> {
    fn answer(&self) -> Result<IssuedCode> {
        let book = cache::book(self.program)?;
        let rule = match self.find_rule(&book) {
            Ok(Some(rule)) => rule,
            // A repeat gets its first answer, whatever has become of the rule.
            closed => {
                if let Some(first) = self.find_first()? {
                    return Ok(IssuedCode::replayed(first));
                }
                closed?;
                return Ok(IssuedCode::refused("inactive", self.balance()?));
            }
        };
        match (self.member, rule.issue.points, rule.issue.referral_points) {
            (Some(member), Some(points), _) => self.issue_reward(&rule, member, points),
            (Some(member), _, Some(_)) => self.issue_referral(&rule, member),
            _ => self.issue_unpaid(&rule),
        }
    }

    fn find_rule<'r>(&self, book: &'r Book) -> Result<Option<IssuingRule<'r>>> {
        match IssuingRule::find(self.program, book, self.rule_name)? {
            Some(rule) if rule.issue.needs_member() && self.member.is_none() => Err(Error::null(format!(
                "member must not be NULL, since rule {} is a reward or a referral",
                quoted(rule.name)
            ))),
            found => Ok(found),
        }
    }

    fn issue_unpaid(&self, rule: &IssuingRule) -> Result<IssuedCode> {
        // Only the member's lock keeps their events in order.
        if let Some(member) = self.member
            && events::is_wanted(self.program, EventKind::CodeIssued)?
        {
            lock_member(self.program, member)?;
        }
        let payment = Payment { balance: self.balance()?, ..Payment::default() };
        match rule.make_code(self.program, self.member, Origin::Key(self.key), payment)? {
            Some(made) => Ok(IssuedCode::new(made, payment)),
            None => self.find_first()?.map(IssuedCode::replayed).ok_or_else(|| self.key_in_use()),
        }
    }

    fn issue_reward(&self, rule: &IssuingRule, member: &str, points: i64) -> Result<IssuedCode> {
        if rule.starts_too_late(self.program)? {
            let refused = IssuedCode::refused("inactive", self.balance()?);
            return Ok(self.find_first()?.map_or(refused, IssuedCode::replayed));
        }
        match rewards::pay(self.program, member, rule.name, self.key, points, || self.find_first())? {
            RewardPayment::Repeat(first) => Ok(IssuedCode::replayed(first)),
            RewardPayment::Refused { reason, balance } => Ok(IssuedCode::refused(reason, Some(balance))),
            RewardPayment::Paid { entry, balance } => {
                let payment = Payment { points, entry: Some(entry), balance: Some(balance) };
                // If a call that knew the rule without its price has taken the key, the error undoes the payment.
                let made = rule.make_code(self.program, self.member, Origin::Key(self.key), payment)?;
                Ok(IssuedCode::new(made.ok_or_else(|| self.key_in_use())?, payment))
            }
        }
    }

    /// The member's lock keeps two calls with different keys from making a code each.
    fn issue_referral(&self, rule: &IssuingRule, member: &str) -> Result<IssuedCode> {
        let mut live = store::find_live_referral(self.program, rule.family, member)?;
        if live.is_none() {
            lock_member(self.program, member)?;
            live = store::find_live_referral(self.program, rule.family, member)?;
        }
        live.map_or_else(|| self.issue_unpaid(rule), |live| Ok(IssuedCode::replayed(live)))
    }

    fn find_first(&self) -> Result<Option<FirstAnswer>> {
        store::find_by_key(self.program, self.rule_name, self.member, self.key)
    }

    fn balance(&self) -> Result<Option<i64>> {
        self.member.map(|member| rewards::balance(self.program, member)).transpose()
    }

    fn key_in_use(&self) -> Error {
        Error::conflict(format!("key {} has just been used by another call", quoted(self.key)))
            .hint("Repeat the call to get that call's code.")
    }
}

fn return_code(db: &Db, code: &str, program: Id) -> Result<Receipt> {
    db.require_writable();
    let program = &Program::open(db, program)?;
    let unknown = || Error::not_found(format!("code {} has not been issued", quoted(code)));
    let stored = codes::find_typed(program, &Code::typed(code))?.ok_or_else(unknown)?;
    let find = || store::find(program, &stored.code)?.ok_or_else(unknown);

    loop {
        check_interrupts();
        let issued = find()?;
        if let Some(answer) = answer_without_change(program, &issued)? {
            return Ok(answer);
        }
        let answer = db.subtransaction(|| {
            if let Some(payer) = issued.member.as_deref().filter(|_| issued.points > 0) {
                lock_known_member(program, payer)?;
            }
            store::disable(program, &stored.code)?;
            // While this call waited for those locks, another may have erased the member or returned the code.
            let locked = find()?;
            if locked.member != issued.member {
                return Ok(Ending::Undo(None));
            }
            if let Some(answer) = answer_without_change(program, &locked)? {
                return Ok(Ending::Undo(Some(answer)));
            }
            if !close_if_unused(program, stored.counter_id)? {
                return Ok(Ending::Undo(Some(refusal(program, &locked, "used")?)));
            }
            let balance = match (&locked.member, &locked.key, locked.entry) {
                (Some(payer), Some(key), Some(entry)) => rewards::pay_back(program, payer, key, entry)?,
                _ => owners_balance(program, &locked)?,
            };
            store::mark_returned(program, &stored.code, balance)?;
            let points = locked.points;
            Ok(Ending::Keep(Some(Receipt { accepted: true, reason: None, points, balance, replayed: false })))
        })?;
        if let Some(answer) = answer {
            return Ok(answer);
        }
    }
}

/// The answer for a code that has been returned already, or has expired.
fn answer_without_change(program: &Program, issued: &IssuedRow) -> Result<Option<Receipt>> {
    if let Some(balance) = issued.returned_balance {
        return Ok(Some(Receipt {
            accepted: true,
            reason: None,
            points: issued.points,
            balance,
            replayed: true,
        }));
    }
    let has_expired = issued.expires_at.is_some_and(|end| end <= program.now());
    has_expired.then(|| refusal(program, issued, "expired")).transpose()
}

fn refusal(program: &Program, issued: &IssuedRow, reason: &'static str) -> Result<Receipt> {
    let balance = owners_balance(program, issued)?;
    Ok(Receipt { accepted: false, reason: Some(reason), points: 0, balance, replayed: false })
}

fn owners_balance(program: &Program, issued: &IssuedRow) -> Result<i64> {
    issued.member.as_deref().map_or(Ok(0), |member| rewards::present_balance(program, member))
}

fn member_codes<'a>(db: &'a Db, member: Id, program: Id) -> Result<Rows<'a, UsableCode>> {
    to_rows(db, store::usable_of_member(&Program::open(db, program)?, &member)?)
}

fn order_codes<'a>(db: &'a Db, order_id: Id, program: Id) -> Result<Rows<'a, UsableCode>> {
    to_rows(db, store::of_order(&Program::open(db, program)?, &order_id)?)
}

fn to_rows(db: &Db, codes: Vec<UsableCode>) -> Result<Rows<'_, UsableCode>> {
    let mut rows = db.rows();
    codes.into_iter().try_for_each(|code| rows.push(code))?;
    Ok(rows)
}
