//! Small models, and inputs for them.

use tt_compile::{Array, Binary, Board, Element, Executable, Graph, Options, Reduction, Type, Unary, Window, compile};

pub fn floats(shape: &[usize], seed: u64) -> Array {
    // Not `fastrand`, whose numbers may change: the kept binary's inputs come from here.
    let value = |index: usize| ((index as u64 + seed).pow(2) * 7919 % 257) as f32 / 128.0 - 1.0;
    Array::from_floats(Element::F32, shape, (0..shape.iter().product()).map(value).collect()).unwrap()
}

pub fn integers(element: Element, values: &[i64]) -> Array {
    Array::from_integers(element, [values.len()], values.to_vec()).unwrap()
}

pub fn compiled(graph: &Graph) -> Executable {
    compile(graph, Board::N150, &Options::default()).unwrap()
}

/// An embedding, a norm, a product, an activation and a softmax. It gives the probabilities and the most likely class.
pub fn classifier() -> Graph {
    let mut graph = Graph::new();
    let ids = graph.input("ids", Type::new(Element::I64, [5])).unwrap();
    graph.set_origin("node `embed` (Gather)");
    let table = graph.constant(floats(&[9, 40], 1)).unwrap();
    let embedded = graph.take(table, 0, ids).unwrap();
    graph.set_origin("node `head` (Gemm)");
    let normal = graph.layer_norm(embedded, None, None, 1e-5).unwrap();
    let weight = graph.constant(floats(&[40, 48], 2)).unwrap();
    let product = graph.matmul(normal, weight).unwrap();
    let scaled = graph.with_number(Binary::Mul, product, 0.25).unwrap();
    let active = graph.unary(Unary::Gelu, scaled).unwrap();
    let probabilities = graph.softmax(active, 1).unwrap();
    let class = graph.argmax(active, 1).unwrap();
    graph.output("probabilities", probabilities);
    graph.output("class", class);
    graph
}

pub fn classifier_inputs() -> Vec<(&'static str, Array)> {
    vec![("ids", integers(Element::I64, &[3, 0, 8, -1, 5]))]
}

/// The library's other kinds of kernel: windows, movement, scans, sorting and scattering.
pub fn mixture() -> Graph {
    let mut graph = Graph::new();
    let x = graph.input("x", Type::new(Element::F32, [1, 6, 6, 4])).unwrap();
    let filter = graph.constant(floats(&[8, 4, 3, 3], 3)).unwrap();
    let convolved = graph.conv(x, filter, &[Window::new(3); 2], 1).unwrap();
    let pooled = graph.max_pool(convolved, &[Window::new(2); 2]).unwrap();
    let rows = graph.reshape(pooled, &[9, 8]).unwrap();
    let columns = graph.transpose(rows, 0, 1).unwrap();
    let sums = graph.cumsum(columns, 1).unwrap();
    let joined = graph.concat(&[sums, columns], 0).unwrap();
    let mean = graph.reduce(Reduction::Mean, joined, &[1]).unwrap();
    graph.output("mean", mean);

    let scores = graph.input("scores", Type::new(Element::F32, [3, 9])).unwrap();
    let best = graph.top_k(scores, 1, 2).unwrap();
    let picked = graph.gather(scores, 1, best).unwrap();
    let doubled = graph.scatter_add(scores, 1, best, picked).unwrap();
    graph.output("best", best);
    graph.output("doubled", doubled);
    graph
}

pub fn mixture_inputs() -> Vec<(&'static str, Array)> {
    vec![("x", floats(&[1, 6, 6, 4], 4)), ("scores", floats(&[3, 9], 5))]
}

/// `layers` times a product with a weight of its own, and a `relu`.
pub fn layers(layers: u64, side: usize) -> Graph {
    let mut graph = Graph::new();
    let mut x = graph.input("x", Type::new(Element::F32, [side, side])).unwrap();
    for layer in 0..layers {
        let weight = graph.constant(floats(&[side, side], layer)).unwrap();
        let product = graph.matmul(x, weight).unwrap();
        x = graph.unary(Unary::Relu, product).unwrap();
    }
    graph.output("y", x);
    graph
}

/// Integers must be equal, and floats within what the matrix unit keeps.
pub fn assert_computes(graph: &Graph, inputs: &[(&str, Array)], results: &[Array]) {
    let arrays: Vec<_> = inputs.iter().map(|(_, array)| array.clone()).collect();
    let expected = graph.evaluate(&arrays).unwrap();
    assert_eq!(results.len(), expected.len());
    for ((result, expected), (name, ty)) in results.iter().zip(&expected).zip(graph.outputs()) {
        assert_eq!(result.ty(), ty);
        let largest = expected.doubles().iter().fold(0.0, |largest, value| value.abs().max(largest));
        let tolerance = if ty.element.is_float() { largest / 128.0 } else { 0.0 };
        for (found, expected) in result.doubles().iter().zip(expected.doubles().iter()) {
            assert!((found - expected).abs() <= tolerance, "`{name}` has {found} for {expected}");
        }
    }
}
