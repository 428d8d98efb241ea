//! Readers, writers and parameters that several programs share. A program names its tensors and buffers as they do.

use tt_kernel::prelude::*;

use crate::helpers::{in_last_tile, push_scaler, push_tiles, push_zeros, write_tiles};
use crate::nan::push_probe;
use crate::view::Walk;

/// A writer's way from the last buffer to the result.
#[device]
pub struct Sink<Y> {
    pub noc: Noc1,
    pub y: Output<Y>,
    pub output: Consumer<Y>,
}

/// The buffers of a compute kernel that normalises rows, whose writer is [`write_rows`].
#[device]
pub struct RowBuffers<X, Y> {
    pub input: Consumer<X>,
    pub terms: Local<F32>,
    pub statistic: Local<F32>,
    pub magnitudes: Option<Local<F32>>,
    pub scaler: Consumer<F32>,
    pub constants: Consumer<Bf16>,
    pub constant_count: u32,
    pub output: Producer<Y>,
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

/// Writes rows of tiles. First it gives compute two scalers, the second for a row's last tile, and the first
/// `constant_count` of these: a tile of zeros, a probe, and a probe for the last tile.
#[writer]
pub fn write_rows<Y: Format>(
    noc: Noc1,
    y: Output<Y>,
    work: Span,
    width: u32,
    constant_count: u32,
    mut scaler: Producer<F32>,
    mut constants: Producer<Bf16>,
    mut output: Consumer<Y>,
) {
    push_scaler(noc, &mut scaler, 32);
    push_scaler(noc, &mut scaler, in_last_tile(width));
    if constant_count > 0 {
        push_zeros(noc, &mut constants);
    }
    for index in 1..constant_count {
        push_probe(noc, &mut constants, if index == 1 { 32 } else { in_last_tile(width) });
    }
    write_tiles(noc, &mut output, y, work.start * width.div_ceil(32), work.len() * width.div_ceil(32));
}
