//! A case as a launch. The kernels stand alone, and their formats are `Any`: those of the case's tensors.

use tt_examples::{Options, Result};
use tt_kernel::prelude::*;
use tt_kernel::{BufferDef, Launch};
use tt_runtime::{Device, Placement, Tensor};

use crate::conformance::case::{Case, INPUT_TILES, Input as InputFile, Packing, Work};
use crate::conformance::dispatch::{Encoded, run_step};

/// The most steps in a case.
pub const MAX_STEPS: usize = 16;

const CORE: Core = Core::new(0, 0);
/// Tilize and untilize take their four tiles side by side.
const WIDTH: u32 = 32 * INPUT_TILES;

#[device]
fn load_all<P: Page>(noc: Noc0, tensor: Input<P>, buffer: &mut Producer<P>) {
    let mut pages = buffer.reserve(tensor.pages());
    for page in 0..tensor.pages() {
        noc.read(tensor.page(page), &mut pages[page]);
    }
    noc.read_barrier();
    pages.push();
}

#[reader]
fn load_one<A: Page>(noc: Noc0, x: Input<A>, mut a: Producer<A>) {
    load_all(noc, x, &mut a);
}

#[reader]
fn load_two<A: Page, B: Page>(noc: Noc0, x: Input<A>, y: Input<B>, mut a: Producer<A>, mut b: Producer<B>) {
    load_all(noc, x, &mut a);
    load_all(noc, y, &mut b);
}

#[writer]
fn store<C: Page>(noc: Noc1, z: Output<C>, mut c: Consumer<C>) {
    let pages = c.wait(z.pages());
    for page in 0..z.pages() {
        noc.write(&pages[page], z.page(page));
    }
    noc.write_barrier();
    pages.pop();
}

#[compute]
fn run_steps<A: Format, B: Format, C: Format, W: Accumulator>(
    mut regs: DstRegs<W>,
    steps: [Encoded; MAX_STEPS],
    count: usize,
    relu: bool,
    add_to_slot_1: bool,
    accumulate_in_l1: bool,
    mut a: Consumer<A>,
    mut b: Consumer<B>,
    mut c: Producer<C>,
) {
    let tiles = c.depth();
    let ta = a.wait(INPUT_TILES);
    let tb = b.wait(INPUT_TILES);
    let mut tc = c.reserve(tiles);
    for tile in 0..tiles {
        // The fifth tile is the sum of the first two: in two packs, or in one.
        let (packs, terms) = match tile {
            0..INPUT_TILES => (1, 1),
            _ if accumulate_in_l1 => (2, 1),
            _ => (1, 2),
        };
        for pack in 0..packs {
            let dst = regs.acquire();
            for term in 0..terms {
                for step in 0..count {
                    run_step(&dst, steps[step], &ta, &tb, tile + pack + term);
                }
            }
            let dst = dst.commit();
            if add_to_slot_1 {
                dst[1].pack(&mut tc[tile]);
            }
            if add_to_slot_1 || pack > 0 {
                dst[0].pack_add(&mut tc[tile]);
            } else if relu {
                dst[0].pack_relu(&mut tc[tile]);
            } else {
                dst[0].pack(&mut tc[tile]);
            }
            dst.release();
        }
    }
    ta.pop();
    tb.pop();
    tc.push();
}

#[compute]
fn multiply_blocks<A: Format, B: Format, C: Format, W: Accumulator>(
    mut regs: DstRegs<W>,
    transposed: bool,
    mut a: Consumer<A>,
    mut b: Consumer<B>,
    mut c: Producer<C>,
) {
    let ta = a.wait(4);
    let tb = b.wait(4);
    let mut tc = c.reserve(4);
    let shape = MatmulBlock { rows: 2, inner: 2, columns: 2, b_stride: 2 };
    let dst = regs.acquire();
    if transposed {
        dst.matmul_block_transposed(&ta, &tb, shape);
    } else {
        dst.matmul_block(&ta, &tb, shape);
    }
    let dst = dst.commit();
    for tile in 0..4 {
        dst[tile].pack(&mut tc[tile]);
    }
    dst.release();
    ta.pop();
    tb.pop();
    tc.push();
}

