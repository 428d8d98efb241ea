// gives: 3 6 9
func.func @padding_at_the_left(%arg0: tensor<1x1x3x1xf32>, %arg1: tensor<1x1x1x2xf32>, %arg2: tensor<1x1x1x1xf32>) -> tensor<1x1x3x1xf32> {
  %0 = "ttir.conv2d"(%arg0, %arg1, %arg2) <{stride = 1 : i32, dilation = 1 : i32, groups = 1 : i32,
    padding = array<i32: 0, 1, 0, 0>}>
    : (tensor<1x1x3x1xf32>, tensor<1x1x1x2xf32>, tensor<1x1x1x1xf32>) -> tensor<1x1x3x1xf32>
  return %0 : tensor<1x1x3x1xf32>
}

// gives: 7 36
func.func @channels_first_in_groups(%arg0: tensor<1x2x1x3xf32>, %arg1: tensor<2x1x1x2xf32>) -> tensor<1x2x1x1xf32> {
  %0 = "ttir.conv2d"(%arg0, %arg1) <{stride = 1 : i32, dilation = 2 : i32, padding = 0 : i32, groups = 2 : i32,
    channel_dim = 1 : i64, height_dim = 2 : i64, width_dim = 3 : i64}>
    : (tensor<1x2x1x3xf32>, tensor<2x1x1x2xf32>) -> tensor<1x2x1x1xf32>
  return %0 : tensor<1x2x1x1xf32>
}

// gives: 3 5 6
func.func @replicated(%arg0: tensor<1x2x1x1x1xf32>, %arg1: tensor<1x1x2x1x1xf32>) -> tensor<1x3x1x1x1xf32> {
  %0 = "ttir.conv3d"(%arg0, %arg1) <{stride = 1 : i32, padding = array<i32: 1, 0, 0>, groups = 1 : i32,
    padding_mode = "replicate"}>
    : (tensor<1x2x1x1x1xf32>, tensor<1x1x2x1x1xf32>) -> tensor<1x3x1x1x1xf32>
  return %0 : tensor<1x3x1x1x1xf32>
}

// gives: 2 5 4 6 0
func.func @transposed(%arg0: tensor<1x1x2x1xf32>, %arg1: tensor<1x1x1x3xf32>) -> tensor<1x1x5x1xf32> {
  %0 = "ttir.conv_transpose2d"(%arg0, %arg1) <{stride = array<i32: 1, 2>, dilation = 1 : i32, groups = 1 : i32,
    padding = array<i32: 0, 1, 0, 0>, output_padding = array<i32: 0, 1>}>
    : (tensor<1x1x2x1xf32>, tensor<1x1x1x3xf32>) -> tensor<1x1x5x1xf32>
  return %0 : tensor<1x1x5x1xf32>
}

// gives: 2 4 5
func.func @ceil_mode(%arg0: tensor<1x1x5x1xf32>) -> tensor<1x1x3x1xf32> {
  %0 = "ttir.max_pool2d"(%arg0) <{kernel = array<i32: 1, 2>, stride = array<i32: 1, 2>, dilation = 1 : i32,
    padding = 0 : i32, ceil_mode = true}>
    : (tensor<1x1x5x1xf32>) -> tensor<1x1x3x1xf32>
  return %0 : tensor<1x1x3x1xf32>
}

// gives: 1 3.5
func.func @padding_counts(%arg0: tensor<1x1x4x1xf32>) -> tensor<1x1x2x1xf32> {
  %0 = "ttir.avg_pool2d"(%arg0) <{kernel = array<i32: 1, 3>, stride = 3 : i32, dilation = 1 : i32,
    padding = array<i32: 0, 1, 0, 0>, ceil_mode = true}>
    : (tensor<1x1x4x1xf32>) -> tensor<1x1x2x1xf32>
  return %0 : tensor<1x1x2x1xf32>
}

// gives: 1 2.5 4
func.func @padding_does_not_count(%arg0: tensor<1x1x4x1xf32>) -> tensor<1x1x3x1xf32> {
  %0 = "ttir.avg_pool2d"(%arg0) <{kernel = array<i32: 1, 2>, stride = array<i32: 1, 2>, dilation = 1 : i32,
    padding = array<i32: 0, 1>, ceil_mode = false, count_include_pad = false}>
    : (tensor<1x1x4x1xf32>) -> tensor<1x1x3x1xf32>
  return %0 : tensor<1x1x3x1xf32>
}

// gives: 2 5
func.func @flattened(%arg0: tensor<1x1x6x1xf32>) -> tensor<1x1x2x1xf32> {
  %0 = "ttir.max_pool2d"(%arg0) <{kernel = array<i32: 1, 2>, stride = array<i32: 1, 2>, dilation = 1 : i32,
    padding = 0 : i32, ceil_mode = false,
    flattened_compat_info = #ttir<flattened_compat batch_size = 1, input_height = 2, input_width = 3>}>
    : (tensor<1x1x6x1xf32>) -> tensor<1x1x2x1xf32>
  return %0 : tensor<1x1x2x1xf32>
}

// arg0: -2 3 8 -1 8 0
// gives: -1 8
// gives: 3 2
func.func @with_indices(%arg0: tensor<1x2x3x1xf32>) -> (tensor<1x1x2x1xf32>, tensor<1x1x2x1xi32>) {
  %0, %1 = "ttir.max_pool2d_with_indices"(%arg0) <{kernel = 2 : i32, stride = 2 : i32, dilation = 1 : i32,
    padding = array<i32: 0, 1, 0, 0>, ceil_mode = false}>
    : (tensor<1x2x3x1xf32>) -> (tensor<1x1x2x1xf32>, tensor<1x1x2x1xi32>)
  return %0, %1 : tensor<1x1x2x1xf32>, tensor<1x1x2x1xi32>
}

// gives: 1 1 2 2 1 1 2 2
func.func @nearest(%arg0: tensor<1x1x2x1xf32>) -> tensor<1x2x4x1xf32> {
  %0 = "ttir.upsample2d"(%arg0) <{scale_factor = 2 : si32}> : (tensor<1x1x2x1xf32>) -> tensor<1x2x4x1xf32>
  return %0 : tensor<1x2x4x1xf32>
}

// gives: 1 1.25 1.75 2
func.func @bilinear(%arg0: tensor<1x1x2x1xf32>) -> tensor<1x1x4x1xf32> {
  %0 = "ttir.upsample2d"(%arg0) <{scale_factor = array<i32: 1, 2>, mode = "bilinear"}>
    : (tensor<1x1x2x1xf32>) -> tensor<1x1x4x1xf32>
  return %0 : tensor<1x1x4x1xf32>
}
