//! Tuples and structs as a query's parameters and as its rows.

use std::marker::PhantomData;

use pgrx::PgTupleDesc;
use pgrx::pg_sys::{self, Datum, Oid};

use super::convert::{FromSql, ToSql};
use super::small_list::SmallList;
use crate::error::{Error, Result};
use crate::pg::ffi::memory::in_memory;

/// A list of values: a query's parameters, or the columns of a result.
pub trait ToRow {
    fn write(&self, columns: &mut RowWriter) -> Result<()>;
}

/// A value that is read from the columns of a query's row.
pub trait FromRow: Sized {
    fn read(columns: &mut RowReader) -> Result<Self>;
}

/// Collects the datums of one row. The lifetime keeps safe code from swapping two writers.
pub struct RowWriter<'a> {
    /// A result's types are declared beforehand. A query's parameters take the types of their values.
    pub(in crate::pg) types: SmallList<Oid>,
    pub(in crate::pg) values: SmallList<Datum>,
    pub(in crate::pg) nulls: SmallList<bool>,
    memory: pg_sys::MemoryContext,
    lifetime: PhantomData<&'a ()>,
}

impl RowWriter<'_> {
    /// # Safety
    /// The current memory context, in which the datums will be made, outlives the writer.
    pub(in crate::pg) unsafe fn new() -> Self {
        // SAFETY: this only reads a global variable.
        let memory = unsafe { pg_sys::CurrentMemoryContext };
        Self {
            types: SmallList::new(),
            values: SmallList::new(),
            nulls: SmallList::new(),
            memory,
            lifetime: PhantomData,
        }
    }

    /// Writes `row` into an empty writer, and checks that the row has a value for each of `types`.
    pub(in crate::pg) fn fill(&mut self, row: &dyn ToRow, types: &[Oid]) -> Result<()> {
        self.types.extend_from_slice(types);
        row.write(self)?;
        if self.values.len() != types.len() {
            return Err(Error::bug(format!("a row has {} of {} columns", self.values.len(), types.len())));
        }
        Ok(())
    }

    pub(in crate::pg) fn typed_values(&self) -> impl ExactSizeIterator<Item = (Oid, Option<Datum>)> {
        let columns = self.types.iter().zip(&self.values).zip(&self.nulls);
        columns.map(|((&ty, &value), &is_null)| (ty, (!is_null).then_some(value)))
    }

    // Inlined into every query, this function would make up most of the library.
    #[inline(never)]
    pub fn push<T: ToSql + ?Sized>(&mut self, value: &T) -> Result<()> {
        let declared = self.types.get(self.values.len()).copied().unwrap_or_else(|| {
            self.types.push(T::SQL_TYPE.oid);
            T::SQL_TYPE.oid
        });
        // SAFETY: the memory context outlives the writer.
        let datum = unsafe { in_memory(self.memory, || value.to_datum(declared)) }?;
        self.values.push(datum.unwrap_or(Datum::from(0)));
        self.nulls.push(datum.is_none());
        Ok(())
    }
}

/// # Safety
/// `description` is a live tuple descriptor.
pub unsafe fn column_types(description: pg_sys::TupleDesc) -> SmallList<Oid> {
    // SAFETY: the caller upholds the contract. This wrapper neither releases nor frees it.
    let description = unsafe { PgTupleDesc::from_pg_unchecked(description) };
    let mut types = SmallList::from_elem(Oid::INVALID, description.len());
    for (ty, column) in types.iter_mut().zip(description.iter()) {
        *ty = column.atttypid;
    }
    types
}

/// Hands out the columns of one row in order.
pub struct RowReader {
    description: pg_sys::TupleDesc,
    types: SmallList<Oid>,
    values: SmallList<Datum>,
    nulls: SmallList<bool>,
    next: usize,
}

