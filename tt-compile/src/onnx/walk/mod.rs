//! Goes through the nodes of a model, and keeps what each name stands for.

mod control;

use std::collections::HashMap;
use std::path::Path;

use rten_onnx::onnx::OperatorSetIdProto;
use tt_runtime::Result;

use super::bound::BoundInputs;
use super::call::{Call, Item};
use super::external::Folder;
use super::proto::{Attribute, Body, Function, Model, Node, Tensor, name_of};
use super::{inputs, ops, order, tensors, unsupported};
use crate::error::printable;
use crate::{Bindings, Graph, Id};

/// The newest version of ONNX's operations that we know.
const LAST_OPSET: i64 = 29;
/// The most functions, branches and loops within each other.
const MAX_NESTING: usize = 32;
/// The most nodes, names and numbers in attributes, once functions and loops are spelled out.
const MAX_STEPS: usize = 1 << 22;

#[derive(Clone)]
enum Entry<'m> {
    Made(Item),
    /// It is loaded when it is first used.
    Initializer(&'m Tensor),
    /// An operand that the call of a function leaves out.
    Absent,
}

/// What the nodes of the model's graph, or of one call of a function, can see.
struct Scope<'m> {
    /// The names of each graph, from the outermost in.
    names: Vec<HashMap<&'m str, Entry<'m>>>,
    opset: Option<i64>,
    /// The attributes of the call.
    attributes: HashMap<&'m str, &'m Attribute>,
}

struct Walk<'m> {
    graph: Graph,
    bound: BoundInputs<'m>,
    folder: Folder<'m>,
    functions: HashMap<[&'m str; 3], &'m Function>,
    /// A tensor in a function or a loop is loaded once.
    loaded: HashMap<*const Tensor, Id>,
    nesting: usize,
    steps: usize,
}

pub(super) fn run(path: &Path, model: &Model, body: &Body, bindings: &Bindings) -> Result<Graph> {
    let functions = model.functions.iter().map(|own| ([&*own.domain, &*own.name, &*own.overload], own)).collect();
    let mut walk = Walk {
        graph: Graph::new(),
        bound: BoundInputs::new(bindings),
        folder: Folder::of(path),
        functions,
        loaded: HashMap::new(),
        nesting: 0,
        steps: 0,
    };
    let inputs = inputs::declare(&mut walk.graph, body, bindings)?;
    let inputs = inputs.into_iter().map(|(name, id)| (name, Entry::Made(Item::Tensor(id)))).collect();
    walk.graph.set_origin("");
    let mut scope = Scope { names: Vec::new(), opset: walk.opset(&model.opsets)?, attributes: HashMap::new() };
    let results = walk.body(&mut scope, body, inputs)?;

    for (info, result) in body.outputs.iter().zip(results) {
        let graph = &mut walk.graph;
        graph.set_origin(&format!("output `{}`", name_of(info)));
        let Item::Tensor(id) = result else { return unsupported(graph, "a sequence as an output") };
        let is_typed = info.r#type.as_ref().is_some_and(|ty| ty.tensor_type.is_some() || ty.sequence.is_some());
        if is_typed && inputs::element(graph, info)? != graph.element(id) {
            return graph.invalid(format!("it is {}, and declared as {}", graph.ty(id), inputs::element(graph, info)?));
        }
        graph.output(name_of(info), id);
    }
    walk.graph.set_origin("");
    if body.outputs.is_empty() {
        return walk.graph.invalid("the model has no outputs");
    }
    let mut graph = walk.bound.apply(walk.graph)?;
    graph.weight_files = walk.folder.into_files();
    Ok(graph)
}

fn is_standard(domain: &str) -> bool {
    matches!(domain, "" | "ai.onnx")
}

impl<'m> Walk<'m> {
    fn opset(&self, opsets: &[OperatorSetIdProto]) -> Result<Option<i64>> {
        let standard = opsets.iter().find(|opset| opset.domain.as_deref().is_none_or(is_standard));
        match standard.and_then(|opset| opset.version) {
            Some(version) if !(1..=LAST_OPSET).contains(&version) => {
                unsupported(&self.graph, format!("opset {version}"))
            }
            version => Ok(version),
        }
    }

    fn spend(&mut self, steps: usize) -> Result<()> {
        self.steps += steps;
        if self.steps > MAX_STEPS {
            return self
                .graph
                .past_limit(format!("spelled out, the model has more than {MAX_STEPS} nodes and operands"));
        }
        Ok(())
    }

