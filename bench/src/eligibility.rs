//! `population` against a hand-written query, and `is_eligible` against a hand-written PL/pgSQL function.

use loyalty_tests::TestDb;

use crate::measure::{in_turn, peak_memory, time};
use crate::report::{Figure, Report, Target};
use crate::server::settle;
use crate::workload::with_baseline;

const SUBJECTS: usize = 1_000_000;
const CALLS: usize = 10_000;

/// A rule, and the same as an expert would write it: no age is worked out, and a set is read in one pass.
struct Case {
    binding: &'static str,
    about: &'static str,
    rule: &'static str,
    join: &'static str,
    /// What `ACTIVE_ADULT` lacks, for all subjects and for one.
    and_for_all: &'static str,
    and_for_one: &'static str,
}

const WITH_COLLECTION: Case = Case {
    binding: "adult_us",
    about: "two columns and a collection",
    rule: "age(born_on) >= 18 AND status = 'active' AND EXISTS (SELECT FROM addresses WHERE country = 'US')",
    join: "LEFT JOIN (SELECT DISTINCT contact_id FROM crm.addresses WHERE country = 'US') us
         ON us.contact_id = c.id",
    and_for_all: "AND us.contact_id IS NOT NULL",
    and_for_one: "AND EXISTS (SELECT FROM crm.addresses a WHERE a.contact_id = c.id AND a.country = 'US')",
};

/// The least work to hide the extension's own cost behind.
const COLUMNS_ONLY: Case = Case {
    binding: "adult",
    about: "two columns",
    rule: "age(born_on) >= 18 AND status = 'active'",
    join: "",
    and_for_all: "",
    and_for_one: "",
};

const ACTIVE_ADULT: &str = "c.born_on <= (current_date - interval '18 years')::date AND c.status = 'active'";

impl Case {
    fn define(&self, db: &TestDb) {
        let Self { binding, rule, and_for_one, .. } = self;
        db.run(&format!(
            "SELECT loyalty.define_eligibility('{binding}', 'contact', $${rule}$$);
             SELECT loyalty.bind_eligibility('{binding}', '{binding}');
             CREATE FUNCTION baseline.{binding}(subject text) RETURNS boolean LANGUAGE plpgsql AS $$
             DECLARE
                 eligible boolean;
             BEGIN
                 SELECT {ACTIVE_ADULT} {and_for_one} INTO eligible
                 FROM crm.contacts c WHERE c.id = subject::bigint;
                 RETURN eligible IS TRUE;
             END $$"
        ));
    }

    /// Ours, and the hand-written one.
    fn queries(&self) -> [String; 2] {
        let Self { binding, join, and_for_all, .. } = self;
        let by_hand = format!(
            "SELECT c.id AS subject, CASE {ACTIVE_ADULT} {and_for_all}
                 WHEN true THEN 'eligible' WHEN false THEN 'ineligible' ELSE 'indeterminate' END AS state
             FROM crm.contacts c {join}"
        );
        [format!("SELECT subject, state FROM loyalty.population('{binding}')"), by_hand]
    }
}

pub fn run(report: &mut Report) {
    let db = contacts();
    for case in [&WITH_COLLECTION, &COLUMNS_ONLY] {
        case.define(&db);
        population(report, &db, case);
        single_calls(report, &db, case);
    }
    memory(report, &db);
}

