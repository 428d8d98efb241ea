//! Writes small ONNX models. The numbers are those of the fields in `onnx.proto`.

use std::path::{Path, PathBuf};

use tt_compile::{Array, Element};

/// A message of Protocol Buffers.
#[derive(Clone, Default)]
pub struct Message(pub Vec<u8>);

impl AsRef<[u8]> for Message {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl Message {
    pub fn varint(mut self, mut value: u64) -> Self {
        while value >= 0x80 {
            self.0.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.0.push(value as u8);
        self
    }

    pub fn int(self, field: u64, value: i64) -> Self {
        self.varint(field << 3).varint(value as u64)
    }

    pub fn bytes(self, field: u64, bytes: impl AsRef<[u8]>) -> Self {
        let bytes = bytes.as_ref();
        let mut message = self.varint(field << 3 | 2).varint(bytes.len() as u64);
        message.0.extend(bytes);
        message
    }

    /// One field for each word of `names`. The word `_` is the empty name.
    pub fn names(self, field: u64, names: &str) -> Self {
        names.split_whitespace().fold(self, |message, name| message.bytes(field, name.trim_matches('_')))
    }

    /// Adds an attribute to a node.
    pub fn with(self, name: &str, value: impl Attribute) -> Self {
        self.bytes(5, value.write().bytes(1, name))
    }
}

fn new() -> Message {
    Message::default()
}

pub trait Attribute {
    fn write(self) -> Message;
}

impl Attribute for i64 {
    fn write(self) -> Message {
        new().int(20, 2).int(3, self)
    }
}

impl Attribute for f32 {
    fn write(self) -> Message {
        let mut message = new().int(20, 1).varint(2 << 3 | 5);
        message.0.extend(self.to_le_bytes());
        message
    }
}

impl Attribute for &str {
    fn write(self) -> Message {
        new().int(20, 3).bytes(4, self)
    }
}

/// It is packed, as writers of `proto3` do it.
impl<const N: usize> Attribute for [i64; N] {
    fn write(self) -> Message {
        new().int(20, 7).bytes(8, self.iter().fold(new(), |list, &value| list.varint(value as u64)))
    }
}

/// Only its graph is taken.
impl Attribute for Model {
    fn write(self) -> Message {
        new().int(20, 5).bytes(6, self.graph)
    }
}

/// In a function, the call's attribute of this name.
pub struct Reference(pub &'static str);

impl Attribute for Reference {
    fn write(self) -> Message {
        new().bytes(21, self.0)
    }
}

/// A node from text such as `y = Add a b`.
pub fn node(text: &str) -> Message {
    let (outputs, call) = text.split_once(" = ").unwrap();
    let (operation, inputs) = call.split_once(' ').unwrap_or((call, ""));
    let (domain, operation) = operation.rsplit_once('.').unwrap_or(("", operation));
    new().names(1, inputs).names(2, outputs).bytes(4, operation).bytes(7, domain)
}

/// A function of the domain `local`, with the attribute `slope`.
pub fn function(name: &str, inputs: &str, outputs: &str, nodes: impl IntoIterator<Item = Message>) -> Message {
    let head = new().bytes(1, name).bytes(10, "local").names(4, inputs).names(5, outputs).names(6, "slope");
    nodes.into_iter().fold(head, |function, node| function.bytes(7, node))
}

fn data_type(element: Element) -> i64 {
    match element {
        Element::F32 => 1,
        Element::I64 => 7,
        Element::Bool => 9,
        Element::F16 => 10,
        _ => panic!("no test writes {element}"),
    }
}

/// A tensor without its elements.
pub fn tensor(name: &str, element: Element, shape: &[usize]) -> Message {
    shape.iter().fold(new(), |tensor, &len| tensor.int(1, len as i64)).int(2, data_type(element)).bytes(8, name)
}

#[derive(Clone)]
pub struct Model {
    graph: Message,
    rest: Message,
}

impl Model {
    pub fn new(opset: i64) -> Self {
        Self { graph: new(), rest: new().int(1, 10).bytes(8, new().int(2, opset)) }
    }

    fn in_graph(self, field: u64, message: Message) -> Self {
        Self { graph: self.graph.bytes(field, message), ..self }
    }

    /// Each word of `shape` is a size or a symbol.
    pub fn input(self, name: &str, element: Element, shape: &str) -> Self {
        let dimension = |word: &str| word.parse().map_or_else(|_| new().bytes(2, word), |size| new().int(1, size));
        let shape = shape.split_whitespace().fold(new(), |shape, word| shape.bytes(1, dimension(word)));
        let ty = new().bytes(1, new().int(1, data_type(element)).bytes(2, shape));
        self.in_graph(11, new().bytes(1, name).bytes(2, ty))
    }

    pub fn outputs(self, names: &str) -> Self {
        names.split_whitespace().fold(self, |model, name| model.in_graph(12, new().bytes(1, name)))
    }

    pub fn node(self, node: Message) -> Self {
        self.in_graph(1, node)
    }

    pub fn initializer(self, tensor: Message) -> Self {
        self.in_graph(5, tensor)
    }

    /// Floats are written as raw bytes, and integers as a list.
    pub fn constant(self, name: &str, array: &Array) -> Self {
        let head = tensor(name, array.element(), array.shape());
        self.initializer(match array.integers() {
            Some(values) => values.iter().fold(head, |tensor, &value| tensor.int(7, value)),
            None => head.bytes(9, array.floats().iter().flat_map(|value| value.to_le_bytes()).collect::<Vec<_>>()),
        })
    }

    pub fn function(self, function: Message) -> Self {
        Self { rest: self.rest.bytes(25, function), ..self }
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        self.rest.clone().bytes(7, &self.graph).0
    }

    pub fn save(&self, folder: &Path) -> PathBuf {
        let path = folder.join("model.onnx");
        std::fs::write(&path, self.to_bytes()).unwrap();
        path
    }
}
