//! `argmax`, `top_k` and sampling.

use ndarray::Axis;
use tt_ops::DataFormat::{Bf16, Bfp8, F16, F32, I32, U16, U32};
use tt_ops::{Board, Context, Sampling, Tensor};

use crate::harness::{Exact, cases, read};

/// Holds `top_k`, `argmax` and `argmin` to a stable sort.
fn assert_ranks(x: &Tensor, values: &Exact, axis: usize, k: usize) {
    let (best, places) = x.top_k(k, axis as isize).unwrap();
    let results = [best, places, x.argmax(axis as isize).unwrap(), x.argmin(axis as isize).unwrap()].map(|y| read(&y));
    let mut lines = results.each_ref().map(|result| result.lanes(Axis(axis)).into_iter());
    for line in values.lanes(Axis(axis)) {
        let mut order: Vec<usize> = (0..line.len()).collect();
        order.sort_by(|&a, &b| line[b].partial_cmp(&line[a]).unwrap());
        let least = order.iter().find(|&&index| line[index] == line[order[line.len() - 1]]).unwrap();
        let [best, places, greatest, lowest] = lines.each_mut().map(|lines| lines.next().unwrap().to_vec());
        assert_eq!(places, order[..k].iter().map(|&index| index as f64).collect::<Vec<_>>(), "{x:?} along {axis}");
        assert_eq!(best, order[..k].iter().map(|&index| line[index]).collect::<Vec<_>>());
        assert_eq!((greatest, lowest), (vec![order[0] as f64], vec![*least as f64]), "{x:?} along {axis}");
    }
}

#[test]
fn ranks_match_a_stable_sort() {
    cases(24, |case| {
        let is_long = case.rng.u32(..3) == 0;
        let shape = if is_long { vec![case.rng.usize(1..4), case.rng.usize(2001..9000)] } else { case.shape(1..=3) };
        let axis = if is_long { 1 } else { case.rng.usize(..shape.len()) };
        let format = case.pick(&[Bf16, Bf16, F32, F16, Bfp8, I32, U32, U16]);
        let (x, values) = case.any(&shape, format);
        assert_ranks(&x, &values, axis, case.rng.usize(1..=shape[axis].min(70)));
    });
}

#[test]
fn the_first_of_equal_elements_wins_along_any_axis() {
    let shapes: [(&[usize], usize); 7] = [
        (&[1, 17_000], 1),
        (&[2, 5, 333], 2),
        (&[37, 130], 1),
        (&[1500, 35], 0),
        (&[2, 45, 3], 1),
        (&[7, 2, 33, 5], 0),
        (&[150, 2, 3], 0),
    ];
    cases(4, |case| {
        for (shape, axis) in shapes {
            // Neighbours that differ only in their lower or their upper 16 bits, and the ends of each range.
            let (format, levels): (_, &[f64]) = case.pick(&[
                (F32, &[1.0, 1.0 + 1e-7, -1.0, -1.0 - 1e-7, 1e-40, f64::NEG_INFINITY][..]),
                (I32, &[-2_147_483_648.0, -65_536.0, -1.0, 0.0, 65_535.0, 65_536.0, 65_537.0]),
                (I32, &[2_147_483_647.0]),
                (U32, &[0.0, 1.0, 2_147_483_648.0, 4_294_967_294.0, 4_294_967_295.0]),
                (Bf16, &[f64::NEG_INFINITY, -2.0, 0.0, 3.0]),
                (Bf16, &[f64::NEG_INFINITY]),
            ]);
            let values = Exact::from_shape_simple_fn(shape, || case.pick(levels));
            let (x, values) = case.upload(&values, format);
            assert_ranks(&x, &values, axis, case.rng.usize(1..=shape[axis].min(70)));
        }
    });
}

#[test]
fn one_core_takes_a_line_that_is_longer_than_a_word_can_count() {
    let context = Context::open(Board::N150.with_grid(1, 1).unwrap()).unwrap();
    let values = Exact::from_shape_fn(vec![2, 40_000], |at| ((at[1] * 7919 + at[0]) % 39_989) as f64);
    let x = Tensor::from_ndarray(&context, &values.mapv(|value| value as f32), F32).unwrap();
    assert_ranks(&x, &values, 1, 1500);
}

