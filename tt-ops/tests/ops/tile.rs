//! Tile programs, under the plans that the planner lists and not only the one that it takes.

use ndarray::{Axis as Dimension, Ix3, s};
use tt_ops::DataFormat::{self, *};
use tt_ops::tile::{Axis, IndexMap, Reduction, TileBuilder, TileProgram};
use tt_ops::{Binary, Board, Code, Context, Tensor, Unary};

use crate::harness::{Case, Exact, OPERAND, SINGLE, assert_close, cases, read};

/// Checks the results of the chosen plan, of no planning, and of some listed plans.
fn under_plans(case: &mut Case, program: &TileProgram, inputs: &[&Tensor], check: impl Fn(&[Tensor])) {
    let context = case.context.clone();
    let launch = program.on(&context, inputs);
    let ranking = launch.ranking().unwrap();
    let listed = (0..3).map(|_| ranking[case.rng.usize(..ranking.len())].plan.clone());
    for plan in [ranking[0].plan.clone(), launch.unplanned().unwrap()].into_iter().chain(listed) {
        println!("{plan}");
        check(&launch.clone().plan(plan).run().unwrap());
    }
}

fn product(a: &Exact, b: &Exact) -> Exact {
    let [a, b] = [a, b].map(|x| x.view().into_dimensionality::<Ix3>().unwrap());
    let matrices: Vec<_> =
        (0..a.dim().0).map(|at| a.slice(s![at, .., ..]).dot(&b.slice(s![at % b.dim().0, .., ..]))).collect();
    ndarray::stack(Dimension(0), &matrices.iter().map(|matrix| matrix.view()).collect::<Vec<_>>()).unwrap().into_dyn()
}

fn plain(case: &mut Case) -> DataFormat {
    case.pick(&[Bf16, F32])
}

#[test]
fn products_with_a_bias_and_a_residual() {
    cases(8, |case| {
        let [batch, m, depth, n] = [case.rng.usize(1..4), case.side(200), case.side(400), case.side(200)];
        let (h, i, k, j) =
            (Axis::batch("h", batch), Axis::parallel("i", m), Axis::sequential("k", depth), Axis::parallel("j", n));
        let (is_transposed, is_shared) = (case.rng.bool(), case.rng.bool());
        let right_batch = if is_shared { Axis::ONE } else { h };
        let (a, left) = case.floats(&[batch, m, depth]);
        let (b, right) = case.floats(&[
            if is_shared { 1 } else { batch },
            if is_transposed { n } else { depth },
            if is_transposed { depth } else { n },
        ]);
        let [bias_format, residual_format, format] = [(); 3].map(|()| plain(case));
        let (bias, biases) = case.uniform(&[n], bias_format, -2.0, 2.0);
        let (residual, residuals) = case.uniform(&[batch, m, n], residual_format, -2.0, 2.0);

        let p = TileBuilder::new("layer");
        let a_block = p.load("a", a.format(), [h, i, k]);
        let b_block = p.load("b", b.format(), if is_transposed { [right_batch, j, k] } else { [right_batch, k, j] });
        let sum = a_block.matmul(b_block).total(Reduction::Sum) + p.load("bias", bias_format, [j]);
        p.store("y", format, [h, i, j], sum.unary(Unary::Relu) + p.load("residual", residual_format, [h, i, j]));

        let right = if is_transposed { right.permuted_axes(vec![0, 2, 1]) } else { right };
        let expected = (product(&left, &right) + &biases).mapv(|sum| sum.max(0.0)) + &residuals;
        let error = product(&left.abs(), &right.abs()) * 3.0 * OPERAND + 1e-6;
        under_plans(case, &p.build().unwrap(), &[&a, &b, &bias, &residual], |y| assert_close(&y[0], &expected, &error));
    });
}

