//! Documents: serde straight from and to PostgreSQL's binary `jsonb`, in safe Rust.
//!
//! Decoding takes documents as people build them. `2`, `2.0` and `"2"` are one integer, a `null` is an absent
//! key, keywords ignore case and spaces, and an error names its path. README.md says why this is not
//! serde_json.

mod decode;
mod digest;
mod encode;
mod format;
mod interrupts;
mod json;
mod merge;
mod number;
mod problem;
mod text;
mod values;
mod when;

#[cfg(test)]
mod tests;

pub use decode::decode;
pub use digest::{digest_text, hex};
pub use encode::encode;
pub use interrupts::{check_interrupts, interrupt_with};
pub use json::{Json, JsonBuf, View, check_size};
pub use merge::{merge, overlay};
pub use number::NumberFault;
pub use problem::{problem, suggestion, unknown_key};
pub use text::{MAX_ID_BYTES, tidy};
pub use values::{Currency, Id, Ranged};
pub use when::When;
