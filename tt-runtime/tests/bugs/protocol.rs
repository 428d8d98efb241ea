//! Windows that are misused, and buffers with the wrong owners.

use tt_runtime::{Code, Core};

use crate::judge::{judge, n150, numbers};
use crate::mistake::source;

/// Doubles `rows` groups of `tiles` tiles into `held`, and sums each group. The reader fills one page ahead.
#[tt_kernel::program(buffers(a = 3, held = tiles, c = 1))]
#[requires(rows > 0)]
mod group_sums {
    use tt_kernel::prelude::*;

    #[reader]
    fn read(noc: Noc0, x: Input<Bf16>, rows: u32, tiles: u32, mut a: Producer<Bf16>) {
        let mut ahead = a.reserve(1);
        noc.read(x.page(0), &mut ahead[0]);
        for page in 1..rows * tiles {
            noc.read_barrier();
            ahead.grow_to(2);
            noc.read(x.page(page), &mut ahead[1]);
            ahead.push_first(1);
        }
        noc.read_barrier();
        ahead.push();
    }

    #[compute]
    fn sum(
        mut regs: DstRegs,
        rows: u32,
        tiles: u32,
        mut a: Consumer<Bf16>,
        mut held: Local<Bf16>,
        mut c: Producer<Bf16>,
    ) {
        for _ in 0..rows {
            for _ in 0..tiles {
                let (tile, mut doubled) = (a.wait(1), held.reserve(1));
                let dst = regs.acquire();
                dst[0].add(&tile[0], &tile[0]);
                let dst = dst.commit();
                dst[0].pack(&mut doubled[0]);
                dst.release();
                tile.pop();
                doubled.push();
            }
            let (mut group, mut out) = (held.wait(1), c.reserve(1));
            let dst = regs.acquire();
            for i in 0..tiles {
                group.grow_to(i + 1);
                dst[0].add_tile(&group[i]);
            }
            let dst = dst.commit();
            dst[0].pack(&mut out[0]);
            dst.release();
            group.pop();
            out.push();
        }
    }

    #[writer]
    fn write(noc: Noc1, z: Output<Bf16>, rows: u32, mut c: Consumer<Bf16>) {
        for row in 0..rows {
            let sum = c.wait(1);
            noc.write(&sum[0], z.page(row));
            noc.write_barrier();
            sum.pop();
        }
    }
}

#[track_caller]
fn assert_sums(rows: usize, tiles: usize) {
    let (device, values) = (n150(), numbers(rows * tiles * 1024).iter().map(|value| value % 8.0).collect::<Vec<_>>());
    let x = &device.upload(&values, [rows * tiles * 32, 32]).unwrap();
    let z = &mut device.alloc([rows * 32, 32]).unwrap();
    judge(&device, group_sums::Args { x, z, rows: rows as u32, tiles: tiles as u32 }.on(Core::new(0, 0))).unwrap();
    let sum = |at: usize| (0..tiles).map(|tile| 2.0 * values[(at / 1024 * tiles + tile) * 1024 + at % 1024]).sum();
    assert_eq!(device.download(z).unwrap(), (0..rows * 1024).map(sum).collect::<Vec<f32>>());
}

#[test]
fn k03_a_buffer_that_is_filled_and_never_drained() {
    assert_sums(3, 1);
    source!(group_sums).edit("group.pop();", "").fails_flow(Code::LeftOpen);
    source!(group_sums).edit("tile.pop();", "if rows > 4 { tile.pop(); }").fails_flow(Code::LeftOpen);
    let with_mask = source!(group_sums).edit("c = 1", "c = 1, m = 2");
    let filled = with_mask.edit("out.push();", "out.push(); for _ in 0..3 { m.reserve(1).push(); }");
    filled.edit("mut regs: DstRegs,", "mut regs: DstRegs, mut m: Local<Bf16>,").fails_program(Code::NeverFreed);
    filled.edit("mut regs: DstRegs,", "mut regs: DstRegs, mut m: Producer<Bf16>,").fails_program(Code::MissingEnd);
}

#[test]
fn k05_an_intermediate_buffer_of_fixed_depth() {
    assert_sums(1, 6);
    let one_group = source!(group_sums).edit("mod group_sums", "#[requires(rows == 1)] mod group_sums");
    for fixed in ["held = 4", "held = 64", "held = tiles.min(16)", "held = rows"] {
        one_group.edit("held = tiles", fixed).fails_program(Code::NeverFreed);
    }
}

#[test]
fn k07_a_second_wait_taken_to_add_to_the_first() {
    assert_sums(1, 4);
    source!(group_sums)
        .edit("group.grow_to(i + 1);", "let more = held.wait(1); more.pop();")
        .fails_types(Code::AlreadyOpen);
    let no_more = source!(group_sums).edit("group.grow_to(i + 1);", "group.grow_to(1);");
    no_more.edit("for i in 0..tiles", "for i in 0..2").fails_flow(Code::OutOfBounds);
}

#[test]
fn k08_filling_past_what_is_reserved() {
    assert_sums(2, 4);
    source!(group_sums).edit("ahead.grow_to(2);", "a.reserve(1).push();").fails_types(Code::AlreadyOpen);
    source!(group_sums).edit("&mut ahead[0]", "&mut ahead[1]").fails_flow(Code::OutOfBounds);
    source!(group_sums).edit("ahead.grow_to(2);", "").fails_flow(Code::OutOfBounds);
}

#[test]
fn k09_a_kernels_own_buffer_used_without_the_protocol() {
    source!(group_sums).edit("&mut doubled[0]", "&mut held[0]").fails_types("E0608");
    source!(group_sums).edit("add(&tile[0], &tile[0])", "copy(&doubled[0])").fails_types(Code::WrongEnd);
    source!(group_sums).edit("mut held: Local<Bf16>", "mut held: Scratch<Bf16>").fails_types(Code::WrongRole);
}

#[test]
fn k10_two_kernels_at_one_end_of_a_buffer() {
    source!(group_sums).edit("tile.pop();", "tile.pop(); a.reserve(1).push();").fails_types(Code::WrongEnd);
    source!(group_sums).edit("mut a: Consumer<Bf16>", "mut a: Local<Bf16>").fails_program(Code::SharedEnd);
    source!(group_sums).edit("noc: Noc1,", "noc: Noc1, a: Consumer<Bf16>,").fails_program(Code::SharedEnd);
}
