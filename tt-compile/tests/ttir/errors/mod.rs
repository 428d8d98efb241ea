//! The importer's cases of `docs/reference/errors.md`. `ui-tests` describes the three files of a case.

mod huge_tensor;
#[path = "huge_tensor.right.rs"]
mod huge_tensor_twin;
mod wrong_type;
#[path = "wrong_type.right.rs"]
mod wrong_type_twin;

use tt_compile::Bindings;

#[test]
fn models_are_refused_as_shown() {
    for (wrong, right, shown) in [
        (wrong_type::MODEL, wrong_type_twin::MODEL, include_str!("wrong_type.stderr")),
        (huge_tensor::MODEL, huge_tensor_twin::MODEL, include_str!("huge_tensor.stderr")),
    ] {
        crate::import(right, None).unwrap();
        let file = crate::file(wrong.trim_start());
        let message = tt_compile::import(&file, None, &Bindings::default()).unwrap_err().to_string();
        assert_eq!(message.replace(file.path().to_str().unwrap(), "model.mlir"), shown.trim_end());
    }
}
