//! Passes a call's arguments to a query, and the query's rows to the call's result, without converting either.

use std::ffi::{c_char, c_int};

use pgrx::pg_sys::{self, Datum, DestReceiver, Oid, TupleTableSlot};

use crate::error::{Error, Result};
use crate::pg::call::db::Db;
use crate::pg::ffi::caught::raising_errors;
use crate::pg::ffi::guard::guarded_externs;
use crate::pg::ffi::text::c_string;
use crate::pg::query::handover::{parameter_list, receiver_methods};
use crate::pg::query::statement::spi_error;
use crate::pg::value::composite::tuple_of;
use crate::pg::value::convert::{FromSql, ToSql};
use crate::pg::value::row::column_types;

guarded_externs! {
    fn SPI_execute_extended(text: *const c_char, options: *const pg_sys::SPIExecuteOptions) -> c_int;
}

/// A value of any type. It lives as long as the call's SPI connection, at least.
#[derive(Clone, Copy)]
pub struct RawValue {
    pub ty: Oid,
    pub datum: Option<Datum>,
}

impl RawValue {
    pub fn new<T: ToSql + ?Sized>(value: &T) -> Result<Self> {
        Ok(Self { ty: T::SQL_TYPE.oid, datum: value.to_datum(T::SQL_TYPE.oid)? })
    }

    pub fn text(self) -> Result<Option<String>> {
        // SAFETY: the datum is of its type, which the conversion checks.
        self.datum.map(|datum| unsafe { String::from_datum(datum, self.ty) }).transpose()
    }
}

/// A `DestReceiver` with our own state after it. PostgreSQL sees only the first field.
#[repr(C)]
struct Receiver<'a> {
    methods: DestReceiver,
    each: &'a mut dyn FnMut(*mut TupleTableSlot) -> Result<()>,
}

impl Db {
    /// The call's arguments, with the types that they have in this call.
    pub(super) fn raw_arguments(&self) -> Vec<RawValue> {
        // SAFETY: the call has `nargs` arguments. Its expression gives their types, unless the call has none.
        unsafe {
            let arguments = (*self.call).args.as_slice((*self.call).nargs as usize);
            let raw = |(index, argument): (usize, &pg_sys::NullableDatum)| {
                let actual = pg_sys::get_fn_expr_argtype((*self.call).flinfo, index as c_int);
                let declared = self.signature.arguments.get(index).copied().unwrap_or(Oid::INVALID);
                let is_exact =
                    declared != Oid::INVALID && pg_sys::get_typtype(declared) as u8 != pg_sys::TYPTYPE_PSEUDO;
                RawValue {
                    ty: if is_exact { declared } else { actual },
                    datum: (!argument.isnull).then_some(argument.value),
                }
            };
            arguments.iter().enumerate().map(raw).collect()
        }
    }

    /// Runs a SELECT as the caller, under the snapshot of the caller's statement. The plan is made for these
    /// parameters, under the `search_path` that is in force.
    pub(super) fn run_raw(
        &self,
        text: &str,
        parameters: &[RawValue],
        each: &mut dyn FnMut(*mut TupleTableSlot) -> Result<()>,
    ) -> Result<()> {
        let methods = receiver_methods(on_start, on_row);
        let (mut receiver, text) = (Receiver { methods, each }, c_string(text)?);
        self.connect();
        // SAFETY: SPI is connected, and the list has a value of the stated type for each parameter.
        unsafe {
            let options = pg_sys::SPIExecuteOptions {
                params: parameter_list(parameters.iter().map(|parameter| (parameter.ty, parameter.datum))),
                read_only: pg_sys::ActiveSnapshotSet(),
                dest: (&raw mut receiver).cast(),
                ..Default::default()
            };
            let status = SPI_execute_extended(text.as_ptr(), &options);
            if status < 0 { Err(spi_error(status)) } else { Ok(()) }
        }
    }
}

unsafe extern "C-unwind" fn on_start(_: *mut DestReceiver, _: c_int, _: pg_sys::TupleDesc) {}

unsafe extern "C-unwind" fn on_row(slot: *mut TupleTableSlot, receiver: *mut DestReceiver) -> bool {
    // SAFETY: `receiver` is the `Receiver` that `run_raw` made. This frame has nothing to drop when an error is raised.
    unsafe { raising_errors(|| ((*receiver.cast::<Receiver>()).each)(slot)) };
    true
}

/// Fails unless the column has the `expected` type.
///
/// # Safety
/// `slot` holds a row. The datum lives as long as that row.
pub unsafe fn first_column(slot: *mut TupleTableSlot, expected: Oid) -> Result<Option<Datum>> {
    // SAFETY: the caller upholds the contract, and the row is checked to have a column.
    unsafe {
        if column_types((*slot).tts_tupleDescriptor).first() != Some(&expected) {
            return Err(Error::bug("another node's result has the wrong type"));
        }
        if (*slot).tts_nvalid < 1 {
            pg_sys::slot_getsomeattrs_int(slot, 1);
        }
        Ok((!*(*slot).tts_isnull).then(|| *(*slot).tts_values))
    }
}

/// The rows that the call returns.
pub struct RawRows {
    store: *mut pg_sys::Tuplestorestate,
    description: pg_sys::TupleDesc,
    /// Whether the function returns rows, and not single values.
    is_composite: bool,
}

impl RawRows {
    /// Starts an empty result. PostgreSQL raises an error unless the function was called for a set.
    pub fn new(db: &Db) -> Self {
        // SAFETY: `InitMaterializedSRF` checks the call's `ReturnSetInfo`, and makes the store and the descriptor in
        // the query's memory.
        unsafe {
            pg_sys::InitMaterializedSRF(db.call, pg_sys::MAT_SRF_USE_EXPECTED_DESC);
            let set = &*(*db.call).resultinfo.cast::<pg_sys::ReturnSetInfo>();
            let is_composite = pg_sys::type_is_rowtype(pg_sys::get_fn_expr_rettype((*db.call).flinfo));
            Self { store: set.setResult, description: set.setDesc, is_composite }
        }
    }

    /// Adds a row that has the result's columns.
    ///
    /// # Safety
    /// `slot` holds a row.
    pub unsafe fn push_row(&self, slot: *mut TupleTableSlot) -> Result<()> {
        // SAFETY: the caller upholds the contract, and the columns' types are checked.
        unsafe {
            if column_types((*slot).tts_tupleDescriptor) != column_types(self.description) {
                return Err(Error::bug("a shard's rows do not have the columns of the result"));
            }
            pg_sys::tuplestore_puttupleslot(self.store, slot);
        }
        Ok(())
    }

    /// Adds what another call of the same function has returned.
    ///
    /// # Safety
    /// `value` has the type that this call returns.
    pub unsafe fn push_value(&self, value: Option<Datum>) {
        // SAFETY: the caller upholds the contract. The store copies what it is given.
        unsafe {
            if let Some(row) = value.filter(|_| self.is_composite) {
                let mut tuple = tuple_of(pg_sys::pg_detoast_datum(row.cast_mut_ptr()).cast());
                return pg_sys::tuplestore_puttuple(self.store, &mut tuple);
            }
            let columns = (*self.description).natts as usize;
            let mut values = vec![value.unwrap_or(Datum::from(0)); columns];
            let mut nulls = vec![value.is_none(); columns];
            pg_sys::tuplestore_putvalues(
                self.store,
                self.description,
                values.as_mut_ptr(),
                nulls.as_mut_ptr(),
            );
        }
    }
}
