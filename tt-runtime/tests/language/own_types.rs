//! Structs, enums, options, traits and closures. Each function here runs on the host and in a kernel.

use tt_kernel::prelude::*;

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
#[device]
pub struct Point {
    x: u32,
    y: u64,
}

#[device]
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Shape {
    Empty,
    Square(u32),
    Between { from: Point, to: Point },
}

#[device]
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
enum Level {
    Low = 7,
    Middle = -3,
    High,
}

const LATE: u8 = 5;

#[device]
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
#[repr(u8)]
enum Ranked {
    Last(u32) = LATE,
    First = 2,
    Second(u32),
}

#[device]
#[derive(Clone, Copy, Debug)]
struct Pair<T>(T, T);

#[device]
struct Stack<const N: usize> {
    items: [u32; N],
    len: usize,
}

#[device]
impl Point {
    const ORIGIN: Self = Self { x: 0, y: 0 };

    fn new(x: u32) -> Self {
        Self { x, y: 1 << 40 }
    }

    fn moved(mut self, by: u32) -> Self {
        self.x = self.x.wrapping_add(by);
        self
    }

    fn bump(&mut self) -> u32 {
        self.x = self.x.wrapping_add(1);
        self.x
    }

    fn x_mut(&mut self) -> &mut u32 {
        &mut self.x
    }

    fn each(&self, mut visit: impl FnMut(u64)) {
        visit(self.x as u64);
        visit(self.y);
    }
}

#[device]
impl Shape {
    fn of(n: u32) -> Self {
        match n % 3 {
            0 => Self::Empty,
            1 => Self::Square(n),
            _ => Shape::Between { from: Point::ORIGIN, to: Point::new(n) },
        }
    }

    fn width(&self) -> u32 {
        match self {
            Self::Empty => 0,
            Self::Square(side) => *side,
            Self::Between { from, to } => to.x - from.x,
        }
    }
}

// Its methods have the names of built-in ones.
#[device]
impl<const N: usize> Stack<N> {
    fn new() -> Self {
        Self { items: [0; N], len: 0 }
    }

    fn push(&mut self, item: u32) {
        self.items[self.len] = item;
        self.len += 1;
    }

    fn pop(&mut self) -> Option<u32> {
        self.len = self.len.checked_sub(1)?;
        Some(self.items[self.len])
    }

    fn len(&self) -> usize {
        self.len
    }

    fn map<T>(&self, f: impl FnOnce(&[u32]) -> T) -> T {
        f(&self.items[..self.len])
    }
}

#[device]
trait Fold {
    const START: u32;

    fn step(&self, total: u32, item: u32) -> u32;

    fn over(&self, items: &[u32]) -> u32 {
        let mut total = Self::START;
        for item in items {
            total = self.step(total, *item);
        }
        total
    }

    fn mapped<T: Copy>(&self, item: T, map: impl Fn(T) -> u32) -> u32 {
        self.step(Self::START, map(item))
    }

    fn name() -> u8;
}

#[device]
struct Largest;

#[device]
impl Fold for Largest {
    const START: u32 = 0;

    fn step(&self, total: u32, item: u32) -> u32 {
        total.max(item)
    }

    fn name() -> u8 {
        1
    }
}

#[device]
impl Fold for u32 {
    const START: u32 = 1;

    fn step(&self, total: u32, item: u32) -> u32 {
        total.wrapping_mul(*self) ^ item
    }

    fn name() -> u8 {
        2
    }
}

#[device]
fn folded<F: Fold>(fold: F, items: &[u32]) -> (u8, u32) {
    (F::name(), fold.over(items))
}

#[device]
fn twice(f: impl Fn(u64) -> u64) -> u64 {
    f(f(1))
}

#[device]
fn half(n: u32) -> Option<u32> {
    if n % 2 == 0 { Some(n / 2) } else { None }
}

#[device]
fn quarter(n: u32) -> Option<u32> {
    half(half(n)?)
}

