//! What the hardware leaves undefined is refused, each beside a near twin that is accepted.

use tt_kernel_ir::DataFormat::{self, Bf16, Bfp8, F16, F32, I32, U16, U32};
use tt_kernel_ir::TileOp::{self, *};
use tt_kernel_ir::{Arch, PackMode};
use tt_tile_math::{Inputs, Settings, Slot, SlotKind, Tile, Unit, Unsupported};

const NARROW: Settings = Settings::new(Arch::Blackhole);
const WIDE: Settings = Settings { wide_dst: true, ..NARROW };
const HALF: Settings = Settings { half: true, ..NARROW };

type Step = (TileOp, &'static [DataFormat]);

fn run(settings: Settings, steps: &[Step]) -> Result<SlotKind, Unsupported> {
    steps.iter().try_fold(SlotKind::default(), |slot, &(op, formats)| settings.check_op(op, formats, slot, &[]))
}

fn pack(settings: Settings, steps: &[Step], format: DataFormat, mode: PackMode) -> Result<(), Unsupported> {
    settings.check_pack(format, mode, run(settings, steps).unwrap())
}

#[track_caller]
fn twins<T: std::fmt::Debug>(refused: Result<T, Unsupported>, phrase: &str, accepted: Result<T, Unsupported>) {
    let message = refused.unwrap_err().to_string();
    assert!(message.contains(phrase), "{message}");
    accepted.unwrap();
}

#[test]
fn formats_must_suit_dst_and_the_unit() {
    twins(run(WIDE, &[(Add, &[I32, I32])]), "matrix unit", run(WIDE, &[(Add, &[F32, Bfp8])]));
    twins(run(NARROW, &[(Copy, &[U32])]), "32-bit DST", run(WIDE, &[(Copy, &[U32])]));
    twins(run(NARROW, &[(CopyDirect, &[F32])]), "32-bit DST", run(WIDE, &[(CopyDirect, &[F32])]));
    twins(run(WIDE, &[(CopyDirect, &[Bf16])]), "use `copy`", run(WIDE, &[(Copy, &[Bf16])]));
    twins(run(WIDE, &[(Transpose, &[U16])]), "16-bit DST", run(NARROW, &[(Transpose, &[U16])]));
    twins(run(HALF, &[(Add, &[F16, Bf16])]), "mix f16", run(HALF, &[(Add, &[F16, F16])]));
    twins(run(HALF, &[(Exp, &[])]), "not modeled", run(NARROW, &[(Fill, &[]), (Exp, &[])]));
    let wide_half = Settings { wide_dst: true, ..HALF };
    twins(run(wide_half, &[(Copy, &[F16])]), "16-bit DST", run(HALF, &[(Copy, &[F16])]));
}

#[test]
fn integers_and_floats_meet_only_in_a_typecast() {
    let (load, cast): (Step, Step) = ((Copy, &[I32]), (Typecast, &[I32, F32]));
    twins(run(WIDE, &[load, (Abs, &[])]), "holds i32", run(WIDE, &[load, cast, (Abs, &[])]));
    twins(run(WIDE, &[(Copy, &[U32]), cast]), "holds u32", run(WIDE, &[load, cast]));
    twins(pack(WIDE, &[load], F32, PackMode::Plain), "typecast", pack(WIDE, &[load, cast], F32, PackMode::Plain));
    let to_bf16: [Step; 2] = [(Copy, &[F32]), (Typecast, &[F32, Bf16])];
    twins(run(NARROW, &to_bf16), "32-bit DST", run(WIDE, &to_bf16));
}

#[test]
fn only_the_matrix_unit_sees_zeros_in_a_fresh_slot() {
    twins(run(NARROW, &[(AddScalar, &[])]), "stale", run(NARROW, &[(AddTile, &[Bf16])]));
    let filled = run(NARROW, &[(Fill, &[])]).unwrap();
    let add = |other| NARROW.check_op(AddSlot, &[], filled, &[other]);
    twins(add(SlotKind::default()), "stale", add(filled));
}

#[test]
fn u16_has_two_places_in_a_32_bit_dst() {
    let (load, up, down): (Step, Step, Step) = ((Copy, &[U16]), (Typecast, &[U16, U32]), (Typecast, &[U32, U16]));
    twins(pack(WIDE, &[load], U16, PackMode::Plain), "zeros", pack(WIDE, &[load, up, down], U16, PackMode::Plain));
    twins(run(WIDE, &[load, up, down, up]), "only be packed", run(WIDE, &[load, up]));
    let to_bf16 = [load, (Typecast, &[U16, Bf16])];
    twins(run(WIDE, &to_bf16), "16-bit DST", run(NARROW, &to_bf16));
}

#[test]
fn a_reduction_defines_only_its_results() {
    let [max, row, column]: [Step; 3] = [ReduceMaxRow, ReduceSumRow, ReduceSumCol].map(|op| (op, &[Bf16, Bf16][..]));
    twins(run(NARROW, &[row, column]), "another axis", run(NARROW, &[(Copy, &[Bf16]), row, row, (Recip, &[])]));
    twins(run(NARROW, &[max, (Abs, &[]), max]), "scratch", run(NARROW, &[max, max]));
    let reduced = run(NARROW, &[max]).unwrap();
    let combine = |slot| NARROW.check_op(Max, &[], slot, &[reduced]);
    twins(combine(run(NARROW, &[(Fill, &[])]).unwrap()), "pack the reduction", combine(reduced));
}

#[test]
fn packs_and_layout_changes_have_their_formats() {
    twins(pack(NARROW, &[], Bfp8, PackMode::Add), "cannot add", pack(NARROW, &[], Bf16, PackMode::Add));
    twins(pack(WIDE, &[], I32, PackMode::Relu), "ReLU", pack(WIDE, &[], Bfp8, PackMode::Relu));
    twins(NARROW.check_tilize(Bfp8, Bf16), "only as tiles", NARROW.check_tilize(Bf16, Bfp8));
    twins(NARROW.check_untilize(Bf16, Bfp8), "only as tiles", NARROW.check_untilize(Bfp8, Bf16));
    twins(WIDE.check_tilize(U32, F32), "cannot convert", WIDE.check_tilize(U32, U32));
}

#[test]
fn a_unit_ignores_slots_and_pages_that_are_not_there() {
    for unit in Unit::on_every_path(NARROW) {
        let (short, mut dst, mut page) = (Tile { format: Bfp8, bytes: &[0; 70] }, [Slot::default()], [7; 2048]);
        for &op in TileOp::ALL {
            unit.apply(op, &mut dst, 1, Inputs::Tiles(short, short));
            unit.apply(op, &mut dst, 0, Inputs::Slots(0, 9));
            unit.apply(op, &mut [Slot::default()], 0, Inputs::Tiles(short, short));
        }
        unit.matmul_block(&mut dst, &[short], &[short], 2, 1, 1, false);
        unit.pack(&dst[0], F32, PackMode::Plain, &mut page);
        assert_eq!(page, [7; 2048]);
        unit.pack(&dst[0], Bf16, PackMode::Plain, &mut page);
        assert_eq!(page, [0; 2048]);
    }
}
