//! Counts that differ between two kernels, and buffers of the wrong depth.

use tt_runtime::{Code, Core};

use crate::judge::{judge, n150, numbers};
use crate::mistake::source;

/// Multiplies tiles by the last scaler, a block at a time. A ragged width has a second scaler.
#[tt_kernel::program(buffers(a = 2 * block, scaler = 2, c = 2 * block))]
mod scale {
    use tt_kernel::prelude::*;

    #[reader]
    fn read(
        noc: Noc0,
        x: Input<Bf16>,
        tiles: u32,
        block: u32,
        columns: u32,
        mut a: Producer<Bf16>,
        mut scaler: Producer<Bf16>,
    ) {
        let mut scalers = scaler.reserve(1 + u32::from(!columns.is_multiple_of(32)));
        noc.fill(&mut scalers, 2.0);
        scalers.push();
        for round in 0..tiles.div_ceil(block) {
            let mut window = a.reserve(block.min(tiles - round * block));
            for i in 0..window.len() {
                noc.read(x.page(round * block + i), &mut window[i]);
            }
            noc.read_barrier();
            window.push();
        }
    }

    #[compute]
    fn multiply(
        mut regs: DstRegs,
        tiles: u32,
        block: u32,
        columns: u32,
        mut a: Consumer<Bf16>,
        mut scaler: Consumer<Bf16>,
        mut c: Producer<Bf16>,
    ) {
        let scalers = scaler.wait(if columns.is_multiple_of(32) { 1 } else { 2 });
        for done in (0..tiles).step_by(block as usize) {
            let count = (tiles - done).min(block);
            let (window, mut out) = (a.wait(count), c.reserve(count));
            for i in 0..count {
                let dst = regs.acquire();
                dst[0].mul(&window[i], &scalers[scalers.len() - 1]);
                let dst = dst.commit();
                dst[0].pack(&mut out[i]);
                dst.release();
            }
            window.pop();
            out.push();
        }
        scalers.pop();
    }

    #[writer]
    fn write(noc: Noc1, z: Output<Bf16>, tiles: u32, mut c: Consumer<Bf16>) {
        for page in 0..tiles {
            let tile = c.wait(1);
            noc.write(&tile[0], z.page(page));
            noc.write_barrier();
            tile.pop();
        }
    }
}

#[track_caller]
fn assert_scales(columns: u32, block: u32) {
    let (device, values, shape) = (n150(), numbers(32 * columns as usize), [32, columns as usize]);
    let (x, z) = (&device.upload(&values, shape).unwrap(), &mut device.alloc(shape).unwrap());
    judge(&device, scale::Args { x, z, tiles: x.pages(), block, columns }.on(Core::new(0, 0))).unwrap();
    assert_eq!(device.download(z).unwrap(), values.iter().map(|value| 2.0 * value).collect::<Vec<_>>());
}

#[test]
fn k01_a_branch_on_one_side_only() {
    assert_scales(40, 1);
    assert_scales(64, 1);
    source!(scale).edit("1 + u32::from(!columns.is_multiple_of(32))", "1").fails_program(Code::Starved);
    source!(scale).edit("{ 1 } else { 2 }", "{ 1 } else { 1 }").fails_program(Code::Unconsumed);
    source!(scale).edit("!columns.is_multiple_of(32)", "!columns.is_multiple_of(16)").fails_program(Code::Starved);
}

#[test]
fn k02_a_short_last_block_taken_as_a_whole_one() {
    assert_scales(320, 4);
    source!(scale).edit("(tiles - done).min(block)", "block").fails_program(Code::Starved);
    source!(scale).edit("block.min(tiles - round * block)", "block").fails_program(Code::Unconsumed);
    source!(scale).edit("tiles.div_ceil(block)", "tiles / block").fails_program(Code::Starved);
    source!(scale).edit("for page in 0..tiles", "for page in 0..=tiles").fails_program(Code::Starved);
}

#[test]
fn k04_a_batch_larger_than_its_buffer() {
    assert_scales(448, 7);
    let shallow = source!(scale).edit("a = 2 * block", "a = 4");
    // A block of 3 fits, and crosses the end instead.
    shallow.edit("mod scale", "#[requires(block != 3)] mod scale").fails_program(Code::WindowTooLarge);
    shallow.edit("block.min(tiles - round * block)", "7").fails_flow(Code::WindowTooLarge);
    source!(scale).edit("c = 2 * block", "c = block.div_ceil(2)").fails_program(Code::WindowTooLarge);
}

#[test]
fn k06_a_depth_that_is_no_whole_number_of_blocks() {
    assert_scales(288, 3);
    let small_blocks = source!(scale).edit("mod scale", "#[requires(block <= 4)] mod scale");
    small_blocks.edit("a = 2 * block", "a = 8").fails_program(Code::CrossesEnd);
    small_blocks.edit("a = 2 * block", "a = 80").fails_program(Code::CrossesEnd);
    let larger_blocks = source!(scale).edit("mod scale", "#[requires(block <= 8)] mod scale");
    larger_blocks.edit("a = 2 * block", "a = 120").fails_program(Code::CrossesEnd);
    source!(scale).edit("c = 2 * block", "c = 2 * block + 1").fails_program(Code::CrossesEnd);
}

#[test]
fn k25_buffers_that_do_not_fit_in_l1() {
    let fixed = source!(scale).edit("a = 2 * block", "a = 360").edit("c = 2 * block", "c = 360");
    fixed.edit("scaler = 2", "scaler = 40").fails_program(Code::L1Budget);

    // Sizes that come from an argument are known at launch. This block leaves no room for the scaler.
    let device = n150();
    let block = device.l1_for_buffers().len() as u32 / 2048 / 4;
    let (x, z) = (&device.upload(&numbers(1024), [32, 32]).unwrap(), &mut device.alloc([32, 32]).unwrap());
    let mut run = |block| device.run(scale::Args { x, z, tiles: 1, block, columns: 32 }.on(Core::new(0, 0)));
    assert_eq!(run(block + 1).unwrap_err().code(), Code::L1Budget);
    run(block - 1).unwrap();
}
