//! Choosing how a convolution is cut up. A closed form ranks the ways that fit L1; [`super::kernels`] has their terms.

use std::collections::BTreeSet;

use tt_kernel::{Cores, Fidelity};
use tt_runtime::{Code, DataFormat, Result};

use crate::error::error;
use crate::plan::costs::{Costs, HANDSHAKE};
use crate::summation::Summation;
use crate::window::Axis;

/// The most inner tiles and columns of a block. The first keeps a line of taps within one packet.
const MAX_DEPTH: u32 = 32;
const MAX_COLUMNS: u32 = 16;
/// The most parts of a split sum, and the most tiles of them that each core makes.
const MAX_PARTS: u32 = 16;
const TILES_FOR_A_PART: u32 = 12;
/// Cycles to issue one read of a pixel, one copy of a line of taps, and one write of a pixel, with their loops.
const READ_ISSUE: f64 = 32.0;
const COPY_ISSUE: f64 = 20.0;
const WRITE_ISSUE: f64 = 26.0;
/// Cycles that compute waits for its own packer between two jobs.
const TURNAROUND: f64 = 150.0;
/// How many links' worth all cores together get from each other's L1.
const L1_LINKS: f64 = 14.0;

/// Where images lie.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Memory {
    Dram,
    L1,
    /// On the core that works on them, if the whole grid is one team.
    OwnShard,
}

/// All that the best tiling depends on.
pub(super) struct Job {
    pub(super) axes: [Axis; 2],
    /// Those of the result.
    pub(super) pixels: u32,
    pub(super) outputs: u32,
    pub(super) channels: u32,
    /// These four are those of the filters.
    pub(super) bundles: u32,
    pub(super) pitch: u32,
    pub(super) taps: u32,
    pub(super) columns: u32,
    pub(super) image_format: DataFormat,
    pub(super) weight_format: DataFormat,
    pub(super) bias_format: Option<DataFormat>,
    pub(super) source: Memory,
    pub(super) result: Memory,
    pub(super) residual: Option<(DataFormat, Memory)>,
    pub(super) summation: Summation,
    pub(super) fidelity: Fidelity,
    pub(super) costs: Costs,
    pub(super) cores: Cores,
    pub(super) free_l1: u64,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Tiling {
    /// The width and height of a team.
    pub(super) team: (u32, u32),
    /// The strips and the columns of tiles in a round.
    pub(super) strips: u32,
    pub(super) columns: u32,
    /// The channels and the taps in a step.
    pub(super) chunk: u32,
    taps: u32,
    /// How many parts the chunks are split into, and how many the steps of a chunk.
    pub(super) parts: (u32, u32),
    is_staged: bool,
}

impl Tiling {
    pub(super) fn part_count(&self) -> u32 {
        self.parts.0 * self.parts.1
    }

    /// The inner tiles of a step.
    pub(super) fn depth(&self) -> u32 {
        self.taps * self.chunk / 32
    }
}

/// The distinct sizes of the pieces when `len` is cut into 1, 2, 3 and ever more even pieces, largest first.
fn pieces(len: u32) -> impl Iterator<Item = u32> {
    std::iter::successors(Some(len), move |&size| (size > 1).then(|| len.div_ceil(len.div_ceil((size * 3 / 4).max(1)))))
}

fn divisors(number: u32, most: u32) -> impl Iterator<Item = u32> {
    (1..=number.min(most)).filter(move |&divisor| number.is_multiple_of(divisor))
}

impl Job {
    pub(super) fn best_tiling(&self, operation: &str) -> Result<Tiling> {
        let fitting = self.tilings().into_iter().filter(|tiling| self.bytes(tiling) <= self.free_l1);
        let best = fitting.map(|tiling| (self.estimate(&tiling), tiling)).min_by(|a, b| a.0.total_cmp(&b.0));
        best.map(|(_, tiling)| tiling).ok_or_else(|| {
            let message = format!("`{operation}` does not fit the {} bytes of L1 that are free", self.free_l1);
            error(Code::L1Budget, message, "move some tensors from L1 to DRAM")
        })
    }

