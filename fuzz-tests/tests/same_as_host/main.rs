//! Generated programs with structs, enums, options, traits and closures give the same values as Rust and as kernels.
//!
//! `build.rs` draws them. `SCALAR_PROGRAMS` sets their number, and `SCALAR_SEED` the first seed.

use std::collections::HashSet;

use tt_kernel::Launch;
use tt_kernel::prelude::Core;
use tt_runtime::{Board, Device};

#[allow(warnings, clippy::all, reason = "nobody wrote these programs")]
mod host {
    include!(concat!(env!("OUT_DIR"), "/host.rs"));
}

#[allow(warnings, clippy::all, reason = "nobody wrote these programs")]
mod device {
    use tt_kernel::prelude::*;

    macro_rules! kernel {
        ($kernel:ident, $function:ident) => {
            #[reader]
            pub fn $kernel(inputs: &[(u32, u32)]) {
                for (a, b) in inputs {
                    dprint!("{:?}", $function(*a, *b));
                }
            }
        };
    }

    include!(concat!(env!("OUT_DIR"), "/device.rs"));
}

struct Case {
    seed: u64,
    source: &'static str,
    on_host: fn(u32, u32) -> Option<u32>,
    launch: fn(&[(u32, u32)]) -> Launch<'_>,
}

macro_rules! case {
    ($seed:literal, $kernel:ident, $function:ident, $source:literal) => {
        Case {
            seed: $seed,
            source: $source,
            on_host: host::$function,
            launch: |inputs| device::$kernel { inputs }.on(Core::new(0, 0)),
        }
    };
}

const CASES: &[Case] = &include!(concat!(env!("OUT_DIR"), "/cases.rs"));

#[test]
fn generated_programs_give_the_values_of_rust() {
    let device = Device::open(Board::N150).unwrap();
    let mut results = HashSet::new();
    for Case { seed, source, on_host, launch } in CASES {
        let mut rng = fastrand::Rng::with_seed(*seed);
        let mut number = || rng.u32(..) >> rng.u32(..32);
        let inputs: Vec<_> = (0..64).map(|_| (number(), number())).collect();
        let report = device.run(launch(&inputs)).unwrap_or_else(|error| panic!("seed {seed}: {error}\n{source}"));
        assert_eq!(report.printed().len(), inputs.len(), "seed {seed}");
        for (line, (a, b)) in report.printed().iter().zip(inputs) {
            let expected = on_host(a, b);
            assert_eq!(line.text, format!("{expected:?}"), "seed {seed}, with {a} and {b}:\n{source}");
            results.insert(expected);
        }
    }
    assert!(results.len() > 8 * CASES.len(), "the programs hardly depend on their inputs");
}
