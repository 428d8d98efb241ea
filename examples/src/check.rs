//! Comparing what a device computed with a reference in `f64`.

use tt_runtime::{Code, Report};

use crate::Result;

/// The most that rounding to `bf16`, with its 8 significant bits, changes a value, relative to it.
pub const BF16_ROUNDING: f64 = 1.0 / 256.0;

/// The matrix unit works on a grid of 11 significant bits: this is one step of it, relative to the largest operand.
pub const OPERAND_STEP: f64 = 1.0 / 1024.0;

/// The true value of one element, and how far the formats allow the device's to be from it.
#[derive(Clone, Copy, Debug)]
pub struct Expected {
    /// The true value.
    pub value: f64,
    /// The largest absolute error.
    pub bound: f64,
}

impl Expected {
    /// Exactly `value`.
    pub fn exactly(value: f64) -> Self {
        Self { value, bound: 0.0 }
    }

    /// `a + b` in `bf16`. The matrix unit first rounds the smaller operand to the grid of the larger.
    pub fn bf16_sum((a, b): (f64, f64)) -> Self {
        Self::exactly(a + b).plus(OPERAND_STEP / 2.0 * a.abs().max(b.abs())).rounded_to_bf16()
    }

    /// The same with a further absolute error.
    pub fn plus(self, error: f64) -> Self {
        Self { bound: self.bound + error, ..self }
    }

    /// The same after rounding to `bf16`.
    pub fn rounded_to_bf16(self) -> Self {
        self.plus(BF16_ROUNDING * (self.value.abs() + self.bound))
    }
}

/// Fails unless each element of a matrix of `shape` is within its bound. Otherwise it prints the largest error.
pub fn check(computed: &[f32], [rows, columns]: [usize; 2], expected: impl IntoIterator<Item = Expected>) -> Result {
    let mut checked = 0;
    let mut wrong = 0;
    let mut first_wrong = None;
    let mut largest_error = 0f64;
    let mut largest_share = 0f64;
    for (index, (&got, Expected { value, bound })) in computed.iter().zip(expected).enumerate() {
        let error = (f64::from(got) - value).abs();
        checked += 1;
        if error <= bound {
            largest_error = largest_error.max(error);
            largest_share = largest_share.max(error / bound);
        } else {
            wrong += 1;
            let row = index / columns;
            let column = index % columns;
            first_wrong.get_or_insert_with(|| format!("[{row}, {column}] is {got}, not {value} within {bound:.1e}"));
        }
    }
    if checked != rows * columns || checked != computed.len() {
        return Err(format!("{checked} elements were compared, but the result is {rows}x{columns}").into());
    }
    if let Some(first) = first_wrong {
        return Err(format!("{wrong} of {checked} elements are wrong; the first at {first}").into());
    }
    if largest_error == 0.0 {
        println!("ok: all {rows}x{columns} elements equal the reference");
    } else {
        let errors = format!("largest error {largest_error:.1e}, at most {:.0}% of its bound", 100.0 * largest_share);
        println!("ok: all {rows}x{columns} elements match the reference ({errors})");
    }
    Ok(())
}

/// Prints the report of a launch that has a mistake of the kind `code`, and fails on any other outcome.
pub fn expect_mistake(outcome: Result<Report>, code: Code) -> Result {
    let Err(error) = outcome else { return Err(format!("the launch should have failed with {code}").into()) };
    if error.downcast_ref::<tt_runtime::Error>().is_none_or(|error| error.code() != code) {
        return Err(error);
    }
    println!("{error}\n\nok: that is the report that this example is meant to show; `--fixed` mends the kernel");
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wrong_missing_and_nan_elements_fail() {
        let expected = [Expected::exactly(1.0), Expected::exactly(2.0).plus(0.25)];
        assert!(check(&[1.0, 2.25], [2, 1], expected).is_ok());
        let error = check(&[1.0, 2.5], [2, 1], expected).unwrap_err().to_string();
        assert_eq!(error, "1 of 2 elements are wrong; the first at [1, 0] is 2.5, not 2 within 2.5e-1");
        assert!(check(&[1.0, f32::NAN], [2, 1], expected).is_err());
        assert!(check(&[1.0], [2, 1], expected).is_err());
    }
}
