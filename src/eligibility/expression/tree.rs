//! A checked expression: every name is resolved and every value has a type.

use crate::eligibility::facts::{DeclaredFacts, FactType};
use crate::eligibility::logic::Logic;
use crate::eligibility::values::{Layout, OWN_COLUMNS, Operator, Type};

#[derive(Default)]
pub struct Expression {
    /// How the conditions combine. Each leaf is an index of `conditions`.
    pub logic: Logic<usize>,
    pub conditions: Vec<Condition>,
    pub inputs: Vec<Input>,
    /// The collections and columns that the expression reads.
    pub layout: Layout,
    /// The rules that `eligible()` brought in, at any depth.
    pub uses: Vec<String>,
    /// The facts that only those rules declare.
    pub used_facts: DeclaredFacts,
}

/// A value that comes from outside the subject's rows, and so can be absent.
#[derive(Clone, Debug, PartialEq)]
pub enum Input {
    /// The actor's id.
    Actor,
    Fact {
        name: String,
        ty: FactType,
    },
    Provided {
        provider: String,
        field: String,
        ty: FactType,
    },
}

impl Expression {
    /// The index of `Input::Actor`, if the expression reads the actor.
    pub fn actor_input(&self) -> Option<usize> {
        self.inputs.iter().position(|input| *input == Input::Actor)
    }

    /// For each input, how many times the query may copy or go through its value: once where the expression
    /// names it, and once more for each `lower` or `upper` around that place.
    pub fn use_counts(&self) -> Vec<usize> {
        let mut use_counts = vec![0; self.inputs.len()];
        for term in self.conditions.iter().flat_map(Condition::terms) {
            let used = match term.value {
                TermValue::Call(Function::Lower | Function::Upper, _) => term.origins(),
                _ => vec![term],
            };
            for index in used.into_iter().filter_map(Term::input) {
                if let Some(count) = use_counts.get_mut(index) {
                    *count += 1;
                }
            }
        }
        use_counts
    }
}

