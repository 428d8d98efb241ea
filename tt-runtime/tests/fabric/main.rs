//! Kernels that span chips.

mod bugs;
mod messages;
mod mistakes;

use tt_runtime::{Bf16, Cluster, Code, Report, Result, Tensor, Topology};

const TILE: usize = 32 * 32;

fn open(topology: Topology) -> Cluster {
    Cluster::open(topology).unwrap()
}

/// On each chip, a column of `pages` tiles, of which tile `page` holds `value(chip, page)`.
fn tiles(cluster: &Cluster, pages: usize, value: impl Fn(usize, usize) -> usize) -> Vec<Tensor<Bf16>> {
    let tensors = cluster.devices().iter().enumerate().map(|(chip, device)| {
        let values: Vec<_> = (0..pages * TILE).map(|index| value(chip, index / TILE) as f32).collect();
        device.upload(&values, [32 * pages, 32]).unwrap()
    });
    tensors.collect()
}

/// The one value of each tile on each chip.
fn values(tensors: &[Tensor<Bf16>]) -> Vec<Vec<usize>> {
    let value = |tile: &[f32]| {
        assert!(tile.iter().all(|element| *element == tile[0]));
        tile[0] as usize
    };
    tensors.iter().map(|tensor| tensor.device().download(tensor).unwrap().chunks(TILE).map(value).collect()).collect()
}

#[track_caller]
fn assert_fails(outcome: Result<Report>, code: Code, phrases: &[&str]) {
    let error = outcome.unwrap_err();
    assert_eq!(error.code(), code, "{error}");
    for phrase in phrases {
        assert!(error.to_string().contains(phrase), "no `{phrase}` in:\n{error}");
    }
}
