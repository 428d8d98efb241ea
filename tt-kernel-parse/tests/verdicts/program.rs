//! Which samples are tried, which are held against a program, and what the witness is.

use tt_kernel_ir::ir::Fact;
use tt_kernel_ir::{Code, Core};
use tt_kernel_parse::Witness;

use crate::expect;

/// A reader and a writer round one buffer, with the same further parameters.
pub fn pair(params: &str, producer: &str, consumer: &str) -> String {
    format!(
        "#[reader] fn read(noc: Noc0, mut a: Producer<Bf16>, {params}) {{ {producer} }}
         #[writer] fn write(noc: Noc1, mut a: Consumer<Bf16>, {params}) {{ {consumer} }}"
    )
}

/// A pair that pushes and pops this many single pages.
pub fn totals(params: &str, pushed: &str, popped: &str) -> String {
    pair(
        params,
        &format!("for _ in 0..{pushed} {{ a.reserve(1).push(); }}"),
        &format!("for _ in 0..{popped} {{ a.wait(1).pop(); }}"),
    )
}

#[track_caller]
pub fn witness(code: Code, options: &str, items: &str) -> (Witness, String) {
    let error = expect(&[code], options, items).remove(0);
    (error.witness.unwrap(), error.diagnostic.help.unwrap())
}

pub fn values(witness: &Witness) -> Vec<(&str, &[i128])> {
    witness.values.iter().map(|(name, words)| (name.as_str(), &words[..])).collect()
}

#[test]
fn the_witness_is_the_smallest_and_holds_only_what_matters() {
    let ragged = totals("n: u32, unused: u32, block: u32", "n", "n.next_multiple_of(block)");
    let (found, help) = witness(Code::Starved, "buffers(a = 2)", &ragged);
    assert_eq!(values(&found), [("n", &[1][..]), ("block", &[2])]);
    assert!(help.ends_with("`#[requires(n % block == 0)]`"), "{help}");

    let (found, help) = witness(Code::Unconsumed, "buffers(a = 2)", &totals("n: u32", "n", "n.min(100)"));
    assert_eq!(values(&found), [("n", &[101][..])]);
    assert!(help.ends_with("`#[requires(n <= 100)]`"), "{help}");

    let (found, _) = witness(Code::Starved, "buffers(a = 2)", &totals("work: Span", "work.len()", "work.end"));
    assert_eq!(values(&found), [("work", &[1, 2][..])]);

    let (found, help) = witness(Code::Starved, "buffers(a = 2)", &totals("", "1000", "1001"));
    assert_eq!(found, Witness::default());
    assert!(!help.contains("requires"), "{help}");
}

#[test]
fn cores_and_shapes_are_sampled() {
    let (found, _) = witness(Code::Starved, "buffers(a = 2)", &totals("", "1", "1 + u32::from(noc.here().y == 7)"));
    assert_eq!(found.core, Core::new(0, 7));

    let (found, _) =
        witness(Code::Unconsumed, "buffers(a = 2)", &totals("x: Input<Bf16>", "x.pages()", "x.page_rows()"));
    assert!(found.facts.contains(&("x".into(), Fact::Columns, 2)), "{found:?}");
    expect(&[], "buffers(a = 2)", &totals("x: Input<Bf16>", "x.pages()", "x.page_rows() * x.page_columns()"));
}

#[test]
fn requirements_narrow_the_samples_and_hide_nothing_else() {
    let items =
        |popped| format!("#[requires(t == r * c, r % 4 == 0)] {}", totals("t: u32, r: u32, c: u32", "t", popped));
    expect(&[], "buffers(a = 2)", &items("r * c"));
    let (found, _) = witness(Code::NeverFreed, "buffers(a = 2)", &items("r * c.min(2)"));
    assert_eq!(values(&found), [("t", &[12][..]), ("r", &[4]), ("c", &[3])]);
}

