//! The rules of types, for a function that the builder made.
//!
//! Lowering takes the operands of the macro's functions on trust, since rustc checks them. The verifier cannot make up
//! for that alone: in the IR a `Span` and a `Core` are both two numbers, and constants of different types have been
//! folded into one. So lowering calls these checks as it goes. They do nothing unless [`Emitter::is_strict`].

use crate::emit::Emitter;
use crate::value::{Kind, Value};
use crate::{Lower, Stop};
use tt_kernel_ir::dsl::{DslType, Intrinsic as M};
use tt_kernel_ir::ir::{Expr, Side, View, walk};
use tt_kernel_ir::scalar::Ty;
use tt_kernel_ir::syntax::{MethodName, Type};
use tt_kernel_ir::verify::Scope;
use tt_kernel_ir::{Code, Diagnostic, OwnType, TileOp};

/// What a kernel's source calls the type of a value.
fn type_name(kind: Kind) -> String {
    let name = match kind {
        Kind::Fields(ty, _) | Kind::Enum(ty) => return ty.name.clone(),
        Kind::Endpoint(Side::Back, _) => "Producer",
        Kind::Endpoint(Side::Front, _) => "Consumer",
        Kind::Window(Side::Back, _) => "Reserved",
        Kind::Window(Side::Front, _) => "Waited",
        Kind::Pages(Side::Back, _) | Kind::Page(Side::Back, _) => "Back",
        Kind::Pages(Side::Front, _) | Kind::Page(Side::Front, _) => "Front",
        Kind::Whole(..) => "Shard",
        Kind::Tensor(View::Banks) => "Banks",
        Kind::Tensor(_) => "Input",
        Kind::BankPages { .. } => "TensorPage",
        Kind::Math | Kind::Packing => "Dst",
        Kind::PackSlot => "Slot",
        _ => return format!("{kind:?}").chars().take_while(char::is_ascii_alphanumeric).collect(),
    };
    name.into()
}

fn describe(value: &Value) -> String {
    match value.referent() {
        Value::Struct(Kind::Tensor(View::Pages), _) => "a tensor".into(),
        Value::Struct(Kind::Whole(..), _) => "scratch or a shard".into(),
        Value::Struct(Kind::Page(..), _) => "a page".into(),
        Value::Struct(Kind::Pages(..), _) => "a slice of pages".into(),
        Value::Struct(Kind::Tuple, parts) if parts.is_empty() => "`()`".into(),
        Value::Struct(Kind::Tuple, parts) => format!("a tuple of {}", parts.len()),
        Value::Struct(Kind::Slice, _) => "a slice".into(),
        Value::Struct(Kind::Noc(noc), _) => format!("a `Noc{noc}`"),
        Value::Struct(kind @ (Kind::NocCoord(noc) | Kind::NocRect(noc)), _) => {
            format!("a `{}` of NoC {noc}", type_name(*kind))
        }
        Value::Struct(kind, _) => format!("a `{}`", type_name(*kind)),
        Value::Array(len, _) => format!("an array of {len}"),
        _ => "a number or a `bool`".into(),
    }
}

/// Whether two values have one type, apart from that of their scalars.
fn are_alike(a: &Value, b: &Value) -> bool {
    match (a.referent(), b.referent()) {
        (Value::Unknown | Value::Absent, _) | (_, Value::Unknown | Value::Absent) => true,
        (Value::Scalar(_), Value::Scalar(_)) => true,
        (Value::Struct(Kind::Slice, _), Value::Struct(Kind::Slice, _)) => true,
        (Value::Array(len, item), Value::Array(other_len, other)) => len == other_len && are_alike(item, other),
        (Value::Struct(kind, parts), Value::Struct(other_kind, others)) => {
            kind == other_kind && parts.len() == others.len() && parts.iter().zip(others).all(|(a, b)| are_alike(a, b))
        }
        _ => false,
    }
}

/// What an argument must be, where lowering would accept more.
#[derive(Clone, Copy)]
enum Wanted {
    Anything,
    Page,
    Pages,
    Exactly(Kind),
    /// An address or a rectangle that this NoC made.
    Address(Kind),
    Direction,
    DirectionOrChip,
    RouteOrChip,
}

