//! Reductions in IEEE arithmetic.
//!
//! The vector unit merges whole tiles, element by element, and that is all a leading axis needs. It cannot move an
//! element to another place, and the matrix unit, which can, would round it. So for the last two axes the writer
//! reduces the one tile that is left.

use tt_kernel::prelude::*;

use super::{Along, Fold, Reduction};
use crate::helpers::{divide, push_slot};
use crate::nan::{load_with_nan, replace_where_nan};

/// Tiles are summed in runs of this many, so that the error of a long sum grows more slowly.
const RUN: u32 = 128;

/// Leaves the sum of the next `count` tiles in the first slot.
#[device]
fn add_tiles<X: Format, const WIDE: bool>(dst: &Dst<'_>, input: &mut Consumer<X>, count: u32, probe: &Front<[Bf16]>) {
    for first in Span::new(0, count).step_by(RUN) {
        let sum = u32::from(first > 0);
        for i in 0..RUN.min(count - first) {
            let tile = input.wait(1);
            load_with_nan::<X, WIDE>(&dst[if i == 0 { sum } else { 2 }], &dst[3], &tile[0], probe);
            if i > 0 {
                dst[sum].add_slot(&dst[2]);
            }
            tile.pop();
        }
        if first > 0 {
            dst[0].add_slot(&dst[1]);
        }
    }
}

/// Leaves the maximum of the next `count` tiles in the first slot, where any NaN has a clear sign.
#[device]
fn max_tiles<X: Format, const WIDE: bool>(dst: &Dst<'_>, input: &mut Consumer<X>, count: u32, probe: &Front<[Bf16]>) {
    // The minimum catches the NaN whose sign is set, and the maximum the others.
    dst[0].fill(f32::NEG_INFINITY);
    dst[1].fill(f32::NEG_INFINITY);
    for _ in 0..count {
        let tile = input.wait(1);
        load_with_nan::<X, WIDE>(&dst[2], &dst[3], &tile[0], probe);
        dst[0].min(&dst[2]);
        dst[1].max(&dst[2]);
        tile.pop();
    }
    replace_where_nan(&dst[0], &dst[1], &dst[2], f32::NAN);
}

/// Merges each `fold.count` tiles into one. A mean within tiles is left for the writer to divide.
#[compute]
pub fn merge<X: Format, Y: Format, const WIDE: bool>(
    mut regs: DstRegs<Acc32>,
    work: Span,
    fold: Fold,
    probed: bool,
    mut input: Consumer<X>,
    mut probes: Consumer<Bf16>,
    mut output: Producer<Y>,
) {
    let probe = probes.wait(u32::from(probed));
    for _ in work {
        let dst = regs.acquire();
        if fold.reduction == Reduction::Max {
            max_tiles::<X, WIDE>(&dst, &mut input, fold.count, &probe[..]);
        } else {
            add_tiles::<X, WIDE>(&dst, &mut input, fold.count, &probe[..]);
        }
        if fold.along == Along::LeadingAxis
            && let Some(divisor) = fold.divisor
        {
            divide(&dst, divisor);
        }
        push_slot(dst, &mut output);
    }
    probe.pop();
}

/// Reduces a leading axis.
#[tt_kernel::program(buffers(input = 2, probes = 1, output = 2), tensors(
    fold.count > 0 && fold.filled.is_none(),
    y.shape().1 == x.shape().1 && y.shape().2 == x.shape().2,
    fold.stride > 0 && fold.stride.is_multiple_of(y.pages() / y.shape().0) && y.pages().is_multiple_of(fold.stride),
    x.pages() == y.pages() * fold.count,
    work.end <= y.pages()
))]
pub(super) mod leading {
    pub use super::merge;
    pub use crate::reduce::read_terms;
    pub use crate::shared::write_probed;
}

/// Reduces one of the last two axes.
#[tt_kernel::program(buffers(input = 2, probes = 1, output = 2, results = 1), tensors(
    fold.is_within(x.shape(), y.shape(), true),
    work.end <= y.pages()
))]
pub(super) mod within {
    use tt_kernel::prelude::*;

    pub use super::merge;
    use crate::nan::push_probe;
    pub use crate::reduce::read_terms;
    use crate::reduce::{Along, Fold, Reduction};

    /// Turns the bits of a float into an integer that sorts alike, with NaN on top, and such an integer back.
    #[device]
    fn sortable(bits: i32) -> i32 {
        bits ^ (bits >> 31) & i32::MAX
    }

    /// The maximum or the sum of the first `terms` elements of a row or column. No element steers a branch, so
    /// `verify` can follow it.
    #[device]
    fn reduce_line(tile: &Front<F32>, line: u32, terms: u32, along_rows: bool, maximum: bool) -> f32 {
        let first = if along_rows { tile_index(line, 0) } else { tile_index(0, line) };
        let (to_next, to_second_face) = if along_rows { (1, 256) } else { (16, 512) };
        let mut greatest = i32::MIN;
        let mut sum = 0.0f32;
        for face in 0..terms.div_ceil(16) {
            let start = first + face * to_second_face;
            let indices = Span::new(start, start + (terms - 16 * face).min(16) * to_next);
            if maximum {
                for index in indices.step_by(to_next) {
                    greatest = greatest.max(sortable(tile.load_bits(index) as i32));
                }
            } else {
                for index in indices.step_by(to_next) {
                    sum += tile.load(index);
                }
            }
        }
        if maximum { f32::from_bits(sortable(greatest) as u32) } else { sum }
    }

    #[writer]
    fn finish<Y: Plain<Value = f32>>(
        noc: Noc1,
        y: Output<Y>,
        work: Span,
        fold: Fold,
        probed: bool,
        mut probes: Producer<Bf16>,
        mut output: Consumer<F32>,
        mut results: Scratch<Y>,
    ) {
        if probed {
            push_probe(noc, &mut probes, 32);
        }
        noc.zero(&mut results[0]);
        noc.read_barrier();
        let along_rows = fold.along == Along::Rows;
        let maximum = fold.reduction == Reduction::Max;
        let (_, height, width) = y.shape();
        let lines = if along_rows { height } else { width };
        for result in work {
            let tile = output.wait(1);
            let lines_before = result % lines.div_ceil(32) * 32;
            for line in 0..(lines - lines_before).min(32) {
                let mut value = reduce_line(&tile[0], line, fold.len.min(32), along_rows, maximum);
                if let Some(divisor) = fold.divisor {
                    value /= divisor;
                }
                noc.store(&mut results[0], if along_rows { tile_index(line, 0) } else { tile_index(0, line) }, value);
            }
            tile.pop();
            noc.write(&results[0], y.page(result));
            noc.flush();
        }
        noc.write_barrier();
    }
}
