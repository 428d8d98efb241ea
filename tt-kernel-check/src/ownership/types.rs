//! What a written type says about the guards in a value.

use tt_kernel_ir::dsl::{DslType, TypeClass};
use tt_kernel_ir::syntax::{Function, SiteId, Type};

use super::value::{Guard, GuardKind, Held, Value};
use super::{Source, Step};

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
        let mut part = |step: Step, ty| {
            let step = [step];
            whole.put(&step, self.value(ty, &[path, &step].concat()));
        };
        match ty {
            Type::Scalar(_) | Type::Reference { .. } => {}
            Type::Tuple(types) => types.iter().enumerate().for_each(|(index, ty)| part(Step::Field(index), ty)),
            Type::Array(item) => part(Step::Item, item),
            Type::Named { name, arguments, .. } => match (DslType::from_name(name).map(DslType::class), &arguments[..])
            {
                (Some(TypeClass::Guard(GuardKind::Math)), [Type::Named { name, .. }]) if name == "Pack" => {
                    return guard(GuardKind::Packing);
                }
                (Some(TypeClass::Guard(kind)), _) => return guard(kind),
                (Some(_), _) => {}
                (None, [item]) if name == "Option" => part(Step::Item, item),
                // rustc would not see why the bounds matter.
                _ if self.function.droppable_types.contains(name) => {}
                // Any other name may be an alias of a guard, or a struct that holds one.
                _ => return Value::untyped(self.source, path.to_vec()),
            },
            Type::Inferred => return Value::untyped(self.source, path.to_vec()),
        }
        whole
    }
}