    fn tilings(&self) -> Vec<Tiling> {
        let sides = |len: u32| (1..=len).map(|teams| len / teams).collect::<BTreeSet<_>>();
        let (widths, heights) = (sides(self.cores.width()), sides(self.cores.height()));
        // Whole rows of cores, or parts of one.
        let rows = heights.iter().map(|&height| (self.cores.width(), height));
        let teams: BTreeSet<_> = rows.chain(widths.iter().map(|&width| (width, 1))).collect();

        let chunks = divisors(self.pitch.div_ceil(32), MAX_DEPTH).map(|tiles| self.pitch.min(32 * tiles));
        let mut steps = Vec::new();
        for chunk in chunks {
            let whole_tiles =
                divisors(self.taps, 32 * MAX_DEPTH / chunk).filter(|taps| (taps * chunk).is_multiple_of(32));
            for taps in whole_tiles {
                steps.extend(self.splits(self.pitch / chunk, self.taps / taps).map(|parts| (chunk, taps, parts)));
            }
        }

        let mut tilings = Vec::new();
        for team in teams {
            for strips in pieces(self.pixels.div_ceil(team.0 * team.1).div_ceil(32)) {
                for columns in pieces(self.columns).filter(|&columns| columns <= MAX_COLUMNS) {
                    for &(chunk, taps, parts) in &steps {
                        let direct = Tiling { team, strips, columns, chunk, taps, parts, is_staged: false };
                        tilings.push(direct);
                        tilings.extend(self.can_stage().then_some(Tiling { is_staged: true, ..direct }));
                    }
                }
            }
        }
        tilings
    }

    /// The ways to split `chunks` of so many `steps` into parts. Only a small result is worth splitting.
    fn splits(&self, chunks: u32, steps: u32) -> impl Iterator<Item = (u32, u32)> {
        let tiles = u64::from(self.pixels.div_ceil(32)) * u64::from(self.bundles * self.columns);
        let most = (u64::from(TILES_FOR_A_PART * self.cores.len()) / tiles).clamp(1, MAX_PARTS.into()) as u32;
        let by_chunks = divisors(chunks, most).map(|parts| (parts, 1));
        by_chunks.chain(divisors(steps, most).skip(1).map(|parts| (1, parts)))
    }

    /// The blocks of columns that are dealt to the teams.
    fn blocks(&self, tiling: &Tiling) -> u32 {
        tiling.part_count() * self.bundles * self.columns.div_ceil(tiling.columns)
    }

    fn images(&self) -> u32 {
        self.pixels / (self.axes[0].outputs * self.axes[1].outputs)
    }

    /// Whether windows overlap, and a kernel can count their places and elements.
    fn can_stage(&self) -> bool {
        let sides = [self.images(), self.axes[0].extent(), self.axes[1].extent(), self.axes[1].stride];
        let count = sides.map(f64::from).iter().product::<f64>();
        self.axes.iter().any(|axis| axis.reach() > axis.stride)
            && count < f64::from(i32::MAX)
            && self.axes[1].stride <= self.axes[1].extent()
    }

    /// The teams across and down the grid.
    pub(super) fn teams(&self, tiling: &Tiling) -> (u32, u32) {
        let blocks = self.blocks(tiling);
        let across = (self.cores.width() / tiling.team.0).min(blocks);
        (across, (self.cores.height() / tiling.team.1).min(blocks.div_ceil(across)))
    }

    /// In one part: the chunks, and the steps in each.
    pub(super) fn steps(&self, tiling: &Tiling) -> (u32, u32) {
        (self.pitch / tiling.chunk / tiling.parts.0, self.taps / tiling.taps / tiling.parts.1)
    }

    /// The inner tiles that DST sums.
    pub(super) fn run(&self, tiling: &Tiling) -> u32 {
        self.summation.run(tiling.depth(), self.fidelity)
    }

    /// The pixels of the result that one core makes.
    fn share(&self, tiling: &Tiling) -> u32 {
        self.pixels.div_ceil(tiling.team.0 * tiling.team.1)
    }

