//! Row 20: layer norm of a tensor whose rows are spread over a row of cores.
//!
//! The mean and then the variance each take one exchange. Every core reduces its own columns. Each of the first cores,
//! the *gatherers*, then reads all those parts of one row of tiles, and combines them. The first core collects the
//! results, and multicasts them.

use tt_export::Export;
use tt_runtime::{Cores, Device, Result, Sharding};

use crate::common::{assert_close, floats, record};

const EPSILON: f32 = 1.0 / 1024.0;

#[tt_kernel::program(buffers(
    own_scaler = 1,
    all_scaler = 1,
    epsilon = 1,
    gains = columns,
    biases = columns,
    part = rows,
    parts = cores,
    combined = 1,
    variance = 1,
    statistics = rows,
    centred = rows * columns,
    work = rows * columns,
    scaled = rows * columns,
))]
#[requires(launch == Cores::grid(cores, 1), 0 < rows, rows <= cores, 0 < columns, columns <= 4)]
mod norm_across_cores {
    use tt_kernel::prelude::*;

    use crate::steps::{emit, map_block, push_scaler, read_block};

    #[device]
    fn core_at(noc: Noc0, x: u32) -> NocCoord<0> {
        noc.locate(Core::new(x, 0))
    }

    /// Hands compute every core's part of this core's row of tiles.
    #[device]
    fn gather(noc: Noc0, cores: u32, part: &Waited<'_, Bf16>, parts: &mut Producer<Bf16>) {
        let mut window = parts.reserve(cores);
        for x in 0..cores {
            noc.read(part[noc.here().x].on(core_at(noc, x)), &mut window[x]);
        }
        noc.read_barrier();
        window.push();
    }

    /// `stage` is 1 once all parts are there, and then 2 more than the last row that has been sent.
    #[reader(when = core.x == 0)]
    fn lead(
        noc: Noc0,
        cores: u32,
        rows: u32,
        mut part: Consumer<Bf16>,
        mut parts: Producer<Bf16>,
        mut combined: Consumer<Bf16>,
        mut statistics: Producer<Bf16>,
        ready: Semaphore,
        stage: Semaphore,
    ) {
        let all = noc.cover(Cores::grid(cores, 1));
        for _ in 0..2 {
            let own = part.wait(rows);
            ready.wait_eq(cores - 1);
            ready.set(0);
            noc.multicast_set(stage, all, 1);
            gather(noc, cores, &own, &mut parts);

            let result = combined.wait(1);
            ready.wait_eq(rows - 1);
            ready.set(0);
            own.pop();
            let mut window = statistics.reserve(rows);
            for row in 0..rows {
                noc.read(result[0].on(core_at(noc, row)), &mut window[row]);
            }
            noc.read_barrier();
            // A page that is being sent may be pushed, so this core's compute has each row before any other does.
            for row in 0..rows {
                noc.multicast_linked(&window[0], all);
                noc.multicast_set(stage, all, row + 2);
                window.push_first(1);
                noc.write_barrier();
            }
            window.push();
            result.pop();
        }
    }

    #[reader(when = core.x > 0)]
    fn follow(
        noc: Noc0,
        cores: u32,
        rows: u32,
        mut part: Consumer<Bf16>,
        mut parts: Producer<Bf16>,
        mut combined: Consumer<Bf16>,
        mut statistics: Producer<Bf16>,
        ready: Semaphore,
        stage: Semaphore,
    ) {
        let gathers = noc.here().x < rows;
        for _ in 0..2 {
            let own = part.wait(rows);
            stage.set(0);
            noc.increment(ready, core_at(noc, 0), 1);
            stage.wait_min(1);
            if gathers {
                gather(noc, cores, &own, &mut parts);
            }
            let result = combined.wait(u32::from(gathers));
            if gathers {
                noc.increment(ready, core_at(noc, 0), 1);
            }
            for row in 0..rows {
                let window = statistics.reserve(1);
                stage.wait_min(row + 2);
                window.push();
            }
            own.pop();
            result.pop();
        }
        noc.atomic_barrier();
    }

    #[writer]
    fn prepare(
        noc: Noc1,
        gamma: Input<Bf16>,
        beta: Input<Bf16>,
        cores: u32,
        columns: u32,
        least_variance: f32,
        mut own_scaler: Producer<Bf16>,
        mut all_scaler: Producer<Bf16>,
        mut epsilon: Producer<Bf16>,
        mut gains: Producer<Bf16>,
        mut biases: Producer<Bf16>,
    ) {
        push_scaler(noc, 1.0 / (32 * columns) as f32, &mut own_scaler);
        push_scaler(noc, 1.0 / cores as f32, &mut all_scaler);
        push_scaler(noc, least_variance, &mut epsilon);
        let first = noc.here().x * columns;
        read_block(noc, gamma, first, columns, columns, &mut gains);
        read_block(noc, beta, first, columns, columns, &mut biases);
    }

    /// The mean of each row of `tiles`, which are `columns` wide.
    #[device]
    fn row_means(
        regs: &mut DstRegs<Acc32>,
        tiles: &Front<[Bf16]>,
        (rows, columns): (u32, u32),
        scaler: &Front<Bf16>,
        means: &mut Producer<Bf16>,
    ) {
        for row in 0..rows {
            let dst = regs.acquire();
            for column in 0..columns {
                dst[0].reduce_sum_row(&tiles[row * columns + column], scaler);
            }
            emit(dst, means);
        }
    }

