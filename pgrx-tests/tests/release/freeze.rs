//! Keeps the current version in `fixtures/`: its install script, a dump of the sample, and the sample's answers.
//! Its listing of the public surface goes in `surfaces/`.

use std::fs;
use std::path::PathBuf;
use std::sync::LazyLock;

use loyalty_tests::pg_config;
use loyalty_tests::release::{answer, dump};

use crate::{beside_the_tests, sample, surface};

pub const VERSION: &str = env!("CARGO_PKG_VERSION");

pub fn is_wanted() -> bool {
    // Decided once, before this run makes the folder.
    static IS_WANTED: LazyLock<bool> = LazyLock::new(|| {
        let is_wanted = std::env::var_os("FREEZE").is_some();
        assert!(
            !(is_wanted && fixtures().exists()),
            "{VERSION} is kept already: raise the version or, if it was never released, delete {}",
            fixtures().display()
        );
        is_wanted
    });
    *IS_WANTED
}

fn fixtures() -> PathBuf {
    beside_the_tests("fixtures").join(VERSION)
}

pub fn keep_current_version() {
    let folder = fixtures();
    fs::create_dir_all(&folder).unwrap();
    fs::copy(extension_folder().join(format!("loyalty--{VERSION}.sql")), folder.join("install.sql")).unwrap();

    fs::write(surface::released_listing(VERSION), surface::listing()).unwrap();

    let cluster = sample::shop();
    let conn = cluster.connect();
    let roles = conn.rows(
        "SELECT format('CREATE ROLE %I;', rolname) FROM pg_roles WHERE rolname !~ '^(pg_|loyalty_|postgres$)'
         ORDER BY rolname",
    );
    fs::write(folder.join("dump.sql"), format!("{}\n{}", roles.join("\n"), dump(&cluster, &[]))).unwrap();
    fs::write(folder.join("answers.txt"), answer(&conn, &sample::questions(&conn))).unwrap();
}

/// Where the private installation looks for extensions' scripts.
pub fn extension_folder() -> PathBuf {
    pg_config("--sharedir").join("extension")
}
