//! Models with a few bytes changed must give an error or a graph, and never a panic. `ONNX_MUTATIONS` asks for more.

use std::panic::catch_unwind;

use tt_compile::{Array, Bindings, Element, Graph};

use crate::writer::{Model, node};
use crate::{control, operations};

/// Small numbers keep the framing, and so reach the operations. The others make lengths and sizes vast or negative.
fn mutate(bytes: &mut Vec<u8>, random: &mut fastrand::Rng) {
    let at = random.usize(..bytes.len());
    match random.u8(..10) {
        0 => bytes[at] = random.u8(..),
        1 => bytes[at] ^= 1 << random.u8(..8),
        2 => {
            bytes.splice(at..=at, [0xff; 9].into_iter().chain([random.u8(..2)]));
        }
        3 | 4 => bytes[at] = bytes[at].wrapping_add_signed(random.i8(-2..=2)),
        _ => bytes[at] = random.u8(..5),
    }
}

/// A graph that the importer gives must also be one that can be computed.
fn evaluate_if_small(graph: &Graph) {
    let types = || graph.inputs().chain(graph.outputs()).map(|(_, ty)| ty);
    if types().all(|ty| ty.count() <= 1000) {
        let zeros = |(_, ty): (&str, &tt_compile::Type)| match ty.element {
            element if element.is_float() => Array::from_floats(element, &ty.shape, vec![0.0; ty.count()]),
            element => Array::from_integers(element, &ty.shape, vec![0; ty.count()]),
        };
        let inputs: Vec<_> = graph.inputs().map(|input| zeros(input).unwrap()).collect();
        if let Ok(results) = graph.evaluate(&inputs) {
            assert!(results.iter().map(Array::shape).eq(graph.outputs().map(|(_, ty)| &ty.shape)));
        }
    }
}

#[test]
fn no_mutation_panics() {
    let rounds = std::env::var("ONNX_MUTATIONS").map_or(3000, |text| text.parse().unwrap());
    let others = [control::with_functions(), control::with_branches(), control::with_loop(), control::with_sequences()];
    let models: Vec<_> = operations::all().into_iter().map(|case| case.model).chain(others).collect();
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("model.onnx");
    let mut imported = 0;
    for seed in 0..rounds {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut bytes = models[random.usize(..models.len())].to_bytes();
        for _ in 0..random.u8(1..=2) {
            mutate(&mut bytes, &mut random);
        }
        std::fs::write(&path, bytes).unwrap();
        let import = || tt_compile::import(&path, None, &Bindings::default()).map(|graph| evaluate_if_small(&graph));
        imported += u64::from(catch_unwind(|| import().is_ok()).unwrap_or_else(|_| panic!("seed {seed} panics")));
    }
    assert!(imported > rounds / 50 && imported < rounds / 2, "{imported} of {rounds} mutants were imported");
}

/// Bytes seldom change into a whole new number, so this puts extreme ones in every place of an operation.
#[test]
fn no_extreme_operand_panics() {
    const NUMBERS: [i64; 12] = [0, 1, 1, 2, 2, 3, -1, -2, 100, 1 << 35, i64::MAX, i64::MIN];
    const OPERATIONS: &str = "AffineGrid CenterCropPad Col2Im ConstantOfShape CumSum Expand Gather GatherND OneHot Pad \
        Range ReduceMean Reshape Resize ScatterND Slice Split SplitToSequence Squeeze Tile TopK Trilu Unsqueeze \
        AveragePool:kernel_shape:pads AveragePool:kernel_shape:strides MaxPool:kernel_shape:dilations Conv:pads \
        ConvTranspose:output_shape ConvTranspose:strides:output_padding Transpose:perm";
    let operations: Vec<_> = OPERATIONS.split_whitespace().collect();
    let rounds = std::env::var("ONNX_MUTATIONS").map_or(2000, |text| text.parse().unwrap());
    let mut imported = 0;
    for seed in 0..rounds {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut words = random.choice(&operations).unwrap().split(':');
        let shapes =
            ["", "2", "0", "2 3", "1 1 3", "1 1 0", "1 2 2 2", "1 1 2 3", "1 1 65536 65536", "0 1 68719476736"];
        let mut model = Model::new(20).input("x", Element::F32, random.choice(shapes).unwrap());
        let mut text = format!("y = {}", words.next().unwrap());
        for index in 0..random.usize(1..=4) {
            let values: Vec<_> =
                (0..random.choice([1, 1, 2, 4]).unwrap()).map(|_| random.choice(NUMBERS).unwrap()).collect();
            model = model.constant(&format!("c{index}"), &crate::integers(&[values.len()], &values));
            text += &if random.u8(..4) < [3, 1][index.min(1)] { " x".into() } else { format!(" c{index}") };
        }
        let node = words.fold(node(&text), |node, name| {
            let numbers = [(); 4].map(|()| random.choice(NUMBERS).unwrap());
            match random.u8(..3) {
                0 => node.with(name, [numbers[0]]),
                1 => node.with(name, [numbers[0], numbers[1]]),
                _ => node.with(name, numbers),
            }
        });
        let model = model.node(node).outputs("y");
        imported +=
            u64::from(catch_unwind(|| crate::import(&model).is_ok()).unwrap_or_else(|_| panic!("seed {seed} panics")));
    }
    assert!(imported > rounds / 200, "only {imported} of {rounds} models were imported");
}
