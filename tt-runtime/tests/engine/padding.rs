//! Padding may hold anything. A launch that passes gives the same bits whatever it holds.

use tt_kernel_ir::tile_index;
use tt_runtime::{Bf16, Board, Code, Core, DataFormat, Device, Placement, Tensor, Verdict};

use crate::judge::n150;

/// Runs up to four rounds of two operations. The pages are `x`, `w`, a mask, a scaler, and each round's result.
#[tt_kernel::program(buffers(given = 4, results = 4, out = 1))]
#[requires(rounds > 0)]
mod steps {
    use tt_kernel::prelude::*;

    #[reader]
    fn read(noc: Noc0, x: Input<Bf16>, w: Input<Bf16>, kept: (u32, u32), clears: bool, mut given: Producer<Bf16>) {
        let mut pages = given.reserve(4);
        noc.read(x.page(0), &mut pages[0]);
        noc.read(w.page(0), &mut pages[1]);
        noc.read_barrier();
        if clears {
            fill_padding(noc, &mut pages[1], kept, 0.0);
        }
        fill_mask(noc, &mut pages[2], kept, 1.0, 0.0);
        noc.fill(&mut pages[3], 1.0);
        pages.push();
    }

    #[device]
    fn apply(slot: &Slot, other: &Slot, op: u32, a: &Front<Bf16>, b: &Front<Bf16>) {
        match op {
            0 => slot.copy(a),
            1 => slot.transpose(a),
            2 => slot.add(a, b),
            3 => slot.mul(a, b),
            4 => slot.add_bcast_row(a, b),
            5 => slot.mul_bcast_col(a, b),
            6 => slot.mul_bcast_scalar(a, b),
            7 => slot.matmul(a, b),
            8 => slot.matmul_transposed(a, b),
            9 => slot.reduce_sum_row(a, b),
            10 => slot.reduce_sum_col(a, b),
            11 => slot.reduce_sum_scalar(a, b),
            12 => slot.reduce_max_row(a, b),
            13 => slot.reduce_max_col(a, b),
            14 => slot.mul_tile(b),
            15 => slot.add_tile(b),
            16 => slot.mul_scalar(0.0),
            17..=20 => {
                other.copy(b);
                match op {
                    17 => slot.mask(other),
                    18 => slot.mul_slot(other),
                    19 => slot.max(other),
                    _ => slot.select(other, other),
                }
            }
            21 => {
                // A condition that only the math knows.
                other.copy(b);
                other.square();
                slot.mask(other);
            }
            _ => {}
        }
    }

    #[compute]
    fn compute<A: Accumulator>(
        mut regs: DstRegs<A>,
        rounds: u32,
        ops: [(u32, u32, u32); 8],
        mut given: Consumer<Bf16>,
        mut results: Local<Bf16>,
        mut out: Producer<Bf16>,
    ) {
        let pages = given.wait(4);
        let mut earlier = results.consumer.wait(0);
        for round in 0..rounds {
            earlier.grow_to(round);
            let dst = regs.acquire();
            for step in 2 * round..2 * round + 2 {
                let (op, a, b) = ops[step as usize];
                let a = if a < 4 { &pages[a] } else { &earlier[a - 4] };
                let b = if b < 4 { &pages[b] } else { &earlier[b - 4] };
                apply(&dst[0], &dst[1], op, a, b);
            }
            let dst = dst.commit();
            let mut result = if round + 1 < rounds { results.producer.reserve(1) } else { out.reserve(1) };
            dst[0].pack(&mut result[0]);
            dst.release();
            result.push();
        }
        earlier.pop();
        pages.pop();
    }

    #[writer]
    fn write(noc: Noc1, y: Output<Bf16>, mut out: Consumer<Bf16>) {
        let tile = out.wait(1);
        noc.write(&tile[0], y.page(0));
        noc.write_barrier();
        tile.pop();
    }
}

const X: u32 = 0;
const W: u32 = 1;
const MASK: u32 = 2;
const ONES: u32 = 3;
const FIRST_RESULT: u32 = 4;
const NOTHING: (u32, u32, u32) = (99, X, X);

#[derive(Clone, Copy, Debug)]
struct Case {
    /// Of `x`, `w` and the result.
    shapes: [[usize; 2]; 3],
    kept: (u32, u32),
    clears: bool,
    is_wide: bool,
    rounds: u32,
    ops: [(u32, u32, u32); 8],
}

/// Small numbers, with one of `padding` everywhere else.
fn padded(device: &Device, shape: [usize; 2], padding: &[f32]) -> Tensor<Bf16> {
    let mut bytes = [[0; 2]; 1024];
    for (row, column) in (0..32).flat_map(|row| (0..32).map(move |column| (row, column))) {
        let is_data = row < shape[0] && column < shape[1];
        let value =
            if is_data { ((row + 2 * column) % 3 + 1) as f32 } else { padding[(5 * row + column) % padding.len()] };
        bytes[tile_index(row as u32, column as u32) as usize] = ((value.to_bits() >> 16) as u16).to_le_bytes();
    }
    device.upload_bytes(DataFormat::Bf16, bytes.as_flattened(), shape, Placement::Dram).unwrap()
}

