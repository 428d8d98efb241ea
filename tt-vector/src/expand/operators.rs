//! The steps that compute. An operator is an instruction if the chip has one, and else a function of the library.

use super::condition::Condition;
use super::graph::{Kind, NodeId};
use super::{Expander, Item, Problem, common};
use crate::function::Marked;
use crate::library::{self, operators as of};
use crate::operation::{Operation, SIGN, Test};
use crate::source::{Operator, Source, Step, Type};

/// The function that finishes a step, whose arguments are on the stack. The caller expands it, to keep the depth low.
type Rest = Option<&'static Source>;

impl Expander {
    pub(super) const fn compute(&mut self, step: Step) -> Rest {
        match step {
            Step::Constant(Type::Bool, bits) => self.push_bool(bits != 0),
            Step::Constant(ty, bits) => self.push_constant(ty, bits),
            Step::Float(value) => self.push_constant(Type::F32, value.to_bits()),
            Step::Table(table) => self.push(Item::Table(table)),
            Step::Negate | Step::Not | Step::Abs | Step::LeadingZeros => self.unary(step),
            Step::Binary(operator) => return self.binary(operator),
            Step::Clamp => {
                let greatest = self.pop();
                self.whole_binary(Operator::Max);
                self.push(greatest);
                return self.binary(Operator::Min);
            }
            Step::ProductThenSum { subtracts } => self.fused(true, subtracts),
            Step::SumWithProduct { subtracts } => self.fused(false, subtracts),
            Step::Cast(to) => return self.cast(to),
            Step::Reinterpret(to) => {
                let (_, id) = self.pop_number();
                self.push(Item::Number(to, id));
            }
            Step::Instruction(operation, ty) => self.instruction(operation, ty),
            Step::Polynomial => self.polynomial(),
            Step::Lane | Step::Vector => {
                let id = self.graph.leaf(if matches!(step, Step::Lane) { Kind::Lane } else { Kind::Vector });
                self.push(Item::Number(Type::U32, id));
            }
            Step::IsWide => self.push_bool(self.graph.target.is_wide),
            Step::IsBlackhole => self.push_bool(self.graph.is_blackhole()),
            Step::IsNegative => {
                let (_, id) = self.pop_number();
                self.push(Item::Condition(self.graph.test(id, Test::Negative)));
            }
            Step::IsConstant => {
                let (_, id) = self.pop_number();
                self.push_bool(self.graph.bits_of(id).is_some());
            }
            Step::IsMagnitude => {
                let (_, id) = self.pop_number();
                self.push_bool(matches!(self.graph.nodes[id].kind, Kind::Apply(Operation::Abs)));
            }
            Step::Get(_)
            | Step::Begin
            | Step::Set(_)
            | Step::Discard
            | Step::Declare(..)
            | Step::If(..)
            | Step::Repeat { .. }
            | Step::Call(_) => panic!("`run` takes the steps that concern variables"),
        }
        None
    }

    const fn push_constant(&mut self, ty: Type, bits: u32) {
        let id = self.graph.constant(bits);
        self.push(Item::Number(ty, id));
    }

    const fn unary(&mut self, step: Step) {
        let item = self.pop();
        if let (Step::Not, Item::Condition(condition)) = (step, item) {
            return self.push(Item::Condition(condition.not()));
        }
        let (ty, id) = self.as_number(item);
        let result = match (step, ty) {
            (Step::Negate, Type::F32) => Item::Number(ty, self.graph.negate(id)),
            (Step::Negate, _) => {
                let zero = self.graph.constant(0);
                // Only a signed integer has `-`, and `wrapping_neg` needs a type that is known.
                Item::Number(common(ty, Type::I32), self.graph.apply(Operation::Subtract, &[zero, id]))
            }
            (Step::Abs, Type::F32) => Item::Number(ty, self.graph.apply(Operation::Abs, &[id])),
            (Step::Abs, _) => Item::Number(ty, self.graph.apply(Operation::IntegerAbs, &[id])),
            (Step::LeadingZeros, _) => Item::Number(Type::U32, self.graph.apply(Operation::LeadingZeros, &[id])),
            _ => Item::Number(ty, self.graph.apply(Operation::Not, &[id])),
        };
        self.push(result);
    }

    const fn whole_binary(&mut self, operator: Operator) {
        if let Some(callee) = self.binary(operator) {
            self.call(callee);
        }
    }

