//! Issues a code of a rule: for nothing, as a reward or as a referral code.

use crate::error::{Error, Result, quoted};
use crate::events::{self, EventKind};
use crate::points::orders::lock_member;
use crate::points::rewards::{self, RewardPayment};
use crate::pricing::book::Book;
use crate::pricing::cache;
use crate::pricing::issuing::{IssuingRule, MadeCode};
use crate::pricing::store::issued::{self as store, CodeOrigin, FirstAnswer, Payment};
use crate::program::Program;
use crate::time::Timestamp;

/// The SQL type `loyalty.issued_code`.
#[derive(Default)]
pub struct IssuedCode {
    pub accepted: bool,
    pub reason: Option<&'static str>,
    pub code: Option<String>,
    pub expires_at: Option<Timestamp>,
    pub points: i64,
    pub balance: Option<i64>,
    pub replayed: bool,
}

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

pub fn issue_code(program: &Program, rule_name: &str, member: Option<&str>, key: &str) -> Result<IssuedCode> {
    let request = IssueRequest { program, rule_name, member, key };
    match request.answer() {
        // A repeat gets its first answer, even if the member has been merged since. Any other error may follow a
        // payment, which only raising it undoes.
        Err(error) if error.has_reason("merged") => {
            request.find_first()?.map(IssuedCode::replayed).ok_or(error)
        }
        answer => answer,
    }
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
        match rule.make_code(self.program, self.member, CodeOrigin::Key(self.key), payment)? {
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
                let made = rule.make_code(self.program, self.member, CodeOrigin::Key(self.key), payment)?;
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
