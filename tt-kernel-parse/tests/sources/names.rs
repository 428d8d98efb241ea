//! Paths mean what rustc takes them for, or nothing in particular.

use crate::fixture::Fixture;

fn with<'a>(root: &'a str, module: &'a str) -> Fixture<'a> {
    Fixture { root, module, ..Fixture::default() }
}

#[test]
fn imports_are_followed() {
    let root = "const N: u32 = 2;
        mod outer { pub mod inner { pub const N: u32 = super::super::N + 1; } pub use self::inner::N as M; }
        mod all { pub use crate::outer::*; }";
    with(root, "use super::N;").counts("N", 2);
    with(root, "use super::*;").counts("N", 2);
    with(root, "use crate::outer::{inner::{self as i, N as K}};").counts("K + i::N", 6);
    with(root, "use crate::all::*;").counts("M + inner::N", 6);
    with(root, "").counts("super::N * crate::all::M", 6);
}

#[test]
fn the_nearer_name_hides_the_further() {
    let root = "const N: u32 = 2; mod other { pub const N: u32 = 5; }";
    with(root, "use super::*; const N: u32 = 3;").counts("N", 3);
    with(root, "use super::*; use super::other::N;").counts("N", 5);
    Fixture { body: "use crate::other::*;", ..with(root, "use super::N;") }.counts("N", 5);
    Fixture { body: "const N: u32 = super::N * 2;", ..with(root, "use super::N;") }.counts("N", 4);
}

#[test]
fn a_glob_leaves_out_what_is_private() {
    let root = "mod hidden { const N: u32 = 2; pub use super::third::*; }
        mod deep { pub mod er { pub(super) const N: u32 = 3; } }
        mod third { pub const N: u32 = 4; }
        mod shown { pub const N: u32 = 5; }";
    with(root, "use super::{hidden::*, deep::er::*, shown::*};").counts("N", 5);
}

#[test]
fn modules_are_found_in_their_files() {
    let files = &[
        ("app/one.rs", "pub mod two; #[path = \"beside.rs\"] pub mod three; pub mod four { pub mod five; }"),
        ("app/one/two/mod.rs", "pub const N: u32 = 2;"),
        ("app/beside.rs", "pub mod six; pub const N: u32 = six::N;"),
        ("app/six.rs", "pub const N: u32 = 3;"),
        ("app/one/four/five.rs", "pub const N: u32 = 5;"),
    ];
    Fixture { files, ..with("mod one;", "use crate::one::*;") }.counts("two::N * three::N * four::five::N", 30);
}

#[test]
fn another_crate_brings_its_private_items() {
    let files = &[
        ("dep/lib.rs", "mod feed; pub use feed::feed; const COUNT: u32 = 3;"),
        (
            "dep/feed.rs",
            "use tt_kernel::prelude::*;
            #[device] fn one(to: &mut Producer<Bf16>) { to.reserve(1).push(); }
            #[device] pub fn feed(to: &mut Producer<Bf16>) { for _ in 0..crate::COUNT { one(to); } }",
        ),
    ];
    let root = "const COUNT: u32 = 7; extern crate dep as other;";
    Fixture { files, body: "dep::feed(&mut a); give(&mut a);", ..with(root, "use crate::other::feed as give;") }
        .pushes(6);
}

#[test]
fn constants_are_computed() {
    let root = "type Count = u32;
        const fn log(mut n: u32) -> u32 { let mut log = 0; while n > 1 { n /= 2; log += 1; } log }
        const LOG: Count = log(32);
        const TABLE: [u32; LOG as usize - 2] = [1, 4, 9];
        const GRID: Cores = Cores::grid(2, 3);
        #[device] #[derive(Clone, Copy, PartialEq)] enum Mode { Few = 2, Many = LOG as isize }
        const MODE: Mode = Mode::Many;
        #[device] struct Plan { rounds: u32 }
        impl Plan { const BEST: Self = Self { rounds: 7 }; }";
    for (count, value) in [
        ("LOG", 5),
        ("TABLE[1]", 4),
        ("Direction::ALL[2] as u32", 2),
        ("GRID.len()", 6),
        ("MODE as u32", 5),
        ("Plan::BEST.rounds", 7),
        ("u8::MAX as u32 / 85", 3),
    ] {
        with(root, "use super::*;").counts(count, value);
    }
}

