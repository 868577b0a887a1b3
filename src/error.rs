//! The errors that callers see. There is one constructor for each SQLSTATE that the manual lists.

use std::fmt::{self, Display};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// An error for the caller. The report is boxed, so that a `Result` stays small on the paths that succeed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(Box<Report>);

/// The fields of the error that PostgreSQL will raise.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Report {
    pub sqlstate: &'static str,
    pub message: String,
    pub detail: Option<String>,
    pub hint: Option<String>,
}

impl Error {
    #[cold]
    fn new(sqlstate: &'static str, message: impl Display) -> Self {
        Self(Box::new(Report { sqlstate, message: message.to_string(), detail: None, hint: None }))
    }

    /// An argument is malformed or out of range.
    pub fn invalid(message: impl Display) -> Self {
        Self::new("22023", message)
    }

    /// A required argument is NULL.
    pub fn null(message: impl Display) -> Self {
        Self::new("22004", message)
    }

    /// A sum does not fit in a `bigint`.
    pub fn overflow(message: impl Display) -> Self {
        Self::new("22003", message)
    }

    /// The input passes one of the documented limits.
    pub fn too_large(message: impl Display) -> Self {
        Self::new("54000", message)
    }

    /// The caller named something that does not exist.
    pub fn not_found(message: impl Display) -> Self {
        Self::new("42704", message)
    }

    /// An id, key, name or code is already taken.
    pub fn conflict(message: impl Display) -> Self {
        Self::new("23505", message)
    }

    /// The caller lacks a role or a right.
    pub fn forbidden(message: impl Display) -> Self {
        Self::new("42501", message)
    }

    /// The request is valid but cannot be granted. Applications match on `reason`, which starts the DETAIL.
    pub fn refused(reason: impl Display, message: impl Display) -> Self {
        Self::new("23514", message).detail(reason)
    }

    /// Something that the call needs is suspended or not configured. Applications match on `reason`, which starts
    /// the DETAIL.
    pub fn not_ready(reason: impl Display, message: impl Display) -> Self {
        Self::new("55000", message).detail(reason)
    }

    /// The transaction met a change that it cannot follow, and will succeed if it is run again.
    pub fn must_retry(message: impl Display) -> Self {
        Self::new("40001", message)
    }

    /// The call cannot be made from this place in a cluster.
    pub fn unsupported(message: impl Display) -> Self {
        Self::new("0A000", message)
    }

    /// Another node of the cluster did not answer.
    pub fn unreachable(message: impl Display) -> Self {
        Self::new("08006", message)
    }

    /// The extension itself is at fault: no input should cause this error.
    pub fn bug(message: impl Display) -> Self {
        Self::new("XX000", message).hint("This is a bug in the loyalty extension.")
    }

    /// Stored rows contradict each other.
    pub fn damaged(message: impl Display) -> Self {
        Self::bug(message).hint("loyalty.verify() lists the damage.")
    }

    /// Whether the DETAIL is this reason and no more.
    pub fn has_reason(&self, reason: &str) -> bool {
        self.0.detail.as_deref() == Some(reason)
    }

    /// Sets the DETAIL. If the DETAIL already holds a reason, the text is added after the reason.
    pub fn detail(mut self, detail: impl Display) -> Self {
        self.0.detail = Some(match self.0.detail.take() {
            Some(reason) => format!("{reason}: {detail}"),
            None => detail.to_string(),
        });
        self
    }

    pub fn hint(mut self, hint: impl Display) -> Self {
        self.0.hint = Some(hint.to_string());
        self
    }

    /// Puts the place before the message: "must not be NULL" becomes "member must not be NULL".
    pub fn at(mut self, place: impl Display) -> Self {
        self.0.message = format!("{place} {}", self.0.message);
        self
    }

    pub fn report(&self) -> &Report {
        &self.0
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

impl std::error::Error for Error {}

/// Formats a user's text for a message: in quotes, on one line, and cut short if it is long.
pub fn quoted(text: &str) -> String {
    const SHOWN_BYTES: usize = 200;
    let (shown, rest) = text.split_at(text.floor_char_boundary(SHOWN_BYTES));
    format!("{shown:?}{}", if rest.is_empty() { "" } else { "..." })
}
