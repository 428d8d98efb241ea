//! Shards in DRAM, and on cores that form no rectangle.

use tt_runtime::{Bank, Bf16, Code, Core, Cores, DramSharding, Orientation, Placement, ShardScheme, Sharding};

use crate::judge::{judge, n150, numbers, refused};

#[test]
fn rectangles_take_shards_one_after_another() {
    let device = n150();
    let sharding = Sharding::over(ShardScheme::Width, [Cores::new(3..5, 1..3), Cores::grid(0, 0), Cores::grid(2, 1)]);
    let order = |orientation| {
        let tensor = device.alloc_in::<Bf16>([32, 160], sharding.with_orientation(orientation)).unwrap();
        let map = tensor.shard_map().unwrap();
        assert!(map.shards().all(|shard| map.shard_on(shard.core) == Some(shard)));
        assert_eq!([map.shard_on(Core::new(1, 0)), map.shard_on(Core::new(2, 1))], [None; 2]);
        map.shards().map(|shard| (shard.core.x, shard.core.y)).collect::<Vec<_>>()
    };
    assert_eq!(order(Orientation::RowMajor), [(3, 1), (4, 1), (3, 2), (4, 2), (0, 0)]);
    assert_eq!(order(Orientation::ColumnMajor), [(3, 1), (3, 2), (4, 1), (4, 2), (0, 0)]);
    assert_eq!(Sharding::over(ShardScheme::Block, Cores::grid(2, 2)), Sharding::block(Cores::grid(2, 2)));
}

#[test]
fn a_shard_in_dram_takes_room_in_every_bank_and_none_in_l1() {
    let device = n150();
    let l1 = device.l1_for_buffers();
    let first = device.alloc_in::<Bf16>([64, 160], DramSharding::width(3)).unwrap();
    let (_, start) = first.locate(0).unwrap();
    assert_eq!(first.locate(9), Some((Bank::Dram(2), start + 2 * 2048)));
    assert_eq!(device.alloc::<Bf16>([32, 32]).unwrap().locate(0), Some((Bank::Dram(0), start + 4 * 2048)));
    assert_eq!(device.l1_for_buffers(), l1);
}

#[test]
fn shardings_that_no_chip_can_hold_are_refused() {
    let two = [Cores::grid(2, 2), Cores::row(3, 0..2)];
    let mut changed = Sharding::over(ShardScheme::Height, two);
    changed.cores = Cores::grid(8, 8);
    let over = |scheme, cores: &[Cores]| Placement::from(Sharding::over(scheme, cores));
    for (placement, message) in [
        (over(ShardScheme::Block, &two), "blocks lie on one rectangle"),
        (over(ShardScheme::Height, &[two[0], Cores::row(1, 1..3)]), "core (1, 1) is there twice"),
        (over(ShardScheme::Height, &[two[0], Cores::row(40, 0..u32::MAX)]), "the grid of"),
        (over(ShardScheme::Height, &[]), "holds no core"),
        (Sharding::over(ShardScheme::Height, two).with_shape([32, 64]).into(), "can hold only 6"),
        (changed.into(), "was changed"),
        (DramSharding::height(0).into(), "cannot shard over 0 DRAM banks"),
        (DramSharding::height(13).into(), "cannot shard over 13 DRAM banks"),
        (DramSharding::height(2).with_shape([32, 64]).into(), "2 DRAM banks can hold only 2"),
    ] {
        let error = n150().alloc_in::<Bf16>([256, 64], placement).unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
}

#[tt_kernel::program(buffers(tiles = 2))]
mod take {
    use tt_kernel::prelude::*;

    #[reader]
    fn copy(noc: Noc0, x: Input<Bf16>, y: Output<Bf16>, mut tiles: Scratch<Bf16>, shard: u32, first: u32) {
        noc.read(x.shard_run(shard, first, 2), &mut tiles[..]);
        noc.read_barrier();
        for tile in 0..2 {
            noc.write(&tiles[tile], y.page(tile));
        }
        noc.write_barrier();
    }
}

#[test]
fn a_run_stays_within_one_shard() {
    let device = n150();
    let values = numbers(5 * 1024);
    let mut y = device.alloc::<Bf16>([64, 32]).unwrap();
    for placement in [Placement::from(DramSharding::height(2)), Sharding::height(Cores::grid(2, 1)).into()] {
        let x = &device.upload_to::<Bf16>(&values, [160, 32], placement).unwrap();
        for (shard, first, page) in [(0, 1, 1), (1, 0, 3)] {
            judge(&device, take::Args { x, y: &mut y, shard, first }.on(Core::new(3, 3))).unwrap();
            assert_eq!(device.download(&y).unwrap(), values[page * 1024..][..2048]);
        }
        for (shard, first, code) in [
            (1, 1, Code::PaddingDependence),
            (0, 2, Code::PageOutOfRange),
            (0, u32::MAX, Code::PageOutOfRange),
            (2, 0, Code::PageOutOfRange),
        ] {
            refused(&device, take::Args { x, y: &mut y, shard, first }.on(Core::new(3, 3)), code);
        }
    }
    let x = &device.upload::<Bf16>(&values, [160, 32]).unwrap();
    refused(&device, take::Args { x, y: &mut y, shard: 0, first: 0 }.on(Core::new(3, 3)), Code::PageOutOfRange);
}
