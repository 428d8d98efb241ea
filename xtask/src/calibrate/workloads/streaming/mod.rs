//! TT-NN's operations that stream whole pages from DRAM to DRAM.

mod kernels;
mod operation;

use tt_examples::Result;
use tt_kernel::split;
use tt_runtime::{Any, Bf16, Core, CoreSet, Cores, Device, Placement, Report, Row, Tensor};

use self::kernels::{binary, concat, map, rearrange, sum, tilize, untilize};
pub use self::operation::Operation;
use self::operation::{Kind, TensorText};
use super::{Prediction, Quantity, Query, unknown_metric};
use crate::calibrate::parameters::Parameters;

pub fn predict(parameters: &Parameters, query: Query<'_>) -> Result<Prediction> {
    if !["time", "duration"].contains(&query.metric) {
        return unknown_metric(query.metric);
    }
    let operation = Operation::of(parameters)?;
    let grid = parameters.rectangle("grid", "origin")?;
    let device = parameters.device(&[grid])?;
    let report = time(&operation, &device, grid, query)?;
    // Some measurements are taken on the host, around one dispatch.
    let host = parameters.or("host_us", 0, Parameters::count)?;
    let cycles = report.cycles() + u64::from(host) * u64::from(device.chip().clock_mhz());
    Ok(Prediction::new(Quantity::Cycles(cycles as f64), &device, report))
}

fn time(operation: &Operation, device: &Device, grid: Cores, query: Query<'_>) -> Result<Report> {
    let Operation { kind, inputs, output } = operation;
    let tiles = |tensor: &TensorText| device.alloc_as::<Any>(tensor.format, &tensor.shape, Placement::Dram);
    let rows = |tensor: &TensorText| -> tt_runtime::Result<Tensor<Row<Bf16>>> { device.alloc(tensor.shape) };
    // TT-NN hands out work column by column, to as many cores as there are items.
    let cores = |items: u32| -> CoreSet {
        let columns = grid.x.into_iter().flat_map(|x| grid.y.into_iter().map(move |y| Core::new(x, y)));
        columns.take(items as usize).collect()
    };
    let pages = output.pages();
    let across = output.tile_sides()[3];
    let first = &inputs[0];
    let work = split(pages);
    match *kind {
        Kind::Rearrange { order, group } => {
            let work = split(pages / group);
            let y = &mut tiles(output)?;
            query.verify(device, rearrange::Args { x: &tiles(first)?, y, order, group, work }.on(cores(pages / group)))
        }
        Kind::Concat { runs } => {
            let [a, b] = [&tiles(first)?, &tiles(&inputs[1])?];
            query.verify(device, concat::Args { a, b, y: &mut tiles(output)?, runs, work }.on(cores(pages)))
        }
        Kind::Map { order, transposes, function, calls } => {
            let x = &tiles(first)?;
            let y = &mut tiles(output)?;
            query
                .verify(device, map::Args { x, y, order, group: 1, transposes, function, calls, work }.on(cores(pages)))
        }
        Kind::Binary { multiplies } => {
            let [a, b] = [&tiles(first)?, &tiles(&inputs[1])?];
            query.verify(device, binary::Args { a, b, y: &mut tiles(output)?, multiplies, work }.on(cores(pages)))
        }
        Kind::Sum { order, group } => {
            let y = &mut tiles(output)?;
            query.verify(device, sum::Args { x: &tiles(first)?, y, order, group, work }.on(cores(pages)))
        }
        Kind::Tilize => {
            let work = split(pages / across);
            let y = &mut tiles(output)?;
            query.verify(device, tilize::Args { x: &rows(first)?, y, across, work }.on(cores(pages / across)))
        }
        Kind::Untilize => {
            let work = split(pages / across);
            let y = &mut rows(output)?;
            query.verify(device, untilize::Args { x: &tiles(first)?, y, across, work }.on(cores(pages / across)))
        }
    }
}
