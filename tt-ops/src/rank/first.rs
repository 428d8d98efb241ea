//! The place of the first element in an [`Order`], on the vector unit.
//!
//! Each element of a slot keeps the best that has passed through it, with the number of its tile. That is all a leading
//! axis needs. For the last two, the least [word](super::order) of each row of the slot is then taken. An element of 32 bits
//! has two words, so the least of the upper ones goes back to the row, and only the elements that have it compete with
//! their lower ones. The writer compares the bands of a stack.
//!
//! Where lines are few or very long, each is cut into parts, and [a tournament](super::tournament) compares those.

use tt_kernel::builder::{Body, BuiltProgram, Operand, ProgramBuilder, Value};
use tt_kernel::prelude::*;
use tt_kernel::split;
use tt_kernel::vector::library::column;
use tt_runtime::{DataFormat, Result};

use super::lines::{Along, Lines, Pieces, add_reader, arguments, push_slots};
use super::order::{Bits, FIRST_WORD, Order, PLACE_BITS, join, word as word_of};
use super::tournament::Candidates;
use crate::Tensor;
use crate::error::word;
use crate::programs::Programs;

/// The most elements whose places a word tells apart.
pub(super) const MAX_PART: u32 = 1 << PLACE_BITS;
/// About the cycles of a stack, of ending a part, and of the launch that compares the parts.
const STACK_CYCLES: u64 = 1200;
const PART_CYCLES: u64 = 2000;
const LAUNCH_CYCLES: u64 = 7000;
/// About the cycles of reading a band, which the reader does beside that.
const BAND_CYCLES: u64 = 80;
/// The fraction bits of an `f32` that a broadcast drops.
const DROPPED_BITS: u32 = 13;

impl Tensor {
    /// The tensor must be tiles of a plain format. A leading `axis` has at most [`MAX_PART`] elements.
    pub(super) fn first_along(&self, name: &str, axis: usize, order: Order) -> Result<Self> {
        static PROGRAMS: Programs<Kernels> = Programs::new();
        let context = self.context();
        let lines = Lines::of(self, axis, &order)?;
        let strips = self.pages() / lines.tiles;
        let (lines, pieces) = cut(lines, strips, context.device().grid().len());
        let kernels =
            Kernels { bits: order.bits(), is_leading: lines.along == Along::LeadingAxis, has_parts: pieces.parts > 1 };
        let program = PROGRAMS.get(&kernels, Kernels::build)?;

        let mut shape = self.shape.clone();
        shape[axis] = 1;
        let mut written = shape.clone();
        if kernels.has_parts {
            written.remove(axis);
            written.push(pieces.parts as usize);
        }
        let mut places = self.allocate_interleaved(&written, DataFormat::U32)?;
        let mut distances =
            kernels.has_parts.then(|| self.allocate_interleaved(&written, DataFormat::U32)).transpose()?;
        let x = self.tiles()?.share_bits_as(kernels.bits.format())?;
        let count = word(strips as usize * pieces.parts as usize)?;
        let mut launch = program.on(context.cores_for(count)).per_core("work", split(count));
        launch = launch.value("lines", lines).value("pieces", pieces).value("order", order);
        launch = launch.input("x", &x).output("places", &mut places);
        if let Some(distances) = &mut distances {
            launch = launch.output("distances", distances);
        }
        context.run_operation(name, launch.launch())?;

        let places = Self::from_tiles(context, places);
        let Some(distances) = distances else { return Ok(places) };
        let winners = Candidates::unsorted(Self::from_tiles(context, distances), Some(places));
        winners.select(name, 1, Order::new(DataFormat::U32, true))?.1.reshape(shape)
    }
}

