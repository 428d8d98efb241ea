//! The reported mistakes K01 to K40 of `docs/reference/bugs.md`, and the patterns that are legal.
//!
//! Each program here is right, and is run. Its mistakes are edits to its text, each with the level that must stop it.

mod arguments;
mod barriers;
mod compute;
mod counts;
mod legal;
mod memory;
mod multicast;
mod protocol;

#[path = "../support/judge.rs"]
mod judge;
mod mistake;
#[path = "../support/rustc.rs"]
mod rustc;

use std::fs;

#[test]
fn every_row_of_the_table_has_a_test_and_the_evidence_counts_them_right() {
    let root = env!("CARGO_MANIFEST_DIR");
    let files = fs::read_dir(format!("{root}/tests/bugs")).unwrap();
    let tests: String = files.map(|file| fs::read_to_string(file.unwrap().path()).unwrap()).collect();
    let page = fs::read_to_string(format!("{root}/../docs/reference/bugs.md")).unwrap();
    let level = |number: u32| {
        assert!(tests.contains(&format!("fn k{number:02}_")), "K{number:02} has no test");
        let row = page.lines().find(|line| line.starts_with(&format!("| [K{number:02}]"))).unwrap();
        row.split('|').nth(3).unwrap().trim()
    };
    let levels: Vec<_> = (1..=40).map(level).collect();
    let refused = levels.iter().filter(|level| level.starts_with(['1', '2', '3'])).count();
    let impossible = levels.iter().filter(|level| **level == "cannot be written").count();
    let evidence = fs::read_to_string(format!("{root}/../docs/evidence.md")).unwrap();
    assert!(evidence.contains(&format!("`cargo check` refuses {refused}:")), "{refused} are refused");
    assert!(evidence.contains(&format!("Another {impossible} cannot be written")), "{impossible} cannot be written");
}
