//! Kernels, helpers and types that the tests use from another crate.

use tt_kernel::prelude::*;

/// A type that the programs which share `feed` do not import.
#[device]
pub struct Order {
    /// Whether the last page comes first.
    pub reversed: bool,
}

/// The part of `items` that is the share of `worker`.
#[device]
pub fn share(items: u32, worker: u32, workers: u32) -> Span {
    Span::new(items * worker / workers, items * (worker + 1) / workers)
}

/// Reads the first pages of a tensor.
#[reader]
#[requires(count <= x.pages())]
pub fn feed<P: Page>(noc: Noc0, x: Input<P>, count: u32, order: Order, mut a: Producer<P>) {
    for page in 0..count {
        let mut tile = a.reserve(1);
        noc.read(x.page(order.page(page, count)), &mut tile[0]);
        noc.read_barrier();
        tile.push();
    }
}

/// Its name is also that of a macro of the standard library.
#[writer]
pub fn write<P: Page>(noc: Noc1, y: Output<P>, count: u32, mut c: Consumer<P>) {
    for page in 0..count {
        let tile = c.wait(1);
        noc.write(&tile[0], y.page(page));
        noc.write_barrier();
        tile.pop();
    }
}

#[device]
impl Order {
    /// The page to read at `step`, of `count`.
    pub fn page(&self, step: u32, count: u32) -> u32 {
        if self.reversed { count - 1 - step } else { step }
    }
}

/// Something that a kernel can print.
#[device]
pub trait Number {
    /// Its value.
    fn number(&self) -> u32;
}

#[device]
impl Number for Order {
    fn number(&self) -> u32 {
        self.page(0, 10)
    }
}

/// Prints a value of a type that the host chooses.
#[reader(when = core.x == 0)]
pub fn show<N: Number + Data>(value: N) {
    dprint!("{}", value.number());
}

type Tiles = Bf16;

/// What a kernel needs to write pages. Its fields name types that the programs which take it do not import.
#[device]
pub struct Drain {
    /// Where the pages go.
    pub y: Output<Tiles>,
    /// Where they come from.
    pub a: Consumer<Tiles>,
    /// How many there are.
    pub count: u32,
}

#[device]
impl Drain {
    /// Writes them all.
    pub fn run(&mut self, noc: Noc1) {
        for page in 0..self.count {
            let tile = self.a.wait(1);
            noc.write(&tile[0], self.y.page(page));
            noc.write_barrier();
            tile.pop();
        }
    }
}

/// The two numbers in order.
#[vector]
pub fn ordered(a: f32, b: f32) -> (f32, f32) {
    (a.min(b), a.max(b))
}
