//! Seeded random graphs.

use fastrand::Rng;
use tt_compile::{Binary, Board, Element, Graph, Id, Reduction, Result, Stretch, Type, Unary};

use crate::harness::{check, random_array};

const MAX_ELEMENTS: usize = 40_000;

struct Generator {
    rng: Rng,
    graph: Graph,
    element: Element,
    values: Vec<Id>,
    has_product: bool,
}

impl Generator {
    fn pick<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.rng.usize(..options.len())]
    }

    /// Often whole tiles, so that movement can become an index map.
    fn side(&mut self) -> usize {
        let ragged = self.rng.usize(2..70);
        self.pick(&[1, 32, 32, 64, 64, 128, ragged, ragged])
    }

    fn leaf(&mut self, element: Element, shape: &[usize]) -> Result<Id> {
        let ty = Type::new(element, shape);
        if self.rng.u32(..4) == 0 {
            return self.graph.constant(random_array(&mut self.rng, &ty));
        }
        self.graph.input(&format!("x{}", self.graph.inputs().count()), ty)
    }

    /// A shape that broadcasts to that of `x`.
    fn shrunk(&mut self, x: Id) -> Vec<usize> {
        let shape = self.graph.shape(x).to_vec();
        let dropped = if self.rng.bool() { self.rng.usize(..=shape.len()) } else { 0 };
        shape[dropped..].iter().map(|&side| if self.rng.u32(..3) == 0 { 1 } else { side }).collect()
    }

    /// An earlier value or a new leaf, which broadcasts to `x`.
    fn partner(&mut self, x: Id) -> Result<Id> {
        let full = self.graph.shape(x);
        let fits = |own: &[usize]| {
            own.len() <= full.len() && own.iter().rev().zip(full.iter().rev()).all(|(a, b)| a == b || *a == 1)
        };
        let earlier: Vec<_> = self.values.iter().copied().filter(|&value| fits(self.graph.shape(value))).collect();
        if self.rng.bool() {
            return Ok(self.pick(&earlier));
        }
        let shape = self.shrunk(x);
        self.leaf(self.element, &shape)
    }

    fn elementwise(&mut self, x: Id) -> Result<Id> {
        match self.rng.u32(..8) {
            0 | 1 => {
                let function = self.pick(&[
                    Unary::Tanh,
                    Unary::Sigmoid,
                    Unary::Neg,
                    Unary::Relu,
                    Unary::Gelu,
                    Unary::Sin,
                    Unary::Abs,
                ]);
                self.graph.unary(function, x)
            }
            2 => {
                let function = self.pick(&[Binary::Add, Binary::Mul, Binary::Div, Binary::Sub]);
                self.graph.with_number(function, x, 1.5)
            }
            // Only exact values are compared, since a rounding could turn the outcome.
            3 => {
                let [first, second] = [(); 2].map(|()| self.shrunk(x));
                let (a, b) = (self.leaf(Element::I64, &first)?, self.leaf(Element::I64, &second)?);
                let sum = self.graph.binary(Binary::Sub, a, b)?;
                let condition = self.graph.with_number(Binary::Gt, sum, 1.0)?;
                let otherwise = self.partner(x)?;
                self.graph.select(condition, x, otherwise)
            }
            _ => {
                let (function, other) =
                    (self.pick(&[Binary::Add, Binary::Sub, Binary::Mul, Binary::Max]), self.partner(x)?);
                if self.rng.bool() {
                    self.graph.binary(function, x, other)
                } else {
                    self.graph.binary(function, other, x)
                }
            }
        }
    }

    fn movement(&mut self, x: Id) -> Result<Id> {
        let mut shape = self.graph.shape(x).to_vec();
        let axis = self.rng.usize(..shape.len());
        let len = shape[axis];
        match self.rng.u32(..7) {
            0 | 1 => {
                let other = self.rng.usize(..shape.len());
                self.graph.transpose(x, axis, other)
            }
            2 if len.is_multiple_of(2) && shape.len() < 5 => {
                shape.splice(axis..=axis, if self.rng.u32(..4) == 0 { [len / 2, 2] } else { [2, len / 2] });
                self.graph.reshape(x, &shape)
            }
            2 | 3 if axis > 0 => {
                shape[axis - 1] *= len;
                shape.remove(axis);
                self.graph.reshape(x, &shape)
            }
            4 => {
                let start = self.rng.usize(..len) / self.pick(&[1, 32, 32]) * self.pick(&[1, 32, 32]) % len;
                let step = self.pick(&[1, 1, 1, 2]);
                let most = (len - start).div_ceil(step);
                let count = self.pick(&[most, most.min(32), 1]);
                self.graph.slice_axis(x, axis, Stretch { start, step: step.cast_signed(), count })
            }
            5 => self.graph.flip(x, axis),
            _ if self.rng.bool() => self.graph.repeat_interleave(x, axis, 2),
            _ => {
                shape[axis] = if len == 1 { self.side() } else { len };
                self.graph.broadcast(x, &shape)
            }
        }
    }

    fn sum(&mut self, x: Id) -> Result<Id> {
        let shape = self.graph.shape(x).to_vec();
        let (axis, width) = (self.rng.usize(..shape.len()), shape[shape.len() - 1]);
        match self.rng.u32(..7) {
            0..=2 => {
                let reduction = self.pick(&[Reduction::Mean, Reduction::Max, Reduction::Min]);
                let axes = [axis, self.pick(&[axis, axis, 0])];
                self.graph.reduce(reduction, x, &axes)
            }
            3 => self.graph.softmax(x, axis),
            _ => {
                self.has_product = true;
                let (columns, is_transposed) = (self.side(), self.rng.bool());
                let weight =
                    self.leaf(self.element, &if is_transposed { [columns, width] } else { [width, columns] })?;
                let weight = if is_transposed { self.graph.transpose(weight, 0, 1)? } else { weight };
                let product = self.graph.matmul(x, weight)?;
                self.graph.with_number(Binary::Mul, product, (width as f64).sqrt().recip())
            }
        }
    }

    fn grow(&mut self, nodes: usize) -> Result<()> {
        let shape = [self.rng.usize(1..4), self.side(), self.side()];
        let first = self.graph.input("first", Type::new(self.element, &shape[self.rng.usize(..2)..]))?;
        self.values.push(first);
        for _ in 0..nodes {
            let x = self.values[self.values.len() - 1 - self.rng.usize(..self.values.len().min(6)) / 3];
            let value = match self.rng.u32(..10) {
                0..=4 => self.elementwise(x)?,
                5..=7 => self.movement(x)?,
                _ => self.sum(x)?,
            };
            if self.graph.ty(value).count() <= MAX_ELEMENTS && !self.graph.shape(value).is_empty() {
                self.values.push(value);
            }
        }
        let other = self.pick(&self.values.clone());
        self.graph.output("last", self.values[self.values.len() - 1]);
        self.graph.output("other", other);
        Ok(())
    }
}

/// `TT_COMPILE_SEEDS=100..2000` runs others.
#[test]
fn fused_graphs_agree_with_unfused_ones_and_with_f64() {
    let seeds = std::env::var("TT_COMPILE_SEEDS").unwrap_or("0..12".into());
    let (first, end) = seeds.split_once("..").unwrap();
    for seed in first.parse().unwrap()..end.parse::<u64>().unwrap() {
        println!("seed {seed}");
        let element = if seed % 4 == 3 { Element::Bf16 } else { Element::F32 };
        let mut generator = Generator {
            rng: Rng::with_seed(seed),
            graph: Graph::new(),
            element,
            values: Vec::new(),
            has_product: false,
        };
        generator.grow(14).unwrap();
        let tolerance = match (element, generator.has_product) {
            (Element::Bf16, _) => 4e-2,
            (_, true) => 8e-3,
            (_, false) => 1e-5,
        };
        check(&generator.graph, [Board::N150, Board::P150][seed as usize / 4 % 2], &mut generator.rng, tolerance);
    }
}
