//! Installs what a device on Tenstorrent's simulator needs, apart from the simulator's own library.

use std::env;
use std::process::ExitCode;

const USAGE: &str = "usage: tt-simulator-setup

Installs ttnn 0.81.1 and a compiler for kernels under ~/.cache/tt-kernel: 2 GB, once.
It needs micromamba, and x86-64 Linux with glibc 2.34 or later.";

fn main() -> ExitCode {
    if env::args_os().len() > 1 {
        eprintln!("{USAGE}");
        return ExitCode::from(2);
    }
    eprintln!("setting up TT-Metalium, which takes a few minutes the first time");
    match tt_export::set_up_simulator() {
        Ok((folder, status)) if status.success() => {
            println!("TT-Metalium is in {}. Now set TTSIM_LIB to a chip's libttsim.so.", folder.display());
            return ExitCode::SUCCESS;
        }
        Ok((_, status)) => eprintln!("error: the set-up failed ({status}); it can be run again"),
        Err(error) => eprintln!("error: cannot run the set-up: {error}"),
    }
    ExitCode::FAILURE
}
