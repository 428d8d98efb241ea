//! Programs that move data as TT-NN's operations on interleaved tensors do.
//!
//! A reader waits for each tile, or for each small group, before it asks for the next, and buffers hold two of those.
//! Only their times are used, so `verify` is all that runs them.

use tt_kernel::prelude::*;

/// The order in which an operation reads pages: four nested loops, the outermost first.
#[device]
#[derive(Clone, Copy)]
pub struct PageOrder {
    pub sides: [u32; 4],
    pub strides: [u32; 4],
}

#[device]
fn page_at(order: PageOrder, position: u32) -> u32 {
    let PageOrder { sides, strides } = order;
    let third = position / sides[3];
    let second = third / sides[2];
    let outer = second / sides[1] * strides[0] + second % sides[1] * strides[1];
    outer + third % sides[2] * strides[2] + position % sides[3] * strides[3]
}

#[device]
fn read_tile<F: Format>(noc: Noc0, x: Input<F>, page: u32, to: &mut Producer<F>) {
    let mut tile = to.reserve(1);
    noc.read(x.page(page), &mut tile[0]);
    noc.read_barrier();
    tile.push();
}

/// The writer of most operations, which frees a tile once it has left the core.
#[device]
fn write_tiles<G: Format>(noc: Noc1, y: Output<G>, first: u32, end: u32, from: &mut Consumer<G>) {
    for page in first..end {
        let tile = from.wait(1);
        noc.write(&tile[0], y.page(page));
        noc.flush();
        tile.pop();
    }
    noc.write_barrier();
}

#[device]
fn pack_tile<G: Format>(dst: Dst<'_>, to: &mut Producer<G>) {
    let mut tile = to.reserve(1);
    let dst = dst.commit();
    dst[0].pack(&mut tile[0]);
    dst.release();
    tile.push();
}

/// `work` counts groups of tiles, each of which is read under one barrier.
#[reader]
pub fn read_groups<F: Format>(
    noc: Noc0,
    x: Input<F>,
    order: PageOrder,
    group: u32,
    work: Span,
    mut input: Producer<F>,
) {
    for index in work {
        let mut tiles = input.reserve(group);
        for slot in 0..group {
            noc.read(x.page(page_at(order, index * group + slot)), &mut tiles[slot]);
        }
        noc.read_barrier();
        tiles.push();
    }
}

#[writer]
pub fn write_output<G: Format>(noc: Noc1, y: Output<G>, work: Span, mut output: Consumer<G>) {
    write_tiles(noc, y, work.start, work.end, &mut output);
}

/// Slices, and other changes in the order of whole tiles.
#[tt_kernel::program(buffers(input = 2 * group))]
pub mod rearrange {
    use tt_kernel::prelude::*;

    pub use super::read_groups;
    use super::write_tiles;

    #[writer]
    fn write<F: Format>(noc: Noc1, y: Output<F>, group: u32, work: Span, mut input: Consumer<F>) {
        write_tiles(noc, y, work.start * group, work.end * group, &mut input);
    }
}

/// The result takes `runs.0` pages of `a` and `runs.1` of `b` by turns.
#[tt_kernel::program(buffers(output = 2))]
#[requires(runs.0 + runs.1 > 0)]
pub mod concat {
    use tt_kernel::prelude::*;

    use super::read_tile;
    pub use super::write_output;

    #[reader]
    fn read<G: Format>(noc: Noc0, a: Input<G>, b: Input<G>, runs: (u32, u32), work: Span, mut output: Producer<G>) {
        for page in work {
            let round = page / (runs.0 + runs.1);
            let place = page % (runs.0 + runs.1);
            if place < runs.0 {
                read_tile(noc, a, round * runs.0 + place, &mut output);
            } else {
                read_tile(noc, b, round * runs.1 + place - runs.0, &mut output);
            }
        }
    }
}

/// One tile in and one out: a function, a change of format or a transposition.
#[tt_kernel::program(buffers(input = 2, output = 2))]
#[requires(group == 1)]
pub mod map {
    use tt_kernel::prelude::*;

    use super::pack_tile;
    pub use super::{read_groups, write_output};
    use crate::calibrate::workloads::compute::apply_function;

    #[compute]
    fn apply<F: Format, G: Format>(
        mut regs: DstRegs,
        work: Span,
        transposes: bool,
        function: u32,
        calls: u32,
        mut input: Consumer<F>,
        mut output: Producer<G>,
    ) {
        for _ in work {
            let dst = regs.acquire();
            let tile = input.wait(1);
            if transposes {
                dst[0].transpose(&tile[0]);
            } else {
                dst[0].copy(&tile[0]);
            }
            tile.pop();
            for _ in 0..calls {
                apply_function(&dst[0], function);
            }
            pack_tile(dst, &mut output);
        }
    }
}

