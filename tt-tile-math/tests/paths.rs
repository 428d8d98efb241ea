//! Every vector path gives the bits of the scalar definition, on seeded values that lean toward the edges.

use fastrand::Rng;
use tt_kernel_ir::{Arch, DataFormat, Fidelity, Operands, PackMode, TileOp, tile_index};
use tt_tile_math::{Inputs, Settings, Slot, SlotKind, Tile, Unit, encode_tile, narrow_tile};

/// `ROUNDS=100 cargo test --test paths` tries a hundred times as many values.
fn rounds() -> usize {
    std::env::var("ROUNDS").map_or(1, |rounds| rounds.parse().expect("ROUNDS is a number"))
}

fn every_setting() -> Vec<Settings> {
    let mut all = Vec::new();
    for arch in [Arch::Wormhole, Arch::Blackhole] {
        for (wide_dst, half) in [(false, false), (true, false), (false, true)] {
            for fidelity in [Fidelity::LoFi, Fidelity::HiFi2, Fidelity::HiFi3, Fidelity::HiFi4] {
                all.push(Settings { arch, wide_dst, half, fidelity, bfp8_precise: fidelity < Fidelity::HiFi3 });
            }
        }
    }
    all
}

struct Page(DataFormat, Vec<u8>);

impl Page {
    /// Values whose exponents lie within `spread` of `centre`. Short and full fractions make ties and carries likely.
    fn around(rng: &mut Rng, format: DataFormat, centre: i32, spread: i32) -> Self {
        let (zeros, denormals) = (rng.choice([0, 0, 30, 240]).unwrap(), rng.u8(..4) == 0);
        let signs = rng.choice([0, 1 << 31, 1 << 31]).unwrap();
        let (kept, set) = rng.choice([(!0, 0), (!0, 0), (0x60_2001, 0), (0, 0), (!0, 0x7C_0000)]).unwrap();
        let values = std::array::from_fn(|_| {
            let exponent = if rng.u8(..) < zeros { 0 } else { (centre + rng.i32(-spread..=spread)).clamp(0, 255) };
            let fraction = if exponent > 0 || denormals { rng.u32(..1 << 23) & kept | set } else { 0 };
            f32::from_bits(rng.u32(..) & signs | (exponent as u32) << 23 | fraction)
        });
        Self::of(format, &values)
    }

    fn of(format: DataFormat, values: &[f32; 1024]) -> Self {
        let mut bytes = vec![0; format.tile_bytes() as usize];
        encode_tile(format, values, &mut bytes);
        Self(format, bytes)
    }

    fn random(rng: &mut Rng, format: DataFormat) -> Self {
        let (centre, spread) =
            rng.choice([(127, 0), (127, 3), (127, 14), (2, 3), (64, 3), (191, 2), (254, 2)]).unwrap();
        let mut page = Self::around(rng, format, centre, spread);
        if rng.u8(..5) == 0 {
            rng.fill(&mut page.1);
        }
        page
    }

    fn tile(&self) -> Tile<'_> {
        Tile { format: self.0, bytes: &self.1 }
    }
}

fn float_format(rng: &mut Rng, settings: Settings) -> DataFormat {
    use DataFormat::*;
    if settings.half { F16 } else { rng.choice([Bf16, Bf16, F32, F32, Bfp8, Bfp4]).unwrap() }
}

/// The format that fills DST exactly.
fn native_format(settings: Settings) -> DataFormat {
    match (settings.wide_dst, settings.half) {
        (true, _) => DataFormat::F32,
        (_, true) => DataFormat::F16,
        _ => DataFormat::Bf16,
    }
}

fn loaded(settings: Settings, pages: &[Page]) -> Vec<Slot> {
    let mut dst = vec![Slot::default(); pages.len()];
    let load = if settings.wide_dst { TileOp::CopyDirect } else { TileOp::Copy };
    for (slot, page) in pages.iter().enumerate() {
        Unit::scalar(settings).apply(load, &mut dst, slot, Inputs::Tile(page.tile()));
    }
    dst
}

