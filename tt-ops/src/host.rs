//! Tensors to and from slices and `ndarray`.

use std::any::type_name;
use std::borrow::Cow;

use ndarray::{ArrayD, ArrayRef, Dimension};
use tt_kernel::{Format, I32, Plain, Row, U16, U32};
use tt_runtime::{Any, DataFormat, Device, Result};

use self::private::Values;
use crate::error::{bad_format, bad_shape, out_of_host_memory};
use crate::storage::{Pages, Rows, Tiles, either_layout};
use crate::{Context, Layout, Storage, Tensor};

/// A type of the host's elements: `f32` or `f64` for the float formats, and `i32`, `u32`, `u16` or `i64` for the
/// integer ones. An `f64` is rounded to `f32` first.
pub trait Element: Copy + private::Convert {}

pub(crate) mod private {
    use std::borrow::Cow;

    /// Elements on the host, in a type that holds every format of their kind.
    pub enum Values<'a> {
        Floats(Cow<'a, [f32]>),
        Integers(Vec<i64>),
    }

    pub trait Convert: Sized {
        fn wrap(values: &[Self]) -> tt_runtime::Result<Values<'_>>;
        fn unwrap(values: Values<'_>) -> tt_runtime::Result<Vec<Self>>;
    }
}

/// Makes types elements. Each row says how their `values` are wrapped, and how they are unwrapped.
macro_rules! elements {
    (|$values:ident| $($($element:ty),+ => $wrap:expr, $unwrap:expr;)*) => {$($(
        impl Element for $element {}

        impl private::Convert for $element {
            fn wrap($values: &[Self]) -> Result<Values<'_>> {
                $wrap
            }

            fn unwrap($values: Values<'_>) -> Result<Vec<Self>> {
                $unwrap
            }
        }
    )+)*};
}

elements! { |values|
    f32 => Ok(Values::Floats(values.into())), floats(values);
    f64 => Ok(Values::Floats(collect(values.iter().map(|&value| value as f32))?.into())),
        collect(floats(values)?.into_iter().map(f64::from));
    i32, u32, u16, i64 => widen(values), narrow(values);
}

fn floats(values: Values<'_>) -> Result<Vec<f32>> {
    let Values::Floats(values) = values else { return wrong_kind("integers", "floats") };
    Ok(values.into_owned())
}

fn widen<T: Copy + Into<i64>>(values: &[T]) -> Result<Values<'static>> {
    collect(values.iter().map(|&value| value.into())).map(Values::Integers)
}

fn narrow<T: TryFrom<i64>>(values: Values<'_>) -> Result<Vec<T>> {
    let Values::Integers(values) = values else { return wrong_kind("floats", "integers") };
    let mut narrowed = reserve(values.len())?;
    for (index, value) in values.into_iter().enumerate() {
        let Ok(value) = T::try_from(value) else {
            let message = format!("element {index} is {value}, which does not fit {}", type_name::<T>());
            return bad_format(message, "choose an integer type that holds every element");
        };
        narrowed.push(value);
    }
    Ok(narrowed)
}

fn wrong_kind<T>(given: &str, wanted: &str) -> Result<T> {
    let message = format!("the elements are {given}, and are asked for as {wanted}");
    bad_format(message, format!("move them as {given}, and convert on the device with `to_format`"))
}

/// An empty vector with room for `len` elements. It fails where `Vec::with_capacity` would abort.
pub(crate) fn reserve<T>(len: usize) -> Result<Vec<T>> {
    let mut values = Vec::new();
    let too_many = |_| out_of_host_memory(&format!("{len} elements of {}", type_name::<T>()));
    values.try_reserve_exact(len).map_err(too_many)?;
    Ok(values)
}

/// `Iterator::collect`, which fails as [`reserve`] does.
pub(crate) fn collect<T>(items: impl ExactSizeIterator<Item = T>) -> Result<Vec<T>> {
    let mut values = reserve(items.len())?;
    values.extend(items);
    Ok(values)
}

impl Tensor {
    /// A tensor that holds `values`, which are in row-major order. Floats are rounded to the format.
    ///
    /// # Errors
    ///
    /// If the number of values is not that of the shape, floats are given for integers or integers for
    /// floats, an integer does not fit the format, or the tensor does not fit the device or the host.
    ///
    /// # Examples
    ///
    /// ```
    /// use tt_ops::{Board, Context, DataFormat, Storage, Tensor};
    ///
    /// let context = Context::open(Board::N150)?;
    /// let ids = Tensor::from_slice(&context, &[7, 8, 9], [3], Storage::new(DataFormat::U32).row_major())?;
    /// assert_eq!(ids.to_vec::<u32>()?, [7, 8, 9]);
    /// # Ok::<(), tt_ops::Error>(())
    /// ```
    pub fn from_slice<T: Element>(
        context: &Context,
        values: &[T],
        shape: impl AsRef<[usize]>,
        storage: impl Into<Storage>,
    ) -> Result<Self> {
        Self::from_values(context, T::wrap(values)?, shape.as_ref(), storage.into())
    }

