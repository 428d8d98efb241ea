//! Running a tile program on tensors.

use std::sync::Arc;

use tt_kernel::builder::BuiltProgram;
use tt_kernel::{Fidelity, Launch};
use tt_runtime::__private::predict_cycles;
use tt_runtime::{Arch, Code, Cores, Placement, Result};

use super::definition::{Access, Definition};
use super::geometry::{Analysis, Geometry};
use super::planner::{Form, Parts, Problem, Setting};
use super::stages::Arithmetic;
use super::{TilePlan, TileProgram, kernels};
use crate::error::{bad_format, bad_shape, error};
use crate::plan::costs::Costs;
use crate::plan::l1_budget;
use crate::plan::search::search;
use crate::programs::Programs;
use crate::storage::Tiles;
use crate::view::{batch_shape, matrix_size};
use crate::{Context, Layout, Precision, RankedPlan, Tensor};

/// A [`TileProgram`] with its inputs and options.
#[derive(Clone)]
#[must_use = "it does nothing until it is run"]
pub struct TileLaunch<'a> {
    program: &'a TileProgram,
    context: &'a Context,
    inputs: Vec<&'a Tensor>,
    placement: Placement,
    fidelity: Fidelity,
    plan: Option<TilePlan>,
    effort: u32,
}

/// All that the best plan depends on, in one context.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct PlanKey(Arc<Definition>, Arithmetic, Vec<Placement>, Fidelity, u64, u32);

/// The tensors of a launch. The results are not written yet.
struct Tensors {
    inputs: Vec<Tensor>,
    results: Vec<Tiles>,
}

