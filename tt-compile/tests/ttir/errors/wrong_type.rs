//! TT0801: a result of another type than the text states.

pub const MODEL: &str = r#"
func.func @row_sums(%x: tensor<4x8xf32>) -> tensor<4xf32> {
  %0 = "ttir.sum"(%x) <{dim_arg = [0 : i32], keep_dim = false}> : (tensor<4x8xf32>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}"#;
