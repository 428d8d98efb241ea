//! Method calls: a `#[device]` method is inlined, and a built-in one goes to the intrinsics.

use super::Lowering;
use crate::intrinsics::{self, Dispatch, Invocation, compute, vector};
use crate::value::{Alias, Kind, Value};
use crate::{Lower, Stop};
use tt_kernel_ir::dsl::{Family, Intrinsic as M, Protocol};
use tt_kernel_ir::ir::{FormatRef, VectorFunction};
use tt_kernel_ir::syntax::{self, Link, Linked, MethodCall, MethodName, Type};
use tt_kernel_ir::{Code, Diagnostic, OwnType, fault};

/// The receiver of a call.
struct Receiver {
    /// With its references.
    held: Value,
    is_place: bool,
}

impl Lowering<'_> {
    pub(super) fn method(&mut self, call: &MethodCall) -> Lower<Value> {
        let (held, is_place) = self.place(&call.receiver)?;
        let receiver = Receiver { held, is_place };
        let is_own = receiver.held.kind().and_then(Kind::own_type).is_some_and(|ty| ty != OwnType::option());
        let written = call.link.map_or(Link::BuiltinMethod, |link| self.link(link));
        let link = match written {
            // A built-in type has its own methods before those of any trait.
            Link::ByTypes(_) if !is_own && !matches!(call.name, MethodName::Other(_)) => Link::Unknown,
            _ => self.for_arguments(written.clone(), [&receiver.held]),
        };
        match (link, &call.name) {
            (Link::Helper(linked), _) => self.own_method(linked(), written, receiver, call),
            (Link::BuiltinMethod, MethodName::Other(name)) if call.link.is_some() => {
                let error = Diagnostic::new(Code::NotInSubset, format!("there is no method `{name}`"));
                self.out.record(error, true);
                self.leave_to_rustc(call);
                self.unseen_method(receiver, call)
            }
            (Link::Unknown, MethodName::Other(_)) => self.unseen_method(receiver, call),
            (Link::Unknown, name) if is_own && !name.intrinsic().is_some_and(M::is_standard) => {
                self.unseen_method(receiver, call)
            }
            (Link::Unknown, _) if is_own && !self.derives_method(&receiver.held, call) => {
                self.unseen_method(receiver, call)
            }
            (link, _) => self.builtin_method(receiver, call, matches!(link, Link::Unknown)),
        }
    }

    fn derives_method(&self, receiver: &Value, call: &MethodCall) -> bool {
        let ty = receiver.kind().and_then(Kind::own_type);
        call.name.intrinsic() == Some(M::Clone) && ty.is_some_and(|ty| ty.derives("Clone"))
    }

    /// The receiver behind one reference.
    fn borrowed(&mut self, Receiver { held, is_place }: Receiver, mutable: bool) -> Value {
        match held.lend(held.referent().clone()) {
            Value::Reference(Alias::Mutable, place) if !mutable => Value::Reference(Alias::Shared, place),
            lent @ Value::Reference(..) => lent,
            value => self.out.borrow(value, mutable, is_place),
        }
    }

    /// `linked` is what `link` is for this receiver. The other arguments may show more of its generic arguments.
    fn own_method(&mut self, mut linked: Linked, link: Link, receiver: Receiver, call: &MethodCall) -> Lower<Value> {
        let this = match linked.function.params.first() {
            Some((_, Type::Reference { mutable, .. })) => self.borrowed(receiver, *mutable),
            _ => self.out.copy("value", receiver.held.referent()),
        };
        let arguments = [vec![this], self.operands(&call.arguments)?].concat();
        if let (Link::ByTypes(_), [_, _, ..]) = (&link, &arguments[..])
            && let Link::Helper(instance) = self.for_arguments(link, &arguments)
        {
            linked = instance();
        }
        self.inline_function(linked, arguments)
    }

    /// A method that the macro cannot see. It may take `&mut self` wherever rustc would allow that.
    fn unseen_method(&mut self, receiver: Receiver, call: &MethodCall) -> Lower<Value> {
        let is_mutable = call.receiver.root().is_none_or(|root| {
            let holds_mutable = |value: &Value| matches!(value, Value::Reference(Alias::Mutable | Alias::Copied, _));
            self.binding(root).mutable || self.frame.bindings[root].as_ref().is_some_and(|all| all.any(&holds_mutable))
        });
        let this = if is_mutable { self.borrowed(receiver, true) } else { receiver.held };
        let arguments = self.operands(&call.arguments)?;
        Ok(self.out.opaque(&[vec![this], arguments].concat()))
    }

    /// `may_be_own` says that the macro cannot tell whether the name is that of a `#[device]` method.
    fn builtin_method(&mut self, mut receiver: Receiver, call: &MethodCall, may_be_own: bool) -> Lower<Value> {
        let protocol = call.name.intrinsic().map_or(Protocol::Keeps, M::protocol);
        // A method that changes its receiver needs the receiver itself.
        let is_changed = matches!(receiver.held.kind(), Some(Kind::Window(..))) || protocol == Protocol::Changes;
        let changes_temporary = protocol == Protocol::Changes && !receiver.is_place;
        if changes_temporary || !is_changed && call.arguments.iter().any(|argument| self.may_write(argument)) {
            receiver.held = self.out.copy("value", &receiver.held);
        }
        if let (Some(M::Expect), [syntax::Expr { kind: syntax::ExprKind::Fail(message), .. }]) =
            (call.name.intrinsic(), &call.arguments[..])
            && let [syntax::Piece::Text(message)] = &message[..]
        {
            return self.unwrap(&receiver.held, message);
        }
        let arguments = &self.operands(&call.arguments)?;
        let is_of_handles = match &call.name {
            MethodName::Intrinsic(method) => method.is_of(Family::Handle),
            MethodName::Tile(_) => true,
            MethodName::Other(_) => false,
        };
        let is_unknown = matches!(receiver.held.referent(), Value::Unknown);
        if is_unknown && !is_of_handles && !matches!(call.name, MethodName::Other(_)) {
            return Ok(self.plain_method_of_unknown(arguments));
        }
        let dispatch =
            if is_unknown && is_of_handles { Err(Stop::Opaque) } else { self.dispatch(&receiver, call, arguments) };
        let is_handle = receiver.held.kind().is_some_and(Kind::is_handle);
        let stop = match dispatch {
            Ok(Dispatch::Lowered(value)) => return Ok(value),
            Ok(Dispatch::NotInKernels) => return Err(self.refuse_method(call)),
            Ok(Dispatch::NotInRust) => self.lacks_method(&receiver.held, call),
            Err(stop) => stop,
        };
        if stop == Stop::Diverged || !is_of_handles || !(is_handle || is_unknown) {
            return Err(stop);
        }
        // What failed may have been meant to do anything that a method of this name does.
        let is_lent = is_unknown && may_be_own;
        let moves_cursors = matches!(call.name.intrinsic(), Some(M::Wait | M::Reserve | M::Pop | M::Push))
            || protocol == Protocol::Resizes
            || is_lent && arguments.iter().any(Value::can_move_cursors);
        let this = if protocol == Protocol::Resizes { self.borrowed(receiver, true) } else { receiver.held };
        let lent = arguments.iter().map(|argument| if is_lent { argument } else { argument.referent() }.clone());
        Ok(self.out.hand_over(&[this].into_iter().chain(lent).collect::<Vec<_>>(), moves_cursors))
    }

    /// A method of numbers, sequences or options, on a value that the macro cannot see.
    fn plain_method_of_unknown(&mut self, arguments: &[Value]) -> Value {
        let has_effects = |part: &Value| {
            matches!(part, Value::Reference(Alias::Mutable, _)) || part.kind().is_some_and(Kind::is_handle)
        };
        if arguments.iter().any(|argument| argument.any(&has_effects)) {
            return self.out.opaque(arguments);
        }
        for argument in arguments {
            self.out.leave_types_open(argument);
        }
        Value::Unknown
    }

    fn dispatch(&mut self, receiver: &Receiver, call: &MethodCall, arguments: &[Value]) -> Lower<Dispatch> {
        let value = receiver.held.referent();
        if self.frame.linked.function.is_built() {
            self.out.check_call(value, &call.name, arguments)?;
        }
        let method = match (&call.name, value.kind()) {
            (MethodName::Intrinsic(method), _) => *method,
            (MethodName::Tile(op), Some(Kind::Slot)) => {
                let formats: Vec<_> = call.types.iter().map(|ty| self.format(ty)).collect();
                return compute::tile_operation(&mut self.out, *op, value, arguments, &formats).map(Dispatch::Lowered);
            }
            (MethodName::Tile(_), Some(kind)) if kind.is_handle() => return Ok(Dispatch::NotInRust),
            _ => return Ok(Dispatch::NotInKernels),
        };
        let lowered = match (method, value, arguments) {
            (_, _, [_, operands @ ..]) if method.calls_vector_function() => {
                let function = self.vector_function(&call.arguments[0]);
                let lowered = vector::call(&mut self.out, method, value, function, operands)?;
                return Ok(lowered.map_or(Dispatch::NotInRust, Dispatch::Lowered));
            }
            (M::Clone, _, []) => self.out.require_derived(value, "Clone", "clone").map(|()| value.clone())?,
            (M::Then, Value::Scalar(_), [closure]) => self.then(value, closure)?,
            (M::ThenSome, Value::Scalar(_), [item]) => self.then_some(value, item)?,
            (_, Value::Struct(Kind::Enum(ty), _), _) if *ty == OwnType::option() => {
                let has_variables = receiver.is_place || matches!(receiver.held, Value::Reference(..));
                let place = if has_variables { value.clone() } else { self.out.copy("value", value) };
                return Ok(self
                    .option_method(&place, method, arguments)?
                    .map_or(Dispatch::NotInKernels, Dispatch::Lowered));
            }
            _ => {
                // `min` and `max` are tile operations too.
                if let (Some(Kind::Slot), Some(op)) = (value.kind(), tt_kernel_ir::TileOp::from_method(method.name())) {
                    return compute::tile_operation(&mut self.out, op, value, arguments, &[]).map(Dispatch::Lowered);
                }
                let operands = [&call.receiver].into_iter().chain(&call.arguments);
                let names: Vec<_> = operands.map(|operand| self.borrowed_name(operand)).collect();
                let call =
                    Invocation { receiver: value, is_place: receiver.is_place, method, arguments, names: &names };
                return intrinsics::invoke(&mut self.out, &receiver.held, &call);
            }
        };
        Ok(Dispatch::Lowered(lowered))
    }

    /// The function that a path names, once it is linked.
    fn vector_function(&self, path: &syntax::Expr) -> Option<VectorFunction> {
        let syntax::ExprKind::Constant(link) = path.kind else { return None };
        if let Link::Vector(function) = self.link(link) { Some(function) } else { None }
    }

    fn format(&self, ty: &Type) -> Option<FormatRef> {
        let Type::Named { link: Some(link), .. } = ty else { return None };
        Some(match self.link(*link) {
            Link::Format(format) => FormatRef::Fixed(format),
            _ => FormatRef::Named(self.format_name(ty.innermost_name())),
        })
    }

    fn borrowed_name(&self, operand: &syntax::Expr) -> String {
        match &operand.kind {
            syntax::ExprKind::Reference { to, .. } => self.name_of(to),
            _ => self.name_of(operand),
        }
    }

    /// Gives up on a method that is not built in for this receiver.
    fn lacks_method(&mut self, receiver: &Value, call: &MethodCall) -> Stop {
        let stop = self.out.expected(&format!("a value with `{}`", call.name.text()), receiver);
        if !receiver.kind().is_some_and(|kind| is_guarded(kind, &call.name)) {
            self.leave_to_rustc(call);
        }
        stop
    }

    /// Marks the last refusal as that of a missing method. A helper from elsewhere has its own macro for that.
    fn leave_to_rustc(&mut self, call: &MethodCall) {
        if let Some(refusal) = self.out.refusals.last_mut().filter(|_| self.frame.linked.id != Linked::ELSEWHERE) {
            refusal.method = Some((call.name.text().into(), call.name_site));
        }
    }

    fn refuse_method(&mut self, call: &MethodCall) -> Stop {
        self.at(call.name_site);
        let name = call.name.text();
        let help = fault::foreign_method_help(name).unwrap_or(
            "mark its `impl` with `#[device]`; the book's language page lists the methods that are built in",
        );
        self.out.refuse(format!("a kernel cannot call the method `{name}`"), help)
    }
}

/// Whether a handle has a method only so that a bound on it can explain the mistake, as a `Producer` has `wait`.
fn is_guarded(kind: Kind, name: &MethodName) -> bool {
    use M::*;
    match (kind, name.intrinsic()) {
        (Kind::Slot | Kind::PackSlot, method) => {
            matches!(method, Some(Pack | PackAdd | PackRelu | ApplyVector | ApplyVectorWith))
                || tt_kernel_ir::TileOp::from_method(name.text()).is_some()
        }
        (Kind::Endpoint(..), Some(Wait | Reserve))
        | (Kind::Window(..), Some(Pop | Push | PopFirst | PushFirst))
        | (Kind::Fabric | Kind::Connection(_), Some(Slot | Write | Scatter | Increment | WriteThenIncrement))
        | (Kind::Math | Kind::Packing, Some(SortColumns | CompareAndSwap | PackRows | CallVectorCol))
        | (Kind::Math | Kind::Packing, Some(Commit | Release | MatmulBlock | MatmulBlockTransposed | CallVector)) => {
            true
        }
        _ => false,
    }
}
