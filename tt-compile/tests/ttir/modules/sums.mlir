// gives: 14 22
func.func @sum(%arg0: tensor<2x2x2xf32>) -> tensor<2xf32> {
  %0 = "ttir.sum"(%arg0) <{dim_arg = [-1 : i32, 0 : i32], keep_dim = false}> : (tensor<2x2x2xf32>) -> tensor<2xf32>
  return %0 : tensor<2xf32>
}

// gives: 2.5
func.func @mean_of_all(%arg0: tensor<2x2xf32>) -> tensor<1xf32> {
  %0 = "ttir.mean"(%arg0) <{keep_dim = false}> : (tensor<2x2xf32>) -> tensor<1xf32>
  return %0 : tensor<1xf32>
}

// gives: 6 120
func.func @prod(%arg0: tensor<2x3xf32>) -> tensor<2x1xf32> {
  %0 = "ttir.prod"(%arg0) <{dim_arg = [1 : i32], keep_dim = true}> : (tensor<2x3xf32>) -> tensor<2x1xf32>
  return %0 : tensor<2x1xf32>
}

// arg0: -1 2 0 3
// gives: 1 0
func.func @reduce_and(%arg0: tensor<2x2xbf16>) -> tensor<2xbf16> {
  %0 = "ttir.reduce_and"(%arg0) <{dim_arg = [1 : i32], keep_dim = false}> : (tensor<2x2xbf16>) -> tensor<2xbf16>
  return %0 : tensor<2xbf16>
}

// arg0: 0 1 0 7 5 2 3 4
// gives: 2 1
func.func @argmax_of_two_axes(%arg0: tensor<2x2x2xf32>) -> tensor<2xui32> {
  %0 = "ttir.argmax"(%arg0) <{dim_arg = [0 : i32, 2 : i32], keep_dim = false}> : (tensor<2x2x2xf32>) -> tensor<2xui32>
  return %0 : tensor<2xui32>
}

// gives: 1 2 6 24 120
func.func @cumprod(%arg0: tensor<5xf32>) -> tensor<5xf32> {
  %0 = "ttir.cumprod"(%arg0) <{dim = 0 : i64}> : (tensor<5xf32>) -> tensor<5xf32>
  return %0 : tensor<5xf32>
}

// arg0: 0 2 1.0986123 2
// gives: 0.25 0.5 0.75 0.5
func.func @softmax(%arg0: tensor<2x2xf32>) -> tensor<2x2xf32> {
  %0 = "ttir.softmax"(%arg0) <{dimension = 0 : si32}> : (tensor<2x2xf32>) -> tensor<2x2xf32>
  return %0 : tensor<2x2xf32>
}

// gives: 6 13 20
func.func @linear(%arg0: tensor<2x1xf32>, %arg1: tensor<3x2xf32>, %arg2: tensor<3xf32>) -> tensor<1x3xf32> {
  %0 = "ttir.linear"(%arg0, %arg1, %arg2) <{transpose_a = true, transpose_b = true}>
    : (tensor<2x1xf32>, tensor<3x2xf32>, tensor<3xf32>) -> tensor<1x3xf32>
  return %0 : tensor<1x3xf32>
}

// gives: 7 23 22 46
func.func @dot_general(%arg0: tensor<2x2xf32>, %arg1: tensor<2x2x2xf32>) -> tensor<2x2xf32> {
  %0 = "ttir.dot_general"(%arg0, %arg1) <{batch_dims_lhs = array<i64: 1>, batch_dims_rhs = array<i64: 1>,
    contract_dims_lhs = array<i64: 0>, contract_dims_rhs = array<i64: 2>}>
    : (tensor<2x2xf32>, tensor<2x2x2xf32>) -> tensor<2x2xf32>
  return %0 : tensor<2x2xf32>
}

