//! What a value holds that must not be dropped.

use std::collections::BTreeSet;

pub(super) use tt_kernel_ir::dsl::Guard as GuardKind;
use tt_kernel_ir::syntax::{BindingId, Expr, ExprKind, SiteId};

use super::{Source, Step, Untyped};

/// Values nest no deeper. Only code that does not type-check, such as `t = (t,)` in a loop, would go on for ever.
const MAX_DEPTH: usize = 8;

/// An open window or connection, or DST while it is held.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Guard {
    pub(super) kind: GuardKind,
    pub(super) opened: SiteId,
    /// The buffer or the registers that it borrows, if that is certain.
    pub(super) owner: Option<Place>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Held {
    Guard(Guard),
    Untyped(Untyped),
}

/// A variable, or a field of one.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Place {
    pub(super) root: BindingId,
    pub(super) fields: Vec<String>,
}

impl Place {
    pub(super) fn of(expr: &Expr) -> Option<Self> {
        match &expr.kind {
            ExprKind::Local(root) => Some(Self { root: *root, fields: Vec::new() }),
            ExprKind::Field(base, name) => Self::of(base).map(|mut place| {
                place.fields.push(name.clone());
                place
            }),
            _ => None,
        }
    }

    /// The field at `position` in a variable. An element of an array is no place.
    pub(super) fn at(root: BindingId, position: &[Step]) -> Option<Self> {
        let fields = position.iter().map(|step| match step {
            Step::Field(field) => Some(field.to_string()),
            Step::Named(name) => Some(name.clone()),
            Step::Variant(_) | Step::Item => None,
        });
        Some(Self { root, fields: fields.collect::<Option<_>>()? })
    }

    pub(super) fn overlaps(&self, other: &Self) -> bool {
        self.root == other.root && self.fields.iter().zip(&other.fields).all(|(a, b)| a == b)
    }

    /// The way from the variable to the place.
    pub(super) fn steps(&self) -> Vec<Step> {
        self.fields.iter().map(|name| Step::field(name)).collect()
    }
}

/// Everything that a value may hold on some path, each with its position in the value.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Value(BTreeSet<(Vec<Step>, Held)>);

impl From<Held> for Value {
    fn from(held: Held) -> Self {
        Self([(Vec::new(), held)].into())
    }
}

impl Value {
    pub(super) fn untyped(source: Source, path: Vec<Step>) -> Self {
        Held::Untyped(Untyped { source, path, without: BTreeSet::new() }).into()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn contents(&self) -> impl Iterator<Item = &(Vec<Step>, Held)> {
        self.0.iter()
    }

    pub(super) fn guards(&self) -> impl Iterator<Item = &Guard> {
        self.contents().filter_map(|(_, held)| if let Held::Guard(guard) = held { Some(guard) } else { None })
    }

    /// Leaves out what is of unknown type.
    pub(super) fn only_guards(mut self) -> Self {
        self.0.retain(|(_, held)| matches!(held, Held::Guard(_)));
        self
    }

    /// Moves out the guards that lie inside the value and pass `test`.
    pub(super) fn take_inner_guards(&mut self, test: impl Fn(&Guard) -> bool) -> Self {
        let is_taken = |(position, held): &(Vec<Step>, Held)| {
            !position.is_empty() && matches!(held, Held::Guard(guard) if test(guard))
        };
        let (taken, kept) = std::mem::take(&mut self.0).into_iter().partition(is_taken);
        self.0 = kept;
        Self(taken)
    }

    /// The guards that `other` holds nowhere.
    pub(super) fn guards_without(&self, other: &Self) -> Self {
        let mut rest = self.clone();
        let is_gone = |guard: &Guard| other.guards().all(|kept| kept.opened != guard.opened);
        rest.0.retain(|(_, held)| matches!(held, Held::Guard(guard) if is_gone(guard)));
        rest
    }

    /// Adds `part` at `path`. Returns what lies too deep to follow.
    pub(super) fn put(&mut self, path: &[Step], part: Self) -> Self {
        let moved = part.0.into_iter().map(|(inner, held)| ([path, &inner].concat(), held));
        let (near, far): (BTreeSet<_>, _) = moved.partition(|(path, _)| path.len() <= MAX_DEPTH);
        self.0.extend(near);
        Self(far)
    }

    pub(super) fn join(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    /// Moves out the part at `path`.
    pub(super) fn take(&mut self, path: &[Step]) -> Self {
        let Some((step, rest)) = path.split_first() else { return std::mem::take(self) };
        let mut part = Self::default();
        for (position, mut held) in std::mem::take(&mut self.0) {
            if position.first() == Some(step) {
                part.0.insert((position[1..].to_vec(), held));
                continue;
            }
            if let (true, Held::Untyped(whole)) = (position.is_empty(), &mut held)
                && whole.path.len() < MAX_DEPTH
            {
                let inner = Self::untyped(whole.source, [&whole.path[..], &path[..1]].concat());
                let field = match *step {
                    Step::Field(field) => field,
                    Step::Item => {
                        part.join(inner);
                        continue;
                    }
                    // rustc cannot be asked about the rest of a struct, so that is left to the launch.
                    Step::Named(_) | Step::Variant(_) => continue,
                };
                if whole.without.insert(field) {
                    part.join(inner);
                }
            }
            self.0.insert((position, held));
        }
        let taken = part.take(rest);
        self.put(&path[..1], part);
        taken
    }

    /// Forgets what lies directly at `path` under a step that passes `test`, and anything there of unknown type.
    pub(super) fn vacate(&mut self, path: &[Step], untyped: bool, test: impl Fn(&Step) -> bool) {
        self.0.retain(|(position, held)| match position.strip_prefix(path) {
            Some([step, ..]) => !test(step),
            Some([]) => !(untyped && matches!(held, Held::Untyped(_))),
            None => !(untyped && path.starts_with(position) && matches!(held, Held::Untyped(_))),
        });
    }

    /// Forgets which buffer the guards borrow, for those whose owner passes `test`.
    pub(super) fn disown(&mut self, test: impl Fn(&Place) -> bool) {
        let forget = |(path, mut held)| {
            if let Held::Guard(guard) = &mut held {
                guard.owner.take_if(|owner| test(owner));
            }
            (path, held)
        };
        self.0 = std::mem::take(&mut self.0).into_iter().map(forget).collect();
    }
}
