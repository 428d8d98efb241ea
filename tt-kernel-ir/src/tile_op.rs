//! The table of operations on a DST slot. The DSL's methods, the IR and the exporter all come from it, so a new
//! operation is a row here and its arithmetic in `tt-tile-math`.

/// Calls the macro `$consumer` with every row of the table.
///
/// A row is the documentation, the IR name, the method, its [`Operands`] and its [`Effect`], and then in braces the
/// columns that only this crate reads: its [`Work`], then the header, init, call and other fields of its [`Metalium`].
#[macro_export]
macro_rules! for_tile_ops {
    ($consumer:ident) => {
        $consumer! {
            /// Copies a tile. An `F32` tile keeps only the bits that the operand registers hold.
            Copy copy(Tile) Overwrites { Pass, "tile_move_copy.h", "copy_init({a})", "copy_tile({a}, {i}, {dst})" }
            /// Copies an `F32` tile into a 32-bit DST with all its bits: Metalium's unpack-to-DST.
            CopyDirect copy_direct(Tile) Overwrites {
                Pass, "tile_move_copy.h", "copy_init({a})", "copy_tile({a}, {i}, {dst})"
            }
            /// Copies a tile, transposed.
            Transpose transpose(Tile) Overwrites {
                Pass, "transpose.h", "transpose_init({a})", "transpose_tile({a}, {i}, {dst})"
            }

            /// `a + b`.
            Add add(Tiles) Overwrites {
                Pass, "eltwise_binary.h", "add_init({a}, {b})", "add_tiles({a}, {b}, {i}, {j}, {dst})"
            }
            /// `a - b`.
            Sub sub(Tiles) Overwrites {
                Pass, "eltwise_binary.h", "sub_init({a}, {b})", "sub_tiles({a}, {b}, {i}, {j}, {dst})"
            }
            /// `a * b`.
            Mul mul(Tiles) Accumulates {
                Product, "eltwise_binary.h", "mul_init({a}, {b})", "mul_tiles({a}, {b}, {i}, {j}, {dst})"
            }
            /// `a + b`, with row 0 of `b` repeated down the tile.
            AddBcastRow add_bcast_row(Tiles) Overwrites {
                Pass, "bcast.h", "add_bcast_rows_init({a}, {b})", "add_tiles_bcast_rows({a}, {b}, {i}, {j}, {dst})"
            }
            /// `a + b`, with column 0 of `b` repeated across the tile.
            AddBcastCol add_bcast_col(Tiles) Overwrites {
                Pass, "bcast.h", "add_bcast_cols_init({a}, {b})", "add_tiles_bcast_cols({a}, {b}, {i}, {j}, {dst})"
            }
            /// `a` plus the first element of `b`.
            AddBcastScalar add_bcast_scalar(Tiles) Overwrites {
                Pass, "bcast.h", "add_bcast_scalar_init({a}, {b})", "add_tiles_bcast_scalar({a}, {b}, {i}, {j}, {dst})"
            }
            /// `a - b`, with row 0 of `b` repeated down the tile.
            SubBcastRow sub_bcast_row(Tiles) Overwrites {
                Pass, "bcast.h", "sub_bcast_rows_init({a}, {b})", "sub_tiles_bcast_rows({a}, {b}, {i}, {j}, {dst})"
            }
            /// `a - b`, with column 0 of `b` repeated across the tile.
            SubBcastCol sub_bcast_col(Tiles) Overwrites {
                Pass, "bcast.h", "sub_bcast_cols_init({a}, {b})", "sub_tiles_bcast_cols({a}, {b}, {i}, {j}, {dst})"
            }
            /// `a` minus the first element of `b`.
            SubBcastScalar sub_bcast_scalar(Tiles) Overwrites {
                Pass, "bcast.h", "sub_bcast_scalar_init({a}, {b})", "sub_tiles_bcast_scalar({a}, {b}, {i}, {j}, {dst})"
            }
            /// `a * b`, with row 0 of `b` repeated down the tile.
            MulBcastRow mul_bcast_row(Tiles) Accumulates {
                Product, "bcast.h", "mul_bcast_rows_init({a}, {b})", "mul_tiles_bcast_rows({a}, {b}, {i}, {j}, {dst})"
            }
            /// `a * b`, with column 0 of `b` repeated across the tile.
            MulBcastCol mul_bcast_col(Tiles) Accumulates {
                Product, "bcast.h", "mul_bcast_cols_init({a}, {b})", "mul_tiles_bcast_cols({a}, {b}, {i}, {j}, {dst})"
            }
            /// `a` times the first element of `b`.
            MulBcastScalar mul_bcast_scalar(Tiles) Accumulates {
                Product, "bcast.h", "mul_bcast_scalar_init({a}, {b})",
                "mul_tiles_bcast_scalar({a}, {b}, {i}, {j}, {dst})"
            }

            /// The slot plus a tile, on the matrix unit. A 32-bit slot is first truncated: to 10 fraction bits beside an
            /// `F32` tile, otherwise to `Bf16`.
            AddTile add_tile(Tile) Updates {
                Pass, "eltwise_binary.h", "add_reuse_dest_init<EltwiseBinaryReuseDestType::DEST_TO_SRCA>({a})",
                "add_reuse_dest_tiles<EltwiseBinaryReuseDestType::DEST_TO_SRCA>({a}, {i}, {dst})"
            }
            /// The slot, truncated as for `add_tile`, minus a tile.
            SubTile sub_tile(Tile) Updates {
                Pass, "eltwise_binary.h", "sub_reuse_dest_init<EltwiseBinaryReuseDestType::DEST_TO_SRCA>({a})",
                "sub_reuse_dest_tiles<EltwiseBinaryReuseDestType::DEST_TO_SRCA>({a}, {i}, {dst})"
            }
            /// A tile minus the slot, truncated as for `add_tile`.
            SubFromTile sub_from_tile(Tile) Updates {
                Pass, "eltwise_binary.h", "sub_reuse_dest_init<EltwiseBinaryReuseDestType::DEST_TO_SRCB>({a})",
                "sub_reuse_dest_tiles<EltwiseBinaryReuseDestType::DEST_TO_SRCB>({a}, {i}, {dst})"
            }
            /// The slot, truncated as for `add_tile`, times a tile.
            MulTile mul_tile(Tile) Updates {
                Product, "eltwise_binary.h", "mul_reuse_dest_init<EltwiseBinaryReuseDestType::DEST_TO_SRCA>({a})",
                "mul_reuse_dest_tiles<EltwiseBinaryReuseDestType::DEST_TO_SRCA>({a}, {i}, {dst})"
            }

            /// The matrix product of `a` and `b`.
            Matmul matmul(Tiles) Accumulates {
                Matmul, "matmul.h", "matmul_init({a}, {b})", "matmul_tiles({a}, {b}, {i}, {j}, {dst})", swapped: true
            }
            /// The matrix product of `a` and the transpose of `b`.
            MatmulTransposed matmul_transposed(Tiles) Accumulates {
                Matmul, "matmul.h", "matmul_init({a}, {b}, 1)", "matmul_tiles({a}, {b}, {i}, {j}, {dst})",
                swapped: true
            }

            /// The sum of each row of `a`, times the scaler `b`, in column 0.
            ReduceSumRow reduce_sum_row(Tiles) Accumulates {
                Sum, "reduce.h", "reduce_init<PoolType::SUM, ReduceDim::REDUCE_ROW>({a}, {b}, {out})",
                "reduce_tile<PoolType::SUM, ReduceDim::REDUCE_ROW>({a}, {b}, {i}, {j}, {dst})",
                uninit: Some("reduce_uninit({a})"), swapped: true
            }
            /// The sum of each column of `a`, times the scaler `b`, in row 0.
            ReduceSumCol reduce_sum_col(Tiles) Accumulates {
                Sum, "reduce.h", "reduce_init<PoolType::SUM, ReduceDim::REDUCE_COL>({a}, {b}, {out})",
                "reduce_tile<PoolType::SUM, ReduceDim::REDUCE_COL>({a}, {b}, {i}, {j}, {dst})",
                uninit: Some("reduce_uninit({a})")
            }
            /// The sum of `a`, times the square of the scaler `b`, in the first element. The slot must be fresh or hold
            /// only this reduction.
            ReduceSumScalar reduce_sum_scalar(Tiles) Accumulates {
                Sum, "reduce.h", "reduce_init<PoolType::SUM, ReduceDim::REDUCE_SCALAR>({a}, {b}, {out})",
                "reduce_tile<PoolType::SUM, ReduceDim::REDUCE_SCALAR>({a}, {b}, {i}, {j}, {dst})",
                uninit: Some("reduce_uninit({a})")
            }
            /// The maximum of each row of `a`, in column 0. The scaler `b` must hold 1, and the slot must be fresh or
            /// hold only this reduction.
            ReduceMaxRow reduce_max_row(Tiles) Accumulates {
                Maximum, "reduce.h", "reduce_init<PoolType::MAX, ReduceDim::REDUCE_ROW>({a}, {b}, {out})",
                "reduce_tile<PoolType::MAX, ReduceDim::REDUCE_ROW>({a}, {b}, {i}, {j}, {dst})",
                uninit: Some("reduce_uninit({a})")
            }
            /// The maximum of each column of `a`, in row 0. The scaler `b` must hold 1.
            ReduceMaxCol reduce_max_col(Tiles) Accumulates {
                Maximum, "reduce.h", "reduce_init<PoolType::MAX, ReduceDim::REDUCE_COL>({a}, {b}, {out})",
                "reduce_tile<PoolType::MAX, ReduceDim::REDUCE_COL>({a}, {b}, {i}, {j}, {dst})",
                uninit: Some("reduce_uninit({a})")
            }
            /// The maximum of `a`, in the first element. The scaler `b` must hold 1, and the slot must be fresh or hold
            /// only this reduction.
            ReduceMaxScalar reduce_max_scalar(Tiles) Accumulates {
                Maximum, "reduce.h", "reduce_init<PoolType::MAX, ReduceDim::REDUCE_SCALAR>({a}, {b}, {out})",
                "reduce_tile<PoolType::MAX, ReduceDim::REDUCE_SCALAR>({a}, {b}, {i}, {j}, {dst})",
                uninit: Some("reduce_uninit({a})")
            }

            /// The absolute value.
            Abs abs(None) Updates { Vector(3), "compute_kernel_api.h", "abs_tile_init()", "abs_tile({dst})" }
            /// The negation.
            Negative negative(None) Updates {
                Vector(3), "eltwise_unary/negative.h", "negative_tile_init()", "negative_tile({dst})"
            }
            /// `max(x, 0)`.
            Relu relu(None) Updates { Vector(4), "eltwise_unary/relu.h", "relu_tile_init()", "relu_tile({dst})" }
            /// `x * x`.
            Square square(None) Updates {
                Vector(4), "compute_kernel_api.h", "square_tile_init()", "square_tile({dst})"
            }
            /// `e^x`.
            Exp exp(None) Updates { Vector(24), "eltwise_unary/exp.h", "exp_tile_init()", "exp_tile({dst})" }
            /// `1 / x`.
            Recip recip(None) Updates { Vector(14), "eltwise_unary/recip.h", "recip_tile_init()", "recip_tile({dst})" }
            /// The square root.
            Sqrt sqrt(None) Updates { Vector(22), "eltwise_unary/sqrt.h", "sqrt_tile_init()", "sqrt_tile({dst})" }
            /// One over the square root.
            Rsqrt rsqrt(None) Updates { Vector(28), "eltwise_unary/rsqrt.h", "rsqrt_tile_init()", "rsqrt_tile({dst})" }
            /// The natural logarithm.
            Log log(None) Updates { Vector(30), "compute_kernel_api.h", "log_tile_init()", "log_tile({dst})" }
            /// The hyperbolic tangent.
            Tanh tanh(None) Updates { Vector(30), "compute_kernel_api.h", "tanh_tile_init()", "tanh_tile({dst})" }
            /// `1 / (1 + e^-x)`.
            Sigmoid sigmoid(None) Updates {
                Vector(40), "compute_kernel_api.h", "sigmoid_tile_init()", "sigmoid_tile({dst})"
            }
            /// The Gaussian error linear unit, in its `erf` form.
            Gelu gelu(None) Updates {
                Vector(88), "eltwise_unary/gelu.h", "gelu_tile_init<false>()", "gelu_tile<false>({dst})"
            }
            /// `x * sigmoid(x)`.
            Silu silu(None) Updates { Vector(43), "compute_kernel_api.h", "silu_tile_init()", "silu_tile({dst})" }
            /// The sine.
            Sin sin(None) Updates { Vector(36), "eltwise_unary/trigonometry.h", "sin_tile_init()", "sin_tile({dst})" }
            /// The cosine.
            Cos cos(None) Updates { Vector(36), "eltwise_unary/trigonometry.h", "cos_tile_init()", "cos_tile({dst})" }
            /// The error function.
            Erf erf(None) Updates {
                Vector(48), "eltwise_unary/erf_erfc.h", "erf_tile_init<false>()", "erf_tile<false>({dst})"
            }

            /// The slot plus `value`.
            AddScalar add_scalar(Scalar) Updates {
                Vector(4), "eltwise_unary/binop_with_scalar.h", "binop_with_scalar_tile_init()",
                "add_unary_tile({dst}, {bits})"
            }
            /// The slot times `value`.
            MulScalar mul_scalar(Scalar) Updates {
                Vector(4), "eltwise_unary/binop_with_scalar.h", "binop_with_scalar_tile_init()",
                "mul_unary_tile({dst}, {bits})"
            }
            /// Sets every element to `value`.
            Fill fill(Scalar) Overwrites {
                Vector(1), "eltwise_unary/fill.h", "fill_tile_init()", "fill_tile_bitcast({dst}, {bits})"
            }

            /// The slot plus `other`, on the vector unit.
            AddSlot add_slot(Slot) Updates {
                Vector(6), "eltwise_binary_sfpu.h", "add_binary_tile_init()", "add_binary_tile({dst}, {x}, {dst})"
            }
            /// The slot minus `other`, on the vector unit.
            SubSlot sub_slot(Slot) Updates {
                Vector(6), "eltwise_binary_sfpu.h", "sub_binary_tile_init()", "sub_binary_tile({dst}, {x}, {dst})"
            }
            /// The slot times `other`, on the vector unit.
            MulSlot mul_slot(Slot) Updates {
                Vector(6), "eltwise_binary_sfpu.h", "mul_binary_tile_init()", "mul_binary_tile({dst}, {x}, {dst})"
            }
            /// The slot divided by `other`.
            DivSlot div_slot(Slot) Updates {
                Vector(22), "eltwise_binary_sfpu.h", "div_binary_tile_init()", "div_binary_tile({dst}, {x}, {dst})"
            }
            /// The greater of the slot and `other`.
            Max max(Slot) Updates {
                Vector(5), "binary_max_min.h", "binary_max_tile_init()", "binary_max_tile({dst}, {x}, {dst})"
            }
            /// The lesser of the slot and `other`.
            Min min(Slot) Updates {
                Vector(5), "binary_max_min.h", "binary_min_tile_init()", "binary_min_tile({dst}, {x}, {dst})"
            }
            /// 1 where the slot equals `other`, else 0.
            Eq eq(Slot) Updates {
                Vector(10), "eltwise_binary_sfpu.h", "eq_binary_tile_init()", "eq_binary_tile({dst}, {x}, {dst})"
            }
            /// 1 where the slot differs from `other`, else 0.
            Ne ne(Slot) Updates {
                Vector(10), "eltwise_binary_sfpu.h", "ne_binary_tile_init()", "ne_binary_tile({dst}, {x}, {dst})"
            }
            /// 1 where the slot is less than `other`, else 0.
            Lt lt(Slot) Updates {
                Vector(10), "eltwise_binary_sfpu.h", "lt_binary_tile_init()", "lt_binary_tile({dst}, {x}, {dst})"
            }
            /// 1 where the slot is at most `other`, else 0.
            Le le(Slot) Updates {
                Vector(10), "eltwise_binary_sfpu.h", "le_binary_tile_init()", "le_binary_tile({dst}, {x}, {dst})"
            }
            /// 1 where the slot is greater than `other`, else 0.
            Gt gt(Slot) Updates {
                Vector(10), "eltwise_binary_sfpu.h", "gt_binary_tile_init()", "gt_binary_tile({dst}, {x}, {dst})"
            }
            /// 1 where the slot is at least `other`, else 0.
            Ge ge(Slot) Updates {
                Vector(10), "eltwise_binary_sfpu.h", "ge_binary_tile_init()", "ge_binary_tile({dst}, {x}, {dst})"
            }
            /// Zeroes the elements where `other` is +0.
            Mask mask(Slot) Updates {
                Vector(6), "eltwise_unary/where.h", "where_tile_init()",
                "where_tile<{dst_format}>({x}, {dst}, {x}, {dst})"
            }
            /// `otherwise` where the slot is +0, else `then`.
            Select select(Slots) Updates {
                Vector(6), "eltwise_unary/where.h", "where_tile_init()",
                "where_tile<{dst_format}>({dst}, {x}, {y}, {dst})"
            }

            /// Converts the elements from format `From` to format `To`. Floats become integers by truncation, or for
            /// `U16` by rounding, and saturate; `I32` and `U32` keep their bits.
            Typecast typecast(Formats) Updates {
                Vector(6), "eltwise_unary/typecast.h", "typecast_tile_init<uint32_t({from}), uint32_t({to})>()",
                "typecast_tile<uint32_t({from}), uint32_t({to})>({dst})"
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
    /// This many cycles of the vector unit for each 32 elements. `Gelu`'s is measured on Blackhole (tt-metal's issue
    /// 52407); the others are estimates of the length of Metalium's routines.
    Vector(u8),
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

/// An operation in TT-Metalium 0.81: C++ calls, without the semicolon, in which these names in braces are to be filled.
///
/// | Name | Stands for |
/// |---|---|
/// | `a`, `b` | the buffers of the first and second tile |
/// | `i`, `j` | the indices of those tiles, from the front of their buffers |
/// | `dst`, `x`, `y` | the operation's own slot, and its first and second other slot |
/// | `out` | the buffer that the slot will be packed to |
/// | `bits` | the bits of the `f32` operand, as a `uint32_t` |
/// | `from`, `to` | the `DataFormat`s of a typecast |
/// | `dst_format` | `DataFormat::Float32` with a 32-bit DST, else `DataFormat::Float16_b` |
///
/// No call sets formats: `reconfig_data_format` comes before the init, with the one buffer of a one-tile operation in
/// both places. [`TileOp::CopyDirect`] differs from a copy only in the host's `UnpackToDestFp32` for its buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Metalium {
    /// The header to include, after `api/compute/compute_kernel_api.h`, which some headers rely on.
    pub header: &'static str,
    /// What must run before the first call, and again after another operation's init.
    pub init: &'static str,
    /// The operation itself.
    pub call: &'static str,
    /// What must run after the slot is packed, and before any other slot is.
    pub uninit: Option<&'static str>,
    /// `a` goes to SrcB and `b` to SrcA, so formats are set with `SrcOrder::Reverse`.
    pub swapped: bool,
}

impl Metalium {
    const fn new(header: &'static str, init: &'static str, call: &'static str) -> Self {
        Self { header, init, call, uninit: None, swapped: false }
    }
}

macro_rules! define {
    ($(
        $(#[$doc:meta])* $name:ident $method:ident($operands:ident) $effect:ident
        { $work:ident$(($cycles:literal))?, $header:literal, $init:literal, $call:literal $(, $field:ident: $value:expr)* }
    )*) => {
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

            /// What decides how long the operation takes.
            pub const fn work(self) -> Work {
                match self { $(Self::$name => Work::$work$(($cycles))?,)* }
            }

            /// How TT-Metalium spells the operation.
            pub const fn metalium(self) -> Metalium {
                match self {
                    $(Self::$name => Metalium {
                        $($field: $value,)*
                        ..Metalium::new(concat!("api/compute/", $header), $init, $call)
                    },)*
                }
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
