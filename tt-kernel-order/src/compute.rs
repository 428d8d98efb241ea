//! The three threads of a compute kernel.
//!
//! The unpacker waits, pops and reads tiles. The packer reserves, pushes and writes them. Math lies between the two, so
//! a pack comes after everything that was unpacked before it, and after the waits for that. Nothing else holds one
//! thread back for the other, unless the exported kernel makes them wait.

/// How the unpacker and the packer of a launch's compute kernels wait for each other, beyond what DST does.
///
/// A launch gets the first of these under which it has no race. The timing charges it, and the export enforces it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum ComputeSync {
    /// They do not, as in a kernel that is written for Metalium.
    #[default]
    Free,
    /// The packer waits for the unpacker after each `wait` and before each `push`.
    Forward,
    /// The unpacker also waits for the packer, after each `reserve` and before each `pop`.
    Both,
}
