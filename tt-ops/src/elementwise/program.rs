//! The kernels of an element-wise formula.

use tt_kernel::builder::{Body, BuiltProgram, FormatChoice, Operand, ProgramBuilder, Slot, TileOp, Value};
use tt_kernel::prelude::*;
use tt_runtime::{Code, DataFormat, Result};

use super::{Function, floats};
use crate::helpers::spread;
use crate::nan::push_probe;
use crate::share::{Pace, Share, write_share};
use crate::view::Walk;

pub(super) const OPERAND_NAMES: [&str; 3] = ["a", "b", "c"];

pub(super) fn walk_name(operand: &str) -> String {
    format!("{operand}_pages")
}

pub(super) fn number_name(index: usize) -> String {
    format!("number_{index}")
}

/// How an operand's tiles get to compute.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Feed {
    /// They are there already.
    Shard,
    Tiles,
    /// Compute repeats each one's first row. If they `are_cut`, little else is read.
    FirstRows {
        are_cut: bool,
    },
    /// The reader repeats each one's first row down it, its first column across it, or both.
    Spread {
        down: bool,
        across: bool,
    },
}

/// How a tile gets into a slot.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Load {
    Copy,
    /// With all the bits of an `f32`.
    Direct,
    /// With the NaN of a narrow format.
    Probed,
    /// Converted from integers to this format.
    Cast(DataFormat),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Source {
    pub feed: Feed,
    pub load: Load,
    /// Its format, if that is of integers. The launch chooses among those of floats.
    pub integers: Option<DataFormat>,
}

/// All that the program of a formula depends on.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Kernels {
    pub sources: Vec<Source>,
    /// Each function, and which of its numbers are integers.
    pub steps: Vec<(Function, Vec<bool>)>,
    pub on_matrix_unit: Option<TileOp>,
    pub is_wide: bool,
    /// As [`Source::integers`].
    pub result: Option<DataFormat>,
    pub result_is_sharded: bool,
}

fn format_of(name: &str, integers: Option<DataFormat>) -> FormatChoice {
    integers.map_or_else(|| FormatChoice::Named(name.to_uppercase()), FormatChoice::Fixed)
}

impl Kernels {
    /// Whether any tile passes through a circular buffer.
    pub fn streams(&self) -> bool {
        !self.result_is_sharded || self.streamed().next().is_some()
    }

    fn streamed(&self) -> impl Iterator<Item = (&'static str, Source)> {
        OPERAND_NAMES.into_iter().zip(self.sources.iter().copied()).filter(|(_, source)| source.feed != Feed::Shard)
    }

    fn is_probed(&self) -> bool {
        self.sources.iter().any(|source| source.load == Load::Probed)
    }

    pub fn build(&self) -> Result<BuiltProgram> {
        let program = ProgramBuilder::new("elementwise");
        for (name, source) in self.streamed() {
            program.buffer_with(&format!("{name}_tiles"), |f| 2 * f.argument::<Pace>("pace").field("block"));
            if let Feed::Spread { .. } = source.feed {
                program.buffer(&format!("{name}_spread"), 1);
            }
        }
        if !self.result_is_sharded {
            program.buffer_with("output", |f| Pace::depth_and_burst(f)[0]);
        }
        if self.is_probed() {
            program.buffer("probes", 1);
        }
        if self.streams() {
            program.requires(|f| Pace::depth_and_burst(f)[1].gt(0));
        }
        if self.result_is_sharded {
            // The host makes each core's share from its shard, which no condition can say.
            program.allow(Code::OutOfBounds);
        }
        if self.streamed().next().is_some() {
            program.reader("read", |k| self.read(k));
        }
        program.compute("apply", |k| self.compute(k));
        if self.is_probed() || !self.result_is_sharded {
            program.writer("write", |k| self.write(k));
        }
        Ok(program.build()?)
    }

