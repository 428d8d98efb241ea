//! Safetensors checkpoints.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::fmt;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use bytemuck::Pod;
use half::{bf16, f16};
use safetensors::tensor::{Metadata, TensorInfo};
use safetensors::{Dtype, SafeTensorError};
use tt_runtime::{Code, DataFormat, Error, Result};

use super::shard::{Entry, Shard};
use super::{FETCH_AGAIN, SAVE_SUPPORTED, checkpoint, save, unreadable, unwritable};
use crate::error::error;
use crate::host::collect;
use crate::host::private::Values;
use crate::{Context, Element, Storage, Tensor};

/// A checkpoint in one or several safetensors files, from which tensors are loaded by name.
///
/// Only the headers are kept in the host's memory. Each tensor is read when it is loaded.
///
/// ```
/// use tt_ops::{Board, Context, DataFormat::Bf16, SafeTensors, Tensor};
///
/// let context = Context::open(Board::N150)?;
/// # let folder = tempfile::tempdir().unwrap();
/// # let path = folder.path().join("model.safetensors");
/// SafeTensors::save(&path, [("bias", &Tensor::from_slice(&context, &[0.5, 2.0], [2], Bf16)?)])?;
/// let file = SafeTensors::open(&path)?;
/// assert_eq!(file.shape("bias")?, [2]);
/// let bias = file.load(&context, "bias", file.format("bias")?)?;
/// assert_eq!(bias.to_vec::<f32>()?, [0.5, 2.0]);
/// # Ok::<(), tt_ops::Error>(())
/// ```
pub struct SafeTensors {
    /// The only file, or the index.
    path: PathBuf,
    shards: Vec<Shard>,
    /// Each tensor, with the number of its shard.
    entries: Vec<(usize, Entry)>,
    /// The place of each name in `entries`.
    places: HashMap<String, usize>,
}

