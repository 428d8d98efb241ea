//! Functions, branches and loops, all of which are spelled out.

use std::collections::{HashMap, HashSet};

use tt_runtime::Result;

use super::{Entry, Scope, Walk};
use crate::error::printable;
use crate::onnx::call::{Call, Item};
use crate::onnx::order::origin;
use crate::onnx::proto::{Attribute, Body, Function, Node, name_of};
use crate::onnx::{ops, unsupported};
use crate::{Element, Id};

pub(super) struct Branches<'m> {
    node: &'m Node,
    condition: Id,
    then: &'m Body,
    otherwise: &'m Body,
}

impl<'m> Branches<'m> {
    pub fn of(call: Call<'_, 'm>) -> Result<Self> {
        let condition = call.graph.reshape(call.input(0)?, &[])?;
        let then = call.body("then_branch")?;
        let branches = Self { node: call.node, condition, then, otherwise: call.body("else_branch")? };
        call.finish().map(|()| branches)
    }
}

pub(super) struct Loop<'m> {
    node: &'m Node,
    body: &'m Body,
    trips: i64,
    condition: Option<Id>,
    carried: Vec<Item>,
}

impl<'m> Loop<'m> {
    pub fn of(mut call: Call<'_, 'm>) -> Result<Self> {
        let trips = if call.optional(0)?.is_some() { call.known_integer(0, "M")? } else { i64::MAX };
        let carried = (2..call.operand_count()).map(|index| call.required(call.item(index), "v_initial"));
        let carried = carried.collect::<Result<_>>()?;
        let repetition =
            Self { node: call.node, body: call.body("body")?, trips, condition: call.optional(1)?, carried };
        call.finish().map(|()| repetition)
    }
}

impl<'m> Walk<'m> {
    pub(super) fn function(
        &mut self,
        caller: &Scope<'m>,
        function: &'m Function,
        operands: Vec<Option<Item>>,
        attributes: Vec<(&'m str, &'m Attribute)>,
    ) -> Result<Vec<Item>> {
        self.spend(function.attributes.len() + function.defaults.len() + function.opsets.len())?;
        let mut values: HashMap<_, _> = function.defaults.iter().map(|own| (own.name.as_str(), own)).collect();
        let declared: HashSet<_> =
            function.attributes.iter().map(String::as_str).chain(values.keys().copied()).collect();
        for (name, attribute) in attributes {
            // A graph would have to see the names of the caller.
            if !declared.contains(name) || attribute.body.is_some() {
                return unsupported(&self.graph, format!("the attribute `{}`", printable(name)));
            }
            values.insert(name, attribute);
        }
        let body = &function.body;
        if operands.len() > body.inputs.len() {
            return self.graph.invalid(format!(
                "it takes {} operands, and is given {}",
                body.inputs.len(),
                operands.len()
            ));
        }
        let entries = operands.into_iter().map(|item| item.map_or(Entry::Absent, Entry::Made));
        let inputs = body.inputs.iter().map(name_of).zip(entries.chain(std::iter::repeat(Entry::Absent))).collect();
        let opset = self.opset(&function.opsets)?.or(caller.opset);
        self.body(&mut Scope { names: Vec::new(), opset, attributes: values }, body, inputs)
    }

    /// If the condition is no constant, the device computes both branches, and selects.
    pub(super) fn branch(&mut self, scope: &mut Scope<'m>, branches: &Branches<'m>) -> Result<Vec<Item>> {
        if let Some(number) = self.graph.number(branches.condition) {
            return self.body(scope, if number == 0.0 { branches.otherwise } else { branches.then }, Vec::new());
        }
        let then = self.body(scope, branches.then, Vec::new())?;
        let otherwise = self.body(scope, branches.otherwise, Vec::new())?;
        let graph = &mut self.graph;
        graph.set_origin(&origin(branches.node));
        let select = |pair| match pair {
            (Item::Tensor(then), Item::Tensor(otherwise)) if graph.ty(then) == graph.ty(otherwise) => {
                graph.select(branches.condition, then, otherwise).map(Item::Tensor)
            }
            _ => unsupported(graph, "a condition that is no constant, with branches of different types,"),
        };
        then.into_iter().zip(otherwise).map(select).collect()
    }

    pub(super) fn repeat(&mut self, scope: &mut Scope<'m>, repetition: Loop<'m>) -> Result<Vec<Item>> {
        let Loop { node, body, trips, condition, mut carried } = repetition;
        if body.inputs.len() != carried.len() + 2 || body.outputs.len() <= carried.len() {
            return self.graph.invalid(format!("its body does not carry {} values", carried.len()));
        }
        let origin = origin(node);
        let mut scans = vec![Vec::new(); body.outputs.len() - 1 - carried.len()];
        let mut goes_on = condition.map_or_else(|| self.graph.scalar(Element::Bool, 1.0), Ok)?;
        for trip in 0..trips {
            // Without the operand, the body's condition does not count.
            if condition.is_some() && self.bound.elements(&mut self.graph, goes_on, "cond")?.doubles().contains(&0.0) {
                break;
            }
            let first = [self.graph.scalar(Element::I64, trip as f64)?, goes_on].map(Item::Tensor);
            let inputs =
                body.inputs.iter().map(name_of).zip(first.into_iter().chain(carried).map(Entry::Made)).collect();
            let mut results = self.body(scope, body, inputs)?;
            self.graph.set_origin(&origin);
            let scanned = results.split_off(body.inputs.len() - 1);
            goes_on = self.tensor(&results.remove(0))?;
            carried = results;
            for (scan, item) in scans.iter_mut().zip(&scanned) {
                scan.push(self.tensor(item)?);
            }
        }
        for scan in scans {
            if scan.is_empty() {
                return unsupported(&self.graph, "a scan output of a loop that never runs");
            }
            carried.push(Item::Tensor(ops::stack(&mut self.graph, &scan, 0)?));
        }
        Ok(carried)
    }

    fn tensor(&self, item: &Item) -> Result<Id> {
        match item {
            Item::Tensor(id) => Ok(*id),
            Item::Sequence(_) => self.graph.invalid("its body gives a sequence in place of a tensor"),
        }
    }
}
