//! One export for ranges of shapes and scalars.
//!
//! # The algorithm
//!
//! 1. `stated` and `formula` make a [`Host`]: all that depends on the caller's choices, as expressions.
//! 2. `sweep` picks choices that meet its conditions. The launch for each is verified.
//! 3. `import` hides the dynamic values from the passes, and they go out as common run-time arguments.
//!
//! # Invariants
//!
//! - Every verified launch translates to the same files. That is checked, so no value is frozen unnoticed.
//! - A kernel gets the same number of arguments at each call, and all of the dynamic ones anew.

mod formula;
pub(crate) mod host;
mod import;
mod instance;
mod runs;
pub(crate) mod shards;
mod size;
mod stated;
mod sweep;

use std::ops::RangeInclusive;

use tt_kernel::__private::{Group, plan};
use tt_kernel::Launch;
use tt_kernel_check::Coverage;
use tt_kernel_ir::ir::{Access, Expr};
use tt_kernel_ir::scalar::Word;
use tt_runtime::__private::{ComputeSync, Placed, run_on_model};
use tt_runtime::{Device, Error, Result};

use self::host::{Host, value_at};
use self::instance::Instance;
pub use self::size::Size;
use self::stated::{Stated, expr_of, refuse, tensor_of};
use self::sweep::{Point, Sweep};
use crate::assumptions::Assumptions;
use crate::program::{self, MetalProgram};
use crate::python::{self, Dynamic, Module, RecordedRun, Script};
use crate::{Export, ExportOptions, Translation, cpp};

/// How many launches are verified, unless the user says.
const USUAL_LAUNCHES: usize = 100;
/// The inputs of a recorded run have integers below this, unless the user says.
const USUAL_INTEGERS: u32 = 100;

/// An export whose Python function takes ranges of shapes and scalars. [`Export::dynamic`] starts one.
///
/// The launch that it starts from gives all that is not stated here: the cores, the formats and the other arguments.
///
/// ```
/// use tt_export::{Export, Size};
/// use tt_runtime::{Bf16, Board, Device};
///
/// #[tt_kernel::program(buffers(page = 1))]
/// mod copy {
///     use tt_kernel::prelude::*;
///
///     #[reader]
///     fn read(noc: Noc0, x: Input<Bf16>, y: Output<Bf16>, work: Span, mut page: Scratch<Bf16>) {
///         for tile in work {
///             noc.read(x.page(tile), &mut page[0]);
///             noc.read_barrier();
///             noc.write(&page[0], y.page(tile));
///             noc.write_barrier();
///         }
///     }
/// }
///
/// let device = Device::open(Board::N150)?;
/// let (x, mut y) = (device.alloc::<Bf16>([32, 64])?, device.alloc::<Bf16>([32, 64])?);
/// let launch = copy::Args { x: &x, y: &mut y, work: tt_kernel::split(x.pages()) }.on(device.grid());
///
/// let rows = Size::new("rows", 1..=80);
/// let shape = [rows.clone(), 64.into()];
/// let export = Export::dynamic(&device, launch).shape("x", &shape).shape("y", &shape).split("work", rows.div_ceil(32) * 2);
/// assert!(export.export()?.text("copy_op.py").is_some_and(|text| text.contains("all 80 launches")));
/// # Ok::<(), tt_runtime::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use = "nothing is exported until `export` is called"]
pub struct DynamicExport<'a> {
    options: ExportOptions,
    device: Device,
    launch: Launch<'a>,
    stated: Vec<(String, Stated)>,
    launches: usize,
    runs: usize,
    integers: Vec<(String, Size)>,
}

/// What the verified launches have in common.
#[derive(Default)]
struct Verified {
    sync: ComputeSync,
    assumptions: Assumptions,
    /// For each, the elements of its tensors.
    elements: Vec<u64>,
}

impl<'a> DynamicExport<'a> {
    pub(crate) fn new(options: ExportOptions, device: &Device, launch: &Launch<'a>) -> Self {
        Self {
            options,
            device: device.clone(),
            launch: launch.clone(),
            stated: Vec::new(),
            launches: USUAL_LAUNCHES,
            runs: 0,
            integers: Vec::new(),
        }
    }

    fn state(mut self, name: &str, what: Stated) -> Self {
        self.stated.push((name.into(), what));
        self
    }