/// One and a half addresses each, with NULLs in every column that the rule reads.
fn contacts() -> TestDb {
    let db = with_baseline();
    db.run(&format!(
        "CREATE SCHEMA crm;
         CREATE TABLE crm.contacts AS
         SELECT id::bigint, 'contact' || id || '@example.com' AS email,
                CASE WHEN id % 50 > 0 THEN current_date - (id * 7919::bigint % 29000)::int END AS born_on,
                CASE WHEN id % 97 = 0 THEN NULL WHEN id % 5 = 0 THEN 'closed' ELSE 'active' END AS status
         FROM generate_series(1, {SUBJECTS}) id;
         CREATE TABLE crm.addresses AS
         SELECT id AS contact_id,
                (ARRAY['US', 'CA', 'FR', 'US', 'DE', 'GB', NULL])[1 + (id + n) % 7] AS country
         FROM crm.contacts, generate_series(1, (id % 4)::int) n;
         ALTER TABLE crm.contacts ADD PRIMARY KEY (id);
         CREATE INDEX ON crm.addresses (contact_id);
         GRANT USAGE ON SCHEMA crm, baseline TO loyalty_reader, loyalty_app;
         GRANT SELECT ON ALL TABLES IN SCHEMA crm TO loyalty_reader, loyalty_app;
         SELECT loyalty.define_subject('contact', 'crm.contacts',
             '{{\"collections\": {{\"addresses\":
                 {{\"source\": \"crm.addresses\", \"key\": \"contact_id\"}}}}}}');
         SET TimeZone = UTC"
    ));
    settle(&db);
    db
}

/// Reads every row of `query`.
fn tally(query: &str) -> String {
    format!("SELECT count(subject), sum(octet_length(state)) FROM ({query}) everyone")
}

fn population(report: &mut Report, db: &TestDb, case: &Case) {
    let [ours, by_hand] = case.queries();
    let agreeing = db.text(&format!(
        "SELECT count(*), count(DISTINCT ours.state) FROM ({ours}) ours
         JOIN ({by_hand}) theirs ON theirs.subject = ours.subject::bigint AND theirs.state = ours.state"
    ));
    assert_eq!(agreeing, format!("{SUBJECTS}|3"), "subjects whose states agree | states found");

    let [ours, theirs] = in_turn(7, [ours, by_hand], |query, _| time(db, &tally(query)));
    let work = format!("`population` of 1,000,000 subjects, {}, against a hand-written query", case.about);
    report.ratio(&work, ours, theirs, Target::AtMost(2.0));
}

/// The ids of `count` subjects, scattered over the table, as a FROM item.
fn subjects(count: usize, round: usize) -> String {
    format!(
        "(SELECT (1 + (n * 7919::bigint + {round}) % {SUBJECTS})::text
         FROM generate_series(1, {count}) n) s (id)"
    )
}

fn single_calls(report: &mut Report, db: &TestDb, case: &Case) {
    // An ordinary role, whose rights take longer to check than a superuser's, in a zone that is not the
    // program's.
    let conn = db.connect_as(&["loyalty_app", "loyalty_report"]);
    conn.run("SET TimeZone = 'Atlantic/Reykjavik'");
    let Case { binding, about, .. } = case;
    let (ours, by_hand) =
        (format!("loyalty.is_eligible('{binding}', id)"), format!("baseline.{binding}(id)"));
    let differing =
        conn.int(&format!("SELECT count(*) FROM {} WHERE {ours} <> {by_hand}", subjects(CALLS, 0)));
    assert_eq!(differing, 0, "answers that differ from the hand-written function's");

    let recorded = format!("(loyalty.evaluate('{binding}', id)).eligible");
    let [ours, recorded, theirs] = in_turn(7, [ours, recorded, by_hand], |condition, round| {
        time(&conn, &format!("SELECT count(*) FROM {} WHERE {condition}", subjects(CALLS, round))).per(CALLS)
    });
    let work = format!("`is_eligible`, {about}, against a hand-written PL/pgSQL function");
    report.ratio(&work, ours, theirs, Target::AtMost(3.0));
    report.ratio("`evaluate`, which also records, against that function", recorded, theirs, Target::None);
}

fn memory(report: &mut Report, db: &TestDb) {
    let peak = |sql: String| {
        let conn = db.connect();
        conn.run("SET work_mem = '4MB'; SET jit = off");
        peak_memory(&conn, || drop(conn.text(&sql)))
    };
    // The rows alone would take about 90 MB.
    let [population, _] = WITH_COLLECTION.queries();
    let work = "a backend's memory for a `population` of 1,000,000, with 4 MB of `work_mem`";
    report.figure(work, peak(tally(&population)), Some(Figure::bytes(32_000_000)));

    let [many, few] = [300_000, 3_000].map(|calls| {
        peak(format!(
            "SELECT count(loyalty.is_eligible('adult', id::text)) FROM crm.contacts WHERE id <= {calls}"
        ))
    });
    let work = "a backend's memory for 300,000 calls of `is_eligible` in one statement, against 3,000";
    report.ratio(work, many, few, Target::AtMost(1.5));
}
