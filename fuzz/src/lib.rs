//! The fuzzers' checks, and the extension's pure modules. The modules are included by path, under the same names as
//! in the extension, so that their imports of each other work.

#![allow(dead_code, unused_imports, reason = "the rest of the extension uses what the fuzzers do not")]

#[path = "../../src/document/mod.rs"]
mod document;
#[path = "../../src/error.rs"]
mod error;
#[path = "../../src/money.rs"]
mod money;
#[path = "../../src/time.rs"]
mod time;

#[path = "../../src/counters"]
mod counters {
    mod counter;
    pub use counter::Bounds;
}

#[path = "../../src/points"]
mod points {
    pub mod buying;
    pub mod rates;
    pub mod settings;
}

#[path = "../../src/pricing"]
mod pricing {
    pub mod basket;
    pub mod cart;
    pub mod code;
    pub mod definition;
    pub mod draft;
    pub mod engine;
    pub mod issue;
    pub mod keys;
    pub mod kinds;
    pub mod limits;
    pub mod miss;
    pub mod packed_cart;
    pub mod pool;
    pub mod rule;
    pub mod schedule;
    pub mod shares;
    pub mod target;
    pub mod units;
    pub mod written;
}

pub mod checks;
pub mod shop;
