//! Graphs and values at which a rule of recognition or fusion could change the result.

use tt_compile::Binary::{Add, Div, Eq, Mul, Sub};
use tt_compile::Element::{Bf16, Bool, F16, F32, I32};
use tt_compile::{Array, Board, Element, Floats, Graph, Id, Options, Reduction, Result, Type, Unary, Window, compile};

/// A graph with the values of its inputs.
#[derive(Default)]
struct Case {
    graph: Graph,
    arrays: Vec<Array>,
}

impl Case {
    fn input(&mut self, element: Element, shape: &[usize], value: impl Fn(usize) -> f32) -> Result<Id> {
        let ty = Type::new(element, shape);
        let values = (0..ty.count()).map(value);
        self.arrays.push(match element.is_float() {
            true => Array::from_floats(element, shape, values.collect())?,
            false => Array::from_integers(element, shape, values.map(|value| value as i64).collect())?,
        });
        self.graph.input(&format!("x{}", self.arrays.len()), ty)
    }

    fn waves(&mut self, element: Element, shape: &[usize]) -> Result<Id> {
        let phase = self.arrays.len() as f32;
        self.input(element, shape, |at| (at as f32 * 1.7 + phase).sin())
    }

    /// Of four queries and four keys.
    fn scores(&mut self, element: Element) -> Result<Id> {
        let (query, key) = (self.waves(element, &[4, 8])?, self.waves(element, &[8, 4])?);
        self.graph.matmul(query, key)
    }

    fn attend(&mut self, scores: Id, element: Element) -> Result<Id> {
        let weights = self.graph.softmax(scores, 1)?;
        let weights = self.graph.cast(weights, element)?;
        let value = self.waves(element, &[4, 8])?;
        self.graph.matmul(weights, value)
    }

    fn run(&self, results: &[Id], options: &Options) -> Vec<f64> {
        let graph = self.with_results(results);
        let inputs: Vec<_> = graph.inputs().map(|(name, _)| name).zip(self.arrays.clone()).collect();
        elements(&compile(&graph, Board::N150, options).unwrap().run(&inputs).unwrap())
    }

    fn with_results(&self, results: &[Id]) -> Graph {
        let mut graph = self.graph.clone();
        for (position, &result) in results.iter().enumerate() {
            graph.output(&format!("y{position}"), result);
        }
        graph
    }

    #[track_caller]
    fn check(&self, results: &[Id], options: &Options, tolerance: f64) {
        let exact = elements(&self.with_results(results).evaluate(&self.arrays).unwrap());
        for (got, wanted) in self.run(results, options).into_iter().zip(exact) {
            assert!(got == wanted || (got - wanted).abs() <= tolerance, "{got} is not {wanted}");
        }
    }
}

fn elements(arrays: &[Array]) -> Vec<f64> {
    arrays.iter().flat_map(|array| array.doubles().into_owned()).collect()
}

/// 1 for each key of the first query.
fn first_row(at: usize) -> f32 {
    f32::from(at < 4)
}

#[test]
fn a_key_that_two_masks_hide_counts_as_one_that_either_does() -> Result<()> {
    let mut case = Case::default();
    let mut scores = case.scores(F32)?;
    let lowest = case.graph.scalar(F32, f32::MIN.into())?;
    for hidden in [case.input(Bool, &[4, 4], |at| f32::from(at % 4 > at / 4))?, case.input(Bool, &[4, 4], first_row)?] {
        scores = case.graph.select(hidden, lowest, scores)?;
    }
    let y = case.attend(scores, F32)?;
    case.check(&[y], &Options::default(), 1e-2);
    Ok(())
}

#[test]
fn a_wide_mask_of_narrow_attention_stays_finite() -> Result<()> {
    for element in [Bf16, F16] {
        let mut case = Case::default();
        let scores = case.scores(element)?;
        let scores = case.graph.cast(scores, F32)?;
        let mask = case.input(F32, &[4, 4], |at| first_row(at) * f32::MIN)?;
        let scores = case.graph.binary(Add, scores, mask)?;
        let y = case.attend(scores, element)?;
        case.check(&[y], &Options::default(), 3e-2);
    }
    Ok(())
}

#[test]
fn narrowing_keeps_a_given_or_computed_mask_finite() -> Result<()> {
    let mut case = Case::default();
    let scores = case.scores(F32)?;
    let given = case.input(F32, &[4, 4], |at| first_row(at) * f32::MIN)?;
    let hidden = case.input(I32, &[4, 4], first_row)?;
    let hidden = case.graph.cast(hidden, F32)?;
    let computed = case.graph.with_number(Mul, hidden, f32::MIN.into())?;
    let mut results = Vec::new();
    for mask in [given, computed] {
        let scores = case.graph.binary(Add, scores, mask)?;
        results.push(case.graph.softmax(scores, 1)?);
    }
    case.check(&results, &Options::default().floats(Floats::Bf16), 3e-2);
    Ok(())
}