/// The stacks and the parts that are estimated to be fastest.
fn cut(lines: Lines, strips: u32, cores: u32) -> (Lines, Pieces) {
    let with_parts = |parts: u32| {
        let tiles = lines.tiles.div_ceil(parts);
        let stacks = tiles.div_ceil(lines.tallest_stack());
        let stack = tiles.div_ceil(stacks);
        let last_start = lines.tiles.saturating_sub(stacks * stack);
        (Lines { stack, ..lines }, Pieces { parts: lines.tiles.div_ceil(stacks * stack), stacks, last_start })
    };
    if lines.along == Along::LeadingAxis {
        return with_parts(1);
    }
    let cycles = |(lines, pieces): &(Lines, Pieces)| {
        let rounds = (u64::from(strips) * u64::from(pieces.parts)).div_ceil(cores.into());
        let stack = STACK_CYCLES.max(BAND_CYCLES * u64::from(lines.stack));
        rounds * (u64::from(pieces.stacks) * stack + PART_CYCLES) + LAUNCH_CYCLES * u64::from(pieces.parts > 1)
    };
    let fewest = lines.len.div_ceil(MAX_PART);
    (fewest..fewest + cores).map(with_parts).min_by_key(cycles).expect("a device has a core")
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Kernels {
    bits: Bits,
    is_leading: bool,
    has_parts: bool,
}

impl Kernels {
    fn build(&self) -> Result<BuiltProgram> {
        let program = ProgramBuilder::new("find_first");
        add_reader(&program, self.bits);
        program.buffer("results", 2);
        if !self.is_leading {
            program.row_buffer("staged", 1, 2 * STAGED);
        }
        if !self.is_leading && self.bits.is_wide {
            for (name, depth) in [("words", 2), ("least", 1), ("uppers", 2)] {
                program.buffer(name, depth);
            }
        }
        program.compute("compare", |k| self.compute(k));
        program.writer("write", |k| self.write(k));
        Ok(program.build()?)
    }

    fn result_format(&self) -> DataFormat {
        if self.is_leading { DataFormat::U32 } else { DataFormat::F32 }
    }

    fn compute(&self, k: Body<'_>) {
        let regs = k.param::<DstRegs<Acc32>>("regs");
        let input = k.param_in::<Consumer<Any>>("input", self.bits.format());
        let results = k.param_in::<Producer<Any>>("results", self.result_format());
        let second_round = (self.bits.is_wide && !self.is_leading).then(|| {
            (k.param::<Local<F32>>("words"), k.param::<Local<F32>>("least"), k.param::<Producer<F32>>("uppers"))
        });
        let (lines, pieces, work) = arguments(k);

        k.for_each(work, |_| {
            let dst = regs.acquire();
            self.merge(k, dst, input, pieces.field("stacks"));
            let [best, places, spare] = [0, 1, 2].map(|slot| dst.slot_at(slot));
            if self.is_leading {
                if !self.bits.is_wide {
                    dst.call_vector(place_of::FUNCTION, &[&best], &[&places]);
                }
                return push_slots(dst, &[(1, results)]);
            }
            k.if_then(lines.field("along").eq(k.constant(Along::Columns)), || {
                best.transpose_slot();
                if self.bits.is_wide {
                    places.transpose_slot();
                }
            });
            let Some((words, least, uppers)) = second_round else {
                best.apply_vector(add_column::FUNCTION);
                best.reduce_min_row();
                return push_slots(dst, &[(0, results)]);
            };
            dst.call_vector(split_words::FUNCTION, &[&best, &places], &[&best, &places]);
            places.apply_vector(add_column::FUNCTION);
            spare.copy_slot(best);
            spare.reduce_min_row();
            push_slots(dst, &[(0, words), (1, words), (2, least), (2, uppers)]);

            let both = words.wait(2).named("both");
            let upper = least.wait(1).named("upper");
            let dst = regs.acquire();
            dst.slot_at(2).copy_bcast_col(upper.at(0));
            dst.slot_at(1).copy_direct(both.at(0));
            dst.slot_at(0).copy_direct(both.at(1));
            dst.slot_at(0).apply_vector_with(if_least::FUNCTION, &[&dst.slot_at(1), &dst.slot_at(2)]);
            dst.slot_at(0).reduce_min_row();
            push_slots(dst, &[(0, results)]);
            both.pop();
            upper.pop();
        });
    }

    /// Leaves words in slot 0 or, for elements of 32 bits, distances there and their places in slot 1.
    fn merge<'p>(&self, k: Body<'p>, dst: Value<'p>, input: Value<'p>, count: Value<'p>) {
        let [best, places, next] = [0, 1, 2].map(|slot| dst.slot_at(slot));
        if self.bits.is_wide {
            dst.call_vector(start_pair::FUNCTION, &[&0u32], &[&best, &places]);
        } else {
            best.fill(f32::MAX);
        }
        k.for_each(k.range(0, count), |index| {
            let place = if self.is_leading { index } else { 32 * index };
            self.bits.take(dst, 2, input);
            self.bits.find_distances(k, dst, 2, 2);
            if self.bits.is_wide {
                dst.call_vector(keep_pair::FUNCTION, &[&best, &places, &next, &place], &[&best, &places]);
            } else {
                best.apply_vector_with(keep_word::FUNCTION, &[&next, &place]);
            }
        });
    }

    fn write(&self, k: Body<'_>) {
        let noc = k.param::<Noc1>("noc");
        let places = k.param::<Output<U32>>("places");
        let results = k.param_in::<Consumer<Any>>("results", self.result_format());
        let (lines, pieces, work) = arguments(k);
        let staged = (!self.is_leading).then(|| k.param::<Scratch<Row<U32>>>("staged"));
        let uppers = (self.bits.is_wide && !self.is_leading).then(|| k.param::<Consumer<F32>>("uppers"));
        let distances = self.has_parts.then(|| k.param::<Output<U32>>("distances"));
        k.for_each(work, |piece| {
            let lower = results.wait(1).named("lower");
            if let Some(staged) = staged {
                let upper = uppers.map(|uppers| uppers.wait(1).named("upper"));
                let (low, high) = (lower.at(0), upper.unwrap_or(lower).at(0));
                let arguments: [&dyn Operand; 8] =
                    [&noc, &lines, &pieces, &piece, &low, &high, &self.bits.is_wide, &staged.at(0)];
                k.call(stage_winners, &arguments);
                if let Some(upper) = upper {
                    upper.pop();
                }
                for (y, offset) in [(places, 0)].into_iter().chain(distances.map(|y| (y, STAGED))) {
                    k.call(write_winners, &[&noc, &lines, &pieces, &piece, &staged.at(0), &offset, &y]);
                }
            } else {
                noc.write(lower.at(0), places.page(piece));
            }
            noc.flush();
            lower.pop();
        });
        noc.write_barrier();
    }
}

