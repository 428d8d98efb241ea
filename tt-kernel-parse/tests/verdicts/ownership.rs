//! Guards on unusual paths.

use tt_kernel_ir::Code;

use crate::readers;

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