    /// The shape of a tensor. A sharded one is then cut evenly for each shape, and kernels must take it as a `Shard`.
    pub fn shape(self, tensor: &str, sides: impl IntoIterator<Item: Into<Size>>) -> Self {
        self.state(tensor, Stated::Shape(sides.into_iter().map(Into::into).collect()))
    }

    /// The value of an integer argument, or of a field such as `plan.steps`.
    pub fn value(self, argument: &str, value: impl Into<Size>) -> Self {
        self.state(argument, Stated::Value(value.into()))
    }

    /// Makes a number or a flag, which may be a field, a keyword argument of the function.
    pub fn range<T: Into<f64>>(self, argument: &str, range: RangeInclusive<T>) -> Self {
        let (least, greatest) = range.into_inner();
        self.state(argument, Stated::Range(least.into()..=greatest.into()))
    }

    /// A span that shares `items` among the cores, as [`tt_kernel::split`] does.
    pub fn split(self, span: &str, items: impl Into<Size>) -> Self {
        self.state(span, Stated::Split(items.into()))
    }

    /// How many launches to verify at most. The default is 100, the least 4 and the most 65,536.
    pub fn launches(self, launches: usize) -> Self {
        Self { launches: launches.clamp(4, sweep::MOST_SEARCHED as usize), ..self }
    }

    /// Also runs this many of the smaller launches on the model, with seeded inputs, and adds them and a `run.py`.
    pub fn with_runs(self, runs: usize) -> Self {
        Self { runs, ..self }
    }

    /// What the integers of an input stay below in those runs. The default is 100.
    pub fn integers_below(mut self, tensor: &str, limit: impl Into<Size>) -> Self {
        self.integers.push((tensor.into(), limit.into()));
        self
    }

    /// Verifies the launches, and translates the program.
    pub fn export(&self) -> Result<Export> {
        let given = program::place(&self.device, &self.launch)?;
        let [Ok(group)] = &plan(&self.launch).groups[..] else {
            return refuse(
                "a launch that joins several cannot be dynamic".into(),
                "put its kernels in one `#[program]`",
            );
        };
        let mut host = stated::resolve(group, &self.stated)?;
        let limits = self.integer_limits(group, &mut host)?;
        formula::add_formulas(&mut host, group, &given)?;
        let sweep = sweep::sweep(&host, self.launches);
        let Some(first) = sweep.points.first() else {
            let texts: Vec<_> = host.conditions.iter().map(|condition| format!("`{}`", condition.text)).collect();
            let message = format!("no values in the ranges were found that meet {}", texts.join(" and "));
            return refuse(message, "state every shape and argument that changes with them");
        };
        let Verified { sync, assumptions, elements } = self.verify(group, &host, &sweep)?;
        let dynamic = Dynamic { host: &host, evidence: evidence(group, &sweep) };
        let translation =
            self.at(group, &host, first, |placed, _| self.translate(placed, &dynamic, first, sync, &assumptions))?;
        let mut export = Export::of_files(translation.files(), assumptions);
        if self.runs > 0 {
            let mut script = Script::new(&translation.program, &translation.sources, &translation.module);
            for (number, point) in smaller(&sweep.points, &elements, self.runs).into_iter().enumerate() {
                self.record(group, &host, point, &limits, (number, &mut script, &mut export))?;
            }
            export.add_script(&script);
        }
        Ok(export)
    }

