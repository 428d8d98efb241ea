//! Kernels and functions that programs and the host share.

use library_tests as library;
use tt_kernel::prelude::*;
use tt_runtime::{Code, Tensor};

use crate::common::{CORE, blank, counting, n150, tiles, values};

#[tt_kernel::program(buffers(a = 2, c = 2))]
#[requires(x.shape() == y.shape())]
mod double {
    use tt_kernel::prelude::*;

    pub use library_tests::{feed, share, write};

    #[compute]
    fn twice<F: Format>(mut regs: DstRegs, count: u32, mut a: Consumer<F>, mut c: Producer<Bf16>) {
        for _ in share(count, 0, 1) {
            let tile = a.wait(1);
            let dst = regs.acquire();
            dst[0].add(&tile[0], &tile[0]);
            crate::common::emit(dst, 1, &mut c);
            tile.pop();
        }
    }
}

#[tt_kernel::program(buffers(a = 2, c = 2))]
#[requires(x.pages() == count, z.pages() == count)]
mod copy {
    use tt_kernel::prelude::*;

    pub use crate::common::{load, store};

    #[compute]
    fn pass(mut regs: DstRegs, count: u32, mut a: Consumer<Bf16>, mut c: Producer<Bf16>) {
        for _ in 0..count {
            let tile = a.wait(1);
            let dst = regs.acquire();
            dst[0].copy(&tile[0]);
            crate::common::emit(dst, 1, &mut c);
            tile.pop();
        }
    }
}

#[test]
fn programs_share_kernels_from_other_modules_and_crates() {
    let device = n150();
    let x = tiles(&device, &counting(3));
    let mut y = blank(&device, 3);
    let order = library::Order { reversed: true };
    device.run(double::Args { x: &x, y: &mut y, count: 3, order }.on(CORE)).unwrap();
    assert_eq!(values(&y), [6.0, 4.0, 2.0]);
    device.run(copy::Args { x: &x, z: &mut y, count: 3 }.on(CORE)).unwrap();
    assert_eq!(values(&y), [1.0, 2.0, 3.0]);
}

#[test]
fn a_shared_kernel_keeps_its_requirements_and_takes_a_format_at_launch() {
    let device = n150();
    let x: Tensor<Any> = tiles(&device, &counting(2)).into();
    let mut y = blank(&device, 2);
    let mut run = |count| {
        device.run(double::Args { x: &x, y: &mut y, count, order: library::Order { reversed: false } }.on(CORE))
    };
    assert_eq!(run(3).unwrap_err().code(), Code::Requirement);
    run(2).unwrap();
    assert_eq!(values(&y), [2.0, 4.0]);
}

#[tt_kernel::program]
mod shown {
    #[reader]
    pub use library_tests::show;
}

#[test]
fn a_shared_kernel_may_be_generic_over_a_trait() {
    let report = n150().run(shown::Args { value: library::Order { reversed: true } }.on(Cores::grid(2, 1))).unwrap();
    let lines: Vec<_> = report.printed().iter().map(|line| line.text.as_str()).collect();
    assert_eq!(lines, ["9"]);
}

#[reader]
fn show_share(noc: Noc0, items: u32) {
    dprint!("{:?}", library::share(items, noc.here().x, 4));
}

#[test]
fn one_function_serves_the_host_and_a_kernel() {
    let report = n150().run(show_share { items: 10 }.on(Core::new(1, 0))).unwrap();
    assert_eq!(library::share(10, 1, 4), Span::new(2, 5));
    assert_eq!(report.printed()[0].text, "2..5");
}

mod hidden {
    use tt_kernel::prelude::*;

    #[allow(unused_imports, reason = "the function below hides what it imports")]
    use library_tests::*;

    fn share(_: u32, _: u32, _: u32) -> Span {
        Span::new(0, 0)
    }

    #[reader]
    pub fn show() {
        dprint!("{:?}", share(10, 1, 4));
    }
}

#[test]
fn an_ordinary_function_that_hides_a_helper_is_not_taken_for_it() {
    let error = n150().run(hidden::show {}.on(CORE)).unwrap_err();
    assert!(error.to_string().contains("hidden::share` is an ordinary function"), "{error}");
}

#[tt_kernel::program(buffers(a = 2))]
#[requires(x.pages() == count)]
mod drained {
    use tt_kernel::prelude::*;

    pub use crate::common::load;

    #[writer]
    fn write(noc: Noc1, mut drain: library_tests::Drain) {
        drain.run(noc);
    }
}

#[test]
fn a_struct_of_handles_comes_from_another_crate() {
    let device = n150();
    let x = tiles(&device, &counting(3));
    let mut y = blank(&device, 3);
    device.run(drained::Args { x: &x, y: &mut y, count: 3 }.on(CORE)).unwrap();
    assert_eq!(values(&y), [1.0, 2.0, 3.0]);
}
