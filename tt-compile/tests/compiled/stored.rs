//! A compiled file in parts, to change it and to seal it with new checksums.

use std::path::Path;

use serde_json::{Value, json};
use tt_compile::{Executable, Result};

#[derive(Clone)]
pub struct Stored {
    pub version: u32,
    pub manifest: Value,
    pub weights: Vec<u8>,
}

pub fn bytes_of(model: &Executable) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("model.ttc");
    model.save(&path).unwrap();
    std::fs::read(path).unwrap()
}

pub fn with_file<T>(bytes: &[u8], read: impl FnOnce(&Path) -> T) -> T {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    read(file.path())
}

pub fn load(bytes: &[u8]) -> Result<Executable> {
    with_file(bytes, |path| Executable::load(path))
}

impl Stored {
    /// It reads the file as any safetensors file.
    pub fn of(model: &Executable) -> Self {
        let bytes = bytes_of(model);
        let file = safetensors::SafeTensors::deserialize(&bytes).unwrap();
        let manifest = serde_json::from_slice(file.tensor("manifest").unwrap().data()).unwrap();
        Self { version: 1, manifest, weights: file.tensor("weights").unwrap().data().to_vec() }
    }

    pub fn sealed(&self) -> Vec<u8> {
        let manifest = self.manifest.to_string().into_bytes();
        let checksum = |bytes: &[u8]| format!("{:08x}", crc32fast::hash(bytes));
        let metadata = json!({
            "format": "tt-compile",
            "version": self.version.to_string(),
            "manifest_crc32": checksum(&manifest),
            "weights_crc32": checksum(&self.weights),
        });
        let view =
            |bytes| safetensors::tensor::TensorView::new(safetensors::Dtype::U8, vec![<[u8]>::len(bytes)], bytes);
        let tensors = [("manifest", view(&manifest).unwrap()), ("weights", view(&self.weights).unwrap())];
        safetensors::serialize(tensors, serde_json::from_value(metadata).unwrap()).unwrap()
    }

    pub fn count(&self, list: &str) -> usize {
        self.manifest[list].as_array().unwrap().len()
    }
}
