//! What is recognised and what fuses, by the launches that are left.

use fastrand::Rng;
use tt_compile::Binary::{Add, Div, Mul, Sub};
use tt_compile::{
    Array, Binary, Board, Element, Graph, Id, Options, Reduction, Result, Section, Type, Unary, Window, compile,
};

use crate::harness::{check, random_array};

/// A graph that is being written, in one float type.
struct Model {
    graph: Graph,
    element: Element,
    rng: Rng,
}

impl Model {
    fn new(element: Element) -> Self {
        Self { graph: Graph::new(), element, rng: Rng::with_seed(1) }
    }

    fn input(&mut self, shape: &[usize]) -> Result<Id> {
        self.graph.input(&format!("x{}", self.graph.inputs().count()), Type::new(self.element, shape))
    }

    fn weight(&mut self, shape: &[usize]) -> Result<Id> {
        self.graph.constant(random_array(&mut self.rng, &Type::new(self.element, shape)))
    }

    fn linear(&mut self, x: Id, outputs: usize) -> Result<Id> {
        let features = *self.graph.shape(x).last().unwrap();
        let weight = self.weight(&[outputs, features])?;
        let weight = self.graph.with_number(Mul, weight, 0.125)?;
        let weight = self.graph.transpose(weight, 0, 1)?;
        self.graph.matmul(x, weight)
    }

    /// Applies functions with a number on the right, one after another.
    fn with_numbers(&mut self, x: Id, steps: &[(Binary, f64)]) -> Result<Id> {
        steps.iter().try_fold(x, |x, &(function, number)| self.graph.with_number(function, x, number))
    }

    fn softmax(&mut self, x: Id) -> Result<Id> {
        let last = self.graph.shape(x).len() - 1;
        let greatest = self.graph.reduce(Reduction::Max, x, &[last])?;
        let shifted = self.graph.binary(Sub, x, greatest)?;
        let powers = self.graph.unary(Unary::Exp, shifted)?;
        let total = self.graph.reduce(Reduction::Sum, powers, &[last])?;
        self.graph.binary(Div, powers, total)
    }

    fn norm(&mut self, mut x: Id, centers: bool) -> Result<Id> {
        let (last, width) = (self.graph.shape(x).len() - 1, *self.graph.shape(x).last().unwrap());
        if centers {
            let mean = self.graph.reduce(Reduction::Mean, x, &[last])?;
            x = self.graph.binary(Sub, x, mean)?;
        }
        let squares = self.graph.with_number(Binary::Pow, x, 2.0)?;
        let sum = self.graph.reduce(Reduction::Sum, squares, &[last])?;
        let variance = self.with_numbers(sum, &[(Div, width as f64), (Add, 1e-5)])?;
        let deviation = self.graph.unary(Unary::Sqrt, variance)?;
        let normal = self.graph.binary(Div, x, deviation)?;
        let weight = self.weight(&[width])?;
        self.graph.binary(Mul, weight, normal)
    }

    /// `[1, tokens, heads * 64]` as `[1, heads, tokens, 64]`, with the rotary embedding if it `turns`.
    fn heads(&mut self, x: Id, heads: usize, turns: bool) -> Result<Id> {
        let tokens = self.graph.shape(x)[1];
        let projected = self.linear(x, heads * 64)?;
        let apart = self.graph.reshape(projected, &[1, tokens, heads, 64])?;
        let x = self.graph.transpose(apart, 1, 2)?;
        if !turns {
            return Ok(x);
        }
        let (front, back) = (self.graph.narrow(x, 3, 0..32)?, self.graph.narrow(x, 3, 32..64)?);
        let negated = self.graph.unary(Unary::Neg, back)?;
        let turned = self.graph.concat(&[negated, front], 3)?;
        let (cosines, sines) = (self.weight(&[tokens, 64])?, self.weight(&[tokens, 64])?);
        let (kept, moved) = (self.graph.binary(Mul, x, cosines)?, self.graph.binary(Mul, turned, sines)?);
        self.graph.binary(Add, kept, moved)
    }

    /// Checks the results, and gives the operation of each launch.
    fn launches(mut self, result: Id, tolerance: f64) -> Vec<String> {
        self.graph.output("y", result);
        check(&self.graph, Board::N150, &mut self.rng, tolerance);
        let model = compile(&self.graph, Board::N150, &Options::default()).unwrap();
        model.profile().launches().iter().map(|launch| launch.operation.clone()).collect()
    }
}

#[test]
fn softmax_and_the_norms_are_one_launch_each() -> Result<()> {
    for (element, tolerance) in [(Element::F32, 1e-5), (Element::Bf16, 3e-2)] {
        let mut model = Model::new(element);
        let x = model.input(&[2, 40, 50])?;
        let x = model.norm(x, true)?;
        let x = model.softmax(x)?;
        let y = model.norm(x, false)?;
        assert_eq!(model.launches(y, tolerance)[..3], ["layer_norm", "softmax", "rms_norm"]);
    }
    Ok(())
}

