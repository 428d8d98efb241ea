//! Running a graph in every way.

use fastrand::Rng;
use tt_compile::{Array, Board, Element, Graph, Options, Type, compile};

/// Floats between -1 and 1, small integers, or booleans.
pub fn random_array(rng: &mut Rng, ty: &Type) -> Array {
    let count = 0..ty.count();
    match ty.element {
        Element::Bool => Array::from_integers(ty.element, &ty.shape, count.map(|_| rng.i64(0..2)).collect()),
        element if element.is_integer() => {
            Array::from_integers(element, &ty.shape, count.map(|_| rng.i64(-9..10)).collect())
        }
        element => Array::from_floats(element, &ty.shape, count.map(|_| 2.0 * rng.f32() - 1.0).collect()),
    }
    .unwrap()
}

/// Holds the fused graph and the unfused one to `f64`, and to each other, within `tolerance` of a typical element.
#[track_caller]
pub fn check(graph: &Graph, board: Board, rng: &mut Rng, tolerance: f64) {
    let arrays: Vec<_> = graph.inputs().map(|(_, ty)| random_array(rng, ty)).collect();
    let exact = graph.evaluate(&arrays).unwrap();
    let inputs: Vec<_> = graph.inputs().map(|(name, _)| name).zip(arrays).collect();
    let run = |fuses: bool| {
        let results = compile(graph, board, &Options::default().fuse(fuses)).and_then(|model| model.run(&inputs));
        results.unwrap_or_else(|error| panic!("{graph}\nwith fusion {fuses}: {error}"))
    };
    let (fused, unfused) = (run(true), run(false));
    for (what, got, wanted) in [("fused", &fused, &exact), ("unfused", &unfused, &exact), ("both", &fused, &unfused)] {
        for (position, (got, wanted)) in got.iter().zip(wanted).enumerate() {
            assert_eq!(got.shape(), wanted.shape());
            let is_float = got.element().is_float();
            let (got, wanted) = (got.doubles(), wanted.doubles());
            let typical =
                (wanted.iter().map(|value| value * value).sum::<f64>() / wanted.len() as f64).sqrt().max(0.25);
            for (index, (got, wanted)) in got.iter().zip(&*wanted).enumerate() {
                let bound = if is_float { tolerance * (wanted.abs() + typical) } else { 0.0 };
                assert!(
                    (got - wanted).abs() <= bound,
                    "{graph}\n{what}: element {index} of result {position} is {got}, not {wanted}"
                );
            }
        }
    }
}
