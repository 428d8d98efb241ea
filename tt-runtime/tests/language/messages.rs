//! `dprint!`, `assert!`, and the errors of arithmetic.

use tt_kernel::Launch;
use tt_kernel::prelude::*;
use tt_runtime::{Board, Code, Device, Error};

use crate::differential::printed;

const CORE: Core = Core::new(0, 0);

fn lines(launch: Launch<'_>) -> Vec<String> {
    printed(&Device::open(Board::N150).unwrap(), launch).unwrap()
}

fn error(launch: Launch<'_>) -> Error {
    Device::open(Board::N150).unwrap().run(launch).unwrap_err()
}

#[test]
fn dprint_formats_numbers_as_rust_does() {
    #[reader]
    fn show(n: i32, x: f32) {
        dprint!("{n} {} {0:?} {n:x} {:#x} {{{big}}}", n + 1, 255u8, big = u64::MAX);
        dprint!("{x} {x:?} {x:.3} {:.0} {} {:?}", 2.5, x > 1.0, 1e20f32);
    }
    for (n, x) in [(-2, 1.0), (40, 0.12345)] {
        let integers = format!("{n} {} {0:?} {n:x} {:#x} {{{big}}}", n + 1, 255u8, big = u64::MAX);
        // A float prints as with `{:?}` either way.
        let floats = format!("{x:?} {x:?} {x:.3} {:.0} {} {:?}", 2.5, x > 1.0, 1e20f32);
        assert_eq!(lines(show { n, x }.on(CORE)), [integers, floats]);
    }
}

#[test]
fn an_argument_that_is_shown_twice_is_evaluated_once() {
    #[reader]
    fn show(mut n: u32) {
        dprint!("{0} {0:#x}", {
            n += 1;
            n
        });
    }
    assert_eq!(lines(show { n: 9 }.on(CORE)), ["10 0xa"]);
}

#[test]
fn dprint_shows_cores_spans_and_pages() {
    #[tt_kernel::program(buffers(row(depth = 1, width = 4), tile = 1))]
    mod show {
        use tt_kernel::prelude::*;

        #[reader]
        fn show(noc: Noc0, work: Span, mut row: Scratch<Row<I32>>, mut tile: Scratch<Bf16>) {
            noc.fill(&mut row[0], -3);
            noc.fill(&mut tile[0], 0.0);
            noc.store(&mut tile[0], tile_index(20, 17), 1.5);
            dprint!("{} {work}", noc.here());
            dprint!("{}", &row[0]);
            dprint!("{}", &tile[0]);
        }
    }
    let lines = lines(show::Args { work: tt_kernel::split(5) }.on(Core::new(2, 3)));
    assert_eq!(lines[0], "(2, 3) 0..5");
    assert_eq!(lines[1].matches("-3").count(), 4, "{}", lines[1]);
    let rows: Vec<Vec<_>> = lines[2].trim().lines().map(|row| row.split_whitespace().collect()).collect();
    assert_eq!((rows.len(), rows[20].len(), rows[20][17]), (32, 32, "1.5"), "{}", lines[2]);
}

#[reader]
fn asserting(n: u32) {
    assert!(n != 1);
    assert!(n != 2, "{n} is too few for {}", n * 10);
    assert_eq!(n % 10, n.min(9), "two digits");
    assert_ne!(n + 1, 4);
    match n {
        4 => panic!("four"),
        5 => unreachable!(),
        _ => dprint!("passed"),
    }
}

#[test]
fn a_failed_assertion_says_what_failed() {
    assert_eq!(lines(asserting { n: 0 }.on(CORE)), ["passed"]);
    for (n, message) in [
        (1, "`n != 1` does not hold"),
        (2, "2 is too few for 20"),
        (10, "two digits"),
        (3, "`n + 1 != 4` does not hold: the two are 4 and 4"),
        (4, "four"),
        (5, "it reached `unreachable!`"),
    ] {
        let error = error(asserting { n }.on(CORE));
        assert_eq!(error.code(), Code::Assertion);
        assert!(error.diagnostics()[0].message.contains(message), "{error}");
    }
}

#[test]
fn overflow_and_division_by_zero_name_the_operands_and_the_line() {
    #[reader]
    fn share(tiles: u32, done: u32, cores: u32) {
        dprint!("{}", (tiles - done) / cores);
    }
    for ((tiles, done, cores), cause) in [((3, 4, 1), "3 - 4"), ((9, 4, 0), "5 / 0")] {
        let error = error(share { tiles, done, cores }.on(CORE));
        assert_eq!(error.code(), Code::Arithmetic);
        let text = error.to_string();
        assert!(
            text.contains(cause) && text.contains("messages.rs:") && text.contains("(tiles - done) / cores"),
            "{text}"
        );
    }
}

#[test]
fn usize_has_32_bits() {
    #[reader]
    fn widths(n: usize, wide: u64) {
        dprint!("{:?}", (n.leading_zeros(), wide as usize, !n, -1isize as usize));
        dprint!("{:?}", (usize::MAX, usize::BITS, isize::MIN));
        dprint!("{}", n * n);
    }
    let expected = ["(31, 5, 4294967294, 4294967295)", "(4294967295, 32, -2147483648)", "1"];
    assert_eq!(lines(widths { n: 1, wide: 1 << 32 | 5 }.on(CORE)), expected);
    assert_eq!(error(widths { n: 1 << 16, wide: 0 }.on(CORE)).code(), Code::Arithmetic);
}

#[test]
fn a_loop_that_never_ends_meets_the_step_limit() {
    #[reader]
    fn spin(step: u32) {
        let mut n = 1u32;
        while n != 0 {
            n = n.wrapping_add(step);
        }
    }
    assert_eq!(error(spin { step: 2 }.on(CORE).step_limit(1000)).code(), Code::StepLimit);
}
