//! The host's conversions. Expected values for `bf16`, `bfp8` and `bfp4` are what TT-NN 0.81 gives.

use tt_kernel_ir::DataFormat;
use tt_tile_math::{decode_element, decode_tile, encode_element, encode_tile};

fn round_trip(format: DataFormat, first: &[f32]) -> Vec<f32> {
    let mut values = [0.0; 1024];
    values[..first.len()].copy_from_slice(first);
    let mut page = vec![0; format.tile_bytes() as usize];
    encode_tile(format, &values, &mut page);
    decode_tile(format, &page, &mut values);
    values[..first.len()].to_vec()
}

#[test]
fn bf16_rounds_ties_to_even() {
    let cases = [(0x3F80_8000, 0x3F80), (0x3F81_8000, 0x3F82), (0x3F80_8001, 0x3F81), (0x0001_2345, 1)];
    for (bits, expected) in cases.into_iter().chain([(0xFFC0_0000, 0x7FC0), (0x7F7F_FFFF, 0x7F80)]) {
        assert_eq!(encode_element(DataFormat::Bf16, f32::from_bits(bits)), expected, "{bits:#x}");
    }
}

#[test]
fn block_formats_align_then_round_ties_to_even() {
    let nudge = 0.5f32.powi(20);
    let steps = [0.5, 1.5, 2.5, -1.5, 0.5001, -0.2, 0.5 + nudge, 2.5 + nudge];
    for (format, one, expected) in [
        (DataFormat::Bfp8, 64.0, [127.0, 0.0, 2.0, 2.0, -2.0, 1.0, 0.0, 0.0, 2.0]),
        (DataFormat::Bfp4, 4.0, [7.0, 0.0, 2.0, 2.0, -2.0, 1.0, 0.0, 1.0, 3.0]),
    ] {
        let values: Vec<f32> = [2.0 * one - 0.25].iter().chain(&steps).map(|step| step / one).collect();
        assert_eq!(round_trip(format, &values), expected.map(|step| step / one), "{format}");
    }
}

#[test]
fn every_f16_survives_a_round_trip_and_large_values_saturate() {
    for bits in 0..=0xFFFF {
        assert_eq!(encode_element(DataFormat::F16, decode_element(DataFormat::F16, bits)), bits);
    }
    assert_eq!(round_trip(DataFormat::F16, &[1.5, 70000.0, f32::NEG_INFINITY]), [1.5, 70016.0, -131008.0]);
}

#[test]
fn integers_truncate_and_saturate() {
    assert_eq!(round_trip(DataFormat::I32, &[-2.7, 3.9]), [-2.0, 3.0]);
    assert_eq!(round_trip(DataFormat::U32, &[-2.7, 3e9]), [0.0, 3e9]);
    assert_eq!(round_trip(DataFormat::U16, &[-1.0, 1e6]), [0.0, 65535.0]);
}
