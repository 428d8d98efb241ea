//! The vector instructions that the matrix product needs, and a version of them for any CPU.

/// An instruction set. A lane is 32 bits, read as a float, an integer or two 16-bit halves as the method says.
pub trait Simd: Copy {
    type Lanes: Copy;
    const WIDTH: usize;

    fn splat(self, word: u32) -> Self::Lanes;
    /// The first `WIDTH` words.
    fn load(self, words: &[u32]) -> Self::Lanes;
    fn store(self, lanes: Self::Lanes, words: &mut [u32]);

    /// From rows of 16 words, the first `WIDTH` that lie in left halves, and the words eight places after those.
    #[inline(always)]
    fn load_half_rows(self, words: &[u32]) -> (Self::Lanes, Self::Lanes) {
        if Self::WIDTH <= 8 {
            return (self.load(words), self.load(&words[8..]));
        }
        let rows = &words.as_chunks::<8>().0[..4];
        (self.load([rows[0], rows[2]].as_flattened()), self.load([rows[1], rows[3]].as_flattened()))
    }

    /// `a * b + c` in floats, rounded once.
    fn fma(self, a: Self::Lanes, b: Self::Lanes, c: Self::Lanes) -> Self::Lanes;
    fn mul(self, a: Self::Lanes, b: Self::Lanes) -> Self::Lanes;
    fn add(self, a: Self::Lanes, b: Self::Lanes) -> Self::Lanes;
    fn sub(self, a: Self::Lanes, b: Self::Lanes) -> Self::Lanes;
    /// `a + floor(b)`, where `a` and the result lie between 2^23 and 2^24.
    fn add_floor(self, a: Self::Lanes, b: Self::Lanes) -> Self::Lanes;

    /// Floats within the range of an `i32` to integers, rounding down.
    fn floor_to_int(self, a: Self::Lanes) -> Self::Lanes;
    /// The same, rounding toward zero.
    fn truncate_to_int(self, a: Self::Lanes) -> Self::Lanes;
    /// Integers to floats, ties to even.
    fn to_float(self, a: Self::Lanes) -> Self::Lanes;

    fn and(self, a: Self::Lanes, b: Self::Lanes) -> Self::Lanes;
    fn or(self, a: Self::Lanes, b: Self::Lanes) -> Self::Lanes;
    fn int_add(self, a: Self::Lanes, b: Self::Lanes) -> Self::Lanes;
    fn int_sub(self, a: Self::Lanes, b: Self::Lanes) -> Self::Lanes;
    fn int_max(self, a: Self::Lanes, b: Self::Lanes) -> Self::Lanes;
    fn unsigned_max(self, a: Self::Lanes, b: Self::Lanes) -> Self::Lanes;
    /// `a`, with `new` in the lanes that equal `old`.
    fn replace(self, a: Self::Lanes, old: Self::Lanes, new: Self::Lanes) -> Self::Lanes;

    /// Shifts each lane left by 16.
    fn raise_low_half(self, a: Self::Lanes) -> Self::Lanes;
    /// Shifts each lane right by 16.
    fn lower_high_half(self, a: Self::Lanes) -> Self::Lanes;
    /// A signed, saturating sum.
    fn halves_add(self, a: Self::Lanes, b: Self::Lanes) -> Self::Lanes;
    /// A signed maximum.
    fn halves_max(self, a: Self::Lanes, b: Self::Lanes) -> Self::Lanes;

    #[inline(always)]
    fn splat_float(self, value: f32) -> Self::Lanes {
        self.splat(value.to_bits())
    }
}

/// Plain arrays, which the compiler maps to whatever vectors the target has.
#[derive(Clone, Copy, Debug)]
pub struct Portable;

/// Defines methods by what they do to one lane.
macro_rules! lanewise {
    ($($method:ident($($lanes:ident),*) => $lane:expr;)*) => {$(
        #[inline(always)]
        fn $method(self, $($lanes: [u32; 4]),*) -> [u32; 4] {
            std::array::from_fn(|index| {
                $(let $lanes = $lanes[index];)*
                $lane
            })
        }
    )*};
}

impl Simd for Portable {
    type Lanes = [u32; 4];
    const WIDTH: usize = 4;

    #[inline(always)]
    fn splat(self, word: u32) -> [u32; 4] {
        [word; 4]
    }

    #[inline(always)]
    fn load(self, words: &[u32]) -> [u32; 4] {
        words.as_chunks().0[0]
    }

    #[inline(always)]
    fn store(self, lanes: [u32; 4], words: &mut [u32]) {
        words.as_chunks_mut().0[0] = lanes;
    }

    lanewise! {
        fma(a, b, c) => fma(float(a), float(b), float(c)).to_bits();
        mul(a, b) => (float(a) * float(b)).to_bits();
        add(a, b) => (float(a) + float(b)).to_bits();
        sub(a, b) => (float(a) - float(b)).to_bits();
        add_floor(a, b) => add_floor(float(a), float(b)).to_bits();
        floor_to_int(a) => (float(a) as i32 - i32::from(float(a) as i32 as f32 > float(a))) as u32;
        truncate_to_int(a) => float(a) as i32 as u32;
        to_float(a) => (a as i32 as f32).to_bits();
        and(a, b) => a & b;
        or(a, b) => a | b;
        int_add(a, b) => a.wrapping_add(b);
        int_sub(a, b) => a.wrapping_sub(b);
        int_max(a, b) => (a as i32).max(b as i32) as u32;
        unsigned_max(a, b) => a.max(b);
        replace(a, old, new) => if a == old { new } else { a };
        raise_low_half(a) => a << 16;
        lower_high_half(a) => a >> 16;
        halves_add(a, b) => halves(a, b, i16::saturating_add);
        halves_max(a, b) => halves(a, b, i16::max);
    }
}

#[inline(always)]
fn float(word: u32) -> f32 {
    f32::from_bits(word)
}

/// Without the instruction `mul_add` is a slow call. Wherever a rounding matters here, an `f64` holds the exact sum.
#[inline(always)]
fn fma(a: f32, b: f32, c: f32) -> f32 {
    if cfg!(any(target_arch = "aarch64", target_feature = "fma")) {
        a.mul_add(b, c)
    } else {
        (f64::from(a) * f64::from(b) + f64::from(c)) as f32
    }
}

#[inline(always)]
fn add_floor(a: f32, b: f32) -> f32 {
    let nearest = a + b;
    if nearest - a > b { nearest - 1.0 } else { nearest }
}

#[inline(always)]
fn halves(a: u32, b: u32, f: impl Fn(i16, i16) -> i16) -> u32 {
    let half = |shift: u32| u32::from(f((a >> shift) as i16, (b >> shift) as i16) as u16) << shift;
    half(0) | half(16)
}
