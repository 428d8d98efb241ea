//! A slot of DST, with the methods of the table of tile operations.

use std::ops::Deref;

use tt_kernel_ir::dsl::Intrinsic;
use tt_kernel_ir::syntax::{MethodName, Type};
use tt_kernel_ir::{Code, TileOp};
use tt_vector::Function;

use super::operand::{Term, TermKind, terms};
use super::recorder::{Linkable, Recorder};
use super::{FormatChoice, Operand, Recorded, Value, calls, mistake};

/// One tile of DST, from [`Value::slot_at`]. After `commit`, [`pack`](Value::pack) it.
#[derive(Clone, Copy)]
pub struct Slot<'p>(pub(super) Value<'p>);

impl<'p> Deref for Slot<'p> {
    type Target = Value<'p>;

    fn deref(&self) -> &Value<'p> {
        &self.0
    }
}

impl Operand for Slot<'_> {
    fn term(&self) -> Term {
        self.0.term()
    }
}

impl Slot<'_> {
    /// Applies an operation that is chosen at run time.
    #[track_caller]
    pub fn apply(self, op: TileOp, operands: &[&dyn Operand]) {
        self.operation(op, &terms(operands), &[]);
    }

    /// A kernel's `apply_vector(name)`. `function` is `name::FUNCTION`.
    #[track_caller]
    pub fn apply_vector<P, R>(self, function: Function<P, R>) {
        self.0.intrinsic(Intrinsic::ApplyVector, &[function_term(function)]);
    }

    /// A kernel's `apply_vector_with(name, others)`.
    #[track_caller]
    pub fn apply_vector_with<P, R>(self, function: Function<P, R>, others: &[&dyn Operand]) {
        self.0.intrinsic(Intrinsic::ApplyVectorWith, &[function_term(function), tuple_term(others)]);
    }

    #[track_caller]
    fn operation(self, op: TileOp, operands: &[Term], formats: &[FormatChoice]) {
        self.0.program.record(&mut |recorder| {
            let types = formats.iter().map(|format| format_type(recorder, format)).collect::<Recorded<_>>()?;
            calls::method(recorder, &self.term(), &MethodName::Tile(op), types, operands)
        });
    }
}

impl Value<'_> {
    /// A kernel's `call_vector(name, inputs, outputs)`. `function` is `name::FUNCTION`.
    #[track_caller]
    pub fn call_vector<P, R>(self, function: Function<P, R>, inputs: &[&dyn Operand], outputs: &[&dyn Operand]) {
        self.intrinsic(Intrinsic::CallVector, &[function_term(function), tuple_term(inputs), tuple_term(outputs)]);
    }

    /// A kernel's `call_vector_col(name, inputs, outputs)`.
    #[track_caller]
    pub fn call_vector_col<P, R>(self, function: Function<P, R>, inputs: &[&dyn Operand], outputs: &[&dyn Operand]) {
        self.intrinsic(Intrinsic::CallVectorCol, &[function_term(function), tuple_term(inputs), tuple_term(outputs)]);
    }
}

fn function_term<P, R>(function: Function<P, R>) -> Term {
    Term(TermKind::Vector(function.source()))
}

fn tuple_term(operands: &[&dyn Operand]) -> Term {
    Term(TermKind::Tuple(terms(operands)))
}

fn format_type(recorder: &mut Recorder, format: &FormatChoice) -> Recorded<Type> {
    let (name, fixed) = match format {
        FormatChoice::Fixed(format) => (format!("{format:?}"), Some(*format)),
        FormatChoice::Named(name) if recorder.params().any(|(_, ty, _)| ty.innermost_name() == name) => {
            (name.clone(), None)
        }
        FormatChoice::Named(name) => {
            let message = format!("no parameter of this kernel has the format `{name}`");
            return Err(mistake(Code::FormatMismatch, message, "take a buffer in that format first, with `param_in`"));
        }
    };
    Ok(Type::Named { name, arguments: Vec::new(), link: Some(recorder.link(Linkable::Format(fixed))) })
}

macro_rules! operation {
    ($doc:tt $name:ident $method:ident None) => { operation!(@ $doc $name $method () ()); };
    ($doc:tt $name:ident $method:ident Tile) => { operation!(@ $doc $name $method (tile) ()); };
    ($doc:tt $name:ident $method:ident Tiles) => { operation!(@ $doc $name $method (a, b) ()); };
    ($doc:tt $name:ident $method:ident Scalar) => { operation!(@ $doc $name $method (value) ()); };
    ($doc:tt $name:ident $method:ident Slot) => { operation!(@ $doc $name $method (other) ()); };
    ($doc:tt $name:ident $method:ident Slots) => { operation!(@ $doc $name $method (then, otherwise) ()); };
    ($doc:tt $name:ident $method:ident Formats) => { operation!(@ $doc $name $method () (from, to)); };
    (@ [$($doc:tt)*] $name:ident $method:ident ($($operand:ident),*) ($($format:ident),*)) => {
        $($doc)*
        #[track_caller]
        pub fn $method(self, $($operand: impl Operand),* $($format: impl Into<FormatChoice>),*) {
            self.operation(TileOp::$name, &[$($operand.term()),*], &[$($format.into()),*]);
        }
    };
}

macro_rules! operations {
    ($($(#[$doc:meta])* $name:ident $method:ident($operands:ident) $effect:ident { $($columns:tt)* })*) => {
        impl Slot<'_> {
            $(operation!([$(#[$doc])*] $name $method $operands);)*
        }
    };
}
tt_kernel_ir::for_tile_ops!(operations);
