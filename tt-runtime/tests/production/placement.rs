//! Which kernels run on which cores, and with which arguments.

use tt_kernel::prelude::*;
use tt_kernel::{BufferDef, PerCore, split};

use crate::common::*;

#[writer]
fn paint(noc: Noc1, z: Output<Bf16>, work: Span, #[per_core] value: f32, mut tile: Scratch<Bf16>) {
    if work.is_empty() {
        return;
    }
    noc.fill(&mut tile[0], value);
    for page in work {
        noc.write(&tile[0], z.page(page));
    }
    noc.write_barrier();
}

#[test]
fn work_is_split_over_cores_in_their_order() {
    let (device, tile) = (n150(), &BufferDef::tiles("tile", 1));
    let value = PerCore::from_fn(|core| (10 * core.y + core.x) as f32);
    let cores = [Cores::row(5, 2..4), Core::new(7, 0).into()];
    for expected in [&[52.0, 52.0, 53.0, 53.0, 7.0][..], &[52.0]] {
        let z = &blank(&device, expected.len());
        device.run(paint { z, work: split(z.pages()), value: value.clone(), tile }.on(cores)).unwrap();
        assert_eq!(values(z), expected);
    }
}

#[test]
fn one_kernel_runs_on_two_groups_of_cores_with_other_arguments() {
    let (device, tile) = (n150(), &BufferDef::tiles("tile", 1));
    let z = &blank(&device, 3);
    let listed = [(Core::new(4, 4), Span::new(2, 3)), (Core::new(5, 4), Span::new(0, 1))].into_iter().collect();
    let first = paint { z, work: listed, value: 1.0.into(), tile }.on(Cores::row(4, 4..6));
    device.run(first.with(paint { z, work: Span::new(1, 2).into(), value: 2.0.into(), tile }.on(CORE))).unwrap();
    assert_eq!(values(z), [1.0, 2.0, 1.0]);
}

#[tt_kernel::program(buffers(tile = depth), args(depth: u32))]
mod checkerboard {
    use tt_kernel::prelude::*;

    #[device]
    fn mark(noc: Noc0, z: Output<Bf16>, tile: &mut Back<Bf16>, value: f32) {
        noc.fill(tile, value);
        noc.write(tile, z.page(2 * noc.here().y + noc.here().x));
        noc.write_barrier();
    }

    #[reader(when = (core.x + core.y) % 2 == parity)]
    fn black(noc: Noc0, z: Output<Bf16>, parity: u32, mut tile: Scratch<Bf16>) {
        mark(noc, z, &mut tile[0], 10.0 + parity as f32);
    }

    #[reader(when = (core.x + core.y) % 2 != parity)]
    fn white(noc: Noc0, z: Output<Bf16>, mut tile: Scratch<Bf16>) {
        let pages = tile.len();
        mark(noc, z, &mut tile[0], pages as f32);
    }
}

#[test]
fn when_places_kernels_by_core_and_arguments() {
    let device = n150();
    let mut z = blank(&device, 4);
    for (parity, expected) in [(0, [10.0, 3.0, 3.0, 10.0]), (1, [3.0, 11.0, 11.0, 3.0])] {
        device.run(checkerboard::Args { z: &mut z, parity, depth: 3 }.on(Cores::grid(2, 2))).unwrap();
        assert_eq!(values(&z), expected);
    }
}
