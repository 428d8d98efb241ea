//! One node at a time, against values that are worked out from each operation's definition.

use tt_compile::{Array, Board, Element, Options};

use crate::writer::{Message, Model, node};
use crate::{floats, import, integers};

pub struct Case {
    pub model: Model,
    x: Array,
    expected: Vec<Array>,
}

/// A node whose operand `x` is an input. Its others are the constants `a`, `b`, .., and its results are `y`, `z`.
fn case(opset: i64, node: Message, x: Array, constants: &[Array], expected: &[Array]) -> Case {
    let shape: Vec<_> = x.shape().iter().map(usize::to_string).collect();
    let model = Model::new(opset).input("x", x.element(), &shape.join(" ")).node(node);
    let model =
        "abcd".chars().zip(constants).fold(model, |model, (name, array)| model.constant(&name.to_string(), array));
    Case { model: model.outputs(&["y", "z"][..expected.len()].join(" ")), x, expected: expected.to_vec() }
}

/// `1, 2, 3, ..` in this shape.
fn counting(shape: &[usize]) -> Array {
    floats(shape, &(1..=shape.iter().product()).map(|number: usize| number as f32).collect::<Vec<_>>())
}

fn list(values: &[i64]) -> Array {
    integers(&[values.len()], values)
}

fn row(values: &[f32]) -> Array {
    floats(&[values.len()], values)
}

/// One channel of one axis.
fn signal(values: &[f32]) -> Array {
    floats(&[1, 1, values.len()], values)
}

#[rustfmt::skip]
fn elementwise() -> Vec<Case> {
    vec![
        case(6, node("y = Clip x").with("max", 2.5), counting(&[3]), &[], &[row(&[1.0, 2.0, 2.5])]),
        case(13, node("y = Clip x _ a"), counting(&[3]), &[floats(&[], &[1.5])], &[row(&[1.0, 1.5, 1.5])]),
        case(13, node("y = Mod x a"), list(&[-7, 7]), &[list(&[3, -3])], &[list(&[2, -2])]),
        case(13, node("y = Mod x a").with("fmod", 1), list(&[-7, 7]), &[list(&[3, -3])], &[list(&[-1, 1])]),
        case(15, node("y = Pow x a"), list(&[9, 3, 2]), &[row(&[0.5, 6.0, -1.0])], &[list(&[3, 729, 0])]),
        case(13, node("y = Mean x a b"), row(&[1.0]), &[row(&[2.0, 5.0]), row(&[3.0])], &[row(&[2.0, 3.0])]),
        case(16, node("y = PRelu x a"), row(&[-2.0, 2.0]), &[row(&[0.25])], &[row(&[-0.5, 2.0])]),
        case(6, node("y = HardSigmoid x"), row(&[-3.0, 1.0, 3.0]), &[], &[row(&[0.0, 0.7, 1.0])]),
        case(9, node("y = Shrink x").with("bias", 1.0), row(&[-3.0, 0.25, 3.0]), &[], &[row(&[-2.0, 0.0, 2.0])]),
    ]
}

#[rustfmt::skip]
fn movement() -> Vec<Case> {
    let matrix = || counting(&[2, 3]);
    vec![
        case(14, node("y = Reshape x a"), counting(&[2, 1, 3]), &[list(&[0, -1])], &[matrix()]),
        case(11, node("y = Unsqueeze x").with("axes", [-1, 0]), counting(&[2]), &[], &[counting(&[1, 2, 1])]),
        case(13, node("y = Squeeze x"), counting(&[1, 2, 1, 3]), &[], &[matrix()]),
        case(13, node("y = Slice x a b c d"), matrix(), &[list(&[-1]), list(&[i64::MIN]), list(&[1]), list(&[-2])],
            &[floats(&[2, 2], &[3.0, 1.0, 6.0, 4.0])]),
        case(18, node("y z = Split x").with("num_outputs", 2), counting(&[3]), &[], &[row(&[1.0, 2.0]), row(&[3.0])]),
        case(18, node("y = Pad x a").with("mode", "reflect"), counting(&[4]), &[list(&[-1, 2])],
            &[row(&[2.0, 3.0, 4.0, 3.0, 2.0])]),
        case(2, node("y = Pad x").with("pads", [-3, 2]).with("value", 9.0), counting(&[2]), &[], &[row(&[9.0])]),
        case(18, node("y = CenterCropPad x a"), matrix(), &[list(&[3, 1])], &[floats(&[3, 1], &[2.0, 5.0, 0.0])]),
        case(14, node("y = Trilu x a"), matrix(), &[integers(&[], &[1])],
            &[floats(&[2, 3], &[0.0, 2.0, 3.0, 0.0, 0.0, 6.0])]),
        case(13, node("y = DepthToSpace x").with("blocksize", 2), counting(&[1, 8, 1, 1]), &[],
            &[floats(&[1, 2, 2, 2], &[1.0, 3.0, 5.0, 7.0, 2.0, 4.0, 6.0, 8.0])]),
        case(13, node("y = GatherND x a").with("batch_dims", 1), matrix(), &[integers(&[2, 1], &[-1, 0])],
            &[row(&[3.0, 4.0])]),
        case(18, node("y = ScatterElements x a b").with("reduction", "mul"), counting(&[3]),
            &[list(&[1, -2]), row(&[3.0, 5.0])], &[row(&[1.0, 30.0, 3.0])]),
        case(18, node("y = ScatterND x a b").with("reduction", "max"), matrix(),
            &[integers(&[2, 2], &[0, 1, 1, 2]), row(&[9.0, 0.0])], &[floats(&[2, 3], &[1.0, 9.0, 3.0, 4.0, 5.0, 6.0])]),
        case(29, node("y = ScatterElements x a b").with("reduction", "mean"), list(&[1, 2]), &[list(&[0, 0]), list(&[-3, -2])],
            &[list(&[-2, 2])]),
        case(11, node("y = OneHot x a b"), list(&[-1, 5]), &[list(&[2]), row(&[3.0, 7.0])],
            &[floats(&[2, 2], &[3.0, 7.0, 3.0, 3.0])]),
        case(24, node("y = TensorScatter x a b").with("mode", "circular"), counting(&[1, 3, 1]),
            &[floats(&[1, 2, 1], &[8.0, 9.0]), list(&[2])], &[floats(&[1, 3, 1], &[9.0, 2.0, 8.0])]),
    ]
}

