//! Nested expressions of every scalar type and operator, on values that the C++ compiler cannot see.

use fastrand::Rng;
use tt_export::Export;
use tt_kernel_ir::scalar::{BinOp, Ty, UnOp, Word, from_float, to_float};
use tt_runtime::{Device, Row, U32};

use super::{Generated, compile, on_core, pick};

const EXPRESSIONS: usize = 60;
/// Each expression is evaluated for this many sets of variables.
const ROUNDS: usize = 16;
const TYPES: [Ty; 12] =
    [Ty::U8, Ty::U16, Ty::U32, Ty::U64, Ty::Usize, Ty::I8, Ty::I16, Ty::I32, Ty::I64, Ty::F32, Ty::F64, Ty::Bool];
/// Two variables of each type.
const VARIABLES: usize = 2 * TYPES.len();

/// An expression, and its value in each round in which it does not trap.
struct Term(String, Vec<Option<Word>>);

struct Generator {
    random: Rng,
    /// The 64 bits that each variable is made from, in each round.
    bits: Vec<[u64; VARIABLES]>,
}

/// How the kernel makes a variable from its 64 bits, and the value that gives.
fn variable(ty: Ty, bits: u64) -> (String, Word) {
    let single = f32::from_bits(bits as u32);
    match ty {
        Ty::Bool => ("bits & 1 == 1".into(), (bits & 1).into()),
        Ty::F32 => ("f32::from_bits(bits as u32)".into(), from_float(single.into())),
        Ty::F64 => ("f32::from_bits(bits as u32) as f64 * 1.1".into(), from_float(f64::from(single) * 1.1)),
        _ => (format!("bits as {ty}"), ty.cast(Ty::U64, bits.into())),
    }
}

fn interesting(random: &mut Rng, ty: Ty) -> u64 {
    if ty.is_float() {
        let edges = [0.0, 0.5, -1.5, 255.0, 256.0, -129.0, 2_147_483_648.0, -3e9, 1e19, f32::INFINITY, f32::NAN];
        let value = if random.bool() { pick(random, &edges) } else { (random.f32() - 0.3) * 1000.0 };
        return value.to_bits().into();
    }
    let (least, greatest) = ty.limits();
    match random.u8(..6) {
        0 => (least + Word::from(random.u8(..2))) as u64,
        1 => (greatest - Word::from(random.u8(..2))) as u64,
        2 => random.u64(..) >> random.u32(..64),
        3 => random.i64(-9..0) as u64,
        _ => random.u64(..12),
    }
}

fn operators(ty: Ty) -> (Vec<UnOp>, Vec<BinOp>) {
    use {BinOp::*, UnOp::*};
    let integer = [Add, Sub, Mul, Div, Rem, And, Or, Xor, Shl, Shr, Min, Max, Pow, DivEuclid, RemEuclid];
    let bounded = [WrappingAdd, WrappingSub, WrappingMul, SaturatingAdd, SaturatingSub, SaturatingMul];
    match ty {
        Ty::Bool => (vec![Not], vec![And, Or, Xor]),
        _ if ty.is_float() => (vec![Neg, Abs, Sqrt, Floor, Ceil], vec![Add, Sub, Mul, Div, Rem, Min, Max]),
        _ if ty.is_signed() => (vec![Not, Neg, Abs], [&integer[..], &bounded].concat()),
        _ => (vec![Not, NextPowerOfTwo], [&integer[..], &bounded, &[DivCeil, NextMultipleOf]].concat()),
    }
}

impl Generator {
    fn leaf(&mut self, ty: Ty) -> Term {
        let bits = interesting(&mut self.random, ty);
        let constant = variable(ty, bits).1;
        if self.random.u8(..4) == 0 && (!ty.is_float() || to_float(constant).is_finite()) {
            let suffix = if ty == Ty::Bool { String::new() } else { format!("_{ty}") };
            return Term(format!("({}{suffix})", ty.show(constant)), vec![Some(constant); ROUNDS]);
        }
        let type_index = TYPES.iter().position(|known| *known == ty).expect("every term has one of `TYPES`");
        let number = 2 * type_index + self.random.usize(..2);
        Term(format!("v{number}"), self.bits.iter().map(|bits| Some(variable(ty, bits[number]).1)).collect())
    }

    fn unary(&mut self, op: UnOp, ty: Ty, depth: u32) -> Term {
        let Term(a, values) = self.term(ty, depth);
        let text = if op.is_method() { format!("{a}.{}()", op.text()) } else { format!("({}{a})", op.text()) };
        Term(text, values.into_iter().map(|a| op.apply(ty, a?).ok()).collect())
    }

    fn binary(&mut self, op: BinOp, ty: Ty, depth: u32) -> Term {
        let right_ty = if matches!(op, BinOp::Shl | BinOp::Shr | BinOp::Pow) { Ty::U32 } else { ty };
        let Term(a, left) = self.term(ty, depth);
        let Term(b, right) = self.term(right_ty, depth);
        let text = if op.is_method() { format!("{a}.{}({b})", op.text()) } else { format!("({a} {} {b})", op.text()) };
        // Rust leaves open which of two zeros is the lesser.
        let is_open = |a, b| ty.is_float() && op.is_method() && to_float(a) == to_float(b) && a != b;
        let value =
            |(a, b): (Option<Word>, Option<Word>)| if is_open(a?, b?) { None } else { op.apply(ty, a?, b?).ok() };
        Term(text, left.into_iter().zip(right).map(value).collect())
    }

