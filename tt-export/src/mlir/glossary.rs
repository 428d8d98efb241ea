//! What the calls of the operation table, which are those of TT-Metalium 0.81, are in the dialect.
//!
//! It describes the dialect and not the table, so a new row needs nothing here unless Metalium has renamed its calls.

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
const HEADERS: [(&str, &str); 5] = [
    ("/bcast.h", "unary_bcast"),
    ("/transpose.h", "transpose_wh_tile"),
    ("/eltwise_binary_sfpu.h", "add_binary_tile"),
    ("/gelu.h", "gelu_tile"),
    ("/erf_erfc.h", "erf_tile"),
];

/// How a call is written in a module.
#[derive(Debug, PartialEq)]
pub(super) enum Spelling {
    /// An op, with its properties.
    Op(String, Vec<String>),
    /// A function of TT-Metalium 0.69, which tt-lang runs on, and the op that brings its header.
    Call { function: String, header_of: &'static str },
}

/// `callee` is a function of `header`, with its template arguments. A format among those is in the dialect's spelling.
pub(super) fn spell(callee: &str, header: &str) -> Option<Spelling> {
    let (name, arguments) = callee.trim_end_matches('>').split_once('<').unwrap_or((callee, ""));
    let arguments: Vec<_> = arguments.split(", ").filter(|argument| !argument.is_empty()).collect();
    as_op(name, &arguments).or_else(|| {
        let (_, header_of) = HEADERS.iter().find(|(end, _)| header.ends_with(end))?;
        Some(Spelling::Call { function: callee.replacen(name, &older_name(name)?, 1), header_of })
    })
}

fn as_op(name: &str, arguments: &[&str]) -> Option<Spelling> {
    let enumerated = |property: &str, case: &str| format!("{property} = #ttkernel.{property}<{}>", case.to_lowercase());
    let typed = |property: &str, format: &str| {
        let format = format.trim_start_matches("uint32_t(").trim_end_matches(')');
        format!("{property} = #ttcore.supportedDataTypes<{format}>")
    };
    if let (Some((operator, stage)), [reuse]) = (name.split_once("_reuse_dest_"), arguments) {
        let op = format!("binary_dest_reuse_tiles{}", if stage == "init" { "_init" } else { "" });
        let reuse = enumerated("reuse_type", reuse.strip_prefix("EltwiseBinaryReuseDestType::")?);
        return Some(Spelling::Op(op, vec![enumerated("eltwise_binary_type", operator), reuse]));
    }
    let stem = name.trim_end_matches("_init").strip_suffix("_tile");
    let is_op = MATRIX_OPS.split(' ').any(|op| op == name) || VECTOR_OPS.split(' ').any(|op| Some(op) == stem);
    let op = if is_op { name } else { RENAMED.iter().find(|pair| pair.0 == name)?.1 };
    let properties = match (stem, arguments) {
        (_, []) => Vec::new(),
        (Some("where"), [format]) => vec![typed("dtype", format)],
        (Some("typecast"), [from, to]) => vec![typed("in_dtype", from), typed("out_dtype", to)],
        (_, [pool, axis]) => vec![
            enumerated("reduce_type", &format!("reduce_{}", pool.strip_prefix("PoolType::")?)),
            enumerated("reduce_dim", &format!("reduce_dim_{}", axis.strip_prefix("ReduceDim::REDUCE_")?)),
        ],
        _ => return None,
    };
    Some(Spelling::Op(op.into(), properties))
}

/// The name of a function in TT-Metalium 0.69, if it had one.
fn older_name(name: &str) -> Option<String> {
    Some(match name {
        "sub_bcast_rows_init" | "sub_tiles_bcast_rows" => return None,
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
    fn only_one_operation_has_no_spelling() {
        let has_spelling = |op: &TileOp| {
            let calls = op.metalium();
            let callees = [calls.init, calls.call].map(|call| call.rsplit_once('(').map_or(call, |(callee, _)| callee));
            callees.iter().all(|callee| spell(callee, calls.header).is_some())
        };
        let missing: Vec<_> = TileOp::ALL.iter().copied().filter(|op| !has_spelling(op)).collect();
        assert_eq!(missing, [TileOp::SubBcastRow]);
    }

    #[test]
    fn a_template_argument_is_never_dropped() {
        let precise = Spelling::Call { function: "gelu_tile<false>".into(), header_of: "gelu_tile" };
        assert_eq!(spell("gelu_tile<false>", "api/compute/eltwise_unary/gelu.h"), Some(precise));
        assert_eq!(spell("exp_tile<true>", "api/compute/eltwise_unary/exp.h"), None);
    }
}
