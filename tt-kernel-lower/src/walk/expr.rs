//! Expressions other than places, control flow and calls.

use super::Lowering;
use crate::emit::Emit;
use crate::intrinsics::printing::{self, Part};
use crate::intrinsics::sequences;
use crate::value::{Kind, Value};
use crate::{Lower, Stop};
use tt_kernel_ir::OwnType;
use tt_kernel_ir::dsl::DslType;
use tt_kernel_ir::ir::{Expr, Op, Piece, StmtKind};
use tt_kernel_ir::scalar::{Ty, UnOp, Word, from_float};
use tt_kernel_ir::syntax::{self, Built, ExprKind, Link, Type, VariantName};

impl Lowering<'_> {
    pub(super) fn expr(&mut self, expr: &syntax::Expr) -> Lower<Value> {
        self.located(expr.site, |this| this.expr_here(expr))
    }

    fn expr_here(&mut self, expr: &syntax::Expr) -> Lower<Value> {
        use ExprKind::*;
        Ok(match &expr.kind {
            Int(value, ty) => self.literal(*value, *ty, Ty::I32),
            Float(value, ty) => self.literal(from_float(*value), *ty, Ty::F64),
            Bool(value) => Value::Scalar(Expr::bool(*value)),
            Typed(literal, link) => {
                let value = self.expr(literal)?;
                match self.link(*link) {
                    Link::Scalar(ty) => self.annotate(value, &Type::Scalar(ty)),
                    _ => self.out.assume_wide(value),
                }
            }
            Local(binding) => self.frame.bindings[*binding].clone().unwrap_or(Value::Unknown),
            Constant(link) => match self.link(*link) {
                Link::Constant(shape, words) => self.constant(&shape, &words),
                Link::Symbol(name, ty) => Value::Scalar(self.symbol(&name, ty)),
                // The macro inlines a constant that has several parts, or that depends on a symbol.
                Link::Helper(_) => self.call(*link, &[])?,
                _ => Value::Unknown,
            },
            Unary(op, operand) => self.unary(*op, operand)?,
            Binary(op, a, b) => {
                let [a, b] = self.operands_of([a, b])?;
                Value::Scalar(self.out.operator(*op, &a, &b)?)
            }
            And(a, b) => self.logic(a, b, true)?,
            Or(a, b) => self.logic(a, b, false)?,
            Cast(operand, ty) => self.cast(operand, ty)?,
            Assign { place, op, value } => self.assignment(place, *op, value)?,
            Reference { mutable, to } => {
                let (value, is_place) = self.place(to)?;
                self.out.borrow(value, *mutable, is_place)
            }
            Deref(operand) => self.expr(operand)?.dereferenced(),
            Tuple(items) => Value::Struct(Kind::Tuple, self.operands(items)?),
            Array(items) => {
                let items = self.operands(items)?;
                self.out.array(&items)
            }
            Repeat { element, len } => self.repeat(element, len)?,
            Struct { ty, name, fields, base } => self.structure(*ty, name, fields, base.as_deref())?,
            Closure(closure) => self.closure(*closure),
            Apply(callee, arguments) => {
                let (callee, is_place) = self.place(callee)?;
                let callee = self.out.borrow(callee, true, is_place);
                let arguments = self.operands(arguments)?;
                self.apply(&callee, arguments)?
            }
            Let(pattern, value) => self.let_condition(pattern, value)?,
            Try(option) => self.question_mark(option)?,
            Field(base, name) => {
                let base = self.expr(base)?;
                self.out.field(&base, name)?
            }
            Index(base, index) => self.index(base, index)?.0,
            Range { start, end, inclusive } => self.range(start.as_deref(), end.as_deref(), *inclusive)?,
            Method(call) => self.method(call)?,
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
                self.message(pieces, Op::Fail)?;
                return Err(Stop::Diverged);
            }
            Print(pieces) => self.message(pieces, Op::Print)?,
            Refused => {
                self.out.op(Op::Opaque { protocol: true });
                Value::Unknown
            }
        })
    }

    fn literal(&mut self, word: Word, ty: Option<Ty>, fallback: Ty) -> Value {
        Value::Scalar(Expr::Const(word, ty.unwrap_or_else(|| self.out.types.fresh(fallback))))
    }

    /// The value of a condition, or `None` if it has a `let` for a variant that its value can never be.
    pub(super) fn condition(&mut self, condition: &syntax::Expr) -> Lower<Option<Expr>> {
        let value = self.expr(condition)?;
        Ok((!matches!(value, Value::Absent)).then(|| self.out.typed(&value, Ty::Bool).unwrap_or(Expr::UNKNOWN)))
    }

    fn unary(&mut self, op: UnOp, operand: &syntax::Expr) -> Lower<Value> {
        // `-128` is an `i8` though `128` is not.
        if let (UnOp::Neg, ExprKind::Int(value, ty)) = (op, &operand.kind) {
            return Ok(self.literal(-value, *ty, Ty::I32));
        }
        let operand = self.expr(operand)?;
        let operand = self.out.scalar(&operand)?;
        Ok(Value::Scalar(Expr::Unary(op, self.out.ty(&operand), Box::new(operand), self.out.loc)))
    }

    fn logic(&mut self, a: &syntax::Expr, b: &syntax::Expr, is_and: bool) -> Lower<Value> {
        let Some(a) = self.condition(a)? else { return Ok(Value::Absent) };
        let has_let = matches!(b.kind, ExprKind::Let(..));
        let (mut then, b) = self.nested(|this| this.condition(b));
        if let (true, Ok(Some(b))) = (then.is_empty(), &b) {
            return Ok(Value::Scalar(if is_and { a.and(b.clone()) } else { a.or(b.clone()) }));
        }
        let var = self.out.new_var("holds", Ty::Bool, true);
        self.out.set(var, a);
        if let Ok(Some(b)) = &b {
            then.extend(self.out.nested(|out| out.set(var, b.clone())).0);
        }
        let condition = if is_and { Expr::Var(var) } else { self.out.not(Expr::Var(var)) };
        self.out.emit(StmtKind::If { condition, then, otherwise: Vec::new() });
        // If the right side diverges, a `let` in it has bound nothing for the code that follows.
        let never_holds = is_and && (b == Ok(None) || b.is_err() && has_let);
        Ok(if never_holds { Value::Absent } else { Value::Scalar(Expr::Var(var)) })
    }

    fn cast(&mut self, operand: &syntax::Expr, ty: &Type) -> Lower<Value> {
        let value = self.expr(operand)?;
        let Some(to) = self.scalar_type(ty) else {
            let help = "name the type, as in `x as u32`";
            return Err(self.out.refuse("`as` in a kernel converts between numbers only", help));
        };
        let value = match value.kind() {
            Some(Kind::Enum(ty)) if self.out.is_strict && ty.variants.iter().any(|it| !it.fields.is_empty()) => {
                return Err(self.out.expected("a number, a `bool` or an enum without fields", &Value::UNIT));
            }
            Some(Kind::Enum(ty)) => self.out.discriminant(ty, &value),
            _ => self.out.scalar(&value)?,
        };
        // A literal takes the type that it is cast to, if it can.
        let mut literal = operand;
        while let ExprKind::Unary(_, inner) = &literal.kind {
            literal = inner;
        }
        if let (ExprKind::Int(_, None), false) | (ExprKind::Float(_, None), true) = (&literal.kind, to.is_float()) {
            self.out.same_type(&value, &Expr::Const(0, to));
        }
        Ok(Value::Scalar(self.out.convert(value, to)))
    }

    fn range(&mut self, start: Option<&syntax::Expr>, end: Option<&syntax::Expr>, inclusive: bool) -> Lower<Value> {
        let bounds = self.operands(start.into_iter().chain(end))?;
        let bounds = bounds.iter().map(|bound| self.out.scalar(bound)).collect::<Lower<Vec<_>>>()?;
        if let [start, end] = &bounds[..] {
            self.out.same_type(start, end);
        }
        Ok(Value::of(Kind::Range { start: start.is_some(), end: end.is_some(), inclusive }, bounds))
    }

    fn repeat(&mut self, element: &syntax::Expr, len: &syntax::Expr) -> Lower<Value> {
        let [element, len] = self.operands_of([element, len])?;
        let len = self.out.typed(&len, Ty::Usize)?;
        let len = u32::try_from(self.evaluate(&len).ok_or(Stop::Opaque)?).unwrap_or(u32::MAX);
        let element = self.out.copy("element", &element);
        let array = self.out.allocate_like("array", &Value::Array(len, Box::new(element.clone())));
        self.out.for_each_index(len, |out, index| {
            let place = out.element(&array, index);
            out.write(&place, &element);
        });
        Ok(array)
    }

    /// The value of a constant expression.
    fn evaluate(&self, expr: &Expr) -> Option<Word> {
        let operands = expr.operands().iter().map(|operand| self.evaluate(operand)).collect::<Option<Vec<_>>>()?;
        let resolve = |ty: &Ty| self.out.types.resolve(*ty);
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

    fn structure(
        &mut self,
        built: Built,
        name: &VariantName,
        fields: &[(String, syntax::Expr)],
        base: Option<&syntax::Expr>,
    ) -> Lower<Value> {
        let values = self.operands(fields.iter().map(|(_, value)| value).chain(base))?;
        let field = |this: &mut Self, wanted: &str| match fields.iter().position(|(name, _)| name == wanted) {
            Some(position) => Ok(values[position].clone()),
            None => this.out.field(values.get(fields.len()).unwrap_or(&Value::UNIT), wanted),
        };
        let mut shapes = None;
        let ty = match built {
            Built::Option => OwnType::option(),
            Built::Own(link) => match self.link(link) {
                Link::Type(ty) => ty,
                Link::TypeWithShapes(ty, known) => {
                    shapes = Some(known);
                    ty
                }
                _ if values.is_empty() => return Ok(Value::Unknown),
                _ => return Ok(self.out.opaque(&values)),
            },
            Built::Dsl(ty) => {
                let mut parts = Vec::new();
                for wanted in ty.fields() {
                    let value = field(self, wanted)?;
                    parts.push(match ty {
                        DslType::Cores => sequences::span(&mut self.out, &value)?,
                        _ => Value::Scalar(self.out.u32(&value)?),
                    });
                }
                return Kind::of(ty).map(|kind| Value::Struct(kind, parts)).ok_or(Stop::Opaque);
            }
        };
        let tag = self.tag_of(ty, name)?;
        let parts = ty.variant(tag).fields.iter().map(|wanted| field(self, wanted)).collect::<Lower<Vec<_>>>()?;
        for (position, part) in parts.iter().enumerate() {
            match shapes.as_ref().and_then(|shapes| shapes[tag][position].as_ref()) {
                Some(shape) => self.same_types(part, &super::param::outline(shape)),
                // Only rustc sees the type of this field.
                None => self.out.leave_types_open(part),
            }
        }
        Ok(Value::variant(ty, tag, parts))
    }

    /// Records that `value` has the type of `like`.
    fn same_types(&mut self, value: &Value, like: &Value) {
        if let (Value::Scalar(value), Value::Scalar(like)) = (value, like) {
            self.out.same_type(value, like);
        }
        for (part, like) in value.parts().iter().zip(like.parts()) {
            self.same_types(part, like);
        }
    }

    pub(super) fn tag_of(&mut self, ty: OwnType, VariantName { name, form }: &VariantName) -> Lower<usize> {
        match ty.tag_of(name) {
            Some(tag) if *form != syntax::PathForm::Struct || !ty.is_enum => Ok(tag),
            None if ty == OwnType::option() => Err(self.out.expected("`Some` or `None`", &Value::UNIT)),
            _ => {
                let message = format!("a kernel cannot tell which variant of `{}` the name `{name}` means", ty.name);
                let help =
                    format!("write the variant as `{}::..`; the name of a constant is all in upper case", ty.name);
                Err(self.out.refuse(message, help))
            }
        }
    }

    fn message(&mut self, pieces: &[syntax::Piece], effect: fn(Vec<Piece<Expr>>) -> Op<Expr>) -> Lower<Value> {
        let operands = pieces.iter().filter_map(|piece| match piece {
            syntax::Piece::Value(value, _) => Some(value),
            syntax::Piece::Text(_) => None,
        });
        let mut values = self.operands(operands)?.into_iter();
        let part = |piece: &syntax::Piece| match piece {
            syntax::Piece::Text(text) => Part::Text(text.clone()),
            syntax::Piece::Value(_, style) => Part::Shown(values.next().expect("each was lowered above"), *style),
        };
        printing::emit(&mut self.out, pieces.iter().map(part).collect(), effect);
        Ok(Value::UNIT)
    }
}
