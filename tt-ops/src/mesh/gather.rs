//! Every chip multicasts its pages, both ways along an axis, straight into their place on the others.

use tt_runtime::Result;

use super::lanes::{Pass, Seat};
use crate::storage::Tiles;

/// What the chips of a group contribute.
#[derive(Clone, Copy)]
pub(super) enum Sources {
    /// Each gives a slice of the result, which has this many pages of each slice in turn. What would lie past the
    /// result's end is left out.
    Slices(u32),
    /// The one at this rank gives all of it.
    Root(u32),
}

/// Fills each chip's tensor of `ys` from the `xs` of its group.
pub(super) fn gather(pass: Pass<'_>, sources: Sources, xs: &[&Tiles], ys: &mut [Tiles]) -> Result<()> {
    let Pass { mesh, operation, along, .. } = pass;
    let launches = mesh.chips().zip(xs.iter().zip(ys)).map(|(chip, (&x, y))| {
        let seat @ Seat { rank, .. } = pass.seat(chip);
        let (slice, slices, run, pages) = match sources {
            Sources::Slices(run) => (rank, pass.chips, run, x.pages().min(y.pages().saturating_sub(rank * run))),
            Sources::Root(root) => (0, 1, x.pages(), if rank == root { x.pages() } else { 0 }),
        };
        let args = spread::Args {
            x,
            y,
            lane: pass.lanes(pages),
            slice,
            slices,
            run,
            along,
            sides: along.sides(),
            reach: seat.reach(),
            heard: seat.heard(),
            pairs: pass.pairs(x.page_bytes()),
        };
        args.on(pass.cores())
    });
    mesh.run(operation, launches)
}

#[tt_kernel::program(buffers(blocks = 2 * BLOCK), args(along: Along))]
#[requires(along.suits(fabric, launch) && sides == along.sides())]
#[requires(reach == along.seat(fabric).reach(), heard == along.seat(fabric).heard())]
mod spread {
    use tt_kernel::prelude::*;

    use crate::helpers::fetch;
    use crate::mesh::lanes::{Along, BLOCK, page_of};

    /// This chip's part in filling `y`. `reach` and `heard` are those of its seat.
    #[device]
    struct Part {
        y: Output<Any>,
        done: Semaphore,
        lane: Span,
        slice: u32,
        slices: u32,
        run: u32,
        sides: [Direction; 2],
        reach: [u32; 2],
        heard: [u32; 2],
        pairs: bool,
    }

    #[reader]
    fn read(noc: Noc0, x: Input<Any>, part: Part, mut blocks: Producer<Any>) {
        let Part { y, done, lane, slice, slices, run, reach, heard, .. } = part;
        let way = noc.here().y as usize;
        let (sends, keeps) = (reach[way] > 0, way == 0);
        if sends || keeps {
            for first in (lane.start..lane.end).step_by(BLOCK as usize) {
                let count = BLOCK.min(lane.end - first);
                let mut block = fetch(noc, x, first, count, blocks.reserve(count));
                for page in 0..if keeps { count } else { 0 } {
                    noc.write(&block[page], y.page(page_of(slice, first + page, slices, run)));
                }
                noc.flush();
                block.truncate(if sends { count } else { 0 });
                block.push();
            }
        }
        noc.write_barrier();
        done.wait_min(heard[way]);
    }

    #[writer]
    fn send(noc: Noc1, fabric: Fabric, part: Part, mut blocks: Consumer<Any>, ready: Semaphore) {
        let Part { y, done, lane, slice, slices, run, sides, reach, heard, pairs } = part;
        let target = |page: u32| y.page(page_of(slice, page, slices, run));
        let (here, way) = (noc.here(), noc.here().y as usize);
        if reach[way] == 0 {
            return;
        }
        let (mut link, others) = (fabric.connect(noc, sides[way], here.x), fabric.line(1..reach[way] + 1));
        // The chips on this side write here from their other core, once they know that this chip has started.
        let facing = noc.locate(Core::new(here.x, 1 - here.y));
        link.slot().increment(fabric.line(1..heard[1 - way] + 1), ready, facing, 1);
        ready.wait_min(reach[way]);
        for first in (lane.start..lane.end).step_by(BLOCK as usize) {
            let block = blocks.wait(BLOCK.min(lane.end - first));
            let paired = if pairs { block.len() / 2 * 2 } else { 0 };
            for page in (0..paired).step_by(2) {
                link.slot().scatter(others, &block[page..page + 2], (target(first + page), target(first + page + 1)));
            }
            for page in paired..block.len() {
                link.slot().write(others, &block[page], target(first + page));
            }
            noc.flush();
            block.pop();
        }
        link.slot().increment(others, done, noc.locate(here), 1);
        link.close();
    }
}
