//! An error as a client sees it.

use std::fmt;

/// PostgreSQL's `connection_failure`, which stands for any error that did not come from the server.
const CONNECTION_FAILURE: &str = "08006";

/// `detail` and `hint` are empty when the error has none.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SqlError {
    pub code: String,
    pub message: String,
    pub detail: String,
    pub hint: String,
}

impl SqlError {
    /// Asserts the SQLSTATE, and that the message, the detail or the hint contains `words`.
    #[track_caller]
    pub fn assert(&self, code: &str, words: &str) -> &Self {
        let has_words = [&self.message, &self.detail, &self.hint].iter().any(|text| text.contains(words));
        assert!(self.code == code && has_words, "expected {code} with {words:?}, found {self}");
        self
    }

    pub fn is_serialization_failure(&self) -> bool {
        self.code == "40001"
    }

    pub fn is_connection_failure(&self) -> bool {
        self.code == CONNECTION_FAILURE
    }
}

impl From<postgres::Error> for SqlError {
    fn from(error: postgres::Error) -> Self {
        match error.as_db_error() {
            Some(error) => Self {
                code: error.code().code().to_owned(),
                message: error.message().to_owned(),
                detail: error.detail().unwrap_or_default().to_owned(),
                hint: error.hint().unwrap_or_default().to_owned(),
            },
            None => {
                Self { code: CONNECTION_FAILURE.to_owned(), message: format!("{error:?}"), ..Self::default() }
            }
        }
    }
}

impl fmt::Display for SqlError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.code, self.message)?;
        for (label, text) in [("DETAIL", &self.detail), ("HINT", &self.hint)] {
            if !text.is_empty() {
                write!(f, "\n{label}: {text}")?;
            }
        }
        Ok(())
    }
}
