//! Sums and maxima of rows, columns and whole tiles.
//!
//! Only the positions that hold results are written. The hardware leaves scraps in others, which the packer masks.

use tt_kernel_ir::{Arch, DataFormat};

use super::unpack;
use crate::arithmetic::Arithmetic;
use crate::marks::Mishaps;
use crate::settings::Settings;
use crate::slot::{Axis, Slot, Tile};
use crate::word::{BF16, TF32, Words, flush_to_positive, greater, plus_zero};

type Line = [u32; 16];

/// Below every other word.
const LOWEST: u32 = u32::MAX;

/// The row sums of a short tile, which lies in the upper rows of `a`. It takes one face through all phases and then the
/// other, while a full tile takes both through each phase.
#[inline(always)]
pub fn sum_short_rows(math: impl Arithmetic, settings: Settings, slot: &mut Slot, a: Tile, b: Tile) {
    let (mut data, mut scaler) = (Words::ZERO, Words::ZERO);
    unpack(settings, a, &mut data);
    unpack(settings, b, &mut scaler);
    data.transpose();
    let (data, scaler) = (data.faces(), scaler.faces());
    slot.mask = Some(Axis::Row);
    let (out, mishaps) = slot.accumulator();
    let out = &mut out.faces_mut()[0];
    let mut running = out.map(|row| row[0]);
    for half in 0..2 {
        let (lines, weights) = (&data[2 * half], &scaler[half][0]);
        for &phase in settings.phases() {
            mishaps.watch(
                &mut running,
                (0, 16),
                #[inline(always)]
                |sums| math.dot(settings, phase, |k, lane| (weights[k], lines[k][lane]), sums),
            );
        }
    }
    for (row, value) in out.iter_mut().zip(running) {
        row[0] = value;
    }
}

#[inline(always)]
pub fn reduce(math: impl Arithmetic, settings: Settings, axis: Axis, is_max: bool, slot: &mut Slot, a: Tile, b: Tile) {
    let (mut data, mut scaler) = (Words::ZERO, Words::ZERO);
    unpack(settings, a, &mut data);
    unpack(settings, b, &mut scaler);
    if axis == Axis::Row {
        data.transpose();
    }
    let (data, scaler) = (data.faces(), scaler.faces());

    let start = if is_max { LOWEST } else { 0 };
    let fresh = slot.is_blank();
    let is_loaded = !fresh && slot.mask.is_none();
    let resume = |old: u32| if fresh { start } else { old };
    // What survives a move from a 32-bit DST back to an operand register.
    let scaler_counts = !(settings.arch == Arch::Wormhole && axis == Axis::Scalar);
    let trim = match (settings.wide_dst, a.format) {
        (false, _) => u32::MAX,
        (true, DataFormat::F32) if b.format == DataFormat::F32 || !scaler_counts => TF32,
        (true, _) => BF16,
    };
    slot.mask = Some(axis);
    let (out, mishaps) = slot.accumulator();
    let out = out.faces_mut();

    match axis {
        Axis::Column => {
            for (side, out) in out[..2].iter_mut().enumerate() {
                let mut running = out[0].map(resume);
                for face in [side, side + 2] {
                    fold(math, settings, is_max, &data[face], &scaler[face][0], &mut running, (mishaps, 256 * side, 1));
                }
                out[0] = running;
            }
        }
        Axis::Row => {
            for side in 0..2 {
                let mut running = out[2 * side].map(|row| resume(row[0]));
                if is_max {
                    for face in [side, side + 2] {
                        fold_max(&data[face], &mut running);
                    }
                    running = running.map(|value| plus_zero(value & trim));
                } else {
                    // A row sum is a matrix product, with the weights in SrcA.
                    for &phase in settings.phases() {
                        for half in 0..2 {
                            let (lines, weights) = (&data[side + 2 * half], &scaler[half][0]);
                            mishaps.watch(
                                &mut running,
                                (512 * side, 16),
                                #[inline(always)]
                                |sums| math.dot(settings, phase, |k, lane| (weights[k], lines[k][lane]), sums),
                            );
                        }
                    }
                }
                for (row, value) in out[2 * side].iter_mut().zip(running) {
                    row[0] = value;
                }
            }
        }
        Axis::Scalar => {
            // Whatever goes wrong in any column spoils the one result.
            // The columns are reduced in row 4, which each reduction clears for the next.
            let mut columns = if is_loaded { out[0][4] } else { [start; 16] };
            for (lines, weights) in data.iter().zip(scaler) {
                fold(math, settings, is_max, lines, &weights[0], &mut columns, (mishaps, 0, 0));
            }
            let mut running = [resume(out[0][0][0]); 16];
            let trimmed = columns.map(|column| [column & trim; 16]);
            fold(math, settings, is_max, &trimmed, &scaler[3][0], &mut running, (mishaps, 0, 0));
            out[0][0][0] = running[0];
        }
    }
}

/// Merges each column of `face` into its running value, which stands for element `first + column * stride`.
#[inline(always)]
fn fold(
    math: impl Arithmetic,
    settings: Settings,
    is_max: bool,
    face: &[Line; 16],
    weights: &Line,
    running: &mut Line,
    (mishaps, first, stride): (&mut Mishaps, usize, usize),
) {
    if is_max {
        return fold_max(face, running);
    }
    for &phase in settings.phases() {
        mishaps.watch(
            running,
            (first, stride),
            #[inline(always)]
            |sums| math.dot(settings, phase, |k, lane| (face[k][lane], weights[k]), sums),
        );
    }
}

#[inline(always)]
fn fold_max(face: &[Line; 16], running: &mut Line) {
    for line in face {
        for (running, &value) in running.iter_mut().zip(line) {
            *running = greater(*running, flush_to_positive(value));
        }
    }
}
