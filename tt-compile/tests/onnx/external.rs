//! Weights in other files.

use std::fs;
use std::path::Path;

use tt_compile::{Bindings, Code, Element, Graph, Result};

use crate::writer::{Message, Model, node, tensor};
use crate::{assert_refused, evaluate};

fn weights() -> Vec<u8> {
    [1.0f32, 2.0, 3.0].iter().flat_map(|value| value.to_le_bytes()).collect()
}

fn external(name: &str, entries: &[(&str, &str)]) -> Message {
    let entry = |tensor: Message, (key, value): &(&str, &str)| {
        tensor.bytes(13, Message::default().bytes(1, key).bytes(2, value))
    };
    entries.iter().fold(tensor(name, Element::F32, &[2]).int(14, 1), entry)
}

fn model(entries: &[(&str, &str)]) -> Model {
    Model::new(20).initializer(external("w", entries)).outputs("w")
}

fn import(path: impl AsRef<Path>) -> Result<Graph> {
    tt_compile::import(path, None, &Bindings::default())
}

#[test]
fn offsets_and_lengths_are_checked() {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("data")).unwrap();
    fs::write(folder.path().join("data/w"), weights()).unwrap();
    let with = |key, value| import(model(&[("location", "./data/w"), (key, value)]).save(folder.path()));
    assert_eq!(evaluate(&with("length", "8").unwrap(), &[]), [[1.0, 2.0]]);
    assert_eq!(evaluate(&with("offset", "4").unwrap(), &[]), [[2.0, 3.0]]);
    assert_refused(with("offset", "5"), Code::BadModel, "it takes 8 bytes at 5, and the file has 12");
    assert_refused(with("offset", "18446744073709551615"), Code::BadModel, "the file has 12");
    assert_refused(with("offset", "-4"), Code::BadModel, "its offset is `-4`");
    assert_refused(with("length", "12"), Code::BadModel, "its length is 12");
    assert_refused(import(model(&[("location", "data")]).save(folder.path())), Code::BadModel, "no regular file");
    assert_refused(import(model(&[]).save(folder.path())), Code::BadModel, "names no file");
}

#[test]
fn a_file_is_not_read_without_end() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("w"), weights()).unwrap();
    let add = |model: Model, index: usize| {
        let weight = external(&format!("w{index}"), &[("location", "w")]);
        model.initializer(weight).node(node(&format!("y{index} = Neg w{index}")))
    };
    let path = (0..20).fold(Model::new(20), add).outputs("y0").save(folder.path());
    assert_refused(import(path), Code::BadModel, "more than 8 times");
}

#[test]
fn a_path_out_of_the_folder_is_refused() {
    let root = tempfile::tempdir().unwrap();
    let folder = root.path().join("model");
    let outside = root.path().join("w");
    fs::create_dir(&folder).unwrap();
    fs::write(&outside, weights()).unwrap();
    for location in ["../w", outside.to_str().unwrap()] {
        assert_refused(import(model(&[("location", location)]).save(&folder)), Code::BadModel, "outside the model's");
    }
}

#[test]
#[cfg(unix)]
fn links_may_lead_only_to_the_blobs_that_hold_the_model() {
    use std::os::unix::fs::symlink;

    let root = tempfile::tempdir().unwrap();
    let blobs = root.path().join("blobs");
    let snapshot = root.path().join("snapshots/revision/onnx");
    for folder in [&blobs, &snapshot] {
        fs::create_dir_all(folder).unwrap();
    }
    fs::write(blobs.join("hash"), weights()).unwrap();
    fs::write(root.path().join("other"), weights()).unwrap();
    symlink("../../../blobs/hash", snapshot.join("w")).unwrap();
    symlink("../../../other", snapshot.join("escape")).unwrap();
    symlink("../../..", snapshot.join("up")).unwrap();
    symlink("../../../blobs/model.onnx", snapshot.join("linked.onnx")).unwrap();

    let in_cache = |location| {
        model(&[("location", location)]).save(&blobs);
        import(snapshot.join("linked.onnx"))
    };
    assert_eq!(evaluate(&in_cache("w").unwrap(), &[]), [[1.0, 2.0]]);
    for location in ["escape", "up/other"] {
        assert_refused(in_cache(location), Code::BadModel, "outside the model's folder");
    }
    assert_refused(import(model(&[("location", "w")]).save(&snapshot)), Code::BadModel, "outside the model's folder");
}
