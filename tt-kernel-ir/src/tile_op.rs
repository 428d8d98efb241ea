//! The table of operations on a DST slot. The DSL's methods, the IR and the exporter all come from it, so a new
//! operation is a row here and its arithmetic in `tt-tile-math`.

/// Calls the macro `$consumer` with every row of the table.
///
/// A row is the documentation, the IR name, the method, its [`Operands`] and its [`Effect`], and then in braces the
/// columns that only this crate reads.
#[macro_export]
macro_rules! for_tile_ops {
    ($consumer:ident) => {
        $consumer! {
            /// Copies a tile. An `F32` tile keeps only the bits that the operand registers hold.
            Copy copy(Tile) Overwrites {}
            /// Copies an `F32` tile into a 32-bit DST with all its bits: Metalium's unpack-to-DST.
            CopyDirect copy_direct(Tile) Overwrites {}
            /// Copies a tile, transposed.
            Transpose transpose(Tile) Overwrites {}

            /// `a + b`.
            Add add(Tiles) Overwrites {}
            /// `a - b`.
            Sub sub(Tiles) Overwrites {}
            /// `a * b`.
            Mul mul(Tiles) Accumulates {}
            /// `a + b`, with row 0 of `b` repeated down the tile.
            AddBcastRow add_bcast_row(Tiles) Overwrites {}
            /// `a + b`, with column 0 of `b` repeated across the tile.
            AddBcastCol add_bcast_col(Tiles) Overwrites {}
            /// `a` plus the first element of `b`.
            AddBcastScalar add_bcast_scalar(Tiles) Overwrites {}
            /// `a - b`, with row 0 of `b` repeated down the tile.
            SubBcastRow sub_bcast_row(Tiles) Overwrites {}
            /// `a - b`, with column 0 of `b` repeated across the tile.
            SubBcastCol sub_bcast_col(Tiles) Overwrites {}
            /// `a` minus the first element of `b`.
            SubBcastScalar sub_bcast_scalar(Tiles) Overwrites {}
            /// `a * b`, with row 0 of `b` repeated down the tile.
            MulBcastRow mul_bcast_row(Tiles) Accumulates {}
            /// `a * b`, with column 0 of `b` repeated across the tile.
            MulBcastCol mul_bcast_col(Tiles) Accumulates {}
            /// `a` times the first element of `b`.
            MulBcastScalar mul_bcast_scalar(Tiles) Accumulates {}

            /// The slot plus a tile, on the matrix unit.
            AddTile add_tile(Tile) Updates {}
            /// The slot minus a tile, on the matrix unit.
            SubTile sub_tile(Tile) Updates {}
            /// A tile minus the slot, on the matrix unit.
            SubFromTile sub_from_tile(Tile) Updates {}
            /// The slot times a tile, on the matrix unit.
            MulTile mul_tile(Tile) Updates {}

            /// The matrix product of `a` and `b`.
            Matmul matmul(Tiles) Accumulates {}
            /// The matrix product of `a` and the transpose of `b`.
            MatmulTransposed matmul_transposed(Tiles) Accumulates {}

            /// The sum of each row of `a`, times the scaler `b`, in column 0.
            ReduceSumRow reduce_sum_row(Tiles) Accumulates {}
            /// The sum of each column of `a`, times the scaler `b`, in row 0.
            ReduceSumCol reduce_sum_col(Tiles) Accumulates {}
            /// The sum of `a`, times the square of the scaler `b`, in the first element.
            ReduceSumScalar reduce_sum_scalar(Tiles) Accumulates {}
            /// The maximum of each row of `a`, in column 0. The scaler `b` must hold 1.
            ReduceMaxRow reduce_max_row(Tiles) Accumulates {}
            /// The maximum of each column of `a`, in row 0. The scaler `b` must hold 1.
            ReduceMaxCol reduce_max_col(Tiles) Accumulates {}
            /// The maximum of `a`, in the first element. The scaler `b` must hold 1.
            ReduceMaxScalar reduce_max_scalar(Tiles) Accumulates {}

            /// The absolute value.
            Abs abs(None) Updates {}
            /// The negation.
            Negative negative(None) Updates {}
            /// `max(x, 0)`.
            Relu relu(None) Updates {}
            /// `x * x`.
            Square square(None) Updates {}
            /// `e^x`.
            Exp exp(None) Updates {}
            /// `1 / x`.
            Recip recip(None) Updates {}
            /// The square root.
            Sqrt sqrt(None) Updates {}
            /// One over the square root.
            Rsqrt rsqrt(None) Updates {}
            /// The natural logarithm.
            Log log(None) Updates {}
            /// The hyperbolic tangent.
            Tanh tanh(None) Updates {}
            /// `1 / (1 + e^-x)`.
            Sigmoid sigmoid(None) Updates {}
            /// The Gaussian error linear unit, in its `erf` form.
            Gelu gelu(None) Updates {}
            /// `x * sigmoid(x)`.
            Silu silu(None) Updates {}
            /// The sine.
            Sin sin(None) Updates {}
            /// The cosine.
            Cos cos(None) Updates {}
            /// The error function.
            Erf erf(None) Updates {}

            /// The slot plus `value`.
            AddScalar add_scalar(Scalar) Updates {}
            /// The slot times `value`.
            MulScalar mul_scalar(Scalar) Updates {}
            /// Sets every element to `value`.
            Fill fill(Scalar) Overwrites {}

            /// The slot plus `other`, on the vector unit.
            AddSlot add_slot(Slot) Updates {}
            /// The slot minus `other`, on the vector unit.
            SubSlot sub_slot(Slot) Updates {}
            /// The slot times `other`, on the vector unit.
            MulSlot mul_slot(Slot) Updates {}
            /// The slot divided by `other`.
            DivSlot div_slot(Slot) Updates {}
            /// The greater of the slot and `other`.
            Max max(Slot) Updates {}
            /// The lesser of the slot and `other`.
            Min min(Slot) Updates {}
            /// 1 where the slot equals `other`, else 0.
            Eq eq(Slot) Updates {}
            /// 1 where the slot differs from `other`, else 0.
            Ne ne(Slot) Updates {}
            /// 1 where the slot is less than `other`, else 0.
            Lt lt(Slot) Updates {}
            /// 1 where the slot is at most `other`, else 0.
            Le le(Slot) Updates {}
            /// 1 where the slot is greater than `other`, else 0.
            Gt gt(Slot) Updates {}
            /// 1 where the slot is at least `other`, else 0.
            Ge ge(Slot) Updates {}
            /// Zeroes the elements where `other` is zero.
            Mask mask(Slot) Updates {}
            /// `then` where the slot is not zero, else `otherwise`.
            Select select(Slots) Updates {}

            /// Converts the elements from format `From` to format `To`.
            Typecast typecast(Formats) Updates {}
        }
    };
}

