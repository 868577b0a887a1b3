//! `ALTER EXTENSION loyalty UPDATE` on a distributed database. No released version can be distributed, so this
//! updates to a version that is made up here.

use std::fs;

use loyalty_tests::{pg_config, repo_path};

use crate::platform::{Platform, REDUCED, SHOPS, placing, till};

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Outside a DO block, Citus would send the whole script's text to the table's shards.
const CHANGES: &str = r#"
    DO $$ BEGIN
        ALTER TABLE loyalty._orders ADD COLUMN IF NOT EXISTS rehearsed boolean;
        CREATE INDEX IF NOT EXISTS _orders_rehearsed ON loyalty._orders (program) WHERE rehearsed;
    END $$;
    CREATE TABLE loyalty._rehearsals (program text COLLATE "C" PRIMARY KEY);
    SELECT pg_extension_config_dump('loyalty._rehearsals', '');
"#;

#[test]
fn an_update_reaches_every_node_and_every_shard() {
    install_next_version();
    let platform = Platform::open();
    let tills = Vec::from_iter(platform.citus.nodes().map(till));
    let sell_everywhere = |time: &str| {
        for (number, conn) in tills.iter().enumerate() {
            for shop in SHOPS {
                assert_eq!(conn.int(&placing(shop, &format!("{time}-{number}"))), REDUCED);
            }
        }
    };
    sell_everywhere("before");

    platform.run("ALTER EXTENSION loyalty UPDATE TO 'next'");
    platform.run("SELECT loyalty.distribute()");

    sell_everywhere("after");
    for node in platform.citus.nodes() {
        let conn = node.connect();
        assert_eq!(conn.text("SELECT extversion FROM pg_extension WHERE extname = 'loyalty'"), "next");
        assert_eq!(conn.text("SELECT count(*), count(rehearsed) FROM loyalty._orders"), "36|0");
    }
    let indexes = "SELECT sum(result::int) FROM run_command_on_shards('loyalty._orders',
                       $$ SELECT count(*) FROM pg_index
                          WHERE indrelid = '%s'::regclass AND pg_get_expr(indpred, indrelid) = 'rehearsed' $$)";
    assert_eq!(platform.int(indexes), platform.int("SHOW citus.shard_count"));
    assert!(platform.bool(
        "SELECT count(*) = 2 AND count(DISTINCT colocationid) = 1 FROM pg_dist_partition
         WHERE logicalrelid IN ('sales'::regclass, 'loyalty._rehearsals'::regclass)"
    ));
    platform.assert_all_sound();
}

/// Its script opens as the real one does, which is how every update script starts.
fn install_next_version() {
    let real = fs::read_to_string(repo_path(&format!("sql/loyalty--0.1.0--{VERSION}.sql"))).unwrap();
    let (opening, _) = real.split_once("\n-- Tables\n").expect("the script has this heading");
    let path = pg_config("--sharedir").join(format!("extension/loyalty--{VERSION}--next.sql"));
    fs::write(path, format!("{opening}{CHANGES}")).unwrap();
}
