//! Reading the tiles along an axis, for the vector unit to rank.
//!
//! A matrix of a few rows is mostly padding, so its tiles are read as [stacks of bands](read_band).

use tt_kernel::builder::{Body, ProgramBuilder, Value};
use tt_kernel::prelude::*;
use tt_runtime::{Code, Result};

use super::order::{Bits, Order};
use crate::Tensor;
use crate::error::word;
use crate::few_rows::read_band;
use crate::helpers::fill_row_from;
use crate::share::read_blocks;
use crate::view::in_tiles;

/// The tiles that are read under one barrier.
const BLOCK: u32 = 2;

#[device]
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Along {
    Rows,
    Columns,
    LeadingAxis,
}

/// The lines of a tensor along one axis. A *strip* is the tiles that hold the same lines.
#[device]
#[derive(Clone, Copy)]
pub struct Lines {
    pub along: Along,
    /// The elements of a line.
    pub len: u32,
    /// The tiles of a strip, and the pages from one to the next.
    pub tiles: u32,
    pub stride: u32,
    /// The lines in one matrix, unless the axis is a leading one.
    pub in_matrix: u32,
    /// The rows of a band, which are a power of two, and the bands in a stack.
    pub band: u32,
    pub stack: u32,
    /// The bits that take the place of padding.
    pub padding: u32,
}

/// Which tiles a core reads. A *piece* of work is one of the `parts` of a strip, and fills `stacks` tiles of L1.
#[device]
#[derive(Clone, Copy)]
pub struct Pieces {
    pub parts: u32,
    pub stacks: u32,
    /// No part begins at a later tile, so the last may overlap the one before.
    pub last_start: u32,
}

#[device]
impl Lines {
    /// The first tile of a part. Band `b` of its stack `s` is `b * stacks + s` tiles further on.
    pub fn start_of(&self, pieces: &Pieces, part: u32) -> u32 {
        (part * pieces.stacks * self.stack).min(pieces.last_start)
    }

    pub fn in_strip(&self, strip: u32) -> u32 {
        (self.in_matrix - strip % self.in_matrix.div_ceil(32) * 32).min(32)
    }
}

impl Lines {
    /// Those of tiles, each in a stack of its own.
    pub(super) fn of(x: &Tensor, axis: usize, order: &Order) -> Result<Self> {
        let tiles = in_tiles(&x.shape);
        let (height, width) = x.matrix()?;
        let from_end = x.rank() - axis;
        let (along, in_matrix) = match from_end {
            1 => (Along::Rows, height),
            2 => (Along::Columns, width),
            _ => (Along::LeadingAxis, 1),
        };
        let least_band = if order.bits().is_wide { 1 } else { 2 };
        let tile_axis = tiles.len() - from_end;
        Ok(Self {
            along,
            len: word(x.shape[axis])?,
            tiles: word(tiles[tile_axis])?,
            stride: word(tiles[tile_axis + 1..].iter().product())?,
            in_matrix,
            band: if along == Along::Rows { height.next_power_of_two().clamp(least_band, 32) } else { 32 },
            stack: 1,
            padding: order.last(),
        })
    }

    /// The most bands that a tile holds.
    pub(super) fn tallest_stack(&self) -> u32 {
        32 / self.band
    }
}

/// Gives a program the buffer `input` and the reader that fills it, from `x`, `lines`, `pieces` and `work`.
pub(super) fn add_reader(program: &ProgramBuilder, bits: Bits) {
    program.buffer("input", 4 * BLOCK);
    program.requires(|f| {
        let pieces = f.argument::<Pieces>("pieces");
        pieces.field("parts").gt(0) & pieces.field("stacks").gt(0)
    });
    program.requires(|f| {
        let [band, stack] = ["band", "stack"].map(|name| f.argument::<Lines>("lines").field(name));
        band.is_power_of_two() & stack.gt(0) & stack.saturating_mul(band).le(32)
    });
    // Which elements are in use follows from `lines`, which no condition can describe.
    for code in [Code::OutOfBounds, Code::Arithmetic] {
        program.allow(code);
    }
    program.reader("read", |k| {
        let noc = k.param::<Noc0>("noc");
        let x = k.param_in::<Input<Any>>("x", bits.format());
        let input = k.param_in::<Producer<Any>>("input", bits.format());
        let (lines, pieces, work) = arguments(k);
        let padding = lines.field("padding");
        if bits.is_wide {
            k.call(read_pieces::<I32>, &[&noc, &x, &lines, &pieces, &work, &padding.cast::<i32>(), &input]);
        } else {
            k.call(read_pieces::<U16>, &[&noc, &x, &lines, &pieces, &work, &padding.cast::<u16>(), &input]);
        }
    });
}

/// The [`Lines`], the [`Pieces`], and the span of pieces that a core takes.
pub(super) fn arguments(k: Body<'_>) -> (Value<'_>, Value<'_>, Value<'_>) {
    (k.argument::<Lines>("lines"), k.argument::<Pieces>("pieces"), k.argument::<Span>("work"))
}

/// Ends a round of DST by pushing some slots, each to its buffer.
pub(super) fn push_slots<'p>(dst: Value<'p>, slots: &[(u32, Value<'p>)]) {
    let dst = dst.commit();
    for (slot, buffer) in slots {
        let tile = buffer.reserve(1).named("result");
        dst.slot_at(*slot).pack(tile.at(0));
        tile.push();
    }
    dst.release();
}

#[device]
fn read_pieces<F: Plain>(
    noc: Noc0,
    x: Input<F>,
    lines: &Lines,
    pieces: &Pieces,
    work: Span,
    padding: F::Value,
    to: &mut Producer<F>,
) {
    read_blocks(noc, work.len() * pieces.stacks, BLOCK, to, |index, tile| {
        let piece = work.start + index / pieces.stacks;
        let strip = piece / pieces.parts;
        let first = lines.start_of(pieces, piece % pieces.parts) + index % pieces.stacks;
        let end = first + (lines.stack - 1) * pieces.stacks + 1;
        let first_page = strip / lines.stride * lines.tiles * lines.stride + strip % lines.stride;
        let mut top = 0;
        for number in Span::new(first, end.min(lines.tiles).max(first)).step_by(pieces.stacks) {
            let page = first_page + number * lines.stride;
            if lines.band == 32 {
                noc.read(x.page(page), tile);
            } else {
                read_band(noc, x, page, lines.band, top, tile);
            }
            top += lines.band;
        }
        if lines.along != Along::LeadingAxis && end > lines.len / 32 {
            noc.read_barrier();
            for band in 0..lines.stack {
                let kept = lines.len.saturating_sub(32 * (first + band * pieces.stacks));
                if lines.along == Along::Columns {
                    fill_padding(noc, tile, (kept, 32), padding);
                } else if kept < 32 {
                    for line in 0..lines.in_strip(strip) {
                        fill_row_from(noc, tile, band * lines.band + line, kept, padding);
                    }
                }
            }
        }
    });
}
