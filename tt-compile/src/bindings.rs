//! What the user says about a model's inputs before it is imported.

use std::collections::BTreeMap;

use tt_runtime::{Code, Result};

use crate::error::{error, printable};
use crate::{Array, Element, Type};

/// The sizes that a model leaves open, and the inputs that are known already.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Bindings {
    pub(crate) dimensions: BTreeMap<String, usize>,
    pub(crate) shapes: BTreeMap<String, Vec<usize>>,
    pub(crate) values: BTreeMap<String, Array>,
}

impl Bindings {
    /// Gives a symbolic dimension, such as `sequence_length`, its size. For the name of an input with one
    /// dimension, it is that input's length.
    pub fn dimension(mut self, name: &str, size: usize) -> Self {
        self.dimensions.insert(name.into(), size);
        self
    }

    /// Gives an input its shape, and so each symbolic dimension in it its size.
    pub fn shape(mut self, input: &str, shape: impl AsRef<[usize]>) -> Self {
        self.shapes.insert(input.into(), shape.as_ref().to_vec());
        self
    }

    /// Gives an input the shape of `array`. If its elements decide a shape, it also becomes that constant.
    pub fn value(mut self, input: &str, array: Array) -> Self {
        self.values.insert(input.into(), array);
        self
    }

    /// These bindings, in which a dimension with the name of an input is that input's shape.
    pub(crate) fn with_lengths_of(&self, is_input: impl Fn(&str) -> bool) -> Self {
        let mut bindings = self.clone();
        for (name, &len) in self.dimensions.iter().filter(|(name, _)| is_input(name)) {
            bindings.dimensions.remove(name);
            bindings.shapes.insert(name.clone(), vec![len]);
        }
        bindings
    }
}

impl Array {
    /// This array as the input `name` of type `ty`.
    ///
    /// Floats may have another width, and so may integers and booleans, if no value changes. A `bf16` input also takes
    /// any `f32`, rounded, since NumPy has no `bf16`.
    pub(crate) fn as_input(&self, name: &str, ty: &Type) -> Result<Self> {
        if self.ty() == ty {
            return Ok(self.clone());
        }
        let mismatch = format!("the input `{}` is {ty}, and is given {}", printable(name), self.ty());
        if self.shape() != ty.shape || self.element().is_float() != ty.element.is_float() {
            return Err(error(Code::ModelInput, mismatch, "give an array of that type and shape"));
        }
        let exact = if ty.element == Element::Bf16 { Element::F32 } else { ty.element };
        let changed = match self.integers() {
            Some(values) => values.iter().position(|value| !exact.range().contains(value)),
            None => self.doubles().iter().position(|&value| !value.is_nan() && exact.round(value) != value),
        };
        if let Some(index) = changed {
            let message = format!("{mismatch}, whose element {index}, {}, would change", self.double(index));
            return Err(error(Code::ModelInput, message, format!("convert it to {exact} first, as with `astype`")));
        }
        Ok(self.cast(ty.element))
    }
}
