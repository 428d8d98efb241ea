//! Constants, generics and helpers.

const BLOCK: u32 = 4;
const PRIMES: [u16; 5] = [2, 3, 5, 7, 11];
const NESTED: (u8, [(i32, f32); 2]) = (1, [(-2, 0.5), (3, 1.5)]);
const DERIVED: u64 = factorial(15);

const fn factorial(n: u64) -> u64 {
    if n == 0 { 1 } else { n * factorial(n - 1) }
}

mod elsewhere {
    pub const BLOCK: u32 = 9;
    pub type Index = u8;
}

trait Tuning {
    const DEPTH: u32;
    const WEIGHTS: [u32; 2] = [Self::DEPTH, 1];
}

struct Shallow;
struct Deep;

impl Tuning for Shallow {
    const DEPTH: u32 = 2;
}

impl Tuning for Deep {
    const DEPTH: u32 = 16;
}

same_as_rust!(constants(a: u8, b: bool) {
    (BLOCK * a as u32, elsewhere::BLOCK, DERIVED + a as u64);
    PRIMES[a as usize];
    (NESTED.0, NESTED.1[b as usize]);
    { let mut sum = 0; for prime in PRIMES { sum += prime; } (sum, PRIMES.len()) };
    { const BLOCK: u32 = 100; const TWICE: u32 = 2 * BLOCK; TWICE + a as u32 };
    { use elsewhere::BLOCK; BLOCK };
    { let mut copy = PRIMES; copy[0] = 0; (copy, PRIMES) };
    [a; BLOCK as usize];
    { let x: elsewhere::Index = 250; x + 10 * b as elsewhere::Index };
    { type Wide = u64; (a as Wide) << 40 };
});

same_as_rust!(generics(a: u8, b: bool) {
    (scaled::<3>(a), scaled::<{ BLOCK + 1 }>(a), twice_scaled::<2>(a));
    (sum([a, 1]), sum([a, 2, 3]), counting::<4>());
    (depth::<Shallow>(b), depth::<Deep>(b), Deep::DEPTH, <Shallow as Tuning>::WEIGHTS);
    (choose(b, a, 9), choose(b, 0.5, 1.5), choose(!b, (a, 1), (2, 3)), choose::<u64>(b, 1 << 40, 0));
    (signed::<true>(a), signed::<false>(a));
    (largest(a, 7), largest(-1.5, a as f32));
    split((a, [1, 2]));
} with {
    fn scaled<const BY: u32>(x: u8) -> u32 { BY * x as u32 }
    fn twice_scaled<const BY: u32>(x: u8) -> u32 { scaled::<BY>(x) + scaled::<BY>(1) }
    fn sum<const N: usize>(items: [u8; N]) -> u32 { let mut sum = 0; for i in 0..N { sum += items[i] as u32; } sum }
    fn counting<const N: usize>() -> [usize; N] { let mut items = [0; N]; for i in 0..N { items[i] = i; } items }
    fn depth<T: Tuning>(second: bool) -> u32 { T::DEPTH + T::WEIGHTS[second as usize] }
    fn choose<T>(first: bool, x: T, y: T) -> T { if first { x } else { y } }
    fn signed<const NEGATIVE: bool>(x: u8) -> i32 { if NEGATIVE { -(x as i32) } else { x as i32 } }
    fn largest<T: PartialOrd>(x: T, y: T) -> T { if x > y { x } else { y } }
    fn split((x, [y, z]): (u8, [u8; 2])) -> (u8, u8) { (x / z, y) }
});
