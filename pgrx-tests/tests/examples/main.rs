//! Everything in examples/ runs and gives the right amounts.

mod clients;
mod event_worker;
mod invoices;
mod manual;
mod orms;
mod scripts;

use std::process::{Command, Output};

use loyalty_tests::{TestDb, repo_path};

fn example(name: &str) -> String {
    repo_path("examples").join(name).display().to_string()
}

/// A program that connects as an application would: with `loyalty_app` and no other right.
fn as_application(db: &TestDb, interpreter: &str, script: &str) -> Command {
    let mut command = db.command(interpreter);
    command.arg(example(script)).env("PGUSER", db.create_role(&["loyalty_app"]));
    command
}

/// All that a program printed, and then its exit status.
fn transcript(output: Output) -> String {
    let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    format!("{printed}exit {}", output.status.code().unwrap())
}
