//! A server that one test has to itself, to crash, restore into or replicate.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::connection::PORT;
use crate::{Conn, output_of, repo_path, unique_name};

pub(crate) const SUPERUSER: &str = "postgres";

/// The extension's files are installed, but no database has it yet. Dropping this value removes the server.
pub struct Cluster {
    folder: PathBuf,
}

impl Cluster {
    /// A new, running server.
    #[expect(clippy::new_without_default, reason = "starting a server is too much for a default")]
    pub fn new() -> Self {
        let cluster = Self::unborn();
        cluster.create("");
        cluster
    }

    /// A new, running server on which only the test changes plans and statistics.
    pub fn without_autovacuum() -> Self {
        let cluster = Self::unborn();
        cluster.create("autovacuum = off\n");
        cluster
    }

    /// The server of this name, which need not exist yet.
    pub(crate) fn named(name: &str) -> Self {
        Self { folder: cluster_folder(name) }
    }

    /// Makes and starts the server. `settings` are further lines of `postgresql.conf`.
    pub(crate) fn create(&self, settings: &str) {
        self.control("init");
        let path = self.folder.join("data/postgresql.conf");
        let usual = fs::read_to_string(&path).expect("initdb writes the settings");
        fs::write(&path, usual + settings).expect("the settings can be written");
        self.start();
    }

    /// A new, running streaming standby of this server.
    pub fn standby(&self) -> Self {
        let standby = Self::unborn();
        output_of(
            self.as_server_user(sandbox_program("pg_basebackup"))
                .args(["--write-recovery-conf", "--checkpoint=fast", "--no-sync", "--host"])
                .arg(&self.folder)
                .arg("--pgdata")
                .arg(standby.folder.join("data")),
        );
        standby.start();
        standby
    }

    /// Returns once the server accepts connections, after recovery if it had crashed.
    pub fn start(&self) {
        self.control("start");
    }

    /// An immediate shutdown: no checkpoint, and every connection is cut.
    pub fn crash(&self) {
        self.control("crash");
    }

    /// Holds the socket, `log` and `data/`. The server's user may write here.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// A superuser's connection to the database `postgres`.
    #[track_caller]
    pub fn connect(&self) -> Conn {
        self.login("postgres", SUPERUSER)
    }

    #[track_caller]
    pub fn login(&self, database: &str, role: &str) -> Conn {
        connect(&self.folder, database, role)
    }

    /// psql, pg_restore or any other client, with this server's database `postgres` as its default.
    pub fn command(&self, program: &str) -> Command {
        client_program(program, &self.folder, "postgres")
    }

    /// A program that, like PostgreSQL, refuses to run as root. The child's id is the program's own.
    pub fn as_server_user(&self, program: impl AsRef<Path>) -> Command {
        let mut command = self.script("exec");
        command.arg(program.as_ref());
        command
    }

    fn unborn() -> Self {
        Self::named(&unique_name("cluster"))
    }

    fn script(&self, action: &str) -> Command {
        let mut command = Command::new(repo_path("scripts/cluster.sh"));
        command.arg(action).arg(&self.folder);
        command
    }

    fn control(&self, action: &str) {
        output_of(&mut self.script(action));
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        // The server may be down already, and with-server.sh removes whatever is left.
        let _ = self.script("crash").output();
        let _ = fs::remove_dir_all(&self.folder);
    }
}

fn sandbox() -> PathBuf {
    std::env::var_os("LOYALTY_SANDBOX").expect("this needs the private server: run it through make").into()
}

/// One of PostgreSQL's programs, from the private installation.
pub fn sandbox_program(name: &str) -> PathBuf {
    sandbox().join("bin").join(name)
}

/// A folder of the private installation, such as `--pkglibdir`.
pub fn pg_config(option: &str) -> PathBuf {
    output_of(Command::new(sandbox_program("pg_config")).arg(option)).trim_end().into()
}

pub(crate) fn cluster_folder(name: &str) -> PathBuf {
    sandbox().join("clusters").join(name)
}

pub(crate) fn client_program(program: &str, socket_folder: &Path, database: &str) -> Command {
    let mut command = Command::new(program);
    command.env("PGHOST", socket_folder).env("PGPORT", PORT.to_string());
    command.env("PGUSER", SUPERUSER).env("PGDATABASE", database).env("PGCLIENTENCODING", "UTF8");
    command
}

#[track_caller]
pub(crate) fn connect(socket_folder: &Path, database: &str, role: &str) -> Conn {
    match Conn::open(socket_folder, database, role) {
        Ok(conn) => conn,
        Err(error) => panic!("cannot connect to {database} as {role}: {error}"),
    }
}
