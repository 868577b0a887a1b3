//! Checks conditions: comparisons and the other tests.

use super::checker::{Checker, Strictness};
use super::coercion::{Mixing, as_text, id_as_text, is_untyped};
use crate::eligibility::expression::spelling::Spelled;
use crate::eligibility::expression::tree::{Condition, Term, TermValue, Test};
use crate::eligibility::values::Type;
use crate::error::{Result, quoted};
use crate::sql_text::{Form, Syntax};

const MAX_LIST_VALUES: usize = 10_000;

impl Checker<'_> {
    pub(super) fn condition(&mut self, syntax: &Syntax) -> Result<Condition> {
        if let Form::Operator(name, operands) = &syntax.form
            && let Some(test) = Test::from_spelling(name)
        {
            return self.test(syntax.at, test, &operands.iter().collect::<Vec<_>>());
        }
        let tested = self.term(syntax, &Type::Boolean)?;
        if tested.ty != Type::Boolean {
            return Err(self.refuse(syntax.at, format!("a condition must be boolean, found {}", tested.ty)));
        }
        Ok(Condition { tested, test: Test::IsTrue, against: Vec::new() })
    }

    fn test(&mut self, at: usize, test: Test, operands: &[&Syntax]) -> Result<Condition> {
        let mut terms = match (test, operands) {
            (Test::IsNull | Test::IsNotNull, [tested]) => vec![self.term(tested, &Type::Text)?],
            (Test::Like | Test::NotLike | Test::ILike | Test::NotILike, [tested, pattern]) => {
                vec![self.like_operand(test, tested)?, self.pattern(test, pattern)?]
            }
            (Test::AnyOf, [tested, array]) => match self.elements(array)? {
                Some(elements) => {
                    return self.test(
                        at,
                        Test::In,
                        &[*tested].into_iter().chain(&elements).collect::<Vec<_>>(),
                    );
                }
                None => self.any_of(tested, array)?,
            },
            (Test::In | Test::NotIn, _) => self.list(at, operands)?,
            (Test::Between | Test::NotBetween, _) => self.copied_operands(at, operands, Mixing::Refused)?,
            (Test::Equal | Test::NotEqual, _) => self.comparable(operands, Mixing::ByText)?,
            _ => self.comparable(operands, Mixing::Refused)?,
        }
        .into_iter();
        let tested = terms.next().ok_or_else(|| self.not_allowed(at, test.spelling()))?;
        Ok(Condition { tested, test, against: terms.collect() })
    }

    /// Refuses a non-deterministic collation now. PostgreSQL would refuse it only when the rule is asked.
    fn like_operand(&mut self, test: Test, syntax: &Syntax) -> Result<Term> {
        let term = self.text_term(syntax)?;
        let Strictness::Draft { nondeterministic_columns } = self.vocabulary.strictness else {
            return Ok(term);
        };
        for origin in term.origins() {
            if let TermValue::Column(row, name) = &origin.value
                && nondeterministic_columns
                    .get(row.collection())
                    .is_some_and(|columns| columns.contains(name))
            {
                let (test, name) = (test.spelling(), quoted(name));
                return Err(self
                    .refuse(
                        syntax.at,
                        format!("{test} cannot read {name}, whose collation is non-deterministic"),
                    )
                    .hint(
                        "Use a view that gives the column another collation, such as COLLATE \"default\".",
                    ));
            }
        }
        Ok(term)
    }

    fn pattern(&mut self, test: Test, syntax: &Syntax) -> Result<Term> {
        let pattern = self.like_operand(test, syntax)?;
        if let TermValue::Literal(Some(text)) = &pattern.value
            && (text.len() - text.trim_end_matches('\\').len()) % 2 == 1
        {
            return Err(self.refuse(syntax.at, "a pattern must not end with the escape character"));
        }
        Ok(pattern)
    }

    fn list(&mut self, at: usize, operands: &[&Syntax]) -> Result<Vec<Term>> {
        let values = operands.len().saturating_sub(1);
        if values == 0 {
            return Err(self.refuse(at, "a list must have at least one value"));
        }
        if values > MAX_LIST_VALUES {
            return Err(self.past_limit(at, format!("a list has more than {MAX_LIST_VALUES} values")));
        }
        let terms = self.copied_operands(at, operands, Mixing::ByText)?;
        // PostgreSQL turns each value that is not a constant into a comparison of its own.
        self.count_conditions(at, terms.iter().skip(1).filter(|term| !term.is_literal()).count())?;
        Ok(terms)
    }

    /// Checks the operands of IN or BETWEEN, where PostgreSQL copies the tested term. No operand may be a
    /// condition, or the copies would multiply at each level.
    fn copied_operands(&mut self, at: usize, operands: &[&Syntax], mixing: Mixing) -> Result<Vec<Term>> {
        let terms = self.comparable(operands, mixing)?;
        let is_condition = |term: &Term| {
            term.ty == Type::Boolean
                && term.terms().iter().any(|term| matches!(term.value, TermValue::Logic(_)))
        };
        if terms.iter().any(is_condition) {
            return Err(self.not_allowed(at, "a condition as an operand of IN or BETWEEN"));
        }
        Ok(terms)
    }

    /// The elements of an array that the expression writes out, or None if the array is a column or a fact.
    fn elements(&self, array: &Syntax) -> Result<Option<Vec<Syntax>>> {
        match &array.form {
            Form::Array(elements) => Ok(Some(elements.clone())),
            Form::Text(text) => {
                let elements = self.vocabulary.literals.elements(text)?;
                let elements = elements
                    .ok_or_else(|| self.refuse(array.at, format!("{} is not an array", quoted(text))))?;
                let syntax = |element: Option<_>| Syntax {
                    at: array.at,
                    form: element.map_or(Form::Null, Form::Text),
                };
                Ok(Some(elements.into_iter().map(syntax).collect()))
            }
            _ => Ok(None),
        }
    }

    fn any_of(&mut self, tested: &Syntax, array_syntax: &Syntax) -> Result<Vec<Term>> {
        let array = self.term(array_syntax, &Type::Text)?;
        let Type::Array(element) = &array.ty else {
            return Err(self.refuse(array_syntax.at, format!("ANY needs an array, found {}", array.ty)));
        };
        let mut term = self.term(tested, element)?;
        if element.is_text() {
            term = as_text(term);
        }
        self.common(tested.at, &term.ty, element)?;
        Ok(vec![term, array])
    }

    /// Checks operands that must be comparable with one another. Quoted literals take the type of the rest.
    pub(super) fn comparable(&mut self, operands: &[&Syntax], mixing: Mixing) -> Result<Vec<Term>> {
        let mut typed = Vec::with_capacity(operands.len());
        for operand in operands {
            typed.push(if is_untyped(operand) { None } else { Some(self.term(operand, &Type::Text)?) });
        }
        if mixing == Mixing::ByText && typed.iter().flatten().any(|term| term.value == TermValue::ThisOrder) {
            let has_uuid = typed.iter().flatten().any(|term| term.ty == Type::Uuid);
            typed = typed.into_iter().map(|term| term.map(|term| id_as_text(term, has_uuid))).collect();
        }
        if mixing == Mixing::ByText && typed.iter().flatten().any(|term| term.ty.is_text()) {
            typed = typed.into_iter().map(|term| term.map(as_text)).collect();
        }

        let mut common: Option<Type> = None;
        for (operand, term) in operands.iter().zip(&typed) {
            if let Some(term) = term {
                common = Some(self.common(operand.at, common.as_ref().unwrap_or(&term.ty), &term.ty)?);
            }
        }
        let common = common.unwrap_or(Type::Text);
        let finish =
            |(operand, term): (&&Syntax, Option<Term>)| term.map_or_else(|| self.term(operand, &common), Ok);
        operands.iter().zip(typed).map(finish).collect()
    }

    fn common(&self, at: usize, one: &Type, other: &Type) -> Result<Type> {
        one.common(other).ok_or_else(|| match other {
            Type::Array(_) | Type::Other(_) => self
                .refuse(at, format!("values of type {other} cannot be compared"))
                .hint("Search an array with = ANY. For another type, use a view that casts the column."),
            _ => self.refuse(at, format!("{one} and {other} cannot be compared")),
        })
    }
}
