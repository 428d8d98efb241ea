//! Generic arguments, methods and traits.

use tt_kernel_ir::Code;
use tt_kernel_parse::Coverage;

use crate::fixture::{Fixture, with};

#[test]
fn const_arguments_are_read_or_inferred() {
    let root = "const THREE: u32 = 3;
        #[device] fn twice<const N: u32>() -> u32 { 2 * N }
        #[device] fn more<const N: u32>() -> u32 { twice::<N>() + 1 }
        #[device] fn length<T: Copy, const N: usize>(_: &[T; N]) -> u32 { N as u32 }
        #[device] fn number<const N: u8>(_: Noc<N>) -> u32 { N as u32 + 4 }";
    for (count, value) in [
        ("twice::<2>()", 4),
        ("more::<THREE>()", 7),
        ("twice::<{ THREE + 1 }>()", 8),
        ("length(&[0u8; 5])", 5),
        ("number(noc)", 4),
    ] {
        with(root).counts(count, value);
    }
}

#[test]
fn a_helper_knows_the_kind_of_its_page() {
    let root =
        "type Line = Row<F32>; #[device] fn pages<P: Page>(_: &Input<P>) -> u32 { if P::IS_ROW { 2 } else { 3 } }";
    Fixture { params: "x: Input<Line>", ..with(root) }.counts("pages(&x)", 2);
    Fixture { params: "xs: [Input<Bf16>; 2]", body: "let x = xs[1];", ..with(root) }.counts("pages(&x)", 3);
    Fixture { generics: "F: Format", params: "x: Input<F>", ..with(root) }.counts("pages(&x)", 3);
    let generic = Fixture { generics: "Q: Page", params: "x: Input<Q>", body: "let n = pages(&x);", ..with(root) };
    assert_eq!(generic.symbols(), ["Q::IS_ROW: bool"]);
}

#[test]
fn the_programs_own_parameters_are_symbols() {
    let root = "trait Sized2 { const PAGES: u16; } #[device] fn twice<const K: u32>() -> u32 { 2 * K }";
    let body = "for _ in 0..twice::<N>() + N + T::PAGES as u32 {}";
    assert_eq!(
        Fixture { generics: "const N: u32, T: Sized2", body, ..with(root) }.symbols(),
        ["N: u32", "T::PAGES: u16"]
    );
}

