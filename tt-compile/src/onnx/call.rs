//! One node, as an operation sees it. It keeps track of the operands and attributes that have been looked at.

use std::cell::Cell;
use std::fmt::Display;
use std::rc::Rc;

use rten_onnx::onnx::{AttributeType, DataType};
use tt_runtime::Result;

use super::bound::BoundInputs;
use super::proto::{Attribute, Body, Node, Tensor};
use super::{tensors, unsupported};
use crate::error::printable;
use crate::graph::MAX_RANK;
use crate::{Array, Element, Graph, Id};

/// What a name of the model stands for.
#[derive(Clone)]
pub(super) enum Item {
    Tensor(Id),
    Sequence(Rc<[Id]>),
}

pub(super) struct Call<'a, 'm> {
    pub graph: &'a mut Graph,
    pub node: &'m Node,
    /// The version of ONNX's own operations.
    pub opset: i64,
    bound: &'a mut BoundInputs<'m>,
    operands: Vec<(Option<Item>, Cell<bool>)>,
    attributes: Vec<(&'m str, &'m Attribute, Cell<bool>)>,
}

impl<'a, 'm> Call<'a, 'm> {
    pub fn new(
        graph: &'a mut Graph,
        bound: &'a mut BoundInputs<'m>,
        node: &'m Node,
        opset: i64,
        operands: Vec<Option<Item>>,
        attributes: Vec<(&'m str, &'m Attribute)>,
    ) -> Self {
        let operands = operands.into_iter().map(|item| (item, Cell::new(false))).collect();
        let attributes = attributes.into_iter().map(|(name, value)| (name, value, Cell::new(false))).collect();
        Self { graph, node, opset, bound, operands, attributes }
    }

    /// Refuses what the operation has not looked at.
    pub fn finish(self) -> Result<()> {
        if let Some((name, ..)) = self.attributes.iter().find(|(.., is_read)| !is_read.get()) {
            return self.unsupported(format!("the attribute `{}`", printable(name)));
        }
        match self.operands.iter().position(|(item, is_read)| item.is_some() && !is_read.get()) {
            Some(index) => self.unsupported(format!("operand {index}")),
            None => Ok(()),
        }
    }

    pub fn unsupported<T>(&self, what: impl Display) -> Result<T> {
        unsupported(self.graph, what)
    }

    pub fn invalid<T>(&self, message: impl Into<String>) -> Result<T> {
        self.graph.invalid(message)
    }

    /// Whether the model takes this result of the node.
    pub fn wants(&self, result: usize) -> bool {
        self.node.outputs.get(result).is_some_and(|name| !name.is_empty())
    }

    pub fn shape(&self, value: Id) -> Vec<usize> {
        self.graph.shape(value).to_vec()
    }

    pub fn rank(&self, value: Id) -> usize {
        self.graph.shape(value).len()
    }

    /// The shape of a value that must have `N` axes.
    pub fn sides<const N: usize>(&self, value: Id) -> Result<[usize; N]> {
        let sides = self.graph.shape(value).try_into();
        sides.or_else(|_| self.invalid(format!("an operand is {}, and must have {N} axes", self.graph.ty(value))))
    }

    /// The shape of a value that must have `least` axes or more.
    pub fn shape_of_at_least(&self, value: Id, least: usize) -> Result<Vec<usize>> {
        if self.rank(value) < least {
            return self.invalid(format!("an operand is {}, and must have {least} axes or more", self.graph.ty(value)));
        }
        Ok(self.shape(value))
    }

    pub fn operand_count(&self) -> usize {
        self.operands.len()
    }

    pub fn item(&self, index: usize) -> Option<Item> {
        let (item, is_read) = self.operands.get(index)?;
        is_read.set(true);
        item.clone()
    }

    pub fn optional(&self, index: usize) -> Result<Option<Id>> {
        match self.item(index) {
            Some(Item::Tensor(id)) => Ok(Some(id)),
            Some(Item::Sequence(_)) => self.invalid(format!("operand {index} is a sequence, and must be a tensor")),
            None => Ok(None),
        }
    }

