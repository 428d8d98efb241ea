//! Sorting each run of 64 elements of a row, on the vector unit.
//!
//! Its sort is not stable, but no two [words](super::order) are equal. The elements themselves go along as the words'
//! indices, and so keep every bit. Those of 32 bits are sorted twice: by their lower halves, and then by their upper
//! halves and the places that the first sort gave them.

use tt_kernel::builder::{Body, BuiltProgram, Operand, ProgramBuilder};
use tt_kernel::prelude::*;
use tt_kernel::split;
use tt_kernel::vector::library::row;
use tt_runtime::{DataFormat, Result};

use super::lines::{Lines, Pieces, add_reader, arguments, push_slots};
use super::order::{Bits, Order, word as word_of};
use super::tournament::Candidates;
use crate::Tensor;
use crate::error::word;
use crate::programs::Programs;

const RUN: u32 = 64;
/// The slot for distances. The sort has the first four.
const SPARE: u32 = 4;

impl Tensor {
    /// At least the first `k` of each run, or all of it. The tensor must be tiles of a plain format.
    pub(super) fn sorted_runs(&self, name: &str, k: usize, order: Order) -> Result<Candidates> {
        static PROGRAMS: Programs<Kernels> = Programs::new();
        let context = self.context();
        let lines = Lines::of(self, self.rank() - 1, &order)?;
        let runs = lines.len.div_ceil(RUN);
        let parts = runs.div_ceil(lines.tallest_stack());
        let lines = Lines { stack: runs.div_ceil(parts), ..lines };
        let pieces = Pieces { parts, stacks: RUN / 32, last_start: lines.tiles };
        let kept = word(k)?.min(RUN).next_multiple_of(16);
        let kernels = Kernels { bits: order.bits(), tiles: kept.div_ceil(32) };
        let program = PROGRAMS.get(&kernels, Kernels::build)?;

        let run = if runs == 1 { k } else { kept as usize };
        let shape = self.with_width(runs as usize * run);
        let values = self.allocate_interleaved(&shape, self.format())?;
        let mut places = self.allocate_interleaved(&shape, DataFormat::U32)?;
        let x = self.tiles()?.share_bits_as(kernels.bits.format())?;
        let mut bits = values.share_bits_as(kernels.bits.format())?;
        let count = word((self.pages() / lines.tiles) as usize * parts as usize)?;
        let mut launch = program.on(context.cores_for(count)).per_core("work", split(count));
        launch = launch.value("lines", lines).value("pieces", pieces).value("order", order).value("kept", kept);
        launch = launch.input("x", &x).output("values", &mut bits).output("places", &mut places);
        context.run_operation(name, launch.launch())?;
        let origins = Some(Self::from_tiles(context, places));
        Ok(Candidates { values: Self::from_tiles(context, values), origins, run })
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Kernels {
    bits: Bits,
    /// How many of a run's two tiles are kept.
    tiles: u32,
}

impl Kernels {
    fn build(&self) -> Result<BuiltProgram> {
        let program = ProgramBuilder::new("sort_runs");
        add_reader(&program, self.bits);
        program.requires(|f| f.argument::<Pieces>("pieces").field("stacks").eq(RUN / 32));
        for name in ["sorted", "origins"] {
            program.buffer(name, 2 * self.tiles);
        }
        program.compute("sort", |k| self.compute(k));
        program.writer("write", |k| self.write(k));
        Ok(program.build()?)
    }

    fn compute(&self, k: Body<'_>) {
        let regs = k.param::<DstRegs<Acc32, FullSync>>("regs");
        let input = k.param_in::<Consumer<Any>>("input", self.bits.format());
        let sorted = k.param_in::<Producer<Any>>("sorted", self.bits.format());
        let origins = k.param::<Producer<U32>>("origins");
        let (lines, pieces, work) = arguments(k);
        let band_bits = lines.field("band").ilog2().named("band_bits");

        k.for_each(work, |piece| {
            let dst = regs.acquire();
            let distances = dst.slot_at(SPARE);
            let unused_bits: u32 = if self.bits.is_wide { 16 } else { 0 };
            for half in 0..2u32 {
                self.bits.take(dst, 2 + half, input);
                dst.slot_at(2 + half).transpose_slot();
                self.bits.find_distances(k, dst, 2 + half, SPARE);
                dst.call_vector(first_word::FUNCTION, &[&distances, &unused_bits, &(32 * half)], &[&dst.slot_at(half)]);
            }
            dst.sort_columns(false);
            if self.bits.is_wide {
                for half in 0..2u32 {
                    self.bits.find_distances(k, dst, 2 + half, SPARE);
                    dst.slot_at(half).apply_vector_with(second_word::FUNCTION, &[&distances, &(32 * half)]);
                }
                dst.sort_columns(false);
            }

            let first_run = (piece % pieces.field("parts") * lines.field("stack")).named("first_run");
            let mut results = Vec::new();
            for half in 0..self.tiles {
                let [words, elements] = [half, 2 + half].map(|slot| dst.slot_at(slot));
                words.transpose_slot();
                dst.call_vector(origin::FUNCTION, &[&words, &first_run, &band_bits], &[&words]);
                elements.transpose_slot();
                if !self.bits.is_wide {
                    elements.typecast(DataFormat::I32, DataFormat::U16);
                }
                results.extend([(half, origins), (2 + half, sorted)]);
            }
            push_slots(dst, &results);
        });
    }

    fn write(&self, k: Body<'_>) {
        let noc = k.param::<Noc1>("noc");
        let values = k.param_in::<Output<Any>>("values", self.bits.format());
        let places = k.param::<Output<U32>>("places");
        let sorted = k.param_in::<Consumer<Any>>("sorted", self.bits.format());
        let origins = k.param::<Consumer<U32>>("origins");
        let (lines, pieces, work) = arguments(k);
        let kept = k.argument::<u32>("kept");
        k.for_each(work, |piece| {
            let elements = sorted.wait(self.tiles).named("elements");
            let columns = origins.wait(self.tiles).named("columns");
            let arguments: [&dyn Operand; 7] = [&noc, &lines, &pieces, &piece, &kept, &elements, &values];
            match self.bits.is_wide {
                true => k.call(write_runs::<I32>, &arguments),
                false => k.call(write_runs::<U16>, &arguments),
            };
            k.call(write_runs::<U32>, &[&noc, &lines, &pieces, &piece, &kept, &columns, &places]);
            noc.flush();
            elements.pop();
            columns.pop();
        });
        noc.write_barrier();
    }
}

/// A run stands in a column, and `top` is the place of a slot's first row.
#[vector]
fn first_word(distance: u32, unused_bits: u32, top: u32) -> f32 {
    word_of(distance << unused_bits, top + row())
}

#[vector]
fn second_word(first: f32, distance: u32, top: u32) -> f32 {
    word_of(distance, (top + row()) * RUN + first.to_bits() % RUN)
}

/// The column in the tensor, once a run stands in a row again.
#[vector]
fn origin(word: f32, first_run: u32, band_bits: u32) -> u32 {
    (first_run + (row() >> band_bits)) * RUN + word.to_bits() % RUN
}

/// Starts writing the first `kept` of each run of a piece, face by face.
#[device]
fn write_runs<F: Plain>(
    noc: Noc1,
    lines: &Lines,
    pieces: &Pieces,
    piece: u32,
    kept: u32,
    tiles: &Front<[F]>,
    y: Output<F>,
) {
    let strip = piece / pieces.parts;
    let rows = lines.in_strip(strip);
    let first_run = piece % pieces.parts * lines.stack;
    for band in 0..lines.stack.min(lines.len.div_ceil(RUN) - first_run) {
        for left in Span::new(0, kept).step_by(16) {
            let column = (first_run + band) * kept + left;
            let page = y.page(strip * y.page_columns() + column / 32);
            for top in Span::new(0, rows).step_by(16) {
                let len = 16 * (rows - top).min(16);
                let from = tile_index(band * lines.band + top, left % 32);
                let to = tile_index(top, column % 32);
                noc.write(&tiles[left / 32][from..from + len], page.part(to..to + len));
            }
        }
    }
}
