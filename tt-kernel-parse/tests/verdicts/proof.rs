//! What is proved, and the mistakes that only the proof's gaps lead to.

use tt_kernel_ir::Code;
use tt_kernel_parse::Coverage;

use crate::program::{pair, totals, values, witness};
use crate::{compiled, expect};

const SINGLES: &str = "for _ in 0..n { a.reserve(1).push(); }";

#[track_caller]
fn proved(options: &str, items: &str) {
    expect(&[], &format!("{options}, prove"), items);
}

#[test]
fn every_way_to_count_blocks_is_proved_against_every_other() {
    let ways = [
        "for _ in 0..n { let k = 1; MOVE }",
        "for i in (0..n).step_by(b as usize) { let k = (n - i).min(b); MOVE }",
        "for i in 0..n.div_ceil(b) { let k = n.min(i * b + b) - i * b; MOVE }",
        "for i in 0..(n + b - 1) / b { let k = if (i + 1) * b > n { n - i * b } else { b }; MOVE }",
        "for _ in 0..n / b { let k = b; MOVE } if n % b != 0 { let k = n % b; MOVE }",
        "let mut done = 0; while done < n { let k = b.min(n - done); MOVE done += k; }",
        "let mut left = n; while left > 0 { let k = left.min(b); MOVE left -= k; }",
        "for i in (0..n).step_by(b as usize) { for _ in i..n.min(i + b) { let k = 1; MOVE } }",
    ];
    for producer in ways.map(|way| way.replace("MOVE", "a.reserve(k).push();")) {
        for consumer in ways.map(|way| way.replace("MOVE", "a.wait(k).pop();")) {
            proved("buffers(a = 2 * b)", &pair("n: u32, b: u32", &producer, &consumer));
        }
    }
}

#[test]
fn other_forms_of_loops_and_windows_are_proved() {
    for consumer in [
        "for _ in (1..=n).rev() { a.wait(1).pop(); }",
        "let mut i = 0; loop { if i == n { break; } a.wait(1).pop(); i += 1; }",
        "if n == 0 { return; } let mut i = 0; loop { a.wait(1).pop(); i += 1; if i >= n { break; } }",
        "for i in 0..2 * n { if i % 2 == 1 { continue; } a.wait(1).pop(); }",
        "for i in 0..n + 9 { if i == n { return; } a.wait(1).pop(); } a.wait(1).pop();",
        "for i in 0..=n { if i > 0 { a.wait(1).pop(); } }",
        "for i in 0..n { let mut w = a.wait((n - i).min(2)); w.truncate(1); w.pop(); }",
        "for i in (0..n).step_by(4) { let mut w = a.wait(0); for j in 0..(n - i).min(4) { w.grow_to(j + 1); } w.pop(); }",
        "for i in (0..n).step_by(4) { let mut w = a.wait((n - i).min(4)); for _ in 0..w.len() { w.pop_first(1); } w.pop(); }",
    ] {
        proved("buffers(a = 4)", &pair("n: u32", SINGLES, consumer));
    }
}

#[test]
fn requirements_are_part_of_the_proof() {
    let blocks = pair("n: u32, b: u32", SINGLES, "for _ in 0..n / b { a.wait(b).pop(); }");
    proved("buffers(a = 8)", &format!("#[requires(n % b == 0, 8 % b == 0)] {blocks}"));
    proved("buffers(a = 3 * b)", &format!("#[requires(n.is_multiple_of(b))] {blocks}"));
    let shapes = totals("x: Input<Bf16>, y: Output<F32>", "x.pages()", "y.page_rows() * y.shape().2.div_ceil(32)");
    proved("buffers(a = 2)", &format!("#[requires(x.shape() == y.shape())] {shapes}"));
    proved("buffers(a = 2)", &totals("x: Banks<Input<Bf16>>, y: Banks<Output<Bf16>>", "x.banks()", "y.banks()"));
    proved("buffers(a = 2)", &format!("#[requires(t == r * c)] {}", totals("t: u32, r: u32, c: u32", "t", "c * r")));
}

