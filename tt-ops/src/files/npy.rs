//! NumPy's `.npy` files.

use std::fmt::Display;
use std::path::Path;

use half::f16;
use ndarray::{ArrayViewD, IxDyn, ShapeBuilder};
use npyz::{AutoSerialize, DType, Deserialize, NpyFile, NpyHeader, Order, TypeChar, WriteOptions, WriterBuilder};
use tt_runtime::{DataFormat, Error, Result};

use super::{FETCH_AGAIN, SAVE_SUPPORTED, read, save, unreadable};
use crate::host::private::Values;
use crate::host::{collect, reserve};
use crate::{Context, Storage, Tensor};

/// The longest header, in bytes. NumPy has the same limit.
const MAX_HEADER: usize = 10_000;

/// The contents of a `.npy` file.
pub struct NpyArray {
    /// Its dimensions.
    pub shape: Vec<usize>,
    /// NumPy's name for the type of its elements, in quotes, such as `'<f4'`.
    pub descr: String,
    /// Its elements in C order.
    pub values: NpyValues,
}

/// Elements, in a type that holds them exactly.
pub enum NpyValues {
    /// Floats of 16 or 32 bits.
    Singles(Vec<f32>),
    /// Floats of 64 bits.
    Doubles(Vec<f64>),
    /// Booleans, and all integers but the next.
    Integers(Vec<i64>),
    /// Unsigned integers of 64 bits.
    Unsigned(Vec<u64>),
}

impl Tensor {
    /// Reads a `.npy` file of floats, integers or booleans, in C or Fortran order and either byte order.
    ///
    /// # Errors
    ///
    /// If the file is missing, damaged or holds other elements, and as [`from_slice`](Self::from_slice).
    pub fn load_npy(context: &Context, path: impl AsRef<Path>, storage: impl Into<Storage>) -> Result<Self> {
        let path = path.as_ref();
        let NpyArray { shape, descr, values } = read_npy(path)?;
        let values = match values {
            NpyValues::Singles(values) => Values::Floats(values.into()),
            NpyValues::Doubles(values) => Values::Floats(collect(values.iter().map(|&value| value as f32))?.into()),
            NpyValues::Integers(values) => Values::Integers(values),
            NpyValues::Unsigned(_) => return Err(unsupported(path, &descr)),
        };
        Self::from_values(context, values, &shape, storage.into())
    }

    /// Writes a `.npy` file in C order. Every float format is written as `float32`, which holds them exactly.
    ///
    /// A failure leaves the old file.
    pub fn save_npy(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        match self.format() {
            DataFormat::I32 => write_npy(path, self.shape(), self.to_vec::<i32>()?),
            DataFormat::U32 => write_npy(path, self.shape(), self.to_vec::<u32>()?),
            DataFormat::U16 => write_npy(path, self.shape(), self.to_vec::<u16>()?),
            _ => write_npy(path, self.shape(), self.to_vec::<f32>()?),
        }
    }
}

/// Reads a `.npy` file of floats, integers or booleans, in C or Fortran order and either byte order.
pub fn read_npy(path: &Path) -> Result<NpyArray> {
    let bytes = read(path)?;
    let mut data = bytes.as_slice();
    let damaged = |cause| unreadable(path, cause, FETCH_AGAIN);
    let help = "if it is not damaged, save it as a plain array of floats, integers or booleans";
    check_header(header_text(&bytes).map_err(damaged)?).map_err(|cause| unreadable(path, cause, help))?;
    let header = NpyHeader::from_reader(&mut data).map_err(|cause| damaged(format!("its header: {cause}")))?;
    let descr = header.dtype().descr();
    let DType::Plain(element) = header.dtype() else { return Err(unsupported(path, &descr)) };

    let shape: Vec<usize> = header.shape().iter().map(|&side| side.try_into().unwrap_or(usize::MAX)).collect();
    let needed = header.shape().iter().fold(element.size_field(), |bytes, &side| bytes.saturating_mul(side));
    if needed > data.len() as u64 {
        return Err(damaged(format!("shape {shape:?} needs {needed} bytes of data, and it has {}", data.len())));
    }
    let file = Data { path, header: &header, shape: &shape, bytes: data };
    let values = match (element.type_char(), element.size_field()) {
        (TypeChar::Float, 2) => file.elements(f16::to_f32).map(NpyValues::Singles),
        (TypeChar::Float, 4) => file.elements(|value: f32| value).map(NpyValues::Singles),
        (TypeChar::Float, 8) => file.elements(|value: f64| value).map(NpyValues::Doubles),
        (TypeChar::Bool, _) => file.integers::<bool>(),
        (TypeChar::Int, 1) => file.integers::<i8>(),
        (TypeChar::Int, 2) => file.integers::<i16>(),
        (TypeChar::Int, 4) => file.integers::<i32>(),
        (TypeChar::Int, 8) => file.integers::<i64>(),
        (TypeChar::Uint, 1) => file.integers::<u8>(),
        (TypeChar::Uint, 2) => file.integers::<u16>(),
        (TypeChar::Uint, 4) => file.integers::<u32>(),
        (TypeChar::Uint, 8) => file.elements(|value: u64| value).map(NpyValues::Unsigned),
        _ => return Err(unsupported(path, &descr)),
    }?;
    Ok(NpyArray { shape, descr, values })
}

