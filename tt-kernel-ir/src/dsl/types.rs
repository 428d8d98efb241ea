//! The types of the prelude.

use borsh::{BorshDeserialize, BorshSerialize};

/// What a type of the DSL is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TypeClass {
    /// Plain data, which the host has too.
    Data,
    /// Part of a core: a NoC, the fabric or the DST registers.
    Processor,
    /// A tensor, or a view of one.
    Tensor,
    /// An end of a buffer, or scratch.
    Buffer,
    /// A semaphore.
    Semaphore,
    /// Something that every path must close.
    Guard(Guard),
    /// Anything else that exists only in a kernel.
    Handle,
}

/// Something that a kernel has opened.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Guard {
    /// A window at the back of a buffer.
    Reserved,
    /// A window at its front.
    Waited,
    /// DST, before `commit`.
    Math,
    /// DST, after `commit`.
    Packing,
    /// A connection to a router of the fabric.
    Connection,
}

macro_rules! types {
    ($($name:ident: $class:expr $(, $paged:ident)?;)*) => {
        /// A type of the prelude.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
        #[allow(missing_docs, reason = "each is named after the type that it stands for")]
        pub enum DslType { $($name),* }

        impl DslType {
            /// The type that has this name in the prelude.
            pub fn from_name(name: &str) -> Option<Self> {
                match name { $(stringify!($name) => Some(Self::$name),)* _ => None }
            }

            /// Its name in the prelude.
            pub fn name(self) -> &'static str {
                match self { $(Self::$name => stringify!($name),)* }
            }

            /// What it is for.
            pub fn class(self) -> TypeClass {
                use TypeClass::*;
                match self { $(Self::$name => $class,)* }
            }

            /// Whether its last argument is a format or a kind of page.
            pub fn is_paged(self) -> bool {
                match self { $(Self::$name => !stringify!($($paged)?).is_empty(),)* }
            }
        }
    };
}

types! {
    Core: Data;
    Cores: Data;
    Span: Data;
    ChipCoord: Data;
    MeshId: Data;
    Direction: Data;
    MatmulBlock: Data;
    Row: Data, paged;
    Tile16: Data, paged;
    Tile8: Data, paged;
    Tile1: Data, paged;

    Noc: Processor;
    Noc0: Processor;
    Noc1: Processor;
    Fabric: Processor;
    DstRegs: Processor;

    Input: Tensor, paged;
    Output: Tensor, paged;
    InOut: Tensor, paged;
    Shard: Tensor;
    Banks: Tensor;

    Producer: Buffer, paged;
    Consumer: Buffer, paged;
    Local: Buffer, paged;
    Scratch: Buffer, paged;
    Semaphore: Semaphore;

    Reserved: Guard(self::Guard::Reserved), paged;
    Waited: Guard(self::Guard::Waited), paged;
    Dst: Guard(self::Guard::Math);
    Connection: Guard(self::Guard::Connection);

    Front: Handle, paged;
    Back: Handle, paged;
    Remote: Handle;
    Slot: Handle;
    NocCoord: Handle;
    NocRect: Handle;
    Transaction: Handle;
    VirtualChannel: Handle;
    TensorPage: Handle;
    Bank: Handle;
    ChipAddress: Handle;
    Route: Handle;
    FreeSlot: Handle;
}

impl DslType {
    /// The fields that a kernel can name, in the order that lowering keeps them.
    pub fn fields(self) -> &'static [&'static str] {
        match self {
            Self::Core | Self::Cores => &["x", "y"],
            Self::Span => &["start", "end"],
            Self::ChipCoord => &["row", "column"],
            Self::MeshId => &["index"],
            Self::MatmulBlock => &["rows", "inner", "columns", "b_stride"],
            Self::Local => &["producer", "consumer"],
            _ => &[],
        }
    }

    /// Whether a kernel can build it with a struct literal.
    pub fn has_literal(self) -> bool {
        self.class() == TypeClass::Data && !self.fields().is_empty()
    }
}
