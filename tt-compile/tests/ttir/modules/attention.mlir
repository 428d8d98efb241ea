// arg0: 0 0 0 0 0 0 0 0
// gives: 1 1.5 1 1.5 3 3.5 3 3.5
func.func @causal_with_shared_keys(%arg0: tensor<1x4x2x1xf32>, %arg1: tensor<1x2x2x1xf32>, %arg2: tensor<1x2x2x1xf32>) -> tensor<1x4x2x1xf32> {
  %0 = "ttir.scaled_dot_product_attention"(%arg0, %arg1, %arg2) <{operandSegmentSizes = array<i32: 1, 1, 1, 0, 0>}>
    : (tensor<1x4x2x1xf32>, tensor<1x2x2x1xf32>, tensor<1x2x2x1xf32>) -> tensor<1x4x2x1xf32>
  return %0 : tensor<1x4x2x1xf32>
}

// arg3: 2 1.0986123
// gives: 1.75
func.func @scale_and_mask(%arg0: tensor<1x1x1x1xf32>, %arg1: tensor<1x1x2x1xf32>, %arg2: tensor<1x1x2x1xf32>, %arg3: tensor<1x1x1x2xf32>) -> tensor<1x1x1x1xf32> {
  %0 = "ttir.scaled_dot_product_attention"(%arg0, %arg1, %arg2, %arg3) <{operandSegmentSizes = array<i32: 1, 1, 1, 1, 0>,
    is_causal = false, scale = 2.0 : f32}>
    : (tensor<1x1x1x1xf32>, tensor<1x1x2x1xf32>, tensor<1x1x2x1xf32>, tensor<1x1x1x2xf32>) -> tensor<1x1x1x1xf32>
  return %0 : tensor<1x1x1x1xf32>
}

// arg0: 0 0 0
// arg3: 0
// gives: 0.5 1 1.666667
func.func @window_and_sink(%arg0: tensor<1x1x3x1xf32>, %arg1: tensor<1x1x3x1xf32>, %arg2: tensor<1x1x3x1xf32>, %arg3: tensor<1x1x1x1xf32>) -> tensor<1x1x3x1xf32> {
  %0 = "ttir.scaled_dot_product_attention"(%arg0, %arg1, %arg2, %arg3) <{operandSegmentSizes = array<i32: 1, 1, 1, 0, 1>,
    sliding_window_size = 2 : ui32}>
    : (tensor<1x1x3x1xf32>, tensor<1x1x3x1xf32>, tensor<1x1x3x1xf32>, tensor<1x1x1x1xf32>) -> tensor<1x1x3x1xf32>
  return %0 : tensor<1x1x3x1xf32>
}

// arg0: 0 0 0 0
// arg3: 2 1
// gives: 2 2 4.5 4.5
func.func @decode(%arg0: tensor<1x2x2x1xf32>, %arg1: tensor<2x1x3x1xf32>, %arg2: tensor<2x1x3x1xf32>, %arg3: tensor<2xi32>) -> tensor<1x2x2x1xf32> {
  %0 = "ttir.scaled_dot_product_attention_decode"(%arg0, %arg1, %arg2, %arg3) <{
    operandSegmentSizes = array<i32: 1, 1, 1, 0, 1, 0>}>
    : (tensor<1x2x2x1xf32>, tensor<2x1x3x1xf32>, tensor<2x1x3x1xf32>, tensor<2xi32>) -> tensor<1x2x2x1xf32>
  return %0 : tensor<1x2x2x1xf32>
}

// arg0: 0
// arg3: 2 0
// arg5: 2
// gives: 4
func.func @paged_decode(%arg0: tensor<1x1x1x1xf32>, %arg1: tensor<3x1x2x1xf32>, %arg2: tensor<3x1x2x1xf32>, %arg3: tensor<1x2xi32>, %arg4: tensor<1x1x1x1xf32>, %arg5: tensor<1xi32>) -> tensor<1x1x1x1xf32> {
  %0 = "ttir.paged_scaled_dot_product_attention_decode"(%arg0, %arg1, %arg2, %arg3, %arg4, %arg5) <{
    operandSegmentSizes = array<i32: 1, 1, 1, 1, 1, 0, 1, 0>}>
    : (tensor<1x1x1x1xf32>, tensor<3x1x2x1xf32>, tensor<3x1x2x1xf32>, tensor<1x2xi32>, tensor<1x1x1x1xf32>, tensor<1xi32>) -> tensor<1x1x1x1xf32>
  return %0 : tensor<1x1x1x1xf32>
}

