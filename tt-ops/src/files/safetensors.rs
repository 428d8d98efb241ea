//! Safetensors files.

use std::collections::HashSet;
use std::fmt;
use std::path::{Path, PathBuf};

use half::{bf16, f16};
use safetensors::Dtype;
use safetensors::tensor::{Metadata, TensorInfo, TensorView};
use tt_runtime::{Code, DataFormat, Error, Result};

use super::{FETCH_AGAIN, SAVE_SUPPORTED, read, unreadable, unwritable};
use crate::error::error;
use crate::host::private::Values;
use crate::{Context, Storage, Tensor};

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
            Dtype::F32 => floats(data, f32::from_le_bytes),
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
        Tensor::from_values(context, values, &info.shape, storage.into())
    }

    /// Writes tensors to a file, each in a type that holds it exactly: `BF16` for `bfp8` and `bfp4`, `F32` for `f16`.
    ///
    /// # Errors
    ///
    /// If a name is given twice, or the file cannot be written.
    pub fn save<'a>(path: impl AsRef<Path>, tensors: impl IntoIterator<Item = (&'a str, &'a Tensor)>) -> Result<()> {
        let (path, mut names, mut encoded) = (path.as_ref(), HashSet::from(["__metadata__"]), Vec::new());
        for (name, tensor) in tensors {
            if !names.insert(name) {
                let message = format!("cannot write `{}`: the name `{name}` is taken", path.display());
                return Err(error(Code::File, message, "give each tensor a name of its own"));
            }
            encoded.push((name, tensor.shape(), encode(tensor)?));
        }
        let views = encoded
            .iter()
            .map(|(name, shape, (dtype, bytes))| Ok((name, TensorView::new(*dtype, shape.to_vec(), bytes)?)));
        views
            .collect::<Result<Vec<_>, _>>()
            .and_then(|views| safetensors::serialize_to_file(views, None, path))
            .map_err(|cause| unwritable(path, cause))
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

fn floats<const N: usize>(data: &[u8], decode: impl Fn([u8; N]) -> f32) -> Values<'static> {
    Values::Floats(data.as_chunks().0.iter().copied().map(decode).collect())
}

fn integers<T: Into<i64>, const N: usize>(data: &[u8], decode: impl Fn([u8; N]) -> T) -> Values<'static> {
    Values::Integers(data.as_chunks().0.iter().map(|&bytes| decode(bytes).into()).collect())
}

fn encode(tensor: &Tensor) -> Result<(Dtype, Vec<u8>)> {
    fn bytes<T, const N: usize>(values: Vec<T>, encode: impl Fn(T) -> [u8; N]) -> Vec<u8> {
        values.into_iter().flat_map(encode).collect()
    }
    Ok(match tensor.format() {
        DataFormat::I32 => (Dtype::I32, bytes(tensor.to_vec()?, i32::to_le_bytes)),
        DataFormat::U32 => (Dtype::U32, bytes(tensor.to_vec()?, u32::to_le_bytes)),
        DataFormat::U16 => (Dtype::U16, bytes(tensor.to_vec()?, u16::to_le_bytes)),

        DataFormat::Bf16 | DataFormat::Bfp8 | DataFormat::Bfp4 => {
            (Dtype::BF16, bytes(tensor.to_vec()?, |value| bf16::from_f32(value).to_le_bytes()))
        }
        // Also the chip's f16, which reaches 131008, as IEEE's does not.
        _ => (Dtype::F32, bytes(tensor.to_vec()?, f32::to_le_bytes)),
    })
}

impl fmt::Debug for SafeTensors {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "SafeTensors({})", self.path.display())
    }
}
