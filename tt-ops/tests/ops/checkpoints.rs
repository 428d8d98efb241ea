//! Checkpoints as they are published.

use std::fs;
use std::path::Path;

use tt_ops::DataFormat::*;
use tt_ops::{Board, Code, Context, SafeTensors, Storage, Tensor};

use crate::errors::assert_refused;
use crate::files::safetensors;

/// Saves a file whose tensors each hold one number.
fn save(context: &Context, path: &Path, tensors: &[(&str, f32)]) {
    let one = |value: f32| Tensor::from_slice(context, &[value], [1], Bf16).unwrap();
    let tensors: Vec<_> = tensors.iter().map(|(name, value)| (*name, one(*value))).collect();
    SafeTensors::save(path, tensors.iter().map(|(name, tensor)| (*name, tensor))).unwrap();
}

fn write_index(folder: &Path, map: &str) {
    let index = format!(r#"{{"metadata": {{"total_size": 6}}, "weight_map": {{{map}}}}}"#);
    fs::write(folder.join("model.safetensors.index.json"), index).unwrap();
}

#[test]
fn a_split_checkpoint_opens_by_its_index_or_its_folder() {
    let context = Context::open(Board::N150).unwrap();
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    assert_refused(SafeTensors::open(folder), Code::File, "holds no file");
    save(&context, &folder.join("part-1.safetensors"), &[("a", 1.0), ("b", 2.0)]);
    assert_eq!(SafeTensors::open(folder).unwrap().names(), ["a", "b"]);
    save(&context, &folder.join("part-2.safetensors"), &[("b", 3.0), ("c", 4.0)]);
    assert_refused(SafeTensors::open(folder), Code::File, "`part-1.safetensors`, `part-2.safetensors`");

    write_index(folder, r#""a": "part-1.safetensors", "b": "part-2.safetensors", "c": "part-2.safetensors""#);
    for path in [folder, &folder.join("model.safetensors.index.json")] {
        let checkpoint = SafeTensors::open(path).unwrap();
        assert_eq!(checkpoint.names(), ["a", "b", "c"]);
        assert!(checkpoint.contains("c") && !checkpoint.contains("d"));
        let load = |name| checkpoint.load(&context, name, Bf16).unwrap().to_vec::<f32>().unwrap()[0];
        assert_eq!(["a", "b", "c"].map(load), [1.0, 3.0, 4.0]);
        assert_eq!(checkpoint.to_vec::<f64>("c").unwrap(), [4.0]);
    }
}

#[test]
fn a_bad_index_names_the_cause() {
    let context = Context::open(Board::N150).unwrap();
    let outer = tempfile::tempdir().unwrap();
    let folder = outer.path().join("model");
    let outside = outer.path().join("outside.safetensors");
    fs::create_dir(&folder).unwrap();
    save(&context, &outside, &[("a", 1.0)]);
    save(&context, &folder.join("inside.safetensors"), &[("a", 1.0)]);
    let maps = [
        (r#""a": "../outside.safetensors""#, "outside its folder"),
        (&format!(r#""a": {outside:?}"#), "outside its folder"),
        (r#""a": "missing.safetensors""#, "missing.safetensors"),
        (r#""a": ".""#, "not a file"),
        (r#""b": "inside.safetensors""#, "no such tensor"),
        (r#""a": 3"#, "names no file"),
        (r#""a""#, "line 1"),
    ];
    for (map, cause) in maps {
        write_index(&folder, map);
        assert_refused(SafeTensors::open(&folder), Code::File, cause);
    }
    fs::write(folder.join("config.json"), "[]").unwrap();
    assert_refused(SafeTensors::open(folder.join("config.json")), Code::File, "no `weight_map`");
}

#[test]
fn types_that_are_not_supported_spoil_no_others() {
    let context = Context::open(Board::N150).unwrap();
    let file = tempfile::NamedTempFile::new().unwrap();
    let header = r#"{"__metadata__":{"format":"pt"},"new":{"dtype":"F3_NEW","shape":[8],"data_offsets":[0,3]},
        "scale":{"dtype":"F8_E4M3","shape":[2],"data_offsets":[3,5]},
        "x":{"dtype":"BF16","shape":[3],"data_offsets":[5,11]}}"#;
    // A NaN with a payload, minus zero and a denormal.
    let bits = [0x7fc1u16, 0x8000, 0x0001];
    fs::write(&file, safetensors(header, &[&[0; 5], bits.map(u16::to_le_bytes).as_flattened()].concat())).unwrap();
    let checkpoint = SafeTensors::open(&file).unwrap();
    assert_eq!(checkpoint.shape("new").unwrap(), [8]);
    assert_refused(checkpoint.load(&context, "new", F32), Code::File, "`new` holds F3_NEW");
    assert_refused(checkpoint.format("scale"), Code::File, "`scale` holds F8_E4M3");
    for storage in [Storage::new(Bf16), Storage::new(Bf16).row_major()] {
        let x = checkpoint.load(&context, "x", storage).unwrap();
        assert_eq!(x.storage(), storage);
        let loaded: Vec<_> = x.to_vec::<f32>().unwrap().iter().map(|value| (value.to_bits() >> 16) as u16).collect();
        assert_eq!(loaded, bits);
    }
}

#[test]
fn a_file_of_release_0_1_opens() {
    let header = r#"{"ids":{"dtype":"I32","shape":[1],"data_offsets":[0,4]},"x":{"dtype":"BF16","shape":[1,2],"data_offsets":[4,8]}}"#;
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, safetensors(&format!("{header:<120}"), &[0xfe, 0xff, 0xff, 0xff, 0x00, 0x3f, 0x00, 0xc0]))
        .unwrap();
    let checkpoint = SafeTensors::open(&file).unwrap();
    assert_eq!(checkpoint.to_vec::<i32>("ids").unwrap(), [-2]);
    assert_eq!(checkpoint.to_vec::<f32>("x").unwrap(), [0.5, -2.0]);
}

#[test]
fn saving_over_an_open_checkpoint_does_not_change_it() {
    let context = Context::open(Board::N150).unwrap();
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("model.safetensors");
    save(&context, &path, &[("a", 1.0)]);
    let checkpoint = SafeTensors::open(&path).unwrap();
    save(&context, &path, &[("another", 2.0)]);
    assert_eq!(checkpoint.to_vec::<f32>("a").unwrap(), [1.0]);
}
