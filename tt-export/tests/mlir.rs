//! The TTKernel module, as text. Set `UPDATE_SNAPSHOTS` to accept a change, and then run `tools/mlir/check` on it.

use std::path::Path;

use tt_export::Export;
use tt_kernel::{Core, Cores};
use tt_runtime::{Bf16, Board, Device};

#[tt_kernel::program(buffers(a = 2, c = 2))]
mod centre {
    use tt_kernel::prelude::*;

    #[reader(when = core.x == 0)]
    fn send(noc: Noc0, x: Input<Bf16>, mut a: Producer<Bf16>, ready: Semaphore, sent: Semaphore) {
        let (row, mut tiles) = (noc.cover(Cores::row(0, 0..2)), a.reserve(2));
        for i in 0..2 {
            noc.read(x.page(i), &mut tiles[i]);
        }
        noc.read_barrier();
        ready.wait_eq(1);
        noc.multicast(&tiles[..], row);
        noc.multicast_set(sent, row, 1);
        noc.write_barrier();
        tiles.push();
    }

    #[reader(when = core.x > 0)]
    fn receive(noc: Noc0, mut a: Producer<Bf16>, ready: Semaphore, sent: Semaphore) {
        let tiles = a.reserve(2);
        noc.increment(ready, noc.locate(Core { x: 0, y: 0 }), 1);
        sent.wait_eq(1);
        tiles.push();
        noc.atomic_barrier();
    }

    #[compute]
    fn r#return(mut regs: DstRegs, limit: u32, mut a: Consumer<Bf16>, mut c: Producer<Bf16>) {
        let (tiles, mut out, dst) = (a.wait(2), c.reserve(1), regs.acquire());
        dst[0].sub_bcast_col(&tiles[0], &tiles[1]);
        let mut größe = 1;
        loop {
            if größe >= limit {
                break;
            }
            dst[0].mul_scalar(0.5);
            größe *= 2;
        }
        dprint!("\"{größe}\" {{}} \\\n");
        let dst = dst.commit();
        dst[0].pack(&mut out[0]);
        dst.release();
        tiles.pop();
        out.push();
    }

    #[writer]
    fn write(noc: Noc1, y: Output<Bf16>, work: Span, mut c: Consumer<Bf16>) {
        let tile = c.wait(1);
        for page in work {
            noc.write(&tile[0], y.page(page));
        }
        noc.write_barrier();
        tile.pop();
    }
}

#[tt_kernel::program(buffers(page = 1))]
mod both_ways {
    use tt_kernel::prelude::*;

    #[reader]
    fn copy(east: Noc0, west: Noc1, x: Input<Bf16>, y: Output<Bf16>, mut page: Scratch<Bf16>) {
        east.read(x.page(0), &mut page[0]);
        east.read_barrier();
        west.write(&page[0], y.page(0));
        west.write_barrier();
    }
}

#[test]
fn a_module_is_as_before() {
    let device = Device::open(Board::N150).unwrap();
    let (x, mut y) = (device.alloc::<Bf16>([32, 64]).unwrap(), device.alloc::<Bf16>([32, 64]).unwrap());
    let args = centre::Args { x: &x, y: &mut y, limit: 5, work: tt_kernel::split(2) };
    let export = Export::new(&device, args.on(Cores::row(0, 0..2))).unwrap();
    assert!(export.not_in_mlir().is_empty());

    let module = export.text("centre.mlir").unwrap();
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/snapshots/centre.mlir");
    if std::env::var_os("UPDATE_SNAPSHOTS").is_some() {
        std::fs::write(&path, module).unwrap();
    }
    assert!(module == std::fs::read_to_string(&path).unwrap(), "the module is now:\n{module}");
}

#[test]
fn a_kernel_beyond_the_dialect_is_named_and_keeps_its_cpp() {
    let device = Device::open(Board::N150).unwrap();
    let (x, mut y) = (device.alloc::<Bf16>([32, 32]).unwrap(), device.alloc::<Bf16>([32, 32]).unwrap());
    let export = Export::new(&device, both_ways::Args { x: &x, y: &mut y }.on(Core::new(0, 0))).unwrap();

    let [omission] = export.not_in_mlir() else { panic!("{:?}", export.not_in_mlir()) };
    assert!(omission.message.starts_with("`copy` is not in") && omission.message.contains("NoC"), "{omission:?}");
    let module = export.text("both_ways.mlir").unwrap();
    assert!(module.contains(&omission.message) && !module.contains("func.func"), "{module}");
    assert!(export.text("kernels/copy.cpp").is_some());
}
