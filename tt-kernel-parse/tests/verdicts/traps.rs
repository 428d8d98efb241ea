//! Indices and arithmetic that fail in a sample.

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
