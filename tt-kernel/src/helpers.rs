//! Ready `#[device]` helpers, written with nothing but the DSL.

use crate::device::buffer::Reserved;
use crate::device::noc::{Noc, NocCoord, NocRect, Semaphore};
use crate::device::page::Back;
use crate::{Format, Page, Plain, Tile, device};

/// Where a tile stores the element in `row` and `column`: a tile is four 16x16 faces, each row by row.
#[device]
pub fn tile_index(row: u32, column: u32) -> u32 {
    assert!(row < 32 && column < 32, "a tile has no element ({row}, {column})");
    512 * (row / 16) + 256 * (column / 16) + 16 * (row % 16) + column % 16
}

/// Makes `tile` the scaler of a reduction: `value` in the first row of each face, and zero elsewhere.
///
/// Use 1 for a sum or a maximum, and `1 / n` for a mean. It runs a read barrier.
#[device]
pub fn fill_scaler<F: Plain, const N: u8>(noc: Noc<N>, tile: &mut Back<F>, value: <F as Format>::Value) {
    noc.zero(tile);
    noc.read_barrier();
    for face in 0..4 {
        noc.fill(&mut tile[face * 256..face * 256 + 16], value);
    }
}

/// Fills `tile` with `inside` in its first `rows` rows and `columns` columns, and with `outside` elsewhere.
///
/// A ragged tensor's last tiles are masked with such a tile: 1 and 0 for [`mask`](crate::prelude::Slot::mask) or
/// `select`. Adding a mask of minus infinity does not remove padding, which may be infinite itself.
#[device]
pub fn fill_mask<F: Plain, const N: u8>(
    noc: Noc<N>,
    tile: &mut Back<F>,
    (rows, columns): (u32, u32),
    inside: <F as Format>::Value,
    outside: <F as Format>::Value,
) {
    noc.fill(tile, outside);
    for row in 0..rows.min(32) {
        for face in 0..2 {
            let first = tile_index(row, face * 16);
            let len = columns.saturating_sub(face * 16).min(16);
            noc.fill(&mut tile[first..first + len], inside);
        }
    }
}

/// The sender's half of the multicast handshake: gives `block` to the other cores of `cores`.
///
/// It waits until each of them has called [`receive_block`], sends, and returns once `block` may be pushed. The pages
/// must be filled and past their read barrier. The kernel needs a `write_barrier` before it ends.
#[device]
pub fn send_block<P: Page, const N: u8>(
    noc: Noc<N>,
    block: &Reserved<'_, P>,
    cores: NocRect<N>,
    ready: Semaphore,
    sent: Semaphore,
) {
    ready.wait_eq(cores.others());
    ready.set(0);
    noc.multicast_linked(block, cores);
    noc.multicast_set(sent, cores, 1);
    noc.flush();
}

/// A receiver's half of the multicast handshake: returns once `sender` has filled `block`, which may then be pushed.
///
/// The sender writes to the slots that its own block occupies, so both must push the same counts. The kernel needs
/// an `atomic_barrier` before it ends.
#[device]
pub fn receive_block<P: Page, const N: u8>(
    noc: Noc<N>,
    // Taken so that no kernel can say it is ready before it has reserved the room.
    _block: &Reserved<'_, P>,
    sender: NocCoord<N>,
    ready: Semaphore,
    sent: Semaphore,
) {
    sent.set(0);
    noc.increment(ready, sender, 1);
    sent.wait_eq(1);
}

/// Stores `value` in the padding of `tile`: all but its first `rows` rows and `columns` columns.
///
/// Padding holds anything. Make it 0 before a sum or a matrix product, and minus infinity before a maximum. The tile
/// must be past its read barrier.
#[device]
pub fn fill_padding<F: Plain, const N: u8>(
    noc: Noc<N>,
    tile: &mut Back<F>,
    (rows, columns): (u32, u32),
    value: <F as Format>::Value,
) {
    let first_row = if columns < 32 { 0 } else { rows };
    for row in first_row..32 {
        for face in 0..2 {
            let first = tile_index(row, face * 16);
            let kept = if row < rows { columns.saturating_sub(face * 16) } else { 0 };
            if kept < 16 {
                noc.fill(&mut tile[first + kept..first + 16], value);
            }
        }
    }
}

/// [`fill_padding`] for a tile of 16, 8 or 1 rows.
#[device]
pub fn fill_short_padding<T: Tile<Format: Plain>, const N: u8>(
    noc: Noc<N>,
    tile: &mut Back<T>,
    (rows, columns): (u32, u32),
    value: <<T as Page>::Format as Format>::Value,
) {
    let height = tile.width() / 32;
    assert!(height <= 16, "`fill_short_padding` takes a short tile; use `fill_padding`");
    for row in 0..height {
        for face in 0..2 {
            let first = 16 * (height * face + row);
            let kept = if row < rows { columns.saturating_sub(face * 16) } else { 0 };
            if kept < 16 {
                noc.fill(&mut tile[first + kept..first + 16], value);
            }
        }
    }
}
