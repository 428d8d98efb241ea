//! The coordinate systems of a chip, each a type of its own. [`Chip`](super::Chip) converts among them.

use std::fmt;

macro_rules! coordinates {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name {
            /// The column.
            pub x: u32,
            /// The row.
            pub y: u32,
        }

        impl $name {
            /// The tile in column `x` of row `y`.
            pub const fn new(x: u32, y: u32) -> Self {
                Self { x, y }
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "({}, {})", self.x, self.y)
            }
        }
    )*};
}

coordinates! {
    /// A tile as NoC 0 numbers it, from the top left of the die. This is its physical position.
    Noc0Coord;
    /// A tile as NoC 1 numbers it, from the bottom right of the die.
    Noc1Coord;
    /// A Tensix tile as kernels address it: the same on both NoCs, and the same for any harvesting.
    TranslatedCoord;
}