#[test]
fn gelu_is_recognised_in_both_forms_and_a_near_miss_is_not() -> Result<()> {
    for (cubic, is_recognised) in [(None, true), (Some(0.044_715), true), (Some(0.05), false)] {
        let mut model = Model::new(Element::F32);
        let x = model.input(&[5, 40])?;
        let curve = if let Some(cubic) = cubic {
            let cube = model.with_numbers(x, &[(Binary::Pow, 3.0), (Mul, cubic)])?;
            let sum = model.graph.binary(Add, x, cube)?;
            let inner = model.graph.with_number(Mul, sum, 0.797_884_560_8)?;
            model.graph.unary(Unary::Tanh, inner)?
        } else {
            let inner = model.graph.with_number(Div, x, 2f64.sqrt())?;
            model.graph.unary(Unary::Erf, inner)?
        };
        let gate = model.graph.with_number(Add, curve, 1.0)?;
        let doubled = model.graph.binary(Mul, x, gate)?;
        let y = model.graph.with_number(Mul, doubled, 0.5)?;
        let mut graph = model.graph.clone();
        graph.output("y", y);
        let text = compile(&graph, Board::N150, &Options::default())?.inspect(Section::Graph);
        assert_eq!((text.contains("Gelu"), text.contains("Mul")), (is_recognised, !is_recognised), "{text}");
        assert_eq!(model.launches(y, 1e-5).len(), 1);
    }
    Ok(())
}

#[test]
fn the_attention_of_a_llama_has_no_launch_for_movement() -> Result<()> {
    let (mut model, tokens) = (Model::new(Element::F32), 40);
    let x = model.input(&[1, tokens, 64])?;
    let query = model.heads(x, 4, true)?;
    let [key, value] = [true, false].map(|turns| {
        let heads = model.heads(x, 2, turns)?;
        model.graph.repeat_interleave(heads, 1, 2)
    });
    let key = model.graph.transpose(key?, 2, 3)?;
    let scores = model.graph.matmul(query, key)?;
    let scores = model.graph.with_number(Mul, scores, 0.125)?;
    let hidden = (0..tokens * tokens).map(|at| if at % tokens > at / tokens { f32::MIN } else { 0.0 });
    let mask = model.graph.constant(Array::from_floats(Element::F32, [tokens, tokens], hidden.collect())?)?;
    let scores = model.graph.binary(Add, scores, mask)?;
    let weights = model.softmax(scores)?;
    let attended = model.graph.matmul(weights, value?)?;
    let apart = model.graph.transpose(attended, 1, 2)?;
    let joined = model.graph.reshape(apart, &[1, tokens, 256])?;
    let projected = model.linear(joined, 64)?;
    let y = model.graph.binary(Add, x, projected)?;
    let expected =
        ["fused_product", "fused_elementwise", "fused_product", "fused_elementwise", "attention", "fused_product"];
    assert_eq!(model.launches(y, 8e-3), expected);
    Ok(())
}

#[test]
fn a_gated_layer_and_a_reduction_are_one_step_each() -> Result<()> {
    let mut model = Model::new(Element::F32);
    let x = model.input(&[70, 60])?;
    let (gate, up) = (model.linear(x, 100)?, model.linear(x, 100)?);
    let opening = model.graph.unary(Unary::Sigmoid, gate)?;
    let gate = model.graph.binary(Mul, gate, opening)?;
    let hidden = model.graph.binary(Mul, gate, up)?;
    let target = model.input(&[100])?;
    let distance = model.graph.binary(Sub, hidden, target)?;
    let squares = model.graph.binary(Mul, distance, distance)?;
    let mean = model.graph.reduce(Reduction::Mean, squares, &[1])?;
    let y = model.graph.unary(Unary::Sqrt, mean)?;
    let mut launches = model.launches(y, 4e-3);
    // The planner may split the sum among cores.
    launches.retain(|name| name != "fused_reduction_merge");
    assert_eq!(launches, ["fused_product", "fused_reduction"]);
    Ok(())
}

#[test]
fn a_sum_counts_each_repeat_of_a_broadcast() -> Result<()> {
    let mut model = Model::new(Element::F32);
    let x = model.input(&[40, 1])?;
    let repeated = model.graph.broadcast(x, &[40, 70])?;
    let y = model.graph.reduce(Reduction::Sum, repeated, &[1])?;
    assert_eq!(model.launches(y, 1e-5).len(), 1);
    Ok(())
}

#[test]
fn channels_stay_last_between_convolutions() -> Result<()> {
    let mut model = Model::new(Element::F32);
    let image = model.input(&[1, 6, 6, 8])?;
    let stem = model.weight(&[8, 8, 1, 1])?;
    let mut x = model.graph.conv(image, stem, &[Window::new(1); 2], 1)?;
    for _ in 0..2 {
        let weight = model.weight(&[8, 8, 3, 3])?;
        let sums = model.graph.conv(x, weight, &[Window { padding: [1; 2], ..Window::new(3) }; 2], 1)?;
        let sums = model.graph.permute(sums, &[0, 3, 1, 2])?;
        let (bias, residual) = (model.weight(&[8, 1, 1])?, model.graph.permute(x, &[0, 3, 1, 2])?);
        let sums = model.graph.binary(Add, sums, bias)?;
        let sums = model.graph.binary(Add, residual, sums)?;
        let activated = model.graph.unary(Unary::Relu, sums)?;
        x = model.graph.permute(activated, &[0, 2, 3, 1])?;
    }
    let launches = model.launches(x, 8e-3);
    assert!(launches.iter().filter(|name| *name != "conv2d").count() <= 1, "{launches:?}");
    Ok(())
}

#[test]
fn inspect_says_what_stays_in_l1_and_why_a_step_ends() -> Result<()> {
    let mut model = Model::new(Element::Bf16);
    let x = model.input(&[64, 64])?;
    let hidden = model.linear(x, 64)?;
    let y = model.linear(hidden, 64)?;
    model.graph.output("y", y);
    let steps = compile(&model.graph, Board::N150, &Options::default())?.inspect(Section::Steps);
    assert_eq!(steps.matches("stays in L1").count(), 1, "{steps}");
    assert!(steps.contains("since a product reads each of its tiles several times"), "{steps}");
    Ok(())
}
