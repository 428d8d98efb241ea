//! Every window and DST guard is closed on every path.
//!
//! This follows moves as rustc does, but on the syntax tree and with no types, since its errors speak of scopes and
//! jumps that the IR no longer has. The state says which guards each variable may hold, and where in it: in a field, a
//! variant or an element. Paths are joined where they meet, and loops are walked until nothing changes.
//!
//! A value is a guard if `wait`, `reserve`, `acquire` or `commit` made it, or if a signature says so. Where a value of
//! unknown type is dropped, the question goes to rustc as a [`Discard`]. What neither can follow is left to
//! [`check_inlined`], which reads the IR.

mod closure;
mod control;
mod discard;
mod expr;
mod inlined;
mod method;
mod pattern;
mod report;
mod types;
mod value;

use std::collections::{BTreeMap, BTreeSet};

use tt_kernel_ir::syntax::{BindingId, Function, LabelId, LinkId, Pattern, SiteId};
use tt_kernel_ir::{Code, Diagnostic};

pub use self::discard::{Discard, Source, Step, Untyped};
pub use self::inlined::check_inlined;
use self::report::{Fate, Mistakes};
use self::types::Declared;
use self::value::{Held, Place, Value};
use crate::Finding;

/// What the check needs to know besides the function itself.
pub struct Context<'a> {
    /// Handed back in [`Finding::function`].
    pub id: u32,
    /// Only a helper can take a guard as a parameter.
    pub is_helper: bool,
    /// The helper that a link calls, if it is known.
    pub callee: &'a dyn Fn(LinkId) -> Option<&'a Function>,
    /// Whether lowering found that the method which is called at a site is the built-in one.
    pub is_builtin: &'a dyn Fn(SiteId) -> bool,
}

/// Checks one function.
pub fn check<'a>(function: &'a Function, context: &Context<'a>) -> (Vec<Finding>, Vec<Discard>) {
    let mut walk = Walk {
        callee: context.callee,
        is_builtin: context.is_builtin,
        function,
        state: Some(State::default()),
        scope: Vec::new(),
        holders: BTreeSet::new(),
        optional: BTreeSet::new(),
        exits: Vec::new(),
        loop_heads: BTreeMap::new(),
        mistakes: Mistakes::default(),
        discards: BTreeMap::new(),
        too_varied: None,
    };
    for (position, (pattern, ty)) in function.params.iter().enumerate() {
        let site = if let Pattern::Bind(binding) = pattern { walk.site_of(*binding) } else { function.site };
        let declared = Declared { source: Source::Param(position), site, function };
        let value = if context.is_helper { declared.value(ty, &[]) } else { Value::default() };
        walk.bind_value(pattern, value, site);
    }
    walk.value(&function.body);
    walk.end_scope(0, Fate::OutOfScope);
    let finding = |(site, diagnostic)| Finding { diagnostic, function: context.id, site, witness: None };
    if let Some(site) = walk.too_varied {
        let message = "this can have too many different values to follow the windows in it";
        let error = Diagnostic::new(Code::NotInSubset, message).label(&function.location(site), "");
        return (vec![finding((site, error.help("give every branch one type")))], Vec::new());
    }
    let findings = walk.mistakes.errors(function).into_iter().map(finding).collect();
    let discards = walk.discards.into_iter().map(|(value, site)| Discard { value, site }).collect();
    (findings, discards)
}

/// A variable, or the value of an expression while the rest of its statement runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Slot {
    Binding(BindingId),
    Temporary(SiteId),
    /// What a pattern takes apart when its value holds no guard.
    Nothing,
}

