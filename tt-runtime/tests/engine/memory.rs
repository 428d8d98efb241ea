//! Results may depend neither on L1 that nothing wrote nor on padding.

use tt_runtime::{Bf16, Code, Core, Device, Launch, Tensor};

use crate::judge::{judge, n150, refused};
use crate::snapshot::assert_report;

/// Sums the first `columns` of each row of a tile. The scaler is stored without clearing its tile unless `clears`.
#[tt_kernel::program(buffers(tiles = 3, masked = 1, sums = 1))]
mod row_sums {
    use tt_kernel::prelude::*;

    #[reader]
    fn read(noc: Noc0, x: Input<Bf16>, mut tiles: Producer<Bf16>, columns: u32, clears: bool) {
        let mut window = tiles.reserve(3);
        noc.read(x.page(0), &mut window[0]);
        noc.read_barrier();
        fill_mask(noc, &mut window[1], (32, columns), 1.0, 0.0);
        if clears {
            fill_scaler(noc, &mut window[2], 1.0);
        } else {
            noc.fill(&mut window[2][..8], 1.0);
        }
        window.push();
    }

    #[compute]
    fn sum(mut regs: DstRegs, mut tiles: Consumer<Bf16>, mut masked: Local<Bf16>, mut sums: Producer<Bf16>) {
        let (window, mut inside) = (tiles.wait(3), masked.reserve(1));
        let dst = regs.acquire();
        dst[0].copy(&window[0]);
        dst[1].copy(&window[1]);
        dst[0].mask(&dst[1]);
        let dst = dst.commit();
        dst[0].pack(&mut inside[0]);
        dst.release();
        inside.push();

        let (inside, mut out) = (masked.wait(1), sums.reserve(1));
        let dst = regs.acquire();
        dst[0].reduce_sum_row(&inside[0], &window[2]);
        let dst = dst.commit();
        dst[0].pack(&mut out[0]);
        dst.release();
        inside.pop();
        window.pop();
        out.push();
    }

    #[writer]
    fn write(noc: Noc1, z: Output<Bf16>, mut sums: Consumer<Bf16>) {
        let tile = sums.wait(1);
        noc.write(&tile[0], z.page(0));
        noc.write_barrier();
        tile.pop();
    }
}

/// Sums ten ones.
fn sum(device: &Device, columns: u32, clears: bool, run: impl Fn(Launch<'_>)) -> tt_runtime::Result<f32> {
    let (x, mut z): (_, Tensor<Bf16>) = (&device.upload(&[1.0; 10], [1, 10])?, device.alloc([1, 1])?);
    run(row_sums::Args { x, z: &mut z, columns, clears }.on(Core::new(0, 0)));
    Ok(device.download(&z)?[0])
}

#[test]
fn a_result_cannot_depend_on_the_part_of_an_operand_that_is_not_filled() {
    let device = &n150();
    assert_eq!(sum(device, 10, true, |launch| judge(device, launch).unwrap()), Ok(10.0));
    let unfilled = |launch: Launch<'_>| assert_report("unwritten", &refused(device, launch, Code::Unwritten));
    assert!(sum(device, 10, false, unfilled).is_err());
}

#[test]
fn a_sum_over_padding_is_refused_whatever_the_padding_holds() {
    let device = &n150();
    for poison in [false, true] {
        device.set_poison_padding(poison);
        assert_eq!(sum(device, 10, true, |launch| judge(device, launch.check_padding(true)).unwrap()), Ok(10.0));
        let unmasked = |launch: Launch<'_>| assert_report("padding", &refused(device, launch, Code::PaddingDependence));
        assert!(sum(device, 32, true, unmasked).is_err());
    }
}
