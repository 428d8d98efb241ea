//! The three kernels of a tile program under a plan. Shapes and plan are constants in them, so they take only tensors.

mod compute;
mod count;
mod helpers;
mod loads;
mod place;

use tt_kernel::builder::{Body, ProgramBuilder, Value};
use tt_kernel::prelude::*;

use self::helpers::{push_mask, push_positions, shift_rows};
use self::loads::Loader;
use self::place::Place;
use super::definition::Phase;
use super::geometry::{Analysis, Constant, Geometry, SHIFTED_TILES};
use super::stages::{Source, Work};
use crate::nan::push_probe;

const CONSTANTS: &str = "constants";
const TO_SHIFT: &str = "to_shift";
const SHIFTED: &str = "shifted";

fn buffer_name(analysis: &Analysis, buffer: usize) -> String {
    let definition = &analysis.definition;
    match analysis.stages.buffers[buffer].source {
        Source::Load(load) => format!("{}_tiles", definition.loads[load].name),
        Source::Store(store) => format!("{}_tiles", definition.stores[store].0.name),
        Source::Carry(carry) => format!("carry_{carry}"),
        Source::Stage => format!("stage_{buffer}"),
    }
}

/// The program, still to be built.
pub(super) fn record(geometry: &Geometry<'_>) -> ProgramBuilder {
    let (analysis, plan) = (geometry.analysis, geometry.plan);
    let program = ProgramBuilder::new(&analysis.definition.name);
    for buffer in 0..analysis.stages.buffers.len() {
        program.buffer(&buffer_name(analysis, buffer), geometry.depth(buffer));
    }
    if !analysis.constants.is_empty() {
        program.buffer(CONSTANTS, analysis.constants.len() as u32);
    }
    if analysis.has_finish {
        program.buffer(TO_SHIFT, 1);
        program.buffer(SHIFTED, SHIFTED_TILES);
    }
    if plan.multicasts() {
        program.requires(|f| f.launch().eq(Cores::grid(plan.width, plan.height())));
    }
    if analysis.loads().any(|(load, _)| analysis.load_phases[load] != Phase::After) {
        program.reader("read", |k| read(k, geometry));
    }
    program.compute("apply", |k| compute::record(k, geometry));
    program.writer("write", |k| write(k, geometry));
    program
}

fn read(k: Body<'_>, geometry: &Geometry<'_>) {
    let noc = k.param::<Noc0>("noc");
    let loader = Loader::new(k, geometry, noc, false);
    Place::each_round(k, geometry, noc, |place| {
        loader.load(&place, Phase::Before);
        place.each_step(|place| loader.load(&place, Phase::Step));
    });
    loader.finish();
}

fn write<'p>(k: Body<'p>, geometry: &Geometry<'_>) {
    let analysis = geometry.analysis;
    let stages = &analysis.stages;
    let noc = k.param::<Noc1>("noc");
    push_constants(k, noc, &analysis.constants);
    let loader = Loader::new(k, geometry, noc, true);
    let shifting = analysis.has_finish.then(|| [k.param::<Consumer<F32>>(TO_SHIFT), k.param::<Producer<F32>>(SHIFTED)]);
    let sink = |(index, buffer): (usize, &super::stages::Buffer)| {
        let Source::Store(store) = buffer.source else { return None };
        let access = &analysis.definition.stores[store].0;
        let tensor = k.param_in::<Output<Any>>(&access.name, access.format);
        Some((&access.map, tensor, k.param_in::<Consumer<Any>>(&buffer_name(analysis, index), access.format)))
    };
    let sinks: Vec<_> = stages.buffers.iter().enumerate().map(sink).collect();
    // It follows compute stage by stage.
    let follow = |place: &Place<'p, '_>, phase: Phase| {
        for stage in stages.stages.iter().filter(|stage| stage.phase == phase) {
            if let (Work::Finish { .. }, Some([to_shift, shifted])) = (&stage.work, shifting) {
                place.each_tile(stage.axes, place.is_live(), |_| _ = k.call(shift_rows, &[&noc, &to_shift, &shifted]));
            }
            if let Some((map, tensor, tiles)) = sinks[stage.target] {
                place.each_page(map, stage.axes, place.is_live(), |_, page| {
                    let tile = tiles.wait(1).named("tile");
                    noc.write(tile.at(0), tensor.page(page));
                    noc.flush();
                    tile.pop();
                });
            }
        }
    };
    Place::each_round(k, geometry, noc, |place| {
        loader.load(&place, Phase::After);
        follow(&place, Phase::Before);
        place.each_step(|place| follow(&place, Phase::Step));
        follow(&place, Phase::After);
    });
    noc.write_barrier();
}

fn push_constants<'p>(k: Body<'p>, noc: Value<'p>, constants: &[Constant]) {
    if constants.is_empty() {
        return;
    }
    let tiles = k.param::<Producer<Bf16>>(CONSTANTS);
    for constant in constants {
        match *constant {
            Constant::Probe => k.call(push_probe, &[&noc, &tiles, &32u32]),
            Constant::Positions => k.call(push_positions, &[&noc, &tiles]),
            Constant::Mask { len, is_of_columns: true } => k.call(push_mask, &[&noc, &tiles, &32u32, &len]),
            Constant::Mask { len, is_of_columns: false } => k.call(push_mask, &[&noc, &tiles, &len, &32u32]),
        };
    }
}
