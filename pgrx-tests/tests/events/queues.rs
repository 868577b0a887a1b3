//! The setting, the view, and what `health` and `verify` say of queues.

use loyalty_tests::shop::Shop;
use loyalty_tests::{Value, json, jsonb};

use crate::{cart_of, earn, shop, take_keys};

const QUEUES: &str = "SELECT queue, waiting, oldest_at FROM loyalty.queues ORDER BY 1";

#[test]
fn each_queue_gets_what_it_wants_under_one_id() {
    let db = shop();
    db.configure(
        json!({"queues": {"crm": ["order_placed", "points_changed"], "mail": ["order_placed"], "idle": []}}),
    );
    db.place("o", &cart_of("ann", 1000));
    assert_eq!(
        db.rows(QUEUES),
        ["crm|2|2027-03-10 12:00:00+00", "idle|0|NULL", "mail|1|2027-03-10 12:00:00+00"]
    );
    let take = |queue: &str| db.rows(&format!("SELECT event_id, kind FROM loyalty.take_events('{queue}')"));
    assert_eq!(take("crm"), ["1|order_placed", "2|points_changed"]);
    assert_eq!(take("mail"), ["1|order_placed"]);
    assert_eq!(db.rows(QUEUES), ["crm|0|NULL", "idle|0|NULL", "mail|0|NULL"]);
}

#[test]
fn a_program_without_queues_touches_nothing_of_them() {
    let db = shop();
    db.configure(json!({"queues": null}));
    db.run("BEGIN");
    db.place("o", &cart_of("ann", 100_000));
    db.call("cancel_order('o', 'k')");
    let locked =
        "SELECT count(*) FROM pg_locks WHERE pid = pg_backend_pid() AND relation::regclass::text ~ '_event'";
    assert_eq!(db.int(locked), 0);
}

#[test]
fn a_removed_queue_keeps_its_events_until_they_are_taken() {
    let db = shop();
    earn(&db, "ann", "before");
    db.configure(json!({"queues": null}));
    earn(&db, "ann", "after");
    assert_eq!(db.rows(QUEUES), ["crm|1|2027-03-10 12:00:00+00"]);
    assert_eq!(take_keys(&db, 10), ["before"]);
    assert_eq!(db.rows(QUEUES), [""; 0]);
    db.fails("take_events('crm')").assert("42704", "queue \"crm\" does not exist");
}

#[test]
fn bad_queues_and_arguments_are_refused() {
    let db = shop();
    let refusal =
        |queues: Value| db.fails(&format!("configure_program({})", jsonb(json!({"queues": queues}))));
    let so_many = |count| Value::from_iter((0..count).map(|n| (format!("q{n}"), json!([]))));
    refusal(json!({"crm": ["order_plaed"]})).assert("22023", "queues.crm[0]");
    refusal(json!(["crm"])).assert("22023", "queues");
    refusal(json!({"": []})).assert("22023", "a queue's name must be 1 to 200 bytes");
    refusal(json!({"crm": vec!["order_placed"; 101]})).assert("54000", "101 kinds");
    refusal(so_many(11)).assert("54000", "11 queues, more than 10");
    db.fails("take_events('crm', 0)").assert("22023", "max_events");
    db.configure(json!({"queues": so_many(10)}));
}

#[test]
fn a_program_shows_its_queues_only_to_its_roles() {
    let db = shop();
    let role = db.create_role(&["loyalty_app", "loyalty_report"]);
    let settings = json!({"roles": [role], "queues": {"crm": ["points_changed"]}});
    db.call(&format!("configure_program({}, 'outlet')", jsonb(settings)));
    db.call("earn_points('ann', 1, 'k', program => 'outlet')");

    let outsider = db.connect_as(&["loyalty_app", "loyalty_report"]);
    assert_eq!(outsider.rows("SELECT program, waiting FROM loyalty.queues"), ["default|0"]);
    assert_eq!(take_keys(&outsider, 10), [""; 0]);
    outsider.fails("take_events('crm', program => 'outlet')").assert("42501", "may not use");
    assert_eq!(
        db.login(&role).text("SELECT member FROM loyalty.take_events('crm', program => 'outlet')"),
        "ann"
    );
}

#[test]
fn health_names_each_queue_whose_oldest_event_has_waited_an_hour() {
    let db = shop();
    earn(&db, "ann", "first");
    db.configure(json!({"queues": {"mail": ["points_changed"]}}));
    let health = |now: &str| {
        db.set_now(now);
        db.rows("SELECT check_name, subject FROM loyalty.health() ORDER BY 2")
    };
    assert_eq!(health("2027-03-10 12:59:59Z"), [""; 0]);
    earn(&db, "ann", "second");
    assert_eq!(health("2027-03-10 13:00Z"), ["queue_backlog|crm"]);
    assert_eq!(health("2027-03-10 14:00Z"), ["queue_backlog|crm", "queue_backlog|mail"]);
    take_keys(&db, 1);
    assert_eq!(health("2027-03-10 14:00Z"), ["queue_backlog|mail"]);
}

#[test]
fn verify_finds_an_event_whose_entry_or_order_is_missing() {
    let db = shop();
    db.place("o", &cart_of("ann", 1000));
    db.assert_sound();
    db.run("UPDATE loyalty._events SET entry = entry + 1, order_id = order_id || '?'");
    assert_eq!(db.rows("SELECT check_name, subject FROM loyalty.verify()"), ["event|crm"; 2]);
}