impl RowReader {
    /// # Safety
    /// `description` outlives the reader.
    pub(in crate::pg) unsafe fn new(description: pg_sys::TupleDesc) -> Self {
        // SAFETY: the caller upholds the contract.
        let types = unsafe { column_types(description) };
        let (values, nulls) =
            (SmallList::from_elem(Datum::from(0), types.len()), SmallList::from_elem(true, types.len()));
        Self { description, types, values, nulls, next: 0 }
    }

    /// # Safety
    /// `tuple` has the reader's columns, and lives while they are taken.
    pub(in crate::pg) unsafe fn load(&mut self, tuple: pg_sys::HeapTuple) {
        let (values, nulls) = (&mut self.values, &mut self.nulls);
        // SAFETY: the caller upholds the contract, and there is room for each column.
        unsafe {
            pg_sys::heap_deform_tuple(tuple, self.description, values.as_mut_ptr(), nulls.as_mut_ptr())
        };
        self.next = 0;
    }

    /// Reads the next column. The value must own its data, since the row is freed once it has been read.
    #[inline(never)]
    pub fn take<T: for<'a> FromSql<'a>>(&mut self) -> Result<T> {
        let index = self.next;
        self.next += 1;
        let value = match (self.values.get(index), self.nulls.get(index), self.types.get(index)) {
            // SAFETY: the datum is of its column's type, and `T` keeps nothing of it.
            (Some(&datum), Some(&is_null), Some(&declared)) => unsafe {
                T::from_nullable(datum, is_null, declared)
            },
            _ => Err(Error::bug("is missing")),
        };
        value.map_err(|error| error.at(format_args!("a query's column {}", self.next)))
    }
}

/// A single value can be read from a row of one column.
impl<T: for<'a> FromSql<'a>> FromRow for T {
    fn read(columns: &mut RowReader) -> Result<Self> {
        columns.take()
    }
}

impl<T: ToRow> ToRow for &T {
    fn write(&self, columns: &mut RowWriter) -> Result<()> {
        T::write(self, columns)
    }
}

impl ToRow for () {
    fn write(&self, _: &mut RowWriter) -> Result<()> {
        Ok(())
    }
}

/// Two rows side by side: the columns of the first, and then the columns of the second.
pub struct Joined<A, B>(pub A, pub B);

impl<A: FromRow, B: FromRow> FromRow for Joined<A, B> {
    fn read(columns: &mut RowReader) -> Result<Self> {
        Ok(Self(A::read(columns)?, B::read(columns)?))
    }
}

impl<A: ToRow, B: ToRow> ToRow for Joined<A, B> {
    fn write(&self, columns: &mut RowWriter) -> Result<()> {
        self.0.write(columns)?;
        self.1.write(columns)
    }
}

macro_rules! tuples {
    () => {};
    ($first:ident $($rest:ident)*) => {
        impl<$first: ToSql, $($rest: ToSql),*> ToRow for ($first, $($rest,)*) {
            #[allow(non_snake_case, reason = "each value is named after its type")]
            fn write(&self, columns: &mut RowWriter) -> Result<()> {
                let ($first, $($rest,)*) = self;
                columns.push($first)?;
                $(columns.push($rest)?;)*
                Ok(())
            }
        }

        impl<$first: for<'a> FromSql<'a>, $($rest: for<'a> FromSql<'a>),*> FromRow for ($first, $($rest,)*) {
            fn read(columns: &mut RowReader) -> Result<Self> {
                Ok((columns.take()?, $(columns.take::<$rest>()?,)*))
            }
        }

        tuples!($($rest)*);
    };
}

tuples!(A B C D E F G H I J K L M N O P Q R S T U V W X);

/// Implements `FromRow` for a struct. List the fields in the order of the query's columns.
macro_rules! row {
    ($type:ty { $($field:ident),* $(,)? }) => {
        impl $crate::pg::row::FromRow for $type {
            fn read(columns: &mut $crate::pg::row::RowReader) -> $crate::error::Result<Self> {
                Ok(Self { $($field: columns.take()?),* })
            }
        }
    };
}
pub(crate) use row;
