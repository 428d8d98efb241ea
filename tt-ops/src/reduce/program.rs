//! The program of a reduction.

use tt_kernel::builder::{Body, BuiltProgram, FormatChoice, Operand, ProgramBuilder, Slot, Value};
use tt_kernel::prelude::*;
use tt_runtime::{Code, DataFormat, Result};

use super::Reduction;
use super::functions::low_bits;
use super::kernels::{self, Fold, Work};
use super::plan::Finish;
use crate::elementwise::{Function, Load, floats, load_probed};
use crate::helpers::{add_to_sum, push_scaler};
use crate::nan::push_probe;
use crate::share::Pace;

/// A sum starts afresh after this many rounds of three tiles, so that its error grows more slowly.
const RUN: u32 = 64;
/// The blocks of terms that the reader may be ahead, so that it goes on while a result is finished.
pub(super) const INPUT_BLOCKS: u32 = 8;
/// The slot that holds the sum of the earlier runs, and the one for a probe.
const EARLIER: u32 = 4;
const SPARE: u32 = 5;

/// All that the program of a reduction depends on.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Kernels {
    pub reduction: Reduction,
    pub finish: Finish,
    pub load: Load,
    /// Whether DST has 32 bits.
    pub is_wide: bool,
    pub is_integer: bool,
    /// Whether a merged tile is finished as two, of which `copy` keeps 11 bits each.
    pub in_two_pieces: bool,
    pub along_rows: bool,
    pub gives_column: bool,
    /// Whether compute divides each result.
    pub divides: bool,
    /// Whether the reader clears padding.
    pub fills: bool,
    /// Whether the matrix unit must keep its sums clear of Wormhole's fault.
    pub is_stepwise: bool,
}

impl Kernels {
    pub fn build(&self) -> Result<BuiltProgram> {
        let program = ProgramBuilder::new("reduce");
        program.buffer_with("input", |f| f.argument::<u32>("block") * INPUT_BLOCKS);
        program.buffer_with("output", |f| Pace::depth_and_burst(f)[0]);
        let buffers = [
            ("padding", self.fills, 1),
            ("probes", self.load == Load::Probed, 1),
            ("scaler", self.finish == Finish::Matrix, 1),
            ("merged", matches!(self.finish, Finish::Scalar | Finish::Vector), 2),
            ("groups", self.finish == Finish::Vector, 4),
        ];
        for (name, _, depth) in buffers.into_iter().filter(|(_, is_needed, _)| *is_needed) {
            program.buffer(name, depth);
        }
        program.requires(|f| f.argument::<u32>("block").gt(0) & f.argument::<Fold>("fold").field("len").gt(0));
        program.requires(|f| {
            let burst = Pace::depth_and_burst(f)[1];
            if self.finish == Finish::Nothing { burst.gt(0) } else { burst.eq(1) }
        });
        program.requires(|f| f.per_core::<Work>("work").field("terms").len().gt(0));
        // Which elements are in use follows from `fold`, which no condition can describe.
        for code in [Code::OutOfBounds, Code::Arithmetic] {
            program.allow(code);
        }
        program.reader("read", |k| self.read(k));
        program.compute("merge", |k| self.compute(k));
        program.writer("write", |k| self.write(k));
        Ok(program.build()?)
    }

    fn format(&self, name: &str) -> FormatChoice {
        if self.is_integer { DataFormat::I32.into() } else { name.into() }
    }

    /// The format in which a merged tile is finished.
    fn merged_format(&self) -> DataFormat {
        match self.finish {
            _ if self.is_integer => DataFormat::I32,
            Finish::Vector if !self.is_wide => DataFormat::Bf16,
            _ => DataFormat::F32,
        }
    }

    fn pieces(&self) -> u32 {
        1 + u32::from(self.in_two_pieces)
    }

