//! Programs that are right only if the export keeps an order that the chip does not give by itself.

use tt_export::Export;
use tt_kernel::Core;
use tt_runtime::{Device, Result};

const CORE: Core = Core::new(0, 0);

#[tt_kernel::program(buffers(earlier = 1, later = 1))]
#[requires(y.pages() == steps + 2)]
mod feedback {
    use tt_kernel::prelude::*;

    #[reader]
    fn read(noc: Noc0, y: InOut<Bf16>, mut earlier: Producer<Bf16>) {
        for page in 0..y.pages() - 2 {
            let mut tile = earlier.reserve(1);
            noc.read(y.page(page), &mut tile[0]);
            noc.read_barrier();
            tile.push();
        }
    }

    #[compute]
    fn count(mut regs: DstRegs, steps: u32, mut earlier: Consumer<Bf16>, mut later: Producer<Bf16>) {
        for _ in 0..steps {
            let from = earlier.wait(1);
            let mut to = later.reserve(1);
            let dst = regs.acquire();
            dst[0].copy(&from[0]);
            dst[0].add_scalar(1.0);
            let dst = dst.commit();
            dst[0].pack(&mut to[0]);
            dst.release();
            from.pop();
            to.push();
        }
    }

    #[writer]
    fn write(noc: Noc1, y: InOut<Bf16>, mut later: Consumer<Bf16>) {
        for page in 2..y.pages() {
            let tile = later.wait(1);
            noc.write(&tile[0], y.page(page));
            noc.write_barrier();
            tile.pop();
        }
    }
}

/// Results come back through DRAM two rounds later. They have landed only if the pop waits for the reserve before it.
pub fn scan(device: &Device) -> Result<Export> {
    let mut y = device.upload(&[0.0; 16 * 1024], [16 * 32, 32])?;
    let (export, _) = Export::with_run(device, feedback::Args { y: &mut y, steps: 14 }.on(CORE))?;
    let expected: Vec<_> = (0..8_u8).flat_map(|count| [f32::from(count); 2048]).collect();
    assert_eq!(device.download(&y)?, expected);
    Ok(export)
}

#[tt_kernel::program(buffers(input = 2, output = 2, side = 1))]
mod shortcut {
    use tt_kernel::prelude::*;

    #[reader]
    fn read(noc: Noc0, x: Input<Bf16>, mut input: Producer<Bf16>, mut side: Scratch<Bf16>) {
        let signal = input.reserve(1);
        noc.fill(&mut side[0], 7.0);
        signal.push();
        for page in 1..4 {
            let mut tile = input.reserve(1);
            noc.read(x.page(page), &mut tile[0]);
            noc.read_barrier();
            tile.push();
        }
    }

    #[compute]
    fn negate(mut regs: DstRegs, mut input: Consumer<Bf16>, mut output: Producer<Bf16>) {
        for page in 0..4 {
            let from = input.wait(1);
            let mut to = output.reserve(1);
            if page > 0 {
                let dst = regs.acquire();
                dst[0].copy(&from[0]);
                dst[0].negative();
                let dst = dst.commit();
                dst[0].pack(&mut to[0]);
                dst.release();
            }
            from.pop();
            to.push();
        }
    }

    #[writer]
    fn write(noc: Noc1, y: Output<Bf16>, mut output: Consumer<Bf16>, side: Scratch<Bf16>) {
        for page in 0..4 {
            let tile = output.wait(1);
            if page == 0 {
                noc.write(&side[0], y.page(page));
            } else {
                noc.write(&tile[0], y.page(page));
            }
            noc.write_barrier();
            tile.pop();
        }
    }
}

/// In the first round the buffers are only a signal that the scratch is filled, and no tile holds the packer back.
pub fn bypass(device: &Device) -> Result<Export> {
    let x = device.upload(&[2.0; 4096], [128, 32])?;
    let mut y = device.alloc([128, 32])?;
    let (export, _) = Export::with_run(device, shortcut::Args { x: &x, y: &mut y }.on(CORE))?;
    assert_eq!(device.download(&y)?, [&[7.0; 1024][..], &[-2.0; 3072]].concat());
    Ok(export)
}

#[tt_kernel::program(buffers(rows(depth = 1, width = 8)))]
mod stairs {
    use tt_kernel::prelude::*;

    #[reader]
    fn build(noc: Noc0, mut rows: Producer<Row<U32>>) {
        for step in 0..8 {
            let mut row = rows.reserve(1);
            if step == 0 {
                noc.fill(&mut row[0], 0);
            } else {
                row.keep();
            }
            noc.store(&mut row[0], step, step + 1);
            row.push();
        }
    }

    #[writer]
    fn write(noc: Noc1, y: Output<Row<U32>>, mut rows: Consumer<Row<U32>>) {
        for step in 0..8 {
            let row = rows.wait(1);
            noc.write(&row[0], y.page(step));
            noc.write_barrier();
            row.pop();
        }
    }
}

/// A slot keeps its bytes from round to round, and a store is pushed at once.
pub fn kept(device: &Device) -> Result<Export> {
    let mut y = device.alloc([8, 8])?;
    let (export, _) = Export::with_run(device, stairs::Args { y: &mut y }.on(CORE))?;
    let expected: Vec<_> =
        (1..=8).flat_map(|row| (1..=8).map(move |step| if step <= row { step } else { 0 })).collect();
    assert_eq!(device.download(&y)?, expected);
    Ok(export)
}