    const fn binary(&mut self, operator: Operator) -> Rest {
        let right = self.pop();
        let left = self.pop();
        if let (Item::Condition(a), Item::Condition(b)) = (left, right) {
            let result = self.logic(operator, a, b);
            self.push(Item::Condition(result));
            return None;
        }
        let (first, a) = self.as_number(left);
        let (second, b) = self.as_number(right);
        let is_shift = matches!(operator, Operator::ShiftLeft | Operator::ShiftRight);
        let ty = if is_shift { first } else { common(first, second) };
        let (operator, a, b) = match operator {
            Operator::Greater => (Operator::Less, b, a),
            Operator::GreaterOrEqual => (Operator::LessOrEqual, b, a),
            _ => (operator, a, b),
        };
        let outcome =
            if matches!(ty, Type::F32) { self.on_floats(operator, a, b) } else { self.on_integers(operator, ty, a, b) };
        match outcome {
            Ok(result) => self.push(result),
            Err(callee) => {
                self.push(Item::Number(callee.params[0], a));
                self.push(Item::Number(callee.params[1], b));
                if matches!(callee.results[0], Type::F32 | Type::Bool) {
                    return Some(callee);
                }
                // One function serves every type of integer where the sign does not matter.
                self.call(callee);
                let (_, id) = self.pop_number();
                self.push(Item::Number(ty, id));
            }
        }
        None
    }

    const fn logic(&mut self, operator: Operator, a: Condition, b: Condition) -> Condition {
        match operator {
            Operator::And | Operator::Min => self.graph.both(a, b),
            Operator::Or | Operator::Max => self.graph.either(a, b),
            Operator::Xor | Operator::NotEqual => self.graph.choose(a, b.not(), b),
            Operator::Equal => self.graph.choose(a, b, b.not()),
            Operator::Less => self.graph.both(a.not(), b),
            Operator::LessOrEqual => self.graph.either(a.not(), b),
            Operator::Greater => self.graph.both(a, b.not()),
            Operator::GreaterOrEqual => self.graph.either(a, b.not()),
            _ => {
                self.fail(Problem::Mistyped);
                a
            }
        }
    }

