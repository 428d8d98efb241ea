//! The table of operations on a DST slot. The DSL's methods, the IR and the exporter all come from it, so a new
//! operation is a row here and its arithmetic in `tt-tile-math`.

use crate::metalium::{Call, CallArgument, Metalium, TemplateArgument};

/// Calls the macro `$consumer` with every row of the table.
///
/// A row is the documentation, the IR name, the method, its [`Operands`] and its [`Effect`], and then in braces the
/// columns that only this crate reads: its [`Work`], then the header, init, call and other fields of its [`Metalium`].
/// A call is written as in C++, with a [`TemplateArgument`] or a [`CallArgument`] in each place.
#[macro_export]
macro_rules! for_tile_ops {
    ($consumer:ident) => {
        $consumer! {
            /// Copies a tile. An `F32` tile keeps only the bits that the operand registers hold.
            Copy copy(Tile) Overwrites { Pass, "tile_move_copy.h", copy_init(A), copy_tile(A, I, Dst) }
            /// Copies an `F32` tile into a 32-bit DST with all its bits: Metalium's unpack-to-DST.
            CopyDirect copy_direct(Tile) Overwrites { Pass, "tile_move_copy.h", copy_init(A), copy_tile(A, I, Dst) }
            /// Copies a tile, transposed.
            Transpose transpose(Tile) Overwrites { Pass, "transpose.h", transpose_init(A), transpose_tile(A, I, Dst) }
            /// Copies row 0 of a tile to every row. In a 32-bit DST the tile must be `F32`.
            CopyBcastRow copy_bcast_row(Tile) Overwrites {
                Pass, "bcast.h", unary_bcast_init<BroadcastRow>(A), unary_bcast<BroadcastRow>(A, I, Dst)
            }
            /// Copies column 0 of a tile to every column.
            CopyBcastCol copy_bcast_col(Tile) Overwrites {
                Pass, "bcast.h", unary_bcast_init<BroadcastCol>(A), unary_bcast<BroadcastCol>(A, I, Dst)
            }
            /// Copies the first element of a tile to every element.
            CopyBcastScalar copy_bcast_scalar(Tile) Overwrites {
                Pass, "bcast.h", unary_bcast_init<BroadcastScalar>(A), unary_bcast<BroadcastScalar>(A, I, Dst)
            }
            /// Copies every bit of `other`, whether it holds floats or integers.
            CopySlot copy_slot(Slot) Overwrites {
                Vector(3), "copy_dest_values.h", copy_dest_values_init(), copy_dest_values<DstBits>(X, Dst)
            }
            /// Transposes the slot where it stands, with every bit.
            TransposeSlot transpose_slot(None) Updates {
                Transposition, "transpose_dest.h", transpose_dest_init<DstIsWide>(), transpose_dest<DstIsWide>(Dst)
            }

            /// `a + b`.
            Add add(Tiles) Overwrites { Pass, "eltwise_binary.h", add_init(A, B), add_tiles(A, B, I, J, Dst) }
            /// `a - b`.
            Sub sub(Tiles) Overwrites { Pass, "eltwise_binary.h", sub_init(A, B), sub_tiles(A, B, I, J, Dst) }
            /// `a * b`.
            Mul mul(Tiles) Accumulates { Product, "eltwise_binary.h", mul_init(A, B), mul_tiles(A, B, I, J, Dst) }
            /// `a + b`, with row 0 of `b` repeated down the tile.
            AddBcastRow add_bcast_row(Tiles) Overwrites {
                Pass, "bcast.h", add_bcast_rows_init(A, B), add_tiles_bcast_rows(A, B, I, J, Dst)
            }
            /// `a + b`, with column 0 of `b` repeated across the tile.
            AddBcastCol add_bcast_col(Tiles) Overwrites {
                Pass, "bcast.h", add_bcast_cols_init(A, B), add_tiles_bcast_cols(A, B, I, J, Dst)
            }
            /// `a` plus the first element of `b`.
            AddBcastScalar add_bcast_scalar(Tiles) Overwrites {
                Pass, "bcast.h", add_bcast_scalar_init(A, B), add_tiles_bcast_scalar(A, B, I, J, Dst)
            }
            /// `a - b`, with row 0 of `b` repeated down the tile.
            SubBcastRow sub_bcast_row(Tiles) Overwrites {
                Pass, "bcast.h", sub_bcast_rows_init(A, B), sub_tiles_bcast_rows(A, B, I, J, Dst)
            }
            /// `a - b`, with column 0 of `b` repeated across the tile.
            SubBcastCol sub_bcast_col(Tiles) Overwrites {
                Pass, "bcast.h", sub_bcast_cols_init(A, B), sub_tiles_bcast_cols(A, B, I, J, Dst)
            }
            /// `a` minus the first element of `b`.
            SubBcastScalar sub_bcast_scalar(Tiles) Overwrites {
                Pass, "bcast.h", sub_bcast_scalar_init(A, B), sub_tiles_bcast_scalar(A, B, I, J, Dst)
            }
            /// `a * b`, with row 0 of `b` repeated down the tile.
            MulBcastRow mul_bcast_row(Tiles) Accumulates {
                Product, "bcast.h", mul_bcast_rows_init(A, B), mul_tiles_bcast_rows(A, B, I, J, Dst)
            }
            /// `a * b`, with column 0 of `b` repeated across the tile.
            MulBcastCol mul_bcast_col(Tiles) Accumulates {
                Product, "bcast.h", mul_bcast_cols_init(A, B), mul_tiles_bcast_cols(A, B, I, J, Dst)
            }
            /// `a` times the first element of `b`.
            MulBcastScalar mul_bcast_scalar(Tiles) Accumulates {
                Product, "bcast.h", mul_bcast_scalar_init(A, B), mul_tiles_bcast_scalar(A, B, I, J, Dst)
            }

            /// The slot plus a tile, on the matrix unit. A 32-bit slot is first truncated: to 10 fraction bits beside an
            /// `F32` tile, otherwise to `Bf16`.
            AddTile add_tile(Tile) Updates {
                Pass, "eltwise_binary.h", add_reuse_dest_init<DstToSrcA>(A), add_reuse_dest_tiles<DstToSrcA>(A, I, Dst)
            }
            /// The slot, truncated as for `add_tile`, minus a tile.
            SubTile sub_tile(Tile) Updates {
                Pass, "eltwise_binary.h", sub_reuse_dest_init<DstToSrcA>(A), sub_reuse_dest_tiles<DstToSrcA>(A, I, Dst)
            }
            /// A tile minus the slot, truncated as for `add_tile`.
            SubFromTile sub_from_tile(Tile) Updates {
                Pass, "eltwise_binary.h", sub_reuse_dest_init<DstToSrcB>(A), sub_reuse_dest_tiles<DstToSrcB>(A, I, Dst)
            }
            /// The slot, truncated as for `add_tile`, times a tile.
            MulTile mul_tile(Tile) Updates {
                Product, "eltwise_binary.h", mul_reuse_dest_init<DstToSrcA>(A),
                mul_reuse_dest_tiles<DstToSrcA>(A, I, Dst)
            }

            /// The matrix product of `a` and `b`.
            Matmul matmul(Tiles) Accumulates {
                Matmul, "matmul.h", matmul_init(A, B), matmul_tiles(A, B, I, J, Dst), swapped: true
            }
            /// The matrix product of `a` and the transpose of `b`.
            MatmulTransposed matmul_transposed(Tiles) Accumulates {
                Matmul, "matmul.h", matmul_init(A, B, Transposed), matmul_tiles(A, B, I, J, Dst), swapped: true
            }

            /// The sum of each row of `a`, times the scaler `b`, in column 0.
            ReduceSumRow reduce_sum_row(Tiles) Accumulates {
                Sum, "reduce.h", reduce_init<PoolSum, ReduceRow>(A, B, Out),
                reduce_tile<PoolSum, ReduceRow>(A, B, I, J, Dst), uninit: reduce_uninit(A), swapped: true
            }
            /// The sum of each column of `a`, times the scaler `b`, in row 0.
            ReduceSumCol reduce_sum_col(Tiles) Accumulates {
                Sum, "reduce.h", reduce_init<PoolSum, ReduceCol>(A, B, Out),
                reduce_tile<PoolSum, ReduceCol>(A, B, I, J, Dst), uninit: reduce_uninit(A)
            }
            /// The sum of `a`, times the square of the scaler `b`, in the first element. The slot must be fresh or hold
            /// only this reduction.
            ReduceSumScalar reduce_sum_scalar(Tiles) Accumulates {
                Sum, "reduce.h", reduce_init<PoolSum, ReduceScalar>(A, B, Out),
                reduce_tile<PoolSum, ReduceScalar>(A, B, I, J, Dst), uninit: reduce_uninit(A)
            }
            /// The maximum of each row of `a`, in column 0. The scaler `b` must hold 1, and the slot must be fresh or
            /// hold only this reduction.
            ReduceMaxRow reduce_max_row(Tiles) Accumulates {
                Maximum, "reduce.h", reduce_init<PoolMax, ReduceRow>(A, B, Out),
                reduce_tile<PoolMax, ReduceRow>(A, B, I, J, Dst), uninit: reduce_uninit(A)
            }
            /// The maximum of each column of `a`, in row 0. The scaler `b` must hold 1.
            ReduceMaxCol reduce_max_col(Tiles) Accumulates {
                Maximum, "reduce.h", reduce_init<PoolMax, ReduceCol>(A, B, Out),
                reduce_tile<PoolMax, ReduceCol>(A, B, I, J, Dst), uninit: reduce_uninit(A)
            }
            /// The maximum of `a`, in the first element. The scaler `b` must hold 1. The slot must be fresh, hold only
            /// this reduction, or have a maximum so far from `copy_bcast_scalar`.
            ReduceMaxScalar reduce_max_scalar(Tiles) Accumulates {
                Maximum, "reduce.h", reduce_init<PoolMax, ReduceScalar>(A, B, Out),
                reduce_tile<PoolMax, ReduceScalar>(A, B, I, J, Dst), uninit: reduce_uninit(A)
            }
            /// The minimum of each row of the slot, in column 0. Its other elements become garbage. This runs on the
            /// vector unit, so `copy` the tiles and combine them with `min` first.
            ReduceMinRow reduce_min_row(None) Updates {
                Vector(9), "compute_kernel_api.h", sfpu_reduce_init<PoolMin, DstFormat>(),
                sfpu_reduce<PoolMin, DstFormat, ReduceRow>(Dst)
            }
            /// The minimum of each column of the slot, in row 0. Its other elements become garbage.
            ReduceMinCol reduce_min_col(None) Updates {
                Vector(3), "compute_kernel_api.h", sfpu_reduce_init<PoolMin, DstFormat>(),
                sfpu_reduce<PoolMin, DstFormat, ReduceCol>(Dst)
            }

            /// The absolute value.
            Abs abs(None) Updates { Vector(3), "compute_kernel_api.h", abs_tile_init(), abs_tile(Dst) }
            /// The negation.
            Negative negative(None) Updates {
                Vector(3), "eltwise_unary/negative.h", negative_tile_init(), negative_tile(Dst)
            }
            /// `max(x, 0)`.
            Relu relu(None) Updates { Vector(4), "eltwise_unary/relu.h", relu_tile_init(), relu_tile(Dst) }
            /// -1, 0 or 1. Both zeros give 0, and a NaN counts as a number of its sign.
            Sign sign(None) Updates { Vector(5), "compute_kernel_api.h", sign_tile_init(), sign_tile(Dst) }
            /// `x * x`.
            Square square(None) Updates { Vector(4), "compute_kernel_api.h", square_tile_init(), square_tile(Dst) }
            /// `e^x`.
            Exp exp(None) Updates { Library }
            /// `1 / x`.
            Recip recip(None) Updates { Library }
            /// The square root.
            Sqrt sqrt(None) Updates { Library }
            /// One over the square root.
            Rsqrt rsqrt(None) Updates { Library }
            /// The natural logarithm.
            Log log(None) Updates { Library }
            /// The hyperbolic tangent.
            Tanh tanh(None) Updates { Library }
            /// `1 / (1 + e^-x)`.
            Sigmoid sigmoid(None) Updates { Library }
            /// The Gaussian error linear unit, in its `erf` form.
            Gelu gelu(None) Updates { Library }
            /// `x * sigmoid(x)`.
            Silu silu(None) Updates { Library }
            /// The sine.
            Sin sin(None) Updates { Library }
            /// The cosine.
            Cos cos(None) Updates { Library }
            /// The error function.
            Erf erf(None) Updates { Library }

            /// The slot plus `value`.
            AddScalar add_scalar(Scalar) Updates {
                Vector(4), "eltwise_unary/binop_with_scalar.h", binop_with_scalar_tile_init(), add_unary_tile(Dst, Bits)
            }
            /// The slot times `value`.
            MulScalar mul_scalar(Scalar) Updates {
                Vector(4), "eltwise_unary/binop_with_scalar.h", binop_with_scalar_tile_init(), mul_unary_tile(Dst, Bits)
            }
            /// Sets every element to `value`.
            Fill fill(Scalar) Overwrites {
                Vector(1), "eltwise_unary/fill.h", fill_tile_init(), fill_tile_bitcast(Dst, Bits)
            }

            /// The slot plus `other`, on the vector unit.
            AddSlot add_slot(Slot) Updates {
                Vector(6), "eltwise_binary_sfpu.h", add_binary_tile_init(), add_binary_tile(Dst, X, Dst)
            }
            /// The slot minus `other`, on the vector unit.
            SubSlot sub_slot(Slot) Updates {
                Vector(6), "eltwise_binary_sfpu.h", sub_binary_tile_init(), sub_binary_tile(Dst, X, Dst)
            }
            /// The slot times `other`, on the vector unit.
            MulSlot mul_slot(Slot) Updates {
                Vector(6), "eltwise_binary_sfpu.h", mul_binary_tile_init(), mul_binary_tile(Dst, X, Dst)
            }
            /// The slot divided by `other`.
            DivSlot div_slot(Slot) Updates { Library }
            /// The greater of the slot and `other`.
            Max max(Slot) Updates {
                Vector(5), "binary_max_min.h", binary_max_tile_init(), binary_max_tile(Dst, X, Dst)
            }
            /// The lesser of the slot and `other`.
            Min min(Slot) Updates {
                Vector(5), "binary_max_min.h", binary_min_tile_init(), binary_min_tile(Dst, X, Dst)
            }
            /// 1 where the slot equals `other`, else 0.
            Eq eq(Slot) Updates {
                Vector(10), "eltwise_binary_sfpu.h", eq_binary_tile_init(), eq_binary_tile(Dst, X, Dst)
            }
            /// 1 where the slot differs from `other`, else 0.
            Ne ne(Slot) Updates {
                Vector(10), "eltwise_binary_sfpu.h", ne_binary_tile_init(), ne_binary_tile(Dst, X, Dst)
            }
            /// 1 where the slot is less than `other`, else 0.
            Lt lt(Slot) Updates {
                Vector(10), "eltwise_binary_sfpu.h", lt_binary_tile_init(), lt_binary_tile(Dst, X, Dst)
            }
            /// 1 where the slot is at most `other`, else 0.
            Le le(Slot) Updates {
                Vector(10), "eltwise_binary_sfpu.h", le_binary_tile_init(), le_binary_tile(Dst, X, Dst)
            }
            /// 1 where the slot is greater than `other`, else 0.
            Gt gt(Slot) Updates {
                Vector(10), "eltwise_binary_sfpu.h", gt_binary_tile_init(), gt_binary_tile(Dst, X, Dst)
            }
            /// 1 where the slot is at least `other`, else 0.
            Ge ge(Slot) Updates {
                Vector(10), "eltwise_binary_sfpu.h", ge_binary_tile_init(), ge_binary_tile(Dst, X, Dst)
            }
            /// Zeroes the elements where `other` is +0.
            Mask mask(Slot) Updates {
                Vector(6), "eltwise_unary/where.h", where_tile_init(), where_tile<DstFormat>(X, Dst, X, Dst)
            }
            /// `otherwise` where the slot is +0, else `then`.
            Select select(Slots) Updates {
                Vector(6), "eltwise_unary/where.h", where_tile_init(), where_tile<DstFormat>(Dst, X, Y, Dst)
            }

            /// Converts the elements from format `From` to format `To`. Floats become integers by truncation, or for
            /// `U16` by rounding, and saturate; `I32` and `U32` keep their bits.
            Typecast typecast(Formats) Updates {
                Vector(6), "eltwise_unary/typecast.h", typecast_tile_init<FromFormat, ToFormat>(),
                typecast_tile<FromFormat, ToFormat>(Dst)
            }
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

/// What decides how long an operation takes. The chip's description turns it into cycles.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Work {
    /// One pass of the matrix unit over the elements.
    Pass,
    /// One such pass for each phase of the fidelity.
    Product,
    /// A matrix product, for each phase.
    Matmul,
    /// A reduction, for each phase.
    Sum,
    /// One reduction.
    Maximum,
    /// The matrix unit moves each face of the slot through its operand registers, 16 bits at a time.
    Transposition,
    /// This many cycles of the vector unit for each 32 elements: an estimate of the length of Metalium's routine.
    Vector(u8),
    /// The instructions of a function in `tt-vector`'s library, which the export has in place of a call of Metalium.
    Library,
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

macro_rules! call {
    ($function:ident $(<$($template:ident),*>)? ($($argument:ident),*)) => {
        Call {
            function: stringify!($function),
            template: &[$($(TemplateArgument::$template),*)?],
            arguments: &[$(CallArgument::$argument),*],
        }
    };
}

macro_rules! field {
    (uninit $($call:tt)*) => { Some(call!($($call)*)) };
    (swapped $value:tt) => { $value };
}

macro_rules! metalium {
    () => { None };
    (
        $header:literal,
        $init:ident $(<$($init_template:ident),*>)? ($($init_argument:ident),*),
        $call:ident $(<$($call_template:ident),*>)? ($($call_argument:ident),*)
        $(, $field:ident: $value:tt $(($($field_argument:ident),*))?)*
    ) => {
        Some(Metalium {
            $($field: field!($field $value $(($($field_argument),*))?),)*
            ..Metalium::new(
                concat!("api/compute/", $header),
                call!($init $(<$($init_template),*>)? ($($init_argument),*)),
                call!($call $(<$($call_template),*>)? ($($call_argument),*)),
            )
        })
    };
}

macro_rules! define {
    ($(
        $(#[$doc:meta])* $name:ident $method:ident($operands:ident) $effect:ident
        {
            $work:ident$(($cycles:literal))? $(, $($calls:tt)*)?
        }
    )*) => {
        /// An operation on a DST slot.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, borsh::BorshSerialize, borsh::BorshDeserialize)]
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

            /// What decides how long the operation takes.
            pub const fn work(self) -> Work {
                match self { $(Self::$name => Work::$work$(($cycles))?,)* }
            }

            /// How TT-Metalium spells the operation, unless its work is [`Work::Library`].
            pub const fn metalium(self) -> Option<Metalium> {
                match self { $(Self::$name => metalium!($($($calls)*)?),)* }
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
