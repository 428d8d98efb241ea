//! Tiles of 16, 8 and 1 rows. `xtask` holds their arithmetic to what ttsim gave.

use tt_kernel::prelude::*;
use tt_kernel::{BufferDef, Tile};
use tt_runtime::{Code, DataFormat, Placement, Report, Result, Tensor};

use crate::common::{CORE, counting, load, n150, store};

fn round_trip<T: Tile<Format = F32>>(rows: u32) {
    let device = n150();
    let values = counting(2 * 20 * 40);
    let x: Tensor<T> = device.upload(&values, [2, 20, 40]).unwrap();
    assert_eq!([x.page_rows(), x.page_columns()], [2 * 20u32.div_ceil(rows), 2]);
    let bytes = device.download_bytes(&x).unwrap();
    let stored = |index: u32| f32::from_le_bytes(bytes[4 * index as usize..][..4].try_into().unwrap());
    // The second face starts with column 16, and the second tile with column 32.
    assert_eq!([stored(16 * rows), stored(32 * rows)], [17.0, 33.0]);

    let z: &Tensor<T> = &device.alloc([2, 20, 40]).unwrap();
    let buffer = &BufferDef::tiles("a", 2);
    device.run(load { x: &x, a: buffer }.on(CORE).with(store { z, c: buffer }.on(CORE))).unwrap();
    assert_eq!(device.download(z).unwrap(), values);
}

#[test]
fn tensors_are_padded_to_short_tiles_and_move_through_buffers() {
    round_trip::<Tile16<F32>>(16);
    round_trip::<Tile8<F32>>(8);
    round_trip::<Tile1<F32>>(1);
}

#[test]
fn a_tensor_knows_the_height_of_its_tiles() {
    let device = n150();
    let x = device.alloc::<Tile8<Bf16>>([8, 32]).unwrap();
    let error = x.into_type::<Bf16>().unwrap_err().to_string();
    assert!(error.contains("a `Tensor<Bf16>` cannot hold bf16 8x32 tiles"), "{error}");
    let error = device.alloc_as::<Tile16<Any>>(DataFormat::Bfp8, [16, 32], Placement::Dram).unwrap_err().to_string();
    assert!(error.contains("cannot have short tiles"), "{error}");
}

#[device]
#[derive(Clone, Copy)]
enum Step {
    Add,
    AddOther,
    Transpose,
    SumColumns,
    SumOtherColumns,
    MultiplyOther,
}

#[compute]
fn work<A: Tile, B: Tile, C: Tile>(
    mut regs: DstRegs,
    step: Step,
    count: u32,
    mut a: Consumer<A>,
    mut other: Local<B>,
    mut c: Producer<C>,
) {
    let mut page = other.reserve(2);
    let dst = regs.acquire().commit();
    dst[0].pack(&mut page[0]);
    dst[0].pack(&mut page[1]);
    dst.release();
    page.push();
    let zeros = other.wait(2);
    for _ in 0..count {
        let (x, mut result) = (a.wait(1), c.reserve(1));
        let dst = regs.acquire();
        match step {
            Step::Add => dst[0].add(&x[0], &x[0]),
            Step::AddOther => dst[0].add(&x[0], &zeros[0]),
            Step::Transpose => dst[0].transpose(&x[0]),
            Step::SumColumns => dst[0].reduce_sum_col(&x[0], &x[0]),
            Step::SumOtherColumns => dst[0].reduce_sum_col(&zeros[0], &zeros[0]),
            Step::MultiplyOther => dst[0].matmul(&x[0], &zeros[0]),
        }
        let dst = dst.commit();
        dst[0].pack(&mut result[0]);
        dst.release();
        x.pop();
        result.push();
    }
    zeros.pop();
}

/// Takes 16 tiles of `A` to as many of `C`, with the given rows of data in each.
fn run<A, B, C>(step: Step, [rows_in, rows_out]: [usize; 2]) -> Result<(Report, Vec<f32>)>
where
    A: Tile<Format = Bf16>,
    B: Tile,
    C: Tile<Format = Bf16>,
{
    let device = n150();
    let x: &Tensor<A> = &device.upload(&vec![1.5; 16 * rows_in * 32], [16, rows_in, 32])?;
    let z: &Tensor<C> = &device.alloc([16, rows_out, 32])?;
    let (a, c) = (&BufferDef::tiles("a", 2), &BufferDef::tiles("c", 2));
    let other = &BufferDef::<B>::tiles("other", 2);
    let compute = work { step, count: 16, a, other, c }.on(CORE);
    let report = device.run(load { x, a }.on(CORE).with(compute).with(store { z, c }.on(CORE)))?;
    Ok((report, device.download(z)?))
}