#[test]
fn a_mistake_is_found_among_many_arguments() {
    let params = "b: u32, m: u32, n: u32, k: u32, h: u32, w: u32, bias: bool, last: bool";
    let pushed = "b * m * n * k * h * w + u32::from(bias && last && k > 2 && w % 2 == 0)";
    expect(&[Code::Unconsumed], "buffers(a = 2)", &totals(params, pushed, "b * m * n * k * h * w"));
}

#[test]
fn a_run_goes_on_past_what_it_cannot_see() {
    for unseen in [
        "for i in 0..N { noc.read_barrier(); }",
        "while s[0].load(0) == 0 {}",
        "receive_block(noc, &w, sender, ready, sent);",
        "noc.store(&mut w[0], tile_index(N, N), 1.0);",
        "ready.wait_eq(1);",
    ] {
        let producer = format!("for _ in 0..n {{ let mut w = a.reserve(1); {unseen} w.push(); }}");
        let items = pair("n: u32, s: Scratch<U32>, ready: Semaphore", &producer, "for _ in 0..=n { a.wait(1).pop(); }");
        expect(
            &[Code::Starved],
            "buffers(a = 2, s = 1)",
            &items.replace("sender, ready, sent", "noc.locate(noc.here()), ready, ready"),
        );
    }
}

#[test]
fn absurd_samples_are_not_held_against_a_program() {
    let own_turn = "for x in 0..WIDTH { if x == noc.here().x { a.reserve(1).push(); } }";
    for items in [
        totals("n: u32, m: u32", "n - m + m", "n.max(m)"),
        pair(
            "n: u32",
            "for _ in 0..n { a.reserve(1).push(); }",
            "assert!(n % 2 == 0); for _ in 0..n / 2 { a.wait(2).pop(); }",
        ),
        format!(
            "#[requires(width > 0)] {}",
            pair("width: u32", &own_turn.replace("WIDTH", "width"), "a.wait(1).pop();")
        ),
        pair("", &own_turn.replace("WIDTH", "4"), "a.wait(1).pop();"),
    ] {
        expect(&[], "buffers(a = 2)", &items);
    }
    expect(&[], "buffers(a = n * 512)", &totals("n: u32", "n", "n"));
    expect(&[], "buffers(a = 4096 / n)", &totals("n: u32", "n", "n"));
    expect(&[], "buffers(a = n / 32)", &totals("n: u32", "n", "n"));
}

#[test]
fn only_a_gap_between_placed_kernels_is_a_missing_end() {
    let items = |first: &str, second: &str| {
        let params = "mut a: Producer<Bf16>, n: u32, left: Cores, right: Cores";
        format!(
            "#[reader(when = {first})] fn one({params}) {{ a.reserve(1).push(); }}
             #[reader(when = {second})] fn two({params}) {{ a.reserve(1).push(); }}
             #[compute] fn work(mut a: Consumer<Bf16>) {{ a.wait(1).pop(); }}"
        )
    };
    expect(&[], "buffers(a = 1)", &items("core.x == 0", "core.x == 1"));
    expect(&[], "buffers(a = 1)", &items("core.x == 0", "core.x > 0 && core.x < n"));
    expect(&[], "buffers(a = 1)", &items("left.contains(core)", "right.contains(core)"));
    expect(&[], "buffers(a = 1)", &items("core.x == 0", "right.contains(core)"));
    expect(&[Code::MissingEnd], "buffers(a = 1)", &items("core.x < n", "core.x > n"));
    expect(&[Code::SharedProcessor], "buffers(a = 1)", &items("core.x == 0", "core.x < n"));
}

#[test]
fn a_window_may_wrap_for_data_movement() {
    let producer =
        "for _ in 0..n { let mut w = a.reserve(2); for i in 0..2 { noc.zero(&mut w[i]); } noc.read_barrier();
        w.push_first(1); w.push(); }";
    expect(&[], "buffers(a = 3)", &pair("n: u32", producer, "for _ in 0..2 * n { a.wait(1).pop(); }"));
}

