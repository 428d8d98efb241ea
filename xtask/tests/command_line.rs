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
fn the_recording_script_finds_every_call_of_metalium() {
    let mut python = Command::new("python3");
    python.args(["-B", "-c", "import record_vectors; print(*record_vectors.TABLE)"]);
    python.current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/scripts"));
    let found = String::from_utf8(python.output().unwrap().stdout).unwrap();
    let of_metalium = tt_kernel_ir::TileOp::ALL.iter().filter(|op| op.metalium().is_some());
    let methods: Vec<_> = of_metalium.map(|op| op.method()).collect();
    assert_eq!(found.trim(), methods.join(" "));
}

#[test]
fn mutants_counts_the_mistakes_in_a_lesson() {
    let Output { status, stdout, stderr } = xtask("mutants examples/add").output().unwrap();
    assert!(status.success(), "{}", String::from_utf8_lossy(&stderr));
    let report = String::from_utf8(stdout).unwrap();
    let row = |kind: &str| -> Vec<u32> {
        let cells = report.lines().find_map(|line| line.strip_prefix(&format!("| {kind} |"))).unwrap();
        cells.split('|').take(3).map(|cell| cell.trim().parse().unwrap()).collect()
    };
    for kind in ["Count of a window", "Bound of a loop", "Barrier"] {
        let [made, found, refused] = row(kind)[..] else { panic!("{report}") };
        assert!(made >= found && found == refused && refused > 0, "{report}");
    }
    // A deeper buffer is no mistake.
    assert!(row("Depth")[1] < row("Depth")[0], "{report}");
    assert!(report.contains("| `examples/add::add` | proved |"), "{report}");
}

#[test]
fn mutants_lists_the_programs_for_a_wrong_name() {
    assert!(error(&mut xtask("mutants add")).contains("\n  examples/add::add\n"));
}
