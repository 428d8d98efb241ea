//! Loops, jumps and arguments.

use tt_export::Export;
use tt_kernel::{Core, Cores, PerCore};
use tt_runtime::{Bf16, Device, Result, Row, Sharding, U32};

use super::{floats, record};

#[tt_kernel::program]
mod wander {
    use tt_kernel::prelude::*;

    const PRIMES: [u32; 5] = [2, 3, 5, 7, 11];

    #[device]
    fn mix(hash: &mut u32, value: u32) {
        *hash = (*hash ^ value).wrapping_mul(16_777_619);
    }

    #[device]
    fn least_factor(number: u32) -> u32 {
        if number < 2 {
            return 0;
        }
        for prime in PRIMES {
            if number % prime == 0 {
                return prime;
            }
        }
        number
    }

    #[writer]
    fn walk(
        noc: Noc1,
        mut out: Shard<Output<Row<U32>>>,
        #[per_core] seed: (u64, i8, f32, bool),
        #[per_core] mut table: [i16; 3],
        scale: f64,
        offsets: [(u8, i64); 2],
    ) {
        let mut hashes = [seed.0 as u32; 8];
        'rows: for row in 0..9 {
            let mut column = row;
            while column < 12 {
                column += 1;
                match (row * column) % 11 {
                    0 => continue,
                    3 | 4 => continue 'rows,
                    9 if row > 5 => break 'rows,
                    5..=6 if column > 9 => break,
                    rest => mix(&mut hashes[0], rest + least_factor(row * 13 + column)),
                }
            }
            let after = row + 100;
            mix(&mut hashes[0], after);
        }
        for near_the_end in (240_u8..255).step_by(7) {
            mix(&mut hashes[1], u32::from(near_the_end));
        }
        for near_the_end in (u32::MAX - 9..u32::MAX).step_by(4) {
            mix(&mut hashes[1], near_the_end);
        }
        for (position, signed) in (i32::from(seed.1)..=3).rev().step_by(2).enumerate() {
            mix(&mut hashes[2], (signed * position as i32) as u32);
        }
        let mut limit = 3;
        for round in 0..limit {
            limit += round;
            table[round as usize] -= limit as i16;
        }
        let (mut a, mut b) = (1_u32, limit);
        let last = loop {
            (a, b) = (b, a + b);
            if b > 1000 {
                break a;
            }
        };
        hashes[3] = 'found: {
            for (small, large) in offsets {
                if large < 0 && seed.3 {
                    break 'found u32::from(small) + (large >> 40) as u16 as u32;
                }
            }
            last
        };
        hashes[4] = (seed.0 >> 32) as u32;
        hashes[5] = (f64::from(seed.2) * scale) as i32 as u32;
        hashes[6] = (table[0] + table[1] * table[2]) as u32;
        for (index, hash) in hashes.into_iter().enumerate() {
            noc.store(&mut out[0], index as u32, hash);
        }
        if seed.3 {
            return;
        }
        noc.store(&mut out[0], 7, 1);
    }
}

/// Every kind of loop and jump, and arguments of every type.
pub fn jumps(device: &Device) -> Result<Export> {
    let cores = Cores::grid(2, 1);
    let mut out = device.alloc_in::<Row<U32>>([2, 8], Sharding::height(cores))?;
    let seed = PerCore::from_fn(|Core { x, .. }| (u64::MAX / u64::from(x + 7), -5 - x as i8, 1.5 - x as f32, x == 0));
    let table = PerCore::from_fn(|Core { x, .. }| [-300, x as i16, 25]);
    let offsets = [(200, 1 << 50), (255, i64::MIN / 3)];
    record(device, wander::Args { out: &mut out, seed, table, scale: -1e7 / 3.0, offsets }.on(cores))
}

#[tt_kernel::program(buffers(counts(depth = 1, width = 8), go = 1, result = 2))]
mod steer {
    use tt_kernel::prelude::*;

    #[reader]
    fn read(noc: Noc0, plan: Input<Row<U32>>, mut counts: Producer<Row<U32>>, mut go: Producer<Bf16>) {
        let mut row = counts.reserve(1);
        noc.read(plan.page(0), &mut row[0]);
        noc.read_barrier();
        row.push();
        go.reserve(1).push();
    }

    #[compute]
    fn sum(
        mut regs: DstRegs,
        x: Shard<Input<Bf16>>,
        mut counts: Consumer<Row<U32>>,
        mut go: Consumer<Bf16>,
        mut result: Producer<Bf16>,
    ) {
        go.wait(1).pop();
        let row = counts.wait(1);
        for entry in 0..8 {
            let count = row[0].load(entry);
            assert!(count <= x.pages(), "entry {entry} asks for {count} tiles");
            let mut tile = result.reserve(1);
            let dst = regs.acquire();
            for page in 0..count {
                dst[0].mul(&x[page], &x[count - 1 - page]);
            }
            dst[1].fill(x[0].load(entry));
            let dst = dst.commit();
            dst[0].pack(&mut tile[0]);
            if tile[0].load(1) > 0.0 {
                dst[1].pack_add(&mut tile[0]);
            }
            dst.release();
            tile.push();
        }
        row.pop();
    }

    #[writer]
    fn write(noc: Noc1, y: Output<Bf16>, mut result: Consumer<Bf16>) {
        for page in 0..8 {
            let tile = result.wait(1);
            noc.write(&tile[0], y.page(page));
            noc.write_barrier();
            tile.pop();
        }
    }
}

/// A compute kernel that is steered by what it loads, which verification cannot decide.
pub fn steered(device: &Device) -> Result<Export> {
    let core = Core::new(0, 0);
    let plan = device.upload::<Row<U32>>(&[2, 0, 4, 1, 3, 3, 1, 2], [1, 8])?;
    let x = device.upload_to::<Bf16>(&floats(4 * 1024), [32, 128], Sharding::height(core.into()))?;
    let mut y = device.alloc::<Bf16>([32, 256])?;
    record(device, steer::Args { plan: &plan, x: &x, y: &mut y }.on(core))
}
