//! Compute kernels that mix operations, formats, loops and branches, which is where a missed set-up call hides.
//!
//! Their tensors are shards, so that only one kernel has to be compiled for each. This file writes the control flow, and
//! `section` what happens between an `acquire` and its `release`.

use fastrand::Rng;
use tt_export::Export;
use tt_kernel::__private::layout;
use tt_kernel::Fidelity;
use tt_runtime::{Any, Arch, DataFormat, Device, Row};

use super::{Generated, compile, on_core, pick};

/// The tiles of each input.
pub(super) const INPUT_TILES: u32 = 4;
/// The tiles of each output. A program that packs more starts over.
pub(super) const OUTPUT_TILES: u32 = 16;
/// The tiles across each row-major tensor: more than a 32-bit DST holds.
const ROW_TILES: u32 = 6;
const ROWS: u32 = 72;
/// The slots that `pack_rows` lays side by side.
pub(super) const PACKED_SLOTS: usize = 2;
/// A program has at least this many operations.
const OPERATIONS: u32 = 18;

pub(super) struct Generator {
    pub random: Rng,
    pub wide: bool,
    pub slots: u32,
    /// The simulator cannot unpack to DST on Wormhole.
    pub direct: bool,
    /// The format of the two buffers `ping` and `pong`.
    pub local: DataFormat,
    /// Whether the tile `held[0]` is there to be read.
    pub holding: bool,
    /// The variables that differ from round to round.
    pub counters: Vec<String>,
    pub operations: u32,
    /// The name, format and kind of every tensor that the text mentions.
    tensors: Vec<(String, DataFormat, Kind)>,
    lines: Vec<String>,
    depth: usize,
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Kind {
    Input,
    /// An input for `copy_direct`.
    Direct,
    Ones,
    Output,
    RowsIn,
    RowsOut,
    /// The tiles that rows are made from, or made into.
    Strip,
    /// The output of `pack_rows`.
    PackedRows,
    /// An output whose tiles are padding but for column 0.
    Columns,
    /// The same for row 0.
    Lines,
}

impl Generator {
    pub fn line(&mut self, text: impl AsRef<str>) {
        let text = text.as_ref();
        self.depth -= usize::from(text.starts_with('}'));
        self.lines.push(format!("{}{text}", "    ".repeat(self.depth)));
        self.depth += usize::from(text.ends_with('{'));
    }

    pub fn chance(&mut self, percent: u8) -> bool {
        self.random.u8(..100) < percent
    }

    /// The name of a tensor, which the program then has.
    pub fn tensor(&mut self, kind: Kind, format: DataFormat) -> String {
        let prefix = ["in", "direct", "ones", "out", "rows_in", "rows_out", "strip", "packed", "columns", "lines"]
            [kind as usize];
        let name = format!("{prefix}_{format}");
        if !self.tensors.iter().any(|(known, ..)| *known == name) {
            self.tensors.push((name.clone(), format, kind));
        }
        name
    }

    /// A number that only the running kernel knows.
    pub fn varying(&mut self) -> String {
        pick(&mut self.random, &self.counters.clone())
    }

    pub fn condition(&mut self) -> String {
        let counter = self.varying();
        let modulus = self.random.u32(2..4);
        format!("{counter} % {modulus} {} {}", pick(&mut self.random, &["==", "!="]), self.random.u32(..modulus))
    }

    fn statements(&mut self, nesting: u32, in_loop: bool) {
        for _ in 0..self.random.u32(1..3) {
            self.statement(nesting, in_loop);
        }
    }

