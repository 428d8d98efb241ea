//! Correct kernels that drop values whose types only rustc knows. They compile without a warning.
#![deny(warnings, clippy::pedantic)]

use tt_kernel::prelude::*;

type Count = u32;
type Open<'a> = (Waited<'a, Bf16>, Count, Span);

#[device]
fn open(a: &mut Consumer<Bf16>, pages: Count) -> Open<'_> {
    (a.wait(pages), pages, Span::new(0, pages))
}

#[device]
fn close(open: Open<'_>) {
    open.0.pop();
}

#[device]
fn pick<T>(first: bool, a: T, b: T) -> T
where
    T: Copy,
{
    if first { a } else { b }
}

#[device]
fn both<'a>(a: &'a mut Consumer<Bf16>, b: &'a mut Consumer<Bf16>) -> [Waited<'a, Bf16>; 2] {
    [a.wait(1), b.wait(1)]
}

#[device]
fn same<T>(value: T) -> T {
    value
}

#[writer]
fn drain(noc: Noc1, mut a: Consumer<Bf16>, mut b: Consumer<Bf16>, early: bool) {
    let (window, _, pages) = open(&mut a, 2);
    for page in same(pages) {
        if early {
            break;
        }
        dprint!("{}", &window[page]);
    }
    let (lent, _) = same(&(1, 2));
    assert!(same(&window).len() > *lent && same(early));
    same(window).pop();

    let whole = open(&mut a, pick(early, 1, 2));
    dprint!("{}", whole.1);
    close(whole);
    for window in both(&mut a, &mut b) {
        window.pop();
    }
    let mut end = same(b);
    if early {
        same(end).wait(1).pop();
    } else {
        end.wait(2).pop();
    }
    same(noc).write_barrier();
}

#[test]
fn the_kernel_lowers_with_a_pop_for_each_wait() {
    let (a, b) = (tt_kernel::BufferDef::tiles("a", 2), tt_kernel::BufferDef::tiles("b", 2));
    let text = drain { a: &a, b: &b, early: true }.on(Core::new(0, 0)).to_string();
    let count = |verb: &str| text.lines().filter(|line| line.trim_start().starts_with(verb)).count();
    // The two windows of the array share the `pop` in the loop.
    assert_eq!((count("wait "), count("pop ")), (6, 5), "{text}");
}
