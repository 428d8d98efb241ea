//! The value of a branch, loop or call, which several paths deliver.
//!
//! The first path to arrive makes the variables of the result, and every path assigns them. A reference cannot be
//! assigned, so it becomes a choice between the places of all paths, by a variable that says which one was taken.

use super::storage::{Home, holds_alias};
use super::{Emit, Emitter};
use crate::value::{Alias, Kind, Value};
use crate::{Lower, Stop};
use tt_kernel_ir::ir::{Expr, Stmt, StmtKind, VarId};
use tt_kernel_ir::scalar::{BinOp, Ty};

#[derive(Default)]
pub(crate) struct Merge {
    value: Option<Value>,
    /// Which path arrived.
    path: Option<VarId>,
    arrivals: u32,
    late: Late,
}

/// Variables that earlier paths did not know of, and so do not assign, each with the value that those paths mean.
type Late = Vec<(Value, Option<Value>)>;

impl Merge {
    pub(crate) fn has_value(&self) -> bool {
        self.value.is_some()
    }
}

const RESULT: Home<'static> = Home { name: "result", kept: true, detached: false, len: None, extent: 1, enums: 0 };

impl Emitter {
    pub(super) fn join_branches(
        &mut self,
        condition: Expr,
        (mut then, first): (Vec<Stmt>, Lower<Value>),
        (mut otherwise, second): (Vec<Stmt>, Lower<Value>),
    ) -> Lower<Value> {
        if let ([], [], Ok(Value::Scalar(a)), Ok(Value::Scalar(b))) = (&then[..], &otherwise[..], &first, &second) {
            self.same_type(a, b);
            return Ok(Value::Scalar(Expr::select(condition, a.clone(), b.clone())));
        }
        let mut merge = Merge::default();
        then.extend(self.nested(|this| this.arrive(&mut merge, first)).0);
        otherwise.extend(self.nested(|this| this.arrive(&mut merge, second)).0);
        let value = self.finish_merge(merge);
        self.emit(StmtKind::If { condition, then, otherwise });
        value
    }

    /// The merged value. The statement that holds the paths must be emitted after this call.
    pub(crate) fn finish_merge(&mut self, merge: Merge) -> Lower<Value> {
        for (place, value) in &merge.late {
            match value {
                Some(value) => self.write(place, value),
                None => self.clear(place),
            }
        }
        merge.value.ok_or(Stop::Diverged)
    }

    /// Delivers the value of one path, if it has one.
    pub(crate) fn arrive(&mut self, merge: &mut Merge, value: Lower<Value>) {
        let mut value = match value {
            Ok(value) => value,
            Err(Stop::Opaque) => Value::Unknown,
            Err(Stop::Diverged) => return,
        };
        let number = Expr::u32(merge.arrivals);
        merge.arrivals += 1;
        let is_first_path = merge.path.is_none();
        let path = holds_alias(&value).then(|| *merge.path.get_or_insert_with(|| self.new_var("path", Ty::U32, true)));
        let place = match merge.value.take() {
            None => self.allocate(RESULT, &value),
            Some(mut place) => {
                if let (Some(path), true) = (path, is_first_path) {
                    merge.late.push((Value::Scalar(Expr::Var(path)), None));
                }
                let taken = path.map(|path| self.binary(BinOp::Eq, Expr::Var(path), number.clone()));
                self.widen(&mut place, &mut value, taken.as_ref(), &mut merge.late);
                self.bounded(place).unwrap_or(Value::Unknown)
            }
        };
        if let Some(path) = merge.path {
            self.set(path, number);
        }
        // Variables cannot stand for a reference that one path lost sight of.
        let is_lost = holds_alias(&place) && value.any(&|part| matches!(part, Value::Unknown));
        self.write(&place, &value);
        merge.value = Some(if is_lost { Value::Unknown } else { place });
    }

    /// Makes room in `place` for the variants of `value`, and makes its references point where those of `value` do
    /// whenever `taken` holds.
    fn widen(&mut self, place: &mut Value, value: &mut Value, taken: Option<&Expr>, late: &mut Late) {
        let lengths = [&*place, &*value].map(|side| match side.referent() {
            Value::Array(len, _) if matches!(side, Value::Reference(..)) => Some(Some(*len)),
            Value::Struct(Kind::Slice, _) => Some(None),
            _ => None,
        });
        if let [Some(earlier), Some(later)] = lengths
            && (earlier != later || earlier.is_none())
        {
            *value = self.as_slice(value);
            *place = self.slice_variables(place, earlier.is_some(), late);
        }
        match (place, value) {
            (_, Value::Absent) => {}
            (place @ Value::Absent, value) => {
                *place = self.allocate(RESULT, value);
                late.push((place.clone(), None));
            }
            (Value::Struct(Kind::Slice, places), Value::Struct(_, values)) => {
                self.redirect(&mut places[0], &values[0], taken)
            }
            (Value::Struct(_, places), Value::Struct(_, values)) => {
                for (place, value) in places.iter_mut().zip(values) {
                    self.widen(place, value, taken, late);
                }
            }
            (place, value) => self.redirect(place, value, taken),
        }
    }

    /// The slice that `place` refers to. If that is a whole array so far, its bounds need variables.
    fn slice_variables(&mut self, place: &Value, is_array: bool, late: &mut Late) -> Value {
        let slice = self.as_slice(place);
        if !is_array {
            return slice;
        }
        let variables = self.allocate(RESULT, &slice);
        late.push((variables.clone(), Some(slice)));
        variables
    }

    fn redirect(&mut self, place: &mut Value, value: &Value, taken: Option<&Expr>) {
        if let (Value::Reference(alias, earlier), Value::Reference(_, later), Some(taken)) = (place, value, taken)
            && *alias != Alias::Copied
        {
            **earlier = self.choose(taken, later, earlier);
        }
    }

    /// The place that is `later` whenever `taken` holds, and otherwise `earlier`.
    fn choose(&mut self, taken: &Expr, later: &Value, earlier: &Value) -> Value {
        match (later, earlier) {
            (Value::Scalar(later), Value::Scalar(earlier)) => {
                self.same_type(earlier, later);
                Value::Scalar(Expr::select(taken.clone(), later.clone(), earlier.clone()))
            }
            (Value::Struct(_, laters), Value::Struct(kind, earliers)) if laters.len() == earliers.len() => {
                let mut parts = Vec::new();
                for (index, pair) in laters.iter().zip(earliers).enumerate() {
                    // Both places need room for a variant that either has.
                    match pair {
                        (Value::Absent, Value::Absent) => {}
                        (Value::Absent, fields) => self.learn_payload(later, index - 1, fields),
                        (fields, Value::Absent) => self.learn_payload(earlier, index - 1, fields),
                        _ => {}
                    }
                    parts.push(self.choose(taken, pair.0, pair.1));
                }
                Value::Struct(*kind, parts)
            }
            (Value::Array(later_len, later), Value::Array(len, earlier)) => {
                Value::Array(*len.max(later_len), Box::new(self.choose(taken, later, earlier)))
            }
            (Value::Reference(_, later), Value::Reference(alias, earlier)) => {
                Value::Reference(*alias, Box::new(self.choose(taken, later, earlier)))
            }
            (Value::Absent, only) | (only, Value::Absent) => only.clone(),
            _ => earlier.map_leaves(1, &mut |leaf, _| Expr::select(taken.clone(), Expr::UNKNOWN, leaf.clone())),
        }
    }
}
