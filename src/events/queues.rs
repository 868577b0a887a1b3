//! The setting `queues`, with what this backend has learned about them. Both last as long as the program's token.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::rc::Rc;

use serde::Deserialize;

use super::head::Head;
use super::kind::EventKind;
use crate::document::{Id, Json, decode};
use crate::error::{Error, Result};
use crate::pg::Oid;
use crate::program::{Program, Section};

const MAX_QUEUES: usize = 10;
const MAX_KINDS: usize = 100;

pub struct Queues {
    queues: Vec<Queue>,
    /// The id of the last event that this backend wrote for the program.
    pub(super) last_id: Cell<Option<i64>>,
    /// The program's place in a cluster when this backend learned `last_id` and the heads.
    placement: Cell<Option<Oid>>,
}

pub(super) struct Queue {
    name: String,
    kinds: Vec<EventKind>,
    pub head: Cell<Option<Head>>,
}

#[derive(Deserialize)]
struct WrittenSettings<'a> {
    #[serde(default, borrow)]
    queues: BTreeMap<&'a str, Vec<EventKind>>,
}

impl Section for Queues {
    fn read(settings: Json) -> Result<Self> {
        let WrittenSettings { queues } = decode(settings, "settings")?;
        if queues.len() > MAX_QUEUES {
            let count = queues.len();
            return Err(Error::too_large(format!(
                "settings queues has {count} queues, more than {MAX_QUEUES}"
            )));
        }
        let queues =
            queues.into_iter().map(|(name, kinds)| Queue::new(name, kinds)).collect::<Result<_>>()?;
        Ok(Self { queues, last_id: Cell::new(None), placement: Cell::new(None) })
    }
}

impl Queues {
    pub const KEYS: [&str; 1] = ["queues"];

    /// Today's queues, even for a call that works under an order's earlier settings.
    pub(super) fn of(program: &Program) -> Result<Rc<Self>> {
        let (queues, placement) = (program.as_of_today().section::<Self>()?, program.db.placement());
        // The program has drawn ids from another node's sequence meanwhile.
        if queues.placement.replace(placement) != placement {
            queues.last_id.set(None);
            queues.queues.iter().for_each(|queue| queue.head.set(None));
        }
        Ok(queues)
    }

    pub(super) fn named(&self, name: &str) -> Option<&Queue> {
        self.queues.iter().find(|queue| queue.name == name)
    }

    pub(super) fn names(&self) -> Vec<&str> {
        self.queues.iter().map(|queue| queue.name.as_str()).collect()
    }

    pub(super) fn wanting(&self, kind: EventKind) -> impl Iterator<Item = &str> {
        self.queues.iter().filter(move |queue| queue.kinds.contains(&kind)).map(|queue| queue.name.as_str())
    }
}

impl Queue {
    fn new(name: &str, kinds: Vec<EventKind>) -> Result<Self> {
        let name = Id::new(name).map_err(|error| error.at("settings queues: a queue's name"))?;
        if kinds.len() > MAX_KINDS {
            let count = kinds.len();
            return Err(Error::too_large(format!(
                "settings queues: queue {name} lists {count} kinds, more than {MAX_KINDS}"
            )));
        }
        Ok(Self { name: name.as_ref().to_owned(), kinds, head: Cell::new(None) })
    }
}
