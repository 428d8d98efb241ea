//! The library's `welford`, in a kernel that finds the mean and the variance of each row.

use tt_kernel::Core;
use tt_runtime::{Board, Cores, Device, Result, Sharding};

/// The matrix unit sums a row in 11 bits. So its first sum only finds a pivot, and the second sums small distances.
#[tt_kernel::program(buffers(means = 1, exact = 2, pivots = 1, about = 2))]
mod row_moments {
    use tt_kernel::prelude::*;
    use tt_kernel::vector::library::welford;

    #[vector]
    fn about_pivot(mean: f32, squares: f32, pivot: f32, weight: f32) -> (f32, f32) {
        let distance = mean - pivot;
        (distance, distance * distance + squares * weight)
    }

    #[vector]
    fn about_mean(distance: f32, square: f32, pivot: f32) -> (f32, f32) {
        (pivot + distance, square - distance * distance)
    }

    #[device]
    fn emit(dst: &Dst<'_, Pack>, count: u32, to: &mut Producer<F32>) {
        let mut pages = to.reserve(count);
        for slot in 0..count {
            dst[slot].pack(&mut pages[slot]);
        }
        pages.push();
    }

    /// `x` is one row of tiles, and `share` holds 1/32.
    #[compute]
    fn moments(
        mut regs: DstRegs<Acc32>,
        x: Shard<Input<F32>>,
        share: Shard<Input<F32>>,
        mut y: Shard<Output<F32>>,
        mut means: Local<F32>,
        mut exact: Local<F32>,
        mut pivots: Local<F32>,
        mut about: Local<F32>,
    ) {
        let dst = regs.acquire();
        dst[0].fill(0.0);
        dst[1].fill(0.0);
        for tile in 0..x.len() {
            dst[2].copy_direct(&x[tile]);
            dst.call_vector(welford, (&dst[2], &dst[0], &dst[1], 1.0 / (tile + 1) as f32), (&dst[0], &dst[1]));
        }
        let dst = dst.commit();
        emit(&dst, 1, &mut means.producer);
        emit(&dst, 2, &mut exact.producer);
        dst.release();

        let mean = means.wait(1);
        let dst = regs.acquire();
        dst[0].reduce_sum_row(&mean[0], &share[0]);
        let dst = dst.commit();
        emit(&dst, 1, &mut pivots.producer);
        dst.release();
        mean.pop();

        let pivot = pivots.wait(1);
        let columns = exact.wait(2);
        let dst = regs.acquire();
        dst[0].copy_direct(&columns[0]);
        dst[1].copy_direct(&columns[1]);
        dst[2].copy_bcast_col(&pivot[0]);
        dst.call_vector(about_pivot, (&dst[0], &dst[1], &dst[2], 1.0 / x.len() as f32), (&dst[0], &dst[1]));
        let dst = dst.commit();
        emit(&dst, 2, &mut about.producer);
        dst.release();
        columns.pop();

        let terms = about.wait(2);
        let dst = regs.acquire();
        dst[0].reduce_sum_row(&terms[0], &share[0]);
        dst[1].reduce_sum_row(&terms[1], &share[0]);
        dst[2].copy(&pivot[0]);
        dst.call_vector_col(about_mean, (&dst[0], &dst[1], &dst[2]), (&dst[0], &dst[1]));
        let dst = dst.commit();
        dst[0].pack(&mut y[0]);
        dst[1].pack(&mut y[1]);
        dst.release();
        terms.pop();
        pivot.pop();
    }
}

#[test]
fn each_row_has_its_small_variance_about_a_large_mean() -> Result<()> {
    const COLUMNS: usize = 640;
    let core = Cores::from(Core::new(0, 0));
    let on_core = Sharding::height(core);
    // The squares of these are near 2^24, where a sum of them in `f32` has no digit of the variance left.
    let mut random = fastrand::Rng::with_seed(1);
    let values: Vec<_> =
        (0..32 * COLUMNS).map(|at| 4000.0 + (at / COLUMNS) as f32 * 1.3 + 4.0 * random.f32()).collect();
    for board in [Board::N150, Board::P150] {
        let device = Device::open(board)?;
        let x = &device.upload_to(&values, [32, COLUMNS], on_core)?;
        let share = &device.upload_to(&[1.0 / 32.0; 1024], [32, 32], on_core)?;
        let mut y = device.alloc_in([2, 32, 1], on_core)?;
        device.run(row_moments::Args { x, share, y: &mut y }.on(core))?;

        let results = device.download(&y)?;
        for (index, row) in values.chunks(COLUMNS).enumerate() {
            let samples = || row.iter().copied().map(f64::from);
            let mean = samples().sum::<f64>() / COLUMNS as f64;
            let variance = samples().map(|x| (x - mean).powi(2)).sum::<f64>() / COLUMNS as f64;
            let found = [index, 32 + index].map(|at| f64::from(results[at]));
            assert!((found[0] - mean).abs() < 0.005, "row {index}: {found:?} has not the mean {mean}");
            assert!((found[1] / variance - 1.0).abs() < 0.005, "row {index}: {found:?} has not {variance}");
        }
    }
    Ok(())
}
