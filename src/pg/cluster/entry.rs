//! Where every SQL function is entered. A call whose program is on another node goes there.

use std::ffi::c_int;

use pgrx::pg_sys::{self, Datum, FunctionCallInfo};

use super::layout::Layout;
use super::presence::is_citus_loaded;
use super::raw_query::RawRows;
use super::shard::Target;
use crate::error::Result;
use crate::pg::call::db::Db;
use crate::pg::call::signature::argument_name;
use crate::pg::entry::export::{Invoke, enter_function, return_to_postgres};
use crate::pg::ffi::guard::guarded_externs;
use crate::pg::ffi::memory::in_memory;
use crate::pg::value::convert::FromSql;

guarded_externs! {
    fn datumCopy(value: Datum, is_by_value: bool, length: c_int) -> Datum;
}

/// # Safety
/// The contract of `enter_function` applies.
pub unsafe fn enter_on_any_node(call: FunctionCallInfo, invoke: Invoke) -> Datum {
    // SAFETY: the caller upholds the contract.
    unsafe {
        if is_citus_loaded() {
            return_to_postgres(call, || Db::new(call).invoke_on_programs_node(invoke))
        } else {
            enter_function(call, invoke)
        }
    }
}

enum Outcome {
    IsHere,
    Returned(Option<Datum>),
}

impl Db {
    /// # Safety
    /// The `Db` is new.
    unsafe fn invoke_on_programs_node(&self, invoke: Invoke) -> Result<Option<Datum>> {
        let sent = self.program_argument().map(|program| self.send_unless_here(program)).transpose()?;
        // SAFETY: no query is running, and a `Db` that has been closed is as good as new.
        unsafe {
            self.close();
            match sent {
                Some(Outcome::Returned(result)) => Ok(result),
                Some(Outcome::IsHere) | None => invoke(self),
            }
        }
    }

    /// Runs a row filter. While a view is read on one shard, the programs of the other shards are hidden.
    ///
    /// # Safety
    /// The `Db` is new, and the function returns a boolean.
    pub(in crate::pg) unsafe fn invoke_row_filter(&self, invoke: Invoke) -> Result<Option<Datum>> {
        // SAFETY: the caller upholds the contract.
        unsafe {
            if !is_citus_loaded() {
                invoke(self)
            } else if self.program_argument().is_some_and(Target::excludes) {
                Ok(Some(Datum::from(false)))
            } else {
                self.invoke_on_programs_node(invoke)
            }
        }
    }

    /// The function's last argument, if that is `program`. A bad value is left for the function itself to refuse.
    fn program_argument(&self) -> Option<&str> {
        let (&declared, others) =
            self.signature.arguments.split_last().filter(|(ty, _)| **ty == pg_sys::TEXTOID)?;
        // SAFETY: the function has this argument, of the declared type.
        unsafe {
            if argument_name(self.call, others.len()) != Some(c"program") {
                return None;
            }
            let argument = (*self.call).args.as_slice((*self.call).nargs as usize).get(others.len())?;
            <&str>::from_nullable(argument.value, argument.isnull, declared).ok()
        }
    }

    fn send_unless_here(&self, program: &str) -> Result<Outcome> {
        let Some(mut layout) = self.layout()? else { return Ok(Outcome::IsHere) };
        let shard = layout.shard_of(program.as_bytes())?;
        if !shard.is_here && self.may_write() {
            // Waiting here, a call follows a move to the new node. On the old node it could only fail.
            self.lock_against_moves(&layout, shard.id)?;
            layout = self.layout()?.unwrap_or(layout);
        }
        let shard = layout.shard_of(program.as_bytes())?;
        if shard.is_here {
            return self.go_to_shard_for(program, shard).map(|()| Outcome::IsHere);
        }
        self.send_call(&layout, program).map(Outcome::Returned)
    }

    fn send_call(&self, layout: &Layout, program: &str) -> Result<Option<Datum>> {
        let arguments = self.raw_arguments();
        // SAFETY: the values come from the same function, so they have the type that this call returns. A single
        // value is copied to the caller's memory.
        unsafe {
            if pg_sys::get_func_retset((*(*self.call).flinfo).fn_oid) {
                let rows = RawRows::new(self);
                self.send(layout, program, &arguments, &mut |value| rows.push_value(value))?;
                return Ok(Some(Datum::from(0)));
            }
            let (mut length, mut is_by_value, mut result) = (0, false, None);
            pg_sys::get_typlenbyval(self.signature.result, &mut length, &mut is_by_value);
            let copy = |value| in_memory(self.memory, || datumCopy(value, is_by_value, length.into()));
            self.send(layout, program, &arguments, &mut |value| result = value.map(copy))?;
            Ok(result)
        }
    }
}