#[test]
fn swapped_buffers_are_followed() {
    let items = |last| {
        format!(
            "#[compute] fn work(mut ping: Local<F32>, mut pong: Local<F32>, n: u32) {{
                ping.reserve(1).push();
                for _ in 0..n {{ pong.reserve(1).push(); ping.wait(1).pop(); mem::swap(&mut ping, &mut pong); }}
                {last}.wait(1).pop();
            }}"
        )
    };
    expect(&[], "buffers(ping = 1, pong = 1)", &items("ping"));
    expect(&[Code::Starved], "buffers(ping = 1, pong = 1)", &items("pong"));
}

#[test]
fn allow_defers_one_kind_of_error() {
    let starved = totals("n: u32", "n", "n + 1");
    expect(&[], "buffers(a = 2), allow(TT0301)", &starved);
    expect(&[], "buffers(a = 2)", &starved.replace("#[writer]", "#[writer(allow(TT0301))]"));
    expect(&[Code::Starved], "buffers(a = 2), allow(TT0304)", &starved);
    let too_large = pair("", "a.reserve(4).push();", "for _ in 0..4 { a.wait(1).pop(); }");
    expect(&[], "buffers(a = 2)", &too_large.replace("#[reader]", "#[reader(allow(TT0208))]"));
    expect(&[Code::WindowTooLarge], "buffers(a = 2)", &too_large.replace("#[writer]", "#[writer(allow(TT0208))]"));
}

#[test]
fn a_suggested_requirement_pins_a_value_or_a_core_if_nothing_else_will_do() {
    let cases = [
        ("core: Core", "core.x", "1", "core.x == 1"),
        ("n: u32", "n", "3", "n == 3"),
        ("n: u32", "n * n", "n", "n == 1"),
    ];
    for (params, pushed, popped, wanted) in cases {
        let help = crate::errors("buffers(a = 2)", &totals(params, pushed, popped)).remove(0).diagnostic.help.unwrap();
        assert!(help.ends_with(&format!("`#[requires({wanted})]`")), "{help}");
    }
}

#[test]
fn a_suggested_requirement_rules_out_every_mistake() {
    let (_, help) = witness(Code::Starved, "buffers(a = 2)", &totals("width: u32", "width / 32", "width.div_ceil(32)"));
    assert!(help.ends_with("`#[requires(width % 32 == 0)]`"), "{help}");
    let narrowed = format!(
        "#[requires(width >= 32, width % 2 == 0)] {}",
        totals("width: u32", "width / 32", "width.div_ceil(32)")
    );
    expect(&[Code::Starved], "buffers(a = 2)", &narrowed);
}

#[test]
fn equal_shapes_tie_two_tensors_together_and_leave_the_checks_on() {
    let program = |popped| {
        let kernels = totals("x: Input<Bf16>, y: Input<Bf16>", "x.pages()", popped);
        format!("#[requires(x.shape() == y.shape())] {kernels}")
    };
    expect(&[], "buffers(a = 2)", &program("y.pages()"));
    expect(&[Code::Starved], "buffers(a = 2)", &program("y.pages() + 1"));
}

#[test]
fn a_forgotten_attribute_and_a_misspelt_buffer_are_named() {
    let kernels = totals("n: u32", "n", "n");
    let unmarked = expect(&[Code::Declaration], "buffers(a = 2)", &kernels.replace("#[writer]", ""));
    assert!(unmarked[0].text().contains("`write` takes what only device code has"), "{}", unmarked[0].text());
    let misspelt = "#[reader] fn read(sines: Producer<Bf16>) {} #[writer] fn write(sine: Consumer<Bf16>) {}";
    let undeclared = expect(&[Code::Declaration], "buffers(sines = 2)", misspelt);
    assert!(undeclared[0].text().contains("did you mean `sines`?"), "{}", undeclared[0].text());
}