    fn read(&self, k: Body<'_>) {
        let noc = k.param::<Noc0>("noc");
        let share = k.per_core::<Share>("share");
        let block = k.argument::<Pace>("pace").field("block");
        let mut inputs = Vec::new();
        for (name, source) in self.streamed() {
            let format = || format_of(name, source.integers);
            let x = k.param_in::<Input<Any>>(name, format());
            let buffer = k.param_in::<Producer<Any>>(&format!("{name}_tiles"), format());
            let kept = matches!(source.feed, Feed::Spread { .. }).then(|| {
                let tile = k.param_in::<Scratch<Any>>(&format!("{name}_spread"), format());
                (tile, k.variable(&format!("{name}_spread_page"), u32::MAX))
            });
            inputs.push((source, x, k.argument::<Walk>(&walk_name(name)), buffer, kept));
        }
        let count = share.field("count");
        k.for_each(k.range(0, count.div_ceil(block)), |round| {
            let first = (round * block).named("first");
            let len = block.min(count - first).named("len");
            let mut windows = Vec::new();
            for (source, x, walk, buffer, kept) in &inputs {
                let window = buffer.reserve(len).named("tiles");
                k.for_each(k.range(0, len), |index| {
                    let page = k.call(page_of, &[&noc, walk, &share, &(first + index)]);
                    let tile = window.at(index);
                    match (source.feed, kept) {
                        (Feed::Spread { down, across }, Some((kept, kept_page))) => {
                            k.if_then(page.ne(kept_page.get()), || {
                                let arguments: [&dyn Operand; 6] = [&noc, x, &page, &kept.at(0), &down, &across];
                                match source.integers {
                                    Some(DataFormat::I32) => k.call(read_spread::<I32>, &arguments),
                                    Some(DataFormat::U32) => k.call(read_spread::<U32>, &arguments),
                                    Some(_) => k.call(read_spread::<U16>, &arguments),
                                    None => k.call(read_spread::<Any>, &arguments),
                                };
                                kept_page.set(page);
                            });
                            noc.read(kept.at(0), tile);
                        }
                        (Feed::FirstRows { are_cut: true }, _) => {
                            _ = k.call(read_first_row::<Any>, &[&noc, x, &page, &tile])
                        }
                        _ => _ = noc.read(x.page(page), tile),
                    }
                });
                windows.push(window);
            }
            noc.read_barrier();
            for window in windows {
                window.push();
            }
        });
    }

    fn compute(&self, k: Body<'_>) {
        let regs = if self.is_wide { k.param::<DstRegs<Acc32>>("regs") } else { k.param::<DstRegs>("regs") };
        let share = k.per_core::<Share>("share");
        let input = |(name, source): (&str, &Source)| match source.feed {
            Feed::Shard => k.param_in::<Shard<Input<Any>>>(name, format_of(name, source.integers)),
            _ => k.param_in::<Consumer<Any>>(&format!("{name}_tiles"), format_of(name, source.integers)),
        };
        let inputs: Vec<_> = OPERAND_NAMES.into_iter().zip(&self.sources).map(input).collect();
        let output = match self.result_is_sharded {
            true => k.param_in::<Shard<Output<Any>>>("y", format_of("y", self.result)),
            false => k.param_in::<Producer<Any>>("output", format_of("y", self.result)),
        };
        let probe = self.is_probed().then(|| k.param::<Consumer<Bf16>>("probes").wait(1).named("probe"));

        k.for_each(k.range(0, share.field("count")), |index| {
            let run = share.field("run");
            let slot = self.result_is_sharded.then(|| (index / run * output.stride() + index % run).named("slot"));
            let mut windows = Vec::new();
            let mut tiles = Vec::new();
            for (input, source) in inputs.iter().zip(&self.sources) {
                match slot.filter(|_| source.feed == Feed::Shard) {
                    Some(slot) => tiles.push(input.at(slot)),
                    None => {
                        let window = input.wait(1).named("tile");
                        tiles.push(window.at(0));
                        windows.push(window);
                    }
                }
            }
            let dst = regs.acquire();
            match self.on_matrix_unit {
                Some(op) => dst.slot_at(0).apply(op, &[&tiles[0], &tiles[1]]),
                None => {
                    self.load(dst, &tiles, probe);
                    self.apply(k, dst);
                }
            }
            let dst = dst.commit();
            if let Some(slot) = slot {
                dst.slot_at(0).pack(output.at(slot));
                dst.release();
            } else {
                let result = output.reserve(1).named("result");
                dst.slot_at(0).pack(result.at(0));
                dst.release();
                result.push();
            }
            for window in windows {
                window.pop();
            }
        });
        if let Some(probe) = probe {
            probe.pop();
        }
    }

