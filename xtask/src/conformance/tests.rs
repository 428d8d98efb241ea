//! The repository's cases, and folders with something wrong.

use std::fs;
use std::path::PathBuf;

use clap::Parser;
use half::bf16;
use tt_examples::Reported;

use crate::conformance::{Cli, run};

const COPY: &str = r#"{"name": "case", "op": "copy", "a": "a.bf16.bin", "out": "bf16", "tiles": 4, "exact": true}"#;

fn tiles(value: impl Fn(f32) -> f32) -> Vec<u8> {
    let input = |index: u16| bf16::from_f32(0.25 + f32::from(index) / 1024.0).to_f32();
    (0..4096).flat_map(|index| bf16::from_f32(value(input(index))).to_le_bytes()).collect()
}

/// Runs a folder that has `listing` and `output` for both chips, and returns its error.
fn run_folder(name: &str, listing: &str, output: Option<&[u8]>) -> Result<(), String> {
    let folder = std::env::temp_dir().join(format!("tt-conformance-{}-{name}", std::process::id()));
    let write = |file: PathBuf, bytes: &[u8]| {
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, bytes).unwrap();
    };
    write(folder.join("inputs/a.bf16.bin"), &tiles(|x| x));
    for chip in ["wormhole", "blackhole"] {
        write(folder.join(format!("{chip}.jsonl")), listing.as_bytes());
        if let Some(output) = output {
            write(folder.join(chip).join("case.bin"), output);
        }
    }
    let outcome = run(Cli::parse_from(["conformance".as_ref(), folder.as_os_str()]));
    fs::remove_dir_all(folder).unwrap();
    outcome.map_err(|error| error.to_string())
}

#[test]
fn every_case_of_the_repository_matches() {
    tt_examples::run_with(run, "").unwrap();
}

#[test]
fn one_wrong_bit_fails_an_exact_case() {
    let mut output = tiles(|x| x);
    assert_eq!(run_folder("exact", &format!("\u{feff}{COPY}\r\n\r\n"), Some(&output)), Ok(()));
    output[5000] ^= 1;
    assert_eq!(run_folder("exact", COPY, Some(&output)), Err(Reported.to_string()));
}

#[test]
fn an_approximation_may_be_off_by_its_stated_error_on_the_normal_tiles() {
    let case = COPY.replace("copy", "sfpu_recip").replace("true", "false");
    let mut output = tiles(f32::recip);
    output[4096..].fill(0xFF);
    assert_eq!(run_folder("inexact", &case, Some(&output)), Ok(()));
    assert_eq!(run_folder("inexact", &case, Some(&tiles(|x| 1.02 / x))), Err(Reported.to_string()));
}

#[test]
fn a_malformed_folder_is_explained_with_the_file_and_line() {
    let output = tiles(|x| x);
    for (from, to, cause) in [
        ("}", "", "EOF while parsing an object at column"),
        (r#""op": "copy", "#, "", "missing field `op`"),
        ("copy", "cope", "there is no operation `cope`"),
        ("copy", "add", "`add 0 a` should read like `add 0 a b+1`"),
        (r#""bf16""#, r#""bf17""#, "there is no format `bf17`"),
        (r#""bf16""#, r#""f32""#, "case.bin has 8192 bytes, but 4 f32 tiles have 16384"),
        ("a.bf16", "c.bf16", "c.bf16.bin: "),
        ("a.bf16", "a", "does not name its format"),
        ("case", "other", "other.bin: "),
        ("4", "9", "`tiles` is 9"),
        ("true", "false", "`copy` is not a software approximation"),
    ] {
        let error = run_folder("malformed", &format!("{COPY}\n{}", COPY.replace(from, to)), Some(&output)).unwrap_err();
        assert!(error.contains("wormhole.jsonl:2: ") && error.contains(cause), "{error}");
    }
    assert!(run_folder("malformed", "\n", None).unwrap_err().ends_with("wormhole.jsonl lists no case"));
}
