//! The worker that follows a queue.

use std::fs::File;

use loyalty_tests::shop::{Shop, With, cart};
use loyalty_tests::{TestDb, Value, json};

use crate::{as_application, transcript};

#[test]
fn events_are_sent_once_and_stay_when_sending_fails() {
    let db = TestDb::new();
    db.configure(json!({"queues": {"crm": ["order_placed", "points_changed"]}}));
    db.place("o", &cart(&[(1, 1000)]).with("member", "zoë"));
    db.run("SELECT loyalty.earn_points('zoë', 1, n::text) FROM generate_series(1, 150) n");
    let worker = |queue: &str| {
        let mut command = as_application(&db, "python3", "python/event_worker.py");
        command.args([queue, "--once"]);
        command
    };

    assert!(!worker("crm").stdout(File::create("/dev/full").unwrap()).output().unwrap().status.success());
    assert_eq!(db.int("SELECT waiting FROM loyalty.queues"), 151);

    let printed = transcript(worker("crm").output().unwrap());
    let lines = printed.strip_suffix("exit 0").unwrap().lines();
    let events = Vec::from_iter(lines.map(|line| line.parse::<Value>().unwrap()));
    assert!(events.iter().map(|event| event["event_id"].as_i64().unwrap()).eq(1..=151));
    assert_eq!(events[0]["data"], db.json("SELECT to_jsonb(o) FROM loyalty.orders o"));
    assert_eq!(transcript(worker("crm").output().unwrap()), "exit 0");
    assert_eq!(transcript(worker("cmr").output().unwrap()), "queue \"cmr\" does not exist\nexit 1");
}
