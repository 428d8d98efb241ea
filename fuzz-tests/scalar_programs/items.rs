#[device]
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct Point {
    x: u32,
    near: Option<u32>,
}

#[device]
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Shape {
    Empty,
    Square(u32),
    Line { from: Point, steps: [u32; 3] },
}

#[device]
impl Point {
    fn new(x: u32) -> Self {
        Self { x, near: None }
    }

    fn bump(&mut self) -> u32 {
        self.near = Some(self.x);
        self.x = self.x.wrapping_mul(3) ^ 1;
        self.x
    }

    fn x_mut(&mut self) -> &mut u32 {
        &mut self.x
    }

    fn moved(mut self, by: u32) -> Self {
        self.x = self.x.wrapping_add(by);
        self
    }
}

#[device]
trait Weigh {
    fn weight(&self) -> u32;

    fn scaled(&self, by: u32) -> u32 {
        self.weight().wrapping_mul(by)
    }
}

#[device]
impl Weigh for Point {
    fn weight(&self) -> u32 {
        self.x ^ self.near.unwrap_or(5)
    }
}

#[device]
impl Weigh for Shape {
    fn weight(&self) -> u32 {
        match self {
            Self::Empty => 3,
            Self::Square(side) => *side ^ 9,
            Self::Line { from, steps } => from.weight() ^ total(steps),
        }
    }

    fn scaled(&self, by: u32) -> u32 {
        self.weight().wrapping_sub(by)
    }
}

#[device]
fn scaled<T: Weigh>(item: T, by: u32) -> u32 {
    item.scaled(by)
}

#[device]
fn total(items: &[u32]) -> u32 {
    let mut sum: u32 = 1;
    for item in items {
        sum = sum.wrapping_mul(31).wrapping_add(*item);
    }
    sum
}

#[device]
fn half(n: u32) -> Option<u32> {
    if n % 2 == 0 { Some(n / 2) } else { None }
}

#[device]
fn twice(start: u32, mut step: impl FnMut(u32) -> u32) -> u32 {
    let first = step(start);
    step(first)
}
