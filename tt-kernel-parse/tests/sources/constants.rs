//! A constant has the value that rustc gives it on the host, or none in particular.

use crate::fixture::{Fixture, with};

#[test]
fn usize_has_64_bits_in_a_constant() {
    for (root, value) in [
        ("const K: u32 = ((1usize << 20 << 12) >> 30) as u32;", 4),
        ("const DRAM: usize = 12 << 30; const K: u32 = (DRAM / (3 << 30)) as u32;", 4),
        ("const K: u32 = 1usize.leading_zeros();", 63),
        ("const K: u32 = (!0usize >> 31) as u32 % 4;", 3),
        ("const K: u32 = (-1isize as usize).count_ones();", 64),
        ("const fn top(n: usize) -> usize { n.rotate_right(1) >> 61 } const K: u32 = top(1) as u32;", 4),
        ("const T: [usize; 2] = [1, 2 << 1]; const K: u32 = (T[1] * T.len()) as u32;", 8),
    ] {
        with(root).counts("K", value);
    }
}

#[test]
fn a_constant_that_a_core_would_compute_differently_is_not_inlined() {
    with("const T: [u32; 2] = [1, 1usize.leading_zeros()];").cannot_count("T[1]");
    with("const K: u32 = usize::BITS;").cannot_count("K");
    with("const fn bits() -> u32 { usize::BITS } const K: u32 = bits();").cannot_count("K");
    let root = "const S: usize = size_of::<u8>(); const K: u32 = (S << 31 << 1 >> 30) as u32;";
    assert_eq!(Fixture { body: "for _ in 0..K {}", ..with(root) }.symbols(), ["K: u32"]);
}

#[test]
fn a_built_in_name_with_another_meaning_is_not_taken_by_its_spelling() {
    for root in [
        "const two: u32 = 7; const K: u32 = match 2u32 { two => 2, _ => 3 };",
        "const two: u32 = 7; const fn f(n: u32) -> u32 { match n { two => 2, _ => 3 } } const K: u32 = f(2);",
        "mod m { type u16 = u8; pub const K: u32 = 258u32 as u16 as u32 / 129; } use m::K;",
        "mod m { #[cfg(unix)] type u16 = u8; #[cfg(not(unix))] type u16 = i8; pub const K: u32 = 258u32 as u16 as u32 / 129; } use m::K;",
        "macro_rules! matches { ($($t:tt)*) => { false } } const K: u32 = if matches!(1, 1) { 2 } else { 3 };",
    ] {
        with(root).cannot_count("K");
    }
    with("const K: u32 = match 2u32 { 1 => 7, two => two };").counts("K", 2);
    with("trait Mine { const MAX: u32; } impl Mine for u8 { const MAX: u32 = 2; }").counts("<u8 as Mine>::MAX", 2);
}

#[test]
fn an_impl_in_a_body_may_hide_the_constant_of_a_trait() {
    let types = "struct S; trait W { const N: u32; } impl W for S { const N: u32 = 2; }";
    let inherent = "impl S { pub const N: u32 = 3; }";
    with(types).counts("S::N", 2);
    with(&format!("{types} {inherent}")).counts("S::N", 3);
    with(&format!("{types} const _: () = {{ {inherent} }};")).cannot_count("S::N");
    with(&format!("{types} fn f() {{ {inherent} }}")).cannot_count("S::N");
    with(&format!("{types} impl S {{ fn f() {{ {inherent} }} }}")).cannot_count("S::N");
}

#[test]
fn no_macro_can_hide_an_inherent_constant() {
    let root = "struct Cfg; impl Cfg { pub const N: u32 = 2; }
        mod far { macro_rules! m { ($f:ident) => { fn $f<const N: usize>() {} } } m!(f); }";
    with(root).counts("Cfg::N", 2);
}

#[test]
fn a_constant_may_be_made_from_a_plain_struct_or_enum() {
    let types = "enum M { A = 2, B = 5 } struct Cfg { b: u32, m: M } const CFG: Cfg = Cfg { b: 4, m: M::A };
        impl Cfg { const fn twice(&self) -> u32 { 2 * self.b } }";
    for (value, count) in
        [("M::B as u32", 5), ("CFG.b", 4), ("CFG.twice()", 8), ("match CFG.m { M::A => 1, M::B => 2 }", 1)]
    {
        with(&format!("{types} const K: u32 = {value};")).counts("K", count);
    }
    with(&format!("{types} const T: [u32; 2] = [M::B as u32, CFG.twice()];")).counts("T[0] + T[1]", 13);
    with("enum M { #[cfg(windows)] A, B } const K: u32 = M::B as u32;").cannot_count("K");
}
