//! Reductions, products and the operations that are built on them.

use tt_runtime::Result;

use super::types::broadcast;
use super::{Binary, Element, Float, Graph, Id, Op, Reduction, Type};

impl Graph {
    /// Reduces `axes`, each of which stays with size 1. No elements give what would leave any other unchanged.
    pub fn reduce(&mut self, reduction: Reduction, x: Id, axes: &[usize]) -> Result<Id> {
        let element = self.element(x);
        let is_taken = match reduction {
            Reduction::Sum => element != Element::Bool,
            Reduction::Mean => element.is_float(),
            Reduction::Max | Reduction::Min => true,
        };
        if !is_taken {
            return self.invalid(format!("the reduction `{reduction:?}` does not take {}", self.ty(x)));
        }
        let (axes, ty) = self.reduced(x, axes)?;
        if self.ty(x).count() == 0 {
            let value = match reduction {
                Reduction::Sum => 0.0,
                Reduction::Mean => f64::NAN,
                Reduction::Max if element == Element::Bool => 0.0,
                Reduction::Max => f64::NEG_INFINITY,
                Reduction::Min => f64::INFINITY,
            };
            return self.full(&ty, value);
        }
        if axes.is_empty() {
            return Ok(x);
        }
        self.add(Op::Reduce(reduction, axes), &[x], ty)
    }

    /// The axes that have something to reduce, in rising order, and the type of the result.
    fn reduced(&self, x: Id, axes: &[usize]) -> Result<(Vec<usize>, Type)> {
        let mut ty = self.ty(x).clone();
        for &axis in axes {
            self.check_axis(x, axis)?;
            ty.shape[axis] = 1;
        }
        let axes = (0..ty.shape.len()).filter(|&axis| ty.shape[axis] != self.shape(x)[axis]).collect();
        Ok((axes, ty))
    }

    /// The products along `axes`, each of which stays with size 1.
    pub fn product(&mut self, mut x: Id, axes: &[usize]) -> Result<Id> {
        let (axes, ty) = self.reduced(x, axes)?;
        if self.ty(x).count() == 0 {
            return self.full(&ty, 1.0);
        }
        let one = self.scalar(ty.element, 1.0)?;
        for axis in axes {
            while let len @ 2.. = self.shape(x)[axis] {
                let half = len.div_ceil(2);
                let mut widths = vec![[0; 2]; ty.shape.len()];
                widths[axis][1] = len % 2;
                let front = self.narrow(x, axis, 0..half)?;
                let back = self.narrow(x, axis, half..len)?;
                let back = self.pad(back, &widths, one)?;
                x = self.binary(Binary::Mul, front, back)?;
            }
        }
        Ok(x)
    }

    /// The cumulative sums along `axis`.
    pub fn cumsum(&mut self, x: Id, axis: usize) -> Result<Id> {
        if self.element(x) == Element::Bool {
            return self.invalid("a cumulative sum does not take booleans");
        }
        if self.check_axis(x, axis)? == 1 {
            return Ok(x);
        }
        self.add(Op::CumSum(axis), &[x], self.ty(x).clone())
    }

    /// The softmax along `axis`.
    pub fn softmax(&mut self, x: Id, axis: usize) -> Result<Id> {
        self.check_floats("softmax", x)?;
        self.check_axis(x, axis)?;
        self.add(Op::Softmax(axis), &[x], self.ty(x).clone())
    }

    /// `(x - mean) / sqrt(variance + epsilon) * weight + bias` along the last axis, to which those two broadcast.
    pub fn layer_norm(&mut self, x: Id, weight: Option<Id>, bias: Option<Id>, epsilon: f32) -> Result<Id> {
        let operands = [x, self.per_column(x, weight, 1.0)?, self.per_column(x, bias, 0.0)?];
        self.add(Op::Norm { centers: true, epsilon: Float::new(epsilon) }, &operands, self.ty(x).clone())
    }