    fn statement(&mut self, nesting: u32, in_loop: bool) {
        let may_nest = nesting < 3 && self.operations < OPERATIONS;
        match self.random.u8(..20) {
            0..5 if may_nest && self.counters.len() < 3 => self.repeat(nesting),
            5..8 if may_nest => {
                let condition = self.condition();
                self.line(format!("if {condition} {{"));
                self.statements(nesting + 1, in_loop);
                if self.chance(60) {
                    self.line("} else {");
                    self.statements(nesting + 1, in_loop);
                }
                self.line("}");
            }
            8..11 if may_nest && !self.holding => self.round_trip(nesting),
            11..13 => self.relayout(),
            _ => self.section(None),
        }
        if in_loop && self.chance(15) {
            let condition = self.condition();
            let jump = pick(&mut self.random, &["break", "continue", "continue"]);
            self.line(format!("if {condition} {{ {jump}; }}"));
        }
    }

    fn repeat(&mut self, nesting: u32) {
        let counter = format!("round{}", self.counters.len());
        let rounds = pick(&mut self.random, &["2", "3", "two", "packed % 3"]);
        if self.chance(70) {
            self.line(format!("for {counter} in 0..{rounds} {{"));
        } else {
            self.line(format!("let mut {counter} = {rounds};"));
            self.line(format!("while {counter} > 0_u32 {{"));
            self.line(format!("{counter} -= 1;"));
        }
        self.counters.push(counter);
        self.statements(nesting + 1, true);
        self.counters.pop();
        self.line("}");
    }

    /// Packs a tile to one of the kernel's own buffers, and reads it back.
    fn round_trip(&mut self, nesting: u32) {
        self.line("let mut made = ping.reserve(1);");
        self.section(Some("made[0]"));
        self.line("made.push();");
        self.line("let held = ping.wait(1);");
        self.holding = true;
        self.statements(nesting + 1, false);
        self.holding = false;
        self.line("held.pop();");
        if self.chance(60) {
            self.line("mem::swap(&mut ping, &mut pong);");
        }
    }

    fn relayout(&mut self) {
        use DataFormat::{Bf16, Bfp8, F32};
        let rows = pick(&mut self.random, &[Bf16, F32]);
        let tiles = pick(&mut self.random, &[Bf16, F32, Bfp8]);
        let row = format!("{} % 3 * 20", self.varying());
        let tile = format!("{} % 2", self.varying());
        let row_range = format!("{row}..{row} + 32");
        let tile_range = format!("{tile}..{tile} + {ROW_TILES}");
        let call = if self.random.bool() {
            let from = self.tensor(Kind::RowsIn, rows);
            let to = self.tensor(Kind::Output, tiles);
            format!("tilize(&{from}[{row_range}], &mut {to}[{OUTPUT_TILES}..][{tile_range}])")
        } else {
            let from = self.tensor(Kind::Strip, tiles);
            let to = self.tensor(Kind::RowsOut, rows);
            format!("untilize(&{from}[{tile_range}], &mut {to}[{row_range}])")
        };
        self.operations += 1;
        self.line(format!("regs.{call};"));
    }

    fn text(&self, full_sync: bool) -> String {
        let parameter = |(name, format, kind): &(String, DataFormat, Kind)| match kind {
            Kind::Output | Kind::Columns | Kind::Lines => format!("mut {name}: Shard<InOut<{format:?}>>"),
            Kind::RowsIn => format!("{name}: Shard<Input<Row<{format:?}>>>"),
            Kind::RowsOut | Kind::PackedRows => format!("mut {name}: Shard<InOut<Row<{format:?}>>>"),
            _ => format!("{name}: Shard<Input<{format:?}>>"),
        };
        let parameters: String =
            self.tensors.iter().map(|tensor| format!("        {},\n", parameter(tensor))).collect();
        let width = if self.wide { "Acc32" } else { "Acc16" };
        let sync = if full_sync { "FullSync" } else { "HalfSync" };
        let local = self.local;
        let body = self.lines.join("\n");
        format!(
            "#[tt_kernel::program(buffers(ping = 2, pong = 3))]
mod tiles {{
    use tt_kernel::prelude::*;

    #[compute]
    fn mix(
        mut regs: DstRegs<{width}, {sync}>,
        two: u32,
        mut ping: Local<{local:?}>,
        mut pong: Local<{local:?}>,
{parameters}    ) {{
        let mut packed = 0_u32;
{body}
    }}
}}
"
        )
    }

