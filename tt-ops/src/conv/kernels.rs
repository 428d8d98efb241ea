//! The kernels of every convolution: a matmul whose left operand is made of windows as it is needed.
//!
//! The cores form rectangular *teams*. Blocks of the weights' columns are dealt to the teams, and one core of a team
//! reads them for all. The team's cores share the result's pixels evenly, as height shards do.
//!
//! A core takes its pixels in *rounds* of `block.0` *strips* of 32. A round goes through the inner length in *steps* of
//! `block.1` tiles. A step covers a `chunk` of channels under some of the taps, and the chunks are the outer loop. For
//! each step and strip, 32 windows are gathered as rows, tilized and multiplied.
//!
//! If the result is too small to keep the cores busy, the steps are split into `parts`. Each part is then dealt out as
//! further blocks of columns are, and has a result of its own. Only the first adds the bias and the residual.
//!
//! Where windows overlap, they are *staged*. The reader then brings the round's part of the padded image into L1 once
//! for each chunk, and the writer copies windows from there, a line of taps at a time. Otherwise the reader gathers them
//! from the image itself.

#[tt_kernel::program(buffers(
    stage(depth = if stage_len > 0 { 2 } else { 0 }, width = stage_len.max(32)),
    copied(depth = if stage_len > 0 { 32 * strips_ahead } else { 0 }, width = 32 * block.1),
    gathered(depth = if stage_len > 0 { 0 } else { 32 * strips_ahead }, width = 32 * block.1),
    patch = block.1,
    weights = 2 * block.1 * block.2,
    partials = if steps.0 * steps.1 > 1 { block.0 * block.2 } else { block.2 },
    biases = if bias.is_some() { 2 * block.2 } else { 0 },
    zeros = 1,
    residual_rows(depth = if residual.is_some() { 64 } else { 0 }, width = 32 * block.2),
    residual_tiles = if residual.is_some() { block.2 } else { 0 },
    results = block.2,
    output(depth = 64, width = 32 * block.2)
), args(stage_len: u32, strips_ahead: u32))]
#[requires(seat == seat_of(core, launch, team), group == group_of(core, launch, team))]
#[requires(block.0 > 0, block.1 > 0, block.2 > 0, steps.0 > 0, steps.1 > 0, run > 0, strips_ahead > 0)]
pub(crate) mod convolution {
    use tt_kernel::prelude::*;

    use crate::activation::Activation;
    use crate::conv::rounds::{Layer, Round, group_of, seat_of};
    use crate::conv::windows::{Images, Taps};
    use crate::helpers::{drain, pop_if_some, push_zeros};
    use crate::multicast::Group;
    use crate::summation::{pack_activated, pack_run};
    use crate::window::Axis;

    /// The weights of a step are multicast in this many pieces, each as soon as it has come from DRAM.
    const PIECES: u32 = 4;

    #[device]
    struct WeightSources<W, B> {
        w: Input<W>,
        bias: Option<Input<B>>,
        weights: Producer<W>,
        biases: Option<Producer<B>>,
        /// The rows of `w` for each tap.
        pitch: u32,
    }

    /// Pushes the weights of a step on every core of the team, and with them the bias if it `starts` the round.
    #[device]
    fn share_weights<W: Format, B: Format>(
        noc: Noc0,
        from: &mut WeightSources<W, B>,
        group: &Group,
        layer: &Layer,
        round: &Round,
        (taps, channel): (Taps, u32),
        starts: bool,
    ) {
        let (_, depth, most_columns) = layer.block;
        let width = round.columns.len();
        let mut tiles = from.weights.reserve(depth * most_columns);
        let biases = from.biases.as_mut().filter(|_| starts);
        let mut bias_tiles = biases.map(|biases| biases.reserve(most_columns));
        if noc.here() == group.reader {
            let piece = depth.div_ceil(PIECES);
            let first_row = round.bundle * (from.w.page_rows() / layer.bundles);
            for i in 0..depth {
                let (tap, within) = (taps.first + 32 * i / taps.chunk, 32 * i % taps.chunk);
                let page =
                    (first_row + (tap * from.pitch + channel + within) / 32) * layer.columns + round.columns.start;
                for column in 0..width {
                    noc.transaction(i / piece).read(from.w.page(page + column), &mut tiles[i * width + column]);
                }
            }
            // The last bundle may end before its last columns.
            let first_bias = round.bundle * layer.columns + round.columns.start;
            if let (Some(bias), Some(tiles)) = (from.bias, &mut bias_tiles) {
                for column in 0..width {
                    let page = (first_bias + column).min(bias.pages() - 1);
                    noc.transaction(PIECES).read(bias.page(page), &mut tiles[column]);
                }
            }
            group.wait_for_room(noc);
            for first in Span::new(0, depth).step_by(piece) {
                noc.transaction(first / piece).read_barrier();
                group.send(noc, &tiles[first * width..depth.min(first + piece) * width]);
            }
            noc.read_barrier();
            if let Some(tiles) = &bias_tiles {
                group.send(noc, &tiles[..width]);
            }
            group.announce(noc);
        } else {
            group.ask(noc);
            group.receive();
        }
        if let Some(tiles) = bias_tiles {
            tiles.push();
        }
        tiles.push();
    }