#[test]
fn reductions_of_an_expression_are_exact_along_either_axis() {
    cases(8, |case| {
        let (rows, columns) = (case.side(300), case.side(300));
        let format = plain(case);
        let (x, values) = case.uniform(&[rows, columns], format, -2.0, 2.0);
        let (side, reduction) = (case.rng.usize(..2), case.pick(&[Reduction::Sum, Reduction::Max, Reduction::Min]));
        let mut axes = [Axis::parallel("i", rows), Axis::parallel("j", columns)];
        let is_whole = case.rng.bool();
        axes[side] = if is_whole { Axis::whole } else { Axis::sequential }("k", values.shape()[side]);
        let mut kept = axes;
        kept[side] = Axis::ONE;

        let p = TileBuilder::new("reduce");
        let terms = p.load("x", format, axes) * 4.0;
        p.store("y", F32, kept, if is_whole { terms.reduce(reduction, axes[side]) } else { terms.total(reduction) });

        let fold =
            |start, merge: fn(f64, f64) -> f64| values.fold_axis(Dimension(side), start, |all, x| merge(*all, 4.0 * x));
        let (expected, error) = match reduction {
            Reduction::Sum => (fold(0.0, |a, b| a + b), fold(0.0, |a, b| a + b.abs()) * 8.0 * SINGLE),
            Reduction::Max => (fold(f64::MIN, f64::max), fold(0.0, |_, _| 0.0)),
            _ => (fold(f64::MAX, f64::min), fold(0.0, |_, _| 0.0)),
        };
        let [expected, error] = [expected, error].map(|array| array.insert_axis(Dimension(side)));
        under_plans(case, &p.build().unwrap(), &[&x], |y| assert_close(&y[0], &expected, &error));
    });
}

#[test]
fn a_causal_softmax_of_a_product_feeds_another() {
    cases(4, |case| {
        let [queries, keys, features] = [case.side(100), case.side(100), case.side(64)];
        let (i, j, d) = (Axis::parallel("i", queries), Axis::whole("j", keys), Axis::whole("d", features));
        let format = plain(case);
        let (q, query) = case.uniform(&[1, queries, features], format, -0.5, 0.5);
        let (k, key) = case.uniform(&[1, keys, features], format, 0.1, 0.5);

        let p = TileBuilder::new("attend");
        let q_block = p.load("q", format, [i, d]);
        let k_block = p.load("k", format, [j, d]);
        let is_seen = p.positions(j).binary(Binary::Le, p.positions(i).transposed());
        let powers = is_seen.select(q_block.matmul(k_block).unary(Unary::Exp), p.number(0.0));
        p.store("y", F32, [Axis::ONE, i, d], powers.matmul(k_block) / powers.reduce(Reduction::Sum, j));

        let mut powers = product(&query, &key.clone().permuted_axes(vec![0, 2, 1])).exp();
        powers.indexed_iter_mut().filter(|(at, _)| at[2] > at[1]).for_each(|(_, power)| *power = 0.0);
        let expected = product(&powers, &key) / powers.sum_axis(Dimension(2)).insert_axis(Dimension(2));
        under_plans(case, &p.build().unwrap(), &[&q, &k], |y| {
            assert_close(&y[0], &expected, &(&expected * 8.0 * OPERAND))
        });
    });
}

#[test]
fn a_wide_expression_spills_and_keeps_nan() {
    cases(2, |case| {
        let (i, j) = (Axis::parallel("i", 40), Axis::parallel("j", 70));
        let mut values = case.values(&[40, 70], -1.0, 1.0);
        values[[3, 5]] = f64::NAN;
        let (x, values) = case.upload(&values, Bf16);
        let (column, steps) = case.uniform(&[40, 1], I32, -9.0, 9.0);

        let p = TileBuilder::new("wide");
        let x_block = p.load("x", Bf16, [i, j]);
        let step = p.load("column", I32, [i, Axis::ONE]).binary(Binary::Mul, p.integer(3)).to_floats();
        // All six are needed twice, so they cannot stay in four slots.
        let terms: Vec<_> = (1..=6).map(|term| x_block * term as f32 + step).collect();
        let sum = terms.iter().fold(p.number(0.0), |sum, term| sum + *term);
        p.store("y", F32, [j, i], terms.iter().fold(sum, |sum, term| sum + *term * *term).transposed());

        let terms = || (1..=6).map(|term| &values * f64::from(term) + &steps * 3.0);
        let expected =
            terms().fold(Exact::zeros(values.shape()), |sum, term| sum + &term * &term + term).reversed_axes();
        under_plans(case, &p.build().unwrap(), &[&x, &column], |y| {
            for (got, want) in read(&y[0]).iter().zip(&expected) {
                assert!((got - want).abs() < 1e-2 || got.is_nan() && want.is_nan(), "{got} is not {want}");
            }
        });
    });
}

