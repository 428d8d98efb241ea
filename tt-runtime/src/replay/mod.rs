//! A launch that has been safe before pays only for its data.
//!
//! # Algorithm
//!
//! While the engine runs a launch, it [records](recording) each thing that it does to bytes as an [`Op`]: a step of
//! math, a copy of part of a page, a fill. Every page that an op makes gets a new [`PageName`]. A whole page that moves
//! only takes its name along, so most transfers leave no op.
//!
//! The device keeps the recording and the report in its [`cache`], under a [`key`]. When that key comes again, the
//! recording is [linked](link) into a tape, once, and the tape is [played](play) on the new contents of the tensors.
//! Nothing is interpreted, ordered or timed, and the cores run side by side on all host threads.
//!
//! # Invariants
//!
//! - The engine's course depends only on the key and on the bytes that it looks at: the elements that kernels load, and
//!   the scalers of maxima. Each such look is an op that expects the same again.
//! - The first attempt at a launch takes no other byte of data into account, not even to see that a factor is zero. An
//!   attempt that does so is not recorded, and neither is one that prints.
//! - Checks of values are steps of math, so a replay makes them all.
//! - A replay reports no mistake. If a check or an expectation fails it changes nothing, and the engine runs the launch.

mod cache;
mod key;
mod link;
mod op;
mod play;
mod recording;

pub(crate) use self::cache::{LaunchCache, run, verify};
pub(crate) use self::op::{Change, Lane, Op, PageName, fill_elements};
pub(crate) use self::recording::Recording;
