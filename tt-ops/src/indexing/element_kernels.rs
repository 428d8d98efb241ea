//! The kernels of `gather` and `scatter`.
//!
//! No unit of a core can move elements by their indices, so both data-movement processors do it, each for half of the
//! core's work. One holds a *stretch* of a row in L1, with one spare element after it, and sends every index that lies
//! outside the stretch to the spare one. So no index steers a branch or a transfer.

use tt_kernel::prelude::*;

use super::Bounds;

/// The most indices that are read at a time.
pub(super) const MAX_BATCH: u32 = 1024;

#[device]
#[derive(Clone, Copy)]
pub struct Steps {
    pub bounds: Bounds,
    /// The elements of a stretch, and the indices that are read at a time.
    pub stretch: u32,
    pub batch: u32,
}

/// What a scatter does with the element that is there.
#[device]
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Merge {
    Replace,
    AddFloats,
    AddIntegers,
}

/// The work of the processor on NoC `N`.
#[device]
fn half<const N: u8>(work: Span) -> Span {
    let middle = work.end - work.len() / 2;
    if N == 0 { Span::new(work.start, middle) } else { Span::new(middle, work.end) }
}

/// Calls `visit` with the number of each of the first `count` indices, and with its place in a stretch.
#[device]
fn for_each_place<I: Plain, const N: u8>(
    noc: Noc<N>,
    bounds: Bounds,
    indices: &mut Back<Row<I>>,
    count: u32,
    stretch: Span,
    mut visit: impl FnMut(u32, u32),
) {
    let len = stretch.len();
    let mut greatest = 0;
    for i in 0..count {
        let index = bounds.absolute(indices.load_bits(i));
        greatest = index.max(greatest);
        visit(i, index.wrapping_sub(stretch.start).min(len));
    }
    if stretch.end == bounds.len {
        bounds.enforce(noc, indices, greatest);
    }
}

/// A piece of work is a batch of one row's indices.
#[tt_kernel::program(buffers(
    line(depth = 1, width = steps.stretch + 1),
    batch(depth = 1, width = steps.batch),
    picked(depth = 1, width = steps.batch),
    other_line(depth = 1, width = steps.stretch + 1),
    other_batch(depth = 1, width = steps.batch),
    other_picked(depth = 1, width = steps.batch)
))]
#[requires(steps.stretch > 0, steps.batch > 0, steps.bounds.len > 0)]
pub(super) mod gather {
    use tt_kernel::prelude::*;

    use super::{Steps, for_each_place, half};

    #[device]
    pub struct Tensors<F, I> {
        pub x: Input<Row<F>>,
        pub ids: Input<Row<I>>,
        pub y: Output<Row<F>>,
    }

    #[device]
    fn pick<F: Plain, I: Plain, const N: u8>(
        noc: Noc<N>,
        Tensors { x, ids, y }: Tensors<F, I>,
        work: Span,
        steps: Steps,
        line: &mut Back<Row<F>>,
        batch: &mut Back<Row<I>>,
        picked: &mut Back<Row<F>>,
    ) {
        let batches = ids.page_width().div_ceil(steps.batch);
        let mut loaded = None;
        for item in half::<N>(work) {
            let (row, first) = (item / batches, item % batches * steps.batch);
            let count = (ids.page_width() - first).min(steps.batch);
            noc.read(ids.page(row).part(first..first + count), &mut batch[..count]);
            for start in Span::new(0, steps.bounds.len).step_by(steps.stretch) {
                let stretch = Span::new(start, start + steps.stretch.min(steps.bounds.len - start));
                if loaded != Some((row, start)) {
                    noc.read(x.page(row).part(stretch), &mut line[..stretch.len()]);
                    loaded = Some((row, start));
                }
                noc.read_barrier();
                noc.flush();
                noc.store_bits(line, stretch.len(), 0);
                if start == 0 {
                    for_each_place(noc, steps.bounds, batch, count, stretch, |i, place| {
                        noc.store_bits(picked, i, line.load_bits(place));
                    });
                } else {
                    for_each_place(noc, steps.bounds, batch, count, stretch, |i, place| {
                        let bits = picked.load_bits(i) | line.load_bits(place);
                        noc.store_bits(picked, i, bits);
                    });
                }
            }
            noc.write(&picked[..count], y.page(row).part(first..first + count));
        }
        noc.write_barrier();
    }

