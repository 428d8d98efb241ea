//! The vector instructions that the matrix product needs.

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

    /// `a * b + c` in floats. The product may be rounded by itself: where it is used, it is exact, or what it loses is
    /// part of a sliver.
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
    /// The greater of two floats that are neither negative nor NaN.
    fn positive_max(self, a: Self::Lanes, b: Self::Lanes) -> Self::Lanes;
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
