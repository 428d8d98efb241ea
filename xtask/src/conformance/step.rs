//! One operation on DST, as the listings spell it.

use tt_kernel::DataFormat;
use tt_kernel_ir::{Operands, TileOp};

use crate::conformance::case::INPUT_TILES;

/// The slots that every mode of DST has.
pub const SLOTS: u32 = 4;

/// A step such as `mul 0 a b+1`.
#[derive(Clone, Copy)]
pub struct Step {
    pub op: TileOp,
    pub slot: u32,
    /// Slots, tiles or formats, as the operation takes them. A format is its index in `DataFormat::ALL`. A tile is
    /// its offset from the current one, plus `INPUT_TILES` if it is one of `b`.
    pub operands: [u32; 2],
    pub scalar: f32,
}

impl Step {
    pub fn parse(text: &str) -> Result<Self, String> {
        let words: Vec<_> = text.split_whitespace().collect();
        let name = *words.first().ok_or("a step is empty")?;
        let op = TileOp::from_method(name).ok_or_else(|| format!("there is no operation `{name}`"))?;
        let parsed = || {
            let (operands, scalar) = match (op.operands(), words.get(2..)?) {
                (Operands::None, []) => ([0, 0], 0.0),
                (Operands::Tile, [a]) => ([tile(a)?, 0], 0.0),
                (Operands::Tiles, [a, b]) => ([tile(a)?, tile(b)?], 0.0),
                (Operands::Scalar, [value]) => ([0, 0], value.parse().ok()?),
                (Operands::Slot, [x]) => ([slot(x)?, 0], 0.0),
                (Operands::Slots, [x, y]) => ([slot(x)?, slot(y)?], 0.0),
                (Operands::Formats, [from, to]) => ([format(from)?, format(to)?], 0.0),
                _ => return None,
            };
            Some(Self { op, slot: slot(words[1])?, operands, scalar })
        };
        let example = match op.operands() {
            Operands::None => "",
            Operands::Tile => " a",
            Operands::Tiles => " a b+1",
            Operands::Scalar => " 0.3",
            Operands::Slot => " 1",
            Operands::Slots => " 1 2",
            Operands::Formats => " f32 i32",
        };
        parsed().ok_or_else(|| format!("`{text}` should read like `{name} 0{example}`, with slots below {SLOTS}"))
    }

    /// The steps that a case's `op` stands for.
    pub fn implied_by(op: &str, has_b: bool, unpack_to_dest: bool) -> Vec<String> {
        let copy = if unpack_to_dest { "copy_direct" } else { "copy" };
        let load_a = format!("{copy} 0 a");
        let load_b = format!("{copy} 1 b");
        match (op.strip_prefix("sfpu_"), has_b) {
            (Some(name @ ("add" | "sub" | "mul" | "div")), true) => vec![load_a, load_b, format!("{name}_slot 0 1")],
            (Some(name), true) => vec![load_a, load_b, format!("{name} 0 1")],
            (Some(name), false) if name.ends_with("_0p3") => vec![load_a, name.replace("_0p3", "_scalar 0 0.3")],
            (Some(name), false) => vec![load_a, format!("{name} 0")],
            (None, _) if op == "copy" => vec![load_a],
            (None, true) => vec![format!("{} 0 a b", op.replace("transposed_b", "transposed"))],
            (None, false) => vec![format!("{op} 0 a")],
        }
    }
}

fn slot(word: &str) -> Option<u32> {
    word.parse().ok().filter(|slot| *slot < SLOTS)
}

fn tile(word: &str) -> Option<u32> {
    let (input, offset) = word.split_once('+').unwrap_or((word, "0"));
    let input = ["a", "b"].iter().position(|name| *name == input)? as u32;
    Some(input * INPUT_TILES + offset.parse::<u32>().ok()? % INPUT_TILES)
}

fn format(word: &str) -> Option<u32> {
    DataFormat::ALL.iter().position(|format| format.name() == word).map(|index| index as u32)
}
