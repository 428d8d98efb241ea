use tt_compile::{Array, Binary, Board, Element, Graph, Options, Result, Type, compile};

pub fn squares() -> Result<Vec<Array>> {
    let mut graph = Graph::new();
    let x = graph.input("x", Type::new(Element::I64, [2]))?;
    graph.set_origin("node `square` (Mul)");
    let y = graph.binary(Binary::Mul, x, x)?;
    graph.output("y", y);
    let model = compile(&graph, Board::N150, &Options::default())?;
    model.run(&[("x", Array::from_integers(Element::I64, [2], vec![3, 40_000])?)])
}
