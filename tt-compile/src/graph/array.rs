//! Tensors on the host.

use std::borrow::Cow;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use tt_runtime::{Code, Result};

use super::{Element, Type};
use crate::error::error;

/// A tensor on the host: a constant, an input or a result. Clones share their elements.
///
/// ```
/// use tt_compile::{Array, Element};
///
/// let ids = Array::from_integers(Element::I64, [1, 3], vec![101, 7592, 102])?;
/// assert_eq!(ids.ty().to_string(), "i64[1, 3]");
/// # Ok::<(), tt_compile::Error>(())
/// ```
#[derive(Clone)]
pub struct Array {
    ty: Type,
    data: Arc<Data>,
}

/// Elements in row-major order.
enum Data {
    /// Of any float type but `F64`.
    Singles(Vec<f32>),
    Doubles(Vec<f64>),
    /// Of any integer type, or `Bool`.
    Integers(Vec<i64>),
}

impl Array {
    /// An array of floats in row-major order, which are rounded to `element`.
    ///
    /// # Errors
    ///
    /// If `element` is no float, or the shape has another number of elements.
    pub fn from_floats(element: Element, shape: impl AsRef<[usize]>, mut values: Vec<f32>) -> Result<Self> {
        if element == Element::F64 {
            return Self::from_doubles(element, shape, values.into_iter().map(f64::from).collect());
        }
        let ty = checked_type(element, shape.as_ref(), values.len(), true)?;
        if element != Element::F32 {
            for value in &mut values {
                *value = element.round(f64::from(*value)) as f32;
            }
        }
        Ok(Self { ty, data: Arc::new(Data::Singles(values)) })
    }

    /// [`from_floats`](Self::from_floats) for `f64` values.
    pub fn from_doubles(element: Element, shape: impl AsRef<[usize]>, values: Vec<f64>) -> Result<Self> {
        Ok(Self::of_doubles(checked_type(element, shape.as_ref(), values.len(), true)?, values))
    }

    /// An array of integers in row-major order. A `Bool` is 0 or 1.
    ///
    /// # Errors
    ///
    /// If `element` is a float or cannot hold a value, or the shape has another number of elements.
    pub fn from_integers(element: Element, shape: impl AsRef<[usize]>, values: Vec<i64>) -> Result<Self> {
        let ty = checked_type(element, shape.as_ref(), values.len(), false)?;
        let range = element.range();
        if let Some(index) = values.iter().position(|value| !range.contains(value)) {
            let message = format!("element {index} is {}, which does not fit {element}", values[index]);
            return Err(error(Code::FormatMismatch, message, "choose a type that holds every element"));
        }
        Ok(Self { ty, data: Arc::new(Data::Integers(values)) })
    }

    /// One number. An integer type takes it toward zero, and saturates.
    pub fn scalar(element: Element, value: f64) -> Self {
        Self::of_doubles(Type::new(Element::F64, []), vec![value]).cast(element)
    }

    /// A `Bf16` number with all the digits of an `f32`. Kernels take numbers as arguments, so they need not be rounded.
    pub(crate) fn unrounded_bf16(value: f32) -> Self {
        Self { ty: Type::new(Element::Bf16, []), data: Arc::new(Data::Singles(vec![value])) }
    }

    pub(crate) fn of_doubles(ty: Type, values: Vec<f64>) -> Self {
        let data = match ty.element {
            Element::F64 => Data::Doubles(values),
            element => Data::Singles(values.into_iter().map(|value| element.round(value) as f32).collect()),
        };
        Self { ty, data: Arc::new(data) }
    }

    /// The values wrap.
    pub(crate) fn of_integers(ty: Type, values: impl IntoIterator<Item = i64>) -> Self {
        let values = values.into_iter().map(|value| ty.element.wrap(value)).collect();
        Self { ty, data: Arc::new(Data::Integers(values)) }
    }

    pub(crate) fn empty(ty: Type) -> Self {
        if ty.element.is_float() { Self::of_doubles(ty, Vec::new()) } else { Self::of_integers(ty, []) }
    }

    /// Its element type and shape.
    pub fn ty(&self) -> &Type {
        &self.ty
    }

    /// The type of its elements.
    pub fn element(&self) -> Element {
        self.ty.element
    }

    /// Its dimensions.
    pub fn shape(&self) -> &[usize] {
        &self.ty.shape
    }

    /// Its elements, if they are integers or booleans.
    pub fn integers(&self) -> Option<&[i64]> {
        if let Data::Integers(values) = &*self.data { Some(values) } else { None }
    }

    /// [`floats`](Self::floats), of which the finite ones stay finite when they are rounded to `bf16`.
    pub(crate) fn floats_within_bf16(&self) -> Vec<f32> {
        let limit = half::bf16::MAX.to_f32();
        self.floats().iter().map(|&value| if value.is_finite() { value.clamp(-limit, limit) } else { value }).collect()
    }