    /// `x / sqrt(mean(x * x) + epsilon) * weight` along the last axis, to which `weight` broadcasts.
    pub fn rms_norm(&mut self, x: Id, weight: Option<Id>, epsilon: f32) -> Result<Id> {
        let operands = [x, self.per_column(x, weight, 1.0)?];
        self.add(Op::Norm { centers: false, epsilon: Float::new(epsilon) }, &operands, self.ty(x).clone())
    }

    /// One element for each column of `x`.
    fn per_column(&mut self, x: Id, given: Option<Id>, otherwise: f64) -> Result<Id> {
        self.check_floats("a norm", x)?;
        let width = self.check_axis(x, self.shape(x).len().saturating_sub(1))?;
        let Some(given) = given else { return self.full(&Type::new(self.element(x), [width]), otherwise) };
        self.check_same_element("a norm", &[x, given])?;
        let len = self.shape(given).last().copied().unwrap_or(1);
        let row = self.reshape(given, &[len])?;
        self.broadcast(row, &[width])
    }

    /// NumPy's `matmul`: leading dimensions broadcast, and a vector is a row on the left and a column on the right.
    pub fn matmul(&mut self, a: Id, b: Id) -> Result<Id> {
        let element = self.check_same_element("a matrix product", &[a, b])?;
        let (left, right) = (self.shape(a).to_vec(), self.shape(b).to_vec());
        let refuse = |graph: &Self| graph.invalid(format!("{} cannot be multiplied by {}", graph.ty(a), graph.ty(b)));
        let (product, dropped) = match (&left[..], &right[..]) {
            ([], _) | (_, []) => return refuse(self),
            (&[inner], _) => {
                let row = self.reshape(a, &[1, inner])?;
                (self.matmul(row, b)?, if right.len() == 1 { 1 } else { 2 })
            }
            (_, &[inner]) => {
                let column = self.reshape(b, &[inner, 1])?;
                (self.matmul(a, column)?, 1)
            }
            ([left_batch @ .., rows, inner], [right_batch @ .., right_inner, columns]) => {
                let Some(batch) = broadcast(left_batch, right_batch).filter(|_| inner == right_inner) else {
                    return refuse(self);
                };
                return self.multiply_matrices(
                    a,
                    b,
                    Type { element, shape: [&batch[..], &[*rows, *columns]].concat() },
                );
            }
        };
        let mut shape = self.shape(product).to_vec();
        shape.remove(shape.len() - dropped);
        self.reshape(product, &shape)
    }

    fn multiply_matrices(&mut self, a: Id, b: Id, ty: Type) -> Result<Id> {
        let (left, right) = (self.shape(a).to_vec(), self.shape(b).to_vec());
        match left[left.len() - 1] {
            0 => self.full(&ty, 0.0),
            // The vector unit loses no bits, which an outer product of positions and frequencies needs.
            1 => self.binary(Binary::Mul, a, b),
            _ if ty.element.is_float() => self.add(Op::MatMul, &[a, b], ty),
            _ => {
                let a = self.reshape(a, &[&left[..], &[1]].concat())?;
                let (batch, matrix) = right.split_at(right.len() - 2);
                let b = self.reshape(b, &[batch, &[1], matrix].concat())?;
                let terms = self.binary(Binary::Mul, a, b)?;
                let sums = self.reduce(Reduction::Sum, terms, &[ty.shape.len() - 1])?;
                self.reshape(sums, &ty.shape)
            }
        }
    }

    /// `tt_ops::Attention`, whose operands are known to suit it.
    pub(crate) fn attention(&mut self, operands: &[Id], scale: f32, causal: bool) -> Result<Id> {
        let mut ty = self.ty(operands[0]).clone();
        let last = ty.shape.len() - 1;
        ty.shape[last] = self.shape(operands[2])[last];
        self.add(Op::Attention { scale: Float::new(scale), causal }, operands, ty)
    }
}
