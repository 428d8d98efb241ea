//! Variables: giving values a home, assigning to it, borrowing it, and joining the values of several paths.

use super::value::{Alias, Kind, Value};
use super::{Lower, Lowering, Stop};
use crate::ir::{Expr, StmtKind, Var, VarId};
use crate::scalar::{BinOp, Ty, UNKNOWN};

/// A data-movement core has 4 KiB of private memory, so no larger array could exist there.
pub(super) const MAX_ARRAY_ELEMENTS: u32 = 1024;

/// An expression with more nodes than this goes into a variable before it is used twice.
const LARGEST_REPEATED: usize = 12;

/// The value of a branch, loop or call, which several paths deliver.
#[derive(Default)]
pub(super) struct Merge {
    pub(super) value: Option<Value>,
    /// Which path arrived. It chooses among references, which cannot be copied.
    path: Option<VarId>,
    arrivals: u32,
}

/// How to make variables for a value.
#[derive(Clone, Copy)]
struct Home<'a> {
    name: &'a str,
    kept: bool,
    /// References hold copies, so that they can be assigned.
    detached: bool,
    /// The length of the variables, inside an array.
    len: Option<u32>,
    /// The same, with an empty array counted as one element.
    extent: u32,
}

impl Lowering {
    pub(super) fn new_var(&mut self, name: &str, ty: Ty, kept: bool) -> VarId {
        self.function.vars.push(Var { name: name.into(), ty, len: None, kept });
        VarId::new(self.function.vars.len() - 1)
    }

    pub(super) fn set(&mut self, var: VarId, value: Expr) {
        self.emit(StmtKind::Assign { var, index: None, value });
    }

    /// Evaluates a scalar now.
    pub(super) fn spill(&mut self, name: &str, value: Expr) -> Expr {
        if matches!(value, Expr::Const(..)) {
            return value;
        }
        let var = self.new_var(name, self.ty(&value), false);
        self.set(var, value);
        Expr::Var(var)
    }

    /// A scalar that is cheap to use twice.
    pub(super) fn share(&mut self, value: Expr) -> Expr {
        let mut nodes = 0;
        value.walk(&mut |_| nodes += 1);
        if nodes > LARGEST_REPEATED { self.spill("value", value) } else { value }
    }

    /// Copies a value into new variables. References go on pointing at their referents.
    pub(super) fn copy(&mut self, name: &str, value: &Value) -> Value {
        self.store(Home { name, kept: false, detached: false, len: None, extent: 1 }, value)
    }

    /// Copies a value into the variables of a binding.
    pub(super) fn declare(&mut self, name: &str, value: &Value, reassigned: bool) -> Value {
        let kept = matches!(value, Value::Scalar(_));
        self.store(Home { name, kept, detached: reassigned, len: None, extent: 1 }, value)
    }

    fn store(&mut self, home: Home<'_>, value: &Value) -> Value {
        let place = self.allocate(home, value);
        self.write(&place, value);
        place
    }

    /// New variables in the shape of `value`.
    pub(super) fn allocate_like(&mut self, name: &str, value: &Value) -> Value {
        self.allocate(Home { name, kept: true, detached: true, len: None, extent: 1 }, value)
    }

    fn allocate(&mut self, home: Home<'_>, value: &Value) -> Value {
        match value {
            Value::Scalar(expr) => {
                let var = self.new_var(home.name, self.ty(expr), home.kept);
                self.function.vars[var].len = home.len;
                let first = || Expr::Element(var, Box::new(Expr::Const(0, Ty::Usize)));
                Value::Scalar(if home.len.is_some() { first() } else { Expr::Var(var) })
            }
            Value::Struct(kind, fields) => {
                let mut field = |(index, field)| {
                    self.allocate(Home { name: &format!("{}{}", home.name, kind.suffix(index)), ..home }, field)
                };
                Value::Struct(*kind, fields.iter().enumerate().map(&mut field).collect())
            }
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
            Value::Reference(..) | Value::Unknown => value.clone(),
        }
    }

