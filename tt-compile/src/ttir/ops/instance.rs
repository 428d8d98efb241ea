//! An operation as its importer sees it: operands, attributes and the types that the text states.

use std::cell::Cell;

use tt_runtime::{Error, Result};

use crate::error::printable;
use crate::ttir::narrowed;
use crate::ttir::text::{Attribute, Dense, Module, Operation, Scanner, Span};
use crate::{Id, Type};

/// No size, stride or padding may be larger, so that sums and products of two cannot overflow.
const MAX_SIZE: i64 = i32::MAX as i64;

pub(super) struct Instance<'m> {
    /// Without `ttir.`.
    pub name: &'m str,
    pub operands: Vec<Id>,
    module: &'m Module<'m>,
    operation: &'m Operation<'m>,
    /// For each attribute, whether the importer has looked at it.
    is_read: Vec<Cell<bool>>,
}

impl<'m> Instance<'m> {
    pub fn new(name: &'m str, module: &'m Module<'m>, operation: &'m Operation<'m>, operands: Vec<Id>) -> Self {
        Self { name, operands, module, operation, is_read: vec![Cell::new(false); operation.attributes.len()] }
    }

    /// Points at the attribute of this name, or else at the operation.
    fn span(&self, name: &str) -> Span {
        let attribute = self.operation.attributes.iter().find(|attribute| attribute.name == name);
        attribute.map_or(&self.operation.span, |attribute| &attribute.span).clone()
    }

    pub fn invalid(&self, message: impl Into<String>) -> Error {
        self.module.source.invalid(self.operation.span.clone(), message)
    }

    /// `problem` follows the attribute's name.
    pub fn bad_attribute(&self, name: &str, problem: impl AsRef<str>) -> Error {
        self.module.source.invalid(self.span(name), format!("the attribute `{name}` {}", problem.as_ref()))
    }

    pub fn unsupported(&self, what: impl AsRef<str>) -> Error {
        self.module.source.unsupported(self.operation.span.clone(), format!("{} is not supported", what.as_ref()))
    }

    pub fn unsupported_value(&self, name: &str) -> Error {
        let value = self.attribute(name).map_or("", |attribute| &self.module.source.text[attribute.value.clone()]);
        self.module.source.unsupported(self.span(name), format!("`{name} = {}` is not supported", printable(value)))
    }

    /// Fails if the importer has not looked at an attribute, which might change the meaning.
    pub fn check_all_read(&self) -> Result<()> {
        match self.operation.attributes.iter().zip(&self.is_read).find(|(_, is_read)| !is_read.get()) {
            Some((attribute, _)) => {
                let message = format!("the attribute `{}` is not supported", printable(attribute.name));
                Err(self.module.source.unsupported(attribute.span.clone(), message))
            }
            None => Ok(()),
        }
    }

    pub fn operands<const N: usize>(&self) -> Result<[Id; N]> {
        self.operands[..].try_into().map_err(|_| self.wrong_count(N.to_string()))
    }

    /// `N` operands, and perhaps one more.
    pub fn operands_and_option<const N: usize>(&self) -> Result<([Id; N], Option<Id>)> {
        match self.operands.split_first_chunk() {
            Some((first, rest)) if rest.len() <= 1 => Ok((*first, rest.first().copied())),
            _ => Err(self.wrong_count(format!("{N} or {}", N + 1))),
        }
    }

    fn wrong_count(&self, wanted: String) -> Error {
        self.invalid(format!("the number of operands is {}, and must be {wanted}", self.operands.len()))
    }

    /// `N` operands, of which `operandSegmentSizes` says which are there. Without it, the first ones are.
    pub fn segments<const N: usize>(&self) -> Result<[Option<Id>; N]> {
        const NAME: &str = "operandSegmentSizes";
        let first = || (0..N).map(|index| i64::from(index < self.operands.len())).collect();
        let sizes = self.optional(NAME, Scanner::integers)?.unwrap_or_else(first);
        let are_options = sizes.len() == N && sizes.iter().all(|size| (0..=1).contains(size));
        if !are_options || sizes.iter().sum::<i64>() != self.operands.len() as i64 {
            return Err(self.bad_attribute(NAME, format!("must say which of {N} operands are given")));
        }
        let mut operands = self.operands.iter().copied();
        Ok(std::array::from_fn(|index| if sizes[index] == 1 { operands.next() } else { None }))
    }

    /// One of [`segments`](Self::segments) that must be there.
    pub fn given(&self, operand: Option<Id>, what: &str) -> Result<Id> {
        operand.ok_or_else(|| self.invalid(format!("the operand `{what}` is missing")))
    }

    /// The stated types of the results.
    pub fn results(&self) -> impl Iterator<Item = Type> {
        self.operation.results.iter().map(|(_, ty)| narrowed(ty))
    }

