//! Matrix products and their plans.

use ndarray::{Axis, Ix2};
use tt_ops::DataFormat::Bf16;
use tt_ops::{Board, Code, Context, Cores, Fidelity, Matmul, Placement, Plan, Sharding, Sharing, Storage, Tensor};

use crate::elementwise::{ACTIVATIONS, activate};
use crate::harness::{Case, Exact, OPERAND, assert_close, cases, read};

/// NumPy's product of two arrays of at least two dimensions.
pub fn product(a: &Exact, b: &Exact) -> Exact {
    let (mut a, mut b) = (a.view(), b.view());
    if a.ndim() == 2 && b.ndim() == 2 {
        let [a, b] = [a, b].map(|matrix| matrix.into_dimensionality::<Ix2>().unwrap());
        return a.dot(&b).into_dyn();
    }
    match a.ndim().cmp(&b.ndim()) {
        std::cmp::Ordering::Less => a.insert_axis_inplace(Axis(0)),
        std::cmp::Ordering::Greater => b.insert_axis_inplace(Axis(0)),
        std::cmp::Ordering::Equal => {}
    }
    let part = |index: usize| {
        let [a, b] = [a.view(), b.view()].map(|all| all.index_axis(Axis(0), index % all.shape()[0]).to_owned());
        product(&a, &b)
    };
    let parts: Vec<_> = (0..a.shape()[0].max(b.shape()[0])).map(part).collect();
    ndarray::stack(Axis(0), &parts.iter().map(|part| part.view()).collect::<Vec<_>>()).unwrap()
}

pub fn transposed(values: &Exact) -> Exact {
    let mut values = values.clone();
    values.swap_axes(values.ndim() - 2, values.ndim() - 1);
    values
}

/// A product's error, relative to the sum of its terms' sizes: one operand register for the left, the two bits fewer
/// that the multiplier takes of the right, the grid of a group sum, and the reload of a partial sum.
pub const PRODUCT: f64 = 5.0 * OPERAND;

/// What a sum in a 16-bit DST adds to that, in these tests: a few roundings to 8 bits, of sums that mostly cancel.
pub const NARROW_SUM: f64 = 4.0 / 256.0;

fn any_plan(case: &mut Case, tiles: [usize; 3]) -> Plan {
    let sharing = case.pick(&[Sharing::None, Sharing::Left, Sharing::Right, Sharing::Both]);
    let grid = match sharing {
        Sharing::Left => [1, case.rng.u32(1..14)],
        Sharing::Right => [case.rng.u32(1..14), 1],
        _ => [case.rng.u32(1..4), case.rng.u32(1..4)],
    };
    let block = tiles.map(|side| case.rng.u32(1..=side as u32));
    let inner = tiles[1] as u32;
    let parts = if case.rng.bool() { 1 } else { inner.div_ceil(case.rng.u32(1..=inner)) };
    Plan::new(sharing, grid).with_parts(parts).with_block(block).with_sub_block(case.pick(&[
        [1, 1],
        [2, 2],
        [1, 4],
        [3, 1],
        [1, 2],
    ]))
}

#[test]
fn products_match_under_any_plan() {
    cases(60, |case| {
        let ([rows, inner, columns], full) = ([(); 3].map(|()| case.side(130)), case.pick(&[&[][..], &[3], &[2, 2]]));
        let (left_batch, right_batch, flip) = (case.shrunk(full), case.shrunk(full), case.rng.bool());
        let (a, left) = case.floats(&[left_batch, vec![rows, inner]].concat());
        let (b, right) =
            case.floats(&[right_batch, if flip { vec![columns, inner] } else { vec![inner, columns] }].concat());
        let right = if flip { transposed(&right) } else { right };
        let (bias, added) = case.floats(&[columns]);
        let ((activation, function), biased) = (case.pick(&ACTIVATIONS), case.rng.bool());
        // Without phases the right operand keeps 4 fraction bits and the left 6.
        let (fidelity, dropped) =
            case.pick(&[(Fidelity::HiFi4, 0.0), (Fidelity::HiFi4, 0.0), (Fidelity::LoFi, 5.0 / 64.0)]);

        let mut matmul = Matmul::new(&a, &b).format(case.float()).fidelity(fidelity);
        matmul = if flip { matmul.transposed() } else { matmul };
        matmul = if case.rng.bool() { matmul.sum_in_dst() } else { matmul };
        matmul = if case.rng.u32(..6) == 0 { matmul.split_signs() } else { matmul };
        matmul = if biased { matmul.bias(&bias) } else { matmul };
        matmul = activation.map_or(matmul, |activation| matmul.activation(activation));
        if case.rng.u32(..3) > 0 {
            matmul = matmul.plan(any_plan(case, [rows, inner, columns].map(|side| side.div_ceil(32))));
        }
        println!("{matmul:?}");
        let added = added * f64::from(biased);
        let error = (product(&left.abs(), &right.abs()) + added.abs()) * (PRODUCT + dropped);
        let [expected, error] = activate(function, &(product(&left, &right) + added), error);
        assert_close(&matmul.run().unwrap(), &expected, &error);
    });
}

