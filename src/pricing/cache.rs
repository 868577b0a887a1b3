//! Each backend's books. They are keyed on the program's token, and so follow the caller's snapshot.

use std::cell::RefCell;
use std::rc::Rc;

use lru::LruCache;

use super::book::{Book, Entry};
use super::store::rules::{self as store, Change, Changes};
use crate::error::Result;
use crate::pg::check_interrupts;
use crate::program::Program;
use crate::time::Timestamp;

/// The memory for all the cached books. The book in use is kept even if it alone is larger.
const MAX_BYTES: usize = 32 << 20;
/// A book's size is estimated, on the high side, from a fixed part and the stored size of its definitions.
const BYTES_PER_PROGRAM: usize = 4096;
const BYTES_PER_DEFINITION_BYTE: usize = 10;

struct CachedBook {
    token: i64,
    /// The last write to the rules that the book shows.
    last_change: Option<Change>,
    book: Rc<Book>,
}

struct BookCache {
    books: LruCache<String, CachedBook>,
    bytes: usize,
}

thread_local! {
    static BOOKS: RefCell<BookCache> = RefCell::new(BookCache { books: LruCache::unbounded(), bytes: 0 });
}

/// The program's active rules, as the call's snapshot has them.
pub fn book(program: &Program) -> Result<Rc<Book>> {
    if let Some(book) = BOOKS.with_borrow_mut(|cache| cache.current(program)) {
        return Ok(book);
    }
    // The old book leaves the cache first, so that an error cannot leave it there half changed.
    let outdated = BOOKS.with_borrow_mut(|cache| cache.remove(program.name()));
    let updated = outdated.map_or(Ok(None), |outdated| update(program, outdated))?;
    let (book, last_change) = updated.map_or_else(|| load(program), Ok)?;
    let book = Rc::new(book);
    let cached = CachedBook { token: program.token(), last_change, book: Rc::clone(&book) };
    BOOKS.with_borrow_mut(|cache| cache.insert(program.name(), cached));
    Ok(book)
}

/// Applies what has changed since the book was made. `None` means that the book must be loaded afresh.
fn update(program: &Program, outdated: CachedBook) -> Result<Option<(Book, Option<Change>)>> {
    // An outer call may still be using the book.
    let book = Rc::into_inner(outdated.book).filter(|book| !book.has_met_damage());
    let (Some(book), Some(known)) = (book, outdated.last_change) else { return Ok(None) };
    let Some(Changes { versions, last }) = store::changes_since(program, known)? else { return Ok(None) };
    Ok(Some((book.with_changes(versions.into_iter())?, Some(last))))
}

fn load(program: &Program) -> Result<(Book, Option<Change>)> {
    // A read can move the call to a newer snapshot. Applying a change twice is harmless, but missing one is not.
    let last_change = store::last_change(program)?;
    let mut entries = Vec::new();
    store::each_active(program, |row| {
        entries.push(Entry::new(row));
        Ok(())
    })?;
    let book = Book::new(entries, store::last_id(program, Timestamp::MAX)?, check_interrupts)?;
    Ok((book, last_change))
}

impl CachedBook {
    fn bytes(&self) -> usize {
        BYTES_PER_PROGRAM + self.book.definition_bytes * BYTES_PER_DEFINITION_BYTE
    }
}

impl BookCache {
    fn current(&mut self, program: &Program) -> Option<Rc<Book>> {
        let cached = self.books.get(program.name())?;
        (cached.token == program.token() && !cached.book.has_met_damage()).then(|| Rc::clone(&cached.book))
    }

    fn remove(&mut self, name: &str) -> Option<CachedBook> {
        self.books.pop(name).inspect(|cached| self.bytes -= cached.bytes())
    }

    fn insert(&mut self, name: &str, cached: CachedBook) {
        self.bytes += cached.bytes();
        self.books.put(name.to_owned(), cached);
        while self.bytes > MAX_BYTES && self.books.len() > 1 {
            self.bytes -= self.books.pop_lru().map_or(0, |(_, oldest)| oldest.bytes());
        }
    }
}
