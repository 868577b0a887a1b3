//! The types of values in an expression, and which of them go together.

use std::fmt;

/// An operator of arithmetic.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operator {
    Plus,
    Minus,
    Times,
    Divide,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Type {
    Boolean,
    Integer,
    BigInt,
    Numeric,
    Double,
    Text,
    /// `char(n)`, whose trailing spaces do not count.
    Char,
    Uuid,
    Date,
    Timestamp,
    TimestampTz,
    Interval,
    Enum(String),
    Array(Box<Type>),
    /// Any other type. Its values can only be tested for NULL.
    Other(String),
}

impl Type {
    /// The type with this name in a `Layout`.
    pub fn of_column(name: &str) -> Self {
        if let Some(element) = name.strip_suffix("[]") {
            return Self::Array(Box::new(Self::of_column(element)));
        }
        match name {
            "bool" => Self::Boolean,
            "int2" | "int4" => Self::Integer,
            "int8" => Self::BigInt,
            "numeric" => Self::Numeric,
            "float4" | "float8" => Self::Double,
            "text" | "varchar" | "name" => Self::Text,
            "bpchar" => Self::Char,
            "uuid" => Self::Uuid,
            "date" => Self::Date,
            "timestamp" => Self::Timestamp,
            "timestamptz" => Self::TimestampTz,
            "interval" => Self::Interval,
            _ => match name.strip_prefix("enum ") {
                Some(name) => Self::Enum(name.to_owned()),
                None => Self::Other(name.to_owned()),
            },
        }
    }

    pub fn is_integer(&self) -> bool {
        matches!(self, Self::Integer | Self::BigInt)
    }

    pub fn is_number(&self) -> bool {
        self.is_integer() || matches!(self, Self::Numeric | Self::Double)
    }

    pub fn is_text(&self) -> bool {
        matches!(self, Self::Text | Self::Char)
    }

    pub fn is_time(&self) -> bool {
        matches!(self, Self::Date | Self::Timestamp | Self::TimestampTz)
    }

    /// The type in which values of the two types are compared, or None if they cannot be compared.
    pub fn common(&self, other: &Self) -> Option<Self> {
        const WIDENING: [&[Type]; 3] = [
            &[Type::Integer, Type::BigInt, Type::Numeric, Type::Double],
            &[Type::Char, Type::Text],
            &[Type::Date, Type::Timestamp, Type::TimestampTz],
        ];
        if self == other {
            return (!matches!(self, Self::Array(_) | Self::Other(_))).then(|| self.clone());
        }
        let family = WIDENING.iter().find(|family| family.contains(self) && family.contains(other))?;
        family.iter().rfind(|member| *member == self || *member == other).cloned()
    }

    /// The type of the result, or `None` if the operator has no meaning for these two types.
    pub fn arithmetic(&self, operator: Operator, other: &Self) -> Option<Self> {
        use Operator::{Divide, Minus, Plus, Times};
        let shifted = |time: &Self| time.common(&Self::Timestamp);
        match (self, operator, other) {
            _ if self.is_number() && other.is_number() => self.common(other)?.common(&Self::BigInt),
            (Self::Date, Plus | Minus, days) | (days, Plus, Self::Date) if days.is_integer() => {
                Some(Self::Date)
            }
            (Self::Date, Minus, Self::Date) => Some(Self::Integer),
            (_, Minus, _) if self.is_time() && other.is_time() => Some(Self::Interval),
            (Self::Interval, Plus | Minus, Self::Interval) => Some(Self::Interval),
            (time, Plus | Minus, Self::Interval) | (Self::Interval, Plus, time) => shifted(time),
            (Self::Interval, Times | Divide, factor) | (factor, Times, Self::Interval) => {
                factor.is_number().then_some(Self::Interval)
            }
            _ => None,
        }
    }
}

/// The type's name in SQL. Generated queries use the names of built-in types in their casts.
impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Boolean => "boolean",
            Self::Integer => "integer",
            Self::BigInt => "bigint",
            Self::Numeric => "numeric",
            Self::Double => "double precision",
            Self::Text => "text",
            Self::Char => "bpchar",
            Self::Uuid => "uuid",
            Self::Date => "date",
            Self::Timestamp => "timestamp",
            Self::TimestampTz => "timestamptz",
            Self::Interval => "interval",
            Self::Enum(name) | Self::Other(name) => name,
            Self::Array(element) => return write!(f, "{element}[]"),
        })
    }
}