    /// A tensor with the shape and elements of an array, whatever its strides.
    pub fn from_ndarray<T: Element, D: Dimension>(
        context: &Context,
        array: &ArrayRef<T, D>,
        storage: impl Into<Storage>,
    ) -> Result<Self> {
        let values = match array.as_slice() {
            Some(values) => Cow::Borrowed(values),
            None => Cow::Owned(collect(array.iter().copied())?),
        };
        Self::from_slice(context, &values, array.shape(), storage)
    }

    /// A tensor of zeros.
    pub fn zeros(context: &Context, shape: impl AsRef<[usize]>, storage: impl Into<Storage>) -> Result<Self> {
        if shape.as_ref().contains(&0) {
            return Self::empty(context, shape.as_ref(), storage.into());
        }
        Ok(Self::new(context, Pages::zeros(context.device(), shape.as_ref(), storage.into())?))
    }

    /// The elements in row-major order.
    ///
    /// # Errors
    ///
    /// If `T` is a float and the format an integer or the reverse, if an integer does not fit `T`, or if the host lacks
    /// the memory.
    pub fn to_vec<T: Element>(&self) -> Result<Vec<T>> {
        T::unwrap(self.values()?)
    }

    /// The elements as an array of the tensor's shape.
    pub fn to_ndarray<T: Element>(&self) -> Result<ArrayD<T>> {
        ArrayD::from_shape_vec(self.shape(), self.to_vec()?)
            .or_else(|cause| bad_shape(format!("no array has shape {:?}: {cause}", self.shape), "use `to_vec`"))
    }

    pub(crate) fn from_values(context: &Context, values: Values<'_>, shape: &[usize], to: Storage) -> Result<Self> {
        crate::storage::check_has_operations(to.format)?;
        if shape.contains(&0) {
            let (given, are_integers) = match &values {
                Values::Floats(values) => (values.len(), false),
                Values::Integers(values) => (values.len(), true),
            };
            return match (given, are_integers, to.format.is_integer()) {
                (0, true, false) => wrong_kind("integers", "floats"),
                (0, false, true) => wrong_kind("floats", "integers"),
                (0, ..) => Self::empty(context, shape, to),
                _ => bad_shape(
                    format!("a tensor of shape {shape:?} has no elements, but the data has {given}"),
                    "give none",
                ),
            };
        }
        let device = context.device();
        let pages = match (to.format, values) {
            (DataFormat::I32, values) => upload::<I32>(device, &narrow(values)?, shape, to),
            (DataFormat::U32, values) => upload::<U32>(device, &narrow(values)?, shape, to),
            (DataFormat::U16, values) => upload::<U16>(device, &narrow(values)?, shape, to),
            (DataFormat::F16, Values::Floats(values)) if !values.iter().all(|value| value.is_finite()) => {
                bad_format("the values include infinity or NaN, which f16 cannot hold here", "use bf16 or f32")
            }
            (_, Values::Floats(values)) => upload::<Any>(device, &values, shape, to),
            (_, Values::Integers(_)) => wrong_kind("integers", "floats"),
        };
        Ok(Self::new(context, pages?))
    }

    /// A tensor with exactly the bits that `read` gives, as [`Device::upload_from`] asks for them.
    pub(crate) fn from_bits(
        context: &Context,
        shape: &[usize],
        to: Storage,
        read: &mut dyn FnMut(usize, &mut [u8]) -> Result<()>,
    ) -> Result<Self> {
        if shape.contains(&0) {
            return Self::empty(context, shape, to);
        }
        let device = context.device();
        let pages = match to.layout {
            Layout::Tile => Pages::Tiles(device.upload_from(to.format, shape, to.placement, read)?),
            Layout::RowMajor => Pages::Rows(device.upload_from(to.format, shape, to.placement, read)?),
        };
        Ok(Self::new(context, pages))
    }

    fn values(&self) -> Result<Values<'static>> {
        crate::storage::check_has_operations(self.format())?;
        if self.is_empty() {
            let is_integer = self.format().is_integer();
            return Ok(if is_integer { Values::Integers(Vec::new()) } else { Values::Floats(Vec::new().into()) });
        }
        let device = self.context.device();
        either_layout!(&*self.pages, pages => match self.format() {
            DataFormat::I32 => widen(&device.download_as::<I32, _>(pages)?),
            DataFormat::U32 => widen(&device.download_as::<U32, _>(pages)?),
            DataFormat::U16 => widen(&device.download_as::<U16, _>(pages)?),
            _ => Ok(Values::Floats(device.download(pages)?.into())),
        })
    }
}

fn upload<F: Plain>(device: &Device, values: &[<F as Format>::Value], shape: &[usize], to: Storage) -> Result<Pages>
where
    Tiles: From<tt_runtime::Tensor<F>>,
    Rows: From<tt_runtime::Tensor<Row<F>>>,
{
    Ok(match to.layout {
        Layout::Tile => Pages::Tiles(device.upload_as::<F>(to.format, values, shape, to.placement)?.into()),
        Layout::RowMajor => Pages::Rows(device.upload_as::<Row<F>>(to.format, values, shape, to.placement)?.into()),
    })
}
