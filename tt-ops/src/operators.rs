//! `+`, `-`, `*` and `/` between tensors, references to them and numbers. Each gives a `Result`.

use std::ops::{Add, Div, Mul, Neg, Sub};

use tt_runtime::Result;

use crate::{Binary, Tensor, Unary};

macro_rules! implement {
    ($name:ident $method:ident, |$left:ident: $left_type:ty, $right:ident: $right_type:ty| $result:expr) => {
        impl $name<$right_type> for $left_type {
            type Output = Result<Tensor>;

            fn $method(self, $right: $right_type) -> Result<Tensor> {
                let $left = self;
                $result
            }
        }
    };
}

macro_rules! operator {
    ($name:ident $method:ident, |$number:ident| $on_right:expr, $on_left:expr) => {
        operator!(@ $name $method, |$number| $on_right, $on_left, Tensor);
        operator!(@ $name $method, |$number| $on_right, $on_left, &Tensor);
    };
    (@ $name:ident $method:ident, |$number:ident| $on_right:expr, $on_left:expr, $tensor:ty) => {
        implement!($name $method, |tensor: $tensor, other: &Tensor| tensor.binary(Binary::$name, other));
        implement!($name $method, |tensor: $tensor, other: Tensor| tensor.binary(Binary::$name, &other));
        implement!($name $method, |tensor: $tensor, $number: f32| tensor.unary_chain(&$on_right));
        implement!($name $method, |$number: f32, tensor: $tensor| tensor.unary_chain(&$on_left));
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
