//! A long result whose rows are a short text and then one of a few tails. A row is formed once for each tail and
//! each length of text, and after that only its text is replaced.

use std::collections::hash_map::Entry;
use std::hash::Hash;

use foldhash::HashMap;
use pgrx::pg_sys;

use super::datum::{Datum, Oid, ToSql};
use super::db::Db;
use super::guard::new_memory_context;
use super::row::{Joined, ToRow, form_tuple};
use super::rows::Rows;
use crate::error::Result;

/// `K` tells the tails apart.
pub struct TaggedRows<K> {
    rows: Rows<()>,
    /// Holds the formed rows.
    memory: pg_sys::MemoryContext,
    formed: HashMap<(K, usize), Formed>,
}

#[derive(Clone, Copy)]
struct Formed {
    tuple: pg_sys::HeapTuple,
    /// Where in it the bytes of the text are.
    head: *mut u8,
}

impl Db {
    /// As for `rows`.
    pub fn tagged_rows<K>(&self) -> TaggedRows<K> {
        // SAFETY: the caller's memory outlives the call.
        let memory = unsafe { new_memory_context(self.memory) };
        TaggedRows { rows: self.rows(), memory, formed: HashMap::default() }
    }
}

impl<K: Hash + Eq> TaggedRows<K> {
    pub fn clear(&mut self) {
        // SAFETY: the store lives as long as the call.
        unsafe { pg_sys::tuplestore_clear((*self.rows.result).setResult) }
    }

    /// `tail` is called only when a row must be formed.
    #[inline]
    pub fn push<T: ToRow>(&mut self, head: &str, key: K, tail: impl FnOnce() -> T) -> Result<()> {
        let formed = match self.formed.entry((key, head.len())) {
            Entry::Occupied(known) => *known.get(),
            Entry::Vacant(new) => *new.insert(form(&self.rows, self.memory, &Joined((head,), tail()))?),
        };
        // SAFETY: the row was formed for the store, with a text of this length. The store copies it.
        unsafe {
            formed.head.copy_from_nonoverlapping(head.as_ptr(), head.len());
            pg_sys::tuplestore_puttuple((*self.rows.result).setResult, formed.tuple);
        }
        Ok(())
    }
}

/// `row` starts with a text.
#[cold]
fn form(rows: &Rows<()>, memory: pg_sys::MemoryContext, row: &dyn ToRow) -> Result<Formed> {
    // SAFETY: both contexts and the store are live. The text, which is not null, lies right after the row's header.
    unsafe {
        let outer = pg_sys::MemoryContextSwitchTo(memory);
        let formed = form_tuple(row, (*rows.result).setDesc).map(|tuple| {
            let text = (*tuple).t_data.byte_add((*(*tuple).t_data).t_hoff.into());
            Formed { tuple, head: pgrx::vardata_any(text.cast()).cast_mut().cast() }
        });
        pg_sys::MemoryContextSwitchTo(outer);
        formed
    }
}

impl<K> ToSql for TaggedRows<K> {
    fn to_datum(&self, declared: Oid) -> Result<Option<Datum>> {
        // SAFETY: this is the result of the call, so no row follows, and the context is this value's alone.
        unsafe { pg_sys::MemoryContextDelete(self.memory) };
        self.rows.to_datum(declared)
    }
}
