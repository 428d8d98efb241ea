//! `+`, `-`, `*` and `/` between tensors, references to them and numbers. Each gives a `Result`.

use std::ops::{Add, Div, Mul, Neg, Sub};

use tt_runtime::Result;

use crate::{Binary, Tensor, Unary};

macro_rules! operator {
    ($name:ident $method:ident, |$number:ident| $on_right:expr, $on_left:expr) => {
        operator!(@ $name $method, |$number| $on_right, $on_left, Tensor);
        operator!(@ $name $method, |$number| $on_right, $on_left, &Tensor);
    };
    (@ $name:ident $method:ident, |$number:ident| $on_right:expr, $on_left:expr, $tensor:ty) => {
        impl $name<&Tensor> for $tensor {
            type Output = Result<Tensor>;

            fn $method(self, other: &Tensor) -> Result<Tensor> {
                self.binary(Binary::$name, other)
            }
        }

        impl $name<Tensor> for $tensor {
            type Output = Result<Tensor>;

            fn $method(self, other: Tensor) -> Result<Tensor> {
                self.binary(Binary::$name, &other)
            }
        }

        impl $name<f32> for $tensor {
            type Output = Result<Tensor>;

            fn $method(self, $number: f32) -> Result<Tensor> {
                self.unary_chain(&$on_right)
            }
        }

        impl $name<$tensor> for f32 {
            type Output = Result<Tensor>;

            fn $method(self, tensor: $tensor) -> Result<Tensor> {
                let $number = self;
                tensor.unary_chain(&$on_left)
            }
        }
    };
}

operator!(Add add, |number| [Unary::Add(number)], [Unary::Add(number)]);
operator!(Sub sub, |number| [Unary::Add(-number)], [Unary::Negative, Unary::Add(number)]);
operator!(Mul mul, |number| [Unary::Mul(number)], [Unary::Mul(number)]);
operator!(Div div, |number| [Unary::Div(number)], [Unary::Rdiv(number)]);

impl Neg for &Tensor {
    type Output = Result<Tensor>;

    fn neg(self) -> Result<Tensor> {
        self.negative()
    }
}

impl Neg for Tensor {
    type Output = Result<Tensor>;

    fn neg(self) -> Result<Tensor> {
        self.negative()
    }
}
