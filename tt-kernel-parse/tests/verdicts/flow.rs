//! Transfers in flight, and constants out of range. `N` is a constant that the macro cannot see.

use tt_kernel_ir::Code;

use crate::{expect, readers};

#[test]
fn production_idioms_are_accepted() {
    readers(
        &[],
        &[
            // Look-ahead: the next page is in flight while this one is pushed.
            "let mut w = a.reserve(1); noc.read(x.page(0), &mut w[0]);
             for i in 1..n { noc.read_barrier(); w.grow_to(2); noc.read(x.page(i), &mut w[1]); w.push_first(1); }
             noc.read_barrier(); w.push();",
            // The same, with a transaction id for each block.
            "let mut w = a.reserve(0);
             for k in 0..n {
                 let at = w.len(); w.grow_to(at + m);
                 for i in 0..m { noc.transaction(k % 2).read(x.page(i), &mut w[at + i]); }
                 if k > 0 { noc.transaction((k - 1) % 2).read_barrier(); w.push_first(m); }
             }
             noc.read_barrier(); w.push();",
            "for i in 0..n { let w = b.wait(1); noc.write(&w[0], x.page(i)); noc.flush(); w.pop(); } noc.write_barrier();",
            "let mut w = b.wait(2); noc.write(&w[1], x.page(0)); w.pop_first(1); noc.flush(); w.pop(); noc.write_barrier();",
            "let w = a.reserve(1); noc.write(&w[0], x.page(0)); w.push(); noc.write_barrier();",
            "let mut w = a.reserve(4); w.grow_to(1); noc.read(x.page(0), &mut w[3]); w.push_first(1); noc.read_barrier(); w.push();",
            "let mut w = a.reserve(2); noc.read(x.page(0), &mut w[1]); w.truncate(1); w.push(); noc.read_barrier();",
            "noc.read(x.page(0).part(0..16), &mut s[0][0..16]); noc.store(&mut s[0], 16, 1); s[1].load(0); noc.read_barrier();",
            "for i in 0..n { noc.write(&s[0], x.page(i)); s[0].load(0); } noc.write_barrier();",
            // A transfer and its barrier under the same condition.
            "let mut w = a.reserve(1); if on { noc.read(x.page(0), &mut w[0]); } if on { noc.read_barrier(); } w.push();",
            "let mut w = a.reserve(1); if N > 0 { noc.read(x.page(0), &mut w[0]); } if N == 0 { w.push(); return; } noc.read_barrier(); w.push();",
            "for i in 0..n { noc.increment(flag, noc.locate(noc.here()), 1); } if n > 0 { noc.atomic_barrier(); }",
            "for i in 0..N { noc.write(&s[0], x.page(i)); if i == N - 1 { noc.write_barrier(); } }",
            "let mut w = a.reserve(1); noc.read(x.page(0), &mut w[0]); for _ in 0..N { noc.read_barrier(); } w.push();",
            "let mut w = a.reserve(1); noc.read(x.page(0), &mut w[0]); elsewhere(noc); w.push();",
            "let mut w = a.reserve(1); noc.read(x.page(0), &mut w[0]); if s[0].load(0) > 0 { noc.read_barrier(); } w.push();",
            "let w = b.wait(1); noc.multicast(&w, noc.cover(Cores::row(0, 0..0))); w.pop();",
            // Constants that are out of range only in rounds that do not get there.
            "for i in 0..8 { if i < n { s[i].load(0); } }",
            "for i in 0..8 { if i >= n { break; } s[i].load(0); }",
            "for i in 0..8 { for _ in i..n { s[i].load(0); } }",
            "for i in 0..100 { if i == 4 { break; } s[i].load(0); }",
            "for i in 0..8 { if elsewhere(i) { s[i].load(0); } }",
            "let mut at = 0; for _ in 0..8 { if at < n { s[at].load(0); } at += 1; }",
            "for i in 0..n { let before = if i >= m { i - 1 } else { 0 }; x.page(before); }",
            "let k = 4; if k < 4 { s[k].load(0); } for _ in k..4 { s[k].load(0); }",
            "noc.cover(Cores::row(20, 3..3)); noc.locate(Core::new(13, 9)); noc.cover(Cores::grid(14, 10));",
        ],
    );
}

