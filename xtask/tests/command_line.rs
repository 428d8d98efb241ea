//! The tasks as a maintainer types them, and the last lines that scripts read.

use std::process::{Command, Output};

fn xtask(arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_xtask"));
    command.args(arguments.split_whitespace());
    command
}

fn last_line(arguments: &str) -> String {
    let Output { status, stdout, stderr } = xtask(arguments).output().unwrap();
    assert!(status.success(), "{}", String::from_utf8_lossy(&stderr));
    String::from_utf8(stdout).unwrap().lines().last().unwrap().into()
}

fn error(command: &mut Command) -> String {
    let Output { status, stderr, .. } = command.output().unwrap();
    assert!(!status.success());
    String::from_utf8(stderr).unwrap()
}

#[test]
fn bench_ends_with_its_seconds() {
    assert!(last_line("bench add 64 --launches 1").parse::<f64>().unwrap() > 0.0);
}

#[test]
fn conformance_ends_with_its_count() {
    let line = last_line("conformance --only matmul_block");
    let (matching, total) = line.strip_suffix(" cases match").unwrap().split_once(" of ").unwrap();
    assert_eq!(matching, total);
}

#[test]
fn calibrate_ends_with_its_errors() {
    let line = last_line("calibrate --only sfpu_unary");
    assert!(line.contains(" rows modeled, median error "), "{line}");
}

#[test]
fn an_option_is_not_taken_for_a_folder() {
    assert!(error(&mut xtask("export-operations --folder")).contains("unexpected argument '--folder'"));
}

#[test]
fn ttsim_names_the_library_that_it_lacks() {
    assert!(error(xtask("ttsim --chip blackhole").env_remove("TTSIM_BLACKHOLE")).contains("set TTSIM_BLACKHOLE"));
    assert!(error(xtask("ttsim").env("TTSIM_WORMHOLE", "none.so")).contains("`none.so`, which is not a file"));
}

/// The script reads the table from its source, so a change of the table's layout can hide rows from it.
#[test]
fn the_recording_script_finds_every_tile_operation() {
    let mut python = Command::new("python3");
    python.args(["-B", "-c", "import record_vectors; print(*record_vectors.TABLE)"]);
    python.current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/scripts"));
    let found = String::from_utf8(python.output().unwrap().stdout).unwrap();
    let methods: Vec<_> = tt_kernel_ir::TileOp::ALL.iter().map(|op| op.method()).collect();
    assert_eq!(found.trim(), methods.join(" "));
}
