//! The conditions that a rule puts on the cart as a whole: `when`, `unless`, `requires` and `minimums`.

use std::rc::Rc;

use serde::Deserialize;

use crate::document::Ranged;
use crate::error::{Error, Result, quoted};
use crate::money::Cents;
use crate::pricing::cart::Cart;
use crate::pricing::miss::Miss;
use crate::pricing::target::{AttributeLists, Target, WrittenAttributes, WrittenTarget};

const MAX_REQUIREMENTS: usize = 10;
/// A miss names at most this many of a list's SKUs, categories or values.
const MAX_NAMES_SHOWN: usize = 3;

/// Which prices count toward a minimum of cents.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Minimums {
    #[default]
    BeforeDiscounts,
    AfterDiscounts,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WrittenRequirement<'a> {
    #[serde(borrow)]
    target: Option<WrittenTarget<'a>>,
    min_quantity: Option<Ranged<1>>,
    min_cents: Option<Ranged<0>>,
}

/// Something that the cart must hold, whatever the rule discounts.
#[derive(Debug, PartialEq, Eq)]
pub struct Requirement {
    pub target: Target,
    pub min_quantity: i64,
    pub min_cents: Cents,
    /// The target in a few words, for a miss.
    pub goods: Rc<str>,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct CartConditions {
    when: AttributeLists,
    unless: AttributeLists,
    pub requires: Box<[Requirement]>,
}

impl CartConditions {
    /// `None` if the rule has none of these keys.
    pub fn new(
        when: Option<WrittenAttributes>,
        unless: Option<WrittenAttributes>,
        requires: Option<Vec<WrittenRequirement>>,
    ) -> Result<Option<Box<Self>>> {
        let conditions = Self {
            when: attribute_lists(when, "when")?,
            unless: attribute_lists(unless, "unless")?,
            requires: requires.map(requirements).transpose()?.unwrap_or_default(),
        };
        if let Some(name) = conditions.when.first_within(&conditions.unless) {
            let name = quoted(name);
            return Err(Error::invalid(format!("unless.{name} rules out every value that when asks for")));
        }
        Ok((conditions != Self::default()).then(|| Box::new(conditions)))
    }

    /// Checks `when` and `unless`.
    pub fn check_attributes(&self, cart: &Cart) -> Result<(), Miss> {
        let unmet = self.when.first_unmet(&cart.attributes).map(|list| (list, true));
        match unmet.or_else(|| Some((self.unless.first_met(&cart.attributes)?, false))) {
            Some(((name, values), is_required)) => Err(Miss::Attributes {
                which: format!("{name} is {}", one_of(values.iter())).into(),
                is_required,
            }),
            None => Ok(()),
        }
    }
}

fn attribute_lists(written: Option<WrittenAttributes>, key: &str) -> Result<AttributeLists> {
    let Some(written) = written else { return Ok(AttributeLists::default()) };
    let lists = AttributeLists::limited(written, || key.into())?;
    if lists.is_empty() {
        return Err(
            Error::invalid(format!("{key} must name an attribute")).hint("Leave the key out instead.")
        );
    }
    Ok(lists)
}

fn requirements(written: Vec<WrittenRequirement>) -> Result<Box<[Requirement]>> {
    if !(1..=MAX_REQUIREMENTS).contains(&written.len()) {
        let found = written.len();
        return Err(Error::invalid(format!(
            "requires must have 1 to {MAX_REQUIREMENTS} elements, found {found}"
        )));
    }
    let requirement = |(index, written): (usize, WrittenRequirement)| {
        let target = written.target.map(|target| Target::new(target, &format!("requires[{index}].target")));
        let target = target.transpose()?.unwrap_or_default();
        Ok(Requirement {
            goods: goods_of(&target).into(),
            min_quantity: written.min_quantity.map_or(1, |quantity| quantity.0),
            min_cents: written.min_cents.unwrap_or_default().0,
            target,
        })
    };
    written.into_iter().enumerate().map(requirement).collect()
}

fn goods_of(target: &Target) -> String {
    match (target.lists_skus_or_categories(), target.has_filters()) {
        (false, false) => "any goods".into(),
        (false, true) => "qualifying goods".into(),
        (true, false) => one_of(target.categories.iter().chain(target.skus.iter())),
        (true, true) => format!("qualifying {}", one_of(target.categories.iter().chain(target.skus.iter()))),
    }
}

/// "a", "a or b", "a, b or c", or "a, b, c or others".
fn one_of<'a>(mut names: impl Iterator<Item = &'a str>) -> String {
    let mut shown = Vec::from_iter(names.by_ref().take(MAX_NAMES_SHOWN));
    shown.extend(names.next().map(|_| "others"));
    match shown.split_last() {
        Some((last, first)) if !first.is_empty() => format!("{} or {last}", first.join(", ")),
        _ => shown.concat(),
    }
}
