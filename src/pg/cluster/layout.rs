//! Which shards there are, and which of them are on this node. Each backend keeps a copy of this.

use std::cell::{Cell, OnceCell, RefCell};
use std::ops::RangeInclusive;
use std::rc::Rc;

use pgrx::pg_sys::{self, Datum, Oid};

use super::presence::is_citus_loaded;
use super::shard::{LocalShard, hash_of, not_prepared};
use crate::error::Result;
use crate::pg::call::db::Db;
use crate::pg::query::own::sql;

pub struct Layout {
    /// In the order of their hashes.
    pub shards: Vec<Shard>,
    /// The key that the nodes share, with which they sign what a call carries.
    pub secret: String,
    /// Citus's function `lock_shard_metadata`.
    pub lock_function: Oid,
}

pub struct Shard {
    /// Citus's id for the shard of `_programs`.
    pub id: i64,
    pub hashes: RangeInclusive<i32>,
    pub is_here: bool,
    /// A name that hashes to this shard, by which a call can be sent there.
    pub key: OnceCell<String>,
    local: OnceCell<Rc<LocalShard>>,
}

thread_local! {
    /// `None` while the tables are not distributed.
    static LAYOUT: RefCell<Option<Rc<Layout>>> = const { RefCell::new(None) };
    static IS_CURRENT: Cell<bool> = const { Cell::new(false) };
    /// The table `_programs`. Citus announces a change to it when it is distributed, and when a shard moves or splits.
    static PROGRAMS_TABLE: Cell<Option<Oid>> = const { Cell::new(None) };
}

extern "C-unwind" fn on_announcement(_: Datum, relation: Oid) {
    if relation == Oid::INVALID || Some(relation) == PROGRAMS_TABLE.get() {
        IS_CURRENT.set(false);
    }
}

impl Layout {
    pub fn shard_of(&self, program: &[u8]) -> Result<&Shard> {
        let hash = hash_of(program);
        let shard = self.shards.get(self.shards.partition_point(|shard| *shard.hashes.end() < hash));
        shard.filter(|shard| shard.hashes.contains(&hash)).ok_or_else(not_prepared)
    }
}

impl Db {
    /// The layout as of the last commit, or `None` if the tables are not distributed.
    pub(super) fn layout(&self) -> Result<Option<Rc<Layout>>> {
        if !is_citus_loaded() {
            return Ok(None);
        }
        loop {
            // SAFETY: these take a lock and read the backend's messages. Nothing is borrowed meanwhile.
            unsafe {
                // The lock keeps `distribute` from running between this answer and the call's statements.
                if let Some(table) = PROGRAMS_TABLE.get() {
                    pg_sys::LockRelationOid(table, pg_sys::AccessShareLock.cast_signed());
                }
                pg_sys::AcceptInvalidationMessages();
            }
            if IS_CURRENT.get() {
                return Ok(LAYOUT.with_borrow(Clone::clone));
            }
            self.reload_layout()?;
        }
    }

    fn reload_layout(&self) -> Result<()> {
        /// Leaves the layout out of date if loading it fails.
        struct Unfinished;
        impl Drop for Unfinished {
            fn drop(&mut self) {
                IS_CURRENT.set(false);
            }
        }
        let table =
            self.with_latest_snapshot(|| self.read_one(sql!("SELECT 'loyalty._programs'::regclass"), ()))?;
        if PROGRAMS_TABLE.replace(table).is_none() {
            // SAFETY: the callback lives as long as the backend, and never raises an error or panics.
            unsafe { pg_sys::CacheRegisterRelcacheCallback(Some(on_announcement), 0.into()) };
        }
        // An announcement that arrives during the queries clears this again.
        IS_CURRENT.set(true);
        let unfinished = Unfinished;
        LAYOUT.set(self.with_latest_snapshot(|| self.read_layout())?.map(Rc::new));
        std::mem::forget(unfinished);
        Ok(())
    }

    fn read_layout(&self) -> Result<Option<Layout>> {
        let query = sql!(
            "SELECT to_regprocedure('pg_catalog.lock_shard_metadata(int, bigint[])'),
                    to_regclass('loyalty._cluster_secret') IS NOT NULL"
        );
        let Some((Some(lock_function), has_secret)) = self.read_one::<(Option<Oid>, bool)>(query, ())? else {
            return Ok(None);
        };
        let query = sql!(
            "SELECT s.shardid, s.shardminvalue::int, s.shardmaxvalue::int,
                    EXISTS (SELECT FROM pg_dist_placement p JOIN pg_dist_local_group USING (groupid)
                            WHERE p.shardid = s.shardid)
             FROM pg_dist_shard s WHERE s.logicalrelid = 'loyalty._programs'::regclass AND s.shardminvalue IS NOT NULL
             ORDER BY 2"
        );
        let new_shard = |(id, first, last, is_here)| Shard {
            id,
            hashes: first..=last,
            is_here,
            key: OnceCell::new(),
            local: OnceCell::new(),
        };
        let shards: Vec<Shard> = self.read(query, ())?.into_iter().map(new_shard).collect();
        if shards.is_empty() {
            // Until then the rows are on the coordinator, and a worker has empty tables of the same names.
            let is_worker = self.read_one(sql!("SELECT groupid <> 0 FROM pg_dist_local_group"), ())?;
            return if is_worker == Some(true) { Err(not_prepared()) } else { Ok(None) };
        }
        if !has_secret {
            return Err(not_prepared());
        }
        let secret = self.read_one(sql!("SELECT secret FROM loyalty._cluster_secret"), ())?;
        Ok(Some(Layout { shards, secret: secret.ok_or_else(not_prepared)?, lock_function }))
    }

    /// The tables of a shard that is on this node.
    pub(super) fn open_shard(&self, shard: &Shard) -> Result<Rc<LocalShard>> {
        if let Some(local) = shard.local.get() {
            return Ok(Rc::clone(local));
        }
        let query = sql!(
            "SELECT c.oid, (SELECT to_regclass(format('loyalty.%I', c.relname || '_' || s.shardid))
                            FROM pg_dist_shard s WHERE s.logicalrelid = c.oid AND s.shardminvalue = $1::int::text)
             FROM pg_extension e JOIN pg_class c ON c.oid = ANY (e.extconfig)
             WHERE e.extname = 'loyalty' AND c.relkind = 'r'"
        );
        let pairs: Vec<(Oid, Option<Oid>)> =
            self.with_latest_snapshot(|| self.read(query, (*shard.hashes.start(),)))?;
        let tables = foldhash::HashMap::from_iter(pairs);
        let placement =
            PROGRAMS_TABLE.get().and_then(|table| *tables.get(&table)?).ok_or_else(not_prepared)?;
        let local = LocalShard {
            id: shard.id,
            hashes: shard.hashes.clone(),
            placement,
            tables,
            first_program: OnceCell::new(),
            known_programs: RefCell::default(),
        };
        Ok(Rc::clone(shard.local.get_or_init(|| Rc::new(local))))
    }
}
