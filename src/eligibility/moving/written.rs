//! Reads a definition that is one document: its options, beside the other arguments of the function that defines it.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::pinned::PinnedText;
use crate::document::{Id, Json, View, decode, encode};
use crate::eligibility::definitions::{BindingOptions, Provider, RuleText, Subject, check_name};
use crate::eligibility::{defining, sources, store};
use crate::error::{Error, Result, quoted};
use crate::pg::Db;

pub struct WrittenBinding {
    pub rule: String,
    pub options: BindingOptions,
    /// The version to pin, if it is given by its text and not by its number.
    pub pinned_text: Option<PinnedText>,
}

/// The keys of a document that have not been read yet.
struct Keys<'a>(BTreeMap<&'a str, Json<'a>>);

impl<'a> Keys<'a> {
    fn of(document: Json<'a>) -> Result<Self> {
        decode(document, "the definition").map(Self)
    }

    fn take<T: Deserialize<'a>>(&mut self, key: &str) -> Result<T> {
        let value = self.0.remove(key).filter(|value| !value.is_null());
        decode(
            value.ok_or_else(|| Error::invalid(format!("the definition needs the key {}", quoted(key))))?,
            key,
        )
    }

    fn take_name(&mut self, key: &str) -> Result<String> {
        Ok(self.take::<Id>(key)?.as_ref().to_owned())
    }

    fn into_options<T: DeserializeOwned>(self) -> Result<T> {
        decode(encode(&self.0)?.as_json(), "options")
    }
}

pub fn subject(db: &Db, name: &str, document: Json) -> Result<Subject> {
    check_name(name).map_err(|error| error.at("its name"))?;
    let mut keys = Keys::of(document)?;
    let source: &str = keys.take("source")?;
    let relation = db.find_relation(source)?.ok_or_else(|| sources::no_such_source(source))?;
    sources::new_subject(db, name, relation, keys.into_options()?)
}

pub fn provider(db: &Db, name: &str, document: Json) -> Result<Provider> {
    check_name(name).map_err(|error| error.at("its name"))?;
    let mut keys = Keys::of(document)?;
    let function: &str = keys.take("function")?;
    let found = store::find_provider_function(db, function)?.ok_or_else(|| {
        Error::not_found(format!("function {} does not exist", quoted(function)))
            .hint("Give its schema and its name, with no arguments, as in \"public.credit_check\".")
    })?;
    defining::new_provider(db, found, keys.into_options()?)
}

pub fn rule(document: Json) -> Result<RuleText> {
    rule_from(Keys::of(document)?)
}

fn pinned_text(document: Json) -> Result<PinnedText> {
    let mut keys = Keys::of(document)?;
    let uses = keys.0.remove("uses").filter(|uses| !uses.is_null()).unwrap_or(Json::EMPTY_OBJECT);
    let uses: BTreeMap<&str, Json> = decode(uses, "uses")?;
    let uses =
        uses.into_iter().map(|(name, text)| Ok((name.to_owned(), rule(text)?))).collect::<Result<_>>()?;
    Ok(PinnedText { text: rule_from(keys)?, uses })
}

fn rule_from(mut keys: Keys) -> Result<RuleText> {
    let (subject, expression) = (keys.take_name("subject")?, keys.take("expression")?);
    Ok(RuleText { subject, expression, options: keys.into_options()? })
}

pub fn binding(document: Json) -> Result<WrittenBinding> {
    let mut keys = Keys::of(document)?;
    let pinned_text = match document.get("version").map(Json::view) {
        Some(View::Object(_)) => {
            Some(pinned_text(keys.take("version")?).map_err(|error| error.at("version:"))?)
        }
        _ => None,
    };
    Ok(WrittenBinding { rule: keys.take_name("rule")?, options: keys.into_options()?, pinned_text })
}
