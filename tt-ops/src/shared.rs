//! Readers, writers and parameters that several programs share. A program names its tensors and buffers as they do.

use tt_kernel::prelude::*;

use crate::helpers::{push_tiles, write_tiles};
use crate::nan::push_probe;
use crate::view::Walk;

/// A writer's way from the last buffer to the result.
#[device]
pub struct Sink<Y> {
    pub noc: Noc1,
    pub y: Output<Y>,
    pub output: Consumer<Y>,
}

#[reader]
pub fn read_view<X: Format>(noc: Noc0, x: Input<X>, work: Span, from: Walk, mut input: Producer<X>) {
    for item in work {
        push_tiles(noc, x, from.position(item), 1, &mut input);
    }
}

#[writer]
pub fn write_pages<Y: Page>(noc: Noc1, y: Output<Y>, work: Span, mut output: Consumer<Y>) {
    write_tiles(noc, &mut output, y, work.start, work.len());
}

/// First gives compute a probe for NaN, if it is `probed`.
#[writer]
pub fn write_probed<Y: Format>(
    noc: Noc1,
    y: Output<Y>,
    work: Span,
    probed: bool,
    mut probes: Producer<Bf16>,
    mut output: Consumer<Y>,
) {
    if probed {
        push_probe(noc, &mut probes, 32);
    }
    write_tiles(noc, &mut output, y, work.start, work.len());
}
