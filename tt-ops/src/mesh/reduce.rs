//! Partial sums flow from both sides toward the chip that keeps each slice, and each chip on the way adds its own.
//!
//! They wait in a tensor in DRAM whose pages are each written once, so a sender needs no credits from its neighbour.

use tt_runtime::{DataFormat, PerCore, Placement, Result};

use super::lanes::Pass;
use crate::storage::Tiles;

/// Makes each chip's tensor of `ys` the sum of its slice of the `xs` of its group. Those have `run` pages of each
/// slice in turn; where a slice reaches past their end, it repeats their last page.
pub(super) fn reduce(pass: Pass<'_>, run: u32, xs: &[&Tiles], ys: &mut [Tiles]) -> Result<()> {
    let Pass { mesh, operation, chips, along, .. } = pass;
    let (format, pages) = (ys[0].format(), ys[0].pages());
    // One place for each slice, and one more for the chip's own, which comes from both sides.
    let shape = [chips as usize + 1, 32 * pages as usize, 32];
    let mut stages: Vec<Tiles> = mesh.cluster().alloc_as(format, shape, Placement::Dram)?;
    let launches = mesh.chips().zip(xs.iter().zip(ys).zip(&mut stages)).map(|(chip, ((&x, y), stage))| {
        let seat = pass.seat(chip);
        let args = sum_along::Args {
            x,
            y,
            stage,
            lane: pass.lanes(pages),
            way: PerCore::from_fn(|core| core.y),
            rank: seat.rank,
            chips,
            run,
            pages,
            along,
            sides: along.sides(),
            reach: seat.reach(),
            upstream: seat.upstream(),
            pairs: pass.pairs(x.page_bytes()),
        };
        if format == DataFormat::F32 { args.on::<true>(pass.cores()) } else { args.on::<false>(pass.cores()) }
    });
    mesh.run(operation, launches)
}

/// A core takes the slices of the chips that it reaches, the farthest first. The forward core ends with the chip's
/// own, at distance 0. `upstream` is the reach of the neighbour that sends each way to this chip.
#[tt_kernel::program(buffers(own = 2 * BLOCK, carried = 2 * BLOCK, met = 2 * BLOCK, sums = 2 * BLOCK), args(along: Along), tensors(
    run > 0 && pages == y.pages(),
    stage.shape() == (chips + 1, 32 * pages, 32)
))]
#[requires(along.suits(fabric, launch) && sides == along.sides())]
#[requires(rank == along.seat(fabric).rank && chips == along.seat(fabric).chips)]
#[requires(reach == along.seat(fabric).reach(), upstream == along.seat(fabric).upstream())]
#[requires(way == core.y, way < 2, lane == lane_of(core.x, launch.width(), pages))]
mod sum_along {
    use tt_kernel::prelude::*;

    use crate::helpers::{drain, fill_row_from, load, zero_rows_from};
    use crate::mesh::lanes::{Along, BLOCK, lane_of, page_of};

    #[device]
    struct Route {
        #[per_core]
        lane: Span,
        rank: u32,
        chips: u32,
        run: u32,
        sides: [Direction; 2],
        reach: [u32; 2],
        upstream: [u32; 2],
        pairs: bool,
    }

    /// Where partial sums wait, `pages` to a slice, and the counts of the blocks that have come.
    #[device]
    struct Relay {
        stage: InOut<Any>,
        pages: u32,
        came: Semaphore,
        came_back: Semaphore,
    }

    #[device]
    impl Route {
        fn slice_at(&self, distance: u32, way: u32) -> u32 {
            (if way == 0 { self.rank + distance } else { self.rank + self.chips - distance }) % self.chips
        }

        /// The pages of a block that come from behind this core, and those that come to meet it.
        fn partial_pages(&self, distance: u32, way: u32) -> (u32, u32) {
            let (carries, meets) = (distance < self.upstream[way as usize], distance == 0 && self.upstream[1] > 0);
            (if carries { BLOCK } else { 0 }, if meets { BLOCK } else { 0 })
        }
    }

    /// Starts zeroing the padding in `tile`, page `page` of matrices of this size. The tensors of partial sums have no
    /// padding, so it would be data there.
    #[device]
    fn clear_padding(noc: Noc0, tile: &mut Back<Any>, page: u32, (height, width): (u32, u32)) {
        let across = width.div_ceil(32);
        let rows = (height - page / across % height.div_ceil(32) * 32).min(32);
        let columns = (width - page % across * 32).min(32);
        if columns < 32 {
            for row in 0..rows {
                fill_row_from(noc, tile, row, columns, 0.0);
            }
        }
        zero_rows_from(noc, tile, rows);
    }