#[test]
fn methods_are_those_of_the_receivers_type() {
    let root = "mod left { #[tt_kernel::device] pub struct Plan { pub n: u32 } }
        mod right { #[tt_kernel::device] pub struct Plan { pub n: u32 } }
        #[device] impl left::Plan { fn new() -> Self { Self { n: 2 } } fn len(&self) -> u32 { self.n } }
        #[device] impl right::Plan { fn len(&self) -> u32 { self.n * 10 } }";
    with(root).counts("(left::Plan::new().len() + right::Plan { n: 1 }.len())", 12);
    with(root).counts("right::Plan::len(&right::Plan { n: 2 })", 20);
}

#[test]
fn traits_give_their_methods_defaults_and_constants() {
    let library = "use tt_kernel::prelude::*;
        #[device] pub trait Count { const EXTRA: u32 = 1; fn count(&self) -> u32; fn more(&self) -> u32 { self.count() + Self::EXTRA } }
        #[device] impl Count for u32 { fn count(&self) -> u32 { *self } }
        #[device] pub fn total<T: Count>(item: T) -> u32 { item.more() + T::EXTRA }";
    let root = "use dep::*; #[device] struct Two; #[device] impl Count for Two { const EXTRA: u32 = 3; fn count(&self) -> u32 { 2 } }";
    let fixture = Fixture { files: &[("dep/lib.rs", library)], ..with(root) };
    for (count, value) in [
        ("Two.more()", 5),
        ("4u32.more()", 5),
        ("total(Two)", 8),
        ("Count::count(&Two)", 2),
        ("<Two as Count>::EXTRA", 3),
    ] {
        fixture.counts(count, value);
    }
}

#[test]
fn a_struct_keeps_its_const_arguments() {
    let root = "#[device] struct Ring<const N: u32> { at: u32 }
        #[device] impl<const N: u32> Ring<N> { fn new() -> Self { Self { at: 1 } } fn left(&self) -> u32 { N - self.at } }";
    with(root).counts("Ring::<4>::new().left()", 3);
    Fixture { body: "let ring = Ring::<6> { at: 2 };", ..with(root) }.counts("ring.left()", 4);
    // Nothing is inferred from where a result goes.
    Fixture { body: "let ring: Ring<6> = Ring::new();", ..with(root) }.cannot_count("ring.left()");
}

#[test]
fn closures_options_and_enums_pass_through_helpers() {
    let root = "#[device] fn repeat(times: Option<u32>, mut step: impl FnMut()) { for _ in 0..times.unwrap_or(1) { step(); } }
        #[device] enum Work { Skip, Pages(u32) }
        #[device] impl Work { fn pages(self) -> Option<u32> { match self { Self::Skip => None, Self::Pages(n) => Some(n + 1) } } }";
    let body =
        "repeat(Work::Pages(2).pages(), || a.reserve(1).push()); repeat(Work::Skip.pages(), || a.reserve(1).push());";
    Fixture { body, ..with(root) }.pushes(4);
}

#[test]
fn a_method_that_a_macro_could_have_written_is_not_known() {
    let root = "#[device] struct Of<T>(T);
        #[device] impl Of<u8> { fn count(&self) -> u32 { 2 } }
        macro_rules! other { () => { #[device] impl Of<u16> { fn count(&self) -> u32 { 3 } } } }
        other!();";
    with(root).cannot_count("Of(1).count()");
}

#[test]
fn the_fields_of_a_struct_of_handles_are_parameters() {
    let root = "mod io { use tt_kernel::prelude::*; const N: usize = 2; type Tile = Bf16;
        #[device] pub struct Ends<F: Format> { pub xs: [Input<F>; N], pub y: Option<Output<Tile>>, #[per_core] pub n: u32 } }";
    let (unit, draft) = Fixture { params: "ends: io::Ends<F32>", ..with(root) }.check(0);
    assert!(unit.errors.is_empty(), "{:?}", unit.errors);
    let shown = |argument: &tt_kernel_ir::program::Argument| (argument.name.clone(), argument.per_core);
    let arguments: Vec<_> = draft.arguments.iter().map(shown).collect();
    assert_eq!(arguments, [("xs[0]".into(), false), ("xs[1]".into(), false), ("y".into(), false), ("n".into(), true)]);
}

#[test]
fn a_field_whose_type_the_program_cannot_name_is_refused() {
    let root = "mod io { use tt_kernel::prelude::*; #[device] pub struct Plan(u32);
        #[device] pub struct Ends { pub x: Input<Bf16>, pub plan: Plan } }";
    let errors = Fixture { params: "ends: io::Ends", ..with(root) }.errors(0);
    assert!(matches!(&errors[..], [only] if only.contains("cannot name `Plan`")), "{errors:?}");
    assert!(Fixture { module: "use crate::io::*;", params: "ends: Ends", ..with(root) }.errors(0).is_empty());
}

#[test]
fn an_array_is_as_long_as_its_const_parameter() {
    let uses = "let copy = t; let same = copy == t; let first = t.first(); let sum = total(t) + total(copy);
        let mut other = if t < copy { t } else { [0; N] }; set(&mut other, t); let mut third = t; set(&mut third, other);
        third.swap(0, 0); for item in &mut third { *item += 1; } let rest = &third[1..]; let has = rest.contains(&1);
        let both = [t, third]; let maybe = Some(t); let item = both[1][0] + maybe.unwrap_or(third)[0];
        for (i, item) in t.iter().enumerate() { dprint!(\"{} {} {}\", *item, t[i], same); }";
    let root = "#[device] fn total<const N: usize>(mut t: [u32; N]) -> u32 { t[0] += 1; t[0] }
        #[device] fn set<const N: usize>(to: &mut [u32; N], from: [u32; N]) { *to = from; }";
    let array = Fixture { generics: "const N: usize", params: "t: [u32; N]", ..with(root) };
    for body in [
        "for _ in N..t.len() + 1 { a.reserve(1).push(); }",
        "let mut n = 0; for _ in t { n += 1; } for _ in N..n + 1 { a.reserve(1).push(); }",
        &format!("{uses} a.reserve(1).push();"),
    ] {
        let (unit, _) = Fixture { body, ..array }.check(1);
        assert!(unit.errors.is_empty() && unit.warning.is_none(), "{body}: {:?} {:?}", unit.errors, unit.warning);
        assert!(unit.checked.is_some_and(|checked| checked.buffers == Coverage::Proved), "{body}");
        let errors = Fixture { body, ..array }.check(2).0.errors;
        assert!(matches!(&errors[..], [only] if only.diagnostic.code == Code::Starved), "{body}: {errors:?}");
    }
}

#[test]
fn a_kernel_does_not_see_the_generic_parameters_of_another() {
    let module = "const N: u32 = 2; #[compute] fn other<const N: u32>() {}";
    Fixture { module, ..Fixture::default() }.counts("N", 2);
}
