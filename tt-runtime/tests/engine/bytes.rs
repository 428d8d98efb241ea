//! Pages of single bytes.

use tt_runtime::{Code, Core, Row, U8};

use crate::judge::{judge, n150, refused};

/// The two kernels of a core store to neighbouring bytes, and the writer sends the row.
#[tt_kernel::program(buffers(row(depth = 1, width = 5)), allow(TT0501))]
mod neighbours {
    use tt_kernel::prelude::*;

    #[reader]
    fn low(noc: Noc0, mut row: Scratch<Row<U8>>, done: Semaphore, end: u32) {
        noc.fill(&mut row[0][..end], 255);
        done.set(1);
    }

    #[writer]
    fn high(noc: Noc1, y: Output<Row<U8>>, mut row: Scratch<Row<U8>>, done: Semaphore) {
        noc.store(&mut row[0], 3, 7);
        noc.store_bits(&mut row[0], 4, 0x1234);
        done.wait_eq(1);
        noc.write(&row[0], y.page(0));
        noc.write_barrier();
    }
}

#[test]
fn races_and_garbage_are_followed_byte_by_byte() {
    let device = n150();
    let mut y = device.alloc::<Row<U8>>([1, 5]).unwrap();
    judge(&device, neighbours::Args { y: &mut y, end: 3 }.on(Core::new(0, 0))).unwrap();
    assert_eq!(device.download(&y).unwrap(), [255, 255, 255, 7, 0x34]);
    refused(&device, neighbours::Args { y: &mut y, end: 4 }.on(Core::new(0, 0)), Code::DataRace);
    refused(&device, neighbours::Args { y: &mut y, end: 2 }.on(Core::new(0, 0)), Code::Unwritten);
}

#[tt_kernel::program]
mod unpack {
    use tt_kernel::prelude::*;

    #[compute]
    fn copy(mut regs: DstRegs, x: Shard<Input<U8>>) {
        let dst = regs.acquire();
        dst[0].copy(&x[0]);
        dst.commit().release();
    }
}

#[test]
fn tile_math_refuses_bytes() {
    let device = n150();
    let x = device.upload_to::<U8>(&[1; 1024], [32, 32], tt_runtime::Sharding::height(Core::new(0, 0).into())).unwrap();
    refused(&device, unpack::Args { x: &x }.on(Core::new(0, 0)), Code::UnsupportedMath);
}