#[test]
fn narrow_sums_match_in_runs_of_any_length() {
    cases(6, |case| {
        let (inner, depth) = (case.rng.usize(600..700), case.pick(&[1, 7, 11, 19]));
        let (a, left) = case.floats(&[70, inner]);
        let (b, right) = case.floats(&[inner, 130]);
        let plan = Plan::new(Sharing::Both, [2, 1]).with_block([2, depth, 5]).with_sub_block([2, 4]);
        let y = Matmul::new(&a, &b).format(Bf16).sum_in_bf16().plan(plan).run().unwrap();
        assert_close(&y, &product(&left, &right), &(product(&left.abs(), &right.abs()) * PRODUCT));
    });
}

#[test]
fn a_deep_sum_is_split_among_cores() {
    cases(2, |case| {
        let (a, left) = case.uniform(&[33, 4100], Bf16, -2.0, 2.0);
        let values = case.values(&[4100, 20], -2.0, 2.0);
        let b = Tensor::from_ndarray(&case.context, &values, Bf16).unwrap();
        let (right, matmul) = (read(&b), Matmul::new(&a, &b));
        assert!(matmul.ranking().unwrap()[0].plan.parts > 1);
        let error = product(&left.abs(), &right.abs()) * PRODUCT / 8.0;
        assert_close(&matmul.run().unwrap(), &product(&left, &right), &error);
    });
}

#[test]
fn cores_multiply_the_shards_that_they_hold() {
    let context = Context::open(Board::N150).unwrap();
    let sharding = Sharding::height(Cores::grid(3, 2));
    let a = Tensor::from_slice(&context, &[1.0; 6 * 256 * 64], [6 * 256, 64], Storage::new(Bf16).placed(sharding));
    let (a, b) = (a.unwrap(), Tensor::from_slice(&context, &[0.5; 64 * 32], [64, 32], Bf16).unwrap());
    let matmul = Matmul::new(&a, &b).placement(sharding);
    let plan = Plan::new(Sharing::Right, [6, 1]).with_block([2, 2, 1]).with_sub_block([2, 1]);
    let elsewhere = a.to_placement(Sharding::height(Cores::new(1..4, 1..3))).unwrap();
    let (near, far) = (matmul.predict(plan).unwrap(), Matmul::new(&elsewhere, &b).predict(plan).unwrap());
    assert!(near < far, "{near} cycles on its own shards, and {far} on others");

    let y = matmul.plan(plan).run().unwrap();
    assert!(matches!(y.placement(), Placement::Sharded(kept) if kept.cores == sharding.cores));
    assert_eq!(y.to_vec::<f32>().unwrap(), [32.0; 6 * 256 * 32]);
}

#[test]
fn vectors_lose_their_dimension_and_linear_takes_pytorch_weights() {
    let context = Context::open(Board::N150).unwrap();
    let vector = Tensor::from_slice(&context, &[1.0, 2.0], [2], Bf16).unwrap();
    let matrix = Tensor::from_slice(&context, &[1.0, 2.0, 3.0, 4.0], [2, 2], Bf16).unwrap();
    let parts = |y: Tensor| (y.shape().to_vec(), y.to_vec::<f32>().unwrap());
    assert_eq!(parts(vector.matmul(&matrix).unwrap()), (vec![2], vec![7.0, 10.0]));
    assert_eq!(parts(matrix.matmul(&vector).unwrap()), (vec![2], vec![5.0, 11.0]));
    assert_eq!(parts(vector.matmul(&vector).unwrap()), (vec![], vec![5.0]));
    assert_eq!(parts(vector.linear(&matrix, Some(&vector), None).unwrap()), (vec![2], vec![6.0, 13.0]));
}