#[vector]
fn keep_word(best: f32, distance: u32, place: u32) -> f32 {
    best.min(word_of(distance, place))
}

#[vector]
fn place_of(word: f32) -> u32 {
    word.to_bits() & const { MAX_PART - 1 }
}

#[vector]
fn start_pair(zero: u32) -> (u32, u32) {
    (!zero, zero)
}

#[vector]
fn keep_pair(best: u32, best_place: u32, distance: u32, place: u32) -> (u32, u32) {
    let wins = distance < best;
    (if wins { distance } else { best }, if wins { place } else { best_place })
}

#[vector]
fn add_column(word: f32) -> f32 {
    f32::from_bits(word.to_bits() + column())
}

/// The upper half of a distance, in the bits that a broadcast keeps, and the word of the lower half.
#[vector]
fn split_words(distance: u32, place: u32) -> (f32, f32) {
    (f32::from_bits((distance >> 16u32 << DROPPED_BITS) + FIRST_WORD), word_of(distance << 16u32, place))
}

#[vector]
fn if_least(lower: f32, upper: f32, least: f32) -> f32 {
    if upper.to_bits() == least.to_bits() { lower } else { f32::MAX }
}

/// The words that hold one number for each line. Each has 16 bytes, so that it can be aligned with any element.
const STAGED: u32 = 4 * 32;

/// The element of a tile that a line's result goes to.
#[device]
fn element_of(lines: &Lines, pieces: &Pieces, piece: u32, line: u32) -> u32 {
    let is_row = lines.along == Along::Columns && pieces.parts == 1;
    if is_row { tile_index(0, line) } else { tile_index(line, piece % pieces.parts % 32) }
}

/// Stores the place of each line's winner, and [`STAGED`] further on its distance.
#[device]
fn stage_winners(
    noc: Noc1,
    lines: &Lines,
    pieces: &Pieces,
    piece: u32,
    lower: &Front<F32>,
    upper: &Front<F32>,
    is_wide: bool,
    staged: &mut Back<Row<U32>>,
) {
    let start = 32 * lines.start_of(pieces, piece % pieces.parts);
    for line in 0..lines.in_strip(piece / pieces.parts) {
        let mut best = i64::MAX;
        for band in 0..lines.stack {
            let at = tile_index(band * lines.band + line, 0);
            let low = lower.load_bits(at).wrapping_add(32 * band * pieces.stacks);
            best = best.min(join(if is_wide { upper.load_bits(at) } else { FIRST_WORD }, low));
        }
        let low = (best as u32).wrapping_sub(FIRST_WORD);
        let at = 4 * line + element_of(lines, pieces, piece, line) % 4;
        noc.store_bits(staged, at, start + low % MAX_PART);
        if pieces.parts > 1 {
            let high = ((best >> 32) as u32).wrapping_sub(FIRST_WORD) >> DROPPED_BITS;
            noc.store_bits(staged, STAGED + at, high.wrapping_shl(16) | low >> PLACE_BITS);
        }
    }
}

#[device]
fn write_winners(
    noc: Noc1,
    lines: &Lines,
    pieces: &Pieces,
    piece: u32,
    staged: &Back<Row<U32>>,
    offset: u32,
    y: Output<U32>,
) {
    let strip = piece / pieces.parts;
    let page = y.page(strip * pieces.parts.div_ceil(32) + piece % pieces.parts / 32);
    for line in 0..lines.in_strip(strip) {
        let to = element_of(lines, pieces, piece, line);
        let from = offset + 4 * line + to % 4;
        noc.write(&staged[from..from + 1], page.part(to..to + 1));
    }
}
