//! What a rule would give, worked out and not yet applied.

use crate::money::Cents;
use crate::pricing::basket::{Discount, LineIndexes};
use crate::pricing::code::Code;
use crate::pricing::rule::Rule;

/// What a rule would give if it applied to the basket as the basket stands.
pub struct Proposal<'r> {
    pub rule: &'r Rule,
    pub code: Option<Code>,
    pub discount: Discount,
}

/// What a rule would give under its codes. Each code's shares depend on what the code before it leaves, so they are
/// worked out only when the proposal is applied.
pub struct ProposalByCode<'r> {
    pub rule: &'r Rule,
    /// The sum of the codes' amounts.
    pub amount: Cents,
    pub lines: LineIndexes,
    pub codes: Vec<CodeAmount>,
}

pub struct CodeAmount {
    pub code: Option<Code>,
    /// What the code would give on a cart that is large enough.
    pub worth: Cents,
    pub amount: Cents,
}

/// A proposal of either form, so that a group can compare them.
pub enum AnyProposal<'r> {
    Single(Proposal<'r>),
    ByCode(Box<ProposalByCode<'r>>),
}

impl<'r> AnyProposal<'r> {
    pub fn rule(&self) -> &'r Rule {
        match self {
            Self::Single(proposal) => proposal.rule,
            Self::ByCode(proposal) => proposal.rule,
        }
    }

    pub fn amount(&self) -> Cents {
        match self {
            Self::Single(proposal) => proposal.discount.amount,
            Self::ByCode(proposal) => proposal.amount,
        }
    }
}
