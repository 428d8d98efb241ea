//! Pieces that the kernels of several operations share.

use tt_kernel::prelude::*;

/// Reads `count` consecutive pages of `x` into the start of a window, under one barrier.
#[device]
pub fn fetch<P: Page>(noc: Noc0, x: Input<P>, first: u32, count: u32, mut to: Reserved<'_, P>) -> Reserved<'_, P> {
    for i in 0..count {
        noc.read(x.page(first + i), &mut to[i]);
    }
    noc.read_barrier();
    to
}

/// Pushes `count` consecutive tiles of `x`, under one barrier. It spares the shortest operations a call of [`fetch`].
#[device]
pub(crate) fn push_tiles<F: Format>(noc: Noc0, x: Input<F>, first: u32, count: u32, to: &mut Producer<F>) {
    let mut tiles = to.reserve(count);
    for i in 0..count {
        noc.read(x.page(first + i), &mut tiles[i]);
    }
    noc.read_barrier();
    tiles.push();
}

/// Pushes one row of tiles of `x`, with `padding` to the right of its elements.
#[device]
pub(crate) fn push_padded_row<F: Plain>(noc: Noc0, x: Input<F>, row: u32, padding: F::Value, to: &mut Producer<F>) {
    let count = x.page_columns();
    let mut tiles = fetch(noc, x, row * count, count, to.reserve(count));
    fill_padding(noc, &mut tiles[count - 1], (32, in_last_tile(x.shape().2)), padding);
    tiles.push();
}

/// Has `write` start the writes from a window, and pops it once they have left.
#[device]
pub(crate) fn drain<P: Page>(noc: Noc1, window: Waited<'_, P>, write: impl Fn(&Front<[P]>)) {
    write(&window);
    noc.flush();
    window.pop();
}

/// Writes the next `count` pages of a buffer to consecutive pages of `y`, and waits until they have landed.
#[device]
pub(crate) fn write_tiles<P: Page>(noc: Noc1, from: &mut Consumer<P>, y: Output<P>, first: u32, count: u32) {
    for i in 0..count {
        drain(noc, from.wait(1), |tile| noc.write(&tile[0], y.page(first + i)));
    }
    noc.write_barrier();
}

/// Pushes a tile of zeros. Adding a row to it, broadcast, puts that row in every row of a slot.
#[device]
pub(crate) fn push_zeros<const N: u8>(noc: Noc<N>, to: &mut Producer<Bf16>) {
    let mut tile = to.reserve(1);
    noc.zero(&mut tile[0]);
    noc.read_barrier();
    tile.push();
}

/// Pushes a scaler that gives the first `columns` columns of a row sum the weight 1, and the others 0.
#[device]
pub(crate) fn push_scaler(noc: Noc1, to: &mut Producer<F32>, columns: u32) {
    push_weights(noc, to, columns, 1.0);
}

/// Pushes a tile with `weight` in the first `columns` columns of rows 0 and 16, and zeros elsewhere.
#[device]
pub(crate) fn push_weights<F: Plain<Value = f32>>(noc: Noc1, to: &mut Producer<F>, columns: u32, weight: f32) {
    let mut tile = to.reserve(1);
    noc.zero(&mut tile[0]);
    noc.read_barrier();
    for face in 0..4 {
        let weights = columns.saturating_sub(face % 2 * 16).min(16);
        noc.fill(&mut tile[0][face * 256..face * 256 + weights], weight);
    }
    tile.push();
}

/// How many of `len` rows or columns lie in the last tile.
#[device]
pub(crate) fn in_last_tile(len: u32) -> u32 {
    (len + 31) % 32 + 1
}

/// Overwrites the elements of one row of a tile, from `column` on.
#[device]
pub(crate) fn fill_row_from<F: Plain>(noc: Noc0, tile: &mut Back<F>, row: u32, column: u32, value: F::Value) {
    for face in column / 16..2 {
        let start = tile_index(row, face * 16);
        noc.fill(&mut tile[start + column.saturating_sub(face * 16)..start + 16], value);
    }
}

/// Starts zeroing the rows of a tile from `row` on, which is faster than storing zeros. It needs a read barrier.
#[device]
pub(crate) fn zero_rows_from<F: Plain, const N: u8>(noc: Noc<N>, tile: &mut Back<F>, row: u32) {
    for face in 0..4 {
        let kept = row.saturating_sub(face / 2 * 16);
        if kept < 16 {
            noc.zero(&mut tile[face * 256 + kept * 16..face * 256 + 256]);
        }
    }
}

/// Repeats a tile's first row down it, its first column across it, or both.
#[device]
pub(crate) fn spread<F: Plain, const N: u8>(noc: Noc<N>, tile: &mut Back<F>, (down, across): (bool, bool)) {
    if down && across {
        let value = tile.load(0);
        noc.fill(tile, value);
    } else if across {
        // Stores are slow, so the right faces are copied from the left ones.
        for row in 0..32 {
            let first = tile_index(row, 0);
            let value = tile.load(first);
            noc.fill(&mut tile[first..first + 16], value);
        }
        let here = noc.locate(noc.here());
        for face in [0u32, 512] {
            noc.read(tile[face..face + 256].on(here), &mut tile[face + 256..face + 512]);
        }
        noc.read_barrier();
    } else if down {
        // The rows of the two upper faces double four times, and then those faces are copied to the lower ones.
        let here = noc.locate(noc.here());
        for step in 0..4u32 {
            let len = 16u32 << step;
            for face in [0u32, 256] {
                noc.read(tile[face..face + len].on(here), &mut tile[face + len..face + 2 * len]);
            }
            noc.read_barrier();
        }
        noc.read(tile[0..512].on(here), &mut tile[512..1024]);
        noc.read_barrier();
    }
}

/// Copies a tile to a slot. `WIDE` says that it is `f32`, which the operand registers would cut to 10 fraction bits.
#[device]
pub(crate) fn load<F: Format, const WIDE: bool>(slot: &Slot, tile: &Front<F>) {
    if WIDE {
        slot.copy_direct(tile);
    } else {
        slot.copy(tile);
    }
}

/// Has `add` add a product or a reduction to the first slot. `apart` forms that in the last slot and adds on the vector
/// unit, which keeps a running sum clear of Wormhole's fault; the first slot must then have been written.
#[device]
pub(crate) fn add_to_sum(dst: &Dst<'_>, apart: bool, add: impl Fn(&Slot)) {
    let slot = if apart { 3 } else { 0 };
    if apart {
        dst[3].fill(0.0);
    }
    add(&dst[slot]);
    if apart {
        dst[0].add_slot(&dst[3]);
    }
}

/// Pops the window of an optional buffer.
#[device]
pub(crate) fn pop_if_some<F: Format>(window: Option<Waited<'_, F>>) {
    if let Some(window) = window {
        window.pop();
    }
}

/// Divides the first slot by a number, which it puts in the second. A product with the reciprocal would round twice.
#[device]
pub(crate) fn divide(dst: &Dst<'_>, divisor: f32) {
    dst[1].fill(divisor);
    dst[0].div_slot(&dst[1]);
}

/// Ends a round of DST by pushing its first slot to a buffer.
#[device]
pub(crate) fn push_slot<F: Format>(dst: Dst<'_>, to: &mut Producer<F>) {
    let dst = dst.commit();
    let mut tile = to.reserve(1);
    dst[0].pack(&mut tile[0]);
    dst.release();
    tile.push();
}

/// Pushes the maximum of each row of `tiles`.
#[device]
pub(crate) fn push_maxima<F: Format>(dst: Dst<'_>, tiles: &Front<[F]>, ones: &Front<F32>, to: &mut Local<F32>) {
    for i in 0..tiles.len() {
        dst[0].reduce_max_row(&tiles[i], ones);
    }
    push_slot(dst, &mut to.producer);
}