/// What may be so at a point, on some path.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
struct State {
    slots: BTreeMap<Slot, Value>,
    /// The guards that have been closed, each with the call and its method.
    closed: BTreeSet<(Place, SiteId, &'static str)>,
}

/// Adds the paths of `other`. `None` stands for no path.
fn join(state: &mut Option<State>, other: Option<State>) {
    let Some(other) = other else { return };
    let state = state.get_or_insert_default();
    state.closed.extend(other.closed);
    for (slot, value) in other.slots {
        state.slots.entry(slot).or_default().join(value);
    }
}

/// A loop or labelled block that is being walked, with the paths that have left it or begun its next round.
struct Exit {
    /// A closure has none.
    label: Option<LabelId>,
    /// How much of the scope outlives a `break`, and how much a `continue`.
    depths: (usize, usize),
    left: Option<State>,
    continued: Option<State>,
    value: Value,
}

struct Walk<'a> {
    callee: &'a dyn Fn(LinkId) -> Option<&'a Function>,
    is_builtin: &'a dyn Fn(SiteId) -> bool,
    function: &'a Function,
    state: Option<State>,
    /// The slots that exist, innermost last.
    scope: Vec<Slot>,
    /// The slots that have held something, and so are no references.
    holders: BTreeSet<Slot>,
    /// The guards that have been in an `Option` or an enum, by the site that opened them.
    optional: BTreeSet<SiteId>,
    exits: Vec<Exit>,
    /// Kept from one visit of a loop to the next, so that nested loops do not take exponential time.
    loop_heads: BTreeMap<LabelId, Option<State>>,
    mistakes: Mistakes,
    discards: BTreeMap<Untyped, SiteId>,
    /// The value at which the walk gave up.
    too_varied: Option<SiteId>,
}

impl Walk<'_> {
    fn site_of(&self, binding: BindingId) -> SiteId {
        self.function.bindings[binding].site
    }

    fn take(&mut self, slot: Slot, path: &[Step]) -> Value {
        let Some(slots) = self.state.as_mut().map(|state| &mut state.slots) else { return Value::default() };
        let mut whole = slots.remove(&slot).unwrap_or_default();
        let part = whole.take(path);
        slots.extend((!whole.is_empty()).then_some((slot, whole)));
        part
    }

    fn put(&mut self, slot: Slot, path: &[Step], value: Value) {
        if let (Some(state), false) = (&mut self.state, value.is_empty()) {
            self.holders.insert(slot);
            let too_deep = state.slots.entry(slot).or_default().put(path, value);
            self.lose(&too_deep, slot, Fate::OutOfScope);
        }
    }

    /// Keeps `value` until the scope ends or it is taken back.
    fn hold(&mut self, site: SiteId, value: Value) -> Slot {
        let slot = Slot::Temporary(site);
        self.scope.push(slot);
        self.put(slot, &[], value);
        slot
    }

    /// Records that `value`, last held by `slot`, is dropped.
    fn lose(&mut self, value: &Value, slot: Slot, fate: Fate) {
        let (binding, site) = match slot {
            Slot::Binding(binding) => (Some(binding), self.site_of(binding)),
            Slot::Temporary(site) => (None, site),
            Slot::Nothing => return,
        };
        for (position, held) in value.contents().filter(|_| self.state.is_some()) {
            match held {
                Held::Guard(guard) => {
                    self.mistakes.left_open(guard, binding.and_then(|root| Place::at(root, position)), fate)
                }
                Held::Untyped(untyped) => _ = self.discards.entry(untyped.clone()).or_insert(site),
            }
        }
    }

    /// Drops what lies in the scope beyond `depth`, on the current path.
    fn unwind(&mut self, depth: usize, fate: Fate) {
        for at in depth..self.scope.len() {
            let slot = self.scope[at];
            let value = self.take(slot, &[]);
            self.lose(&value, slot, fate);
            if let Slot::Binding(root) = slot {
                self.renew(&Place { root, fields: Vec::new() });
            }
        }
    }

    fn end_scope(&mut self, depth: usize, fate: Fate) {
        self.unwind(depth, fate);
        self.scope.truncate(depth);
    }

    /// Forgets the past of a place that ends, or gets a new value.
    fn renew(&mut self, place: &Place) {
        let Some(state) = &mut self.state else { return };
        state.closed.retain(|(closed, ..)| !closed.overlaps(place));
        state.slots.values_mut().for_each(|value| value.disown(|owner| owner.overlaps(place)));
    }
}
