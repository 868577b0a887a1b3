//! PgBouncer in transaction mode, with one backend for all of its clients.

use std::fs;
use std::path::PathBuf;
use std::process::{Child, Stdio};

use loyalty_tests::shop::Shop;
use loyalty_tests::{Cluster, Conn, output_of, wait_until};

use crate::shop;

/// Logs in as `gateway` whoever the client says it is.
struct Pooler {
    process: Child,
    socket_folder: PathBuf,
}

impl Pooler {
    fn start(server: &Cluster) -> Self {
        let (socket_folder, settings) =
            (server.folder().join("pooler"), server.folder().join("pgbouncer.ini"));
        output_of(server.as_server_user("mkdir").arg(&socket_folder));
        let text = format!(
            "[databases]\nshop = host={} port=5432 dbname=postgres user=gateway\n\
             [pgbouncer]\nlisten_port = 5432\nunix_socket_dir = {}\nauth_type = any\n\
             pool_mode = transaction\ndefault_pool_size = 1\n",
            server.folder().display(),
            socket_folder.display()
        );
        fs::write(&settings, text).unwrap();
        output_of(std::process::Command::new("chmod").arg("a+r").arg(&settings));
        // Debian puts it in a folder that is on root's PATH alone.
        let path = format!("{}:/usr/sbin", std::env::var("PATH").unwrap());
        let mut command = server.as_server_user("pgbouncer");
        let process = command.arg(&settings).env("PATH", path).stderr(Stdio::null()).spawn().unwrap();
        let mut pooler = Self { process, socket_folder };
        wait_until("PgBouncer listens", || {
            assert_eq!(pooler.process.try_wait().unwrap(), None, "PgBouncer has ended");
            Conn::open(&pooler.socket_folder, "shop", "client").is_ok()
        });
        pooler
    }

    fn connect(&self) -> Conn {
        Conn::open(&self.socket_folder, "shop", "client").unwrap()
    }
}

impl Drop for Pooler {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

#[test]
fn two_roles_check_out_through_one_backend_and_share_nothing() {
    let server = shop::on_its_own_server();
    let direct = server.connect();
    shop::add_program(&direct, "outlet");
    direct.run(
        r#"CREATE ROLE main_till IN ROLE loyalty_app; CREATE ROLE outlet_till IN ROLE loyalty_app;
           CREATE ROLE gateway LOGIN NOINHERIT IN ROLE main_till, outlet_till;
           SELECT loyalty.configure_program('{"roles": ["main_till"]}');
           SELECT loyalty.configure_program('{"roles": ["outlet_till"]}', program => 'outlet');
           SELECT loyalty.deactivate_price_rule('club', program => 'outlet')"#,
    );
    let pooler = Pooler::start(&server);
    let (main, outlet) = (pooler.connect(), pooler.connect());
    assert_eq!(main.pid(), outlet.pid());

    let check_out = |conn: &Conn, role: &str, program: &str, id: &str, end: &str| {
        conn.run(&format!("BEGIN; SET LOCAL ROLE {role}"));
        conn.run(&format!("SELECT loyalty.require(loyalty.evaluate('club', 'm1', program => '{program}'))"));
        conn.run(&format!("SELECT loyalty.require(loyalty.buy_points('m1', 1000, '{id}', '{program}'))"));
        let total = conn
            .int(&format!("SELECT total_cents FROM loyalty.price_cart(shop.cart(), program => '{program}')"));
        conn.run(&format!(
            "SELECT loyalty.place_order('{id}', shop.cart(), {total}, program => '{program}')"
        ));
        conn.run(end);
        total
    };
    for (id, end) in [("1", "COMMIT"), ("2", "ROLLBACK"), ("3", "COMMIT")] {
        assert_eq!(check_out(&main, "main_till", "default", id, end), 10_060);
        assert_eq!(check_out(&outlet, "outlet_till", "outlet", id, end), 11_200);
    }

    // The backend has just served and cached each of these for a role that may.
    let display = "SELECT cached FROM loyalty.evaluate('club', 'm1', consistency => 'display')";
    assert!(!main.bool(&format!("SET LOCAL ROLE main_till; {display}")));
    assert!(main.bool(&format!("SET LOCAL ROLE main_till; {display}")));
    for question in [display, "SELECT loyalty.price_cart(shop.cart())", "SELECT loyalty.get_order('1')"] {
        outlet
            .error(&format!("SET LOCAL ROLE outlet_till; {question}"))
            .assert("42501", "may not use program");
        outlet.error(question).assert("42501", "permission denied");
    }
    assert_eq!(
        outlet.text("SELECT current_user, current_setting('search_path')"),
        "gateway|\"$user\", public"
    );

    let callers =
        "SELECT DISTINCT program, caller FROM loyalty.decisions WHERE caller <> 'postgres' ORDER BY 1";
    assert_eq!(direct.rows(callers), ["default|main_till", "outlet|outlet_till"]);
    let orders = "SELECT program, order_id FROM loyalty.orders WHERE order_id ~ '^[0-9]' ORDER BY 1, 2";
    assert_eq!(direct.rows(orders), ["default|1", "default|3", "outlet|1", "outlet|3"]);
    assert_eq!(direct.int("SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'"), 0);
    direct.assert_sound();
}