#[rustfmt::skip]
fn sums() -> Vec<Case> {
    let matrix = || counting(&[2, 3]);
    let level = || floats(&[1, 2, 2], &[5.0; 4]);
    vec![
        case(11, node("y = ReduceSum x").with("axes", [-1]).with("keepdims", 0), matrix(), &[], &[row(&[6.0, 15.0])]),
        case(18, node("y = ReduceSumSquare x").with("noop_with_empty_axes", 1), counting(&[2]), &[], &[row(&[1.0, 4.0])]),
        case(18, node("y = ReduceProd x a"), matrix(), &[list(&[1])], &[floats(&[2, 1], &[6.0, 120.0])]),
        case(13, node("y = ArgMax x").with("select_last_index", 1), row(&[4.0, 4.0, 1.0]), &[], &[list(&[1])]),
        case(11, node("y z = TopK x a").with("largest", 0), list(&[4, -1, 3]), &[list(&[2])],
            &[list(&[-1, 3]), list(&[1, 2])]),
        case(14, node("y = CumSum x a").with("reverse", 1).with("exclusive", 1), counting(&[3]), &[integers(&[], &[0])],
            &[row(&[5.0, 3.0, 0.0])]),
        case(11, node("y = Softmax x"), level(), &[], &[floats(&[1, 2, 2], &[0.25; 4])]),
        case(13, node("y = Softmax x"), level(), &[], &[floats(&[1, 2, 2], &[0.5; 4])]),
        case(17, node("y z = LayerNormalization x a b").with("epsilon", 0.0), row(&[1.0, 5.0]),
            &[row(&[2.0, 3.0]), row(&[1.0, 1.0])], &[row(&[-1.0, 4.0]), row(&[3.0])]),
        case(18, node("y = GroupNormalization x a b").with("num_groups", 1).with("epsilon", 0.0),
            floats(&[1, 2], &[1.0, 5.0]), &[row(&[2.0]), row(&[1.0])], &[floats(&[1, 2], &[-1.0, 3.0])]),
        case(13, node("y = LpNormalization x"), floats(&[2, 2], &[3.0, 4.0, 0.0, 0.0]), &[],
            &[floats(&[2, 2], &[0.6, 0.8, 0.0, 0.0])]),
        case(29, node("y = Gemm x a b").with("transB", 1).with("alpha", 2.0), counting(&[3]), &[matrix(), row(&[1.0])],
            &[row(&[29.0, 65.0])]),
        case(12, node("y = Einsum x a").with("equation", "ii, ij"), counting(&[2, 2]), &[matrix()],
            &[row(&[17.0, 22.0, 27.0])]),
    ]
}

