//! The time of one tile operation on each path, unpacking included, on normally distributed data.

use std::fmt;

use divan::Bencher;
use tt_kernel_ir::DataFormat::{self, Bf16, Bfp8, F32};
use tt_kernel_ir::{Arch, Fidelity, Operands, PackMode, TileOp};
use tt_tile_math::{Inputs, Settings, Slot, Tile, Unit, encode_tile};

fn main() {
    divan::Divan::default().sample_count(50).config_with_args().main();
}

/// A unit, and what to run on it.
struct Case<T>(Unit, T);

impl<T: fmt::Debug> fmt::Display for Case<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} dst{} {}", self.1, if self.0.settings().wide_dst { 32 } else { 16 }, self.0.path())
    }
}

fn cases<T: Copy>(kinds: &[T]) -> Vec<Case<T>> {
    let units = [false, true].map(|wide_dst| Settings { wide_dst, ..Settings::new(Arch::Wormhole) });
    let units: Vec<Unit> = units.into_iter().flat_map(Unit::on_every_path).collect();
    kinds.iter().flat_map(|&kind| units.iter().map(move |&unit| Case(unit, kind))).collect()
}

fn page(format: DataFormat, seed: u64) -> Vec<u8> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let values = std::array::from_fn(|_| (0..12).map(|_| rng.f32()).sum::<f32>() - 6.0);
    let mut page = vec![0; format.tile_bytes() as usize];
    encode_tile(format, &values, &mut page);
    page
}

const OPS: &[TileOp] = {
    use TileOp::*;
    &[
        Copy,
        Transpose,
        Add,
        SubBcastCol,
        Mul,
        MulTile,
        Matmul,
        MatmulTransposed,
        ReduceSumRow,
        ReduceSumCol,
        ReduceSumScalar,
        ReduceMaxRow,
        Relu,
        Exp,
        Gelu,
        Tanh,
        Sigmoid,
        Rsqrt,
        MulScalar,
        AddSlot,
        MulSlot,
        Max,
    ]
};

/// An operation that reads its slot is timed with the copy that loads it.
#[divan::bench(args = cases(OPS))]
fn apply(bencher: Bencher, &Case(unit, op): &Case<TileOp>) {
    let pages = [page(Bf16, 1), page(Bf16, 2)];
    let [a, b] = pages.each_ref().map(|bytes| Tile { format: Bf16, bytes });
    let mut dst = [Slot::default(), Slot::default()];
    unit.apply(TileOp::Copy, &mut dst, 1, Inputs::Tile(b));
    let inputs = match op.operands() {
        Operands::Tile => Inputs::Tile(b),
        Operands::Tiles => Inputs::Tiles(a, b),
        Operands::Scalar => Inputs::Scalar(0.3),
        Operands::Slot => Inputs::Slot(1),
        _ => Inputs::None,
    };
    bencher.bench_local(|| {
        dst[0].clear();
        if op.effect() == tt_kernel_ir::Effect::Updates {
            unit.apply(TileOp::Copy, &mut dst, 0, Inputs::Tile(a));
        }
        unit.apply(op, &mut dst, 0, inputs);
    });
}

/// Sixteen tile products: 2x4 tiles by 4x2.
#[divan::bench(args = cases(&[(Bf16, Fidelity::HiFi4), (Bf16, Fidelity::HiFi2), (Bfp8, Fidelity::HiFi2)]))]
fn matmul_block(bencher: Bencher, &Case(unit, (format, fidelity)): &Case<(DataFormat, Fidelity)>) {
    let mut units = Unit::on_every_path(Settings { fidelity, ..unit.settings() });
    let unit = units.find(|other| other.path() == unit.path()).expect("paths do not depend on fidelity");
    let pages: Vec<_> = (0..16).map(|seed| page(format, seed)).collect();
    let tiles: Vec<_> = pages.iter().map(|bytes| Tile { format, bytes }).collect();
    let mut dst = vec![Slot::default(); 4];
    bencher.bench_local(|| {
        dst.iter_mut().for_each(Slot::clear);
        unit.matmul_block(&mut dst, &tiles[..8], &tiles[8..], 2, 4, 2, false);
    });
}

/// A decoder's product, whose left tile has one row that is not zero.
#[divan::bench(args = cases(&[TileOp::Matmul, TileOp::MatmulTransposed]))]
fn one_row(bencher: Bencher, &Case(unit, op): &Case<TileOp>) {
    let mut pages = [page(Bf16, 1), page(Bf16, 2)];
    pages[0][32..512].fill(0);
    pages[0][512 + 32..].fill(0);
    let [a, b] = pages.each_ref().map(|bytes| Tile { format: Bf16, bytes });
    let mut dst = [Slot::default()];
    bencher.bench_local(|| {
        dst[0].clear();
        unit.apply(op, &mut dst, 0, Inputs::Tiles(a, b));
    });
}

#[divan::bench(args = cases(&[(Bf16, PackMode::Plain), (F32, PackMode::Plain), (Bfp8, PackMode::Plain), (Bf16, PackMode::Add)]))]
fn pack(bencher: Bencher, &Case(unit, (format, mode)): &Case<(DataFormat, PackMode)>) {
    let (mut dst, mut out) = ([Slot::default()], page(format, 1));
    unit.apply(TileOp::Copy, &mut dst, 0, Inputs::Tile(Tile { format, bytes: &out }));
    bencher.bench_local(|| unit.pack(&dst[0], format, mode, &mut out));
}
