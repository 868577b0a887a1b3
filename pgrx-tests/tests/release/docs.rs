//! The SQL in README.md and docs/ runs, and prints what the page says.
//!
//! A page's `sql` blocks run in order, in one `psql --quiet` session on a new server. A `text` block directly
//! after one is its output, errors included; without one it must raise no error. `sql ignore` does not run.
//! A page that creates the extension Citus is run by `make test-cluster` instead, on a new coordinator.
//!
//! `make test ONLY='release docs' PAGE=docs/points.md` runs one page, and `REWRITE=1` fills in its `text` blocks.

use std::env;
use std::fs::{self, File};
use std::path::Path;

use loyalty_tests::{Citus, Cluster, is_on_citus, output_of, repo_path};

use crate::markdown::{Example, Page};

const END_OF_BLOCK: &str = "-- end of block --";
const CREATE_CITUS: &str = "CREATE EXTENSION citus";

#[test]
fn every_example_prints_what_its_page_shows() {
    let rewrite = env::var_os("REWRITE").is_some();
    let mut faults = Vec::new();
    for mut page in chosen_pages() {
        let examples = page.examples();
        if examples.iter().any(|example| example.sql.code.contains(CREATE_CITUS)) != is_on_citus() {
            continue;
        }
        let outputs = run(&examples);
        if rewrite {
            for (example, output) in examples.iter().zip(&outputs).rev() {
                example.output.iter().for_each(|block| page.replace(block, output));
            }
            page.save();
        }
        faults.extend(faults_of(&page, &outputs));
    }
    assert!(faults.is_empty(), "\n{}", faults.join("\n\n"));
}

#[test]
fn every_link_to_a_file_leads_to_one() {
    let mut broken = Vec::new();
    for page in chosen_pages() {
        let folder = repo_path("").join(page.path.parent().unwrap());
        for link in page.links().iter().filter(|link| !link.contains("://")) {
            if !folder.join(link.split('#').next().unwrap()).exists() {
                broken.push(format!("{}: {link}", page.path.display()));
            }
        }
    }
    assert!(broken.is_empty(), "broken links: {broken:#?}");
}

#[test]
fn a_wrong_output_and_an_unexpected_error_are_both_caught() {
    let text = "```sql\nSELECT 1 AS n \\gset\n\\echo :n\n```\n```text\n1\n```\n\n\
                - ```sql\n  \\echo 2\n  ```\n\n  ```text\n  3\n  ```\n\n\
                ```sql ignore\nnonsense;\n```\n\n\
                ```sql\nSELECT 1 / 0;\n```\n";
    let mut page = Page { path: "page.md".into(), text: text.to_owned() };
    let examples = page.examples();
    let outputs = run(&examples);
    let error = "page.md:21 fails:\nERROR:  division by zero";
    assert_eq!(faults_of(&page, &outputs), ["page.md:9 prints:\n2\nbut the page shows:\n3", error]);

    page.replace(examples[1].output.as_ref().unwrap(), &outputs[1]);
    assert_eq!(page.text, text.replace("  3\n", "  2\n"));
}

fn chosen_pages() -> Vec<Page> {
    if let Some(path) = env::var_os("PAGE") {
        return vec![Page::read(Path::new(&path))];
    }
    let mut pages = Page::under(Path::new("docs"));
    pages.extend(["README.md", "examples/README.md"].map(|path| Page::read(Path::new(path))));
    pages
}

fn faults_of(page: &Page, outputs: &[String]) -> Vec<String> {
    let fault = |(example, output): (&Example, &String)| {
        let place = page.place_of(&example.sql);
        match example.output.as_ref().map(|block| tidy(&block.code)) {
            Some(shown) if shown != *output => {
                Some(format!("{place} prints:\n{output}\nbut the page shows:\n{shown}"))
            }
            None if has_error(output) => Some(format!("{place} fails:\n{output}")),
            _ => None,
        }
    };
    page.examples().iter().zip(outputs).filter_map(fault).collect()
}

fn has_error(output: &str) -> bool {
    let signs = ["ERROR:", "FATAL:", "WARNING:", "psql:", "invalid command", "error:"];
    output.lines().any(|line| signs.iter().any(|sign| line.starts_with(sign)))
}

/// Each example's output. The server is the page's own, since the roles that it creates belong to a whole server.
fn run(examples: &[Example]) -> Vec<String> {
    if examples.is_empty() {
        return Vec::new();
    }
    let script: String = examples.iter().map(|e| format!("{}\\echo {END_OF_BLOCK}\n", e.sql.code)).collect();
    let printed =
        if script.contains(CREATE_CITUS) { run_on_citus(&script) } else { run_on_one_server(&script) };
    let mut outputs: Vec<String> = printed.split(&format!("{END_OF_BLOCK}\n")).map(tidy).collect();
    let rest = outputs.pop().unwrap_or_default();
    assert!(
        rest.is_empty() && outputs.len() == examples.len(),
        "a block is not whole statements:\n{printed}"
    );
    outputs
}

fn run_on_one_server(script: &str) -> String {
    let cluster = Cluster::new();
    if !script.contains("CREATE EXTENSION loyalty") {
        cluster.connect().run("CREATE EXTENSION loyalty");
    }
    psql(&cluster, script)
}

/// The workers have Citus already, and the script has each node's host name in a variable.
fn run_on_citus(script: &str) -> String {
    let citus = Citus::unjoined();
    citus.workers.iter().for_each(|worker| worker.connect().run(CREATE_CITUS));
    let hosts = ["coordinator", "worker1", "worker2"].into_iter().zip(citus.nodes());
    let variables =
        String::from_iter(hosts.map(|(name, node)| format!("\\set {name} {}\n", node.folder().display())));
    psql(&citus.coordinator, &(variables + script))
}

fn psql(cluster: &Cluster, script: &str) -> String {
    let path = cluster.folder().join("page.sql");
    fs::write(&path, script).unwrap();
    // On standard input, psql words its errors as it does at a prompt.
    let mut psql = cluster.command("sh");
    psql.args(["-c", "psql --no-psqlrc --quiet 2>&1"]).env("LC_ALL", "C.UTF-8").current_dir(repo_path(""));
    output_of(psql.stdin(File::open(path).unwrap()))
}

/// Editors strip the spaces that psql leaves at the ends of lines.
fn tidy(output: &str) -> String {
    output.trim_end().lines().map(str::trim_end).collect::<Vec<_>>().join("\n")
}
