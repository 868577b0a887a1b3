//! A database of its own for each test, on the server or the Citus cluster that all tests share.

use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::{self, Command};
use std::sync::Once;
use std::sync::atomic::{AtomicU32, Ordering};

use crate::cluster::{SUPERUSER, client_program, cluster_folder, connect};
use crate::{Citus, Cluster, Conn, at_once, is_on_citus, output_of};

pub(crate) const TEMPLATE: &str = "loyalty_template";

/// A name that no other test has, for what a whole cluster shares: roles and prepared transactions.
pub fn unique_name(prefix: &str) -> String {
    static NEXT: AtomicU32 = AtomicU32::new(0);
    format!("{prefix}_{}_{}", process::id(), NEXT.fetch_add(1, Ordering::Relaxed))
}

/// Dereferences to a superuser's connection. The database is dropped with this value.
pub struct TestDb {
    name: String,
    socket_folder: PathBuf,
    conn: Conn,
    host: Host,
}

/// Where a database is.
enum Host {
    SharedServer,
    /// On every node of this cluster.
    Citus(&'static Citus),
    /// On a server that goes when the database does.
    OwnServer {
        _server: Cluster,
    },
}

impl TestDb {
    /// A fresh database with the extension. Under `make test-cluster` it is distributed, and connections go to
    /// the coordinator.
    #[expect(clippy::new_without_default, reason = "making a database is too much for a default")]
    pub fn new() -> Self {
        // Copying files takes less processor time than writing every page to the WAL.
        let options = format!("TEMPLATE {TEMPLATE} STRATEGY FILE_COPY");
        if !is_on_citus() {
            return Self::without_extension(&options);
        }
        let (name, citus) = (unique_name("test"), Citus::shared());
        at_once(citus.nodes(), |_, node| node.connect().run(&format!("CREATE DATABASE {name} {options}")));
        let socket_folder = citus.coordinator.folder().to_owned();
        Self {
            conn: connect(&socket_folder, &name, SUPERUSER),
            name,
            socket_folder,
            host: Host::Citus(citus),
        }
    }

    /// As `new`, for a test that watches the backend that does the work: its locks, memory or reads.
    ///
    /// The database has a server to itself, with no autovacuum. On the shared server, other tests make a backend plan
    /// again at any moment, and keep dead rows from being pruned. On Citus, connections go to the worker of the program
    /// `default`, whose catalogs show them its shards.
    pub fn watched() -> Self {
        if !is_on_citus() {
            let server = Cluster::without_autovacuum();
            let mut db = Self::on_server(server.folder().to_owned(), "");
            db.run("CREATE EXTENSION loyalty");
            db.host = Host::OwnServer { _server: server };
            return db;
        }
        let mut db = Self::new();
        let [home, _] = Citus::shared().home_and_other(&db, "default");
        home.connect()
            .run(&format!("ALTER DATABASE {} SET citus.show_shards_for_app_name_prefixes = '*'", db.name));
        home.folder().clone_into(&mut db.socket_folder);
        db.conn = db.connect();
        db
    }

    /// A fresh database on a plain server, made with these options of CREATE DATABASE, which may be empty.
    pub fn without_extension(options: &str) -> Self {
        let socket_folder = cluster_folder("main");
        static TEMPLATE_MADE: Once = Once::new();
        TEMPLATE_MADE.call_once_force(|_| make_template(&socket_folder));
        Self::on_server(socket_folder, options)
    }

    fn on_server(socket_folder: PathBuf, options: &str) -> Self {
        let name = unique_name("test");
        connect(&socket_folder, "postgres", SUPERUSER).run(&format!("CREATE DATABASE {name} {options}"));
        let conn = connect(&socket_folder, &name, SUPERUSER);
        Self { conn, name, socket_folder, host: Host::SharedServer }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn socket_folder(&self) -> &Path {
        &self.socket_folder
    }

    /// Another superuser's connection.
    pub fn connect(&self) -> Conn {
        self.login(SUPERUSER)
    }

    /// `count` more of them, for `at_once`.
    pub fn connections(&self, count: usize) -> Vec<Conn> {
        (0..count).map(|_| self.connect()).collect()
    }

    /// Makes a login role that is a member of `member_of`, and returns its name.
    #[track_caller]
    pub fn create_role(&self, member_of: &[&str]) -> String {
        let role = unique_name("role");
        let memberships =
            if member_of.is_empty() { String::new() } else { format!("IN ROLE {}", member_of.join(", ")) };
        self.run(&format!("CREATE ROLE {role} LOGIN {memberships}"));
        role
    }

    /// A connection as an existing role.
    #[track_caller]
    pub fn login(&self, role: &str) -> Conn {
        connect(&self.socket_folder, &self.name, role)
    }

    /// A connection as a new login role that is a member of `member_of` and nothing else.
    #[track_caller]
    pub fn connect_as(&self, member_of: &[&str]) -> Conn {
        self.login(&self.create_role(member_of))
    }

    /// psql, pg_dump or any other client, with this database as its default.
    pub fn command(&self, program: &str) -> Command {
        client_program(program, &self.socket_folder, &self.name)
    }

    /// Runs psql with these arguments, stopping at the first error, and returns what it printed.
    #[track_caller]
    pub fn psql(&self, arguments: &[&str]) -> String {
        output_of(self.command("psql").args(["-Xq", "--set=ON_ERROR_STOP=1"]).args(arguments))
    }
}

impl Deref for TestDb {
    type Target = Conn;

    fn deref(&self) -> &Conn {
        &self.conn
    }
}

impl Drop for TestDb {
    fn drop(&mut self) {
        // This only saves disk: the whole server goes when the tests end.
        let folders = match self.host {
            Host::SharedServer => vec![self.socket_folder()],
            Host::Citus(citus) => citus.nodes().map(Cluster::folder).collect(),
            Host::OwnServer { .. } => return,
        };
        at_once(folders, |_, folder| {
            if let Ok(server) = Conn::open(folder, "postgres", SUPERUSER) {
                let _ = server.try_run(&format!("DROP DATABASE {} WITH (FORCE)", self.name));
            }
        });
    }
}

/// The template takes its name only when it is whole, and the lock keeps other processes waiting until then.
fn make_template(socket_folder: &Path) {
    let server = connect(socket_folder, "postgres", SUPERUSER);
    server.run("SELECT pg_advisory_lock(0)");
    if server.rows(&format!("SELECT 1 FROM pg_database WHERE datname = '{TEMPLATE}'")).is_empty() {
        let draft = unique_name("draft");
        server.run(&format!("CREATE DATABASE {draft}"));
        connect(socket_folder, &draft, SUPERUSER).run("CREATE EXTENSION loyalty");
        server.run(&format!("ALTER DATABASE {draft} RENAME TO {TEMPLATE}"));
    }
    server.run("SELECT pg_advisory_unlock(0)");
}
