//! Your own functions for the vector unit, exact to the bit.
//!
//! Write what one lane computes, and mark it `#[vector]`. A kernel applies it to every element of a slot. The host can
//! call it too, and measure its error and its cycles.
//!
//! ```
//! use tt_kernel::prelude::*;
//! use tt_kernel::vector::Target;
//!
//! #[vector]
//! fn soft_cap(x: f32, cap: f32) -> f32 {
//!     cap * (x / cap).tanh()
//! }
//!
//! #[device]
//! fn cap_logits(logits: &Slot) {
//!     logits.apply_vector_with(soft_cap, (30.0,));
//! }
//!
//! assert_eq!(soft_cap(1e6, 30.0), 30.0);
//! println!("{} cycles for 32 elements", soft_cap::FUNCTION.on(Target::BLACKHOLE_16).cycles());
//! ```

#[doc(inline)]
pub use tt_vector::{Accuracy, Compiled, Function, Target, Values, library};

pub use crate::device::vector::{Input, Inputs, Number, OtherInputs, Outputs};