    fn integer_limits(&self, group: &Group<'_>, host: &mut Host) -> Result<Vec<(&str, Expr)>> {
        let limit = |(name, limit): &'_ (String, Size)| match tensor_of(group, name) {
            Some(_) => expr_of(host, limit),
            None => refuse(format!("the launch gives `{name}` no tensor"), "name an input in `integers_below`"),
        };
        let limits = self.integers.iter().map(limit).collect::<Result<Vec<_>>>()?;
        Ok(self.integers.iter().map(|(name, _)| name.as_str()).zip(limits).collect())
    }

    /// Does some work on the launch for `point`. An error says which launch that is.
    fn at<T>(
        &self,
        group: &Group<'_>,
        host: &Host,
        point: &[Word],
        work: impl FnOnce(&Placed<'_>, (&Instance, &Launch<'_>)) -> Result<T>,
    ) -> Result<T> {
        let outcome = Instance::new(&self.device, group, host, point).and_then(|instance| {
            let launch = instance.launch(&self.launch, host, point);
            work(&program::place(&instance.device, &launch)?, (&instance, &launch))
        });
        let note = format!("this is the launch for `{}`, which the ranges allow", host.show(point));
        outcome.map_err(|error| Error::from(error.diagnostics()[0].clone().note(note)))
    }

    fn translate(
        &self,
        placed: &Placed<'_>,
        dynamic: &Dynamic<'_>,
        point: &[Word],
        sync: ComputeSync,
        assumptions: &Assumptions,
    ) -> Result<Translation> {
        let mut program = MetalProgram::import(placed, sync)?;
        import::mark(&mut program, placed, dynamic.host, point);
        program.rewrite(placed, self.options)?;
        let sources = cpp::print(&program);
        let module = Module::dynamic(&program, &sources, assumptions, dynamic)?;
        Ok(Translation { program, sources, module })
    }

    fn verify(&self, group: &Group<'_>, host: &Host, sweep: &Sweep) -> Result<Verified> {
        let dynamic = Dynamic { host, evidence: Vec::new() };
        let mut verified = Verified::default();
        let mut first_texts = None;
        for point in &sweep.points {
            self.at(group, host, point, |placed, _| {
                let (assumptions, sync) = self.options.verify(placed)?;
                verified.assumptions.add(assumptions);
                if sync == ComputeSync::Both || verified.sync == ComputeSync::Free {
                    verified.sync = sync;
                }
                let elements = placed.tensors.iter().map(|tensor| tensor.raw.shape().iter().product::<usize>() as u64);
                verified.elements.push(elements.sum());
                let Translation { sources, module, .. } =
                    self.translate(placed, &dynamic, point, ComputeSync::Both, &Assumptions::default())?;
                let texts: Vec<_> = sources.into_iter().map(|source| source.text).chain([module.text]).collect();
                if *first_texts.get_or_insert_with(|| texts.clone()) == texts {
                    return Ok(());
                }
                let message = format!("the buffers lie otherwise in L1 than for `{}`", host.show(&sweep.points[0]));
                refuse(message, "narrow the ranges, so that each buffer is always there and all fit on every core")
            })?;
        }
        Ok(verified)
    }

    fn record(
        &self,
        group: &Group<'_>,
        host: &Host,
        point: &[Word],
        limits: &[(&str, Expr)],
        (number, script, export): (usize, &mut Script<'_>, &mut Export),
    ) -> Result<()> {
        let folder = format!("data/{number}");
        let mut random = fastrand::Rng::with_seed(number as u64);
        self.at(group, host, point, |placed, (instance, launch)| {
            for tensor in placed.tensors.iter().filter(|tensor| tensor.access != Access::Output) {
                let limit = limits.iter().find(|(name, _)| *name == tensor.name);
                let limit = limit.and_then(|(_, limit)| value_at(limit, point)?.try_into().ok());
                runs::fill(tensor.raw, limit.unwrap_or(USUAL_INTEGERS), &mut random);
            }
            export.record(placed, script, Access::Output, |name| python::input_path(&folder, name))?;
            run_on_model(&instance.device, launch)?;
            export.record(placed, script, Access::Input, |name| python::expected_path(&folder, name))
        })?;
        let choices = host.choices.iter().zip(point).map(|(choice, word)| (choice.ty, *word)).skip(1).collect();
        script.runs.push(RecordedRun { folder, choices });
        Ok(())
    }
}

/// `count` points from the smaller half, evenly. The simulator is slow.
fn smaller<'p>(points: &'p [Point], sizes: &[u64], count: usize) -> Vec<&'p Point> {
    let mut sorted: Vec<_> = points.iter().zip(sizes).collect();
    sorted.sort_by_key(|(_, size)| **size);
    let count = count.min(sorted.len());
    let among = (sorted.len() / 2).max(count);
    (0..count).map(|index| sorted[index * among / count].0).collect()
}

/// What the module says of how it was checked.
fn evidence(group: &Group<'_>, sweep: &Sweep) -> Vec<String> {
    let checked = tt_kernel_check::check(&group.program).map(|passed| passed.checked.buffers);
    let count = sweep.points.len();
    let mut lines = Vec::new();
    if matches!(checked, Ok(Coverage::Proved)) {
        lines.push("Proved for all values: the counts of its buffers match, and they cannot deadlock.".into());
    }
    if sweep.is_complete {
        lines.push(format!("Verified for every value: all {count} launches that the function can make are safe."));
    } else {
        lines.push(format!(
            "Verified for {count} launches only: the edges of the ranges, and a seeded sweep between them."
        ));
        lines.push("That is no proof. Other values may have a race, a page out of range or another mistake.".into());
    }
    lines
}
