//! Populations of many subjects.

use loyalty_tests::TestDb;

use crate::shop::{Asking, Shop};

#[test]
fn a_population_that_spills_to_disk_or_uses_workers_is_whole() {
    let shop = Shop::new();
    shop.run("INSERT INTO crm.contacts (id, visits) SELECT n, n % 3 FROM generate_series(5, 20004) n");
    shop.run("ANALYZE crm.contacts");
    for setting in ["parallel_setup_cost", "parallel_tuple_cost", "min_parallel_table_scan_size"] {
        shop.run(&format!("ALTER DATABASE {} SET {setting} = 0", shop.name()));
    }
    let analyst = shop.connect();
    analyst.run("SET work_mem = '64kB'");
    let states = |binding| {
        analyst.rows(&format!(
            "SELECT state, count(DISTINCT subject), count(*)
             FROM loyalty.population('{binding}') GROUP BY 1 ORDER BY 1"
        ))
    };
    shop.rule("seen", "visits > 0");
    assert_eq!(states("seen"), ["eligible|13334|13334", "indeterminate|1|1", "ineligible|6668|6668"]);

    // Only the last subject overflows, once the others have been written.
    shop.run("UPDATE crm.contacts SET visits = 100 WHERE id = 20004");
    shop.rule("huge", "visits * 100000000000000000 > 0");
    assert_eq!(states("huge"), ["eligible|13334|13334", "indeterminate|2|2", "ineligible|6667|6667"]);
}

#[test]
fn a_population_that_cannot_spill_fails_at_once() {
    let shop = Shop::new();
    shop.run("INSERT INTO crm.contacts (id) SELECT generate_series(5, 20000)");
    shop.rule("gold", "tier = 'gold'");
    shop.run("SET work_mem = '64kB'; SET temp_file_limit = '100kB'; BEGIN; SAVEPOINT before");
    let scans = "SELECT seq_scan + idx_scan FROM pg_stat_xact_user_tables WHERE relname = 'contacts'";
    let (count, before) = ("SELECT count(*) FROM loyalty.population('gold')", shop.int(scans));
    shop.error(count).assert("53400", "temp_file_limit");
    shop.run("ROLLBACK TO before; RESET temp_file_limit");
    assert_eq!(shop.int(scans) - before, 1);
    assert_eq!(shop.int(count), 19_999);
}

#[test]
fn a_population_gives_back_text_ids_of_every_length() {
    let shop = Shop::new();
    shop.run(
        "CREATE TABLE crm.handles AS
         SELECT rpad(n::text, length, letter) AS id, nullif(n % 3, 2) = 0 AS is_active
         FROM generate_series(1, 200) length, generate_series(1, 9) n, chr(96 + n) letter;
         SELECT loyalty.define_subject('handle', 'crm.handles');
         SELECT loyalty.define_eligibility('active', 'handle', 'is_active');
         SELECT loyalty.bind_eligibility('active', 'active', '{\"on_uncertain\": \"defer\"}')",
    );
    assert_eq!(
        shop.rows("SELECT subject, eligible FROM loyalty.population('active') ORDER BY 1"),
        shop.rows("SELECT id, is_active FROM crm.handles ORDER BY 1")
    );
}

#[test]
fn a_subquery_that_reads_the_actor_still_takes_one_pass() {
    let shop = Shop::in_database(TestDb::watched());
    shop.rule("near", "tier = 'gold' OR EXISTS (SELECT FROM purchases WHERE cents > actor.visits)");
    let scans = "SELECT sum(seq_scan + coalesce(idx_scan, 0)) FROM pg_stat_xact_user_tables WHERE relname ~ '^contacts'";
    let listing = "SELECT subject, state FROM loyalty.population('near') ORDER BY 1";
    let states = shop.rows(listing);
    assert_eq!(states, ["1|eligible", "2|ineligible", "3|indeterminate"]);

    shop.run("INSERT INTO crm.contacts (id) SELECT generate_series(5, 100)");
    shop.run("BEGIN");
    let before = shop.int(scans);
    assert_eq!(shop.rows(listing).len(), 99);
    assert!(shop.int(scans) - before <= 2);
}
