use tt_kernel::prelude::*;
use tt_runtime::{Device, Error, Report};

#[reader]
#[requires(tiles % 4 == 0)]
fn read(tiles: u32) {
    assert_eq!(tiles / 4 * 4, tiles);
}

pub fn launch(device: &Device) -> Result<Report, Error> {
    device.run(read { tiles: 12 }.on(Core::new(0, 0)))
}
