//! Transfers that rely on the state of their NoC.

use tt_runtime::{Bf16, Code, Core, DramSharding, Placement, Row, U32};

use crate::judge::{judge, n150, numbers, refused};

#[tt_kernel::program(buffers(tiles = 4), allow(TT0312))]
mod second_page {
    use tt_kernel::prelude::*;

    /// What comes between setting the states and using them.
    #[device]
    #[derive(Clone, Copy)]
    pub enum Between {
        Nothing,
        Read,
        Zero,
        Increment,
        Write,
        Set,
        HalfPage,
        OtherChannel,
    }

    #[reader]
    fn copy(
        noc: Noc0,
        x: Input<Bf16>,
        y: InOut<Bf16>,
        mut tiles: Scratch<Bf16>,
        flag: Semaphore,
        sets: bool,
        between: Between,
    ) {
        noc.fill(&mut tiles[2], 0.0);
        if sets {
            noc.set_read_state(x.page(0));
            noc.set_write_state(y.page(0));
        }
        match between {
            Between::Nothing => {}
            Between::Read => noc.read(x.page(0), &mut tiles[1]),
            Between::Zero => noc.zero(&mut tiles[1]),
            Between::Increment => noc.increment(flag, noc.locate(noc.here()), 1),
            Between::Write => noc.write(&tiles[2], y.page(0)),
            Between::Set => noc.set(flag, noc.locate(noc.here()), 1),
            Between::HalfPage => noc.set_read_state(x.page(0).part(..512)),
            Between::OtherChannel => noc.virtual_channel(3).set_write_state(y.page(0)),
        }
        noc.read_with_state(x.page(1), &mut tiles[0]);
        noc.read_barrier();
        noc.write_with_state(&tiles[0], y.page(1));
        noc.write_barrier();
        noc.atomic_barrier();
    }
}

use second_page::Between;

#[test]
fn a_transfer_must_fit_the_state() {
    let device = n150();
    let one_bank = Placement::from(DramSharding::height(1));
    let mut y = device.upload_to::<Bf16>(&[0.0; 2048], [64, 32], one_bank).unwrap();
    let x = device.upload_to::<Bf16>(&numbers(2048), [64, 32], one_bank).unwrap();
    let args = second_page::Args { x: &x, y: &mut y, sets: true, between: Between::Nothing };
    judge(&device, args.on(Core::new(0, 0))).unwrap();
    assert_eq!(device.download(&y).unwrap()[1024..], numbers(2048)[1024..]);

    let lost_read = "this read uses the state of NoC 0, which another transfer has overwritten";
    let lost_write = "this write uses the state of NoC 0, which another transfer has overwritten";
    for (placement, sets, between, message) in [
        (one_bank, false, Between::Nothing, "which the kernel has not set"),
        (one_bank, true, Between::Read, lost_read),
        (one_bank, true, Between::Zero, lost_read),
        (one_bank, true, Between::Increment, lost_read),
        (one_bank, true, Between::Write, lost_write),
        (one_bank, true, Between::Set, lost_write),
        (one_bank, true, Between::HalfPage, "is of 2048 bytes, but the state is for 1024"),
        (one_bank, true, Between::OtherChannel, "is on virtual channel 1, but the state is for 3"),
        (Placement::Dram, true, Between::Nothing, "is meant for DRAM bank 1, but the state is for DRAM bank 0"),
        (Placement::L1, true, Between::Nothing, "`x` is interleaved in L1"),
    ] {
        let x = device.upload_to::<Bf16>(&numbers(2048), [64, 32], placement).unwrap();
        let launch = second_page::Args { x: &x, y: &mut y, sets, between }.on(Core::new(0, 0));
        let error = refused(&device, launch, Code::WrongState).to_string();
        assert!(error.contains(message), "{error}");
    }
}

#[tt_kernel::program(buffers(rows(depth = 100, width = x.page_width())))]
mod gather {
    use tt_kernel::prelude::*;

    #[reader]
    fn read(noc: Noc0, x: Input<Row<U32>>, mut rows: Scratch<Row<U32>>, keeps_state: bool) {
        if keeps_state {
            noc.set_read_state(x.page(0));
            for row in 0..100 {
                noc.read_with_state(x.page(row), &mut rows[row]);
            }
        } else {
            for row in 0..100 {
                noc.read(x.page(row), &mut rows[row]);
            }
        }
        noc.read_barrier();
    }
}

#[test]
fn small_reads_are_issued_sooner_with_a_state_and_a_large_one_is_refused() {
    let device = n150();
    let rows =
        |width| device.upload_to::<Row<U32>>(&vec![1; 100 * width], [100, width], DramSharding::height(1)).unwrap();
    let x = &rows(8);
    let cycles = |keeps_state| device.run(gather::Args { x, keeps_state }.on(Core::new(0, 0))).unwrap().cycles();
    assert!(cycles(true) + 800 < cycles(false), "{} and {}", cycles(true), cycles(false));

    judge(&device, gather::Args { x: &rows(2048), keeps_state: true }.on(Core::new(0, 0))).unwrap();
    refused(&device, gather::Args { x: &rows(2056), keeps_state: true }.on(Core::new(0, 0)), Code::WrongState);
}
