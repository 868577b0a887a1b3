//! Why a rule or a code gave nothing.

use std::fmt;
use std::rc::Rc;

use crate::document::Currency;
use crate::error::Error;
use crate::money::Cents;
use crate::time::Timestamp;

/// What ends the checks on one rule early. `?` converts both a `Miss` and an `Error` into a `Stop`.
#[derive(Debug)]
pub enum Stop {
    /// The rule gives nothing, and pricing goes on with the next rule.
    Miss(Miss),
    /// The whole call fails.
    Error(Error),
}

impl From<Miss> for Stop {
    fn from(miss: Miss) -> Self {
        Self::Miss(miss)
    }
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

/// Why a rule or a code gave nothing. `Display` writes a phrase for people, and `reason` gives a word for software.
///
/// A field named `short` says how many more cents or units the cart needs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Miss {
    UnknownCode,
    DisabledCode,
    WrongMember,
    OtherCode,
    Inactive,
    CodeRequired,
    Currency(Currency),
    NotStarted(Timestamp),
    Expired(Timestamp),
    Schedule,
    // `which` is such as "channel is app". `is_required` tells `when` from `unless`.
    Attributes { which: Box<str>, is_required: bool },
    NoMatchingLines,
    MinSubtotal { short: Cents },
    MinTier { short: Cents },
    // `taken` counts the targeted units that an earlier deal used.
    MinQuantity { short: i64, taken: i64 },
    Requires { goods: Rc<str>, short_units: i64, short_cents: Cents },
    GiftMissing,
    Floor,
    Cap,
    NothingToDiscount,
    MemberRequired,
    FirstOrder,
    Status,
    NotEligible,
    Suspended,
    PerMemberLimit,
    UsageLimit,
    Budget,
    Lost { winner: Rc<str>, group: Box<str> },
    Stopped { by: Rc<str> },
    LostInPool { pool: Box<str> },
    IdentifierRequired { name: Box<str> },
    // `which` describes one of the rule's `limits`, such as "1 use for each card".
    Limit { which: Box<str>, starts_again_at: Option<Timestamp> },
    OwnCode,
    NoPoints,
    NoCodeToGive,
    CodeGiven,
}

impl Miss {
    /// Callers match on these words, so a released word never changes.
    pub fn reason(&self) -> &'static str {
        match self {
            Self::UnknownCode => "unknown_code",
            Self::DisabledCode => "disabled",
            Self::WrongMember => "wrong_member",
            Self::OtherCode => "other_code",
            Self::Inactive | Self::NoCodeToGive => "inactive",
            Self::CodeRequired => "code_required",
            Self::Currency(_) => "currency",
            Self::NotStarted(_) => "not_started",
            Self::Expired(_) => "expired",
            Self::Schedule => "schedule",
            Self::NoMatchingLines => "no_matching_lines",
            Self::MinSubtotal { .. } => "min_subtotal",
            Self::MinTier { .. } => "min_tier",
            Self::MinQuantity { .. } => "min_quantity",
            Self::Attributes { .. } => "attributes",
            Self::Requires { .. } => "requires",
            Self::GiftMissing => "gift_missing",
            Self::Floor => "floor",
            Self::Cap => "cap",
            Self::NothingToDiscount | Self::NoPoints => "nothing_to_discount",
            Self::MemberRequired => "member_required",
            Self::FirstOrder => "first_order",
            Self::Status => "status",
            Self::NotEligible => "not_eligible",
            Self::Suspended => "suspended",
            Self::PerMemberLimit => "per_member_limit",
            Self::UsageLimit | Self::CodeGiven => "usage_limit",
            Self::Budget => "budget",
            Self::Lost { .. } => "lost_in_group",
            Self::Stopped { .. } => "stopped",
            Self::LostInPool { .. } => "lost_in_pool",
            Self::IdentifierRequired { .. } => "identifier_required",
            Self::Limit { .. } => "limit",
            Self::OwnCode => "own_code",
        }
    }

    /// Whether this is a near miss: buying more would make the cart qualify.
    pub fn is_near(&self) -> bool {
        matches!(
            self,
            Self::MinSubtotal { .. }
                | Self::MinTier { .. }
                | Self::MinQuantity { .. }
                | Self::Requires { .. }
                | Self::GiftMissing
        )
    }
}

