//! Cumulative sums.
//!
//! The axis is moved to the front of a row-major matrix. The vector unit takes up to 1,024 neighbours in a row for a
//! tile, and adds row to row. That is as many steps as the axis is long. So a long axis with few columns is cut into
//! *pieces*, which are summed on many cores, and side by side in one tile if they are narrow. One launch gives each piece's
//! total. The cumulative sums of those are what the pieces start from in the last launch.

use tt_kernel::builder::{Body, BuiltProgram, ProgramBuilder, Value};
use tt_kernel::prelude::*;
use tt_kernel::split;
use tt_runtime::{Code, DataFormat, Result};

use super::{Reduction, format_of_sum};
use crate::error::word;
use crate::movement::Route;
use crate::programs::Programs;
use crate::share::{own_channel, read_blocks, write_blocks};
use crate::storage::{Rows, is_block};
use crate::tensor::check_arithmetic;
use crate::{Layout, Storage, Tensor};

const NAME: &str = "cumsum";
/// The tiles that are read under one barrier.
const BLOCK: u32 = 4;
/// An axis up to this long is not cut, since two more launches would take longer.
const MAX_UNCUT: u32 = 48;
const SHORTEST_PIECE: u32 = 8;
/// With more pieces in a tile, their transfers would take longer than the sum.
const MAX_SIDE_BY_SIDE: u32 = 12;

impl Tensor {
    /// The cumulative sums along `axis`: each element plus all before it. Integers are summed as by [`sum`](Self::sum).
    ///
    /// ```
    /// use tt_ops::{Board, Context, DataFormat, Tensor};
    ///
    /// let context = Context::open(Board::N150)?;
    /// let x = Tensor::from_slice(&context, &[1, 2, 3, 4, 5, 6], [2, 3], DataFormat::I32)?;
    /// assert_eq!(x.cumsum(-1)?.to_vec::<i32>()?, [1, 3, 6, 4, 9, 15]);
    /// # Ok::<(), tt_ops::Error>(())
    /// ```
    pub fn cumsum(&self, axis: isize) -> Result<Self> {
        let axis = self.axis(NAME, axis)?;
        if !self.format().is_integer() {
            check_arithmetic(NAME, self.format())?;
        }
        let storage = Storage { format: format_of_sum(self.format()), ..self.storage_in(Layout::Tile) };
        let len = self.shape[axis];
        if self.is_empty() || len == 1 {
            return self.to_with_room(storage);
        }
        let outer: usize = self.shape[..axis].iter().product();
        let inner: usize = self.shape[axis + 1..].iter().product();
        let format = if is_block(storage.format) { DataFormat::Bf16 } else { storage.format };
        let rows = Storage { format, ..storage.interleaved().row_major() };
        let there = (&self.to_format(storage.format)?, Route::permuted(&[outer, len, inner], &[1, 0, 2]));
        let sums = Self::assemble(NAME, &[there], &[len, outer * inner], rows)?.sums_down()?;
        Self::assemble(NAME, &[(&sums, Route::permuted(&[len, outer, inner], &[1, 0, 2]))], &self.shape, storage)
    }

    /// The cumulative sums down the columns of a row-major matrix.
    fn sums_down(&self) -> Result<Self> {
        let (rows, columns) = self.matrix()?;
        let pitch = columns.min(1024).next_multiple_of(32);
        let side_by_side = (1024 / pitch).min(MAX_SIDE_BY_SIDE);
        let room = self.context.device().grid().len() / columns.div_ceil(1024) * side_by_side;
        if rows <= MAX_UNCUT || room < 4 {
            return self.scan(Pieces { rows, columns, len: rows, side_by_side: 1, pitch }, Launch::Whole, None);
        }
        let pieces = Pieces { rows, columns, len: rows.div_ceil(room).max(SHORTEST_PIECE), side_by_side, pitch };
        // No piece starts from the last one's total.
        let all_but_last = Pieces { rows: (rows - 1) / pieces.len * pieces.len, ..pieces };
        let starts = self.scan(all_but_last, Launch::Totals, None)?.sums_down()?;
        self.scan(pieces, Launch::FromStarts, Some(&starts))
    }

