//! Creating, converting and dropping tensors.

use ndarray::array;
use tt_ops::DataFormat::{self, *};
use tt_ops::{Board, Code, Context, Cores, Device, Layout, Placement, Sharding, Storage, Tensor};
use tt_runtime::{Any, Row};

use crate::errors::assert_refused;
use crate::harness::{Exact, assert_close, cases, read};

#[test]
fn layouts_and_placements_convert_without_loss() {
    cases(80, |case| {
        let (shape, format) = (case.shape(0..=4), case.pick(DataFormat::ALL));
        let (x, values) = case.any(&shape, format);
        let storage = case.storage(format);
        let y = x.to(storage).unwrap();
        assert_eq!(y.storage(), Tensor::zeros(&case.context, &shape, storage).unwrap().storage());
        assert_eq!(read(&y), values);
    });
}

#[test]
fn rows_longer_than_a_piece_convert() {
    cases(8, |case| {
        let (shape, format) = ([2, case.rng.usize(2000..9000)], case.pick(&[Bf16, F32]));
        let (x, values) = case.any(&shape, format);
        let y = x.to(case.storage(format).row_major()).unwrap();
        assert_eq!(read(&y.to_layout(Layout::Tile).unwrap()), values);
    });
}

#[test]
fn every_format_converts_to_every_other() {
    cases(2, |case| {
        for (&from, &to) in DataFormat::ALL.iter().flat_map(|from| DataFormat::ALL.iter().map(move |to| (from, to))) {
            let signed = ![from, to].iter().any(|format| matches!(format, U32 | U16));
            let shape = [case.side(40), case.side(40)];
            let (x, values) = case.uniform(&shape, from, if signed { -900.0 } else { 0.0 }, 900.0);
            let expected = match to {
                I32 | U32 | U16 => values.mapv(f64::trunc),
                _ => values,
            };
            let y = x.to(case.storage(to)).unwrap();
            assert_eq!(y.format(), to);
            assert_close(&y, &expected, &Exact::zeros(vec![]));
        }
    });
}

fn bits(tensor: &Tensor) -> Vec<u32> {
    tensor.to_vec::<f32>().unwrap().into_iter().map(f32::to_bits).collect()
}

#[test]
fn every_16_bit_float_widens_exactly() {
    cases(2, |case| {
        let bytes: Vec<u8> = (0..=u16::MAX).flat_map(u16::to_le_bytes).collect();
        for format in [Bf16, F16] {
            let rows = case.context.device().upload_bytes::<Row<Any>>(format, &bytes, [256, 256], Placement::Dram);
            let rows = Tensor::from_rows(&case.context, rows.unwrap());
            for x in [rows.to_layout(Layout::Tile).unwrap(), rows.clone()] {
                assert!(bits(&x.to_format(F32).unwrap()) == bits(&rows), "{x:?}");
            }
        }
    });
}

#[test]
fn narrowing_leaves_nothing_finite_that_was_not() {
    cases(4, |case| {
        let positive = [0x7F80_0000, 0x7F80_0001, 0x7FC0_0000, 0x7FFF_8000, 0x7FFF_FFFF];
        let values = [positive, positive.map(|bits| bits | 1 << 31)].concat();
        let values: Vec<_> = values.into_iter().map(f32::from_bits).collect();
        let storage = case.storage(F32);
        let x = Tensor::from_slice(&case.context, &values, [10, 1], storage).unwrap();
        for format in [Bf16, Bfp8, Bfp4] {
            let narrowed = x.to_format(format).unwrap().to_vec::<f32>().unwrap();
            assert_eq!(narrowed, [[f32::INFINITY; 5], [f32::NEG_INFINITY; 5]].concat(), "{format}");
        }
        assert_refused(x.to_format(F16), Code::Assertion, "f16 cannot hold");
    });
}

#[test]
fn floats_become_integers_toward_zero_and_saturate() {
    cases(4, |case| {
        let magnitudes = [0.0, 0.5, 0.75, 1.5, 2.5, 100.5, 65535.75, 65536.0, 3e9, 1e20, f32::INFINITY, f32::NAN];
        let values = [magnitudes, magnitudes.map(|value| -value)].concat();
        for format in [Bf16, F32, F16, Bfp8, Bfp4] {
            let storage = case.storage(format);
            let values: Vec<_> = values.iter().copied().filter(|value| format != F16 || value.is_finite()).collect();
            let x = Tensor::from_slice(&case.context, &values, [values.len(), 1], storage).unwrap();
            let stored = read(&x).mapv(|value| if value.is_nan() { f64::INFINITY.copysign(value) } else { value });
            let limits = [(I32, i32::MIN.into(), i32::MAX.into()), (U32, 0.0, u32::MAX.into()), (U16, 0.0, 65535.0)];
            for (integer, least, greatest) in limits {
                let expected = stored.mapv(|value| value.trunc().clamp(least, greatest));
                assert_eq!(read(&x.to_format(integer).unwrap()), expected, "{format} to {integer}");
            }
        }
    });
}

#[test]
fn arrays_of_any_strides_round_trip() {
    let context = Context::open(Board::N150).unwrap();
    let array = array![[1.0f32, 2.0, 3.0], [4.0, 5.0, 6.0]];
    let tensor = Tensor::from_ndarray(&context, &array.t(), Bf16).unwrap();
    assert_eq!(tensor.to_ndarray::<f32>().unwrap(), array.t().into_dyn());
    let doubles = array.mapv(f64::from).into_dyn();
    assert_eq!(Tensor::from_ndarray(&context, &doubles, F32).unwrap().to_ndarray::<f64>().unwrap(), doubles);
}

