//! `calls.txt`, joined with the catalog.

use std::collections::BTreeSet;

use loyalty_tests::{Conn, SqlError, quote};

use crate::shop::comparable;

/// Anyone may call these, but like `distribute` they work only on Citus. `without_citus.rs` tries all three.
pub const BETWEEN_NODES: [&str; 2] = ["_enter", "_view_rows"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    Writes,
    Reads,
    Pure,
    /// It touches no table, and yet is not immutable.
    None,
}

#[derive(Clone)]
pub struct Parameter {
    pub name: String,
    pub sql_type: String,
    /// Without one, the default is used.
    pub value: Option<String>,
}

#[derive(Clone)]
pub struct Call {
    pub name: &'static str,
    pub effect: Effect,
    /// Without the prefix `loyalty_`.
    pub roles: Vec<&'static str>,
    pub parameters: Vec<Parameter>,
    program: String,
}

/// In the file's order. A function that the file lacks fails every test that asks.
pub fn all(conn: &Conn) -> Vec<Call> {
    let lines = include_str!("calls.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    let calls: Vec<Call> = lines.map(|line| Call::parse(conn, line)).collect();
    let mut in_catalog = conn.rows(
        "SELECT proname FROM pg_proc
         WHERE pronamespace = 'loyalty'::regnamespace AND prorettype <> 'internal'::regtype
           AND probin IS NOT NULL",
    );
    in_catalog.retain(|name| !BETWEEN_NODES.contains(&name.as_str()));
    assert_eq!(
        BTreeSet::from_iter(calls.iter().map(|call| call.name)),
        BTreeSet::from_iter(in_catalog.iter().map(String::as_str)),
        "calls.txt must list every function of the library that SQL can call"
    );
    calls
}

pub fn with_effect(conn: &Conn, effect: Effect) -> Vec<Call> {
    all(conn).into_iter().filter(|call| call.effect == effect).collect()
}

/// What each call answers, one after the other.
pub fn transcript(conn: &Conn, calls: &[Call]) -> Vec<String> {
    let answer = |call: &Call| call.answer(conn).unwrap_or_else(|error| panic!("{}: {error}", call.name));
    calls.iter().map(answer).collect()
}

impl Call {
    fn parse(conn: &Conn, line: &'static str) -> Self {
        let [name, effect, roles, arguments] = Vec::from_iter(line.splitn(4, '|').map(str::trim))[..] else {
            panic!("a line of calls.txt has four columns: {line}")
        };
        let effect = match effect {
            "writes" => Effect::Writes,
            "reads" => Effect::Reads,
            "pure" => Effect::Pure,
            "none" => Effect::None,
            other => panic!("{other} is not an effect"),
        };
        let declared = conn.rows(&format!(
            "SELECT a.name, a.type::regtype
             FROM (SELECT * FROM pg_proc WHERE pronamespace = 'loyalty'::regnamespace AND proname = '{name}'
                   ORDER BY oid LIMIT 1) p, unnest(p.proargnames[:p.pronargs], p.proargtypes::oid[]) a (name, type)"
        ));
        let parameter = |row: &String| {
            let (name, sql_type) = row.split_once('|').expect("two columns");
            let value = arguments.split("; ").find_map(|given| given.strip_prefix(&format!("{name} => ")));
            Parameter { name: name.into(), sql_type: sql_type.into(), value: value.map(String::from) }
        };
        let roles = roles.split_whitespace().chain(["admin"]).collect();
        Self {
            name,
            effect,
            roles,
            parameters: declared.iter().map(parameter).collect(),
            program: "default".into(),
        }
    }

    pub fn with(&self, parameter: &str, value: &str) -> Self {
        let mut call = self.clone();
        call.parameters.iter_mut().filter(|p| p.name == parameter).for_each(|p| p.value = Some(value.into()));
        call
    }

    pub fn in_program(&self, program: &str) -> Self {
        Self { program: program.into(), ..self.with("program", &quote(program)) }
    }

    pub fn touches_data(&self) -> bool {
        matches!(self.effect, Effect::Reads | Effect::Writes)
    }

    /// One statement, whose rows are JSON.
    pub fn sql(&self) -> String {
        if self.name == "order_trigger" {
            return format!(
                "INSERT INTO shop.\"{}\" VALUES ('sale', shop.cart()) RETURNING total",
                self.program
            );
        }
        let given =
            self.parameters.iter().filter_map(|p| Some(format!("{} => {}", p.name, p.value.as_ref()?)));
        format!(
            "SELECT pg_catalog.to_jsonb(r) FROM loyalty.{}({}) r",
            self.name,
            Vec::from_iter(given).join(", ")
        )
    }

    pub fn answer(&self, conn: &Conn) -> Result<String, SqlError> {
        let rows = conn.try_rows(&self.sql())?;
        // These give a rule's id, which a rollback uses up.
        let rows = if self.name.ends_with("_price_rule") { Vec::new() } else { comparable(&rows) };
        Ok(format!("{}: {}", self.name, rows.join(", ")))
    }

    /// Leaves nothing behind.
    pub fn trial(&self, conn: &Conn) -> Result<String, SqlError> {
        conn.run("BEGIN");
        let answer = self.answer(conn);
        conn.run("ROLLBACK");
        answer
    }
}
