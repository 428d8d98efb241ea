//! Seeded vector functions, as the steps that `#[vector]` would make of them.

use fastrand::Rng;
use tt_kernel::__private::vector::{Marked, Operation, Operator, Routine, Scalars, Source, Step, Type};
use tt_kernel::vector::{Target, library};
use tt_runtime::Arch;

use crate::suite::generated::pick;

/// Three slots and two scalars.
const PARAMS: usize = 5;
const MOST_STATEMENTS: usize = 14;

struct Generator<'a> {
    random: &'a mut Rng,
    target: Target,
    steps: Vec<Step>,
    /// The variables so far. Each is an `f32`, which is read as an integer where one is wanted.
    locals: usize,
}

/// A function with one or two results, whose values fit in the registers.
pub(super) fn seeded(random: &mut Rng, target: Target) -> &'static Source {
    loop {
        let source = Generator { random, target, steps: Vec::new(), locals: PARAMS }.function();
        if Routine::of(source, target, Scalars::new((0..PARAMS).map(|param| param >= 3))).is_ok() {
            return source;
        }
    }
}

impl Generator<'_> {
    fn function(mut self) -> &'static Source {
        for _ in 0..self.random.usize(3..=MOST_STATEMENTS) {
            self.steps.push(Step::Begin);
            self.expression(0);
            // So that an operation that loses bits does not hide what came before it.
            if self.random.u8(..3) == 0 {
                self.steps.extend([
                    Step::Reinterpret(Type::U32),
                    Step::Get(self.locals - 1),
                    Step::Reinterpret(Type::U32),
                ]);
                self.steps.push(Step::Binary(Operator::Xor));
            }
            self.steps.extend([Step::Reinterpret(Type::F32), Step::Set(vec![self.locals].leak())]);
            self.locals += 1;
        }
        let results = self.random.usize(1..=2);
        self.steps.extend((self.locals - results..self.locals).map(Step::Get));
        Box::leak(Box::new(Source {
            name: "seeded",
            params: &[Type::F32; PARAMS],
            results: &[Type::F32; 2][..results],
            locals: &["value"; PARAMS + MOST_STATEMENTS][..self.locals],
            steps: self.steps.leak(),
        }))
    }

    /// Pushes `count` operands, of which one is the latest variable.
    fn operands(&mut self, ty: Type, count: usize) {
        let latest = self.random.usize(..count);
        for position in 0..count {
            let constants = match ty {
                Type::F32 => [0.0, 1.0, -1.0, 2.5, self.random.f32() * 4.0 - 2.0].map(f32::to_bits),
                _ => [0, self.random.u32(..40), self.random.i32(-3000..3000) as u32, 1 << 31, self.random.u32(..)],
            };
            let step = match self.random.u8(..10) {
                _ if position == latest => Step::Get(self.locals - 1),
                0..4 => Step::Get(self.random.usize(..PARAMS)),
                4..7 => Step::Get(self.locals - self.random.usize(1..4)),
                _ => Step::Constant(ty, pick(self.random, &constants)),
            };
            self.steps.extend([step, Step::Reinterpret(ty)]);
        }
    }

    fn expression(&mut self, depth: u32) {
        use Operator::*;
        let integer = pick(self.random, &[Type::I32, Type::U32]);
        let subtracts = self.random.bool();
        let (ty, count, step) = match self.random.u8(..20) {
            0..3 => (Type::F32, 3, Step::ProductThenSum { subtracts }),
            3..5 => (Type::F32, 3, Step::SumWithProduct { subtracts }),
            5..8 => (Type::F32, 2, Step::Binary(pick(self.random, &[Add, Subtract, Multiply, Min, Max]))),
            8..11 => {
                let operators = [Add, Subtract, And, Or, Xor, ShiftLeft, ShiftRight, Min, Max, Multiply];
                (integer, 2, Step::Binary(pick(self.random, &operators)))
            }
            11..15 => {
                let operation = self.operation();
                (Type::U32, operation.arity(), Step::Instruction(operation, Type::U32))
            }
            15 if subtracts => (Type::F32, 1, Step::Cast(integer)),
            15 => (integer, 1, Step::Cast(Type::F32)),
            16 => {
                self.operands(Type::U32, 1);
                let place = pick(self.random, &[library::row::SOURCE, library::column::SOURCE]);
                return self.steps.extend([Step::Call(place), Step::Binary(Xor)]);
            }
            _ if depth < 2 => return self.choice(depth),
            _ => (Type::F32, 1, Step::Negate),
        };
        self.operands(ty, count);
        self.steps.push(step);
    }

    fn operation(&mut self) -> Operation {
        use Operation::*;
        let last = if self.target.arch == Arch::Blackhole { EstimateReciprocal } else { Move };
        let unary = [Negate, Abs, IntegerAbs, Not, Exponent, Fraction, LeadingZeros, ToFloat, last];
        let others = [RoundToBf16, RoundToU8, RoundToU16, Shift, WithExponent, WithSign];
        pick(self.random, &[&unary[..], &others].concat())
    }

    fn choice(&mut self, depth: u32) {
        use Operator::*;
        let tests = self.random.u8(1..=2);
        for _ in 0..tests {
            let ty = pick(self.random, &[Type::F32, Type::I32, Type::U32]);
            self.operands(ty, 2);
            let comparisons = [Less, LessOrEqual, Greater, GreaterOrEqual, Equal, NotEqual];
            self.steps.push(Step::Binary(pick(self.random, &comparisons)));
        }
        if tests == 2 {
            self.steps.push(Step::Binary(pick(self.random, &[And, Or, Xor])));
        }
        let [then, otherwise] = [(); 2].map(|()| {
            let outer = std::mem::take(&mut self.steps);
            if self.random.bool() {
                self.expression(depth + 1)
            } else {
                self.operands(Type::F32, 1)
            }
            self.steps.push(Step::Reinterpret(Type::F32));
            &*std::mem::replace(&mut self.steps, outer).leak()
        });
        self.steps.push(Step::If(then, otherwise));
    }
}
