//! Integers as polynomials of a launch's inputs, and reasoning about them. Nothing here knows of buffers.
//!
//! A condition is a polynomial that is 0 or 1, so `a && b` is `a * b`. A fact is a polynomial that is at least 0.

mod atoms;
mod evaluate;
mod linear;
mod poly;
mod scope;
mod solver;
mod sums;
#[cfg(test)]
mod tests;

pub(crate) use self::atoms::{Atoms, Definition, FLAG, Input, Kind, Range, UNBOUNDED, range_of};
pub(crate) use self::evaluate::Valuation;
pub(crate) use self::poly::{Atom, Monomial, Poly, Term};
pub(crate) use self::scope::Scope;
pub(crate) use self::sums::Rounds;
