//! Windows on circular buffers, beyond one constant count at a time.

use tt_kernel::BufferDef;
use tt_kernel::prelude::*;

use crate::common::*;

#[test]
fn counts_come_from_the_launch_and_the_last_block_is_short() {
    #[compute]
    fn reverse_blocks(mut regs: DstRegs, total: u32, block: u32, mut a: Consumer<Bf16>, mut c: Producer<Bf16>) {
        for done in Span::new(0, total).step_by(block) {
            let count = block.min(total - done);
            let window = a.wait(count);
            let dst = regs.acquire();
            for i in 0..count {
                dst[i].copy(&window[count - 1 - i]);
            }
            emit(dst, count, &mut c);
            window.pop();
        }
    }
    let reversed = through(&counting(8), 6, 8, |a, c| reverse_blocks { total: 8, block: 3, a, c }.on(CORE));
    assert_eq!(reversed, [3.0, 2.0, 1.0, 6.0, 5.0, 4.0, 8.0, 7.0]);
}

#[test]
fn an_empty_window_makes_a_wait_conditional() {
    #[compute]
    fn shift(mut regs: DstRegs, biased: bool, mut a: Consumer<Bf16>, mut c: Producer<Bf16>) {
        let bias = a.wait(u32::from(biased));
        let dst = regs.acquire();
        dst[0].fill(10.0);
        if !bias.is_empty() {
            dst[0].add_tile(&bias[0]);
        }
        bias.pop();
        emit(dst, 1, &mut c);
    }
    assert_eq!(through(&[5.0], 1, 1, |a, c| shift { biased: true, a, c }.on(CORE)), [15.0]);

    #[reader]
    fn nothing(_a: Producer<Bf16>) {}
    let (device, a, c) = (n150(), &BufferDef::tiles("a", 1), &BufferDef::tiles("c", 1));
    let z = &blank(&device, 1);
    device
        .run(nothing { a }.on(CORE).with(shift { biased: false, a, c }.on(CORE)).with(store { z, c }.on(CORE)))
        .unwrap();
    assert_eq!(values(z), [10.0]);
}

#[test]
fn a_wait_can_be_cumulative() {
    #[compute]
    fn plus_first(mut regs: DstRegs, mut a: Consumer<Bf16>, mut c: Producer<Bf16>) {
        let mut seen = a.wait(0);
        for i in 0..4 {
            seen.grow_to(i + 1);
            let dst = regs.acquire();
            dst[0].add(&seen[0], &seen[i]);
            emit(dst, 1, &mut c);
        }
        seen.pop();
    }
    assert_eq!(through(&counting(4), 4, 4, |a, c| plus_first { a, c }.on(CORE)), [2.0, 3.0, 4.0, 5.0]);
}

#[test]
fn truncate_leaves_pages_for_the_next_window() {
    #[compute]
    fn neighbours(mut regs: DstRegs, mut a: Consumer<Bf16>, mut c: Producer<Bf16>) {
        for i in 0..4 {
            let mut pair = a.wait(2);
            let dst = regs.acquire();
            dst[0].mul(&pair[0], &pair[1]);
            emit(dst, 1, &mut c);
            if i < 3 {
                pair.truncate(1);
                pair.pop();
            } else {
                pair.pop_first(1);
                pair.pop();
            }
        }
    }
    assert_eq!(through(&counting(5), 5, 4, |a, c| neighbours { a, c }.on(CORE)), [2.0, 6.0, 12.0, 20.0]);
}

#[test]
fn windows_are_popped_and_pushed_in_pieces() {
    #[compute]
    fn negate(mut regs: DstRegs, mut a: Consumer<Bf16>, mut c: Producer<Bf16>) {
        let (mut from, mut to) = (a.wait(3), c.reserve(3));
        while !from.is_empty() {
            let dst = regs.acquire();
            dst[0].copy(&from[0]);
            dst[0].negative();
            let dst = dst.commit();
            dst[0].pack(&mut to[0]);
            dst.release();
            from.pop_first(1);
            to.push_first(1);
        }
        from.pop();
        to.push();
    }
    assert_eq!(through(&counting(3), 3, 3, |a, c| negate { a, c }.on(CORE)), [-1.0, -2.0, -3.0]);
}

#[test]
fn two_blocks_of_a_three_block_ring_are_in_flight_under_transaction_ids() {
    #[reader]
    fn prefetch(noc: Noc0, x: Input<Bf16>, mut a: Producer<Bf16>) {
        let blocks = x.pages() / 2;
        let mut ahead = a.reserve(0);
        for block in 0..blocks {
            let first = ahead.len();
            ahead.grow_to(first + 2);
            for i in 0..2 {
                noc.transaction(block % 3).read(x.page(2 * block + i), &mut ahead[first + i]);
            }
            if block > 0 {
                noc.transaction((block - 1) % 3).read_barrier();
                ahead.push_first(2);
            }
        }
        noc.read_barrier();
        ahead.push();
    }
    let (device, ring) = (n150(), &BufferDef::tiles("ring", 6));
    let (x, z) = (&tiles(&device, &counting(14)), &blank(&device, 14));
    device.run(prefetch { x, a: ring }.on(CORE).with(store { z, c: ring }.on(CORE))).unwrap();
    assert_eq!(values(z), counting(14));
}

