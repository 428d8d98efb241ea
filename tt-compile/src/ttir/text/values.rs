//! Reading types, numbers and lists of numbers.

use half::{bf16, f16};
use tt_runtime::{Code, Result};

use super::Scanner;
use super::scanner::Definitions;
use crate::error::{error, printable};
use crate::graph::{MAX_ELEMENTS, MAX_RANK};
use crate::{Element, Type};

/// The float with these low bits.
pub(super) fn float_from_bits(element: Element, bits: u64) -> f64 {
    match element {
        Element::Bf16 => bf16::from_bits(bits as u16).to_f64(),
        Element::F16 => f16::from_bits(bits as u16).to_f64(),
        Element::F32 => f32::from_bits(bits as u32).into(),
        Element::F64 => f64::from_bits(bits),
        _ => unreachable!("{element} is no float"),
    }
}

impl<'a> Scanner<'a> {
    /// A tensor's type, or an alias of one.
    pub(super) fn tensor_type(&mut self, definitions: &Definitions<'_>) -> Result<Type> {
        let start = self.start();
        if self.eat("!") {
            self.suffix()?;
            let name = &self.source.text[start..self.at];
            return match definitions.get(name) {
                Some(span) if self.source.text[span.clone()].starts_with("tensor") => {
                    // Each use reads it again, so a long one counts for more.
                    self.count_items(span.len() / 64)?;
                    let mut scanner = Self::new(self.source, span.clone());
                    let ty = scanner.tensor_type(definitions)?;
                    scanner.finish().map(|()| ty)
                }
                None if !name.contains('.') => {
                    Err(self.source.invalid(start..self.at, format!("`{}` is not defined", printable(name))))
                }
                _ => self.refuse_type(start),
            };
        }
        if self.word("a type")? != "tensor" {
            return self.refuse_type(start);
        }
        self.expect("<")?;
        let shape = self.dimensions()?;
        let element = self.element()?;
        if self.eat(",") {
            let encoding = self.skip_until(&[])?;
            return Err(self.source.unsupported(encoding, "a tensor with a layout or an encoding is not supported"));
        }
        self.expect(">")?;
        if shape.iter().fold(1usize, |count, &side| count.saturating_mul(side.max(1))) > MAX_ELEMENTS {
            let message = format!("a tensor of shape {shape:?} has more than 2^36 elements, which no chip holds");
            return Err(self.source.past_limit(start..self.at, message));
        }
        Ok(Type { element, shape })
    }

    fn dimensions(&mut self) -> Result<Vec<usize>> {
        let mut shape = Vec::new();
        loop {
            let start = self.start();
            if self.eat("?") || self.eat("*") {
                return Err(self.source.unsupported(start..self.at, "a dynamic shape is not supported"));
            }
            if !self.peek().is_some_and(|byte| byte.is_ascii_digit()) {
                return Ok(shape);
            }
            if shape.len() == MAX_RANK {
                let message = format!("a tensor has more than {MAX_RANK} dimensions");
                return Err(self.source.past_limit(start..start, message));
            }
            shape.push(self.count()?);
            if self.peek() != Some(b'x') {
                return Err(self.expected("`x`"));
            }
            self.at += 1;
        }
    }

    /// Decimal digits.
    pub(super) fn count(&mut self) -> Result<usize> {
        let start = self.start();
        match self.take_while(|byte| byte.is_ascii_digit()) {
            "" => Err(self.expected("a number")),
            digits => digits.parse().map_err(|_| self.source.past_limit(start..self.at, "this number is too large")),
        }
    }

    fn element(&mut self) -> Result<Element> {
        let start = self.start();
        self.eat("!");
        Ok(match self.word("an element type")? {
            "i1" => Element::Bool,
            "i8" | "si8" => Element::I8,
            "ui8" => Element::U8,
            "i16" | "si16" => Element::I16,
            "ui16" => Element::U16,
            "i32" | "si32" => Element::I32,
            "ui32" => Element::U32,
            "i64" | "si64" => Element::I64,
            "ui64" => Element::U64,
            "bf16" => Element::Bf16,
            "f16" => Element::F16,
            "f32" => Element::F32,
            "f64" => Element::F64,
            _ => return self.refuse_type(start),
        })
    }

