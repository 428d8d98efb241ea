//! The step limit ends a kernel that never stops, and leaves real work alone.

use std::time::Instant;

use tt_runtime::{Code, Cores, Device, Launch, Verdict};

use crate::judge::{judge, n150, numbers, refused};
use crate::snapshot::assert_report;

/// Each loop counts down by 2, so it never meets 0 from an odd number.
#[tt_kernel::program(buffers(tile = 1, operand = 1, result = 1), allow(TT0312))]
mod countdown {
    use tt_kernel::prelude::*;

    #[reader]
    fn read(noc: Noc0, x: Input<Bf16>, mut tile: Scratch<Bf16>, beat: Semaphore, activity: u32, from: u32) {
        let mut left = from;
        while left != 0 {
            match activity {
                1 => {
                    noc.read(x.page(0), &mut tile[0]);
                    noc.read_barrier();
                }
                2 => noc.increment(beat, noc.locate(Core::new(0, 0)), 1),
                3 => beat.set(left),
                4 => noc.fill(&mut tile, 1.0),
                _ => {}
            }
            left = if activity == 5 { 0 } else { left.wrapping_sub(2) };
        }
        noc.atomic_barrier();
    }

    #[writer]
    fn load(noc: Noc1, x: Input<Bf16>, mut operand: Producer<Bf16>) {
        let mut tile = operand.reserve(1);
        noc.read(x.page(0), &mut tile[0]);
        noc.read_barrier();
        tile.push();
    }

    #[compute]
    fn square(mut regs: DstRegs, mut operand: Consumer<Bf16>, mut result: Local<Bf16>, activity: u32, from: u32) {
        let (tile, mut left) = (operand.wait(1), from);
        while activity == 5 && left != 0 {
            let (mut out, dst) = (result.reserve(1), regs.acquire());
            dst[0].matmul(&tile[0], &tile[0]);
            let dst = dst.commit();
            dst[0].pack(&mut out[0]);
            dst.release();
            out.push();
            result.wait(1).pop();
            left = left.wrapping_sub(2);
        }
        tile.pop();
    }
}

const ACTIVITIES: [&str; 6] = ["counts", "reads", "increments", "sets", "stores", "multiplies"];

fn each_activity(cores: Cores, from: u32, check: impl Fn(&Device, &str, Launch<'_>)) {
    let device = n150();
    let x = &device.upload(&numbers(1024), [32, 32]).unwrap();
    for (activity, name) in (0..).zip(ACTIVITIES) {
        check(&device, name, countdown::Args { x, activity, from }.on(cores));
    }
}

#[test]
fn the_limit_ends_a_loop_whatever_it_does_and_can_be_raised() {
    each_activity(Cores::grid(2, 1), 100, |device, _, launch| {
        refused(device, launch.clone().step_limit(90), Code::StepLimit);
        judge(device, launch.step_limit(110)).unwrap();
    });
    each_activity(Cores::grid(1, 1), 101, |device, name, launch| {
        let error = refused(device, launch.step_limit(500), Code::StepLimit);
        if name == "reads" {
            assert_report("step_limit", &error);
        }
    });
}

#[test]
fn a_long_loop_may_take_all_of_the_limit_whatever_it_does() {
    each_activity(Cores::grid(1, 1), 48_000, |device, name, launch| {
        assert!(matches!(device.verify(launch.clone().step_limit(24_001)), Verdict::Safe(_)), "{name}");
        let error = device.verify(launch.step_limit(23_990)).into_result().unwrap_err();
        assert_eq!(error.code(), Code::StepLimit, "{name}");
    });
}

#[test]
#[ignore = "a measurement: run it with `--release -- --ignored --nocapture`"]
fn endless_loops_end_at_the_default_limit() {
    for cores in [Cores::grid(1, 1), Cores::grid(8, 8)] {
        each_activity(cores, 101, |device, name, launch| {
            let start = Instant::now();
            assert_eq!(device.run(launch).unwrap_err().code(), Code::StepLimit);
            println!("a loop that {name} on {} cores: {:.1?}", cores.len(), start.elapsed());
        });
    }
}

#[tt_kernel::program(buffers(tiles = 4))]
mod nested {
    use tt_kernel::prelude::*;

    #[reader]
    fn clear(noc: Noc0, mut tiles: Scratch<Bf16>, blocks: u32) {
        for _ in 0..blocks.wrapping_sub(1) {
            for tile in 0..4 {
                noc.zero(&mut tiles[tile]);
            }
            noc.read_barrier();
        }
    }
}

#[test]
fn the_loop_to_blame_is_the_one_that_cannot_end_and_not_one_inside_it() {
    for limit in 1000..1004 {
        let launch = |blocks| nested::Args { blocks }.on(Cores::grid(1, 1)).step_limit(limit);
        n150().run(launch(9)).unwrap();
        let error = n150().run(launch(0)).unwrap_err();
        assert!(error.diagnostics()[0].labels[0].location.text.contains("wrapping_sub"), "{error}");
    }
}

/// One core spins on a word of L1 that another writes.
#[tt_kernel::program(buffers(word(depth = 1, width = 4)))]
mod polling {
    use tt_kernel::prelude::*;

    #[reader]
    fn meet(noc: Noc0, mut word: Scratch<Row<U32>>) {
        noc.fill(&mut word, noc.here().x);
        if noc.here().x == 0 {
            while word[0].load(0) == 0 {}
        } else {
            noc.write(&word[0], word[0].on(noc.locate(Core::new(0, 0))));
            noc.write_barrier();
        }
    }
}

#[test]
fn polling_l1_is_reported_as_the_race_that_it_is() {
    refused(&n150(), polling::Args {}.on(Cores::grid(2, 1)), Code::DataRace);
}
