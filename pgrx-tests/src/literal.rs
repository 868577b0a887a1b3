//! Values as SQL literals.

use std::fmt::Display;

/// `it's` becomes `'it''s'`.
pub fn quote(text: impl Display) -> String {
    format!("'{}'", text.to_string().replace('\'', "''"))
}

/// A `json!` value, or JSON text, as a `jsonb` literal.
pub fn jsonb(document: impl Display) -> String {
    format!("{}::jsonb", quote(document))
}
