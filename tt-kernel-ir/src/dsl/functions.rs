//! The functions of the standard library and of the prelude that kernels may call.

use borsh::{BorshDeserialize, BorshSerialize};

macro_rules! functions {
    ($($variant:ident = $owner:ident::$name:ident,)*) => {
        /// A function that is built in.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
        pub enum Builtin {
            $(#[doc = concat!("`", stringify!($owner), "::", stringify!($name), "`")] $variant,)*
        }

        impl Builtin {
            /// Every one of them.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The module of the standard library or the type that it belongs to, and its own name.
            pub fn path(self) -> [&'static str; 2] {
                match self { $(Self::$variant => [stringify!($owner), stringify!($name)],)* }
            }
        }
    };
}

functions! {
    Swap = mem::swap,
    Replace = mem::replace,
    Min = cmp::min,
    Max = cmp::max,
    FromBits = f32::from_bits,
    CoreNew = Core::new,
    ChipCoordNew = ChipCoord::new,
    MeshIdNew = MeshId::new,
    SpanNew = Span::new,
    SpanFrom = Span::from,
    CoresNew = Cores::new,
    CoresGrid = Cores::grid,
    CoresRow = Cores::row,
    CoresColumn = Cores::column,
    CoresFrom = Cores::from,
}

impl Builtin {
    /// The free functions, which a kernel can import and call by their bare names.
    pub const IMPORTED: [Self; 4] = [Self::Swap, Self::Replace, Self::Min, Self::Max];
}
