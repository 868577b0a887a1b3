//! Writes the SQL of conditions and terms.

use super::collections::{CollectionValue, GroupedCollections};
use crate::eligibility::definitions::Subject;
use crate::eligibility::expression::shown::{MAX_SHOWN_BYTES, TOO_LONG};
use crate::eligibility::expression::spelling::Spelled;
use crate::eligibility::expression::tree::{
    Aggregate, ColumnOwner, Condition, Expression, Function, Subquery, Term, TermValue, Test,
};
use crate::eligibility::logic::Logic;
use crate::eligibility::values::{Operator, Type};
use crate::sql_text::{quote_literal, quote_name};

/// The parameters of a generated query, in their order. The expression's inputs come after them.
#[derive(Clone, Copy)]
pub enum Parameter {
    Subject = 1,
    AsOf,
    ThisOrder,
}

pub fn input_parameter(index: usize) -> String {
    format!("${}", Parameter::ThisOrder as usize + 1 + index)
}

pub struct SqlWriter<'a> {
    pub subject: &'a Subject,
    /// For each input, whether it is absent.
    pub absent: &'a [bool],
    /// The collections to read in one pass each, which for all subjects is quicker than a look-up for each subject.
    /// `None` in a query for one subject.
    pub grouped: Option<GroupedCollections>,
}

