//! How SQL spells the tests, functions and operators of the language.

use super::tree::{Aggregate, Function, Test};
use crate::eligibility::values::Operator;

/// An enum whose variants each have a word or a symbol in SQL.
pub trait Spelled: Copy + PartialEq + 'static {
    const SPELLINGS: &[(Self, &str)];

    fn from_spelling(word: &str) -> Option<Self> {
        Self::SPELLINGS.iter().find(|(_, spelling)| *spelling == word).map(|(item, _)| *item)
    }

    fn spelling(self) -> &'static str {
        Self::SPELLINGS.iter().find(|(item, _)| *item == self).map_or("", |(_, spelling)| spelling)
    }
}

impl Spelled for Test {
    const SPELLINGS: &[(Self, &str)] = &[
        (Self::IsNull, "IS NULL"),
        (Self::IsNotNull, "IS NOT NULL"),
        (Self::Equal, "="),
        (Self::NotEqual, "<>"),
        (Self::Less, "<"),
        (Self::AtMost, "<="),
        (Self::Greater, ">"),
        (Self::AtLeast, ">="),
        (Self::In, "IN"),
        (Self::NotIn, "NOT IN"),
        (Self::Between, "BETWEEN"),
        (Self::NotBetween, "NOT BETWEEN"),
        (Self::Like, "LIKE"),
        (Self::NotLike, "NOT LIKE"),
        (Self::ILike, "ILIKE"),
        (Self::NotILike, "NOT ILIKE"),
        (Self::AnyOf, "= ANY"),
    ];
}

impl Spelled for Function {
    const SPELLINGS: &[(Self, &str)] =
        &[(Self::Age, "age"), (Self::Coalesce, "coalesce"), (Self::Lower, "lower"), (Self::Upper, "upper")];
}

impl Spelled for Operator {
    const SPELLINGS: &[(Self, &str)] =
        &[(Self::Plus, "+"), (Self::Minus, "-"), (Self::Times, "*"), (Self::Divide, "/")];
}

impl Spelled for Aggregate {
    const SPELLINGS: &[(Self, &str)] =
        &[(Self::Count, "count"), (Self::Sum, "sum"), (Self::Min, "min"), (Self::Max, "max")];
}

impl Test {
    /// Writes a condition with this test, given the SQL of its terms.
    pub fn write(self, tested: &str, against: &[String]) -> String {
        let word = self.spelling();
        match self {
            Self::IsTrue => tested.to_owned(),
            Self::IsNull | Self::IsNotNull => format!("{tested} {word}"),
            Self::In | Self::NotIn | Self::AnyOf => format!("{tested} {word} ({})", against.join(", ")),
            _ => format!("{tested} {word} {}", against.join(" AND ")),
        }
    }
}
