//! Buffers that share memory, and buffers that move in theirs.

use tt_kernel::builder::ProgramBuilder;
use tt_kernel::prelude::*;
use tt_runtime::{Code, Result};

use crate::common::{CORE, blank, counting, n150, tiles, values};

#[track_caller]
fn assert_fails<T>(result: Result<T>, code: Code, words: &str) {
    let error = result.err().expect("the launch is wrong").to_string();
    assert!(error.contains(&format!("[{code}]")) && error.contains(words), "{error}");
}

#[tt_kernel::program(buffers(first = depth, second(depth = depth, shares = first)), args(depth: u32))]
#[requires(waited <= 2, depth >= 2)]
mod handover {
    use tt_kernel::prelude::*;

    #[reader]
    fn read(noc: Noc0, x: Input<Bf16>, mut first: Producer<Bf16>) {
        let mut pages = first.reserve(2);
        noc.read(x.page(0), &mut pages[0]);
        noc.read(x.page(1), &mut pages[1]);
        noc.read_barrier();
        pages.push_first(1);
        pages.push();
    }

    #[writer]
    fn write(
        noc: Noc1,
        z: Output<Bf16>,
        waited: u32,
        keeps: bool,
        reads_old: bool,
        mut first: Consumer<Bf16>,
        mut second: Local<Bf16>,
    ) {
        let mut old = first.wait(waited);
        let mut new = second.reserve(2);
        if keeps {
            new.keep();
        }
        noc.fill(&mut new[1], 7.0);
        old.grow_to(2);
        noc.write(&new[0], z.page(0));
        if reads_old {
            noc.write(&old[1], z.page(1));
        } else {
            noc.write(&new[1], z.page(1));
        }
        noc.write_barrier();
        new.push();
        second.wait(2).pop();
        old.pop();
    }
}

fn hand_over(depth: u32, waited: u32, keeps: bool, reads_old: bool) -> Result<Vec<f32>> {
    let device = n150();
    let (x, mut z) = (&tiles(&device, &[1.0, 2.0]), blank(&device, 2));
    let launch = handover::Args { x, z: &mut z, depth, waited, keeps, reads_old }.on(CORE);
    let verdict = device.verify(&launch).into_result().map(drop);
    let result = device.run(&launch).map(drop);
    assert_eq!(verdict.is_ok(), result.is_ok());
    drop(launch);
    result.map(|()| values(&z))
}

#[test]
fn a_kept_page_has_what_the_other_buffer_wrote() {
    assert_eq!(hand_over(2, 2, true, false).unwrap(), [1.0, 7.0]);
}

#[test]
fn shared_memory_counts_once_against_l1() {
    assert_eq!(hand_over(600, 2, true, false).unwrap(), [1.0, 7.0]);
    assert_fails(hand_over(800, 2, true, false), Code::L1Budget, "need 1638400 bytes");
}

#[test]
fn a_page_that_is_not_kept_is_garbage() {
    assert_fails(hand_over(2, 2, false, false), Code::Unwritten, "written through `first` over slot 0 of `second`");
}

#[test]
fn a_waited_page_that_was_overwritten_is_garbage() {
    assert_fails(hand_over(2, 2, true, true), Code::Unwritten, "written through `second` over slot 1 of `first`");
}

#[test]
fn a_consumer_may_not_overwrite_a_page_that_it_has_not_waited_for() {
    assert_fails(hand_over(2, 1, true, false), Code::LiveOverlap, "`second` over slot 1 of `first`");
}

#[tt_kernel::program(buffers(
    halves(depth = 3, width = 16),
    words(depth = 1, width = 32, shares = halves),
    token = 1,
))]
mod reinterpret {
    use tt_kernel::prelude::*;

    #[reader]
    fn fill(noc: Noc0, mut halves: Scratch<Row<U16>>, mut token: Producer<Bf16>) {
        for index in 0..48 {
            noc.store(&mut halves[index / 16], index % 16, index as u16);
        }
        token.reserve(1).push();
    }

    #[writer]
    fn write(noc: Noc1, z: Output<Row<U32>>, is_ordered: bool, words: Scratch<Row<U32>>, mut token: Consumer<Bf16>) {
        token.wait(u32::from(is_ordered)).pop();
        noc.write(&words[0][..z.page_width()], z.page(0));
        noc.write_barrier();
        token.wait(u32::from(!is_ordered)).pop();
    }
}

