//! Arrays to and from NumPy's `.npy` files.

use std::path::Path;

use half::f16;
use tt_ops::__private::{NpyArray, NpyValues, read_npy, write_npy};
use tt_runtime::{Code, Result};

use crate::error::error;
use crate::{Array, Element};

impl Array {
    /// Reads a `.npy` file of floats, integers or booleans, in C or Fortran order and either byte order.
    ///
    /// # Errors
    ///
    /// If the file is missing, damaged or holds other elements.
    pub fn load_npy(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let NpyArray { shape, descr, values } = read_npy(path)?;
        let element = match descr.trim_matches(['\'', '<', '>', '|', '=']) {
            "b1" => Element::Bool,
            "i1" => Element::I8,
            "i2" => Element::I16,
            "i4" => Element::I32,
            "i8" => Element::I64,
            "u1" => Element::U8,
            "u2" => Element::U16,
            "u4" => Element::U32,
            "u8" => Element::U64,
            "f2" => Element::F16,
            "f4" => Element::F32,
            "f8" => Element::F64,
            _ => unreachable!("`read_npy` refuses {descr}"),
        };
        match values {
            NpyValues::Singles(values) => Self::from_floats(element, shape, values),
            NpyValues::Doubles(values) => Self::from_doubles(element, shape, values),
            NpyValues::Integers(values) => Self::from_integers(element, shape, values),
            NpyValues::Unsigned(values) => {
                let signed = values.into_iter().map(|value| {
                    i64::try_from(value).map_err(|_| {
                        let message =
                            format!("`{}` holds {value}, and the chip's integers have 32 bits", path.display());
                        error(Code::IntegerRange, message, "give values below 2^31")
                    })
                });
                Self::from_integers(element, shape, signed.collect::<Result<_>>()?)
            }
        }
    }

    /// Writes a `.npy` file of the array's type. `bf16`, which NumPy lacks, is written as `float32`.
    ///
    /// A failure leaves the old file.
    pub fn save_npy(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        let shape = self.shape();
        let integers = || self.integers().expect("its elements are no floats").iter();
        match self.element() {
            Element::Bool => write_npy(path, shape, integers().map(|&value| value != 0)),
            Element::I8 => write_npy(path, shape, integers().map(|&value| value as i8)),
            Element::I16 => write_npy(path, shape, integers().map(|&value| value as i16)),
            Element::I32 => write_npy(path, shape, integers().map(|&value| value as i32)),
            Element::I64 => write_npy(path, shape, integers().copied()),
            Element::U8 => write_npy(path, shape, integers().map(|&value| value as u8)),
            Element::U16 => write_npy(path, shape, integers().map(|&value| value as u16)),
            Element::U32 => write_npy(path, shape, integers().map(|&value| value as u32)),
            Element::U64 => write_npy(path, shape, integers().map(|&value| value.cast_unsigned())),
            Element::F16 => write_npy(path, shape, self.floats().iter().copied().map(f16::from_f32)),
            Element::Bf16 | Element::F32 => write_npy(path, shape, self.floats().iter().copied()),
            Element::F64 => write_npy(path, shape, self.doubles().iter().copied()),
        }
    }
}
