//! Many clients at once. They are pgbench's, since heavier ones would take the processor from the server.

use std::io::Write;
use std::process::Stdio;
use std::time::Duration;

use loyalty_tests::TestDb;

use crate::report::Figure;

pub const CLIENTS: usize = 16;

/// How often a second the clients together run `script`, in which the variable `made` starts at 0.
pub fn rate(db: &TestDb, script: &str) -> Figure {
    let mut pgbench = db.command("pgbench");
    pgbench.args([
        "--no-vacuum",
        "--protocol=prepared",
        "--time=3",
        "--progress=1",
        "--define=made=0",
        "--file=-",
    ]);
    pgbench
        .arg(format!("--client={CLIENTS}"))
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::piped());
    let mut running = pgbench.spawn().expect("pgbench starts");
    running
        .stdin
        .take()
        .expect("it is piped")
        .write_all(script.as_bytes())
        .expect("pgbench reads its script");
    let output = running.wait_with_output().expect("pgbench ends");
    let progress = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "pgbench failed: {progress}");

    // "progress: 2.0 s, 1500.0 tps, ...". The first second is the connections' warming up.
    let rate = |line: &str| line.split(", ").nth(1)?.strip_suffix(" tps")?.parse::<f64>().ok();
    let rates: Vec<f64> = progress.lines().filter_map(rate).skip(1).collect();
    assert!(!rates.is_empty(), "pgbench gave no rate: {progress}");
    Figure::rate(rates.iter().sum::<f64>() as usize, Duration::from_secs(rates.len() as u64))
}
