//! How a model's tensors get to the device and back.

use tt_ops::{Context, DataFormat, Layout, Storage, Tensor};
use tt_runtime::{Any, Code, Result, Row};

use crate::error::{error, in_node, printable};
use crate::graph::Op;
use crate::graph::types::count;
use crate::{Array, Element, Graph, Id, Type};

/// An input of a model.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Port {
    pub name: String,
    /// The model's type.
    pub ty: Type,
    /// Its shape on the device, which has as many elements.
    pub shape: Vec<usize>,
    pub storage: Storage,
}

/// `graph` is `model` after the passes.
pub(super) fn of(model: &Graph, graph: &Graph) -> Vec<Port> {
    let users = graph.users();
    let port = |((name, ty), &id): ((&str, &Type), &Id)| {
        let takes_rows = |&user: &Id| matches!(graph.op(user), Op::Take(0) | Op::Conv { .. } | Op::Pool { .. });
        let are_rows = users[id.index()].iter().all(takes_rows) || is_mostly_padding(graph.shape(id));
        let storage = storage(graph.element(id), if are_rows { Layout::RowMajor } else { Layout::Tile });
        Port { name: name.into(), ty: ty.clone(), shape: graph.shape(id).to_vec(), storage }
    };
    model.inputs().zip(graph.input_ids()).map(port).collect()
}

/// Whether a tensor is large, and its tiles would hold several times as much as its rows.
pub(crate) fn is_mostly_padding(shape: &[usize]) -> bool {
    let [.., height, _] = *shape else { return count(shape) > 1 << 20 };
    count(shape) > 1 << 16 && height <= 8
}

/// The format that holds an element of a graph that has been through the passes.
pub(super) fn format_of(element: Element) -> DataFormat {
    match element {
        Element::Bool | Element::Bf16 => DataFormat::Bf16,
        Element::F32 => DataFormat::F32,
        Element::I32 => DataFormat::I32,
        Element::U32 => DataFormat::U32,
        _ => unreachable!("the passes leave no {element}"),
    }
}

pub(super) fn storage(element: Element, layout: Layout) -> Storage {
    let tiles = Storage::new(format_of(element));
    if layout == Layout::RowMajor { tiles.row_major() } else { tiles }
}

impl Port {
    /// A tensor with no data, which takes none of the host's memory.
    pub fn allocate(&self, context: &Context) -> Result<Tensor> {
        let Storage { format, layout, placement, .. } = self.storage;
        let device = context.device();
        let tensor = match layout {
            _ if self.shape.contains(&0) => Tensor::zeros(context, &self.shape, self.storage),
            Layout::Tile => {
                device.alloc_as::<Any>(format, &self.shape, placement).map(|it| Tensor::from_tiles(context, it))
            }
            _ => device.alloc_as::<Row<Any>>(format, &self.shape, placement).map(|it| Tensor::from_rows(context, it)),
        };
        tensor.map_err(|error| in_node(&format!("the input `{}`", printable(&self.name)), error))
    }

    /// `array` has the port's type. Fails unless its integers fit the device's.
    pub fn upload(&self, context: &Context, array: &Array) -> Result<Tensor> {
        let name = printable(&self.name);
        let is_too_large = |value: &&i64| self.ty.element.bits() == 64 && i32::try_from(**value).is_err();
        if let Some(value) = array.integers().and_then(|values| values.iter().find(is_too_large)) {
            let message = format!("the input `{name}` holds {value}, and the chip's integers have 32 bits");
            return Err(error(Code::IntegerRange, message, "give values from -2^31 to 2^31 - 1"));
        }
        upload(context, array, &self.shape, self.storage)
    }
}

pub(super) fn upload(context: &Context, array: &Array, shape: &[usize], storage: Storage) -> Result<Tensor> {
    match array.integers().filter(|_| storage.format.is_integer()) {
        Some(values) => Tensor::from_slice(context, values, shape, storage),
        None if storage.format == DataFormat::Bf16 && array.element() != Element::Bf16 => {
            Tensor::from_slice(context, &array.floats_within_bf16(), shape, storage)
        }
        None => Tensor::from_slice(context, &array.floats(), shape, storage),
    }
}

/// A result, as the model's type `ty`.
pub(crate) fn download(tensor: &Tensor, ty: &Type) -> Result<Array> {
    if tensor.format().is_integer() {
        return Array::from_integers(ty.element, &ty.shape, tensor.to_vec()?);
    }
    Ok(Array::from_floats(Element::F32, &ty.shape, tensor.to_vec()?)?.cast(ty.element))
}
