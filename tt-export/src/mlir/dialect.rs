//! What the calls of the operation table, which are those of TT-Metalium 0.81, are in the dialect.
//!
//! It describes the dialect and not the table, so a new row needs nothing here unless Metalium has renamed its calls.

use tt_kernel_ir::DataFormat;
use tt_kernel_ir::metalium::{Call, TemplateArgument};

use super::arguments::format_name;

/// The vector operations whose `NAME_tile_init` and `NAME_tile` are ops, with the operands of the calls.
const VECTOR_OPS: &str = "abs acos asin atan cos erfc exp exp2 expm1 hardsigmoid log log1p negative recip relu rsqrt \
    sigmoid sign signbit silu sin softsign sqrt square tan tanh eqz nez gez gtz lez ltz typecast where add_binary \
    sub_binary mul_binary div_binary power_binary binary_max binary_min binop_with_scalar add_unary sub_unary \
    mul_unary div_unary";

/// The other calls that are ops under their own name.
const MATRIX_OPS: &str = "copy_tile add_tiles sub_tiles mul_tiles matmul_tiles reduce_init reduce_tile fill_tile_init";

/// Calls that are ops under another name.
const RENAMED: [(&str, &str); 7] = [
    ("copy_init", "copy_tile_init"),
    ("add_init", "add_tiles_init"),
    ("sub_init", "sub_tiles_init"),
    ("mul_init", "mul_tiles_init"),
    ("matmul_init", "mm_init_short"),
    ("transpose_tile", "transpose_wh_tile"),
    ("fill_tile_bitcast", "fill_tile"),
];

/// For a header that holds calls without an op, an op for which tt-mlir includes it.
const HEADERS: [(&str, &str); 3] =
    [("/bcast.h", "unary_bcast"), ("/transpose.h", "transpose_wh_tile"), ("/eltwise_binary_sfpu.h", "add_binary_tile")];

/// How a call is written in a module.
#[derive(Debug, PartialEq)]
pub(super) enum Spelling {
    /// An op, with its properties.
    Op(String, Vec<String>),
    /// A function of TT-Metalium 0.69, which tt-lang runs on, and the op that brings its header. The function takes
    /// the template arguments of the C++ export.
    Call { function: String, header_of: &'static str },
}

/// How to write `call`, which `header` declares. `format` gives the formats that its template arguments stand for.
pub(super) fn spell(call: Call, header: &str, format: &dyn Fn(TemplateArgument) -> DataFormat) -> Option<Spelling> {
    as_op(call, format).or_else(|| {
        let (_, header_of) = HEADERS.iter().find(|(end, _)| header.ends_with(end))?;
        Some(Spelling::Call { function: older_name(call.function)?, header_of })
    })
}

fn as_op(call: Call, format: &dyn Fn(TemplateArgument) -> DataFormat) -> Option<Spelling> {
    let name = call.function;
    let mut properties: Vec<_> =
        call.template.iter().map(|argument| property(*argument, format)).collect::<Option<_>>()?;
    // One op does all three operators that take the slot as an operand.
    if let Some((operator, stage)) = name.split_once("_reuse_dest_") {
        properties.insert(0, enumerated("eltwise_binary_type", operator));
        let op = format!("binary_dest_reuse_tiles{}", if stage == "init" { "_init" } else { "" });
        return Some(Spelling::Op(op, properties));
    }
    let stem = name.trim_end_matches("_init").strip_suffix("_tile");
    let is_op = MATRIX_OPS.split(' ').any(|op| op == name) || VECTOR_OPS.split(' ').any(|op| Some(op) == stem);
    let op = if is_op { name } else { RENAMED.iter().find(|pair| pair.0 == name)?.1 };
    Some(Spelling::Op(op.into(), properties))
}

/// The property of an op that stands for a template argument, if it has one.
fn property(argument: TemplateArgument, format: &dyn Fn(TemplateArgument) -> DataFormat) -> Option<String> {
    let typed = |name: &str| format!("{name} = #ttcore.supportedDataTypes<{}>", format_name(format(argument)));
    Some(match argument {
        TemplateArgument::DstToSrcA => enumerated("reuse_type", "dest_to_srca"),
        TemplateArgument::DstToSrcB => enumerated("reuse_type", "dest_to_srcb"),
        TemplateArgument::PoolSum => enumerated("reduce_type", "reduce_sum"),
        TemplateArgument::PoolMax => enumerated("reduce_type", "reduce_max"),
        TemplateArgument::ReduceRow => enumerated("reduce_dim", "reduce_dim_row"),
        TemplateArgument::ReduceCol => enumerated("reduce_dim", "reduce_dim_col"),
        TemplateArgument::ReduceScalar => enumerated("reduce_dim", "reduce_dim_scalar"),
        TemplateArgument::DstFormat => typed("dtype"),
        TemplateArgument::FromFormat => typed("in_dtype"),
        TemplateArgument::ToFormat => typed("out_dtype"),
        TemplateArgument::PoolMin
        | TemplateArgument::DstBits
        | TemplateArgument::DstIsWide
        | TemplateArgument::BroadcastRow
        | TemplateArgument::BroadcastCol
        | TemplateArgument::BroadcastScalar => return None,
    })
}

fn enumerated(name: &str, case: &str) -> String {
    format!("{name} = #ttkernel.{name}<{case}>")
}

/// The name of a function in TT-Metalium 0.69, if it had one.
fn older_name(name: &str) -> Option<String> {
    Some(match name {
        "sub_bcast_rows_init" | "sub_tiles_bcast_rows" => return None,
        // This init also reset the packer and DST.
        "unary_bcast_init" | "unary_bcast" => return None,
        // The dialect's `transpose_wh_init` would also reset the packer and DST.
        "transpose_init" => "transpose_wh_init_short".into(),
        "sub_bcast_scalar_init" | "mul_bcast_scalar_init" => name.replace("_bcast", "_tiles_bcast") + "_short",
        _ if name.contains("_bcast_") && name.ends_with("_init") => format!("{name}_short"),
        _ => name.into(),
    })
}

#[cfg(test)]
mod tests {
    use tt_kernel_ir::TileOp;

    use super::*;

    #[test]
    fn only_these_operations_have_no_spelling() {
        let has_spelling = |op: &TileOp| {
            let Some(calls) = op.metalium() else { return true };
            [calls.init, calls.call].into_iter().all(|call| spell(call, calls.header, &|_| DataFormat::Bf16).is_some())
        };
        let missing: Vec<_> = TileOp::ALL.iter().copied().filter(|op| !has_spelling(op)).collect();
        use TileOp::*;
        let copies = [CopyBcastRow, CopyBcastCol, CopyBcastScalar, CopySlot, TransposeSlot];
        assert_eq!(missing, [&copies[..], &[SubBcastRow, ReduceMinRow, ReduceMinCol]].concat());
    }
}
