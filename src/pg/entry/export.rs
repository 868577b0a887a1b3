//! Turns a plain Rust function into the C function that a `CREATE FUNCTION` in `sql/` names.

use pgrx::pg_sys::{self, Datum, FunctionCallInfo};

use crate::error::{Error, Result};
use crate::pg::call::db::Db;
use crate::pg::call::signature::argument_name;
use crate::pg::ffi::caught::raising_errors;
use crate::pg::value::convert::{FromSql, ToSql};
use crate::pg::value::sql_type::expect_type;

/// Exports each `fn name(db: &Db, arguments..) -> Result<_>` as the C symbol `loyalty_name`. NULL for an argument
/// that is not an `Option` raises 22004. On a cluster, a function whose last SQL argument is named `program` runs on
/// that program's node.
///
/// `export!(name as row_filter)` exports a function that hides rows from a view: see `row_filter.rs`.
macro_rules! export {
    ($($name:ident),* $(,)?) => {$(
        $crate::pg::export!(@symbols $name, function);
    )*};
    ($name:ident as row_filter) => {
        $crate::pg::export!(@symbols $name, row_filter);
    };
    (@symbols $name:ident, $enter:ident) => {
        #[allow(unsafe_code, reason = "PostgreSQL calls these through its C interface")]
        const _: () = {
            use $crate::pg::macro_support::{FunctionCallInfo, Pg_finfo_record, SqlFunction, enter};

            #[unsafe(export_name = concat!("pg_finfo_loyalty_", stringify!($name)))]
            extern "C" fn calling_convention() -> &'static Pg_finfo_record {
                &Pg_finfo_record { api_version: 1 }
            }

            #[unsafe(export_name = concat!("loyalty_", stringify!($name)))]
            unsafe extern "C-unwind" fn entry_point(call: FunctionCallInfo) -> $crate::pg::Datum {
                // SAFETY: PostgreSQL made `call`, and this frame has nothing to drop.
                unsafe { enter::$enter(call, |db| SqlFunction::invoke($name, db)) }
            }
        };
    };
}
pub(crate) use export;

/// Reads a call's arguments, runs the Rust function, and makes its result.
pub type Invoke = unsafe fn(&Db) -> Result<Option<Datum>>;

/// # Safety
/// PostgreSQL made `call`, and no Rust frame above has anything to drop.
pub unsafe fn enter_function(call: FunctionCallInfo, invoke: Invoke) -> Datum {
    // SAFETY: the caller upholds the contract.
    unsafe { return_to_postgres(call, || invoke(&Db::new(call))) }
}

/// Gives PostgreSQL the result of `body`, or raises its error.
///
/// # Safety
/// The contract of `enter_function` applies.
pub unsafe fn return_to_postgres(
    call: FunctionCallInfo,
    body: impl FnOnce() -> Result<Option<Datum>>,
) -> Datum {
    // SAFETY: the caller upholds the contract.
    unsafe {
        let result = raising_errors(body);
        (*call).isnull = result.is_none();
        result.unwrap_or(Datum::from(0))
    }
}

impl Db {
    #[inline(never)]
    fn argument<'a, T: FromSql<'a>>(&'a self, index: usize) -> Result<T> {
        // SAFETY: the arguments have the declared types and outlive the call, as does the current context.
        let value = unsafe {
            let arguments = (*self.call).args.as_slice((*self.call).nargs as usize);
            let (Some(argument), Some(&declared)) =
                (arguments.get(index), self.signature.arguments.get(index))
            else {
                return Err(Error::bug("the library takes more arguments than the SQL function has"));
            };
            T::from_nullable(argument.value, argument.isnull, declared)
        };
        value.map_err(|error| error.at(self.argument_name(index)))
    }

    #[cold]
    fn argument_name(&self, index: usize) -> String {
        // SAFETY: `index` is the index of an argument, and the name is copied at once.
        let name = unsafe { argument_name(self.call, index) };
        name.map_or_else(|| format!("argument {}", index + 1), |name| name.to_string_lossy().into_owned())
    }
}

/// What a SQL function can return: any `ToSql` value, or a result that is not a value of a column.
///
/// # Safety
/// `into_result` must fail, or else return what PostgreSQL expects from the function that `db` describes.
pub unsafe trait FunctionResult {
    fn into_result(self, db: &Db) -> Result<Option<Datum>>;
}

// SAFETY: `ToSql` makes a value of the declared type.
unsafe impl<T: ToSql> FunctionResult for T {
    fn into_result(self, db: &Db) -> Result<Option<Datum>> {
        self.to_datum(db.signature.result)
    }
}

// SAFETY: the function is checked to return `void`, whose datum PostgreSQL ignores.
unsafe impl FunctionResult for () {
    fn into_result(self, db: &Db) -> Result<Option<Datum>> {
        expect_type(db.signature.result, pg_sys::VOIDOID).map(|()| Some(Datum::from(0)))
    }
}

/// A Rust function that `export!` accepts.
///
/// # Safety
/// `invoke` has the contract of `FunctionResult::into_result`.
pub unsafe trait SqlFunction<'a, Arguments> {
    /// # Safety
    /// `db` is new, and is not used afterwards.
    unsafe fn invoke(self, db: &'a Db) -> Result<Option<Datum>>;
}

/// Implements `SqlFunction` for functions with this many arguments, and with every smaller number.
macro_rules! implement_sql_function {
    ($($argument:ident)*) => {
        // SAFETY: the result comes from `into_result`.
        unsafe impl<'a, Function, Value, $($argument),*> SqlFunction<'a, ($($argument,)*)> for Function
        where
            Function: FnOnce(&'a Db, $($argument),*) -> Result<Value>,
            Value: FunctionResult,
            $($argument: FromSql<'a>,)*
        {
            #[allow(unused_mut, unused_variables, reason = "a function may have no arguments")]
            unsafe fn invoke(self, db: &'a Db) -> Result<Option<Datum>> {
                let mut indexes = 0..;
                let value = self(db, $(db.argument::<$argument>(indexes.next().unwrap_or(0))?),*)?;
                // Closing first makes the caller's memory current again, so that the result outlives SPI's memory.
                // SAFETY: the function has returned, so no query of the call is running.
                unsafe { db.close() };
                value.into_result(db)
            }
        }

        implement_sql_function!(@shorter $($argument)*);
    };
    (@shorter) => {};
    (@shorter $first:ident $($rest:ident)*) => { implement_sql_function!($($rest)*); };
}

implement_sql_function!(A B C D E F G H I);