#[test]
fn wormholes_cancellation_fault_is_avoided() {
    // The first tile leaves -(1 + 2^-23) in a 32-bit DST, and the second adds 1.
    let context = Context::open(Board::N150).unwrap();
    let mut row = [0.0; 64];
    (row[0], row[16], row[32]) = (-1.0, -f32::EPSILON, 1.0);
    let a = Tensor::from_slice(&context, &row, [64], Bf16).unwrap();
    let b = Tensor::from_slice(&context, &[1.0; 64], [64], Bf16).unwrap();
    let plan = Plan::new(Sharing::None, [1, 1]).with_block([1, 2, 1]);
    let run = |matmul: Matmul<'_>| matmul.plan(plan).run().map(|y| y.to_vec::<f32>().unwrap()[0]);
    assert!(run(Matmul::new(&a, &b)).unwrap().abs() <= f32::EPSILON);
    assert_eq!(run(Matmul::new(&a, &b).sum_in_dst()).unwrap_err().code(), Code::DstFault);

    // Within a tile it remains, and the error names the way round it.
    let near: Vec<f32> = (0..64).map(|at| if at < 24 { row[2 * at] } else { 0.0 }).collect();
    let near = Tensor::from_slice(&context, &near, [64], Bf16).unwrap();
    let error = run(Matmul::new(&near, &b)).unwrap_err();
    assert!(error.code() == Code::DstFault && error.to_string().contains("split_signs"), "{error}");
    assert!(run(Matmul::new(&near, &b).split_signs()).unwrap().abs() <= f32::EPSILON);
}

/// Whether the fault strikes a product of normal values, by default and with `sum_in_dst`.
fn is_struck(seed: u64, side: usize) -> [bool; 2] {
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut normal = || (-2.0 * (1.0 - rng.f32()).ln()).sqrt() * (std::f32::consts::TAU * rng.f32()).cos();
    let values = [(); 2].map(|()| (0..side * side).map(|_| normal()).collect::<Vec<_>>());
    let context = Context::open(Board::N150).unwrap();
    let [a, b] = values.each_ref().map(|values| Tensor::from_slice(&context, values, [side, side], Bf16).unwrap());
    let plan = Plan::new(Sharing::Both, [4, 4]).with_block([2, side as u32 / 32, 2]).with_sub_block([2, 2]);
    let matmul = Matmul::new(&a, &b).plan(plan);
    [matmul, matmul.sum_in_dst()]
        .map(|matmul| matmul.run().inspect_err(|error| assert_eq!(error.code(), Code::DstFault)).is_err())
}

#[test]
#[ignore = "a measurement for the manual"]
fn how_often_the_fault_strikes() {
    let struck: Vec<_> = (0..100).map(|seed| is_struck(seed, 512)).collect();
    let [by_default, in_dst] = [0, 1].map(|way| struck.iter().filter(|struck| struck[way]).count());
    println!("of 100 512-cubed products, {by_default} fail by default, and {in_dst} with `sum_in_dst`");
    assert_eq!(by_default, 0);
}

#[test]
fn the_ranking_predicts_the_run() {
    for board in [Board::N150, Board::P150] {
        let context = Context::open(board).unwrap();
        let [a, b] = [[128, 256], [256, 160]].map(|shape| Tensor::zeros(&context, shape, Bf16).unwrap());
        let matmul = Matmul::new(&a, &b);
        let ranking = matmul.ranking().unwrap();
        for sharing in [Sharing::None, Sharing::Left, Sharing::Right, Sharing::Both] {
            assert!(ranking.iter().any(|ranked| ranked.plan.sharing == sharing), "{sharing:?} is not listed");
        }
        assert!(ranking.is_sorted_by_key(|ranked| (!ranked.simulated, ranked.cycles)));
        matmul.run().unwrap();
        assert_eq!(context.take_profile().operations()[0].cycles, ranking[0].cycles);
        for ranked in ranking.iter().step_by(7) {
            assert!(ranking[0].cycles as f64 <= 1.05 * matmul.predict(ranked.plan).unwrap() as f64, "{ranked:?}");
        }
    }
}

#[test]
fn plans_shrink_when_tensors_fill_l1() {
    let context = Context::open(Board::N150).unwrap();
    let a = Tensor::from_slice(&context, &[1.0; 256 * 256], [256, 256], Bf16).unwrap();
    let roomy = Matmul::new(&a, &a).ranking().unwrap().len();
    let tiles = (context.device().l1_for_buffers().len() - 30_000) / 2048;
    let _filler = context.device().alloc_in::<tt_runtime::Bf16>([32 * 64, 32 * tiles], tt_ops::Placement::L1).unwrap();
    assert!(Matmul::new(&a, &a).ranking().unwrap().len() < roomy);
    assert_eq!(a.matmul(&a).unwrap().to_vec::<f32>().unwrap(), [256.0; 256 * 256]);
}
