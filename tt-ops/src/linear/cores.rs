//! Which core takes which columns of a narrow product.
//!
//! Interleaved weights cross the whole chip, and the links beside the banks then carry only two thirds of what DRAM
//! gives. If each column lies in one bank, the cores just behind that bank take it, and no link is shared.

use tt_kernel::{CoreSet, PerCore, Span, split};
use tt_runtime::{Bank, Chip, Core, NocId, Placement, Result};

use crate::Tensor;

/// More cores than this draw no more from one bank.
const CORES_FOR_A_BANK: u32 = 4;

/// The cores of the launch, and the columns of tiles of each. `strides` are those of the kernel.
pub(super) fn share_columns(
    weight: &Tensor,
    columns: u32,
    strides: (u32, u32),
) -> Result<(CoreSet, PerCore<'static, Span>)> {
    let (tiles, context) = (weight.tiles()?, weight.context());
    let bank_of = |page: u32| match tiles.locate(page) {
        Some((Bank::Dram(bank), _)) => bank,
        _ => unreachable!("each page of a tensor that is sharded in DRAM has a bank"),
    };
    let last_step = (tiles.pages() / columns - 1) * strides.0;
    if !matches!(weight.placement(), Placement::DramSharded(_)) || bank_of(0) != bank_of(last_step) {
        return Ok((context.cores_for(columns), split(columns)));
    }
    let mut shards: Vec<(u32, Span)> = Vec::new();
    for column in 0..columns {
        match (bank_of(column * strides.1), shards.last_mut()) {
            (bank, Some((last, span))) if bank == *last => span.end += 1,
            (bank, _) => shards.push((bank, Span::new(column, column + 1))),
        }
    }

    let chip = context.device().chip();
    let mut free: Vec<Core> = chip.grid().iter().collect();
    let most = (free.len() / shards.len()).min(CORES_FOR_A_BANK as usize) as u32;
    if most == 0 {
        return Ok((context.cores_for(columns), split(columns)));
    }
    // The banks take turns, so that each gets some near cores.
    let mut work = Vec::new();
    for turn in 0..most {
        for &(bank, span) in shards.iter().filter(|(_, span)| turn < span.len()) {
            let nearest = (0..free.len()).min_by_key(|&index| distance(chip, bank, free[index]));
            let core = free.remove(nearest.expect("there is a core for each turn"));
            let start = |turn: u32| span.start + span.len() * turn / most.min(span.len());
            work.push((core, Span::new(start(turn), start(turn + 1))));
        }
    }
    Ok((work.iter().map(|(core, _)| *core).collect(), work.into_iter().collect()))
}

/// How far a bank's answer travels on NoC 0. Hops south count more, since they leave the bank's own row.
fn distance(chip: &Chip, bank: u32, core: Core) -> u32 {
    let from = chip.dram_endpoint(bank, NocId::Noc0).expect("the bank holds a shard");
    let to = chip.logical_to_noc0(core).expect("the core is in the grid");
    let (width, height) = chip.noc_size();
    (to.x + width - from.x) % width + 2 * ((to.y + height - from.y) % height)
}
