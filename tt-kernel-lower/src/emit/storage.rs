//! Variables: giving values a home, assigning to it, and borrowing it.

use super::{Emit, Emitter};
use crate::Lower;
use crate::value::{Alias, Kind, Value};
use tt_kernel_ir::ir::{Expr, StmtKind, Var, VarId};
use tt_kernel_ir::scalar::{BinOp, Ty, UNKNOWN, Word};

/// A data-movement core has 4 KiB of private memory, so no larger array could exist there.
const MAX_ARRAY_ELEMENTS: u32 = 1024;

/// An expression with more nodes than this goes into a variable before it is used twice.
const LARGEST_REPEATED: usize = 12;

/// How to make variables for a value.
#[derive(Clone, Copy)]
pub(super) struct Home<'a> {
    pub(super) name: &'a str,
    pub(super) kept: bool,
    /// References hold copies, so that they can be assigned.
    pub(super) detached: bool,
    /// The length of the variables, inside an array.
    pub(super) len: Option<u32>,
    /// The same, with an empty array counted as one element.
    pub(super) extent: u32,
    /// How many enums are around the value. An `Option` in an `Option` has the same name.
    pub(super) enums: u32,
}

impl Emitter {
    pub(crate) fn new_var(&mut self, name: &str, ty: Ty, kept: bool) -> VarId {
        VarId::push(&mut self.function.vars, Var { name: name.into(), ty, len: None, kept, tag_of: None })
    }

    pub(crate) fn set(&mut self, var: VarId, value: Expr) {
        self.emit(StmtKind::Assign { var, index: None, value });
    }

    /// Evaluates a scalar now.
    pub(crate) fn spill(&mut self, name: &str, value: Expr) -> Expr {
        if matches!(value, Expr::Const(..)) {
            return value;
        }
        let var = self.new_var(name, self.ty(&value), false);
        self.set(var, value);
        Expr::Var(var)
    }

    /// A scalar that is cheap to use twice.
    pub(crate) fn share(&mut self, value: Expr) -> Expr {
        let mut nodes = 0;
        value.walk(&mut |_| nodes += 1);
        if nodes > LARGEST_REPEATED { self.spill("value", value) } else { value }
    }

    /// Copies a value into new variables. References go on pointing at their referents.
    pub(crate) fn copy(&mut self, name: &str, value: &Value) -> Value {
        self.store(Home { name, kept: false, detached: false, len: None, extent: 1, enums: 0 }, value)
    }

    /// Copies a value into the variables of a binding.
    pub(crate) fn declare(&mut self, name: &str, value: &Value, reassigned: bool) -> Value {
        let kept = matches!(value, Value::Scalar(_));
        self.store(Home { name, kept, detached: reassigned, len: None, extent: 1, enums: 0 }, value)
    }

    fn store(&mut self, home: Home<'_>, value: &Value) -> Value {
        let place = self.allocate(home, value);
        self.write(&place, value);
        place
    }

    /// New variables in the shape of `value`.
    pub(crate) fn allocate_like(&mut self, name: &str, value: &Value) -> Value {
        self.allocate(Home { name, kept: true, detached: true, len: None, extent: 1, enums: 0 }, value)
    }

