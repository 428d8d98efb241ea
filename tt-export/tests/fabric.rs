//! A kernel that spans chips is refused by name.

use tt_kernel::prelude::*;
use tt_runtime::{Board, Code, Device};

#[writer]
fn greet(noc: Noc1, fabric: Fabric) {
    fabric.connect(noc, Direction::East, 0).close();
}

#[test]
fn a_fabric_kernel_is_not_exported() {
    let device = Device::open(Board::N300).unwrap();
    let error = tt_export::Export::new(&device, greet {}.on(Core::new(0, 0))).unwrap_err();
    assert_eq!(error.code(), Code::NotExportable);
    assert!(error.to_string().contains("`greet` uses TT-Fabric"), "{error}");
}
