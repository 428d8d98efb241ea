//! What the ports share on the host.

use tt_export::Export;
use tt_kernel::Launch;
use tt_runtime::{Device, Result};

/// Runs the launch on the model, and exports it with its inputs and outputs.
pub fn record(device: &Device, launch: Launch<'_>) -> Result<Export> {
    Export::options().export_with_run(device, launch).map(|(export, _)| export)
}

/// Seeded values from -2 to 2 that `bf16` holds exactly.
pub fn floats(seed: u64, count: usize) -> Vec<f32> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..count).map(|_| f32::from(random.i8(..)) / 64.0).collect()
}

/// Panics unless each result is within `tolerance` of its reference: relative to it above 1, and absolute below.
#[track_caller]
pub fn assert_close(results: &[f32], reference: &[f64], tolerance: f64) {
    assert_eq!(results.len(), reference.len());
    for (index, (&result, &expected)) in results.iter().zip(reference).enumerate() {
        let error = (f64::from(result) - expected).abs();
        assert!(error <= tolerance * expected.abs().max(1.0), "element {index} is {result}, not {expected}");
    }
}
