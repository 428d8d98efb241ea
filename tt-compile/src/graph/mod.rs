//! The graph: static shapes, few operations, and each value defined once.
//!
//! Its methods check their operands and keep the graph in a simple form, on which the passes rely:
//!
//! - A node comes after its operands, and no two nodes are the same.
//! - A node of constants is a constant, unless that would take much time or memory.
//! - A constant whose elements are all the same is the broadcast of one number.
//! - No operand of an element-wise node is a broadcast. The node broadcasts, and its result may be broadcast further.
//! - A reshape of a reshape is one node, and so for permutes, broadcasts and slices. One that does nothing is none.
//! - Only a constant or an input is empty.

mod array;
mod elementwise;
mod evaluate;
mod indexing;
mod movement;
mod op;
mod print;
mod rebuild;
mod splice;
mod sums;
mod tables;
pub(crate) mod types;
mod windows;

use std::collections::HashMap;
use std::sync::Arc;

use tt_runtime::{Code, Result};

pub use self::array::Array;
pub use self::op::{Binary, Border, Reduction, Stretch, Unary, Window};
pub(crate) use self::op::{Float, Op};
pub use self::types::{Element, Type};
use crate::error::{error, in_node, printable};

/// The most nodes of a graph.
pub(crate) const MAX_NODES: usize = 1 << 20;
/// The most dimensions of a tensor.
pub(crate) const MAX_RANK: usize = 16;
/// The most elements of a tensor. No chip's memory holds as many.
pub(crate) const MAX_ELEMENTS: usize = 1 << 36;
/// The most elements that the host makes from nothing, as for a range or a mask.
pub(crate) const MAX_MADE: usize = 1 << 24;
/// All folded constants together have at most this many elements, beside a multiple of those that the model brings.
const FOLDING_ALLOWANCE: usize = 1 << 26;
const FOLDS_OF_EACH_CONSTANT: usize = 4;

/// A value of a [`Graph`]. It means nothing to another graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Id(u32);

impl Id {
    pub(crate) fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Node {
    pub op: Op,
    pub operands: Vec<Id>,
    pub ty: Type,
    /// The model's node that it came from.
    pub origin: Arc<str>,
}

/// A model as the compiler takes it. The importers make one, and so can you.
///
/// An axis counts from 0. Each method fails, and adds nothing that is used, if its operands do not suit it.
///
/// ```
/// use tt_compile::{Array, Binary, Element, Graph, Type, Unary};
///
/// let mut graph = Graph::new();
/// let x = graph.input("x", Type::new(Element::F32, [2]))?;
/// let half = graph.scalar(Element::F32, 0.5)?;
/// let scaled = graph.binary(Binary::Mul, x, half)?;
/// let y = graph.unary(Unary::Relu, scaled)?;
/// graph.output("y", y);
///
/// let results = graph.evaluate(&[Array::from_floats(Element::F32, [2], vec![-1.0, 3.0])?])?;
/// assert_eq!(*results[0].doubles(), [0.0, 1.5]);
/// # Ok::<(), tt_compile::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Graph {
    nodes: Vec<Node>,
    ids: HashMap<(Op, Vec<Id>, Type), Id>,
    inputs: Vec<Id>,
    outputs: Vec<(String, Id)>,
    /// The model's inputs that decided a shape, and so became constants.
    pub(crate) fixed_inputs: Vec<(String, Array)>,
    pub(crate) weight_files: Vec<std::path::PathBuf>,
    origin: Arc<str>,
    /// How many more elements folding may make.
    allowance: usize,
}

impl Default for Graph {
    fn default() -> Self {
        Self::new()
    }
}

impl Graph {
    /// An empty graph.
    pub fn new() -> Self {
        Self {
            nodes: Vec::new(),
            ids: HashMap::new(),
            inputs: Vec::new(),
            outputs: Vec::new(),
            fixed_inputs: Vec::new(),
            weight_files: Vec::new(),
            origin: "".into(),
            allowance: FOLDING_ALLOWANCE,
        }
    }

    /// Says what errors and reports call the nodes that are added from now on, such as ``"node `fc1` (Gemm)"``.
    pub fn set_origin(&mut self, origin: &str) {
        self.origin = printable(origin).into();
    }

    /// Adds the next input.
    pub fn input(&mut self, name: &str, ty: Type) -> Result<Id> {
        if self.ids.contains_key(&Self::input_key(name)) {
            return self.invalid(format!("two inputs are called `{}`", printable(name)));
        }
        let id = self.push(Op::Input(name.into()), &[], ty)?;
        self.ids.insert(Self::input_key(name), id);
        self.inputs.push(id);
        Ok(id)
    }