    #[device]
    struct Sharing {
        #[per_core]
        group: (Cores, Core),
        ready: Semaphore,
        sent: Semaphore,
    }

    #[device]
    struct Pixels<F, R> {
        x: Input<Row<F>>,
        residual: Option<Input<Row<R>>>,
        stage: Option<Producer<Row<F>>>,
        gathered: Option<Producer<Row<F>>>,
        residual_rows: Option<Producer<Row<R>>>,
    }

    #[reader]
    fn read<F: Plain, W: Format, B: Format, R: Plain>(
        noc: Noc0,
        mut filters: WeightSources<W, B>,
        layer: Layer,
        down: Axis,
        across: Axis,
        chunk: u32,
        Sharing { group, ready, sent }: Sharing,
        Pixels { x, residual, mut stage, mut gathered, mut residual_rows }: Pixels<F, R>,
    ) {
        let images = Images { down, across };
        let team = Group { cores: group.0, reader: group.1, ready, sent };
        for index in 0..layer.rounds() {
            let round = layer.round(index);
            for chunk_index in 0..layer.steps.0 {
                let channel = (round.part / layer.parts.1 * layer.steps.0 + chunk_index) * chunk;
                let first = round.bundle * filters.pitch + channel;
                let channels = Span::new(first.min(x.page_width()), x.page_width().min(first + chunk));
                if let Some(stage) = &mut stage {
                    let mut page = stage.reserve(1);
                    images.stage(noc, x, round.pixels, channels, chunk, &mut page[0]);
                    page.push();
                }
                for step in 0..layer.steps.1 {
                    let taps = layer.taps(&round, step, chunk);
                    share_weights(noc, &mut filters, &team, &layer, &round, (taps, channel), chunk_index + step == 0);
                    let is_last = chunk_index + 1 == layer.steps.0 && step + 1 == layer.steps.1;
                    for first in round.pixels.step_by(32) {
                        let strip = round.strip(first);
                        if let Some(gathered) = &mut gathered {
                            let mut rows = gathered.reserve(32);
                            images.gather(noc, x, strip, channels, taps, &mut rows[..]);
                            rows.push();
                        }
                        if is_last && let (Some(residual), Some(buffer)) = (residual, &mut residual_rows) {
                            let outputs = layer.outputs(&round, residual.page_width());
                            let (len, mut rows) = (outputs.len(), buffer.reserve(32));
                            if len > 0 && round.part == 0 {
                                for i in 0..strip.len() {
                                    noc.read(residual.page(first + i).part(outputs), &mut rows[i][..len]);
                                }
                            }
                            noc.read_barrier();
                            rows.push();
                        }
                    }
                }
            }
        }
        noc.write_barrier();
        noc.atomic_barrier();
    }

    #[device]
    struct Buffers<F, W, B, R, Y, T> {
        copied: Option<Consumer<Row<F>>>,
        gathered: Option<Consumer<Row<F>>>,
        patch: Local<F>,
        weights: Consumer<W>,
        partials: Local<F32>,
        biases: Option<Consumer<B>>,
        zeros: Consumer<Bf16>,
        residual_rows: Option<Consumer<Row<R>>>,
        residual_tiles: Option<Local<T>>,
        results: Local<Y>,
        output: Producer<Row<Y>>,
    }