#[test]
fn nan_wins_and_zeros_are_equal() {
    let context = Context::open(Board::N150).unwrap();
    for format in [Bf16, F32] {
        let values = [f32::INFINITY, -f32::NAN, f32::NAN, -0.0, 0.0, -1.0, 0.0, -0.0, 1.0];
        let x = Tensor::from_slice(&context, &values, [3, 3], format).unwrap();
        assert_eq!(x.argmax(1).unwrap().to_vec::<u32>().unwrap(), [1, 0, 2]);
        assert_eq!(x.argmin(1).unwrap().to_vec::<u32>().unwrap(), [1, 2, 0]);
        assert!(x.top_k(4, 1).unwrap_err().to_string().contains("4 of the 3"));

        // Rows of this length go to the vector unit.
        let long: Vec<_> = values.chunks(3).flat_map(|row| row.repeat(50)).collect();
        let x = Tensor::from_slice(&context, &long, [3, 150], format).unwrap();
        assert_eq!(x.argmax(1).unwrap().to_vec::<u32>().unwrap(), [1, 0, 2]);
        assert_eq!(x.argmin(1).unwrap().to_vec::<u32>().unwrap(), [1, 2, 0]);
        let (best, places) = x.top_k(2, 1).unwrap();
        assert_eq!(places.to_vec::<u32>().unwrap(), [1, 2, 0, 1, 2, 5]);
        let bits = |values: &[f32]| values.iter().map(|value| value.to_bits()).collect::<Vec<_>>();
        let stored = x.to_vec::<f32>().unwrap();
        assert_eq!(bits(&best.to_vec::<f32>().unwrap()), bits(&[1, 2, 150, 151, 302, 305].map(|at| stored[at])));
    }
}

#[test]
fn draws_follow_the_probabilities() {
    const DRAWS: usize = 2000;
    let context = Context::open(Board::P150).unwrap();
    let row = [0.1f32, 0.4, 0.0, 0.2, 0.3].map(f32::ln);
    let logits = Tensor::from_slice(&context, &row.repeat(DRAWS), [DRAWS, 5], F32).unwrap();
    let draw = |how| logits.sample(how).unwrap().to_vec::<u32>().unwrap();
    let plain = Sampling::new(1);
    for (how, weights) in [
        (plain, [1.0, 4.0, 0.0, 2.0, 3.0]),
        (plain.temperature(0.5), [1.0, 16.0, 0.0, 4.0, 9.0]),
        (plain.temperature(0.0), [0.0, 1.0, 0.0, 0.0, 0.0]),
        (plain.top_k(3), [0.0, 4.0, 0.0, 2.0, 3.0]),
        (plain.top_p(0.6), [0.0, 4.0, 0.0, 0.0, 3.0]),
    ] {
        let tokens = draw(how);
        for (token, weight) in weights.iter().enumerate() {
            let expected = DRAWS as f64 * weight / weights.iter().sum::<f64>();
            let count = tokens.iter().filter(|&&drawn| drawn as usize == token).count() as f64;
            assert!((count - expected).abs() <= 4.0 * expected.sqrt(), "{how:?} drew {token} {count} times");
        }
    }
    assert_eq!(draw(plain), draw(plain));
    assert_ne!(draw(plain), draw(Sampling::new(2)));
    for how in [plain.temperature(-1.0), plain.temperature(f32::NAN), plain.top_k(0), plain.top_p(0.0)] {
        assert!(logits.sample(how).is_err(), "{how:?}");
    }
}

#[test]
fn the_longest_parts_can_be_verified() {
    let device = tt_ops::Device::open(Board::N150.with_grid(1, 1).unwrap()).unwrap();
    let context = Context::with_runner(device, |device, _, launch| device.verify(launch).into_result());
    for (width, k) in [(1919, 2), (2047, 1), (1919, 320), (4096, 4096), (17_000, 1100)] {
        let x = Tensor::zeros(&context, [2, width], Bf16).unwrap();
        assert_eq!(x.top_k(k, -1).unwrap().1.shape(), [2, k]);
    }
}
