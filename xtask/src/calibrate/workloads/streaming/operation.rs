//! Reads which operation a row measures, and works out the order in which TT-NN reads its pages.

use tt_examples::Result;
use tt_runtime::{Arch, DataFormat};

use super::kernels::PageOrder;
use crate::calibrate::parameters::Parameters;
use crate::calibrate::workloads::compute::{FORMATS, function_of};

/// Larger tensors are refused, so that no count of pages overflows.
const MAX_ELEMENTS: u64 = 1 << 30;
/// TT-NN's sum reads at most this many tiles under one barrier.
const MAX_TERMS: u32 = 8;

// The vector instructions for 32 elements of TT-NN's functions, in `bf16` and in `f32`. Ours have other lengths.
const WORMHOLE_INSTRUCTIONS: &str = include_str!("../../../../../tt-vector/tests/library/ttnn/wormhole.csv");
const BLACKHOLE_INSTRUCTIONS: &str = include_str!("../../../../../tt-vector/tests/library/ttnn/blackhole.csv");
/// The instructions of `relu`, and one for its call.
const RELU_LENGTH: u32 = 5;

/// A tensor in DRAM, as a row writes it: `1x1x19x1280:bf16:tile`.
pub struct TensorText {
    pub shape: [usize; 4],
    pub format: DataFormat,
    is_tiled: bool,
}

impl TensorText {
    fn parse(text: &str) -> Result<Self> {
        let parse = || {
            let [shape, format, layout] = text.split(':').collect::<Vec<_>>().try_into().ok()?;
            let sides = shape.split('x').map(|side| side.parse().ok().filter(|side| *side > 0));
            let tensor = Self {
                shape: sides.collect::<Option<Vec<_>>>()?.try_into().ok()?,
                format: FORMATS.iter().find(|(name, _)| *name == format)?.1,
                is_tiled: ["row", "tile"].iter().position(|name| *name == layout)? == 1,
            };
            let elements = tensor.shape.iter().try_fold(1_u64, |all, side| all.checked_mul(*side as u64))?;
            (elements <= MAX_ELEMENTS).then_some(tensor)
        };
        parse().ok_or_else(|| format!("`{text}` is not a tensor such as 1x1x32x64:bf16:tile").into())
    }

    /// Its shape, with the last two sides in tiles.
    pub fn tile_sides(&self) -> [u32; 4] {
        let [batches, channels, height, width] = self.shape;
        [batches, channels, height.div_ceil(32), width.div_ceil(32)].map(|side| side as u32)
    }

    /// Its tiles, or those that it would have.
    pub fn pages(&self) -> u32 {
        self.tile_sides().iter().product()
    }

    /// The pages from one index of each axis to the next.
    fn strides(&self) -> [u32; 4] {
        let [_, channels, down, across] = self.tile_sides();
        [channels * down * across, down * across, across, 1]
    }

    /// All its pages, with its axes nested as listed.
    fn order(&self, axes: [usize; 4]) -> PageOrder {
        PageOrder { sides: axes.map(|axis| self.tile_sides()[axis]), strides: axes.map(|axis| self.strides()[axis]) }
    }
}

/// Which of the programs runs an operation, and with what.
#[derive(Clone, Copy)]
pub enum Kind {
    Rearrange { order: PageOrder, group: u32 },
    Concat { runs: (u32, u32) },
    Map { order: PageOrder, transposes: bool, function: u32, calls: u32 },
    Binary { multiplies: bool },
    Sum { order: PageOrder, group: u32 },
    Tilize,
    Untilize,
}

pub struct Operation {
    pub kind: Kind,
    /// As many as its kind needs.
    pub inputs: Vec<TensorText>,
    pub output: TensorText,
}

