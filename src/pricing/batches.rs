//! Generates batches of random codes.

use super::cart::sort_unique;
use super::code::{Code, GENERATED_CODES};
use super::codes;
use super::store::batches::{self as store, BatchRequest};
use super::store::codes::{CHUNK, CodeTerms};
use super::store::rules;
use crate::audit::{self, About, NOTHING, details};
use crate::document::Id;
use crate::error::{Error, Result};
use crate::program::Program;
use crate::random::fill_random;

/// The arguments of one `generate_codes` call.
pub struct Batch<'a> {
    pub rule: &'a str,
    pub key: &'a Id<'a>,
    pub count: i64,
    pub prefix: &'a Code,
    pub usage_limit: Option<i64>,
}

impl Batch<'_> {
    /// Gives `emit` each code of the batch. A repeat under the same key gives the first call's codes again.
    pub fn generate_once(&self, program: &Program, emit: impl FnMut(String) -> Result<()>) -> Result<()> {
        let &Self { rule, key, count, prefix, usage_limit } = self;
        let family = rules::require_latest(program, rule)?.stored.family;
        let request = BatchRequest { family, count, prefix: prefix.as_str().to_owned(), usage_limit };
        if let Some(id) = store::insert_batch(program, key, &request)? {
            let terms = CodeTerms { usage_limit, batch: Some(id), ..codes::terms_for(program, rule)? };
            let after = details! { "codes": count, "usage_limit": usage_limit };
            audit::record(program, "generate_codes", About::Name(rule), NOTHING, after)?;
            return self.generate(program, &terms, emit);
        }
        match store::find_batch(program, key)? {
            Some(first) if first.request == request => store::each_of_batch(program, first.id, emit),
            _ => Err(Error::conflict(format!(
                "key {key} has already generated codes, for a different request"
            ))),
        }
    }

    /// The codes are too random to be another spelling of a stored code, so that is not checked.
    fn generate(
        &self,
        program: &Program,
        terms: &CodeTerms,
        mut emit: impl FnMut(String) -> Result<()>,
    ) -> Result<()> {
        let count = self.count as usize;
        // Each chunk draws from its own range of the possible codes, so that the index is filled from left to right.
        let range_size = GENERATED_CODES / count.div_ceil(CHUNK) as u128;
        for (chunk, made_before) in (0..).zip((0..count).step_by(CHUNK)) {
            let mut missing = CHUNK.min(count - made_before);
            while missing > 0 {
                let drawn = self.draw(missing, chunk * range_size, range_size)?;
                for new in codes::insert(program, &drawn, terms, count)? {
                    missing -= 1;
                    emit(new.code)?;
                }
            }
        }
        Ok(())
    }

    /// Up to `count` different random codes from one range of the possible codes, sorted.
    fn draw(&self, count: usize, range_start: u128, range_size: u128) -> Result<Vec<Code>> {
        let mut random = vec![[0; size_of::<u128>()]; count];
        fill_random(random.as_flattened_mut())?;
        let code = |bytes| self.prefix.with_end(range_start + u128::from_ne_bytes(bytes) % range_size);
        let mut drawn = Vec::from_iter(random.into_iter().map(code));
        sort_unique(&mut drawn);
        Ok(drawn)
    }
}