impl Wanted {
    /// The first arguments of `method`.
    fn of(receiver: Kind, method: &MethodName) -> Vec<Self> {
        use Wanted::*;
        let Some(method) = method.intrinsic().filter(|_| receiver != Kind::Slot) else {
            let operands = TileOp::from_method(method.text()).map(TileOp::operands);
            let takes_tiles = matches!(operands, Some(tt_kernel_ir::Operands::Tile | tt_kernel_ir::Operands::Tiles));
            return if takes_tiles { vec![Page, Page] } else { Vec::new() };
        };
        match (receiver, method) {
            (_, M::Pack | M::PackAdd | M::PackRelu | M::Store | M::StoreBits) => vec![Page],
            (_, M::PackRows) => vec![Pages],
            (_, M::Tilize | M::Untilize | M::MatmulBlock | M::MatmulBlockTransposed) => vec![Pages, Pages],
            (Kind::Noc(noc) | Kind::VirtualChannel(noc), M::Increment | M::Set) => {
                vec![Anything, Address(Kind::NocCoord(noc))]
            }
            (Kind::Noc(noc), M::Multicast | M::MulticastLinked | M::MulticastSet | M::MulticastSetAll) => {
                vec![Anything, Address(Kind::NocRect(noc))]
            }
            (Kind::Noc(noc), M::MulticastInto | M::MulticastIntoLinked) => {
                vec![Anything, Anything, Address(Kind::NocRect(noc))]
            }
            (Kind::Cores, M::Contains) => vec![Exactly(Kind::Core)],
            (Kind::Fabric, M::Locate) => vec![Exactly(Kind::MeshId), Exactly(Kind::ChipCoord)],
            (Kind::Fabric, M::Cover) => vec![Exactly(Kind::ChipAddress); 2],
            (Kind::Fabric, M::HasNeighbour) => vec![Direction],
            (Kind::Fabric, M::Connect) => vec![Anything, DirectionOrChip],
            (Kind::FreeSlot(_), _) => vec![RouteOrChip],
            _ => Vec::new(),
        }
    }

    /// The code and the name of what is wanted, unless `found` is that.
    fn missed_by(self, found: Option<Kind>) -> Option<(Code, String)> {
        let is_direction = found == Some(Kind::Enum(OwnType::direction()));
        let is_chip = found == Some(Kind::ChipAddress);
        let (fits, code, name) = match self {
            Self::Anything => return None,
            Self::Page => (matches!(found, Some(Kind::Page(..))), Code::WrongEnd, "one page".into()),
            Self::Pages => {
                let fits = matches!(found, Some(Kind::Pages(..) | Kind::Window(..) | Kind::Whole(..)));
                (fits, Code::WrongEnd, "a window or a slice of pages".into())
            }
            Self::Exactly(kind) => (found == Some(kind), Code::WrongCoordinate, format!("a `{}`", type_name(kind))),
            Self::Address(kind) => {
                (found == Some(kind), Code::WrongCoordinate, describe(&Value::Struct(kind, Vec::new())))
            }
            Self::Direction => (is_direction, Code::WrongCoordinate, "a `Direction`".into()),
            Self::DirectionOrChip => {
                (is_direction || is_chip, Code::WrongCoordinate, "a `Direction` or a `ChipAddress`".into())
            }
            Self::RouteOrChip => {
                (found == Some(Kind::Route) || is_chip, Code::WrongCoordinate, "a `Route` or a `ChipAddress`".into())
            }
        };
        (!fits).then_some((code, name))
    }
}

/// Why a handle lacks a method, if it does.
fn lacks(receiver: Kind, name: &MethodName) -> Option<Code> {
    let method = name.intrinsic();
    let is_math =
        TileOp::from_method(name.text()).is_some() || matches!(method, Some(M::ApplyVector | M::ApplyVectorWith));
    let is_pack = matches!(method, Some(M::Pack | M::PackAdd | M::PackRelu));
    match (receiver, method) {
        (Kind::Slot, _) if is_math => None,
        (Kind::Slot, _) if is_pack => Some(Code::DstOrder),
        (Kind::PackSlot, _) if is_math => Some(Code::DstOrder),
        (Kind::Math, Some(M::Release | M::PackRows)) => Some(Code::DstOrder),
        (Kind::Packing, Some(M::SortColumns | M::CompareAndSwap | M::CallVectorCol)) => Some(Code::DstOrder),
        (Kind::Packing, Some(M::Commit | M::MatmulBlock | M::MatmulBlockTransposed | M::CallVector)) => {
            Some(Code::DstOrder)
        }
        (Kind::Endpoint(Side::Back, _), Some(M::Wait))
        | (Kind::Endpoint(Side::Front, _), Some(M::Reserve))
        | (Kind::Window(Side::Back, _), Some(M::Pop | M::PopFirst))
        | (Kind::Window(Side::Front, _), Some(M::Push | M::PushFirst)) => Some(Code::WrongEnd),
        (Kind::Page(..) | Kind::Pages(..), Some(method)) if method.is_of_handle("Back") => None,
        (_, Some(method)) if method.is_of_handle(&type_name(receiver)) => None,
        _ => Some(Code::NotInSubset),
    }
}