// arg1: 8 9
// gives: 1 2 3 8 9 6
func.func @fill_cache(%arg0: tensor<2x1x3x1xf32>, %arg1: tensor<1x1x2x1xf32>) -> tensor<2x1x3x1xf32> {
  "ttir.fill_cache"(%arg0, %arg1) <{batch_offset = 1 : i32}> : (tensor<2x1x3x1xf32>, tensor<1x1x2x1xf32>) -> ()
  return %arg0 : tensor<2x1x3x1xf32>
}

// arg1: 10 20 30 40
// arg2: 1
// gives: 1 10 3 30 5 20 7 40
func.func @update_cache(%arg0: tensor<2x2x2x1xf32>, %arg1: tensor<1x2x2x1xf32>, %arg2: tensor<1xi64>) -> tensor<2x2x2x1xf32> {
  "ttir.update_cache"(%arg0, %arg1, %arg2) <{batch_offset = 0 : i32}>
    : (tensor<2x2x2x1xf32>, tensor<1x2x2x1xf32>, tensor<1xi64>) -> ()
  return %arg0 : tensor<2x2x2x1xf32>
}

// arg1: 7 8 9
// arg2: 1 1 2 0
// arg3: 1
// gives: 9 2 3 4 7 8
func.func @paged_fill_cache(%arg0: tensor<3x1x2x1xf32>, %arg1: tensor<1x1x3x1xf32>, %arg2: tensor<2x2xi32>, %arg3: tensor<1xi32>) -> tensor<3x1x2x1xf32> {
  "ttir.paged_fill_cache"(%arg0, %arg1, %arg2, %arg3)
    : (tensor<3x1x2x1xf32>, tensor<1x1x3x1xf32>, tensor<2x2xi32>, tensor<1xi32>) -> ()
  return %arg0 : tensor<3x1x2x1xf32>
}

// arg1: 10 20 30
// arg2: 3
// arg3: 1 0
// gives: 1 10 3 20 5 6 7 8
func.func @paged_update_cache(%arg0: tensor<2x2x2x1xf32>, %arg1: tensor<1x1x3x1xf32>, %arg2: tensor<1xi32>, %arg3: tensor<1x2xi32>) -> tensor<2x2x2x1xf32> {
  "ttir.paged_update_cache"(%arg0, %arg1, %arg2, %arg3)
    : (tensor<2x2x2x1xf32>, tensor<1x1x3x1xf32>, tensor<1xi32>, tensor<1x2xi32>) -> ()
  return %arg0 : tensor<2x2x2x1xf32>
}

// gives: 1 5 2 6
// gives: 3 7
// gives: 4 8
func.func @split_heads(%arg0: tensor<1x2x4xf32>) -> (tensor<1x2x2x1xf32>, tensor<1x1x1x2xf32>, tensor<1x1x2x1xf32>) {
  %0, %1, %2 = "ttir.split_query_key_value_and_split_heads"(%arg0) <{num_heads = 2 : ui32,
    num_kv_heads = 1 : ui32, transpose_key = true}>
    : (tensor<1x2x4xf32>) -> (tensor<1x2x2x1xf32>, tensor<1x1x1x2xf32>, tensor<1x1x2x1xf32>)
  return %0, %1, %2 : tensor<1x2x2x1xf32>, tensor<1x1x1x2xf32>, tensor<1x1x2x1xf32>
}

// gives: 1 3 2 4
func.func @concatenate_heads(%arg0: tensor<1x2x2x1xf32>) -> tensor<1x2x2xf32> {
  %0 = "ttir.concatenate_heads"(%arg0) : (tensor<1x2x2x1xf32>) -> tensor<1x2x2xf32>
  return %0 : tensor<1x2x2xf32>
}
