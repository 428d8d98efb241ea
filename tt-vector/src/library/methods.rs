//! The methods of a slot that are functions of the library.

use std::sync::OnceLock;

use tt_kernel_ir::{Arch, TileOp};

use crate::function::Marked;
use crate::routine::{Routine, Scalars};
use crate::source::Source;
use crate::{Target, library};

fn source_of(op: TileOp) -> Option<&'static Source> {
    Some(match op {
        TileOp::Exp => library::exp::SOURCE,
        TileOp::Recip => library::recip::SOURCE,
        TileOp::Sqrt => library::sqrt::SOURCE,
        TileOp::Rsqrt => library::rsqrt::SOURCE,
        TileOp::Log => library::log::SOURCE,
        TileOp::Tanh => library::tanh::SOURCE,
        TileOp::Sigmoid => library::sigmoid::SOURCE,
        TileOp::Gelu => library::gelu::SOURCE,
        TileOp::Silu => library::silu::SOURCE,
        TileOp::Sin => library::sin::SOURCE,
        TileOp::Cos => library::cos::SOURCE,
        TileOp::Erf => library::erf::SOURCE,
        TileOp::DivSlot => library::div::SOURCE,
        _ => return None,
    })
}

/// The routine of an operation whose work is `Work::Library`. It takes the operation's own slot first.
pub fn routine_of(op: TileOp, target: Target) -> &'static Routine {
    static ROUTINES: [[OnceLock<&Routine>; 4]; TileOp::ALL.len()] =
        [const { [const { OnceLock::new() }; 4] }; TileOp::ALL.len()];
    let column = 2 * usize::from(target.arch == Arch::Blackhole) + usize::from(target.is_wide);
    ROUTINES[op as usize][column].get_or_init(|| {
        let source = source_of(op).expect("the table says which operations are in the library");
        Routine::of(source, target, Scalars::default()).expect("a test compiles every function of the library")
    })
}