    /// Puts each operand in the slot of its number.
    fn load<'p>(&self, dst: Value<'p>, tiles: &[Value<'p>], probe: Option<Value<'p>>) {
        let mut next_spare = tiles.len() as u32;
        for ((index, source), tile) in (0u32..).zip(&self.sources).zip(tiles) {
            let slot = dst.slot_at(index);
            match (source.load, source.feed, source.integers, probe) {
                (_, Feed::FirstRows { .. }, ..) => slot.copy_bcast_row(*tile),
                (Load::Direct, ..) => slot.copy_direct(*tile),
                (Load::Cast(to), _, Some(from), _) => {
                    slot.copy(*tile);
                    slot.typecast(from, to);
                }
                (Load::Probed, .., Some(probe)) => {
                    let spare = dst.slot_at(next_spare.min(3));
                    load_probed(slot, spare, next_spare > 3, *tile, probe);
                    next_spare += 1;
                }
                _ => slot.copy(*tile),
            }
        }
    }

    fn apply<'p>(&self, k: Body<'p>, dst: Value<'p>) {
        let mut others: Vec<_> = (1..self.sources.len() as u32).map(|slot| *dst.slot_at(slot)).collect();
        let mut names = (0..).map(number_name);
        for (function, kinds) in &self.steps {
            let number = |(is_integer, name): (&bool, String)| match is_integer {
                true => k.argument::<i32>(&name),
                false => k.argument::<f32>(&name),
            };
            others.extend(kinds.iter().zip(&mut names).map(number));
            (function.record)(k, dst, &others.iter().map(|other| other as &dyn Operand).collect::<Vec<_>>());
            others.clear();
        }
        if self.result == Some(DataFormat::U16) {
            dst.slot_at(0).typecast(DataFormat::I32, DataFormat::U16);
        }
    }

    fn write(&self, k: Body<'_>) {
        let noc = k.param::<Noc1>("noc");
        if self.is_probed() {
            k.call(push_probe, &[&noc, &k.param::<Producer<Bf16>>("probes"), &32u32]);
        }
        if !self.result_is_sharded {
            let y = k.param_in::<Output<Any>>("y", format_of("y", self.result));
            let output = k.param_in::<Consumer<Any>>("output", format_of("y", self.result));
            k.call(
                write_share::<Any>,
                &[&noc, &y, &k.per_core::<Share>("share"), &Pace::depth_and_burst(k)[1], &output],
            );
        }
    }
}

/// Copies a narrow tile to a slot of a 32-bit DST, with its NaN. It overwrites `spare`, which a product adds to, and so
/// must first clear if it `is_used`.
pub(crate) fn load_probed<'p>(slot: Slot<'p>, spare: Slot<'p>, is_used: bool, tile: Value<'p>, probe: Value<'p>) {
    slot.copy(tile);
    if is_used {
        spare.fill(0.0f32);
    }
    spare.mul_bcast_row(tile, probe.at(0));
    slot.apply_vector_with(floats::restore_nan::FUNCTION, &[&spare]);
}

/// The page of an operand for a core's tile number `index`. A built kernel can call only a helper that takes a handle.
#[device]
fn page_of(_noc: Noc0, pages: &Walk, share: &Share, index: u32) -> u32 {
    pages.position(share.item(index))
}

/// One read takes a bank less time than two short ones.
#[device]
fn read_first_row<F: Plain>(noc: Noc0, x: Input<F>, page: u32, tile: &mut Back<F>) {
    noc.read(x.page(page).part(0..272), &mut tile[0..272]);
}

#[device]
fn read_spread<F: Plain>(noc: Noc0, x: Input<F>, page: u32, tile: &mut Back<F>, down: bool, across: bool) {
    // Copies of what it held before may be on their way.
    noc.read_barrier();
    noc.read(x.page(page), tile);
    noc.read_barrier();
    spread(noc, tile, (down, across));
}
