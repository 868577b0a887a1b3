//! What a release promises: a manual and examples that run, a fixed SQL surface, and data that outlives versions.

mod docs;
mod markdown;
