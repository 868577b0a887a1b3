//! `docs/reference` names all that a user can meet.

use std::fs;
use std::path::Path;

use loyalty_tests::repo_path;

use crate::markdown::Page;
use crate::read;
use crate::surface::surface;

#[test]
fn every_object_is_in_the_reference() {
    let pages = Page::under(Path::new("docs/reference"));
    let named: Vec<String> = pages.iter().flat_map(Page::names_in_code_and_headings).collect();
    let mut missing = surface("SELECT DISTINCT name FROM surface");
    missing.retain(|name| !named.contains(name) && !named.contains(&format!("loyalty.{name}")));
    assert!(missing.is_empty(), "docs/reference/ does not name {missing:#?}");
}

#[test]
fn the_columns_of_each_view_and_type_are_on_a_page_that_names_it() {
    let pages =
        Vec::from_iter(Page::under(Path::new("docs/reference")).iter().map(Page::names_in_code_and_headings));
    let mut relations = surface(
        "SELECT name, string_agg(attname, '|' ORDER BY attnum)
         FROM surface JOIN pg_attribute ON attrelid = to_regclass('loyalty.' || name) AND attnum > 0
         WHERE kind IN ('view', 'type') GROUP BY name",
    );
    assert!(!relations.is_empty());
    relations.retain(|names| {
        !pages.iter().any(|page| names.split('|').all(|name| page.iter().any(|word| word == name)))
    });
    assert!(relations.is_empty(), "no page of docs/reference/ names all of {relations:#?}");
}

/// A reason that is passed as a variable or a constant is not found.
#[test]
fn every_reason_of_an_error_is_in_the_reference() {
    // The caller gets `read_failed` for this one.
    const ONLY_LOGGED: &str = "source_changed";
    let source = source_under(&repo_path("src"));
    let calls =
        ["Error::refused(", "Error::not_ready("].into_iter().flat_map(|call| source.split(call).skip(1));
    let reasons = calls.filter_map(|arguments| arguments.trim_start().strip_prefix('"')?.split('"').next());
    assert_named("docs/reference/errors.md", reasons.filter(|reason| *reason != ONLY_LOGGED).collect());
}

#[test]
fn every_reason_why_a_rule_or_code_does_not_apply_is_in_the_reference() {
    let source = read(&repo_path("src/pricing/miss.rs"));
    let (_, from_function) = source.split_once("pub fn reason(").unwrap();
    let (function, _) = from_function.split_once("\n    }\n").unwrap();
    assert_named("docs/reference/pricing.md", function.split('"').skip(1).step_by(2).collect());
}

#[track_caller]
fn assert_named(page: &str, mut reasons: Vec<&str>) {
    assert!(!reasons.is_empty(), "the source no longer reads as this test expects");
    let text = Page::read(Path::new(page)).text;
    let first_cells = Vec::from_iter(text.lines().filter_map(|row| row.strip_prefix('|')?.split('|').next()));
    reasons.retain(|reason| !first_cells.iter().any(|cell| cell.contains(&format!("`{reason}`"))));
    assert!(reasons.is_empty(), "{page} has no row for {reasons:?}");
}

fn source_under(path: &Path) -> String {
    match fs::read_dir(path) {
        Ok(entries) => entries.map(|entry| source_under(&entry.unwrap().path())).collect(),
        Err(_) => read(path),
    }
}
