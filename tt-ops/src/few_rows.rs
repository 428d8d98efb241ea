//! Moving only the rows of a tile that are in use. A decoder has one row to a tile, and the rest is padding.

use tt_kernel::prelude::*;

use crate::Tensor;
use crate::storage::is_block;
use crate::view::matrix_size;

/// The rows of a `Tile8`.
pub(crate) const SHORT: u32 = 8;

impl Tensor {
    /// What [`read_rows`] and [`write_rows`] are given for its tiles: their rows, or 32 to move them whole.
    pub(crate) fn rows_to_move(&self) -> u32 {
        match matrix_size(&self.shape)[0] {
            height @ ..=16 if !is_block(self.format()) => height as u32,
            _ => 32,
        }
    }
}

/// Starts reading the first `rows` of a tile.
#[device]
pub(crate) fn read_rows<F: Plain, const N: u8>(noc: Noc<N>, x: Input<F>, page: u32, rows: u32, to: &mut Back<F>) {
    if rows > 16 {
        noc.read(x.page(page), to);
        return;
    }
    for face in 0..2 {
        let elements = Span::new(256 * face, 256 * face + 16 * rows);
        noc.read(x.page(page).part(elements), &mut to[elements]);
    }
}

/// Starts writing the first `rows` of a tile.
#[device]
pub(crate) fn write_rows<F: Plain>(noc: Noc1, from: &Front<F>, rows: u32, y: Output<F>, page: u32) {
    if rows > 16 {
        noc.write(from, y.page(page));
        return;
    }
    for face in 0..2 {
        let elements = Span::new(256 * face, 256 * face + 16 * rows);
        noc.write(&from[elements], y.page(page).part(elements));
    }
}

/// Starts reading the first `rows` of a tile to the rows from `top` on, which lie in one face. So the *bands* of several
/// tiles can be *stacked* in one, and cost the vector unit no more than one does.
///
/// Blackhole reads DRAM only to an address that agrees modulo 64 bytes, so `top` is even for a format of 16 bits.
#[device]
pub(crate) fn read_band<F: Plain>(noc: Noc0, x: Input<F>, page: u32, rows: u32, top: u32, to: &mut Back<F>) {
    let (len, left) = (16 * rows, tile_index(top, 0));
    noc.read(x.page(page).part(0..len), &mut to[left..left + len]);
    noc.read(x.page(page).part(256..256 + len), &mut to[left + 256..left + 256 + len]);
}

/// Starts writing such a band back.
#[device]
pub(crate) fn write_band<F: Plain>(noc: Noc1, from: &Front<F>, rows: u32, top: u32, y: Output<F>, page: u32) {
    let (len, left) = (16 * rows, tile_index(top, 0));
    noc.write(&from[left..left + len], y.page(page).part(0..len));
    noc.write(&from[left + 256..left + 256 + len], y.page(page).part(256..256 + len));
}

/// Starts reading the first `rows` of a tile into a short one.
#[device]
pub(crate) fn read_short<F: Plain, const N: u8>(
    noc: Noc<N>,
    x: Input<F>,
    page: u32,
    rows: u32,
    to: &mut Back<Tile8<F>>,
) {
    let len = 16 * rows;
    noc.read(x.page(page).part(0..len), &mut to[0..len]);
    noc.read(x.page(page).part(256..256 + len), &mut to[128..128 + len]);
}

/// Starts writing the first `rows` of a short tile to a full one.
#[device]
pub(crate) fn write_short<F: Plain>(noc: Noc1, from: &Front<Tile8<F>>, rows: u32, y: InOut<F>, page: u32) {
    for face in 0..2 {
        noc.write(&from[128 * face..128 * face + 16 * rows], y.page(page).part(256 * face..256 * face + 16 * rows));
    }
}

/// Pushes a short tile that has `value` in its first row, and zeros below. It is a scaler, or with 0 a tile of zeros.
#[device]
pub(crate) fn push_short_row<F: Plain<Value = f32>, const N: u8>(noc: Noc<N>, to: &mut Producer<Tile8<F>>, value: f32) {
    let mut tile = to.reserve(1);
    noc.zero(&mut tile[0]);
    noc.read_barrier();
    if value != 0.0 {
        for face in 0..2 {
            noc.fill(&mut tile[0][128 * face..128 * face + 16], value);
        }
    }
    tile.push();
}

/// Ends a round of DST by pushing its first slot as a short tile.
#[device]
pub(crate) fn push_short<F: Plain>(dst: Dst<'_>, to: &mut Producer<Tile8<F>>) {
    let dst = dst.commit();
    let mut tile = to.reserve(1);
    dst[0].pack(&mut tile[0]);
    dst.release();
    tile.push();
}

/// Ends a round of DST by adding its first slot to `sum`, which the first term starts.
#[device]
pub(crate) fn pack_term(dst: Dst<'_>, is_first: bool, sum: &mut Back<Tile8<F32>>) {
    let dst = dst.commit();
    if is_first {
        dst[0].pack(sum);
    } else {
        dst[0].pack_add(sum);
    }
    dst.release();
}

/// Where 16 elements of a tile's `row` wait in a scratch row of 32. Blackhole reads DRAM only to an address that agrees
/// modulo 64 bytes, and from there they can go anywhere.
#[device]
pub(crate) fn staged(row: u32) -> Span {
    Span::new(row % 2 * 16, row % 2 * 16 + 16)
}

/// The elements of one row in a `face`, which is 0 for a tile's left half and 1 for its right.
#[device]
pub(crate) fn half_row(row: u32, face: u32) -> Span {
    let first = tile_index(row, 16 * face);
    Span::new(first, first + 16)
}
