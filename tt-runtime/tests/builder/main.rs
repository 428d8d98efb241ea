//! Programs from the builder are those of the macros, and their mistakes are errors of `build`.

mod agreement;
mod language;
mod launches;
mod misuse;
mod random;

use tt_runtime::{Board, Core, Device};

const CORE: Core = Core::new(0, 0);

fn device() -> Device {
    Device::open(Board::N150).unwrap()
}