    /// The mean of all cores' parts.
    #[device]
    fn combine(
        regs: &mut DstRegs<Acc32>,
        cores: u32,
        scaler: &Front<Bf16>,
        parts: &mut Consumer<Bf16>,
        to: &mut Producer<Bf16>,
    ) {
        let tiles = parts.wait(cores);
        row_means(regs, &tiles, (1, cores), scaler, to);
        tiles.pop();
    }

    #[compute]
    fn normalise(
        mut regs: DstRegs<Acc32>,
        x: Shard<Input<Bf16>>,
        mut y: Shard<Output<Bf16>>,
        cores: u32,
        rows: u32,
        columns: u32,
        mut own_scaler: Consumer<Bf16>,
        mut all_scaler: Consumer<Bf16>,
        mut epsilon: Consumer<Bf16>,
        mut gains: Consumer<Bf16>,
        mut biases: Consumer<Bf16>,
        mut part: Producer<Bf16>,
        mut parts: Consumer<Bf16>,
        mut combined: Producer<Bf16>,
        mut variance: Local<Bf16>,
        mut statistics: Consumer<Bf16>,
        mut centred: Local<Bf16>,
        mut work: Local<Bf16>,
        mut scaled: Local<Bf16>,
    ) {
        let gathers = regs.here().x < rows;
        let tiles = rows * columns;
        let own = own_scaler.wait(1);
        row_means(&mut regs, &x, (rows, columns), &own[0], &mut part);
        let all = all_scaler.wait(1);
        if gathers {
            combine(&mut regs, cores, &all[0], &mut parts, &mut combined);
        }
        for row in 0..rows {
            let mean = statistics.wait(1);
            let subtract = |slot: &Slot, i: u32| slot.sub_bcast_col(&x[row * columns + i], &mean[0]);
            map_block(&mut regs, columns, columns, &mut centred.producer, subtract);
            mean.pop();
        }

        let deviations = centred.wait(tiles);
        for row in 0..rows {
            let square = |slot: &Slot, i: u32| slot.mul(&deviations[row * columns + i], &deviations[row * columns + i]);
            map_block(&mut regs, columns, columns, &mut work.producer, square);
        }
        let squares = work.wait(tiles);
        row_means(&mut regs, &squares, (rows, columns), &own[0], &mut part);
        squares.pop();
        let least = epsilon.wait(1);
        if gathers {
            combine(&mut regs, cores, &all[0], &mut parts, &mut variance.producer);
            let whole = variance.wait(1);
            let dst = regs.acquire();
            dst[0].add_bcast_scalar(&whole[0], &least[0]);
            dst[0].rsqrt();
            emit(dst, &mut combined);
            whole.pop();
        }
        for row in 0..rows {
            let factor = statistics.wait(1);
            let divide = |slot: &Slot, i: u32| slot.mul_bcast_col(&deviations[row * columns + i], &factor[0]);
            map_block(&mut regs, columns, columns, &mut work.producer, divide);
            factor.pop();
        }
        deviations.pop();

        let normal = work.wait(tiles);
        let gain = gains.wait(columns);
        for row in 0..rows {
            let scale = |slot: &Slot, i: u32| slot.mul_bcast_row(&normal[row * columns + i], &gain[i]);
            map_block(&mut regs, columns, columns, &mut scaled.producer, scale);
        }
        normal.pop();
        let unbiased = scaled.wait(tiles);
        let bias = biases.wait(columns);
        for row in 0..rows {
            let dst = regs.acquire();
            for i in 0..columns {
                dst[i].add_bcast_row(&unbiased[row * columns + i], &bias[i]);
            }
            let dst = dst.commit();
            for i in 0..columns {
                dst[i].pack(&mut y[row * columns + i]);
            }
            dst.release();
        }
        unbiased.pop();
        bias.pop();
        gain.pop();
        least.pop();
        all.pop();
        own.pop();
    }
}

pub fn run(device: &Device) -> Result<Export> {
    let [height, width] = [96, 256];
    let sharding = Sharding::width(Cores::grid(4, 1));
    // Each row has a mean and a spread of its own, so that one row's statistics do not suit another.
    let row_of = |index: usize| (index / width) as f32;
    let values = floats(21, height * width).into_iter().enumerate();
    let values = values.map(|(index, x)| x * (1.0 + row_of(index) / 32.0) + row_of(index) % 5.0 - 2.0);
    let values: Vec<_> = values.map(|x| half::bf16::from_f32(x).to_f32()).collect();
    let [gains, biases] = [22, 23].map(|seed| floats(seed, width));
    let x = &device.upload_to(&values, [height, width], sharding)?;
    let gamma = &device.upload(&gains, [1, width])?;
    let beta = &device.upload(&biases, [1, width])?;
    let mut y = device.alloc_in([height, width], sharding)?;
    let args =
        norm_across_cores::Args { x, gamma, beta, y: &mut y, cores: 4, rows: 3, columns: 2, least_variance: EPSILON };
    let export = record(device, args.on(sharding.cores))?;

    let mut reference = Vec::new();
    for row in values.chunks(width) {
        let mean = row.iter().map(|x| f64::from(*x)).sum::<f64>() / width as f64;
        let variance = row.iter().map(|x| (f64::from(*x) - mean).powi(2)).sum::<f64>() / width as f64;
        let normal = |column: usize| (f64::from(row[column]) - mean) / (variance + f64::from(EPSILON)).sqrt();
        reference
            .extend((0..width).map(|column| normal(column) * f64::from(gains[column]) + f64::from(biases[column])));
    }
    // Every intermediate result is rounded to `bf16`.
    assert_close(&device.download(&y)?, &reference, 0.04);
    Ok(export)
}