impl<'a> TileLaunch<'a> {
    pub(super) fn new(program: &'a TileProgram, context: &'a Context, inputs: &[&'a Tensor]) -> Self {
        let inputs = inputs.to_vec();
        Self {
            program,
            context,
            inputs,
            placement: Placement::Dram,
            fidelity: Fidelity::default(),
            plan: None,
            effort: 100,
        }
    }

    /// Sets where the results go. The default is DRAM.
    pub fn placement(self, placement: impl Into<Placement>) -> Self {
        Self { placement: placement.into(), ..self }
    }

    /// Sets the fidelity of the products. The default is `HiFi4`.
    pub fn fidelity(self, fidelity: Fidelity) -> Self {
        Self { fidelity, ..self }
    }

    /// Sets how much the planner may simulate, in percent of the default. With 0 the estimate decides.
    pub fn effort(self, percent: u32) -> Self {
        Self { effort: percent, ..self }
    }

    /// Fixes the plan.
    pub fn plan(self, plan: TilePlan) -> Self {
        Self { plan: Some(plan), ..self }
    }

    /// The results, in the order of the stores.
    ///
    /// # Errors
    ///
    /// If the inputs do not have the program's shapes and formats, or no plan fits L1. A program with a product also
    /// fails as [`Matmul::run`](crate::Matmul::run) does.
    pub fn run(&self) -> Result<Vec<Tensor>> {
        let mut tensors = self.tensors()?;
        let plan = self.plan.clone().map_or_else(|| self.best_plan(&mut tensors), Ok)?;
        self.launch(&self.problem(&tensors, Parts::Only(plan.parts))?, &plan, &mut tensors, true, |name, launch| {
            self.context.run_operation(name, launch)
        })?;
        Ok(tensors.results.into_iter().map(|tiles| Tensor::from_tiles(self.context, tiles)).collect())
    }

    /// The plan that [`run`](Self::run) takes. The context remembers it.
    pub fn chosen_plan(&self) -> Result<TilePlan> {
        self.plan.clone().map_or_else(|| self.best_plan(&mut self.tensors()?), Ok)
    }

    /// The plans that were considered: those that were simulated, fastest first, and then the rest by their estimates.
    pub fn ranking(&self) -> Result<Vec<RankedPlan<TilePlan>>> {
        self.rank(&mut self.tensors()?)
    }

    /// What a run without a planner would do: each core reads all that it needs, a tile at a time, and keeps nothing.
    pub fn unplanned(&self) -> Result<TilePlan> {
        Ok(self.problem(&self.tensors()?, Parts::Only(1))?.unplanned())
    }

    /// The cycles that a run under `plan` takes, with the gap between the launches of a plan in parts.
    pub fn predict(&self, plan: &TilePlan) -> Result<u64> {
        let mut tensors = self.tensors()?;
        self.simulate(&self.problem(&tensors, Parts::Only(plan.parts))?, plan, &mut tensors)
    }

    /// The plans of a search that takes about a hundred times as long, fastest first. It measures the planner.
    #[doc(hidden)]
    pub fn search_widely(&self) -> Result<Vec<RankedPlan<TilePlan>>> {
        let mut tensors = self.tensors()?;
        let problem = self.problem(&tensors, Parts::All)?;
        problem.search_widely(|plan| self.simulate(&problem, plan, &mut tensors))
    }

    fn tensors(&self) -> Result<Tensors> {
        let Definition { name, loads, stores, .. } = &*self.program.0;
        if self.inputs.len() != loads.len() {
            let message = format!("`{name}` has {} inputs, and is given {}", loads.len(), self.inputs.len());
            return Err(error(Code::Launch, message, "give a tensor for each `load`, in order"));
        }
        let input = |(access, tensor): (&Access, &&Tensor)| {
            let (wanted, shape) = (&access.map.shape, tensor.shape());
            let long_sides = |shape| batch_shape(shape).iter().filter(|&&side| side != 1);
            if matrix_size(wanted) != matrix_size(shape) || !long_sides(wanted).eq(long_sides(shape)) {
                let message = format!("`{}` of `{name}` is given a tensor of shape {shape:?}", access.name);
                return bad_shape(message, format!("give it shape {wanted:?}"));
            }
            if tensor.format() != access.format {
                let message =
                    format!("`{}` of `{name}` is {}, and is given {}", access.name, access.format, tensor.format());
                return bad_format(message, "convert with `to_format` first");
            }
            tensor.to_layout(Layout::Tile)
        };
        Ok(Tensors {
            inputs: loads.iter().zip(&self.inputs).map(input).collect::<Result<_>>()?,
            results: self.allocate(stores, self.placement)?,
        })
    }

    fn allocate(&self, stores: &[(Access, usize)], placement: Placement) -> Result<Vec<Tiles>> {
        stores
            .iter()
            .map(|(access, _)| self.context.device().alloc_as(access.format, &access.map.shape, placement))
            .collect()
    }

    fn arithmetic(&self) -> Arithmetic {
        Arithmetic {
            is_stepwise: self.context.long_sums_are_faulty(),
            keeps_nan: self.context.precision() == Precision::Full,
        }
    }

    fn problem(&self, tensors: &Tensors, parts: Parts) -> Result<Problem> {
        let chip = self.context.device().chip();
        let setting = Setting {
            cores: chip.grid(),
            costs: Costs::new(chip.arch(), chip.dram_banks(), self.fidelity),
            budget: l1_budget(self.context.free_l1()),
            max_buffers: if chip.arch() == Arch::Wormhole { 32 } else { 64 },
            loads_in_dram: tensors.inputs.iter().map(|input| input.placement().is_in_dram()).collect(),
            stores_in_dram: self.placement.is_in_dram(),
            effort: self.effort,
        };
        Ok(Problem::new(Analysis::new((*self.program.0).clone(), self.arithmetic()), setting, parts))
    }

    fn best_plan(&self, tensors: &mut Tensors) -> Result<TilePlan> {
        let placements = tensors.inputs.iter().map(Tensor::placement).chain([self.placement]).collect();
        let budget = l1_budget(self.context.free_l1());
        let key =
            PlanKey(Arc::clone(&self.program.0), self.arithmetic(), placements, self.fidelity, budget, self.effort);
        if let Some(plan) = self.context.tile_plans().get(&key) {
            return Ok(plan);
        }
        let plan = self.rank(tensors)?.swap_remove(0).plan;
        self.context.tile_plans().insert(key, plan.clone());
        Ok(plan)
    }

    fn rank(&self, tensors: &mut Tensors) -> Result<Vec<RankedPlan<TilePlan>>> {
        let problem = self.problem(tensors, Parts::WorthTrying)?;
        let ranking = search(&problem, |plan| self.simulate(&problem, plan, tensors))?;
        if ranking.is_empty() {
            let message = format!(
                "no plan of `{}` fits the {} bytes of L1 that are free",
                self.program.0.name, problem.setting.budget
            );
            return Err(error(
                Code::L1Budget,
                message,
                "make a long whole axis sequential, or move tensors from L1 to DRAM",
            ));
        }
        Ok(ranking)
    }

    fn simulate(&self, problem: &Problem, plan: &TilePlan, tensors: &mut Tensors) -> Result<u64> {
        let mut cycles = if plan.parts > 1 { problem.setting.costs.launch } else { 0 };
        self.launch(problem, plan, tensors, false, |_, launch| {
            cycles += predict_cycles(self.context.device(), &launch.step_limit(u64::MAX))?;
            Ok(())
        })?;
        Ok(cycles)
    }

    /// Hands `run` the launches of a plan. Unless they are `checked`, they are good only for their time.
    fn launch(
        &self,
        problem: &Problem,
        plan: &TilePlan,
        tensors: &mut Tensors,
        checked: bool,
        mut run: impl FnMut(&str, Launch<'_>) -> Result<()>,
    ) -> Result<()> {
        let Some(Form { analysis, merge, budget, stores_in_dram, .. }) =
            problem.form(plan).filter(|_| problem.allows(plan))
        else {
            let message = format!("`{}` cannot run as `{plan}`", self.program.0.name);
            return Err(error(
                Code::Launch,
                message,
                "take a plan from the `ranking` of this launch, with as much L1 free",
            ));
        };
        let mut run_one = |analysis: &Analysis, plan: &TilePlan, inputs: &[Tensor], results: &mut [Tiles]| {
            let program = build(&Geometry::new(analysis, plan, *budget), checked)?;
            let cores: Vec<_> = Cores::grid(plan.width, plan.height()).iter().take(plan.cores() as usize).collect();
            let definition = &analysis.definition;
            let mut arguments = program.on(cores);
            for (load, _) in analysis.loads() {
                arguments = arguments.input(&definition.loads[load].name, inputs[load].tiles()?);
            }
            for ((access, _), tiles) in definition.stores.iter().zip(results) {
                arguments = arguments.output(&access.name, tiles);
            }
            let launch = arguments.launch();
            // The probe needs every phase.
            let launch = if analysis.stages.has_product {
                launch.fidelity(self.fidelity).refuse_non_finite(true)
            } else {
                launch
            };
            run(&definition.name, launch)
        };
        let Some((merging, merge_plan, _)) = merge else {
            return run_one(analysis, plan, &tensors.inputs, &mut tensors.results);
        };
        let mut partials =
            self.allocate(&analysis.definition.stores, if *stores_in_dram { Placement::Dram } else { Placement::L1 })?;
        run_one(analysis, plan, &tensors.inputs, &mut partials)?;
        let partials = partials.into_iter().map(|tiles| Tensor::from_tiles(self.context, tiles));
        let inputs: Vec<_> = tensors.inputs.iter().cloned().chain(partials).collect();
        run_one(merging, merge_plan, &inputs, &mut tensors.results)
    }
}

fn build(geometry: &Geometry<'_>, checked: bool) -> Result<BuiltProgram> {
    static PROGRAMS: Programs<(Definition, Arithmetic, TilePlan, u64)> = Programs::new();
    if !checked {
        return Ok(kernels::record(geometry).build_for_timing()?);
    }
    let analysis = geometry.analysis;
    let key = (analysis.definition.clone(), analysis.stages.arithmetic, geometry.plan.clone(), geometry.bytes());
    PROGRAMS.get(&key, |_| Ok(kernels::record(geometry).build()?))
}
