//! The server that every side of every comparison runs on.

use std::fs;
use std::thread::available_parallelism;

use loyalty_tests::{Conn, TestDb};

/// Commits are durable, as in production. Vacuum and checkpoints run between rounds, not inside one.
const SETTINGS: [(&str, &str); 5] = [
    ("fsync", "on"),
    ("synchronous_commit", "on"),
    ("autovacuum", "off"),
    ("max_wal_size", "8GB"),
    ("checkpoint_timeout", "1h"),
];

pub fn configure() {
    let db = TestDb::without_extension("");
    for (name, value) in SETTINGS {
        db.run(&format!("ALTER SYSTEM SET {name} = '{value}'"));
    }
    db.run("SELECT pg_reload_conf()");
}

/// The hardware, the server's version and its settings, as the server itself reports them.
pub fn describe() -> String {
    let db = TestDb::without_extension("");
    let settings: Vec<String> = SETTINGS
        .iter()
        .map(|(name, _)| *name)
        .chain(["shared_buffers", "work_mem"])
        .map(|name| format!("`{name} = {}`", db.text(&format!("SHOW {name}"))))
        .collect();
    format!(
        "PostgreSQL {} on {} cores of {}, with {} GB of memory.\n\
         Settings: {}.\n\
         The sides of a row take turns on that server, and each figure is the median of its rounds.",
        db.text("SHOW server_version"),
        available_parallelism().map_or(1, usize::from),
        proc_field("/proc/cpuinfo", "model name").unwrap_or_else(|| std::env::consts::ARCH.to_owned()),
        proc_bytes("/proc/meminfo", "MemTotal") / 1_000_000_000,
        settings.join(", "),
    )
}

/// Clears what earlier work left behind, so that the next round does not pay for it.
pub fn settle(conn: &Conn) {
    conn.run("VACUUM ANALYZE");
    conn.run("CHECKPOINT");
}

/// A size that one of Linux's `/proc` files gives in kB.
pub fn proc_bytes(path: &str, field: &str) -> u64 {
    let kilobytes = proc_field(path, field).and_then(|text| text.strip_suffix(" kB")?.parse::<u64>().ok());
    kilobytes.unwrap_or_else(|| panic!("{path} has no {field}")) * 1024
}

fn proc_field(path: &str, field: &str) -> Option<String> {
    let text = fs::read_to_string(path).ok()?;
    let (_, value) =
        text.lines().filter_map(|line| line.split_once(':')).find(|(name, _)| name.trim() == field)?;
    Some(value.trim().to_owned())
}
