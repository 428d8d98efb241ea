//! Random operands, of the sizes that models have.

use fastrand::Rng;
use tt_ops::DataFormat::{self, Bf16, Bfp8, F32};
use tt_ops::{Context, Result, Storage, Tensor};

/// The range of a tensor's elements, as powers of two. Below it, the time to start a launch hides all else.
const ELEMENTS: [f64; 2] = [18.0, 22.0];

/// The choices of one trial.
pub struct Draw {
    pub context: Context,
    pub rng: Rng,
    pub operands: Vec<Tensor>,
    /// Whether the operation need read no more of an operand than its result has elements.
    pub picks: bool,
    notes: Vec<String>,
}

impl Draw {
    pub fn new(context: &Context, seed: u64) -> Self {
        Self {
            context: context.clone(),
            rng: Rng::with_seed(seed),
            operands: Vec::new(),
            picks: false,
            notes: Vec::new(),
        }
    }

    pub fn pick<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.rng.usize(..options.len())]
    }

    /// A number from `least` to `most`, with each power of two as likely. Half of the large ones are whole tiles.
    pub fn len(&mut self, least: usize, most: usize) -> usize {
        let len = (least as f64 * (most as f64 / least as f64).powf(self.rng.f64())).round() as usize;
        if len >= 32 && self.rng.bool() { (len / 32 * 32).max(least) } else { len }
    }

    /// A shape of two to four dimensions. The last two have at least 16 elements, so tiles hold more than padding.
    pub fn shape(&mut self) -> Vec<usize> {
        let elements = 2f64.powf(ELEMENTS[0] + (ELEMENTS[1] - ELEMENTS[0]) * self.rng.f64()) as usize;
        let width = self.len(16, 8192);
        let height = self.len(16, elements / width);
        let matrices = elements / width / height;
        let heads = self.len(1, matrices.max(1));
        match self.rng.usize(2..=4) {
            2 => vec![height * matrices, width],
            3 => vec![matrices, height, width],
            _ => vec![(matrices / heads).max(1), heads, height, width],
        }
    }

    pub fn format(&mut self) -> DataFormat {
        self.pick(&[Bf16, Bf16, Bf16, F32, Bfp8])
    }

    /// An operand, which holds zeros.
    pub fn tensor(&mut self, shape: &[usize], storage: impl Into<Storage>) -> Result<Tensor> {
        let storage = storage.into();
        let sides: Vec<_> = shape.iter().map(usize::to_string).collect();
        let layout = if storage == storage.row_major() { " rows" } else { "" };
        self.notes.push(format!("{} {}{layout}", sides.join("x"), storage.format));
        let x = Tensor::zeros(&self.context, shape, storage)?;
        self.operands.push(x.clone());
        Ok(x)
    }

    /// Tiles of floats, in any shape.
    pub fn floats(&mut self) -> Result<Tensor> {
        let (shape, format) = (self.shape(), self.format());
        self.tensor(&shape, format)
    }

    /// Floats in any shape and either layout.
    pub fn any(&mut self) -> Result<Tensor> {
        let (shape, format) = (self.shape(), self.format());
        let is_rows = format != Bfp8 && self.rng.u32(..3) == 0;
        self.tensor(&shape, if is_rows { Storage::new(format).row_major() } else { format.into() })
    }

    pub fn axis(&mut self, x: &Tensor) -> isize {
        let axis = self.rng.usize(..x.shape().len()) as isize;
        self.note("axis", axis)
    }

    /// Adds a choice to the description, and returns it.
    pub fn note<T: std::fmt::Debug>(&mut self, name: &str, value: T) -> T {
        self.notes.push(format!("{name} {value:?}"));
        value
    }

    pub fn description(&self) -> String {
        self.notes.join(", ")
    }
}
