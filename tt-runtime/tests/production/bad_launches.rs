//! A launch that cannot run says why, with the numbers, and leaves the device usable.

use tt_kernel::prelude::*;
use tt_kernel::{BufferDef, DataFormat, Launch, PerCore, split};
use tt_runtime::{Code, Device, Placement, Sharding};

use crate::common::*;

#[tt_kernel::program(buffers(tiles = depth), args(depth: u32))]
#[requires(x.pages() == z.pages())]
mod copy {
    use tt_kernel::prelude::*;

    #[reader]
    #[requires(work.len() <= 100)]
    fn read<F: Format>(noc: Noc0, x: Input<F>, work: Span, mut tiles: Producer<F>) {
        for page in work {
            let mut tile = tiles.reserve(1);
            noc.read(x.page(page), &mut tile[0]);
            noc.read_barrier();
            tile.push();
        }
    }

    #[writer]
    fn write<F: Format>(noc: Noc1, z: Output<F>, work: Span, mut tiles: Consumer<F>) {
        for page in work {
            let tile = tiles.wait(1);
            noc.write(&tile[0], z.page(page));
            noc.write_barrier();
            tile.pop();
        }
    }
}

#[track_caller]
fn refused(device: &Device, launch: Launch<'_>, code: Code, causes: &[&str]) {
    let error = device.run(launch).unwrap_err();
    assert_eq!(error.code(), code, "{error}");
    assert!(causes.iter().all(|cause| error.to_string().contains(cause)), "{error}\nshould mention {causes:?}");

    let (x, mut z) = (tiles(device, &counting(2)), blank(device, 2));
    device.run(copy::Args { x: &x, z: &mut z, work: split(2), depth: 1 }.on(CORE)).unwrap();
    assert_eq!(values(&z), counting(2));
}

/// Refuses a copy of three tiles.
#[track_caller]
fn copy_is_refused(
    device: &Device,
    (cores, work, depth): (Cores, PerCore<'_, Span>, u32),
    code: Code,
    causes: &[&str],
) {
    let (x, mut z) = (tiles(device, &counting(3)), blank(device, 3));
    refused(device, copy::Args { x: &x, z: &mut z, work, depth }.on(cores), code, causes);
}

#[test]
fn the_cores_must_be_on_the_grid() {
    let device = n150();
    copy_is_refused(&device, (Cores::grid(11, 10), split(3), 2), Code::OffGrid, &["(10, 9)", "8x8", "n150"]);
    copy_is_refused(&device, (Cores::grid(u32::MAX, 9), split(3), 2), Code::OffGrid, &["4294967295 by 9"]);
    copy_is_refused(&device, (Cores::grid(0, 8), split(3), 2), Code::Launch, &["no core"]);
}

#[test]
fn buffers_must_fit_l1_beside_its_tensors() {
    let device = n150();
    copy_is_refused(&device, (CORE.into(), split(3), 700), Code::L1Budget, &["1433600 bytes", "`tiles`: 700 pages"]);
    copy_is_refused(&device, (CORE.into(), split(3), u32::MAX), Code::L1Budget, &["4294967295 pages"]);
    copy_is_refused(&device, (CORE.into(), split(3), 0), Code::Launch, &["`tiles` has a depth of 0"]);
    let _resident = device.alloc_in::<Bf16>([32 * 400, 32], Sharding::height(CORE.into())).unwrap();
    copy_is_refused(&device, (CORE.into(), split(3), 400), Code::L1Budget, &["tensors in L1 take"]);
}

#[test]
fn requirements_are_enforced() {
    let device = n150();
    copy_is_refused(&device, (CORE.into(), split(101), 2), Code::Requirement, &["work.len() <= 100", "0..101"]);
    let (x, mut z) = (tiles(&device, &counting(3)), blank(&device, 4));
    let launch = copy::Args { x: &x, z: &mut z, work: split(3), depth: 2 }.on(CORE);
    refused(&device, launch, Code::Requirement, &["x.pages() == z.pages()"]);
}

#[test]
fn the_work_must_match_the_tensors() {
    let device = n150();
    copy_is_refused(&device, (CORE.into(), split(4), 2), Code::PageOutOfRange, &["`x`", "page 3"]);
    copy_is_refused(&device, (CORE.into(), split(2), 2), Code::OutputUnwritten, &["`z`", "page 2"]);
    let only_one = [(CORE, Span::new(0, 3))].into_iter().collect();
    copy_is_refused(&device, (Cores::grid(2, 1), only_one, 2), Code::Launch, &["`work`", "(1, 0)"]);
}

#[test]
fn tensors_must_be_on_the_device() {
    let (device, other) = (n150(), n150());
    let (x, mut z) = (tiles(&other, &[1.0]), blank(&device, 1));
    let launch = copy::Args { x: &x, z: &mut z, work: split(1), depth: 2 }.on(CORE);
    refused(&device, launch, Code::ForeignTensor, &["`x` belongs to another device"]);
}

#[test]
fn formats_chosen_at_launch_must_agree() {
    let device = n150();
    let x = device.upload_as::<Any>(DataFormat::Bfp8, &[1.0], [1], Placement::Dram).unwrap();
    let mut z = device.alloc_as::<Any>(DataFormat::F32, [1], Placement::Dram).unwrap();
    let launch = copy::Args { x: &x, z: &mut z, work: split(1), depth: 2 }.on(CORE);
    refused(&device, launch, Code::FormatMismatch, &["`z` is f32", "`x` is bfp8"]);
}

#[test]
fn compute_cannot_index_across_the_end_of_a_buffer() {
    #[compute]
    fn look_ahead(mut regs: DstRegs, mut a: Consumer<Bf16>) {
        a.wait(1).pop();
        let mut pair = a.wait(2);
        let dst = regs.acquire();
        dst[0].copy(&pair[1]);
        dst.commit().release();
        pair.pop_first(1);
        pair.pop();
    }
    let (device, a) = (n150(), &BufferDef::tiles("a", 2));
    let x = &tiles(&device, &counting(3));
    let launch = load { x, a }.on(CORE).with(look_ahead { a }.on(CORE));
    refused(&device, launch, Code::CrossesEnd, &["past the end of `a`", "2 pages", "copy(&pair[1])"]);
}

#[test]
fn a_shard_needs_a_sharded_tensor() {
    #[compute]
    fn idle(_x: Shard<Input<Bf16>>) {}
    let device = n150();
    refused(&device, idle { x: &tiles(&device, &[1.0]) }.on(CORE), Code::Launch, &["`x` to be sharded", "DRAM"]);
}

#[test]
fn kernels_that_stand_alone_must_be_wired_whole() {
    let (device, a) = (n150(), &BufferDef::<Bf16>::tiles("a", 2));
    let (x, z) = (&tiles(&device, &[1.0]), &blank(&device, 1));
    let (reader, writer) = (load { x, a }.on(CORE), store { z, c: a }.on(CORE));
    refused(&device, writer.clone(), Code::MissingEnd, &["`a` has no producer"]);
    refused(&device, reader.clone().with(reader).with(writer), Code::SharedProcessor, &["`load`", "(0, 0)"]);
}
