//! The kernels of layer norm and RMS norm.

/// A layer norm first finds a *shift*: the `bf16` nearest to the row's mean. Then it sums the distances from that, and
/// their squares. No element lies nearer to the mean than the shift does, so the variance loses at most one bit.
///
/// The matrix unit takes infinity for a number. So a third sum counts the columns whose squares are not finite. In a
/// layer norm any of them makes the row NaN. In an RMS norm only NaN does, and the others make the scale 0. Unless
/// the kernel is `guarded`, the matrix unit sums what it can, and may lose them.
#[tt_kernel::program(buffers(
    input = teams.input_depth(),
    weights = if gamma.is_some() { teams.slice_len() } else { 0 },
    biases = if beta.is_some() { teams.slice_len() } else { 0 },
    terms = STATISTICS,
    shifts = 1,
    factors = 2,
    columns = teams.exchange_depth(),
    lines = teams.exchange_depth(),
    gathered = teams.exchange_depth(),
    inbox = teams.exchange_depth().max(1),
    scaler = 2,
    constants = 3,
    output = 2
))]
#[requires(teams.grid == launch, teams.size.0 > 0, teams.size.1 > 0, teams.padding < 32)]
#[requires(launch.width().is_multiple_of(teams.size.0), launch.height().is_multiple_of(teams.size.1))]
#[requires(teams.columns >= teams.members(), teams.step() > 0)]
pub(super) mod row_norm {
    use tt_kernel::prelude::*;
    use tt_kernel::vector::library::{round_to_bf16, rsqrt};

    use crate::few_rows::read_rows;
    use crate::helpers::{pop_if_some, push_slot};
    use crate::nan::PROBE;
    use crate::rows::team::{Exchange, RowBuffers, STATISTICS, Statistics, Teams, push_slice, push_slots, reduce_rows};
    use crate::rows::team::{Post, exchange_and_write};
    use crate::shared::Sink;

    /// What a column that holds NaN adds to the third sum, where one that overflows adds 1.
    const NAN_COUNT: f32 = 1_073_741_824.0;

    #[device]
    struct Sums {
        terms: Local<F32>,
        shifts: Local<F32>,
        factors: Local<F32>,
    }

    #[device]
    struct Handshake {
        ready: Semaphore,
        given: Semaphore,
    }

    /// Pushes the first row of this core's tiles of an optional tensor. If teams are one core high, a column of cores
    /// needs the same tiles, and its first core reads them for all.
    #[device]
    fn push_affine<F: Plain>(
        noc: Noc0,
        teams: &Teams,
        handshake: &Handshake,
        x: Option<Input<F>>,
        to: &mut Option<Producer<F>>,
    ) {
        let (Some(x), Some(to)) = (x, to) else { return };
        let here = noc.here();
        let is_shared = teams.size.1 == 1 && teams.grid.height() > 1;
        let mut tiles = to.reserve(teams.slice_len());
        if is_shared && here.y > 0 {
            receive_block(noc, &tiles, noc.locate(Core::new(here.x, 0)), handshake.ready, handshake.given);
        } else {
            let slice = teams.slice_of(here);
            for i in 0..slice.len() {
                read_rows(noc, x, slice.start + i, 1, &mut tiles[i]);
            }
            noc.read_barrier();
            if is_shared {
                let column = noc.cover(Cores::column(here.x, 0..teams.grid.height()));
                send_block(noc, &tiles, column, handshake.ready, handshake.given);
            }
        }
        tiles.push();
    }

    #[device]
    struct Affine<G, B> {
        gamma: Option<Input<G>>,
        beta: Option<Input<B>>,
        weights: Option<Producer<G>>,
        biases: Option<Producer<B>>,
    }

    #[reader]
    fn read<X: Plain<Value = f32>, G: Plain, B: Plain>(
        noc: Noc0,
        x: Input<X>,
        teams: Teams,
        mut input: Producer<X>,
        handshake: Handshake,
        Affine { gamma, beta, mut weights, mut biases }: Affine<G, B>,
    ) {
        let rows = teams.rows_of(noc.here());
        // A core that has no row still takes part in the multicast.
        for row in Span::new(rows.start, rows.end.max(rows.start + 1)).step_by(teams.step()) {
            if row < rows.end {
                push_slice(noc, &teams, x, row, None, &mut input);
            }
            // These are needed last, so they load while the first row's statistics are computed.
            if row == rows.start {
                push_affine(noc, &teams, &handshake, gamma, &mut weights);
                push_affine(noc, &teams, &handshake, beta, &mut biases);
            }
        }
        noc.write_barrier();
        noc.atomic_barrier();
    }

