//! Vector functions of integers. They wrap, as NumPy's do.
//!
//! A slot holds `i32` whatever the tensor's format. A function that depends on the order takes `flip`, which is the top
//! bit for `u32` and otherwise 0. With that bit flipped, unsigned numbers are in the order of signed ones.

use tt_kernel::builder::{Body, Operand, Value};
use tt_kernel::prelude::*;

use super::Function;

#[vector]
pub fn add(a: i32, b: i32) -> i32 {
    a + b
}

#[vector]
pub fn subtract(a: i32, b: i32) -> i32 {
    a - b
}

#[vector]
pub fn multiply(a: i32, b: i32) -> i32 {
    a * b
}

#[vector]
pub fn and(a: i32, b: i32) -> i32 {
    a & b
}

#[vector]
pub fn or(a: i32, b: i32) -> i32 {
    a | b
}

#[vector]
pub fn xor(a: i32, b: i32) -> i32 {
    a ^ b
}

#[vector]
pub fn equal(a: i32, b: i32) -> i32 {
    if a == b { 1 } else { 0 }
}

#[vector]
pub fn not_equal(a: i32, b: i32) -> i32 {
    if a == b { 0 } else { 1 }
}

#[vector]
pub fn less(a: i32, b: i32, flip: i32) -> i32 {
    if a ^ flip < b ^ flip { 1 } else { 0 }
}

#[vector]
pub fn greater(a: i32, b: i32, flip: i32) -> i32 {
    less(b, a, flip)
}

#[vector]
pub fn at_most(a: i32, b: i32, flip: i32) -> i32 {
    less(b, a, flip) ^ 1
}

#[vector]
pub fn at_least(a: i32, b: i32, flip: i32) -> i32 {
    less(a, b, flip) ^ 1
}

#[vector]
pub fn maximum(a: i32, b: i32, flip: i32) -> i32 {
    if a ^ flip < b ^ flip { b } else { a }
}

#[vector]
pub fn minimum(a: i32, b: i32, flip: i32) -> i32 {
    if a ^ flip < b ^ flip { a } else { b }
}

#[vector]
pub fn clamp(x: i32, least: i32, greatest: i32, flip: i32) -> i32 {
    minimum(maximum(x, least, flip), greatest, flip)
}

#[vector]
pub fn abs(x: i32, flip: i32) -> i32 {
    maximum(x, -x & !(flip >> 31), flip)
}

#[vector]
pub fn sign(x: i32, flip: i32) -> i32 {
    less(0, x, flip) - less(x, 0, flip)
}

#[vector]
pub fn square(x: i32) -> i32 {
    x * x
}

#[vector]
pub fn negative(x: i32) -> i32 {
    -x
}

#[vector]
pub fn select(condition: f32, then: i32, otherwise: i32) -> i32 {
    if condition == 0.0 { otherwise } else { then }
}

/// A shift by 32 or more, or by a negative number, leaves no bit.
#[vector]
pub fn shift_left(a: i32, b: i32) -> i32 {
    if b & !31 == 0 { a << b } else { 0 }
}

#[vector]
pub fn shift_right(a: i32, b: i32) -> i32 {
    a >> if b & !31 == 0 { b } else { 31 }
}

#[vector]
pub fn shift_right_unsigned(a: i32, b: i32) -> i32 {
    if b & !31 == 0 { (a as u32 >> b) as i32 } else { 0 }
}

/// Rounds toward zero. Like the other quotients and remainders, it is 0 for a divisor of 0.
#[vector]
pub fn quotient(a: i32, b: i32) -> i32 {
    let quotient = a / b;
    if b == 0 { 0 } else { quotient }
}

#[vector]
pub fn quotient_unsigned(a: i32, b: i32) -> i32 {
    let quotient = (a as u32 / b as u32) as i32;
    if b == 0 { 0 } else { quotient }
}

/// It has the sign of `a`.
#[vector]
pub fn remainder(a: i32, b: i32) -> i32 {
    let rest = a % b;
    if b == 0 { 0 } else { rest }
}

#[vector]
pub fn remainder_unsigned(a: i32, b: i32) -> i32 {
    let rest = (a as u32 % b as u32) as i32;
    if b == 0 { 0 } else { rest }
}

#[vector]
pub fn floor_quotient(a: i32, b: i32) -> i32 {
    let quotient = quotient(a, b);
    let rest = a - quotient * b;
    if b != 0 && rest != 0 && rest ^ b < 0 { quotient - 1 } else { quotient }
}

/// It has the sign of `b`.
#[vector]
pub fn floor_remainder(a: i32, b: i32) -> i32 {
    let rest = remainder(a, b);
    if rest != 0 && rest ^ b < 0 { rest + b } else { rest }
}

/// The power so far, and the base. A negative power is 0 unless the base is 1 or -1, as in PyTorch.
#[vector]
fn start_power(base: i32, exponent: i32, flip: i32) -> (i32, i32) {
    (if exponent & !flip < 0 && base.abs() != 1 { 0 } else { 1 }, base)
}

/// Takes in the lowest bit of the exponent.
#[vector]
fn continue_power(power: i32, exponent: i32, base: i32) -> (i32, i32, i32) {
    let factor = if exponent & 1 == 0 { 1 } else { base };
    (power * factor, (exponent as u32 >> 1) as i32, base * base)
}

/// A power by repeated squaring, which is too long for one vector function. It takes the exponent's slot and `flip`.
pub const POWER: Function =
    Function { name: "integers::POWER", record: record_power, call: None, suits_narrow_dst: false, is_short: false };

fn record_power<'p>(k: Body<'p>, dst: Value<'p>, others: &[&dyn Operand]) {
    let [power, exponent, base] = [0, 1, 2].map(|slot| dst.slot_at(slot));
    dst.call_vector(start_power::FUNCTION, &[&power, others[0], others[1]], &[&power, &base]);
    k.for_each(0..32u32, |_| {
        dst.call_vector(continue_power::FUNCTION, &[&power, &exponent, &base], &[&power, &exponent, &base]);
    });
}
