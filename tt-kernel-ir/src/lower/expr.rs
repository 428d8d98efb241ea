//! Expressions other than control flow and calls.

use super::limits::join;
use super::value::{Alias, Kind, Value};
use super::{Lower, Lowering, Stop};
use crate::ir::{Bounded, Expr, Op, StmtKind};
use crate::scalar::{BinOp, Ty, UnOp, Word, from_float};
use crate::syntax::{self, ExprKind, Link, Type};

impl Lowering {
    /// Lowers an expression. What is refused or cannot be seen becomes an unknown value.
    pub(super) fn expr(&mut self, expr: &syntax::Expr) -> Lower<Value> {
        let outer = self.loc;
        self.at(expr.site);
        let value = self.deeper(|this| this.expr_here(expr));
        self.loc = outer;
        if matches!(value, Err(Stop::Opaque)) { Ok(Value::Unknown) } else { value }
    }

    fn expr_here(&mut self, expr: &syntax::Expr) -> Lower<Value> {
        use ExprKind::*;
        Ok(match &expr.kind {
            Int(value, ty) => self.literal(*value, *ty, Ty::I32),
            Float(value, ty) => self.literal(from_float(*value), *ty, Ty::F64),
            Bool(value) => Value::Scalar(Expr::bool(*value)),
            Local(binding) => self.frame.bindings[*binding as usize].clone().unwrap_or(Value::Unknown),
            Constant(link) => match self.link(*link) {
                Link::Constant(shape, words) => self.constant(&shape, &words),
                // The macro evaluates the constants of its module by inlining them.
                Link::Helper(_) => self.call(*link, &[])?,
                _ => Value::Unknown,
            },
            Unary(op, operand) => self.unary(*op, operand)?,
            Binary(op, a, b) => {
                let [a, b] = self.operands_of([a, b])?;
                Value::Scalar(self.operator(*op, &a, &b)?)
            }
            And(a, b) => self.logic(a, b, true)?,
            Or(a, b) => self.logic(a, b, false)?,
            Cast(operand, ty) => self.cast(operand, ty)?,
            Assign { place, op, value } => self.assignment(place, *op, value)?,
            Reference { mutable, to } => {
                let value = self.expr(to)?;
                self.borrow(value, *mutable, is_place(to))
            }
            Deref(operand) => match self.expr(operand)? {
                Value::Reference(_, referent) => *referent,
                value => value,
            },
            Tuple(items) => Value::Struct(Kind::Tuple, self.operands(items)?),
            Array(items) => {
                let items = self.operands(items)?;
                self.array(&items)
            }
            Repeat { element, len } => self.repeat(element, len)?,
            Struct { name, fields } => self.structure(name, fields)?,
            Field(base, name) => {
                let base = self.expr(base)?;
                self.field(&base, name)?
            }
            Index(base, index) => self.index(base, index)?,
            Range { start, end, inclusive } => {
                let bounds = self.operands(start.iter().chain(end).map(|bound| &**bound))?;
                let bounds = bounds.iter().map(|bound| self.scalar(bound)).collect::<Lower<Vec<_>>>()?;
                if let [start, end] = &bounds[..] {
                    self.same_type(start, end);
                }
                Value::of(Kind::Range { start: start.is_some(), end: end.is_some(), inclusive: *inclusive }, bounds)
            }
            Method { receiver, name, name_site, types, arguments } => {
                self.method(receiver, name, *name_site, types, arguments)?
            }
            Builtin(builtin, arguments) => self.builtin(*builtin, arguments)?,
            Call { helper, arguments } => self.call(*helper, arguments)?,
            Block { label, stmts, tail } => self.block_expr(*label, stmts, tail.as_deref())?,
            If { condition, then, otherwise } => self.if_expr(condition, then, otherwise.as_deref())?,
            Match { value, arms } => self.match_expr(value, arms)?,
            For { label, pattern, items, body } => self.for_loop(*label, pattern, items, body)?,
            Loop { label, condition, body } => self.open_loop(*label, condition.as_deref(), body)?,
            Break(label, value) => return Err(self.leave(Some(*label), value.as_deref())),
            Continue(label) => return Err(self.next_round(*label)),
            Return(value) => return Err(self.leave(None, value.as_deref())),
            Fail(pieces) => {
                let pieces = self.pieces(pieces)?;
                self.op(Op::Fail(pieces));
                return Err(Stop::Diverged);
            }
            Print(pieces) => {
                let pieces = self.pieces(pieces)?;
                self.op(Op::Print(pieces))
            }
            Refused => {
                self.op(Op::Opaque { protocol: true });
                Value::Unknown
            }
        })
    }