#[compute]
fn tilize<A: Plain, C: Format, W: Accumulator>(mut regs: DstRegs<W>, mut a: Consumer<Row<A>>, mut c: Producer<C>) {
    let rows = a.wait(32);
    let mut tiles = c.reserve(INPUT_TILES);
    regs.tilize(&rows, &mut tiles);
    rows.pop();
    tiles.push();
}

#[compute]
fn untilize<A: Format, C: Plain, W: Accumulator>(mut regs: DstRegs<W>, mut a: Consumer<A>, mut c: Producer<Row<C>>) {
    let tiles = a.wait(INPUT_TILES);
    let mut rows = c.reserve(32);
    regs.untilize(&tiles, &mut rows);
    tiles.pop();
    rows.push();
}

/// The bytes that the case's kernel computes.
pub fn run(device: &Device, case: &Case, shown: Option<&Options>) -> Result<Vec<u8>> {
    if case.wide_dst { run_with::<Acc32>(device, case, shown) } else { run_with::<Acc16>(device, case, shown) }
}

fn run_with<W: Accumulator>(device: &Device, case: &Case, shown: Option<&Options>) -> Result<Vec<u8>> {
    let tiles = |name, count| BufferDef::<Any>::tiles(name, count);
    let a = &tiles("a", INPUT_TILES);
    let b = &tiles("b", INPUT_TILES);
    let c = &tiles("c", case.tiles);
    let rows = &BufferDef::<Row<Any>>::rows("rows", 32, WIDTH);
    let compute = match case.work {
        Work::Tilize => {
            let x = &upload(device, &case.a)?;
            let reader = load_one { x, a: rows }.on(CORE);
            let compute = tilize { a: rows, c }.on::<W>(CORE);
            return finish(device, case, shown, reader, compute, c);
        }
        Work::Untilize => {
            let x = &upload(device, &case.a)?;
            let reader = load_one { x, a }.on(CORE);
            let compute = untilize { a, c: rows }.on::<W>(CORE);
            return finish(device, case, shown, reader, compute, rows);
        }
        Work::MatmulBlock { transposed } => multiply_blocks { transposed, a, b, c }.on::<W>(CORE),
        Work::Steps { steps: ref listed, packing, accumulate_in_l1 } => {
            let mut steps = [Encoded::default(); MAX_STEPS];
            for (encoded, step) in steps.iter_mut().zip(listed) {
                *encoded = (step.op as u32, step.slot, step.operands, step.scalar);
            }
            let relu = packing == Packing::Relu;
            let add_to_slot_1 = packing == Packing::Add;
            run_steps { steps, count: listed.len(), relu, add_to_slot_1, accumulate_in_l1, a, b, c }.on::<W>(CORE)
        }
    };
    let x = &upload(device, &case.a)?;
    let y = &upload(device, &case.b)?;
    finish(device, case, shown, load_two { x, y, a, b }.on(CORE), compute, c)
}

fn upload<P: Page>(device: &Device, input: &InputFile) -> Result<Tensor<P>> {
    Ok(device.upload_bytes(input.format, &input.bytes, [32, WIDTH as usize], Placement::Dram)?)
}

fn finish<P: Page>(
    device: &Device,
    case: &Case,
    shown: Option<&Options>,
    reader: Launch<'_>,
    compute: Launch<'_>,
    c: &BufferDef<P>,
) -> Result<Vec<u8>> {
    let z = &device.alloc_as::<P>(case.out, [32, 32 * case.tiles as usize], Placement::Dram)?;
    let launch = reader.with(compute).with(store { z, c }.on(CORE));
    let launch = launch.fidelity(case.fidelity).bfp8_precise(case.bfp8_precise).allow_dst_fault(true);
    match shown {
        Some(options) => options.run(device, launch)?,
        None => device.run(launch)?,
    };
    Ok(device.download_bytes(z)?)
}