impl Emitter {
    fn mistyped(&mut self, code: Code, message: String) -> Stop {
        let error = Diagnostic::new(code, message);
        let error = match code {
            Code::DstOrder => error.help("the order is `acquire`, math, `commit`, pack, `release`"),
            Code::WrongCoordinate => error.help("call `locate` or `cover` on the NoC or fabric that uses the address"),
            _ => error,
        };
        self.record(error, true);
        Stop::Opaque
    }

    /// Checks that two scalars can have one type. A literal is an integer or a float, of any width.
    pub(crate) fn check_same_type(&mut self, a: Ty, b: Ty) {
        if !self.is_strict {
            return;
        }
        let [first, second] = [a, b].map(|ty| self.types.resolve(ty));
        let class = |ty: Ty| (ty.is_float(), ty == Ty::Bool, ty == Ty::Resource);
        let are_decided = self.types.known(a).is_some() && self.types.known(b).is_some();
        let differ = if are_decided { first != second } else { class(first) != class(second) };
        if differ && first != Ty::Unknown && second != Ty::Unknown {
            let error = Diagnostic::new(Code::NotInSubset, format!("mismatched types: `{first}` and `{second}`"));
            self.record(error.help("convert one of them with `cast`; write a float with its point, as in `1.0`"), true);
        }
    }

    /// Checks that `value` can be assigned to `place`.
    pub(crate) fn check_same_kind(&mut self, place: &Value, value: &Value) -> Lower<()> {
        if !self.is_strict || are_alike(place, value) {
            return Ok(());
        }
        Err(self.mistyped(Code::NotInSubset, format!("mismatched types: {} and {}", describe(place), describe(value))))
    }

    /// The same, where `place` is to hold a copy. A slice is copied with the whole array that it is part of.
    pub(crate) fn check_copy(&mut self, place: &Value, value: &Value) -> Lower<()> {
        if let (Value::Struct(Kind::Slice, old), Value::Struct(Kind::Slice, new)) = (place, value)
            && self.is_strict
            && !are_alike(&old[0], &new[0])
        {
            let message = "this variable holds a slice, and can only be set to another of an array like that one's";
            return Err(self.mistyped(Code::NotInSubset, message.into()));
        }
        self.check_same_kind(place, value)
    }

    /// Checks an assignment to an element of `variable`. The builder has no `&mut`, so its slices are only for reading.
    pub(crate) fn check_no_slice(&mut self, variable: &Value) -> Lower<()> {
        if variable.any(&|part| part.kind() == Some(Kind::Slice)) {
            let message = "an element of a slice cannot be set; keep an array in the variable";
            return Err(self.mistyped(Code::NotInSubset, message.into()));
        }
        Ok(())
    }

    /// Checks the two sides of an operator.
    pub(crate) fn check_operands(&mut self, a: &Value, b: &Value) -> Lower<()> {
        if self.is_strict && a.any(&|part| part.kind().is_some_and(Kind::is_handle)) {
            return Err(self.mistyped(Code::NotInSubset, format!("{} has no operators", describe(a))));
        }
        self.check_same_kind(a, b)
    }

    /// Checks a call of a built-in method in the built function itself.
    pub(crate) fn check_call(&mut self, receiver: &Value, name: &MethodName, arguments: &[Value]) -> Lower<()> {
        let Some(kind) = receiver.kind() else { return Ok(()) };
        let method = name.text();
        if let Some(code) = lacks(kind, name).filter(|_| kind.is_handle()) {
            let message = match kind {
                Kind::Math | Kind::Slot if code == Code::DstOrder => format!("`{method}` must come after `commit`"),
                _ if code == Code::DstOrder => format!("`{method}` cannot come after `commit`"),
                _ => format!("{} has no method `{method}`", describe(receiver)),
            };
            return Err(self.mistyped(code, message));
        }
        if let Kind::Noc(noc) | Kind::Transaction(noc) | Kind::VirtualChannel(noc) | Kind::FreeSlot(noc) = kind {
            let is_foreign = |part: &Value| matches!(part.kind(), Some(Kind::NocCoord(other)) if other != noc);
            if arguments.iter().any(|argument| argument.any(&is_foreign)) {
                let message = format!("this address was made by NoC {}, and is used on NoC {noc}", 1 - noc);
                return Err(self.mistyped(Code::WrongCoordinate, message));
            }
        }
        for (argument, wanted) in arguments.iter().zip(Wanted::of(kind, name)) {
            if let Some((code, wanted)) = wanted.missed_by(argument.kind()) {
                return Err(
                    self.mistyped(code, format!("`{method}` takes {wanted}, and is given {}", describe(argument)))
                );
            }
        }
        Ok(())
    }

