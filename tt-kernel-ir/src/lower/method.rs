//! Method calls: finding the receiver's kind, and the methods of numbers, ranges and arrays.

use super::derived::DERIVED_METHODS;
use super::expr::{is_place, may_write};
use super::value::{Kind, MethodCall, Value};
use super::{Lower, Lowering, Stop};
use crate::TileOp;
use crate::ir::Expr;
use crate::scalar::{BinOp, Ty, UnOp};
use crate::syntax::{self, SiteId, Type};

/// Every method of the DSL's types but the tile operations. Lowering takes no other, so the list is complete.
const HANDLE_METHODS: &[&str] = &[
    "wait",
    "reserve",
    "grow_to",
    "truncate",
    "pop",
    "push",
    "pop_first",
    "push_first",
    "depth",
    "front",
    "on",
    "load",
    "load_bits",
    "load_in",
    "keep",
    "page",
    "part",
    "bank",
    "run",
    "pages",
    "width",
    "page_width",
    "page_rows",
    "page_columns",
    "shape",
    "rows",
    "columns",
    "stride",
    "first_row",
    "first_column",
    "banks",
    "here",
    "locate",
    "cover",
    "others",
    "transaction",
    "read",
    "write",
    "multicast",
    "multicast_linked",
    "multicast_into",
    "zero",
    "read_barrier",
    "write_barrier",
    "atomic_barrier",
    "flush",
    "increment",
    "set",
    "multicast_set",
    "wait_eq",
    "wait_min",
    "mesh",
    "chip",
    "planes",
    "has_neighbour",
    "hops",
    "line",
    "sparse",
    "connect",
    "slot",
    "close",
    "scatter",
    "write_then_increment",
    "unflushed",
    "store",
    "store_bits",
    "fill",
    "acquire",
    "commit",
    "release",
    "pack",
    "pack_add",
    "pack_relu",
    "matmul_block",
    "matmul_block_transposed",
    "tilize",
    "untilize",
    "len",
    "is_empty",
];

const PLAIN_METHODS: &[&str] = &[
    "swap",
    "len",
    "is_empty",
    "contains",
    "step_by",
    "rev",
    "enumerate",
    "iter",
    "iter_mut",
    "into_iter",
    "width",
    "height",
    "clone",
];

/// Methods that rustc finds on nearly every type.
const BLANKET_METHODS: &[&str] = &[
    "into",
    "try_into",
    "borrow",
    "borrow_mut",
    "to_owned",
    "to_string",
    "type_id",
    "deref",
    "deref_mut",
    "index",
    "index_mut",
];

fn is_scalar_method(name: &str) -> bool {
    UnOp::from_text(name).is_some() || BinOp::from_text(name).is_some() || DERIVED_METHODS.contains(&name)
}

/// Whether a handle has a method only so that a bound on it can explain the mistake, as a `Producer` has `wait`.
fn is_guarded(kind: Kind, name: &str) -> bool {
    match kind {
        Kind::Endpoint(..) => matches!(name, "wait" | "reserve"),
        Kind::Window(..) => matches!(name, "pop" | "push" | "pop_first" | "push_first"),
        Kind::Fabric | Kind::Connection(_) => {
            matches!(name, "slot" | "write" | "scatter" | "increment" | "write_then_increment")
        }
        Kind::Math | Kind::Packing => matches!(name, "commit" | "release" | "matmul_block" | "matmul_block_transposed"),
        Kind::Slot | Kind::PackSlot => {
            matches!(name, "pack" | "pack_add" | "pack_relu") || TileOp::from_method(name).is_some()
        }
        _ => false,
    }
}

/// Whether `name` is a method of other numbers only, so that for `ty` it must be that of a user's trait.
fn is_for_other_numbers(name: &str, ty: Ty) -> bool {
    match name {
        "min" | "max" | "clamp" => false,
        _ if ty == Ty::Bool => true,
        "sqrt" | "floor" | "ceil" | "trunc" | "recip" | "to_bits" | "is_nan" | "is_finite" | "is_infinite" => {
            !ty.is_float()
        }
        "abs" | "signum" => !ty.is_float() && !ty.is_signed(),
        "unsigned_abs" | "is_positive" | "is_negative" => ty.is_float() || !ty.is_signed(),
        "div_ceil" | "next_multiple_of" | "is_multiple_of" | "is_power_of_two" | "next_power_of_two" => {
            ty.is_float() || ty.is_signed()
        }
        "from_bits" => true,
        // Floats have these two, though kernels do not.
        "div_euclid" | "rem_euclid" => false,
        _ => ty.is_float() && is_scalar_method(name),
    }
}