/// The reader fills all of `a` and then `b`, and the writer takes one of each in turn.
fn one_after_the_other(requires: &str) -> String {
    format!(
        "{requires}
         #[reader] fn read(n: u32, mut a: Producer<Bf16>, mut b: Producer<Bf16>) {{
            for _ in 0..n {{ a.reserve(1).push(); }}
            for _ in 0..n {{ b.reserve(1).push(); }}
         }}
         #[writer] fn write(n: u32, mut a: Consumer<Bf16>, mut b: Consumer<Bf16>) {{
            for _ in 0..n {{ let first = a.wait(1); b.wait(1).pop(); first.pop(); }}
         }}"
    )
}

#[test]
fn capacity_decides_a_deadlock() {
    proved("buffers(a = n, b = 1)", &one_after_the_other(""));
    proved("buffers(a = 600, b = 1)", &one_after_the_other("#[requires(n <= 600)]"));
    let (found, help) = witness(Code::WaitCycle, "buffers(a = 600, b = 1)", &one_after_the_other(""));
    assert_eq!(values(&found), [("n", &[601][..])]);
    assert!(help.ends_with("`#[requires(n <= 600)]`"), "{help}");
}

#[test]
fn a_ring_of_three_kernels_is_proved_or_refused() {
    let items = |early: &str| {
        format!(
            "#[reader] fn read(n: u32, mut a: Producer<Bf16>, mut c: Consumer<Bf16>) {{
                for i in 0..n {{ if {early} {{ c.wait(1).pop(); a.reserve(1).push(); }} else {{ a.reserve(1).push(); c.wait(1).pop(); }} }}
             }}
             #[compute] fn work(n: u32, mut a: Consumer<Bf16>, mut b: Producer<Bf16>) {{
                for _ in 0..n {{ a.wait(1).pop(); b.reserve(1).push(); }}
             }}
             #[writer] fn write(n: u32, mut b: Consumer<Bf16>, mut c: Producer<Bf16>) {{
                for _ in 0..n {{ b.wait(1).pop(); c.reserve(1).push(); }}
             }}"
        )
    };
    proved("buffers(a = 1, b = 1, c = 1)", &items("false"));
    let (found, _) = witness(Code::WaitCycle, "buffers(a = 1, b = 1, c = 1)", &items("i == 1_000_002"));
    assert_eq!(values(&found), [("n", &[1_000_003][..])]);
}

#[test]
fn a_mistake_that_needs_a_million_tiles_has_its_witness() {
    let single = |count: &str| format!("for _ in 0..{count} {{ a.wait(1).pop(); }}");
    let cases = [
        (Code::Unconsumed, single("n.min(1_000_002)"), 1_000_003),
        (Code::NeverFreed, single("n % 1_000_003"), 1_000_003),
        (Code::Starved, single("n + n / 1_000_003"), 1_000_003),
        (Code::Starved, single("n + u32::from(n == 1_000_003)"), 1_000_003),
        (Code::Starved, single("n + n / 1000 / 1000"), 1_000_000),
        (Code::NeverFreed, single("u32::from(n as u16)"), 65_536),
        (Code::NeverFreed, single("n & 0xFFFFF"), 1 << 20),
        (Code::Unconsumed, "for i in 0..n { if i >= 1_000_002 { return; } a.wait(1).pop(); }".into(), 1_000_003),
        (
            Code::Unconsumed,
            "let mut k = 0u8; for _ in 0..n { k = k.wrapping_add(1); if k != 0 { a.wait(1).pop(); } }".into(),
            256,
        ),
        (Code::Unconsumed, "for i in 0..n { if i != 1_000_002 { a.wait(1).pop(); } }".into(), 1_000_003),
        (Code::Unconsumed, "for i in 0..n { if i == 1_000_002 { break; } a.wait(1).pop(); }".into(), 1_000_003),
        (
            Code::WindowTooLarge,
            "for i in 0..n { let mut w = a.wait(if i > 1_000_001 { 3 } else { 1 }); w.truncate(1); w.pop(); }".into(),
            1_000_003,
        ),
    ];
    for (code, consumer, n) in cases {
        let errors = crate::errors("buffers(a = 2)", &pair("n: u32", SINGLES, &consumer));
        let error = errors.first().unwrap_or_else(|| panic!("{consumer} is accepted"));
        assert_eq!(values(error.witness.as_ref().unwrap()), [("n", &[n][..])], "{consumer}");
        // A window that is too large also waits for more than is left.
        assert!(error.diagnostic.code == code || code == Code::WindowTooLarge, "{}", error.text());
        assert!(error.text().contains(&format!("`#[requires(n <= {})]`", n - 1)), "{}", error.text());
    }
}

