//! Guards on unusual paths.

use tt_kernel_ir::Code;

use crate::{expect, readers};

#[test]
fn guards_that_every_path_closes_are_accepted() {
    readers(
        &[],
        &[
            "let w = b.wait(1); if on { w.pop(); } else { let v = w; v.pop(); }",
            "let w = b.wait(1); if on { panic!(); } w.pop();",
            "let w = if on { b.wait(1) } else { c.wait(1) }; w.pop();",
            "let w; if on { w = b.wait(1); } else { w = c.wait(2); } w.pop();",
            "let w = loop { if on { break b.wait(1); } }; w.pop();",
            "let w = 'found: { if on { break 'found b.wait(1); } c.wait(1) }; w.pop();",
            "let mut w = b.wait(1); for _ in 0..n { w.pop(); w = b.wait(1); } w.pop();",
            "let w = b.wait(1); loop { if on { w.pop(); break; } }",
            "let w = b.wait(1); for i in 0..n { if i == m { w.pop(); return; } } w.pop();",
            "let w = b.wait(1); let _ = w; _ = w; w.pop();",
            "let t = (b.wait(1), (n, c.wait(1))); let (w, _) = t; w.pop(); t.1.1.pop();",
            "let (mut v, mut w) = (b.wait(1), c.wait(1)); (v, w) = (w, v); mem::swap(&mut v, &mut w); v.pop(); w.pop();",
            "let mut w = b.wait(1); mem::replace(&mut w, c.wait(1)).pop(); w.pop();",
            "let [v, w] = [b.wait(1), c.wait(1)]; v.pop(); w.pop();",
            "for (i, w) in [b.wait(1), c.wait(1)].into_iter().enumerate() { if i == 0 { w.pop(); continue; } w.pop(); }",
            "match (b.wait(1), n) { (w, 0) if on => w.pop(), (w, _) => w.pop() }",
            "let mut end = &mut b; let v = end.wait(1); end = &mut c; let w = end.wait(1); v.pop(); w.pop();",
            "b.wait(b.depth()).pop();",
            "let mut t = (b.wait(1), n); t.0.pop(); t.0 = b.wait(1); t.0.pop();",
        ],
    );
}

#[test]
fn every_way_to_drop_a_guard_is_refused() {
    readers(
        &[Code::LeftOpen],
        &[
            "let w = b.wait(1); w;",
            "let w = b.wait(1); let w = c.wait(1); w.pop();",
            "let (w, _) = (b.wait(1), c.wait(1)); w.pop();",
            "(b.wait(1), c.wait(1)).0.pop();",
            "let [w, _] = [b.wait(1), { n; c.wait(1) }.pop()]; w.pop();",
            "let k = b.wait(1).len();",
            "let r = &mut b.wait(1); r.pop_first(1);",
            "let t = (b.wait(1), if on { return } else { n }); t.0.pop();",
            "let w = b.wait(1); let done = on && { w.pop(); true };",
            "'all: for _ in 0..n { let w = b.wait(1); for _ in 0..m { if on { continue 'all; } } w.pop(); }",
            "let w = b.wait(1); while on { w.pop(); break; }",
            "let mut w = b.wait(1); mem::replace(&mut w, c.wait(1)); w.pop();",
            "let mut w = b.wait(1); let r = &mut w; *r = c.wait(1); w.pop();",
            "let mut t = (b.wait(1), n); let r = &mut t; r.0 = c.wait(1); elsewhere(r); t.0.pop();",
            "match b.wait(1) { w if on => w.pop(), _ => {} }",
            "let w = b.wait(1); for w in [w].into_iter().step_by(2) { w.pop(); }",
            "dprint!(\"{}\", b.wait(1)[0]);",
        ],
    );
}

/// Checks the body of a reader that has structs and helpers to hide a window in.
#[track_caller]
fn with_holders(expected: &[Code], bodies: &[&str]) {
    for body in bodies {
        let items = format!(
            "#[device] struct Held<'a> {{ window: Waited<'a, Bf16>, tag: u32 }}
            #[device] struct Any<T>(T);
            #[device] fn hold(b: &mut Consumer<Bf16>) -> Held<'_> {{ Held {{ window: b.wait(1), tag: 1 }} }}
            #[device] fn tag(held: Held<'_>) -> u32 {{ let Held {{ tag, .. }} = held; tag }}
            #[device] fn finish(held: Held<'_>) {{ held.window.pop(); }}
            #[device] fn ignore(_: Any<Waited<'_, Bf16>>) {{}}
            #[device] fn clear(slot: &mut Option<Waited<'_, Bf16>>) {{ *slot = None; }}
            #[device] fn flush(slot: &mut Option<Waited<'_, Bf16>>) {{ if let Some(w) = slot.take() {{ w.pop(); }} }}
            #[reader] fn read(mut b: Consumer<Bf16>, n: u32, on: bool) {{ {body} }}
            #[writer] fn write(b: Producer<Bf16>) {{ elsewhere(b); }}"
        );
        expect(expected, "buffers(b = 4)", &items);
    }
}

#[test]
fn a_window_is_followed_through_other_functions() {
    with_holders(
        &[Code::LeftOpen],
        &[
            "tag(hold(&mut b));",
            "let k = hold(&mut b).tag;",
            "tag(hold(&mut b)); b.wait(1).pop();",
            "for _ in 0..n { tag(hold(&mut b)); b.wait(1).pop(); }",
            "let mut held = hold(&mut b); held.window.grow_to(2); held.window.pop_first(1); tag(held);",
            "ignore(Any(b.wait(1)));",
            "let mut slot = Some(b.wait(1)); clear(&mut slot); flush(&mut slot);",
        ],
    );
    with_holders(
        &[],
        &[
            "let mut held = hold(&mut b); held.window.grow_to(2); finish(held);",
            "let mut slot = on.then(|| b.wait(1)); flush(&mut slot); clear(&mut slot);",
            "let mut slot = Some(b.wait(1)); for i in 0..n { if i == 2 { flush(&mut slot); } } flush(&mut slot);",
            "elsewhere(hold(&mut b));",
            "let held = hold(&mut b); if on { panic!(); } finish(held);",
        ],
    );
}

#[test]
fn a_cycle_of_calls_is_one_error() {
    let items = "#[device] fn even(n: u32) -> bool { n == 0 || odd(n - 1) }
        #[device] fn odd(n: u32) -> bool { n != 0 && even(n - 1) }
        #[reader] fn read(n: u32) { even(n); }";
    expect(&[Code::NotInSubset], "", items);
}