/// Every bit of the slots, and where they went wrong. A 32-bit DST packs to `f32` unchanged.
fn contents(settings: Settings, dst: &[Slot]) -> Vec<u8> {
    let unit = Unit::scalar(Settings { wide_dst: true, ..settings });
    let mut bytes = vec![0; 4096 * dst.len()];
    for (slot, page) in dst.iter().zip(bytes.chunks_mut(4096)) {
        unit.pack(slot, DataFormat::F32, PackMode::Plain, page);
    }
    for slot in dst {
        let marks = [slot.clone().take_faults(), slot.clone().take_overflows()].map(Option::unwrap_or_default);
        bytes.extend(marks.as_flattened().iter().flat_map(|row| row.to_le_bytes()));
    }
    bytes
}

fn assert_paths_agree(settings: Settings, what: impl std::fmt::Debug, run: impl Fn(Unit) -> Vec<u8>) {
    let expected = run(Unit::scalar(settings));
    for unit in Unit::on_every_path(settings).skip(1) {
        let difference = run(unit).iter().zip(&expected).position(|(got, expected)| got != expected);
        assert_eq!(difference, None, "first differing byte of {what:?} on {} with {settings:?}", unit.path());
    }
}

#[test]
fn every_operation() {
    let rng = &mut Rng::with_seed(1);
    for settings in every_setting() {
        let supported = |&&op: &&TileOp| !settings.half || settings.check_op(op, &[], SlotKind::default(), &[]).is_ok();
        for &op in TileOp::ALL.iter().cycle().take(4 * rounds() * TileOp::ALL.len()).filter(supported) {
            let formats = [(); 2].map(|()| float_format(rng, settings));
            let [a, b] = formats.map(|format| Page::random(rng, format));
            let mut before = loaded(settings, &[(); 3].map(|()| Page::random(rng, native_format(settings))));
            if rng.u8(..4) == 0 {
                before[0].clear();
            }
            let inputs = match op.operands() {
                Operands::None => Inputs::None,
                Operands::Tile => Inputs::Tile(a.tile()),
                Operands::Tiles => Inputs::Tiles(a.tile(), b.tile()),
                Operands::Scalar => Inputs::Scalar(rng.choice([0.3, -1.0, -0.0, 1e-38, f32::NEG_INFINITY]).unwrap()),
                Operands::Slot => Inputs::Slot(rng.choice([0, 1, 2]).unwrap()),
                Operands::Slots => Inputs::Slots(rng.usize(..3), rng.usize(..3)),
                Operands::Formats => {
                    let [from, to] = [(); 2].map(|()| *rng.choice(DataFormat::ALL).unwrap());
                    Inputs::Formats(from, to)
                }
            };
            assert_paths_agree(settings, (op, formats), |unit| {
                let mut dst = before.clone();
                unit.apply(op, &mut dst, 0, inputs);
                contents(settings, &dst[..1])
            });
        }
    }
}

/// The fast paths have limits on exponents, so these sweep the whole range, with DST near the size of the products.
#[test]
fn sums_and_products_of_every_size() {
    let rng = &mut Rng::with_seed(2);
    for settings in every_setting().into_iter().filter(|settings| !settings.half) {
        for _ in 0..40 * rounds() {
            let size = if rng.bool() { rng.i32(-10..270) } else { rng.choice([70, 78, 127, 226, 232]).unwrap() };
            let left = rng.i32((size - 127).max(1)..=(size + 126).min(254));
            let spread = rng.choice([0, 1, 3, 10, 35]).unwrap();
            let [a, b] = [left, size + 127 - left].map(|centre| {
                let format = float_format(rng, settings);
                Page::around(rng, format, centre, spread)
            });
            let old = size + rng.i32(-40..30);
            let before = loaded(settings, &[Page::around(rng, native_format(settings), old, spread)]);
            let addend = Page::around(rng, a.0, left, spread);
            for (op, b) in [(TileOp::Matmul, &b), (TileOp::Mul, &b), (TileOp::Add, &addend)] {
                assert_paths_agree(settings, (op, size, left, old), |unit| {
                    let mut dst = before.clone();
                    unit.apply(op, &mut dst, 0, Inputs::Tiles(a.tile(), b.tile()));
                    contents(settings, &dst)
                });
            }
        }
    }
}