/// What an operation takes besides its own slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operands {
    /// Nothing.
    None,
    /// One tile of a buffer.
    Tile,
    /// Two tiles of buffers.
    Tiles,
    /// An `f32`.
    Scalar,
    /// One other slot.
    Slot,
    /// Two other slots.
    Slots,
    /// Two formats, as type arguments.
    Formats,
}

/// What becomes of the value that the slot held.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// It is lost.
    Overwrites,
    /// The result is added to it, or for a maximum merged with it.
    Accumulates,
    /// It is an operand.
    Updates,
}

/// What the packer does on the way from DST to a page.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum PackMode {
    /// Overwrites the page.
    Plain,
    /// Adds to what the page holds.
    Add,
    /// Overwrites the page, with negative elements as zero.
    Relu,
}

macro_rules! define {
    ($($(#[$doc:meta])* $name:ident $method:ident($operands:ident) $effect:ident {})*) => {
        /// An operation on a DST slot.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum TileOp {
            $($(#[$doc])* $name,)*
        }

        impl TileOp {
            /// Every operation.
            pub const ALL: &[Self] = &[$(Self::$name),*];

            /// The name of the DSL's method.
            pub const fn method(self) -> &'static str {
                match self { $(Self::$name => stringify!($method),)* }
            }

            /// What the operation takes besides its own slot.
            pub const fn operands(self) -> Operands {
                match self { $(Self::$name => Operands::$operands,)* }
            }

            /// What becomes of the value that the slot held.
            pub const fn effect(self) -> Effect {
                match self { $(Self::$name => Effect::$effect,)* }
            }
        }
    };
}
for_tile_ops!(define);

impl TileOp {
    /// The operation behind a method of the DSL.
    pub fn from_method(method: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|op| op.method() == method)
    }
}
