//! Indices and arithmetic that fail in a sample, and pages that nothing fills.

use tt_kernel_ir::Code;

use crate::expect;

/// A program whose reader runs `body` while it holds `tiles`, a window of `n` pages.
fn holding(requires: &str, body: &str) -> String {
    format!(
        "#[reader] #[requires(n > 0, {requires})]
        fn read(noc: Noc0, mut a: Producer<Bf16>, mut s: Scratch<Bf16>, n: u32, m: u32) {{
            let mut tiles = a.reserve(n);
            {body}
            noc.read_barrier();
            tiles.push();
        }}
        #[writer] fn write(mut a: Consumer<Bf16>, n: u32) {{ a.wait(n).pop(); }}"
    )
}

const BUFFERS: &str = "buffers(a = n, s = 4)";

#[test]
fn an_index_past_a_window_is_a_mistake_even_for_some_arguments() {
    let fill = "for i in 0..m { noc.zero(&mut tiles[i]); }";
    let errors = expect(&[Code::OutOfBounds], BUFFERS, &holding("true", fill));
    assert!(errors[0].text().contains("`#[requires(m <= n)]`"), "{}", errors[0].text());
    expect(&[], BUFFERS, &holding("m <= n", fill));
    expect(&[], &format!("{BUFFERS}, allow(TT0205)"), &holding("true", fill));
}

#[test]
fn an_index_by_the_core_says_how_large_the_grid_is() {
    expect(&[], BUFFERS, &holding("true", "if noc.here().x > 0 { noc.zero(&mut tiles[noc.here().x]); }"));
}

#[test]
fn any_other_index_is_a_mistake_only_if_no_sample_passes() {
    expect(&[], BUFFERS, &holding("true", "for i in 0..n { noc.zero(&mut s[i]); }"));
    expect(&[Code::OutOfBounds], BUFFERS, &holding("true", "for i in 0..n + 4 { noc.zero(&mut s[i]); }"));
}

#[test]
fn arithmetic_is_a_mistake_only_if_no_sample_passes() {
    expect(&[], BUFFERS, &holding("true", "for _ in 0..n - m { noc.flush(); }"));
    expect(&[Code::Arithmetic], BUFFERS, &holding("m > n", "for _ in 0..n - m { noc.flush(); }"));
    // Only a value beyond the small samples passes.
    expect(&[], BUFFERS, &holding("m > 0", "noc.zero(&mut s[(n - 40) % 4]);"));
}

/// A reader that runs `fill` on a window of `n` pages, and a writer that sends `written` of them to a tensor.
fn copying(fill: &str, written: &str) -> String {
    format!(
        "#[reader] #[requires(n > 0)]
        fn read(noc: Noc0, mut a: Producer<Bf16>, s: Scratch<U32>, n: u32) {{
            let mut tiles = a.reserve(n);
            {fill}
            noc.read_barrier();
            tiles.push();
        }}
        #[writer] fn write(noc: Noc1, y: Output<Bf16>, mut a: Consumer<Bf16>, n: u32) {{
            let tiles = a.wait(n);
            for i in 0..{written} {{ noc.write(&tiles[i], y.page(i)); }}
            noc.write_barrier();
            tiles.pop();
        }}"
    )
}

#[test]
fn a_page_that_nothing_fills_must_not_reach_a_tensor() {
    let short = "for i in 0..n - 1 { noc.zero(&mut tiles[i]); }";
    expect(&[Code::Unwritten], BUFFERS, &copying(short, "n"));
    expect(&[], BUFFERS, &copying(short, "n - 1"));
    expect(&[], &format!("{BUFFERS}, allow(TT0503)"), &copying(short, "n"));
}

#[test]
fn a_page_may_be_filled_where_no_sample_goes() {
    let steered = "if s[0].load(0) > 0 { noc.zero(&mut tiles[..]); }";
    expect(&[], BUFFERS, &copying(steered, "n"));
    expect(&[], BUFFERS, &copying("tiles.keep();", "n"));
}