#[device]
fn best(items: [u32; 3]) -> Option<(usize, u32)> {
    let mut best = None;
    for (index, item) in items.into_iter().enumerate() {
        match best {
            Some((_, known)) if known >= item => {}
            _ if item % 2 == 1 => best = Some((index, item)),
            _ => {}
        }
    }
    best
}

same_as_rust!(structs(a: u32, b: u32) {
    Point::new(a).moved(b);
    Point { y: 3, ..Point::new(a) };
    { let mut p = Point::new(a); (p.bump(), p.bump(), p.x, p) };
    { let mut p = Point::new(a); *p.x_mut() = b; p };
    { let p = Point::new(a); let mut q = p; q.bump(); (p == q, p < q, p == p.clone()) };
    { let Point { x, y: high } = Point::new(a); high + x as u64 };
    { let mut points = [Point::ORIGIN; 3]; points[a as usize % 3].bump(); points };
    { let Pair(x, y) = Pair::<u64>(1, 2); (x << 40) + y + a as u64 };
    { let mut pair = Pair(Point::new(a), Point::ORIGIN); std::mem::swap(&mut pair.0, &mut pair.1); pair };
    { let mut stack = Stack::<4>::new(); stack.push(a); stack.push(b); (stack.len(), stack.pop(), stack.pop(), stack.pop()) };
    { let mut stack = Stack::<4>::new(); stack.push(a); stack.push(b); stack.map(|items| items.len() as u32 ^ items[1]) };
});

same_as_rust!(enums(a: u32, b: u32) {
    Shape::of(a);
    Shape::of(a).width();
    (Shape::of(a) == Shape::of(b), Shape::of(a) < Shape::of(b), Shape::of(a) >= Shape::Square(7));
    matches!(Shape::of(a), Shape::Square(n) if n > b);
    match (Shape::of(a), Shape::of(b)) { (Shape::Square(n), _) | (_, Shape::Square(n)) => n, (Shape::Empty, ..) => 1, _ => 2 };
    match Shape::of(a) { whole @ Shape::Between { to: Point { x: 0..=5, .. }, .. } => whole, _ => Shape::Empty };
    { let mut shape = Shape::Empty; if a > b { shape = Shape::Square(a); } if let Shape::Square(n) = &mut shape { *n /= 2; } shape };
    { let level = [Level::Low, Level::Middle, Level::High][a as usize % 3]; (level, level as i32, level < Level::Low) };
    (Ranked::Last(a) < Ranked::First, Ranked::Second(a) < Ranked::Last(b), Ranked::First < Ranked::Second(b));
    { use Level::*; match if a > b { Low } else { High } { Low => 1, Middle => 2, High => 3 } };
    (Direction::East, Direction::West as u32, Direction::North == Direction::South);
});

same_as_rust!(options(a: u32, b: u32) {
    quarter(a);
    best([a, b, 5]);
    { let Some(n) = half(a) else { panic!("odd") }; n };
    if let Some(x) = half(a) && let Some(y) = half(b) && x > y { x - y } else { 9 };
    { let mut steps = 0; let mut n = a | 1 << 20; while let Some(next) = half(n) { n = next; steps += 1; } steps };
    (half(a).unwrap_or(b), half(a).or(half(b)), half(a).zip(half(b)), half(a) < half(b));
    (half(a).map(|n| n ^ b), half(a).and_then(|n| half(n)), half(a).filter(|n| *n > 0), half(a).map_or(3, |n| n));
    (half(a).is_some_and(|n| n > 0), half(a).is_none_or(|n| n > 0), half(a).unwrap_or_else(|| b / 3));
    half(a).expect("even") + half(b).unwrap();
    { let mut held = half(a); (held.take(), held.replace(b), held.is_none(), held) };
    { let mut held = half(a); if let Some(n) = held.as_mut() { *n ^= 1; } held };
    ((a > b).then(|| a - b), (a > b).then_some(1u8), a.checked_add(b), (a as i32).checked_sub(b as i32));
    { let never: Option<u64> = None; let mut n = 1; if let Some(x) = never { n = x; } n << 40 };
    { let mut slots = [None; 3]; slots[a as usize % 3] = Some(Some(b)); slots };
    { let (mut x, mut y) = (a, b); let chosen = if a > b { Some(&mut x) } else if a < b { Some(&mut y) } else { None }; if let Some(n) = chosen { *n = 0; } (x, y) };
});