    /// The stated type of the first result.
    pub fn result(&self) -> Result<Type> {
        self.results().next().ok_or_else(|| self.invalid("the operation has no result"))
    }

    fn attribute(&self, name: &str) -> Option<&Attribute<'m>> {
        let position = self.operation.attributes.iter().position(|attribute| attribute.name == name)?;
        self.is_read[position].set(true);
        Some(&self.operation.attributes[position])
    }

    pub fn has(&self, name: &str) -> bool {
        self.operation.attributes.iter().any(|attribute| attribute.name == name)
    }

    /// Accepts an attribute that says how tt-mlir should compute a result, and not what it is.
    pub fn accept_hint(&self, name: &str) {
        self.attribute(name);
    }

    pub fn optional<T>(&self, name: &str, read: impl FnOnce(&mut Scanner<'m>) -> Result<T>) -> Result<Option<T>> {
        let Some(attribute) = self.attribute(name) else { return Ok(None) };
        let mut scanner = self.module.scan(attribute.value.clone());
        let value = read(&mut scanner)?;
        scanner.finish()?;
        Ok(Some(value))
    }

    pub fn required<T>(&self, name: &str, read: impl FnOnce(&mut Scanner<'m>) -> Result<T>) -> Result<T> {
        self.optional(name, read)?.ok_or_else(|| self.bad_attribute(name, "is missing"))
    }

    pub fn dense(&self, name: &str) -> Result<Dense> {
        let attribute = self.attribute(name).ok_or_else(|| self.bad_attribute(name, "is missing"))?;
        self.module.dense(attribute.value.clone())
    }

    pub fn integer(&self, name: &str) -> Result<i64> {
        self.required(name, Scanner::integer)
    }

    pub fn integers(&self, name: &str) -> Result<Vec<i64>> {
        self.required(name, Scanner::integers)
    }

    pub fn number(&self, name: &str) -> Result<f64> {
        self.required(name, Scanner::number)
    }

    pub fn number_or(&self, name: &str, default: f64) -> Result<f64> {
        Ok(self.optional(name, Scanner::number)?.unwrap_or(default))
    }

    pub fn flag_or(&self, name: &str, default: bool) -> Result<bool> {
        Ok(self.optional(name, Scanner::integer)?.map_or(default, |value| value != 0))
    }

    pub fn text_or(&self, name: &str, default: &'m str) -> Result<&'m str> {
        Ok(self.optional(name, Scanner::string)?.unwrap_or(default))
    }

    pub fn to_size(&self, name: &str, value: i64) -> Result<usize> {
        if !(0..=MAX_SIZE).contains(&value) {
            return Err(self.bad_attribute(name, format!("has {value}, which is not from 0 to 2^31 - 1")));
        }
        Ok(value as usize)
    }

    pub fn size(&self, name: &str) -> Result<usize> {
        self.to_size(name, self.integer(name)?)
    }

    pub fn optional_size(&self, name: &str) -> Result<Option<usize>> {
        self.has(name).then(|| self.size(name)).transpose()
    }

    pub fn sizes(&self, name: &str) -> Result<Vec<usize>> {
        self.integers(name)?.into_iter().map(|value| self.to_size(name, value)).collect()
    }

    /// A size for each of `count` axes, or one for all.
    pub fn size_for_each(&self, name: &str, count: usize) -> Result<Vec<usize>> {
        match self.sizes(name)?[..] {
            [size] => Ok(vec![size; count]),
            ref sizes if sizes.len() == count => Ok(sizes.to_vec()),
            ref sizes => Err(self.bad_attribute(name, format!("has {} numbers for {count} axes", sizes.len()))),
        }
    }

    /// A negative axis counts from the end.
    fn to_axis(&self, name: &str, value: i64, rank: usize) -> Result<usize> {
        if !(-(rank as i64)..rank as i64).contains(&value) {
            return Err(self.bad_attribute(name, format!("names axis {value}, and the tensor has {rank} axes")));
        }
        Ok(value.rem_euclid(rank as i64) as usize)
    }

    pub fn axis(&self, name: &str, rank: usize) -> Result<usize> {
        self.to_axis(name, self.integer(name)?, rank)
    }

    pub fn axis_or(&self, name: &str, default: i64, rank: usize) -> Result<usize> {
        self.to_axis(name, self.optional(name, Scanner::integer)?.unwrap_or(default), rank)
    }

    /// Axes that differ.
    pub fn axes(&self, name: &str, rank: usize) -> Result<Vec<usize>> {
        let mut axes = Vec::new();
        for value in self.integers(name)? {
            let axis = self.to_axis(name, value, rank)?;
            if axes.contains(&axis) {
                return Err(self.bad_attribute(name, format!("names axis {axis} twice")));
            }
            axes.push(axis);
        }
        Ok(axes)
    }
}
