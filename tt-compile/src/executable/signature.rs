//! Matches the arrays that a user gives to a model's inputs.

use std::collections::HashMap;

use tt_runtime::{Code, Result};

use crate::error::{error, printable};
use crate::{Array, Graph, Type};

/// How many names an error lists.
const LISTED: usize = 8;

/// The array for each of `wanted`, in its type. One of `fixed` may be given too, with the value that it has.
pub(super) fn arrange(
    wanted: &[(&str, &Type)],
    fixed: &[(String, Array)],
    given: &[(&str, Array)],
) -> Result<Vec<Array>> {
    let required = |(&(name, ty), array): (&(&str, &Type), Option<Array>)| match array {
        Some(array) => Ok(array),
        None => refuse(format!("the input `{}`, {ty}, is missing", printable(name)), &listing(wanted)),
    };
    wanted.iter().zip(arrange_given(wanted, fixed, given)?).map(required).collect()
}

/// The same, where any may be missing.
pub(super) fn arrange_given(
    wanted: &[(&str, &Type)],
    fixed: &[(String, Array)],
    given: &[(&str, Array)],
) -> Result<Vec<Option<Array>>> {
    let mut arrays = HashMap::new();
    for (name, array) in given {
        if arrays.insert(*name, array).is_some() {
            return refuse(format!("the input `{}` is given twice", printable(name)), "give each input once");
        }
    }
    for (name, value) in fixed {
        let is_same = |array: &Array| array.as_input(name, value.ty()).is_ok_and(|array| array == *value);
        if let Some(other) = arrays.remove(name.as_str()).filter(|array| !is_same(array)) {
            let message = format!(
                "the input `{}` decided a shape, so the model was compiled for {} {value:?}, and it is given {} {other:?}",
                printable(name),
                value.ty(),
                other.ty(),
            );
            return refuse(message, "give that value or none, or compile the model again with this one");
        }
    }
    let found: Vec<_> = wanted.iter().map(|(name, _)| arrays.remove(name)).collect();
    if let Some((name, _)) = given.iter().find(|(name, _)| arrays.contains_key(name)) {
        return refuse(format!("the model has no input `{}`", printable(name)), &listing(wanted));
    }
    let convert = |(&(name, ty), array): (&(&str, &Type), Option<&Array>)| {
        array.map(|array| array.as_input(name, ty)).transpose()
    };
    wanted.iter().zip(found).map(convert).collect()
}

fn refuse<T>(message: String, help: &str) -> Result<T> {
    Err(error(Code::ModelInput, message, help))
}

fn listing(wanted: &[(&str, &Type)]) -> String {
    let mut names: Vec<_> = wanted.iter().take(LISTED).map(|(name, _)| format!("`{}`", printable(name))).collect();
    if wanted.len() > LISTED {
        names.push(format!("and {} more", wanted.len() - LISTED));
    }
    if names.is_empty() { "it takes no inputs".into() } else { format!("it takes {}", names.join(", ")) }
}

impl Graph {
    /// Fails unless [`Executable::run`](crate::Executable::run) would take these inputs. It is quicker than compiling.
    pub fn check_inputs(&self, inputs: &[(&str, Array)]) -> Result<()> {
        arrange(&self.inputs().collect::<Vec<_>>(), &self.fixed_inputs, inputs).map(drop)
    }
}

/// The stored form of a fixed input.
pub(super) fn bytes_of(array: &Array) -> Vec<u8> {
    match array.integers() {
        Some(values) => values.iter().flat_map(|value| value.to_le_bytes()).collect(),
        None => array.doubles().iter().flat_map(|value| value.to_le_bytes()).collect(),
    }
}

pub(super) fn array_of(ty: &Type, bytes: &[u8]) -> Result<Array> {
    let words = bytes.as_chunks().0.iter().copied();
    if ty.element.is_float() {
        return Array::from_doubles(ty.element, &ty.shape, words.map(f64::from_le_bytes).collect());
    }
    Array::from_integers(ty.element, &ty.shape, words.map(i64::from_le_bytes).collect())
}
