//! Tensors through the public API: round trips, addresses, shards and refusals.

use std::collections::HashSet;

use fastrand::Rng;
use tt_kernel::Page;
use tt_runtime::*;

fn n150() -> Device {
    Device::open(Board::N150).unwrap()
}

fn random_shape(rng: &mut Rng) -> Vec<usize> {
    let rank = rng.usize(0..=4);
    (0..rank).map(|axis| if axis + 2 < rank { rng.usize(1..3) } else { rng.usize(1..100) }).collect()
}

fn random_placement(rng: &mut Rng) -> Placement {
    let (x, y) = (rng.u32(0..4), rng.u32(0..4));
    let cores = Cores::new(x..x + rng.u32(1..=4), y..y + rng.u32(1..=4));
    let scheme = rng.choice([ShardScheme::Height, ShardScheme::Width, ShardScheme::Block]).unwrap();
    let orientation = rng.choice([Orientation::RowMajor, Orientation::ColumnMajor]).unwrap();
    match rng.u32(..5) {
        0 => Placement::Dram,
        1 => Placement::L1,
        _ => Sharding::new(scheme, cores).with_orientation(orientation).into(),
    }
}

/// Uploads random tensors of values that the format holds exactly.
fn round_trips<P: Page>(value: impl Fn(&mut Rng) -> <P::Format as tt_kernel::Format>::Value)
where
    <P::Format as tt_kernel::Format>::Value: PartialEq,
{
    for seed in 0..40 {
        let rng = &mut Rng::with_seed(seed);
        let device = Device::open(*rng.choice(Board::ALL).unwrap()).unwrap();
        device.set_poison_padding(rng.bool());
        let (shape, placement) = (random_shape(rng), random_placement(rng));
        let values: Vec<_> = (0..shape.iter().product()).map(|_: usize| value(rng)).collect();
        let tensor = device.upload_to::<P>(&values, &shape, placement).unwrap();
        assert!(device.download(&tensor).unwrap() == values, "seed {seed}: {tensor:?}");
        let bytes = device.download_bytes(&tensor).unwrap();
        let copy = device.upload_bytes::<P>(tensor.format(), &bytes, &shape, placement).unwrap();
        assert!(device.download(&copy).unwrap() == values, "seed {seed}: {tensor:?}");
    }
}

#[test]
fn every_format_round_trips_in_every_placement() {
    let small = |rng: &mut Rng| rng.i32(-7..=7) as f32;
    round_trips::<Bf16>(small);
    round_trips::<F16>(small);
    round_trips::<Bfp8>(small);
    round_trips::<Bfp4>(small);
    round_trips::<F32>(Rng::f32);
    round_trips::<I32>(|rng| rng.i32(..));
    round_trips::<U32>(|rng| rng.u32(..));
    round_trips::<U16>(|rng| rng.u16(..));
    round_trips::<Row<Bf16>>(small);
    round_trips::<Row<F16>>(small);
    round_trips::<Row<F32>>(Rng::f32);
    round_trips::<Row<I32>>(|rng| rng.i32(..));
    round_trips::<Row<U16>>(|rng| rng.u16(..));
}

#[test]
fn tiles_are_stored_as_faces_with_zero_padding() {
    let device = n150();
    let values: Vec<u16> = (1..=2 * 17 * 33).collect();
    let bytes = device.download_bytes(&device.upload::<U16>(&values, [2, 17, 33]).unwrap()).unwrap();
    let word = |page: usize, index: usize| u16::from_le_bytes(bytes.as_chunks().0[page * 1024 + index]);
    assert_eq!([word(0, 0), word(0, 16), word(0, 256), word(0, 512)], [1, 34, 17, 16 * 33 + 1]);
    assert_eq!([word(0, 528), word(1, 0), word(1, 1), word(2, 0)], [0, 33, 0, 17 * 33 + 1]);
}

