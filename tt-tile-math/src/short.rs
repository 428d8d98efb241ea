//! Tiles of 16, 8 and 1 rows.
//!
//! The unpacker puts such a tile where the upper rows of a full one would be, and the packer takes it from there. So
//! the arithmetic is that of full tiles, between [`widen_tile`] and [`narrow_tile`].

use std::ops::Range;

use tt_kernel_ir::{DataFormat, TILE_SIDE, TileOp, index_in_tile, tile_index};

use crate::legality::{SlotKind, Unsupported};
use crate::slot::Axis;

/// For each face of a short tile of `rows` rows: its elements, and where they start in a full tile.
pub fn short_runs(rows: u32) -> [(Range<u32>, u32); 2] {
    const FACE_WIDTH: u32 = TILE_SIDE / 2;
    [0, FACE_WIDTH].map(|column| {
        let first = index_in_tile(rows, 0, column);
        (first..first + rows * FACE_WIDTH, tile_index(0, column))
    })
}

/// The same as ranges of bytes.
fn byte_runs(format: DataFormat, rows: u32) -> [(Range<usize>, Range<usize>); 2] {
    let size = format.element_bytes().expect("a short tile has no block format");
    let bytes = |first: u32, len: usize| (first * size) as usize..(first * size) as usize + len * size as usize;
    short_runs(rows).map(|(short, full)| (bytes(short.start, short.len()), bytes(full, short.len())))
}

/// The full tile that has the `rows` rows of `short`, and zeros below them.
///
/// # Panics
/// If `format` is a block format, or `short` is too short.
pub fn widen_tile(format: DataFormat, rows: u32, short: &[u8]) -> Box<[u8]> {
    let mut full = vec![0; format.tile_bytes() as usize];
    widen_into(format, rows, short, &mut full);
    full.into()
}

/// Puts the `rows` rows of `short` at the top of the tile `full`, and leaves its other rows.
///
/// # Panics
/// If `format` is a block format, or either tile is too short.
pub fn widen_into(format: DataFormat, rows: u32, short: &[u8], full: &mut [u8]) {
    for (from, to) in byte_runs(format, rows) {
        full[to].copy_from_slice(&short[from]);
    }
}

/// The short tile that has the first `rows` rows of `full`.
///
/// # Panics
/// If `format` is a block format, or `full` is too short.
pub fn narrow_tile(format: DataFormat, rows: u32, full: &[u8]) -> Box<[u8]> {
    byte_runs(format, rows).map(|(_, from)| &full[from]).concat().into()
}

fn refuse(reason: String, fix: &str) -> Result<(), Unsupported> {
    Err(Unsupported { reason, fix: fix.into() })
}

fn check_format(format: DataFormat) -> Result<(), Unsupported> {
    if matches!(format, DataFormat::Bf16 | DataFormat::F32) {
        return Ok(());
    }
    refuse(format!("compute cannot unpack or pack short tiles of {format}"), "use bf16 or f32, or tiles of 32 rows")
}

/// Whether `op` can read `tiles`, of which one at least is short. Each is given by its format and its rows.
pub fn check_short_operands(op: TileOp, tiles: &[(DataFormat, u32)]) -> Result<(), Unsupported> {
    use TileOp::*;
    tiles.iter().filter(|(_, rows)| *rows != TILE_SIDE).try_for_each(|(format, _)| check_format(*format))?;
    let (_, first) = tiles[0];
    let (_, second) = tiles[tiles.len() - 1];
    let (fits, fix) = match op {
        Copy | AddTile | SubTile | SubFromTile | MulTile => (true, ""),
        // The unpacker takes the first tile's height for both, and must not read past the second.
        AddBcastRow | SubBcastRow | MulBcastRow | AddBcastScalar | SubBcastScalar | MulBcastScalar | ReduceSumRow
        | ReduceMaxRow => {
            (first == second || second == TILE_SIDE, "give the second tile the height of the first, or 32 rows")
        }
        Add | Sub | Mul | AddBcastCol | SubBcastCol | MulBcastCol => (first == second, "give both tiles one height"),
        Matmul | MatmulTransposed => (second == TILE_SIDE, "only the left tile of a product can be short"),
        // Whatever else reads tiles either mixes their rows, or takes them past the operand registers.
        _ => return refuse(format!("`{}` cannot read a short tile", op.method()), "use tiles of 32 rows"),
    };
    if fits { Ok(()) } else { refuse(format!("`{}` cannot read tiles of {first} and {second} rows", op.method()), fix) }
}

/// Whether a block product whose left tiles are short can have a result of `rows` by `columns` tiles.
///
/// For any other, Metalium loads two short tiles at once, and Wormhole hangs as it clears the registers for the second.
pub fn check_short_block(rows: u32, columns: u32) -> Result<(), Unsupported> {
    if rows == 1 || columns == 1 {
        return Ok(());
    }
    let reason = format!("a block product of short tiles cannot have {rows} rows of {columns} results");
    refuse(reason, "take one row of tiles at a time, or one column")
}

/// Whether a slot can be packed to a short tile of `format`.
pub fn check_short_pack(format: DataFormat, slot: SlotKind) -> Result<(), Unsupported> {
    check_format(format)?;
    match slot.reduced {
        None | Some(Axis::Row) => Ok(()),
        Some(Axis::Column | Axis::Scalar) => refuse(
            "only a reduction of rows can be packed to a short tile".into(),
            "pack this one to a tile of 32 rows",
        ),
    }
}