#[rustfmt::skip]
fn windows() -> Vec<Case> {
    let pool = |text| node(text).with("kernel_shape", [2]).with("strides", [2]).with("ceil_mode", 1);
    vec![
        case(11, node("y = Conv x a b").with("auto_pad", "SAME_LOWER"), counting(&[1, 1, 3]),
            &[signal(&[10.0, 1.0]), row(&[0.5])], &[signal(&[1.5, 12.5, 23.5])]),
        case(11, node("y = ConvTranspose x a").with("strides", [2]).with("pads", [1, 0]).with("output_padding", [1]),
            counting(&[1, 1, 2]), &[signal(&[1.0, 2.0, 4.0])], &[signal(&[2.0, 6.0, 4.0, 8.0, 0.0])]),
        case(19, pool("y = AveragePool x").with("pads", [1, 0]), counting(&[1, 1, 4]), &[], &[signal(&[1.0, 2.5, 4.0])]),
        case(19, pool("y = AveragePool x").with("pads", [1, 0]).with("count_include_pad", 1), counting(&[1, 1, 4]), &[],
            &[signal(&[0.5, 2.5, 4.0])]),
        case(12, pool("y z = MaxPool x"), signal(&[1.0, 2.0, -3.0]), &[],
            &[signal(&[2.0, -3.0]), integers(&[1, 1, 2], &[1, 2])]),
        case(19, node("y = AveragePool x").with("kernel_shape", [2, 1, 2]), counting(&[1, 1, 3, 2, 2]), &[],
            &[floats(&[1, 1, 2, 2, 1], &[3.5, 5.5, 7.5, 9.5])]),
        case(18, node("y = Col2Im x a b"), counting(&[1, 2, 2]), &[list(&[3]), list(&[2])], &[signal(&[1.0, 5.0, 4.0])]),
        case(19, node("y = Resize x _ _ a").with("mode", "linear"), row(&[0.0, 4.0]), &[list(&[4])],
            &[row(&[0.0, 1.0, 3.0, 4.0])]),
        case(10, node("y = Resize x a"), counting(&[2]), &[row(&[2.0])], &[row(&[1.0, 1.0, 2.0, 2.0])]),
        case(20, node("y = GridSample x a"), signal(&[2.0, 4.0]), &[floats(&[1, 3, 1], &[-1.0, 0.0, 0.5])],
            &[signal(&[1.0, 3.0, 4.0])]),
    ]
}

#[rustfmt::skip]
fn layers() -> Vec<Case> {
    let tokens = |values: &[f32]| floats(&[1, 1, values.len(), 1], values);
    let hidden = floats(&[2, 2], &[f32::NEG_INFINITY, f32::NEG_INFINITY, 0.0, 3f32.ln()]);
    let weights = |values: &[f32]| floats(&[1, values.len(), 1], values);
    let sigmoid = |x: f32| 1.0 / (1.0 + (-x).exp());
    let cell = sigmoid(1.0) * 4f32.tanh();
    let first = 1f32.tanh();
    vec![
        // Queries of 0 weigh all keys that they see alike.
        case(23, node("y = Attention x a a").with("is_causal", 1), tokens(&[0.0, 0.0]), &[tokens(&[2.0, 6.0])],
            &[tokens(&[2.0, 4.0])]),
        case(23, node("y = Attention x a a b"), tokens(&[0.0, 0.0]), &[tokens(&[2.0, 6.0]), hidden], &[tokens(&[0.0, 5.0])]),
        // A quarter of a turn.
        case(23, node("y = RotaryEmbedding x a b").with("num_heads", 1).with("interleaved", 1), counting(&[1, 1, 4]),
            &[signal(&[0.0, 0.0]), signal(&[1.0, 1.0])], &[signal(&[-2.0, 1.0, -4.0, 3.0])]),
        case(14, node("y = RNN x a b"), counting(&[2, 1, 1]), &[weights(&[1.0]), weights(&[-1.0])],
            &[floats(&[2, 1, 1, 1], &[first, (2.0 - first).tanh()])]),
        case(14, node("_ y = GRU x a a"), signal(&[1.0]), &[counting(&[1, 3, 1])],
            &[signal(&[(1.0 - sigmoid(1.0)) * 3f32.tanh()])]),
        case(14, node("_ y z = LSTM x a a"), signal(&[1.0]), &[counting(&[1, 4, 1])],
            &[signal(&[sigmoid(2.0) * cell.tanh()]), signal(&[cell])]),
    ]
}

pub fn all() -> Vec<Case> {
    [elementwise, movement, sums, windows, layers].into_iter().flat_map(|family| family()).collect()
}

#[track_caller]
fn assert_close(results: &[Array], expected: &[Array], tolerance: f64, context: &str) {
    assert_eq!(results.len(), expected.len());
    for (result, expected) in results.iter().zip(expected) {
        let is_close = result.doubles().iter().zip(&*expected.doubles()).all(|(a, b)| (a - b).abs() <= tolerance);
        assert!(result.shape() == expected.shape() && is_close, "{result:?} is not {expected:?} in\n{context}");
    }
}

#[test]
fn each_operation_has_its_meaning() {
    for Case { model, x, expected } in all() {
        let graph = import(&model).unwrap();
        assert!(graph.outputs().map(|(_, ty)| ty).eq(expected.iter().map(Array::ty)), "{graph}");
        assert_close(&graph.evaluate(&[x]).unwrap(), &expected, 1e-6, &graph.to_string());
    }
}

#[test]
fn a_model_runs_on_the_device() {
    let model = Model::new(20)
        .input("ids", Element::I64, "2")
        .constant("table", &floats(&[3, 2], &[1.0, -2.0, 3.0, 4.0, -5.0, 6.0]))
        .constant("weights", &counting(&[2, 2]))
        .node(node("rows = Gather table ids"))
        .node(node("product = MatMul rows weights"))
        .node(node("y = Relu product"))
        .outputs("y");
    let executable = tt_compile::compile(&import(&model).unwrap(), Board::N150, &Options::default()).unwrap();
    let results = executable.run(&[("ids", list(&[-1, 0]))]).unwrap();
    assert_close(&results, &[floats(&[2, 2], &[13.0, 14.0, 0.0, 0.0])], 0.0, "");
}
