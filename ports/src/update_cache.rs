//! Row 16: writes each user's new key into one row of a tiled cache.
//!
//! Compute turns the 32 cached rows round the position into plain rows, the writer puts the new one among them, and
//! compute makes tiles of them again. The rows go back under a second name for the same memory, so only one is copied.

use tt_export::Export;
use tt_runtime::{Cores, Device, Result, split};

use crate::common::{assert_close, floats, record};

#[tt_kernel::program(buffers(
    new_tiles = 2 * across,
    old_tiles = 2 * group * across,
    new_rows(depth = 2 * 32, width = 32 * across),
    old_rows(depth = 2 * group * 32, width = 32 * across),
    updated_rows(depth = 2 * group * 32, width = 32 * across, shares = old_rows),
    updated_tiles = 2 * group * across,
))]
#[requires(across > 0, group > 0, users % group == 0, users <= 32)]
mod cache_update {
    use tt_kernel::prelude::*;

    /// The first tile of the row of tiles that holds `position`, in a cache of `[users, heads, positions, width]`.
    #[device]
    fn first_tile(cache: InOut<Bf16>, users: u32, user: u32, head: u32, position: u32) -> u32 {
        let (matrices, positions, _) = cache.shape();
        let matrix = user * (matrices / users) + head;
        (matrix * positions.div_ceil(32) + position / 32) * cache.page_columns()
    }

    #[reader]
    fn read(
        noc: Noc0,
        cache: InOut<Bf16>,
        keys: Input<Bf16>,
        heads: Span,
        users: u32,
        group: u32,
        across: u32,
        position: u32,
        mut new_tiles: Producer<Bf16>,
        mut old_tiles: Producer<Bf16>,
    ) {
        for head in heads {
            let mut new = new_tiles.reserve(across);
            for tile in 0..across {
                noc.read(keys.page(head * across + tile), &mut new[tile]);
            }
            noc.read_barrier();
            new.push();
            for step in 0..users / group {
                let mut old = old_tiles.reserve(group * across);
                for member in 0..group {
                    let first = first_tile(cache, users, step * group + member, head, position);
                    for tile in 0..across {
                        noc.read(cache.page(first + tile), &mut old[member * across + tile]);
                    }
                }
                noc.read_barrier();
                old.push();
            }
        }
    }

    #[device]
    fn to_rows(regs: &mut DstRegs, tiles: &mut Consumer<Bf16>, rows: &mut Producer<Row<Bf16>>, across: u32) {
        let from = tiles.wait(across);
        let mut to = rows.reserve(32);
        regs.untilize(&from, &mut to);
        to.push();
        from.pop();
    }

    #[compute]
    fn convert(
        mut regs: DstRegs,
        heads: Span,
        users: u32,
        group: u32,
        across: u32,
        mut new_tiles: Consumer<Bf16>,
        mut old_tiles: Consumer<Bf16>,
        mut new_rows: Producer<Row<Bf16>>,
        mut old_rows: Producer<Row<Bf16>>,
        mut updated_rows: Consumer<Row<Bf16>>,
        mut updated_tiles: Producer<Bf16>,
    ) {
        for _ in heads {
            to_rows(&mut regs, &mut new_tiles, &mut new_rows, across);
            for _ in 0..users / group {
                for _ in 0..group {
                    to_rows(&mut regs, &mut old_tiles, &mut old_rows, across);
                }
                for _ in 0..group {
                    let from = updated_rows.wait(32);
                    let mut to = updated_tiles.reserve(across);
                    regs.tilize(&from, &mut to);
                    to.push();
                    from.pop();
                }
            }
        }
    }

    #[writer]
    fn write(
        noc: Noc1,
        cache: InOut<Bf16>,
        heads: Span,
        users: u32,
        group: u32,
        across: u32,
        position: u32,
        mut new_rows: Consumer<Row<Bf16>>,
        mut old_rows: Consumer<Row<Bf16>>,
        mut updated_rows: Producer<Row<Bf16>>,
        mut updated_tiles: Consumer<Bf16>,
    ) {
        for head in heads {
            let new = new_rows.wait(32);
            for step in 0..users / group {
                for member in 0..group {
                    let old = old_rows.wait(32);
                    let mut updated = updated_rows.reserve(32);
                    // These are the same slots, so the other 31 rows are in place.
                    updated.keep();
                    noc.read(&new[step * group + member], &mut updated[position % 32]);
                    noc.read_barrier();
                    updated.push();
                    old.pop();
                }
                for member in 0..group {
                    let tiles = updated_tiles.wait(across);
                    let first = first_tile(cache, users, step * group + member, head, position);
                    for tile in 0..across {
                        noc.write(&tiles[tile], cache.page(first + tile));
                    }
                    noc.flush();
                    tiles.pop();
                }
            }
            new.pop();
        }
        noc.write_barrier();
    }
}

pub fn run(device: &Device) -> Result<Export> {
    const USERS: usize = 6;
    const HEADS: usize = 3;
    const POSITIONS: usize = 64;
    const WIDTH: usize = 64;
    const POSITION: usize = 45;
    let old = floats(1, USERS * HEADS * POSITIONS * WIDTH);
    let new = floats(2, HEADS * USERS * WIDTH);
    let mut cache = device.upload(&old, [USERS, HEADS, POSITIONS, WIDTH])?;
    let keys = &device.upload(&new, [HEADS, USERS, WIDTH])?;
    let cores = Cores::grid(2, 1);
    let arguments = cache_update::Args {
        cache: &mut cache,
        keys,
        heads: split(HEADS as u32),
        users: USERS as u32,
        group: 2,
        across: WIDTH as u32 / 32,
        position: POSITION as u32,
    };
    let export = record(device, arguments.on(cores))?;

    let mut reference: Vec<_> = old.into_iter().map(f64::from).collect();
    for (index, value) in new.into_iter().enumerate() {
        let head = index / (USERS * WIDTH);
        let user = index / WIDTH % USERS;
        reference[((user * HEADS + head) * POSITIONS + POSITION) * WIDTH + index % WIDTH] = value.into();
    }
    assert_close(&device.download(&cache)?, &reference, 0.0);
    Ok(export)
}
