//! The functions that have no rounding error: tests, integers and random numbers.

use std::fmt::{Debug, Write};

use tt_vector::library::*;
use tt_vector::{Function, Target, Values, vector};

use crate::book::{check_book, ttnn_instructions};

#[vector]
fn clamp_1_3(x: f32) -> f32 {
    clamp(x, 1.0, 3.0)
}

/// The function's row of the table, with cycles for the `targets` that it is for.
fn add_row<P: Values, R: Values>(rows: &mut String, function: Function<P, R>, targets: &[Target]) {
    let name = function.name();
    let cells = Target::ALL.map(|target| match targets.contains(&target) {
        true => format!("{:.1}{}", function.on(target).cycles(), ttnn_instructions(name, target)),
        false => String::new(),
    });
    writeln!(rows, "| `{name}` | {} |", cells.join(" | ")).unwrap();
}

#[track_caller]
fn assert_exact<P: Values + Debug, R: Values + PartialEq + Debug>(
    function: Function<P, R>,
    targets: &[Target],
    inputs: &[P],
    reference: impl Fn(P) -> R,
) {
    for &target in targets {
        for (&input, result) in inputs.iter().zip(function.on(target).map(inputs)) {
            assert_eq!(result, reference(input), "{function:?}{input:?} on {target}");
        }
    }
}

const WIDE: [Target; 2] = [Target::WORMHOLE_32, Target::BLACKHOLE_32];

/// Declares a vector function of each expression, holds it to what Rust makes of that expression, and adds its row.
macro_rules! integers {
    ($rows:ident, $pairs:ident, |$a:ident, $b:ident| $($name:ident -> $result:ident = $value:expr;)*) => {$(
        #[vector]
        fn $name($a: i32, $b: i32) -> $result {
            $value
        }
        assert_exact($name::FUNCTION, &WIDE, &$pairs, |($a, $b)| $value);
        add_row(&mut $rows, $name::FUNCTION, &WIDE);
    )*};
}

#[test]
fn exact_functions_are_exact_and_keep_their_cycles() {
    let mut rows = String::new();
    let floats: Vec<_> = (0..=u32::MAX).step_by(1 << 16).map(|bits| (f32::from_bits(bits),)).collect();
    let tests = [
        (is_nan::FUNCTION, f32::is_nan as fn(f32) -> bool),
        (is_infinite::FUNCTION, f32::is_infinite),
        (is_finite::FUNCTION, f32::is_finite),
        (is_sign_negative::FUNCTION, f32::is_sign_negative),
        (is_sign_positive::FUNCTION, f32::is_sign_positive),
    ];
    for (function, reference) in tests {
        assert_exact(function, &Target::ALL, &floats, |(x,)| reference(x));
        add_row(&mut rows, function, &Target::ALL);
    }
    for target in Target::ALL {
        assert_eq!(clamp_1_3::FUNCTION.on(target).sweep_bf16(|x| x.clamp(1.0, 3.0)).worst_error, 0.0, "{target}");
    }
    add_row(&mut rows, clamp_1_3::FUNCTION, &Target::ALL);

    let mut random = fastrand::Rng::with_seed(1);
    let mut number = || random.i32(..) >> random.u32(..32);
    let pairs: Vec<_> = (0..8192).map(|_| (number(), number())).filter(|(_, divisor)| *divisor != 0).collect();
    integers! {
        rows, pairs, |a, b|
        i32_add -> i32 = a.wrapping_add(b);
        i32_sub -> i32 = a.wrapping_sub(b);
        i32_mul -> i32 = a.wrapping_mul(b);
        i32_div -> i32 = a / b;
        i32_rem -> i32 = a % b;
        i32_and -> i32 = a & b;
        i32_or -> i32 = a | b;
        i32_xor -> i32 = a ^ b;
        i32_shl -> i32 = a.wrapping_shl(b as u32);
        i32_shr -> i32 = a.wrapping_shr(b as u32);
        i32_min -> i32 = a.min(b);
        i32_max -> i32 = a.max(b);
        i32_eq -> bool = a == b;
        i32_lt -> bool = a < b;
    }

    add_row(&mut rows, random_bits::FUNCTION, &WIDE);
    add_row(&mut rows, random_uniform::FUNCTION, &Target::ALL);
    add_row(&mut rows, random_normal::FUNCTION, &Target::ALL);
    add_row(&mut rows, dropout::FUNCTION, &Target::ALL);
    check_book("exact", &rows);
}
