//! Error codes. A kind of mistake has one code, whichever level finds it. The hundreds group the kinds.

use std::fmt;

macro_rules! codes {
    ($(#[doc = $summary:literal] $name:ident = $number:literal,)*) => {
        /// The kind of a mistake. Its number never changes, and the book has an entry for each.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        #[non_exhaustive]
        pub enum Code {
            $(#[doc = $summary] $name = $number,)*
        }

        impl Code {
            /// Every code, in order.
            pub const ALL: &[Self] = &[$(Self::$name),*];
        }
    };
}

codes! {
    /// Rust that kernels cannot use.
    NotInSubset = 101,
    /// A malformed or inconsistent attribute, signature or buffer declaration.
    Declaration = 102,
    /// An operation on the wrong end of a buffer.
    WrongEnd = 103,
    /// A window or DST guard used after it was closed.
    UseAfterClose = 104,
    /// A second window or DST guard while the first is open.
    AlreadyOpen = 105,
    /// Pages of different formats, or a format that lacks the operation.
    FormatMismatch = 106,
    /// A parameter that the kernel's processor does not have.
    WrongRole = 107,
    /// DST used out of the order acquire, math, commit, pack, release.
    DstOrder = 108,
    /// A coordinate of the wrong kind or for the other NoC.
    WrongCoordinate = 109,
    /// A write to an input, or a read from an output.
    TensorAccess = 110,
    /// A fabric packet sent without a connection, or without a free slot.
    NoSlot = 111,

    /// A window, DST guard or connection that is never closed.
    LeftOpen = 201,
    /// A page used while a transfer is still filling it.
    ReadInFlight = 202,
    /// A page given up or changed while a transfer is still sending it.
    SourceInFlight = 203,
    /// A kernel that ends with transfers in flight.
    ExitInFlight = 204,
    /// An index past a window, page or array.
    OutOfBounds = 205,
    /// A slot past the capacity of DST.
    DstOverflow = 206,
    /// A core that is not on the grid.
    OffGrid = 207,
    /// A window larger than its buffer.
    WindowTooLarge = 208,
    /// Integer overflow or division by zero.
    Arithmetic = 209,
    /// A vector function with more values at once than the vector unit has registers.
    TooManyValues = 210,

    /// A wait for pages that never come.
    Starved = 301,
    /// A reserve for room that is never freed.
    NeverFreed = 302,
    /// Kernels that wait for each other.
    WaitCycle = 303,
    /// Pages that are pushed and never popped.
    Unconsumed = 304,
    /// Two producers or two consumers of one buffer on a core.
    SharedEnd = 305,
    /// A buffer with no producer or no consumer.
    MissingEnd = 306,
    /// A push, pop, transfer or operand that crosses the end of its buffer.
    CrossesEnd = 307,
    /// Buffers that do not fit in L1.
    L1Budget = 308,
    /// Arguments that break a `#[requires]`.
    Requirement = 309,
    /// Two kernels on one processor or one NoC of a core.
    SharedProcessor = 310,
    /// More buffers or semaphores than a core has.
    TooManyResources = 311,
    /// A warning: buffers or semaphores that `cargo check` cannot check.
    Unchecked = 312,
    /// A program that demands proof, and is not proved.
    NotProved = 313,

    /// A wait for a semaphore value that never comes.
    SemaphoreDeadlock = 401,
    /// A page or bank that the tensor does not have.
    PageOutOfRange = 402,
    /// A transfer whose addresses the chip cannot align.
    Misaligned = 403,
    /// A transfer or operation whose two sides differ in size.
    SizeMismatch = 404,
    /// A transfer to a core that lacks the buffer, shard or semaphore.
    MissingOnCore = 405,
    /// An output with pages that no kernel wrote.
    OutputUnwritten = 406,
    /// A failed `assert!`.
    Assertion = 407,
    /// A kernel that did not stop within the step limit.
    StepLimit = 408,
    /// An operation that the hardware leaves undefined for these formats or this DST mode.
    UnsupportedMath = 409,
    /// A linked multicast that no multicast to the same cores follows.
    OpenLink = 410,
    /// Not a mistake: something that `verify` cannot check without data.
    Undecided = 411,
    /// A chip, link or routing plane that the fabric does not have, or a route that a connection cannot take.
    NoRoute = 412,
    /// A multicast whose chips lie in more than one mesh.
    AcrossMeshes = 413,
    /// Two connections to one router at once.
    SharedChannel = 414,
    /// A write to a chip that may not have started its launch.
    EarlyWrite = 415,
    /// Routers that wait for each other round a ring.
    FabricDeadlock = 416,
    /// A transfer to or from a circular buffer of a core whose cursor is elsewhere.
    RemoteCursor = 417,
    /// A write to another chip, on which the tensor has another address.
    RemoteAddress = 418,
    /// A stateful transfer that the state of its NoC does not fit.
    WrongState = 419,
    /// A move of a buffer beyond its slack, or one that its other end does not follow.
    WrongMove = 420,

    /// Two accesses to memory, one a write, that nothing orders.
    DataRace = 501,
    /// Two operations on a semaphore whose order decides the outcome.
    SemaphoreRace = 502,
    /// A result that depends on memory that nothing wrote, or that is left over from a page that was popped.
    Unwritten = 503,
    /// A result that depends on the padding of an input.
    PaddingDependence = 504,
    /// A sum that the fault in Wormhole's 32-bit DST made 2^27 times too large.
    DstFault = 505,
    /// An infinity or NaN that reaches the matrix unit, which would take it for a number.
    NonFinite = 506,
    /// A maximum whose scaler is not 1.
    MaximumScaler = 507,
    /// A write over a live page of another buffer in the same memory.
    LiveOverlap = 508,

    /// A shape, layout or amount of data that does not fit the request.
    Shape = 601,
    /// A tensor that does not fit in the memory that is left.
    OutOfMemory = 602,
    /// A board, grid or harvesting that does not exist.
    Board = 603,
    /// A launch whose cores or arguments do not fit the program.
    Launch = 604,
    /// A tensor of another device.
    ForeignTensor = 605,
    /// A file that cannot be read or written, is cut short, or holds an unsupported type.
    File = 606,

    /// A launch that needs something that TT-Metalium or ttnn lacks.
    NotExportable = 701,
    /// A folder that an export cannot be written to, or not without loss.
    ExportFolder = 702,
    /// TT-Metalium cannot be started, fails, ends or gives no answer.
    Worker = 703,
    /// A launch whose bits on TT-Metalium are not the model's.
    DeviceDiffers = 704,

    /// A model that contradicts itself or its format.
    BadModel = 801,
    /// An operation, a type or an attribute that the compiler does not have.
    UnsupportedModel = 802,
    /// An input of a model that is missing, unknown, or of another type or shape.
    ModelInput = 803,
    /// A model past one of the compiler's limits.
    ModelLimit = 804,
    /// A 64-bit integer that does not fit the chip's 32 bits.
    IntegerRange = 805,
}

impl Code {
    /// The mistakes of the higher hundreds that the compiler finds too, by running several cores.
    #[doc(hidden)]
    pub const BETWEEN_CORES: [Self; 8] = [
        Self::SemaphoreDeadlock,
        Self::MissingOnCore,
        Self::OpenLink,
        Self::NoRoute,
        Self::EarlyWrite,
        Self::RemoteCursor,
        Self::DataRace,
        Self::SemaphoreRace,
    ];

    /// The errors about tensors and what pages hold, which are found in a program that states its tensors.
    pub const OF_CONTENTS: [Self; 8] = [
        Self::PageOutOfRange,
        Self::Misaligned,
        Self::SizeMismatch,
        Self::OutputUnwritten,
        Self::Assertion,
        Self::UnsupportedMath,
        Self::Unwritten,
        Self::PaddingDependence,
    ];
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "TT{:04}", *self as u32)
    }
}
