//! Rows of tiles that a rectangle of cores shares.
//!
//! Each member of a *team* keeps a slice of the row in L1, and reduces it to one number for each of the 32 rows. It
//! transposes those into a line of 32, and writes that to its own line of the leader's inbox. The leader multicasts the
//! inbox, and every member reduces it again. A team of one core skips all that.
//!
//! A member writes its next line only after it has received the last inbox, so the inbox needs no other guard.
//!
//! A softmax of a few rows reads them as [stacks of bands](read_band), each of which then counts as one tile. Before the
//! writer sends a line, it gives every band the statistics of all of them.

use tt_kernel::prelude::*;
use tt_kernel::vector::library::column;
use tt_runtime::DataFormat;

use crate::Tensor;
use crate::few_rows::{half_row, read_band, read_rows, write_band, write_rows};
use crate::helpers::{drain, fill_row_from, in_last_tile, push_scaler, push_zeros, zero_rows_from};
use crate::nan::push_probe;
use crate::shared::Sink;

/// The most statistics in one exchange.
pub(super) const STATISTICS: u32 = 3;
/// The tiles that a reader fetches under one barrier.
const BLOCK: u32 = 8;
/// About the cycles of one exchange, and those that each member adds.
const EXCHANGE_CYCLES: [u64; 2] = [2500, 25];
/// About the cycles of reading and writing a band, and those that stacks add to an exchange.
const BAND_CYCLES: u64 = 200;
const STACK_CYCLES: u64 = 1500;

/// How a launch's cores share the rows of tiles.
#[device]
#[derive(Clone, Copy)]
pub struct Teams {
    /// The cores of the launch, and those across and down a team.
    pub grid: Cores,
    pub size: (u32, u32),
    /// The rows and columns of tiles, and the columns of padding in the last.
    rows: u32,
    pub columns: u32,
    pub padding: u32,
    /// The rows of each tile that are read, and those that are written.
    moved: (u32, u32),
    /// The bands in a stack.
    stack: u32,
}

#[device]
impl Teams {
    pub fn members(&self) -> u32 {
        self.size.0 * self.size.1
    }

    /// The rows from one band of a stack to the next.
    fn band(&self) -> u32 {
        self.moved.0.clamp(2, 32).next_power_of_two()
    }

    /// The bands in a stack, which are never more than fit.
    fn bands(&self) -> u32 {
        self.stack.clamp(1, 32 / self.band())
    }

    /// The tiles in a stack, of a row that has `tiles`.
    fn tiles_in(&self, column: u32, tiles: u32) -> Span {
        let first = tiles.min(column.saturating_mul(self.bands()));
        Span::new(first, first + self.bands().min(tiles - first))
    }

    /// The elements in a row.
    pub fn width(&self) -> u32 {
        32 * self.columns - self.padding
    }

    /// The most tiles in a slice. Windows always have this many, so that none wraps.
    pub fn slice_len(&self) -> u32 {
        self.columns.div_ceil(self.members())
    }

    /// The depth of the input: room for the next row, if there is one.
    pub fn input_depth(&self) -> u32 {
        self.slice_len() * if self.rows > self.step() { 2 } else { 1 }
    }

    /// The tiles that hold a line for each member.
    fn inbox_tiles(&self) -> u32 {
        self.members().div_ceil(32)
    }

    /// The depth of each buffer of the exchange.
    pub fn exchange_depth(&self) -> u32 {
        if self.members() > 1 { STATISTICS * self.inbox_tiles() } else { 0 }
    }

    /// From one row of tiles of a team to its next.
    pub fn step(&self) -> u32 {
        self.grid.len() / self.members()
    }

    /// The rows of tiles of a core's team, of which it takes every [`step`](Self::step).
    pub fn rows_of(&self, core: Core) -> Span {
        let team = core.y / self.size.1 * (self.grid.width() / self.size.0) + core.x / self.size.0;
        Span::new(self.rows.min(team), self.rows)
    }

    fn member(&self, core: Core) -> u32 {
        core.y % self.size.1 * self.size.0 + core.x % self.size.0
    }

    /// The columns of tiles that a core takes.
    pub fn slice_of(&self, core: Core) -> Span {
        let member = self.member(core);
        Span::new(self.columns * member / self.members(), self.columns * (member + 1) / self.members())
    }

    /// Whether a column of tiles has padding.
    pub fn is_ragged(&self, column: u32) -> bool {
        column + 1 == self.columns && self.padding > 0
    }
}