    fn read(&self, k: Body<'_>) {
        let noc = k.param::<Noc0>("noc");
        let x = k.param_in::<Input<Any>>("x", self.format("X"));
        let input = k.param_in::<Producer<Any>>("input", self.format("X"));
        let (fold, work, block) = (k.argument::<Fold>("fold"), k.per_core::<Work>("work"), k.argument::<u32>("block"));
        if !self.fills {
            k.call(kernels::read_terms::<Any>, &[&noc, &x, &fold, &work, &block, &input]);
            return;
        }
        let spare = k.param_in::<Scratch<Any>>("padding", self.format("X")).at(0);
        let neutral = match (self.reduction, self.is_integer) {
            (Reduction::Sum | Reduction::Mean, false) => k.constant(0.0f32),
            (Reduction::Max, false) => k.constant(f32::NEG_INFINITY),
            (Reduction::Min, false) => k.constant(f32::INFINITY),
            (Reduction::Sum | Reduction::Mean, true) => k.constant(0i32),
            (Reduction::Max, true) => k.argument::<i32>("flip") ^ k.constant(i32::MIN),
            (Reduction::Min, true) => k.argument::<i32>("flip") ^ k.constant(i32::MAX),
        };
        let arguments: [&dyn Operand; 8] = [&noc, &x, &fold, &work, &block, &neutral, &spare, &input];
        match self.is_integer {
            true => k.call(kernels::read_filled_terms::<I32>, &arguments),
            false => k.call(kernels::read_filled_terms::<Any>, &arguments),
        };
    }

    /// Calls `round` with the number of groups and the rows of each, for each round of [`Finish::Vector`].
    fn for_each_round<'p>(k: Body<'p>, round: impl FnOnce(Value<'p>, Value<'p>)) {
        let terms = k.argument::<Fold>("fold").field("len").min(32);
        k.for_each(k.range(terms.le(8).cast::<u32>(), 2), |index| {
            let is_first = index.eq(0);
            round(k.select(is_first, || 4u32, || terms.min(8)), k.select(is_first, || 8u32, || 1u32));
        });
    }

    fn compute(&self, k: Body<'_>) {
        let regs = match (self.is_wide, self.finish) {
            (true, Finish::Matrix) => k.param::<DstRegs<Acc32>>("regs"),
            (true, _) => k.param::<DstRegs<Acc32, FullSync>>("regs"),
            (false, _) => k.param::<DstRegs>("regs"),
        };
        let work = k.per_core::<Work>("work");
        let input = k.param_in::<Consumer<Any>>("input", self.format("X"));
        let output = match self.finish {
            Finish::Scalar => k.param::<Producer<F32>>("merged"),
            _ => k.param_in::<Producer<Any>>("output", self.format("Y")),
        };
        let rounds = (self.finish == Finish::Vector).then(|| {
            let merged = k.param_in::<Producer<Any>>("merged", self.merged_format());
            (merged, k.param_in::<Consumer<Any>>("groups", self.merged_format()))
        });
        let constant = match (self.finish, self.load) {
            (Finish::Matrix, _) => Some(k.param::<Consumer<F32>>("scaler").wait(1).named("ones")),
            (_, Load::Probed) => Some(k.param::<Consumer<Bf16>>("probes").wait(1).named("probe")),
            _ => None,
        };
        let merger = Merger { k, kernels: *self, constant };

        k.for_each(k.range(0, work.field("results").field("count")), |_| {
            let dst = regs.acquire();
            merger.merge(dst, input, work.field("terms").len(), self.load);
            let Some((merged, groups)) = rounds else { return merger.end(dst, output) };
            if self.along_rows {
                dst.slot_at(0).transpose_slot();
            }
            merger.hand_over(dst, merged);
            let is_direct = self.merged_format() == DataFormat::F32 && !self.in_two_pieces;
            Self::for_each_round(k, |count, rows| {
                let dst = regs.acquire();
                merger.merge(dst, groups, count * self.pieces(), if is_direct { Load::Direct } else { Load::Copy });
                k.if_else(rows.gt(1), || merger.hand_over(dst, merged), || merger.end(dst, output));
            });
        });
        if let Some(constant) = constant {
            constant.pop();
        }
    }

    fn write(&self, k: Body<'_>) {
        let noc = k.param::<Noc1>("noc");
        let (fold, work) = (k.argument::<Fold>("fold"), k.per_core::<Work>("work"));
        let y = k.param_in::<Output<Any>>("y", self.format("Y"));
        if self.finish == Finish::Matrix {
            k.call(push_scaler, &[&noc, &k.param::<Producer<F32>>("scaler"), &32u32]);
        }
        if self.load == Load::Probed {
            k.call(push_probe, &[&noc, &k.param::<Producer<Bf16>>("probes"), &32u32]);
        }
        let output = match self.finish {
            Finish::Scalar => k.param_in::<Local<Any>>("output", "Y"),
            _ => k.param_in::<Consumer<Any>>("output", self.format("Y")),
        };
        if self.finish == Finish::Nothing {
            k.call(kernels::write_merged::<Any>, &[&noc, &y, &fold, &work, &Pace::depth_and_burst(k)[1], &output]);
            return;
        }
        let merged = matches!(self.finish, Finish::Scalar | Finish::Vector)
            .then(|| k.param_in::<Consumer<Any>>("merged", self.merged_format()));
        let groups =
            (self.finish == Finish::Vector).then(|| k.param_in::<Producer<Any>>("groups", self.merged_format()));

        k.for_each(k.range(0, work.field("results").field("count")), |index| {
            match (merged, groups) {
                (Some(merged), Some(groups)) => Self::for_each_round(k, |count, rows| {
                    k.for_each(0..self.pieces(), |_| {
                        let tile = merged.wait(1).named("merged_tile");
                        k.call(kernels::push_groups::<Any>, &[&noc, &tile.at(0), &count, &rows, &groups]);
                        tile.pop();
                    });
                }),
                (Some(merged), None) => {
                    let (tile, results) = (merged.wait(1).named("merged_tile"), output.reserve(1).named("results"));
                    let (is_sum, is_maximum) = (!self.reduction.is_extreme(), self.reduction == Reduction::Max);
                    let arguments: [&dyn Operand; 8] =
                        [&noc, &fold, &work, &index, &tile.at(0), &results.at(0), &is_sum, &is_maximum];
                    k.call(kernels::reduce_lines::<Any>, &arguments);
                    tile.pop();
                    results.push();
                }
                (None, _) => {}
            }
            let tile = output.wait(1).named("result");
            k.call(kernels::write_result::<Any>, &[&noc, &y, &fold, &work, &index, &tile.at(0)]);
            noc.flush();
            tile.pop();
        });
        noc.write_barrier();
    }
}