impl fmt::Display for Miss {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::UnknownCode => write!(formatter, "no such code"),
            Self::DisabledCode => write!(formatter, "the code is disabled"),
            Self::WrongMember => write!(formatter, "the code is another member's"),
            Self::OtherCode => write!(formatter, "already applied without this code"),
            Self::Inactive => write!(formatter, "deactivated"),
            Self::CodeRequired => write!(formatter, "needs a code"),
            Self::Currency(currency) => write!(formatter, "only for carts in {currency}"),
            Self::NotStarted(start) => write!(formatter, "starts at {start}"),
            Self::Expired(end) => write!(formatter, "ended at {end}"),
            Self::Schedule => write!(formatter, "outside its days and hours"),
            Self::NoMatchingLines => write!(formatter, "no line qualifies"),
            Self::MinSubtotal { short } => write!(formatter, "{short} short of the minimum"),
            Self::MinTier { short } => write!(formatter, "{short} short of the first tier"),
            Self::MinQuantity { short, taken } => {
                write!(formatter, "{} needed", more_units(*short))?;
                if *taken > 0 { write!(formatter, ", since another deal took {taken}") } else { Ok(()) }
            }
            Self::Attributes { which, is_required } => {
                write!(formatter, "{} for carts whose {which}", if *is_required { "only" } else { "not" })
            }
            Self::Requires { goods, short_units: 0, short_cents } => {
                write!(formatter, "{short_cents} short of the minimum for {goods}")
            }
            Self::Requires { goods, short_units, short_cents } => {
                write!(formatter, "{} of {goods} needed", more_units(*short_units))?;
                if *short_cents > 0 {
                    write!(formatter, ", and {short_cents} short of their minimum")
                } else {
                    Ok(())
                }
            }
            Self::GiftMissing => write!(formatter, "the cart qualifies, but does not hold the gift"),
            Self::Floor => write!(formatter, "the prices are as low as they may go"),
            Self::Cap => write!(formatter, "the cart has the largest discount that is allowed"),
            Self::NothingToDiscount => write!(formatter, "nothing is left for it to discount"),
            Self::MemberRequired => write!(formatter, "only for members"),
            Self::FirstOrder => write!(formatter, "only for a first order"),
            Self::Status => write!(formatter, "only for members of another status"),
            Self::NotEligible => write!(formatter, "the member is not eligible"),
            Self::Suspended => write!(formatter, "its eligibility binding is suspended"),
            Self::PerMemberLimit => write!(formatter, "the member has no use of it left"),
            Self::UsageLimit => write!(formatter, "no use is left"),
            Self::Budget => write!(formatter, "too little of its budget is left"),
            Self::Lost { winner, group } => write!(formatter, "lost to {winner} in group {group}"),
            Self::Stopped { by } => write!(formatter, "stopped by {by}"),
            Self::LostInPool { pool } => write!(formatter, "other deals of pool {pool} save more"),
            Self::IdentifierRequired { name } => write!(formatter, "needs the cart's {name}"),
            Self::Limit { which, starts_again_at } => {
                write!(formatter, "its limit of {which} is reached")?;
                starts_again_at.map_or(Ok(()), |start| write!(formatter, ", and starts again at {start}"))
            }
            Self::OwnCode => write!(formatter, "a referral code is for other people"),
            Self::NoPoints => write!(formatter, "it would give no points"),
            Self::NoCodeToGive => write!(formatter, "the rule that it names issues no codes for orders"),
            Self::CodeGiven => write!(formatter, "the order has given a code already"),
        }
    }
}

fn more_units(count: i64) -> String {
    format!("{count} more {}", if count == 1 { "unit" } else { "units" })
}
