//! Descriptors, and compiled models on other boards.

use tt_compile::{Board, Code, Context, Executable, Options, compile, load_board, save_board};

use crate::models::*;
use crate::stored::{bytes_of, with_file};

fn read(text: &str) -> tt_compile::Result<Board> {
    with_file(text.as_bytes(), |path| load_board(path))
}

#[test]
fn every_board_comes_back_from_its_descriptor() {
    let harvested = [
        Board::N300.with_harvested_rows(&[7, 10]).unwrap().with_grid(8, 7).unwrap(),
        Board::N150.with_harvested_rows(&[]).unwrap().with_grid(8, 10).unwrap(),
        Board::P100A.with_harvested_columns(&[2, 12]).unwrap().with_harvested_dram_bank(None).unwrap(),
    ];
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("board.json");
    for &board in Board::ALL.iter().chain(&harvested) {
        save_board(board, &path).unwrap();
        assert_eq!(load_board(&path).unwrap(), board);
    }
}

#[test]
fn a_descriptor_of_version_1_reads_as_it_did() {
    let full = r#"{"version": 1, "product": "p100a", "grid": [11, 9], "harvested_rows": [], "harvested_columns": [2, 12],
        "harvested_dram_banks": [3], "architecture": "blackhole", "l1_bytes": 1572864, "dram_banks": 7}"#;
    assert_eq!(read(full).unwrap().to_string(), "p100a (11x9 grid, columns [2, 12] harvested, DRAM bank 3 harvested)");
    assert_eq!(read("\u{feff}{\r\n\"version\": 1,\r\n\"product\": \"N300\"\r\n}\r\n").unwrap(), Board::N300);
}

#[test]
fn a_later_descriptor_is_refused_for_its_version() {
    let error = read(r#"{"chips": 2, "version": 2}"#).unwrap_err();
    assert!(error.code() == Code::Board && error.to_string().contains("it has version 2"), "{error}");
}

#[test]
fn a_wrong_descriptor_says_why() {
    let cases = [
        (r#""grid": [9, 9]"#, Code::Board, "it has 8x9 live cores"),
        (r#""harvested_rows": [6]"#, Code::Board, "6 is not one of Wormhole's Tensix rows"),
        (r#""harvested_columns": [1]"#, Code::Board, "harvested by rows"),
        (r#""l1_bytes": 1000"#, Code::Board, "its `l1_bytes` is 1000, and such a board has 1499136"),
        (r#""architecture": "blackhole""#, Code::Board, "such a board has wormhole"),
        (r#""harvested": [1]"#, Code::File, "unknown field `harvested`"),
        (r#""grid": "8x8""#, Code::File, "line 1"),
    ];
    for (field, code, expected) in cases {
        let error = read(&format!(r#"{{"version": 1, "product": "n150", {field}}}"#)).unwrap_err();
        assert!(error.code() == code && error.to_string().contains(expected), "{error}");
    }
}

#[test]
fn a_file_runs_with_any_harvesting_and_says_why_it_does_not_fit() {
    let small = Board::N150.with_grid(2, 2).unwrap();
    let model = compile(&layers(1, 256), small, &Options::default()).unwrap();
    let inputs = [("x", floats(&[256, 256], 7))];
    with_file(&bytes_of(&model), |path| {
        assert_eq!(Executable::load(path).unwrap().board(), small);
        let other = Executable::load_for(path, Board::N300.with_harvested_rows(&[1, 2]).unwrap()).unwrap();
        assert_eq!(other.run(&inputs).unwrap(), model.run(&inputs).unwrap());
        let misfits = [
            (Board::P150, "needs a Wormhole, not a Blackhole"),
            (Board::N150.with_grid(8, 1).unwrap(), "needs 2x2 cores, where there are 8x1"),
        ];
        for (board, expected) in misfits {
            let error = Executable::load_for(path, board).unwrap_err();
            assert!(error.code() == Code::Board && error.to_string().contains(expected), "{error}");
        }
    });
    assert_eq!(model.run_on(&Context::open(Board::N150).unwrap(), &inputs).unwrap_err().code(), Code::Board);
}