#[test]
fn memory_is_freed_with_the_last_clone() {
    let context = Context::open(Board::N150).unwrap();
    let free = || (context.device().free_dram_bytes(), context.device().l1_for_buffers());
    let before = free();
    let x = Tensor::zeros(&context, [70, 70], Bf16).unwrap();
    let y = x.matmul(&x).unwrap().to_placement(Placement::L1).unwrap().reshape([35, 140]).unwrap();
    let copy = y.clone();
    drop((x, y));
    assert_eq!(free().0, before.0);
    assert_ne!(free().1, before.1);
    drop(copy);
    assert_eq!(free(), before);
}

#[test]
fn a_cached_program_takes_new_arguments() {
    let context = Context::open(Board::N150).unwrap();
    let mut kept = Vec::new();
    for number in [2.0, 3.0, 5.0] {
        let x = Tensor::from_slice(&context, &[number], [1, 1], Bf16).unwrap();
        assert_eq!((x.matmul(&x).unwrap() + number).unwrap().to_vec::<f32>().unwrap(), [number * number + number]);
        kept.push(x);
    }
    let profile = context.take_profile();
    assert!(profile.operations().iter().all(|operation| operation.launches == 3 && operation.cycles > 0), "{profile}");
    assert_eq!((profile.operations().len(), context.take_profile().operations().len()), (2, 0));
}

#[test]
fn a_free_reshape_shares_memory_under_its_own_shape() {
    cases(12, |case| {
        let (x, values) = case.uniform(&[2, 32, 40], Bf16, -2.0, 2.0);
        let mut y = x.reshape([64, 40]).unwrap();
        let pages = |of: &Tensor| match of.layout() {
            Layout::Tile => of.tiles().map(|tiles| (tiles.shape().to_vec(), tiles.address())).unwrap(),
            _ => of.rows().map(|rows| (rows.shape().to_vec(), rows.address())).unwrap(),
        };
        assert_eq!(pages(&y), (vec![64, 40], pages(&x).1));
        assert_eq!(read(&(&x + y.reshape([1, 2, 32, 40]).unwrap()).unwrap()).sum(), 2.0 * values.sum());
        y.update_cache(3, &Tensor::zeros(&case.context, [2, 40], Bf16).unwrap()).unwrap();
        assert_eq!(read(&x), values);
    });
}

#[test]
fn shards_are_compared_and_cut_as_the_device_would() {
    let (context, cores) = (Context::open(Board::N150).unwrap(), Cores::grid(2, 2));
    for sharding in [Sharding::height(cores), Sharding::width(cores), Sharding::block(cores)] {
        let x = Tensor::from_slice(&context, &[3.0; 3 * 70 * 50], [3, 70, 50], Storage::new(Bf16).placed(sharding))
            .unwrap();
        let rows = x.to(x.storage().row_major()).unwrap();
        let tiles = rows.to(Storage::new(F32).placed(rows.placement())).unwrap();
        assert_eq!((rows.layout(), read(&tiles)), (Layout::RowMajor, read(&x)));
        context.take_profile();
        assert_eq!(x.to_placement(sharding).unwrap().tiles().unwrap().address(), x.tiles().unwrap().address());
        assert!(context.take_profile().operations().is_empty());
    }
}

#[test]
fn zeros_may_be_larger_than_the_hosts_memory() {
    let context = Context::open(Board::N150).unwrap();
    for storage in [Storage::new(U16), Storage::new(U16).row_major()] {
        let zeros = Tensor::zeros(&context, [60_000, 60_000], storage).unwrap();
        assert_eq!(zeros.slice(0, 59_968..59_969).map(|row| row.to_vec::<u16>().unwrap()).ok(), fits(storage));
    }
    let one = ndarray::arr0(1.0f32);
    assert_refused(
        Tensor::from_ndarray(&context, &one.broadcast([1 << 30; 2]).unwrap(), Bf16),
        Code::OutOfMemory,
        "host",
    );
}

/// Only whole tiles move in a tensor of over 2^31 elements.
fn fits(storage: Storage) -> Option<Vec<u16>> {
    (storage.layout == Layout::Tile).then(|| vec![0; 60_000])
}

#[test]
fn operations_have_no_step_limit() {
    let context = Context::with_runner(Device::open(Board::N150).unwrap(), |device, _, launch| {
        assert!(format!("{launch:?}").contains(&format!("step_limit: {}", u64::MAX)));
        device.run(launch)
    });
    Tensor::zeros(&context, [2, 3], F32).unwrap().transpose(0, 1).unwrap();
}

#[test]
fn operations_take_shards_in_dram_and_on_several_rectangles_but_no_bytes() {
    use tt_ops::DramSharding;

    let context = Context::open(Board::N150).unwrap();
    let values: Vec<_> = (0..96 * 96).map(|index| (index % 61) as f32).collect();
    let plain = Tensor::from_slice(&context, &values, [96, 96], Storage::new(DataFormat::Bf16)).unwrap();
    let results = |x: &Tensor| {
        let rows = x.to_layout(Layout::RowMajor);
        [x.matmul(x), x + x, x.softmax(-1), x.permute([1, 0]), rows].map(|y| y.unwrap().to_vec::<f32>().unwrap())
    };
    let scattered = Sharding::over(tt_ops::ShardScheme::Height, [Cores::row(2, 1..3), Cores::grid(1, 1)]);
    for placement in [Placement::from(DramSharding::width(2)), scattered.into()] {
        assert_eq!(results(&plain.to_placement(placement).unwrap()), results(&plain));
    }
    assert_eq!(plain.to_format(DataFormat::U8).unwrap_err().code(), Code::FormatMismatch);
}