    /// Two truncations have made the mean too small by up to 2^-9, and the factor centres that. A mean whose square
    /// overflows is not subtracted, so that the elements' squares overflow too.
    #[vector]
    fn shift_of(sum: f32, share: f32) -> f32 {
        let mean = sum * share;
        if mean.abs() < 1.8e19 { round_to_bf16(mean * (1.0 + 1.0 / 1024.0)) } else { 0.0 }
    }

    #[vector]
    fn add_distance(sum: f32, squares: f32, distance: f32) -> (f32, f32) {
        (sum + distance, squares + distance * distance)
    }

    /// `probed` is an element times the probe, and so infinite only for NaN. Its slot is cleared for the next product.
    #[vector]
    fn add_probed(greatest: f32, squares: f32, probed: f32) -> (f32, f32, f32) {
        (greatest.max(probed.abs()), squares + probed * probed, 0.0)
    }

    /// A column's shares of the means and of the count. `first` is its sum, or in an RMS norm its greatest magnitude.
    #[vector]
    fn shares(first: f32, squares: f32, first_share: f32, square_share: f32) -> (f32, f32, f32) {
        let count = if first.is_finite() { 1.0 } else { NAN_COUNT };
        let is_finite = squares.is_finite();
        let mean = if is_finite { first * first_share } else { 0.0 };
        let square = if is_finite { squares * square_share } else { 0.0 };
        (mean, square, if is_finite { 0.0 } else { count })
    }

    /// What to multiply a distance by, and what to add then. A `count` from `least_nan` on makes the row NaN.
    #[vector]
    fn scale_and_offset(mean: f32, square: f32, count: f32, epsilon: f32, least_nan: f32) -> (f32, f32, f32) {
        let mut scale = rsqrt((square - mean * mean).max(0.0) + epsilon);
        if count > 0.0 {
            scale = 0.0;
        }
        if count >= least_nan {
            scale = f32::NAN;
        }
        (-mean * scale, scale, count)
    }

    #[vector]
    fn scaled(x: f32, scale: f32, weight: f32) -> f32 {
        x * scale * weight
    }

    #[vector]
    fn standardized(x: f32, scale: f32, offset: f32, weight: f32) -> f32 {
        (x * scale + offset) * weight
    }

    #[device]
    fn grow_if_some<F: Format>(window: &mut Option<Waited<'_, F>>, pages: u32) {
        if let Some(window) = window {
            window.grow_to(pages);
        }
    }

    #[device]
    struct Options<G, B> {
        center: bool,
        epsilon: f32,
        guarded: bool,
        weights: Option<Consumer<G>>,
        biases: Option<Consumer<B>>,
    }