    /// Checks a value against a type that is written, such as that of a helper's parameter.
    pub(crate) fn check_written_type(&mut self, value: &Value, ty: &Type) {
        if !self.is_strict || matches!(value, Value::Unknown | Value::Absent) {
            return;
        }
        let (fits, wanted) = match ty {
            Type::Reference { to, .. } => return self.check_written_type(value.referent(), to),
            Type::Scalar(ty) => (matches!(value.referent(), Value::Scalar(_)), format!("a `{ty}`")),
            Type::Tuple(types) => {
                let fits = matches!(value, Value::Struct(Kind::Tuple, parts) if parts.len() == types.len());
                (fits, format!("a tuple of {}", types.len()))
            }
            Type::Array(_) => (matches!(value, Value::Array(..) | Value::Struct(Kind::Slice, _)), "an array".into()),
            Type::Named { name, arguments, .. } => {
                let Some(written) = DslType::from_name(name) else { return };
                (value.kind().is_some_and(|kind| is_written_as(kind, written, arguments)), format!("a `{name}`"))
            }
            Type::Inferred => return,
        };
        if !fits {
            self.mistyped(Code::NotInSubset, format!("this needs {wanted}, and is given {}", describe(value)));
        }
    }

    /// Checks every operator and literal, once all types are inferred and before constants are folded.
    pub(crate) fn check_expressions(&mut self) {
        if !self.is_strict || !self.refusals.is_empty() {
            return;
        }
        let mut vars = self.function.vars.clone();
        for var in &mut vars {
            var.ty = self.types.resolve(var.ty);
        }
        let scope = Scope { vars: &vars, ..Scope::of(&self.function) };
        let mut first = None;
        walk(&self.block, &mut |stmt| {
            stmt.for_each_expr(&mut |expr| {
                let checked = self.resolved(expr).and_then(|expr| scope.ty(&expr));
                if let (Err(error), None) = (checked, &first) {
                    first = Some((stmt.loc, error));
                }
            });
        });
        if let Some((loc, error)) = first {
            self.loc = loc;
            self.record(*error, true);
        }
    }

    /// `expr` with its final types. Each literal must fit its own.
    fn resolved(&self, expr: &Expr) -> Result<Expr, Box<Diagnostic>> {
        let resolve = |ty| self.types.resolve(ty);
        let inner = |operand| self.resolved(operand);
        Ok(match *expr {
            Expr::Const(word, written) => {
                let ty = resolve(written);
                if ty != written && !ty.is_float() && !(ty.limits().0..=ty.limits().1).contains(&word) {
                    return Err(Diagnostic::new(Code::Arithmetic, format!("{word} does not fit a `{ty}`")).into());
                }
                Expr::Const(word, ty)
            }
            Expr::Var(_) | Expr::Here(_) | Expr::Fact(..) => expr.clone(),
            Expr::Element(var, ref index) => Expr::Element(var, inner(index)?.into()),
            Expr::Unary(op, ty, ref a, loc) => Expr::Unary(op, resolve(ty), inner(a)?.into(), loc),
            Expr::Binary(op, ty, ref ab, loc) => {
                Expr::Binary(op, resolve(ty), [inner(&ab[0])?, inner(&ab[1])?].into(), loc)
            }
            Expr::Cast(from, to, ref a) => Expr::Cast(resolve(from), resolve(to), inner(a)?.into()),
            Expr::Select(ref parts) => Expr::Select([inner(&parts[0])?, inner(&parts[1])?, inner(&parts[2])?].into()),
        })
    }
}

fn is_written_as(kind: Kind, written: DslType, arguments: &[Type]) -> bool {
    use DslType as T;
    // The parser keeps only those arguments that are paths, which `[F]` is not.
    let is_slice = !matches!(arguments, [Type::Named { .. }]);
    match (written, kind) {
        (T::Front | T::Back, Kind::Page(side, _)) => !is_slice && (side == Side::Front) == (written == T::Front),
        (T::Front | T::Back, Kind::Pages(side, _) | Kind::Window(side, _) | Kind::Whole(side, _)) => {
            is_slice && (side == Side::Front) == (written == T::Front)
        }
        (T::Noc0, Kind::Noc(0)) | (T::Noc1, Kind::Noc(1)) => true,
        (T::Output | T::InOut, Kind::Tensor(View::Pages)) | (T::Scratch, Kind::Whole(Side::Back, _)) => true,
        _ => type_name(kind) == written.name(),
    }
}
