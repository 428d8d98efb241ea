//! Products that are more than a `MatMul`: `Gemm` and `Einsum`.
//!
//! An `Einsum` takes its operands from left to right. Each pair is permuted into one batched matrix product, which sums
//! the labels that nothing later needs.

use tt_runtime::Result;

use crate::error::printable;
use crate::graph::types::count;
use crate::onnx::call::Call;
use crate::{Binary, Graph, Id, Reduction, Stretch};

pub(super) fn gemm(call: &mut Call<'_, '_>) -> Result<Id> {
    call.sides::<2>(call.input(1)?)?;
    if call.opset < 29 {
        call.sides::<2>(call.input(0)?)?;
    }
    let [a, b] = [(0, "transA"), (1, "transB")].map(|(index, name)| {
        let operand = call.input(index)?;
        match (call.int(name)?.is_some_and(|flag| flag != 0), call.rank(operand)) {
            (true, rank @ 2..) => call.graph.transpose(operand, rank - 2, rank - 1),
            _ => Ok(operand),
        }
    });
    let product = call.graph.matmul(a?, b?)?;
    let [alpha, beta] = ["alpha", "beta"].map(|name| match call.float(name)?.unwrap_or(1.0) {
        factor if factor.fract() == 0.0 || call.graph.element(product).is_float() => Ok(factor),
        factor => call.unsupported(format!("`{name}` = {factor} with integers")),
    });
    let beta = beta?;
    let scaled = call.graph.with_number(Binary::Mul, product, alpha?)?;
    let Some(addend) = call.optional(2)?.filter(|_| beta != 0.0) else { return Ok(scaled) };
    let addend = call.graph.with_number(Binary::Mul, addend, beta)?;
    let addend = call.graph.broadcast(addend, &call.shape(product))?;
    call.graph.binary(Binary::Add, scaled, addend)
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Label {
    /// An axis that `...` stands for, counted from its end, and negative.
    Dots(isize),
    Letter(char),
}

struct Term {
    value: Id,
    labels: Vec<Label>,
}

pub(super) fn einsum(call: &mut Call<'_, '_>) -> Result<Id> {
    const MAX_OPERANDS: usize = 64;
    let operands = call.inputs()?;
    if operands.len() > MAX_OPERANDS {
        return call.graph.past_limit(format!("it has {} operands, and the limit is {MAX_OPERANDS}", operands.len()));
    }
    let equation = call.required(call.string("equation")?, "equation")?.replace(' ', "");
    let ranks: Vec<_> = operands.iter().map(|&operand| call.rank(operand)).collect();
    let Some((labels, result)) = parse(&equation, &ranks) else {
        return call
            .invalid(format!("the equation `{}` does not suit operands of ranks {ranks:?}", printable(&equation)));
    };
    let graph = &mut *call.graph;
    let mut terms = Vec::new();
    for (&value, labels) in operands.iter().zip(labels) {
        terms.push(Term { value, labels }.without_repeats(graph)?);
    }
    let mut all = terms.remove(0);
    while !terms.is_empty() {
        let next = terms.remove(0);
        let needed: Vec<_> = terms.iter().flat_map(|term| &term.labels).chain(&result).copied().collect();
        all = multiply(graph, all, next, &needed)?;
    }
    all.summed(graph, |label| result.contains(label))?.ordered(graph, &result)
}

/// The labels of each operand, and those of the result.
fn parse(equation: &str, ranks: &[usize]) -> Option<(Vec<Vec<Label>>, Vec<Label>)> {
    let (left, right) = equation.split_once("->").map_or((equation, None), |(left, right)| (left, Some(right)));
    let texts: Vec<_> = left.split(',').collect();
    if texts.len() != ranks.len() {
        return None;
    }
    let mut operands = Vec::new();
    let mut most_dots = 0;
    for (text, &rank) in texts.into_iter().zip(ranks) {
        let dots = rank.checked_sub(text.replace("...", "").len())?;
        most_dots = most_dots.max(dots);
        operands.push(labels(text, dots).filter(|labels| labels.len() == rank)?);
    }
    let all = operands.concat();
    let times = |list: &[Label], label: &Label| list.iter().filter(|other| *other == label).count();
    let Some(right) = right else {
        let is_kept = |label: &&Label| matches!(label, Label::Dots(_)) || times(&all, label) == 1;
        let mut result: Vec<_> = all.iter().filter(is_kept).copied().collect();
        result.sort_unstable();
        result.dedup();
        return Some((operands, result));
    };
    let result = labels(right, most_dots).filter(|result| result.len() <= all.len())?;
    result.iter().all(|label| all.contains(label) && times(&result, label) == 1).then_some((operands, result))
}

fn labels(text: &str, dots: usize) -> Option<Vec<Label>> {
    let letters = |text: &str| -> Option<Vec<_>> {
        text.chars().map(|letter| letter.is_ascii_alphabetic().then_some(Label::Letter(letter))).collect()
    };
    let Some((before, after)) = text.split_once("...") else { return letters(text) };
    Some([letters(before)?, (-dots.cast_signed()..0).map(Label::Dots).collect(), letters(after)?].concat())
}

impl Term {
    fn axis(&self, label: &Label) -> usize {
        self.labels.iter().position(|own| own == label).expect("the term has the label")
    }

    fn sides(&self, graph: &Graph, labels: &[Label]) -> Vec<usize> {
        labels.iter().map(|label| graph.shape(self.value)[self.axis(label)]).collect()
    }

    fn ordered(&self, graph: &mut Graph, labels: &[Label]) -> Result<Id> {
        graph.permute(self.value, &labels.iter().map(|label| self.axis(label)).collect::<Vec<_>>())
    }

    /// Takes the diagonal of axes with the same label.
    fn without_repeats(mut self, graph: &mut Graph) -> Result<Self> {
        while let Some(second) = (0..self.labels.len()).find(|&axis| self.axis(&self.labels[axis]) != axis) {
            let first = self.axis(&self.labels[second]);
            let mut order: Vec<_> = (0..self.labels.len()).filter(|&axis| axis != first && axis != second).collect();
            order.push(first);
            self.labels = order.iter().map(|&axis| self.labels[axis]).collect();
            order.push(second);
            let moved = graph.permute(self.value, &order)?;
            let (outer, square) = graph.shape(moved).split_at(order.len() - 2);
            if square[0] != square[1] {
                return graph.invalid(format!("axes of {} and {} have no diagonal", square[0], square[1]));
            }
            let diagonal = Stretch { start: 0, step: square[0].cast_signed() + 1, count: square[0] };
            let shape = [outer, &[count(square)]].concat();
            let flat = graph.reshape(moved, &shape)?;
            self.value = graph.slice_axis(flat, shape.len() - 1, diagonal)?;
        }
        Ok(self)
    }

    /// Sums the axes whose labels are not kept.
    fn summed(&self, graph: &mut Graph, is_kept: impl Fn(&Label) -> bool) -> Result<Self> {
        let axes: Vec<_> = (0..self.labels.len()).filter(|&axis| !is_kept(&self.labels[axis])).collect();
        let sum = graph.reduce(Reduction::Sum, self.value, &axes)?;
        let labels = self.labels.iter().copied().filter(is_kept).collect();
        Ok(Self { value: graph.remove_axes(sum, &axes)?, labels })
    }
}

fn multiply(graph: &mut Graph, a: Term, b: Term, needed: &[Label]) -> Result<Term> {
    // A label that is summed, and has size 1 in only one term, is a sum of the other term alone.
    let shared = a.labels.iter().copied().filter(|label| b.labels.contains(label));
    let (batch, mut inner): (Vec<_>, Vec<_>) = shared.partition(|label| needed.contains(label));
    inner.retain(|&label| ![&a, &b].iter().any(|term| term.sides(graph, &[label]) == [1]));
    let is_kept = |label: &Label| needed.contains(label) || inner.contains(label);
    let (a, b) = (a.summed(graph, is_kept)?, b.summed(graph, is_kept)?);
    if a.sides(graph, &inner) != b.sides(graph, &inner) {
        return graph.invalid(format!(
            "{} and {} differ in an axis that is summed",
            graph.ty(a.value),
            graph.ty(b.value)
        ));
    }
    let own = |term: &Term, other: &Term| -> Vec<_> {
        term.labels.iter().copied().filter(|label| !other.labels.contains(label)).collect()
    };
    let (rows, columns) = (own(&a, &b), own(&b, &a));
    let mut matrices = |term: &Term, down: &[Label], across: &[Label]| {
        let mut shape = term.sides(graph, &batch);
        shape.extend([down, across].map(|labels| count(&term.sides(graph, labels))));
        let ordered = term.ordered(graph, &[&batch, down, across].concat())?;
        graph.reshape(ordered, &shape)
    };
    let (left, right) = (matrices(&a, &rows, &inner)?, matrices(&b, &inner, &columns)?);
    let product = graph.matmul(left, right)?;
    let shape =
        [graph.shape(product)[..batch.len()].to_vec(), a.sides(graph, &rows), b.sides(graph, &columns)].concat();
    Ok(Term { value: graph.reshape(product, &shape)?, labels: [batch, rows, columns].concat() })
}
