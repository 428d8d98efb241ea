//! Buffers of different formats and sizes in one memory, and a buffer that compute moves.

use tt_export::Export;
use tt_kernel::Core;
use tt_runtime::{Device, Result};

use super::{floats, record};

#[tt_kernel::program(buffers(
    narrow = 2,
    bits(depth = 2, shares = narrow),
    wide(depth = 2, shares = narrow),
    words(depth = 5, width = 96, shares = narrow),
    copied = 1,
))]
mod views {
    use tt_kernel::prelude::*;

    #[reader]
    fn read(noc: Noc0, x: Input<Bf16>, mut narrow: Producer<Bf16>) {
        for page in 0..2 {
            let mut tile = narrow.reserve(1);
            noc.read(x.page(page), &mut tile[0]);
            noc.read_barrier();
            tile.push();
        }
    }

    /// Sends on the bits of the second tile, and then puts both in their own place as `f32`.
    #[compute]
    fn convert(
        mut regs: DstRegs,
        mut narrow: Consumer<Bf16>,
        mut bits: Local<U16>,
        mut copied: Producer<U16>,
        mut wide: Producer<F32>,
    ) {
        let tiles = narrow.wait(2);
        let mut view = bits.reserve(2);
        view.keep();
        view.push();
        let view = bits.wait(2);
        let mut copy = copied.reserve(1);
        let dst = regs.acquire();
        dst[0].copy(&view[1]);
        let dst = dst.commit();
        dst[0].pack(&mut copy[0]);
        dst.release();
        copy.push();
        view.pop();

        let mut results = wide.reserve(2);
        let dst = regs.acquire();
        dst[0].copy(&tiles[0]);
        dst[1].copy(&tiles[1]);
        let dst = dst.commit();
        dst[0].pack(&mut results[0]);
        dst[1].pack(&mut results[1]);
        dst.release();
        tiles.pop();
        results.push();
    }

    #[writer]
    fn write(
        noc: Noc1,
        y: Output<U16>,
        z: Output<Row<U32>>,
        mut copied: Consumer<U16>,
        mut wide: Consumer<F32>,
        mut words: Local<Row<U32>>,
    ) {
        let copy = copied.wait(1);
        noc.write(&copy[0], y.page(0));
        noc.write_barrier();
        copy.pop();
        let tiles = wide.wait(2);
        // More rows than the buffer has, so that it wraps at its own end and not at that of the memory.
        for page in 0..7 {
            let mut row = words.reserve(1);
            row.keep();
            noc.write(&row[0], z.page(page));
            noc.write_barrier();
            row.push();
            words.wait(1).pop();
        }
        tiles.pop();
    }
}

pub fn views(device: &Device) -> Result<Export> {
    let values = floats(2048);
    let x = device.upload(&values, [64, 32])?;
    let mut y = device.alloc([32, 32])?;
    let mut z = device.alloc([7, 96])?;
    let export = record(device, views::Args { x: &x, y: &mut y, z: &mut z }.on(Core::new(0, 0)))?;
    let bits: Vec<_> = values[1024..].iter().map(|value| (value.to_bits() >> 16) as u16).collect();
    assert_eq!(device.download(&y)?, bits);
    // The first 480 elements of a tile lie in its two upper faces.
    let stored = |index: usize| values[index % 256 / 16 * 32 + index / 256 * 16 + index % 16].to_bits();
    let words: Vec<_> = (0..7 * 96).map(|index| stored(index % (5 * 96))).collect();
    assert_eq!(device.download(&z)?, words);
    Ok(export)
}

#[tt_kernel::program(buffers(tiles = 2, rows(depth = 32, width = 32, slack = 64), results = 1))]
mod sliding {
    use tt_kernel::prelude::*;

    #[reader]
    fn read(noc: Noc0, x: Input<Bf16>, mut tiles: Producer<Bf16>) {
        let mut tile = tiles.reserve(1);
        noc.read(x.page(0), &mut tile[0]);
        noc.read_barrier();
        tile.push();
    }

    /// Untilizes at one place, and tilizes from two rows further on.
    #[compute]
    fn slide(mut regs: DstRegs, mut tiles: Consumer<Bf16>, mut rows: Local<Row<Bf16>>, mut results: Producer<Bf16>) {
        let tile = tiles.wait(1);
        for start in [64, 0] {
            rows.move_to(start);
            let mut lines = rows.reserve(32);
            regs.untilize(&tile, &mut lines);
            lines.push();
            rows.wait(32).pop();
        }
        tile.pop();
        rows.move_to(64);
        let mut lines = rows.reserve(32);
        lines.keep();
        lines.push();
        let lines = rows.wait(32);
        let mut result = results.reserve(1);
        regs.tilize(&lines, &mut result);
        lines.pop();
        result.push();
    }

    #[writer]
    fn write(noc: Noc1, y: Output<Bf16>, mut results: Consumer<Bf16>) {
        let tile = results.wait(1);
        noc.write(&tile[0], y.page(0));
        noc.write_barrier();
        tile.pop();
    }
}

/// The last two rows have left the buffer's slots on the way, so they are padding of the result.
pub fn sliding(device: &Device) -> Result<Export> {
    let values = floats(1024);
    let x = device.upload(&values, [32, 32])?;
    let mut y = device.alloc([30, 32])?;
    let export = record(device, sliding::Args { x: &x, y: &mut y }.on(Core::new(0, 0)))?;
    assert_eq!(device.download(&y)?, values[64..]);
    Ok(export)
}
