//! Kernel sets that TT-NN uses in production, written again from their descriptions. `docs/ports.md` lists them.
//!
//! Each port runs on the model, holds its result to an `f64` reference, and gives its export to `cargo xtask ttsim`.

mod all_gather;
mod binary;
mod blocks;
mod bmm;
mod common;
mod conv;
mod dram_matmul;
mod embedding;
mod flash_decode;
mod layer_norm;
mod layout;
mod multicast_matmul;
mod qkv_heads;
mod reduce;
mod reshard;
mod rotary;
mod sharded_broadcast;
mod sharded_layer_norm;
mod sharded_unary;
mod softmax;
mod sort;
mod spill;
mod steps;
mod transpose;
mod typecast;
mod unary;
mod update_cache;

use tt_export::Export;
use tt_runtime::{Cluster, Device, Result};

/// Runs a port on the model and exports it. It panics if the result is not the reference's.
pub type Port = fn(&Device) -> Result<Export>;

/// Every port, under its row's number and its name.
pub const PORTS: &[(&str, Port)] = &[
    ("01-unary", unary::run),
    ("02-sharded-unary", sharded_unary::run),
    ("03-typecast", typecast::run),
    ("04-bmm", bmm::run),
    ("05-transpose", transpose::run),
    ("06-tilize", layout::tilize),
    ("06-untilize", layout::untilize),
    ("07-reduce-max", reduce::max),
    ("07-reduce-min", reduce::min),
    ("07-reduce-negated", reduce::negated),
    ("07-reduce-sum", reduce::sum),
    ("08-binary", binary::run),
    ("09-sharded-broadcast", sharded_broadcast::run),
    ("10-qkv-heads", qkv_heads::run),
    ("11-embedding", embedding::run),
    ("12-reshard", reshard::run),
    ("13-rotary", rotary::run),
    ("14-softmax", softmax::run),
    ("15-layer-norm", layer_norm::layer),
    ("15-rms-norm", layer_norm::rms),
    ("16-update-cache", update_cache::run),
    ("17-spill", spill::run),
    ("18-multicast-matmul", multicast_matmul::run),
    ("19-dram-matmul", dram_matmul::run),
    ("20-sharded-layer-norm", sharded_layer_norm::run),
    ("21-sort", sort::run),
    ("22-flash-decode", flash_decode::run),
    ("23-conv", conv::run),
];

/// The same for one row of chips.
pub type MeshPort = fn(&Cluster) -> Result<Export>;

/// Every port that spans chips.
pub const MESH_PORTS: &[(&str, MeshPort)] = &[("24-all-gather", all_gather::run)];

#[cfg(test)]
mod tests {
    use tt_runtime::{Board, Cluster, Device, Topology};

    fn run_all(board: Board) {
        for (name, port) in super::PORTS {
            println!("{name}");
            _ = port(&Device::open(board).unwrap()).unwrap_or_else(|error| panic!("{name}: {error}"));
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

    #[test]
    fn each_port_on_several_chips_gives_its_reference() {
        for topology in [Topology::p300(), Topology::n300(), Topology::line(5)] {
            for (name, port) in super::MESH_PORTS {
                _ = port(&Cluster::open(topology.clone()).unwrap()).unwrap_or_else(|error| panic!("{name}: {error}"));
            }
        }
    }
}
