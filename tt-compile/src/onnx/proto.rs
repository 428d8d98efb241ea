//! The messages of `onnx.proto` that the importer reads, by their fields' numbers.
//!
//! `rten-onnx` decodes them. Its own graph types leave out functions, packed lists and `uint64_data`.

use std::fs::File;
use std::path::Path;

use rten_onnx::onnx::{AttributeType, DataType, OperatorSetIdProto, StringStringEntryProto, ValueInfoProto};
use rten_onnx::protobuf::{DecodeMessage, Fields, OwnedValues, ProtobufError, ReadValue, ValueReader};
use tt_runtime::{Code, Result};

use super::{bad_file, wire};
use crate::error::error;

#[derive(Default)]
pub(super) struct Model {
    pub body: Option<Body>,
    pub opsets: Vec<OperatorSetIdProto>,
    pub functions: Vec<Function>,
}

/// A `GraphProto`, or what a function has of one.
#[derive(Default)]
pub(super) struct Body {
    pub nodes: Vec<Node>,
    pub initializers: Vec<Tensor>,
    pub has_sparse_initializers: bool,
    pub inputs: Vec<ValueInfoProto>,
    pub outputs: Vec<ValueInfoProto>,
}

#[derive(Default)]
pub(super) struct Function {
    pub name: String,
    pub domain: String,
    pub overload: String,
    pub opsets: Vec<OperatorSetIdProto>,
    /// The attributes that have no default.
    pub attributes: Vec<String>,
    pub defaults: Vec<Attribute>,
    pub body: Body,
}

#[derive(Default)]
pub(super) struct Node {
    pub name: String,
    pub operation: String,
    pub domain: String,
    pub overload: String,
    /// An empty name stands for one that is left out.
    pub inputs: Vec<String>,
    pub outputs: Vec<String>,
    pub attributes: Vec<Attribute>,
}

#[derive(Default)]
pub(super) struct Attribute {
    pub name: String,
    pub kind: Option<AttributeType>,
    /// In a function, the attribute of the call that gives its value.
    pub reference: Option<String>,
    pub float: f32,
    pub int: i64,
    pub string: String,
    pub tensor: Option<Box<Tensor>>,
    pub body: Option<Box<Body>>,
    pub floats: Vec<f32>,
    pub ints: Vec<i64>,
    pub strings: Vec<String>,
}

#[derive(Default)]
pub(super) struct Tensor {
    pub name: String,
    pub dims: Vec<i64>,
    pub data_type: Option<DataType>,
    pub floats: Vec<f32>,
    pub doubles: Vec<f64>,
    /// Integers of any width, or the bits of 16-bit floats.
    pub ints: Vec<i64>,
    pub raw: Option<Vec<u8>>,
    pub is_external: bool,
    pub external: Vec<StringStringEntryProto>,
}

/// The name of an input or an output.
pub(super) fn name_of(info: &ValueInfoProto) -> &str {
    info.name.as_deref().unwrap_or("")
}

pub(super) fn read(path: &Path) -> Result<Model> {
    let unreadable = |cause: std::io::Error| {
        error(Code::File, format!("cannot read {}: {cause}", path.display()), "check the model's path")
    };
    let metadata = path.metadata().map_err(unreadable)?;
    if !metadata.is_file() {
        return Err(bad_file(path, "it is no regular file"));
    }
    wire::check(path, File::open(path).map_err(unreadable)?, metadata.len())?;
    let reader = ValueReader::from_file(File::open(path).map_err(unreadable)?);
    Model::decode(reader).map_err(|cause| bad_file(path, cause.kind()))
}

macro_rules! decode {
    ($message:ty, |$this:ident, $field:ident| { $($number:pat => $read:expr,)* }) => {
        impl DecodeMessage for $message {
            type Types = OwnedValues;

            fn decode_fields<R: ReadValue<Types = OwnedValues>>(mut fields: Fields<R>) -> Result<Self, ProtobufError> {
                let mut $this = Self::default();
                while let Some(mut $field) = fields.next()? {
                    match $field.number() {
                        $($number => $read,)*
                        _ => $field.skip()?,
                    }
                }
                Ok($this)
            }
        }
    };
}

