//! Operators, methods and casts of numbers, and the types of literals.

macro_rules! integers {
    ($($ty:ident: $signedness:ident),*) => {$(
        mod $ty {
            same_as_rust!(operators(a: $ty, b: $ty) {
                a + b; a - b; a * b; a / b; a % b; a << b; a >> b;
                (a & b, a | b, a ^ b, !a);
                (a == b, a != b, a < b, a <= b, a > b, a >= b);
                { let mut x = a; x += b; x };
                { let mut x = a; x -= b; x *= 3; x };
                { let mut x = a; x /= b; x %= 5; x };
                { let mut x = a; x &= b; x |= 9; x ^= a; x <<= 3u8; x >>= 1i64; x };
            });
            same_as_rust!(methods(a: $ty, b: $ty) {
                (a.min(b), a.max(b), a.clamp(1, 100), <$ty>::min(a, b), std::cmp::max(a, b));
                a.clamp(2, b);
                (a.wrapping_add(b), a.wrapping_sub(b), a.wrapping_mul(b), a.wrapping_neg());
                (a.saturating_add(b), a.saturating_sub(b), a.saturating_mul(b));
                (a.count_ones(), a.count_zeros(), a.leading_zeros(), a.trailing_zeros());
                (a.rotate_left(b as u32), a.rotate_right(b as u32), a.wrapping_shl(b as u32), a.wrapping_shr(b as u32));
                a.abs_diff(b); a.div_euclid(b); a.rem_euclid(b); a.pow(b as u32); a.ilog2();
                (<$ty>::MIN, <$ty>::MAX, <$ty>::BITS);
            });
            same_as_rust!(casts(a: $ty, b: bool) {
                (a as u8, a as u16, a as u32, a as u64, a as f32, b as $ty);
                (a as i8, a as i16, a as i32, a as i64, a as f64, <$ty>::from(b));
            });
            $signedness!($ty);
        }
    )*};
}

macro_rules! unsigned {
    ($ty:ty) => {
        same_as_rust!(unsigned_methods(a: $ty, b: $ty) {
            a.div_ceil(b); a.next_multiple_of(b); a.is_multiple_of(b); a.is_power_of_two(); a.next_power_of_two();
        });
    };
}

macro_rules! signed {
    ($ty:ty) => {
        same_as_rust!(signed_methods(a: $ty, b: bool) {
            -a; a.abs(); a.unsigned_abs(); (a.signum(), a.is_negative(), a.is_positive());
        });
    };
}

mod integer {
    integers!(u8: unsigned, u16: unsigned, u32: unsigned, u64: unsigned, i8: signed, i16: signed, i32: signed, i64: signed);
}

macro_rules! floats {
    ($name:ident: $ty:ty) => {
        same_as_rust!($name(a: $ty, b: $ty) {
            (a + b, a - b, a * b, a / b, a % b, -a);
            (a == b, a != b, a < b, a <= b, a > b, a >= b, !(a < b));
            // Rust leaves open which of two zeros is the lesser.
            (a.min(b) + 0.0, a.max(b) + 0.0, a.clamp(-1.0, 2.0));
            (a.abs(), a.sqrt(), a.floor(), a.ceil(), a.trunc(), a.recip());
            (a.is_nan(), a.is_finite(), a.is_infinite());
            (a as u8, a as u32, a as u64, a as i8, a as i32, a as i64);
            (a as f32, a as f64, a * 0.1 + b, a * 0.0, a + 0.0, a * 1.0);
            { let mut x = a; x += b; x *= 0.3; x -= 1e-3; x /= 7.0; x };
            a.clamp(0.5, b);
        });
    };
}
floats!(single: f32);
floats!(double: f64);

same_as_rust!(float_bits(a: u32, b: bool) {
    f32::from_bits(a);
    (a as f32).to_bits();
    f32::from_bits(a & 0xBFFF_FFFF).to_bits();
    (f32::EPSILON, f32::INFINITY, std::f32::consts::PI, f64::from(a));
});

same_as_rust!(booleans(a: bool, b: bool) {
    (a && b, a || b, a & b, a | b, a ^ b, !a);
    (a == b, a != b, a < b, a >= b, a.min(b), u32::from(a) + b as u32);
    { let mut x = a; x |= b; x &= !a; x ^= true; x };
});

same_as_rust!(literals_take_the_type_that_rustc_infers(a: u8, b: i64) {
    { let x = 200; x + a };
    { let x = 1 << 40; x + b };
    { let x = if a > 1 { 2_000_000_000 } else { 1 }; x + x };
    { let x = 2_000_000_000; let y = x + x; let z: u32 = y; z };
    { let mut x = 0; for _ in 0..a % 4 { x += 100; } x + a };
    { let x = !0; (x, x == a) };
    { let x = !0; x };
    { let x = [250, 3]; x[0] + x[1] + a };
    { let (x, y) = (255, 255); (x + 1, y & a) };
    { let x = if a > 1 { 255 } else { a }; x + 1 };
    { let x = 0.1; (x + 0.2, x as f32) };
    { let x = 0.1; let y = x + 0.2; y + a as f32 };
    { let x = 1; let y: u64 = x << 35; y };
    { let x = if a > 1 { 100 } else { 1 }; narrow(x + x + x) };
    { let x = 100; wide() + x * x * x * x * x };
    { let x = -128; let y: i8 = x; y };
    { let mut last = 0; for i in 0..a { last = i; } last + 2 };
    (3_000_000_000 as u32, 4_000_000_000u32 as i32, -1 as i8 as u8, 0.1 as f32, !0 as u8, b'a', 0xFFu8, 1e3, 2f32);
    (-2_147_483_648, -9_223_372_036_854_775_808 == b, 7 / 2, -7 / 2, -7 % 3, 1 << a % 8);
    { let x = 5; let r = &x; *r * a };
    { let x; if a > 3 { x = 250; } else { x = a; } x + 10 };
    match a { 0 => 255, _ => a } + 1;
} with {
    fn narrow(x: u8) -> u8 { x }
    fn wide() -> u64 { 1 << 40 }
});
