//! A file that an earlier release wrote. It must open, and give the same bits, in every later one.
//!
//! Until a format is released, `RENEW_KEPT_BINARY=1 cargo test --workspace --test compiled kept` writes it again.
//! Afterwards it never changes, and a new format gets a folder of its own.

use std::path::Path;

use tt_compile::{Array, Executable, Section};

use crate::models::{assert_computes, classifier, classifier_inputs, compiled};

#[test]
fn the_kept_binary_opens_and_gives_the_same_bits() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/compiled/kept");
    let path = folder.join("classifier.ttc");
    let result_path = |index: usize| folder.join(format!("{index}.npy"));
    let inputs = classifier_inputs();
    if std::env::var_os("RENEW_KEPT_BINARY").is_some() {
        let model = compiled(&classifier());
        model.save(&path).unwrap();
        for (index, result) in model.run(&inputs).unwrap().iter().enumerate() {
            result.save_npy(result_path(index)).unwrap();
        }
    }
    let model = Executable::load(&path).unwrap();
    let results = model.run(&inputs).unwrap();
    assert_eq!(results, [0, 1].map(|index| Array::load_npy(result_path(index)).unwrap()));
    assert_computes(&classifier(), &inputs, &results);
    assert!(model.inspect(Section::Kernels).contains(" = vector "));
}