#[test]
fn large_arguments_that_no_launch_has_are_no_witness() {
    let capped = "for _ in 0..n.min(1_000_002) { a.wait(1).pop(); }";
    proved("buffers(a = 2)", &format!("#[requires(n < 1_000_003)] {}", pair("n: u32", SINGLES, capped)));
    proved("buffers(a = 2)", &pair("n: u32", &format!("assert!(n <= 70_000); {SINGLES}"), capped));
    let in_loop = "for i in 0..n { assert!(i < 70_000); a.reserve(1).push(); }";
    expect(&[], "buffers(a = 2)", &pair("n: u32", in_loop, capped));
    expect(&[], "buffers(a = n)", &pair("n: u32", SINGLES, capped));
}

#[test]
fn a_program_that_is_not_proved_says_why_and_may_demand_proof() {
    let halving = "let mut left = n; while left > 0 { for _ in 0..left - left / 2 { a.wait(1).pop(); } left /= 2; }";
    let items = pair("n: u32", SINGLES, halving);
    let sampled = compiled("buffers(a = 2)", &items);
    let Coverage::Sampled(why) = sampled.checked.unwrap().buffers else { panic!("it is not sampled") };
    assert!(why.starts_with("`write` has a loop whose number of rounds the proof cannot find, at test.rs:4:"), "{why}");
    assert!(sampled.warning.is_none());
    expect(&[Code::NotProved], "buffers(a = 2), prove", &items);
}

#[test]
fn an_assertion_that_comes_after_the_hang_proves_nothing() {
    let producer = "for _ in 0..n.min(1 << 20) { a.reserve(1).push(); }";
    let items = pair("n: u32", producer, "for _ in 0..n { a.wait(1).pop(); } assert!(n <= 1 << 20);");
    expect(&[Code::NotProved], "buffers(a = 2), prove", &items);
}

#[test]
fn a_requirement_of_large_arguments_hides_no_mistake() {
    expect(
        &[Code::Starved],
        "buffers(a = 2)",
        &format!("#[requires(n >= 1_000_000)] {}", totals("n: u32", "n", "n + 1")),
    );
}

#[test]
fn the_requirement_for_a_large_witness_covers_its_product() {
    let items = totals("n: u32, m: u32", "n * m", "(n * m).min(1_000_002)");
    let (_, help) = witness(Code::Unconsumed, "buffers(a = 2)", &items);
    assert!(
        help.ends_with("`#[requires(n * m <= 1000002)]`") || help.ends_with("`#[requires(1000002 >= n * m)]`"),
        "{help}"
    );
}

#[test]
fn a_short_loop_over_an_array_of_buffers_is_proved() {
    let items = "#[reader] fn read(mut a: [Producer<Bf16>; 3]) { for b in &mut a { b.reserve(1).push(); } }
        #[writer] fn write(mut a: [Consumer<Bf16>; 3]) { for b in &mut a { b.wait(1).pop(); } }";
    proved("buffers(a = 1)", items);
}
