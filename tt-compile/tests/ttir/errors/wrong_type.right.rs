pub const MODEL: &str = r#"
func.func @row_sums(%x: tensor<4x8xf32>) -> tensor<4xf32> {
  %0 = "ttir.sum"(%x) <{dim_arg = [1 : i32], keep_dim = false}> : (tensor<4x8xf32>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}"#;
