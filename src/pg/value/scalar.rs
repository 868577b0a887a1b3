//! Numbers, dates and the other values of fixed length.

use chrono::{Datelike, NaiveDate};
use pgrx::IntoDatum;
use pgrx::pg_sys::{self, Datum, ItemPointerData, Oid};

use super::array::bigint_array;
use super::convert::{FromSql, ToSql};
use super::sql_type::{SqlType, expect_type};
use crate::document::Ranged;
use crate::error::Result;
use crate::time::{Interval, Timestamp, out_of_range};

const DAYS_FROM_YEAR_1_TO_2000: i32 = 730_120;

/// Implements `ToSql` and `FromSql` for a type whose datum is the value itself and not a pointer.
macro_rules! passed_by_value {
    ($type:ty, $oid:ident, $array_oid:ident, $to_bits:expr, $from_bits:expr $(, $extra:item)?) => {
        // SAFETY: `to_datum` checks the declared type.
        unsafe impl ToSql for $type {
            const SQL_TYPE: SqlType = SqlType::new(pg_sys::$oid, pg_sys::$array_oid);

            fn to_datum(&self, declared: Oid) -> Result<Option<Datum>> {
                expect_type(declared, pg_sys::$oid).map(|()| Some(Datum::from($to_bits(*self))))
            }

            $($extra)?
        }

        impl FromSql<'_> for $type {
            unsafe fn from_datum(datum: Datum, declared: Oid) -> Result<Self> {
                expect_type(declared, pg_sys::$oid).and_then(|()| $from_bits(datum.value() as i64))
            }
        }
    };
}

passed_by_value!(bool, BOOLOID, BOOLARRAYOID, i64::from, |bits| Ok(bits as u8 != 0));
passed_by_value!(i16, INT2OID, INT2ARRAYOID, i64::from, |bits| Ok(bits as i16));
passed_by_value!(i32, INT4OID, INT4ARRAYOID, i64::from, |bits| Ok(bits as i32));
passed_by_value!(
    i64,
    INT8OID,
    INT8ARRAYOID,
    i64::from,
    Ok,
    fn slice_to_datum(elements: &[Self], declared: Oid) -> Result<Datum> {
        bigint_array(elements, declared)
    }
);
passed_by_value!(Timestamp, TIMESTAMPTZOID, TIMESTAMPTZARRAYOID, |at: Timestamp| at.0, |bits| Ok(Timestamp(
    bits
)));
passed_by_value!(
    NaiveDate,
    DATEOID,
    DATEARRAYOID,
    |day: NaiveDate| day.num_days_from_ce() - DAYS_FROM_YEAR_1_TO_2000,
    |bits| (bits as i32)
        .checked_add(DAYS_FROM_YEAR_1_TO_2000)
        .and_then(NaiveDate::from_num_days_from_ce_opt)
        .filter(|day| (1..=9999).contains(&day.year()))
        .ok_or_else(|| out_of_range().at("is out of range:"))
);

// SAFETY: `to_datum` checks the declared type.
unsafe impl ToSql for Oid {
    const SQL_TYPE: SqlType = SqlType::new(pg_sys::OIDOID, pg_sys::OIDARRAYOID);

    fn to_datum(&self, declared: Oid) -> Result<Option<Datum>> {
        expect_type(declared, pg_sys::OIDOID).map(|()| Some(Datum::from(*self)))
    }
}

impl FromSql<'_> for Oid {
    unsafe fn from_datum(datum: Datum, declared: Oid) -> Result<Self> {
        if ![pg_sys::REGCLASSOID, pg_sys::REGPROCEDUREOID].contains(&declared) {
            expect_type(declared, pg_sys::OIDOID)?;
        }
        Ok(Oid::from(datum.value() as u32))
    }
}

impl FromSql<'_> for Interval {
    unsafe fn from_datum(datum: Datum, declared: Oid) -> Result<Self> {
        expect_type(declared, pg_sys::INTERVALOID)?;
        // SAFETY: an interval is passed by reference.
        let interval = unsafe { datum.cast_mut_ptr::<pg_sys::Interval>().read() };
        Ok(Self { months: interval.month, days: interval.day, micros: interval.time })
    }
}

impl<'a, const MIN: i64, const MAX: i64> FromSql<'a> for Ranged<MIN, MAX> {
    unsafe fn from_datum(datum: Datum, declared: Oid) -> Result<Self> {
        // SAFETY: the caller upholds the contract.
        Self::new(unsafe {
            match declared {
                pg_sys::INT4OID => i32::from_datum(datum, declared)?.into(),
                _ => i64::from_datum(datum, declared)?,
            }
        })
    }
}

/// A `ctid`: the place of one version of a row in its table.
#[derive(Clone, Copy)]
pub struct Tid(ItemPointerData);

// SAFETY: `to_datum` checks the declared type.
unsafe impl ToSql for Tid {
    const SQL_TYPE: SqlType = SqlType::new(pg_sys::TIDOID, pg_sys::TIDARRAYOID);

    fn to_datum(&self, declared: Oid) -> Result<Option<Datum>> {
        expect_type(declared, pg_sys::TIDOID)?;
        Ok(self.0.into_datum())
    }
}

impl FromSql<'_> for Tid {
    unsafe fn from_datum(datum: Datum, declared: Oid) -> Result<Self> {
        expect_type(declared, pg_sys::TIDOID)?;
        // SAFETY: a tid is passed by reference.
        Ok(Self(unsafe { datum.cast_mut_ptr::<ItemPointerData>().read() }))
    }
}
