//! Running the same expressions in Rust and in a kernel.

use std::fmt::Debug;
use std::hint::black_box;
use std::panic::{RefUnwindSafe, catch_unwind};

use tt_kernel::Launch;
use tt_runtime::{Board, Code, Device, Result};

/// A test that each expression gives the same in Rust and in a kernel, for all pairs of samples of `a` and `b`.
/// Where Rust panics, the launch must fail. The functions after `with` are `#[device]` helpers in the kernel.
macro_rules! same_as_rust {
    ($name:ident($a:ident: $left:ty, $b:ident: $right:ty) { $($expr:expr;)* } $(with { $($helper:item)* })?) => {
        #[allow(unused, unconditional_panic, irrefutable_let_patterns, non_snake_case)]
        mod $name {
            use tt_kernel::prelude::*;

            use super::*;

            $($(#[device] $helper)*)?

            #[reader]
            fn kernel(chosen_bits: u64, $a: $left, $b: $right) {
                let mut remaining_bits = chosen_bits;
                $(
                    if remaining_bits & 1 == 1 {
                        dprint!("{:?}", $expr);
                    }
                    remaining_bits >>= 1;
                )*
            }

            #[test]
            fn is_the_same_as_in_rust() {
                $($($helper)*)?
                crate::differential::compare::<$left, $right>(
                    &[$((stringify!($expr), |$a, $b| format!("{:?}", $expr))),*],
                    |chosen_bits, $a, $b| kernel { chosen_bits, $a, $b }.on(Core::new(0, 0)),
                );
            }
        }
    };
}

/// The values of a type that are most likely to show a difference.
pub trait Samples: Copy + Debug + RefUnwindSafe {
    fn samples() -> Vec<Self>;
}

macro_rules! integer_samples {
    ($($ty:ty),*) => {$(
        impl Samples for $ty {
            fn samples() -> Vec<Self> {
                let mixed = 0x9E37_79B9_7F4A_7C15_u64 as Self;
                vec![0, 1, 2, 7, Self::BITS as Self, mixed, Self::MAX / 2 + 1, Self::MAX, !0 - 2, !0, Self::MIN]
            }
        }
    )*};
}
integer_samples!(u8, u16, u32, u64, i8, i16, i32, i64);

macro_rules! float_samples {
    ($($ty:ty),*) => {$(
        impl Samples for $ty {
            fn samples() -> Vec<Self> {
                let ordinary = [0.0, -0.0, 1.0, 0.1, -2.5, 300.7, 16_777_217.0, -5e9, 2e19, 1e-40];
                [&ordinary[..], &[Self::MAX, Self::NEG_INFINITY, Self::NAN]].concat()
            }
        }
    )*};
}
float_samples!(f32, f64);

impl Samples for bool {
    fn samples() -> Vec<Self> {
        vec![false, true]
    }
}

/// The lines that a launch prints.
pub fn printed(device: &Device, launch: Launch<'_>) -> Result<Vec<String>> {
    Ok(device.run(launch)?.printed().iter().map(|line| line.text.clone()).collect())
}

/// An expression's text, and its value as Rust prints it.
type Expression<A, B> = (&'static str, fn(A, B) -> String);

pub fn compare<A: Samples, B: Samples>(expressions: &[Expression<A, B>], launch: fn(u64, A, B) -> Launch<'static>) {
    assert!(expressions.len() <= 64, "each expression is chosen by one bit");
    let device = Device::open(Board::N150).unwrap();
    let rust_checks_overflow = catch_unwind(|| black_box(u8::MAX) + 1).is_err();
    for (a, b) in A::samples().into_iter().flat_map(|a| B::samples().into_iter().map(move |b| (a, b))) {
        let in_rust: Vec<_> = expressions.iter().map(|(_, value)| catch_unwind(|| value(a, b)).ok()).collect();
        // One launch for all that have a value is the quick way to agree. Only a difference needs one each.
        let with_value = in_rust.iter().rev().fold(0, |bits, value| bits << 1 | u64::from(value.is_some()));
        let all_agree =
            printed(&device, launch(with_value, a, b)).is_ok_and(|lines| lines.iter().eq(in_rust.iter().flatten()));
        for (index, expected) in in_rust.iter().enumerate().filter(|(_, value)| value.is_none() || !all_agree) {
            let outcome = printed(&device, launch(1 << index, a, b));
            let agrees = match (&outcome, expected) {
                (Ok(lines), _) => lines.iter().eq(expected) && expected.is_some(),
                (Err(error), None) => matches!(error.code(), Code::Arithmetic | Code::OutOfBounds | Code::Assertion),
                (Err(error), Some(_)) => error.code() == Code::Arithmetic && !rust_checks_overflow,
            };
            let (text, expected) = (expressions[index].0, expected.as_deref().unwrap_or("a panic"));
            assert!(agrees, "with {a:?} and {b:?}, `{text}`\nin Rust: {expected}\nin a kernel: {outcome:?}");
        }
    }
}