    /// Turns the next 32 rows of a buffer, if there is one, into all the tiles of another.
    #[device]
    fn tilize<A: Accumulator, F: Plain, G: Format>(
        regs: &mut DstRegs<A>,
        from: &mut Option<Consumer<Row<F>>>,
        to: &mut Local<G>,
        count: u32,
    ) {
        if let Some(from) = from {
            let (rows, mut tiles) = (from.wait(32), to.reserve(count));
            regs.tilize(&rows, &mut tiles);
            rows.pop();
            tiles.push();
        }
    }

    /// Sets `slot` to `tile` plus a column's bias. With no bias it adds zeros, so that a sum that overflowed is refused.
    #[device]
    fn add_bias<F: Format, B: Format>(
        slot: &Slot,
        tile: &Front<F>,
        bias: &Option<Waited<'_, B>>,
        is_biased: bool,
        column: u32,
        zero: &Front<Bf16>,
    ) {
        if is_biased && let Some(bias) = bias {
            slot.add_bcast_row(tile, &bias[column]);
        } else {
            slot.add_bcast_row(tile, zero);
        }
    }

    /// Sums in runs, as [`crate::summation`] explains. In a round's last step, each strip takes its partial sums from the
    /// front of their buffer.
    ///
    /// A 16-bit DST that held the whole sum would round each product of the last run coarsely. So there the sum
    /// `ends_apart`, with an empty run that adds the bias.
    #[compute]
    fn multiply<F: Plain, W: Format, B: Format, R: Plain, Y: Plain, A: Accumulator, T: Format>(
        mut regs: DstRegs<A>,
        layer: Layer,
        run: u32,
        ends_apart: bool,
        activation: Option<Activation>,
        mut buffers: Buffers<F, W, B, R, Y, T>,
    ) {
        let (most_strips, depth, most_columns) = layer.block;
        let steps = layer.steps.0 * layer.steps.1;
        let slots = regs.len();
        let zero = buffers.zeros.wait(1);
        for index in 0..layer.rounds() {
            let round = layer.round(index);
            let (strips, width) = (round.pixels.len().div_ceil(32), round.columns.len());
            let bias = buffers.biases.as_mut().map(|biases| biases.wait(most_columns));
            let is_biased = bias.is_some() && round.part == 0;
            let mut running = buffers.partials.producer.reserve(0);
            for step in 0..steps {
                let is_last_step = step + 1 == steps;
                let weights = buffers.weights.wait(depth * most_columns);
                for strip in 0..strips {
                    tilize(&mut regs, &mut buffers.copied, &mut buffers.patch, depth);
                    tilize(&mut regs, &mut buffers.gathered, &mut buffers.patch, depth);
                    let finished = if is_last_step { most_columns } else { 0 };
                    if is_last_step && let Some(tiles) = &mut buffers.residual_tiles {
                        tilize(&mut regs, &mut buffers.residual_rows, tiles, most_columns);
                    }
                    let corner = if is_last_step { 0 } else { strip * most_columns };
                    running.grow_to(corner + most_columns);
                    let patch = buffers.patch.wait(depth);
                    let residual = buffers.residual_tiles.as_mut().map(|tiles| tiles.wait(finished));
                    let mut earlier = buffers.partials.consumer.wait(0);
                    let mut results = buffers.results.reserve(finished);
                    let runs = depth.div_ceil(run) + u32::from(is_last_step && ends_apart);
                    for number in 0..runs {
                        let offset = number * run;
                        let inner = depth.saturating_sub(offset).min(run);
                        let first = step + offset == 0;
                        let last = is_last_step && number + 1 == runs;
                        if last {
                            running.push_first(most_columns);
                            earlier.grow_to(most_columns);
                        }
                        for column in Span::new(0, width).step_by(slots) {
                            let columns = (width - column).min(slots);
                            let dst = regs.acquire();
                            if inner == 0 {
                                for i in 0..columns {
                                    add_bias(&dst[i], &earlier[column + i], &bias, is_biased, column + i, &zero[0]);
                                }
                            } else if first && is_biased && !ends_apart {
                                for i in 0..columns {
                                    add_bias(&dst[i], &zero[0], &bias, is_biased, column + i, &zero[0]);
                                }
                            } else if last && !first {
                                for i in 0..columns {
                                    dst[i].copy(&earlier[column + i]);
                                }
                            }
                            if inner > 0 {
                                let shape = MatmulBlock { rows: 1, inner, columns, b_stride: width };
                                dst.matmul_block(&patch[offset..], &weights[offset * width + column..], shape);
                            }
                            if last {
                                if round.part == 0
                                    && let Some(residual) = &residual
                                {
                                    for i in 0..columns {
                                        dst[i].add_tile(&residual[column + i]);
                                    }
                                }
                                pack_activated(dst, columns, activation, &mut results[column..]);
                            } else {
                                let dst = dst.commit();
                                for i in 0..columns {
                                    pack_run(&dst, i, &mut running[corner + column + i], first);
                                }
                                dst.release();
                            }
                        }
                    }
                    results.push();
                    earlier.pop();
                    pop_if_some(residual);
                    patch.pop();
                    if is_last_step {
                        let (tiles, mut rows) = (buffers.results.wait(most_columns), buffers.output.reserve(32));
                        regs.untilize(&tiles, &mut rows);
                        tiles.pop();
                        rows.push();
                    }
                }
                weights.pop();
            }
            // A short round skips the rest of the partial sums, so that the next starts at the buffer's start.
            let unused = if steps > 1 { (most_strips - strips) * most_columns } else { 0 };
            running.grow_to(unused);
            running.push();
            buffers.partials.consumer.wait(unused).pop();
            pop_if_some(bias);
        }
        zero.pop();
    }

