//! Vectors of four lanes, which the crate `wide` maps to those that every CPU of the target has, or to plain arrays.

use bytemuck::cast;
use wide::{CmpEq, CmpGt, f32x4, i16x8, i32x4, u32x4};

use super::simd::Simd;

#[derive(Clone, Copy, Debug)]
pub struct Portable;

/// Defines methods whose arguments are read as one type of vector.
macro_rules! methods {
    ($vector:ty: $($method:ident($($argument:ident),*) => $body:expr;)*) => {$(
        #[inline(always)]
        fn $method(self, $($argument: i32x4),*) -> i32x4 {
            $(let $argument: $vector = cast($argument);)*
            cast($body)
        }
    )*};
}

impl Simd for Portable {
    type Lanes = i32x4;
    const WIDTH: usize = 4;

    #[inline(always)]
    fn splat(self, word: u32) -> i32x4 {
        i32x4::splat(word as i32)
    }

    #[inline(always)]
    fn load(self, words: &[u32]) -> i32x4 {
        cast::<[u32; 4], _>(words.as_chunks().0[0])
    }

    #[inline(always)]
    fn store(self, lanes: i32x4, words: &mut [u32]) {
        words.as_chunks_mut::<4>().0[0] = cast(lanes);
    }

    methods! { f32x4:
        fma(a, b, c) => a * b + c;
        mul(a, b) => a * b;
        add(a, b) => a + b;
        sub(a, b) => a - b;
        add_floor(a, b) => one_less_where(cast(a + b), ((a + b) - a).cmp_gt(b));
        floor_to_int(a) => one_less_where(a.fast_trunc_int(), a.fast_trunc_int().round_float().cmp_gt(a));
        truncate_to_int(a) => a.fast_trunc_int();
        positive_max(a, b) => a.fast_max(b);
    }

    methods! { i32x4:
        to_float(a) => a.round_float();
        and(a, b) => a & b;
        or(a, b) => a | b;
        int_add(a, b) => a + b;
        int_sub(a, b) => a - b;
        replace(a, old, new) => a.cmp_eq(old).blend(new, a);
    }

    methods! { u32x4:
        unsigned_max(a, b) => a.max(b);
        raise_low_half(a) => a << 16_u32;
        lower_high_half(a) => a >> 16_u32;
    }

    methods! { i16x8:
        halves_add(a, b) => a.saturating_add(b);
        halves_max(a, b) => a.max(b);
    }
}

/// A comparison gives -1 in the lanes where it holds.
#[inline(always)]
fn one_less_where(words: i32x4, comparison: f32x4) -> i32x4 {
    words + cast::<_, i32x4>(comparison)
}