impl Case {
    fn run(self, device: &Device, padding: &[f32]) -> (Verdict, Result<Vec<u32>, Code>) {
        let Self { shapes, kept, clears, rounds, ops, .. } = self;
        let (x, w) = (&padded(device, shapes[0], padding), &padded(device, shapes[1], padding));
        let y = &mut device.alloc(shapes[2]).unwrap();
        let args = steps::Args { x, w, y, kept, clears, rounds, ops };
        let launch = match self.is_wide {
            true => args.on::<tt_kernel::prelude::Acc32>(Core::new(0, 0)),
            false => args.on::<tt_kernel::prelude::Acc16>(Core::new(0, 0)),
        };
        let verdict = device.verify(&launch);
        let values = device.run(launch.allow_dst_fault(true)).and_then(|_| device.download(y));
        (verdict, values.map(|values| values.into_iter().map(f32::to_bits).collect()).map_err(|error| error.code()))
    }
}

#[test]
fn a_mask_counts_only_if_it_removes_infinities_on_its_unit() {
    let sum_after = |op, is_wide| {
        let mut ops = [NOTHING; 8];
        ops[..3].copy_from_slice(&[(0, X, X), (op, X, MASK), (9, FIRST_RESULT, ONES)]);
        let case = Case { shapes: [[1, 20], [1, 1], [1, 1]], kept: (1, 20), clears: false, is_wide, rounds: 2, ops };
        let (verdict, sum) = case.run(&n150(), &[f32::INFINITY, f32::NAN]);
        (verdict.into_result().map(drop).map_err(|error| error.code()), sum)
    };
    let sum = Ok(vec![40.0_f32.to_bits()]);
    for (op, is_wide) in [(14, true), (17, true), (18, false)] {
        assert_eq!(sum_after(op, is_wide), (Ok(()), sum.clone()), "{op}");
    }
    for (op, is_wide) in [(99, true), (15, true), (16, true), (18, true), (19, false)] {
        assert_eq!(sum_after(op, is_wide), (Err(Code::PaddingDependence), Err(Code::PaddingDependence)), "{op}");
    }
    assert_eq!(sum_after(21, true), (Err(Code::Undecided), sum));
}

#[test]
fn zeros_on_one_side_of_a_product_cancel_the_padding_of_the_other() {
    for clears in [true, false] {
        let mut ops = [NOTHING; 8];
        ops[0] = (7, X, W);
        let case = Case { shapes: [[3, 20], [20, 5], [3, 5]], kept: (20, 32), clears, is_wide: false, rounds: 1, ops };
        let (verdict, product) = case.run(&n150(), &[f32::NEG_INFINITY]);
        assert_eq!((matches!(verdict, Verdict::Safe(_)), product.is_ok()), (clears, clears));
    }
}

fn random_case(random: &mut fastrand::Rng) -> Case {
    let sides = [1, 5, 16, 20, 32, 32];
    let side = |random: &mut fastrand::Rng| random.choice(sides).unwrap();
    let [rows, inner, columns] = [(); 3].map(|()| side(random));
    let x = [rows, inner];
    let w = random.choice([x, [inner, columns], [columns, inner]]).unwrap();
    let result = random.choice([x, [rows, columns], [rows, 1], [1, inner], [1, 1]]).unwrap();
    let kept = random.choice([x, w]).unwrap();
    let ops = std::array::from_fn(|step| {
        let op = if step % 2 == 0 {
            random.u32(..14)
        } else {
            random.choice([3, 7, 14, 15, 16, 17, 18, 19, 20, 21, 99, 99]).unwrap()
        };
        let [a, b] = [(); 2].map(|()| random.u32(..FIRST_RESULT + step as u32 / 2));
        (op, a, if (12..14).contains(&op) { ONES } else { b })
    });
    let (clears, is_wide, rounds) = (random.bool(), random.bool(), random.u32(1..=4));
    Case { shapes: [x, w, result], kept: (kept[0] as u32, kept[1] as u32), clears, is_wide, rounds, ops }
}

#[test]
fn what_passes_gives_the_same_bits_whatever_the_padding_holds() {
    let devices = [Board::N150, Board::P150].map(|board| Device::open(board).unwrap());
    let count = std::env::var("TT_PROGRAMS").map_or(600, |count| count.parse().unwrap());
    let [mut safe, mut undecided, mut refused] = [0; 3];
    for seed in 0..count {
        let case = random_case(&mut fastrand::Rng::with_seed(seed));
        let device = &devices[seed as usize % 2];
        let (verdict, clean) = case.run(device, &[0.0]);
        match (&verdict, &clean) {
            (Verdict::Safe(_), Ok(_)) => safe += 1,
            (Verdict::Undecided(_), Ok(_)) => undecided += 1,
            (Verdict::Undecided(_) | Verdict::Faulty(_), Err(_)) => refused += 1,
            _ => panic!("seed {seed}: {case:?} gives {clean:?}, but is {verdict}"),
        }
        for padding in [&[f32::NAN, 3.0][..], &[f32::INFINITY, -7.0, f32::NEG_INFINITY], &[1e30]] {
            if clean.is_ok() {
                assert_eq!(case.run(device, padding).1, clean, "seed {seed}: {case:?}");
            }
        }
    }
    assert!(safe > count / 8 && refused > count / 8 && undecided > 0, "{safe}, {undecided}, {refused}");
}