#[test]
fn l1_is_budgeted_for_each_core() {
    let kernels = |first: &str, second: &str| {
        format!("#[reader({first})] fn one(a: Scratch<Bf16>) {{}} #[writer({second})] fn other(b: Scratch<Bf16>) {{}}")
    };
    let apart = kernels("when = core.x == 0", "when = core.x > 0");
    expect(&[], "buffers(a = 500, b = 500)", &apart);
    expect(&[Code::L1Budget], "buffers(a = 1, b = 1000)", &apart);
    expect(&[Code::L1Budget], "buffers(a = 500, b = 500)", &kernels("", "when = core.x == 5"));
    let overlapping = kernels("when = core.x <= 1", "when = core.x >= 1");
    let errors = expect(&[Code::L1Budget], "buffers(a = 500, b = 500)", &overlapping);
    assert_eq!(errors[0].witness.as_ref().unwrap().core.x, 1);
}

#[test]
fn a_program_that_is_right_only_for_some_arguments_is_told_what_to_require() {
    let cases = [
        ("n: u32", "n", "n.max(1)", "n > 0"),
        ("work: Span", "work.len()", "work.len().max(1)", "!work.is_empty()"),
        ("n: u32, m: u32", "n * m", "n.max(1) * m.max(1)", "n > 0, m > 0"),
        ("n: u32, b: u32", "n", "(n / b * b).max(1)", "n % b == 0, n > 0"),
        ("x: Input<Bf16>, y: Output<Bf16>", "x.pages()", "y.pages()", "x.pages() == y.pages()"),
        ("x: Input<Bf16>, n: u32", "x.pages()", "n", "x.pages() == n"),
        ("n: u32, tiles: u32", "n.div_ceil(32)", "tiles", "tiles == n.div_ceil(32)"),
        ("x: Input<Bf16>", "x.page_columns()", "x.shape().2 / 32", "x.shape().2 % 32 == 0"),
        ("k: i32", "k.abs()", "k", "k >= 0"),
        ("n: u32, m: u16", "n", "m", "n == (m as u32)"),
        ("cores: Cores", "cores.width()", "cores.width().max(1)", "cores.width() > 0"),
        ("sizes: [u32; 2]", "sizes[0]", "sizes[1]", "sizes[0] == sizes[1]"),
        ("x: Option<Input<Bf16>>, on: bool", "u32::from(x.is_some())", "u32::from(on)", "x.is_some() == on"),
    ];
    for (params, pushed, popped, wanted) in cases {
        let items = totals(params, pushed, popped);
        let help = crate::errors("buffers(a = 2)", &items).remove(0).diagnostic.help.unwrap();
        assert!(help.ends_with(&format!("`#[requires({wanted})]`")), "{help}");
        expect(&[], "buffers(a = 2)", &format!("#[requires({wanted})] {items}"));
    }
}

#[test]
fn a_loop_that_has_nothing_to_do_with_the_core_hides_no_mistake() {
    let consumer = "if noc.here().x == 3 { return; } for _ in 0..2 { a.wait(1).pop(); }";
    expect(&[Code::Unconsumed], "buffers(a = 2)", &pair("", "for _ in 0..2 { a.reserve(1).push(); }", consumer));
}

#[test]
fn counts_that_are_cut_into_blocks_get_several_blocks_at_once() {
    let params = "h: u32, w: u32, d: u32, b: u32, c: u32, e: u32";
    let tiles = "h.div_ceil(32) * w.div_ceil(32) * d.div_ceil(32) * b * c * e";
    let wrong = format!("{tiles} + (h / 32).min(w / 32).min(d / 32).min(1) * (b ^ 3).min(1)");
    let (found, _) = witness(Code::Starved, "buffers(a = 2)", &totals(params, tiles, &wrong));
    assert_eq!(values(&found)[..3], [("h", &[32][..]), ("w", &[32]), ("d", &[32])]);
}
