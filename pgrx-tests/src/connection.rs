//! One connection, with short ways to run SQL and read its result as psql would show it.

use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use postgres::{Client, Config, NoTls, SimpleQueryMessage};
use serde_json::Value;

use crate::{SqlError, quote};

pub(crate) const PORT: u16 = 5432;

/// `sql` may hold several statements. They run in one transaction, unless they say otherwise, and the
/// result is that of the last one that returns rows. Values are text: `t`, `{1,2}`, and `NULL` for a NULL.
pub struct Conn {
    client: Mutex<Client>,
    notices: Arc<Mutex<Vec<String>>>,
    pid: i64,
}

impl Conn {
    /// Connects to the server or pooler whose socket is in `socket_folder`.
    pub fn open(socket_folder: &Path, database: &str, user: &str) -> Result<Self, SqlError> {
        let notices = Arc::new(Mutex::new(Vec::new()));
        let received = Arc::clone(&notices);
        let client = Config::new()
            .host_path(socket_folder)
            .port(PORT)
            .dbname(database)
            .user(user)
            .notice_callback(move |notice| lock(&received).push(notice.message().to_owned()))
            .connect(NoTls)?;
        let mut conn = Self { client: Mutex::new(client), notices, pid: 0 };
        conn.pid = conn.try_text("SELECT pg_backend_pid()")?.parse().expect("a process id is a number");
        Ok(conn)
    }

    /// The backend's process id.
    pub fn pid(&self) -> i64 {
        self.pid
    }

    /// The driver's own client, for parameters, prepared statements and COPY.
    pub fn client(&self) -> MutexGuard<'_, Client> {
        lock(&self.client)
    }

    /// The notices and warnings received since the last call.
    pub fn take_notices(&self) -> Vec<String> {
        std::mem::take(&mut lock(&self.notices))
    }

    /// Pins the extension's clock for this connection, which must be a superuser's.
    #[track_caller]
    pub fn set_now(&self, instant: &str) {
        self.run(&format!("SET loyalty.now = {}", quote(instant)));
    }

    pub fn try_run(&self, sql: &str) -> Result<(), SqlError> {
        Ok(self.client().batch_execute(sql)?)
    }

    /// Each row, its columns joined by `|`.
    pub fn try_rows(&self, sql: &str) -> Result<Vec<String>, SqlError> {
        let mut rows = Vec::new();
        for message in self.client().simple_query(sql)? {
            match message {
                SimpleQueryMessage::RowDescription(_) => rows.clear(),
                SimpleQueryMessage::Row(row) => {
                    let columns: Vec<_> = (0..row.len()).map(|i| row.get(i).unwrap_or("NULL")).collect();
                    rows.push(columns.join("|"));
                }
                _ => {}
            }
        }
        Ok(rows)
    }

    /// The only row, its columns joined by `|`.
    #[track_caller]
    pub fn try_text(&self, sql: &str) -> Result<String, SqlError> {
        let mut rows = self.try_rows(sql)?;
        assert!(rows.len() == 1, "expected one row, found {rows:?}\nfrom: {}", shorten(sql));
        Ok(rows.remove(0))
    }

    #[track_caller]
    pub fn run(&self, sql: &str) {
        succeeded(sql, self.try_run(sql));
    }

    #[track_caller]
    pub fn rows(&self, sql: &str) -> Vec<String> {
        succeeded(sql, self.try_rows(sql))
    }

    #[track_caller]
    pub fn text(&self, sql: &str) -> String {
        succeeded(sql, self.try_text(sql))
    }

    #[track_caller]
    pub fn int(&self, sql: &str) -> i64 {
        let text = self.text(sql);
        let Ok(number) = text.parse() else { mismatch("an integer", &text, sql) };
        number
    }

    #[track_caller]
    pub fn bool(&self, sql: &str) -> bool {
        match self.text(sql).as_str() {
            "t" => true,
            "f" => false,
            other => mismatch("a boolean", other, sql),
        }
    }

    /// One `json` or `jsonb` value.
    #[track_caller]
    pub fn json(&self, sql: &str) -> Value {
        let text = self.text(sql);
        let Ok(value) = serde_json::from_str(&text) else { mismatch("JSON", &text, sql) };
        value
    }

    /// The only row of one SELECT, as a JSON object with a key for each column.
    #[track_caller]
    pub fn record(&self, select: &str) -> Value {
        self.json(&format!("SELECT to_jsonb(the_row) FROM ({select}) the_row"))
    }

    /// The error that `sql` must raise.
    #[track_caller]
    pub fn error(&self, sql: &str) -> SqlError {
        match self.try_rows(sql) {
            Ok(rows) => mismatch("an error", &format!("{rows:?}"), sql),
            Err(error) => error,
        }
    }
}

/// A failed assertion on another thread leaves a connection as usable as it was.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[track_caller]
fn succeeded<T>(sql: &str, result: Result<T, SqlError>) -> T {
    match result {
        Ok(value) => value,
        Err(error) => panic!("{error}\nfrom: {}", shorten(sql)),
    }
}

#[track_caller]
fn mismatch(expected: &str, found: &str, sql: &str) -> ! {
    panic!("expected {expected}, found {}\nfrom: {}", shorten(found), shorten(sql))
}

fn shorten(text: &str) -> &str {
    &text[..text.floor_char_boundary(2000)]
}
