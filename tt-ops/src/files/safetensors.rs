//! Safetensors files.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::fmt;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use half::{bf16, f16};
use safetensors::tensor::{Metadata, TensorInfo};
use safetensors::{Dtype, SafeTensorError};
use tt_runtime::{Code, DataFormat, Error, Result};

use super::{FETCH_AGAIN, SAVE_SUPPORTED, read, save, unreadable, unwritable};
use crate::error::error;
use crate::host::collect;
use crate::host::private::Values;
use crate::{Context, Element, Storage, Tensor};

/// A safetensors file in the host's memory, from which tensors are loaded by name.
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
    path: PathBuf,
    bytes: Vec<u8>,
    data_start: usize,
    metadata: Metadata,
}

impl SafeTensors {
    /// Reads a file, and checks its header against its length. Fails if it is missing or damaged.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let bytes = read(path)?;
        let (data_start, metadata) = read_header(&bytes)
            .map_err(|cause| unreadable(path, format!("{cause} ({} bytes in all)", bytes.len()), FETCH_AGAIN))?;
        Ok(Self { path: path.into(), bytes, data_start, metadata })
    }

    /// The names of its tensors, in the file's order.
    pub fn names(&self) -> Vec<String> {
        self.metadata.offset_keys()
    }

    /// The shape of one of its tensors. Fails if it has none of that name.
    pub fn shape(&self, name: &str) -> Result<&[usize]> {
        Ok(&self.info(name)?.shape)
    }

    /// The device's format that is nearest to the type of one of its tensors.
    ///
    /// It holds the elements exactly, except that 64-bit types get 32 bits. IEEE's 16-bit floats get `f32`, since the
    /// chip's `f16` has no infinity and no arithmetic. Fails if there is no such tensor, or it cannot be loaded.
    pub fn format(&self, name: &str) -> Result<DataFormat> {
        match self.info(name)?.dtype {
            Dtype::BF16 => Ok(DataFormat::Bf16),
            Dtype::F16 | Dtype::F32 | Dtype::F64 => Ok(DataFormat::F32),
            Dtype::BOOL | Dtype::U8 | Dtype::U16 => Ok(DataFormat::U16),
            Dtype::U32 => Ok(DataFormat::U32),
            Dtype::I8 | Dtype::I16 | Dtype::I32 | Dtype::I64 => Ok(DataFormat::I32),
            other => Err(self.unsupported(name, other)),
        }
    }

    /// Puts one of its tensors on a device.
    ///
    /// # Errors
    ///
    /// If it has no tensor of that name or its type is not supported, and as [`Tensor::from_slice`].
    pub fn load(&self, context: &Context, name: &str, storage: impl Into<Storage>) -> Result<Tensor> {
        let info = self.info(name)?;
        let data = &self.bytes[self.data_start..][info.data_offsets.0..info.data_offsets.1];
        let values = match info.dtype {
            Dtype::BF16 => floats(data, |bytes| bf16::from_le_bytes(bytes).to_f32()),
            Dtype::F16 => floats(data, |bytes| f16::from_le_bytes(bytes).to_f32()),
            Dtype::F32 => match bytemuck::try_cast_slice(data) {
                // Most models are stored so, and copying them takes a tenth of a short run.
                Ok(values) if cfg!(target_endian = "little") => Ok(Values::Floats(values.into())),
                _ => floats(data, f32::from_le_bytes),
            },
            Dtype::F64 => floats(data, |bytes| f64::from_le_bytes(bytes) as f32),
            Dtype::BOOL | Dtype::U8 => integers(data, u8::from_le_bytes),
            Dtype::U16 => integers(data, u16::from_le_bytes),
            Dtype::U32 => integers(data, u32::from_le_bytes),
            Dtype::I8 => integers(data, i8::from_le_bytes),
            Dtype::I16 => integers(data, i16::from_le_bytes),
            Dtype::I32 => integers(data, i32::from_le_bytes),
            Dtype::I64 => integers(data, i64::from_le_bytes),
            other => return Err(self.unsupported(name, other)),
        };
        Tensor::from_values(context, values?, &info.shape, storage.into())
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

    fn info(&self, name: &str) -> Result<&TensorInfo> {
        self.metadata.info(name).ok_or_else(|| {
            let help = format!("`names` lists the {} that it has", self.names().len());
            unreadable(&self.path, format!("it has no tensor `{name}`"), &help)
        })
    }

    fn unsupported(&self, name: &str, dtype: Dtype) -> Error {
        unreadable(&self.path, format!("`{name}` holds {dtype}"), SAVE_SUPPORTED)
    }
}

/// Where the data start, and what they hold. The crate's own `read_metadata` overflows on offsets near 2^64.
fn read_header(file: &[u8]) -> Result<(usize, Metadata), String> {
    let (len, rest) = file.split_first_chunk().ok_or("it has no header")?;
    let len = u64::from_le_bytes(*len);
    let parts = usize::try_from(len).ok().and_then(|len| rest.split_at_checked(len));
    let (header, data) = parts.ok_or_else(|| format!("its header needs {len} bytes"))?;
    let metadata: Metadata = serde_json::from_slice(header).map_err(|cause| format!("its header: {cause}"))?;
    if metadata.data_len() != data.len() {
        return Err(format!("its tensors need {} bytes of data, and it has {}", metadata.data_len(), data.len()));
    }
    Ok((file.len() - data.len(), metadata))
}

fn floats<const N: usize>(data: &[u8], decode: impl Fn([u8; N]) -> f32) -> Result<Values<'static>> {
    Ok(Values::Floats(collect(data.as_chunks().0.iter().copied().map(decode))?.into()))
}

fn integers<T: Into<i64>, const N: usize>(data: &[u8], decode: impl Fn([u8; N]) -> T) -> Result<Values<'static>> {
    collect(data.as_chunks().0.iter().map(|&bytes| decode(bytes).into())).map(Values::Integers)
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
