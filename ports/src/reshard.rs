//! Row 12: moves a tensor from one sharding to another. Each core of the new one reads its pages straight from the L1
//! of the old ones, by a table that the host makes. Its reader and its writer each take half of the table.

use tt_export::Export;
use tt_kernel::{Core, Cores, PerCore};
use tt_runtime::{Device, Result, Shard, ShardMap, Sharding};

use self::move_shards::Stretch;
use crate::common::{assert_close, floats, record};

#[tt_kernel::program]
mod move_shards {
    use tt_kernel::prelude::*;

    /// `repeats` runs of `pages` slots of one core's old shard, which start `step` apart. They go side by side to the
    /// new shard.
    #[device]
    #[derive(Clone, Copy)]
    pub struct Stretch {
        pub holder: Core,
        pub from: u32,
        pub to: u32,
        pub pages: u32,
        pub step: u32,
        pub repeats: u32,
    }

    #[device]
    fn fetch<const N: u8>(noc: Noc<N>, x: &Shard<Input<Bf16>>, y: &mut Shard<Output<Bf16>>, table: &[Stretch]) {
        for stretch in table {
            let holder = noc.locate(stretch.holder);
            for run in 0..stretch.repeats {
                let from = stretch.from + run * stretch.step;
                let to = stretch.to + run * stretch.pages;
                noc.read(x[from..from + stretch.pages].on(holder), &mut y[to..to + stretch.pages]);
            }
        }
        noc.read_barrier();
    }

    #[reader]
    fn first_half(noc: Noc0, x: Shard<Input<Bf16>>, mut y: Shard<Output<Bf16>>, #[per_core] first: &[Stretch]) {
        fetch(noc, &x, &mut y, first);
    }

    #[writer]
    fn second_half(noc: Noc1, x: Shard<Input<Bf16>>, mut y: Shard<Output<Bf16>>, #[per_core] second: &[Stretch]) {
        fetch(noc, &x, &mut y, second);
    }
}

/// What a shard of whole columns takes from each shard of whole rows.
fn stretches(old: &ShardMap, new: Shard) -> Vec<Stretch> {
    let pages = new.columns.len();
    let stretch = |shard: Shard| Stretch {
        holder: shard.core,
        from: new.columns.start,
        to: shard.rows.start * pages,
        pages,
        step: old.slot_grid()[1],
        repeats: shard.rows.len(),
    };
    old.shards().map(stretch).collect()
}

pub fn run(device: &Device) -> Result<Export> {
    // Two of the three new cores hold no old shard.
    let shape = [224, 192];
    let cores = Cores::row(1, 1..4);
    let values = floats(13, shape[0] * shape[1]);
    let x = &device.upload_to(&values, shape, Sharding::height(Cores::grid(2, 2)))?;
    let mut y = device.alloc_in(shape, Sharding::width(cores))?;
    let [old, new] = [x, &y].map(|tensor| *tensor.shard_map().expect("both are sharded"));
    let tables: Vec<(Core, Vec<_>)> = new.shards().map(|shard| (shard.core, stretches(&old, shard))).collect();
    let first: PerCore<_> = tables.iter().map(|(core, table)| (*core, table[..table.len() / 2].to_vec())).collect();
    let second: PerCore<_> = tables.iter().map(|(core, table)| (*core, table[table.len() / 2..].to_vec())).collect();
    let export = record(device, move_shards::Args { x, y: &mut y, first, second }.on(cores))?;

    assert_close(&device.download(&y)?, &values.into_iter().map(f64::from).collect::<Vec<_>>(), 0.0);
    Ok(export)
}
