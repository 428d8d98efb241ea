//! Writes the seeded programs that `tests/same_as_host` compiles twice: as plain Rust, and as kernels.

use std::fmt::Write;
use std::path::Path;
use std::{env, fs, io};

#[path = "scalar_programs/draw.rs"]
mod draw;

/// The types, traits and helpers that every program may use.
const ITEMS: &str = include_str!("scalar_programs/items.rs");

fn setting(name: &str, default: u64) -> io::Result<u64> {
    println!("cargo::rerun-if-env-changed={name}");
    let Ok(text) = env::var(name) else { return Ok(default) };
    text.parse().map_err(|_| io::Error::other(format!("{name} must be a whole number, not `{text}`")))
}

fn main() -> io::Result<()> {
    let first = setting("SCALAR_SEED", 0)?;
    let seeds = first..first + setting("SCALAR_PROGRAMS", 24)?;
    let mut functions = ITEMS.to_owned();
    let mut kernels = String::new();
    let mut table = String::new();
    for seed in seeds {
        let body = draw::body(seed);
        let name = format!("program_{seed}");
        writeln!(functions, "#[device]\npub fn {name}(a: u32, b: u32) -> Option<u32> {body}")
            .map_err(io::Error::other)?;
        writeln!(kernels, "kernel!(kernel_{seed}, {name});").map_err(io::Error::other)?;
        writeln!(table, "case!({seed}, kernel_{seed}, {name}, {body:?}),").map_err(io::Error::other)?;
    }
    let folder = env::var_os("OUT_DIR").ok_or_else(|| io::Error::other("cargo sets OUT_DIR"))?;
    let folder = Path::new(&folder);
    fs::write(folder.join("host.rs"), functions.replace("#[device]", ""))?;
    fs::write(folder.join("device.rs"), functions + &kernels)?;
    fs::write(folder.join("cases.rs"), format!("[{table}]"))
}
