//! A vector function as a value, and what the host can do with it.

use std::fmt;
use std::marker::PhantomData;

use tt_kernel_ir::ir::{VectorCall, VectorFunction};
use tt_kernel_ir::scalar::Ty;
use tt_kernel_ir::{Arch, Diagnostic};

use crate::expand::{expand, pressure};
use crate::message::Message;
use crate::model::{ELEMENTS, Input, Path};
use crate::routine::{Routine, Scalars, SlotPart, VECTORS};
use crate::source::{Source, Type};

/// What a function is compiled for: a chip, and a width of DST.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Target {
    /// The chip.
    pub arch: Arch,
    /// Whether DST holds 32 bits for each element, as with `Acc32`, and not a `bf16`.
    pub is_wide: bool,
}

impl Target {
    /// Wormhole with `Acc16`.
    pub const WORMHOLE_16: Self = Self { arch: Arch::Wormhole, is_wide: false };
    /// Wormhole with `Acc32`.
    pub const WORMHOLE_32: Self = Self { arch: Arch::Wormhole, is_wide: true };
    /// Blackhole with `Acc16`.
    pub const BLACKHOLE_16: Self = Self { arch: Arch::Blackhole, is_wide: false };
    /// Blackhole with `Acc32`.
    pub const BLACKHOLE_32: Self = Self { arch: Arch::Blackhole, is_wide: true };
    /// All four.
    pub const ALL: [Self; 4] = [Self::WORMHOLE_16, Self::WORMHOLE_32, Self::BLACKHOLE_16, Self::BLACKHOLE_32];
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} with a {}-bit DST", self.arch, if self.is_wide { 32 } else { 16 })
    }
}

/// The parameters or the results of a vector function: an `f32`, `i32`, `u32` or `bool`, or a tuple of those.
pub trait Values: Copy {
    #[doc(hidden)]
    fn write(self, words: &mut Vec<u32>);
    #[doc(hidden)]
    fn read(words: &mut dyn Iterator<Item = u32>) -> Self;
}

macro_rules! numbers {
    ($($ty:ty: $to_bits:expr, $from_bits:expr;)*) => {$(
        impl Values for $ty {
            fn write(self, words: &mut Vec<u32>) {
                words.push($to_bits(self));
            }

            fn read(words: &mut dyn Iterator<Item = u32>) -> Self {
                $from_bits(words.next().expect("a routine has a word for each result"))
            }
        }
    )*};
}

numbers! {
    f32: f32::to_bits, f32::from_bits;
    i32: i32::cast_unsigned, u32::cast_signed;
    u32: u32::from, u32::from;
    bool: |value| f32::from(value).to_bits(), |bits| bits != 0;
}

macro_rules! tuples {
    ($(($($item:ident $index:tt),*))*) => {$(
        #[allow(unused_variables, clippy::unused_unit, reason = "the empty tuple has no words")]
        impl<$($item: Values),*> Values for ($($item,)*) {
            fn write(self, words: &mut Vec<u32>) {
                $(self.$index.write(words);)*
            }

            fn read(words: &mut dyn Iterator<Item = u32>) -> Self {
                ($($item::read(words),)*)
            }
        }
    )*};
}

tuples! {
    () (A 0) (A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3) (A 0, B 1, C 2, D 3, E 4) (A 0, B 1, C 2, D 3, E 4, F 5)
    (A 0, B 1, C 2, D 3, E 4, F 5, G 6) (A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7)
}

/// A `#[vector]` function with the parameters `P`, a tuple, and the result `R`. That of `fn name` is `name::FUNCTION`.
pub struct Function<P, R> {
    source: &'static Source,
    signature: PhantomData<fn(P) -> R>,
}

impl<P, R> Clone for Function<P, R> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<P, R> Copy for Function<P, R> {}

impl<P, R> fmt::Debug for Function<P, R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.source.name)
    }
}

impl<P: Values, R: Values> Function<P, R> {
    /// Its name.
    pub fn name(self) -> &'static str {
        self.source.name
    }

    /// Compiles it, with every parameter in a slot.
    pub fn on(self, target: Target) -> Compiled<P, R> {
        match Routine::of(self.source, target, Scalars::default()) {
            Ok(routine) => Compiled { routine, signature: PhantomData },
            Err(error) => unreachable!("a function that has passed `cargo check` compiles for {target}: {error}"),
        }
    }

    /// What a call of the function on the host gives: its result on Wormhole with a 32-bit DST.
    pub fn call(self, params: P) -> R {
        self.on(Target::WORMHOLE_32).call(params)
    }
}

