//! The solver against an oracle, and against each promise of docs/reference/pools.md.

mod agreement;
mod cases;
mod oracle;
mod promises;
mod unproved;

use super::award::total_saving;
use super::steps::Steps;
use super::{Deal, StepBound, solve};
use crate::document::encode;
use crate::pricing::basket::Basket;
use crate::pricing::cart::Cart;
use crate::pricing::testing::parse;
use cases::{Case, CaseRule};

const fn bound(walk: usize, table: usize) -> StepBound {
    StepBound { walk: Steps(walk), table: Steps(table), ..StepBound::STANDARD }
}

/// What the solver made of a case.
#[derive(Debug)]
struct Solved {
    /// The rules that have enough units for an application.
    rules: Vec<SolvedRule>,
    is_best: bool,
}

#[derive(Debug)]
struct SolvedRule {
    rule: CaseRule,
    /// In ten-thousandths of a cent.
    saving: i128,
    /// How many units of each line the rule was given.
    counts: Vec<i64>,
}

impl Solved {
    fn saving(&self) -> i128 {
        self.rules.iter().map(|rule| rule.saving).sum()
    }

    fn savings(&self) -> Vec<i128> {
        self.rules.iter().map(|rule| rule.saving).collect()
    }
}

fn solved(case: &Case, bound: StepBound) -> Solved {
    let cart = encode(&case.cart_json()).unwrap();
    let cart = Cart::parse(cart.as_json()).unwrap();
    let basket = Basket::new(&cart);
    let deal_of = |rule: &CaseRule| {
        let definition = parse(rule.json()).unwrap();
        let lines = Some(basket.matching(&definition.target)).filter(|lines| !lines.is_empty())?;
        Deal::new(definition.pool_terms().unwrap(), &basket, lines).ok()
    };
    let (rules, deals): (Vec<_>, Vec<_>) =
        case.rules.iter().filter_map(|rule| Some((rule, deal_of(rule)?))).unzip();
    let sharing = solve(&basket, &Vec::from_iter(&deals), bound);
    let rules = rules.into_iter().zip(&sharing.awards).map(|(rule, award)| {
        let mut counts = vec![0; case.lines.len()];
        award.runs.iter().for_each(|awarded| counts[awarded.run.line] += awarded.run.count);
        SolvedRule { rule: rule.clone(), saving: total_saving(&award.runs), counts }
    });
    Solved { rules: rules.collect(), is_best: sharing.is_best }
}
