//! An SQL expression as it was written, free of PostgreSQL's pointers. No name in it has been looked up.

#[derive(Clone)]
pub struct Syntax {
    /// A byte offset in the text.
    pub at: usize,
    pub form: Form,
}

#[derive(Clone)]
pub enum Form {
    Null,
    Boolean(bool),
    Number(String),
    Text(String),
    /// `a` or `a.b`.
    Name(Vec<String>),
    Star,
    Array(Vec<Syntax>),
    /// `DATE '2026-01-01'` or `x::date`, with the catalog's name for the type.
    Cast(Box<Syntax>, String),
    And(Vec<Syntax>),
    Or(Vec<Syntax>),
    Not(Box<Syntax>),
    /// Named as SQL spells it: `+`, `NOT IN`, `IS NULL`, `= ANY`. The items of a list are operands.
    Operator(String, Vec<Syntax>),
    Call(String, Vec<Syntax>),
    Exists(Box<Select>),
    Scalar(Box<Select>),
    /// Anything else, in words for an error message.
    Other(&'static str),
    /// Stands for whatever lay below the greatest height that was asked for.
    TooDeep,
}

/// `SELECT outputs FROM table alias WHERE filter`, and nothing more.
#[derive(Clone)]
pub struct Select {
    pub outputs: Vec<Syntax>,
    /// The parts of its name.
    pub table: Vec<String>,
    pub table_at: usize,
    pub alias: Option<String>,
    pub filter: Option<Syntax>,
}

/// `at` is a byte offset in the text.
pub enum SyntaxError {
    Invalid { at: usize, message: String },
    TooDeep { at: usize },
}