    #[reader]
    fn read(
        noc: Noc0,
        x: Input<Any>,
        route: Route,
        Relay { stage, pages, came, came_back }: Relay,
        mut own: Producer<Any>,
        mut carried: Producer<Any>,
        mut met: Producer<Any>,
        #[per_core] way: u32,
    ) {
        let Route { lane, chips, run, reach, .. } = route;
        let (_, height, width) = x.shape();
        let mut blocks = (0, 0);
        for distance in (way..reach[way as usize] + 1).rev() {
            let (slice, partial) = (route.slice_at(distance, way), route.partial_pages(distance, way));
            for first in (lane.start..lane.end).step_by(BLOCK as usize) {
                let count = BLOCK.min(lane.end - first);
                // Blocks that nothing fills are pushed too, which lets the buffers be proved.
                let (mut a, mut b, mut c) = (own.reserve(BLOCK), carried.reserve(BLOCK), met.reserve(BLOCK));
                for page in 0..count {
                    noc.read(x.page(page_of(slice, first + page, chips, run).min(x.pages() - 1)), &mut a[page]);
                }
                if !height.is_multiple_of(32) || !width.is_multiple_of(32) {
                    noc.read_barrier();
                    for page in 0..count {
                        let source = page_of(slice, first + page, chips, run).min(x.pages() - 1);
                        clear_padding(noc, &mut a[page], source, (height, width));
                    }
                }
                blocks = (blocks.0 + partial.0 / BLOCK, blocks.1 + partial.1 / BLOCK);
                came.wait_min(blocks.0);
                for page in 0..count.min(partial.0) {
                    noc.read(stage.page(slice * pages + first + page), &mut b[page]);
                }
                came_back.wait_min(blocks.1);
                for page in 0..count.min(partial.1) {
                    noc.read(stage.page(chips * pages + first + page), &mut c[page]);
                }
                noc.read_barrier();
                a.push();
                b.push();
                c.push();
            }
        }
    }

    #[compute]
    fn add<const WIDE: bool>(
        mut regs: DstRegs<Acc32>,
        mut own: Consumer<Any>,
        mut carried: Consumer<Any>,
        mut met: Consumer<Any>,
        mut sums: Producer<Any>,
        #[per_core] way: u32,
        route: Route,
    ) {
        let Route { lane, reach, .. } = route;
        for distance in (way..reach[way as usize] + 1).rev() {
            let partial = route.partial_pages(distance, way);
            for first in (lane.start..lane.end).step_by(BLOCK as usize) {
                let (a, b, c) = (own.wait(BLOCK), carried.wait(BLOCK), met.wait(BLOCK));
                let mut sum = sums.reserve(BLOCK);
                for page in 0..BLOCK.min(lane.end - first) {
                    let dst = regs.acquire();
                    load::<Any, WIDE>(&dst[0], &a[page]);
                    if partial.0 > 0 {
                        load::<Any, WIDE>(&dst[1], &b[page]);
                        dst[0].add_slot(&dst[1]);
                    }
                    if partial.1 > 0 {
                        load::<Any, WIDE>(&dst[1], &c[page]);
                        dst[0].add_slot(&dst[1]);
                    }
                    let dst = dst.commit();
                    dst[0].pack(&mut sum[page]);
                    dst.release();
                }
                a.pop();
                b.pop();
                c.pop();
                sum.push();
            }
        }
    }

    #[writer]
    fn send(
        noc: Noc1,
        fabric: Fabric,
        y: Output<Any>,
        route: Route,
        Relay { stage, pages, came, came_back }: Relay,
        mut sums: Consumer<Any>,
        #[per_core] way: u32,
        ready: Semaphore,
    ) {
        let Route { lane, chips, sides, reach, pairs, .. } = route;
        let plane = noc.here().x;
        if reach[way as usize] > 0 {
            let (mut link, next) = (fabric.connect(noc, sides[way as usize], plane), fabric.hops(1));
            link.slot().increment(next, ready, noc.locate(Core::new(plane, 1 - way)), 1);
            ready.wait_min(1);
            for distance in (1..reach[way as usize] + 1).rev() {
                // The last sum that goes back is for the neighbour's forward core.
                let (place, signal, row) = if way == 1 && distance == 1 {
                    (chips, came_back, 0)
                } else {
                    (route.slice_at(distance, way), came, way)
                };
                for first in (lane.start..lane.end).step_by(BLOCK as usize) {
                    let (block, count, to) = (sums.wait(BLOCK), BLOCK.min(lane.end - first), place * pages + first);
                    let paired = if pairs { count / 2 * 2 } else { 0 };
                    for page in (0..paired).step_by(2) {
                        let targets = (stage.page(to + page), stage.page(to + page + 1));
                        link.slot().scatter(next, &block[page..page + 2], targets);
                    }
                    for page in paired..count {
                        link.slot().write(next, &block[page], stage.page(to + page));
                    }
                    link.slot().increment(next, signal, noc.locate(Core::new(plane, row)), 1);
                    noc.flush();
                    block.pop();
                }
            }
            link.close();
        }
        if way == 0 {
            for first in (lane.start..lane.end).step_by(BLOCK as usize) {
                drain(noc, sums.wait(BLOCK), |block| {
                    for page in 0..BLOCK.min(lane.end - first) {
                        noc.write(&block[page], y.page(first + page));
                    }
                });
            }
            noc.write_barrier();
        }
    }
}