#[track_caller]
fn assert_fails<T>(result: Result<T>, code: Code, words: &str) {
    let error = result.err().expect("the launch is wrong").to_string();
    assert!(error.contains(&format!("[{code}]")) && error.contains(words), "{error}");
}

type Half = Tile16<Bf16>;
type Quarter = Tile8<Bf16>;

#[test]
fn short_tiles_take_less_time() {
    let (full, _) = run::<Bf16, Bf16, Bf16>(Step::Add, [8, 8]).unwrap();
    let (half, _) = run::<Half, Bf16, Half>(Step::Add, [8, 8]).unwrap();
    let (quarter, sums) = run::<Quarter, Bf16, Quarter>(Step::Add, [8, 8]).unwrap();
    assert_eq!(sums, [3.0; 16 * 8 * 32]);
    assert!(quarter.cycles() < half.cycles() && half.cycles() < full.cycles());
}

#[test]
fn rows_below_a_short_tile_and_its_padding_are_garbage() {
    run::<Quarter, Bf16, Bf16>(Step::Add, [8, 8]).unwrap();
    assert_fails(run::<Quarter, Bf16, Half>(Step::Add, [8, 9]), Code::Unwritten, "below a short tile");
    run::<Quarter, Bf16, Quarter>(Step::Add, [5, 5]).unwrap();
    assert_fails(run::<Quarter, Bf16, Quarter>(Step::Add, [5, 6]), Code::PaddingDependence, "padding of `x`");
}

#[compute]
fn square(mut regs: DstRegs, mut a: Consumer<Half>, mut b: Local<Bf16>) {
    b.reserve(2).push();
    let (left, right) = (a.wait(2), b.wait(2));
    let dst = regs.acquire();
    dst.matmul_block(&left, &right, MatmulBlock { rows: 2, inner: 1, columns: 2, b_stride: 2 });
    dst.commit().release();
    left.pop();
    right.pop();
}

#[test]
fn a_block_of_short_tiles_is_one_row_or_one_column() {
    let device = n150();
    let x: &Tensor<Half> = &device.upload(&[1.0; 1024], [32, 32]).unwrap();
    let (a, b) = (&BufferDef::tiles("a", 2), &BufferDef::tiles("b", 2));
    let result = device.run(load { x, a }.on(CORE).with(square { a, b }.on(CORE)));
    assert_fails(result, Code::UnsupportedMath, "2 rows of 2 results");
}

#[test]
fn what_the_chip_cannot_do_with_short_tiles_is_refused() {
    let refused = |result, words| assert_fails(result, Code::UnsupportedMath, words);
    refused(run::<Half, Bf16, Half>(Step::AddOther, [16; 2]), "`add` cannot read tiles of 16 and 32 rows");
    refused(run::<Half, Bf16, Half>(Step::Transpose, [16; 2]), "`transpose` cannot read a short tile");
    refused(run::<Half, Bf16, Half>(Step::SumColumns, [16; 2]), "`reduce_sum_col` cannot read a short tile");
    refused(run::<Half, Bf16, Half>(Step::SumOtherColumns, [16; 2]), "only a reduction of rows");
    refused(run::<Half, Half, Half>(Step::MultiplyOther, [16; 2]), "only the left tile");
    refused(run::<Half, Tile16<U16>, Half>(Step::Add, [16; 2]), "short tiles of u16");
}

#[reader]
fn pad<T: Tile<Format = F32>>(noc: Noc0, x: Input<T>, y: Output<T>, mut tile: Scratch<T>) {
    noc.read(x.page(0), &mut tile[0]);
    noc.read_barrier();
    fill_short_padding(noc, &mut tile[0], (x.shape().1, x.shape().2), -1.0);
    noc.write(&tile[0], y.page(0));
    noc.write_barrier();
}

fn check_padding<T: Tile<Format = F32>>(height: usize, [rows, columns]: [usize; 2]) {
    let device = n150();
    let x: &Tensor<T> = &device.upload(&vec![1.0; rows * columns], [rows, columns]).unwrap();
    let y: &Tensor<T> = &device.alloc([height, 32]).unwrap();
    device.run(pad { x, y, tile: &BufferDef::tiles("tile", 1) }.on(CORE)).unwrap();
    let expected = (0..32 * height).map(|at| if at / 32 < rows && at % 32 < columns { 1.0 } else { -1.0 });
    assert_eq!(device.download(y).unwrap(), expected.collect::<Vec<_>>());
}

#[test]
fn the_padding_of_a_short_tile_can_be_overwritten() {
    check_padding::<Tile16<F32>>(16, [9, 32]);
    check_padding::<Tile8<F32>>(8, [5, 20]);
    check_padding::<Tile1<F32>>(1, [1, 3]);
}
