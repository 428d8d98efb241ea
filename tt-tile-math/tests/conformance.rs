//! Every case recorded on Tenstorrent's simulator, on every path.

use std::path::PathBuf;

use serde::Deserialize;
use tt_kernel_ir::{Arch, DataFormat, Fidelity, Operands, PackMode, TileOp};
use tt_tile_math::{Inputs, Settings, Slot, SlotKind, Tile, Unit, decode_tile};

/// A line of a chip's list. The README beside the lists explains the fields.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Case {
    name: String,
    op: String,
    a: String,
    b: Option<String>,
    out: String,
    fidelity: String,
    fp32_dest: bool,
    bfp8_precise: bool,
    unpack_to_dest: bool,
    l1_acc: bool,
    tiles: usize,
    exact: bool,
    steps: Option<Vec<String>>,
    pack: Option<String>,
    digest: String,
}

fn vectors() -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../examples/conformance/vectors")
}

fn format(name: &str) -> DataFormat {
    DataFormat::from_name(name).expect(name)
}

struct Input(DataFormat, Vec<u8>);

impl Input {
    fn read(file: &str) -> Self {
        Self(format(file.split('.').nth(1).expect(file)), std::fs::read(vectors().join("inputs").join(file)).unwrap())
    }

    fn tile(&self, index: usize) -> Tile<'_> {
        Tile { format: self.0, bytes: self.1.chunks(self.0.tile_bytes() as usize).nth(index % 4).unwrap() }
    }

    fn tiles(&self) -> [Tile<'_>; 4] {
        [0, 1, 2, 3].map(|index| self.tile(index))
    }
}

impl Case {
    fn settings(&self, arch: Arch) -> Settings {
        let fidelities = [Fidelity::LoFi, Fidelity::HiFi2, Fidelity::HiFi3, Fidelity::HiFi4];
        let fidelity = fidelities.into_iter().find(|f| format!("{f:?}").eq_ignore_ascii_case(&self.fidelity)).unwrap();
        Settings { arch, wide_dst: self.fp32_dest, half: self.out == "f16", fidelity, bfp8_precise: self.bfp8_precise }
    }

    /// The steps that the case lists, or else those that its `op` stands for.
    fn steps(&self) -> Vec<String> {
        let copy = if self.unpack_to_dest { "copy_direct" } else { "copy" };
        let load = format!("{copy} 0 a");
        match (&self.steps, self.op.strip_prefix("sfpu_"), &self.b) {
            (Some(steps), ..) => steps.clone(),
            (_, Some("max"), _) => vec![load, format!("{copy} 1 b"), "max 0 1".into()],
            (_, Some(name), Some(_)) => vec![load, format!("{copy} 1 b"), format!("{name}_slot 0 1")],
            (_, Some(name), None) if name.ends_with("_0p3") => vec![load, name.replace("_0p3", "_scalar 0 0.3")],
            (_, Some(name), None) => vec![load, format!("{name} 0")],
            _ if self.op == "copy" => vec![load],
            (.., None) => vec![format!("{} 0 a", self.op)],
            _ => vec![format!("{} 0 a b", self.op.replace("transposed_b", "transposed"))],
        }
    }

    fn run(&self, unit: Unit, a: &Input, b: &Input) -> Vec<u8> {
        let out = format(&self.out);
        let mut output = vec![0; self.tiles * out.tile_bytes() as usize];
        if self.op == "untilize" {
            unit.settings().check_untilize(a.0, out).expect(&self.name);
            let mut rows: Vec<_> = output.chunks_mut(out.tile_bytes() as usize / 8).collect();
            unit.untilize(&a.tiles(), out, &mut rows);
            return output;
        }
        for (index, page) in output.chunks_mut(out.tile_bytes() as usize).enumerate() {
            let mut dst = Dst { unit, slots: vec![Slot::default(); 4], kinds: [SlotKind::default(); 4] };
            let run_steps = |dst: &mut Dst, tile| self.steps().iter().for_each(|step| dst.step(step, a, b, tile));
            if self.op == "tilize" {
                unit.settings().check_tilize(a.0, out).expect(&self.name);
                unit.tilize(&a.1.chunks(a.1.len() / 32).collect::<Vec<_>>(), a.0, index, out, page);
            } else if self.op.starts_with("matmul_block") {
                unit.matmul_block(&mut dst.slots, &a.tiles(), &b.tiles(), 2, 2, 2, self.op.ends_with("transposed_b"));
                dst.pack(index, out, PackMode::Plain, page);
            } else if index < 4 {
                run_steps(&mut dst, index);
                let mode = match self.pack.as_deref() {
                    Some("relu") => PackMode::Relu,
                    Some(_) => PackMode::Add,
                    None => PackMode::Plain,
                };
                if mode == PackMode::Add {
                    dst.pack(1, out, PackMode::Plain, page);
                }
                dst.pack(0, out, mode, page);
            } else {
                run_steps(&mut dst, 0);
                if self.l1_acc {
                    dst.pack(0, out, PackMode::Plain, page);
                    dst.slots[0].clear();
                }
                run_steps(&mut dst, 1);
                dst.pack(0, out, if self.l1_acc { PackMode::Add } else { PackMode::Plain }, page);
            }
        }
        output
    }
}

