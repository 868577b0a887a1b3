//! What the views call.

use crate::error::Result;
use crate::pg::{Db, export};
use crate::time::Timestamp;

export!(now);

/// Views read the clock here because, until the library loads, anyone can set `loyalty.now`.
fn now(db: &Db) -> Result<Timestamp> {
    db.now()
}
