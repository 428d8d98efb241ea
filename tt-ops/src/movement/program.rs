//! The program of a [pass](super::pass), and its launch.

use tt_kernel::builder::{Body, BuiltProgram, Operand, ProgramBuilder, Value};
use tt_kernel::prelude::*;
use tt_kernel::split;
use tt_runtime::{Code, DataFormat, Result};

use super::kernels::{self, Blocks, Grid, MAX_LOOPS, SHIFT_WIDTH};
use super::pass::{Pass, Writes};
use super::route::Axis;
use super::side::Side;
use crate::error::word;
use crate::programs::Programs;
use crate::share::{Pace, burst_for};
use crate::storage::{Pages, either_layout};
use crate::{Context, Layout};

impl Pass {
    pub fn run(&self, context: &Context, name: &str, source: &Pages, target: &mut Pages) -> Result<()> {
        static PROGRAMS: Programs<Stages> = Programs::new();
        for pages in [source, target] {
            word(pages.shape().iter().product())?;
        }
        let stages = Stages {
            source: self.source.storage.layout,
            target: self.target.storage.layout,
            transposes: self.transposes,
            converts: self.converts(),
            is_wide: self.converts() || self.source.storage.format.element_bytes() == Some(4),
            writes: self.writes,
        };
        let program = PROGRAMS.get(&stages, Stages::build)?;
        // The packer changes NaN, -0 and denormals, so compute sees the elements as integers.
        let bits = if stages.is_wide { DataFormat::U32 } else { DataFormat::U16 };
        let mut views = match stages.has_compute() && !stages.converts {
            true => Some((source.share_bits_as(bits)?, target.share_bits_as(bits)?)),
            false => None,
        };
        let (source, target) = views.as_mut().map_or((source, target), |(source, target)| (&*source, target));

        let blocks = word(self.blocks())?;
        let arguments = program.on(context.cores_for(blocks)).per_core("work", split(blocks));
        let mut pace = Pace { block: 1, burst: 1, overlaps: !self.in_turns };
        if self.in_turns {
            let bytes = (self.block[0] * self.block[1]) as u64 * u64::from(self.target.storage.format.tile_bytes());
            pace.burst = burst_for(context, blocks.div_ceil(context.device().grid().len()), bytes);
        }
        let arguments =
            arguments.value("pace", pace).value("down", self.block[0] as u32).value("across", self.block[1] as u32);
        let arguments = either_layout!(source, x => arguments.value("blocks", self.for_kernels()).input("x", x));
        context.run_operation(name, either_layout!(target, y => arguments.output("y", y)).launch())
    }

    /// Every number fits, since both tensors have fewer than 2^31 elements.
    fn for_kernels(&self) -> Blocks {
        let grid = |side: &Side| {
            let stored_height = if side.is_tiled() { side.height.next_multiple_of(32) } else { side.height };
            Grid { height: side.height as u32, stored_height: stored_height as u32, width: side.width as u32 }
        };
        let as_loop = |axis: &Axis| (axis.len as u32, axis.from as i32, axis.to as i32);
        let mut loops = [as_loop(&Axis::SINGLE); MAX_LOOPS];
        for (slot, axis) in loops.iter_mut().zip(self.corners.axes.iter().rev()) {
            *slot = as_loop(axis);
        }
        Blocks {
            source: grid(&self.source),
            target: grid(&self.target),
            first: (self.corners.from as i32, self.corners.to as i32),
            rank: self.corners.axes.len() as u32,
            loops,
            rows: as_loop(&self.rows),
            columns: as_loop(&self.columns),
            size: (32 * self.block[0] as u32, 32 * self.block[1] as u32),
            counts: (self.counts[0] as u32, self.counts[1] as u32),
            has_offsets: self.offsets != [0, 0],
            source_is_tiled: self.source.is_tiled(),
            transposes: self.transposes,
            row_step: self.row_step.map(|step| step as i32),
        }
    }
}

