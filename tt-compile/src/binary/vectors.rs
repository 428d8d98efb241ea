//! The stored form of vector functions: their steps, which a later release compiles again.
//!
//! A program lists its functions, each after those that it calls, and names them by their positions. So none is recursive.

use std::collections::HashMap;
use std::sync::{LazyLock, Mutex};

use tt_kernel_ir::ir::VectorFunction;
use tt_vector::__private::{MAX_VALUES, Operation, Operator, Source, Step, Type};

use super::programs::MAX_ITEMS;
use super::words::{Parsed, Reader, Stored, Writer, ensure, stored_enum, stored_struct};
use crate::executable::lock;

/// The functions that `out` has met.
pub(super) fn write_all(out: &mut Writer) -> Parsed<String> {
    for source in out.vectors.clone() {
        Source::write(source, out);
    }
    out.take()
}

/// A function lasts as long as the process, as its compiled code does. So each text is read once.
pub(super) fn read_all(text: &str) -> Parsed<Vec<&'static Source>> {
    static READ: LazyLock<Mutex<HashMap<String, Vec<&'static Source>>>> = LazyLock::new(Mutex::default);
    if let Some(sources) = lock(&READ).get(text) {
        return Ok(sources.clone());
    }
    let mut from = Reader::new(text);
    while !from.is_at_end() {
        ensure(from.vectors.len() < MAX_ITEMS, "it has more vector functions than the limit of 256")?;
        let source = Source::read(&mut from)?;
        from.vectors.push(Box::leak(Box::new(source)));
    }
    Ok(lock(&READ).entry(text.into()).or_insert(from.vectors).clone())
}

fn for_each_step(steps: &[Step], visit: &mut dyn FnMut(&Step)) {
    for step in steps {
        visit(step);
        match step {
            Step::If(then, otherwise) => {
                for_each_step(then, visit);
                for_each_step(otherwise, visit);
            }
            Step::Repeat { body, .. } => for_each_step(body, visit),
            _ => {}
        }
    }
}

/// The position of a function, which is added after its callees if it is new.
fn position(sources: &mut Vec<&'static Source>, source: &'static Source) -> usize {
    if let Some(known) = sources.iter().position(|known| std::ptr::eq(*known, source)) {
        return known;
    }
    for_each_step(source.steps, &mut |step| {
        if let Step::Call(callee) = step {
            position(sources, callee);
        }
    });
    sources.push(source);
    sources.len() - 1
}

impl Stored for &'static Source {
    fn write(&self, out: &mut Writer) {
        position(&mut out.vectors, self).write(out);
    }

    fn read(from: &mut Reader<'_>) -> Parsed<Self> {
        let position = usize::read(from)?;
        from.vectors.get(position).copied().ok_or_else(|| format!("there is no vector function {position}"))
    }
}

impl Stored for VectorFunction {
    fn write(&self, out: &mut Writer) {
        let source: &'static Source = self.source.downcast_ref().expect("only `Source::in_ir` makes such a function");
        Stored::write(&source, out);
    }

    fn read(from: &mut Reader<'_>) -> Parsed<Self> {
        let source = <&Source>::read(from)?;
        let fits = source.params.len() <= MAX_VALUES && (1..=MAX_VALUES).contains(&source.results.len());
        ensure(fits, "a vector function has too many parameters or results, or no result")?;
        Ok(source.in_ir())
    }
}

impl Stored for &'static str {
    fn write(&self, out: &mut Writer) {
        out.text(self);
    }

    fn read(from: &mut Reader<'_>) -> Parsed<Self> {
        Ok(String::read(from)?.leak())
    }
}

impl<T: Stored> Stored for &'static [T] {
    fn write(&self, out: &mut Writer) {
        out.list(self);
    }

    fn read(from: &mut Reader<'_>) -> Parsed<Self> {
        Ok(Vec::read(from)?.leak())
    }
}

/// What rustc and `#[vector]` see to in a function that comes from Rust, and the vector compiler relies on.
fn check_source(source: &Source) -> Parsed<()> {
    let is_local = |local: &usize| *local < source.locals.len();
    let mut is_sound = source.params.len() <= source.locals.len();
    for_each_step(source.steps, &mut |step| {
        is_sound &= match step {
            Step::Get(local) | Step::Declare(local, _) | Step::Repeat { counter: local, .. } => is_local(local),
            Step::Set(locals) => locals.iter().all(is_local),
            Step::Table(table) => !table.is_empty(),
            Step::Instruction(Operation::AddImmediate(number), _) => (-2048..2048).contains(number),
            Step::Instruction(Operation::ShiftBy(places), _) => (-31..32).contains(places),
            _ => true,
        };
    });
    ensure(is_sound, &format!("the vector function `{}` has a variable or a number out of range", source.name))
}

stored_struct! {
    Source { name, params, results, locals, steps } where check_source;
}

stored_enum! {
    Type as "the type of a lane" { "f32" => F32, "i32" => I32, "u32" => U32, "bool" => Bool, "integer" => Integer, }
    Step as "a step of a vector function" {
        "constant" => Constant(ty, bits),
        "float" => Float(value),
        "table" => Table(values),
        "get" => Get(local),
        "begin" => Begin,
        "set" => Set(locals),
        "discard" => Discard,
        "declare" => Declare(local, ty),
        "negate" => Negate,
        "not" => Not,
        "abs" => Abs,
        "leading_zeros" => LeadingZeros,
        "clamp" => Clamp,
        "binary" => Binary(operator),
        "product_then_sum" => ProductThenSum { subtracts },
        "sum_with_product" => SumWithProduct { subtracts },
        "cast" => Cast(ty),
        "reinterpret" => Reinterpret(ty),
        "if" => If(then, otherwise),
        "repeat" => Repeat { counter, is_inclusive, body },
        "call" => Call(callee),
        "instruction" => Instruction(operation, ty),
        "is_negative" => IsNegative,
        "polynomial" => Polynomial,
        "lane" => Lane,
        "vector" => Vector,
        "is_wide" => IsWide,
        "is_blackhole" => IsBlackhole,
        "is_constant" => IsConstant,
        "is_magnitude" => IsMagnitude,
    }
    Operator as "an operator" {
        "+" => Add, "-" => Subtract, "*" => Multiply, "/" => Divide, "%" => Remainder,
        "&" => And, "|" => Or, "^" => Xor, "<<" => ShiftLeft, ">>" => ShiftRight, "min" => Min, "max" => Max,
        "==" => Equal, "!=" => NotEqual, "<" => Less, "<=" => LessOrEqual, ">" => Greater, ">=" => GreaterOrEqual,
    }
    Operation as "an instruction" {
        "multiply_add" => MultiplyAdd { negates_product, negates_addend },
        "move" => Move, "negate" => Negate, "abs" => Abs, "integer_abs" => IntegerAbs, "not" => Not,
        "exponent" => Exponent, "fraction" => Fraction, "leading_zeros" => LeadingZeros, "to_float" => ToFloat,
        "round_to_bf16" => RoundToBf16, "round_to_u8" => RoundToU8, "round_to_u16" => RoundToU16,
        "estimate_reciprocal" => EstimateReciprocal, "replace_exponent" => ReplaceExponent(exponent),
        "add_immediate" => AddImmediate(number), "shift_by" => ShiftBy(places), "shift" => Shift,
        "with_exponent" => WithExponent, "with_sign" => WithSign, "add" => Add, "subtract" => Subtract,
        "and" => And, "or" => Or, "xor" => Xor, "min" => Min, "max" => Max,
    }
}
