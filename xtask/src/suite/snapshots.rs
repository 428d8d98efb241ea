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

/// ttsim 1.10.0 agreed in every bit with the outputs that have these FNV-1a hashes, on Wormhole and on Blackhole.
/// Change one only after `cargo xtask ttsim written/dst` has agreed again.
const AGREED: [(&str, [u64; 2]); 10] = [
    ("dst-moves-16", [0xAF51_B668_ECE5_F006, 0x0727_3565_B3AF_638A]),
    ("dst-moves-32", [0x573F_471B_A5BE_3A41, 0x9A62_9184_A977_2989]),
    ("dst-sorts-16", [0x16F5_E081_EDD1_2F72, 0x16F5_E081_EDD1_2F72]),
    ("dst-sorts-32", [0x6546_B837_DECA_F459, 0x6546_B837_DECA_F459]),
    ("dst-rows-16", [0x2434_5301_0463_9510, 0x1996_91A0_68B5_A810]),
    ("dst-rows-32", [0x3DC8_10D4_8155_B160, 0xD238_ED2A_257D_8909]),
    ("dst-results-16", [0x9E83_ECE0_444C_BF36, 0x73B8_8CE5_3505_27C6]),
    ("dst-results-32", [0x7A04_6607_40E7_FA15, 0xC394_0062_CF52_53AD]),
    ("dst-tilize-16", [0x8A92_A5D7_B6CB_B7AD, 0x8A92_A5D7_B6CB_B7AD]),
    ("dst-tilize-32", [0x7356_53CC_1A04_07C5, 0x7356_53CC_1A04_07C5]),
];

#[test]
fn moves_within_dst_give_what_ttsim_gave() {
    let hash = |program: written::Program, board| {
        let export = program(&Device::open(board).unwrap()).unwrap();
        let folder = tempfile::tempdir().unwrap();
        export.write(folder.path()).unwrap();
        let mut outputs: Vec<_> = export.paths().filter(|path| path.ends_with(".expected.bin")).collect();
        outputs.sort_unstable();
        let bytes = outputs.into_iter().flat_map(|path| std::fs::read(folder.path().join(path)).unwrap());
        bytes.fold(0xCBF2_9CE4_8422_2325, |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01B3))
    };
    let programs = written::PROGRAMS.iter().filter(|(name, _)| name.starts_with("dst-"));
    let found = programs.map(|&(name, program)| (name, [Board::N150, Board::P150].map(|board| hash(program, board))));
    assert_eq!(found.collect::<Vec<_>>(), AGREED);
}
