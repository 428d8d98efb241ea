//! TT-NN's 2D multicast matmul, with its buffers and its choice of NoCs.

mod kernels;

use kernels::{move_y_and_z, multiply, multiply_and_convert, receive_x, send_x, share_x};
use tt_examples::Result;
use tt_kernel::Format;
use tt_runtime::{Bf16, Bfp4, Bfp8, BufferDef, Cores, DataFormat, Device, Fidelity, Launch, Placement};
use tt_runtime::{Report, SemaphoreDef, Sharding, Tensor};

use super::compute::format_of;
use super::{Prediction, Quantity, Query, unknown_metric};
use crate::calibrate::parameters::Parameters;

/// Without a trace, TT-NN's host code needs this long for each operation, while the card runs the one before (fitted).
const HOST_NANOSECONDS: f64 = 24_000.0;
/// Matrices with a side of more tiles take minutes.
const MAX_TILES: u32 = 1024;

/// How the work is cut up, in tiles. The kernels explain the names.
#[derive(Clone, Copy)]
pub struct Tiling {
    grid: Cores,
    passes: (u32, u32),
    steps: u32,
    block: (u32, u32, u32),
    subblock: (u32, u32),
    /// The columns of a shard of `x`, if it is sharded.
    shard_width: Option<u32>,
    z_is_sharded: bool,
}

impl Tiling {
    pub fn of(parameters: &Parameters) -> Result<Self> {
        let tiles = |key: &str, unit: u32| match parameters.count(key)?.div_ceil(unit) {
            tiles @ ..=MAX_TILES => Result::Ok(tiles),
            _ => Err(format!("`{key}` is more than {MAX_TILES} tiles").into()),
        };
        let m = tiles("m", 32)?;
        let k = tiles("k", 32)?;
        let n = tiles("n", 32)?;
        let inner = tiles("in0_block_w", 1)?;
        let per_core = (tiles("per_core_m", 1)?, tiles("per_core_n", 1)?);
        let (height, width) = parameters.or("out_block", per_core, Parameters::size)?;
        let subblock = parameters.size("subblock")?;
        let nested = [(per_core.0, height), (per_core.1, width), (height, subblock.0), (width, subblock.1)];
        if nested.iter().any(|(outer, inner)| !outer.is_multiple_of(*inner)) {
            return Err("`subblock` must divide `out_block`, and that `per_core_m` and `per_core_n`".into());
        }
        let grid = Cores::grid(n.div_ceil(per_core.1), m.div_ceil(per_core.0));
        let (columns, rows) = parameters.size("grid")?;
        if grid.width() > columns || grid.height() > rows {
            return Err(format!("the result needs {}x{} cores", grid.width(), grid.height()).into());
        }
        let is_sharded = |key| parameters.choice(key, &[("l1_block_sharded", true), ("dram_interleaved", false)]);
        parameters.choice("in1", &[("dram_interleaved", ())])?;
        let steps = k.div_ceil(inner);
        Ok(Self {
            grid,
            passes: (per_core.0 / height, per_core.1 / width),
            steps,
            block: (height, inner, width),
            subblock,
            shard_width: is_sharded("in0")?.then_some(steps.div_ceil(grid.width()) * inner),
            z_is_sharded: is_sharded("out")?,
        })
    }

    /// The shapes of `x`, `y` and `z` in elements, padded to whole blocks, and where they lie.
    pub fn tensors(self) -> [([usize; 2], Placement); 3] {
        let Self { grid, passes, steps, block: (height, inner, width), .. } = self;
        let [m, k, n, shard_height] =
            [grid.height() * passes.0 * height, steps * inner, grid.width() * passes.1 * width, passes.0 * height]
                .map(|tiles| 32 * tiles as usize);
        let sharded = |width: u32| Sharding::block(grid).with_shape([shard_height, 32 * width as usize]).into();
        [
            ([m, k], self.shard_width.map_or(Placement::Dram, sharded)),
            ([k, n], Placement::Dram),
            ([m, n], Placement::Dram),
        ]
    }

