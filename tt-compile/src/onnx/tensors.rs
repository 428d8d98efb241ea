//! ONNX's types and tensors as the graph's.

use half::{bf16, f16};
use rten_onnx::onnx::DataType;
use tt_runtime::{Code, Result};

use super::external::Folder;
use super::proto::Tensor;
use super::unsupported;
use crate::error::printable;
use crate::graph::MAX_RANK;
use crate::{Array, Element, Graph, Type};

pub(super) fn element(graph: &Graph, data_type: DataType) -> Result<Element> {
    Ok(match data_type {
        DataType::BOOL => Element::Bool,
        DataType::INT8 => Element::I8,
        DataType::UINT8 => Element::U8,
        DataType::INT16 => Element::I16,
        DataType::UINT16 => Element::U16,
        DataType::INT32 => Element::I32,
        DataType::UINT32 => Element::U32,
        DataType::INT64 => Element::I64,
        DataType::UINT64 => Element::U64,
        DataType::BFLOAT16 => Element::Bf16,
        DataType::FLOAT16 => Element::F16,
        DataType::FLOAT => Element::F32,
        DataType::DOUBLE => Element::F64,
        _ => return unsupported(graph, format!("the element type {data_type}")),
    })
}

pub(super) fn load(graph: &Graph, tensor: &Tensor, folder: &mut Folder<'_>) -> Result<Array> {
    let name = printable(&tensor.name);
    let refuse = |cause: String| {
        let help = "check that the model is whole, and that its weights lie in its folder";
        graph.fail(Code::BadModel, format!("the tensor `{name}` is unusable: {cause}"), help)
    };
    let Some(data_type) = tensor.data_type else { return refuse("it has no type".into()) };
    let element = element(graph, data_type)?;
    if tensor.dims.len() > MAX_RANK {
        return graph.past_limit(format!("`{name}` has {} dimensions, and the limit is {MAX_RANK}", tensor.dims.len()));
    }
    let Ok(shape) = tensor.dims.iter().map(|&len| usize::try_from(len)).collect() else {
        return refuse(format!("its shape is {:?}", tensor.dims));
    };
    let ty = Type { element, shape };
    let len = ty.count().saturating_mul(element.bits().div_ceil(8) as usize);

    let external;
    let bytes = if tensor.is_external {
        external = match folder.read(tensor, len as u64) {
            Ok(bytes) => bytes,
            Err(cause) => return refuse(cause),
        };
        Some(&external)
    } else {
        tensor.raw.as_ref()
    };
    let array = match bytes {
        Some(bytes) if bytes.len() != len => {
            return refuse(format!("{ty} takes {len} bytes, and it has {}", bytes.len()));
        }
        Some(bytes) => from_bytes(&ty, bytes),
        None if element == Element::F32 => Array::from_floats(element, &ty.shape, tensor.floats.clone()),
        None if element == Element::F64 => Array::from_doubles(element, &ty.shape, tensor.doubles.clone()),
        None => from_integers(&ty, tensor.ints.clone()),
    };
    array.or_else(|cause| refuse(cause.diagnostics()[0].message.clone()))
}

fn from_bytes(ty: &Type, bytes: &[u8]) -> Result<Array> {
    fn each<const N: usize, T>(bytes: &[u8], convert: impl Fn([u8; N]) -> T) -> Vec<T> {
        bytes.as_chunks().0.iter().map(|chunk| convert(*chunk)).collect()
    }
    let element = ty.element;
    let integers = match element.bits() {
        _ if element == Element::F32 => return Array::from_floats(element, &ty.shape, singles(bytes)),
        _ if element == Element::F64 => {
            return Array::from_doubles(element, &ty.shape, each(bytes, f64::from_le_bytes));
        }
        _ if element.is_float() => {
            return Array::from_floats(element, &ty.shape, each(bytes, |two| widen(element, u16::from_le_bytes(two))));
        }
        64 => each(bytes, i64::from_le_bytes),
        32 => each(bytes, |four| element.wrap(i32::from_le_bytes(four).into())),
        16 => each(bytes, |two| element.wrap(i16::from_le_bytes(two).into())),
        _ => each(bytes, |[byte]| element.wrap(byte.into())),
    };
    from_integers(ty, integers)
}

/// Nearly all weights come this way, so it is one copy even in a build without optimisation.
fn singles(bytes: &[u8]) -> Vec<f32> {
    let mut values = vec![0.0f32; bytes.len() / 4];
    bytemuck::cast_slice_mut(&mut values).copy_from_slice(bytes);
    if cfg!(target_endian = "big") {
        for value in &mut values {
            *value = f32::from_bits(value.to_bits().swap_bytes());
        }
    }
    values
}

/// A 16-bit float is given by its bits.
fn from_integers(ty: &Type, values: Vec<i64>) -> Result<Array> {
    if ty.element.is_float() {
        let floats = values.into_iter().map(|bits| widen(ty.element, bits as u16)).collect();
        return Array::from_floats(ty.element, &ty.shape, floats);
    }
    Array::from_integers(ty.element, &ty.shape, values)
}

fn widen(element: Element, bits: u16) -> f32 {
    if element == Element::Bf16 { bf16::from_bits(bits).to_f32() } else { f16::from_bits(bits).to_f32() }
}
