//! Graphs that are built by hand or at random, against their `f64` results.

use tt_compile::{Array, Binary, Element, Graph, Options, Type, run_directly};
use tt_ops::{Board, Context};

#[test]
fn wide_integers_are_guarded() {
    let mut graph = Graph::new();
    let x = graph.input("x", Type::new(Element::I64, [2])).unwrap();
    let y = graph.binary(Binary::Mul, x, x).unwrap();
    graph.output("y", y);
    let context = Context::open(Board::N150).unwrap();
    let run = |values: Vec<i64>| {
        run_directly(&graph, &Options::default(), &context, &[Array::from_integers(Element::I64, [2], values).unwrap()])
    };
    assert_eq!(run(vec![3, -40_000]).unwrap()[0].integers().unwrap(), [9, 1_600_000_000]);
    assert_eq!(run(vec![3, 50_000]).unwrap_err().code(), tt_compile::Code::IntegerRange);
}