    /// Wires the kernels together and hands the launch to `then`.
    pub fn launch<F: Format, T>(self, [x, y, z]: &[Tensor<F>; 3], then: impl FnOnce(Launch<'_>) -> T) -> T {
        let Self { grid, passes, steps, block: block @ (height, inner, width), subblock, .. } = self;
        let in_place = self.z_is_sharded;
        let all_passes = passes.0 * passes.1;
        let blocks = all_passes * steps;
        let a = &BufferDef::tiles("a", blocks.min(2) * height * inner);
        let b = &BufferDef::tiles("b", blocks.min(2) * inner * width);
        let c = &BufferDef::tiles("c", if in_place { all_passes } else { 1 } * height * width);
        let partial = &BufferDef::tiles("partial", if steps > 1 { height * width } else { 1 });
        let [a_ready, a_sent, b_ready, b_sent] = &["a_ready", "a_sent", "b_ready", "b_sent"].map(SemaphoreDef::new);

        let mut launch = if x.format() == DataFormat::Bf16 {
            multiply { passes: all_passes, steps, block, subblock, a, b, c }.on(grid)
        } else {
            multiply_and_convert { passes: all_passes, steps, block, subblock, a, b, partial, c }.on(grid)
        };
        // `x` goes on NoC 1, and `y` and `z` on NoC 0. With `x` in DRAM, the receivers of the right half swap the two.
        let columns = grid.width();
        let rows = grid.height();
        let half = if self.shard_width.is_none() && columns > 2 { columns / 2 + 1 } else { columns };
        let swapped = Cores::new(half..columns, 1..rows);
        let top_right = Cores::row(0, half..columns);
        let (ready, sent) = (b_ready, b_sent);
        let writer = || move_y_and_z { y, z, in_place, grid, passes, steps, block, subblock, b, c, ready, sent };
        launch = launch.with(writer().on::<0>([Cores::grid(half, rows), top_right]));
        let (ready, sent) = (a_ready, a_sent);
        if self.shard_width.is_some() {
            return then(launch.with(share_x { x, grid, passes, steps, block, a, ready, sent }.on(grid)));
        }
        launch = launch.with(send_x { x, grid, passes, steps, block, a, ready, sent }.on(Cores::column(0, 0..rows)));
        let receiver = || receive_x { blocks, tiles: height * inner, a, ready, sent };
        if columns > 1 {
            launch = launch.with(receiver().on::<1>([Cores::new(1..half, 0..rows), top_right]));
        }
        if !swapped.is_empty() {
            launch = launch.with(receiver().on::<0>(swapped)).with(writer().on::<1>(swapped));
        }
        then(launch)
    }
}

pub fn predict(parameters: &Parameters, query: Query<'_>) -> Result<Prediction> {
    if !["time", "duration"].contains(&query.metric) {
        return unknown_metric(query.metric);
    }
    parameters.ignore(&["blocks_from"]);
    let tiling = Tiling::of(parameters)?;
    let fidelity = parameters.fidelity("fidelity")?;
    let device = parameters.device(&[parameters.rectangle("grid", "origin")?])?;
    let report = match format_of(parameters, "dtype")? {
        DataFormat::Bf16 => time::<Bf16>(query, &device, tiling, fidelity),
        DataFormat::Bfp8 => time::<Bfp8>(query, &device, tiling, fidelity),
        DataFormat::Bfp4 => time::<Bfp4>(query, &device, tiling, fidelity),
        other => Err(format!("the benchmark has no {other} form").into()),
    }?;
    // The benchmark times a stream of operations from the host.
    let host = if parameters.or("trace", true, Parameters::flag)? { 0.0 } else { HOST_NANOSECONDS };
    let nanoseconds = host.max((report.time() + report.launch_overhead()).as_nanos() as f64);
    Ok(Prediction::new(Quantity::Cycles(nanoseconds * f64::from(device.chip().clock_mhz()) / 1000.0), &device, report))
}

fn time<F: Format>(query: Query<'_>, device: &Device, tiling: Tiling, fidelity: Fidelity) -> Result<Report> {
    let [x, y, z] = tiling.tensors().map(|(shape, placement)| device.alloc_in::<F>(shape, placement));
    tiling.launch(&[x?, y?, z?], |launch| query.verify(device, launch.fidelity(fidelity)))
}