impl Lowering {
    pub(super) fn method(
        &mut self,
        receiver: &syntax::Expr,
        name: &str,
        name_site: SiteId,
        types: &[Type],
        arguments: &[syntax::Expr],
    ) -> Lower<Value> {
        let names: Vec<_> =
            [receiver].into_iter().chain(arguments).map(|operand| self.borrowed_name(operand)).collect();
        let mut value = self.expr(receiver)?;
        // A method that changes its receiver needs the receiver itself.
        if !matches!(value.kind(), Some(Kind::Window(..))) && name != "swap" && arguments.iter().any(may_write) {
            value = self.copy("value", &value);
        }
        let arguments = &self.operands(arguments)?;
        let call = MethodCall { receiver: value.referent(), name, types, arguments, names: &names };
        let of_handle = HANDLE_METHODS.contains(&name) || TileOp::from_method(name).is_some();
        let of_plain = PLAIN_METHODS.contains(&name) || is_scalar_method(name);
        let lowered = match call.receiver {
            _ if name == "clone" => Some(Ok(call.receiver.clone())),
            Value::Unknown if of_plain && !of_handle => return Ok(self.lose_sight(arguments)),
            Value::Unknown if of_handle => Some(Err(Stop::Opaque)),
            Value::Struct(kind, _) if kind.is_handle() && !BLANKET_METHODS.contains(&name) => {
                let lowered = if of_handle { self.handle_method(*kind, &call) } else { None };
                Some(lowered.unwrap_or_else(|| Err(self.lacks_method(&call, name_site))))
            }
            Value::Scalar(scalar) if of_plain => return self.scalar_method(scalar.clone(), &call, name_site),
            Value::Struct(..) | Value::Array(..) if of_plain => self.sequence_method(&value, &call, receiver),
            _ => None,
        };
        match lowered {
            Some(Err(Stop::Opaque)) if of_handle => {
                // A method can change its receiver, as `grow_to` does.
                let changes = matches!(name, "grow_to" | "truncate" | "pop_first" | "push_first");
                let receiver = if changes { self.borrow(call.receiver.clone(), true, true) } else { value.clone() };
                let protocol = changes || matches!(name, "wait" | "reserve" | "pop" | "push");
                let mut lent = vec![receiver];
                // No method changes an argument but through the pages that it stands for.
                lent.extend(arguments.iter().map(|argument| argument.referent().clone()));
                Ok(self.hand_over(&lent, protocol))
            }
            Some(result) => result,
            None => Err(self.refuse_method(name, name_site)),
        }
    }

    /// Gives up on a method that is not built in for this receiver.
    fn lacks_method(&mut self, call: &MethodCall<'_>, site: SiteId) -> Stop {
        let stop = self.expected(&format!("a value with `{}`", call.name), call.receiver);
        let is_guarded = call.receiver.kind().is_some_and(|kind| is_guarded(kind, call.name));
        if let Some(refusal) = self.refusals.last_mut().filter(|_| !is_guarded) {
            refusal.method = Some((call.name.into(), site));
        }
        stop
    }

    fn lose_sight(&mut self, values: &[Value]) -> Value {
        values.iter().for_each(|value| self.doubt(value));
        Value::Unknown
    }

    fn borrowed_name(&self, operand: &syntax::Expr) -> String {
        match &operand.kind {
            syntax::ExprKind::Reference { to, .. } => self.name_of(to),
            _ => self.name_of(operand),
        }
    }

    fn refuse_method(&mut self, name: &str, site: SiteId) -> Stop {
        self.at(site);
        let help = match name {
            "into" | "try_into" => "convert with `as`",
            "for_each" | "map" | "filter" | "fold" | "sum" | "zip" | "skip" | "take" | "chain" | "next" => {
                "write a `for` loop; it can run over a range, a `Span` or an array, with `step_by`, `rev` and `enumerate`"
            }
            _ if name.starts_with("checked_") || name.starts_with("overflowing_") => {
                "plain arithmetic is checked already; the `wrapping_` and `saturating_` methods are there too"
            }
            _ => "the book's language page lists the methods that kernels have; a `#[device]` function can add one",
        };
        self.refuse(format!("a kernel cannot call the method `{name}`"), help)
    }

    fn handle_method(&mut self, kind: Kind, call: &MethodCall<'_>) -> Option<Lower<Value>> {
        use Kind::*;
        let lowered = match kind {
            Noc(noc) | Transaction(noc) => self.noc_method(noc, call),
            Semaphore | NocRect | Tensor(_) | TensorPage | Bank => self.address_method(kind, call),
            Fabric => self.fabric_method(call),
            Connection(noc) => Ok(self.connection_method(noc, call)),
            FreeSlot(noc) => self.slot_method(noc, call),
            DstRegs | Math | Packing | Slot | PackSlot => self.compute_method(kind, call),
            _ => self.buffer_method(kind, call),
        };
        lowered.transpose()
    }

