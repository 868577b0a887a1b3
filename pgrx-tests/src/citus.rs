//! A Citus cluster of a coordinator and two workers. A node's host name is the folder of its socket.

use std::sync::LazyLock;

use crate::cluster::{SUPERUSER, cluster_folder, connect};
use crate::connection::PORT;
use crate::database::TEMPLATE;
use crate::{Cluster, Conn, at_once, quote, unique_name};

const SHARDS: usize = 4;

/// Whether the tests run under `make test-cluster`.
pub fn is_on_citus() -> bool {
    std::env::var_os("LOYALTY_ON_CITUS").is_some()
}

/// Dropping this value removes the servers.
pub struct Citus {
    pub coordinator: Cluster,
    pub workers: [Cluster; 2],
}

impl Citus {
    /// Three new, running servers that have loaded Citus. No database has it yet.
    pub fn unjoined() -> Self {
        let citus = Self::named(&unique_name("citus"));
        citus.create(SHARDS);
        citus
    }

    /// A cluster for one test alone. Its database `postgres` has the extension, which is not distributed yet.
    #[expect(clippy::new_without_default, reason = "starting servers is too much for a default")]
    pub fn new() -> Self {
        let citus = Self::unjoined();
        citus.join("postgres");
        citus
    }

    /// The cluster of every `TestDb`. It outlives this process, for the next folder of tests.
    pub fn shared() -> &'static Self {
        static SHARED: LazyLock<Citus> = LazyLock::new(|| {
            // Held until the connection closes, so that another process waits for the template.
            let lock = connect(&cluster_folder("main"), "postgres", SUPERUSER);
            lock.run("SELECT pg_advisory_lock(1)");
            let citus = Citus::named("shared");
            if !citus.coordinator.folder().exists() {
                // Each test copies every shard, so a worker has only one of each table.
                citus.create(2);
                citus.make_template();
            }
            citus
        });
        &SHARED
    }

    /// The coordinator, then the workers.
    pub fn nodes(&self) -> impl Iterator<Item = &Cluster> {
        [&self.coordinator].into_iter().chain(&self.workers)
    }

    /// The worker that holds the program, then the other. `conn` is to a distributed database of this cluster.
    #[track_caller]
    pub fn home_and_other(&self, conn: &Conn, program: &str) -> [&Cluster; 2] {
        let home = conn.text(&format!(
            "SELECT nodename FROM pg_dist_shard_placement
             WHERE shardid = get_shard_id_for_distribution_column('loyalty._orders', {}::text)",
            quote(program)
        ));
        let [first, second] = &self.workers;
        if first.folder().to_str() == Some(&home) { [first, second] } else { [second, first] }
    }

    /// Starts one more server, and adds it to the cluster of the database `postgres`.
    pub fn add_worker(&self) -> Cluster {
        let node = Cluster::named(&unique_name("worker"));
        create_node(&node, SHARDS);
        node.connect().run("CREATE EXTENSION citus");
        self.coordinator.connect().run(&format!("SELECT citus_add_node({})", address(&node)));
        node
    }

    fn named(name: &str) -> Self {
        let node = |role: &str| Cluster::named(&format!("{name}_{role}"));
        Self { coordinator: node("coordinator"), workers: [node("worker1"), node("worker2")] }
    }

    fn create(&self, shards: usize) {
        at_once(self.nodes(), |_, node| create_node(node, shards));
    }

    /// Makes one cluster of the nodes' databases of this name, and installs the extension from the coordinator.
    fn join(&self, database: &str) {
        at_once(self.nodes(), |_, node| node.login(database, SUPERUSER).run("CREATE EXTENSION citus"));
        let conn = self.coordinator.login(database, SUPERUSER);
        conn.run(&format!("SELECT citus_set_coordinator_host({})", address(&self.coordinator)));
        for worker in &self.workers {
            conn.run(&format!("SELECT citus_add_node({})", address(worker)));
        }
        conn.run("CREATE EXTENSION loyalty");
    }

    fn make_template(&self) {
        for node in self.nodes() {
            node.connect().run(&format!("CREATE DATABASE {TEMPLATE}"));
        }
        self.join(TEMPLATE);
        let conn = self.coordinator.login(TEMPLATE, SUPERUSER);
        conn.run("SELECT loyalty.distribute()");
        // Citus alters a role on the workers when a database first grants it a table that is then distributed. Two
        // tests that did so at once would collide.
        conn.run("CREATE TABLE granted (id int); GRANT SELECT ON granted TO loyalty_reader");
        conn.run("SELECT create_reference_table('granted')");
        conn.run("DROP TABLE granted");
        drop(conn);
        // A database cannot be copied while Citus's background worker is in it, and only a restart ends that for good.
        at_once(self.nodes(), |_, node| {
            node.connect().run("CHECKPOINT");
            node.crash();
        });
        at_once(self.nodes(), |_, node| node.start());
    }
}

fn create_node(node: &Cluster, shards: usize) {
    node.create(&format!(
        "shared_preload_libraries = 'citus'
         wal_level = logical
         max_prepared_transactions = 300
         # Citus runs a background worker for each database.
         max_worker_processes = 100
         citus.shard_count = {shards}
         citus.local_hostname = {}
         citus.node_conninfo = 'sslmode=disable'
         citus.enable_statistics_collection = off\n",
        quote(node.folder().display())
    ));
}

fn address(node: &Cluster) -> String {
    format!("{}, {PORT}", quote(node.folder().display()))
}

/// In a database with Citus, each table that is made from here on becomes a reference table if its name, with the
/// schema, matches `pattern`. Eligibility runs on a worker, so it cannot read a table of the coordinator's own.
#[track_caller]
pub fn replicate_new_tables(conn: &Conn, pattern: &str) {
    if conn.rows("SELECT 1 FROM pg_extension WHERE extname = 'citus'").is_empty() {
        return;
    }
    conn.run(&format!(
        r"CREATE FUNCTION public.replicate() RETURNS event_trigger LANGUAGE plpgsql AS $$ BEGIN
              PERFORM create_reference_table(objid) FROM pg_event_trigger_ddl_commands()
              WHERE object_type = 'table' AND schema_name <> 'pg_temp' AND object_identity ~ {}
                AND object_identity !~ '_\d{{6}}\W?$'; -- Making the reference table makes its shard.
          END $$;
          CREATE EVENT TRIGGER replicate ON ddl_command_end WHEN TAG IN ('CREATE TABLE', 'CREATE TABLE AS')
          EXECUTE FUNCTION public.replicate()",
        quote(pattern)
    ));
}

/// The backends of the shared coordinator for which its backend `pid` waits, on any node.
pub(crate) fn blockers_of(pid: i64) -> Vec<String> {
    static WATCHERS: LazyLock<Vec<Conn>> =
        LazyLock::new(|| Citus::shared().nodes().map(Cluster::connect).collect());
    // Citus names its connections after a global id, whose last ten digits are the client's process id.
    let query = format!(
        r"WITH backends AS (
              SELECT pid, coalesce(substring(application_name FROM 'gpid=(\d+)')::bigint % 10000000000, pid) AS client
              FROM pg_stat_activity)
          SELECT blocker.client FROM backends waiter, unnest(pg_blocking_pids(waiter.pid)) blocking (pid)
          JOIN backends blocker USING (pid) WHERE waiter.client = {pid}"
    );
    WATCHERS.iter().flat_map(|watcher| watcher.rows(&query)).collect()
}
