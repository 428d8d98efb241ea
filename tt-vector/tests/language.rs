//! A vector function computes what its Rust says, on both chips.

use tt_kernel_ir::tile_index;
use tt_vector::__private::{ELEMENTS, Input, Marked, Path, Routine, Scalars};
use tt_vector::library::{self, column, polynomial, row};
use tt_vector::{Target, vector};

const WIDE: [Target; 2] = [Target::WORMHOLE_32, Target::BLACKHOLE_32];

/// Words that are hard both as integers and as floats, and then any words.
fn words() -> Vec<u32> {
    let small = [0, 1, 2, 3, 7, 31, 32, 2047, 2048, 0xFFFF, 0x80_0000, 0x80_0001, 0x100_0001, 0x7FFF_FFFF];
    let floats = [0.5, 1.0, 2.5, 3.0, 255.5, 2147483648.0, 4294967296.0, f32::MAX, f32::INFINITY, f32::NAN];
    let signed = small.into_iter().chain(floats.map(f32::to_bits)).flat_map(|word| [word, word | 1 << 31, !word]);
    let mut random = fastrand::Rng::with_seed(2);
    signed.chain((0..60).map(|_| random.u32(..) >> random.u32(..4).pow(3))).collect()
}

/// A float as the chip reads it.
fn float(word: u32) -> f32 {
    f32::from_bits(if word & 0x7F80_0000 == 0 { word & 1 << 31 } else { word })
}

/// Runs each expression as a vector function and as Rust, on every pair of words.
macro_rules! same_as_rust {
    ($test:ident($a:ident, $b:ident: $ty:ident) from $read:expr, $convert:expr; $($result:tt: $body:expr;)*) => {
        #[test]
        #[allow(unused_variables, clippy::all)]
        fn $test() {
            let words = words();
            let pairs: Vec<_> = words.iter().flat_map(|&a| words.iter().map(move |&b| (a, b))).collect();
            let inputs: Vec<_> = pairs.iter().map(|&(a, b)| ($convert(a), $convert(b))).collect();
            $({
                #[vector]
                fn function($a: $ty, $b: $ty) -> $result {
                    $body
                }
                for target in WIDE {
                    for (&(a, b), found) in pairs.iter().zip(function::FUNCTION.on(target).map(&inputs)) {
                        let ($a, $b): ($ty, $ty) = ($read(a), $read(b));
                        assert_eq!(found, $body, "{} for {a:#x} and {b:#x} on {target}", stringify!($body));
                    }
                }
            })*
        }
    };
}

same_as_rust! { signed_integers(a, b: i32) from u32::cast_signed, u32::cast_signed;
    i32: a.wrapping_add(b).wrapping_sub(5).wrapping_add(100_000) ^ !b & a | 12;
    i32: a.wrapping_mul(b);
    i32: a.wrapping_mul(-3).wrapping_add(b.wrapping_mul(8));
    i32: if b == 0 || b == -1 { 0 } else { a / b };
    i32: if b == 0 || b == -1 { 0 } else { a % b };
    i32: (a / 4) ^ (a % 8);
    i32: a.wrapping_shr(b as u32) ^ a >> 5 ^ a.wrapping_shl(b as u32);
    i32: a.min(b) ^ a.max(7) ^ b.clamp(-3, 2047);
    i32: (a | 1).abs().wrapping_neg();
    (bool, bool, bool, bool): (a < b, a <= b, a > b, a != b);
    (bool, bool, bool, bool): (a < 3, a <= -3, a > 2047, a >= 0);
    f32: a as f32;
}

same_as_rust! { unsigned_integers(a, b: u32) from u32::from, u32::from;
    u32: a.wrapping_shr(b) ^ a >> 31 ^ a << 9;
    u32: if b == 0 { 0 } else { a / b };
    u32: if b == 0 { 0 } else { a % b };
    u32: (a / 16) ^ (b % 32);
    u32: a.leading_zeros() + a.min(b) % 2 + (a > b) as u32;
    (bool, bool, bool, bool): (a < b, a >= b, a < 3, a > 0x8000_0001);
    f32: a as f32;
}

same_as_rust! { floats(a, b: f32) from float, f32::from_bits;
    (bool, bool, bool): (a < b, a <= b, a == b);
    (bool, bool, bool): (a > b, a >= b, a != b);
    (bool, bool, bool): (a < 0.0, a <= 0.0, a > 0.0);
    (bool, bool, bool): (a < -0.0, a <= -0.0, a >= -0.0);
    (bool, bool, bool): (a < 2.5, a <= -3.0, a > 1.0);
    (bool, bool, bool): (a >= 255.5, a >= 0.0, a > -0.0);
    (bool, bool, bool, bool): (a < f32::INFINITY, a >= f32::NEG_INFINITY, a == 0.0, a != 1.0);
    (bool, bool, bool, bool): (a.abs() < 2.5, a.abs() <= 2.5, a.abs() > 2.5, a.abs() <= 0.0);
    (bool, bool, bool, bool): (a.is_nan(), a.is_finite(), a.is_infinite(), a.is_sign_negative());
    bool: (a < 1.0 && b > 0.5 || a.is_nan()) ^ (a == b) && !(b <= -1.0 && a > -3.0);
    (i32, u32): (a as i32, b as u32);
}

