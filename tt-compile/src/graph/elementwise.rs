//! Element-wise nodes.

use tt_runtime::Result;

use super::types::broadcast;
use super::{Binary, Element, Graph, Id, Op, Type, Unary};

impl Graph {
    /// A function of each element.
    pub fn unary(&mut self, function: Unary, x: Id) -> Result<Id> {
        let element = self.element(x);
        let is_test = matches!(function, Unary::IsNan | Unary::IsInfinite);
        let is_taken = match function {
            Unary::Floor | Unary::Ceil | Unary::Trunc | Unary::Round if element.is_integer() => return Ok(x),
            _ if is_test && !element.is_float() => return self.full(&Type::new(Element::Bool, self.shape(x)), 0.0),
            Unary::Abs | Unary::Neg | Unary::Sign | Unary::Relu => element != Element::Bool,
            Unary::Not => !element.is_float(),
            _ => element.is_float(),
        };
        if !is_taken {
            return self.invalid(format!("`{function:?}` does not take {}", self.ty(x)));
        }
        if matches!(function, Unary::Not | Unary::Neg) && *self.op(x) == Op::Unary(function) {
            return Ok(self.node(x).operands[0]);
        }
        self.elementwise(Op::Unary(function), &[x], if is_test { Element::Bool } else { element })
    }

    /// A function of the elements of two tensors of one type, which broadcast as in NumPy.
    pub fn binary(&mut self, function: Binary, a: Id, b: Id) -> Result<Id> {
        let element = self.check_same_element(&format!("`{function:?}`"), &[a, b])?;
        let is_taken = match function {
            Binary::Max if element == Element::Bool => return self.binary(Binary::Or, a, b),
            Binary::Min if element == Element::Bool => return self.binary(Binary::And, a, b),
            Binary::And | Binary::Or | Binary::Xor => !element.is_float(),
            Binary::Shl | Binary::Shr => element.is_integer(),
            Binary::Atan2 => element.is_float(),
            _ => function.compares() || element != Element::Bool,
        };
        if !is_taken {
            return self.invalid(format!("`{function:?}` does not take {}", self.ty(a)));
        }
        let shape = self.joint_shape(&[a, b])?;
        let is_bool = element == Element::Bool;
        let simpler = match (function, self.number(a), self.number(b)) {
            (Binary::Add | Binary::Sub | Binary::Or | Binary::Xor, _, Some(0.0)) => a,
            (Binary::Mul | Binary::Div | Binary::Pow, _, Some(1.0)) => a,
            (Binary::Add | Binary::Or | Binary::Xor, Some(0.0), _) | (Binary::Mul, Some(1.0), _) => b,
            (Binary::And, _, Some(1.0)) if is_bool => a,
            (Binary::And, Some(1.0), _) if is_bool => b,
            (Binary::Pow, _, Some(2.0)) => self.binary(Binary::Mul, a, a)?,
            (Binary::Pow, _, Some(3.0)) => {
                let square = self.binary(Binary::Mul, a, a)?;
                self.binary(Binary::Mul, square, a)?
            }
            (Binary::Div, Some(1.0), _) if element.is_float() => self.unary(Unary::Recip, b)?,
            _ => {
                let element = if function.compares() { Element::Bool } else { element };
                return self.elementwise(Op::Binary(function), &[a, b], element);
            }
        };
        self.broadcast(simpler, &shape)
    }

    /// [`binary`](Self::binary) with a number of the type of `a` on the right.
    pub fn with_number(&mut self, function: Binary, a: Id, number: f64) -> Result<Id> {
        let b = self.scalar(self.element(a), number)?;
        self.binary(function, a, b)
    }

    /// NumPy's `where`. The condition is a `Bool`, and all three broadcast.
    pub fn select(&mut self, condition: Id, then: Id, otherwise: Id) -> Result<Id> {
        let element = self.check_same_element("a selection", &[then, otherwise])?;
        if self.element(condition) != Element::Bool {
            return self.invalid(format!("the condition of a selection is {}, and not bool", self.ty(condition)));
        }
        let shape = self.joint_shape(&[condition, then, otherwise])?;
        match self.number(condition) {
            Some(0.0) => self.broadcast(otherwise, &shape),
            Some(_) => self.broadcast(then, &shape),
            None => self.elementwise(Op::Select, &[condition, then, otherwise], element),
        }
    }

    /// Floats round, and become integers toward zero with saturation. Integers wrap. Any number but 0 is true.
    pub fn cast(&mut self, x: Id, element: Element) -> Result<Id> {
        if self.element(x) == element {
            return Ok(x);
        }
        if *self.op(x) == Op::Cast {
            let source = self.node(x).operands[0];
            let (first, second) = (self.element(source), self.element(x));
            // An integer that went through a float would saturate, and not wrap.
            if second.holds(first) && (first.is_float() == second.is_float() || !element.is_integer()) {
                return self.cast(source, element);
            }
        }
        self.elementwise(Op::Cast, &[x], element)
    }

    fn joint_shape(&self, operands: &[Id]) -> Result<Vec<usize>> {
        let shapes = || operands.iter().map(|&operand| self.shape(operand));
        shapes().try_fold(Vec::new(), |all, shape| broadcast(&all, shape)).map_or_else(
            || {
                let shapes: Vec<_> = shapes().map(|shape| format!("{shape:?}")).collect();
                self.invalid(format!("shapes {} do not broadcast", shapes.join(" and ")))
            },
            Ok,
        )
    }

    fn elementwise(&mut self, op: Op, operands: &[Id], element: Element) -> Result<Id> {
        let shape = self.joint_shape(operands)?;
        let sources: Vec<_> = operands.iter().map(|&operand| self.unbroadcast(operand)).collect();
        let result = self.add(op, &sources, Type { element, shape: self.joint_shape(&sources)? })?;
        self.broadcast(result, &shape)
    }
}