/// All that the program of a pass depends on.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Stages {
    source: Layout,
    target: Layout,
    transposes: bool,
    converts: bool,
    /// Whether DST has 32 bits.
    is_wide: bool,
    writes: Writes,
}

/// The rows and the columns of tiles in a block, or in that block transposed.
fn block(k: Body<'_>, transposed: bool) -> [Value<'_>; 2] {
    let [down, across] = ["down", "across"].map(|name| k.argument::<u32>(name));
    if transposed { [across, down] } else { [down, across] }
}

/// The pages of such a block.
fn pages(k: Body<'_>, layout: Layout, transposed: bool) -> Value<'_> {
    let [down, across] = block(k, transposed);
    if layout == Layout::Tile { down * across } else { 32 * down }
}

impl Stages {
    fn has_compute(&self) -> bool {
        self.source != self.target || self.transposes || self.converts
    }

    fn last_buffer(&self) -> &'static str {
        if self.has_compute() { "output" } else { "input" }
    }

    fn build(&self) -> Result<BuiltProgram> {
        let program = ProgramBuilder::new("rearrange");
        let declare = |name, layout, transposed, blocks: for<'p> fn(Body<'p>) -> Value<'p>| match layout {
            Layout::Tile => program.buffer_with(name, |f| blocks(f) * pages(f, layout, transposed)),
            Layout::RowMajor => {
                program.row_buffer_with(
                    name,
                    |f| blocks(f) * pages(f, layout, transposed),
                    |f| 32 * block(f, transposed)[1],
                );
            }
        };
        if self.has_compute() {
            declare("input", self.source, false, |f| f.constant(2u32));
        }
        declare(self.last_buffer(), self.target, self.transposes, |f| Pace::depth_and_burst(f)[0]);
        for (name, layout) in [("tilized", self.source), ("transposed", self.target)] {
            if self.transposes && layout == Layout::RowMajor {
                declare(name, Layout::Tile, false, |f| f.constant(1u32));
            }
        }
        if self.writes == Writes::ShiftedRuns {
            program.row_buffer("shifted", 32, SHIFT_WIDTH);
        }
        program.requires(|f| f.argument::<u32>("down").gt(0) & f.argument::<u32>("across").gt(0));
        program.requires(|f| Pace::depth_and_burst(f)[1].gt(0));
        // Which pages of a window a block fills follows from `blocks`, which no condition can describe.
        for code in [Code::OutOfBounds, Code::Arithmetic] {
            program.allow(code);
        }
        program.reader("read", |k| self.read(k));
        if self.has_compute() {
            program.compute("rearrange", |k| self.compute(k));
        }
        program.writer("write", |k| self.write(k));
        Ok(program.build()?)
    }

    fn read(&self, k: Body<'_>) {
        let noc = k.param::<Noc0>("noc");
        let is_tiled = self.source == Layout::Tile;
        let (x, input) = match is_tiled {
            true => (k.param_in::<Input<Any>>("x", "X"), k.param_in::<Producer<Any>>("input", "X")),
            false => (k.param_in::<Input<Row<Any>>>("x", "X"), k.param_in::<Producer<Row<Any>>>("input", "X")),
        };
        let blocks = k.argument::<Blocks>("blocks");
        let count = pages(k, self.source, false).named("pages");
        k.for_each(k.argument::<Span>("work"), |item| {
            let window = input.reserve(count).named("block");
            match is_tiled {
                true => k.call(kernels::read_tiles::<Any>, &[&noc, &x, &blocks, &item, &window]),
                false => k.call(kernels::read_rows::<Any>, &[&noc, &x, &blocks, &item, &window]),
            };
            noc.read_barrier();
            window.push();
        });
    }

    fn compute(&self, k: Body<'_>) {
        let regs = if self.is_wide { k.param::<DstRegs<Acc32>>("regs") } else { k.param::<DstRegs>("regs") };
        let from_rows = self.source == Layout::RowMajor;
        let to_rows = self.target == Layout::RowMajor;
        let input = match from_rows {
            true => k.param_in::<Consumer<Row<Any>>>("input", "X"),
            false => k.param_in::<Consumer<Any>>("input", "X"),
        };
        let output = match to_rows {
            true => k.param_in::<Producer<Row<Any>>>("output", "Y"),
            false => k.param_in::<Producer<Any>>("output", "Y"),
        };
        let local = |name, format| if self.transposes { Some(k.param_in::<Local<Any>>(name, format)) } else { None };
        let tilized = if from_rows { local("tilized", "X").unwrap_or(output) } else { input };
        let transposed = if to_rows { local("transposed", "Y").unwrap_or(input) } else { output };
        let [down, across] = block(k, false);
        let [down_out, across_out] = block(k, self.transposes);

        k.for_each(k.argument::<Span>("work"), |_| {
            if from_rows {
                k.for_each(k.range(0, down), |_| {
                    let rows = input.wait(32).named("rows");
                    let tiles = tilized.reserve(across).named("tiles");
                    regs.tilize(rows, tiles);
                    rows.pop();
                    tiles.push();
                });
            }
            if self.transposes || !from_rows && !to_rows {
                let tiles = tilized.wait(down * across).named("tiles");
                k.for_each(k.range(0, down * across), |index| {
                    let dst = regs.acquire();
                    match self.transposes {
                        true => dst.slot_at(0).transpose(tiles.at(index % down * across + index / down)),
                        false => dst.slot_at(0).copy(tiles.at(index)),
                    }
                    let dst = dst.commit();
                    let tile = transposed.reserve(1).named("tile");
                    dst.slot_at(0).pack(tile.at(0));
                    dst.release();
                    tile.push();
                });
                tiles.pop();
            }
            if to_rows {
                k.for_each(k.range(0, down_out), |_| {
                    let tiles = transposed.wait(across_out).named("tiles");
                    let rows = output.reserve(32).named("rows");
                    regs.untilize(tiles, rows);
                    tiles.pop();
                    rows.push();
                });
            }
        });
    }

    fn write(&self, k: Body<'_>) {
        let noc = k.param::<Noc1>("noc");
        let buffer = self.last_buffer();
        let format = if self.has_compute() { "Y" } else { "X" };
        let is_tiled = self.target == Layout::Tile;
        let (y, output) = match is_tiled {
            true => (k.param_in::<InOut<Any>>("y", format), k.param_in::<Consumer<Any>>(buffer, format)),
            false => (k.param_in::<InOut<Row<Any>>>("y", format), k.param_in::<Consumer<Row<Any>>>(buffer, format)),
        };
        let shifted = (self.writes == Writes::ShiftedRuns).then(|| k.param_in::<Scratch<Row<Any>>>("shifted", format));
        let blocks = k.argument::<Blocks>("blocks");
        let count = pages(k, self.target, self.transposes).named("pages");
        let bursts = k.tuple(&[&Pace::depth_and_burst(k)[1], &count]);
        let work = k.argument::<Span>("work");
        let mut arguments: Vec<&dyn Operand> = vec![&noc, &y, &blocks, &work, &bursts, &output];
        if let Some(shifted) = &shifted {
            arguments.push(shifted);
        }
        match (self.writes, is_tiled) {
            (Writes::Tiles, _) => k.call(kernels::write_tiles::<Any>, &arguments),
            (Writes::Runs, true) => k.call(kernels::write_runs::<Any>, &arguments),
            (Writes::Runs, false) => k.call(kernels::write_runs::<Row<Any>>, &arguments),
            (Writes::ShiftedRuns, true) => k.call(kernels::write_shifted_runs::<Any>, &arguments),
            (Writes::ShiftedRuns, false) => k.call(kernels::write_shifted_runs::<Row<Any>>, &arguments),
        };
    }
}