    fn contents(&mut self, format: DataFormat, kind: Kind) -> (Vec<u8>, Vec<usize>) {
        let [rows, columns] = match kind {
            Kind::RowsIn | Kind::RowsOut => [ROWS, 32 * ROW_TILES],
            Kind::PackedRows => [ROWS, 32 * PACKED_SLOTS as u32],
            Kind::Columns | Kind::Lines => [32 * OUTPUT_TILES, 32],
            Kind::Strip => [32, 32 * (ROW_TILES + 1)],
            Kind::Output => [32 * (OUTPUT_TILES + ROW_TILES + 1), 32],
            _ => [32 * INPUT_TILES, 32],
        }
        .map(|side| side as usize);
        let mut value = || match kind {
            Kind::Ones => 1.0,
            _ if format.is_integer() => self.random.i32(if format == DataFormat::I32 { -999 } else { 0 }..9999) as f32,
            _ => 4.0 * self.random.f32() - 2.0,
        };
        let mut bytes = vec![0; rows * columns / 1024 * format.tile_bytes() as usize];
        for tile in bytes.chunks_mut(format.tile_bytes() as usize) {
            tt_tile_math::encode_tile(format, &std::array::from_fn(|_| value()), tile);
        }
        // Rows of random values are as good in the order of a tile.
        if let Some(element_bytes) = format.element_bytes() {
            bytes.resize(bytes.len().max(rows * columns * element_bytes as usize), 0);
        }
        let shape = match kind {
            Kind::Columns => vec![rows, 1],
            Kind::Lines => vec![rows / 32, 1, columns],
            _ => vec![rows, columns],
        };
        (bytes, shape)
    }
}

pub fn tiles(device: &Device, seed: u64) -> Generated {
    let arch = device.chip().arch();
    // Each chip gets programs of its own.
    let mut random = Rng::with_seed(2 * seed + u64::from(arch == Arch::Blackhole));
    let wide = random.bool();
    let full_sync = random.u8(..4) == 0;
    let mut generator = Generator {
        wide,
        slots: if wide && !full_sync { 4 } else { 8 },
        direct: wide && arch == Arch::Blackhole,
        local: pick(&mut random, &[DataFormat::Bf16, DataFormat::F32, DataFormat::Bfp8]),
        holding: false,
        counters: vec!["packed".into()],
        operations: 0,
        tensors: Vec::new(),
        lines: Vec::new(),
        depth: 2,
        random,
    };
    while generator.operations < OPERATIONS {
        generator.statement(0, false);
    }
    let text = generator.text(full_sync);

    let mut tiled = Vec::new();
    let mut row_major = Vec::new();
    for (name, format, kind) in generator.tensors.clone() {
        let (bytes, shape) = generator.contents(format, kind);
        if matches!(kind, Kind::RowsIn | Kind::RowsOut | Kind::PackedRows) {
            row_major.push((name, device.upload_bytes::<Row<Any>>(format, &bytes, shape, on_core())?));
        } else {
            tiled.push((name, device.upload_bytes::<Any>(format, &bytes, shape, on_core())?));
        }
    }
    let placer = compile(&text)?.uniform("two", &layout(), &2_u32);
    let placer = tiled.iter().fold(placer, |placer, (name, tensor)| placer.tensor(name, tensor));
    let placer = row_major.iter().fold(placer, |placer, (name, tensor)| placer.tensor(name, tensor));
    let fidelity = pick(&mut generator.random, &[Fidelity::LoFi, Fidelity::HiFi2, Fidelity::HiFi3, Fidelity::HiFi4]);
    let launch = placer.finish().fidelity(fidelity).bfp8_precise(generator.chance(30));
    let (export, _) = Export::options()
        .allow_undecided(true)
        .export_with_run(device, launch)
        .map_err(|error| format!("{error}\n{text}"))?;
    Ok((text, export))
}