    /// A key that finds an input by its name alone.
    fn input_key(name: &str) -> (Op, Vec<Id>, Type) {
        (Op::Input(name.into()), vec![Id(u32::MAX)], Type::new(Element::Bool, []))
    }

    /// Makes a value the next result.
    pub fn output(&mut self, name: &str, value: Id) {
        self.outputs.push((name.into(), value));
    }

    /// A constant.
    pub fn constant(&mut self, array: Array) -> Result<Id> {
        self.allowance += FOLDS_OF_EACH_CONSTANT * array.ty().count();
        self.add_constant(array)
    }

    fn add_constant(&mut self, array: Array) -> Result<Id> {
        let ty = array.ty().clone();
        if ty.shape.is_empty() || ty.count() == 0 || !array.is_uniform() {
            return self.push(Op::Constant(array), &[], ty);
        }
        let number = self.add_constant(array.pick(&[], 0..1))?;
        self.push(Op::Broadcast, &[number], ty)
    }

    /// A constant number, as [`Array::scalar`] makes it.
    pub fn scalar(&mut self, element: Element, value: f64) -> Result<Id> {
        self.add_constant(Array::scalar(element, value))
    }

    /// A constant with one number in every element. It takes no memory.
    pub fn full(&mut self, ty: &Type, value: f64) -> Result<Id> {
        let number = self.scalar(ty.element, value)?;
        self.broadcast(number, &ty.shape)
    }

    /// The constant `0, 1, .. len - 1`.
    pub fn range(&mut self, element: Element, len: usize) -> Result<Id> {
        if len > MAX_MADE.min(self.allowance) {
            return self.past_limit(format!("a range has {len} elements, and the limit is {MAX_MADE}"));
        }
        self.allowance -= len;
        self.add_constant(Array::of_integers(Type::new(Element::I64, [len]), 0..len as i64).cast(element))
    }

    /// The type of a value.
    pub fn ty(&self, value: Id) -> &Type {
        &self.node(value).ty
    }

    /// The shape of a value.
    pub fn shape(&self, value: Id) -> &[usize] {
        &self.ty(value).shape
    }

    /// The element type of a value.
    pub fn element(&self, value: Id) -> Element {
        self.ty(value).element
    }

    /// The elements of a value, if it is a constant.
    pub fn known(&self, value: Id) -> Option<Array> {
        let node = self.node(value);
        match &node.op {
            Op::Constant(array) => Some(array.clone()),
            Op::Broadcast if node.ty.count() <= MAX_MADE => {
                Some(evaluate::broadcast(&self.known(node.operands[0])?, &node.ty.shape))
            }
            _ => None,
        }
    }

    /// The names and types of the inputs, in order.
    pub fn inputs(&self) -> impl Iterator<Item = (&str, &Type)> {
        self.inputs.iter().map(|&id| match &self.node(id).op {
            Op::Input(name) => (&**name, self.ty(id)),
            _ => unreachable!("only `input` adds to the list"),
        })
    }

    /// The names and types of the results, in order.
    pub fn outputs(&self) -> impl Iterator<Item = (&str, &Type)> {
        self.outputs.iter().map(|(name, id)| (name.as_str(), self.ty(*id)))
    }

    pub(crate) fn input_ids(&self) -> &[Id] {
        &self.inputs
    }

    pub(crate) fn output_ids(&self) -> impl Iterator<Item = Id> {
        self.outputs.iter().map(|(_, id)| *id)
    }

    pub(crate) fn node(&self, value: Id) -> &Node {
        &self.nodes[value.index()]
    }

    pub(crate) fn op(&self, value: Id) -> &Op {
        &self.node(value).op
    }

    /// Every value, each after its operands.
    pub(crate) fn ids(&self) -> impl DoubleEndedIterator<Item = Id> + ExactSizeIterator + use<> {
        (0..self.nodes.len() as u32).map(Id)
    }

    /// The value under a broadcast.
    pub(crate) fn unbroadcast(&self, value: Id) -> Id {
        if *self.op(value) == Op::Broadcast { self.node(value).operands[0] } else { value }
    }

    /// Whether it is a constant or the broadcast of one.
    pub(crate) fn is_constant(&self, value: Id) -> bool {
        matches!(self.op(self.unbroadcast(value)), Op::Constant(_))
    }