    fn scan(&self, pieces: Pieces, launch: Launch, starts: Option<&Self>) -> Result<Self> {
        static PROGRAMS: Programs<Scan> = Programs::new();
        let bits = |format: DataFormat| if format.is_integer() { DataFormat::I32 } else { format };
        let scan = Scan { format: bits(self.format()), launch };
        let program = PROGRAMS.get(&scan, Scan::build)?;
        let count = pieces.rows.div_ceil(pieces.len);
        let (format, rows) = match launch {
            Launch::Totals => (scan.wide(), count),
            Launch::Whole | Launch::FromStarts => (self.format(), pieces.rows),
        };
        let y: Rows = self.context.allocate_rows(format, &[rows as usize, self.width()], self.placement())?;
        let (x, mut sums) = (self.rows()?.share_bits_as(scan.format)?, y.share_bits_as(bits(format))?);
        let lanes = word(count.div_ceil(pieces.side_by_side) as usize * self.width().div_ceil(1024))?;
        let mut arguments = program.on(self.context.cores_for(lanes)).per_core("work", split(lanes));
        if let Some(starts) = starts {
            arguments = arguments.input("starts", starts.rows()?);
        }
        self.context
            .run_operation(NAME, arguments.value("pieces", pieces).input("x", &x).output("y", &mut sums).launch())?;
        Ok(Self::from_rows(&self.context, y))
    }
}

/// How a matrix is cut. A *lane* is the pieces, and the columns of them, that share tiles.
#[device]
#[derive(Clone, Copy)]
struct Pieces {
    rows: u32,
    columns: u32,
    /// The rows of a piece.
    len: u32,
    /// The pieces in a lane, and the elements from one to the next in a tile.
    side_by_side: u32,
    pitch: u32,
}

