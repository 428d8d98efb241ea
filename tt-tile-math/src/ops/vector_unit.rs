//! Operations of the vector unit (the SFPU), which reads and writes DST.

use tt_kernel_ir::Arch;

use crate::arithmetic::Arithmetic;
use crate::layout::ELEMENTS;
use crate::settings::Settings;
use crate::slot::Slot;
use crate::word::{BF16, SIGN, Words, flush, greater, is_nan, is_negative, is_zero, rank, round_to_even_bf16};

/// An operation on one slot.
#[derive(Clone, Copy)]
pub enum Unary {
    Abs,
    Negative,
    Relu,
    Sign,
    Square,
}

/// An operation on a slot and a number.
#[derive(Clone, Copy)]
pub enum WithScalar {
    Add,
    Multiply,
    Fill,
}

/// An operation on two slots.
#[derive(Clone, Copy)]
pub enum Binary {
    Add,
    Sub,
    Mul,
    Max,
    Min,
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
    Mask,
}

#[inline(always)]
pub fn unary(math: impl Arithmetic, settings: Settings, op: Unary, x: &mut Words) {
    match op {
        Unary::Abs => x.map(|x| if is_nan(x) { x } else { x & !SIGN }),
        Unary::Negative => x.map(|x| x ^ SIGN),
        // Blackhole writes only the elements that it changes, so a denormal survives.
        Unary::Relu if settings.arch == Arch::Blackhole => {
            return x.map(|x| if is_negative(x) && !is_nan(x) { 0 } else { x });
        }
        Unary::Relu => x.map(|x| if is_negative(x) { 0 } else { x }),
        Unary::Sign => x.map(|x| if x & !SIGN == 0 { 0 } else { x & SIGN | 1f32.to_bits() }),
        Unary::Square => {
            let factor = x.clone();
            math.vector_multiply(settings.arch, x, &factor);
            round(settings, x);
        }
    }
    write(settings, x);
}

#[inline(always)]
pub fn with_scalar(math: impl Arithmetic, settings: Settings, op: WithScalar, slot: &mut Slot, value: u32) {
    match op {
        WithScalar::Add => math.vector_add(settings.arch, slot.update(), &Words([value; ELEMENTS])),
        WithScalar::Multiply => math.vector_multiply(settings.arch, slot.update(), &Words([value; ELEMENTS])),
        WithScalar::Fill => slot.overwrite().fill(value),
    }
    write(settings, slot.update());
}

#[inline(always)]
pub fn binary(math: impl Arithmetic, settings: Settings, op: Binary, x: &mut Words, mut y: Words) {
    match op {
        Binary::Add => math.vector_add(settings.arch, x, &y),
        Binary::Sub => {
            y.map(|y| y ^ SIGN);
            std::mem::swap(x, &mut y);
            math.vector_add(settings.arch, x, &y);
        }
        Binary::Mul if settings.wide_dst => math.vector_multiply(settings.arch, x, &y),
        Binary::Mul => {
            let mut product = x.clone();
            math.vector_multiply(settings.arch, &mut product, &y);
            for ((x, &y), &product) in x.iter_mut().zip(y.iter()).zip(product.iter()) {
                *x = if *x == 0 || y == 0 { 0 } else { round_to_even_bf16(product) };
            }
        }
        Binary::Max => x.merge(&y, greater),
        Binary::Min => x.merge(&y, |x, y| if rank(x) < rank(y) { x } else { y }),
        Binary::Eq => x.merge(&y, |x, y| truth(equal(x, y))),
        Binary::Ne => x.merge(&y, |x, y| truth(!equal(x, y))),
        Binary::Lt => x.merge(&y, |x, y| truth(less(x, y))),
        Binary::Le => x.merge(&y, |x, y| truth(less(x, y) | equal(x, y))),
        Binary::Gt => x.merge(&y, |x, y| truth(less(y, x))),
        Binary::Ge => x.merge(&y, |x, y| truth(less(y, x) | equal(x, y))),
        Binary::Mask => return x.merge(&y, |x, y| if y == 0 { 0 } else { x }),
    }
    write(settings, x);
}

/// Chooses by bits, so -0 counts as true and the chosen element moves unchanged.
#[inline(always)]
pub fn select(condition: &Words, then: &Words, otherwise: &Words) -> Words {
    let mut chosen = condition.clone();
    for ((word, &then), &otherwise) in chosen.iter_mut().zip(then.iter()).zip(otherwise.iter()) {
        *word = if *word == 0 { otherwise } else { then };
    }
    chosen
}

#[inline(always)]
fn equal(x: u32, y: u32) -> bool {
    (x == y) & !is_nan(x) | is_zero(x | y)
}

#[inline(always)]
fn less(x: u32, y: u32) -> bool {
    (rank(x) < rank(y)) & !(is_nan(x) | is_nan(y) | is_zero(x | y))
}

#[inline(always)]
fn truth(holds: bool) -> u32 {
    if holds { 1f32.to_bits() } else { 0 }
}

/// The rounding that some operations apply before they write to a 16-bit DST.
#[inline(always)]
fn round(settings: Settings, x: &mut Words) {
    if !settings.wide_dst {
        x.map(round_to_even_bf16);
    }
}

/// What a write to DST does to a result: it flushes denormals and truncates.
#[inline(always)]
pub fn write(settings: Settings, x: &mut Words) {
    let kept = if settings.wide_dst { u32::MAX } else { BF16 };
    x.map(|x| flush(x) & kept);
}
