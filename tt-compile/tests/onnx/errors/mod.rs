//! The importer's cases of `docs/reference/errors.md`. `ui-tests` describes the three files of a case.

mod open_dimension;
#[path = "open_dimension.right.rs"]
mod open_dimension_twin;
mod shape_from_data;
#[path = "shape_from_data.right.rs"]
mod shape_from_data_twin;

use tt_compile::Element;

use crate::writer::{Model, node};

#[test]
fn an_operation_is_refused_as_shown() {
    let folder = tempfile::tempdir().unwrap();
    shape_from_data_twin::load(folder.path()).unwrap();
    let message = shape_from_data::load(folder.path()).unwrap_err().to_string();
    assert_eq!(message, include_str!("shape_from_data.stderr").trim_end());
}

#[test]
fn an_open_dimension_is_refused_as_shown() {
    let folder = tempfile::tempdir().unwrap();
    let model = Model::new(20).input("input_ids", Element::I64, "batch tokens");
    let path = model.node(node("y = Identity input_ids")).outputs("y").save(folder.path());
    open_dimension_twin::load(&path).unwrap();
    let message = open_dimension::load(&path).unwrap_err().to_string();
    assert_eq!(message, include_str!("open_dimension.stderr").trim_end());
}
