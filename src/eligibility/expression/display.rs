//! A condition in words for an explanation: much as its author wrote it.

use super::tree::{Aggregate, Condition, Input, Row, Spelled, Subquery, Term, Value};
use super::types::Type;

pub struct Wording<'a> {
    pub inputs: &'a [Input],
    /// Writes `?` for every literal.
    pub hides_literals: bool,
}

impl Wording<'_> {
    pub fn condition(&self, condition: &Condition) -> String {
        let against: Vec<String> = condition.against.iter().map(|term| self.operand(term)).collect();
        condition.test.write(&self.operand(&condition.tested), &against)
    }

    /// For a term whose fields have no label.
    pub fn label(&self, term: &Term) -> String {
        match &term.value {
            Value::Subquery(query) => query.collection.clone(),
            _ => self.term(term),
        }
    }

    pub fn term(&self, term: &Term) -> String {
        match &term.value {
            Value::Literal(_) if self.hides_literals => "?".to_owned(),
            Value::Literal(None) => "NULL".to_owned(),
            Value::Literal(Some(text)) if term.ty.is_number() || term.ty == Type::Boolean => text.clone(),
            Value::Literal(Some(text)) => format!("'{}'", text.replace('\'', "''")),
            Value::Column(Row::Actor(_), name) => format!("actor.{name}"),
            Value::Column(_, name) => name.clone(),
            Value::Input(index) => match self.inputs.get(*index) {
                Some(Input::Fact { name, .. }) => format!("facts.{name}"),
                Some(Input::Provided { provider, field, .. }) => format!("{provider}.{field}"),
                _ => "actor".to_owned(),
            },
            Value::AsOf => "as_of".to_owned(),
            Value::ThisOrder => "this_order".to_owned(),
            Value::AsText(term) => self.term(term),
            Value::Call(function, arguments) => {
                let arguments: Vec<String> = arguments.iter().map(|term| self.term(term)).collect();
                format!("{}({})", function.spelling(), arguments.join(", "))
            }
            Value::Arithmetic(left, sign, right) => {
                let grouped = |term: &Term| match term.value {
                    Value::Arithmetic(..) => format!("({})", self.term(term)),
                    _ => self.term(term),
                };
                format!("{} {} {}", grouped(left), sign.spelling(), grouped(right))
            }
            Value::Logic(logic) => logic.write(&mut |condition| self.condition(condition)),
            Value::Subquery(query) => self.subquery(query),
        }
    }

    fn operand(&self, term: &Term) -> String {
        match term.value {
            Value::Logic(_) => format!("({})", self.term(term)),
            _ => self.term(term),
        }
    }

    fn subquery(&self, query: &Subquery) -> String {
        let filter =
            query.filter.as_ref().map(|filter| filter.write(&mut |condition| self.condition(condition)));
        let filter = filter.map(|filter| format!(" WHERE {filter}")).unwrap_or_default();
        let rows = format!("FROM {}{filter}", query.collection);
        let column = query.column.as_ref().map_or("*".to_owned(), |column| self.term(column));
        match query.aggregate {
            Aggregate::Exists => format!("EXISTS (SELECT {rows})"),
            aggregate => format!("(SELECT {}({column}) {rows})", aggregate.spelling()),
        }
    }
}
