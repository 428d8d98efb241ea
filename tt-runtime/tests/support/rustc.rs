//! What `cargo check` says about a program, types included.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs, thread};

/// The `tt-kernel` that cargo built last, which lies beside this test.
fn library(directory: &Path) -> PathBuf {
    let is_library = |path: &PathBuf| {
        let name = path.file_name().unwrap().to_string_lossy();
        name.starts_with("libtt_kernel-") && name.ends_with(".rlib")
    };
    let files = fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path());
    files.filter(is_library).max_by_key(|path| path.metadata().unwrap().modified().unwrap()).unwrap()
}

/// Checks `text` as a crate of its own, and returns the errors, one line each.
pub fn errors(text: &str) -> Vec<String> {
    let directory = env::current_exe().unwrap().with_file_name("");
    let output = format!("{}/{}-{:?}", env!("CARGO_TARGET_TMPDIR"), std::process::id(), thread::current().id());
    let mut rustc = Command::new(env::var_os("RUSTC").unwrap_or("rustc".into()))
        .args(["-", "--edition=2024", "--crate-type=lib", "--emit=metadata", "--error-format=short", "-Awarnings"])
        .args(["--out-dir", &output])
        .arg(format!("-Ldependency={}", directory.display()))
        .arg(format!("--extern=tt_kernel={}", library(&directory).display()))
        .stdin(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    rustc.stdin.take().unwrap().write_all(text.as_bytes()).unwrap();
    let result = rustc.wait_with_output().unwrap();
    _ = fs::remove_dir_all(output);
    let report = String::from_utf8(result.stderr).unwrap();
    let errors: Vec<_> = report.lines().filter(|line| line.contains(": error")).map(str::to_owned).collect();
    assert_eq!(result.status.success(), errors.is_empty(), "{report}");
    errors
}
