//! What a pattern moves out of a value, and what it shows about the value's variant.

use tt_kernel_ir::syntax::{PathForm, Pattern, SiteId, VariantName};

use super::report::Fate;
use super::value::Value;
use super::{Slot, Step, Walk, join};

/// The way from a struct or an enum to one of its fields.
pub(super) fn steps_to(name: &VariantName, field: &str) -> Vec<Step> {
    match name.form {
        PathForm::Option => vec![Step::Item],
        PathForm::Variant => vec![Step::Variant(name.name.clone()), Step::field(field)],
        PathForm::Struct | PathForm::Either => vec![Step::field(field)],
    }
}

/// The step under which the fields of a variant lie. `None` has no fields.
fn step_of(name: &VariantName) -> Step {
    if name.form == PathForm::Option && name.name == "Some" { Step::Item } else { Step::Variant(name.name.clone()) }
}

fn is_irrefutable(pattern: &Pattern) -> bool {
    let is_test = match pattern {
        Pattern::Struct(name, _) => name.form != PathForm::Struct,
        _ => matches!(pattern, Pattern::Equals(_) | Pattern::Range { .. } | Pattern::Or(_)),
    };
    !is_test && pattern.parts().into_iter().all(is_irrefutable)
}

impl Walk<'_> {
    pub(super) fn vacate(&mut self, slot: Slot, path: &[Step], untyped: bool, test: impl Fn(&Step) -> bool) {
        if let Some(value) = self.state.as_mut().and_then(|state| state.slots.get_mut(&slot)) {
            value.vacate(path, untyped, test);
        }
    }

    /// On the path where `pattern` matches, the other variants hold nothing.
    pub(super) fn narrow(&mut self, pattern: &Pattern, slot: Slot, path: &[Step]) {
        match pattern {
            Pattern::Struct(name, fields) => {
                if name.form != PathForm::Struct {
                    let own = step_of(name);
                    self.vacate(slot, path, own != Step::Item, |step| *step != own);
                }
                for (field, inner) in fields {
                    self.narrow(inner, slot, &[path, &steps_to(name, field)].concat());
                }
            }
            Pattern::Tuple(patterns) => {
                for (index, inner) in patterns.iter().enumerate() {
                    self.narrow(inner, slot, &[path, &[Step::Field(index)]].concat());
                }
            }
            // A variant whose name is all in upper case looks like a constant.
            Pattern::Equals(_) => self.vacate(slot, path, false, |_| true),
            _ => {}
        }
    }

    /// On the path where `pattern` fails, a variant that it takes whole holds nothing.
    pub(super) fn rule_out(&mut self, pattern: &Pattern, slot: Slot, path: &[Step]) {
        match pattern {
            Pattern::Struct(name, fields) if fields.iter().all(|(_, inner)| is_irrefutable(inner)) => {
                let own = step_of(name);
                let is_none = name.form == PathForm::Option && own != Step::Item;
                self.vacate(slot, path, !is_none, |step| *step == own || name.form == PathForm::Either);
            }
            Pattern::Or(choices) => choices.iter().for_each(|choice| self.rule_out(choice, slot, path)),
            _ => {}
        }
    }

    /// Binds the parts of what lies at `path` in `slot`. What the pattern does not name stays there.
    pub(super) fn bind(&mut self, pattern: &Pattern, slot: Slot, path: &[Step]) {
        match pattern {
            Pattern::Bind(binding) => {
                let value = self.take(slot, path);
                self.scope.push(Slot::Binding(*binding));
                self.put(Slot::Binding(*binding), &[], value);
            }
            Pattern::Tuple(patterns) => {
                for (index, pattern) in patterns.iter().enumerate() {
                    self.bind(pattern, slot, &[path, &[Step::Field(index)]].concat());
                }
            }
            Pattern::Array { items: patterns, .. } => {
                let path = [path, &[Step::Item]].concat();
                let (item, mut unnamed) = (self.take(slot, &path), Value::default());
                for pattern in patterns {
                    self.put(slot, &path, item.clone());
                    self.bind(pattern, slot, &path);
                    unnamed.join(self.take(slot, &path));
                }
                self.put(slot, &path, unnamed);
            }
            Pattern::Struct(name, fields) => {
                if name.form == PathForm::Either {
                    self.take(slot, path);
                }
                for (field, inner) in fields {
                    self.bind(inner, slot, &[path, &steps_to(name, field)].concat());
                }
            }
            Pattern::At(binding, inner) => {
                self.bind(&Pattern::Bind(*binding), slot, path);
                self.bind_plain(inner);
            }
            Pattern::Or(choices) => {
                let before = self.state.take();
                let mut after = None;
                for choice in choices {
                    self.state.clone_from(&before);
                    self.narrow(choice, slot, path);
                    self.bind(choice, slot, path);
                    join(&mut after, self.state.take());
                }
                self.state = after;
            }
            Pattern::Reference(inner) => self.bind_plain(inner),
            Pattern::Wild | Pattern::Equals(_) | Pattern::Range { .. } => {}
        }
    }

    /// Binds a value that holds no guard.
    pub(super) fn bind_plain(&mut self, pattern: &Pattern) {
        self.bind(pattern, Slot::Nothing, &[]);
    }

    pub(super) fn bind_value(&mut self, pattern: &Pattern, value: Value, site: SiteId) {
        let slot = Slot::Temporary(site);
        self.put(slot, &[], value);
        self.bind(pattern, slot, &[]);
        let unnamed = self.take(slot, &[]);
        self.lose(&unnamed, slot, Fate::Unnamed);
    }
}