/// One test. In `tier IN ('gold', 'silver')`, the term `tier` is tested against two literals.
#[derive(Clone, Debug, PartialEq)]
pub struct Condition {
    pub tested: Term,
    pub test: Test,
    pub against: Vec<Term>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Test {
    /// The tested term is a boolean, and stands alone.
    IsTrue,
    IsNull,
    IsNotNull,
    Equal,
    NotEqual,
    Less,
    AtMost,
    Greater,
    AtLeast,
    In,
    NotIn,
    Between,
    NotBetween,
    Like,
    NotLike,
    ILike,
    NotILike,
    AnyOf,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Term {
    pub ty: Type,
    pub value: TermValue,
}

#[derive(Clone, Debug, PartialEq)]
pub enum TermValue {
    /// The text is in the form that PostgreSQL reads for the term's type. None is NULL.
    Literal(Option<String>),
    Column(ColumnOwner, String),
    /// An index of `Expression::inputs`.
    Input(usize),
    AsOf,
    ThisOrder,
    /// An enum or an id that is cast to text.
    AsText(Box<Term>),
    Call(Function, Vec<Term>),
    Arithmetic(Box<Term>, Operator, Box<Term>),
    Logic(Box<Logic<Condition>>),
    Subquery(Box<Subquery>),
}

/// The row that a column is read from.
#[derive(Clone, Debug, PartialEq)]
pub enum ColumnOwner {
    Subject,
    /// The number is the index of `Input::Actor`.
    Actor(usize),
    Collection(String),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Function {
    Age,
    Coalesce,
    Lower,
    Upper,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Subquery {
    pub collection: String,
    pub aggregate: Aggregate,
    /// The column that is aggregated. It is None for `EXISTS` and `count(*)`.
    pub column: Option<Term>,
    pub filter: Option<Logic<Condition>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Aggregate {
    Exists,
    Count,
    Sum,
    Min,
    Max,
}

impl Test {
    /// The test that an explanation shows when it swaps the two operands, or None if they cannot be swapped.
    pub fn reversed(self) -> Option<Self> {
        Some(match self {
            Self::Equal | Self::NotEqual | Self::AnyOf => self,
            Self::Less => Self::Greater,
            Self::AtMost => Self::AtLeast,
            Self::Greater => Self::Less,
            Self::AtLeast => Self::AtMost,
            _ => return None,
        })
    }
}

impl Condition {
    pub fn operands(&self) -> impl Iterator<Item = &Term> {
        std::iter::once(&self.tested).chain(&self.against)
    }

    /// Every term in the condition, at any depth.
    pub fn terms(&self) -> Vec<&Term> {
        self.operands().flat_map(Term::terms).collect()
    }

    /// The indexes of the inputs that the condition reads.
    pub fn inputs(&self) -> Vec<usize> {
        self.terms().into_iter().filter_map(Term::input).collect()
    }
}

impl Logic<Condition> {
    fn operands(&self) -> impl Iterator<Item = &Term> {
        self.leaves().into_iter().flat_map(Condition::operands)
    }

    pub fn terms(&self) -> Vec<&Term> {
        self.operands().flat_map(Term::terms).collect()
    }
}

impl Term {
    /// This term and every term inside it, at any depth.
    pub fn terms(&self) -> Vec<&Self> {
        let mut terms = Vec::new();
        self.visit(&mut |term| terms.push(term));
        terms
    }

    fn visit<'a>(&'a self, each: &mut dyn FnMut(&'a Self)) {
        each(self);
        let visit = |term: &'a Self| term.visit(each);
        match &self.value {
            TermValue::AsText(term) => term.visit(each),
            TermValue::Call(_, arguments) => arguments.iter().for_each(visit),
            TermValue::Arithmetic(left, _, right) => [&**left, right].into_iter().for_each(visit),
            TermValue::Logic(logic) => logic.operands().for_each(visit),
            TermValue::Subquery(query) => {
                query.column.iter().chain(query.filter.iter().flat_map(Logic::operands)).for_each(visit);
            }
            _ => {}
        }
    }

    /// The columns and inputs that a text term takes its characters, and so its collation, from.
    pub fn origins(&self) -> Vec<&Self> {
        match &self.value {
            TermValue::Column(..) | TermValue::Input(_) => vec![self],
            TermValue::Call(_, arguments) => arguments.iter().flat_map(Self::origins).collect(),
            TermValue::Subquery(query) => query.column.iter().collect(),
            _ => Vec::new(),
        }
    }

    /// The index of the input that this term reads. The terms inside it are not looked at.
    pub fn input(&self) -> Option<usize> {
        match self.value {
            TermValue::Input(index) | TermValue::Column(ColumnOwner::Actor(index), _) => Some(index),
            _ => None,
        }
    }

    /// Whether the term gives a value as a column stores it, and so may be a code that has a name. A count or
    /// a sum does not.
    pub fn is_stored_value(&self) -> bool {
        match &self.value {
            TermValue::Subquery(query) => matches!(query.aggregate, Aggregate::Min | Aggregate::Max),
            value => {
                matches!(
                    value,
                    TermValue::Column(..) | TermValue::AsText(_) | TermValue::Call(Function::Coalesce, _)
                )
            }
        }
    }

    pub fn is_literal(&self) -> bool {
        matches!(self.value, TermValue::Literal(_))
    }
}

impl Input {
    pub fn provider(&self) -> Option<&String> {
        match self {
            Self::Provided { provider, .. } => Some(provider),
            _ => None,
        }
    }
}

impl ColumnOwner {
    /// The key of this row's columns in a `Layout`.
    pub fn collection(&self) -> &str {
        match self {
            Self::Subject | Self::Actor(_) => OWN_COLUMNS,
            Self::Collection(name) => name,
        }
    }
}