fn append<T>(list: &mut Vec<T>, items: impl Iterator<Item = Result<T, ProtobufError>>) -> Result<(), ProtobufError> {
    for item in items {
        list.push(item?);
    }
    Ok(())
}

fn named(name: String) -> ValueInfoProto {
    ValueInfoProto { name: Some(name), r#type: None }
}

decode!(Model, |model, field| {
    7 => model.body = Some(Body::decode_field(&mut field)?),
    8 => model.opsets.push(OperatorSetIdProto::decode_field(&mut field)?),
    25 => model.functions.push(Function::decode_field(&mut field)?),
});

decode!(Body, |body, field| {
    1 => body.nodes.push(Node::decode_field(&mut field)?),
    5 => body.initializers.push(Tensor::decode_field(&mut field)?),
    11 => body.inputs.push(ValueInfoProto::decode_field(&mut field)?),
    12 => body.outputs.push(ValueInfoProto::decode_field(&mut field)?),
    15 => body.has_sparse_initializers = field.skip().map(|()| true)?,
});

decode!(Function, |function, field| {
    1 => function.name = field.read_string()?,
    4 => function.body.inputs.push(named(field.read_string()?)),
    5 => function.body.outputs.push(named(field.read_string()?)),
    6 => function.attributes.push(field.read_string()?),
    7 => function.body.nodes.push(Node::decode_field(&mut field)?),
    9 => function.opsets.push(OperatorSetIdProto::decode_field(&mut field)?),
    10 => function.domain = field.read_string()?,
    11 => function.defaults.push(Attribute::decode_field(&mut field)?),
    13 => function.overload = field.read_string()?,
});

decode!(Node, |node, field| {
    1 => node.inputs.push(field.read_string()?),
    2 => node.outputs.push(field.read_string()?),
    3 => node.name = field.read_string()?,
    4 => node.operation = field.read_string()?,
    5 => node.attributes.push(Attribute::decode_field(&mut field)?),
    7 => node.domain = field.read_string()?,
    8 => node.overload = field.read_string()?,
});

decode!(Attribute, |attribute, field| {
    1 => attribute.name = field.read_string()?,
    2 => attribute.float = field.get_float()?,
    3 => attribute.int = field.get_int64()?,
    4 => attribute.string = String::from_utf8_lossy(&field.read_bytes()?).into_owned(),
    5 => attribute.tensor = Some(Box::new(Tensor::decode_field(&mut field)?)),
    6 => attribute.body = Some(Box::new(Body::decode_field(&mut field)?)),
    7 => append(&mut attribute.floats, field.read_repeated_float()?)?,
    8 => append(&mut attribute.ints, field.read_repeated_int64()?)?,
    9 => attribute.strings.push(String::from_utf8_lossy(&field.read_bytes()?).into_owned()),
    20 => attribute.kind = Some(AttributeType(field.get_enum()?)),
    21 => attribute.reference = Some(field.read_string()?).filter(|name| !name.is_empty()),
});

decode!(Tensor, |tensor, field| {
    1 => append(&mut tensor.dims, field.read_repeated_int64()?)?,
    2 => tensor.data_type = Some(DataType(field.get_enum()?)),
    4 => append(&mut tensor.floats, field.read_repeated_float()?)?,
    5 | 7 | 11 => append(&mut tensor.ints, field.read_repeated_int64()?)?,
    8 => tensor.name = field.read_string()?,
    9 => tensor.raw = Some(field.read_bytes()?),
    10 => append(&mut tensor.doubles, field.read_repeated_double()?)?,
    13 => tensor.external.push(StringStringEntryProto::decode_field(&mut field)?),
    14 => tensor.is_external = field.get_enum()? == 1,
});