/// Records the steps of the compute kernel.
#[derive(Clone, Copy)]
struct Merger<'p> {
    k: Body<'p>,
    kernels: Kernels,
    /// The window of the scaler or of the probe.
    constant: Option<Value<'p>>,
}

impl<'p> Merger<'p> {
    /// Moves the next tile of a buffer to a slot.
    fn take(&self, dst: Value<'p>, slot: u32, from: Value<'p>, load: Load) {
        let window = from.wait(1).named("term");
        match (load, self.constant) {
            (Load::Direct, _) => dst.slot_at(slot).copy_direct(window.at(0)),
            (Load::Probed, Some(probe)) => {
                load_probed(dst.slot_at(slot), dst.slot_at(SPARE), true, window.at(0), probe)
            }
            _ => dst.slot_at(slot).copy(window.at(0)),
        }
        window.pop();
    }

    /// Merges other slots into the first.
    fn apply(&self, dst: Value<'p>, function: Function, slots: &[u32]) {
        let mut others: Vec<_> = slots.iter().map(|slot| *dst.slot_at(*slot)).collect();
        if self.kernels.is_integer && self.kernels.reduction.is_extreme() {
            others.push(self.k.argument::<i32>("flip"));
        }
        (function.record)(self.k, dst, &others.iter().map(|other| other as &dyn Operand).collect::<Vec<_>>());
    }