impl SafeTensors {
    /// Opens a safetensors file, the `.json` index of a split checkpoint, or a folder that holds either.
    ///
    /// In a folder it takes `model.safetensors`, or else `model.safetensors.index.json`, or else the only index or
    /// safetensors file of any name.
    ///
    /// # Errors
    ///
    /// If a file is missing, or its header is damaged or does not fit its length. Also if an index names a file outside
    /// its own folder, or a tensor that the shard lacks. Symbolic links are followed, since the hub's cache is made of
    /// them.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let path = if path.is_dir() { checkpoint::find_in(path)? } else { path.into() };
        let mut this = Self { path, shards: Vec::new(), entries: Vec::new(), places: HashMap::new() };
        if this.path.extension().is_none_or(|extension| extension != "json") {
            let (shard, entries) = Shard::open(&this.path)?;
            this.add(shard, entries);
            return Ok(this);
        }
        for (path, names) in checkpoint::read_index(&this.path)? {
            let (shard, mut entries) = Shard::open(&path)?;
            let mut wanted: HashSet<_> = names.iter().collect();
            entries.retain(|entry| wanted.remove(&entry.name));
            if let Some(name) = wanted.iter().min() {
                let cause = format!("`{}` puts `{name}` in it, and it has no such tensor", this.path.display());
                return Err(unreadable(&path, cause, FETCH_AGAIN));
            }
            this.add(shard, entries);
        }
        Ok(this)
    }

    fn add(&mut self, shard: Shard, entries: Vec<Entry>) {
        for entry in entries {
            self.places.insert(entry.name.clone(), self.entries.len());
            self.entries.push((self.shards.len(), entry));
        }
        self.shards.push(shard);
    }

    /// The names of its tensors, in the order of the files.
    pub fn names(&self) -> Vec<String> {
        self.entries.iter().map(|(_, entry)| entry.name.clone()).collect()
    }

    /// Whether it has a tensor of that name.
    pub fn contains(&self, name: &str) -> bool {
        self.places.contains_key(name)
    }

    /// The shape of one of its tensors. Fails if it has none of that name.
    pub fn shape(&self, name: &str) -> Result<&[usize]> {
        Ok(&self.find(name)?.1.shape)
    }

    /// The device's format that is nearest to the type of one of its tensors.
    ///
    /// It holds the elements exactly, except that 64-bit types get 32 bits. IEEE's 16-bit floats get `f32`, since the
    /// chip's `f16` has no infinity and no arithmetic. Fails if there is no such tensor, or it cannot be loaded.
    pub fn format(&self, name: &str) -> Result<DataFormat> {
        let (shard, entry) = self.find(name)?;
        match entry.dtype {
            Ok(Dtype::BF16) => Ok(DataFormat::Bf16),
            Ok(Dtype::F16 | Dtype::F32 | Dtype::F64) => Ok(DataFormat::F32),
            Ok(Dtype::BOOL | Dtype::U8 | Dtype::U16) => Ok(DataFormat::U16),
            Ok(Dtype::U32) => Ok(DataFormat::U32),
            Ok(Dtype::I8 | Dtype::I16 | Dtype::I32 | Dtype::I64) => Ok(DataFormat::I32),
            _ => Err(unsupported(shard, entry)),
        }
    }

    /// Reads one of its tensors, and puts it on a device.
    ///
    /// # Errors
    ///
    /// If it has no tensor of that name or its type is not supported, and as [`Tensor::from_slice`].
    pub fn load(&self, context: &Context, name: &str, storage: impl Into<Storage>) -> Result<Tensor> {
        let (shard, entry) = self.find(name)?;
        let storage = storage.into();
        if let (Ok(Dtype::BF16), DataFormat::Bf16) | (Ok(Dtype::F32), DataFormat::F32) = (&entry.dtype, storage.format)
        {
            let mut read = |offset, bytes: &mut [u8]| shard.read_at(entry, offset, bytes);
            return Tensor::from_bits(context, &entry.shape, storage, &mut read);
        }
        Tensor::from_values(context, values(shard, entry)?, &entry.shape, storage)
    }

    /// The elements of one of its tensors on the host, in row-major order. It is for weights that are changed before
    /// they go to a device.
    ///
    /// # Errors
    ///
    /// If it has no tensor of that name or its type is not supported, and as [`Tensor::to_vec`].
    pub fn to_vec<T: Element>(&self, name: &str) -> Result<Vec<T>> {
        let (shard, entry) = self.find(name)?;
        T::unwrap(values(shard, entry)?)
    }

    /// Writes tensors to a file, each in a type that holds it exactly: `BF16` for `bfp8` and `bfp4`, `F32` for `f16`.
    ///
    /// # Errors
    ///
    /// If a name is given twice, or the file cannot be written. The old file is then left as it was.
    pub fn save<'a>(path: impl AsRef<Path>, tensors: impl IntoIterator<Item = (&'a str, &'a Tensor)>) -> Result<()> {
        let path = path.as_ref();
        let mut tensors: Vec<_> = tensors.into_iter().collect();
        let mut names = HashSet::from(["__metadata__"]);
        if let Some((name, _)) = tensors.iter().find(|(name, _)| !names.insert(name)) {
            let message = format!("cannot write `{}`: the name `{name}` is taken", path.display());
            return Err(error(Code::File, message, "give each tensor a name of its own"));
        }
        // With the widest types first, each tensor starts aligned.
        tensors.sort_by_key(|(name, tensor)| (Reverse(stored_type(tensor)), *name));
        let header = header_of(&tensors).map_err(|cause| unwritable(path, cause))?;
        // The crate's own writers hold all tensors at once, or write only to a path.
        save(path, |out| {
            out.write_all(&(header.len() as u64).to_le_bytes())?;
            out.write_all(&header)?;
            tensors.iter().try_for_each(|(_, tensor)| write_elements(out, tensor))
        })
    }

    fn find(&self, name: &str) -> Result<(&Shard, &Entry)> {
        let Some(&place) = self.places.get(name) else {
            let help = format!("`names` lists the {} that it has", self.entries.len());
            return Err(unreadable(&self.path, format!("it has no tensor `{name}`"), &help));
        };
        let (shard, entry) = &self.entries[place];
        Ok((&self.shards[*shard], entry))
    }
}