#[test]
fn interleaved_pages_go_round_the_banks_at_the_chips_alignment() {
    for (board, banks, stride) in [(Board::N150, 12, 96), (Board::P100A, 7, 128)] {
        let device = Device::open(board).unwrap();
        let dram = device.alloc::<Row<Bf16>>([200, 33]).unwrap();
        assert_eq!(dram.locate(2 * banks + 3), Some((Bank::Dram(3), dram.address() + 2 * stride)));
        assert_eq!(dram.locate(200), None);
        let l1 = device.alloc_in::<Row<Bf16>>([200, 33], Placement::L1).unwrap();
        assert_eq!(l1.locate(device.grid().len() + 1), Some((Bank::L1(Core::new(1, 0)), l1.address() + 80)));
    }
}

/// The expected values were recorded from ttnn 0.81.1, running on ttsim.
#[test]
fn addresses_are_those_of_metalium() {
    let recorded = [
        (Board::N150, 1_393_312, [1_048_640, 1_048_832, 1_499_040, 1_498_944, 1_498_688, 1_490_496]),
        (Board::P150_FULL, 1_461_120, [1_048_704, 1_049_088, 1_572_736, 1_572_608, 1_572_352, 1_564_160]),
    ];
    for (board, usable_l1, addresses) in recorded {
        let device = Device::open(board).unwrap();
        let rows = |shape, placement| device.alloc_in::<Row<Bf16>>(shape, placement).unwrap();
        let interleaved = [Placement::Dram, Placement::Dram, Placement::L1, Placement::L1].map(|at| rows([20, 34], at));
        let height = rows([5, 34], Sharding::height(Cores::grid(2, 1)).into());
        let block = device.alloc_in::<Bf16>([96, 96], Sharding::block(Cores::grid(2, 2))).unwrap();
        assert!(interleaved.iter().map(Tensor::address).chain([height.address(), block.address()]).eq(addresses));
        assert_eq!(device.chip().usable_l1_bytes(), usable_l1);
    }
}

#[test]
fn orientation_orders_the_cores() {
    let device = n150();
    let cores = |sharding: Sharding, orientation| -> Vec<_> {
        let tensor = device.alloc_in::<Bf16>([96, 64], sharding.with_orientation(orientation)).unwrap();
        tensor.shard_map().unwrap().shards().map(|shard| (shard.core.x, shard.core.y)).take(3).collect()
    };
    let grid = Cores::new(1..4, 2..4);
    assert_eq!(cores(Sharding::height(grid), Orientation::RowMajor), [(1, 2), (2, 2), (3, 2)]);
    assert_eq!(cores(Sharding::height(grid), Orientation::ColumnMajor), [(1, 2), (1, 3), (2, 2)]);
    assert_eq!(cores(Sharding::block(grid), Orientation::RowMajor), [(1, 2), (2, 2), (1, 3)]);
    assert_eq!(cores(Sharding::block(grid), Orientation::ColumnMajor), [(1, 2), (1, 3), (2, 2)]);
}

#[test]
fn every_page_has_its_own_bytes_and_the_shard_map_agrees() {
    fn check<P: Page>(device: &Device, rng: &mut Rng) {
        let top = u64::from(device.l1_for_buffers().end);
        let tensor = device.alloc_in::<P>(random_shape(rng), random_placement(rng)).unwrap();
        let places: HashSet<_> = (0..tensor.pages()).map(|page| tensor.locate(page).unwrap()).collect();
        assert_eq!(places.len() as u32, tensor.pages());
        let Some(map) = tensor.shard_map() else { return };
        assert!(places.iter().all(|(_, address)| address + u64::from(tensor.page_bytes()) <= top));
        assert_eq!(map.shards().map(Shard::pages).sum::<u32>(), tensor.pages());
        assert_eq!(device.grid().iter().filter_map(|core| map.shard_on(core)).count(), map.shards().count());
        for shard in map.shards() {
            assert_eq!(map.shard_on(shard.core), Some(shard));
            assert!(shard.page_indices().eq((0..map.slots() + 9).filter_map(|slot| shard.page_in(slot))));
            for page in shard.page_indices() {
                let (core, slot) = map.locate(page).unwrap();
                assert_eq!((core, shard.page_in(slot)), (shard.core, Some(page)));
            }
        }
    }
    let (device, rng) = (n150(), &mut Rng::with_seed(7));
    for _ in 0..200 {
        check::<Bfp8>(&device, rng);
        check::<Row<F32>>(&device, rng);
    }
}