    fn refuse_type<T>(&mut self, start: usize) -> Result<T> {
        let span = start..self.at;
        if self.peek().is_none() {
            return Err(self.expected("the rest of a type"));
        }
        let message = format!("the type `{}` is not supported", printable(&self.source.text[span.clone()]));
        Err(self.source.unsupported(span, message))
    }

    /// The text of a number, or `true` or `false`.
    fn literal(&mut self) -> Result<&'a str> {
        self.start();
        match self.take_while(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'.' | b'+' | b'-')) {
            "" => Err(self.expected("a number")),
            text => Ok(text),
        }
    }

    /// The error for the literal that was just read.
    fn refuse_literal<T>(&self, text: &str, element: Element) -> Result<T> {
        let message = format!("`{}` is no number of type {element}", printable(text));
        Err(self.source.invalid(self.at - text.len()..self.at, message))
    }

    /// A float in decimal, or its bits in hexadecimal.
    pub(super) fn float_of(&mut self, element: Element) -> Result<f64> {
        let text = self.literal()?;
        let value = match text.strip_prefix("0x") {
            Some(digits) => u64::from_str_radix(digits, 16)
                .ok()
                .filter(|bits| bits.leading_zeros() >= 64 - element.bits())
                .map(|bits| float_from_bits(element, bits)),
            None => text.parse().ok().filter(|_| text.contains(|letter: char| letter.is_ascii_digit())),
        };
        value.map_or_else(|| self.refuse_literal(text, element), Ok)
    }

    /// An integer. As in MLIR, one that only fits the unsigned type of the same width wraps.
    pub(super) fn integer_of(&mut self, element: Element) -> Result<i64> {
        let text = self.literal()?;
        let value = match (text, text.strip_prefix("0x")) {
            ("true" | "false", _) => Some(i128::from(text == "true")),
            (_, Some(digits)) => i128::from_str_radix(digits, 16).ok(),
            (_, None) => text.parse().ok(),
        };
        let least = if element == Element::Bool { -1 } else { i128::from(*element.range().start()) };
        match value.filter(|value| (least..1 << element.bits()).contains(value)) {
            Some(value) => self.wrapped(element, value as i64),
            None => self.refuse_literal(text, element),
        }
    }

    /// The integer with these low bits.
    pub(super) fn wrapped(&self, element: Element, bits: i64) -> Result<i64> {
        if element == Element::U64 && bits < 0 {
            let message = format!("the constant {} does not fit the chip's 32-bit integers", bits.cast_unsigned());
            let error = error(Code::IntegerRange, message, "export the model with smaller constants");
            return Err(self.source.point(self.at..self.at, error));
        }
        Ok(element.wrap(bits))
    }

    /// Reads a literal with `read`, which is given the type that follows it, if one does.
    fn typed<T>(&mut self, read: impl FnOnce(&mut Self, Option<Element>) -> Result<T>) -> Result<T> {
        let mut at_literal = self.clone();
        self.literal()?;
        let element = if self.eat(":") { Some(self.element()?) } else { None };
        read(&mut at_literal, element)
    }

    /// An integer such as `-1 : si32`, or `true` or `false`.
    pub fn integer(&mut self) -> Result<i64> {
        self.typed(|scanner, element| scanner.integer_of(element.filter(|ty| !ty.is_float()).unwrap_or(Element::I64)))
    }

    /// A number of any type, such as `1.0e-05 : f32`.
    pub fn number(&mut self) -> Result<f64> {
        self.typed(|scanner, element| match element.unwrap_or(Element::F64) {
            element if element.is_float() => Ok(element.round(scanner.float_of(element)?)),
            element => Ok(scanner.integer_of(element)? as f64),
        })
    }

    /// `array<i32: 1, 2>`, `[1 : i32, 2 : i32]` or one integer.
    pub fn integers(&mut self) -> Result<Vec<i64>> {
        if self.peek() == Some(b'[') {
            return self.list(["[", "]"], Self::integer);
        }
        if !self.eat("array") {
            return Ok(vec![self.integer()?]);
        }
        self.expect("<")?;
        let element = Some(self.element()?).filter(|ty| !ty.is_float()).unwrap_or(Element::I64);
        if self.eat(">") { Ok(Vec::new()) } else { self.list([":", ">"], |scanner| scanner.integer_of(element)) }
    }
}
