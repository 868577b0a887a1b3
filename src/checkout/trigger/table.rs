//! Checks the trigger's options against the shop's table, and makes the SQL that reads a row and finds it again.
//! In that SQL, `$1` is the row.
//!
//! The SQL runs under the caller's `search_path`, so every function, type and operator is named with its schema.

use super::column_sql::{exact_amount, value_in_row};
use super::options::{CartSource, TriggerOptions};
use super::scale::Scale;
use super::store;
use super::write_back::{ColumnToSet, TargetRow, WriteBack};
use crate::error::{Error, Result, quoted};
use crate::pg::{ColumnKind, Db, Generated, Oid, TableColumn, TransactionMemo, Trigger, warn};
use crate::sql_text::quote_name;

thread_local! {
    /// The warnings that this transaction has sent, so that loading many rows does not send one for each row.
    static WARNINGS_SENT: TransactionMemo<String, ()> = TransactionMemo::default();
}

/// The table that the trigger is on.
pub struct ShopTable<'a> {
    id: Oid,
    /// The quoted name of the table or, for a partition, of its root table.
    name: String,
    columns: &'a [TableColumn],
    is_before_trigger: bool,
}

impl<'a> ShopTable<'a> {
    pub fn of(db: &Db, trigger: &'a Trigger) -> Result<Self> {
        let name = store::root_table_name(db, trigger.table)?;
        Ok(Self { id: trigger.table, name, columns: &trigger.columns, is_before_trigger: trigger.is_before })
    }

    /// The statement that reads the texts of a row's order id, its cart, its expected total as a JSON number, and
    /// the text of its program's column.
    pub fn read_statement(&self, db: &Db, options: &TriggerOptions) -> Result<String> {
        let cart = match options.cart_source()? {
            Some(CartSource::Column(name)) => value_in_row(self.column("cart", name)?),
            Some(CartSource::Function(name)) => format!("{}($1)", function_name(db, name)?),
            None => "NULL".to_owned(),
        };
        let expected_total = match options.expected_total_column() {
            Some(name) => {
                let column = self.column("expected_total", name)?;
                exact_amount(&value_in_row(column), column.kind(), options.scale())
            }
            None => "NULL::pg_catalog.jsonb".to_owned(),
        };
        let as_text = |column| format!(r#"{}::pg_catalog.text COLLATE pg_catalog."C""#, value_in_row(column));
        let id_texts = Vec::from_iter(self.id_columns(options)?.into_iter().map(as_text)).join(", ");
        let program =
            self.program_column(options)?.map_or_else(|| "NULL::pg_catalog.text".to_owned(), as_text);
        Ok(format!("SELECT ARRAY[{id_texts}], {cart}::pg_catalog.jsonb, {expected_total}, {program}"))
    }

    /// How to write the order's amounts into the row, or `None` if the options name no column to set.
    pub fn write_back(&self, options: &TriggerOptions) -> Result<Option<WriteBack>> {
        let mut columns = Vec::new();
        for (name, field) in options.columns_to_set() {
            let scale = if field.is_money() { options.scale() } else { Scale::default() };
            columns.push(ColumnToSet { column: self.column("set", name)?.clone(), scale });
        }
        if columns.is_empty() {
            return Ok(None);
        }
        let target = if self.is_before_trigger {
            TargetRow::New
        } else {
            let mut order_key = self.id_columns(options)?;
            order_key.extend(self.program_column(options)?);
            let condition = self.same_row_condition(&order_key)?;
            TargetRow::Stored { table: self.name.clone(), condition }
        };
        Ok(Some(WriteBack { columns, target }))
    }

    /// Warns of each column that is used for cents, though its type suggests that it is meant for major units.
    pub fn warn_of_missing_scale(&self, options: &TriggerOptions) {
        for name in options.columns_assumed_in_cents() {
            if !self.columns.iter().any(|column| column.name == name && declares_decimals(column)) {
                continue;
            }
            let warning = format!(
                "column {} of {} has decimals, but order_trigger uses it for cents: \
                 give the trigger a \"scale\", 2 for amounts such as 19.99 or 0 for cents",
                quoted(name),
                self.name
            );
            if WARNINGS_SENT.with(|sent| sent.get(&warning)).is_none() {
                warn(&warning);
                WARNINGS_SENT.with(|sent| sent.set(warning, ()));
            }
        }
    }

    fn id_columns(&self, options: &TriggerOptions) -> Result<Vec<&'a TableColumn>> {
        options.order_id.names().iter().map(|name| self.column("order_id", name)).collect()
    }

    fn program_column(&self, options: &TriggerOptions) -> Result<Option<&'a TableColumn>> {
        options.program_column()?.map(|name| self.column("program_column", name)).transpose()
    }

    /// The column called `name`, if a trigger can use it. `key` is the option that names the column.
    fn column(&self, key: &str, name: &str) -> Result<&'a TableColumn> {
        let fault = |what: &str| Error::invalid(format!("{key} names {}, which is {what}", quoted(name)));
        let Some(column) = self.columns.iter().find(|column| column.name == name) else {
            return Err(fault(&format!("not a column of {}", self.name)));
        };
        match column.generated {
            Some(Generated::Stored) if self.is_before_trigger => {
                Err(fault("generated only after BEFORE triggers have run").hint("Use an AFTER trigger."))
            }
            Some(Generated::Virtual) => {
                Err(fault("a virtual column, and has no value in a trigger").hint("Make it STORED."))
            }
            _ => Ok(column),
        }
    }

    /// The condition that finds the stored row. It tests the primary key as well as the columns that name the
    /// order, since programs that share the table may each have a trigger, and an order with the same id.
    fn same_row_condition(&self, order_key: &[&TableColumn]) -> Result<String> {
        let primary_key = TableColumn::primary_key(self.id, self.columns);
        let rest_of_key = primary_key.iter().filter(|key| order_key.iter().all(|id| id.name != key.name));
        let mut conditions = Vec::new();
        for column in rest_of_key.chain(order_key) {
            let (stored, new) = (quote_name(&column.name), value_in_row(column));
            let equality = column.equality(&stored, &new)?;
            // Equal values can differ as text, and so be two orders: a citext's "a" and "A", or 1.0 and 1.00.
            if equality.is_none() || primary_key.is_empty() {
                conditions.push(format!(
                    r#"{stored}::pg_catalog.text COLLATE pg_catalog."C" OPERATOR(pg_catalog.=) {new}::pg_catalog.text"#
                ));
            }
            conditions.extend(equality);
        }
        Ok(conditions.join(" AND "))
    }
}

fn declares_decimals(column: &TableColumn) -> bool {
    matches!(column.kind(), ColumnKind::Money { .. } | ColumnKind::Numeric { scale: Some(1..) })
}

/// The quoted name of the cart function. The name must have a schema, so that `search_path` cannot change its meaning.
fn function_name(db: &Db, written: &str) -> Result<String> {
    match store::name_parts(db, written)?.as_slice() {
        [schema, name] => Ok(format!("{}.{}", quote_name(schema), quote_name(name))),
        _ => Err(Error::invalid(format!(
            "cart_function must be a name with its schema, found {}",
            quoted(written)
        ))),
    }
}
