//! Symbolic dimensions, and inputs that decide a shape.

use tt_compile::{Bindings, Code, Element, Graph, Result};

use crate::writer::{Model, node};
use crate::{assert_refused, evaluate, floats, import_bytes, integers};

fn sum(bindings: Bindings) -> Result<Graph> {
    let model = Model::new(20).input("a", Element::F32, "n 2").input("b", Element::F32, "n 1");
    import_bytes(&model.node(node("y = Add a b")).outputs("y").to_bytes(), &bindings)
}

fn inputs(graph: &Graph) -> Vec<String> {
    graph.inputs().map(|(name, ty)| format!("{name}: {ty}")).collect()
}

#[test]
fn a_dimension_is_bound_by_its_name_or_by_any_input() {
    let none = Bindings::default;
    for bindings in [none().dimension("n", 3), none().shape("b", [3, 1]), none().value("a", floats(&[3, 2], &[0.0; 6]))]
    {
        assert_eq!(inputs(&sum(bindings).unwrap()), ["a: f32[3, 2]", "b: f32[3, 1]"]);
    }
}

#[test]
fn bindings_that_do_not_suit_are_refused() {
    let none = Bindings::default;
    for (bindings, words) in [
        (none(), "`a` has the shape [n, 2], and not all of that is bound"),
        (none().shape("a", [3, 2]).shape("b", [4, 1]), "`n` is 3 in `a`, and 4 in `b`"),
        (none().shape("a", [3, 2]).dimension("n", 4), "`n` is 4 as it is bound, and 3 in `a`"),
        (none().shape("a", [3, 5]), "is given [3, 5]"),
        (none().shape("a", [3]), "is given [3]"),
        (none().shape("c", [3]), "no input `c`"),
        (none().dimension("m", 3), "no symbolic dimension `m`"),
        (none().value("a", integers(&[1, 2], &[0, 0])), "is f32[1, 2], and is given i64[1, 2]"),
    ] {
        assert_refused(sum(bindings), Code::ModelInput, words);
    }
}

#[test]
fn only_an_input_that_decides_a_shape_becomes_a_constant() {
    let model = Model::new(20)
        .input("x", Element::F32, "2")
        .input("more", Element::I64, "1")
        .input("fill", Element::F32, "")
        .node(node("len = Shape x"))
        .node(node("after = Sub more len"))
        .node(node("pads = Concat after after").with("axis", 0))
        .node(node("y = Pad x pads fill"))
        .node(node("z = Neg more"))
        .outputs("y z")
        .to_bytes();
    let arrays = [floats(&[2], &[1.0, 2.0]), floats(&[], &[7.0])];
    let data = Bindings::default().value("x", arrays[0].clone()).value("fill", arrays[1].clone());
    assert_refused(import_bytes(&model, &data), Code::ModelInput, "(Pad): the input `more` decides `pads`");

    let graph = import_bytes(&model, &data.value("more", integers(&[1], &[3]))).unwrap();
    assert_eq!(inputs(&graph), ["x: f32[2]", "fill: f32[]"]);
    assert_eq!(evaluate(&graph, &arrays), [vec![7.0, 1.0, 2.0, 7.0], vec![-3.0]]);
}

#[test]
fn a_shape_that_depends_on_much_data_is_refused() {
    let model = Model::new(20).input("x", Element::I64, "2000").node(node("len = ReduceMax x"));
    let model = model.node(node("y = ConstantOfShape len")).outputs("y").to_bytes();
    let bindings = Bindings::default().value("x", integers(&[2000], &[1; 2000]));
    assert_refused(import_bytes(&model, &bindings), Code::UnsupportedModel, "from the data in `x`");
}

#[test]
fn an_initializer_is_the_default_of_an_input() {
    let model = Model::new(20).input("x", Element::F32, "1").constant("x", &floats(&[1], &[2.0]));
    let model = model.node(node("y = Neg x")).outputs("y").to_bytes();
    assert_eq!(evaluate(&import_bytes(&model, &Bindings::default()).unwrap(), &[]), [[-2.0]]);
    let graph = import_bytes(&model, &Bindings::default().shape("x", [1])).unwrap();
    assert_eq!(evaluate(&graph, &[floats(&[1], &[5.0])]), [[-5.0]]);
}
