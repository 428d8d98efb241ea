//! What the data-movement kernels of tile programs do with the elements of a tile.

use tt_kernel::prelude::*;

use crate::helpers::spread;

#[device]
pub(super) fn spread_tile<F: Plain, const N: u8>(noc: Noc<N>, tile: &mut Back<F>, down: bool, across: bool) {
    spread(noc, tile, (down, across));
}

#[device]
pub(super) fn clear_padding<F: Plain<Value = f32>, const N: u8>(
    noc: Noc<N>,
    tile: &mut Back<F>,
    rows: u32,
    columns: u32,
) {
    fill_padding(noc, tile, (rows, columns), 0.0);
}

/// Pushes a tile with each column's number in every row.
#[device]
pub(super) fn push_positions(noc: Noc1, to: &mut Producer<Bf16>) {
    let mut tile = to.reserve(1);
    for column in 0..32u32 {
        noc.store(&mut tile[0], tile_index(0, column), column as f32);
    }
    spread(noc, &mut tile[0], (true, false));
    tile.push();
}

/// Pushes a tile with 1 in its first `rows` rows and `columns` columns, and 0 elsewhere.
#[device]
pub(super) fn push_mask(noc: Noc1, to: &mut Producer<Bf16>, rows: u32, columns: u32) {
    let mut tile = to.reserve(1);
    for face in 0..2u32 {
        let (first, inside) = (face * 256, columns.saturating_sub(face * 16).min(16));
        noc.fill(&mut tile[0][first..first + inside], 1.0);
        noc.fill(&mut tile[0][first + inside..first + 16], 0.0);
    }
    spread(noc, &mut tile[0], (true, false));
    crate::helpers::zero_rows_from(noc, &mut tile[0], rows);
    noc.read_barrier();
    tile.push();
}

/// The writer's half of reducing the rows of a tile, since no value moves between the lanes of the vector unit.
///
/// Three times it gives a tile back with copies that are moved up, which compute merges. That leaves the result in
/// the first row, and the fourth time it repeats that row down the tile.
#[device]
pub(super) fn shift_rows(noc: Noc1, from: &mut Consumer<F32>, to: &mut Producer<F32>) {
    let here = noc.locate(noc.here());
    for turn in 0..4u32 {
        let tile = from.wait(1);
        let mut copies = to.reserve(4);
        for copy in 0..(8u32 >> turn).min(4) {
            // Rows 16, 8 and 24; then 2, 4 and 6; then 1.
            let shift = if turn == 0 { copy % 2 * 512 + copy / 2 * 128 } else { copy * (64 >> turn) };
            noc.read(tile[0][shift..1024].on(here), &mut copies[copy][0..1024 - shift]);
        }
        noc.read_barrier();
        tile.pop();
        if turn == 3 {
            spread(noc, &mut copies[0], (true, false));
        }
        copies.push();
    }
}
