//! Launches the programs of `tt-ops`, on shapes that reach their branches.

use std::sync::Arc;

use tt_ops::DataFormat::{Bf16, Bfp8, F16, F32};
use tt_ops::{Attention, Board, ChipCoord, Collective, Context, Conv2d, Device, Distribution, Layout, Matmul, Mesh};
use tt_ops::{MeshTensor, Plan, Precision, Result, Sharing, Storage, Tensor, Topology};

use super::trial::{Target, Trial};
use crate::operations::{CASES, Case, random, stored};

/// What the cases of the export leave out: other formats and options, and several pieces of work for one core.
const MORE_CASES: &[Case] = &[
    |on| random(on, &[2100, 70])?.exp(),
    |on| random(on, &[1, 1])? + random(on, &[2100, 70])?,
    |on| wide(on, &[40, 50])? + wide(on, &[40, 50])?,
    |on| fast(on).and_then(|on| random(on, &[40, 50])? + random(on, &[40, 50])?),
    |on| {
        let plan = Plan::new(Sharing::Both, [2, 3]).with_block([3, 2, 3]).with_sub_block([2, 2]);
        let bias = random(on, &[300])?;
        Matmul::new(&random(on, &[220, 150])?, &random(on, &[150, 300])?).bias(&bias).plan(plan).sum_in_dst().run()
    },
    |on| {
        let plan = Plan::new(Sharing::Left, [1, 2]).with_block([2, 2, 1]).with_sub_block([1, 1]);
        Matmul::new(&random(on, &[70, 150])?, &random(on, &[150, 100])?).plan(plan).run()
    },
    |on| random(on, &[2100, 70])?.sum([-1]),
    |on| random(on, &[2100, 20])?.max([-1]),
    |on| wide(on, &[70, 50])?.max([0]),
    |on| wide(on, &[3, 2100, 20])?.max([0]),
    |on| random(on, &[3, 40, 50])?.max([0]),
    |on| random(fast(on)?, &[2100, 70])?.sum([-1]),
    |on| random(fast(on)?, &[70, 50])?.max([0]),
    |on| random(on, &[2100, 70])?.softmax(-1),
    |on| random(fast(on)?, &[40, 64])?.softmax(-1),
    |on| random(on, &[2100, 70])?.layer_norm(Some(&random(on, &[70])?), Some(&random(on, &[70])?), 1e-5),
    |on| random(fast(on)?, &[40, 32])?.rms_norm(None, 1e-5),
    |on| Attention::new(&wide(on, &[1, 20, 40])?, &wide(on, &[1, 300, 40])?, &wide(on, &[1, 300, 40])?).run(),
    |on| {
        let cache = random(on, &[1, 64, 32])?;
        Attention::new(&random(on, &[33, 64, 32])?, &cache, &cache).causal().run()
    },
    |on| {
        let images = stored(on, &[1, 9, 20, 40], Storage::new(Bf16).row_major())?;
        Conv2d::new(&random(on, &[40, 40, 2, 2])?)?.stride([2, 1]).run(&images)
    },
    |on| random(on, &[2100, 70])?.transpose(0, 1),
    |on| random(on, &[2100, 70])?.to_layout(Layout::RowMajor)?.to_layout(Layout::Tile),
    |on| wide(on, &[40, 50])?.to_layout(Layout::RowMajor)?.to_layout(Layout::Tile),
    |on| random(on, &[2100, 70])?.slice(0, 32..2080),
    |on| random(on, &[2100, 70])?.to_format(F16),
    |on| wide(on, &[40, 50])?.to_format(Bfp8),
];

fn wide(context: &Context, shape: &[usize]) -> Result<Tensor> {
    stored(context, shape, F32.into())
}

fn fast(context: &Context) -> Result<&Context> {
    context.set_precision(Precision::Fast);
    Ok(context)
}

pub fn launch(trial: &Arc<Trial>) -> Result<()> {
    if !trial.has_subject_in("tt-ops/") {
        return Ok(());
    }
    for case in CASES.iter().map(|(_, case)| case).chain(MORE_CASES) {
        fastrand::seed(0);
        let trial = Arc::clone(trial);
        let device = Device::open(Board::N150)?;
        case(&Context::with_runner(device, move |device, _, launch| trial.run(Target::Chip(device), &[launch])))?;
    }
    for (topology, shape) in [(Topology::line(3), [70, 100]), (Topology::ring(4), [256, 600])] {
        let trial = Arc::clone(trial);
        let mesh =
            Mesh::with_runner(topology, move |cluster, _, launches| trial.run(Target::Chips(cluster), &launches))?;
        let ones = vec![1.0; shape.iter().product()];
        let tensor = MeshTensor::from_slice(&mesh, &ones, shape, Bf16, Distribution::Replicate)?;
        tensor.all_reduce(Collective::all())?.broadcast(ChipCoord::new(0, 0), Collective::all())?;
    }
    Ok(())
}
