//! `argmax`, `top_k` and sampling.

use ndarray::Axis;
use tt_ops::DataFormat::{Bf16, Bfp8, F16, F32, I32, U16, U32};
use tt_ops::{Board, Context, Sampling, Tensor};

use crate::harness::{cases, read};

#[test]
fn ranks_match_a_stable_sort() {
    cases(24, |case| {
        let is_long = case.rng.u32(..3) == 0;
        let shape = if is_long { vec![case.rng.usize(1..4), case.rng.usize(2001..9000)] } else { case.shape(1..=3) };
        let axis = if is_long { 1 } else { case.rng.usize(..shape.len()) };
        let format = case.pick(&[Bf16, Bf16, F32, F16, Bfp8, I32, U32, U16]);
        let (x, values) = case.any(&shape, format);
        let k = case.rng.usize(1..=shape[axis].min(70));
        let (best, places) = x.top_k(k, axis as isize).unwrap();
        let results =
            [best, places, x.argmax(axis as isize).unwrap(), x.argmin(axis as isize).unwrap()].map(|y| read(&y));
        let mut lines = results.each_ref().map(|result| result.lanes(Axis(axis)).into_iter());
        for line in values.lanes(Axis(axis)) {
            let mut order: Vec<usize> = (0..line.len()).collect();
            order.sort_by(|&a, &b| line[b].partial_cmp(&line[a]).unwrap());
            let least = order.iter().find(|&&index| line[index] == line[order[line.len() - 1]]).unwrap();
            let [best, places, greatest, lowest] = lines.each_mut().map(|lines| lines.next().unwrap().to_vec());
            assert_eq!(places, order[..k].iter().map(|&index| index as f64).collect::<Vec<_>>());
            assert_eq!(best, order[..k].iter().map(|&index| line[index]).collect::<Vec<_>>());
            assert_eq!((greatest, lowest), (vec![order[0] as f64], vec![*least as f64]));
        }
    });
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
    for (width, k) in [(1919, 2), (2047, 1), (1919, 320)] {
        let x = Tensor::zeros(&context, [2, width], Bf16).unwrap();
        assert_eq!(x.top_k(k, -1).unwrap().1.shape(), [2, k]);
    }
}