    /// An expression that has a value in at least a quarter of the rounds.
    fn term(&mut self, ty: Ty, depth: u32) -> Term {
        loop {
            let term = if depth == 0 { self.leaf(ty) } else { self.compound(ty, depth - 1) };
            if term.1.iter().flatten().count() >= ROUNDS / 4 {
                return term;
            }
        }
    }

    fn compound(&mut self, ty: Ty, depth: u32) -> Term {
        use {BinOp::*, UnOp::*};
        let other = pick(&mut self.random, &TYPES);
        let (unary, binary) = operators(ty);
        let is_integer = !other.is_float() && other != Ty::Bool;
        let choice = self.random.u8(..12);
        let unary = pick(&mut self.random, &unary);
        let binary = pick(&mut self.random, &binary);
        match (choice, ty) {
            (0, _) => self.leaf(ty),
            (1, _) => self.unary(unary, ty, depth),
            (2, _) => {
                let Term(test, holds) = self.term(Ty::Bool, depth);
                let Term(a, left) = self.term(ty, depth);
                let Term(b, right) = self.term(ty, depth);
                let values = (0..ROUNDS).map(|round| if holds[round]? == 1 { left[round] } else { right[round] });
                Term(format!("(if {test} {{ {a} }} else {{ {b} }})"), values.collect())
            }
            (3, Ty::Bool) if is_integer && !other.is_signed() => self.binary(IsMultipleOf, other, depth),
            (4, Ty::Bool) if is_integer && !other.is_signed() => self.unary(IsPowerOfTwo, other, depth),
            (3..9, Ty::Bool) => {
                let comparison = pick(&mut self.random, &[Eq, Ne, Lt, Le, Gt, Ge]);
                self.binary(comparison, other, depth)
            }
            (5..8, Ty::U32) if is_integer => {
                let count = pick(&mut self.random, &[CountOnes, LeadingZeros, TrailingZeros, Ilog2]);
                self.unary(count, other, depth)
            }
            (3 | 4, _) if other != Ty::Bool || !ty.is_float() => {
                let Term(a, values) = self.term(other, depth);
                Term(format!("({a} as {ty})"), values.into_iter().map(|a| Some(ty.cast(other, a?))).collect())
            }
            _ => self.binary(binary, ty, depth),
        }
    }

    /// Statements that store expression `number`, in the rounds in which it has a value.
    fn statement(&mut self, number: usize) -> String {
        let ty = pick(&mut self.random, &TYPES);
        let depth = self.random.u32(1..4);
        let Term(text, values) = self.term(ty, depth);
        // The sign and payload of a NaN are not defined.
        let is_defined = |value: &Option<Word>| value.is_some_and(|word| !ty.is_float() || !to_float(word).is_nan());
        let rounds = values.iter().rev().fold(0_u32, |rounds, value| rounds << 1 | u32::from(is_defined(value)));
        let bits = if ty.is_float() { format!("({text} as f32).to_bits() as u64") } else { format!("{text} as u64") };
        format!("if {rounds}_u32 >> round & 1 == 1 {{ save(noc, &mut results[round], {number}, {bits}); }}")
    }
}

pub fn scalars(device: &Device, seed: u64) -> Generated {
    let mut random = Rng::with_seed(seed);
    let bits = (0..ROUNDS).map(|_| std::array::from_fn(|number| interesting(&mut random, TYPES[number / 2]))).collect();
    let mut generator = Generator { bits, random };
    let variables = (0..VARIABLES).map(|number| {
        let value = variable(TYPES[number / 2], 0).0;
        format!("let v{number} = {{ let bits = fetch(&values[round], {number}); {value} }};")
    });
    let body: Vec<_> = variables.chain((0..EXPRESSIONS).map(|number| generator.statement(number))).collect();
    let text = format!(
        "#[tt_kernel::program]
mod scalars {{
    use tt_kernel::prelude::*;

    #[device]
    fn fetch(row: &Front<Row<U32>>, number: u32) -> u64 {{
        row.load(2 * number) as u64 | (row.load(2 * number + 1) as u64) << 32
    }}

    #[device]
    fn save(noc: Noc1, row: &mut Back<Row<U32>>, number: u32, bits: u64) {{
        noc.store(row, 2 * number, bits as u32);
        noc.store(row, 2 * number + 1, (bits >> 32) as u32);
    }}

    #[writer]
    fn evaluate(noc: Noc1, values: Shard<Input<Row<U32>>>, mut results: Shard<InOut<Row<U32>>>) {{
        for round in 0..values.pages() {{
            {}
        }}
    }}
}}
",
        body.join("\n            ")
    );
    let words: Vec<_> = generator.bits.iter().flatten().flat_map(|&bits| [bits as u32, (bits >> 32) as u32]).collect();
    let values = device.upload_to::<Row<U32>>(&words, [ROUNDS, 2 * VARIABLES], on_core())?;
    let results = device.upload_to::<Row<U32>>(&[0; ROUNDS * 2 * EXPRESSIONS], [ROUNDS, 2 * EXPRESSIONS], on_core())?;
    let launch = compile(&text)?.tensor("values", &values).tensor("results", &results).finish();
    let (export, _) = Export::options().allow_undecided(true).export_with_run(device, launch)?;
    Ok((text, export))
}