#[test]
fn a_map_splits_heads_and_swaps_halves() {
    cases(2, |case| {
        let (x, values) = case.uniform(&[50, 3 * 64], Bf16, -1.0, 1.0);
        let (head, token, feature) =
            (Axis::batch("head", 3), Axis::parallel("token", 50), Axis::parallel("feature", 64));
        let swapped = IndexMap::new([50, 192], [token, feature]).starting_at(1).along(feature, 2, -1);
        let p = TileBuilder::new("heads");
        p.store("y", Bf16, [head, token, feature], p.load("x", Bf16, swapped.along(token, 2, 6).along(head, 3, 2)));
        let expected = Exact::from_shape_fn(vec![3, 50, 64], |at| values[[at[1], at[0] * 64 + (at[2] + 32) % 64]]);
        under_plans(case, &p.build().unwrap(), &[&x], |y| assert_eq!(read(&y[0]), expected));
    });
}

#[test]
fn mistakes_name_their_cause() {
    let (i, j, k) = (Axis::parallel("i", 64), Axis::parallel("j", 64), Axis::sequential("k", 64));
    let mistake = |record: &dyn Fn(&TileBuilder)| {
        let p = TileBuilder::new("wrong");
        record(&p);
        p.build().unwrap_err().diagnostics()[0].message.replace("in the tile program `wrong`, ", "")
    };
    let without_total =
        mistake(&|p| p.store("y", F32, [i, j], p.load("a", F32, [i, k]).matmul(p.load("b", F32, [k, j]))));
    assert_eq!(without_total, "the block for `y` is not there when it is stored");
    let parallel_sum =
        mistake(&|p| p.store("y", F32, [i, Axis::ONE], p.load("a", F32, [i, j]).reduce(Reduction::Sum, j)));
    assert_eq!(parallel_sum, "`j` cannot be reduced");
    let crossed = mistake(&|p| p.store("y", F32, [i, j], p.load("a", F32, [i, j]) + p.load("b", F32, [j, i])));
    assert_eq!(crossed, "an element-wise operation takes a block of [i, j], and is given [j, i]");
    let past_the_end = IndexMap::new([64, 64], [i, j]).along(j, 2, 1).along(i, 2, 3);
    let outside = mistake(&|p| p.store("y", F32, [i, j], p.load("a", F32, past_the_end.clone())));
    assert_eq!(outside, "the map of `a` is wrong: it reaches tiles 0 to 4, and shape [64, 64] has 4");
    assert!(
        mistake(&|p| p.store("y", F32, [i, j], p.load("a", F32, [Axis::parallel("i", 0), j]))).contains("length 0")
    );

    let one_name = mistake(&|p| p.store("x", F32, [i, j], p.load("x", F32, [i, j])));
    assert_eq!(one_name, "two tensors are called `x`");
    let for_each_step = mistake(&|p| _ = p.load("bias", F32, [i, j]).total(Reduction::Sum));
    assert_eq!(for_each_step, "a total sums a block that is the same in every step");
    assert_eq!(mistake(&|p| _ = p.carry([i, Axis::whole("none", 0)], 0.0)), "a carry cannot have the axis `none`");

    let p = TileBuilder::new("copy");
    p.store("y", F32, [i, j], p.load("x", F32, [i, j]));
    let (program, context) = (p.build().unwrap(), Context::open(Board::N150).unwrap());
    let code = |shape: [usize; 2], format| {
        program.on(&context, &[&Tensor::zeros(&context, shape, format).unwrap()]).run().unwrap_err().code()
    };
    assert_eq!([code([64, 63], F32), code([64, 64], Bf16)], [Code::Shape, Code::FormatMismatch]);
}
