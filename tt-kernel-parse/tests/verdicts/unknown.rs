//! What the macro cannot see: a mistake is an error only if it is one for every value, and nothing passes in silence.

use tt_kernel_ir::Code;
use tt_kernel_parse::Coverage;

use crate::program::{pair, totals};
use crate::{compiled, expect};

const PARAMS: &str = "n: u32, s: Scratch<U32>, table: [u32; 16], list: &[u32]";
const BUFFERS: &str = "buffers(a = 4, s = 1)";

/// The text of the warning of a program that compiles.
#[track_caller]
fn warning(options: &str, items: &str) -> String {
    expect(&[], options, items);
    let found = compiled(options, items);
    assert!(matches!(found.checked.unwrap().buffers, Coverage::LeftToLaunch(_)), "{items}");
    assert!(compiled(&format!("{options}, allow(TT0312)"), items).warning.is_none());
    let warning = found.warning.unwrap();
    assert_eq!(warning.diagnostic.code, Code::Unchecked);
    warning.text()
}

fn generic(items: &str) -> String {
    items.replace("read(", "read<const N: u32>(").replace("write(", "write<const N: u32>(")
}

#[test]
fn a_symbol_does_not_end_the_check() {
    for count in ["N", "n * N", "table[3]", "list.len() as u32", "(n as f32 * 0.5) as u32"] {
        expect(&[], &format!("{BUFFERS}, prove"), &generic(&totals(PARAMS, count, count)));
        expect(&[Code::Starved], BUFFERS, &generic(&totals(PARAMS, count, &format!("{count} + 1"))));
    }
}

#[test]
fn a_mistake_for_some_values_of_a_symbol_is_a_warning() {
    let blocks = generic(&pair("", "a.reserve(N).push();", "a.wait(N).pop();"));
    let text = warning("buffers(a = 4)", &blocks);
    assert!(text.contains("N = 5") && text.contains("`#[requires(N <= 4)]`"), "{text}");
    expect(&[], "buffers(a = 4), prove", &format!("#[requires(N <= 4)] {blocks}"));
    warning(BUFFERS, &totals(PARAMS, "table[3]", "n.max(1)"));
    warning(BUFFERS, &totals(PARAMS, "list[0]", "list[1]"));
    warning(BUFFERS, &generic(&totals(PARAMS, "N / 1024 / 64", "1")));
}

#[test]
fn a_requirement_that_cannot_be_evaluated_hides_no_mistake_of_every_sample() {
    let items = |popped| format!("#[requires(elsewhere(n))] {}", totals("n: u32", "n", popped));
    expect(&[Code::Starved], "buffers(a = 4)", &items("n + 1"));
    expect(&[], "buffers(a = 4), prove", &items("n"));
    let text = warning("buffers(a = 4)", &items("n / 2 * 2"));
    assert!(text.contains("`elsewhere(n)`, which the macro cannot evaluate"), "{text}");
}

#[test]
fn what_cannot_be_followed_is_named() {
    let cases = [
        (totals(PARAMS, "s[0].load(0)", "n"), "loaded data with no stated range"),
        (totals(PARAMS, "elsewhere(n)", "n"), "a value that the macro cannot see"),
        (pair(PARAMS, "elsewhere(&mut a);", "a.wait(2).pop();"), "hands a buffer to code"),
        (pair(PARAMS, "let mut w = a.reserve(2); elsewhere(&mut w); w.push();", "a.wait(1).pop();"), "hands a buffer"),
        (pair(PARAMS, "loop { a.reserve(1).push(); }", "loop { a.wait(1).pop(); }"), "run too long"),
    ];
    for (items, reason) in cases {
        let text = warning(BUFFERS, &items);
        assert!(text.contains(reason), "{text}");
    }
    let text = warning("buffers(a = elsewhere(n))", &pair("n: u32", "a.reserve(2).push();", "a.wait(2).pop();"));
    assert!(text.contains("cannot evaluate the depth `elsewhere(n)`"), "{text}");
}

#[test]
fn a_loaded_count_with_a_stated_range_is_checked() {
    let items = |range: &str| {
        format!(
            "#[reader] fn read(s: Scratch<U32>, mut a: Local<Bf16>) {{
                for i in 0..8 {{ let k = s[0].load_in(i, {range}); for _ in 0..k {{ a.reserve(1).push(); }} for _ in 0..k {{ a.wait(1).pop(); }} }}
             }}"
        )
    };
    expect(&[], &format!("{BUFFERS}, prove"), &items("0..=4"));
    let once = items("0..=5").replace("0..8", "0..1");
    let window = "#[reader] fn read(s: Scratch<U32>, mut a: Local<Bf16>) { let k = s[0].load_in(0, 5..=9); a.reserve(k).push(); a.wait(k).pop(); }";
    expect(&[Code::WindowTooLarge], BUFFERS, window);
    assert!(warning(BUFFERS, &once).contains("= 5"));
}

#[test]
fn shapes_are_checked_when_the_kind_of_page_is_generic() {
    let items = |popped| {
        let kernels = totals("x: Input<P>, y: Output<P>", "x.pages()", popped);
        let kernels = kernels.replace("read(", "read<P: Page>(").replace("write(", "write<P: Page>(");
        format!("#[requires(x.shape() == y.shape())] {kernels}")
    };
    assert!(compiled("buffers(a = 2)", &items("y.pages()")).warning.is_none());
    expect(&[], "buffers(a = 2)", &items("y.pages()"));
    expect(&[Code::Starved], "buffers(a = 2)", &items("y.pages() + 1"));
}

#[test]
fn unseen_code_does_not_turn_a_mistake_for_some_symbols_into_an_error() {
    let items = |last: u32| {
        format!(
            "const N: u32 = size_of::<u16>() as u32;
            #[reader] fn read(mut a: Producer<Bf16>) {{ elsewhere(&mut a); }}
            #[writer] fn write(mut a: Consumer<Bf16>) {{ a.wait(N).pop(); a.wait({last}).pop(); }}"
        )
    };
    expect(&[], "buffers(a = 2)", &items(2));
    expect(&[Code::WindowTooLarge], "buffers(a = 2)", &items(3));
}

/// rustc's message for it shows the standard library's source where that is installed, so `ui-tests` cannot hold it.
#[test]
fn a_built_in_method_without_its_argument_is_left_to_rustc() {
    expect(&[], "", "#[reader] fn read(n: u32) { dprint!(\"{}\", n.min()); }");
}