fn words(count: usize, is_ordered: bool) -> Result<Vec<u32>> {
    let device = n150();
    let mut z = device.alloc([1, count])?;
    device.run(reinterpret::Args { z: &mut z, is_ordered }.on(CORE))?;
    device.download(&z)
}

#[test]
fn a_view_joins_pages_and_elements_of_other_sizes() {
    let expected: Vec<_> = (0..24).map(|word| (2 * word) | (2 * word + 1) << 16).collect();
    assert_eq!(words(24, true).unwrap(), expected);
    assert_fails(words(25, true), Code::Unwritten, "nothing has written");
}

#[test]
fn accesses_through_two_buffers_can_race() {
    assert_fails(words(24, false), Code::DataRace, "");
}

#[tt_kernel::program(buffers(tiles = 1, rows(depth = 32, width = 32, shares = tiles)))]
mod in_place {
    use tt_kernel::prelude::*;

    #[compute]
    fn convert(mut regs: DstRegs, mut tiles: Local<Bf16>, mut rows: Local<Row<Bf16>>) {
        tiles.reserve(1).push();
        let from = tiles.wait(1);
        let mut to = rows.reserve(32);
        regs.untilize(&from, &mut to);
        from.pop();
        to.push();
        rows.wait(32).pop();
    }
}

#[test]
fn a_change_of_layout_cannot_work_in_place() {
    assert_fails(n150().run(in_place::Args {}.on(CORE)), Code::LiveOverlap, "still reading");
}

#[tt_kernel::program(buffers(rows(depth = 2, width = 16, slack = 16)))]
mod window {
    use tt_kernel::prelude::*;

    #[reader]
    fn read(noc: Noc0, x: Input<Row<F32>>, step: u32, fills: bool, mut rows: Producer<Row<F32>>) {
        let mut pages = rows.reserve(2);
        noc.read(x.page(0), &mut pages[0]);
        noc.read(x.page(1), &mut pages[1]);
        noc.read_barrier();
        pages.push();
        rows.move_to(step);
        let mut pages = rows.reserve(2);
        pages.keep();
        if fills {
            noc.fill(&mut pages[1][12..], 0.0);
        }
        pages.push();
    }

    #[writer]
    fn write(noc: Noc1, z: Output<Row<F32>>, step: u32, mut rows: Consumer<Row<F32>>) {
        rows.wait(2).pop();
        rows.move_to(step);
        let pages = rows.wait(2);
        noc.write(&pages[0], z.page(0));
        noc.write(&pages[1], z.page(1));
        noc.write_barrier();
        pages.pop();
    }
}

fn slide(step: u32, fills: bool) -> Result<Vec<f32>> {
    let device = n150();
    let x = &device.upload(&counting(32), [2, 16])?;
    let mut z = device.alloc([2, 16])?;
    device.run(window::Args { x, z: &mut z, step, fills }.on(CORE))?;
    device.download(&z)
}

#[test]
fn a_move_finds_the_old_bytes_in_new_pages() {
    assert_eq!(slide(4, true).unwrap(), [&counting(32)[4..], &[0.0; 4]].concat());
}

#[test]
fn a_move_brings_in_garbage_and_keeps_to_its_slack() {
    assert_fails(slide(4, false), Code::Unwritten, "slot 1 of `rows`");
    assert_fails(slide(20, true), Code::WrongMove, "slack of 16");
    assert_fails(slide(3, true), Code::Misaligned, "multiples of 4");
}

#[test]
fn the_compiler_does_not_claim_a_proof() {
    for checked in [handover::CHECKED, window::CHECKED] {
        assert!(checked.to_string().starts_with("buffers: left to the launch: only a launch shows"), "{checked}");
    }
}