    /// The most places that the windows of a round cover.
    fn places(&self, tiling: &Tiling) -> u64 {
        let [down, across] = self.axes;
        let moves = self.share(tiling).min(32 * tiling.strips) - 1;
        let line_ends = moves.div_ceil(across.outputs).min(self.images() * down.outputs - 1);
        let image_ends = moves.div_ceil(across.outputs * down.outputs).min(self.images() - 1);
        let product = |a: u32, b: u32| u64::from(a) * u64::from(b);
        let width = across.extent();
        let at_line_end = product(down.stride, width).saturating_sub(product(across.outputs, across.stride));
        let at_image_end = product(down.reach().saturating_sub(down.stride), width);
        let window = product(down.reach() - 1, width) + u64::from(across.reach());
        let most = (product(moves, across.stride) + window + u64::from(image_ends) * at_image_end)
            .saturating_add(at_line_end.saturating_mul(line_ends.into()));
        most.min(product(self.images() * down.extent(), width))
    }

    /// The elements of a page of the stage, or 0 if there is none.
    pub(super) fn stage_len(&self, tiling: &Tiling) -> u32 {
        let len =
            if tiling.is_staged { (self.places(tiling) * u64::from(tiling.chunk)).next_multiple_of(32) } else { 0 };
        // A stage that is this large does not fit.
        len.min(u32::MAX.into()) as u32
    }

    /// The strips of windows that can wait for compute. The reader needs a step's lead, in which to share the next weights.
    pub(super) fn strips_ahead(&self, tiling: &Tiling) -> u32 {
        if tiling.is_staged || self.steps(tiling) == (1, 1) { 2 } else { tiling.strips.clamp(2, 4) }
    }

    /// The L1 that the kernels' buffers take.
    fn bytes(&self, tiling: &Tiling) -> u64 {
        let bytes = |format: DataFormat| u64::from(format.tile_bytes());
        let (image, wide) = (bytes(self.image_format), bytes(DataFormat::F32));
        let [strips, depth, columns] = [tiling.strips, tiling.depth(), tiling.columns].map(u64::from);
        let stage = 2 * u64::from(self.stage_len(tiling)) * image / 1024;
        let windows = u64::from(self.strips_ahead(tiling) + 1) * depth * image;
        let partials = if self.steps(tiling) == (1, 1) { wide } else { strips * wide };
        let bias = self.bias_format.map_or(0, |format| 2 * bytes(format));
        let residual_tile = if self.summation == Summation::Narrow { bytes(DataFormat::Bf16) } else { wide };
        let residual = self.residual.map_or(0, |(format, _)| 2 * bytes(format) + residual_tile);
        let result = if tiling.part_count() > 1 { wide } else { image };
        let for_a_column = 2 * depth * bytes(self.weight_format) + partials + bias + residual + 3 * result;
        // The launch that adds up the parts has ten tiles of buffers.
        let buffers = stage + windows + columns * for_a_column + bytes(DataFormat::Bf16);
        if tiling.part_count() > 1 { self.bytes_of_parts(tiling) + buffers.max(10 * wide) } else { buffers }
    }

    /// What each core holds of the results of a split sum.
    fn bytes_of_parts(&self, tiling: &Tiling) -> u64 {
        let rows = (tiling.part_count() * self.pixels).div_ceil(self.cores.len());
        u64::from(rows) * u64::from(4 * self.outputs).next_multiple_of(64)
    }

