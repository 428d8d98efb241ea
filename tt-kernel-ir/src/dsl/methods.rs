//! Every built-in method but the tile operations.

use borsh::{BorshDeserialize, BorshSerialize};

use super::Guard;

/// How a built-in method takes its receiver. That decides which methods of traits rustc would prefer to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Takes {
    /// `self`.
    Value,
    /// `&self`, of a type that is not `Copy`, with no argument that is generic.
    Shared,
    /// `&self`, of any other type.
    SharedCopy,
    /// `&self`, of a type that is only ever behind a reference.
    Unsized,
    /// `&mut self`.
    Mutable,
    /// The method belongs to what the type dereferences to, or the type lacks it.
    Elsewhere,
    /// `self`, in a trait of the standard library, so that rustc reports a rival itself.
    Standard,
}

/// The kind of value that has a method.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names say it")]
pub enum Family {
    Handle,
    Sequence,
    Option,
    Bool,
    Integer,
    Signed,
    Unsigned,
    Float,
}

/// Some types that have a method.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Receivers {
    /// What kind of value they are.
    pub family: Family,
    /// The types, with `|` between them. `P` stands for a kind of page, `N` for a NoC, `A` for the width of DST, `S`
    /// for its sharing, `T` for a tensor, `I` for an integer and `L` for a length.
    pub types: &'static str,
}

macro_rules! receivers {
    ($($name:ident: $family:ident $types:literal;)*) => {
        $(const $name: Receivers = Receivers { family: Family::$family, types: $types };)*
    };
}

// What a `Shard` dereferences to depends on its tensor, and rustc must know that to look for a method.
receivers! {
    ENDS: Handle "Producer<P>|Consumer<P>|Local<P>";
    WINDOWS: Handle "Reserved<'_, P>|Waited<'_, P>";
    RESERVED: Handle "Reserved<'_, P>";
    WAITED: Handle "Waited<'_, P>";
    HOLDERS: Handle "Reserved<'_, P>|Waited<'_, P>|Scratch<P>|Shard<Input<P>>|Shard<Output<P>>|Shard<InOut<P>>";
    PAGES: Handle "Back<P>";
    TENSORS: Handle "Input<P>|Output<P>|InOut<P>";
    TENSOR_PAGE: Handle "TensorPage<P, T>";
    SHARDS: Handle "Shard<Input<P>>|Shard<Output<P>>|Shard<InOut<P>>";
    IN_OUT_SHARD: Handle "Shard<InOut<P>>";
    BANKS: Handle "Banks<T>";
    BANK: Handle "Bank<T>";
    MOVERS: Handle "Noc<N>|Transaction<N>";
    NOC: Handle "Noc<N>";
    NOC_RECT: Handle "NocRect<N>";
    SEMAPHORE: Handle "Semaphore";
    REGISTERS: Handle "DstRegs<A, S>";
    DST: Handle "Dst<'_, P>";
    SLOT: Handle "Slot<P>";
    FABRIC: Handle "Fabric";
    CONNECTION: Handle "Connection<N>";
    FREE_SLOT: Handle "FreeSlot<'_, N>";
    ARRAY: Sequence "[I; L]";
    RANGE: Sequence "Range<I>";
    RANGES: Sequence "Range<I>|RangeInclusive<I>";
    UNCOUNTED: Sequence "RangeInclusive<u32>|Range<u64>";
    SPAN: Sequence "Span";
    CORES: Sequence "Cores";
    COPIES: Sequence "integer|f32|f64|[I; L]|Span|Core|Cores|Range<I>";
    OPTION: Option "Option<I>";
    OPTION_OF_REFERENCE: Option "Option<&I>";
    BOOL: Bool "bool";
    INTEGERS: Integer "integer";
    SIGNED: Signed "integer";
    UNSIGNED: Unsigned "integer";
    FLOATS: Float "f32|f64";
}