    #[reader]
    fn first_half<F: Plain, I: Plain>(
        noc: Noc0,
        tensors: Tensors<F, I>,
        work: Span,
        steps: Steps,
        mut line: Scratch<Row<F>>,
        mut batch: Scratch<Row<I>>,
        mut picked: Scratch<Row<F>>,
    ) {
        pick(noc, tensors, work, steps, &mut line[0], &mut batch[0], &mut picked[0]);
    }

    #[writer]
    fn second_half<F: Plain, I: Plain>(
        noc: Noc1,
        tensors: Tensors<F, I>,
        work: Span,
        steps: Steps,
        mut other_line: Scratch<Row<F>>,
        mut other_batch: Scratch<Row<I>>,
        mut other_picked: Scratch<Row<F>>,
    ) {
        pick(noc, tensors, work, steps, &mut other_line[0], &mut other_batch[0], &mut other_picked[0]);
    }
}

/// A piece of work is a stretch of one row.
#[tt_kernel::program(buffers(
    line(depth = 1, width = steps.stretch + 1),
    batch(depth = 1, width = steps.batch),
    news(depth = 1, width = steps.batch),
    other_line(depth = 1, width = steps.stretch + 1),
    other_batch(depth = 1, width = steps.batch),
    other_news(depth = 1, width = steps.batch)
))]
#[requires(steps.stretch > 0, steps.batch > 0)]
pub(super) mod scatter {
    use tt_kernel::prelude::*;

    use super::{Merge, Steps, for_each_place, half};

    #[device]
    pub struct Job<F, I> {
        pub x: Input<Row<F>>,
        pub ids: Input<Row<I>>,
        pub values: Input<Row<F>>,
        pub y: Output<Row<F>>,
        pub merge: Merge,
    }

    #[device]
    fn place<F: Plain, I: Plain, const N: u8>(
        noc: Noc<N>,
        Job { x, ids, values, y, merge }: Job<F, I>,
        work: Span,
        steps: Steps,
        line: &mut Back<Row<F>>,
        batch: &mut Back<Row<I>>,
        news: &mut Back<Row<F>>,
    ) {
        let stretches = steps.bounds.len.div_ceil(steps.stretch);
        for item in half::<N>(work) {
            let (row, start) = (item / stretches, item % stretches * steps.stretch);
            let stretch = Span::new(start, start + steps.stretch.min(steps.bounds.len - start));
            noc.store_bits(line, stretch.len(), 0);
            noc.read(x.page(row).part(stretch), &mut line[..stretch.len()]);
            for first in Span::new(0, ids.page_width()).step_by(steps.batch) {
                let count = (ids.page_width() - first).min(steps.batch);
                noc.read(ids.page(row).part(first..first + count), &mut batch[..count]);
                noc.read(values.page(row).part(first..first + count), &mut news[..count]);
                noc.read_barrier();
                if merge == Merge::Replace {
                    for_each_place(noc, steps.bounds, batch, count, stretch, |i, place| {
                        noc.store_bits(line, place, news.load_bits(i));
                    });
                } else {
                    for_each_place(noc, steps.bounds, batch, count, stretch, |i, place| {
                        let (old, new) = (line.load_bits(place), news.load_bits(i));
                        let sum = if merge == Merge::AddFloats {
                            (f32::from_bits(old) + f32::from_bits(new)).to_bits()
                        } else {
                            old.wrapping_add(new)
                        };
                        noc.store_bits(line, place, sum);
                    });
                }
            }
            noc.read_barrier();
            noc.write(&line[..stretch.len()], y.page(row).part(stretch));
            noc.flush();
        }
        noc.write_barrier();
    }

    #[reader]
    fn first_half<F: Plain, I: Plain>(
        noc: Noc0,
        job: Job<F, I>,
        work: Span,
        steps: Steps,
        mut line: Scratch<Row<F>>,
        mut batch: Scratch<Row<I>>,
        mut news: Scratch<Row<F>>,
    ) {
        place(noc, job, work, steps, &mut line[0], &mut batch[0], &mut news[0]);
    }

    #[writer]
    fn second_half<F: Plain, I: Plain>(
        noc: Noc1,
        job: Job<F, I>,
        work: Span,
        steps: Steps,
        mut other_line: Scratch<Row<F>>,
        mut other_batch: Scratch<Row<I>>,
        mut other_news: Scratch<Row<F>>,
    ) {
        place(noc, job, work, steps, &mut other_line[0], &mut other_batch[0], &mut other_news[0]);
    }
}
