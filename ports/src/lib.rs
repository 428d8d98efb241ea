//! Kernel sets that TT-NN uses in production, written again from their descriptions. `docs/ports.md` lists them.
//!
//! Each port runs on the model, holds its result to an `f64` reference, and gives its export to `cargo xtask ttsim`.

mod common;

use tt_export::Export;
use tt_runtime::{Device, Result};

/// Runs a port on the model and exports it. It panics if the result is not the reference's.
pub type Port = fn(&Device) -> Result<Export>;

/// Every port, under its row's number and its name.
pub const PORTS: &[(&str, Port)] = &[];

#[cfg(test)]
mod tests {
    use tt_runtime::{Board, Device};

    fn run_all(board: Board) {
        for (name, port) in super::PORTS {
            println!("{name}");
            port(&Device::open(board).unwrap()).unwrap_or_else(|error| panic!("{name}: {error}"));
        }
    }

    #[test]
    fn each_port_gives_its_reference_on_wormhole() {
        run_all(Board::N150);
    }

    #[test]
    fn each_port_gives_its_reference_on_blackhole() {
        run_all(Board::P150);
    }
}
