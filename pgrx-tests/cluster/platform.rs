//! A platform of several shops on a cluster of its own.

use std::ops::Deref;

use loyalty_tests::shop::{Shop, With, cart, fixed_off};
use loyalty_tests::{Citus, Cluster, Conn, Value, json, jsonb, quote};

/// Each is a program.
pub const SHOPS: [&str; 6] = ["north", "south", "east", "west", "harbour", "airport"];

/// Of `members_cart`, with and without the 500 off that a shop gives on its first `USAGE_LIMIT` orders.
pub const REDUCED: i64 = 1500;
pub const FULL: i64 = 2000;
pub const USAGE_LIMIT: i64 = 40;

/// Dereferences to a superuser's connection to the coordinator.
pub struct Platform {
    conn: Conn,
    pub citus: Citus,
}

impl Platform {
    /// The platform's table `sales` is distributed by shop, and the extension's tables beside it.
    pub fn open() -> Self {
        let citus = Citus::new();
        let conn = citus.coordinator.connect();
        conn.run(
            r#"CREATE TABLE sales (shop text COLLATE "C", id text, cart jsonb, total bigint, PRIMARY KEY (shop, id));
             SELECT create_distributed_table('sales', 'shop');
             GRANT ALL ON sales TO loyalty_app"#,
        );
        conn.run("CREATE ROLE till LOGIN IN ROLE loyalty_app");
        conn.run("SELECT loyalty.distribute(colocate_with => 'sales')");
        let settings = jsonb(json!({"earn": {"points": 1, "per_cents": 100}}));
        let rule = jsonb(fixed_off(500).with("usage_limit", USAGE_LIMIT));
        for shop in SHOPS {
            conn.call(&format!("configure_program({settings}, program => '{shop}')"));
            conn.call(&format!("create_price_rule('welcome', {rule}, program => '{shop}')"));
        }
        Self { conn, citus }
    }

    /// Has each new row of `sales` placed as an order.
    pub fn attach_trigger(&self, when: &str) {
        let argument = json!({"program_column": "shop", "order_id": "id", "cart": "cart", "set": {"total": "total_cents"}});
        self.run("SET citus.enable_unsafe_triggers = on");
        self.run("DROP TRIGGER IF EXISTS price ON sales");
        self.run(&format!(
            "CREATE TRIGGER price {when} INSERT ON sales FOR EACH ROW EXECUTE FUNCTION loyalty.order_trigger({})",
            quote(argument)
        ));
    }

    /// The worker that holds the shop, then the other.
    pub fn home_and_other(&self, shop: &str) -> [&Cluster; 2] {
        self.citus.home_and_other(self, shop)
    }

    /// A shop that is not on the same worker as `shop`.
    pub fn shop_away_from(&self, shop: &str) -> &'static str {
        let home = |shop| self.home_and_other(shop)[0].folder();
        SHOPS.into_iter().find(|other| home(other) != home(shop)).expect("both workers have shops")
    }

    #[track_caller]
    pub fn assert_all_sound(&self) {
        for shop in SHOPS {
            assert_eq!(self.rows(&format!("SELECT * FROM loyalty.verify(program => '{shop}')")), [""; 0]);
        }
    }
}

impl Deref for Platform {
    type Target = Conn;

    fn deref(&self) -> &Conn {
        &self.conn
    }
}

/// The application's connection to a node.
pub fn till(node: &Cluster) -> Conn {
    node.login("postgres", "till")
}

pub fn members_cart() -> Value {
    cart(&[(2, 1000)]).with("member", "ada")
}

/// The statement that places an order and gives its total.
pub fn placing(shop: &str, id: &str) -> String {
    let cart = jsonb(members_cart());
    format!("SELECT total_cents FROM loyalty.place_order('{id}', {cart}, program => '{shop}')")
}

/// The statement that adds a row to `sales`.
pub fn selling(shop: &str, id: &str) -> String {
    format!("INSERT INTO sales VALUES ('{shop}', '{id}', {})", jsonb(members_cart()))
}
