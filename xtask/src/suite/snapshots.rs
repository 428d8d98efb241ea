//! The exported source, as text. Set `UPDATE_SNAPSHOTS` to accept a change, and then run `cargo xtask ttsim`.

use std::path::Path;

use tt_export::Export;
use tt_runtime::{Board, Device};

use crate::suite::{generated, written};

/// The kernels and the launcher, without the parts that are the same in every export.
fn source(export: &Export) -> String {
    let is_own = |path: &&str| path.ends_with(".cpp") || path.ends_with("_op.py") || *path == "run.json";
    let section = |path| {
        let text = export.text(path).unwrap();
        let own = match text.split_once("import re\n").zip(text.split_once("# What each tensor must be.")) {
            Some(((heading, _), (_, tables))) => format!("{heading}...{tables}"),
            None => text.into(),
        };
        format!("==== {path}\n{own}")
    };
    export.paths().filter(is_own).map(section).collect()
}

fn check(name: &str, export: &Export) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("src/suite/snapshots/{name}.txt"));
    if std::env::var_os("UPDATE_SNAPSHOTS").is_some() {
        std::fs::write(&path, source(export)).unwrap();
    }
    assert!(source(export) == std::fs::read_to_string(&path).unwrap(), "{name} is now:\n{}", source(export));
}

#[test]
fn written_programs_export_as_before() {
    let device = Device::open(Board::N150).unwrap();
    for (name, program) in written::PROGRAMS {
        check(name, &program(&device).unwrap());
    }
}

#[test]
fn every_program_runs_and_exports_on_both_chips() {
    for board in [Board::N300, Board::P100A] {
        let device = Device::open(board).unwrap();
        let written = written::PROGRAMS.iter().map(|(_, program)| program(&device).unwrap());
        let generated = (0..10).map(|seed| generated::tiles(&device, seed)).chain([generated::scalars(&device, 0)]);
        for export in written.chain(generated.map(|program| program.unwrap().1)) {
            assert!(export.paths().any(|path| path.ends_with(".expected.bin")));
            // The MLIR is printed only when it is read.
            assert!(export.paths().any(|path| path.ends_with(".mlir") && export.text(path).is_some()));
        }
    }
}