fn unsupported(shard: &Shard, entry: &Entry) -> Error {
    let dtype = entry.dtype.as_ref().map_or_else(String::clone, Dtype::to_string);
    unreadable(&shard.path, format!("`{}` holds {dtype}", entry.name), SAVE_SUPPORTED)
}

fn values(shard: &Shard, entry: &Entry) -> Result<Values<'static>> {
    match entry.dtype {
        Ok(Dtype::BF16) => floats(shard.read(entry)?, bf16::to_f32),
        Ok(Dtype::F16) => floats(shard.read(entry)?, f16::to_f32),
        Ok(Dtype::F32) => Ok(Values::Floats(shard.read(entry)?.into())),
        Ok(Dtype::F64) => floats(shard.read(entry)?, |value: f64| value as f32),
        Ok(Dtype::BOOL | Dtype::U8) => integers::<u8>(shard, entry),
        Ok(Dtype::U16) => integers::<u16>(shard, entry),
        Ok(Dtype::U32) => integers::<u32>(shard, entry),
        Ok(Dtype::I8) => integers::<i8>(shard, entry),
        Ok(Dtype::I16) => integers::<i16>(shard, entry),
        Ok(Dtype::I32) => integers::<i32>(shard, entry),
        Ok(Dtype::I64) => shard.read(entry).map(Values::Integers),
        _ => Err(unsupported(shard, entry)),
    }
}

fn floats<T>(stored: Vec<T>, convert: impl Fn(T) -> f32) -> Result<Values<'static>> {
    Ok(Values::Floats(collect(stored.into_iter().map(convert))?.into()))
}

fn integers<T: Pod + Into<i64>>(shard: &Shard, entry: &Entry) -> Result<Values<'static>> {
    collect(shard.read::<T>(entry)?.into_iter().map(T::into)).map(Values::Integers)
}

fn stored_type(tensor: &Tensor) -> Dtype {
    match tensor.format() {
        DataFormat::I32 => Dtype::I32,
        DataFormat::U32 => Dtype::U32,
        DataFormat::U16 => Dtype::U16,
        DataFormat::Bf16 | DataFormat::Bfp8 | DataFormat::Bfp4 => Dtype::BF16,
        // Also the chip's f16, which reaches 131008, as IEEE's does not.
        _ => Dtype::F32,
    }
}

/// The header for these tensors in this order, padded to 8 bytes.
fn header_of(tensors: &[(&str, &Tensor)]) -> Result<Vec<u8>, SafeTensorError> {
    let mut infos = Vec::new();
    let mut start = 0;
    for (name, tensor) in tensors {
        let dtype = stored_type(tensor);
        let end = start + tensor.shape().iter().product::<usize>() * (dtype.bitsize() / 8);
        infos
            .push((name.to_string(), TensorInfo { dtype, shape: tensor.shape().to_vec(), data_offsets: (start, end) }));
        start = end;
    }
    let mut header = serde_json::to_vec(&Metadata::new(None, infos)?)?;
    header.resize(header.len().next_multiple_of(8), b' ');
    Ok(header)
}

fn write_elements(out: &mut dyn Write, tensor: &Tensor) -> io::Result<()> {
    match stored_type(tensor) {
        Dtype::I32 => write_as(out, tensor, i32::to_le_bytes),
        Dtype::U32 => write_as(out, tensor, u32::to_le_bytes),
        Dtype::U16 => write_as(out, tensor, u16::to_le_bytes),
        Dtype::BF16 => write_as(out, tensor, |value: f32| ((value.to_bits() >> 16) as u16).to_le_bytes()),
        _ => write_as(out, tensor, f32::to_le_bytes),
    }
}

fn write_as<T: Element, const N: usize>(
    out: &mut dyn Write,
    tensor: &Tensor,
    encode: impl Fn(T) -> [u8; N],
) -> io::Result<()> {
    for chunk in tensor.to_vec().map_err(io::Error::other)?.chunks(4096) {
        out.write_all(&chunk.iter().copied().flat_map(&encode).collect::<Vec<_>>())?;
    }
    Ok(())
}

impl fmt::Debug for SafeTensors {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "SafeTensors({})", self.path.display())
    }
}