    pub(super) fn allocate(&mut self, home: Home<'_>, value: &Value) -> Value {
        match value {
            Value::Scalar(expr) => {
                let var = self.new_var(home.name, self.ty(expr), home.kept);
                self.function.vars[var].len = home.len;
                let first = || Expr::Element(var, Box::new(Expr::Const(0, Ty::Usize)));
                Value::Scalar(if home.len.is_some() { first() } else { Expr::Var(var) })
            }
            Value::Struct(kind @ Kind::Enum(ty), _) => {
                let (key, parts) = self.with_known_payloads(home, *ty, value);
                let place = self.allocate_fields(Home { enums: home.enums + 1, ..home }, *kind, &parts);
                if let Expr::Var(tag) | Expr::Element(tag, _) = place.tag() {
                    self.function.vars[tag].tag_of = Some(*ty);
                }
                self.register_enum(key, &place);
                place
            }
            Value::Struct(kind, fields) => self.allocate_fields(home, *kind, fields),
            Value::Array(len, first) => {
                let total = home.len.unwrap_or(1).saturating_mul(*len);
                // An array with no element still has a type, which later passes walk.
                let extent = home.extent.saturating_mul((*len).max(1));
                if extent > MAX_ARRAY_ELEMENTS {
                    let message = format!("an array in a kernel has at most {MAX_ARRAY_ELEMENTS} elements");
                    self.refuse(message, "keep a table of this size in a `Scratch` buffer, which lives in L1");
                    return Value::Unknown;
                }
                Value::Array(
                    *len,
                    Box::new(self.allocate(Home { len: Some(total), extent, detached: true, ..home }, first)),
                )
            }
            Value::Reference(alias, inner) if *alias == Alias::Copied || home.detached && can_copy(*alias, inner) => {
                Value::Reference(Alias::Copied, Box::new(self.allocate(home, inner)))
            }
            Value::Reference(..) if home.len.is_some() => {
                self.refuse("an array in a kernel cannot hold `&mut` to this", "store the values, and index them");
                Value::Unknown
            }
            Value::Reference(..) | Value::Unknown | Value::Absent => value.clone(),
        }
    }

    fn allocate_fields(&mut self, home: Home<'_>, kind: Kind, fields: &[Value]) -> Value {
        let mut places = Vec::new();
        for (index, field) in fields.iter().enumerate() {
            let name = &format!("{}{}", home.name, kind.suffix(index));
            places.push(self.allocate(Home { name, ..home }, field));
        }
        Value::Struct(kind, places)
    }

    /// Assigns `value` to the variables of `place`. The two must not overlap.
    pub(crate) fn write(&mut self, place: &Value, value: &Value) {
        if self.check_copy(place, value).is_err() {
            return;
        }
        match (place, value) {
            (Value::Scalar(place), Value::Scalar(value)) => self.write_scalar(place, value.clone()),
            (Value::Struct(Kind::Slice, _), Value::Reference(..)) => {
                let slice = self.as_slice(value);
                self.write(place, &slice);
            }
            (Value::Struct(_, places), Value::Struct(_, values)) => {
                for (index, pair) in places.iter().zip(values).enumerate() {
                    match pair {
                        (Value::Absent, Value::Absent) => {}
                        (Value::Absent, fields) => self.learn_payload(place, index - 1, fields),
                        (fields, Value::Absent) => self.clear(fields),
                        (place, value) => self.write(place, value),
                    }
                }
            }
            (Value::Array(len, _), Value::Array(other, _)) if len != other => self.refuse_other_array(),
            (Value::Reference(Alias::Copied, _), Value::Struct(Kind::Slice, _)) => self.refuse_other_array(),
            (Value::Array(len, _), Value::Array(..)) => self.for_each_index(*len, |this, index| {
                let (place, value) = (this.element(place, index), this.element(value, index));
                this.write(&place, &value);
            }),
            (Value::Reference(Alias::Copied, place), Value::Reference(_, value)) => self.write(place, value),
            (Value::Reference(..), _) => {}
            (_, Value::Unknown) => self.forget(place),
            _ => self.leave_types_open(value),
        }
    }

    fn refuse_other_array(&mut self) {
        let help = "choose once, with `let s = if .. { &a[..] } else { &b[..] }`";
        self.refuse("a kernel cannot make this slice point into an array of another length", help);
    }

    fn write_scalar(&mut self, place: &Expr, value: Expr) {
        self.same_type(place, &value);
        match place {
            Expr::Var(var) => self.set(*var, value),
            Expr::Element(var, index) => {
                self.emit(StmtKind::Assign { var: *var, index: Some((**index).clone()), value })
            }
            Expr::Select(parts) => {
                let (then, ()) = self.nested(|this| this.write_scalar(&parts[1], value.clone()));
                let (otherwise, ()) = self.nested(|this| this.write_scalar(&parts[2], value));
                self.emit(StmtKind::If { condition: parts[0].clone(), then, otherwise });
            }
            // An assignment to a temporary.
            _ => {}
        }
    }