/// Its writer waits until each tile has landed.
#[tt_kernel::program(buffers(left = 2, right = 2, output = 2))]
pub mod binary {
    use tt_kernel::prelude::*;

    use super::pack_tile;

    #[reader]
    fn read<F: Format>(noc: Noc0, a: Input<F>, b: Input<F>, work: Span, mut left: Producer<F>, mut right: Producer<F>) {
        for page in work {
            let mut first = left.reserve(1);
            noc.read(a.page(page), &mut first[0]);
            let mut second = right.reserve(1);
            noc.read(b.page(page), &mut second[0]);
            noc.read_barrier();
            first.push();
            second.push();
        }
    }

    #[compute]
    fn combine<F: Format, G: Format>(
        mut regs: DstRegs,
        work: Span,
        multiplies: bool,
        mut left: Consumer<F>,
        mut right: Consumer<F>,
        mut output: Producer<G>,
    ) {
        for _ in work {
            let first = left.wait(1);
            let second = right.wait(1);
            let dst = regs.acquire();
            if multiplies {
                dst[0].mul(&first[0], &second[0]);
            } else {
                dst[0].add(&first[0], &second[0]);
            }
            first.pop();
            second.pop();
            pack_tile(dst, &mut output);
        }
    }

    #[writer]
    fn write<G: Format>(noc: Noc1, y: Output<G>, work: Span, mut output: Consumer<G>) {
        for page in work {
            let tile = output.wait(1);
            noc.write(&tile[0], y.page(page));
            noc.write_barrier();
            tile.pop();
        }
    }
}

/// Each group of tiles adds up to one.
#[tt_kernel::program(buffers(input = 2 * group, output = 2))]
#[requires(group > 0)]
pub mod sum {
    use tt_kernel::prelude::*;

    use super::pack_tile;
    pub use super::{read_groups, write_output};

    #[compute]
    fn add<F: Format, G: Format>(
        mut regs: DstRegs,
        group: u32,
        work: Span,
        mut input: Consumer<F>,
        mut output: Producer<G>,
    ) {
        for _ in work {
            let tiles = input.wait(group);
            let dst = regs.acquire();
            dst[0].copy(&tiles[0]);
            for slot in 1..group {
                dst[0].add_tile(&tiles[slot]);
            }
            tiles.pop();
            pack_tile(dst, &mut output);
        }
    }
}

/// `work` counts rows of tiles, which are `across` wide. The buffers hold one.
#[tt_kernel::program(buffers(rows(depth = 32, width = 32 * across), output = across))]
pub mod tilize {
    use tt_kernel::prelude::*;

    use super::write_tiles;

    #[reader]
    fn read(noc: Noc0, x: Input<Row<Bf16>>, work: Span, mut rows: Producer<Row<Bf16>>) {
        for index in work {
            let mut window = rows.reserve(32);
            for row in 0..32 {
                noc.read(x.page(32 * index + row), &mut window[row]);
            }
            noc.read_barrier();
            window.push();
        }
    }

    #[compute]
    fn convert<G: Format>(
        mut regs: DstRegs,
        across: u32,
        work: Span,
        mut rows: Consumer<Row<Bf16>>,
        mut output: Producer<G>,
    ) {
        for _ in work {
            let from = rows.wait(32);
            let mut to = output.reserve(across);
            regs.tilize(&from, &mut to);
            from.pop();
            to.push();
        }
    }

    #[writer]
    fn write<G: Format>(noc: Noc1, y: Output<G>, across: u32, work: Span, mut output: Consumer<G>) {
        write_tiles(noc, y, work.start * across, work.end * across, &mut output);
    }
}

/// The way back, whose buffers hold two rows of tiles.
#[tt_kernel::program(buffers(input = 2 * across, rows(depth = 64, width = 32 * across)))]
pub mod untilize {
    use tt_kernel::prelude::*;

    use super::read_tile;

    #[reader]
    fn read<F: Format>(noc: Noc0, x: Input<F>, across: u32, work: Span, mut input: Producer<F>) {
        for page in work.start * across..work.end * across {
            read_tile(noc, x, page, &mut input);
        }
    }

    #[compute]
    fn convert<F: Format>(
        mut regs: DstRegs,
        across: u32,
        work: Span,
        mut input: Consumer<F>,
        mut rows: Producer<Row<Bf16>>,
    ) {
        for _ in work {
            let from = input.wait(across);
            let mut to = rows.reserve(32);
            regs.untilize(&from, &mut to);
            from.pop();
            to.push();
        }
    }

    #[writer]
    fn write(noc: Noc1, y: Output<Row<Bf16>>, work: Span, mut rows: Consumer<Row<Bf16>>) {
        for index in work {
            let window = rows.wait(32);
            for row in 0..32 {
                noc.write(&window[row], y.page(32 * index + row));
            }
            noc.write_barrier();
            window.pop();
        }
    }
}
