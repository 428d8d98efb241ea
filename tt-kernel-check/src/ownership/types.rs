//! What a written type says about the guards in a value.

use tt_kernel_ir::syntax::{Function, SiteId, Type};

use super::value::{Guard, GuardKind, Held, Value};
use super::{Source, Step};

/// The DSL's types that may be dropped. Any other name may be an alias of a guard.
const DROPPABLE: &str = "Noc Noc0 Noc1 NocCoord NocRect Transaction Semaphore Core Cores Span MatmulBlock DstRegs \
                         Input Output InOut Shard Banks Bank TensorPage Remote Producer Consumer Local Scratch \
                         Fabric ChipAddress ChipCoord MeshId Direction Route FreeSlot";

/// A parameter or a result.
pub(super) struct Declared<'a> {
    pub(super) source: Source,
    pub(super) site: SiteId,
    /// The function that declares it.
    pub(super) function: &'a Function,
}

impl Declared<'_> {
    pub(super) fn value(&self, ty: &Type, path: &[Step]) -> Value {
        let guard = |kind| Held::Guard(Guard { kind, opened: self.site, owner: None }).into();
        let mut whole = Value::default();
        let mut part = |step, ty| _ = whole.put(&[step], self.value(ty, &[path, &[step]].concat()));
        match ty {
            Type::Scalar(_) | Type::Reference { .. } => {}
            Type::Tuple(types) => types.iter().enumerate().for_each(|(index, ty)| part(Step::Field(index), ty)),
            Type::Array(item) => part(Step::Item, item),
            Type::Named { name, arguments, .. } => match (name.as_str(), &arguments[..]) {
                ("Reserved", _) => return guard(GuardKind::Reserved),
                ("Waited", _) => return guard(GuardKind::Waited),
                ("Connection", _) => return guard(GuardKind::Connection),
                ("Dst", [Type::Named { name, .. }]) if name == "Pack" => return guard(GuardKind::Packing),
                ("Dst", _) => return guard(GuardKind::Math),
                _ if DROPPABLE.split_whitespace().any(|known| known == name) => {}
                // No guard is `Clone`, though rustc would not see why that matters.
                _ if self.function.cloneable_types.contains(name) => {}
                _ => return Value::untyped(self.source, path.to_vec()),
            },
            Type::Inferred => return Value::untyped(self.source, path.to_vec()),
        }
        whole
    }
}
