//! The user's tables behind a subject: they are checked when the subject is defined, and whenever they
//! change.

use std::collections::BTreeMap;

use super::definitions::{FieldDisplay, Subject, SubjectOptions, Tenant, check_name};
use super::expression::NondeterministicColumns;
use super::store::{self, CatalogLiterals};
use super::values::{ColumnTypes, Layout, OWN_COLUMNS, Type, literal};
use crate::document::suggestion;
use crate::error::{Error, Result, quoted};
use crate::pg::{Db, Oid, ReadOptions};
use crate::program::Program;

const DEFAULT_READER: &str = "loyalty_reader";

/// The role and the time zone with which the program's sources and providers are read.
pub fn read_options<'a>(program: &'a Program, timeout_ms: Option<i32>) -> ReadOptions<'a> {
    let role = program.settings().reader.as_deref().unwrap_or(DEFAULT_READER);
    ReadOptions { role, zone: program.zone(), timeout_ms }
}

/// Checks `options` against the tables, which the caller must be able to read.
pub fn new_subject(db: &Db, name: &str, relation: Oid, mut options: SubjectOptions) -> Result<Subject> {
    let mut own = NewSource::open(db, relation, "options".to_owned())?;
    let id_type = own.use_column("id", &options.id)?;
    if !(id_type.is_integer() || id_type.is_text() || id_type == Type::Uuid) {
        return Err(Error::invalid(format!(
            "options id must be an integer, text or uuid column, found {id_type}"
        )));
    }
    own.check_tenant_and_fields(db, options.tenant.as_mut(), &options.fields)?;

    let mut layout = Layout::from([(OWN_COLUMNS.to_owned(), own.used)]);
    for (name, collection) in &mut options.collections {
        let place = format!("options collections.{}", quoted(name));
        check_name(name).map_err(|error| error.at(&place))?;
        let relation =
            db.find_relation(&collection.source)?.ok_or_else(|| no_such_source(&collection.source))?;
        let mut source = NewSource::open(db, relation, place)?;
        let key_type = source.use_column("key", &collection.key)?;
        if key_type.common(&id_type).is_none() {
            return Err(Error::invalid(format!(
                "key is {key_type}, and cannot hold an id of type {id_type}"
            ))
            .at(source.place));
        }
        source.check_tenant_and_fields(db, collection.tenant.as_mut(), &collection.fields)?;
        collection.source = source.name;
        layout.insert(name.clone(), source.used);
    }
    Ok(Subject { name: name.to_owned(), source: own.name, options, layout })
}

/// Every column that the subject has today.
pub fn current_layout(db: &Db, subject: &Subject) -> Result<Layout> {
    let collections = subject.options.collections.keys().map(String::as_str).chain([OWN_COLUMNS]);
    collections.map(|collection| Ok((collection.to_owned(), columns(db, subject, collection)?))).collect()
}

/// The columns with a non-deterministic collation, in all the subject's sources.
pub fn nondeterministic_columns(db: &Db, subject: &Subject) -> Result<NondeterministicColumns> {
    let mut found = NondeterministicColumns::new();
    for collection in subject.options.collections.keys().map(String::as_str).chain([OWN_COLUMNS]) {
        let Some(source) = subject.source_of(collection) else { continue };
        found.insert(collection.to_owned(), store::nondeterministic_columns(db, source)?);
    }
    Ok(found)
}

/// Fails unless the columns of `used`, and those that link them to the subject, still have their types.
pub fn verify(db: &Db, subject: &Subject, used: &Layout) -> Result<()> {
    for collection in used.keys().map(String::as_str).filter(|name| *name != OWN_COLUMNS).chain([OWN_COLUMNS])
    {
        let today = columns(db, subject, collection)?;
        let mut expected =
            [&subject.layout, used].into_iter().filter_map(|layout| layout.get(collection)).flatten();
        if let Some((column, ty)) = expected.find(|(column, ty)| today.get(*column) != Some(ty)) {
            let (source, column) = (subject.source_of(collection).unwrap_or_default(), quoted(column));
            let complaint = format!("{source} no longer has a column {column} of type {ty}: define it again");
            return Err(Error::not_ready("source_changed", complaint));
        }
    }
    Ok(())
}

fn columns(db: &Db, subject: &Subject, collection: &str) -> Result<ColumnTypes> {
    let source = subject.source_of(collection).ok_or_else(|| no_such_source(collection))?;
    db.columns_of(source)?.ok_or_else(|| no_such_source(source))
}

pub fn no_such_source(source: &str) -> Error {
    Error::not_found(format!("source {source} does not exist"))
}

/// A table or view of a subject that is being defined.
struct NewSource {
    /// The name, qualified and quoted.
    name: String,
    /// What errors call this source's options.
    place: String,
    columns: ColumnTypes,
    /// The columns that the options name as the id, the key or the tenant.
    used: ColumnTypes,
}

impl NewSource {
    fn open(db: &Db, relation: Oid, place: String) -> Result<Self> {
        let found = store::relation(db, relation)?.ok_or_else(|| no_such_source(&relation.to_string()))?;
        let name = found.name;
        if !found.is_usable {
            return Err(Error::invalid(format!(
                "source {name} must be a table or a view, and not a temporary one"
            )));
        }
        if !found.is_granted {
            return Err(Error::forbidden(format!("only a role with SELECT on {name} may make it a source")));
        }
        let columns = db.columns_of(&name)?.ok_or_else(|| no_such_source(&name))?;
        Ok(Self { name, place, columns, used: ColumnTypes::new() })
    }

    /// `key` is the option that names the column, for the error.
    fn type_of(&self, key: &str, column: &str) -> Result<&String> {
        self.columns.get(column).ok_or_else(|| {
            let known: Vec<&str> = self.columns.keys().map(String::as_str).collect();
            Error::invalid(format!("{} {key}: {} has no column {}", self.place, self.name, quoted(column)))
                .hint(suggestion(column, &known, "columns"))
        })
    }

    fn use_column(&mut self, key: &str, column: &str) -> Result<Type> {
        let name = self.type_of(key, column)?.clone();
        let ty = Type::of_column(&name);
        self.used.insert(column.to_owned(), name);
        Ok(ty)
    }

    /// Fields must name real columns, since a misspelt field would leave a sensitive column unmarked. The
    /// tenant's value is rewritten in the spelling of its column's type.
    fn check_tenant_and_fields(
        &mut self,
        db: &Db,
        tenant: Option<&mut Tenant>,
        fields: &BTreeMap<String, FieldDisplay>,
    ) -> Result<()> {
        fields.keys().try_for_each(|column| self.type_of("fields", column).map(drop))?;
        let Some(Tenant { column, value }) = tenant else { return Ok(()) };
        let ty = self.use_column("tenant", column)?;
        let complaint = || format!("{} tenant: {} is not a value of type {ty}", self.place, quoted(&value.0));
        value.0 = literal(&value.0, &ty, &CatalogLiterals(db))?.ok_or_else(|| Error::invalid(complaint()))?;
        Ok(())
    }
}
