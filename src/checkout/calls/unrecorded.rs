//! Finds the movement of one refund that 0.1.0 made. Each follows from all the order's refunds before it.

use std::cell::RefCell;
use std::num::NonZeroUsize;
use std::rc::Rc;

use foldhash::HashMap;
use lru::LruCache;

use super::history::each_derived;
use super::look_up;
use crate::checkout::movement::Movement;
use crate::checkout::movement::breakdown::Breakdown;
use crate::checkout::store::orders;
use crate::document::Id;
use crate::error::Result;
use crate::pg::{SnapshotStamp, TransactionPoint};
use crate::program::Program;

const CACHED_ORDERS: NonZeroUsize = NonZeroUsize::new(64).unwrap();
/// An order with fewer refunds is quick to work out again, and would only push longer orders out of the cache.
const MIN_CACHED_REFUNDS: usize = 8;

/// The movements of all of one order's refunds, by key.
struct DerivedMovements {
    movements: HashMap<String, Rc<Movement<'static>>>,
    point: TransactionPoint,
    snapshot: SnapshotStamp,
}

/// A program's name and an order's id.
type OrderKey = (Rc<str>, String);

thread_local! {
    /// A view asks for an order's refunds one by one. Working them all out for each would take quadratic time.
    static DERIVED: RefCell<LruCache<OrderKey, DerivedMovements>> = RefCell::new(LruCache::new(CACHED_ORDERS));
}

/// `None` if the movement has been stored since. The movement does not repeat its `key`.
pub fn movement(program: &Program, order_id: &Id, key: &str) -> Result<Option<Rc<Movement<'static>>>> {
    let (order_key, snapshot) =
        ((program.shared_name(), order_id.as_ref().to_owned()), program.db.snapshot_stamp());
    let cached = DERIVED.with_borrow_mut(|cache| {
        let derived = cache.get(&order_key)?;
        let sees_the_same = derived.snapshot == snapshot && derived.point.is_still_valid();
        sees_the_same.then(|| derived.movements.get(key).cloned())
    });
    if let Some(found) = cached {
        return Ok(found);
    }
    let movements = derive_all(program, order_id)?;
    let found = movements.get(key).cloned();
    if movements.len() >= MIN_CACHED_REFUNDS {
        let derived = DerivedMovements { movements, point: TransactionPoint::now(), snapshot };
        DERIVED.with_borrow_mut(|cache| cache.put(order_key, derived));
    }
    Ok(found)
}

fn derive_all(program: &Program, order_id: &Id) -> Result<HashMap<String, Rc<Movement<'static>>>> {
    let order = orders::require(program, order_id)?;
    let cart = order.cart()?;
    let placed = Breakdown::of_priced(&cart, &look_up::latest_result(program, order_id, &order, &cart)?);
    let mut movements = HashMap::default();
    each_derived(
        program,
        order_id,
        &order,
        &placed,
        |Movement { sequence, kind, key, occurred_at, amounts }| {
            if let Some(key) = key {
                movements.insert(
                    key.to_owned(),
                    Rc::new(Movement { sequence, kind, key: None, occurred_at, amounts }),
                );
            }
            Ok(())
        },
    )?;
    Ok(movements)
}
