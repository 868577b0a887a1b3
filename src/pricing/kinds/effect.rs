//! The list of the kinds of rule, and the enums that are made from the list.
//!
//! The enums stand in for trait objects, so that trying a rule on a cart costs no indirect call and no allocation.

use serde::de::MapAccess;
use serde::{Deserialize, Deserializer};

use super::traits::{GivesDiscount, RuleKind};
use crate::error::Result;
use crate::pricing::basket::{Basket, Discount};
use crate::pricing::keys::Keys;
use crate::pricing::miss::Miss;
use crate::pricing::pool::PoolTerms;
use crate::pricing::target::Target;

macro_rules! rule_kinds {
    (
        discounts: [$($name:literal => $module:ident::$kind:ident,)*]
        perks: [$($perk_name:literal => $perk_module:ident::$perk:ident,)*]
    ) => {
        /// What a rule gives. All but a discount are *perks*.
        #[derive(Debug, PartialEq, Eq)]
        pub enum Effect {
            Discount(DiscountKind),
            $($perk(super::$perk_module::$perk),)*
        }

        /// One of the kinds that give a discount. Each method calls its namesake in `GivesDiscount`.
        #[derive(Debug, PartialEq, Eq)]
        pub enum DiscountKind {
            $($kind(super::$module::$kind),)*
        }

        impl DiscountKind {
            pub fn discount(&self, basket: &Basket, lines: &[usize]) -> Result<Discount, Miss> {
                match self { $(Self::$kind(kind) => kind.discount(basket, lines),)* }
            }

            pub fn picks_units(&self) -> bool {
                match self { $(Self::$kind(kind) => kind.picks_units(),)* }
            }

            pub fn needs_matching_line(&self, target: &Target) -> bool {
                match self { $(Self::$kind(kind) => kind.needs_matching_line(target),)* }
            }

            pub fn detail_when_applied(&self, basket: &Basket, target: &Target) -> Option<String> {
                match self { $(Self::$kind(kind) => kind.detail_when_applied(basket, target),)* }
            }

            pub fn pool_terms(&self) -> Option<PoolTerms<'_>> {
                match self { $(Self::$kind(kind) => kind.pool_terms(),)* }
            }
        }

        impl Effect {
            /// The value of `kind` in the rule's definition.
            pub fn kind_name(&self) -> &'static str {
                match self {
                    $(Self::Discount(DiscountKind::$kind(_)) => $name,)*
                    $(Self::$perk(_) => $perk_name,)*
                }
            }

            pub fn default_priority(&self) -> i32 {
                match self {
                    $(Self::Discount(DiscountKind::$kind(_)) => super::$module::$kind::DEFAULT_PRIORITY,)*
                    $(Self::$perk(_) => super::$perk_module::$perk::DEFAULT_PRIORITY,)*
                }
            }
        }

        /// The kind that a definition names, with the values of that kind's keys.
        pub enum KindKeys<'a> {
            $($kind(<super::$module::$kind as RuleKind>::Keys<'a>),)*
            $($perk(<super::$perk_module::$perk as RuleKind>::Keys<'a>),)*
        }

        /// Reads the value of `kind`. The kind's keys start out absent.
        impl<'de> Deserialize<'de> for KindKeys<'_> {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                #[derive(Deserialize)]
                enum KindName {
                    $(#[serde(rename = $name)] $kind,)*
                    $(#[serde(rename = $perk_name)] $perk,)*
                }
                Ok(match KindName::deserialize(deserializer)? {
                    $(KindName::$kind => Self::$kind(Default::default()),)*
                    $(KindName::$perk => Self::$perk(Default::default()),)*
                })
            }
        }

        impl<'a> KindKeys<'a> {
            /// See `Keys::read`.
            pub fn read<M: MapAccess<'a>>(&mut self, key: &str, map: &mut M) -> Result<bool, M::Error> {
                match self {
                    $(Self::$kind(keys) => keys.read(key, map),)*
                    $(Self::$perk(keys) => keys.read(key, map),)*
                }
            }

            /// See `Keys::has`.
            pub fn has(&self, key: &str) -> bool {
                match self {
                    $(Self::$kind(keys) => keys.has(key),)*
                    $(Self::$perk(keys) => keys.has(key),)*
                }
            }

            /// See `RuleKind::parse`.
            pub fn parse(&mut self) -> Result<Effect> {
                Ok(match self {
                    $(Self::$kind(keys) => Effect::Discount(DiscountKind::$kind(RuleKind::parse(keys)?)),)*
                    $(Self::$perk(keys) => Effect::$perk(RuleKind::parse(keys)?),)*
                })
            }
        }

        /// Checks the value of `key` as the first kind that takes the key would. False if no kind takes the key.
        pub fn check_key_of_any_kind<'a, M: MapAccess<'a>>(key: &str, map: &mut M) -> Result<bool, M::Error> {
            Ok($(KindKeys::$kind(Default::default()).read(key, map)?)||*
                $(|| KindKeys::$perk(Default::default()).read(key, map)?)*)
        }

        /// The keys of each kind in turn. A key that several kinds take is repeated.
        pub fn keys_of_all_kinds() -> impl Iterator<Item = &'static str> {
            let discounts = [$(<super::$module::$kind as RuleKind>::Keys::NAMES,)*];
            let perks = [$(<super::$perk_module::$perk as RuleKind>::Keys::NAMES,)*];
            discounts.into_iter().chain(perks).flatten().copied()
        }
    };
}

// Error messages list the kinds, and their keys, in this order.
rule_kinds! {
    discounts: [
        "percent_off" => percent_off::PercentOff,
        "fixed_off" => fixed_off::FixedOff,
        "buy_x_get_y" => buy_x_get_y::BuyXGetY,
        "unit_off" => unit_off::UnitOff,
        "bundle_price" => bundle_price::BundlePrice,
        "tiered" => tiered::Tiered,
        "free_shipping" => free_shipping::FreeShipping,
        "unit_price" => unit_price::UnitPrice,
        "gift" => gift::Gift,
        "set_price" => set_price::SetPrice,
    ]
    perks: [
        "bonus_points" => bonus_points::BonusPoints,
        "next_order_code" => next_order_code::NextOrderCode,
    ]
}