    /// The cycles of the busiest of a core's three kernels, or of DRAM, and what cannot overlap with that.
    fn estimate(&self, tiling: &Tiling) -> f64 {
        let costs = &self.costs;
        let members = tiling.team.0 * tiling.team.1;
        let teams = self.teams(tiling);
        let teams = teams.0 * teams.1;
        let blocks = self.blocks(tiling);
        let turns = f64::from(blocks.div_ceil(teams));
        let share = self.share(tiling);
        let rounds_for_a_block = f64::from(share.div_ceil(32 * tiling.strips));
        let rounds = turns * rounds_for_a_block;
        let pixels = turns * f64::from(share);
        let strips = turns * f64::from(share.div_ceil(32));
        let (chunks, steps_in_chunk) = self.steps(tiling);
        let steps = f64::from(chunks) * f64::from(steps_in_chunk);
        let (depth, columns) = (f64::from(tiling.depth()), f64::from(tiling.columns));

        let busy_cores = f64::from(teams.min(blocks) * self.pixels.div_ceil(share));
        let rate = |memory: Memory| match memory {
            Memory::OwnShard if members == self.cores.len() => costs.link,
            Memory::OwnShard | Memory::L1 => costs.link * (L1_LINKS / busy_cores).min(1.0),
            Memory::Dram => costs.link.min(costs.dram / busy_cores),
        };
        let element = f64::from(self.image_format.tile_bytes()) / 1024.0;
        let chunk_bytes = f64::from(tiling.chunk) * element;
        let read_bytes = f64::from(tiling.chunk.min(self.channels)) * element;
        let read = READ_ISSUE.max(read_bytes / rate(self.source));
        let clear = if self.channels < self.pitch || self.axes.iter().any(Axis::is_padded) { chunk_bytes } else { 0.0 };
        let pixel_of_input = read + clear / costs.link;

        // Compute.
        let run = self.run(tiling);
        let adds = steps > 1.0 || run < tiling.depth();
        let sub_block = [1, self.summation.slots()];
        let one_run = costs.run([1, run, tiling.columns], sub_block, [self.image_format, self.weight_format], adds);
        let pass = costs.copy(self.image_format, self.image_format);
        let step = depth * pass + one_run * depth / f64::from(run) + TURNAROUND;
        let passes = 2.0 + f64::from(u8::from(adds)) + if self.residual.is_some() { 2.0 } else { 0.0 };
        let finish = columns * passes * pass + 2.0 * TURNAROUND;
        let compute = strips * (steps * step + finish);

        // The reader. One that multicasts issues its reads first.
        let weight_bytes = depth * columns * f64::from(self.weight_format.tile_bytes());
        let sending = if members > 1 { READ_ISSUE * depth * columns + 2.0 * HANDSHAKE } else { 0.0 };
        let alone = costs.read_latency + weight_bytes / costs.link + sending;
        let weights = alone.max(weight_bytes * f64::from(teams) / costs.dram);
        let (loads, load, loaded_pixels) = if tiling.is_staged {
            let places = self.places(tiling) as f64;
            (rounds * f64::from(chunks), places * pixel_of_input + costs.read_latency, places)
        } else {
            let taps = f64::from(tiling.taps) * pixels / strips;
            (strips * steps, taps * pixel_of_input + costs.read_latency, taps)
        };
        let output_bytes = 32.0 * columns * element;
        let residual = self.residual.map_or(0.0, |(_, memory)| {
            pixels * READ_ISSUE.max(output_bytes / rate(memory)) + strips * costs.read_latency
        });
        let reader = rounds * steps * weights + loads * load + residual;

        // The writer.
        let lines = if self.axes[1].dilation == 1 { tiling.taps.div_ceil(self.axes[1].taps) } else { tiling.taps };
        let copy = (f64::from(lines) * COPY_ISSUE).max(f64::from(tiling.taps) * chunk_bytes / costs.link);
        let copies = if tiling.is_staged { steps * (pixels * copy + strips * TURNAROUND) } else { 0.0 };
        let is_split = tiling.part_count() > 1;
        let (result, written_bytes) =
            if is_split { (Memory::L1, 128.0 * columns) } else { (self.result, output_bytes) };
        let writes = pixels * WRITE_ISSUE.max(written_bytes / rate(result));
        let writer = copies + writes;

        let in_dram = |memory: Memory, bytes: f64| if memory == Memory::Dram { bytes * busy_cores } else { 0.0 };
        let dram_bytes = f64::from(blocks) * rounds_for_a_block * steps * weight_bytes
            + in_dram(self.source, loads * loaded_pixels * read_bytes)
            + in_dram(self.result, pixels * output_bytes)
            + self.residual.map_or(0.0, |(_, memory)| in_dram(memory, pixels * output_bytes));

        // The first weights and windows come before any math, and the last strip is written after it.
        let lead = weights + load;
        let tail = writes / strips;
        let times =
            [lead + compute + tail, reader + step + finish + tail, lead + writer, dram_bytes / costs.dram + step];
        let longest = times.into_iter().fold(0.0, f64::max);
        let adding =
            costs.launch as f64 + 8.0 * costs.read_latency + self.bytes_of_parts(tiling) as f64 / (costs.link / 4.0);
        longest + (times.iter().sum::<f64>() - longest) / 8.0 + if is_split { adding } else { 0.0 }
    }
}