    fn scalar_method(&mut self, receiver: Expr, call: &MethodCall<'_>, site: SiteId) -> Lower<Value> {
        let ty = self.ty(&receiver);
        if self.types.known(ty).is_some_and(|ty| is_for_other_numbers(call.name, ty)) {
            return Err(self.lacks_method(call, site));
        }
        let is_float = self.types.resolve(ty).is_float();
        let binary = BinOp::from_text(call.name).filter(|op| !is_float || matches!(op, BinOp::Min | BinOp::Max));
        let unary = UnOp::from_text(call.name).filter(|op| *op != UnOp::ToBits || self.types.resolve(ty) != Ty::F64);
        Ok(Value::Scalar(match (call.name, call.arguments, unary, binary) {
            (_, [], Some(op), _) => Expr::Unary(op, ty, Box::new(receiver), self.loc),
            (_, [other], _, Some(op)) => {
                let other = self.scalar(other)?;
                self.binary(op, receiver, other)
            }
            _ => self.derived_method(receiver, call)?.ok_or_else(|| self.refuse_method(call.name, site))?,
        }))
    }

    fn sequence_method(&mut self, value: &Value, call: &MethodCall<'_>, source: &syntax::Expr) -> Option<Lower<Value>> {
        let receiver = call.receiver;
        let adapt = |kind| Ok(Value::Struct(kind, vec![value.clone()]));
        let len = if let Value::Array(len, _) = receiver { *len } else { 0 };
        Some(match (receiver.kind(), call.name, call.arguments) {
            (Some(Kind::Cores), ..) => return self.rectangle_method(call).transpose(),
            (Some(Kind::Tuple | Kind::Core | Kind::ChipCoord | Kind::MeshId | Kind::MatmulBlock), ..) => return None,
            (Some(Kind::Span), "len", []) => Ok(Value::Scalar(self.span_len(receiver))),
            (_, "len", []) => self.count(receiver).map(Value::Scalar),
            (_, "is_empty", []) => self
                .count(receiver)
                .map(|count| Value::Scalar(self.binary(BinOp::Eq, count, Expr::Const(0, Ty::Usize)))),
            (Some(Kind::Span | Kind::Range { .. }), "contains", [item]) => {
                self.within(receiver, item).map(Value::Scalar)
            }
            (None, "contains", [item]) => Ok(self.array_contains(receiver, len, item)),
            (None, "swap", [i, j]) => self.array_swap(call, len, [i, j]),
            (None, "iter" | "iter_mut", []) => Ok(self.borrow(
                receiver.clone(),
                call.name != "iter",
                is_place(source) || matches!(value, Value::Reference(..)),
            )),
            (Some(Kind::Span), "into_iter", []) => Ok(Value::Struct(Kind::HALF_OPEN, receiver.parts().to_vec())),
            (_, "into_iter", []) => Ok(value.clone()),
            (_, "step_by", [step]) => self.step_by(value, step),
            (_, "rev", []) => adapt(Kind::Rev),
            (_, "enumerate", []) => adapt(Kind::Enumerate),
            _ => return None,
        })
    }

    fn span_len(&mut self, span: &Value) -> Expr {
        let [start, end] = span.leaves();
        self.binary(BinOp::SaturatingSub, end, start)
    }

    fn within(&mut self, range: &Value, item: &Value) -> Lower<Expr> {
        let item = self.scalar(item)?;
        let item = self.share(item);
        let (start, end, inclusive) = match range.kind() {
            Some(Kind::Range { start, end, inclusive }) => (start, end, inclusive),
            _ => (true, true, false),
        };
        let ops = [(start, BinOp::Ge), (end, if inclusive { BinOp::Le } else { BinOp::Lt })];
        let bounds = ops.into_iter().filter(|(present, _)| *present).zip(range.all_leaves());
        let tests = bounds.map(|((_, op), bound)| self.binary(op, item.clone(), bound));
        Ok(tests.reduce(Expr::and).unwrap_or(Expr::bool(true)))
    }

    /// The methods that `Cores` and `NocRect` share.
    pub(super) fn rectangle_method(&mut self, call: &MethodCall<'_>) -> Lower<Option<Value>> {
        let [x, y] = call.receiver.parts() else { return Err(Stop::Opaque) };
        let (width, height) = (self.span_len(x), self.span_len(y));
        let len = self.binary(BinOp::SaturatingMul, width.clone(), height.clone());
        Ok(Some(Value::Scalar(match (call.name, call.arguments) {
            ("width", []) => width,
            ("height", []) => height,
            ("len", []) => len,
            ("is_empty", []) => self.binary(BinOp::Eq, len, Expr::u32(0)),
            ("contains", [core]) => {
                let (core_x, core_y) = (self.field(core, "x")?, self.field(core, "y")?);
                self.within(x, &core_x)?.and(self.within(y, &core_y)?)
            }
            ("others", []) => {
                let here = self.here();
                let inside = self.within(x, &here.parts()[0])?.and(self.within(y, &here.parts()[1])?);
                self.binary(BinOp::WrappingSub, len, self.convert(inside, Ty::U32))
            }
            _ => return Ok(None),
        })))
    }
}