/// What a method does to its receiver.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    /// It leaves the receiver's variables as they are.
    Keeps,
    /// It returns a guard.
    Opens(Guard),
    /// It ends the guard.
    Closes,
    /// It changes the length of a window.
    Resizes,
    /// It changes plain data in place.
    Changes,
}

/// Calls `$callback!` with the table of methods. A row is a variant, the method's name, who has it and how they take
/// `self`, and what it does to its receiver if that is anything.
#[macro_export]
macro_rules! for_intrinsics {
    ($callback:ident) => { $callback! {
        // Buffers and windows.
        Wait wait [Mutable ENDS] => Opens(Guard::Waited);
        Reserve reserve [Mutable ENDS] => Opens(Guard::Reserved);
        Depth depth [Shared ENDS, Elsewhere TENSORS];
        Pop pop [Value WINDOWS] => Closes;
        Push push [Value WINDOWS] => Closes;
        PopFirst pop_first [Mutable WAITED] => Resizes;
        PushFirst push_first [Mutable RESERVED] => Resizes;
        GrowTo grow_to [Mutable WINDOWS] => Resizes;
        Truncate truncate [Mutable WINDOWS] => Resizes;

        // Pages.
        On on [Elsewhere HOLDERS, Unsized PAGES];
        Keep keep [Elsewhere HOLDERS];
        Load load [Unsized PAGES];
        LoadBits load_bits [Unsized PAGES];
        LoadIn load_in [Unsized PAGES];
        Width width [Value CORES, Shared ENDS, Elsewhere HOLDERS, Unsized PAGES, Elsewhere TENSORS];

        // Tensors.
        Page page [Value TENSORS];
        Part part [Value TENSOR_PAGE];
        Pages pages [Value TENSORS, Value BANKS, Value BANK, Shared SHARDS];
        PageRows page_rows [Value TENSORS, Shared SHARDS];
        PageColumns page_columns [Value TENSORS, Shared SHARDS];
        PageWidth page_width [Value TENSORS, Value BANKS];
        Shape shape [Value TENSORS, Shared SHARDS];
        Stride stride [Elsewhere TENSORS, Shared SHARDS];
        FirstRow first_row [Elsewhere TENSORS, Shared SHARDS];
        FirstColumn first_column [Elsewhere TENSORS, Shared SHARDS];
        Front front [SharedCopy IN_OUT_SHARD];
        Banks banks [Elsewhere TENSORS, Value BANKS];
        Bank bank [Value BANKS];
        Run run [Value BANK];

        // The NoC.
        Read read [Value MOVERS];
        Write write [Value MOVERS, Value FREE_SLOT];
        ReadBarrier read_barrier [Value MOVERS];
        Flush flush [Value MOVERS];
        WriteBarrier write_barrier [Value MOVERS];
        AtomicBarrier atomic_barrier [Value NOC];
        Transaction transaction [Value NOC];
        Here here [Value NOC, Shared REGISTERS];
        Locate locate [Value NOC, Value FABRIC];
        Cover cover [Value NOC, Value FABRIC];
        Others others [Value NOC_RECT];
        Multicast multicast [Value NOC];
        MulticastLinked multicast_linked [Value NOC];
        MulticastInto multicast_into [Value NOC];
        Zero zero [Value NOC];
        Store store [Value NOC];
        StoreBits store_bits [Value NOC];
        Fill fill [Value NOC];

        // Semaphores.
        Increment increment [Value NOC, Value FREE_SLOT];
        Set set [Value NOC, Value SEMAPHORE];
        MulticastSet multicast_set [Value NOC];
        WaitEq wait_eq [Value SEMAPHORE];
        WaitMin wait_min [Value SEMAPHORE];

        // DST.
        Acquire acquire [Mutable REGISTERS] => Opens(Guard::Math);
        Commit commit [Value DST] => Closes;
        Release release [Value DST] => Closes;
        Tilize tilize [Mutable REGISTERS];
        Untilize untilize [Mutable REGISTERS];
        MatmulBlock matmul_block [SharedCopy DST];
        MatmulBlockTransposed matmul_block_transposed [SharedCopy DST];
        Pack pack [Unsized SLOT];
        PackAdd pack_add [Unsized SLOT];
        PackRelu pack_relu [Unsized SLOT];

        // The fabric.
        Mesh mesh [Value FABRIC];
        Chip chip [Value FABRIC];
        Rows rows [Value FABRIC];
        Columns columns [Value FABRIC];
        Planes planes [Value FABRIC];
        HasNeighbour has_neighbour [Value FABRIC];
        Hops hops [Value FABRIC];
        Line line [Value FABRIC];
        Sparse sparse [Value FABRIC];
        Connect connect [Value FABRIC] => Opens(Guard::Connection);
        Slot slot [Mutable CONNECTION];
        Close close [Value CONNECTION] => Closes;
        Scatter scatter [Value FREE_SLOT];
        WriteThenIncrement write_then_increment [Value FREE_SLOT];
        Unflushed unflushed [Value FREE_SLOT];

        // Ranges, spans, arrays and slices.
        Len len [Elsewhere ARRAY, Shared RANGE, Elsewhere UNCOUNTED, Value SPAN, Value CORES, Elsewhere HOLDERS, Unsized PAGES, Value NOC_RECT, Shared REGISTERS];
        IsEmpty is_empty [Elsewhere ARRAY, Shared RANGES, Value SPAN, Value CORES, Elsewhere HOLDERS, Unsized PAGES, Value NOC_RECT];
        Contains contains [Elsewhere ARRAY, Shared RANGES, Value SPAN, Value CORES];
        Height height [Value CORES];
        Swap swap [Elsewhere ARRAY] => Changes;
        Get get [Elsewhere ARRAY];
        Iter iter [Elsewhere ARRAY];
        IterMut iter_mut [Elsewhere ARRAY];
        IntoIter into_iter [Standard ARRAY];
        StepBy step_by [Elsewhere ARRAY, Value SPAN];
        Rev rev [Elsewhere ARRAY, Value SPAN];
        Enumerate enumerate [Elsewhere ARRAY, Elsewhere SPAN];
        Clone clone [SharedCopy COPIES];

        // `Option`.
        IsSome is_some [SharedCopy OPTION];
        IsNone is_none [SharedCopy OPTION];
        IsSomeAnd is_some_and [Value OPTION];
        IsNoneOr is_none_or [Value OPTION];
        Unwrap unwrap [Value OPTION];
        Expect expect [Value OPTION];
        UnwrapOr unwrap_or [Value OPTION];
        UnwrapOrElse unwrap_or_else [Value OPTION];
        Map map [Value OPTION];
        MapOr map_or [Value OPTION];
        AndThen and_then [Value OPTION];
        Filter filter [Value OPTION];
        Or or [Value OPTION];
        Zip zip [Value OPTION];
        Copied copied [Value OPTION_OF_REFERENCE];
        AsRef as_ref [SharedCopy OPTION];
        AsMut as_mut [Mutable OPTION];
        Take take [Mutable OPTION] => Changes;
        Replace replace [Mutable OPTION] => Changes;
        Then then [Value BOOL];
        ThenSome then_some [Value BOOL];

        // Numbers.
        Min min [Standard INTEGERS, Standard BOOL, Value FLOATS];
        Max max [Standard INTEGERS, Standard BOOL, Value FLOATS];
        Clamp clamp [Standard INTEGERS, Standard BOOL, Value FLOATS];
        Abs abs [Value SIGNED, Value FLOATS];
        Signum signum [Value SIGNED];
        UnsignedAbs unsigned_abs [Value SIGNED];
        IsPositive is_positive [Value SIGNED];
        IsNegative is_negative [Value SIGNED];
        DivCeil div_ceil [Value UNSIGNED];
        IsMultipleOf is_multiple_of [Value UNSIGNED];
        NextMultipleOf next_multiple_of [Value UNSIGNED];
        IsPowerOfTwo is_power_of_two [Value UNSIGNED];
        NextPowerOfTwo next_power_of_two [Value UNSIGNED];
        AbsDiff abs_diff [Value INTEGERS];
        Pow pow [Value INTEGERS];
        Ilog2 ilog2 [Value INTEGERS];
        DivEuclid div_euclid [Value INTEGERS];
        RemEuclid rem_euclid [Value INTEGERS];
        CountOnes count_ones [Value INTEGERS];
        CountZeros count_zeros [Value INTEGERS];
        LeadingZeros leading_zeros [Value INTEGERS];
        TrailingZeros trailing_zeros [Value INTEGERS];
        RotateLeft rotate_left [Value INTEGERS];
        RotateRight rotate_right [Value INTEGERS];
        CheckedAdd checked_add [Value INTEGERS];
        CheckedSub checked_sub [Value INTEGERS];
        WrappingAdd wrapping_add [Value INTEGERS];
        WrappingSub wrapping_sub [Value INTEGERS];
        WrappingMul wrapping_mul [Value INTEGERS];
        WrappingNeg wrapping_neg [Value INTEGERS];
        WrappingShl wrapping_shl [Value INTEGERS];
        WrappingShr wrapping_shr [Value INTEGERS];
        SaturatingAdd saturating_add [Value INTEGERS];
        SaturatingSub saturating_sub [Value INTEGERS];
        SaturatingMul saturating_mul [Value INTEGERS];
        Sqrt sqrt [Value FLOATS];
        Recip recip [Value FLOATS];
        Floor floor [Value FLOATS];
        Ceil ceil [Value FLOATS];
        Trunc trunc [Value FLOATS];
        IsNan is_nan [Value FLOATS];
        IsFinite is_finite [Value FLOATS];
        IsInfinite is_infinite [Value FLOATS];
        ToBits to_bits [Value FLOATS];
    } };
}