    pub fn input(&self, index: usize) -> Result<Id> {
        self.optional(index)?.map_or_else(|| self.invalid(format!("operand {index} is missing")), Ok)
    }

    pub fn float_input(&self, index: usize) -> Result<Id> {
        let id = self.input(index)?;
        if !self.graph.element(id).is_float() {
            return self.unsupported(format!("an operand of {}", self.graph.element(id)));
        }
        Ok(id)
    }

    /// All operands, of which there is at least one.
    pub fn inputs(&self) -> Result<Vec<Id>> {
        (0..self.operands.len().max(1)).map(|index| self.input(index)).collect()
    }

    /// The elements of an operand, which is called `what`. An input of the model that it comes from becomes a constant.
    pub fn known(&mut self, index: usize, what: &str) -> Result<Option<Array>> {
        self.optional(index)?.map(|id| self.bound.elements(self.graph, id, what)).transpose()
    }

    pub fn known_integers(&mut self, index: usize, what: &str) -> Result<Option<Vec<i64>>> {
        let Some(array) = self.known(index, what)? else { return Ok(None) };
        match array.integers() {
            Some(values) => Ok(Some(values.to_vec())),
            None => self.invalid(format!("`{what}` is {}, and must hold integers", array.ty())),
        }
    }

    /// An operand that must be there, and have one element.
    pub fn known_scalar(&mut self, index: usize, what: &str) -> Result<Array> {
        let array = self.known(index, what)?;
        let array = self.required(array, what)?;
        if array.ty().count() != 1 {
            return self.invalid(format!("`{what}` is {}, and must be one number", array.ty()));
        }
        Ok(array.reshaped(&[]))
    }

    pub fn known_integer(&mut self, index: usize, what: &str) -> Result<i64> {
        Ok(self.known_scalar(index, what)?.cast(Element::I64).integers().expect("it was cast to integers")[0])
    }

    /// An operand that must be there, and hold sizes.
    pub fn known_sizes(&mut self, index: usize, what: &str) -> Result<Vec<usize>> {
        let values = self.known_integers(index, what)?;
        self.sizes(&self.required(values, what)?, what)
    }

    /// A list that was the attribute `name` before opset `since`, and is operand `index` from then on.
    pub fn list(&mut self, name: &str, index: usize, since: i64) -> Result<Option<Vec<i64>>> {
        if self.opset >= since { self.known_integers(index, name) } else { Ok(self.ints(name)?.map(<[i64]>::to_vec)) }
    }

    pub fn required<T>(&self, value: Option<T>, what: &str) -> Result<T> {
        value.map_or_else(|| self.invalid(format!("`{what}` is missing")), Ok)
    }

    pub fn size(&self, value: i64, what: &str) -> Result<usize> {
        usize::try_from(value).or_else(|_| self.invalid(format!("`{what}` holds {value}, which is negative")))
    }

    pub fn sizes(&self, values: &[i64], what: &str) -> Result<Vec<usize>> {
        values.iter().map(|&value| self.size(value, what)).collect()
    }

    /// An axis of `rank`, which may count from the end.
    pub fn axis(&self, axis: i64, rank: usize) -> Result<usize> {
        let len = rank as i64;
        if !(-len..len).contains(&axis) {
            return self.invalid(format!("there is no axis {axis} among {rank}"));
        }
        Ok(axis.rem_euclid(len) as usize)
    }

    pub fn check_rank(&self, rank: usize) -> Result<()> {
        if rank > MAX_RANK {
            return self.graph.past_limit(format!("a tensor has {rank} dimensions, and the limit is {MAX_RANK}"));
        }
        Ok(())
    }

    /// Axes of `rank`, none of them twice.
    pub fn axes(&self, axes: &[i64], rank: usize) -> Result<Vec<usize>> {
        self.check_rank(rank)?;
        let mut found = Vec::new();
        for &axis in axes {
            let axis = self.axis(axis, rank)?;
            if found.contains(&axis) {
                return self.invalid(format!("axis {axis} is named twice"));
            }
            found.push(axis);
        }
        Ok(found)
    }

