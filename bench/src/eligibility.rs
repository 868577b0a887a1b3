//! `population` against a hand-written query, and `is_eligible` against a hand-written PL/pgSQL function.

use loyalty_tests::{Conn, TestDb};

use crate::measure::{in_turn, peak_memory, time};
use crate::report::{Figure, Report, Target};
use crate::server::settle;
use crate::workload::with_baseline;

const SUBJECTS: usize = 1_000_000;
const CALLS: usize = 20_000;

const RULE: &str =
    "age(born_on) >= 18 AND status = 'active' AND EXISTS (SELECT FROM addresses WHERE country = 'US')";

/// As an expert would write it: no age is worked out, and the addresses are read in one pass.
const BY_HAND: &str = "
    SELECT c.id AS subject,
           CASE c.born_on <= (current_date - interval '18 years')::date AND c.status = 'active'
                AND us.contact_id IS NOT NULL
               WHEN true THEN 'eligible' WHEN false THEN 'ineligible' ELSE 'indeterminate' END AS state
    FROM crm.contacts c
    LEFT JOIN (SELECT DISTINCT contact_id FROM crm.addresses WHERE country = 'US') us ON us.contact_id = c.id";

const POPULATION: &str = "SELECT subject, state FROM loyalty.population('adult_us')";

const FUNCTION_BY_HAND: &str = "
    CREATE FUNCTION baseline.is_eligible(binding text, subject text) RETURNS boolean LANGUAGE plpgsql AS $$
    DECLARE
        eligible boolean;
    BEGIN
        SELECT c.born_on <= (current_date - interval '18 years')::date AND c.status = 'active'
               AND EXISTS (SELECT FROM crm.addresses a WHERE a.contact_id = c.id AND a.country = 'US')
        INTO eligible FROM crm.contacts c WHERE c.id = subject::bigint;
        RETURN eligible IS TRUE;
    END $$";

pub fn run(report: &mut Report) {
    let db = contacts();
    population(report, &db);
    single_calls(report, &db);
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
         SELECT id AS contact_id, (ARRAY['US', 'CA', 'FR', 'US', 'DE', 'GB', NULL])[1 + (id + n) % 7] AS country
         FROM crm.contacts, generate_series(1, (id % 4)::int) n;
         ALTER TABLE crm.contacts ADD PRIMARY KEY (id);
         CREATE INDEX ON crm.addresses (contact_id);
         GRANT USAGE ON SCHEMA crm TO loyalty_reader;
         GRANT SELECT ON ALL TABLES IN SCHEMA crm TO loyalty_reader;
         SELECT loyalty.define_subject('contact', 'crm.contacts',
             '{{\"collections\": {{\"addresses\": {{\"source\": \"crm.addresses\", \"key\": \"contact_id\"}}}}}}');
         SELECT loyalty.define_eligibility('adult_us', 'contact', $${RULE}$$);
         SELECT loyalty.bind_eligibility('adult_us', 'adult_us');
         SET TimeZone = UTC;
         {FUNCTION_BY_HAND}"
    ));
    settle(&db);
    db
}

/// Reads every row of `query`.
fn tally(query: &str) -> String {
    format!("SELECT count(subject), sum(octet_length(state)) FROM ({query}) everyone")
}

fn population(report: &mut Report, db: &TestDb) {
    let agreeing = db.text(&format!(
        "SELECT count(*), count(DISTINCT ours.state) FROM ({POPULATION}) ours
         JOIN ({BY_HAND}) theirs ON theirs.subject = ours.subject::bigint AND theirs.state = ours.state"
    ));
    assert_eq!(agreeing, format!("{SUBJECTS}|3"), "subjects whose states agree | states found");

    let both = |conn: &Conn| in_turn(7, [POPULATION, BY_HAND], |query, _| time(conn, &tally(query)));
    let [ours, theirs] = both(db);
    let work = "`population` of 1,000,000 subjects, against a hand-written query";
    report.ratio(work, ours, theirs, Target::AtMost(2.0));

    let parallel = db.connect();
    parallel.run("SET max_parallel_workers_per_gather = 2");
    let [ours, theirs] = both(&parallel);
    report.ratio("the same, with parallel workers allowed on both sides", ours, theirs, Target::None);

    // The rows alone would take about 90 MB.
    let conn = db.connect();
    conn.run("SET work_mem = '4MB'; SET jit = off");
    let peak = peak_memory(&conn, || drop(conn.text(&tally(POPULATION))));
    let work = "a backend's memory during that `population`, with 4 MB of `work_mem`";
    report.figure(work, peak, Some(Figure::bytes(32 << 20)));
}

fn single_calls(report: &mut Report, db: &TestDb) {
    // An ordinary role, whose rights take longer to check than a superuser's, in a zone that is not the program's.
    let role = db.create_role(&["loyalty_app", "loyalty_report"]);
    db.run(&format!(
        "GRANT USAGE ON SCHEMA crm, baseline TO {role}; GRANT SELECT ON ALL TABLES IN SCHEMA crm TO {role}"
    ));
    let conn = db.login(&role);
    conn.run("SET TimeZone = 'Atlantic/Reykjavik'");
    let subjects = |round: usize| {
        format!(
            "(SELECT (1 + (n * 7919 + {round}) % {SUBJECTS})::text FROM generate_series(1, {CALLS}) n) s (id)"
        )
    };
    let call = |schema: &str| format!("{schema}.is_eligible('adult_us', id)");
    let differing =
        format!("SELECT count(*) FROM {} WHERE {} <> {}", subjects(0), call("loyalty"), call("baseline"));
    assert_eq!(conn.int(&differing), 0, "answers that differ from the hand-written function's");

    let over_subjects = |condition: &str, round| {
        time(&conn, &format!("SELECT count(*) FROM {} WHERE {condition}", subjects(round))).per(CALLS)
    };
    let evaluate = "(loyalty.evaluate('adult_us', id)).eligible".to_owned();
    let [ours, recorded, theirs] =
        in_turn(11, [call("loyalty"), evaluate, call("baseline")], |condition, round| {
            over_subjects(condition, round)
        });
    let work = "`is_eligible`, against a hand-written PL/pgSQL function";
    report.ratio(work, ours, theirs, Target::AtMost(3.0));
    report.ratio("`evaluate`, which also records, against that function", recorded, theirs, Target::None);
}