#[test]
fn a_missing_barrier_is_found_whatever_is_unknown() {
    readers(
        &[Code::ReadInFlight],
        &[
            "for t in 0..N { let mut w = a.reserve(1); noc.read(x.page(t), &mut w[0]); w.push(); } noc.read_barrier();",
            "let mut w = a.reserve(s[0].load(0)); for i in 0..w.len() { noc.read(x.page(i), &mut w[i]); } w.push();",
            "let mut w = a.reserve(N); for i in 0..N { for j in 0..N { noc.read(x.page(j), &mut w[i * 2 + j]); } } w.push();",
            "let mut w = a.reserve(1); if N > 0 { noc.read(x.page(0), &mut w[0]); } w.push();",
            "let mut w = a.reserve(n); let mut i = 0; while i < n { noc.read(x.page(i), &mut w[i]); i += 1; } w.push();",
            "let mut w = a.reserve(n); for i in 0..n { noc.read_barrier(); noc.read(x.page(i), &mut w[i]); } w.push();",
            "let mut w = a.reserve(n); for i in 0..n { noc.read(x.page(i), &mut w[i]); if i % 4 == 3 { noc.read_barrier(); } } w.push();",
            "let mut w = a.reserve(1); noc.zero(&mut w); noc.read(x.page(0).part(0..16), &mut w[0][0..16]); noc.read_barrier(); w.push();",
            "let mut w = a.reserve(1); noc.write(&s[0], &mut w[0]); noc.flush(); w.push(); noc.write_barrier();",
        ],
    );
    readers(
        &[Code::SourceInFlight],
        &[
            "let w = b.wait(N); for i in 0..N { noc.write(&w[i], x.page(i)); } w.pop(); noc.write_barrier();",
            "let w = b.wait(1); noc.read(&w[0], &mut s[0]); noc.flush(); w.pop(); noc.read_barrier();",
            "for i in 0..n { noc.store(&mut s[0], 0, i); noc.write(&s[0], x.page(i)); } noc.write_barrier();",
        ],
    );
    readers(
        &[Code::ExitInFlight],
        &[
            "for _ in 0..N { noc.increment(flag, noc.locate(noc.here()), 1); flag.wait_eq(1); }",
            "noc.write(&s[0], x.page(0)); if on { noc.write_barrier(); }",
            "for i in 0..N { noc.write(&s[0], x.page(i)); noc.flush(); }",
            "noc.transaction(1).write(&s[0], x.page(0)); noc.transaction(2).write_barrier();",
        ],
    );
}

#[test]
fn constants_are_followed_through_loops_and_variables() {
    readers(
        &[Code::OutOfBounds],
        &[
            "for r in 0..2 { for c in 0..3 { s[r * 3 + c].load(0); } }",
            "let mut at = 0; for _ in 0..5 { s[at].load(0); at += 1; }",
            "let mut at = 0; while at <= 4 { s[at].load(0); at += 1; }",
            "for i in (0..=4).rev() { s[i].load(0); }",
            "for i in 0..5 { for _ in 0..n { if on { s[i].load(0); } } }",
            "for i in 0..n { s[4 + i].load(0); }",
            "for _ in 0..N { if s[0].load(0) > 0 { s[1].load(1024); } }",
        ],
    );
}

#[test]
fn the_ends_of_a_transfer_have_one_size() {
    readers(
        &[Code::SizeMismatch],
        &[
            "noc.read(x.page(0).part(0..32), &mut s[0][0..16]); noc.read_barrier();",
            "noc.write(&s[0][n..n + 16], x.page(0).part(m..m + 32)); noc.write_barrier();",
            "let w = b.wait(2); noc.write(&w, s[0..3].on(noc.locate(noc.here()))); noc.write_barrier(); w.pop();",
        ],
    );
    readers(
        &[],
        &[
            "noc.read(x.page(0).part(0..n), &mut s[0][0..16]); noc.read_barrier();",
            "for i in 1..3 { if i == n { noc.read(x.page(0).part(0..16 * i), &mut s[0][0..16]); } } noc.read_barrier();",
        ],
    );
}

#[test]
fn a_generic_dst_has_no_known_capacity() {
    let kernel = "#[compute] fn work<A: Accumulator>(mut regs: DstRegs<A>, mut a: Local<Bf16>) {
        a.reserve(regs.len()).push();
        a.wait(regs.len()).pop();
    }";
    expect(&[], "buffers(a = 4)", kernel);
    expect(&[Code::WindowTooLarge; 2], "buffers(a = 4)", &kernel.replace("<A>", "<Acc16>"));
}