#[test]
fn a_window_outlives_loops() {
    #[compute]
    fn scale(mut regs: DstRegs, mut a: Consumer<Bf16>, mut weights: Local<Bf16>, mut c: Producer<Bf16>) {
        let dst = regs.acquire();
        dst[0].fill(0.5);
        emit(dst, 1, &mut weights.producer);
        let weight = weights.wait(1);
        for _ in 0..5 {
            let tile = a.wait(1);
            let dst = regs.acquire();
            dst[0].mul(&tile[0], &weight[0]);
            emit(dst, 1, &mut c);
            tile.pop();
        }
        weight.pop();
    }
    let weights = &*Box::leak(Box::new(BufferDef::tiles("weights", 1)));
    assert_eq!(through(&counting(5), 2, 5, |a, c| scale { a, weights, c }.on(CORE)), [0.5, 1.0, 1.5, 2.0, 2.5]);
}

#[tt_kernel::program(buffers(old = 1, new = 1, total = 2, c = 2))]
mod powers {
    use tt_kernel::prelude::*;

    use crate::common::emit;

    /// Doubles a tile back and forth between two buffers, and sums the results in place in a third.
    #[compute]
    fn double(
        mut regs: DstRegs,
        rounds: u32,
        mut old: Local<Bf16>,
        mut new: Local<Bf16>,
        mut total: Local<Bf16>,
        mut c: Producer<Bf16>,
    ) {
        for buffer in 0..2 {
            let dst = regs.acquire();
            dst[0].fill(1.0);
            emit(dst, 1, if buffer == 0 { &mut old.producer } else { &mut total.producer });
        }
        for _ in 0..rounds {
            let (power, sum) = (old.wait(1), total.consumer.wait(1));
            let dst = regs.acquire();
            dst[0].add(&power[0], &power[0]);
            emit(dst, 1, &mut new.producer);
            let dst = regs.acquire();
            dst[0].add(&sum[0], &power[0]);
            emit(dst, 1, &mut total.producer);
            power.pop();
            sum.pop();
            mem::swap(&mut old, &mut new);
        }
        let (power, sum) = (old.wait(1), total.wait(1));
        let dst = regs.acquire();
        dst[0].copy(&power[0]);
        dst[1].copy(&sum[0]);
        dst[1].add_scalar(0.5);
        emit(dst, 2, &mut c);
        power.pop();
        sum.pop();
    }

    #[writer]
    fn write(noc: Noc1, z: Output<Bf16>, mut c: Consumer<Bf16>) {
        let both = c.wait(2);
        noc.write(&both[0], z.page(0));
        noc.write(&both[1], z.page(1));
        noc.write_barrier();
        both.pop();
    }
}

#[test]
fn local_buffers_ping_pong_and_update_in_place() {
    let device = n150();
    let mut z = blank(&device, 2);
    for (rounds, expected) in [(0, [1.0, 1.5]), (3, [8.0, 8.5]), (4, [16.0, 16.5])] {
        device.run(powers::Args { rounds, z: &mut z }.on(CORE)).unwrap();
        assert_eq!(values(&z), expected);
    }
}

mod library {
    use tt_kernel::prelude::*;

    /// Returns with the window open and the reads in flight.
    #[device]
    pub fn start<'a, P: Page, const N: u8>(
        noc: Noc<N>,
        x: Input<P>,
        pages: Span,
        a: &'a mut Producer<P>,
    ) -> Reserved<'a, P> {
        let mut window = a.reserve(pages.len());
        for page in pages {
            noc.read(x.page(page), &mut window[page - pages.start]);
        }
        window
    }

    #[device]
    pub fn finish<P: Page, const N: u8>(noc: Noc<N>, window: Reserved<'_, P>) {
        noc.read_barrier();
        window.push();
    }
}

#[test]
fn helpers_in_other_modules_take_and_return_windows() {
    #[reader]
    fn backwards(noc: Noc0, x: Input<Bf16>, mut a: Producer<Bf16>) {
        for block in (0..3).rev() {
            let window = library::start(noc, x, Span::new(2 * block, 2 * block + 2), &mut a);
            library::finish(noc, window);
        }
    }
    let (device, a) = (n150(), &BufferDef::tiles("a", 2));
    let (x, z) = (&tiles(&device, &counting(6)), &blank(&device, 6));
    device.run(backwards { x, a }.on(CORE).with(store { z, c: a }.on(CORE))).unwrap();
    assert_eq!(values(z), [5.0, 6.0, 3.0, 4.0, 1.0, 2.0]);
}
