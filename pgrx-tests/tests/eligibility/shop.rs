//! A small shop's own tables, and short ways to define rules over them and ask.

use std::ops::Deref;

use loyalty_tests::{Conn, SqlError, TestDb, Value, json, jsonb, quote, replicate_new_tables};

pub const ELIGIBLE: &str = "eligible|{}";
pub const INELIGIBLE: &str = "ineligible|{not_satisfied}";

const NOW: &str = "2026-12-15 12:00Z";
const SYSTEM: [&str; 2] = ["loyalty_app", "loyalty_report"];

/// Contacts 1 (gold, an adult in the US), 2 (silver, a child in France) and 3 (nothing known), and 4 of
/// another tenant.
const SCHEMA: &str = r#"
    CREATE SCHEMA crm;
    CREATE TYPE crm.rank AS ENUM ('low', 'middle', 'high');
    CREATE TABLE crm.contacts (
        id integer PRIMARY KEY, tenant text NOT NULL DEFAULT 'north', tier text, rank crm.rank, born_on date,
        joined_at timestamptz, visits integer, income numeric, tags text[], verified boolean);
    CREATE TABLE crm.addresses (contact_id bigint, tenant text NOT NULL DEFAULT 'north', country text);
    CREATE TABLE crm.purchases (contact_id integer, order_id text, cents integer, made_on date);
    INSERT INTO crm.contacts VALUES
        (1, 'north', 'gold', 'high', '2000-06-15', '2026-06-01 03:00Z', 10, 91234, '{vip,staff}', true),
        (2, 'north', 'silver', 'low', '2016-01-01', '2026-07-01 12:00Z', 0, 150, '{}', false),
        (3, 'north', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
        (4, 'south', 'gold', 'high', '1990-01-01', NULL, 1, 1, NULL, true);
    INSERT INTO crm.addresses VALUES
        (1, 'north', 'US'), (1, 'north', 'CA'), (2, 'north', 'FR'), (2, 'south', 'US');
    INSERT INTO crm.purchases VALUES (1, 'a', 1000, '2026-01-10'), (1, 'b', 2500, '2026-11-20');
    GRANT USAGE ON SCHEMA crm TO loyalty_reader;
    GRANT SELECT ON ALL TABLES IN SCHEMA crm TO loyalty_reader;
    SELECT loyalty.define_subject('contact', 'crm.contacts', '{
        "tenant": {"column": "tenant", "value": "north"},
        "collections": {
            "addresses": {"source": "crm.addresses", "key": "contact_id",
                          "tenant": {"column": "tenant", "value": "north"}},
            "purchases": {"source": "crm.purchases", "key": "contact_id",
                          "fields": {"cents": {"label": "Spend", "sensitive": true}}}},
        "fields": {"tier": {"label": "Tier", "values": {"gold": "Gold member", "silver": "Silver member"}},
                   "income": {"label": "Income", "sensitive": true}}}');
"#;

/// Runs a statement that Citus would not send to its workers.
pub fn on_every_node(conn: &Conn, statement: &str) {
    conn.run(statement);
    if conn.bool("SELECT to_regproc('run_command_on_workers') IS NOT NULL") {
        let failures =
            format!("SELECT result FROM run_command_on_workers({}) WHERE NOT success", quote(statement));
        assert_eq!(conn.rows(&failures), [""; 0]);
    }
}

/// Dereferences to its database, where the clock is at noon on 15 December 2026 for every role.
pub struct Shop(TestDb);

impl Shop {
    pub fn new() -> Self {
        Self::in_database(TestDb::new())
    }

    pub fn in_database(db: TestDb) -> Self {
        Self::furnish(&db);
        Self(db)
    }

    pub fn furnish(conn: &Conn) {
        let database = conn.text("SELECT current_database()");
        conn.run(&format!("ALTER DATABASE {database} SET loyalty.now = '{NOW}'"));
        conn.set_now(NOW);
        replicate_new_tables(conn, "");
        conn.run(SCHEMA);
        on_every_node(
            conn,
            "ALTER DEFAULT PRIVILEGES IN SCHEMA crm GRANT SELECT ON TABLES TO loyalty_reader",
        );
    }

    /// A service that may ask under the default purpose.
    pub fn system(&self) -> Conn {
        self.connect_as(&SYSTEM)
    }

    /// Such a service, with a clock of its own.
    pub fn system_at(&self, instant: &str) -> Conn {
        let role = self.create_role(&SYSTEM);
        self.run(&format!("ALTER ROLE {role} SET loyalty.now = '{instant}'"));
        self.login(&role)
    }

    /// Such a service, which may also add contacts.
    pub fn system_that_writes(&self) -> Conn {
        let role = self.create_role(&SYSTEM);
        self.run(&format!("GRANT USAGE ON SCHEMA crm TO {role}; GRANT INSERT ON crm.contacts TO {role}"));
        self.login(&role)
    }

    /// Signed in as this contact.
    pub fn portal(&self, contact: &str) -> Conn {
        let role = self.create_role(&["loyalty_portal"]);
        self.run(&format!("SELECT loyalty.link_login('{role}', 'contact', '{contact}')"));
        self.login(&role)
    }

    /// A binding that every kind of caller may ask.
    pub fn open_rule(&self, name: &str, expression: &str, rule: Value, mut binding: Value) {
        self.run(r#"SELECT loyalty.define_purpose('open', '{"callers": ["portal", "console", "system"]}')"#);
        binding["purpose"] = json!("open");
        self.rule_with(name, expression, rule, binding);
    }
}

impl Deref for Shop {
    type Target = TestDb;

    fn deref(&self) -> &TestDb {
        &self.0
    }
}

pub fn unknown(reasons: &str) -> String {
    format!("indeterminate|{{{reasons}}}")
}

pub fn define(name: &str, expression: &str, options: &Value) -> String {
    format!(
        "SELECT loyalty.define_eligibility('{name}', 'contact', {}, {})",
        quote(expression),
        jsonb(options)
    )
}

/// Selects `columns` of the answers.
pub fn batch(columns: &str, requests: Value) -> String {
    format!("SELECT {columns} FROM loyalty.evaluate_batch({})", jsonb(requests))
}

pub trait Asking {
    /// Defines a rule about contacts, and binds it under the same name.
    fn rule_with(&self, name: &str, expression: &str, rule: Value, binding: Value);

    fn rule(&self, name: &str, expression: &str);

    /// `state|reasons`, from `evaluate` with these arguments.
    fn ask(&self, arguments: &str) -> String;

    /// The error that `evaluate` must raise with these arguments.
    fn refusal(&self, arguments: &str) -> SqlError;

    /// `state|reasons` for every contact, in order of id.
    fn everyone(&self, arguments: &str) -> Vec<String>;

    fn recorded(&self) -> i64;
}

impl Asking for Conn {
    #[track_caller]
    fn rule_with(&self, name: &str, expression: &str, rule: Value, binding: Value) {
        self.run(&define(name, expression, &rule));
        self.run(&format!("SELECT loyalty.bind_eligibility('{name}', '{name}', {})", jsonb(binding)));
    }

    #[track_caller]
    fn rule(&self, name: &str, expression: &str) {
        self.rule_with(name, expression, json!({}), json!({}));
    }

    #[track_caller]
    fn ask(&self, arguments: &str) -> String {
        self.text(&format!("SELECT state, reasons FROM loyalty.evaluate({arguments})"))
    }

    #[track_caller]
    fn refusal(&self, arguments: &str) -> SqlError {
        self.error(&format!("SELECT loyalty.evaluate({arguments})"))
    }

    #[track_caller]
    fn everyone(&self, arguments: &str) -> Vec<String> {
        self.rows(&format!(
            "SELECT state, reasons FROM loyalty.population({arguments}) ORDER BY length(subject), subject"
        ))
    }

    #[track_caller]
    fn recorded(&self) -> i64 {
        self.int("SELECT count(*) FROM loyalty.decisions")
    }
}
