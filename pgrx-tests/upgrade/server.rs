//! A server that starts with only the old version's files.

use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{env, fs};

use loyalty_tests::{Cluster, Conn, output_of, pg_config};

use crate::OLD_VERSION;

fn folder_from(variable: &str) -> PathBuf {
    env::var_os(variable).expect("run this through `make test-upgrade`").into()
}

/// The old version's files, under the paths that they take when installed.
pub fn old_files() -> PathBuf {
    folder_from("LOYALTY_OLD_RELEASE").join("installed")
}

pub fn new_files() -> PathBuf {
    folder_from("LOYALTY_NEW_FILES")
}

/// A file of the old version's `pgrx-tests/tests/release`.
pub fn released(name: &str) -> PathBuf {
    folder_from("LOYALTY_OLD_RELEASE").join("source/pgrx-tests/tests/release").join(name)
}

pub fn copy_files(from: &Path, to: &Path) {
    output_of(Command::new("cp").args(["--recursive", "--remove-destination"]).arg(from.join(".")).arg(to));
}

pub fn sandbox() -> PathBuf {
    folder_from("LOYALTY_SANDBOX")
}

/// What stands for `/` in the paths of the servers' installation.
pub fn prefix() -> PathBuf {
    sandbox().join("prefix")
}

fn install(files: &Path) {
    let prefix = prefix();
    copy_files(files, &prefix);
    output_of(Command::new("chmod").args(["--recursive", "a+rX"]).arg(prefix));
}

pub struct Server {
    cluster: Cluster,
    /// All servers share one installation, so one test has it at a time.
    _installation: MutexGuard<'static, ()>,
}

impl Server {
    /// No database has the extension yet.
    pub fn empty() -> Self {
        static INSTALLATION: Mutex<()> = Mutex::new(());
        let installation = INSTALLATION.lock().unwrap_or_else(PoisonError::into_inner);
        for folder in [pg_config("--pkglibdir"), pg_config("--sharedir").join("extension")] {
            for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
                if entry.file_name().to_string_lossy().starts_with("loyalty") {
                    fs::remove_file(entry.path()).unwrap();
                }
            }
        }
        install(&old_files());
        Self { cluster: Cluster::new(), _installation: installation }
    }

    /// The old library has run its own sample.
    pub fn with_sample() -> Self {
        let server = Self::empty();
        output_of(
            server
                .command("psql")
                .args(["-Xq", "--set=ON_ERROR_STOP=1", "--file"])
                .arg(released("sample.sql")),
        );
        assert_eq!(version(&server.connect()), OLD_VERSION);
        server
    }

    /// The sample, and the program that a `Client` uses.
    pub fn with_shop() -> Self {
        let server = Self::with_sample();
        server.connect().run(include_str!("shop.sql"));
        server
    }

    pub fn install_new_files(&self) {
        install(&new_files());
    }
}

impl Deref for Server {
    type Target = Cluster;

    fn deref(&self) -> &Cluster {
        &self.cluster
    }
}

pub fn version(conn: &Conn) -> String {
    conn.text("SELECT extversion FROM pg_extension WHERE extname = 'loyalty'")
}

/// The extension's library files that a connection has loaded, newest first.
pub fn libraries(conn: &Conn) -> Vec<String> {
    conn.rows("SELECT name FROM shop.libraries() name ORDER BY name COLLATE \"C\"")
}