    /// Makes the variables of `place` unknown.
    pub(crate) fn forget(&mut self, place: &Value) {
        self.learn_any_payload(place);
        for leaf in place.all_leaves() {
            let unknown = Expr::Const(UNKNOWN, self.ty(&leaf));
            match leaf {
                Expr::Element(var, _) => {
                    self.emit(StmtKind::Assign { var, index: Some(Expr::UNKNOWN), value: unknown })
                }
                _ => self.write_scalar(&leaf, unknown),
            }
        }
    }

    /// The assignment `place = value`.
    pub(crate) fn assign(&mut self, place: &Value, value: &Value) -> Lower<()> {
        if holds_alias(place) || holds_uncopied(place, value) {
            return Err(self.refuse(
                "a kernel cannot make this `&mut` point somewhere else",
                "choose once, with `let r = if .. { &mut a } else { &mut b }`, or swap the values themselves",
            ));
        }
        // `t = (t.1, t.0)` reads what it writes.
        let value = if matches!(value, Value::Scalar(_)) { value.clone() } else { self.copy("next", value) };
        self.write(place, &value);
        Ok(())
    }

    /// Lowers `body` for each index of an array, unrolled if that is shorter than a loop.
    pub(crate) fn for_each_index(&mut self, len: u32, mut body: impl FnMut(&mut Self, &Expr)) {
        let constant = |value: u32| Expr::Const(value.into(), Ty::Usize);
        if len <= 2 {
            return (0..len).for_each(|index| body(self, &constant(index)));
        }
        self.index_loop(constant(len), body);
    }

    /// The same, for a length that may be known only at run time.
    pub(crate) fn for_each_below(&mut self, len: Expr, body: impl FnMut(&mut Self, &Expr)) {
        match len.constant() {
            Some(len) => self.for_each_index(len as u32, body),
            None => self.index_loop(len, body),
        }
    }

    fn index_loop(&mut self, end: Expr, body: impl FnOnce(&mut Self, &Expr)) {
        let label = self.new_label();
        let var = self.new_var("index", Ty::Usize, true);
        let (body, ()) = self.nested(|this| body(this, &Expr::Var(var)));
        let [start, step] = [0, 1].map(|number| Expr::Const(number, Ty::Usize));
        self.emit(StmtKind::For { label, var, start, end, step, body });
    }

    /// Element `index` of an array, unchecked.
    pub(crate) fn element(&mut self, array: &Value, index: &Expr) -> Value {
        let Value::Array(_, first) = array else { return Value::Unknown };
        first.map_leaves(1, &mut |leaf, stride| {
            let offset = self.offset(BinOp::WrappingMul, index.clone(), Expr::Const(stride.into(), Ty::Usize));
            self.map_indices(leaf, &mut |this, base| this.offset(BinOp::WrappingAdd, base.clone(), offset.clone()))
        })
    }

    fn offset(&self, op: BinOp, a: Expr, b: Expr) -> Expr {
        Expr::Binary(op, Ty::Usize, Box::new([a, b]), self.loc)
    }

    fn map_indices(&mut self, place: &Expr, change: &mut dyn FnMut(&mut Self, &Expr) -> Expr) -> Expr {
        match place {
            Expr::Element(var, index) => Expr::Element(*var, Box::new(change(self, index))),
            Expr::Select(parts) => {
                Expr::select(parts[0].clone(), self.map_indices(&parts[1], change), self.map_indices(&parts[2], change))
            }
            _ => place.clone(),
        }
    }

