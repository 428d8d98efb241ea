//! Choosing the shape of a shard, or checking the one that was asked for.

use std::collections::HashSet;

use tt_kernel_ir::{Code, Cores};

use super::core_order;
use super::placement::{DramSharding, ShardScheme, Sharding};
use crate::chip::Chip;
use crate::error::{Result, refuse};

/// The height and width in elements of the shards of a matrix of `size`, which includes its padding.
///
/// `row_element_bytes` is the size of an element of a row-major tensor, and `None` for tiles of the size `tile`.
pub(super) fn on_cores(
    chip: &Chip,
    sharding: Sharding,
    size: [usize; 2],
    tile: [usize; 2],
    row_element_bytes: Option<u32>,
) -> Result<[usize; 2]> {
    check_cores(chip, sharding)?;
    let holders = format!("cores {}", sharding.describe_cores());
    resolve(sharding, size, tile, row_element_bytes, chip.spec().l1_alignment, &holders)
}

/// The same for shards in DRAM.
pub(super) fn in_banks(
    chip: &Chip,
    sharding: DramSharding,
    size: [usize; 2],
    tile: [usize; 2],
    row_element_bytes: Option<u32>,
) -> Result<[usize; 2]> {
    let banks = sharding.banks();
    let most = chip.dram_banks();
    if !(1..=most).contains(&banks) {
        let message = format!("cannot shard over {banks} DRAM banks: {} has {most}", chip.board());
        return refuse(Code::Shape, message, "choose from 1 to `device.chip().dram_banks()`");
    }
    let holders = tt_kernel_ir::fault::count(banks, "DRAM bank");
    resolve(sharding.on_row_of_cores(), size, tile, row_element_bytes, chip.spec().dram_read_alignment, &holders)
}

/// `alignment` is that of the memory, and `holders` names the cores or banks.
fn resolve(
    sharding: Sharding,
    size: [usize; 2],
    tile: [usize; 2],
    row_element_bytes: Option<u32>,
    alignment: u32,
    holders: &str,
) -> Result<[usize; 2]> {
    let scheme = sharding.scheme;
    let most = sharding.most_shards().map(|count| count as usize);
    let unit = match row_element_bytes {
        None => tile,
        Some(_) if most[1] == 1 => [1, 1],
        // Rows that are cut start on aligned addresses, so that kernels can move the pieces.
        Some(bytes) => [1, (alignment / bytes) as usize],
    };
    let even = [0, 1].map(|axis| size[axis].div_ceil(most[axis]).next_multiple_of(unit[axis]).min(size[axis]));
    let Some(shape) = sharding.shape else { return Ok(even) };

    let help = format!("use {even:?}, which is what you get without `with_shape`");
    let wrong = |problem: String| refuse(Code::Shape, format!("{scheme} shards of {shape:?} {problem}"), &help);
    let needed = [0, 1].map(|axis| size[axis].div_ceil(shape[axis].max(1)));
    if shape.contains(&0) {
        wrong("are empty".into())
    } else if row_element_bytes.is_none() && (shape[0] % tile[0] != 0 || shape[1] % tile[1] != 0) {
        wrong(format!("are not made of whole {}x{} tiles", tile[0], tile[1]))
    } else if scheme == ShardScheme::Height && shape[1] != size[1] {
        wrong(format!("must be as wide as the tensor, which is stored as {size:?}"))
    } else if scheme == ShardScheme::Width && shape[0] != size[0] {
        wrong(format!("must be as tall as the tensor, which is stored as {size:?}"))
    } else if needed[0] > most[0] || needed[1] > most[1] {
        let [needed, most] = [needed, most].map(|[down, across]| match scheme {
            ShardScheme::Block => format!("{down} rows of {across}"),
            _ => (down * across).to_string(),
        });
        wrong(format!("cut a tensor stored as {size:?} into {needed} shards, but {holders} can hold only {most}"))
    } else {
        Ok(shape)
    }
}

fn check_cores(chip: &Chip, sharding: Sharding) -> Result<()> {
    let cores = sharding.cores;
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
    if sharding.rectangles().len() > 1 { check_rectangles(sharding) } else { Ok(()) }
}

fn check_rectangles(sharding: Sharding) -> Result<()> {
    let rectangles = sharding.rectangles();
    let described = sharding.describe_cores();
    if core_order::bounds(rectangles) != sharding.cores {
        let message = format!("`cores` of a sharding over {described} was changed to {}", sharding.cores);
        return refuse(Code::Shape, message, "make a new sharding with `Sharding::over`");
    }
    if sharding.scheme == ShardScheme::Block {
        let message = format!("blocks lie on one rectangle of cores, and these are several: {described}");
        return refuse(Code::Shape, message, "shard by height or width, or give one rectangle");
    }
    let mut seen = HashSet::new();
    match rectangles.iter().copied().flat_map(Cores::iter).find(|core| !seen.insert(*core)) {
        Some(core) => {
            let message = format!("cannot shard over {described}: core {core} is there twice");
            refuse(Code::Shape, message, "give rectangles that do not overlap")
        }
        None => Ok(()),
    }
}
