//! Arguments that are missing or stale. A program is lowered once and then holds none of them.

use tt_runtime::{Bf16, Code, Core, Cores, Device, PerCore, Span, Tensor, split};

use crate::judge::{judge, n150, numbers, refused};
use crate::mistake::source;

/// Transposes the grid of tiles, and leaves each tile as it is.
#[tt_kernel::program(buffers(tile = 1))]
mod reorder {
    use tt_kernel::prelude::*;

    #[reader]
    fn reorder(noc: Noc0, x: Input<Bf16>, z: Output<Bf16>, work: Span, mut tile: Scratch<Bf16>, done: Semaphore) {
        for page in work {
            noc.read(x.page(page), &mut tile[0]);
            noc.read_barrier();
            noc.write(&tile[0], z.page(page % x.page_columns() * x.page_rows() + page / x.page_columns()));
            noc.write_barrier();
        }
        noc.increment(done, noc.locate(noc.here()), 1);
        done.wait_eq(1);
        noc.atomic_barrier();
    }
}

/// Returns the tensors, so that the next ones lie elsewhere.
#[track_caller]
fn assert_reorders(device: &Device, rows: usize, columns: usize) -> [Tensor<Bf16>; 2] {
    let (values, width) = (numbers(rows * columns * 1024), 32 * rows);
    let x = device.upload(&values, [32 * rows, 32 * columns]).unwrap();
    let mut z = device.alloc([32 * columns, width]).unwrap();
    judge(device, reorder::Args { x: &x, z: &mut z, work: split(x.pages()) }.on(Cores::grid(4, 2))).unwrap();
    let element = |(row, column): (usize, usize)| {
        values[(column / 32 * 32 + row % 32) * 32 * columns + row / 32 * 32 + column % 32]
    };
    let expected: Vec<_> = (0..values.len()).map(|index| element((index / width, index % width))).collect();
    assert_eq!(device.download(&z).unwrap(), expected);
    [x, z]
}

#[test]
fn k35_idle_cores_with_fewer_arguments() {
    let device = n150();
    let [x, z] = &mut assert_reorders(&device, 1, 3);
    let work: PerCore<Span> = [(Core::new(0, 0), Span::new(0, 3))].into_iter().collect();
    refused(&device, reorder::Args { x, z, work }.on(Cores::grid(2, 1)), Code::Launch);
}

#[test]
fn k36_an_argument_that_the_host_leaves_out() {
    let host = |fields| {
        let tensors =
            "x: &dyn tt_kernel::TensorArg<tt_kernel::Bf16>, z: &mut dyn tt_kernel::TensorArg<tt_kernel::Bf16>";
        source!(reorder).with_host(&format!("fn host({tensors}) {{ let _ = reorder::Args {{ {fields} }}; }}"))
    };
    host("x, z").fails_types("E0063");
    host("x, z, work: tt_kernel::split(8), flag: true").fails_types("E0560");
    host("x, z, work: 8").fails_types("E0308");
}

#[test]
fn k37_an_address_kept_from_the_first_launch() {
    let device = n150();
    let [first, second] = [(); 2].map(|()| assert_reorders(&device, 2, 3));
    assert_ne!(first[1].address(), second[1].address());
    source!(reorder).edit("done: Semaphore", "done: u32").fails_types("E0308");
}

#[test]
fn k38_strides_kept_from_another_shape_of_the_same_size() {
    let device = n150();
    for (rows, columns) in [(2, 3), (3, 2), (1, 6)] {
        assert_reorders(&device, rows, columns);
    }
}
