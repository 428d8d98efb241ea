//! Reductions in IEEE arithmetic.
//!
//! The vector unit merges whole tiles, element by element, and that is all a leading axis needs. It cannot move an
//! element to another place, and the matrix unit, which can, would round it. So for the last two axes the writer
//! reduces the one tile that is left.

use tt_kernel::prelude::*;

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

/// Reduces a leading axis.
#[tt_kernel::program(buffers(input = 2, probes = 1, output = 2))]
pub(super) mod leading {
    use tt_kernel::prelude::*;

    use super::{add_tiles, max_tiles};
    use crate::helpers::{divide, push_slot, push_tiles, write_tiles};
    use crate::nan::push_probe;
    use crate::reduce::first_tile;

    #[reader]
    fn read<X: Format>(noc: Noc0, x: Input<X>, work: Span, count: u32, stride: u32, mut input: Producer<X>) {
        for result in work {
            for i in 0..count {
                push_tiles(noc, x, first_tile(result, count, stride) + i * stride, 1, &mut input);
            }
        }
    }

    #[compute]
    fn reduce<X: Format, Y: Format, const WIDE: bool>(
        mut regs: DstRegs<Acc32>,
        work: Span,
        count: u32,
        maximum: bool,
        divisor: u32,
        probed: bool,
        mut input: Consumer<X>,
        mut probes: Consumer<Bf16>,
        mut output: Producer<Y>,
    ) {
        let probe = probes.wait(u32::from(probed));
        for _ in work {
            let dst = regs.acquire();
            if maximum {
                max_tiles::<X, WIDE>(&dst, &mut input, count, &probe[..]);
            } else {
                add_tiles::<X, WIDE>(&dst, &mut input, count, &probe[..]);
            }
            if divisor > 1 {
                divide(&dst, divisor as f32);
            }
            push_slot(dst, &mut output);
        }
        probe.pop();
    }

    #[writer]
    fn write<Y: Format>(
        noc: Noc1,
        y: Output<Y>,
        work: Span,
        probed: bool,
        mut probes: Producer<Bf16>,
        mut output: Consumer<Y>,
    ) {
        if probed {
            push_probe(noc, &mut probes, 32);
        }
        write_tiles(noc, &mut output, y, work.start, work.len());
    }
}

/// Reduces one of the last two axes, which has `len` elements. The other has `lines`.
#[tt_kernel::program(buffers(input = 2, probes = 1, merged = 2, output = 1))]
pub(super) mod within {
    use tt_kernel::prelude::*;

    use super::{add_tiles, max_tiles};
    use crate::helpers::push_slot;
    use crate::nan::push_probe;
    use crate::reduce::push_terms;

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

    #[reader]
    fn read<X: Plain<Value = f32>>(
        noc: Noc0,
        x: Input<X>,
        work: Span,
        count: u32,
        stride: u32,
        len: u32,
        along_rows: bool,
        maximum: bool,
        mut input: Producer<X>,
    ) {
        // The writer skips the padding of a lone tile.
        let len = len.max(32);
        for result in work {
            push_terms(noc, x, result, (count, stride), (len, along_rows), maximum, &mut input);
        }
    }

    #[compute]
    fn merge<X: Plain<Value = f32>, const WIDE: bool>(
        mut regs: DstRegs<Acc32>,
        work: Span,
        count: u32,
        maximum: bool,
        probed: bool,
        mut input: Consumer<X>,
        mut probes: Consumer<Bf16>,
        mut merged: Producer<F32>,
    ) {
        let probe = probes.wait(u32::from(probed));
        for _ in work {
            let dst = regs.acquire();
            if maximum {
                max_tiles::<X, WIDE>(&dst, &mut input, count, &probe[..]);
            } else {
                add_tiles::<X, WIDE>(&dst, &mut input, count, &probe[..]);
            }
            push_slot(dst, &mut merged);
        }
        probe.pop();
    }

    #[writer]
    fn finish<Y: Plain<Value = f32>>(
        noc: Noc1,
        y: Output<Y>,
        work: Span,
        len: u32,
        lines: u32,
        along_rows: bool,
        maximum: bool,
        divisor: u32,
        probed: bool,
        mut probes: Producer<Bf16>,
        mut merged: Consumer<F32>,
        mut output: Scratch<Y>,
    ) {
        if probed {
            push_probe(noc, &mut probes, 32);
        }
        noc.zero(&mut output[0]);
        noc.read_barrier();
        for result in work {
            let tile = merged.wait(1);
            let lines_before = result % lines.div_ceil(32) * 32;
            for line in 0..(lines - lines_before).min(32) {
                let mut value = reduce_line(&tile[0], line, len.min(32), along_rows, maximum);
                if divisor > 1 {
                    value /= divisor as f32;
                }
                noc.store(&mut output[0], if along_rows { tile_index(line, 0) } else { tile_index(0, line) }, value);
            }
            tile.pop();
            noc.write(&output[0], y.page(result));
            noc.flush();
        }
        noc.write_barrier();
    }
}