same_as_rust!(closures_and_traits(a: u32, b: u32) {
    (folded(Largest, &[a, b, 3]), folded(a, &[b, 5]), 3u32.over(&[a]), <u32 as Fold>::name(), Largest::name());
    (Largest.mapped((a, b), |(x, y)| x ^ y), 3u32.mapped(a > b, |holds| holds as u32));
    twice(|n| (n << 20) + a as u64 % 7);
    { let mut total = 0; Point::new(a).each(|n| total += n); total };
    { let mut n = a; let mut next = || { n = n.wrapping_add(1); n }; (next(), next(), n) };
    { let mut n = a; let mut next = move || { n = n.wrapping_add(1); n }; (next(), next(), n) };
    { let scale = |by: u32| move |n: u32| n.wrapping_mul(by); let (f, g) = (scale(a), scale(b)); f(g(3)) };
    { let sign = |n: u32| { if n == 0 { return 0; } 1 }; sign(a) + sign(b) };
    { let mut stack = Stack::<4>::new(); let mut add = |n| stack.push(n); add(a); let len = stack.len(); stack = Stack::new(); (len, stack.len()) };
    { let pair = Pair(a, b); let first = || pair.0; (first(), pair.1) };
});

same_as_rust!(places(a: u32, b: u32) {
    { let mut items = [(0, a), (0, b)]; items[items[0].0] = (1, 9); items };
    { let mut items = [None, Some(a)]; items[items[0].is_some() as usize] = Some(b); items };
    { let mut items = [Some(a), Some(b)]; (items[items[0].is_none() as usize].take(), items) };
    { let items = [a, b]; items.clone()[0] = 5; items.clone().swap(0, 1); (items, 1).0[1] ^= 1; items };
    { let point = Point::new(a); (point,).0.x = 8; Point { ..point }.y = 7; point };
    { let mut items = [a, b]; let part = &items.clone()[..]; let item = &items.clone()[1]; items = [9, 9]; (part[0], *item, items) };
});

same_as_rust!(guards_and_nesting(a: u32, b: u32) {
    match (a, b) { (n, _) | (_, n) if n > 2 => n, _ => 0 };
    { let mut tries = 0; match (a, b) { (0, _) | (_, 1) if { tries += 1; false } => 9, _ => tries } };
    { let mut seen = 0; match (a, b) { (0 | 0..=2, x) | (x, 1 | 7) if { seen = seen * 3 + x % 3 + 1; false } => 9, _ => seen } };
    { let mut held: Option<Option<u64>> = None; let mut total = 0; for _ in 0..a % 6 { match held { None => held = Some(None), Some(None) => held = Some(Some(5)), Some(Some(n)) => total += n } } (held, total) };
});

same_as_rust!(slices(a: u32, b: u32) {
    { let items = [a, b, 3, 4]; let part = &items[a as usize % 5..]; (part.first().copied(), part.last().copied(), items.last().copied()) };
    { let items = [a, b, 3, 4]; let part = &items[a as usize % 5..]; (part.len(), part.get(1).copied(), part.contains(&3)) };
    { let mut items = [a, b, 3, 4]; for item in &mut items[1..=2] { *item ^= 1; } items[..3].swap(0, 2); items };
    { let items: &[u32] = if a > b { &[1, 2] } else { &[3, 4, 5] }; (items.len(), Largest.over(items)) };
    { let items = [a, b, 3, 4]; let mut rest = &items[..]; let mut last = 0; while !rest.is_empty() { last = rest[0] ^ last / 2; rest = &rest[1..]; } last };
    match [a, b, 3, 4] { [0, .., last] => last, [.., x, _] => x };
    [a, b][b as usize % 4..].len();
});