impl<P, R> Function<P, R> {
    #[doc(hidden)]
    pub fn source(self) -> &'static Source {
        self.source
    }
}

/// A function as the instructions for one [`Target`]. It prints as those, in the C++ of an export.
pub struct Compiled<P, R> {
    pub(crate) routine: &'static Routine,
    signature: PhantomData<fn(P) -> R>,
}

impl<P: Values, R: Values> Compiled<P, R> {
    /// What the chip leaves in DST, if it finds `params` there. A 16-bit DST holds the high half of an `f32`.
    pub fn call(&self, params: P) -> R {
        let mut words = Vec::new();
        params.write(&mut words);
        R::read(&mut self.routine.run_one(&words).into_iter())
    }

    /// The same for many elements, and much faster. They fill one tile after another, in the order of a page.
    pub fn map(&self, params: &[P]) -> Vec<R> {
        let path = Path::fastest();
        let mut slots = vec![[0; ELEMENTS]; self.routine.source.params.len()];
        let mut outputs = vec![[0; ELEMENTS]; self.routine.source.results.len()];
        let mut results = Vec::with_capacity(params.len());
        let mut words = Vec::new();
        for tile in params.chunks(ELEMENTS) {
            for (index, element) in tile.iter().enumerate() {
                element.write(&mut words);
                for (slot, word) in slots.iter_mut().zip(words.drain(..)) {
                    slot[index] = word;
                }
            }
            self.routine.run(path, &slots.iter().map(Input::Slot).collect::<Vec<_>>(), &mut outputs);
            results.extend((0..tile.len()).map(|index| R::read(&mut outputs.iter().map(|output| output[index]))));
        }
        results
    }

    /// The vector unit's cycles for 32 elements, with their loads and stores. A tile takes 32 times as many.
    pub fn cycles(&self) -> f64 {
        f64::from(self.routine.cycles()) / VECTORS as f64
    }
}

impl<P, R> fmt::Display for Compiled<P, R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.routine.statements(SlotPart::default()).iter().try_for_each(|line| writeln!(f, "{line}"))
    }
}

/// The type that `#[vector]` gives the name of a function.
#[diagnostic::on_unimplemented(
    message = "[TT0101] this is not a `#[vector]` function",
    label = "the vector unit cannot run it",
    note = "mark the function `#[vector]`, and name it by its path"
)]
pub trait Marked {
    /// A tuple of its parameters.
    type Params;
    /// Its result.
    type Results;
    /// Its steps.
    const SOURCE: &'static Source;
}

/// Stands in for the type of a function that has none.
pub enum OrdinaryFunction {}

/// The function that `M` stands for.
pub const fn function<M: Marked>() -> Function<M::Params, M::Results> {
    Function { source: M::SOURCE, signature: PhantomData }
}

/// A function whose steps were put together at run time. Its type says nothing of its signature.
pub fn untyped(source: &'static Source) -> Function<(), ()> {
    Function { source, signature: PhantomData }
}

/// Why a function does not compile for some target, if it does not.
pub const fn check(source: &'static Source) -> Option<Message> {
    let mut index = 0;
    while index < Target::ALL.len() {
        let problem = match &expand(source, Target::ALL[index]) {
            Ok(graph) => pressure::check(graph, source.name),
            Err(message) => Some(*message),
        };
        if problem.is_some() {
            return problem;
        }
        index += 1;
    }
    None
}

impl Routine {
    /// The routine that a call in a program runs.
    pub fn of_call<E>(call: &VectorCall<E>, target: Target) -> Result<&'static Self, Diagnostic> {
        let source = call.linked_function().source.downcast_ref().expect("only `Source::in_ir` makes such a function");
        Self::of(source, target, Scalars::new(call.scalars()))
    }
}

impl Source {
    /// The function as the IR holds it.
    pub fn in_ir(&'static self) -> VectorFunction {
        let scalar = |ty: &Type| match ty {
            Type::F32 => Ty::F32,
            Type::I32 | Type::Integer => Ty::I32,
            Type::U32 => Ty::U32,
            Type::Bool => Ty::Bool,
        };
        let params = self.params.iter().map(scalar).collect();
        VectorFunction { name: self.name, params, results: self.results.iter().map(scalar).collect(), source: self }
    }
}