#[device]
impl Pieces {
    /// Calls `visit` with each piece of a lane that has a row number `step`, its columns, and their place in a tile.
    fn for_each(&self, lane: u32, step: u32, mut visit: impl FnMut(u32, Span, Span)) {
        let across = self.columns.div_ceil(1024);
        let columns = Span::new(lane % across * 1024, self.columns.min(lane % across * 1024 + 1024));
        let first = lane / across * self.side_by_side;
        for piece in first..(first + self.side_by_side).min(self.rows.saturating_sub(step).div_ceil(self.len)) {
            let place = (piece - first) * self.pitch;
            visit(piece, columns, Span::new(place, place + columns.len()));
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Launch {
    Whole,
    Totals,
    FromStarts,
}

/// All that the program of a launch depends on.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Scan {
    format: DataFormat,
    launch: Launch,
}

impl Scan {
    /// The format of the running sums.
    fn wide(&self) -> DataFormat {
        if self.format.is_integer() { DataFormat::I32 } else { DataFormat::F32 }
    }

    fn result(&self) -> DataFormat {
        if self.launch == Launch::Totals { self.wide() } else { self.format }
    }

    fn build(&self) -> Result<BuiltProgram> {
        let program = ProgramBuilder::new("scan");
        program.buffer("input", 2 * BLOCK);
        program.buffer("sums", 2);
        program.buffer("output", 2 * BLOCK);
        if self.launch == Launch::FromStarts {
            program.buffer("start", 1);
        }
        program.requires(|f| f.argument::<Pieces>("pieces").field("len").gt(0));
        // Which elements are in use follows from `pieces`, which no condition can describe.
        for code in [Code::OutOfBounds, Code::Arithmetic] {
            program.allow(code);
        }
        program.reader("read", |k| {
            let (noc, x) = (k.param::<Noc0>("noc"), k.param_in::<Input<Row<Any>>>("x", self.format));
            let input = k.param_in::<Producer<Any>>("input", self.format);
            let (work, pieces) = (k.argument::<Span>("work"), k.argument::<Pieces>("pieces"));
            if self.launch == Launch::FromStarts {
                let starts = k.param_in::<Input<Row<Any>>>("starts", self.wide());
                let start = k.param_in::<Producer<Any>>("start", self.wide());
                k.requires(|f| f.argument::<Span>("work").len().eq(1));
                k.call(read_start::<Any>, &[&noc, &starts, &pieces, &work.field("start"), &start]);
            }
            k.call(read_steps::<Any>, &[&noc, &x, &pieces, &work, &input]);
        });
        program.compute("accumulate", |k| self.accumulate(k));
        program.writer("write", |k| {
            let (noc, y) = (k.param::<Noc1>("noc"), k.param_in::<Output<Row<Any>>>("y", self.result()));
            let output = k.param_in::<Consumer<Any>>("output", self.result());
            let (work, pieces) = (k.argument::<Span>("work"), k.argument::<Pieces>("pieces"));
            let steps = if self.launch == Launch::Totals { k.constant(1u32) } else { pieces.field("len") };
            k.call(write_steps::<Any>, &[&noc, &y, &pieces, &work, &steps, &output]);
        });
        Ok(program.build()?)
    }

    fn accumulate<'p>(&self, k: Body<'p>) {
        let regs = k.param::<DstRegs<Acc32>>("regs");
        let input = k.param_in::<Consumer<Any>>("input", self.format);
        let output = k.param_in::<Producer<Any>>("output", self.result());
        let sums = k.param_in::<Local<Any>>("sums", self.wide());
        let start = (self.launch == Launch::FromStarts).then(|| k.param_in::<Consumer<Any>>("start", self.wide()));
        // Adds the next tile of each buffer of `terms`, and pushes the sum to each of `results`.
        let step = |terms: &[(Value<'p>, DataFormat)], results: &[Value<'p>]| {
            let dst = regs.acquire();
            for (slot, (buffer, format)) in (0u32..).zip(terms) {
                let tile = buffer.wait(1).named("tile");
                match format {
                    DataFormat::F32 => dst.slot_at(slot).copy_direct(tile.at(0)),
                    _ => dst.slot_at(slot).copy(tile.at(0)),
                }
                tile.pop();
            }
            if terms.len() == 2 {
                (Reduction::Sum.of_two(self.format.is_integer()).record)(k, dst, &[&dst.slot_at(1)]);
            }
            let dst = dst.commit();
            for buffer in results {
                let tile = buffer.reserve(1).named("sum");
                dst.slot_at(0).pack(tile.at(0));
                tile.push();
            }
            dst.release();
        };
        let (next, so_far) = ((input, self.format), (sums, self.wide()));
        let results = if self.launch == Launch::Totals { vec![sums] } else { vec![sums, output] };
        k.for_each(k.argument::<Span>("work"), |_| {
            match start {
                Some(start) => step(&[next, (start, self.wide())], &results),
                None => step(&[next], &results),
            }
            k.for_each(k.range(1, k.argument::<Pieces>("pieces").field("len")), |_| step(&[next, so_far], &results));
            match self.launch {
                Launch::Totals => step(&[so_far], &[output]),
                Launch::Whole | Launch::FromStarts => _ = sums.wait(1).named("last").pop(),
            }
        });
    }
}

/// Pushes the sums of all before each piece of a lane.
#[device]
fn read_start<F: Plain>(noc: Noc0, starts: Input<Row<F>>, pieces: &Pieces, lane: u32, to: &mut Producer<F>) {
    let mut tile = to.reserve(1);
    pieces.for_each(lane, 0, |piece, columns, place| {
        if piece == 0 {
            noc.zero(&mut tile[0][..pieces.pitch]);
        } else {
            noc.read(starts.page(piece - 1).part(columns), &mut tile[0][place]);
        }
    });
    noc.read_barrier();
    tile.push();
}

#[device]
fn read_steps<F: Plain>(noc: Noc0, x: Input<Row<F>>, pieces: &Pieces, lanes: Span, to: &mut Producer<F>) {
    read_blocks(noc, lanes.len() * pieces.len, BLOCK, to, |index, tile| {
        let step = index % pieces.len;
        pieces.for_each(lanes.start + index / pieces.len, step, |piece, columns, place| {
            noc.read(x.page(piece * pieces.len + step).part(columns), &mut tile[place]);
        });
    });
}

/// Writes `steps` rows for each piece.
#[device]
fn write_steps<F: Plain>(
    noc: Noc1,
    y: Output<Row<F>>,
    pieces: &Pieces,
    lanes: Span,
    steps: u32,
    from: &mut Consumer<F>,
) {
    let channel = noc.virtual_channel(own_channel(noc));
    write_blocks(noc, lanes.len() * steps, BLOCK, from, |index, tile| {
        let step = index % steps;
        pieces.for_each(lanes.start + index / steps, step, |piece, columns, place| {
            channel.write(&tile[place], y.page(piece * steps + step).part(columns));
        });
    });
}
