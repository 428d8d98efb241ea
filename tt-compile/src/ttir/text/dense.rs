//! The elements of a constant.

use tt_runtime::Result;

use super::values::float_from_bits;
use super::{Module, Scanner, Span};
use crate::error::printable;
use crate::{Array, Type};

/// The most elements that one constant lists.
const MAX_LISTED: usize = 1 << 27;

pub(in crate::ttir) struct Dense {
    pub shape: Vec<usize>,
    /// All elements, or the one number that each of them is.
    pub elements: Array,
}

impl Module<'_> {
    /// Reads `dense<...> : type` or `dense_resource<name> : type`.
    pub fn dense(&self, span: Span) -> Result<Dense> {
        let mut scanner = self.scan(span.clone());
        let kind = scanner.word("`dense`")?;
        if kind != "dense" && kind != "dense_resource" {
            return Err(self.source.unsupported(span, format!("a `{}` constant is not supported", printable(kind))));
        }
        let inside = scanner.skip_brackets(["<", ">"])?;
        scanner.expect(":")?;
        let ty = scanner.tensor_type(&self.definitions)?;
        scanner.finish()?;

        let mut scanner = self.scan(inside.clone());
        let is_listed = kind == "dense_resource" || matches!(scanner.peek(), Some(b'[' | b'"'));
        if is_listed && ty.count() > MAX_LISTED {
            return Err(self.source.past_limit(span, format!("a constant lists more than {MAX_LISTED} elements")));
        }
        let elements = match scanner.peek() {
            _ if kind == "dense_resource" => {
                let name = scanner.word_or_string("a resource's name")?;
                let Some(blob) = self.definitions.get(name) else {
                    return Err(self.source.invalid(inside, format!("the file has no resource `{}`", printable(name))));
                };
                // A resource starts with its alignment.
                self.scan(blob.clone()).bytes_as(&ty, 4)?
            }
            Some(b'"') => scanner.bytes_as(&ty, 0)?,
            Some(b'[') => scanner.literals_as(&ty)?,
            None if ty.count() == 0 => Array::empty(ty.clone()),
            _ => scanner.literals_as(&Type::new(ty.element, []))?,
        };
        scanner.finish()?;
        Ok(Dense { shape: ty.shape, elements })
    }

    /// How many bytes [`dense`](Self::dense) would read of a resource that this value names.
    pub fn resource_len(&self, span: Span) -> usize {
        let mut scanner = self.scan(span);
        let name = (scanner.eat("dense_resource") && scanner.eat("<")).then(|| scanner.word_or_string("").ok());
        name.flatten().and_then(|name| self.definitions.get(name)).map_or(0, Span::len)
    }
}

impl Scanner<'_> {
    fn literals_as(&mut self, ty: &Type) -> Result<Array> {
        if ty.element.is_float() {
            Ok(Array::of_doubles(ty.clone(), self.nested(ty, |scanner| scanner.float_of(ty.element))?))
        } else {
            Ok(Array::of_integers(ty.clone(), self.nested(ty, |scanner| scanner.integer_of(ty.element))?))
        }
    }

    /// Lists in lists, as deep and as long as the type says.
    fn nested<T>(&mut self, ty: &Type, mut read: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut elements = Vec::new();
        // For each open list, how many of its items have begun.
        let mut begun: Vec<usize> = Vec::new();
        loop {
            if begun.len() == ty.shape.len() {
                elements.push(read(self)?);
            } else {
                self.expect_in(ty, "[")?;
                begun.push(0);
            }
            while begun.last().is_some_and(|&count| count == ty.shape[begun.len() - 1]) {
                self.expect_in(ty, "]")?;
                begun.pop();
            }
            let Some(count) = begun.last_mut() else { return Ok(elements) };
            if *count > 0 {
                self.expect_in(ty, ",")?;
            }
            *count += 1;
        }
    }

    fn expect_in(&mut self, ty: &Type, token: &str) -> Result<()> {
        if self.eat(token) { Ok(()) } else { Err(self.expected(&format!("`{token}` in a constant of {ty}"))) }
    }

    /// A string of hexadecimal bytes, the lowest first. After `skipped` of them it holds all elements, or one.
    fn bytes_as(&mut self, ty: &Type, skipped: usize) -> Result<Array> {
        let start = self.start();
        let digits = self.string()?.strip_prefix("0x");
        let Some(bytes) = digits.and_then(|digits| digits.get(2 * skipped..)).and_then(decode) else {
            return Err(self.source.invalid(start..start + 1, "expected `0x` and pairs of hexadecimal digits"));
        };
        let width = ty.element.bits().div_ceil(8) as usize;
        let is_bool = ty.element.bits() == 1;
        let ty = match bytes[..] {
            _ if bytes.len() == ty.count() * width => ty.clone(),
            [0 | 0xff] if is_bool => Type::new(ty.element, []),
            _ if is_bool && bytes.len() == ty.count().div_ceil(8) => {
                let bit = |index: usize| i64::from(bytes[index / 8] >> (index % 8) & 1);
                return Ok(Array::of_integers(ty.clone(), (0..ty.count()).map(bit)));
            }
            _ if bytes.len() == width => Type::new(ty.element, []),
            _ => {
                let message = format!("{ty} takes {} bytes, and the constant has {}", ty.count() * width, bytes.len());
                return Err(self.source.invalid(start..start + 1, message));
            }
        };
        let words = bytes.chunks(width).map(|word| word.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte)));
        if ty.element.bits() < 64 && ty.element.is_float() {
            let floats = words.map(|bits| float_from_bits(ty.element, bits) as f32);
            Array::from_floats(ty.element, &ty.shape, floats.collect())
        } else if ty.element.is_float() {
            Array::from_doubles(ty.element, &ty.shape, words.map(f64::from_bits).collect())
        } else {
            let integers = words.map(|bits| self.wrapped(ty.element, bits.cast_signed()));
            Array::from_integers(ty.element, &ty.shape, integers.collect::<Result<_>>()?)
        }
    }
}

fn decode(digits: &str) -> Option<Vec<u8>> {
    let digit = |byte: &u8| char::from(*byte).to_digit(16);
    digits.as_bytes().chunks(2).map(|pair| Some((digit(&pair[0])? << 4 | digit(pair.get(1)?)?) as u8)).collect()
}
