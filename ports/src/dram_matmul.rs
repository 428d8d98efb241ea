//! Row 19: a row of tiles times weights that are sharded over DRAM banks, plus a bias, as in decoding.
//!
//! The activations and the result are sharded over the *holders*, which are the first row of cores. Each bank has a
//! *worker*, wherever that suits it, which streams the bank's columns of the weights and the bias. The holders take
//! turns to multicast blocks of activations over the rectangle that covers them all, and some of its cores are
//! neither.

use tt_export::Export;
use tt_runtime::{Cores, Device, DramSharding, Result, Sharding};

use self::streamed_matmul::{BANKS, HOLDERS, INNER, WIDTH};
use crate::blocks::product;
use crate::common::{assert_close, floats, record};

#[tt_kernel::program(buffers(
    activations = 2 * INNER,
    weights = 3 * INNER * WIDTH,
    biases = WIDTH,
    partial = WIDTH,
    output = WIDTH,
))]
#[requires(launch == Cores::grid(HOLDERS, 3), blocks_each > 0)]
mod streamed_matmul {
    use tt_kernel::prelude::*;

    use crate::steps::emit_block;

    pub const HOLDERS: u32 = 4;
    pub const BANKS: u32 = 6;
    /// The tiles of the inner dimension in one block.
    pub const INNER: u32 = 4;
    /// The columns of tiles in one bank.
    pub const WIDTH: u32 = 2;
    const BLOCK: u32 = INNER * WIDTH;
    /// The tiles in one of Wormhole's packets.
    const PACKET: u32 = 4;

    /// The workers are every other core, like the black squares of a chessboard.
    #[device]
    fn is_worker(core: Core) -> bool {
        (core.x + core.y).is_multiple_of(2)
    }

    #[device]
    fn bank_of(core: Core) -> u32 {
        (core.y * HOLDERS + core.x) / 2
    }

    /// Multicasts a block of this core's shard, once every other worker has room for it.
    #[device]
    fn share(noc: Noc1, block: &Front<[Bf16]>, to: &mut Back<[Bf16]>, ready: Semaphore, came: Semaphore) {
        let all = noc.cover(Cores::grid(HOLDERS, 3));
        ready.wait_eq(BANKS - u32::from(is_worker(noc.here())));
        ready.set(0);
        noc.multicast_into_linked(block, to, all);
        noc.multicast_set_all(came, all, 1);
    }

    #[reader(when = is_worker(core))]
    fn exchange(
        noc: Noc1,
        x: Shard<Input<Bf16>>,
        blocks_each: u32,
        mut activations: Producer<Bf16>,
        ready: Semaphore,
        came: Semaphore,
    ) {
        for holder in 0..HOLDERS {
            let holder = Core::new(holder, 0);
            for block in 0..blocks_each {
                let mut window = activations.reserve(INNER);
                came.set(0);
                if holder == noc.here() {
                    share(noc, &x[block * INNER..(block + 1) * INNER], &mut window[..], ready, came);
                } else {
                    noc.increment(ready, noc.locate(holder), 1);
                }
                came.wait_eq(1);
                window.push();
            }
        }
        noc.write_barrier();
        noc.atomic_barrier();
    }

    /// A holder that is no worker has no use for the blocks. It never pushes, and names the half that the workers fill.
    #[reader(when = core.y == 0 && !is_worker(core))]
    fn only_send(
        noc: Noc1,
        x: Shard<Input<Bf16>>,
        blocks_each: u32,
        mut activations: Local<Bf16>,
        ready: Semaphore,
        came: Semaphore,
    ) {
        let mut halves = activations.reserve(2 * INNER);
        for block in 0..blocks_each {
            let half = (noc.here().x * blocks_each + block) % 2 * INNER;
            share(noc, &x[block * INNER..(block + 1) * INNER], &mut halves[half..half + INNER], ready, came);
        }
        noc.write_barrier();
        halves.truncate(0);
        halves.push();
    }

