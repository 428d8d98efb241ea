//! Places: fields, elements and assignments, and the order in which operands are evaluated.

use super::Lowering;
use crate::emit::Emit;
use crate::intrinsics::{buffers, sequences};
use crate::value::{Kind, Value};
use crate::{Lower, Stop};
use tt_kernel_ir::dsl::{Builtin, Protocol};
use tt_kernel_ir::ir::{Bounded, Expr};
use tt_kernel_ir::scalar::BinOp;
use tt_kernel_ir::syntax::{self, ExprKind, Link};

impl Lowering<'_> {
    /// Lowers `expr`, and says whether its leaves are variables that it stands for. If not, it is a temporary, which
    /// needs variables of its own before it is borrowed.
    pub(super) fn place(&mut self, expr: &syntax::Expr) -> Lower<(Value, bool)> {
        let mut is_place = matches!(expr.kind, ExprKind::Local(_) | ExprKind::Deref(_) | ExprKind::Index(..));
        let value = match &expr.kind {
            ExprKind::Field(base, name) => self.located(expr.site, |this| {
                let (base, base_is_place) = this.place(base)?;
                is_place = base_is_place || matches!(base, Value::Reference(..));
                this.out.field(&base, name)
            }),
            ExprKind::Index(base, index) => self.located(expr.site, |this| {
                let element;
                (element, is_place) = this.index(base, index)?;
                Ok(element)
            }),
            _ => self.expr(expr),
        }?;
        Ok((value, is_place))
    }

    /// Lowers with `site` as the source. What is refused or cannot be seen becomes an unknown value.
    pub(super) fn located(
        &mut self,
        site: syntax::SiteId,
        lower: impl FnOnce(&mut Self) -> Lower<Value>,
    ) -> Lower<Value> {
        let outer = self.out.loc;
        self.at(site);
        let value = self.deeper(lower);
        self.out.loc = outer;
        if matches!(value, Err(Stop::Opaque)) { Ok(Value::Unknown) } else { value }
    }

    /// Lowers operands in order. One that a later operand could change is evaluated before that.
    pub(super) fn operands<'a>(&mut self, operands: impl IntoIterator<Item = &'a syntax::Expr>) -> Lower<Vec<Value>> {
        let operands: Vec<_> = operands.into_iter().collect();
        let last_write = operands.iter().skip(1).rposition(|operand| self.may_write(operand));
        let mut values = Vec::with_capacity(operands.len());
        for (index, operand) in operands.into_iter().enumerate() {
            let value = self.expr(operand)?;
            let may_change = last_write.is_some_and(|last| index <= last);
            values.push(if may_change { self.out.copy("value", &value) } else { value });
        }
        Ok(values)
    }

    pub(super) fn operands_of<const N: usize>(&mut self, operands: [&syntax::Expr; N]) -> Lower<[Value; N]> {
        self.operands(operands)?.try_into().map_err(|_| Stop::Opaque)
    }

    /// Whether evaluating an expression can change a variable.
    pub(super) fn may_write(&self, expr: &syntax::Expr) -> bool {
        expr.contains(&|kind| match kind {
            ExprKind::Assign { .. } | ExprKind::Builtin(Builtin::Swap | Builtin::Replace, _) => true,
            ExprKind::Call { .. } | ExprKind::Apply(..) => true,
            ExprKind::Method(call) => match (call.link.map(|link| self.link(link)), call.name.intrinsic()) {
                (Some(Link::Helper(_) | Link::ByTypes(_)), _) => true,
                (_, Some(method)) => method.protocol() == Protocol::Changes || method.calls_closure(),
                (_, None) => matches!(call.name, syntax::MethodName::Other(_)),
            },
            // The other methods that change their receiver yield nothing, so as operands they stand in blocks.
            ExprKind::Block { stmts, .. } => !stmts.is_empty(),
            _ => false,
        })
    }

    pub(super) fn assignment(&mut self, place: &syntax::Expr, op: Option<BinOp>, value: &syntax::Expr) -> Lower<Value> {
        if self.frame.linked.function.is_built()
            && place.contains(&|kind| matches!(kind, ExprKind::Index(..)))
            && let Some(variable) = place.root().and_then(|root| self.frame.bindings[root].as_ref())
        {
            self.out.check_no_slice(variable)?;
        }
        let mut value = self.expr(value)?;
        if self.may_write(place) || matches!(place.kind, ExprKind::Tuple(_)) {
            value = self.out.copy("value", &value);
        }
        if let Some(op) = op {
            let current = self.target(place)?;
            value = Value::Scalar(self.out.operator(op, &current, &value)?);
            self.out.write(&current, &value);
        } else {
            self.assign_to(place, value)?;
        }
        Ok(Value::UNIT)
    }

    /// The variables that an assignment to `place` changes. Part of a temporary may still stand for what it was copied
    /// from, so it gets its own.
    fn target(&mut self, place: &syntax::Expr) -> Lower<Value> {
        let (value, is_place) = self.place(place)?;
        Ok(if is_place { value } else { self.out.copy("value", &value) })
    }

    fn assign_to(&mut self, place: &syntax::Expr, value: Value) -> Lower<()> {
        match &place.kind {
            ExprKind::Tuple(places) => places.iter().enumerate().try_for_each(|(index, place)| {
                let part = self.out.field(&value, &index.to_string()).unwrap_or(Value::Unknown);
                self.assign_to(place, part)
            }),
            ExprKind::Local(binding) if self.frame.bindings[*binding].is_none() => {
                self.initialize(*binding, value);
                Ok(())
            }
            ExprKind::Deref(reference) => {
                let reference = self.expr(reference)?;
                let place = self.out.assignable(&reference)?;
                self.out.assign(&place, &value)
            }
            _ => {
                let place = self.target(place)?;
                self.out.assign(&place, &value)
            }
        }
    }

    /// `base[index]`, and whether that is a place.
    pub(super) fn index(&mut self, base: &syntax::Expr, index: &syntax::Expr) -> Lower<(Value, bool)> {
        let name = self.name_of(base);
        let is_constant = matches!(base.kind, ExprKind::Constant(_));
        let (mut base, is_place) = self.place(base)?;
        // The index may change the variables that chose the base, as in `rows[i][next(&mut i)]`.
        if self.may_write(index) {
            base = match base {
                Value::Struct(Kind::Page(..) | Kind::Pages(..) | Kind::Slice, _) => self.out.copy("pages", &base),
                Value::Array(..) => self.out.borrow(base, true, is_place),
                other => other,
            };
        }
        let mut index = self.expr(index)?;
        let is_temporary = !is_place && matches!(base, Value::Array(..));
        // A slice outlives this expression, and so must not see the variable that the temporary was copied from.
        if is_temporary && !is_constant && index.kind().is_some() {
            base = self.out.copy("value", &base);
        }
        if reads_array(&index, &base) {
            index = self.out.copy("index", &index);
        }
        let is_place = !is_temporary || index.kind().is_some();
        Ok((self.element_of(&base, &index, name)?, is_place))
    }

    fn element_of(&mut self, base: &Value, index: &Value, name: String) -> Lower<Value> {
        match base.referent() {
            Value::Array(..) | Value::Struct(Kind::Slice, _) => {
                sequences::index_items(&mut self.out, base, index, name)
            }
            Value::Struct(kind @ (Kind::Math | Kind::Packing), _) => {
                let [capacity] = base.leaves();
                let index = self.out.u32(index)?;
                let slot = self.out.checked_index(Bounded::Dst, index, capacity);
                Ok(Value::of(if *kind == Kind::Math { Kind::Slot } else { Kind::PackSlot }, [slot]))
            }
            _ => {
                let pages = buffers::index_pages(&mut self.out, base, index, name);
                self.out.leave_types_open(index);
                pages
            }
        }
    }
}

/// Whether `index` reads the array that it indexes. Writing one field of an element could then move the next.
fn reads_array(index: &Value, array: &Value) -> bool {
    let arrays_in = |value: &Value| {
        let mut arrays = Vec::new();
        for leaf in value.all_leaves() {
            leaf.walk(&mut |part| {
                if let Expr::Element(var, _) = part {
                    arrays.push(*var);
                }
            });
        }
        arrays
    };
    let read = arrays_in(index);
    !read.is_empty() && arrays_in(array).iter().any(|var| read.contains(var))
}