/// Two large products that cancel set a coarse grid and leave only the rounding of the others. That exposes the
/// second rounding of a 16-bit DST and Wormhole's fault at a sum of -1.
#[test]
fn products_that_cancel() {
    let rng = &mut Rng::with_seed(6);
    for settings in every_setting().into_iter().filter(|settings| !settings.half) {
        for gap in [13, 14, 14, 15, 23, 25, 27].repeat(2 * rounds()) {
            let [a, b] = [true, false].map(|is_left| {
                let mut values = [0.0; 1024];
                for (line, k) in (0..32).flat_map(|line| (16..32).map(move |k| (line, k))) {
                    let index = if is_left { tile_index(line, k) } else { tile_index(k, line) };
                    values[index as usize] = match k {
                        16 | 17 if is_left => (1 << gap) as f32,
                        16 => 1.0,
                        17 => -1.0,
                        ..24 => 0.0,
                        _ => (1.0 + rng.f32()) * if rng.u8(..8) == 0 { -1.0 } else { 1.0 },
                    };
                }
                Page::of(DataFormat::F32, &values)
            });
            assert_paths_agree(settings, gap, |unit| {
                let mut dst = [Slot::default()];
                unit.apply(TileOp::Matmul, &mut dst, 0, Inputs::Tiles(a.tile(), b.tile()));
                contents(settings, &dst)
            });
        }
    }
}

/// The fast paths leave out the rows that are zero in both the left tile and DST.
#[test]
fn products_of_few_rows() {
    let rng = &mut Rng::with_seed(8);
    let upper_rows = |rng: &mut Rng, format: DataFormat, rows: u32| {
        let mut page = Page::around(rng, format, 127, 4);
        let size = page.1.len() / 1024;
        for (row, column) in (rows..32).flat_map(|row| [(row, 0), (row, 16)]) {
            page.1[tile_index(row, column) as usize * size..][..16 * size].fill(0);
        }
        page
    };
    for settings in every_setting().into_iter().filter(|settings| !settings.half) {
        for rows in [0, 1, 1, 2, 5, 16, 17, 31].repeat(rounds()) {
            let a = upper_rows(rng, native_format(settings), rows);
            let b = if rng.bool() { Page::around(rng, a.0, 127, 4) } else { Page::random(rng, a.0) };
            let old_rows = rng.choice([0, 1, rows, 3, 20]).unwrap();
            let mut before = loaded(settings, &[upper_rows(rng, native_format(settings), old_rows)]);
            if rng.u8(..3) == 0 {
                before[0].clear();
            }
            for op in [if rng.bool() { TileOp::Matmul } else { TileOp::MatmulTransposed }, TileOp::Mul] {
                assert_paths_agree(settings, (op, rows, old_rows), |unit| {
                    let mut dst = before.clone();
                    unit.apply(op, &mut dst, 0, Inputs::Tiles(a.tile(), b.tile()));
                    contents(settings, &dst)
                });
            }
        }
    }
}

#[test]
fn a_short_pack_is_the_upper_rows_of_a_full_one() {
    let rng = &mut Rng::with_seed(9);
    for settings in every_setting().into_iter().filter(|settings| !settings.half) {
        for mode in [PackMode::Plain, PackMode::Add, PackMode::Relu] {
            let format = rng.choice([DataFormat::Bf16, DataFormat::F32]).unwrap();
            let rows = rng.choice([1, 8, 16]).unwrap();
            let dst = loaded(settings, &[Page::random(rng, native_format(settings))]);
            let Page(_, mut full) = Page::random(rng, format);
            let old = narrow_tile(format, rows, &full);
            Unit::scalar(settings).pack(&dst[0], format, mode, &mut full);
            for unit in Unit::on_every_path(settings) {
                let mut short = old.clone();
                unit.pack_short(&dst[0], format, rows, mode, &mut short);
                assert!(short == narrow_tile(format, rows, &full), "{rows} rows of {format} on {}", unit.path());
            }
        }
    }
}

#[test]
#[cfg(target_arch = "aarch64")]
fn neon_is_among_the_paths() {
    assert_eq!(Unit::new(Settings::new(Arch::Wormhole)).path(), "neon");
}

