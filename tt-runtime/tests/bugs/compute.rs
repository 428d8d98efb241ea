//! DST, formats, set-up and padding.

use tt_runtime::{Code, Core, Device, Launch, Result};

use crate::judge::{judge, n150, numbers, refused};
use crate::mistake::source;

/// `z = 0.5 - (x + y)` on eight tiles of three formats, in batches. The last step is on the vector unit.
#[tt_kernel::program(buffers(a = 8, b = 8, minus_one = 1, c = 8))]
#[requires(8 % batch == 0)]
mod mixed {
    use tt_kernel::prelude::*;

    #[reader]
    fn read(
        noc: Noc0,
        x: Input<F32>,
        y: Input<Bfp8>,
        mut a: Producer<F32>,
        mut b: Producer<Bfp8>,
        mut minus_one: Producer<Bf16>,
    ) {
        let (mut left, mut right, mut scalar) = (a.reserve(8), b.reserve(8), minus_one.reserve(1));
        for i in 0..8 {
            noc.read(x.page(i), &mut left[i]);
            noc.read(y.page(i), &mut right[i]);
        }
        noc.fill(&mut scalar[0], -1.0);
        noc.read_barrier();
        left.push();
        right.push();
        scalar.push();
    }

    #[compute]
    fn combine(
        mut regs: DstRegs<Acc32>,
        batch: u32,
        mut a: Consumer<F32>,
        mut b: Consumer<Bfp8>,
        mut minus_one: Consumer<Bf16>,
        mut c: Producer<F32>,
    ) {
        let (left, right, scalar, mut out) = (a.wait(8), b.wait(8), minus_one.wait(1), c.reserve(8));
        for first in (0..8).step_by(batch as usize) {
            let dst = regs.acquire();
            for slot in 0..batch {
                dst[slot].add(&left[first + slot], &right[first + slot]);
                dst[slot].mul_tile(&scalar[0]);
                dst[slot].add_scalar(0.5);
            }
            let dst = dst.commit();
            for slot in 0..batch {
                dst[slot].pack(&mut out[first + slot]);
            }
            dst.release();
        }
        left.pop();
        right.pop();
        scalar.pop();
        out.push();
    }

    #[writer]
    fn write(noc: Noc1, z: Output<F32>, mut c: Consumer<F32>) {
        let tiles = c.wait(8);
        for i in 0..8 {
            noc.write(&tiles[i], z.page(i));
        }
        noc.write_barrier();
        tiles.pop();
    }
}

fn combine(batch: u32) -> Result<()> {
    let (device, values, shape) = (n150(), numbers(8192), [256, 32]);
    let (x, y, z) = (&device.upload(&values, shape)?, &device.upload(&[2.0; 8192], shape)?, &mut device.alloc(shape)?);
    judge(&device, mixed::Args { x, y, z, batch }.on(Core::new(0, 0)))?;
    assert_eq!(device.download(z)?, values.iter().map(|value| 0.5 - (value + 2.0)).collect::<Vec<_>>());
    Ok(())
}

#[test]
fn k11_a_buffer_filled_in_another_format() {
    let packed = source!(mixed).edit("minus_one: Producer<Bf16>", "minus_one: Producer<Bfp8>");
    packed.edit("minus_one: Consumer<Bf16>", "minus_one: Consumer<Bfp8>").fails_types(Code::FormatMismatch);
    source!(mixed).edit("minus_one: Consumer<Bf16>", "minus_one: Consumer<F32>").fails_types(Code::FormatMismatch);
    source!(mixed).edit("y: Input<Bfp8>", "y: Input<Bf16>").fails_types(Code::FormatMismatch);
    let past_the_page = "for i in 0..2048 { noc.store(&mut scalar[0], i, -1.0); }";
    source!(mixed).edit("noc.fill(&mut scalar[0], -1.0);", past_the_page).fails_flow(Code::OutOfBounds);
}

#[test]
fn k28_a_batch_larger_than_a_32_bit_dst() {
    combine(4).unwrap();
    source!(mixed)
        .edit("let dst = regs.acquire();", "let (dst, batch) = (regs.acquire(), 8);")
        .fails_flow(Code::DstOverflow);
    source!(mixed).edit("dst[slot].pack", "dst[4].pack").fails_flow(Code::DstOverflow);
    assert_eq!(combine(8).unwrap_err().code(), Code::DstOverflow);
}

