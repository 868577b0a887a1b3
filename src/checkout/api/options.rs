//! The `options` of the functions that have none yet.

use serde::Deserialize;

/// Refusing every key keeps all names free for later versions.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NoOptions {}
