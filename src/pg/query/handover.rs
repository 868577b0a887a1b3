//! What PostgreSQL is handed to run a statement: its parameters, and a receiver for its rows.

use std::ffi::c_int;

use pgrx::pg_sys::{self, Datum, DestReceiver, Oid, TupleDesc, TupleTableSlot};

/// Makes the list in the current memory context. The planner may treat the values as constants.
pub fn parameter_list(
    parameters: impl ExactSizeIterator<Item = (Oid, Option<Datum>)>,
) -> pg_sys::ParamListInfo {
    let count = parameters.len();
    // SAFETY: the list has room for `count` parameters, and no more are written.
    unsafe {
        let list = pg_sys::makeParamList(count as c_int);
        for (index, (ptype, value)) in parameters.take(count).enumerate() {
            (*list).params.as_mut_ptr().add(index).write(pg_sys::ParamExternData {
                value: value.unwrap_or(Datum::from(0)),
                isnull: value.is_none(),
                pflags: pg_sys::PARAM_FLAG_CONST as u16,
                ptype,
            });
        }
        list
    }
}

/// The first field of a receiver that has nothing to do after its last row.
pub fn receiver_methods(
    on_start: unsafe extern "C-unwind" fn(*mut DestReceiver, c_int, TupleDesc),
    on_row: unsafe extern "C-unwind" fn(*mut TupleTableSlot, *mut DestReceiver) -> bool,
) -> DestReceiver {
    unsafe extern "C-unwind" fn do_nothing(_: *mut DestReceiver) {}
    DestReceiver {
        receiveSlot: Some(on_row),
        rStartup: Some(on_start),
        rShutdown: Some(do_nothing),
        rDestroy: Some(do_nothing),
        mydest: pg_sys::CommandDest::DestTuplestore,
    }
}
