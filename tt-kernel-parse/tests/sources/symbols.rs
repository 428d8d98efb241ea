//! Constants that may differ have different symbols, and only what the program's attribute can say is a bare name.

use crate::fixture::{Fixture, with};

fn symbols(fixture: Fixture<'_>, count: &str) -> Vec<String> {
    Fixture { body: &format!("for _ in 0..1u32 * {count} {{}}"), ..fixture }.symbols()
}

#[test]
fn a_traits_arguments_tell_its_constants_apart() {
    let root = "trait Sz<const K: u32> { const N: u32; } #[device] fn n<const K: u32, U: Sz<K>>() -> u32 { U::N }";
    let fixture = Fixture { generics: "T: Sz<1> + Sz<2>", ..with(root) };
    let both = ["the constant Sz::N of T: u32", "the constant Sz::N of T (2): u32"];
    assert_eq!(symbols(fixture, "<T as Sz<1>>::N + <T as Sz<2>>::N"), both);
    assert_eq!(symbols(fixture, "n::<1, T>() + n::<2, T>() + <T as Sz<1>>::N"), both);
}

#[test]
fn a_parameters_bounds_say_which_constant_it_has() {
    let root = "trait K { const N: u32; } trait Sub: K {} trait Other { const N: usize; }";
    for generics in ["T: K", "T: Copy + Sub"] {
        assert_eq!(symbols(Fixture { generics, ..with(root) }, "T::N + <T as K>::N"), ["T::N: u32"]);
    }
}

#[test]
fn a_traits_constant_is_not_the_preludes_of_that_name() {
    let root = "trait Mine { const IS_ROW: bool; } #[device] fn row<Q: Page>() -> bool { Q::IS_ROW }";
    let fixture =
        Fixture { generics: "P: Page + Mine", body: "let same = row::<P>() == <P as Mine>::IS_ROW;", ..with(root) };
    assert_eq!(fixture.symbols(), ["P::IS_ROW: bool", "the constant Mine::IS_ROW of P: bool"]);
}

#[test]
fn the_members_of_an_unread_type_are_told_apart() {
    let generic =
        "macro_rules! m { () => { pub struct X<const K: u32>; } } m!(); impl<const K: u32> X<K> { const N: u32 = K; }";
    assert_eq!(symbols(with(generic), "X::<1>::N + 1 * X::<2>::N"), [""; 0]);
    with(generic).cannot_count("X::<1>::N");

    let traits = "macro_rules! m { () => { pub struct X; } } m!();
        mod o { use super::{A, X}; #[tt_kernel::device] pub fn k() -> u32 { X::N } }
        mod q { use super::{B, X}; #[tt_kernel::device] pub fn k() -> u32 { X::N } }";
    let both = ["the constant X::N of o: u32", "the constant X::N of q: u32"];
    assert_eq!(symbols(with(traits), "o::k() + q::k() + o::k()"), both);
}

#[test]
fn a_constant_is_not_the_parameter_of_a_shared_kernel() {
    let root = "const N: u32 = size_of::<u16>() as u32;
        mod shared { use tt_kernel::prelude::*; #[compute] pub fn other<const N: u32>() {} }";
    let fixture = Fixture { module: "use super::N; #[compute] pub use super::shared::other;", ..with(root) };
    assert_eq!(symbols(fixture, "N"), ["the constant N of the crate: u32"]);
}

#[test]
fn a_constant_that_the_attribute_cannot_name_is_described() {
    let root = "pub mod helpers { pub mod fetch { const K: u32 = size_of::<u16>() as u32; pub const L: u32 = size_of::<u8>() as u32;
        #[tt_kernel::device] pub fn k() -> u32 { K + crate::helpers::fetch::K } } }";
    let names = ["the constant K of helpers::fetch: u32", "helpers::fetch::L: u32"];
    assert_eq!(symbols(with(root), "helpers::fetch::k() + helpers::fetch::L"), names);
    let local = Fixture { body: "const K: u32 = size_of::<u8>() as u32; for _ in 0..K {}", ..with("") };
    assert_eq!(local.symbols(), ["the constant K of under_test: u32"]);
}
