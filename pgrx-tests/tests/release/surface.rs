//! The public SQL surface is what `surface.txt` lists, on every version of PostgreSQL, and all of it has a comment.

use std::fs;
use std::path::PathBuf;

use loyalty_tests::{Cluster, Conn};

use crate::upgrade::RELEASED;
use crate::{assert_same_text, beside_the_tests, freeze, read};

#[test]
fn the_surface_is_the_listed_one() {
    let path = beside_the_tests("surface.txt");
    let listing = listing();
    if freeze::is_wanted() {
        fs::write(&path, &listing).unwrap();
    }
    let advice =
        "Nothing released may be renamed or removed. To add to it, raise the version and `make freeze`.";
    assert_same_text(&read(&path), &listing, advice);
}

#[test]
fn every_released_listing_has_only_been_added_to() {
    let current = read(&beside_the_tests("surface.txt"));
    let current = Vec::from_iter(current.split("\n\n").map(lines_and_grants));
    for version in RELEASED {
        // 0.1.0's listing also says how its views hide programs. `hidden_programs.rs` tests that they still do.
        let released = read(&released_listing(version)).replace(" with security_barrier=true", "");
        for (lines, grants) in released.split("\n\n").map(lines_and_grants) {
            let is_kept = current.iter().any(|(current_lines, current_grants)| {
                current_lines.starts_with(&lines) && grants.iter().all(|grant| current_grants.contains(grant))
            });
            assert!(is_kept, "{version} has this, which is gone or changed: {lines:#?} {grants:#?}");
        }
    }
}

fn lines_and_grants(object: &str) -> (Vec<&str>, Vec<&str>) {
    object.lines().partition(|line| !line.starts_with("    grant "))
}

#[test]
fn every_function_type_and_view_has_a_comment() {
    let uncommented = surface(
        "SELECT kind, name FROM surface WHERE kind IN ('function', 'type', 'view') AND coalesce(comment, '') = ''",
    );
    assert!(uncommented.is_empty(), "no COMMENT on {uncommented:#?}");
}

pub fn listing() -> String {
    surface("SELECT listing FROM surface ORDER BY kind, name, listing").join("\n\n") + "\n"
}

pub fn released_listing(version: &str) -> PathBuf {
    beside_the_tests("surfaces").join(format!("{version}.txt"))
}

/// The names of the public objects of one kind.
pub fn names_of(conn: &Conn, kind: &str) -> Vec<String> {
    define_view(conn);
    conn.rows(&format!("SELECT DISTINCT name FROM surface WHERE kind = '{kind}' ORDER BY name"))
}

/// On a server of its own, since other tests change the roles of the one that they share.
pub fn surface(query: &str) -> Vec<String> {
    let cluster = Cluster::new();
    let conn = cluster.connect();
    conn.run("CREATE EXTENSION loyalty");
    define_view(&conn);
    conn.rows(query)
}

fn define_view(conn: &Conn) {
    conn.run(include_str!("surface.sql"));
}