    /// Keeps two blocks of weights in flight, each under a transaction id, and then hands the result to its holders.
    #[writer(when = is_worker(core))]
    fn stream(
        noc: Noc0,
        w: Input<Bf16>,
        bias: Input<Bf16>,
        y: Shard<Output<Bf16>>,
        blocks_each: u32,
        mut weights: Producer<Bf16>,
        mut biases: Producer<Bf16>,
        mut output: Consumer<Bf16>,
    ) {
        let bank = bank_of(noc.here());
        let channel = noc.virtual_channel(bank % 4);
        channel.set_read_state(w.shard_run(bank, 0, PACKET));
        let mut window = weights.reserve(0);
        for block in 0..HOLDERS * blocks_each {
            let ahead = block.min(1) * BLOCK;
            window.grow_to(ahead + BLOCK);
            for first in (0..BLOCK).step_by(PACKET as usize) {
                let packet = w.shard_run(bank, block * BLOCK + first, PACKET);
                let slot = ahead + first;
                channel.transaction(1 + block % 3).read_with_state(packet, &mut window[slot..slot + PACKET]);
            }
            if block > 0 {
                noc.transaction(1 + (block - 1) % 3).read_barrier();
                window.push_first(BLOCK);
            }
        }
        noc.read_barrier();
        window.push();

        let mut row = biases.reserve(WIDTH);
        channel.read(bias.shard_run(bank, 0, WIDTH), &mut row[..]);
        noc.read_barrier();
        row.push();

        let result = output.wait(WIDTH);
        let held = BANKS * WIDTH / HOLDERS;
        let mut done = 0;
        while done < WIDTH {
            let column = bank * WIDTH + done;
            let slot = column % held;
            let count = (WIDTH - done).min(held - slot);
            let holder = noc.locate(Core::new(column / held, 0));
            noc.write(&result[done..done + count], y[slot..slot + count].on(holder));
            done += count;
        }
        noc.write_barrier();
        result.pop();
    }

    #[device]
    fn add_product(dst: &Dst<'_>, activations: &mut Consumer<Bf16>, weights: &mut Consumer<Bf16>) {
        let left = activations.wait(INNER);
        let right = weights.wait(BLOCK);
        dst.matmul_block(&left, &right, MatmulBlock { rows: 1, inner: INNER, columns: WIDTH, b_stride: WIDTH });
        left.pop();
        right.pop();
    }

    /// The packer sums the blocks, and the bias is added on their way back through DST.
    #[compute(when = is_worker(core))]
    fn multiply(
        mut regs: DstRegs<Acc32>,
        blocks_each: u32,
        mut activations: Consumer<Bf16>,
        mut weights: Consumer<Bf16>,
        mut biases: Consumer<Bf16>,
        mut partial: Local<F32>,
        mut output: Producer<Bf16>,
    ) {
        let mut sums = partial.reserve(WIDTH);
        for block in 0..HOLDERS * blocks_each {
            let dst = regs.acquire();
            add_product(&dst, &mut activations, &mut weights);
            let dst = dst.commit();
            for i in 0..WIDTH {
                if block == 0 { dst[i].pack(&mut sums[i]) } else { dst[i].pack_add(&mut sums[i]) }
            }
            dst.release();
        }
        sums.push();

        let sums = partial.wait(WIDTH);
        let row = biases.wait(WIDTH);
        let dst = regs.acquire();
        for i in 0..WIDTH {
            dst[i].add_bcast_row(&sums[i], &row[i]);
        }
        sums.pop();
        row.pop();
        emit_block(dst, WIDTH, WIDTH, &mut output);
    }
}

pub fn run(device: &Device) -> Result<Export> {
    let blocks_each = 2;
    let [k, n] = [HOLDERS * blocks_each * INNER, BANKS * WIDTH].map(|tiles| 32 * tiles as usize);
    let holders = Sharding::width(Cores::grid(HOLDERS, 1));
    let left: Vec<_> = floats(19, 32 * k).iter().map(|x| x / 32.0).collect();
    let right = floats(20, k * n);
    let x = &device.upload_to(&left, [32, k], holders)?;
    let w = &device.upload_to(&right, [k, n], DramSharding::width(BANKS))?;
    let offsets = floats(21, n);
    let bias = &device.upload_to(&offsets, [1, n], DramSharding::width(BANKS))?;
    let mut y = device.alloc_in([32, n], holders)?;
    let arguments = streamed_matmul::Args { x, w, bias, y: &mut y, blocks_each };
    let export = record(device, arguments.on(Cores::grid(HOLDERS, 3)))?;

    let sums = product(&left, &right, k).into_iter().zip(offsets.iter().cycle());
    let reference: Vec<_> = sums.map(|(sum, bias)| sum + f64::from(*bias)).collect();
    assert_close(&device.download(&y)?, &reference, 1.0 / 128.0);
    Ok(export)
}
