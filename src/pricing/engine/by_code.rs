//! Runs a `fixed_off` with `per_code` or `keep_balance`, each of whose codes gives an amount of its own.

use super::context::{CodeUse, Context, UsableCode};
use super::run::{Pricer, Proposal};
use crate::error::{Error, Result};
use crate::money::Cents;
use crate::pricing::basket::{CutByFloors, Discount, LineIndexes, UnitTracking};
use crate::pricing::code::Code;
use crate::pricing::miss::{Miss, Stop};
use crate::pricing::rule::Rule;

/// What a rule would give under its codes. Each code's shares depend on what the code before it leaves, so they are
/// worked out only when the proposal is applied.
pub struct ProposalByCode<'r> {
    pub rule: &'r Rule,
    /// The sum of the codes' amounts.
    pub amount: Cents,
    lines: LineIndexes,
    codes: Vec<CodeAmount>,
}

struct CodeAmount {
    code: Option<Code>,
    /// What the code would give on a cart that is large enough.
    worth: Cents,
    amount: Cents,
}

impl<'r, C: Context> Pricer<'_, 'r, C> {
    /// A code that limits refuse is skipped. If they refuse every code, the first refusal is the rule's miss.
    pub(super) fn propose_by_code(
        &mut self,
        rule: &'r Rule,
        amount_cents: Cents,
        lines: LineIndexes,
    ) -> Result<ProposalByCode<'r>, Stop> {
        let most = self.room_for_codes(&lines)?;
        self.context.admits_member(rule)?;
        let mut proposal = ProposalByCode { rule, amount: 0, lines, codes: Vec::new() };
        let mut first_refusal = None;
        for UsableCode { code, balance } in self.context.usable_codes(rule)? {
            let worth = balance.unwrap_or(amount_cents);
            let code_use = CodeUse {
                code: code.as_ref(),
                amount: worth.min(most - proposal.amount),
                earlier_uses: proposal.codes.len() as i64,
                earlier_cents: proposal.amount,
            };
            match self.context.allow_code_use(rule, &code_use) {
                Ok(0) => continue,
                Ok(amount) => {
                    proposal.amount += amount;
                    proposal.codes.push(CodeAmount { code, worth, amount });
                    if proposal.amount == most || !rule.definition.per_code {
                        break;
                    }
                }
                Err(Stop::Miss(miss)) => first_refusal = first_refusal.or(Some(miss)),
                Err(error) => return Err(error),
            }
        }
        if proposal.codes.is_empty() {
            return Err(first_refusal.unwrap_or(Miss::NothingToDiscount).into());
        }
        Ok(proposal)
    }

    /// The most that floors and the cap let all the codes together take off `lines`, if that is above 0.
    fn room_for_codes(&self, lines: &[usize]) -> Result<Cents, Miss> {
        match (self.off_lines(lines, Cents::MAX)?.amount, self.cap_left()) {
            (0, _) => Err(Miss::NothingToDiscount),
            (_, 0) => Err(Miss::Cap),
            (room, cap_left) => Ok(room.min(cap_left)),
        }
    }

    pub(super) fn apply_by_code(
        &mut self,
        proposal: ProposalByCode<'r>,
        tracking: UnitTracking,
    ) -> Result<()> {
        let ProposalByCode { rule, lines, codes, .. } = proposal;
        for CodeAmount { code, worth, amount } in codes {
            let mut discount =
                self.off_lines(&lines, worth).map_err(|_| Error::bug("a code's amount has no room"))?;
            if amount < discount.amount {
                discount = self.basket.cut(discount, amount);
            }
            self.apply(Proposal { rule, code, discount }, tracking)?;
        }
        Ok(())
    }

    fn off_lines(&self, lines: &[usize], amount: Cents) -> Result<Discount, Miss> {
        self.basket.off_lines(lines, CutByFloors::SharedAgain, |_| amount)
    }
}
