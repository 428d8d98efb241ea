//! A launch packs to the pages that the last one overwrote, and no result shows it.

use tt_runtime::{Bf16, Core, Device, F32, Format, Tensor};

use crate::judge::{n150, numbers};

/// More than one chunk of a tensor's list of pages.
const TILES: usize = 300;
const SHAPE: [usize; 2] = [32, 32 * TILES];

#[tt_kernel::program(buffers(given = 2, scaled = 2))]
#[requires(x.pages() == tiles, y.pages() == tiles)]
mod scale {
    use tt_kernel::prelude::*;

    #[reader]
    fn read(noc: Noc0, x: Input<Bf16>, mut given: Producer<Bf16>) {
        for page in 0..x.pages() {
            let mut tile = given.reserve(1);
            noc.read(x.page(page), &mut tile[0]);
            noc.read_barrier();
            tile.push();
        }
    }

    #[compute]
    fn times<F: Format>(
        mut regs: DstRegs,
        tiles: u32,
        factor: f32,
        mut given: Consumer<Bf16>,
        mut scaled: Producer<F>,
    ) {
        for _ in 0..tiles {
            let (tile, mut out, dst) = (given.wait(1), scaled.reserve(1), regs.acquire());
            dst[0].copy(&tile[0]);
            dst[0].mul_scalar(factor);
            let dst = dst.commit();
            dst[0].pack(&mut out[0]);
            dst.release();
            tile.pop();
            out.push();
        }
    }

    #[writer]
    fn write<F: Format>(noc: Noc1, y: Output<F>, mut scaled: Consumer<F>) {
        for page in 0..y.pages() {
            let tile = scaled.wait(1);
            noc.write(&tile[0], y.page(page));
            noc.write_barrier();
            tile.pop();
        }
    }
}

/// Whole pages, so that `y` shares those of `x` on the host.
#[tt_kernel::program(buffers(spare = 1))]
mod copy {
    use tt_kernel::prelude::*;

    #[reader]
    fn pass_on(noc: Noc0, x: Input<Bf16>, y: Output<Bf16>, mut spare: Scratch<Bf16>) {
        for page in 0..x.pages() {
            noc.read(x.page(page), &mut spare[0]);
            noc.read_barrier();
            noc.write(&spare[0], y.page(page));
            noc.write_barrier();
        }
    }
}

fn expected(factor: f32) -> Vec<f32> {
    numbers(1024 * TILES).iter().map(|number| number * factor).collect()
}

#[track_caller]
fn assert_scales<F: Format<Value = f32>>(device: &Device, x: &Tensor<Bf16>, factor: f32, y: &mut Tensor<F>) {
    device.run(scale::Args { x, y: &mut *y, tiles: TILES as u32, factor }.on(Core::new(0, 0))).unwrap();
    assert!(device.download(y).unwrap() == expected(factor), "times {factor}");
}

#[test]
fn old_pages_of_any_size_leave_no_trace() {
    let device = &n150();
    let x = &device.upload(&expected(1.0), SHAPE).unwrap();
    let (narrow, wide) = (&mut device.alloc::<Bf16>(SHAPE).unwrap(), &mut device.alloc::<F32>(SHAPE).unwrap());
    for factor in [2.0, 4.0] {
        assert_scales(device, x, factor, narrow);
        assert_scales(device, x, -factor, narrow);
        assert_scales(device, x, factor, wide);
        assert_scales(device, x, -factor, wide);
    }
}

#[test]
fn a_page_that_another_tensor_shares_is_not_used_again() {
    let device = &n150();
    let x = &device.upload(&expected(1.0), SHAPE).unwrap();
    let [y, kept] = &mut [(); 2].map(|()| device.alloc::<Bf16>(SHAPE).unwrap());
    assert_scales(device, x, 2.0, y);
    device.run(copy::Args { x: y, y: kept }.on(Core::new(0, 0))).unwrap();
    assert_scales(device, x, 4.0, y);
    assert_scales(device, x, 8.0, y);
    assert!(device.download(kept).unwrap() == expected(2.0));
}
