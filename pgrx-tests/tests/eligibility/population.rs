//! Populations of many subjects.

use crate::shop::{Asking, Shop};

#[test]
fn a_population_that_spills_to_disk_or_uses_workers_is_whole() {
    let shop = Shop::new();
    shop.run(
        "INSERT INTO crm.contacts (id, visits) SELECT n, n % 3
         FROM generate_series(5, 20004) n; ANALYZE crm.contacts",
    );
    shop.run(
        "SET work_mem = '64kB'; SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0;
         SET min_parallel_table_scan_size = 0",
    );
    let states = |binding| {
        shop.rows(&format!(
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
