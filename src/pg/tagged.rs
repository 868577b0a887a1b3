//! A long result whose rows are a text and then one of a few tails, each of which is converted only once.

use pgrx::pg_sys;

use super::datum::{Datum, Oid, ToSql};
use super::db::Db;
use super::guard::new_memory_context;
use super::row::{Columns, ToRow};
use super::rows::Rows;
use crate::error::Result;

/// `K` tells the tails apart.
pub struct TaggedRows<K> {
    rows: Rows<()>,
    /// Holds the tails' datums.
    memory: pg_sys::MemoryContext,
    /// Whole rows, whose first value is replaced each time.
    known: Vec<(K, Columns)>,
    /// A `text` datum, in words so that it is aligned.
    head: Vec<u32>,
}

struct WithHead<T>(T);

impl<T: ToRow> ToRow for WithHead<T> {
    fn write(&self, columns: &mut Columns) -> Result<()> {
        columns.push("")?;
        self.0.write(columns)
    }
}

impl Db {
    /// As for `rows`.
    pub fn tagged_rows<K>(&self) -> TaggedRows<K> {
        // SAFETY: the caller's memory outlives the call.
        let memory = unsafe { new_memory_context(self.memory) };
        TaggedRows { rows: self.rows(), memory, known: Vec::new(), head: Vec::new() }
    }
}

impl<K: PartialEq> TaggedRows<K> {
    pub fn clear(&mut self) {
        // SAFETY: the store lives as long as the call.
        unsafe { pg_sys::tuplestore_clear((*self.rows.result).setResult) }
    }

    /// `head` is short. `tail` is called the first time that its `key` is seen.
    #[inline]
    pub fn push<T: ToRow>(&mut self, head: &str, key: K, tail: impl FnOnce() -> T) -> Result<()> {
        let index = match self.known.iter().position(|(known, _)| *known == key) {
            Some(index) => index,
            None => self.learn(key, tail())?,
        };
        let length = pg_sys::VARHDRSZ + head.len();
        self.head.resize(length.div_ceil(size_of::<u32>()), 0);
        let Some((_, columns)) = self.known.get_mut(index) else { return Ok(()) };
        // SAFETY: the buffer holds the length word and the text. The row has a value for each of the store's
        // columns, the first of which is text, and the store copies them.
        unsafe {
            let datum = self.head.as_mut_ptr();
            pgrx::set_varsize_4b(datum.cast(), length as i32);
            datum.add(1).cast::<u8>().copy_from_nonoverlapping(head.as_ptr(), head.len());
            columns.values.as_mut_ptr().write(Datum::from(datum));
            self.rows.store(columns);
        }
        Ok(())
    }

    #[cold]
    fn learn(&mut self, key: K, tail: impl ToRow) -> Result<usize> {
        let mut columns = Columns::default();
        // SAFETY: both contexts are live.
        unsafe {
            let outer = pg_sys::MemoryContextSwitchTo(self.memory);
            let filled = columns.fill(&WithHead(tail), &self.rows.types);
            pg_sys::MemoryContextSwitchTo(outer);
            filled?;
        }
        self.known.push((key, columns));
        Ok(self.known.len() - 1)
    }
}

impl<K> ToSql for TaggedRows<K> {
    fn to_datum(&self, declared: Oid) -> Result<Option<Datum>> {
        // SAFETY: this is the result of the call, so no row follows, and the context is this value's alone.
        unsafe { pg_sys::MemoryContextDelete(self.memory) };
        self.rows.to_datum(declared)
    }
}