const ROUNDS: i32 = 3;

mod elsewhere {
    pub const OFFSET: f32 = 0.25;

    #[tt_vector::vector]
    pub fn ordered(a: f32, b: f32) -> (f32, f32) {
        if b < a { (b, a) } else { (a, b) }
    }
}

#[vector]
fn statements(a: f32, mut b: f32) -> (f32, i32) {
    let (low, _) = elsewhere::ordered(a, b);
    let mut count = 0i32;
    for round in 1..=ROUNDS {
        let limit = round as f32;
        if (low - limit).is_sign_negative() {
            count += round;
            b *= 2.0;
        } else if low == 2.0 {
            b -= elsewhere::OFFSET;
        }
    }
    (b + polynomial(low, &[1.0, 0.0, 2.0]), count)
}

#[vector]
fn guarded(x: f32) -> (f32, i32) {
    if x == 7.0 {
        return (-1.0, -1);
    }
    (x + x, 1)
}

#[test]
fn statements_run_in_each_lane() {
    assert_eq!([guarded(7.0), guarded(2.0)], [(-1.0, -1), (4.0, 1)]);
    assert_eq!(statements(0.0, 1.0), (9.0, 6));
    assert_eq!(statements(2.0, 5.0), (9.0 + 9.0, 3));
    assert_eq!(statements(4.0, 3.0), (3.0 + 19.0, 0));
}

#[vector]
fn fused(a: f32, b: f32, c: f32) -> (f32, f32) {
    let product = a * b;
    (a * b - c, product - c)
}

#[test]
fn a_product_and_a_sum_fuse_only_within_one_expression() {
    let a = 1.0 + 1.0 / 4096.0;
    assert_eq!(fused(a, a, 1.0), (2f32.powi(-11) + 2f32.powi(-24), 2f32.powi(-11)));
}

#[vector]
fn third_or_nan(x: f32) -> f32 {
    if x == 0.0 { f32::NAN } else { x * (1.0 / 3.0) }
}

#[test]
fn a_16_bit_dst_gets_the_nearest_bf16() {
    for target in [Target::WORMHOLE_16, Target::BLACKHOLE_16] {
        let compiled = third_or_nan::FUNCTION.on(target);
        assert_eq!(compiled.call((1.0,)).to_bits(), 0x3EAB_0000);
        assert!(compiled.call((0.0,)).is_nan());
    }
}

#[vector]
fn place() -> (u32, u32) {
    (row(), column())
}

#[test]
fn each_element_knows_its_place() {
    let places = place::FUNCTION.on(Target::WORMHOLE_32).map(&[(); ELEMENTS]);
    for (index, (row, column)) in places.into_iter().enumerate() {
        assert_eq!(tile_index(row, column) as usize, index);
    }
}

#[test]
fn every_path_gives_the_same_bits_and_so_does_a_scalar() {
    let words = words();
    let mut random = fastrand::Rng::with_seed(3);
    let sources = [library::exp::SOURCE, library::gelu::SOURCE, library::tan::SOURCE, library::pow::SOURCE];
    for source in sources.into_iter().chain([statements::SOURCE, library::dropout::SOURCE]) {
        for target in Target::ALL {
            // Enough tiles for a function of one `bf16` to get its table.
            for tile in 0..if source.params.len() == 1 { 70 } else { 4 } {
                let mut word = || match tile % 2 {
                    0 => words[random.usize(..words.len())],
                    _ => (random.f32() * 8.0 - 4.0).to_bits(),
                };
                let scalar = word() & 0xFFFF_0000;
                let slots = [std::array::from_fn(|_| word()), [scalar; ELEMENTS]];
                let run = |path, has_scalars: bool| {
                    let params = 0..source.params.len();
                    let input = |param: usize| match has_scalars && param > 0 {
                        true => Input::Scalar(scalar),
                        false => Input::Slot(&slots[param.min(1)]),
                    };
                    let scalars = Scalars::new(params.clone().map(|param| has_scalars && param > 0));
                    let mut outputs = vec![[0; ELEMENTS]; source.results.len()];
                    let inputs: Vec<_> = params.map(input).collect();
                    Routine::of(source, target, scalars).unwrap().run(path, &inputs, &mut outputs);
                    outputs
                };
                let expected = run(Path::Scalar, false);
                for path in Path::available() {
                    assert!(run(path, true) == expected, "{} on {target}, {path:?}", source.name);
                }
            }
        }
    }
}
