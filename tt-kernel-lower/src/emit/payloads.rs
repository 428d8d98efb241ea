//! The fields of an enum's variants, which a variable may need before lowering has seen them.
//!
//! In `let mut best = None; loop { if let Some(b) = best { .. } best = Some(x); }`, the variable is made and read before
//! anything shows what `Some` holds. So an assignment that finds no room for its variant records the fields here, and
//! the function is lowered again, with room for them from the start. Once a pass records nothing, a variant that is
//! still [`Value::Absent`] is one that the variable can never have, and the code for it is left out.

use std::collections::HashMap;

use super::Emitter;
use super::storage::Home;
use crate::value::{Kind, Value};
use tt_kernel_ir::OwnType;
use tt_kernel_ir::ir::{Expr, VarId};
use tt_kernel_ir::scalar::Ty;
use tt_kernel_ir::syntax::SiteId;

/// What tells a variable from all others in every pass: the calls and the site that made it, its name, its type, and
/// the number of enums around it.
type Key = (Vec<SiteId>, String, OwnType, u32);

#[derive(Default)]
pub(crate) struct Payloads {
    /// The fields of variants, by tag, with placeholders for leaves.
    known: HashMap<(Key, usize), Value>,
    /// The key of each tag variable of this pass.
    keys: HashMap<VarId, Key>,
    grew: bool,
}

impl Payloads {
    /// Ends a pass, and says whether another is needed.
    pub(crate) fn needs_another_pass(&mut self) -> bool {
        self.keys.clear();
        std::mem::take(&mut self.grew)
    }
}

impl Emitter {
    /// `value`, an enum that is to be stored in `home`, with the variants that earlier passes found for it.
    pub(super) fn with_known_payloads(&mut self, home: Home<'_>, ty: OwnType, value: &Value) -> (Key, Vec<Value>) {
        let origins = &self.function.origins;
        let calls = std::iter::successors(Some(self.loc), |loc| origins[*loc].call);
        let key = (calls.map(|loc| origins[loc].site).collect(), home.name.to_owned(), ty, home.enums);
        let mut parts = value.parts().to_vec();
        for (tag, payload) in parts[1..].iter_mut().enumerate() {
            if let (Value::Absent, Some(known)) = (&*payload, self.payloads.known.get(&(key.clone(), tag)).cloned()) {
                *payload = known.map_leaves(1, &mut |leaf, _| match *leaf {
                    Expr::Const(0, ty) => Expr::Const(0, self.types.fresh(ty)),
                    _ => leaf.clone(),
                });
            }
        }
        (key, parts)
    }

    /// Records that `place` is the enum that `key` stands for.
    pub(super) fn register_enum(&mut self, key: Key, place: &Value) {
        if let Expr::Var(var) | Expr::Element(var, _) = place.tag() {
            self.payloads.keys.insert(var, key);
        }
    }

    /// Records that `place` needs room for `fields`, in the variant with this tag.
    pub(super) fn learn_payload(&mut self, place: &Value, tag: usize, fields: &Value) {
        // The word says whether the type is settled.
        let outline = fields.map_leaves(1, &mut |leaf, _| {
            let ty = self.ty(leaf);
            Expr::Const(self.types.known(ty).is_some().into(), self.types.resolve(ty))
        });
        let mut tags = vec![place.tag()];
        while let Some(expr) = tags.pop() {
            match expr {
                Expr::Select(parts) => tags.extend_from_slice(&parts[1..]),
                Expr::Var(var) | Expr::Element(var, _) => {
                    let Some(key) = self.payloads.keys.get(&var) else { continue };
                    self.payloads.grew |= self.payloads.known.insert((key.clone(), tag), outline.clone()).is_none();
                }
                _ => {}
            }
        }
    }

    /// Records that code which the macro cannot see may give the enums in `place` any variant.
    pub(super) fn learn_any_payload(&mut self, place: &Value) {
        for (index, part) in place.parts().iter().enumerate() {
            match (place, part) {
                (Value::Struct(Kind::Enum(_), _), Value::Absent) => {
                    self.learn_payload(place, index - 1, &Value::Unknown)
                }
                _ => self.learn_any_payload(part),
            }
        }
    }

    /// Gives the fields of a variant that is not the current one a value, since copying an enum reads them all.
    pub(super) fn clear(&mut self, place: &Value) {
        let zeros = place.map_leaves(1, &mut |leaf, _| match self.ty(leaf) {
            Ty::Resource => Expr::NO_RESOURCE,
            ty => Expr::Const(0, ty),
        });
        self.write(place, &zeros);
    }
}