impl Operation {
    /// Fails unless the row's operation only streams whole pages.
    pub fn of(parameters: &Parameters) -> Result<Self> {
        let inputs =
            parameters.text("inputs")?.split_whitespace().map(TensorText::parse).collect::<Result<Vec<_>>>()?;
        let output = TensorText::parse(parameters.text("output")?)?;
        let name = parameters.text("op")?;
        let is_tiled = output.is_tiled && inputs.iter().all(|input| input.is_tiled);
        let kind = match &inputs[..] {
            [x] if is_tiled => of_one(name, parameters, x, &output)?,
            [a, b] if is_tiled => of_two(name, parameters, [a, b], &output)?,
            [x] if name == "convert" => change_of_layout(x, &output),
            _ => None,
        };
        let kind = kind.ok_or_else(|| format!("this `{name}` does more than stream whole pages"))?;
        Ok(Self { kind, inputs, output })
    }
}

fn of_one(name: &str, parameters: &Parameters, x: &TensorText, y: &TensorText) -> Result<Option<Kind>> {
    let in_order = x.order([0, 1, 2, 3]);
    let [_, channels, _, across] = x.tile_sides();
    let keeps_pages = x.pages() == y.pages();
    Ok(match name {
        "slice" => Some(Kind::Rearrange { order: PageOrder { sides: y.tile_sides(), ..in_order }, group: 1 }),
        "join_heads" => keeps_pages.then(|| Kind::Rearrange { order: x.order([0, 2, 1, 3]), group: across }),
        "transpose" => {
            let kind = Kind::Map { order: x.order([0, 1, 3, 2]), transposes: true, function: 0, calls: 0 };
            (parameters.text("axes")? == "2:3" && keeps_pages).then_some(kind)
        }
        "sum" => {
            let fits = parameters.text("axis")? == "1" && channels <= MAX_TERMS && x.pages() / channels == y.pages();
            fits.then(|| Kind::Sum { order: x.order([0, 2, 3, 1]), group: channels })
        }
        _ if x.shape != y.shape => None,
        "convert" | "identity" => Some(Kind::Map { order: in_order, transposes: false, function: 0, calls: 0 }),
        _ => {
            let (name, calls) = match instructions_of(name, parameters.arch, x.format) {
                // As many calls of `relu` as take as long stand in for it.
                Some(instructions) => ("relu", (instructions + 1 + RELU_LENGTH / 2) / RELU_LENGTH),
                None => (name, 1),
            };
            function_of(name).map(|function| Kind::Map { order: in_order, transposes: false, function, calls })
        }
    })
}

fn instructions_of(function: &str, arch: Arch, format: DataFormat) -> Option<u32> {
    let table = if arch == Arch::Wormhole { WORMHOLE_INSTRUCTIONS } else { BLACKHOLE_INSTRUCTIONS };
    let counts = table.lines().find_map(|line| line.strip_prefix(function)?.strip_prefix(','))?;
    counts.split(',').nth(usize::from(format == DataFormat::F32))?.parse().ok()
}

fn of_two(name: &str, parameters: &Parameters, [a, b]: [&TensorText; 2], y: &TensorText) -> Result<Option<Kind>> {
    Ok(match name {
        "add" | "mul" => {
            (a.shape == y.shape && b.shape == y.shape).then_some(Kind::Binary { multiplies: name == "mul" })
        }
        "concat" => {
            let axis = parameters.choice("axis", &[("0", 0), ("1", 1), ("2", 2), ("3", 3)])?;
            let run = |x: &TensorText| x.tile_sides()[axis] * x.strides()[axis];
            (a.pages() + b.pages() == y.pages()).then(|| Kind::Concat { runs: (run(a), run(b)) })
        }
        _ => None,
    })
}

/// Padding is left out: TT-NN fills it with scalar code.
fn change_of_layout(x: &TensorText, y: &TensorText) -> Option<Kind> {
    let (rows, kind) = if x.is_tiled { (y, Kind::Untilize) } else { (x, Kind::Tilize) };
    let is_whole = x.shape == y.shape && x.shape[2..].iter().all(|side| side.is_multiple_of(32));
    (is_whole && x.is_tiled != y.is_tiled && rows.format == DataFormat::Bf16).then_some(kind)
}