    /// Its elements, each as the nearest `f32`.
    pub fn floats(&self) -> Cow<'_, [f32]> {
        match &*self.data {
            Data::Singles(values) => values.into(),
            Data::Doubles(values) => values.iter().map(|&value| value as f32).collect(),
            Data::Integers(values) => values.iter().map(|&value| value as f32).collect(),
        }
    }

    /// Its elements, each as the nearest `f64`.
    pub fn doubles(&self) -> Cow<'_, [f64]> {
        match &*self.data {
            Data::Doubles(values) => values.into(),
            _ => (0..self.ty.count()).map(|index| self.double(index)).collect(),
        }
    }

    pub(crate) fn double(&self, index: usize) -> f64 {
        match &*self.data {
            Data::Singles(values) => f64::from(values[index]),
            Data::Doubles(values) => values[index],
            Data::Integers(values) => values[index] as f64,
        }
    }

    fn bits(&self, index: usize) -> u64 {
        match &*self.data {
            Data::Singles(values) => values[index].to_bits().into(),
            Data::Doubles(values) => values[index].to_bits(),
            Data::Integers(values) => values[index].cast_unsigned(),
        }
    }

    /// Whether all its elements are the same.
    pub(crate) fn is_uniform(&self) -> bool {
        (1..self.ty.count()).all(|index| self.bits(index) == self.bits(0))
    }

    /// Floats round, and become integers toward zero with saturation. Integers wrap. Any number but 0 is true.
    pub(crate) fn cast(&self, element: Element) -> Self {
        let ty = Type { element, ..self.ty.clone() };
        let values = (0..ty.count()).map(|index| self.double(index));
        match self.integers() {
            _ if element == self.element() => self.clone(),
            None if element == Element::F32 && self.element() != Element::F64 => Self { ty, data: self.data.clone() },
            _ if element.is_float() => Self::of_doubles(ty, values.collect()),
            Some(integers) => Self::of_integers(ty, integers.iter().copied()),
            None if element == Element::Bool => Self::of_integers(ty, values.map(|value| i64::from(value != 0.0))),
            None => {
                let (least, greatest) = element.range().into_inner();
                Self::of_integers(ty, values.map(|value| (value as i64).clamp(least, greatest)))
            }
        }
    }

    /// The same elements in a shape of the same size.
    pub(crate) fn reshaped(&self, shape: &[usize]) -> Self {
        let ty = Type::new(self.element(), shape);
        assert_eq!(ty.count(), self.ty.count(), "a reshape keeps the number of elements");
        Self { ty, data: self.data.clone() }
    }

    /// The elements at `positions`, of which `shape` has as many.
    pub(crate) fn pick(&self, shape: &[usize], positions: impl Iterator<Item = usize>) -> Self {
        let data = match &*self.data {
            Data::Singles(values) => Data::Singles(positions.map(|at| values[at]).collect()),
            Data::Doubles(values) => Data::Doubles(positions.map(|at| values[at]).collect()),
            Data::Integers(values) => Data::Integers(positions.map(|at| values[at]).collect()),
        };
        Self { ty: Type::new(self.element(), shape), data: Arc::new(data) }
    }

    /// All elements of arrays of one type, in one row.
    pub(crate) fn chain(arrays: &[&Self]) -> Self {
        let total: usize = arrays.iter().map(|array| array.ty.count()).sum();
        let ty = Type::new(arrays[0].element(), [total]);
        let data = match &*arrays[0].data {
            Data::Singles(_) => Data::Singles(arrays.iter().map(|array| array.floats()).collect::<Vec<_>>().concat()),
            Data::Doubles(_) => Data::Doubles(arrays.iter().map(|array| array.doubles()).collect::<Vec<_>>().concat()),
            Data::Integers(_) => {
                Data::Integers(arrays.iter().flat_map(|array| array.integers()).flatten().copied().collect())
            }
        };
        Self { ty, data: Arc::new(data) }
    }
}

fn checked_type(element: Element, shape: &[usize], len: usize, are_floats: bool) -> Result<Type> {
    let ty = Type::new(element, shape);
    if element.is_float() != are_floats {
        let given = if are_floats { "floats" } else { "integers" };
        let help = "give floats for a float type, and integers for any other";
        return Err(error(Code::FormatMismatch, format!("an array of {element} is given {given}"), help));
    }
    if ty.count() != len {
        let message = format!("{ty} has {} elements, and the data has {len}", ty.count());
        return Err(error(Code::Shape, message, "give one value for each element"));
    }
    Ok(ty)
}

/// Arrays are equal if their types and bits are.
impl PartialEq for Array {
    fn eq(&self, other: &Self) -> bool {
        let have_same_bits = || (0..self.ty.count()).all(|index| self.bits(index) == other.bits(index));
        self.ty == other.ty && (Arc::ptr_eq(&self.data, &other.data) || have_same_bits())
    }
}

impl Eq for Array {}

/// It takes a sample, since weights are large.
impl Hash for Array {
    fn hash<H: Hasher>(&self, state: &mut H) {
        const SAMPLES: usize = 512;
        self.ty.hash(state);
        for index in (0..self.ty.count()).step_by((self.ty.count() / SAMPLES) | 1) {
            self.bits(index).hash(state);
        }
    }
}

impl fmt::Debug for Array {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 6;
        let show = |index: usize| match &*self.data {
            Data::Singles(values) => format!("{:?}", values[index]),
            Data::Doubles(values) => format!("{:?}", values[index]),
            Data::Integers(values) => values[index].to_string(),
        };
        let shown: Vec<_> = (0..self.ty.count().min(SHOWN)).map(show).collect();
        write!(f, "[{}{}]", shown.join(", "), if self.ty.count() > SHOWN { ", .." } else { "" })
    }
}
