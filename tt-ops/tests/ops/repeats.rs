//! Operations give the same bits and times whether or not the device remembers their launches.

use fastrand::Rng;
use tt_ops::DataFormat::{Bf16, F32};
use tt_ops::{Activation, Board, Context, Conv2d, KvCache, Linear, Positions, Result, Storage, Tensor};

/// Runs a little of everything on new data. Returns the bits of each result.
fn mixed_operations(context: &Context, seed: u64) -> Result<Vec<Vec<u32>>> {
    let mut random = Rng::with_seed(seed);
    let mut tensor = |shape: &[usize], storage: Storage| {
        // Zeros, which could remove garbage, are in other places each time.
        let values: Vec<_> = (0..shape.iter().product()).map(|_| (random.f32() - 0.3).max(0.0)).collect();
        Tensor::from_slice(context, &values, shape, storage)
    };
    let x = tensor(&[45, 70], Bf16.into())?;
    let row = tensor(&[1, 64], Bf16.into())?;
    let weight = tensor(&[96, 64], Bf16.into())?;
    let gain = tensor(&[64], Bf16.into())?;
    let images = tensor(&[1, 9, 9, 16], Storage::new(Bf16).row_major())?;
    let filters = tensor(&[32, 16, 3, 3], F32.into())?
        .to_ndarray::<f32>()?
        .into_dimensionality::<tt_ops::ndarray::Ix4>()
        .unwrap();

    let token = Linear::new(&row, &weight).rms_norm(&gain, 1e-5).activation(Activation::Silu).run()?;
    let mut cache = KvCache::new(context, [1, 1, 40, 32], Bf16)?;
    let positions = Positions::new(std::iter::once(0..1));
    let queries = cache.store(&token, &positions, None)?;
    let results = [
        cache.attend(&queries, &positions)?,
        x.matmul(&tensor(&[70, 33], Bf16.into())?)?,
        x.softmax(-1)?,
        x.sum([0])?,
        x.slice(1, 3..50)?.to(Storage::new(F32).row_major())?,
        Conv2d::from_ndarray(context, &filters, 1, Bf16)?.padding([1, 1]).run(&images)?,
    ];
    results.iter().map(|result| Ok(result.to_vec()?.into_iter().map(f32::to_bits).collect())).collect()
}

#[test]
fn repeated_operations_equal_fresh_ones() -> Result<()> {
    for board in [Board::N150, Board::P150] {
        let fresh = Context::open(board)?;
        fresh.device().set_launch_cache_limit(0);
        let device = tt_runtime::Device::open(board)?;
        mixed_operations(&Context::new(device.clone()), 0)?;
        let cached = Context::with_runner(device, |device, name, launch| {
            let report = device.run(launch)?;
            // This slice loads its elements one by one, and a replay expects loads to give what they gave before.
            assert!(report.is_repeat() || name == "slice", "`{name}` was simulated again");
            Ok(report)
        });
        for seed in 1..3 {
            assert!(mixed_operations(&cached, seed)? == mixed_operations(&fresh, seed)?, "{board}");
            assert_eq!(cached.take_profile().time(), fresh.take_profile().time());
        }
    }
    Ok(())
}