    /// The results of a graph with these inputs.
    fn body(&mut self, scope: &mut Scope<'m>, body: &'m Body, inputs: Vec<(&'m str, Entry<'m>)>) -> Result<Vec<Item>> {
        if self.nesting > MAX_NESTING {
            return self.graph.past_limit(format!("functions, branches and loops nest more than {MAX_NESTING} deep"));
        }
        if body.has_sparse_initializers {
            return unsupported(&self.graph, "a sparse initializer");
        }
        self.spend(1 + inputs.len() + body.initializers.len() + body.outputs.len())?;
        let initializers = body.initializers.iter().map(|tensor| (tensor.name.as_str(), Entry::Initializer(tensor)));
        scope.names.push(initializers.chain(inputs).collect());
        self.nesting += 1;
        for node in &body.nodes {
            self.node(scope, node)?;
        }
        self.nesting -= 1;
        let mut results = Vec::new();
        for name in body.outputs.iter().map(name_of) {
            self.graph.set_origin(&format!("output `{name}`"));
            match self.find(scope, name)? {
                Some(item) => results.push(item),
                None => return self.graph.invalid("nothing defines it"),
            }
        }
        scope.names.pop();
        Ok(results)
    }

    /// What a name stands for. It is `None` for an operand that is left out.
    fn find(&mut self, scope: &Scope<'m>, name: &str) -> Result<Option<Item>> {
        match scope.names.iter().rev().find_map(|names| names.get(name)) {
            _ if name.is_empty() => Ok(None),
            Some(Entry::Made(item)) => {
                self.spend(if let Item::Sequence(parts) = item { parts.len() } else { 0 })?;
                Ok(Some(item.clone()))
            }
            Some(Entry::Initializer(tensor)) => Ok(Some(Item::Tensor(self.load(tensor)?))),
            Some(Entry::Absent) => Ok(None),
            None => self.graph.invalid(format!("nothing defines `{}`", printable(name))),
        }
    }

    fn load(&mut self, tensor: &'m Tensor) -> Result<Id> {
        let key = std::ptr::from_ref(tensor);
        if let Some(&id) = self.loaded.get(&key) {
            return Ok(id);
        }
        let array = tensors::load(&self.graph, tensor, &mut self.folder)?;
        let id = self.graph.constant(array)?;
        self.loaded.insert(key, id);
        Ok(id)
    }

    fn node(&mut self, scope: &mut Scope<'m>, node: &'m Node) -> Result<()> {
        let origin = order::origin(node);
        self.graph.set_origin(&origin);
        let attributes = self.attributes(scope, node)?;
        let operands = node.inputs.iter().map(|name| self.find(scope, name)).collect::<Result<Vec<_>>>()?;
        let results = match self.functions.get(&[&*node.domain, &*node.operation, &*node.overload]) {
            Some(&function) => self.function(scope, function, operands, attributes)?,
            None => self.operation(scope, node, operands, attributes)?,
        };

        self.graph.set_origin(&origin);
        let names = scope.names.last_mut().expect("a node lies in a graph");
        for (index, name) in node.outputs.iter().enumerate().filter(|(_, name)| !name.is_empty()) {
            let Some(result) = results.get(index) else { return unsupported(&self.graph, format!("result {index}")) };
            names.insert(name, Entry::Made(result.clone()));
        }
        Ok(())
    }

    /// A node's attributes. In a function, one that refers to an attribute which the call lacks is left out.
    fn attributes(&mut self, scope: &Scope<'m>, node: &'m Node) -> Result<Vec<(&'m str, &'m Attribute)>> {
        self.spend(1 + node.inputs.len() + node.outputs.len() + node.attributes.len())?;
        let mut attributes = Vec::new();
        for own in &node.attributes {
            let given = own.reference.as_ref().map_or(Some(own), |name| scope.attributes.get(name.as_str()).copied());
            if let Some(given) = given {
                self.spend(given.ints.len() + given.floats.len() + given.strings.len() + given.string.len())?;
                attributes.push((own.name.as_str(), given));
            }
        }
        Ok(attributes)
    }

    fn operation(
        &mut self,
        scope: &mut Scope<'m>,
        node: &'m Node,
        operands: Vec<Option<Item>>,
        attributes: Vec<(&'m str, &'m Attribute)>,
    ) -> Result<Vec<Item>> {
        if !is_standard(&node.domain) {
            let name = printable(&format!("{}.{}", node.domain, node.operation));
            return unsupported(&self.graph, format!("the operation `{name}`"));
        }
        let Some(opset) = scope.opset else { return self.graph.invalid("the model names no opset") };
        let mut call = Call::new(&mut self.graph, &mut self.bound, node, opset, operands, attributes);
        // These need the walk itself, which the call borrows.
        match node.operation.as_str() {
            "If" => {
                let branches = control::Branches::of(call)?;
                self.branch(scope, &branches)
            }
            "Loop" => {
                let repetition = control::Loop::of(call)?;
                self.repeat(scope, repetition)
            }
            "Constant" | "ConstantOfShape" if call.tensor("value")?.is_some() => {
                let tensor = call.tensor("value")?.expect("it has a value");
                let shape = (node.operation != "Constant").then(|| call.known_sizes(0, "shape")).transpose()?;
                call.finish()?;
                let mut value = self.load(tensor)?;
                if let Some(shape) = shape {
                    let number = self.graph.reshape(value, &[])?;
                    value = self.graph.broadcast(number, &shape)?;
                }
                Ok(vec![Item::Tensor(value)])
            }
            _ => {
                let results = ops::apply(&mut call)?;
                call.finish()?;
                Ok(results)
            }
        }
    }
}
