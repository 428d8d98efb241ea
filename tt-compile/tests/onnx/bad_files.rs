//! Files that are broken, too large, or ask for what the importer lacks.

use tt_compile::{Bindings, Code, Element};

use crate::writer::{Message, Model, node, tensor};
use crate::{assert_refused, control, evaluate, import, import_bytes, integers};

fn with_node(node: Message) -> Model {
    Model::new(20).input("x", Element::F32, "1 1 4").node(node).outputs("y")
}

#[test]
fn every_truncation_is_refused() {
    let bytes = control::with_functions().to_bytes();
    for len in 0..bytes.len() {
        assert_refused(import_bytes(&bytes[..len], &Bindings::default()), Code::BadModel, "is no ONNX model");
    }
}

#[test]
fn foreign_files_and_false_lengths_are_refused() {
    let new = Message::default;
    let huge_name = |len| new().bytes(7, new().bytes(1, new().varint(3 << 3 | 2).varint(len))).0;
    let half_a_float = new().bytes(7, new().bytes(5, new().bytes(4, [0; 6]))).0;
    let foreign = [b"PK\x03\x04 a zip file".to_vec(), b"{\"json\": 1}".to_vec(), vec![0; 64], vec![0xff; 64]];
    for bytes in foreign.into_iter().chain([huge_name(1 << 40), huge_name(u64::MAX), half_a_float]) {
        assert_refused(import_bytes(&bytes, &Bindings::default()), Code::BadModel, "is cut short or malformed");
    }
}

#[test]
fn deep_nesting_is_refused_before_it_is_decoded() {
    let wrap = |inner: Model, _| Model::new(20).node(node("y = If x").with("then_branch", inner));
    assert_refused(import(&(0..2000).fold(Model::new(20), wrap)), Code::ModelLimit, "nests more than 100 messages");
}

#[test]
fn sizes_past_a_limit_are_refused() {
    let filled =
        |shape: &[i64]| with_node(node("y = ConstantOfShape s")).constant("s", &integers(&[shape.len()], shape));
    assert_refused(import(&filled(&[1 << 30, 1 << 30])), Code::ModelLimit, "2^36 elements");
    assert_refused(import(&filled(&[1; 17])), Code::ModelLimit, "17 dimensions");
    let range = with_node(node("y = Range one end one")).constant("one", &integers(&[], &[1]));
    assert_refused(import(&range.constant("end", &integers(&[], &[i64::MAX]))), Code::ModelLimit, "a range has");
}

#[test]
fn a_tensor_must_have_the_elements_of_its_shape() {
    let with_weight = |weight| import(&with_node(node("y = Identity w")).initializer(weight));
    let vast = || tensor("w", Element::F32, &[1 << 40, 1 << 40]);
    assert_refused(with_weight(vast().bytes(9, [0; 4])), Code::BadModel, "`w` is unusable");
    assert_refused(with_weight(vast()), Code::BadModel, "`w` is unusable");
    assert_refused(with_weight(tensor("w", Element::I64, &[2]).int(7, 1)), Code::BadModel, "the data has 1");

    let x = [crate::floats(&[1, 1, 4], &[0.0; 4])];
    for halves in [tensor("w", Element::F16, &[]).int(5, 0xc100), tensor("w", Element::F16, &[]).bytes(9, [0, 0xc1])] {
        assert_eq!(evaluate(&with_weight(halves).unwrap(), &x), [[-2.5]]);
    }
}

#[test]
fn names_are_defined_once() {
    assert_refused(import(&with_node(node("y = Neg w"))), Code::BadModel, "(Neg): nothing defines `w`");
    assert_refused(import(&with_node(node("x = Neg x"))), Code::BadModel, "`x` is defined twice");
    assert_refused(import(&with_node(node("z = Neg x"))), Code::BadModel, "output `y`: nothing defines `y`");
}

#[test]
fn what_is_not_understood_is_refused_by_name() {
    for (node, words) in [
        (node("y = NonZero x").bytes(3, "find\x1b"), "in node `find?` (NonZero): the operation `NonZero`"),
        (node("y = com.example.Relu x"), "the operation `com.example.Relu`"),
        (node("y = Relu x").with("slope", 0.5), "the attribute `slope`"),
        (node("y = Relu x x"), "operand 1"),
        (node("y z = Relu x"), "result 1"),
        (node("y = Gelu x").with("approximate", "sigmoid"), "`approximate` = `sigmoid`"),
        (node("y = ReduceMax x").with("axes", [0]), "the attribute `axes`"),
        (node("y = Cast x").with("to", 8), "the element type STRING"),
        (node("y = BatchNormalization x x x x x").with("training_mode", 1), "`training_mode`"),
    ] {
        assert_refused(import(&with_node(node)), Code::UnsupportedModel, words);
    }
    assert_refused(import(&Model::new(30)), Code::UnsupportedModel, "opset 30");
    assert_refused(import(&with_node(node("y = Softmax x").with("axis", 0.5))), Code::BadModel, "must be an integer");
}
