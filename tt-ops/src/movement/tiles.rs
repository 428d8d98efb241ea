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

#[tt_kernel::program(buffers(input = 2))]
mod copy {
    use tt_kernel::prelude::*;

    use crate::helpers::drain;
    pub use crate::shared::read_view;
    use crate::view::Walk;

    #[writer]
    fn write<F: Format>(noc: Noc1, y: InOut<F>, work: Span, to: Walk, mut input: Consumer<F>) {
        for item in work {
            let page = to.position(item);
            drain(noc, input.wait(1), |tile| noc.write(&tile[0], y.page(page)));
        }
        noc.write_barrier();
    }
}

#[tt_kernel::program(buffers(input = 2, output = 2))]
mod transpose {
    use tt_kernel::prelude::*;

    use crate::helpers::push_slot;
    pub use crate::shared::{read_view, write_pages};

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
}