fn unsupported(path: &Path, descr: &str) -> Error {
    unreadable(path, format!("its elements are {descr}"), SAVE_SUPPORTED)
}

/// The text of a file's header, if it has a known version. `npyz` would allocate whatever length the file claims.
fn header_text(file: &[u8]) -> Result<&[u8], String> {
    let (len, rest) = match *file.strip_prefix(b"\x93NUMPY").ok_or("it does not start as a `.npy` file does")? {
        [1, 0, a, b, ref rest @ ..] => (u32::from_le_bytes([a, b, 0, 0]), rest),
        [2 | 3, 0, a, b, c, d, ref rest @ ..] => (u32::from_le_bytes([a, b, c, d]), rest),
        _ => return Err("it has no header of version 1, 2 or 3".into()),
    };
    rest.get(..len as usize).ok_or_else(|| format!("its header needs {len} bytes, and it has {}", rest.len()))
}

/// Lets through only what NumPy writes for an array of numbers: one dictionary of words, strings and one tuple of
/// decimal numbers. The parser of `npyz` takes exponential time over nesting, and panics if a shape overflows.
fn check_header(text: &[u8]) -> Result<(), String> {
    let text = text.trim_ascii();
    let brackets: Vec<u8> = text.iter().copied().filter(|byte| b"{}()[]".contains(byte)).collect();
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b" {}()'\":,_<>|=".contains(byte);
    if text.len() > MAX_HEADER || brackets != b"{()}" || !text.iter().all(is_plain) {
        return Err(format!("its header does not describe an array of numbers: {}", excerpt(text)));
    }
    let tuple = text.split(|byte| b"()".contains(byte)).nth(1).unwrap_or_default();
    let mut sides = tuple.split(|byte| *byte == b',').map(<[u8]>::trim_ascii).filter(|side| !side.is_empty());
    let count =
        sides.try_fold(1u64, |count, side| count.checked_mul(str::from_utf8(side).ok()?.parse::<u64>().ok()?.max(1)));
    count.map(drop).ok_or_else(|| format!("its shape, ({}), is not a decimal count of under 2^64", excerpt(tuple)))
}

fn excerpt(text: &[u8]) -> String {
    String::from_utf8_lossy(&text[..text.len().min(80)]).replace(char::is_control, "?")
}

struct Data<'a> {
    path: &'a Path,
    header: &'a NpyHeader,
    shape: &'a [usize],
    bytes: &'a [u8],
}

impl Data<'_> {
    /// The elements in C order.
    fn elements<T: Deserialize, U: Copy>(&self, widen: impl Fn(T) -> U) -> Result<Vec<U>> {
        let damaged = |cause: &dyn Display| unreadable(self.path, cause, FETCH_AGAIN);
        let reader = NpyFile::with_header(self.header.clone(), self.bytes).data().map_err(|cause| damaged(&cause))?;
        let mut stored = reserve(self.shape.iter().product())?;
        for element in reader {
            stored.push(widen(element.map_err(|cause| damaged(&cause))?));
        }
        if self.header.order() != Order::Fortran {
            return Ok(stored);
        }
        let array = ArrayViewD::from_shape(IxDyn(self.shape).f(), &stored).map_err(|cause| damaged(&cause))?;
        collect(array.iter().copied())
    }

    fn integers<T: Deserialize + Into<i64>>(&self) -> Result<NpyValues> {
        self.elements(T::into).map(NpyValues::Integers)
    }
}

/// Writes a `.npy` file in C order. A failure leaves the old file.
pub fn write_npy<T: AutoSerialize>(path: &Path, shape: &[usize], values: impl IntoIterator<Item = T>) -> Result<()> {
    let shape: Vec<_> = shape.iter().map(|&side| side as u64).collect();
    save(path, |out| {
        let mut writer = WriteOptions::new().default_dtype().shape(&shape).writer(out).begin_nd()?;
        writer.extend(values)?;
        writer.finish()
    })
}
