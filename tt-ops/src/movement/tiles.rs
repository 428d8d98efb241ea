//! Moving whole tiles.

use tt_kernel::split;
use tt_runtime::Result;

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

    /// A tensor of `shape` whose tiles are this one's tiles `from`, each transposed.
    pub(super) fn transpose_tiles(&self, name: &str, from: &View, shape: &[usize]) -> Result<Self> {
        let x = self.tiles()?;
        self.result(shape, self.format(), |y| {
            let args = transpose::Args { x, y, work: split(x.pages()), from: from.walk()? };
            self.context.run_operation(name, args.on(self.context.cores_for(x.pages())))
        })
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
    fn read<X: Format>(noc: Noc0, x: Input<X>, work: Span, from: Walk, mut input: Producer<X>) {
        for item in work {
            push_tiles(noc, x, position(&from, item), 1, &mut input);
        }
    }

    #[compute]
    fn flip<X: Format, Y: Format>(mut regs: DstRegs, work: Span, mut input: Consumer<X>, mut output: Producer<Y>) {
        for _ in work {
            let tile = input.wait(1);
            let dst = regs.acquire();
            dst[0].transpose(&tile[0]);
            push_slot(dst, &mut output);
            tile.pop();
        }
    }

    #[writer]
    fn write<Y: Format>(noc: Noc1, y: Output<Y>, work: Span, mut output: Consumer<Y>) {
        write_tiles(noc, &mut output, y, work.start, work.len());
    }
}