#[test]
fn a_product_waits_for_an_operand_that_is_broadcast_on_the_device() -> Result<()> {
    let mut case = Case::default();
    let (x, weight) = (case.waves(F32, &[4, 8])?, case.waves(F32, &[8, 6])?);
    let first = case.graph.matmul(x, weight)?;
    let column = case.waves(F32, &[8, 1])?;
    let repeated = case.graph.broadcast(column, &[8, 6])?;
    let second = case.graph.matmul(x, repeated)?;
    case.check(&[first, second], &Options::default(), 1e-2);
    Ok(())
}

#[test]
fn a_product_ignores_what_a_slice_leaves_out() -> Result<()> {
    let mut case = Case::default();
    let x = case.input(F32, &[8, 8], |at| if at / 8 < 5 && at % 8 < 5 { at as f32 } else { f32::INFINITY })?;
    let rows = case.graph.narrow(x, 0, 0..5)?;
    let corner = case.graph.narrow(rows, 1, 0..5)?;
    let turned = case.graph.transpose(corner, 0, 1)?;
    let y = case.graph.matmul(corner, turned)?;
    case.check(&[y], &Options::default(), 0.0);
    Ok(())
}

#[test]
fn the_nan_of_a_narrow_input_is_found_beside_a_product() -> Result<()> {
    let mut case = Case::default();
    let x = case.input(Bf16, &[4, 4], |at| if at == 5 { f32::NAN } else { 1.0 })?;
    let is_nan = case.graph.unary(Unary::IsNan, x)?;
    let first = case.scores(Bf16)?;
    let second = case.scores(Bf16)?;
    let is_number = case.graph.binary(Eq, x, x)?;
    let results = [case.graph.select(is_nan, first, x)?, case.graph.select(is_number, x, second)?];
    case.check(&results, &Options::default(), 5e-2);
    Ok(())
}

#[test]
fn a_residual_keeps_the_digits_of_an_f32() -> Result<()> {
    let mut case = Case::default();
    let image = case.waves(F32, &[1, 2, 2, 2])?;
    let weight = case.graph.constant(Array::from_floats(F32, [2, 2, 1, 1], vec![1.0, 0.5, -0.5, 0.25])?)?;
    let sums = case.graph.conv(image, weight, &[Window::new(1); 2], 1)?;
    let residual = case.input(F32, &[1, 2, 2, 2], |at| if at == 0 { f32::NEG_INFINITY } else { 1000.3 })?;
    let y = case.graph.binary(Add, sums, residual)?;
    case.check(&[y], &Options::default(), 1e-2);
    Ok(())
}

#[test]
fn an_f16_is_rounded_before_a_cast_or_a_function_that_jumps() -> Result<()> {
    let mut case = Case::default();
    let x = case.input(F16, &[1], |_| 1000.0)?;
    let nearly = case.graph.with_number(Sub, x, 0.125)?;
    let graph = &mut case.graph;
    let results = [graph.unary(Unary::Floor, nearly)?, graph.cast(nearly, I32)?, graph.binary(Eq, nearly, x)?];
    assert_eq!(case.run(&results, &Options::default()), [1000.0, 1000.0, 1.0]);
    Ok(())
}

#[test]
fn a_softmax_that_widens_halfway_has_the_wide_digits() -> Result<()> {
    let mut case = Case::default();
    let x = case.input(Bf16, &[2, 5], |at| at as f32 / 4.0)?;
    let greatest = case.graph.reduce(Reduction::Max, x, &[1])?;
    let shifted = case.graph.binary(Sub, x, greatest)?;
    let shifted = case.graph.cast(shifted, F32)?;
    let powers = case.graph.unary(Unary::Exp, shifted)?;
    let total = case.graph.reduce(Reduction::Sum, powers, &[1])?;
    let y = case.graph.binary(Div, powers, total)?;
    case.check(&[y], &Options::default(), 1e-6);
    Ok(())
}

#[test]
fn divisors_are_not_taken_for_others() -> Result<()> {
    let mut case = Case::default();
    let ones = case.input(F32, &[256, 256], |_| 1.0)?;
    let sum = case.graph.reduce(Reduction::Sum, ones, &[0, 1])?;
    let unbiased = case.graph.with_number(Div, sum, 65_535.0)?;
    let huge = case.input(F32, &[1], |_| 3e38)?;
    let small = case.graph.with_number(Div, huge, 2f64.powi(127))?;
    case.check(&[unbiased, small], &Options::default(), 1e-6);
    Ok(())
}

#[test]
fn a_half_turn_may_have_the_most_dimensions() -> Result<()> {
    let mut case = Case::default();
    let x = case.waves(F32, &[&[1; 15][..], &[64]].concat())?;
    let (front, back) = (case.graph.narrow(x, 15, 0..32)?, case.graph.narrow(x, 15, 32..64)?);
    let negated = case.graph.unary(Unary::Neg, back)?;
    let turned = case.graph.concat(&[negated, front], 15)?;
    let y = case.graph.binary(Mul, turned, x)?;
    case.check(&[y], &Options::default(), 1e-6);
    Ok(())
}
