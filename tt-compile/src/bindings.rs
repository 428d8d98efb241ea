//! What the user says about a model's inputs before it is imported.

use std::collections::BTreeMap;

use crate::Array;

/// The sizes that a model leaves open, and the inputs that are known already.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Bindings {
    pub(crate) dimensions: BTreeMap<String, usize>,
    pub(crate) shapes: BTreeMap<String, Vec<usize>>,
    pub(crate) values: BTreeMap<String, Array>,
}

impl Bindings {
    /// Gives a symbolic dimension, such as `sequence_length`, its size.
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
}