#[test]
fn l1_tensors_take_room_from_buffers_until_dropped() {
    let device = n150();
    let (l1, dram) = (device.l1_for_buffers(), device.free_dram_bytes());
    let sharded = device.alloc_in::<Bf16>([64, 96], Sharding::width(Cores::grid(3, 1))).unwrap();
    let huge = device.alloc::<Bf16>([8192, 8192 * 48]).unwrap();
    assert_eq!(device.l1_for_buffers(), l1.start..l1.end - 4096);
    assert_eq!(dram - device.free_dram_bytes(), 6 << 30);
    drop((sharded, huge));
    assert_eq!((device.l1_for_buffers(), device.free_dram_bytes()), (l1, dram));
}

#[test]
fn reshape_succeeds_only_where_no_element_moves() {
    let device = n150();
    let values: Vec<u32> = (0..2 * 96 * 40).collect();
    let mut tiles = device.upload::<U32>(&values, [2, 96, 40]).unwrap();
    let mut rows = device.upload::<Row<U32>>(&values, [2, 96, 40]).unwrap();
    let cases: [(&[usize], _, _); 5] = [
        (&[192, 40], true, true),
        (&[3, 2, 32, 40], true, true),
        (&[4, 48, 40], false, true),
        (&[96, 80], false, false),
        (&[usize::MAX, 40], false, false),
    ];
    for (shape, as_tiles, as_rows) in cases {
        assert_eq!((tiles.reshape(shape).is_ok(), rows.reshape(shape).is_ok()), (as_tiles, as_rows), "{shape:?}");
        assert_eq!((tiles.shape() == shape, rows.shape() == shape), (as_tiles, as_rows));
        assert!(device.download(&tiles).unwrap() == values && device.download(&rows).unwrap() == values);
    }
}

#[test]
fn a_run_time_format_gives_the_same_bytes() {
    let device = n150();
    let values: Vec<f32> = (0..100).map(|n| n as f32 / 7.0).collect();
    let any = device.upload_as::<Any>(DataFormat::Bfp8, &values, [10, 10], Placement::Dram).unwrap();
    let typed = device.upload::<Bfp8>(&values, [10, 10]).unwrap().try_clone().unwrap();
    assert_eq!(device.download_bytes(&any), device.download_bytes(&typed));
    assert_eq!(device.download(&any.into_type::<Bfp8>().unwrap()), device.download(&typed));
}