#[test]
fn k29_a_pack_before_the_math_is_done() {
    source!(mixed).edit("dst[slot].add_scalar(0.5);", "dst[slot].pack(&mut out[0]);").fails_types(Code::DstOrder);
    source!(mixed).edit("dst.release();", "dst[0].exp(); dst.release();").fails_types(Code::DstOrder);
    source!(mixed).edit("dst.release();", "dst.release(); dst[0].pack(&mut out[0]);").fails_types(Code::UseAfterClose);
    source!(mixed).edit("dst.release();", "").fails_flow(Code::LeftOpen);
}

#[test]
fn k30_an_operand_in_a_new_format_with_no_reconfiguration() {
    combine(1).unwrap();
}

/// The sum of each row of `f(x)`, over its first `columns`. `f` doubles or is `exp`.
#[tt_kernel::program(buffers(tiles = 3, terms = 1, c = 1))]
mod row_sums {
    use tt_kernel::prelude::*;

    #[reader]
    fn read(noc: Noc0, x: Input<Bf16>, mut tiles: Producer<Bf16>, columns: u32, weights: u32) {
        let mut window = tiles.reserve(3);
        noc.read(x.page(0), &mut window[0]);
        noc.read_barrier();
        fill_mask(noc, &mut window[1], (32, columns), 1.0, 0.0);
        noc.fill(&mut window[2][..weights], 1.0);
        window.push();
    }

    #[compute]
    fn sum(mut regs: DstRegs, mut tiles: Consumer<Bf16>, mut terms: Local<Bf16>, mut c: Producer<Bf16>, exp: bool) {
        let (window, mut term, dst) = (tiles.wait(3), terms.reserve(1), regs.acquire());
        dst[0].copy(&window[0]);
        if exp {
            dst[0].exp();
        } else {
            dst[0].add_tile(&window[0]);
        }
        dst[1].copy(&window[1]);
        dst[0].mask(&dst[1]);
        let dst = dst.commit();
        dst[0].pack(&mut term[0]);
        dst.release();
        term.push();

        let (term, mut out, dst) = (terms.wait(1), c.reserve(1), regs.acquire());
        dst[0].reduce_sum_row(&term[0], &window[2]);
        let dst = dst.commit();
        dst[0].pack(&mut out[0]);
        dst.release();
        term.pop();
        window.pop();
        out.push();
    }

    #[writer]
    fn write(noc: Noc1, z: Output<Bf16>, mut c: Consumer<Bf16>) {
        let tile = c.wait(1);
        noc.write(&tile[0], z.page(0));
        noc.write_barrier();
        tile.pop();
    }
}

fn sum_row(
    row: &[f32],
    [columns, weights]: [u32; 2],
    exp: bool,
    run: fn(&Device, Launch<'_>) -> Result<()>,
) -> Result<f32> {
    let device = n150();
    let (x, z) = (&device.upload(row, [1, row.len()])?, &mut device.alloc([1, 1])?);
    run(&device, row_sums::Args { x, z, columns, weights, exp }.on(Core::new(0, 0)))?;
    Ok(device.download(z)?[0])
}

fn checked(device: &Device, launch: Launch<'_>) -> Result<()> {
    judge(device, launch)
}

#[test]
fn k31_math_with_no_start_up_call() {
    assert_eq!(sum_row(&[1.0; 32], [32, 1024], false, checked), Ok(64.0));
}

#[test]
fn k32_a_change_of_operation_with_no_new_init() {
    assert_eq!(sum_row(&[1.0, 3.0], [2, 1024], false, checked), Ok(8.0));
}

#[test]
fn k33_a_reduction_over_padding() {
    assert_eq!(sum_row(&[0.0; 10], [10, 1024], true, checked), Ok(10.0));
    for exp in [false, true] {
        assert_eq!(sum_row(&[0.0; 10], [32, 1024], exp, checked).unwrap_err().code(), Code::PaddingDependence);
    }
}

#[test]
fn k34_a_tile_that_is_only_partly_written() {
    for weights in [0, 3] {
        let unwritten = |device: &Device, launch: Launch<'_>| Err(refused(device, launch, Code::Unwritten));
        assert!(sum_row(&[1.0; 4], [4, weights], false, unwritten).is_err());
    }
}