impl SqlWriter<'_> {
    pub fn conditions(&mut self, expression: &Expression) -> Vec<String> {
        expression.conditions.iter().map(|condition| self.condition(condition)).collect()
    }

    fn is_absent(&self, term: &Term) -> bool {
        term.input().is_some_and(|index| self.absent.get(index) == Some(&true))
    }

    fn contains_absent(&self, term: &Term) -> bool {
        term.terms().into_iter().any(|term| self.is_absent(term))
    }

    fn logic(&mut self, logic: &Logic<Condition>) -> String {
        logic.write(&mut |condition| self.condition(condition))
    }

    fn condition(&mut self, condition: &Condition) -> String {
        if let Some(sql) = self.age_limit(condition) {
            return sql;
        }
        let Condition { tested, test, against } = condition;
        let sql = self.term(tested);
        if matches!(test, Test::IsNull | Test::IsNotNull) && self.contains_absent(tested) {
            return format!("CASE WHEN {sql} IS NOT NULL THEN {} END", *test == Test::IsNotNull);
        }
        // PostgreSQL copies the tested term for each value of a list that is not a constant.
        let is_copied = matches!(test, Test::In | Test::NotIn)
            && against.iter().filter(|term| !term.is_literal()).count() > 1
            && !matches!(
                (&tested.value, &tested.ty),
                (TermValue::Column(..), _) | (TermValue::Literal(_), Type::Enum(_))
            );
        let against: Vec<String> = against.iter().map(|term| self.term(term)).collect();
        if is_copied {
            return format!(
                "(SELECT {} FROM (SELECT {sql} OFFSET 0) once (v))",
                test.write("once.v", &against)
            );
        }
        format!("({})", test.write(&sql, &against))
    }

    /// Writes a condition such as `age(born) >= 18` as a comparison of dates, which spares working out
    /// everyone's age. Gives None for any other condition.
    fn age_limit(&mut self, condition: &Condition) -> Option<String> {
        let (TermValue::Call(Function::Age, born), [limit]) =
            (&condition.tested.value, condition.against.as_slice())
        else {
            return None;
        };
        let TermValue::Literal(Some(years)) = &limit.value else { return None };
        let years = years.parse::<u16>().ok().filter(|years| (1..1000).contains(years))?;
        let (comparison, years) = match condition.test {
            Test::AtLeast => ("<=", years),
            Test::Greater => ("<=", years + 1),
            Test::Less => (">", years),
            Test::AtMost => (">", years + 1),
            _ => return None,
        };
        let as_of = Parameter::AsOf as usize;
        let born = self.birth_date(born.first()?);
        Some(format!("({born} {comparison} (${as_of} - interval '{years} years')::date)"))
    }

    /// An infinite date becomes NULL, since it gives no age.
    fn birth_date(&mut self, born: &Term) -> String {
        format!("NULLIF(NULLIF({}::date, 'infinity'), '-infinity')", self.term(born))
    }

    /// The result can stand before a cast or beside an operator as it is.
    fn term(&mut self, term: &Term) -> String {
        match &term.value {
            TermValue::Literal(text) => constant(text.as_deref(), &term.ty),
            TermValue::Column(ColumnOwner::Subject, name) => format!("s.{}", quote_name(name)),
            TermValue::Column(ColumnOwner::Actor(_), name) => format!("a.{}", quote_name(name)),
            TermValue::Column(ColumnOwner::Collection(_), name) => format!("c.{}", quote_name(name)),
            TermValue::Input(index) => input_parameter(*index),
            TermValue::AsOf => format!("${}", Parameter::AsOf as usize),
            TermValue::ThisOrder => format!("${}", Parameter::ThisOrder as usize),
            TermValue::AsText(term) => self.term(term) + "::text",
            TermValue::Call(function, arguments) => self.call(*function, arguments),
            TermValue::Arithmetic(left, operator, right) => self.arithmetic(left, *operator, right),
            TermValue::Logic(logic) => format!("({})", self.logic(logic)),
            TermValue::Subquery(query) => self.subquery(query, &term.ty),
        }
    }

    /// Writes the term's value as `jsonb`, for an explanation.
    pub fn shown_value(&mut self, term: &Term) -> String {
        let sql = self.term(term);
        let element = if let Type::Array(element) = &term.ty { element } else { &term.ty };
        match (&term.ty, element) {
            // As JSON, a value of an unknown type could be nested to any depth.
            (Type::Text | Type::Enum(_), _) | (_, Type::Other(_)) if !term.is_literal() => {
                format!("to_jsonb(left({sql}::text, {}))", MAX_SHOWN_BYTES + 1)
            }
            (Type::Enum(_), _) => format!("to_jsonb({sql}::text)"),
            // `to_jsonb` would have every digit of every number in memory at once. An array is always a
            // bare name, so writing it three times is safe.
            (Type::Array(_), Type::Numeric) => format!(
                "CASE WHEN (SELECT sum(length(n::text)) FROM unnest({sql}) u (n)) > {MAX_SHOWN_BYTES} \
                 THEN to_jsonb({}::text) ELSE to_jsonb({sql}) END",
                quote_literal(TOO_LONG)
            ),
            _ => format!("to_jsonb({sql})"),
        }
    }

    fn call(&mut self, function: Function, arguments: &[Term]) -> String {
        if let (Function::Age, [born]) = (function, arguments) {
            let (as_of, born) = (Parameter::AsOf as usize, self.birth_date(born));
            return format!("(date_part('year', age(${as_of}::timestamp, {born}::timestamp))::integer)");
        }
        let mut written = Vec::new();
        let mut is_reached = true;
        for argument in arguments {
            // After an absent input, coalesce cannot know whether to go on. The later arguments become
            // NULLs, which keep the result's type the same.
            written.push(if is_reached { self.term(argument) } else { constant(None, &argument.ty) });
            is_reached &= !self.contains_absent(argument);
        }
        format!("{}({})", function.spelling(), written.join(", "))
    }

    fn arithmetic(&mut self, left: &Term, operator: Operator, right: &Term) -> String {
        let mut operand = |term: &Term, other: &Term| match (&term.ty, &other.ty) {
            (Type::BigInt, Type::Date) => format!("{}::integer", self.term(term)),
            (Type::Integer, Type::Integer) => format!("{}::bigint", self.term(term)),
            _ => self.term(term),
        };
        let (left, right) = (operand(left, right), operand(right, left));
        match operator {
            // Every condition is worked out, so `n > 0 AND x / n > 1` must not fail where n is 0.
            Operator::Divide => format!("({left} / NULLIF({right}, 0))"),
            _ => format!("({left} {} {right})", operator.spelling()),
        }
    }

    fn subquery(&mut self, query: &Subquery, ty: &Type) -> String {
        let filter = query.filter.as_ref().map_or("true".to_owned(), |filter| self.logic(filter));
        let terms: Vec<&Term> = query.filter.iter().flat_map(Logic::terms).collect();
        let is_correlated = terms.iter().any(|term| {
            matches!(term.value, TermValue::Column(ColumnOwner::Subject | ColumnOwner::Actor(_), _))
        });
        let filter_has_absent_input = terms.iter().any(|term| self.is_absent(term));

        let call = (query.aggregate != Aggregate::Exists).then(|| {
            let column = query.column.as_ref().map_or("*".to_owned(), |column| self.term(column));
            format!("{}({column})", query.aggregate.spelling())
        });
        let mut over_rows = |call, filter| {
            let value = CollectionValue { collection: &query.collection, call, filter };
            match &mut self.grouped {
                // A filter that reads the subject's or the actor's columns cannot be part of one pass for all subjects.
                Some(grouped) if !is_correlated => grouped.add(value),
                _ => value.as_subquery(self.subject),
            }
        };
        let mut value = over_rows(call, filter.clone());
        if matches!(query.aggregate, Aggregate::Count | Aggregate::Sum) {
            value =
                format!("coalesce({value}, {})", if *ty == Type::Interval { "interval '0'" } else { "0" });
        }
        if !filter_has_absent_input {
            return value;
        }
        // A row whose filter is unknown might have counted, had the input been there.
        let has_unknown_row = over_rows(None, format!("({filter}) IS NULL"));
        match query.aggregate {
            Aggregate::Exists => format!("({value} OR NULLIF({has_unknown_row}, true))"),
            _ => format!("(CASE WHEN NOT {has_unknown_row} THEN {value} END)"),
        }
    }
}

/// An enum's literal stays untyped, since naming its type would need a right on the type's schema.
fn constant(text: Option<&str>, ty: &Type) -> String {
    let literal = text.map_or("NULL".to_owned(), quote_literal);
    match ty {
        Type::Enum(_) => literal,
        _ => format!("{literal}::{ty}"),
    }
}