    /// `&place` or `&mut place`. A value that is not a place gets variables first.
    pub(crate) fn borrow(&mut self, value: Value, mutable: bool, is_place: bool) -> Value {
        // Pages and slots are descriptions of memory elsewhere: a reference to one is the description.
        if matches!(value, Value::Struct(Kind::Page(..) | Kind::Pages(..) | Kind::Slot | Kind::PackSlot, _)) {
            return value;
        }
        if let Value::Struct(Kind::Slice, mut parts) = value {
            if let (Value::Reference(alias @ Alias::Mutable, _), false) = (&mut parts[0], mutable) {
                *alias = Alias::Shared;
            }
            return Value::Struct(Kind::Slice, parts);
        }
        let referent = if is_place {
            value.map_leaves(1, &mut |leaf, _| {
                self.map_indices(leaf, &mut |this, index| this.spill("index", index.clone()))
            })
        } else {
            self.copy("value", &value)
        };
        Value::Reference(Alias::of(mutable), Box::new(referent))
    }

    /// An array or a slice, as a slice.
    pub(crate) fn as_slice(&mut self, items: &Value) -> Value {
        let Value::Array(len, _) = items.referent() else { return items.referent().clone() };
        let array = match items {
            Value::Reference(..) => items.lend(items.referent().clone()),
            _ => self.borrow(items.clone(), true, true),
        };
        let [first, len] = [0, *len].map(|bound| Value::Scalar(Expr::Const(bound.into(), Ty::Usize)));
        Value::Struct(Kind::Slice, vec![array, first, len])
    }

    /// The place behind a `&mut`.
    pub(crate) fn assignable(&mut self, reference: &Value) -> Lower<Value> {
        match reference {
            Value::Reference(Alias::Mutable, place) => Ok((**place).clone()),
            Value::Reference(Alias::Copied, _) => Err(self.refuse(
                "a kernel cannot assign through a reference that is itself `mut` or in an array",
                "swap the references, or bind this one without `mut`",
            )),
            array @ Value::Struct(Kind::Slice, _) if array.is_unseen() => Ok(array.clone()),
            other => Err(self.expected("a `&mut` reference", other)),
        }
    }

    /// Swaps the values in two places.
    pub(crate) fn exchange(&mut self, a: &Value, b: &Value) -> Lower<Value> {
        let previous = self.replace(a, b)?;
        self.assign(b, &previous)?;
        Ok(Value::UNIT)
    }

    /// Assigns `value` to `place`, and returns what was there.
    pub(crate) fn replace(&mut self, place: &Value, value: &Value) -> Lower<Value> {
        let previous = self.copy("previous", place);
        self.assign(place, value)?;
        Ok(previous)
    }

    /// A new array of `items`.
    pub(crate) fn array(&mut self, items: &[Value]) -> Value {
        let first = items.first().cloned().unwrap_or(Value::Scalar(Expr::u32(0)));
        let array = self.allocate_like("array", &Value::Array(items.len() as u32, Box::new(first)));
        for (index, item) in items.iter().enumerate() {
            let place = self.element(&array, &Expr::Const(index as Word, Ty::Usize));
            self.write(&place, item);
        }
        array
    }

    /// Evaluates a value that nothing uses, for the sake of its traps.
    pub(crate) fn discard(&mut self, value: &Value) {
        for leaf in value.all_leaves().into_iter().filter(Expr::can_trap) {
            self.spill("unused", leaf);
        }
    }
}

/// Whether a copy of the referent serves as well as the referent: nothing can change it through this reference but
/// an outright assignment, which is refused.
fn can_copy(alias: Alias, referent: &Value) -> bool {
    use Kind::{DstRegs, Endpoint, Local, Whole};
    alias == Alias::Shared || matches!(referent.kind(), Some(Endpoint(..) | Local | Whole(..) | DstRegs))
}

/// Whether `value` has a `&mut` that cannot be copied in a variant that `place` has no room for yet.
fn holds_uncopied(place: &Value, value: &Value) -> bool {
    if matches!(place, Value::Absent) {
        return value
            .any(&|part| matches!(part, Value::Reference(Alias::Mutable, to) if !can_copy(Alias::Mutable, to)));
    }
    place.parts().iter().zip(value.parts()).any(|(place, value)| holds_uncopied(place, value))
}

pub(super) fn holds_alias(value: &Value) -> bool {
    value.any(&|part| matches!(part, Value::Reference(Alias::Mutable | Alias::Shared, _)))
}
