//! The kinds of rule. Each kind is one struct in one file, with its keys, its checks, its arithmetic and its tests.
//!
//! `traits` says what a kind must provide, and `effect` lists the kinds. `engine::perks` runs those that give no discount.

mod bonus_points;
mod bundle_price;
mod buy_x_get_y;
mod effect;
mod fixed_off;
mod free_shipping;
mod gift;
mod next_order_code;
mod percent_off;
mod picking;
mod set_price;
mod tiered;
mod traits;
mod unit_off;
mod unit_price;

pub use bonus_points::{BaseRate, PaidGoods};
pub use effect::{DiscountKind, Effect, KindKeys, check_key_of_any_kind, keys_of_all_kinds};
