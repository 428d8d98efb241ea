//! The exporter's cases of `docs/reference/errors.md`. `ui-tests` describes the three files of a case.

#[cfg(target_os = "linux")]
mod device_differs;
#[cfg(target_os = "linux")]
#[path = "device_differs.right.rs"]
mod device_differs_twin;
mod edited_file;
#[path = "edited_file.right.rs"]
mod edited_file_twin;
mod half_precision;
#[path = "half_precision.right.rs"]
mod half_precision_twin;
#[cfg(target_os = "linux")]
mod no_simulator;
#[cfg(target_os = "linux")]
#[path = "no_simulator.right.rs"]
mod no_simulator_twin;
#[cfg(target_os = "linux")]
#[path = "../live/stand_in.rs"]
#[allow(dead_code, reason = "the tests of the live device use the rest")]
mod stand_in;

use tt_runtime::{Board, Device};

#[test]
fn f16_is_refused_as_shown() {
    let device = Device::open(Board::N150).unwrap();
    assert!(half_precision_twin::export(&device).unwrap().text("kernels/read.cpp").is_some());
    let message = half_precision::export(&device).unwrap_err().to_string();
    assert_eq!(message, include_str!("half_precision.stderr").trim_end());
}

#[test]
fn an_edited_file_is_kept_as_shown() {
    let export = half_precision_twin::export(&Device::open(Board::N150).unwrap()).unwrap();
    let [right, wrong] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    edited_file_twin::export_twice(&export, right.path()).unwrap();
    let message = edited_file::export_twice(&export, wrong.path()).unwrap_err().to_string();
    let message = message.replace(wrong.path().to_str().unwrap(), "out").replace('\\', "/");
    assert_eq!(message, include_str!("edited_file.stderr").trim_end());
}

#[test]
#[cfg(target_os = "linux")]
fn a_missing_simulator_is_named_as_shown() {
    let worker = stand_in::StandIn::new("works");
    no_simulator_twin::open(worker.options()).unwrap();
    let message = no_simulator::open(worker.options()).unwrap_err().to_string();
    assert_eq!(message, include_str!("no_simulator.stderr").trim_end());
}

#[test]
#[cfg(target_os = "linux")]
fn a_difference_is_named_as_shown() {
    let worker = stand_in::StandIn::new("differs");
    device_differs_twin::copy_on(worker.options()).unwrap();
    let message = device_differs::copy_on(worker.options()).unwrap_err().to_string();
    assert_eq!(message, include_str!("device_differs.stderr").trim_end());
}
