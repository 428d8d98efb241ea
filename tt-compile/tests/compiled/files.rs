//! Saving and loading a compiled model.

use serde_json::{Value, json};
use tt_compile::{Binary, Code, Element, Graph, Section, Type};

use crate::models::*;
use crate::stored::{Stored, bytes_of, load};

#[test]
fn a_loaded_model_gives_the_same_bits_time_and_bytes() {
    for (graph, inputs) in [(classifier(), classifier_inputs()), (mixture(), mixture_inputs())] {
        let model = compiled(&graph);
        let results = model.run(&inputs).unwrap();
        assert_computes(&graph, &inputs, &results);
        let bytes = bytes_of(&model);
        let loaded = load(&bytes).unwrap();
        assert_eq!(loaded.run(&inputs).unwrap(), results);
        assert_eq!(loaded.profile(), model.profile());
        for section in [Section::Summary, Section::Signature, Section::Graph, Section::Steps, Section::Memory] {
            assert_eq!(loaded.inspect(section), model.inspect(section));
        }
        assert!(bytes_of(&loaded) == bytes && bytes_of(&compiled(&graph)) == bytes);
    }
}

#[test]
fn equal_weights_are_stored_once() {
    let mut graph = Graph::new();
    for shape in [&[32, 32][..], &[1, 32, 32]] {
        let x = graph.input(&format!("{shape:?}"), Type::new(Element::F32, shape)).unwrap();
        let weight = graph.constant(floats(shape, 1)).unwrap();
        let sum = graph.binary(Binary::Add, x, weight).unwrap();
        graph.output("y", sum);
    }
    assert_eq!(Stored::of(&compiled(&graph)).weights.len(), 32 * 32 * 4);
}

#[track_caller]
fn assert_refused(bytes: &[u8], code: Code, expected: &str) {
    let error = load(bytes).unwrap_err();
    assert!(error.code() == code && error.to_string().contains(expected), "{error}");
}

#[test]
fn damage_and_other_files_are_named() {
    let model = compiled(&layers(1, 32));
    let bytes = bytes_of(&model);
    let flipped = |at: usize| [&bytes[..at], &[bytes[at] ^ 1], &bytes[at + 1..]].concat();
    assert_refused(&flipped(bytes.len() - 9), Code::File, "the checksum of its weights is wrong");
    assert_refused(&flipped(1000), Code::File, "the checksum of its manifest is wrong");
    assert_refused(&bytes[..bytes.len() - 1], Code::File, &format!("should have {}", bytes.len()));
    assert_refused(&[&bytes[..], &[0]].concat(), Code::File, &format!("should have {}", bytes.len()));
    for foreign in [&b""[..], &bytes[..20], b"module {}", &[255; 64], b"\x02\0\0\0\0\0\0\0{}"] {
        assert_refused(foreign, Code::File, "is no compiled model");
    }
    assert_refused(&Stored { version: 2, ..Stored::of(&model) }.sealed(), Code::File, "use a later release");
}

/// Replaces `old` in the first program that has it.
fn edit_code(stored: &Stored, part: &str, old: &str, new: &str) -> Vec<u8> {
    let mut changed = stored.clone();
    let mut texts = changed.manifest["programs"].as_array_mut().unwrap().iter_mut().map(|program| &mut program[part]);
    let text = texts.find(|text| text.as_str().unwrap().contains(old)).unwrap_or_else(|| panic!("none has `{old}`"));
    *text = text.as_str().unwrap().replace(old, new).into();
    changed.sealed()
}

#[test]
fn programs_and_launches_are_checked_again() {
    let stored = Stored::of(&compiled(&classifier()));
    load(&stored.sealed()).unwrap();
    let code = |old: &str, new: &str| edit_code(&stored, "code", old, new);
    assert_refused(&code("do acquire", "do teleport"), Code::File, "`teleport` stands in the place of an effect");
    assert_refused(&code("do acquire", "break 4000"), Code::File, "this `break` is outside");
    assert_refused(&code("tensor output", "tensor input"), Code::File, "in program");
    let barrier = "do barrier 0 _ read";
    assert!(load(&code(barrier, "")).unwrap_err().to_string().contains("fails its checks"));
    assert_refused(&code(barrier, "loop 4000 [ ]"), Code::StepLimit, "fails its checks");
    assert_refused(
        &code("do acquire", "do acquire do math fill 4000000000 scalar const 0 f32"),
        Code::DstOverflow,
        "DST",
    );
    let nested = format!("{}{}", "if const 1 bool [ ] [ ".repeat(5000), "] ".repeat(5000));
    assert_refused(&code(barrier, &nested), Code::File, "nests deeper than the limit");
    assert_refused(&code(" u32 _ true _", " u32 4000000000 true _"), Code::File, "arrays are past the limit");
    assert_refused(&edit_code(&stored, "vectors", "get 0", "get 999"), Code::File, "out of range");
    assert_refused(&edit_code(&stored, "vectors", "get 0", "call 999"), Code::File, "no vector function 999");
}

#[test]
fn a_plan_that_does_not_hang_together_is_refused() {
    let stored = Stored::of(&compiled(&layers(2, 32)));
    let edited = |edit: &dyn Fn(&mut Value)| {
        let mut changed = stored.clone();
        edit(&mut changed.manifest);
        changed.sealed()
    };
    let reversed = edited(&|manifest| manifest["steps"].as_array_mut().unwrap().reverse());
    assert_refused(&reversed, Code::File, "which nothing has written");
    assert_refused(&edited(&|manifest| manifest["steps"] = json!([])), Code::File, "nothing writes output 0");
    assert_refused(&edited(&|manifest| manifest["calls"] = json!([])), Code::File, "there is no call 0");
    let mistyped = edited(&|manifest| manifest["outputs"][0]["type"] = json!("i32 [ 32 32 ]"));
    assert_refused(&mistyped, Code::File, "does not suit its type");
    assert_refused(&Stored { weights: Vec::new(), ..stored.clone() }.sealed(), Code::File, "outside the weights");
}
