//! Generated queries over users' data. Their rows go straight from the executor to a closure, without a copy.

use std::cell::{Cell, OnceCell};
use std::ffi::c_int;

use pgrx::pg_sys::{self, Datum, DestReceiver, Oid, TupleTableSlot};

use super::reader::Reader;
use crate::error::{Error, Result};
use crate::pg::cluster::presence::plans_need_values;
use crate::pg::ffi::caught::raising_errors;
use crate::pg::ffi::guard::guarded_externs;
use crate::pg::ffi::memory::in_memory;
use crate::pg::ffi::nodes::only_item;
use crate::pg::query::handover::{parameter_list, receiver_methods};
use crate::pg::query::statement::{Planning, Statement, spi_error};
use crate::pg::value::convert::FromSql;
use crate::pg::value::input::{datum_from_text, oid_from_name};
use crate::pg::value::row::column_types;
use crate::pg::value::small_list::SmallList;

guarded_externs! {
    fn SPI_execute_plan_extended(plan: pg_sys::SPIPlanPtr,
        options: *const pg_sys::SPIExecuteOptions) -> c_int;
}

/// A generated query. Its plan is kept for as long as this value lives.
pub struct Scan {
    statement: Statement,
    /// The names of the parameters' types, which are all built in.
    type_names: Vec<String>,
    types: OnceCell<SmallList<Oid>>,
    /// The number that PostgreSQL gave the plan which `on_new_plan` checked last.
    checked_generation: Cell<Option<c_int>>,
}

impl Scan {
    pub fn new(text: String, type_names: Vec<String>, planning: Planning) -> Self {
        let needs_values = matches!(planning, Planning::Once) && plans_need_values();
        let statement = Statement::new(text.into(), if needs_values { Planning::EachTime } else { planning });
        Self { statement, type_names, types: OnceCell::new(), checked_generation: Cell::new(None) }
    }

    fn types(&self) -> Result<&SmallList<Oid>> {
        if let Some(types) = self.types.get() {
            return Ok(types);
        }
        let types = self.type_names.iter().map(|name| oid_from_name(name, pg_sys::REGTYPEOID));
        types.collect::<Result<_>>().map(|types| self.types.get_or_init(|| types))
    }

    /// Calls `check`, unless the plan of the last run has already passed it. Any change to a table makes a new
    /// plan.
    pub fn on_new_plan(&self, check: impl FnOnce() -> Result<()>) -> Result<()> {
        let Some(plan) = self.statement.kept_plan() else { return check() };
        // SAFETY: the plan is kept. Its list of sources is null if the text holds no statement.
        let generation = unsafe {
            let sources = pg_sys::SPI_plan_get_plan_sources(plan);
            let Some(source) = only_item::<pg_sys::CachedPlanSource>(sources) else { return check() };
            (*source).generation
        };
        if self.checked_generation.get() != Some(generation) {
            check()?;
            self.checked_generation.set(Some(generation));
        }
        Ok(())
    }
}

/// One row of a scan, borrowed from the executor.
pub struct ScannedRow<'a> {
    types: &'a [Oid],
    values: &'a [Datum],
    nulls: &'a [bool],
    /// The executor's memory, which outlives the row. A compressed value is expanded there.
    memory: pg_sys::MemoryContext,
}

impl ScannedRow<'_> {
    #[inline]
    pub fn get<'a, T: FromSql<'a>>(&'a self, column: usize) -> Result<T> {
        let (Some(&ty), Some(&value), Some(&is_null)) =
            (self.types.get(column), self.values.get(column), self.nulls.get(column))
        else {
            return Err(Error::invalid(format!("column {} is missing", column + 1)));
        };
        // SAFETY: the datum is of its column's type, and the executor's memory outlives the row.
        let value = unsafe { in_memory(self.memory, || T::from_nullable(value, is_null, ty)) };
        value.map_err(|error| Error::invalid(format!("column {} {error}", column + 1)))
    }
}

/// A `DestReceiver` with our own state after it. PostgreSQL sees only the first field.
#[repr(C)]
struct Receiver<'a> {
    methods: DestReceiver,
    types: SmallList<Oid>,
    each: &'a mut dyn FnMut(&ScannedRow) -> Result<()>,
}

impl Reader<'_> {
    /// Runs `scan` under the call's snapshot, and gives `each` every row. Each parameter is a text, which the input
    /// function of its type reads.
    ///
    /// `each` may start another scan, unless the plan is parallel. The extension's own queries fail until the scan
    /// ends.
    pub fn scan(
        &self,
        scan: &Scan,
        parameters: &[Option<&str>],
        each: &mut dyn FnMut(&ScannedRow) -> Result<()>,
    ) -> Result<()> {
        let methods = receiver_methods(on_start, on_row);
        let mut receiver = Receiver { methods, types: SmallList::new(), each };
        let _busy = self.db.mark_busy();
        let snapshot = self.db.snapshot();
        // SAFETY: the connection is this scan's own, so that scans can nest, and its memory holds the
        // parameters. If PostgreSQL raises, the reader's rollback ends the connection and pops the snapshot.
        unsafe {
            pg_sys::SPI_connect();
            pg_sys::PushActiveSnapshot(snapshot.raw);
            let outcome = scan.types().and_then(|types| {
                let options = pg_sys::SPIExecuteOptions {
                    params: parameters_from_text(types, parameters)?,
                    read_only: true,
                    dest: (&raw mut receiver).cast(),
                    ..Default::default()
                };
                let status = SPI_execute_plan_extended(scan.statement.plan(types)?, &options);
                if status < 0 { Err(spi_error(status)) } else { Ok(()) }
            });
            pg_sys::PopActiveSnapshot();
            pg_sys::SPI_finish();
            outcome
        }
    }
}

fn parameters_from_text(types: &[Oid], texts: &[Option<&str>]) -> Result<pg_sys::ParamListInfo> {
    let read = |(index, &ty): (usize, &Oid)| {
        Ok((ty, texts.get(index).copied().flatten().map(|text| datum_from_text(text, ty)).transpose()?))
    };
    Ok(parameter_list(types.iter().enumerate().map(read).collect::<Result<Vec<_>>>()?.into_iter()))
}

unsafe extern "C-unwind" fn on_start(receiver: *mut DestReceiver, _: c_int, description: pg_sys::TupleDesc) {
    // SAFETY: this is the `Receiver` that `scan` gave, and the executor's descriptor.
    unsafe { (*receiver.cast::<Receiver>()).types = column_types(description) }
}

unsafe extern "C-unwind" fn on_row(slot: *mut TupleTableSlot, receiver: *mut DestReceiver) -> bool {
    // SAFETY: `receiver` is the `Receiver` that `scan` made. Once all columns are fetched, the slot has a value and
    // a null flag for each type. This frame has nothing to drop when an error is raised.
    unsafe {
        raising_errors(|| {
            let Receiver { types, each, .. } = &mut *receiver.cast::<Receiver>();
            if ((*slot).tts_nvalid as usize) < types.len() {
                pg_sys::slot_getsomeattrs_int(slot, types.len() as c_int);
            }
            let values = std::slice::from_raw_parts((*slot).tts_values, types.len());
            let nulls = std::slice::from_raw_parts((*slot).tts_isnull, types.len());
            each(&ScannedRow { types, values, nulls, memory: pg_sys::CurrentMemoryContext })
        });
    }
    true
}
