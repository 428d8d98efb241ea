//! Moving whole tiles.

use tt_kernel::split;
use tt_runtime::{DataFormat, Result};

use crate::Tensor;
use crate::storage::Tiles;
use crate::view::View;

impl Tensor {
    /// Copies this tensor's tiles `from` to the tiles `to` of `y`.
    pub(super) fn copy_tiles(&self, name: &str, from: &View, y: &mut Tiles, to: &View) -> Result<()> {
        let count = to.count()?;
        let args = copy::Args { x: self.tiles()?, y, work: split(count), from: from.walk()?, to: to.walk()? };
        self.context.run_operation(name, args.on(self.context.cores_for(count)))
    }

    /// A tensor of `shape` whose tiles are this one's tiles `from`, each transposed. Its elements have 16 bits.
    pub(super) fn transpose_tiles(&self, name: &str, from: &View, shape: &[usize]) -> Result<Self> {
        let y: Tiles = self.context.device().alloc_as(self.format(), shape, self.storage_for(shape).placement)?;
        let x_bits = self.tiles()?.share_bits_as(DataFormat::U16)?;
        let mut y_bits = y.share_bits_as(DataFormat::U16)?;
        let args = transpose::Args { x: &x_bits, y: &mut y_bits, work: split(y.pages()), from: from.walk()? };
        self.context.run_operation(name, args.on(self.context.cores_for(y.pages())))?;
        Ok(Self::from_tiles(&self.context, y))
    }
}

#[tt_kernel::program(buffers(tiles = 2))]
mod copy {
    use tt_kernel::prelude::*;

    use crate::helpers::push_tiles;
    use crate::view::{Walk, position};

    #[reader]
    fn read<F: Format>(noc: Noc0, x: Input<F>, work: Span, from: Walk, mut tiles: Producer<F>) {
        for item in work {
            push_tiles(noc, x, position(&from, item), 1, &mut tiles);
        }
    }

    #[writer]
    fn write<F: Format>(noc: Noc1, y: InOut<F>, work: Span, to: Walk, mut tiles: Consumer<F>) {
        for item in work {
            let tile = tiles.wait(1);
            noc.write(&tile[0], y.page(position(&to, item)));
            noc.flush();
            tile.pop();
        }
        noc.write_barrier();
    }
}

#[tt_kernel::program(buffers(input = 2, output = 2))]
mod transpose {
    use tt_kernel::prelude::*;

    use crate::helpers::{push_slot, push_tiles, write_tiles};
    use crate::view::{Walk, position};

    #[reader]
    fn read<F: Format>(noc: Noc0, x: Input<F>, work: Span, from: Walk, mut input: Producer<F>) {
        for item in work {
            push_tiles(noc, x, position(&from, item), 1, &mut input);
        }
    }

    #[compute]
    fn flip<F: Format>(mut regs: DstRegs, work: Span, mut input: Consumer<F>, mut output: Producer<F>) {
        for _ in work {
            let tile = input.wait(1);
            let dst = regs.acquire();
            dst[0].transpose(&tile[0]);
            push_slot(dst, &mut output);
            tile.pop();
        }
    }

    #[writer]
    fn write<F: Format>(noc: Noc1, y: Output<F>, work: Span, mut output: Consumer<F>) {
        write_tiles(noc, &mut output, y, work.start, work.len());
    }
}
