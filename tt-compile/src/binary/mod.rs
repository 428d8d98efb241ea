//! The file of a compiled model. `docs/reference/binary.md` describes it, and every later release must open it.
//!
//! It is a safetensors file with two tensors of bytes, the manifest and the weights, and a checksum for each.

mod effects;
pub(crate) mod manifest;
mod programs;
mod values;
mod vectors;
mod words;

use std::fmt::Display;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use safetensors::tensor::Metadata;
use serde_json::json;
use tt_runtime::__private::save_report;
use tt_runtime::{Code, Error, Result};

use self::manifest::Manifest;
pub(crate) use self::programs::{MAX_ITEMS, StoredProgram};
use crate::error::{error, printable};

const FORMAT: &str = "tt-compile";
/// It rises with any change that an earlier release would misread, or refuse as damage.
const VERSION: u32 = 1;
const MAX_HEADER_BYTES: u64 = 1 << 12;
const MAX_MANIFEST_BYTES: usize = 1 << 28;

pub(crate) fn save(path: &Path, manifest: &Manifest, weights: &[u8]) -> Result<()> {
    let unstorable = |cause: &dyn Display| {
        error(Code::ModelLimit, format!("the model cannot be stored: {cause}"), "compile it in parts")
    };
    let json = serde_json::to_vec(manifest).map_err(|cause| unstorable(&cause))?;
    if json.len() > MAX_MANIFEST_BYTES {
        return Err(unstorable(&format!("its plan has {} bytes, and the limit is {MAX_MANIFEST_BYTES}", json.len())));
    }
    // Nothing is written that would not load.
    for program in &manifest.programs {
        program.read().map_err(|cause| unstorable(&cause))?;
    }
    let tensor = |start, len| json!({ "data_offsets": [start, start + len], "dtype": "U8", "shape": [len] });
    // The library would write the metadata in any order. These keys are sorted, whether or not `serde_json` sorts them.
    let header = json!({
        "__metadata__": {
            "format": FORMAT,
            "manifest_crc32": checksum(&json),
            "version": VERSION.to_string(),
            "weights_crc32": checksum(weights),
        },
        "manifest": tensor(0, json.len()),
        "weights": tensor(json.len(), weights.len()),
    });
    let header = header.to_string();
    let length = (header.len() as u64).to_le_bytes();
    save_report(path, |out| {
        [&length, header.as_bytes(), &json, weights].iter().try_for_each(|part| out.write_all(part))
    })
}

fn checksum(bytes: &[u8]) -> String {
    format!("{:08x}", crc32fast::hash(bytes))
}

/// The manifest and the weights. Nothing in them has been checked but their checksums and their form.
pub(crate) fn read(path: &Path) -> Result<(Manifest, Vec<u8>)> {
    let unreadable = |cause: std::io::Error| {
        error(Code::File, format!("cannot read `{}`: {cause}", path.display()), "check the path and its permissions")
    };
    // Opening a pipe would wait for its writer.
    let found = std::fs::metadata(path).map_err(unreadable)?;
    if !found.is_file() {
        return Err(foreign(path));
    }
    let mut file = File::open(path).map_err(unreadable)?;
    let mut next = |len: u64| {
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(len as usize).map_err(|cause| unreadable(cause.into()))?;
        file.by_ref().take(len).read_to_end(&mut bytes).map_err(unreadable)?;
        Ok::<_, Error>(bytes)
    };
    let header_len = next(8)?.try_into().map(u64::from_le_bytes).map_err(|_| foreign(path))?;
    if header_len > MAX_HEADER_BYTES {
        return Err(foreign(path));
    }
    let header: Metadata = serde_json::from_slice(&next(header_len)?).map_err(|_| foreign(path))?;
    let entry = |key: &str| header.metadata().as_ref().and_then(|entries| entries.get(key)).map(String::as_str);
    if entry("format") != Some(FORMAT) {
        return Err(foreign(path));
    }
    check_version(path, entry("version"))?;

    let place = |name: &str| header.info(name).map(|info| info.data_offsets);
    let (Some((0, middle)), Some((start, end))) = (place("manifest"), place("weights")) else {
        return Err(damaged(path, "it lacks its manifest or its weights"));
    };
    let expected = (8 + header_len).saturating_add(end as u64);
    if start != middle || end < start || found.len() != expected {
        return Err(damaged(path, format!("it has {} bytes, and should have {expected}", found.len())));
    }
    if middle > MAX_MANIFEST_BYTES {
        return Err(damaged(path, format!("its manifest has {middle} bytes, and the limit is {MAX_MANIFEST_BYTES}")));
    }
    let mut part = |name: &str, len: usize| {
        let bytes = next(len as u64)?;
        if entry(&format!("{name}_crc32")) != Some(&checksum(&bytes)) {
            return Err(damaged(path, format!("the checksum of its {name} is wrong")));
        }
        Ok(bytes)
    };
    let manifest = serde_json::from_slice(&part("manifest", middle)?);
    let manifest = manifest.map_err(|cause| damaged(path, format!("in its manifest, {cause}")))?;
    Ok((manifest, part("weights", end - start)?))
}

fn check_version(path: &Path, version: Option<&str>) -> Result<()> {
    match version.and_then(|version| version.parse().ok()) {
        Some(1..=VERSION) => Ok(()),
        Some(0) | None => Err(damaged(path, "it has no version")),
        Some(later) => {
            let message = format!("`{}` has format {later}, and this release reads up to {VERSION}", path.display());
            Err(error(Code::File, message, "use a later release, or compile the model again"))
        }
    }
}

fn foreign(path: &Path) -> Error {
    let message = format!("`{}` is no compiled model, or its start is damaged", path.display());
    error(Code::File, message, "give a file that `ttc compile` wrote, an `.onnx` file, or an `.mlir` file with TTIR")
}

pub(crate) fn damaged(path: &Path, cause: impl Display) -> Error {
    let message = format!("`{}` is damaged: {}", path.display(), printable(&cause.to_string()));
    error(Code::File, message, "copy it again, or compile the model again")
}