// arg0: 5 7 5 7
// gives: 0.5 2.5 2.5 4.5
func.func @layer_norm_with_only_a_bias(%arg0: tensor<1x2x2xf32>, %arg1: tensor<2x2xf32>) -> tensor<1x2x2xf32> {
  %0 = "ttir.layer_norm"(%arg0, %arg1) <{normalized_shape = array<i64: 2, 2>, epsilon = 3.0 : f32,
    operandSegmentSizes = array<i32: 1, 0, 1>}>
    : (tensor<1x2x2xf32>, tensor<2x2xf32>) -> tensor<1x2x2xf32>
  return %0 : tensor<1x2x2xf32>
}

// arg0: 1 7
// gives: 1.2 4.8
func.func @rms_norm(%arg0: tensor<1x2xf32>, %arg1: tensor<2xf32>, %arg2: tensor<2xf32>) -> tensor<1x2xf32> {
  %0 = "ttir.rms_norm"(%arg0, %arg1, %arg2) <{normalized_shape = array<i64: 2>, operandSegmentSizes = array<i32: 1, 1, 1>}>
    : (tensor<1x2xf32>, tensor<2xf32>, tensor<2xf32>) -> tensor<1x2xf32>
  return %0 : tensor<1x2xf32>
}

// arg0: 1 3 9 5
// gives: -1 2 3 -4
func.func @group_norm(%arg0: tensor<1x1x1x4xf32>, %arg1: tensor<4xf32>) -> tensor<1x1x1x4xf32> {
  %0 = "ttir.group_norm"(%arg0, %arg1) <{num_groups = 2 : i64, operandSegmentSizes = array<i32: 1, 0, 1, 0>}>
    : (tensor<1x1x1x4xf32>, tensor<4xf32>) -> tensor<1x1x1x4xf32>
  return %0 : tensor<1x1x1x4xf32>
}

// arg4: 3 15
// gives: 1 1.5 2.5 3
func.func @batch_norm(%arg0: tensor<2x2xf32>, %arg1: tensor<2xf32>, %arg2: tensor<2xf32>, %arg3: tensor<2xf32>, %arg4: tensor<2xf32>) -> tensor<2x2xf32> {
  %0 = "ttir.batch_norm_inference"(%arg0, %arg1, %arg2, %arg3, %arg4) <{dimension = 0 : i32, epsilon = 1.0 : f32}>
    : (tensor<2x2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>) -> tensor<2x2xf32>
  return %0 : tensor<2x2xf32>
}

// arg0: 1 2 3 6
// gives: 0 0 2 4
// gives: 1.25 2.5
// gives: 1 2.5
func.func @batch_norm_training(%arg0: tensor<2x2xf32>, %arg1: tensor<2xf32>, %arg2: tensor<2xf32>, %arg3: tensor<2xf32>, %arg4: tensor<2xf32>) -> (tensor<2x2xf32>, tensor<2xf32>, tensor<2xf32>) {
  %0, %1, %2 = "ttir.batch_norm_training"(%arg0, %arg1, %arg2, %arg3, %arg4) <{dimension = 1 : i32, epsilon = 0.0 : f32,
    momentum = 0.25 : f32}>
    : (tensor<2x2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>) -> (tensor<2x2xf32>, tensor<2xf32>, tensor<2xf32>)
  return %0, %1, %2 : tensor<2x2xf32>, tensor<2xf32>, tensor<2xf32>
}

// arg2: 0 4.0986123 0
// gives: 1 2
// gives: 0.75 0.25
func.func @router(%arg0: tensor<1x2xf32>, %arg1: tensor<2x3xf32>, %arg2: tensor<1x3xf32>) -> (tensor<1x2xui16>, tensor<1x2xf32>) {
  %0, %1 = "ttir.topk_router_gpt"(%arg0, %arg1, %arg2) <{k = 2 : i32, num_experts = 3 : i32}>
    : (tensor<1x2xf32>, tensor<2x3xf32>, tensor<1x3xf32>) -> (tensor<1x2xui16>, tensor<1x2xf32>)
  return %0, %1 : tensor<1x2xui16>, tensor<1x2xf32>
}
