//! What only the macro needs for generic code: the types of values, and symbols for constants.

use super::Lowering;
use crate::Flag;
use crate::value::{Kind, Value};
use tt_kernel_ir::DstMode;
use tt_kernel_ir::dsl::DslType;
use tt_kernel_ir::ir::{Access, End, Expr, Loc, Param, ParamKind, Side, StmtKind, VarId, View};
use tt_kernel_ir::scalar::{Ty, UNKNOWN};
use tt_kernel_ir::syntax::{Link, ValueType};

/// A constant whose value is not known, and the variable that holds it.
pub(super) struct Symbol {
    name: String,
    var: VarId,
    loc: Loc,
}

impl Lowering<'_> {
    /// What `link` is for a call with these arguments.
    pub(super) fn for_arguments<'v>(&self, link: Link, arguments: impl IntoIterator<Item = &'v Value>) -> Link {
        let Link::ByTypes(choose) = link else { return link };
        choose(&arguments.into_iter().map(|argument| self.type_of(argument)).collect::<Vec<_>>())
    }

    fn type_of(&self, value: &Value) -> ValueType {
        let all = |parts: &[Value]| parts.iter().map(|part| self.type_of(part)).collect();
        let (kind, parts) = match value.referent() {
            Value::Scalar(expr) => {
                return ValueType::Scalar(self.out.types.known(self.out.ty(expr)).unwrap_or(Ty::Unknown));
            }
            Value::Array(len, first) => return ValueType::Array(Box::new(self.type_of(first)), *len),
            Value::Struct(kind, parts) => (*kind, &parts[..]),
            Value::Reference(..) | Value::Unknown | Value::Absent => return ValueType::Unknown,
        };
        let on_noc = |ty, noc| {
            if noc < ParamKind::GENERIC_NOC { ValueType::OnNoc(ty, noc) } else { ValueType::Handle(Some(ty)) }
        };
        match kind {
            Kind::Tuple => ValueType::Tuple(all(parts)),
            Kind::Fields(ty, _) => ValueType::Own(ty, vec![all(parts)]),
            Kind::Enum(ty) => ValueType::Own(ty, parts[1..].iter().map(|fields| all(fields.parts())).collect()),
            Kind::Slice => match self.type_of(&parts[0]) {
                ValueType::Array(item, _) => ValueType::Slice(item),
                _ => ValueType::Unknown,
            },
            Kind::Core => ValueType::Data(DslType::Core),
            Kind::Cores => ValueType::Data(DslType::Cores),
            Kind::Span => ValueType::Data(DslType::Span),
            Kind::ChipCoord => ValueType::Data(DslType::ChipCoord),
            Kind::MeshId => ValueType::Data(DslType::MeshId),
            Kind::MatmulBlock => ValueType::Data(DslType::MatmulBlock),
            Kind::Noc(noc) => on_noc(DslType::Noc, noc),
            Kind::NocCoord(noc) => on_noc(DslType::NocCoord, noc),
            Kind::NocRect(noc) => on_noc(DslType::NocRect, noc),
            Kind::Transaction(noc) => on_noc(DslType::Transaction, noc),
            Kind::VirtualChannel(noc) => on_noc(DslType::VirtualChannel, noc),
            Kind::Semaphore => ValueType::Handle(Some(DslType::Semaphore)),
            Kind::Math => ValueType::Handle(Some(DslType::Dst)),
            Kind::DstRegs => ValueType::Handle(Some(DslType::DstRegs)),
            Kind::Slot => ValueType::Handle(Some(DslType::Slot)),
            Kind::Tensor(_)
            | Kind::Endpoint(..)
            | Kind::Local
            | Kind::Window(..)
            | Kind::Whole(..)
            | Kind::Pages(..)
            | Kind::Page(..) => self.paged_type(kind, value),
            _ if kind.is_handle() => ValueType::Handle(None),
            _ => ValueType::Unknown,
        }
    }

    fn paged_type(&self, kind: Kind, value: &Value) -> ValueType {
        let [resource] = value.leaves();
        let param = self.out.some_param(&resource).and_then(|id| self.out.function.params.get(id.index()));
        let ty = match (kind, param.map(|param| &param.kind)) {
            (Kind::Endpoint(Side::Back, _), _) => Some(DslType::Producer),
            (Kind::Endpoint(Side::Front, _), _) => Some(DslType::Consumer),
            (Kind::Window(Side::Back, _), _) => Some(DslType::Reserved),
            (Kind::Window(Side::Front, _), _) => Some(DslType::Waited),
            (Kind::Local, _) => Some(DslType::Local),
            (Kind::Whole(..), Some(ParamKind::Buffer(End::Scratch, _))) => Some(DslType::Scratch),
            (Kind::Tensor(View::Pages), Some(ParamKind::Tensor(access, ..))) => Some(match access {
                Access::Input => DslType::Input,
                Access::Output => DslType::Output,
                Access::InOut => DslType::InOut,
            }),
            _ => None,
        };
        match param {
            Some(Param { kind: ParamKind::Tensor(.., page) | ParamKind::Buffer(_, page), format_name, .. }) => {
                ValueType::Paged(ty, *page, format_name.clone())
            }
            _ => ValueType::Handle(ty),
        }
    }

    /// The value of the symbol `name`. If `ty` is unknown, it is inferred as a literal's is.
    pub(super) fn symbol(&mut self, name: &str, ty: Ty) -> Expr {
        if let Some(known) = self.symbols.iter().find(|symbol| symbol.name == name) {
            return Expr::Var(known.var);
        }
        let ty = if ty == Ty::Unknown { self.out.types.fresh(Ty::Unknown) } else { ty };
        let var = self.out.new_var(name, ty, true);
        self.symbols.push(Symbol { name: name.into(), var, loc: self.out.loc });
        Expr::Var(var)
    }

    /// Makes each symbol a parameter, after those that the user wrote. One that is no integer or `bool` is just unknown.
    pub(super) fn declare_symbols(&mut self) {
        for Symbol { name, var, loc } in std::mem::take(&mut self.symbols) {
            let ty = self.out.types.resolve(self.out.function.vars[var].ty);
            if ty == Ty::Unknown || ty.is_float() {
                let kind = StmtKind::Assign { var, index: None, value: Expr::Const(UNKNOWN, ty) };
                self.out.block.insert(0, tt_kernel_ir::ir::Stmt { kind, loc });
            } else {
                let kind = ParamKind::Symbol(ty);
                let words = vec![(var, 0)];
                self.out.function.params.push(Param {
                    name,
                    kind,
                    optional: false,
                    format_name: String::new(),
                    words,
                    loc,
                });
            }
        }
    }

    /// The slots of DST in a mode that may be generic.
    pub(super) fn dst_capacity(&mut self, wide: &Flag, full_sync: &Flag) -> Expr {
        let [wide, full_sync] = [wide, full_sync].map(|flag| match flag {
            Flag::Known(holds) => Expr::bool(*holds),
            Flag::Symbol(name) => self.symbol(name, Ty::Bool),
        });
        let slots = |wide, full_sync| Expr::u32(DstMode { wide, full_sync }.capacity());
        let by_sync = |wide| Expr::select(full_sync.clone(), slots(wide, true), slots(wide, false));
        Expr::select(wide, by_sync(true), by_sync(false))
    }
}
