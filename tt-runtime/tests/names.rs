//! A call in a kernel means what rustc resolves it to, whatever its spelling.

use tt_kernel::Launch;
use tt_runtime::{Board, Core, Device};

fn printed(launch: Launch<'_>) -> String {
    Device::open(Board::N150).unwrap().run(launch).unwrap().printed()[0].text.clone()
}

mod helpers {
    use tt_kernel::prelude::*;

    /// The smaller of two sizes, where 0 means no limit.
    #[device]
    pub fn min(size: u32, limit: u32) -> u32 {
        if limit == 0 { size } else { core::cmp::min(size, limit) }
    }

    #[device]
    pub fn swap(pair: (u32, u32)) -> (u32, u32) {
        (pair.1, pair.0)
    }
}

#[tt_kernel::program]
mod own {
    use tt_kernel::prelude::*;

    use super::helpers::{self, min};

    #[device]
    fn max(a: u32, b: u32, c: u32) -> u32 {
        a.max(b).max(c)
    }

    #[reader]
    fn show(n: u32) {
        assert!(min(7, 0) == 7);
        dprint!("{:?}", (min(n, 0), max(1, n, 9), helpers::swap((n, 1))));
    }
}

#[test]
fn a_helper_may_have_the_name_of_a_standard_function() {
    assert_eq!(printed(own::Args { n: 7 }.on(Core::new(0, 0))), "(7, 9, (1, 7))");
}

#[tt_kernel::program]
mod renamed {
    use std::cmp::{max as min, min as least};

    use tt_kernel::prelude::*;
    use tt_kernel::{ChipCoord as Core, Span as Between};

    type Slot = u8;

    #[reader]
    fn show(n: u32) {
        let wraps: Slot = 200;
        dprint!(
            "{:?}",
            (min(n, 4), least(n, 4), Core::new(n, 1).row, Between::new(2, n).len(), wraps.wrapping_add(100))
        );
    }
}

#[test]
fn a_renamed_item_keeps_its_meaning() {
    assert_eq!(printed(renamed::Args { n: 7 }.on(Core::new(0, 0))), "(7, 4, 7, 5, 44)");
}

/// The macro of a kernel that stands alone cannot see these imports.
mod unseen {
    use std::cmp::{self, min};
    use std::mem::{replace, swap};

    use tt_kernel::prelude::*;

    #[reader]
    pub fn show(mut a: u32, mut b: u32) {
        swap(&mut a, &mut b);
        let old = replace(&mut b, min(a, min(9, 8)).pow(2));
        dprint!("{:?}", (a, b, old, cmp::max(-1, 2), std::primitive::usize::MAX));
    }
}

#[test]
fn standard_functions_are_found_behind_imports() {
    assert_eq!(printed(unseen::show { a: 1, b: 3 }.on(Core::new(0, 0))), "(3, 9, 1, 2, 4294967295)");
}

#[allow(unused, reason = "the traits are only in scope")]
mod beside_traits {
    use core::panic;
    use std::io::{Read, Write};
    use std::ops::{Add, RangeBounds};

    use tt_kernel::prelude::*;

    pub trait Other {
        const STEP: u32 = 1;

        fn pow(&self, _: u32) -> u32 {
            0
        }
    }

    impl Other for u32 {}

    #[device]
    fn least<T: Other + Ord + Copy>(a: T, b: T) -> T {
        a.min(b)
    }

    #[reader]
    pub fn show(noc: Noc0, n: u32) {
        let behind = &noc;
        behind.flush();
        if !(1..9).contains(&n) {
            panic!("too large");
        }
        dprint!("{:?}", (n.pow(2), least(n, 2)));
    }
}

#[test]
fn a_trait_that_rustc_passes_over_is_no_error() {
    assert_eq!(printed(beside_traits::show { n: 3 }.on(Core::new(0, 0))), "(9, 2)");
}

#[allow(unused, reason = "the trait is only in scope")]
mod rival_of_a_tensor {
    use tt_kernel::prelude::*;

    pub trait Count {
        fn pages(self) -> u32;
    }

    impl Count for Input<Bf16> {
        fn pages(self) -> u32 {
            1
        }
    }

    #[reader]
    pub fn show(x: Input<Bf16>) {
        dprint!("{}", x.pages());
    }
}

#[test]
fn a_tensors_own_method_comes_before_a_traits() {
    let device = Device::open(Board::N150).unwrap();
    let x = device.upload(&[0.0; 64 * 32], [64, 32]).unwrap();
    let report = device.run(rival_of_a_tensor::show { x: &x }.on(Core::new(0, 0))).unwrap();
    assert_eq!(report.printed()[0].text, "2");
}
