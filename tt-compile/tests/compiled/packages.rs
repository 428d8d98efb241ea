//! A compiled model as a Python package.

use serde_json::Value;
use tt_compile::{Binary, Code, Element, Export, Graph, Section, Type};

use crate::models::*;
use crate::stored::{bytes_of, load};

fn call_of(export: &Export) -> Value {
    serde_json::from_str::<Value>(export.text("tiny/plan.json").unwrap()).unwrap()["calls"][0].take()
}

#[test]
fn a_loaded_model_exports_the_launches_of_its_source() {
    let model = compiled(&classifier());
    let loaded = load(&bytes_of(&model)).unwrap();
    let [first, second] = [&model, &loaded].map(|model| call_of(&model.export("tiny", &[]).unwrap()));
    assert_eq!(first["steps"].as_array().unwrap().len(), model.profile().launches().len());
    assert_eq!(first, second);
}

#[test]
fn any_input_name_becomes_a_keyword_and_every_result_is_returned() {
    let names = ["a/b", "a_b", "class", "0", "\"\"\"\nimport os", "X"];
    let mut graph = Graph::new();
    graph.set_origin("*/ </script> \"\"\"");
    let inputs = names.map(|name| graph.input(name, Type::new(Element::F32, [2, 2])).unwrap());
    let sum = graph.binary(Binary::Add, inputs[0], inputs[4]).unwrap();
    let constant = graph.constant(floats(&[3], 1)).unwrap();
    for value in [sum, sum, inputs[1], constant] {
        graph.output("y", value);
    }
    let model = compiled(&graph);
    let export = model.export("tiny", &[]).unwrap();
    let call = call_of(&export);
    let mut keywords: Vec<_> = call["shapes"].as_object().unwrap().keys().collect();
    keywords.sort();
    assert_eq!(keywords, ["X", "____import_os", "a_b", "a_b_0", "class_", "input_0"]);
    assert_eq!(call["outputs"].as_array().unwrap().len(), 4);
    assert!(model.inspect(Section::Signature).contains("`a_b_0` in Python"));
    assert!(export.paths().filter_map(|path| export.text(path)).all(|text| !text.contains("</script>")));
    assert_eq!(model.export("not a name", &[]).unwrap_err().code(), Code::NotExportable);
}
