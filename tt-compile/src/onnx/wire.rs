//! Checks a file's framing before it is decoded.
//!
//! The decoder recurses as deep as the file says, allocates any length that it reads, and takes the end of the file for
//! the end of a message. So every message that [`proto`](super::proto) decodes must be in [`content`].

use std::fs::File;
use std::path::Path;

use rten_onnx::protobuf::{ReadValue, ValueReader};
use tt_runtime::{Code, Error, Result};

use super::bad_file;
use crate::error::error;

/// Protocol Buffers' own limits.
const MAX_BYTES: u64 = 1 << 31;
const MAX_DEPTH: usize = 100;
/// The most messages and strings. Each takes up to a few hundred bytes of memory, and as few as two of the file.
const MAX_PARTS: usize = 1 << 22;

#[derive(Clone, Copy)]
enum Message {
    Model,
    Function,
    Graph,
    Node,
    Attribute,
    Tensor,
    ValueInfo,
    Type,
    TensorType,
    SequenceType,
    Shape,
    /// One with no message in it.
    Flat,
}

enum Content {
    Message(Message),
    /// Numbers of this many bytes, or any bytes.
    Units(u64),
}

/// What a field with a length holds, by its number in `onnx.proto`.
fn content(message: Message, field: u64) -> Content {
    use Message::*;
    Content::Message(match (message, field) {
        (Model, 7) | (Attribute, 6) => Graph,
        (Model, 25) => Function,
        (Graph, 1) | (Function, 7) => Node,
        (Node, 5) | (Function, 11) => Attribute,
        (Graph | Attribute, 5) => Tensor,
        (Graph, 11 | 12) => ValueInfo,
        (ValueInfo, 2) | (SequenceType, 1) => Type,
        (Type, 1) => TensorType,
        (Type, 4) => SequenceType,
        (TensorType, 2) => Shape,
        (Model, 8) | (Function, 9) | (Tensor, 13) | (Shape, 1) => Flat,
        (Attribute, 7) | (Tensor, 4) => return Content::Units(4),
        (Tensor, 10) => return Content::Units(8),
        _ => return Content::Units(1),
    })
}

pub(super) fn check(path: &Path, file: File, len: u64) -> Result<()> {
    if len > MAX_BYTES {
        return Err(past_limit(path, "is longer than 2 GiB", "keep its weights in an external file"));
    }
    let mut reader = ValueReader::from_file(file);
    let mut open = vec![(Message::Model, len)];
    let mut parts = 0;
    while let Some(&(message, end)) = open.last() {
        let start = reader.position();
        if start == end {
            open.pop();
            continue;
        }
        let broken = || bad_file(path, format!("the field at byte {start} is cut short or malformed"));
        let tag = reader.read_varint().map_err(|_| broken())?;
        let (size, inside) = match (tag >> 3, tag & 7) {
            (1.., 0) => (reader.read_varint().map(|_| 0).map_err(|_| broken())?, Content::Units(1)),
            (1.., 1) => (8, Content::Units(1)),
            (1.., 5) => (4, Content::Units(1)),
            (field @ 1.., 2) => {
                parts += 1;
                (reader.read_varint().map_err(|_| broken())?, content(message, field))
            }
            _ => return Err(broken()),
        };
        let stop = reader.position().checked_add(size).filter(|&stop| stop <= end).ok_or_else(broken)?;
        match inside {
            Content::Message(inner) => open.push((inner, stop)),
            Content::Units(unit) if size.is_multiple_of(unit) => reader.skip(size as usize).map_err(|_| broken())?,
            Content::Units(_) => return Err(broken()),
        }
        if open.len() > MAX_DEPTH {
            return Err(past_limit(path, &format!("nests more than {MAX_DEPTH} messages"), "nest fewer graphs"));
        }
        if parts > MAX_PARTS {
            let cause = format!("holds more than {MAX_PARTS} messages and strings");
            return Err(past_limit(path, &cause, "compile the model in parts"));
        }
    }
    Ok(())
}

fn past_limit(path: &Path, cause: &str, help: &str) -> Error {
    error(Code::ModelLimit, format!("{} {cause}, which is the limit", path.display()), help)
}
