//! Many clients at once. They are pgbench's, since heavier ones would take the processor from the server.

use std::io::Write;
use std::process::Stdio;
use std::time::Duration;
use std::{env, fs};

use loyalty_tests::{TestDb, unique_name};

use crate::report::Figure;

pub const CLIENTS: usize = 16;

/// How often a second the clients together run `script`, in which the variable `made` starts at 0.
pub fn rate(db: &TestDb, script: &str) -> Figure {
    let progress = run(db, script, &["--time=3", "--progress=1"]);
    // "progress: 2.0 s, 1500.0 tps, ...". The first second is the connections' warming up.
    let rate = |line: &str| line.split(", ").nth(1)?.strip_suffix(" tps")?.parse::<f64>().ok();
    let rates: Vec<f64> = progress.lines().filter_map(rate).skip(1).collect();
    assert!(!rates.is_empty(), "pgbench gave no rate: {progress}");
    Figure::rate(rates.iter().sum::<f64>() as usize, Duration::from_secs(rates.len() as u64))
}

/// How long each run of `script` took, shortest first. The first two seconds are the connections' warming up.
pub fn latencies(db: &TestDb, script: &str) -> Vec<Duration> {
    const WARM_UP: Duration = Duration::from_secs(2);
    let folder = env::temp_dir().join(unique_name("latencies"));
    fs::create_dir(&folder).expect("the folder is new");
    run(db, script, &["--time=7", "--log", &format!("--log-prefix={}/log", folder.display())]);
    let file =
        fs::read_dir(&folder).expect("the folder exists").flatten().next().expect("pgbench writes a log");
    let log = fs::read_to_string(file.path()).expect("the log is text");
    fs::remove_dir_all(&folder).expect("the folder can be removed");

    // A line has the client, the run, its microseconds, the script, and the seconds and microseconds at its end.
    let start_and_latency = |line: &str| {
        let fields =
            Vec::from_iter(line.split(' ').map(|field| field.parse::<u64>().expect("a run succeeds")));
        let latency = Duration::from_micros(fields[2]);
        (Duration::from_secs(fields[4]) + Duration::from_micros(fields[5]) - latency, latency)
    };
    let runs = Vec::from_iter(log.lines().map(start_and_latency));
    let warm_from = runs.first().expect("the clients ran").0 + WARM_UP;
    let mut latencies = Vec::from_iter(runs.iter().filter(|(start, _)| *start >= warm_from).map(|run| run.1));
    latencies.sort();
    latencies
}

/// Gives what pgbench printed of its progress.
fn run(db: &TestDb, script: &str, options: &[&str]) -> String {
    let mut pgbench = db.command("pgbench");
    pgbench.args(["--no-vacuum", "--protocol=prepared", "--define=made=0", "--file=-"]).args(options);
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
    let progress = String::from_utf8_lossy(&output.stderr).into_owned();
    assert!(output.status.success(), "pgbench failed: {progress}");
    progress
}