/// What a kernel needs for each tile of a slice, and for each row.
pub(super) struct Needs {
    /// Beside the input.
    pub bytes: u32,
    pub cycles: u64,
    pub exchanges: u64,
    /// Whether it can take stacks of bands.
    pub takes_stacks: bool,
}

impl Teams {
    /// The fastest teams whose slices of `x` fit L1 beside a result in `format`, if there are any.
    pub(super) fn choose(x: &Tensor, format: DataFormat, needs: Needs) -> tt_runtime::Result<Option<Self>> {
        let (tiles, grid) = (x.tiles()?, x.context.device().grid());
        let wide = u64::from(DataFormat::F32.tile_bytes());
        let result_tiles = match tiles.shard_map() {
            Some(map) => map.slots(),
            None if x.placement().is_in_dram() => 0,
            None => tiles.pages().div_ceil(grid.len()),
        };
        let fits = |teams: &Self| {
            let input = u64::from(teams.input_depth()) * u64::from(tiles.page_bytes());
            let others = u64::from(teams.slice_len()) * u64::from(needs.bytes);
            let single = u64::from(4 * teams.exchange_depth() + 18) * wide;
            input + others + single + u64::from(result_tiles) * u64::from(format.tile_bytes()) <= x.context.free_l1()
        };
        let cycles = |teams: &Self| {
            let members = u64::from(teams.members());
            let exchange = if members > 1 { EXCHANGE_CYCLES[0] + EXCHANGE_CYCLES[1] * members } else { 0 };
            let (tile, exchange) = match teams.stack {
                1 => (needs.cycles, exchange),
                bands => (needs.cycles + u64::from(bands) * BAND_CYCLES, exchange + STACK_CYCLES),
            };
            let row = u64::from(teams.slice_len()) * tile + needs.exchanges * exchange + EXCHANGE_CYCLES[0];
            u64::from(teams.rows.div_ceil(teams.step())) * row
        };
        let (rows, columns) = (tiles.page_rows(), tiles.page_columns());
        let padding = 32 - in_last_tile(x.matrix()?.1);
        let read = x.rows_to_move();
        let moved = (read, if format.element_bytes().is_some() { read } else { 32 });
        let sizes = (1..=grid.height()).flat_map(|down| (1..=grid.width()).map(move |across| (across, down)));
        let all = sizes.map(|size| {
            let across = (grid.width() / size.0).min(rows);
            let down = (grid.height() / size.1).min(rows.div_ceil(across));
            Self { grid: Cores::grid(across * size.0, down * size.1), size, rows, columns, padding, moved, stack: 1 }
        });
        let stacked = |teams: Self| {
            let stack = teams.slice_len().div_ceil(teams.slice_len().div_ceil(32 / teams.band()));
            let can_stack = needs.takes_stacks && teams.members() > 1 && moved.1 == read;
            can_stack.then_some(Self { stack, columns: columns.div_ceil(stack), ..teams })
        };
        let all = all.clone().chain(all.filter_map(stacked));
        Ok(all.filter(|teams| teams.members() <= teams.columns && fits(teams)).min_by_key(cycles))
    }
}

/// Compute's buffers.
#[device]
pub struct RowBuffers<X, Y> {
    pub input: Consumer<X>,
    /// Two scalers, the second for a row's last tile.
    pub scaler: Consumer<F32>,
    /// A tile of zeros, a probe for NaN, and one for the last tile.
    pub constants: Consumer<Bf16>,
    pub output: Producer<Y>,
}

/// Compute's side of the exchange.
#[device]
pub struct Exchange {
    pub columns: Option<Local<F32>>,
    pub lines: Option<Producer<F32>>,
    pub gathered: Option<Consumer<F32>>,
}

#[vector]
fn hide_columns(x: f32, first: u32) -> f32 {
    if column() < first { x } else { f32::NEG_INFINITY }
}

/// Pushes the transposes of the first `count` tiles of a window, and pops it. Columns from `end` on are hidden from a
/// maximum.
#[device]
fn push_transposes(regs: &mut DstRegs<Acc32>, from: Waited<'_, F32>, count: u32, end: u32, to: &mut Producer<F32>) {
    let mut transposes = to.reserve(from.len());
    for i in 0..count {
        let dst = regs.acquire();
        dst[0].transpose(&from[i]);
        if end < 32 * (i + 1) {
            dst[0].apply_vector_with(hide_columns, (end - 32 * i,));
        }
        let dst = dst.commit();
        dst[0].pack(&mut transposes[i]);
        dst.release();
    }
    transposes.push();
    from.pop();
}

