//! Choosing the shape of a shard, or checking the one that was asked for.

use tt_kernel_ir::{Code, Cores, TILE_SIDE};

use super::placement::{Orientation, ShardScheme, Sharding};
use crate::chip::Chip;
use crate::error::{Result, refuse};

/// The height and width in elements of the shards of a matrix of `size`, which includes its padding.
///
/// `row_element_bytes` is the size of an element of a row-major tensor, and `None` for tiles.
pub(super) fn resolve(
    chip: &Chip,
    sharding: Sharding,
    size: [usize; 2],
    row_element_bytes: Option<u32>,
) -> Result<[usize; 2]> {
    let Sharding { scheme, cores, .. } = sharding;
    check_cores(chip, cores)?;
    let most = most_shards(sharding);
    let unit = match row_element_bytes {
        None => [TILE_SIDE as usize; 2],
        Some(_) if most[1] == 1 => [1, 1],
        // Rows that are cut start on aligned addresses, so that kernels can move the pieces.
        Some(bytes) => [1, (chip.spec().l1_alignment / bytes) as usize],
    };
    let even = [0, 1].map(|axis| size[axis].div_ceil(most[axis]).next_multiple_of(unit[axis]).min(size[axis]));
    let Some(shape) = sharding.shape else { return Ok(even) };

    let help = format!("use {even:?}, which is what you get without `with_shape`");
    let wrong = |problem: String| refuse(Code::Shape, format!("{scheme} shards of {shape:?} {problem}"), &help);
    let needed = [0, 1].map(|axis| size[axis].div_ceil(shape[axis].max(1)));
    if shape.contains(&0) {
        wrong("are empty".into())
    } else if row_element_bytes.is_none() && shape.iter().any(|side| side % TILE_SIDE as usize != 0) {
        wrong("are not made of whole 32x32 tiles".into())
    } else if scheme == ShardScheme::Height && shape[1] != size[1] {
        wrong(format!("must be as wide as the tensor, which is stored as {size:?}"))
    } else if scheme == ShardScheme::Width && shape[0] != size[0] {
        wrong(format!("must be as tall as the tensor, which is stored as {size:?}"))
    } else if needed[0] > most[0] || needed[1] > most[1] {
        let [needed, most] = [needed, most].map(|[down, across]| match scheme {
            ShardScheme::Block => format!("{down} rows of {across}"),
            _ => (down * across).to_string(),
        });
        wrong(format!("cut a tensor stored as {size:?} into {needed} shards, but cores {cores} can hold only {most}"))
    } else {
        Ok(shape)
    }
}

/// How many shards the cores can hold, down the tensor and across it.
fn most_shards(Sharding { scheme, cores, orientation, .. }: Sharding) -> [usize; 2] {
    let most = match (scheme, orientation) {
        (ShardScheme::Height, _) => [cores.len(), 1],
        (ShardScheme::Width, _) => [1, cores.len()],
        (ShardScheme::Block, Orientation::RowMajor) => [cores.height(), cores.width()],
        (ShardScheme::Block, Orientation::ColumnMajor) => [cores.width(), cores.height()],
    };
    most.map(|count| count as usize)
}

fn check_cores(chip: &Chip, cores: Cores) -> Result<()> {
    let grid = chip.grid();
    let help = format!("choose cores within {grid}, which `device.grid()` returns");
    if cores.is_empty() {
        return refuse(Code::Shape, format!("cannot shard over {cores}, which holds no core"), help);
    }
    if cores.x.end > grid.x.end || cores.y.end > grid.y.end {
        let board = chip.board();
        let width = grid.width();
        let height = grid.height();
        let message = format!("cannot shard over cores {cores}: the grid of {board} is {width}x{height}");
        return refuse(Code::OffGrid, message, help);
    }
    Ok(())
}