/// DST, with every use checked as the engine checks it.
struct Dst {
    unit: Unit,
    slots: Vec<Slot>,
    kinds: [SlotKind; 4],
}

impl Dst {
    fn step(&mut self, step: &str, a: &Input, b: &Input, index: usize) {
        let words: Vec<_> = step.split(' ').collect();
        let op = TileOp::from_method(words[0]).expect(step);
        let slot = |word: usize| words[word].parse::<usize>().expect(step);
        let tile = |word: usize| {
            let (input, offset) = words[word].split_at(1);
            (if input == "a" { a } else { b }).tile(index + offset.parse().unwrap_or(0))
        };
        let (inputs, formats, others) = match op.operands() {
            Operands::None => (Inputs::None, vec![], vec![]),
            Operands::Tile => (Inputs::Tile(tile(2)), vec![tile(2).format], vec![]),
            Operands::Tiles => (Inputs::Tiles(tile(2), tile(3)), vec![tile(2).format, tile(3).format], vec![]),
            Operands::Scalar => (Inputs::Scalar(words[2].parse().expect(step)), vec![], vec![]),
            Operands::Slot => (Inputs::Slot(slot(2)), vec![], vec![self.kinds[slot(2)]]),
            Operands::Slots => {
                (Inputs::Slots(slot(2), slot(3)), vec![], vec![self.kinds[slot(2)], self.kinds[slot(3)]])
            }
            Operands::Formats => {
                let (from, to) = (format(words[2]), format(words[3]));
                (Inputs::Formats(from, to), vec![from, to], vec![])
            }
        };
        self.kinds[slot(1)] = self.unit.settings().check_op(op, &formats, self.kinds[slot(1)], &others).expect(step);
        self.unit.apply(op, &mut self.slots, slot(1), inputs);
    }

    fn pack(&self, slot: usize, format: DataFormat, mode: PackMode, page: &mut [u8]) {
        self.unit.settings().check_pack(format, mode, self.kinds[slot]).unwrap();
        self.unit.pack(&self.slots[slot], format, mode, page);
    }
}

fn digest(bytes: &[u8]) -> String {
    let fnv1a = |state: u64, &byte| (state ^ u64::from(byte)).wrapping_mul(0x100_0000_01B3);
    format!("{:016x}", bytes.iter().fold(0xCBF2_9CE4_8422_2325, fnv1a))
}

fn true_value(op: &str, x: f64, y: f64) -> f64 {
    match op.trim_start_matches("sfpu_") {
        "exp" => x.exp(),
        "recip" => 1.0 / x,
        "sqrt" => x.sqrt(),
        "rsqrt" => x.powf(-0.5),
        "log" => x.ln(),
        "tanh" => x.tanh(),
        "sigmoid" => 1.0 / (1.0 + (-x).exp()),
        "gelu" => x / 2.0 * libm::erfc(-x / 2f64.sqrt()),
        "silu" => x / (1.0 + (-x).exp()),
        "sin" => x.sin(),
        "cos" => x.cos(),
        "erf" => libm::erf(x),
        "div" => x / y,
        other => panic!("{other} has no reference"),
    }
}

/// Whether every result in the normal range is the true value, to within the rounding of DST.
fn is_true_function(case: &Case, a: &Input, b: &Input, output: Vec<u8>) -> bool {
    let half_step = if case.fp32_dest { 2f64.powi(-24) } else { 2f64.powi(-8) };
    let tolerance = half_step * if case.op == "sfpu_erf" && !case.fp32_dest { 2.0 } else { 1.01 };
    let [x, y, got] = [a, b, &Input(format(&case.out), output)].map(|input| {
        let mut values = [[0.0; 1024]; 4];
        values.iter_mut().zip(input.tiles()).for_each(|(values, tile)| decode_tile(tile.format, tile.bytes, values));
        values.concat()
    });
    let pairs = (0..got.len()).filter(|&i| x[i].is_normal() && y[i].is_normal());
    let pairs = pairs.map(|i| (true_value(&case.op, x[i].into(), y[i].into()), f64::from(got[i])));
    let pairs: Vec<_> = pairs.filter(|(expected, _)| (2e-38..3e38).contains(&expected.abs())).collect();
    pairs.len() > 1000 && pairs.iter().all(|(expected, got)| (got - expected).abs() <= tolerance * expected.abs())
}

fn check(arch: Arch) {
    let listing = std::fs::read_to_string(vectors().join(format!("{arch}.jsonl").to_lowercase())).unwrap();
    let mut failures = Vec::new();
    for line in listing.lines() {
        let case: Case = serde_json::from_str(line).expect(line);
        let (a, b) = (Input::read(&case.a), Input::read(case.b.as_ref().unwrap_or(&case.a)));
        let failing = Unit::on_every_path(case.settings(arch)).find(|&unit| {
            let output = case.run(unit, &a, &b);
            if case.exact { digest(&output) != case.digest } else { !is_true_function(&case, &a, &b, output) }
        });
        failures.extend(failing.map(|unit| format!("{} on {}", case.name, unit.path())));
    }
    assert!(listing.lines().count() > 100 && failures.is_empty(), "these differ:\n{}", failures.join("\n"));
}

#[test]
fn wormhole() {
    check(Arch::Wormhole);
}

#[test]
fn blackhole() {
    check(Arch::Blackhole);
}
