//! The hashes of a cart's identifiers, which are the same for a caller's cart and for that cart once it is stored.

use super::cart::{Cart, Identifier};
use super::packed_cart::IdentifierHashes;
use crate::error::Result;
use crate::program::Program;

/// `None` if the cart has no identifier of this name.
pub fn hash_of(program: &Program, cart: &Cart, name: &str) -> Result<Option<String>> {
    cart.identifiers.get(name).map(|identifier| hash(program, name, identifier)).transpose()
}

pub fn hashes<'a>(program: &Program, cart: &Cart<'a>) -> Result<IdentifierHashes<'a>> {
    cart.identifiers.iter().map(|(&name, identifier)| Ok((name, hash(program, name, identifier)?))).collect()
}

/// Whether the two carts have the same identifiers.
pub fn are_same(program: &Program, cart: &Cart, other: &Cart) -> Result<bool> {
    Ok(hashes(program, cart)? == hashes(program, other)?)
}

fn hash(program: &Program, name: &str, identifier: &Identifier) -> Result<String> {
    match identifier {
        Identifier::Plain(value) => program.hash_identifier(name, value),
        Identifier::Hashed(hash) => Ok(hash.as_ref().to_owned()),
    }
}
