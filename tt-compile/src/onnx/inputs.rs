//! The types of a model's inputs, from what it declares and what the user binds.

use std::collections::{HashMap, HashSet};

use rten_onnx::onnx::{Dimension, ValueInfoProto};
use tt_runtime::{Code, Result};

use super::proto::{Body, name_of};
use super::{tensors, unsupported};
use crate::error::{error, printable};
use crate::{Bindings, Element, Graph, Id, Type};

/// Adds the inputs to the graph. One that has an initializer is left out, unless the user binds it.
pub(super) fn declare<'a>(graph: &mut Graph, body: &'a Body, bindings: &Bindings) -> Result<Vec<(&'a str, Id)>> {
    let symbols: HashSet<_> = body.inputs.iter().filter_map(dimensions).flatten().filter_map(symbol).collect();
    let is_input = |name: &str| !symbols.contains(name) && body.inputs.iter().any(|info| name_of(info) == name);
    let bindings = &bindings.with_lengths_of(is_input);
    check_names(body, bindings)?;
    let initialized: HashSet<_> = body.initializers.iter().map(|tensor| tensor.name.as_str()).collect();
    let is_open = |info: &&ValueInfoProto| {
        let name = name_of(info);
        !initialized.contains(name) || bindings.values.contains_key(name) || bindings.shapes.contains_key(name)
    };
    let inputs: Vec<_> = body.inputs.iter().filter(is_open).collect();

    let mut sizes = Sizes(bindings.dimensions.iter().map(|(name, &size)| (name.as_str(), (size, None))).collect());
    for info in &inputs {
        if let Some((shape, dimensions)) = bound_shape(name_of(info), bindings)?.zip(dimensions(info)) {
            sizes.learn(name_of(info), dimensions, shape)?;
        }
    }

    let mut declared = Vec::new();
    for info in inputs {
        let name = name_of(info);
        graph.set_origin(&format!("input `{name}`"));
        let element = element(graph, info)?;
        if let Some(array) = bindings.values.get(name) {
            array.as_input(name, &Type::new(element, array.shape()))?;
        }
        let shape = match bound_shape(name, bindings)? {
            Some(shape) => shape.to_vec(),
            None => sizes.shape(info)?,
        };
        declared.push((name, graph.input(name, Type { element, shape })?));
    }
    Ok(declared)
}

/// The element type that an input or an output declares.
pub(super) fn element(graph: &Graph, info: &ValueInfoProto) -> Result<Element> {
    match info.r#type.as_ref().and_then(|ty| ty.tensor_type.as_ref()?.elem_type) {
        Some(data_type) => tensors::element(graph, data_type),
        None => unsupported(graph, "a type that is no tensor's"),
    }
}

fn dimensions(info: &ValueInfoProto) -> Option<&[Dimension]> {
    Some(&info.r#type.as_ref()?.tensor_type.as_ref()?.shape.as_ref()?.dim)
}

/// Some exporters write -1 for a size that is open.
fn fixed_size(dimension: &Dimension) -> Option<usize> {
    usize::try_from(dimension.dim_value?).ok()
}

fn symbol(dimension: &Dimension) -> Option<&str> {
    dimension.dim_param.as_deref().filter(|name| !["", "?"].contains(name))
}

fn describe(dimensions: &[Dimension]) -> String {
    let show = |dimension: &Dimension| match fixed_size(dimension) {
        Some(size) => size.to_string(),
        None => symbol(dimension).unwrap_or("?").to_owned(),
    };
    printable(&format!("[{}]", dimensions.iter().map(show).collect::<Vec<_>>().join(", ")))
}

fn check_names(body: &Body, bindings: &Bindings) -> Result<()> {
    let check = |what: &str, own: Vec<&str>, given: Vec<&String>| {
        let known: HashSet<_> = own.iter().copied().collect();
        let Some(unknown) = given.into_iter().find(|name| !known.contains(name.as_str())) else { return Ok(()) };
        let mut listed = HashSet::new();
        let names: Vec<_> = own.into_iter().filter(|name| listed.insert(*name)).collect();
        let help =
            if names.is_empty() { "it has none".into() } else { format!("it has {}", printable(&names.join(", "))) };
        Err(error(Code::ModelInput, format!("the model has no {what} `{}`", printable(unknown)), help))
    };
    let given = bindings.shapes.keys().chain(bindings.values.keys()).collect();
    check("input", body.inputs.iter().map(name_of).collect(), given)?;
    let symbols = body.inputs.iter().filter_map(dimensions).flatten().filter_map(symbol).collect();
    check("symbolic dimension", symbols, bindings.dimensions.keys().collect())
}

fn bound_shape<'a>(name: &str, bindings: &'a Bindings) -> Result<Option<&'a [usize]>> {
    let of_value = bindings.values.get(name).map(|array| array.shape());
    let stated = bindings.shapes.get(name).map(Vec::as_slice);
    if let Some((actual, stated)) = of_value.zip(stated).filter(|(actual, stated)| actual != stated) {
        let message = format!("the input `{}` is bound to {stated:?}, and is given {actual:?}", printable(name));
        return Err(error(Code::ModelInput, message, "give it one shape"));
    }
    Ok(of_value.or(stated))
}

/// The size of each symbolic dimension, and the input that it came from.
struct Sizes<'a>(HashMap<&'a str, (usize, Option<&'a str>)>);

impl<'a> Sizes<'a> {
    fn learn(&mut self, input: &'a str, dimensions: &'a [Dimension], shape: &[usize]) -> Result<()> {
        let name = printable(input);
        let fits = |(dimension, &size): (&Dimension, &usize)| fixed_size(dimension).is_none_or(|fixed| fixed == size);
        if dimensions.len() != shape.len() || !dimensions.iter().zip(shape).all(fits) {
            let message = format!("the input `{name}` has the shape {}, and is given {shape:?}", describe(dimensions));
            return Err(error(Code::ModelInput, message, "give an array of that shape"));
        }
        for (dimension, &size) in dimensions.iter().zip(shape) {
            let Some(symbol) = symbol(dimension) else { continue };
            let (first, source) = *self.0.entry(symbol).or_insert((size, Some(input)));
            if first != size {
                let source = source.map_or("as it is bound".into(), |other| format!("in `{}`", printable(other)));
                let message =
                    format!("the dimension `{}` is {first} {source}, and {size} in `{name}`", printable(symbol));
                return Err(error(Code::ModelInput, message, "give it one size"));
            }
        }
        Ok(())
    }

    fn shape(&self, info: &ValueInfoProto) -> Result<Vec<usize>> {
        let name = printable(name_of(info));
        let open = |what: String| {
            let help = "give the input, or bind its shape with `--shape`";
            error(Code::ModelInput, format!("the input `{name}` {what}"), help)
        };
        let dimensions = dimensions(info).ok_or_else(|| open("declares no shape".into()))?;
        let size = |dimension: &Dimension| fixed_size(dimension).or_else(|| Some(self.0.get(symbol(dimension)?)?.0));
        let shape: Option<_> = dimensions.iter().map(size).collect();
        shape.ok_or_else(|| open(format!("has the shape {}, and not all of that is bound", describe(dimensions))))
    }
}
