//! The one program behind all element-wise operations.
//!
//! An operation states a [`Formula`]: up to three operands, which broadcast, and steps that each replace the first with
//! a function of them. One step on narrow floats runs in a 16-bit DST if it suits that, and there a copy keeps NaN. All else runs in
//! a 32-bit one, and pays for [a probe](crate::nan) for each narrow operand.
//!
//! Operands that are sharded like the result are not moved at all: compute unpacks their shards, and packs to the result's.

pub(crate) mod floats;
mod function;
pub(crate) mod integers;
pub(crate) mod narrow;
mod program;

use tt_kernel::builder::TileOp;
use tt_runtime::{DataFormat, Result};

pub(crate) use self::function::{Function, function};
use self::program::{Feed, Kernels, OPERAND_NAMES, Source};
pub(crate) use self::program::{Load, load_probed};
use crate::error::bad_shape;
use crate::programs::Programs;
use crate::share::{Assignment, Pace, bank_period};
use crate::storage::{Tiles, is_block, is_narrow};
use crate::view::{View, broadcast, in_tiles, matrix_size};
use crate::{Layout, Precision, Tensor};

/// A number that a step takes. It is an argument of the launch.
#[derive(Clone, Copy)]
pub(crate) enum Number {
    Float(f32),
    Integer(i32),
}

impl Number {
    /// What [the functions of integers](integers) call `flip`.
    pub fn flip(format: DataFormat) -> Self {
        Self::Integer(if format == DataFormat::U32 { i32::MIN } else { 0 })
    }
}

#[derive(Clone)]
pub(crate) struct Step {
    pub function: Function,
    pub numbers: Vec<Number>,
}

impl Step {
    /// This step, and if its result is `u16` one that drops the upper bits.
    pub fn wrapped_to(self, format: DataFormat) -> Vec<Self> {
        let low_half = Self { function: function!(short integers::and), numbers: vec![Number::Integer(0xFFFF)] };
        if format == DataFormat::U16 { vec![self, low_half] } else { vec![self] }
    }
}

impl From<Function> for Step {
    fn from(function: Function) -> Self {
        Self { function, numbers: Vec::new() }
    }
}

/// What a slot of DST holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Domain {
    /// Integers are converted.
    Floats,
    Integers,
}

impl Domain {
    pub fn of(format: DataFormat) -> Self {
        if format.is_integer() { Self::Integers } else { Self::Floats }
    }
}

pub(crate) struct Formula<'a> {
    pub name: &'a str,
    pub operands: Vec<(&'a Tensor, Domain)>,
    /// The first takes all operands, and each later one only what the one before has left.
    pub steps: Vec<Step>,
    pub format: DataFormat,
    /// Whether the NaN of a narrow operand must not be taken for infinity.
    pub keeps_nan: bool,
    /// Whether a NaN in the result becomes plus infinity.
    pub raises_nan: bool,
    /// What the matrix unit can do in place of the steps, if NaN and the last bits do not matter.
    pub on_matrix_unit: Option<TileOp>,
}

