//! `dprint!` prints scalars and tiles, tagged by core.

use tt_runtime::{Core, Cores};

use crate::judge::n150;

#[tt_kernel::program(buffers(tile = 1))]
mod chatter {
    use tt_kernel::prelude::*;

    #[reader]
    fn read(noc: Noc0, x: Input<F32>, mut tile: Producer<F32>, scale: f32) {
        let (me, mut window) = (noc.here(), tile.reserve(1));
        noc.read(x.page(me.x), &mut window[0]);
        noc.read_barrier();
        dprint!("{me:?} has {:#x}, {scale:.2}, {} and {}", 255 - me.x, me.x == 0, &window[0][..3]);
        window.push();
    }

    #[compute]
    fn show(mut tile: Consumer<F32>) {
        let window = tile.wait(1);
        dprint!("tile:{}", &window[0]);
        window.pop();
    }
}

#[tt_kernel::program]
mod constants {
    use tt_kernel::prelude::*;

    #[reader]
    fn show(_noc: Noc0, flag: Semaphore) {
        flag.set(0x7FFF_FFFF);
        flag.wait_eq(0x7FFF_FFFF);
        flag.set(0x8000_0001);
        flag.wait_min(0x8000_0000);
        dprint!("{} {} {} {} {}", 0x7FFF_FFFF_u32, 0x8000_0000_u32, 1_u64 << 32, -1, 0.0);
    }
}

#[test]
fn constants_of_every_size_reach_an_effect_whole() {
    let report = n150().run(constants::Args {}.on(Core::new(0, 0))).unwrap();
    assert_eq!(report.printed()[0].text, "2147483647 2147483648 4294967296 -1 0.0");
}

#[test]
fn each_core_prints_its_own_scalars_and_tiles() {
    let (device, values) = (n150(), (0..2048).map(|index| index as f32).collect::<Vec<_>>());
    let x = &device.upload(&values, [64, 32]).unwrap();
    let report = device.run(chatter::Args { x, scale: 0.5 }.on(Cores::grid(2, 1))).unwrap();
    let lines = |x| {
        let own = report.printed().iter().filter(move |line| line.core == Core::new(x, 0));
        own.map(|line| line.text.as_str()).collect::<Vec<_>>()
    };
    assert_eq!(lines(0)[0], "(0, 0) has 0xff, 0.50, true and [0.0, 1.0, 2.0]");
    assert_eq!(lines(1)[0], "(1, 0) has 0xfe, 0.50, false and [1024.0, 1025.0, 1026.0]");

    let rows: Vec<Vec<f32>> = (lines(1)[1].lines().skip(1))
        .map(|row| row.split_whitespace().map(|number| number.parse().unwrap()).collect())
        .collect();
    assert_eq!(rows, values[1024..].chunks(32).collect::<Vec<_>>());
}

#[tt_kernel::program(buffers(rows(depth = 3, width = 2)))]
mod wrapping {
    use tt_kernel::prelude::*;

    #[reader]
    fn give(noc: Noc0, mut rows: Producer<Row<U32>>) {
        for number in 0..4 {
            let mut row = rows.reserve(1);
            noc.fill(&mut row[0], number);
            row.push();
        }
    }

    #[writer]
    fn take(mut rows: Consumer<Row<U32>>) {
        for _ in 0..2 {
            let mut pair = rows.wait(2);
            dprint!("{}", &pair[..]);
            pair.pop_first(1);
            pair.pop();
        }
    }
}

#[test]
fn a_window_that_wraps_is_printed_in_order() {
    let report = n150().run(wrapping::Args {}.on(Core::new(0, 0))).unwrap();
    assert_eq!(report.printed()[1].text, "\n[2, 2]\n[3, 3]");
}
