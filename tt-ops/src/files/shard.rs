//! One safetensors file. Only its header is kept in memory.
//!
//! The header is read here, and not by the `safetensors` crate, which refuses a whole file for one type that it does
//! not know, and overflows on offsets near 2^64.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use bytemuck::Pod;
use safetensors::Dtype;
use serde_json::Value;
use tt_runtime::Result;

use super::{CHECK_PATH, FETCH_AGAIN, unreadable};
use crate::context::lock;
use crate::error::out_of_host_memory;

/// The format's own limit on a header, in bytes. An index gets the same.
pub(super) const MAX_JSON: u64 = 100_000_000;

pub(super) struct Shard {
    pub path: PathBuf,
    /// It stays open, so that a save to the same path does not change what this one holds.
    file: Mutex<File>,
    data_start: u64,
}

/// What a header says of one tensor.
pub(super) struct Entry {
    pub name: String,
    /// The type of its elements or, if that is unknown, its name.
    pub dtype: Result<Dtype, String>,
    pub shape: Vec<usize>,
    /// Its bytes among the file's data.
    bytes: Range<u64>,
}

/// Opens a file and gives its length. A pipe or a device is refused, since reading it might never end.
pub(super) fn open_file(path: &Path) -> Result<(File, u64)> {
    let open = || {
        if !fs::metadata(path)?.is_file() {
            return Err(io::Error::other("it is not a file"));
        }
        let file = File::open(path)?;
        let len = file.metadata()?.len();
        Ok((file, len))
    };
    open().map_err(|cause| unreadable(path, cause, CHECK_PATH))
}

impl Shard {
    /// The file and its tensors, in its order. It checks the header against the file's length.
    pub fn open(path: &Path) -> Result<(Self, Vec<Entry>)> {
        let (mut file, len) = open_file(path)?;
        let (data_start, entries) = read_header(&mut file, len)
            .map_err(|cause| unreadable(path, format!("{cause} ({len} bytes in all)"), FETCH_AGAIN))?;
        Ok((Self { path: path.into(), file: Mutex::new(file), data_start }, entries))
    }

    /// The elements of one of its tensors, whose type must have the size of `T`.
    pub fn read<T: Pod>(&self, entry: &Entry) -> Result<Vec<T>> {
        let count = usize::try_from((entry.bytes.end - entry.bytes.start) / size_of::<T>() as u64).ok();
        let elements = count.and_then(|count| bytemuck::try_zeroed_vec(count).ok());
        let mut elements: Vec<T> = elements.ok_or_else(|| out_of_host_memory(&format!("`{}`", entry.name)))?;
        self.read_at(entry, 0, bytemuck::cast_slice_mut(&mut elements))?;
        Ok(elements)
    }

    /// The bytes of one of its tensors from `offset` on.
    pub fn read_at(&self, entry: &Entry, offset: usize, bytes: &mut [u8]) -> Result<()> {
        let mut file = lock(&self.file);
        file.seek(SeekFrom::Start(self.data_start + entry.bytes.start + offset as u64))
            .and_then(|_| file.read_exact(bytes))
            .map_err(|cause| unreadable(&self.path, format!("the data of `{}`: {cause}", entry.name), FETCH_AGAIN))
    }
}

/// Where the data start, and what they hold.
fn read_header(file: &mut File, file_len: u64) -> Result<(u64, Vec<Entry>), String> {
    let mut prefix = [0; 8];
    file.read_exact(&mut prefix).map_err(|_| "it has no header")?;
    let len = u64::from_le_bytes(prefix);
    if len > file_len.saturating_sub(8) || len > MAX_JSON {
        return Err(format!("its header needs {len} bytes"));
    }
    let mut fields: BTreeMap<String, Value> =
        serde_json::from_reader(io::BufReader::new(file.take(len))).map_err(|cause| format!("its header: {cause}"))?;
    fields.remove("__metadata__");
    let mut entries = fields.into_iter().map(|(name, value)| entry(name, &value)).collect::<Result<Vec<_>, _>>()?;
    entries.sort_by_key(|entry| (entry.bytes.start, entry.bytes.end));

    let mut end = 0;
    for entry in &entries {
        if entry.bytes.start != end {
            return Err(format!("`{}` starts at byte {} of the data, and not at {end}", entry.name, entry.bytes.start));
        }
        end = entry.bytes.end;
    }
    let data_len = file_len - 8 - len;
    if end != data_len {
        return Err(format!("its tensors need {end} bytes of data, and it has {data_len}"));
    }
    Ok((8 + len, entries))
}

fn entry(name: String, value: &Value) -> Result<Entry, String> {
    let lacks = |what: &str| format!("in its header, `{name}` has no valid `{what}`");
    let numbers = |key: &str| value[key].as_array()?.iter().map(Value::as_u64).collect::<Option<Vec<_>>>();
    let type_name = value["dtype"].as_str().ok_or_else(|| lacks("dtype"))?;
    let dtype = serde_json::from_value::<Dtype>(type_name.into()).map_err(|_| type_name.to_owned());
    let shape = numbers("shape").and_then(|sides| sides.into_iter().map(|side| side.try_into().ok()).collect());
    let shape: Vec<usize> = shape.ok_or_else(|| lacks("shape"))?;
    let bytes = match numbers("data_offsets").as_deref() {
        Some(&[start, end]) if start <= end => start..end,
        _ => return Err(lacks("data_offsets")),
    };
    if let Ok(dtype) = dtype {
        let bits = shape.iter().try_fold(dtype.bitsize() as u128, |bits, &side| bits.checked_mul(side as u128));
        let len = bytes.end - bytes.start;
        if bits.map(|bits| bits.div_ceil(8)) != Some(len.into()) {
            return Err(format!("`{name}` has {len} bytes, which is not the size of {dtype} in shape {shape:?}"));
        }
    }
    Ok(Entry { name, dtype, shape, bytes })
}