    #[compute]
    fn normalize<X: Plain<Value = f32>, G: Plain, B: Plain, Y: Plain>(
        mut regs: DstRegs<Acc32>,
        teams: Teams,
        mut buffers: RowBuffers<X, Y>,
        mut exchange: Exchange,
        mut sums: Sums,
        Options { center, epsilon, guarded, mut weights, mut biases }: Options<G, B>,
    ) {
        let slice = teams.slice_of(regs.here());
        let share = (teams.width() as f32).recip();
        let constants = buffers.constants.wait(3);
        let ones = buffers.scaler.wait(2);
        let zero = &constants[0];
        let mut weight = weights.as_mut().map(|buffer| buffer.wait(0));
        let mut bias = biases.as_mut().map(|buffer| buffer.wait(0));
        for _ in teams.rows_of(regs.here()).step_by(teams.step()) {
            let mut row = buffers.input.wait(0);
            if center {
                let dst = regs.acquire();
                dst[0].fill(0.0);
                for i in 0..slice.len() {
                    row.grow_to(i + 1);
                    let is_ragged = teams.is_ragged(slice.start + i);
                    if !guarded {
                        dst[0].mul_bcast_row(&row[i], &ones[u32::from(is_ragged)]);
                        continue;
                    }
                    if is_ragged {
                        dst[3].fill(0.0);
                        dst[3].mul_bcast_row(&row[i], &ones[1]);
                    } else {
                        dst[3].copy(&row[i]);
                    }
                    dst[0].add_slot(&dst[3]);
                }
                push_slots(dst, 1, &mut sums.terms);
                let terms = sums.terms.wait(STATISTICS);
                let reduce = |dst: &Dst<'_>| dst[0].reduce_sum_row(&terms[0], &ones[0]);
                let finish = |dst: &Dst<'_>| dst[0].apply_vector_with(shift_of, (share,));
                let what = (&teams, Statistics::Sums(1));
                reduce_rows(&mut regs, what, &mut exchange, &ones[0], reduce, finish, &mut sums.shifts);
                terms.pop();
            }

            let shift = sums.shifts.wait(u32::from(center));
            let dst = regs.acquire();
            dst[0].fill(0.0);
            dst[1].fill(0.0);
            for i in 0..slice.len() {
                row.grow_to(i + 1);
                let is_ragged = teams.is_ragged(slice.start + i);
                if center {
                    if is_ragged {
                        // The product removes the padding, and the mask its distance.
                        dst[3].fill(0.0);
                        dst[3].mul_bcast_row(&row[i], &ones[1]);
                        dst[2].add_bcast_col(zero, &shift[0]);
                        dst[3].sub_slot(&dst[2]);
                        dst[2].add_bcast_row(zero, &ones[1]);
                        dst[3].mask(&dst[2]);
                    } else {
                        dst[3].sub_bcast_col(&row[i], &shift[0]);
                    }
                    dst.call_vector(add_distance, (&dst[0], &dst[1], &dst[3]), (&dst[0], &dst[1]));
                } else if guarded || is_ragged {
                    if guarded {
                        dst[3].mul_bcast_row(&row[i], &constants[1 + u32::from(is_ragged)]);
                    } else {
                        dst[3].mul_bcast_row(&row[i], &ones[1]);
                    }
                    dst.call_vector(add_probed, (&dst[0], &dst[1], &dst[3]), (&dst[0], &dst[1], &dst[3]));
                } else {
                    dst[1].mul(&row[i], &row[i]);
                }
            }
            let first_share = if center { share } else { 0.0 };
            let square_share = if guarded && !center { share / (PROBE * PROBE) } else { share };
            dst.call_vector(shares, (&dst[0], &dst[1], first_share, square_share), (&dst[0], &dst[1], &dst[2]));
            push_slots(dst, STATISTICS, &mut sums.terms);

            let terms = sums.terms.wait(STATISTICS);
            let reduce = |dst: &Dst<'_>| {
                for i in 0..STATISTICS {
                    dst[i].reduce_sum_row(&terms[i], &ones[0]);
                }
            };
            let finish = |dst: &Dst<'_>| {
                let least_nan = if center { 0.5 } else { NAN_COUNT / 2.0 };
                let inputs = (&dst[0], &dst[1], &dst[2], epsilon, least_nan);
                dst.call_vector(scale_and_offset, inputs, (&dst[0], &dst[1], &dst[2]));
            };
            let what = (&teams, Statistics::Sums(STATISTICS));
            reduce_rows(&mut regs, what, &mut exchange, &ones[0], reduce, finish, &mut sums.factors);
            terms.pop();

            let factors = sums.factors.wait(2);
            grow_if_some(&mut weight, teams.slice_len());
            grow_if_some(&mut bias, teams.slice_len());
            for i in 0..slice.len() {
                let dst = regs.acquire();
                dst[1].add_bcast_col(zero, &factors[1]);
                if center {
                    dst[2].add_bcast_col(zero, &factors[0]);
                }
                match &weight {
                    Some(weight) => dst[3].add_bcast_row(zero, &weight[i]),
                    None => dst[3].fill(1.0),
                }
                if center {
                    dst[0].sub_bcast_col(&row[i], &shift[0]);
                    dst[0].apply_vector_with(standardized, (&dst[1], &dst[2], &dst[3]));
                } else {
                    dst[0].copy(&row[i]);
                    dst[0].apply_vector_with(scaled, (&dst[1], &dst[3]));
                }
                if let Some(bias) = &bias {
                    dst[1].add_bcast_row(zero, &bias[i]);
                    dst[0].add_slot(&dst[1]);
                }
                push_slot(dst, &mut buffers.output);
            }
            factors.pop();
            shift.pop();
            row.grow_to(teams.slice_len());
            row.pop();
        }
        grow_if_some(&mut weight, teams.slice_len());
        grow_if_some(&mut bias, teams.slice_len());
        pop_if_some(weight);
        pop_if_some(bias);
        ones.pop();
        constants.pop();
    }

    #[writer]
    fn write<Y: Plain>(sink: Sink<Y>, teams: Teams, center: bool, post: Post) {
        exchange_and_write(sink, teams, [u32::from(center), STATISTICS], post);
    }
}