    fn literal(&mut self, word: Word, ty: Option<Ty>, fallback: Ty) -> Value {
        Value::Scalar(Expr::Const(word, ty.unwrap_or_else(|| self.types.fresh(fallback))))
    }

    /// Lowers operands in order. One that a later operand could change is evaluated before that.
    pub(super) fn operands<'a>(&mut self, operands: impl IntoIterator<Item = &'a syntax::Expr>) -> Lower<Vec<Value>> {
        let operands: Vec<_> = operands.into_iter().collect();
        let last_write = operands.iter().skip(1).rposition(|operand| may_write(operand));
        let mut values = Vec::with_capacity(operands.len());
        for (index, operand) in operands.into_iter().enumerate() {
            let value = self.expr(operand)?;
            values.push(if last_write.is_some_and(|last| index <= last) { self.copy("value", &value) } else { value });
        }
        Ok(values)
    }

    pub(super) fn operands_of<const N: usize>(&mut self, operands: [&syntax::Expr; N]) -> Lower<[Value; N]> {
        self.operands(operands)?.try_into().map_err(|_| Stop::Opaque)
    }

    pub(super) fn scalar(&mut self, value: &Value) -> Lower<Expr> {
        match value.referent() {
            Value::Scalar(expr) => Ok(expr.clone()),
            Value::Unknown => Ok(Expr::UNKNOWN),
            other => Err(self.expected("a number or a `bool`", other)),
        }
    }

    /// A scalar that must have type `ty`.
    pub(super) fn typed(&mut self, value: &Value, ty: Ty) -> Lower<Expr> {
        let expr = self.scalar(value)?;
        self.same_type(&expr, &Expr::Const(0, ty));
        Ok(if self.ty(&expr) == Ty::Unknown { Expr::Cast(Ty::Unknown, ty, Box::new(expr)) } else { expr })
    }

    pub(super) fn u32(&mut self, value: &Value) -> Lower<Expr> {
        self.typed(value, Ty::U32)
    }

    pub(super) fn condition(&mut self, condition: &syntax::Expr) -> Lower<Expr> {
        let value = self.expr(condition)?;
        Ok(self.typed(&value, Ty::Bool).unwrap_or(Expr::UNKNOWN))
    }

    pub(super) fn binary(&mut self, op: BinOp, a: Expr, b: Expr) -> Expr {
        let ty = match op {
            BinOp::Shl | BinOp::Shr => self.ty(&a),
            BinOp::Pow => {
                self.same_type(&b, &Expr::u32(0));
                self.ty(&a)
            }
            _ => self.same_type(&a, &b),
        };
        Expr::Binary(op, ty, Box::new([a, b]), self.loc)
    }

    pub(super) fn not(&self, condition: Expr) -> Expr {
        Expr::Unary(UnOp::Not, Ty::Bool, Box::new(condition), self.loc)
    }

    pub(super) fn convert(&self, value: Expr, to: Ty) -> Expr {
        Expr::Cast(self.ty(&value), to, Box::new(value))
    }

    fn unary(&mut self, op: UnOp, operand: &syntax::Expr) -> Lower<Value> {
        // `-128` is an `i8` though `128` is not.
        if let (UnOp::Neg, ExprKind::Int(value, ty)) = (op, &operand.kind) {
            return Ok(self.literal(-value, *ty, Ty::I32));
        }
        let operand = self.expr(operand)?;
        let operand = self.scalar(&operand)?;
        Ok(Value::Scalar(Expr::Unary(op, self.ty(&operand), Box::new(operand), self.loc)))
    }

    pub(super) fn operator(&mut self, op: BinOp, a: &Value, b: &Value) -> Lower<Expr> {
        let is_compound = |value: &Value| matches!(value.referent(), Value::Struct(..) | Value::Array(..));
        match op {
            _ if !is_compound(a) && !is_compound(b) => {
                let (a, b) = (self.scalar(a)?, self.scalar(b)?);
                Ok(self.binary(op, a, b))
            }
            BinOp::Eq => self.equal(a.referent(), b.referent()),
            BinOp::Ne => self.equal(a.referent(), b.referent()).map(|equal| self.not(equal)),
            BinOp::Lt | BinOp::Le | BinOp::Gt | BinOp::Ge => Ok(self.compare_in_order(op, a, b)),
            _ => Err(self.expected("numbers", if is_compound(a) { a } else { b })),
        }
    }

    fn equal(&mut self, a: &Value, b: &Value) -> Lower<Expr> {
        let pairs: Vec<_> = match (a, b) {
            (Value::Struct(_, a), Value::Struct(_, b)) => a.iter().cloned().zip(b.iter().cloned()).collect(),
            (Value::Array(..), Value::Array(..)) => return Ok(self.compare_in_order(BinOp::Eq, a, b)),
            _ => return Ok(Expr::Cast(Ty::Unknown, Ty::Bool, Box::new(Expr::UNKNOWN))),
        };
        let tests = pairs.iter().map(|(a, b)| self.operator(BinOp::Eq, a, b)).collect::<Lower<Vec<_>>>()?;
        Ok(join(tests, Expr::and).unwrap_or(Expr::bool(true)))
    }

    fn logic(&mut self, a: &syntax::Expr, b: &syntax::Expr, is_and: bool) -> Lower<Value> {
        let a = self.condition(a)?;
        let (mut then, b) = self.nested(|this| this.condition(b));
        if let (true, Ok(b)) = (then.is_empty(), &b) {
            return Ok(Value::Scalar(if is_and { a.and(b.clone()) } else { a.or(b.clone()) }));
        }
        let var = self.new_var("holds", Ty::Bool, true);
        self.set(var, a);
        then.extend(self.nested(|this| b.map(|b| this.set(var, b))).0);
        let condition = if is_and { Expr::Var(var) } else { self.not(Expr::Var(var)) };
        self.emit(StmtKind::If { condition, then, otherwise: Vec::new() });
        Ok(Value::Scalar(Expr::Var(var)))
    }

    fn cast(&mut self, operand: &syntax::Expr, ty: &Type) -> Lower<Value> {
        let value = self.expr(operand)?;
        let Some(to) = self.scalar_type(ty) else {
            return Err(
                self.refuse("`as` in a kernel converts between numbers only", "name the type, as in `x as u32`")
            );
        };
        let value = self.scalar(&value)?;
        // A literal takes the type that it is cast to, if it can.
        let mut literal = operand;
        while let ExprKind::Unary(_, inner) = &literal.kind {
            literal = inner;
        }
        if let (ExprKind::Int(_, None), false) | (ExprKind::Float(_, None), true) = (&literal.kind, to.is_float()) {
            self.same_type(&value, &Expr::Const(0, to));
        }
        Ok(Value::Scalar(self.convert(value, to)))
    }

    fn assignment(&mut self, place: &syntax::Expr, op: Option<BinOp>, value: &syntax::Expr) -> Lower<Value> {
        let mut value = self.expr(value)?;
        if may_write(place) || matches!(place.kind, ExprKind::Tuple(_)) {
            value = self.copy("value", &value);
        }
        if let Some(op) = op {
            let current = self.expr(place)?;
            value = Value::Scalar(self.operator(op, &current, &value)?);
            self.write(&current, &value);
        } else {
            self.assign_to(place, value)?;
        }
        Ok(Value::UNIT)
    }

    fn assign_to(&mut self, place: &syntax::Expr, value: Value) -> Lower<()> {
        match &place.kind {
            ExprKind::Tuple(places) => places.iter().enumerate().try_for_each(|(index, place)| {
                let part = self.field(&value, &index.to_string()).unwrap_or(Value::Unknown);
                self.assign_to(place, part)
            }),
            ExprKind::Local(binding) if self.frame.bindings[*binding as usize].is_none() => {
                self.initialize(*binding, value);
                Ok(())
            }
            ExprKind::Deref(reference) => {
                let reference = self.expr(reference)?;
                let place = self.assignable(&reference)?;
                self.assign(&place, &value)
            }
            _ => {
                let place = self.expr(place)?;
                self.assign(&place, &value)
            }
        }
    }

    /// The place behind a `&mut`.
    pub(super) fn assignable(&mut self, reference: &Value) -> Lower<Value> {
        match reference {
            Value::Reference(Alias::Mutable, place) => Ok((**place).clone()),
            Value::Reference(Alias::Copied, _) => Err(self.refuse(
                "a kernel cannot assign through a reference that is itself `mut` or in an array",
                "swap the references, or bind this one without `mut`",
            )),
            other => Err(self.expected("a `&mut` reference", other)),
        }
    }

    pub(super) fn array(&mut self, items: &[Value]) -> Value {
        let first = items.first().cloned().unwrap_or(Value::Scalar(Expr::u32(0)));
        let array = self.allocate_like("array", &Value::Array(items.len() as u32, Box::new(first)));
        for (index, item) in items.iter().enumerate() {
            let place = self.element(&array, &Expr::Const(index as Word, Ty::Usize));
            self.write(&place, item);
        }
        array
    }

    fn repeat(&mut self, element: &syntax::Expr, len: &syntax::Expr) -> Lower<Value> {
        let [element, len] = self.operands_of([element, len])?;
        let len = self.typed(&len, Ty::Usize)?;
        let len = u32::try_from(self.evaluate(&len).ok_or(Stop::Opaque)?).unwrap_or(u32::MAX);
        let element = self.copy("element", &element);
        let array = self.allocate_like("array", &Value::Array(len, Box::new(element.clone())));
        self.for_each_index(len, |this, index| {
            let place = this.element(&array, index);
            this.write(&place, &element);
        });
        Ok(array)
    }

    /// The value of a constant expression.
    fn evaluate(&self, expr: &Expr) -> Option<Word> {
        let operands = expr.operands().iter().map(|operand| self.evaluate(operand)).collect::<Option<Vec<_>>>()?;
        let resolve = |ty: &Ty| self.types.resolve(*ty);
        let word = match (expr, &operands[..]) {
            (Expr::Const(word, _), _) => *word,
            (Expr::Unary(op, ty, ..), [a]) => op.apply(resolve(ty), *a).ok()?,
            (Expr::Binary(op, ty, ..), [a, b]) => op.apply(resolve(ty), *a, *b).ok()?,
            (Expr::Cast(from, to, _), [a]) => resolve(to).cast(resolve(from), *a),
            (Expr::Select(_), [condition, a, b]) => *(if *condition != 0 { a } else { b }),
            _ => return None,
        };
        Expr::Const(word, Ty::Usize).constant()
    }

    fn structure(&mut self, name: &str, fields: &[(String, syntax::Expr)]) -> Lower<Value> {
        let values = self.operands(fields.iter().map(|(_, value)| value))?;
        let Some(kind) = Kind::of_struct(name) else {
            let help = "use a tuple; the structs that a kernel can build are `Core`, `Cores`, `Span` and `MatmulBlock`";
            return Err(self.refuse(format!("a kernel cannot build a `{name}`"), help));
        };
        let field = |wanted: &&str| {
            let value = fields.iter().position(|(name, _)| name == wanted).map_or(&Value::Unknown, |at| &values[at]);
            if kind == Kind::Cores { self.span(value) } else { self.u32(value).map(Value::Scalar) }
        };
        Ok(Value::Struct(kind, kind.public_fields().iter().map(field).collect::<Lower<_>>()?))
    }

    pub(super) fn field(&mut self, base: &Value, name: &str) -> Lower<Value> {
        let position = match base.kind() {
            Some(Kind::Tuple) => name.parse().ok(),
            kind => kind.and_then(|kind| kind.public_fields().iter().position(|field| *field == name)),
        };
        let field = position.and_then(|position| base.referent().parts().get(position));
        field.cloned().ok_or_else(|| self.expected(&format!("a value with a field `{name}`"), base))
    }

    fn index(&mut self, base: &syntax::Expr, index: &syntax::Expr) -> Lower<Value> {
        let (name, mut base) = (self.name_of(base), self.expr(base)?);
        // The index may change the variables that chose the base, as in `rows[i][next(&mut i)]`.
        if may_write(index) {
            base = match base {
                Value::Struct(Kind::Page(..) | Kind::Pages(..), _) => self.copy("pages", &base),
                Value::Array(..) => self.borrow(base, true, true),
                other => other,
            };
        }
        let index = self.expr(index)?;
        match base.referent() {
            Value::Array(..) if index.kind().is_some() => {
                Err(self.refuse("a kernel cannot slice an array", "index its elements one by one"))
            }
            array @ Value::Array(len, _) => {
                let index = self.typed(&index, Ty::Usize)?;
                let index = self.checked_index(Bounded::Array(name), index, Expr::Const((*len).into(), Ty::Usize));
                Ok(self.element(array, &index))
            }
            Value::Struct(kind @ (Kind::Math | Kind::Packing), _) => {
                let ([capacity], index) = (base.leaves(), self.u32(&index)?);
                let slot = self.checked_index(Bounded::Dst, index, capacity);
                Ok(Value::of(if *kind == Kind::Math { Kind::Slot } else { Kind::PackSlot }, [slot]))
            }
            _ => {
                let pages = self.index_pages(&base, &index, name);
                self.doubt(&index);
                pages
            }
        }
    }

    pub(super) fn checked_index(&mut self, what: Bounded, index: Expr, len: Expr) -> Expr {
        let index = self.share(index);
        self.op(Op::Index { what, index: index.clone(), len });
        index
    }
}

/// Whether an expression names variables that exist, rather than a value that needs some before it is borrowed.
pub(super) fn is_place(expr: &syntax::Expr) -> bool {
    match &expr.kind {
        ExprKind::Local(_) | ExprKind::Deref(_) | ExprKind::Index(..) => true,
        // A helper or a branch may yield a reference. If it does not, its result has variables of its own.
        ExprKind::Field(base, _) => {
            is_place(base) || matches!(base.kind, ExprKind::Call { .. } | ExprKind::If { .. } | ExprKind::Match { .. })
        }
        _ => false,
    }
}

/// Whether evaluating an expression can change a variable.
pub(super) fn may_write(expr: &syntax::Expr) -> bool {
    expr.contains(&|kind| match kind {
        ExprKind::Assign { .. } | ExprKind::Builtin(syntax::Builtin::Swap | syntax::Builtin::Replace, _) => true,
        ExprKind::Call { .. } => true,
        // Methods that change their receiver yield nothing, so as operands they stand in blocks.
        ExprKind::Block { stmts, .. } => !stmts.is_empty(),
        _ => false,
    })
}
