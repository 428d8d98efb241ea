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
    SENDERS: Handle "Noc<N>|Transaction<N>|VirtualChannel<N>";
    UNTAGGED: Handle "Noc<N>|VirtualChannel<N>";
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

/// Calls `$callback!` with the table of methods. A row is a variant, the method's name and arguments, who has it and how
/// they take `self`, and what it does to its receiver if that is anything.
///
/// The arguments are for the builder, which has one type for all receivers. Where some receivers take others, `or`
/// gives that form a name of its own. A row without arguments is left out of the builder: the method takes a closure,
/// or a vector function, or concerns Rust's moves and borrows.
#[macro_export]
macro_rules! for_intrinsics {
    ($callback:ident) => { $callback! {
        // Buffers and windows.
        Wait wait(pages) [Mutable ENDS] => Opens(Guard::Waited);
        Reserve reserve(pages) [Mutable ENDS] => Opens(Guard::Reserved);
        Depth depth() [Shared ENDS, Elsewhere TENSORS];
        MoveTo move_to(elements) [Mutable ENDS];
        Pop pop() [Value WINDOWS] => Closes;
        Push push() [Value WINDOWS] => Closes;
        PopFirst pop_first(pages) [Mutable WAITED] => Resizes;
        PushFirst push_first(pages) [Mutable RESERVED] => Resizes;
        GrowTo grow_to(pages) [Mutable WINDOWS] => Resizes;
        Truncate truncate(pages) [Mutable WINDOWS] => Resizes;

        // Pages.
        On on(core) [Elsewhere HOLDERS, Unsized PAGES];
        Keep keep() [Elsewhere HOLDERS];
        Load load(index) or load_semaphore() [Unsized PAGES, Value SEMAPHORE];
        LoadBits load_bits(index) [Unsized PAGES];
        LoadIn load_in(index, range) [Unsized PAGES];
        Width width() [Value CORES, Shared ENDS, Elsewhere HOLDERS, Unsized PAGES, Elsewhere TENSORS];

        // Tensors.
        Page page(index) [Value TENSORS];
        ShardRun shard_run(shard, first, count) [Value TENSORS];
        Part part(elements) [Value TENSOR_PAGE];
        Pages pages() [Value TENSORS, Value BANKS, Value BANK, Shared SHARDS];
        PageRows page_rows() [Value TENSORS, Shared SHARDS];
        PageColumns page_columns() [Value TENSORS, Shared SHARDS];
        PageWidth page_width() [Value TENSORS, Value BANKS];
        Shape shape() [Value TENSORS, Shared SHARDS];
        Stride stride() [Elsewhere TENSORS, Shared SHARDS];
        FirstRow first_row() [Elsewhere TENSORS, Shared SHARDS];
        FirstColumn first_column() [Elsewhere TENSORS, Shared SHARDS];
        Front front() [SharedCopy IN_OUT_SHARD];
        Banks banks() [Elsewhere TENSORS, Value BANKS];
        Bank bank(index) [Value BANKS];
        Run run(first, count) [Value BANK];

        // The NoC.
        Read read(from, to) [Value SENDERS];
        Write write(from, to) or write_to_chips(chips, from, to) [Value SENDERS, Value FREE_SLOT];
        SetReadState set_read_state(from) [Value SENDERS];
        SetWriteState set_write_state(to) [Value SENDERS];
        ReadWithState read_with_state(from, to) [Value SENDERS];
        WriteWithState write_with_state(from, to) [Value SENDERS];
        ReadBarrier read_barrier() [Value MOVERS];
        Flush flush() [Value MOVERS];
        WriteBarrier write_barrier() [Value MOVERS];
        AtomicBarrier atomic_barrier() [Value NOC];
        Transaction transaction(id) [Value UNTAGGED];
        VirtualChannel virtual_channel(channel) [Value NOC];
        Here here() [Value NOC, Shared REGISTERS];
        Locate locate(core) or locate_chip(mesh, chip) [Value NOC, Value FABRIC];
        Cover cover(cores) or cover_chips(first, last) [Value NOC, Value FABRIC];
        Others others() [Value NOC_RECT];
        Multicast multicast(pages, cores) [Value NOC];
        MulticastLinked multicast_linked(pages, cores) [Value NOC];
        MulticastInto multicast_into(from, to, cores) [Value NOC];
        MulticastIntoLinked multicast_into_linked(from, to, cores) [Value NOC];
        Zero zero(pages) [Value NOC];
        Store store(page, index, value) [Value NOC];
        StoreBits store_bits(page, index, bits) [Value NOC];
        Fill fill(pages, value) [Value NOC];

        // Semaphores.
        Increment increment(semaphore, core, amount) or increment_on_chips(chips, semaphore, core, amount) [Value UNTAGGED, Value FREE_SLOT];
        Set set(value) or set_on(semaphore, core, value) [Value UNTAGGED, Value SEMAPHORE];
        MulticastSet multicast_set(semaphore, cores, value) [Value NOC];
        MulticastSetAll multicast_set_all(semaphore, cores, value) [Value NOC];
        WaitEq wait_eq(value) [Value SEMAPHORE];
        WaitMin wait_min(value) [Value SEMAPHORE];
        WaitField wait_field(bits, value) [Value SEMAPHORE];

        // DST.
        Acquire acquire() [Mutable REGISTERS] => Opens(Guard::Math);
        Commit commit() [Value DST] => Closes;
        Release release() [Value DST] => Closes;
        Tilize tilize(rows, tiles) [Mutable REGISTERS];
        Untilize untilize(tiles, rows) [Mutable REGISTERS];
        MatmulBlock matmul_block(a, b, shape) [SharedCopy DST];
        MatmulBlockTransposed matmul_block_transposed(a, b, shape) [SharedCopy DST];
        SortColumns sort_columns(descending) [SharedCopy DST];
        CompareAndSwap compare_and_swap() [SharedCopy DST];
        PackRows pack_rows(rows) [SharedCopy DST];
        CallVector call_vector [SharedCopy DST];
        CallVectorCol call_vector_col [SharedCopy DST];
        ApplyVector apply_vector [Unsized SLOT];
        ApplyVectorWith apply_vector_with [Unsized SLOT];
        Pack pack(to) [Unsized SLOT];
        PackAdd pack_add(to) [Unsized SLOT];
        PackRelu pack_relu(to) [Unsized SLOT];

        // The fabric.
        Mesh mesh() [Value FABRIC];
        Chip chip() [Value FABRIC];
        Rows rows() [Value FABRIC];
        Columns columns() [Value FABRIC];
        Planes planes() [Value FABRIC];
        HasNeighbour has_neighbour(side) [Value FABRIC];
        Hops hops(hops) [Value FABRIC];
        Line line(hops) [Value FABRIC];
        Sparse sparse(mask) [Value FABRIC];
        Connect connect(noc, toward, plane) [Value FABRIC] => Opens(Guard::Connection);
        Slot slot() [Mutable CONNECTION];
        Close close() [Value CONNECTION] => Closes;
        Scatter scatter(chips, from, to) [Value FREE_SLOT];
        WriteThenIncrement write_then_increment(chips, from, to, semaphore, core, amount) [Value FREE_SLOT];
        Unflushed unflushed() [Value FREE_SLOT];

        // Ranges, spans, arrays and slices.
        Len len() [Elsewhere ARRAY, Shared RANGE, Elsewhere UNCOUNTED, Value SPAN, Value CORES, Elsewhere HOLDERS, Unsized PAGES, Value NOC_RECT, Shared REGISTERS];
        IsEmpty is_empty() [Elsewhere ARRAY, Shared RANGES, Value SPAN, Value CORES, Elsewhere HOLDERS, Unsized PAGES, Value NOC_RECT];
        Contains contains(item) [Elsewhere ARRAY, Shared RANGES, Value SPAN, Value CORES];
        Height height() [Value CORES];
        Swap swap [Elsewhere ARRAY] => Changes;
        Get get(index) [Elsewhere ARRAY];
        First first() [Elsewhere ARRAY];
        Last last() [Elsewhere ARRAY];
        Iter iter() [Elsewhere ARRAY];
        IterMut iter_mut [Elsewhere ARRAY];
        IntoIter into_iter [Standard ARRAY];
        StepBy step_by(step) [Elsewhere ARRAY, Value SPAN];
        Rev rev() [Elsewhere ARRAY, Value SPAN];
        Enumerate enumerate() [Elsewhere ARRAY, Elsewhere SPAN];
        Clone clone [SharedCopy COPIES];

        // `Option`.
        IsSome is_some() [SharedCopy OPTION];
        IsNone is_none() [SharedCopy OPTION];
        IsSomeAnd is_some_and [Value OPTION];
        IsNoneOr is_none_or [Value OPTION];
        Unwrap unwrap() [Value OPTION];
        Expect expect [Value OPTION];
        UnwrapOr unwrap_or(default) [Value OPTION];
        UnwrapOrElse unwrap_or_else [Value OPTION];
        Map map [Value OPTION];
        MapOr map_or [Value OPTION];
        AndThen and_then [Value OPTION];
        Filter filter [Value OPTION];
        Or or(other) [Value OPTION];
        Zip zip(other) [Value OPTION];
        Copied copied() [Value OPTION_OF_REFERENCE];
        AsRef as_ref [SharedCopy OPTION];
        AsMut as_mut [Mutable OPTION];
        Take take [Mutable OPTION] => Changes;
        Replace replace [Mutable OPTION] => Changes;
        Then then [Value BOOL];
        ThenSome then_some(item) [Value BOOL];

        // Numbers.
        Min min(other) [Standard INTEGERS, Standard BOOL, Value FLOATS];
        Max max(other) [Standard INTEGERS, Standard BOOL, Value FLOATS];
        Clamp clamp(least, greatest) [Standard INTEGERS, Standard BOOL, Value FLOATS];
        Abs abs() [Value SIGNED, Value FLOATS];
        Signum signum() [Value SIGNED];
        UnsignedAbs unsigned_abs() [Value SIGNED];
        IsPositive is_positive() [Value SIGNED];
        IsNegative is_negative() [Value SIGNED];
        DivCeil div_ceil(other) [Value UNSIGNED];
        IsMultipleOf is_multiple_of(other) [Value UNSIGNED];
        NextMultipleOf next_multiple_of(other) [Value UNSIGNED];
        IsPowerOfTwo is_power_of_two() [Value UNSIGNED];
        NextPowerOfTwo next_power_of_two() [Value UNSIGNED];
        AbsDiff abs_diff(other) [Value INTEGERS];
        Pow pow(exponent) [Value INTEGERS];
        Ilog2 ilog2() [Value INTEGERS];
        DivEuclid div_euclid(other) [Value INTEGERS];
        RemEuclid rem_euclid(other) [Value INTEGERS];
        CountOnes count_ones() [Value INTEGERS];
        CountZeros count_zeros() [Value INTEGERS];
        LeadingZeros leading_zeros() [Value INTEGERS];
        TrailingZeros trailing_zeros() [Value INTEGERS];
        RotateLeft rotate_left(bits) [Value INTEGERS];
        RotateRight rotate_right(bits) [Value INTEGERS];
        CheckedAdd checked_add(other) [Value INTEGERS];
        CheckedSub checked_sub(other) [Value INTEGERS];
        WrappingAdd wrapping_add(other) [Value INTEGERS];
        WrappingSub wrapping_sub(other) [Value INTEGERS];
        WrappingMul wrapping_mul(other) [Value INTEGERS];
        WrappingNeg wrapping_neg() [Value INTEGERS];
        WrappingShl wrapping_shl(bits) [Value INTEGERS];
        WrappingShr wrapping_shr(bits) [Value INTEGERS];
        SaturatingAdd saturating_add(other) [Value INTEGERS];
        SaturatingSub saturating_sub(other) [Value INTEGERS];
        SaturatingMul saturating_mul(other) [Value INTEGERS];
        Sqrt sqrt() [Value FLOATS];
        Recip recip() [Value FLOATS];
        Floor floor() [Value FLOATS];
        Ceil ceil() [Value FLOATS];
        Trunc trunc() [Value FLOATS];
        IsNan is_nan() [Value FLOATS];
        IsFinite is_finite() [Value FLOATS];
        IsInfinite is_infinite() [Value FLOATS];
        ToBits to_bits() [Value FLOATS];
    } };
}

macro_rules! intrinsics {
    ($(
        $variant:ident $name:ident $(($($argument:ident),*))? $(or $other:ident $others:tt)?
        [$($takes:ident $receivers:ident),*] $(=> $protocol:expr)?;
    )*) => {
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

    /// Whether a handle has it whose type is called `name`, such as `Producer`. `Back` stands for `Front` too.
    pub fn is_of_handle(self, name: &str) -> bool {
        // A tensor dereferences to nothing, so it lacks what is elsewhere.
        let owners = self.receivers().iter().filter(|row| **row != (Takes::Elsewhere, TENSORS));
        owners.flat_map(|(_, receivers)| receivers.types.split('|')).any(|ty| ty.split('<').next() == Some(name))
    }

    /// Whether a number or a `bool` has it.
    pub fn is_of_scalars(self) -> bool {
        use Family::*;
        [Bool, Integer, Signed, Unsigned, Float].into_iter().any(|family| self.is_of(family))
    }

    /// Whether its first argument names a `#[vector]` function.
    pub fn calls_vector_function(self) -> bool {
        matches!(self, Self::CallVector | Self::CallVectorCol | Self::ApplyVector | Self::ApplyVectorWith)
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
