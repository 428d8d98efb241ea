//! The reports of Wormhole's fault and of elements that are not finite name the right elements.

use tt_kernel_ir::{Arch, DataFormat, PackMode, TileOp, tile_index};
use tt_tile_math::{Inputs, Settings, Slot, Tile, Unit, decode_tile, encode_tile, non_finite};

fn page(format: DataFormat, element: impl Fn(u32, u32) -> f32) -> Vec<u8> {
    let mut values = [0.0; 1024];
    for (row, column) in (0..32).flat_map(|row| (0..32).map(move |column| (row, column))) {
        values[tile_index(row, column) as usize] = element(row, column);
    }
    let mut bytes = vec![0; format.tile_bytes() as usize];
    encode_tile(format, &values, &mut bytes);
    bytes
}

fn lone(at: (u32, u32), value: f32) -> Vec<u8> {
    page(DataFormat::F32, |row, column| if (row, column) == at { value } else { 0.0 })
}

fn f32_tile(bytes: &[u8]) -> Tile<'_> {
    Tile { format: DataFormat::F32, bytes }
}

fn only((row, column): (u32, u32)) -> Option<[u32; 32]> {
    Some(std::array::from_fn(|index| u32::from(index == row as usize) << column))
}

/// DST holds -(1 + 2^-23) in one place, and each operation adds 1 there.
#[test]
fn the_fault_is_reported_where_it_strikes() {
    let ones = page(DataFormat::F32, |_, _| 1.0);
    let cases = [
        (TileOp::Mul, (19, 5), lone((19, 5), 1.0), ones.clone()),
        (TileOp::MulBcastCol, (3, 21), lone((3, 21), 1.0), ones.clone()),
        (TileOp::Matmul, (30, 17), lone((30, 2), 1.0), lone((2, 17), 1.0)),
        (TileOp::ReduceSumRow, (22, 0), lone((22, 9), 1.0), ones.clone()),
        (TileOp::ReduceSumCol, (0, 27), lone((9, 27), 1.0), ones.clone()),
        (TileOp::ReduceSumScalar, (0, 0), lone((9, 27), 1.0), ones.clone()),
    ];
    for (op, at, a, b) in &cases {
        for (arch, faults, sum) in [(Arch::Wormhole, only(*at), -16.0), (Arch::Blackhole, None, -f32::EPSILON)] {
            for unit in Unit::on_every_path(Settings { wide_dst: true, ..Settings::new(arch) }) {
                let mut dst = [Slot::default()];
                unit.apply(TileOp::CopyDirect, &mut dst, 0, Inputs::Tile(f32_tile(&lone(*at, -1f32.next_up()))));
                unit.apply(*op, &mut dst, 0, Inputs::Tiles(f32_tile(a), f32_tile(b)));
                assert_eq!(dst[0].take_faults(), faults, "{op:?} on {arch:?}, {}", unit.path());
                assert_eq!(dst[0].take_faults(), None);

                let (mut bytes, mut values) = ([0; 4096], [0.0; 1024]);
                unit.pack(&dst[0], DataFormat::F32, PackMode::Plain, &mut bytes);
                decode_tile(DataFormat::F32, &bytes, &mut values);
                assert_eq!(values[tile_index(at.0, at.1) as usize], sum, "{op:?} on {arch:?}, {}", unit.path());
            }
        }
    }
}

#[test]
fn an_overflow_that_a_later_phase_loses_is_reported() {
    let huge = lone((0, 0), 2f32.powi(100));
    for op in [TileOp::Mul, TileOp::Matmul, TileOp::ReduceSumRow, TileOp::ReduceSumCol, TileOp::ReduceSumScalar] {
        for unit in Unit::on_every_path(Settings { wide_dst: true, ..Settings::new(Arch::Blackhole) }) {
            let mut dst = [Slot::default()];
            unit.apply(op, &mut dst, 0, Inputs::Tiles(f32_tile(&huge), f32_tile(&huge)));
            assert_eq!(dst[0].non_finite(), None, "{op:?} on {}", unit.path());
            assert_eq!(dst[0].take_overflows(), only((0, 0)), "{op:?} on {}", unit.path());
            assert_eq!(dst[0].take_overflows(), None);
        }
    }
}

#[test]
fn infinities_and_nan_are_found() {
    let unit = Unit::new(Settings::new(Arch::Wormhole));
    for format in [DataFormat::Bf16, DataFormat::F32, DataFormat::Bfp8, DataFormat::Bfp4] {
        for (value, expected) in [(3e38, None), (f32::NEG_INFINITY, only((18, 7))), (f32::NAN, only((18, 7)))] {
            let bytes = page(format, |row, column| if (row, column) == (18, 7) { value } else { 1.0 });
            let tile = Tile { format, bytes: &bytes };
            assert_eq!(non_finite(tile), expected, "{value} in {format}");

            let mut dst = [Slot::default()];
            unit.apply(TileOp::Copy, &mut dst, 0, Inputs::Tile(tile));
            assert_eq!(dst[0].non_finite(), expected, "{value} from {format}");
            dst[0].clear();
            assert_eq!(dst[0].non_finite(), None);
        }
    }
}
