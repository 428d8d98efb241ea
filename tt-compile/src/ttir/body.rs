//! Following a function's values through its operations and calls.
//!
//! The operations on caches change their first operand in place. So a name stands for a slot, and the slot holds the
//! present value. A call shares its caller's slots, so that a change in the callee is seen by the caller.

use std::collections::HashMap;

use tt_runtime::Result;

use super::ops::{self, Effect};
use super::text::{Function, Module, Name, Operation};
use super::{calls, narrowed};
use crate::error::{in_node, printable};
use crate::{Graph, Id, Type};

type Slot = usize;
type Scope<'a> = HashMap<(&'a str, usize), Slot>;

struct Importer<'m, 'a> {
    module: &'m Module<'a>,
    graph: Graph,
    slots: Vec<Id>,
}

/// [`calls::check`] has accepted the function.
pub(super) fn import<'a>(module: &Module<'a>, function: &Function<'a>) -> Result<Graph> {
    let mut importer = Importer { module, graph: Graph::new(), slots: Vec::new() };
    let mut arguments = Vec::new();
    for (name, ty) in &function.arguments {
        let input = importer.graph.input(name.text, narrowed(ty));
        arguments.push(importer.new_slot(input.map_err(|error| module.source.point(name.span(), error))?));
    }
    for (position, slot) in importer.inline(function, &arguments)?.into_iter().enumerate() {
        importer.graph.output(&format!("result{position}"), importer.slots[slot]);
    }
    Ok(importer.graph)
}

impl<'a> Importer<'_, 'a> {
    fn new_slot(&mut self, value: Id) -> Slot {
        self.slots.push(value);
        self.slots.len() - 1
    }

    fn inline(&mut self, function: &Function<'a>, arguments: &[Slot]) -> Result<Vec<Slot>> {
        let mut scope = Scope::new();
        self.bind(&mut scope, &function.arguments, arguments)?;
        for operation in function.body.iter().flatten() {
            let operands = self.operands(&scope, operation)?;
            if operation.name == "func.return" {
                self.check_types(operation, "the function's results are", &operands, function.results.iter())?;
                return Ok(operands);
            }
            let results = match calls::callee(self.module, operation)? {
                Some(callee) => {
                    let types = callee.arguments.iter().map(|(_, ty)| ty);
                    self.check_types(operation, "the callee's arguments are", &operands, types)?;
                    self.inline(callee, &operands)?
                }
                None => self.apply(operation, &operands)?,
            };
            self.check_types(operation, "its results are", &results, operation.results.iter().map(|(_, ty)| ty))?;
            self.bind(&mut scope, &operation.results, &results)?;
        }
        unreachable!("a body ends with a return")
    }

    fn apply(&mut self, operation: &Operation<'a>, operands: &[Slot]) -> Result<Vec<Slot>> {
        let origin = origin(operation);
        self.graph.set_origin(&origin);
        let values = operands.iter().map(|&slot| self.slots[slot]).collect();
        let effect = ops::import(&mut self.graph, self.module, operation, values);
        match effect.map_err(|error| self.module.source.point(operation.span.clone(), in_node(&origin, error)))? {
            Effect::Results(values) => Ok(values.into_iter().map(|value| self.new_slot(value)).collect()),
            Effect::Overwrites(value) => {
                self.slots[operands[0]] = value;
                Ok(Vec::new())
            }
        }
    }

    fn operands(&self, scope: &Scope<'a>, operation: &Operation<'a>) -> Result<Vec<Slot>> {
        let find = |(name, stated): &(Name<'a>, Type)| {
            let invalid = |what: String| self.module.source.invalid(name.span(), format!("{} {what}", shown(name)));
            let Some(&slot) = scope.get(&(name.text, name.index)) else {
                return Err(invalid("is not defined before this use".into()));
            };
            match self.graph.ty(self.slots[slot]) {
                ty if *ty == narrowed(stated) => Ok(slot),
                ty => Err(invalid(format!("is {ty}, and is used as {stated}"))),
            }
        };
        operation.operands.iter().map(find).collect()
    }

    fn bind(&self, scope: &mut Scope<'a>, names: &[(Name<'a>, Type)], slots: &[Slot]) -> Result<()> {
        for ((name, _), &slot) in names.iter().zip(slots).filter(|((name, _), _)| !name.text.is_empty()) {
            if scope.insert((name.text, name.index), slot).is_some() {
                return Err(self.module.source.invalid(name.span(), format!("{} is defined twice", shown(name))));
            }
        }
        Ok(())
    }

    fn check_types<'t>(
        &self,
        operation: &Operation<'a>,
        what: &str,
        slots: &[Slot],
        stated: impl Iterator<Item = &'t Type>,
    ) -> Result<()> {
        let stated: Vec<_> = stated.map(narrowed).collect();
        let found: Vec<_> = slots.iter().map(|&slot| self.graph.ty(self.slots[slot]).clone()).collect();
        if found == stated {
            return Ok(());
        }
        let difference = match stated.iter().zip(&found).find(|(stated, found)| stated != found) {
            Some((stated, found)) => format!("{stated} where the value is {found}"),
            None => format!("{} values where there are {}", stated.len(), found.len()),
        };
        let message = format!("in {}: {what} stated as {difference}", origin(operation));
        Err(self.module.source.invalid(operation.span.clone(), message))
    }
}

fn shown(name: &Name<'_>) -> String {
    match name.index {
        0 => format!("`%{}`", printable(name.text)),
        index => format!("`%{}#{index}`", printable(name.text)),
    }
}

/// Such as `` `%3` (ttir.add) on line 7 ``.
fn origin(operation: &Operation<'_>) -> String {
    let kind = printable(operation.name);
    printable(&match operation.results.first() {
        Some((name, _)) if !name.text.is_empty() => format!("{} ({kind}) on line {}", shown(name), operation.line),
        _ => format!("`{kind}` on line {}", operation.line),
    })
}
