//! The order of nodes, and functions, branches, loops and sequences.

use tt_compile::{Array, Code, Element};

use crate::writer::{Model, Reference, function, node};
use crate::{assert_refused, evaluate, floats, import, integers};

fn with_x() -> Model {
    Model::new(20).input("x", Element::F32, "2")
}

fn x() -> Array {
    floats(&[2], &[-2.0, 3.0])
}

/// A graph whose node makes `inner`.
fn branch(text: &str) -> Model {
    Model::new(20).node(node(text)).outputs("inner")
}

pub fn with_functions() -> Model {
    let leaky = node("out = LeakyRelu in").with("alpha", Reference("slope"));
    with_x()
        .function(function("Leak", "in bound", "clipped", [node("clipped = Clip out _ bound"), leaky]))
        .node(node("y = local.Leak x").with("slope", 0.5))
        .node(node("z = local.Leak x top"))
        .constant("top", &floats(&[], &[1.0]))
        .outputs("y z")
}

/// The branches take `twice`, which a later node makes.
pub fn with_branches() -> Model {
    let choose = node("y = If flag").with("then_branch", branch("inner = Neg twice"));
    with_x()
        .input("flag", Element::Bool, "")
        .node(choose.with("else_branch", branch("inner = Relu twice")))
        .node(node("twice = Add x x"))
        .outputs("y")
}

pub fn with_loop() -> Model {
    let body = Model::new(20)
        .input("trip", Element::I64, "")
        .input("go", Element::Bool, "")
        .input("sum", Element::F32, "2")
        .node(node("next = Add sum x"))
        .outputs("go next trip");
    let repeat = node("y trips = Loop count _ x").with("body", body);
    with_x().constant("count", &integers(&[], &[3])).node(repeat).outputs("y trips")
}

pub fn with_sequences() -> Model {
    with_x()
        .constant("last", &integers(&[], &[-1]))
        .node(node("parts = SplitToSequence x"))
        .node(node("part = SequenceAt parts last"))
        .node(node("more = SequenceInsert parts part"))
        .node(node("y = ConcatFromSequence more").with("axis", 0))
        .outputs("y")
}

#[test]
fn a_function_takes_the_attributes_and_operands_that_its_call_has() {
    let results = evaluate(&import(&with_functions()).unwrap(), &[x()]);
    assert_eq!(results, [[-1.0, 3.0], [-2.0 * f64::from(0.01f32), 1.0]]);
}

#[test]
fn a_condition_that_is_data_selects_on_the_device() {
    let graph = import(&with_branches()).unwrap();
    assert_eq!(evaluate(&graph, &[x(), Array::scalar(Element::Bool, 1.0)]), [[4.0, -6.0]]);
    assert_eq!(evaluate(&graph, &[x(), Array::scalar(Element::Bool, 0.0)]), [[0.0, 6.0]]);
}

#[test]
fn a_constant_condition_imports_one_branch() {
    let choose = node("y = If flag").with("then_branch", branch("inner = Neg x"));
    let model = with_x().node(choose.with("else_branch", branch("inner = NonZero x"))).outputs("y");
    let with_flag = |flag| import(&model.clone().constant("flag", &Array::scalar(Element::Bool, flag)));
    assert_eq!(evaluate(&with_flag(1.0).unwrap(), &[x()]), [[2.0, -3.0]]);
    assert_refused(with_flag(0.0), Code::UnsupportedModel, "`NonZero`");
}

#[test]
fn a_loop_is_spelled_out() {
    assert_eq!(evaluate(&import(&with_loop()).unwrap(), &[x()]), [vec![-8.0, 12.0], vec![0.0, 1.0, 2.0]]);
}

#[test]
fn sequences_vanish() {
    assert_eq!(evaluate(&import(&with_sequences()).unwrap(), &[x()]), [[-2.0, 3.0, 3.0]]);
}

#[test]
fn a_long_chain_in_reverse_is_sorted() {
    const LEN: usize = 10_000;
    let link = |model: Model, index: usize| model.node(node(&format!("v{} = Add v{index} x", index + 1)));
    let model = (0..LEN).rev().fold(with_x(), link).node(node("v0 = Neg x")).outputs(&format!("v{LEN}"));
    assert_eq!(evaluate(&import(&model).unwrap(), &[x()]), [[-2.0 * 9999.0, 3.0 * 9999.0]]);
}

#[test]
fn a_cycle_is_refused() {
    let model = with_x().node(node("a = Add x b")).node(node("b = Neg a")).outputs("b");
    assert_refused(import(&model), Code::BadModel, "cycle");
    let choose = node("y = If x").with("then_branch", branch("inner = Neg y"));
    assert_refused(import(&with_x().node(choose).outputs("y")), Code::BadModel, "cycle");
}

#[test]
fn a_function_that_calls_itself_is_refused() {
    let model = with_x().function(function("F", "in", "out", [node("out = local.F in")]));
    assert_refused(import(&model.node(node("y = local.F x")).outputs("y")), Code::ModelLimit, "32 deep");
}

#[test]
fn functions_that_double_the_work_are_refused() {
    let mut model = with_x().function(function("F0", "in", "out", [node("out = Neg in")]));
    for level in 1..30 {
        let calls =
            ["half = local.F# in", "out = local.F# half"].map(|text| text.replace('#', &(level - 1).to_string()));
        // A long attribute spends the budget in few calls.
        let calls = calls.map(|text| node(&text).with("slope", [0; 10_000]));
        model = model.function(function(&format!("F{level}"), "in", "out", calls));
    }
    assert_refused(import(&model.node(node("y = local.F29 x")).outputs("y")), Code::ModelLimit, "spelled out");
}
