//! Graphs that are built by hand or at random, against their `f64` results.

use tt_compile::{Array, Binary, Board, Element, Graph, Options, Type, compile};

#[test]
fn wide_integers_are_guarded() {
    let mut graph = Graph::new();
    let x = graph.input("x", Type::new(Element::I64, [2])).unwrap();
    let y = graph.binary(Binary::Mul, x, x).unwrap();
    graph.output("y", y);
    let model = compile(&graph, Board::N150, &Options::default()).unwrap();
    let run = |values: Vec<i64>| model.run(&[("x", Array::from_integers(Element::I64, [2], values).unwrap())]);
    assert_eq!(run(vec![3, -40_000]).unwrap()[0].integers().unwrap(), [9, 1_600_000_000]);
    assert_eq!(run(vec![3, 50_000]).unwrap_err().code(), tt_compile::Code::IntegerRange);
}