/// What is reduced: so many sums, or one maximum.
#[device]
#[derive(Clone, Copy)]
pub enum Statistics {
    Sums(u32),
    Maximum,
}

/// Reduces whole rows. `reduce` leaves the results of this core's slice in the first slots, and `finish` is given those
/// of the team. What that leaves in the first slots fills `results`.
#[device]
pub(super) fn reduce_rows(
    regs: &mut DstRegs<Acc32>,
    (teams, statistics): (&Teams, Statistics),
    exchange: &mut Exchange,
    ones: &Front<F32>,
    reduce: impl Fn(&Dst<'_>),
    finish: impl Fn(&Dst<'_>),
    results: &mut Local<F32>,
) {
    let (count, is_maximum) = match statistics {
        Statistics::Sums(count) => (count, false),
        Statistics::Maximum => (1, true),
    };
    let (depth, tiles) = (teams.exchange_depth(), teams.inbox_tiles());
    if let Exchange { columns: Some(columns), lines: Some(lines), gathered: Some(gathered) } = exchange {
        let dst = regs.acquire();
        reduce(&dst);
        push_slots(dst, count, columns);
        push_transposes(regs, columns.wait(depth), count, u32::MAX, lines);
        let end = if is_maximum { teams.members() } else { u32::MAX };
        push_transposes(regs, gathered.wait(depth), count * tiles, end, &mut columns.producer);
    }
    let dst = regs.acquire();
    if let Some(columns) = &mut exchange.columns {
        let all = columns.wait(depth);
        for i in 0..count * tiles {
            if is_maximum {
                dst[0].reduce_max_row(&all[i], ones);
            } else {
                dst[i / tiles].reduce_sum_row(&all[i], ones);
            }
        }
        all.pop();
    } else {
        reduce(&dst);
    }
    finish(&dst);
    push_slots(dst, results.producer.depth(), results);
}

/// Ends a round of DST by pushing a whole buffer, with the first `count` slots at its start.
#[device]
pub(super) fn push_slots(dst: Dst<'_>, count: u32, to: &mut Local<F32>) {
    let dst = dst.commit();
    let depth = to.producer.depth();
    let mut tiles = to.reserve(depth);
    for i in 0..count {
        dst[i].pack(&mut tiles[i]);
    }
    dst.release();
    tiles.push();
}

/// Pushes this core's slice of a row of tiles. With `padding`, that stands to the right of the row's elements.
#[device]
pub(super) fn push_slice<X: Plain<Value = f32>>(
    noc: Noc0,
    teams: &Teams,
    x: Input<X>,
    row: u32,
    padding: Option<f32>,
    input: &mut Producer<X>,
) {
    let slice = teams.slice_of(noc.here());
    let mut window = input.reserve(teams.slice_len());
    for first in slice.step_by(BLOCK) {
        let count = (slice.end - first).min(BLOCK);
        let first_page = row * x.page_columns();
        for i in 0..count {
            if teams.bands() == 1 {
                read_rows(noc, x, first_page + first + i, teams.moved.0, &mut window[i]);
                continue;
            }
            let mut top = 0;
            for tile in teams.tiles_in(first + i, x.page_columns()) {
                read_band(noc, x, first_page + tile, teams.moved.0, top, &mut window[i]);
                top += teams.band();
            }
        }
        noc.read_barrier();
        if let Some(padding) = padding
            && first + count == teams.columns
        {
            let last = teams.tiles_in(teams.columns - 1, x.page_columns());
            let elements = (32 * last.len()).saturating_sub(teams.padding);
            for band in elements / 32..teams.bands() {
                let kept = elements.saturating_sub(32 * band);
                for line in 0..teams.moved.0.min(32) {
                    fill_row_from(noc, &mut window[count - 1], band * teams.band() + line, kept, padding);
                }
            }
        }
        window.push_first(count);
    }
    window.push();
}

/// The writer's side of the exchange, and of compute's constants.
#[device]
pub struct Post {
    pub lines: Option<Consumer<F32>>,
    pub gathered: Option<Producer<F32>>,
    pub inbox: Scratch<F32>,
    pub scaler: Producer<F32>,
    pub constants: Producer<Bf16>,
    pub arrived: Semaphore,
    pub sent: Semaphore,
}

/// Stores the sums or the maxima of all bands of `line` in each band of one `row` of `to`.
#[device]
fn join_bands(noc: Noc1, teams: &Teams, line: &Front<F32>, is_maximum: bool, row: u32, to: &mut Back<F32>) {
    for first in 0..teams.moved.0 {
        let columns = Span::new(first, teams.bands() * teams.band());
        let mut all = if is_maximum { f32::NEG_INFINITY } else { 0.0 };
        for column in columns.step_by(teams.band()) {
            let value = line.load(tile_index(0, column));
            all = if is_maximum { all.max(value) } else { all + value };
        }
        for column in columns.step_by(teams.band()) {
            noc.store(to, tile_index(row, column), all);
        }
    }
}

/// Hands compute every member's lines of `count` statistics. Of stacks there is one, which may be a maximum.
#[device]
fn share_lines(noc: Noc1, teams: &Teams, count: u32, is_maximum: bool, post: &mut Post) {
    let (Some(lines), Some(gathered)) = (&mut post.lines, &mut post.gathered) else { return };
    let (here, tiles) = (noc.here(), teams.inbox_tiles());
    let member = teams.member(here);
    let corner = Core::new(here.x - here.x % teams.size.0, here.y - here.y % teams.size.1);
    let leader = noc.locate(corner);

    let own = lines.wait(teams.exchange_depth());
    if teams.bands() > 1 {
        join_bands(noc, teams, &own[0], is_maximum, member % 32, &mut post.inbox[member / 32]);
    }
    for i in 0..count {
        for face in 0..2 {
            let line = &post.inbox[i * tiles + member / 32][half_row(member % 32, face)];
            if teams.bands() == 1 {
                noc.write(&own[i][half_row(0, face)], line.on(leader));
            } else if member > 0 {
                noc.write(line, line.on(leader));
            }
        }
    }
    noc.write_barrier();
    own.pop();

    let mut all = gathered.reserve(teams.exchange_depth());
    if member == 0 {
        let team = noc.cover(Cores::new(corner.x..corner.x + teams.size.0, corner.y..corner.y + teams.size.1));
        post.arrived.wait_eq(team.others());
        post.arrived.set(0);
        noc.multicast_into(&post.inbox[..count * tiles], &mut all[..count * tiles], team);
        noc.write_barrier();
        noc.multicast_set(post.sent, team, 1);
    } else {
        post.sent.set(0);
        noc.increment(post.arrived, leader, 1);
        post.sent.wait_eq(1);
    }
    all.push();
}

/// Gives compute its constants. Then for each row it makes two exchanges, of as many statistics as `exchanges` says, and
/// writes the result.
#[device]
pub(super) fn exchange_and_write<Y: Plain>(sink: Sink<Y>, teams: Teams, exchanges: [u32; 2], mut post: Post) {
    let Sink { noc, y, mut output } = sink;
    push_zeros(noc, &mut post.constants);
    push_probe(noc, &mut post.constants, 32);
    push_probe(noc, &mut post.constants, 32 - teams.padding);
    push_scaler(noc, &mut post.scaler, 32);
    push_scaler(noc, &mut post.scaler, 32 - teams.padding);
    if teams.members() > 1 && teams.member(noc.here()) == 0 {
        for i in 1..=STATISTICS {
            zero_rows_from(noc, &mut post.inbox[i * teams.inbox_tiles() - 1], in_last_tile(teams.members()));
        }
        noc.read_barrier();
    }
    for row in teams.rows_of(noc.here()).step_by(teams.step()) {
        for (index, count) in exchanges.iter().enumerate() {
            if *count > 0 {
                share_lines(noc, &teams, *count, index == 0, &mut post);
            }
        }
        for column in teams.slice_of(noc.here()) {
            let first_page = row * y.page_columns();
            drain(noc, output.wait(1), |tile| {
                if teams.bands() == 1 {
                    write_rows(noc, &tile[0], teams.moved.1, y, first_page + column);
                } else {
                    let tiles = teams.tiles_in(column, y.page_columns());
                    for band in 0..tiles.len() {
                        let page = first_page + tiles.start + band;
                        write_band(noc, &tile[0], teams.moved.0, band * teams.band(), y, page);
                    }
                }
            });
        }
    }
    noc.write_barrier();
    noc.atomic_barrier();
}