#[test]
fn what_a_cfg_or_a_macro_could_change_is_not_known() {
    let other = "mod other { pub const N: u32 = 2; } use other::*;";
    for root in [
        "#[cfg(unix)] const N: u32 = 2; #[cfg(not(unix))] const N: u32 = 3;",
        "#[cfg(unix)] mod m { pub const N: u32 = 2; } #[cfg(not(unix))] mod m { pub const N: u32 = 3; } use m::N;",
        "#[cfg_attr(unix, path = \"unix.rs\")] mod m; use m::N;",
        "#[double] const N: u32 = 2;",
        "const N: u32 = if cfg!(unix) { 2 } else { 3 };",
        "const N: u32 = size_of::<u16>() as u32;",
        "const N: u32 = M; const M: u32 = N;",
        &format!("{other} #[cfg(unix)] const N: u32 = 3;"),
        &format!("{other} macro_rules! three {{ () => {{ const N: u32 = 3; }} }} three!();"),
        &format!("{other} macro_rules! three {{ ($n:ident) => {{ const $n: u32 = 3; }} }} three!(N);"),
        &format!("{other} include!(\"more.rs\");"),
        &format!("{other} macro_rules! vec {{ () => {{ const N: u32 = 3; }} }} vec!();"),
        &format!("{other} macro_rules! write {{ ($n:ident) => {{ const $n: u32 = 3; }} }} write!(N);"),
        &format!("{other} use lost::vec; vec!();"),
        &format!("{other} macro_rules! m {{ () => {{}} }} lost::m!();"),
        &format!(
            "{other} macro_rules! m {{ () => {{}} }} #[macro_use] mod z {{ macro_rules! m {{ () => {{ const N: u32 = 3; }} }} }} m!();"
        ),
    ] {
        Fixture { files: &[("app/m.rs", "pub const N: u32 = 2;")], ..with(root, "use super::N;") }.cannot_count("N");
    }
}

#[test]
fn a_cfg_or_a_macro_that_cannot_change_a_name_does_not_hide_it() {
    for root in [
        "#[cfg(test)] const N: u32 = 2;",
        "const N: u32 = 2; include!(\"more.rs\");",
        "mod other { pub const N: u32 = 2; } use other::*; macro_rules! m { () => { const M: u32 = 3; } } m!();",
    ] {
        with(root, "use super::N;").counts("N", 2);
    }
}

#[test]
fn one_unread_constant_is_one_symbol_and_two_are_two() {
    let root = "const N: u32 = size_of::<u8>() as u32; use lost::M;
        mod other { const N: u32 = size_of::<u16>() as u32; #[tt_kernel::device] pub fn n() -> u32 { N } }";
    let body = "for _ in 0..N + super::N + super::other::n() + M + lost::M {}";
    assert_eq!(
        Fixture { body, ..with(root, "use super::{M, N};") }.symbols(),
        ["N: u32", "the constant N of other: u32", "M: u32"]
    );
}

#[test]
fn globs_that_import_each_other_end() {
    let globs: String = (0..12).map(|other| format!("pub use crate::m{other}::*;")).collect();
    let root: String = (0..12).map(|module| format!("mod m{module} {{ {globs} }}")).collect();
    with(&root, "use super::m0::*; use lost::*;").cannot_count("N");
}

#[test]
fn a_mistake_in_a_helper_is_shown_at_its_call() {
    let helper = "use tt_kernel::prelude::*;\n#[device]\npub fn take(to: &mut Producer<Bf16>, n: u32) {\n    to.reserve(n).push();\n}";
    let fixture = Fixture { files: &[("dep/lib.rs", helper)], body: "dep::take(&mut a, 2);", ..Fixture::default() };
    let (unit, _) = fixture.check(2);
    let [error] = &unit.errors[..] else { panic!("{:?}", unit.errors) };
    assert_eq!(error.spans.0.source_text().unwrap(), "dep");
    assert!(error.text().contains("`to.reserve(n).push();` at dep/lib.rs:4:5"), "{}", error.text());
}

#[test]
fn a_helpers_own_mistake_is_left_to_its_own_macro() {
    let root = "#[device] fn give(to: &mut Producer<Bf16>) { let page = to.reserve(1); }";
    assert_eq!(Fixture { body: "super::give(&mut a);", ..with(root, "") }.errors(1), [""; 0]);
}

#[test]
fn a_mistake_is_found_beside_an_unread_constant() {
    let body = "let page = a.reserve(1); dprint!(\"{}\", N + 1); page.push();";
    let errors = Fixture { body, ..with("const N: u32 = size_of::<u8>() as u32;", "use super::N;") }.errors(2);
    assert!(matches!(&errors[..], [only] if only.starts_with("[TT0301]")), "{errors:?}");
}
