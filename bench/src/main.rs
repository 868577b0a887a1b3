//! `make bench` runs every suite, and `make bench ONLY='pricing orders'` those named. The result is Markdown.
//!
//! A wrong answer stops the run. A missed target is reported and does not, since it may be a busy machine's.

mod books;
mod calls;
mod cluster;
mod codes;
mod crowd;
mod eligibility;
mod events;
mod history;
mod issuing;
mod items;
mod limits;
mod measure;
mod member_carts;
mod memory;
mod operating;
mod orders;
mod points;
mod pools;
mod pricing;
mod report;
mod reservations;
mod server;
mod shop;
mod status;
mod views;
mod workload;

use std::process::ExitCode;

use report::Report;

type Suite = (&'static str, fn(&mut Report));

/// This suite runs only when it is named.
const NEEDS_CITUS: &str = "cluster";

const SUITES: &[Suite] = &[
    ("calls", calls::run),
    ("member_carts", member_carts::run),
    ("history", history::run),
    ("books", books::run),
    ("pricing", pricing::run),
    ("orders", orders::run),
    ("reservations", reservations::run),
    ("codes", codes::run),
    ("points", points::run),
    ("pools", pools::run),
    ("items", items::run),
    ("limits", limits::run),
    ("issuing", issuing::run),
    ("status", status::run),
    ("eligibility", eligibility::run),
    ("operating", operating::run),
    ("events", events::run),
    ("views", views::run),
    ("memory", memory::run),
    (NEEDS_CITUS, cluster::run),
    // A suite is a module with a `run`, and a line here.
];

fn main() -> ExitCode {
    let wanted: Vec<String> = std::env::args().skip(1).collect();
    let names: Vec<&str> = SUITES.iter().map(|(name, _)| *name).collect();
    if let Some(unknown) = wanted.iter().find(|name| !names.contains(&name.as_str())) {
        eprintln!("error: there is no suite {unknown}: choose from {}", names.join(", "));
        return ExitCode::FAILURE;
    }

    server::configure();
    println!("{}", server::describe());
    let mut report = Report::default();
    for (name, run) in SUITES {
        if (wanted.is_empty() && *name != NEEDS_CITUS) || wanted.iter().any(|wanted| wanted == name) {
            report.start_table(name);
            run(&mut report);
        }
    }
    println!("\n{}", report.summary());
    ExitCode::SUCCESS
}
