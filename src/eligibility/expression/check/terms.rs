//! Checks terms: literals, functions, arithmetic and subqueries.

use super::checker::{Checker, Strictness, SubqueryScope};
use super::coercion::{Mixing, as_text, is_untyped};
use crate::eligibility::expression::spelling::Spelled;
use crate::eligibility::expression::tree::{
    Aggregate, ColumnOwner, Function, Subquery, Term, TermValue, Test,
};
use crate::eligibility::values::{MAX_DIGITS, Operator, Type, literal, time_literal};
use crate::error::{Result, quoted};
use crate::sql_text::{Form, Select, Syntax};

/// The two ways in which a subquery can be used.
#[derive(Clone, Copy)]
enum SubqueryUse {
    Exists,
    Scalar,
}

fn constant(ty: Type, text: impl ToString) -> Term {
    Term { ty, value: TermValue::Literal(Some(text.to_string())) }
}

impl Checker<'_> {
    /// `context` is the type that a NULL or a quoted literal takes.
    pub(super) fn term(&mut self, syntax: &Syntax, context: &Type) -> Result<Term> {
        let at = syntax.at;
        match &syntax.form {
            Form::Null | Form::Text(_) if matches!(context, Type::Array(_) | Type::Other(_)) => {
                Err(self.not_allowed(at, format!("a literal of type {context}")))
            }
            Form::Null => Ok(Term { ty: context.clone(), value: TermValue::Literal(None) }),
            Form::Text(text) => self.literal(at, text, context),
            Form::Boolean(truth) => Ok(constant(Type::Boolean, truth)),
            Form::Number(digits) => match digits.parse::<i64>() {
                Ok(number) if i32::try_from(number).is_ok() => Ok(constant(Type::Integer, number)),
                Ok(number) => Ok(constant(Type::BigInt, number)),
                Err(_) => self.literal(at, digits, &Type::Numeric),
            },
            Form::Cast(value, ty) if is_untyped(value) => self.term(value, &Type::of_column(ty)),
            Form::Cast(..) => Err(self.not_allowed(at, "a cast of anything but a quoted literal")),
            Form::Name(parts) => self.name(at, parts),
            Form::Call(name, _) if name == "eligible" => self.logic_term(syntax),
            Form::Call(name, arguments) => self.call(at, name, arguments),
            Form::Exists(select) => self.subquery(at, select, SubqueryUse::Exists),
            Form::Scalar(select) => self.subquery(at, select, SubqueryUse::Scalar),
            Form::Operator(name, operands) if Test::from_spelling(name).is_none() => {
                self.arithmetic(at, name, operands)
            }
            Form::Operator(..) | Form::And(_) | Form::Or(_) | Form::Not(_) => self.logic_term(syntax),
            Form::Array(_) => Err(self.not_allowed(at, "an array outside ANY")),
            Form::Star => Err(self.not_allowed(at, "*")),
            Form::Other(what) => Err(self.not_allowed(at, what)),
            Form::TooDeep => Err(self.too_deep(at)),
        }
    }

    fn logic_term(&mut self, syntax: &Syntax) -> Result<Term> {
        Ok(Term { ty: Type::Boolean, value: TermValue::Logic(Box::new(self.logic(syntax)?)) })
    }

    pub(super) fn text_term(&mut self, syntax: &Syntax) -> Result<Term> {
        let term = as_text(self.term(syntax, &Type::Text)?);
        if !term.ty.is_text() {
            return Err(self.refuse(syntax.at, format!("text is needed here, found {}", term.ty)));
        }
        Ok(term)
    }

    fn literal(&self, at: usize, text: &str, ty: &Type) -> Result<Term> {
        let Some(spelled) = literal(text, ty, self.vocabulary.literals)? else {
            let error = self.refuse(at, format!("{} is not a value of type {ty}", quoted(text)));
            let iso = "Write the year first, as in 2027-01-02. The day asked about is as_of.";
            return Err(if ty.is_time() { error.hint(iso) } else { error });
        };
        if *ty == Type::Numeric
            && matches!(self.vocabulary.strictness, Strictness::Draft { .. })
            && self.vocabulary.literals.digits(text)? > MAX_DIGITS
        {
            return Err(self.past_limit(at, format!("a number has more than {MAX_DIGITS} digits")));
        }
        Ok(constant(ty.clone(), spelled))
    }

    fn call(&mut self, at: usize, name: &str, arguments: &[Syntax]) -> Result<Term> {
        let function = Function::from_spelling(name);
        let function =
            function.ok_or_else(|| self.not_allowed(at, format!("the function {}", quoted(name))))?;
        let (ty, terms) = match (function, arguments) {
            (Function::Lower | Function::Upper, [text]) => (Type::Text, vec![self.text_term(text)?]),
            (Function::Age, [born]) => match self.term(born, &Type::Date)? {
                term if term.ty.is_time() => (Type::Integer, vec![term]),
                term => return Err(self.refuse(born.at, format!("age needs a date, found {}", term.ty))),
            },
            (Function::Coalesce, [_, ..]) => {
                let terms = self.comparable(&arguments.iter().collect::<Vec<_>>(), Mixing::ByText)?;
                let types = terms.iter().map(|term| term.ty.clone());
                (types.reduce(|one, other| one.common(&other).unwrap_or(one)).unwrap_or(Type::Text), terms)
            }
            _ => return Err(self.refuse(at, format!("{name} takes one argument, found {}", arguments.len()))),
        };
        Ok(Term { ty, value: TermValue::Call(function, terms) })
    }

    fn arithmetic(&mut self, at: usize, name: &str, operands: &[Syntax]) -> Result<Term> {
        let (left, operator, right) = match (Operator::from_spelling(name), operands) {
            (Some(Operator::Plus), [only]) => {
                (constant(Type::Integer, 1), Operator::Times, self.term(only, &Type::Numeric)?)
            }
            (Some(Operator::Minus), [only]) => {
                (constant(Type::Integer, -1), Operator::Times, self.term(only, &Type::Numeric)?)
            }
            (Some(operator), [left, right]) if is_untyped(left) => {
                let right = self.term(right, &Type::Text)?;
                (self.arithmetic_operand(left, operator, &right.ty)?, operator, right)
            }
            (Some(operator), [left, right]) => {
                let left = self.term(left, &Type::Text)?;
                let right = self.arithmetic_operand(right, operator, &left.ty)?;
                (left, operator, right)
            }
            _ => return Err(self.not_allowed(at, format!("the operator {name}"))),
        };
        let ty = left.ty.arithmetic(operator, &right.ty);
        let ty =
            ty.ok_or_else(|| self.refuse(at, format!("{} {name} {} has no meaning", left.ty, right.ty)))?;
        Ok(Term { ty, value: TermValue::Arithmetic(Box::new(left), operator, Box::new(right)) })
    }

    /// Checks an operand of arithmetic, given the `other` operand's type. Beside a time, a quoted literal is
    /// another time or else an interval.
    fn arithmetic_operand(&mut self, syntax: &Syntax, operator: Operator, other: &Type) -> Result<Term> {
        let context = match &syntax.form {
            Form::Text(text) if other.is_time() && time_literal(text, other).is_some() => other,
            _ if other.is_time() => &Type::Interval,
            _ if *other == Type::Interval && matches!(operator, Operator::Times | Operator::Divide) => {
                &Type::Numeric
            }
            _ => other,
        };
        self.term(syntax, context)
    }

    fn subquery(&mut self, at: usize, select: &Select, used_as: SubqueryUse) -> Result<Term> {
        if self.scope.is_some() {
            return Err(self.not_allowed(at, "a subquery inside another"));
        }
        let collection = self.collection(select.table_at, &select.table)?;
        let called = select.alias.as_ref().unwrap_or(&collection).clone();
        self.layout.entry(collection.clone()).or_default();
        self.scope = Some(SubqueryScope { collection: collection.clone(), called });
        let (aggregate, column) = match used_as {
            SubqueryUse::Exists => (self.exists(&select.outputs)?, None),
            SubqueryUse::Scalar => self.aggregate(at, &select.outputs)?,
        };
        let filter = select.filter.as_ref().map(|filter| self.logic(filter)).transpose()?;
        self.scope = None;

        let ty = match (aggregate, column.as_ref().map(|column| &column.ty)) {
            (Aggregate::Exists, _) => Type::Boolean,
            (Aggregate::Count, _) | (Aggregate::Sum, Some(Type::Integer)) => Type::BigInt,
            (Aggregate::Sum, Some(Type::BigInt)) => Type::Numeric,
            (_, Some(ty)) if ty.is_number() || *ty == Type::Interval => ty.clone(),
            (Aggregate::Min | Aggregate::Max, Some(ty))
                if ty.is_text() || ty.is_time() || matches!(ty, Type::Enum(_)) =>
            {
                ty.clone()
            }
            (_, ty) => {
                let found = ty.map_or("*".to_owned(), Type::to_string);
                return Err(self.refuse(at, format!("{} of {found} has no meaning", aggregate.spelling())));
            }
        };
        Ok(Term {
            ty,
            value: TermValue::Subquery(Box::new(Subquery { collection, aggregate, column, filter })),
        })
    }

    /// An `EXISTS` ignores what it selects, so it may select only `*`, literals and names.
    fn exists(&mut self, outputs: &[Syntax]) -> Result<Aggregate> {
        for output in outputs {
            match output.form {
                Form::Star | Form::Null | Form::Number(_) | Form::Text(_) | Form::Boolean(_) => {}
                Form::Name(_) => drop(self.term(output, &Type::Text)?),
                _ => return Err(self.not_allowed(output.at, "an expression in the select list of EXISTS")),
            }
        }
        Ok(Aggregate::Exists)
    }

    /// Gives the aggregate that a scalar subquery selects, and its column unless that is `*`.
    fn aggregate(&mut self, at: usize, outputs: &[Syntax]) -> Result<(Aggregate, Option<Term>)> {
        if let [Syntax { form: Form::Call(name, arguments), .. }] = outputs
            && let (Some(aggregate), [argument]) = (Aggregate::from_spelling(name), arguments.as_slice())
        {
            if matches!(argument.form, Form::Star) {
                return Ok((aggregate, None));
            }
            let column = self.term(argument, &Type::Text)?;
            if matches!(column.value, TermValue::Column(ColumnOwner::Collection(_), _)) {
                return Ok((aggregate, Some(column)));
            }
        }
        let complaint =
            "a subquery must select count(*), or the count, sum, min or max of a column of its own";
        Err(self.refuse(outputs.first().map_or(at, |output| output.at), complaint))
    }
}