    #[device]
    fn write_strip<F: Plain>(noc: Noc1, y: Output<Row<F>>, from: &mut Consumer<Row<F>>, strip: Span, outputs: Span) {
        let (count, len) = (strip.len(), outputs.len());
        drain(noc, from.wait(32), |rows| {
            if len > 0 {
                for i in 0..count {
                    noc.write(&rows[i][..len], y.page(strip.start + i).part(outputs));
                }
            }
        });
    }

    #[device]
    struct Staging<F> {
        chunk: u32,
        stage: Option<Consumer<Row<F>>>,
        copied: Option<Producer<Row<F>>>,
    }

    /// A strip is written only after the next windows are copied, so that compute has work meanwhile.
    #[writer]
    fn write<F: Plain, Y: Plain>(
        noc: Noc1,
        y: Output<Row<Y>>,
        layer: Layer,
        down: Axis,
        across: Axis,
        mut output: Consumer<Row<Y>>,
        mut zeros: Producer<Bf16>,
        Staging { chunk, mut stage, mut copied }: Staging<F>,
    ) {
        push_zeros(noc, &mut zeros);
        let images = Images { down, across };
        let mut due = (Span::new(0, 0), Span::new(0, 0));
        for index in 0..layer.rounds() {
            let round = layer.round(index);
            for chunk_index in 0..layer.steps.0 {
                let page = stage.as_mut().map(|stage| stage.wait(1));
                for step in 0..layer.steps.1 {
                    for first in round.pixels.step_by(32) {
                        let strip = round.strip(first);
                        if let (Some(page), Some(copied)) = (&page, &mut copied) {
                            let mut rows = copied.reserve(32);
                            images.copy(
                                noc,
                                &page[0],
                                round.pixels.start,
                                strip,
                                layer.taps(&round, step, chunk),
                                &mut rows[..],
                            );
                            rows.push();
                        }
                        if !due.0.is_empty() {
                            write_strip(noc, y, &mut output, due.0, due.1);
                            due.0 = Span::new(0, 0);
                        }
                        if chunk_index + 1 == layer.steps.0 && step + 1 == layer.steps.1 {
                            let page = round.part * layer.pixels + first;
                            due = (Span::new(page, page + strip.len()), layer.outputs(&round, y.page_width()));
                        }
                    }
                }
                if let Some(page) = page {
                    page.pop();
                }
            }
        }
        if !due.0.is_empty() {
            write_strip(noc, y, &mut output, due.0, due.1);
        }
        noc.write_barrier();
    }
}