    /// Merges the next `count` tiles of a buffer into the first slot.
    fn merge(&self, dst: Value<'p>, from: Value<'p>, count: Value<'p>, load: Load) {
        let (k, Kernels { reduction, is_integer, finish, .. }) = (self.k, self.kernels);
        if let (Finish::Matrix, Some(ones)) = (finish, self.constant) {
            return self.merge_on_matrix_unit(dst, from, count, ones);
        }
        let of_two = reduction.of_two(is_integer);
        self.take(dst, 0, from, load);
        let mut singles = count - 1;
        if !is_integer {
            let rounds = (singles / 3).named("rounds");
            singles = singles % 3;
            let in_runs = |record: &dyn Fn()| {
                if !reduction.is_extreme() {
                    k.if_then(rounds.gt(RUN), record);
                }
            };
            in_runs(&|| dst.slot_at(EARLIER).fill(0.0f32));
            k.for_each(k.range(0, rounds), |round| {
                for slot in 1..=3 {
                    self.take(dst, slot, from, load);
                }
                self.apply(dst, reduction.of_four(), &[1, 2, 3]);
                in_runs(&|| {
                    k.if_then((round % RUN).eq(RUN - 1), || {
                        dst.slot_at(EARLIER).add_slot(dst.slot_at(0));
                        dst.slot_at(0).fill(0.0f32);
                    });
                });
            });
            in_runs(&|| self.apply(dst, of_two, &[EARLIER]));
            if reduction.is_extreme() {
                // Even a lone tile's NaN must get the right sign.
                k.if_then(count.eq(1), || self.apply(dst, of_two, &[0]));
            }
        }
        k.for_each(k.range(0, singles), |_| {
            self.take(dst, 1, from, load);
            self.apply(dst, of_two, &[1]);
        });
    }

    fn merge_on_matrix_unit(&self, dst: Value<'p>, from: Value<'p>, count: Value<'p>, ones: Value<'p>) {
        let Kernels { reduction, along_rows, is_stepwise, .. } = self.kernels;
        self.k.for_each(self.k.range(0, count), |index| {
            let tile = from.wait(1).named("term");
            let first: Slot<'_> = dst.slot_at(0);
            match (reduction, along_rows) {
                (Reduction::Max, true) => first.reduce_max_row(tile.at(0), ones.at(0)),
                (Reduction::Max, false) => first.reduce_max_col(tile.at(0), ones.at(0)),
                _ => {
                    let apart = index.gt(0) & is_stepwise;
                    self.k.call(add_lines::<Any>, &[&dst, &tile.at(0), &ones.at(0), &along_rows, &apart]);
                }
            }
            tile.pop();
        });
    }

    /// Gives the first slot to the writer, which sends its groups of rows back.
    fn hand_over(&self, dst: Value<'p>, merged: Value<'p>) {
        if self.kernels.in_two_pieces {
            dst.call_vector(low_bits::FUNCTION, &[&dst.slot_at(0)], &[&dst.slot_at(1)]);
        }
        push_slots(dst, self.kernels.pieces(), merged);
    }

    /// Makes a result of the first slot.
    fn end(&self, dst: Value<'p>, output: Value<'p>) {
        if self.kernels.divides {
            let divisor = self.k.argument::<Fold>("fold").field("divisor").unwrap();
            dst.slot_at(0).apply_vector_with(floats::divide::FUNCTION, &[&divisor]);
        }
        if self.kernels.finish == Finish::Vector && self.kernels.gives_column {
            dst.slot_at(0).transpose_slot();
        }
        push_slots(dst, 1, output);
    }
}

/// Ends a round of DST by pushing its first `count` slots to a buffer.
fn push_slots<'p>(dst: Value<'p>, count: u32, to: Value<'p>) {
    let dst = dst.commit();
    for slot in 0..count {
        let tile = to.reserve(1).named("tile");
        dst.slot_at(slot).pack(tile.at(0));
        tile.push();
    }
    dst.release();
}

/// Adds the sums of a tile's rows or columns to the first slot.
#[device]
fn add_lines<F: Format>(dst: &Dst<'_>, tile: &Front<F>, ones: &Front<F32>, along_rows: bool, apart: bool) {
    add_to_sum(
        dst,
        apart,
        |sum| if along_rows { sum.reduce_sum_row(tile, ones) } else { sum.reduce_sum_col(tile, ones) },
    );
}