#[test]
fn a_block_product_is_its_tile_products() {
    let rng = &mut Rng::with_seed(3);
    for settings in every_setting() {
        let (rows, inner, cols, transposed) = (rng.usize(1..3), rng.usize(1..4), rng.usize(1..4), rng.bool());
        let format = float_format(rng, settings);
        let pages: Vec<_> = (0..(rows + cols) * inner).map(|_| Page::around(rng, format, 127, 4)).collect();
        let tiles: Vec<_> = pages.iter().map(Page::tile).collect();
        let (a, b) = tiles.split_at(rows * inner);

        let op = if transposed { TileOp::MatmulTransposed } else { TileOp::Matmul };
        let mut expected = vec![Slot::default(); rows * cols];
        for (slot, k) in (0..rows * cols).flat_map(|slot| (0..inner).map(move |k| (slot, k))) {
            let inputs = Inputs::Tiles(a[slot / cols * inner + k], b[k * cols + slot % cols]);
            Unit::scalar(settings).apply(op, &mut expected, slot, inputs);
        }
        for unit in Unit::on_every_path(settings) {
            let mut dst = vec![Slot::default(); rows * cols];
            unit.matmul_block(&mut dst, a, b, rows, inner, cols, transposed);
            assert!(contents(settings, &dst) == contents(settings, &expected), "{} with {settings:?}", unit.path());
        }
    }
}

#[test]
fn every_pack() {
    let rng = &mut Rng::with_seed(4);
    for settings in every_setting() {
        for &format in DataFormat::ALL.iter().cycle().take(4 * rounds() * DataFormat::ALL.len()) {
            for mode in [PackMode::Plain, PackMode::Add, PackMode::Relu] {
                if settings.check_pack(format, mode, SlotKind::default()).is_ok() {
                    let dst = loaded(settings, &[Page::random(rng, native_format(settings))]);
                    let old = Page::random(rng, format);
                    assert_paths_agree(settings, (format, mode), |unit| {
                        let mut page = old.1.clone();
                        unit.pack(&dst[0], format, mode, &mut page);
                        if mode != PackMode::Add {
                            let mut other: Vec<_> = old.1.iter().map(|byte| !byte).collect();
                            unit.pack(&dst[0], format, mode, &mut other);
                            assert!(page == other, "{mode:?} leaves bytes of a {format} page as they were");
                        }
                        page
                    });
                }
            }
        }
    }
}

#[test]
fn a_cleared_slot_is_a_fresh_one() {
    let (rng, settings) = (&mut Rng::with_seed(5), Settings::new(Arch::Wormhole));
    let page = Page::around(rng, DataFormat::Bf16, 127, 3);
    let (unit, inputs) = (Unit::new(settings), Inputs::Tiles(page.tile(), page.tile()));
    for op in [TileOp::Mul, TileOp::Matmul, TileOp::ReduceMaxCol] {
        let mut dst = loaded(settings, std::slice::from_ref(&page));
        unit.apply(TileOp::ReduceSumRow, &mut dst, 0, inputs);
        dst[0].clear();
        dst.push(Slot::default());
        (0..2).for_each(|slot| unit.apply(op, &mut dst, slot, inputs));
        assert!(contents(settings, &dst[..1]) == contents(settings, &dst[1..]), "{op:?}");
    }
}

#[test]
fn a_change_of_layout_writes_every_byte() {
    let rng = &mut Rng::with_seed(7);
    for settings in every_setting() {
        let (unit, rows_format) = (Unit::new(settings), native_format(settings));
        let format = float_format(rng, settings);
        let (rows, tile) = (Page::random(rng, rows_format).1, Page::random(rng, format));
        let row_bytes = rows.len() / 32;
        let [over_zeros, over_ones] = [0, 0xFF].map(|old| {
            let (mut tiled, mut untiled) = (vec![old; tile.1.len()], vec![old; 2 * rows.len()]);
            unit.tilize(&rows.chunks(row_bytes).collect::<Vec<_>>(), rows_format, 0, format, &mut tiled);
            unit.untilize(&[tile.tile(); 2], rows_format, &mut untiled.chunks_mut(2 * row_bytes).collect::<Vec<_>>());
            (tiled, untiled)
        });
        assert!(over_zeros == over_ones, "{format} with {settings:?}");
    }
}
