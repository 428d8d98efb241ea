//! Mistakes that only the values show. A card would give a wrong result for them, and no error.

use tt_export::Export;
use tt_runtime::{Board, Code, Core, Device, Launch, Result, Tensor};

use crate::stand_in::StandIn;

#[tt_kernel::program(buffers(pair = 2))]
mod reduce {
    use tt_kernel::prelude::*;

    /// The scaler is `x` itself, unless it is `filled`.
    #[reader]
    fn read(noc: Noc0, x: Input<Bf16>, filled: bool, mut pair: Producer<Bf16>) {
        let mut tiles = pair.reserve(2);
        noc.read(x.page(0), &mut tiles[0]);
        if filled {
            fill_scaler(noc, &mut tiles[1], 1.0);
        } else {
            noc.read(x.page(0), &mut tiles[1]);
        }
        noc.read_barrier();
        tiles.push();
    }

    #[compute]
    fn math(mut regs: DstRegs<Acc32>, sums: bool, mut pair: Consumer<Bf16>) {
        let tiles = pair.wait(2);
        let dst = regs.acquire();
        if sums {
            dst[0].reduce_sum_row(&tiles[0], &tiles[1]);
        } else {
            dst[0].reduce_max_row(&tiles[0], &tiles[1]);
        }
        dst.commit().release();
        tiles.pop();
    }
}

fn launch(x: &Tensor<tt_runtime::Bf16>, sums: bool, filled: bool) -> Launch<'_> {
    reduce::Args { x, filled, sums }.on(Core::new(0, 0))
}

fn run(device: &Device, row: [f32; 32], sums: bool, filled: bool) -> Result<()> {
    device.run(launch(&device.upload(&row.repeat(32), [32, 32])?, sums, filled)).map(drop)
}

#[test]
fn the_dst_fault_and_a_wrong_scaler_never_reach_the_device() {
    let worker = StandIn::new("works");
    let device = worker.options().open().unwrap();
    let mut cancelling = [0.0; 32];
    (cancelling[0], cancelling[8], cancelling[16]) = (-1.0, -f32::EPSILON, 1.0);
    assert_eq!(run(&device, cancelling, true, true).unwrap_err().code(), Code::DstFault);
    assert_eq!(run(&device, [2.5; 32], false, false).unwrap_err().code(), Code::MaximumScaler);
    let infinite = device.upload(&[f32::INFINITY; 1024], [32, 32]).unwrap();
    let refusing = launch(&infinite, true, true).allow_dst_fault(true).refuse_non_finite(true);
    assert_eq!(device.run(refusing).unwrap_err().code(), Code::NonFinite);
    assert_eq!(worker.log().len(), 1);

    run(&device, [1.0; 32], true, true).unwrap();
    run(&device, [1.0; 32], false, false).unwrap();
    assert_eq!(worker.log().iter().filter(|line| *line == "launch reduce").count(), 2);
}

#[test]
fn other_launches_fetch_nothing() {
    let worker = StandIn::new("works");
    let device = worker.options().open().unwrap();
    let on_device = crate::copied(&device, &crate::stand_in::counting(&device).0).unwrap();
    device.run(launch(&on_device, false, true)).unwrap();
    device.run(launch(&on_device, true, true).allow_dst_fault(true)).unwrap();
    assert!(!worker.log().contains(&"read".into()));
    device.run(launch(&on_device, true, true)).unwrap();
    assert!(worker.log().contains(&"read".into()));
}

#[test]
fn an_export_lists_what_it_cannot_check() {
    let listed = |board, sums, filled| {
        let device = Device::open(board).unwrap();
        let export = Export::new(&device, launch(&device.alloc([32, 32]).unwrap(), sums, filled)).unwrap();
        assert!(export.assumptions().iter().all(|it| export.text("reduce_op.py").unwrap().contains(it)));
        export.assumptions().join("; ")
    };
    assert!(listed(Board::N150, true, true).ends_with("(TT0505)"));
    assert!(listed(Board::N150, false, false).ends_with("(TT0507)"));
    assert_eq!(listed(Board::N150, false, true) + &listed(Board::P150, true, true), "");
}