impl<'a> Formula<'a> {
    /// A formula in the context's precision, whose operands are all in the domain of `format`.
    pub fn new(name: &'a str, operands: &[&'a Tensor], steps: Vec<Step>, format: DataFormat) -> Self {
        let keeps_nan = operands[0].context.precision() == Precision::Full;
        let operands = operands.iter().map(|x| (*x, Domain::of(format))).collect();
        // A narrow result has plus infinity for NaN, which a later maximum cannot miss.
        let raises_nan = keeps_nan && is_narrow(format);
        Self { name, operands, steps, format, keeps_nan, raises_nan, on_matrix_unit: None }
    }

    pub fn run(mut self) -> Result<Tensor> {
        let others = self.operands[1..].iter().map(|(x, _)| Some(*x));
        self.operands[0].0.check_device(self.name, ["second operand", "third operand"].into_iter().zip(others))?;
        let shape = self.shape()?;
        let all_narrow = is_narrow(self.format) && self.operands.iter().all(|(x, _)| is_narrow(x.format()));
        self.on_matrix_unit = self.on_matrix_unit.filter(|_| all_narrow && !self.keeps_nan);
        let suits_narrow_dst = matches!(&self.steps[..], [step] if step.function.suits_narrow_dst || !self.keeps_nan);
        let is_wide = !(all_narrow && suits_narrow_dst) || self.on_matrix_unit.is_some();
        if self.raises_nan && is_wide {
            self.steps.push(function!(short narrow floats::raise_nan).into());
        }
        let mut operands = Vec::new();
        for (x, domain) in &self.operands {
            operands.push(Operand::new(x, *domain, &shape, is_wide, self.keeps_nan)?);
        }
        let first = &operands[0].tensor;
        first.result(&shape, self.format, |y| match y.format() {
            DataFormat::U32 => self.launch(&operands, is_wide, &mut y.share_bits_as(DataFormat::I32)?),
            _ => self.launch(&operands, is_wide, y),
        })
    }

    fn shape(&self) -> Result<Vec<usize>> {
        let shapes = || self.operands.iter().map(|(x, _)| x.shape());
        let Some(shape) = shapes().try_fold(Vec::new(), |all, shape| broadcast(&all, shape)) else {
            let shapes: Vec<_> = shapes().map(|shape| format!("{shape:?}")).collect();
            let message = format!("shapes {} do not broadcast", shapes.join(" and "));
            return bad_shape(message, "counting from the last, each pair of dimensions must be equal or hold a 1");
        };
        Ok(shape)
    }

    fn launch(&self, operands: &[Operand], is_wide: bool, y: &mut Tiles) -> Result<()> {
        static PROGRAMS: Programs<Kernels> = Programs::new();
        let context = &operands[0].tensor.context;
        let sources: Vec<_> = operands.iter().map(|operand| operand.source(y)).collect();
        let number_kinds =
            |step: &Step| step.numbers.iter().map(|number| matches!(number, Number::Integer(_))).collect();
        let kernels = Kernels {
            sources: sources.clone(),
            steps: self.steps.iter().map(|step| (step.function, number_kinds(step))).collect(),
            on_matrix_unit: self.on_matrix_unit,
            is_wide,
            result: Some(y.format()).filter(|format| format.is_integer()),
            result_is_sharded: y.shard_map().is_some(),
        };
        let program = PROGRAMS.get(&kernels, Kernels::build)?;

        let is_light = self.steps.iter().all(|step| step.function.is_short) && self.steps.len() <= 2;
        let spreads = |wanted: fn(bool, bool) -> bool| {
            sources.iter().any(|source| matches!(source.feed, Feed::Spread { down, across } if wanted(down, across)))
        };
        // Tiles that take the same spread tile go to one core. Long math needs every core more than it needs the banks.
        let period = if spreads(|_, across| across) {
            1
        } else if spreads(|down, _| down) {
            y.page_columns()
        } else if is_light {
            bank_period(context, y)
        } else {
            1
        };
        let work = Assignment::of_pages(context, y, period);
        let tile_bytes: u32 = operands.iter().map(|operand| operand.tensor.format().tile_bytes()).sum();
        let mut arguments = program.on(work.cores()).per_core("share", work.per_core(|share| *share));
        if kernels.streams() {
            let mut pace = Pace::steady(context, work.most(), tile_bytes + y.page_bytes());
            // Nothing is computed during a burst, which long math cannot afford.
            if is_light {
                pace = pace.in_turns(context, operands[0].tensor.placement(), y, work.most());
            }
            arguments = arguments.value("pace", pace);
        }
        for ((operand, source), name) in operands.iter().zip(&sources).zip(OPERAND_NAMES) {
            arguments = arguments.input(name, operand.tensor.tiles()?);
            if source.feed != Feed::Shard {
                let tiles = View::repeating(&in_tiles(operand.tensor.shape()), &in_tiles(y.shape()));
                arguments = arguments.value(&program::walk_name(name), tiles.walk()?);
            }
        }
        if self.on_matrix_unit.is_none() {
            let numbers = self.steps.iter().flat_map(|step| &step.numbers);
            for (index, number) in numbers.enumerate() {
                arguments = match *number {
                    Number::Float(number) => arguments.value(&program::number_name(index), number),
                    Number::Integer(number) => arguments.value(&program::number_name(index), number),
                };
            }
        }
        context.run_operation(self.name, arguments.output("y", y).launch())
    }
}

/// An operand as the kernels take it.
struct Operand {
    tensor: Tensor,
    feed: Feed,
    load: Load,
}

impl Operand {
    fn new(x: &Tensor, domain: Domain, shape: &[usize], is_wide: bool, keeps_nan: bool) -> Result<Self> {
        let (own, full) = (matrix_size(x.shape()), matrix_size(shape));
        let feed = match (own[0] != full[0], own[1] != full[1]) {
            (false, false) => Feed::Tiles,
            (true, false) if !is_wide => Feed::FirstRows { are_cut: !is_block(x.format()) },
            (down, across) => Feed::Spread { down, across },
        };
        let mut tensor = x.to_layout(Layout::Tile)?.addressable_if(matches!(feed, Feed::Spread { .. }))?;
        let load = match (tensor.format(), domain) {
            (DataFormat::I32 | DataFormat::U32, Domain::Integers) => {
                tensor.pages = tensor.pages.share_bits_as(DataFormat::I32)?.into();
                Load::Copy
            }
            (DataFormat::U16, Domain::Integers) => Load::Cast(DataFormat::I32),
            (format, _) if format.is_integer() => Load::Cast(DataFormat::F32),
            (DataFormat::F32, _) => Load::Direct,
            _ if is_wide && keeps_nan => Load::Probed,
            _ => Load::Copy,
        };
        Ok(Self { tensor, feed, load })
    }

    fn source(&self, y: &Tiles) -> Source {
        let lies_with_result = self.tensor.shape() == y.shape() && self.tensor.placement() == y.placement();
        let feed = if lies_with_result && y.shard_map().is_some() { Feed::Shard } else { self.feed };
        Source { feed, load: self.load, integers: Some(self.tensor.format()).filter(|format| format.is_integer()) }
    }
}
