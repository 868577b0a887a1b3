//! Reads from a stored definition only what the book's index needs.

use super::index::Key;
use crate::document::{Id, Json, View, decode};
use crate::pricing::target::WrittenTarget;
use crate::pricing::written::is_key_of_definition;

/// The lists of the rule's own target. A rule that only a code can find has neither.
#[derive(Default)]
pub struct Outline<'a> {
    skus: Option<Json<'a>>,
    categories: Option<Json<'a>>,
}

impl<'a> Outline<'a> {
    /// `None` if only the parsed definition can say where the rule belongs. Parsing also reports any damage found here.
    pub fn read(document: Json<'a>) -> Option<Self> {
        let View::Object(pairs) = document.view() else { return None };
        let (mut target, mut has_code, mut requires_code) = (None, false, None);
        for (key, value) in pairs {
            match key {
                "target" => target = Some(value),
                "code" => has_code = !value.is_null(),
                "requires_code" => requires_code = decode::<Option<bool>>(value, key).ok()?,
                "codes_of" | "issue" | "per_code" | "keep_balance" => return None,
                _ if !is_key_of_definition(key) => return None,
                _ => {}
            }
        }
        match (requires_code, has_code) {
            (Some(true), _) | (None, true) => Some(Self::default()),
            (Some(false), true) => None,
            (_, false) => Self::of_target(target?),
        }
    }

    fn of_target(target: Json<'a>) -> Option<Self> {
        let View::Object(pairs) = target.view() else { return None };
        let (mut outline, mut has_other_keys) = (Self::default(), false);
        for (key, value) in pairs.filter(|(_, value)| !value.is_null()) {
            match key {
                "skus" => outline.skus = Some(value),
                "categories" => outline.categories = Some(value),
                _ => has_other_keys = true,
            }
        }
        // Another key could be a misspelt list.
        let is_readable = !has_other_keys || decode::<WrittenTarget>(target, "target").is_ok();
        (is_readable && outline.skus.or(outline.categories).is_some()).then_some(outline)
    }

    /// Stops with `None` at a list that is damaged.
    pub fn each_key(&self, visit: &mut impl FnMut(Key)) -> Option<()> {
        each_name(self.skus, |sku| visit(Key::Sku(sku)))?;
        each_name(self.categories, |category| visit(Key::Category(category)))
    }
}

fn each_name(list: Option<Json>, mut visit: impl FnMut(&str)) -> Option<()> {
    match list.map(Json::view) {
        Some(View::Array(mut names)) if names.len() > 0 => names.try_for_each(|name| match name.view() {
            View::String(text) => Id::new(text).ok().map(|id| visit(&id)),
            _ => decode::<Id>(name, "a name").ok().map(|id| visit(&id)),
        }),
        Some(_) => None,
        None => Some(()),
    }
}

/// Whether the definition has an object or a list, besides `target`, in which another target could be.
pub fn may_have_other_targets(document: Json) -> bool {
    let View::Object(mut pairs) = document.view() else { return true };
    pairs.any(|(key, value)| key != "target" && matches!(value.view(), View::Object(_) | View::Array(_)))
}
