//! Runs a `fixed_off` with `per_code` or `keep_balance`, each of whose codes gives an amount of its own.

use super::context::{CodeToTry, CodeUse, Context};
use super::proposal::{CodeAmount, Proposal, ProposalByCode};
use super::run::Pricer;
use crate::error::{Error, Result};
use crate::money::Cents;
use crate::pricing::basket::{CutByFloors, Discount, LineIndexes, UnitTracking};
use crate::pricing::miss::{Miss, Stop};
use crate::pricing::rule::Rule;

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
        for CodeToTry { code, balance } in self.context.usable_codes(rule)? {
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

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::document::encode;
    use crate::pricing::cart::Cart;
    use crate::pricing::code::Code;
    use crate::pricing::definition::parse_drafts;
    use crate::pricing::engine::{Candidate, price};
    use crate::pricing::testing::cart_of;

    /// A context in which every rule has one code for each of `balances`, and may give `budget` in all.
    struct Wallet {
        balances: Vec<Cents>,
        budget: Cents,
        cap: Option<i64>,
    }

    impl Context for Wallet {
        fn is_open(&mut self, _: &Rule) -> Result<(), Stop> {
            Ok(())
        }

        fn admits_member(&mut self, _: &Rule) -> Result<(), Stop> {
            Ok(())
        }

        fn has_room(&mut self, _: &Rule, _: Cents) -> Result<Option<Code>, Stop> {
            Ok(None)
        }

        fn usable_codes(&mut self, rule: &Rule) -> Result<Vec<CodeToTry>, Stop> {
            let code =
                |&cents| CodeToTry { code: None, balance: rule.definition.keep_balance.then_some(cents) };
            Ok(self.balances.iter().map(code).collect())
        }

        fn allow_code_use(&mut self, _: &Rule, code_use: &CodeUse) -> Result<Cents, Stop> {
            let fits = code_use.earlier_cents + code_use.amount <= self.budget;
            if fits { Ok(code_use.amount) } else { Err(Miss::Budget.into()) }
        }

        fn max_discount_basis_points(&self) -> Option<i64> {
            self.cap
        }

        fn explains(&self, _: &Rule) -> bool {
            false
        }

        fn check_interrupts(&self) {}
    }

    fn wallet(balances: &[Cents]) -> Wallet {
        Wallet { balances: balances.to_vec(), budget: Cents::MAX, cap: None }
    }

    /// The applications on a cart of 1000, and then the misses.
    fn outcomes(rules: Value, mut wallet: Wallet) -> String {
        let cart = encode(&cart_of(&[(1, 1000)])).unwrap();
        let rules = parse_drafts(encode(&rules).unwrap().as_json(), || ()).unwrap();
        let candidates = Vec::from_iter(rules.iter().map(Candidate::from));
        let pricing = price(&Cart::parse(cart.as_json()).unwrap(), &candidates, &mut wallet).unwrap();
        let applied =
            pricing.applied.iter().map(|applied| format!("{} {}", applied.rule.name, applied.amount));
        let missed = pricing.missed.iter().map(|(rule, miss)| format!("{} {}", rule.name, miss.reason()));
        Vec::from_iter(applied.chain(missed)).join(", ")
    }

    #[test]
    fn each_code_applies_until_the_cart_or_the_cap_is_used_up() {
        let rules = || json!({"a": {"kind": "fixed_off", "amount_cents": 400, "per_code": true}});
        assert_eq!(outcomes(rules(), wallet(&[0; 4])), "a 400, a 400, a 200");
        assert_eq!(outcomes(rules(), Wallet { cap: Some(5000), ..wallet(&[0; 4]) }), "a 400, a 100");
        assert_eq!(outcomes(rules(), Wallet { cap: Some(0), ..wallet(&[0; 4]) }), "a cap");
    }

    #[test]
    fn a_balance_replaces_the_amount_and_a_code_that_does_not_fit_is_skipped() {
        let rules = |per_code| json!({"a": {"kind": "fixed_off", "amount_cents": 1, "keep_balance": true, "per_code": per_code}});
        assert_eq!(outcomes(rules(false), wallet(&[300, 500])), "a 300");
        assert_eq!(outcomes(rules(true), Wallet { budget: 400, ..wallet(&[300, 500, 100]) }), "a 300, a 100");
        assert_eq!(outcomes(rules(true), Wallet { budget: 200, ..wallet(&[300]) }), "a budget");
    }

    #[test]
    fn conditions_group_and_stop_treat_all_the_codes_as_one() {
        let rules = json!({
            "a": {"kind": "fixed_off", "amount_cents": 500, "group": "g"},
            "b": {
                "kind": "fixed_off", "amount_cents": 300, "per_code": true, "group": "g", "stop": true,
                "target": {"discounted": false},
            },
            "c": {"kind": "fixed_off", "amount_cents": 1},
        });
        assert_eq!(outcomes(rules, wallet(&[0; 2])), "b 300, b 300, a lost_in_group, c stopped");
    }
}