    /// Assigns `value` to the variables of `place`. The two must not overlap.
    pub(super) fn write(&mut self, place: &Value, value: &Value) {
        match (place, value) {
            (Value::Scalar(place), Value::Scalar(value)) => self.write_scalar(place, value.clone()),
            (Value::Struct(_, places), Value::Struct(_, values)) => {
                places.iter().zip(values).for_each(|(place, value)| self.write(place, value));
            }
            (Value::Array(len, _), Value::Array(..)) => self.for_each_index(*len, |this, index| {
                let (place, value) = (this.element(place, index), this.element(value, index));
                this.write(&place, &value);
            }),
            (Value::Reference(Alias::Copied, place), Value::Reference(_, value)) => self.write(place, value),
            (Value::Reference(..), _) => {}
            (_, Value::Unknown) => self.forget(place),
            _ => self.doubt(value),
        }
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
    pub(super) fn forget(&mut self, place: &Value) {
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
    pub(super) fn assign(&mut self, place: &Value, value: &Value) -> Lower<()> {
        if holds_alias(place) {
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
    pub(super) fn for_each_index(&mut self, len: u32, mut body: impl FnMut(&mut Self, &Expr)) {
        let constant = |value: u32| Expr::Const(value.into(), Ty::Usize);
        if len <= 2 {
            return (0..len).for_each(|index| body(self, &constant(index)));
        }
        let (label, var) = (self.new_label(), self.new_var("index", Ty::Usize, true));
        let (body, ()) = self.nested(|this| body(this, &Expr::Var(var)));
        self.emit(StmtKind::For { label, var, start: constant(0), end: constant(len), step: constant(1), body });
    }

    /// Element `index` of an array, unchecked.
    pub(super) fn element(&mut self, array: &Value, index: &Expr) -> Value {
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
    pub(super) fn borrow(&mut self, value: Value, mutable: bool, is_place: bool) -> Value {
        // Pages and slots are descriptions of memory elsewhere: a reference to one is the description.
        if matches!(value, Value::Struct(Kind::Page(..) | Kind::Pages(..) | Kind::Slot | Kind::PackSlot, _)) {
            return value;
        }
        let referent = if is_place {
            value.map_leaves(1, &mut |leaf, _| {
                self.map_indices(leaf, &mut |this, index| this.spill("index", index.clone()))
            })
        } else {
            self.copy("value", &value)
        };
        Value::Reference(if mutable { Alias::Mutable } else { Alias::Shared }, Box::new(referent))
    }

    /// Delivers the value of one path, if it has one.
    pub(super) fn arrive(&mut self, merge: &mut Merge, value: Lower<Value>) {
        let value = match value {
            Ok(value) => value,
            Err(Stop::Opaque) => Value::Unknown,
            Err(Stop::Diverged) => return,
        };
        let number = Expr::u32(merge.arrivals);
        merge.arrivals += 1;
        let path = holds_alias(&value).then(|| *merge.path.get_or_insert_with(|| self.new_var("path", Ty::U32, true)));
        let place = match (merge.value.take(), path) {
            (None, _) => {
                self.allocate(Home { name: "result", kept: true, detached: false, len: None, extent: 1 }, &value)
            }
            (Some(place), None) => place,
            (Some(place), Some(path)) => {
                let taken = Expr::Binary(BinOp::Eq, Ty::U32, Box::new([Expr::Var(path), number.clone()]), self.loc);
                let place = self.redirect(place, &value, &taken);
                self.bounded(place).unwrap_or(Value::Unknown)
            }
        };
        path.into_iter().for_each(|path| self.set(path, number.clone()));
        // Variables cannot stand for a reference that one path lost sight of.
        let lost = holds_alias(&place) && value.any(&|part| matches!(part, Value::Unknown));
        self.write(&place, &value);
        merge.value = Some(if lost { Value::Unknown } else { place });
    }

    /// Makes the references in `place` point where those of `value` do, whenever `taken` holds.
    fn redirect(&mut self, place: Value, value: &Value, taken: &Expr) -> Value {
        match (place, value) {
            (Value::Struct(kind, places), Value::Struct(_, values)) => {
                let fields = places.into_iter().zip(values).map(|(place, value)| self.redirect(place, value, taken));
                Value::Struct(kind, fields.collect())
            }
            (Value::Reference(alias, earlier), Value::Reference(_, later)) if alias != Alias::Copied => {
                let mut later = later.all_leaves().into_iter();
                let chosen = earlier.map_leaves(1, &mut |earlier, _| {
                    let later = later.next().unwrap_or(Expr::UNKNOWN);
                    self.same_type(earlier, &later);
                    Expr::select(taken.clone(), later, earlier.clone())
                });
                Value::Reference(alias, Box::new(chosen))
            }
            (place, _) => place,
        }
    }
}

/// Whether a copy of the referent serves as well as the referent: nothing can change it through this reference but
/// an outright assignment, which is refused.
fn can_copy(alias: Alias, referent: &Value) -> bool {
    use Kind::{DstRegs, Endpoint, Local, Whole};
    alias == Alias::Shared || matches!(referent.kind(), Some(Endpoint(..) | Local | Whole(..) | DstRegs))
}

fn holds_alias(value: &Value) -> bool {
    value.any(&|part| matches!(part, Value::Reference(Alias::Mutable | Alias::Shared, _)))
}
