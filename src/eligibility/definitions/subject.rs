//! A subject: the shop's table of those whom rules are about, and its collections of related rows.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize};

use crate::document::{Id, Json, MAX_ID_BYTES, View, problem};
use crate::eligibility::values::{Layout, OWN_COLUMNS, Type, is_uuid};
use crate::error::{Error, Result, quoted};

/// Checks the name of a subject, a collection or a provider, all of which expressions use. The caller adds
/// the error's place, with `Error::at`.
pub fn check_name(name: &str) -> Result<()> {
    Id::new(name)?;
    if ["actor", "facts"].contains(&name) {
        return Err(Error::invalid(format!(
            "must not be {}, which is reserved in expressions",
            quoted(name)
        )));
    }
    Ok(())
}

pub struct Subject {
    pub name: String,
    /// The name of the table or view, qualified and quoted.
    pub source: String,
    pub options: SubjectOptions,
    /// The id, key and tenant columns, with the types that they had when the subject was defined.
    pub layout: Layout,
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct SubjectOptions {
    #[serde(default = "default_id")]
    pub id: String,
    pub tenant: Option<Tenant>,
    #[serde(default)]
    pub collections: BTreeMap<String, Collection>,
    #[serde(default)]
    pub fields: BTreeMap<String, FieldDisplay>,
}

fn default_id() -> String {
    "id".to_owned()
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Collection {
    /// The name of the table or view. It is qualified and quoted before it is stored.
    pub source: String,
    /// The column that has the subject's id.
    pub key: String,
    pub tenant: Option<Tenant>,
    #[serde(default)]
    pub fields: BTreeMap<String, FieldDisplay>,
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Tenant {
    pub column: String,
    pub value: TenantValue,
}

/// A string, a whole number or a boolean, as text.
#[derive(Serialize)]
pub struct TenantValue(pub String);

impl<'de> Deserialize<'de> for TenantValue {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json = Json::deserialize(deserializer)?;
        match (json.view(), json.scaled(0)) {
            (View::String(text), _) => Ok(Self(text.to_owned())),
            (View::Bool(truth), _) => Ok(Self(truth.to_string())),
            (_, Ok(number)) => Ok(Self(number.to_string())),
            _ => Err(problem(format!("must be a string, a whole number or a boolean, found {json}"), "")),
        }
    }
}

/// How explanations show a column.
#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct FieldDisplay {
    pub label: Option<String>,
    /// The name to show for each stored code.
    #[serde(default)]
    pub values: BTreeMap<String, String>,
    #[serde(default)]
    pub sensitive: bool,
}

impl Subject {
    /// The type of a query's parameter for an id.
    pub fn id_type(&self) -> Type {
        let name = self.layout.get(OWN_COLUMNS).and_then(|columns| columns.get(&self.options.id));
        match name.map_or(Type::Text, |name| Type::of_column(name)) {
            Type::Integer => Type::BigInt,
            ty => ty,
        }
    }

    pub fn source_of(&self, collection: &str) -> Option<&str> {
        match collection {
            OWN_COLUMNS => Some(&self.source),
            _ => self.options.collections.get(collection).map(|collection| collection.source.as_str()),
        }
    }

    pub fn field(&self, collection: &str, column: &str) -> Option<&FieldDisplay> {
        match collection {
            OWN_COLUMNS => self.options.fields.get(column),
            _ => self.options.collections.get(collection)?.fields.get(column),
        }
    }
}

/// The id as PostgreSQL prints it, or None if it cannot be an id of this type. A number has one spelling
/// only: if `042` were also 42, one person could be two members and use each limit twice.
pub fn canonical_id(id: &str, ty: &Type) -> Option<String> {
    match ty {
        Type::BigInt => {
            id.parse::<i64>().ok().map(|number| number.to_string()).filter(|spelled| spelled == id)
        }
        Type::Uuid => is_uuid(id).then(|| id.to_ascii_lowercase()),
        _ => (1..=MAX_ID_BYTES).contains(&id.len()).then(|| id.to_owned()),
    }
}