#[test]
fn bad_requests_name_their_cause_and_leave_the_device_as_it_was() {
    let device = n150();
    let before = (device.l1_for_buffers(), device.free_dram_bytes());
    let two = Cores::grid(2, 1);
    let alloc = |shape: &[usize]| device.alloc::<Bf16>(shape).unwrap_err();
    let shard = |sharding| device.alloc_in::<Bf16>([128, 64], sharding).unwrap_err();
    let tile = || device.alloc::<Bf16>([32, 32]).unwrap();
    let dram = Placement::Dram;
    let cases = [
        (alloc(&[3, 0]), Code::Shape, "[3, 0] has no elements"),
        (alloc(&[usize::MAX, 2]), Code::OutOfMemory, "larger than the memory of any chip"),
        (alloc(&[100_000, 100_000]), Code::OutOfMemory, "needs 1666668544 bytes in each DRAM bank"),
        (device.alloc_in::<F32>([8192, 8192], Placement::L1).unwrap_err(), Code::OutOfMemory, "put it in DRAM"),
        (device.upload::<Bf16>(&[0.0; 5], [2, 3]).unwrap_err(), Code::Shape, "6 elements, but the data has 5"),
        (device.upload_bytes::<F32>(DataFormat::F32, &[], [1], dram).unwrap_err(), Code::Shape, "1 of 4096 bytes"),
        (shard(Sharding::height(Cores::grid(9, 1))), Code::OffGrid, "the grid of n150 is 8x8"),
        (shard(Sharding::block(Cores::grid(0, 1))), Code::Shape, "holds no core"),
        (shard(Sharding::height(two).with_shape([0, 64])), Code::Shape, "are empty"),
        (shard(Sharding::height(two).with_shape([70, 64])), Code::Shape, "whole 32x32 tiles"),
        (shard(Sharding::height(two).with_shape([64, 32])), Code::Shape, "as wide as the tensor"),
        (shard(Sharding::width(two).with_shape([64, 32])), Code::Shape, "as tall as the tensor"),
        (shard(Sharding::height(two).with_shape([32, 64])), Code::Shape, "use [64, 64]"),
        (device.alloc::<Any>([1]).unwrap_err(), Code::FormatMismatch, "`alloc_as`"),
        (device.alloc_as::<Row<Any>>(DataFormat::Bfp4, [1], dram).unwrap_err(), Code::FormatMismatch, "row-major"),
        (device.alloc_as::<F32>(DataFormat::U16, [1], dram).unwrap_err(), Code::FormatMismatch, "`Tensor<U16>`"),
        (device.upload_as::<Any>(DataFormat::I32, &[1.0], [1], dram).unwrap_err(), Code::FormatMismatch, "not exact"),
        (tile().into_type::<Row<Bf16>>().unwrap_err(), Code::FormatMismatch, "cannot hold bf16 tiles"),
        (device.download(&tile()).unwrap_err(), Code::Unwritten, "1 of 1 pages"),
        (n150().download(&tile()).unwrap_err(), Code::ForeignTensor, "another device"),
    ];
    for (error, code, cause) in cases {
        assert!(error.code() == code && error.to_string().contains(cause), "{error}");
        assert!(error.diagnostics()[0].help.is_some(), "{error}");
    }
    assert_eq!((device.l1_for_buffers(), device.free_dram_bytes()), before);
}

#[test]
fn extreme_sizes_fit_or_are_refused() {
    let (device, rng) = (n150(), &mut Rng::with_seed(11));
    let side =
        |rng: &mut Rng| (usize::MAX >> rng.u32(..64)).wrapping_add(rng.usize(..2)) >> rng.choice([0, 40]).unwrap();
    for _ in 0..20_000 {
        let shape: Vec<_> = (0..rng.usize(..4)).map(|_| side(rng)).collect();
        let placement = match random_placement(rng) {
            Placement::Sharded(sharding) if rng.bool() => sharding.with_shape([side(rng), side(rng)]).into(),
            placement => placement,
        };
        let last_page = |tensor: Tensor<Row<Bf16>>| tensor.locate(tensor.pages() - 1).is_some();
        let last_tile = |tensor: Tensor<Bf16>| tensor.locate(tensor.pages() - 1).is_some();
        for result in
            [device.alloc_in(&shape, placement).map(last_page), device.alloc_in(&shape, placement).map(last_tile)]
        {
            assert!(result.unwrap_or_else(|error| matches!(error.code(), Code::Shape | Code::OutOfMemory)));
        }
    }
}

#[test]
fn handles_cross_threads() {
    let device = n150();
    let upload = || device.upload::<U16>(&[7], [1]).unwrap();
    let [a, b] = std::thread::scope(|scope| [scope.spawn(upload), scope.spawn(upload)].map(|t| t.join().unwrap()));
    assert_ne!(a.address(), b.address());
}
