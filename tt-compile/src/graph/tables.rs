//! Constants that an importer works out, such as the weights of an interpolation.

use tt_runtime::Result;

use super::{Array, Element, Graph, Id, MAX_MADE, Type};

impl Graph {
    /// The constant whose element at each row-major position is `value` of that position.
    pub(crate) fn table(&mut self, ty: &Type, value: impl FnMut(usize) -> f64) -> Result<Id> {
        self.check_size(ty)?;
        let limit = MAX_MADE.min(self.allowance);
        if ty.count() > limit {
            return self.past_limit(format!("it needs a table of {} elements, and the limit is {limit}", ty.count()));
        }
        self.allowance -= ty.count();
        let doubles = Array::of_doubles(Type::new(Element::F64, &ty.shape), (0..ty.count()).map(value).collect());
        self.add_constant(doubles.cast(ty.element))
    }

    /// A vector along `axis` of `rank` axes, so that it broadcasts along the others.
    pub(crate) fn along(&mut self, vector: Id, axis: usize, rank: usize) -> Result<Id> {
        let mut shape = vec![1; rank - axis];
        shape[0] = self.ty(vector).count();
        self.reshape(vector, &shape)
    }

    /// The `i32` constant `0, 1, .. len - 1` along `axis` of `rank` axes.
    pub(crate) fn positions(&mut self, len: usize, axis: usize, rank: usize) -> Result<Id> {
        let range = self.range(Element::I32, len)?;
        self.along(range, axis, rank)
    }

    /// [`select`](Self::select) with a number where the condition is false.
    pub(crate) fn select_or(&mut self, condition: Id, then: Id, otherwise: f64) -> Result<Id> {
        let otherwise = self.scalar(self.element(then), otherwise)?;
        self.select(condition, then, otherwise)
    }

    /// [`pad`](Self::pad) along one axis, with a number.
    pub(crate) fn pad_axis(&mut self, x: Id, axis: usize, width: [usize; 2], number: f64) -> Result<Id> {
        self.check_axis(x, axis)?;
        let mut widths = vec![[0; 2]; self.shape(x).len()];
        widths[axis] = width;
        let value = self.scalar(self.element(x), number)?;
        self.pad(x, &widths, value)
    }

    /// The same elements with a new axis of size 1 at `axis`.
    pub(crate) fn insert_axis(&mut self, x: Id, axis: usize) -> Result<Id> {
        let mut shape = self.shape(x).to_vec();
        shape.insert(axis, 1);
        self.reshape(x, &shape)
    }

    /// The same elements without `axes`, each of which has size 1.
    pub(crate) fn remove_axes(&mut self, x: Id, axes: &[usize]) -> Result<Id> {
        let kept = self.shape(x).iter().enumerate().filter(|(axis, _)| !axes.contains(axis));
        let shape: Vec<_> = kept.map(|(_, &len)| len).collect();
        self.reshape(x, &shape)
    }

    /// The slice at `index` of `axis`, without that axis.
    pub(crate) fn index_axis(&mut self, x: Id, axis: usize, index: usize) -> Result<Id> {
        let slice = self.narrow(x, axis, index..index + 1)?;
        self.remove_axes(slice, &[axis])
    }
}