    /// [`axes`](Self::axes), or all of them if none are given.
    pub fn axes_or_all(&self, axes: Option<&[i64]>, rank: usize) -> Result<Vec<usize>> {
        axes.map_or_else(|| Ok((0..rank).collect()), |axes| self.axes(axes, rank))
    }

    /// The axis of `value` that the attribute `axis` names.
    pub fn axis_of(&self, value: Id, default: i64) -> Result<usize> {
        self.axis(self.int("axis")?.unwrap_or(default), self.rank(value))
    }

    fn attribute(&self, name: &str, kind: AttributeType, noun: &str) -> Result<Option<&'m Attribute>> {
        let Some((_, attribute, is_read)) = self.attributes.iter().find(|(own, ..)| *own == name) else {
            return Ok(None);
        };
        is_read.set(true);
        if attribute.kind != Some(kind) {
            return self.invalid(format!("the attribute `{name}` must be {noun}"));
        }
        Ok(Some(attribute))
    }

    pub fn int(&self, name: &str) -> Result<Option<i64>> {
        Ok(self.attribute(name, AttributeType::INT, "an integer")?.map(|attribute| attribute.int))
    }

    pub fn ints(&self, name: &str) -> Result<Option<&'m [i64]>> {
        Ok(self.attribute(name, AttributeType::INTS, "a list of integers")?.map(|attribute| &attribute.ints[..]))
    }

    pub fn float(&self, name: &str) -> Result<Option<f64>> {
        Ok(self.attribute(name, AttributeType::FLOAT, "a float")?.map(|attribute| attribute.float.into()))
    }

    pub fn floats(&self, name: &str) -> Result<Option<&'m [f32]>> {
        Ok(self.attribute(name, AttributeType::FLOATS, "a list of floats")?.map(|attribute| &attribute.floats[..]))
    }

    pub fn string(&self, name: &str) -> Result<Option<&'m str>> {
        Ok(self.attribute(name, AttributeType::STRING, "a string")?.map(|attribute| attribute.string.as_str()))
    }

    pub fn strings(&self, name: &str) -> Result<Option<&'m [String]>> {
        Ok(self.attribute(name, AttributeType::STRINGS, "a list of strings")?.map(|attribute| &attribute.strings[..]))
    }

    pub fn tensor(&self, name: &str) -> Result<Option<&'m Tensor>> {
        let attribute = self.attribute(name, AttributeType::TENSOR, "a tensor")?;
        attribute.map(|attribute| self.required(attribute.tensor.as_deref(), name)).transpose()
    }

    pub fn body(&self, name: &str) -> Result<&'m Body> {
        let attribute = self.attribute(name, AttributeType::GRAPH, "a graph")?;
        self.required(attribute.and_then(|attribute| attribute.body.as_deref()), name)
    }

    /// An attribute that must be there, and be 1 or more.
    pub fn positive(&self, name: &str) -> Result<usize> {
        match self.required(self.int(name)?, name)? {
            value @ 1.. => Ok(value as usize),
            value => self.invalid(format!("`{name}` is {value}, and must be positive")),
        }
    }

    pub fn flag(&self, name: &str, default: bool) -> Result<bool> {
        match self.int(name)? {
            None => Ok(default),
            Some(value @ (0 | 1)) => Ok(value == 1),
            Some(value) => self.unsupported(format!("`{name}` = {value}")),
        }
    }

    /// What the attribute's text stands for among `choices`. The first is the default.
    pub fn choice<T: Copy>(&self, name: &str, choices: &[(&str, T)]) -> Result<T> {
        let text = self.string(name)?.unwrap_or(choices[0].0);
        match choices.iter().find(|(own, _)| *own == text) {
            Some((_, chosen)) => Ok(*chosen),
            None => self.unsupported(format!("`{name}` = `{}`", printable(text))),
        }
    }

    /// An attribute that names an element type.
    pub fn element(&self, name: &str) -> Result<Option<Element>> {
        let convert = |number: i64| match i32::try_from(number) {
            Ok(number) => tensors::element(self.graph, DataType(number)),
            Err(_) => self.unsupported(format!("`{name}` = {number}")),
        };
        self.int(name)?.map(convert).transpose()
    }
}