macro_rules! intrinsics {
    ($($variant:ident $name:ident [$($takes:ident $receivers:ident),*] $(=> $protocol:expr)?;)*) => {
        /// A built-in method.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
        pub enum Intrinsic {
            $(#[doc = concat!("`", stringify!($name), "`")] $variant,)*
        }

        impl Intrinsic {
            /// Every one of them.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The method with this name.
            pub fn from_name(name: &str) -> Option<Self> {
                match name { $(stringify!($name) => Some(Self::$variant),)* _ => None }
            }

            /// Its name.
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => stringify!($name),)* }
            }

            /// The types that have it, and how they take `self`.
            pub fn receivers(self) -> &'static [(Takes, Receivers)] {
                match self { $(Self::$variant => &[$((Takes::$takes, $receivers)),*],)* }
            }

            /// What it does to its receiver.
            pub fn protocol(self) -> Protocol {
                use Protocol::*;
                match self { $(Self::$variant => [$($protocol,)? Keeps][0],)* }
            }
        }
    };
}

for_intrinsics!(intrinsics);

impl Intrinsic {
    /// Whether some value of `family` has this method.
    pub fn is_of(self, family: Family) -> bool {
        self.receivers().iter().any(|(_, receivers)| receivers.family == family)
    }

    /// Whether a number or a `bool` has it.
    pub fn is_of_scalars(self) -> bool {
        use Family::*;
        [Bool, Integer, Signed, Unsigned, Float].into_iter().any(|family| self.is_of(family))
    }

    /// Whether it calls a closure that it is given.
    pub fn calls_closure(self) -> bool {
        use Intrinsic::*;
        matches!(self, IsSomeAnd | IsNoneOr | UnwrapOrElse | Map | MapOr | AndThen | Filter | Then)
    }

    /// Whether any type has it that a trait of the standard library bounds, as `Ord` gives `min`.
    pub fn is_standard(self) -> bool {
        matches!(self, Self::Min | Self::Max | Self::Clamp | Self::Clone)
    }
}