#[test]
fn a_wrong_declaration_is_refused() {
    let build = |declare: fn(&ProgramBuilder)| {
        let program = ProgramBuilder::new("declared");
        for name in ["a", "b", "c"] {
            program.buffer(name, 1);
        }
        declare(&program);
        program.reader("read", |kernel| {
            for name in ["a", "b", "c"] {
                kernel.param::<Scratch<Bf16>>(name);
            }
        });
        program.build().map(drop).map_err(|error| error.to_string())
    };
    build(|program| program.share_memory("b", "a")).unwrap();
    let refuses = |declare, words: &str| {
        let error = build(declare).unwrap_err();
        assert!(error.contains("TT0102") && error.contains(words), "{error}");
    };
    refuses(|program| program.share_memory("d", "a"), "`d` is not declared");
    refuses(|program| program.share_memory("a", "d"), "no other buffer");
    refuses(|program| program.share_memory("a", "a"), "no other buffer");
    refuses(
        |program| {
            program.share_memory("b", "a");
            program.share_memory("c", "b");
        },
        "which shares that of `a`",
    );
    refuses(
        |program| {
            program.share_memory("b", "a");
            program.slack("a", |size| size.constant(8u32));
        },
        "`a` has slack",
    );
}

#[tt_kernel::program(buffers(blocks = 1, bytes(depth = 1, width = 1088, shares = blocks)))]
mod bytes_of {
    use tt_kernel::prelude::*;

    #[reader]
    fn read<F: Format>(noc: Noc0, x: Input<F>, mut blocks: Producer<F>) {
        let mut tile = blocks.reserve(1);
        noc.read(x.page(0), &mut tile[0]);
        noc.read_barrier();
        tile.push();
    }

    #[writer]
    #[requires(first <= 1072)]
    fn write<F: Format>(noc: Noc1, z: Output<Row<U8>>, first: u32, mut blocks: Consumer<F>, bytes: Scratch<Row<U8>>) {
        let tile = blocks.wait(1);
        noc.write(&bytes[0][first..first + 16], z.page(0));
        noc.write_barrier();
        tile.pop();
    }
}

/// Views a tile with 16 rows and 20 columns of data from each of these bytes on.
fn assert_views<F: Format<Value = f32>>(of_data: &[u32], of_padding: &[u32]) {
    let device = n150();
    let x = &device.upload::<F>(&(0..320).map(|at| at as f32).collect::<Vec<_>>(), [16, 20]).unwrap();
    let all = device.download_bytes(x).unwrap();
    let view = |first| {
        let mut z = device.alloc([1, 16])?;
        device.run(bytes_of::Args::<F> { x, z: &mut z, first }.on(CORE))?;
        device.download_bytes(&z)
    };
    for &first in of_data {
        assert_eq!(view(first).unwrap()[..16], all[first as usize..][..16]);
    }
    for &first in of_padding {
        assert_fails(view(first), Code::PaddingDependence, "the padding of `x`");
    }
}

#[test]
fn a_view_of_a_ragged_block_tile_has_garbage_only_in_the_bytes_of_its_padding() {
    // The exponents of the two upper faces are data, and so are the codes of the first.
    assert_views::<Bfp8>(&[0, 16, 64, 304], &[32, 48, 320, 576]);
    assert_views::<Bfp4>(&[0, 16, 64, 176], &[32, 48, 192, 320]);
}

#[tt_kernel::program(buffers(first = 1, second(depth = 1, shares = first)))]
mod second_name {
    use tt_kernel::prelude::*;

    #[reader]
    fn read(noc: Noc0, x: Input<Bfp8>, mut first: Producer<Bfp8>) {
        let mut tile = first.reserve(1);
        noc.read(x.page(0), &mut tile[0]);
        noc.read_barrier();
        tile.push();
    }

    #[writer]
    fn write(noc: Noc1, y: Output<Bfp8>, mut first: Consumer<Bfp8>, second: Scratch<Bfp8>) {
        let tile = first.wait(1);
        noc.write(&second[0], y.page(0));
        noc.write_barrier();
        tile.pop();
    }
}

#[test]
fn a_ragged_block_tile_keeps_its_data_and_its_padding_under_a_second_name() {
    let device = n150();
    let x = &device.upload(&(0..320).map(|at| at as f32).collect::<Vec<_>>(), [16, 20]).unwrap();
    let copy = |shape: [usize; 2]| {
        let mut y = device.alloc(shape)?;
        device.run(second_name::Args { x, y: &mut y }.on(CORE))?;
        device.download(&y)
    };
    assert_eq!(copy([16, 20]).unwrap(), device.download(x).unwrap());
    assert_fails(copy([16, 21]), Code::PaddingDependence, "the padding of `x`");
}
