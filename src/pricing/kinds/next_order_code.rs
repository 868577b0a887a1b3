//! `next_order_code`: a new code of another rule, which the order gives its customer.

use super::traits::RuleKind;
use crate::document::Id;
use crate::error::Result;
use crate::pricing::keys::{keys, take_required};

keys! {
    pub struct NextOrderCodeKeys<'a> {
        rule: Id<'a>,
    }
}

#[derive(Debug, PartialEq, Eq)]
pub struct NextOrderCode {
    /// The name of the rule that the code opens.
    pub rule: Box<str>,
}

impl RuleKind for NextOrderCode {
    type Keys<'a> = NextOrderCodeKeys<'a>;

    const DEFAULT_PRIORITY: i32 = 500;

    fn parse(keys: &mut NextOrderCodeKeys) -> Result<Self> {
        Ok(Self { rule: Box::from(&*take_required(&mut keys.rule, "rule")?) })
    }
}