    /// The result, or else the function that computes it.
    const fn on_floats(&mut self, operator: Operator, a: NodeId, b: NodeId) -> Result<Item, &'static Source> {
        let id = match operator {
            Operator::Add => self.graph.sum(a, b),
            Operator::Subtract => {
                let negated = self.graph.negate(b);
                self.graph.sum(a, negated)
            }
            Operator::Multiply => self.graph.product(a, b),
            Operator::Divide => match (self.graph.bits_of(a), self.graph.bits_of(b)) {
                (Some(a), Some(b)) => self.graph.constant(quotient(a, b)),
                _ => return Err(of::divide::SOURCE),
            },
            Operator::Min => self.graph.apply(Operation::Min, &[a, b]),
            Operator::Max => self.graph.apply(Operation::Max, &[a, b]),
            Operator::Remainder => return Err(library::fmod::SOURCE),
            Operator::Equal => return Err(of::equal::SOURCE),
            Operator::NotEqual => return Err(of::not_equal::SOURCE),
            Operator::Less => return Err(of::less::SOURCE),
            Operator::LessOrEqual => return Err(of::less_or_equal::SOURCE),
            _ => {
                self.fail(Problem::Mistyped);
                a
            }
        };
        Ok(Item::Number(Type::F32, id))
    }

    const fn on_integers(
        &mut self,
        operator: Operator,
        ty: Type,
        a: NodeId,
        b: NodeId,
    ) -> Result<Item, &'static Source> {
        let operation = match operator {
            Operator::Add => Operation::Add,
            Operator::Subtract => Operation::Subtract,
            Operator::And => Operation::And,
            Operator::Or => Operation::Or,
            Operator::Xor => Operation::Xor,
            Operator::Multiply => match (self.graph.bits_of(a), self.graph.bits_of(b)) {
                (Some(a), Some(b)) => return Ok(Item::Number(ty, self.graph.constant(a.wrapping_mul(b)))),
                _ => return Err(of::multiply::SOURCE),
            },
            Operator::ShiftLeft => return Err(of::shift_left::SOURCE),
            Operator::Equal | Operator::NotEqual => {
                let difference = self.graph.apply(Operation::Subtract, &[a, b]);
                let test = if matches!(operator, Operator::Equal) { Test::Zero } else { Test::NotZero };
                return Ok(Item::Condition(self.graph.test(difference, test)));
            }
            _ => return self.by_sign(operator, ty, a, b),
        };
        Ok(Item::Number(ty, self.graph.apply(operation, &[a, b])))
    }

    /// The operators that differ between `i32` and `u32`.
    const fn by_sign(&mut self, operator: Operator, ty: Type, a: NodeId, b: NodeId) -> Result<Item, &'static Source> {
        let is_signed = self.is_signed(ty, a);
        if !matches!(operator, Operator::ShiftRight) {
            self.is_signed(ty, b);
        }
        Err(match (operator, is_signed) {
            (Operator::ShiftRight, true) => of::shift_right_signed::SOURCE,
            (Operator::ShiftRight, false) => of::shift_right::SOURCE,
            (Operator::Divide, true) => of::quotient_signed::SOURCE,
            (Operator::Divide, false) => of::quotient::SOURCE,
            (Operator::Remainder, true) => of::remainder_signed::SOURCE,
            (Operator::Remainder, false) => of::remainder_unsigned::SOURCE,
            (Operator::Min, true) => of::min_signed::SOURCE,
            (Operator::Min, false) => of::min_unsigned::SOURCE,
            (Operator::Max, true) => of::max_signed::SOURCE,
            (Operator::Max, false) => of::max_unsigned::SOURCE,
            (Operator::Less, true) => of::less_signed::SOURCE,
            (Operator::Less, false) => of::less_unsigned::SOURCE,
            (Operator::LessOrEqual, true) => of::at_most_signed::SOURCE,
            (Operator::LessOrEqual, false) => of::at_most_unsigned::SOURCE,
            _ => panic!("`binary` and `on_integers` take the other operators"),
        })
    }

    /// rustc may infer the type of a bare literal from a later use. That cannot matter for a small constant.
    const fn is_signed(&mut self, ty: Type, id: NodeId) -> bool {
        if matches!(ty, Type::Integer) && !self.is_small(id) {
            self.fail(Problem::UnknownSign);
        }
        matches!(ty, Type::I32)
    }

    /// Whether a node is a constant without its top bit, or a choice between two such constants.
    const fn is_small(&self, id: NodeId) -> bool {
        let node = &self.graph.nodes[id];
        let [first, second] =
            if let Kind::Select(_) = node.kind { [node.operands[0], node.operands[1]] } else { [id; 2] };
        matches!((self.graph.bits_of(first), self.graph.bits_of(second)), (Some(..SIGN), Some(..SIGN)))
    }

    /// A product and a sum in one expression. On floats they are one instruction, which rounds once.
    const fn fused(&mut self, is_product_first: bool, subtracts: bool) {
        let third = self.pop_number();
        let second = self.pop_number();
        let first = self.pop_number();
        let (a, b, c) = if is_product_first { (first, second, third) } else { (second, third, first) };
        if matches!(a.0, Type::F32) {
            let factor = if subtracts && !is_product_first { self.negate_factor(a.1, b.1) } else { (a.1, b.1) };
            let addend = if subtracts && is_product_first { self.graph.negate(c.1) } else { c.1 };
            let id = self.graph.multiply_add(factor.0, factor.1, addend);
            return self.push(Item::Number(Type::F32, id));
        }
        if !is_product_first {
            self.push(Item::Number(c.0, c.1));
        }
        self.push(Item::Number(a.0, a.1));
        self.push(Item::Number(b.0, b.1));
        self.whole_binary(Operator::Multiply);
        if is_product_first {
            self.push(Item::Number(c.0, c.1));
        }
        self.whole_binary(if subtracts { Operator::Subtract } else { Operator::Add });
    }

    const fn negate_factor(&mut self, a: NodeId, b: NodeId) -> (NodeId, NodeId) {
        if self.graph.bits_of(b).is_some() { (a, self.graph.negate(b)) } else { (self.graph.negate(a), b) }
    }

    const fn cast(&mut self, to: Type) -> Rest {
        let item = self.pop();
        if let Item::Condition(condition) = item {
            let result =
                if matches!(to, Type::Bool) { item } else { Item::Number(to, self.graph.bits_where(condition, 1)) };
            self.push(result);
            return None;
        }
        let (from, id) = self.as_number(item);
        let callee = match (from, to) {
            (Type::F32, Type::I32) => Some(of::float_to_signed::SOURCE),
            (Type::F32, Type::U32) => Some(of::float_to_unsigned::SOURCE),
            (Type::F32, _) => None,
            (_, Type::F32) if self.is_signed(from, id) => Some(of::signed_to_float::SOURCE),
            (_, Type::F32) => Some(of::unsigned_to_float::SOURCE),
            _ => None,
        };
        self.push(if callee.is_some() { item } else { Item::Number(to, id) });
        callee
    }

    const fn polynomial(&mut self) {
        let Item::Table(coefficients) = self.pop() else { return self.fail(Problem::Mistyped) };
        let (_, x) = self.pop_number();
        let Some((highest, mut lower)) = coefficients.split_last() else { return self.push_constant(Type::F32, 0) };
        let mut sum = self.graph.constant(highest.to_bits());
        while let Some((next, rest)) = lower.split_last() {
            let coefficient = self.graph.constant(next.to_bits());
            sum = self.graph.multiply_add(sum, x, coefficient);
            lower = rest;
        }
        self.push(Item::Number(Type::F32, sum));
    }
}

/// The quotient of two constants, as Rust computes it. A NaN gets bits that do not depend on the host.
const fn quotient(a: u32, b: u32) -> u32 {
    let quotient = f32::from_bits(a) / f32::from_bits(b);
    if quotient.is_nan() { 0x7FC0_0000 } else { quotient.to_bits() }
}