    /// The number in every element, if it is such a constant.
    pub(crate) fn number(&self, value: Id) -> Option<f64> {
        match self.op(self.unbroadcast(value)) {
            Op::Constant(array) if array.shape().is_empty() => Some(array.double(0)),
            _ => None,
        }
    }

    /// Adds a node whose operands have been checked, or the constant that it folds to.
    fn add(&mut self, op: Op, operands: &[Id], ty: Type) -> Result<Id> {
        self.check_size(&ty)?;
        if ty.count() == 0 {
            return self.add_constant(Array::empty(ty));
        }
        match self.fold(&op, operands, &ty)? {
            Some(array) => self.add_constant(array),
            None => self.push(op, operands, ty),
        }
    }

    fn fold(&mut self, op: &Op, operands: &[Id], ty: &Type) -> Result<Option<Array>> {
        const SMALL: usize = 1 << 21;
        if *op == Op::Broadcast || !operands.iter().all(|&operand| self.is_constant(operand)) {
            return Ok(None);
        }
        let given: usize = operands.iter().map(|&operand| self.ty(self.unbroadcast(operand)).count()).sum();
        let types: Vec<_> = operands.iter().map(|&operand| self.ty(operand)).collect();
        let work = evaluate::work(op, &types, ty);
        let is_shared = *op == Op::Reshape && self.unbroadcast(operands[0]) == operands[0];
        let made = if is_shared { 0 } else { work };
        if made > SMALL.max(2 * given) || made > self.allowance {
            return Ok(None);
        }
        let Some(arrays) = operands.iter().map(|&operand| self.known(operand)).collect::<Option<Vec<_>>>() else {
            return Ok(None);
        };
        self.allowance -= made;
        evaluate::apply(op, &arrays, ty).map(Some).map_err(|error| in_node(&self.origin, error))
    }

    fn push(&mut self, op: Op, operands: &[Id], ty: Type) -> Result<Id> {
        self.check_size(&ty)?;
        let key = (op, operands.to_vec(), ty);
        if let Some(&id) = self.ids.get(&key) {
            return Ok(id);
        }
        if self.nodes.len() == MAX_NODES {
            return self.past_limit(format!("the graph has more than {MAX_NODES} nodes"));
        }
        let id = Id(self.nodes.len() as u32);
        let (op, operands, ty) = key.clone();
        self.nodes.push(Node { op, operands, ty, origin: self.origin.clone() });
        self.ids.insert(key, id);
        Ok(id)
    }

    fn check_size(&self, ty: &Type) -> Result<()> {
        if ty.shape.len() > MAX_RANK {
            return self.past_limit(format!("a tensor has {} dimensions, and the limit is {MAX_RANK}", ty.shape.len()));
        }
        if ty.shape.iter().fold(1usize, |count, &side| count.saturating_mul(side.max(1))) > MAX_ELEMENTS {
            return self.past_limit(format!("{ty} has more than 2^36 elements, which no chip holds"));
        }
        Ok(())
    }

    fn check_axis(&self, value: Id, axis: usize) -> Result<usize> {
        match self.shape(value).get(axis) {
            Some(&len) => Ok(len),
            None => self.invalid(format!("{} has no axis {axis}", self.ty(value))),
        }
    }

    fn check_same_element(&self, what: &str, values: &[Id]) -> Result<Element> {
        let element = self.element(values[0]);
        match values.iter().find(|&&value| self.element(value) != element) {
            Some(&other) => {
                self.invalid(format!("{what} takes one type, and is given {element} and {}", self.element(other)))
            }
            None => Ok(element),
        }
    }

    fn check_floats(&self, what: &str, value: Id) -> Result<()> {
        if self.element(value).is_float() {
            return Ok(());
        }
        self.invalid(format!("{what} takes floats, and is given {}", self.ty(value)))
    }

    /// Fails because the model contradicts itself.
    pub(crate) fn invalid<T>(&self, message: impl Into<String>) -> Result<T> {
        self.fail(Code::BadModel, message, "check the shapes of the inputs, or export the model again")
    }

    pub(crate) fn past_limit<T>(&self, message: impl Into<String>) -> Result<T> {
        self.fail(Code::ModelLimit, message, "check the model's shapes, or compile it in parts")
    }

    /// Fails with an error that names the present origin.
    pub(crate) fn fail<T>(&self, code: Code, message: impl Into<String>, help: impl Into<String>) -> Result<T> {
        Err(in_node(&self.origin, error(code, message, help)))
    }
}
