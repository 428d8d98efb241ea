// gives: 9 9 6 6 3 3
func.func @arange() -> tensor<3x2xi32> {
  %0 = "ttir.arange"() <{start = 9 : si64, end = 2 : si64, step = -3 : si64, arange_dimension = 0 : i64}>
    : () -> tensor<3x2xi32>
  return %0 : tensor<3x2xi32>
}

// gives: 1 200
func.func @constant_of_another_type() -> tensor<2xui8> {
  %0 = "ttir.constant"() <{value = dense<[1.0, 200.0]> : tensor<2xf32>}> : () -> tensor<2xui8>
  return %0 : tensor<2xui8>
}

// gives: -inf -inf
func.func @full() -> tensor<2xbf16> {
  %0 = "ttir.full"() <{shape = array<i32: 2>, fill_value = 0xFF800000 : f32}> : () -> tensor<2xbf16>
  return %0 : tensor<2xbf16>
}

// gives: 1 3 5 7 9 11 2 4 6 8 10 12
func.func @permute(%arg0: tensor<2x3x2xi32>) -> tensor<2x2x3xi32> {
  %0 = "ttir.permute"(%arg0) <{permutation = array<i64: 2, 0, 1>}> : (tensor<2x3x2xi32>) -> tensor<2x2x3xi32>
  return %0 : tensor<2x2x3xi32>
}

// gives: 1 3 5 7 9 11 2 4 6 8 10 12
func.func @rearrange(%arg0: tensor<2x3x2xi32>) -> tensor<4x3xi32> {
  %0 = "ttir.rearrange"(%arg0) <{pattern = "a b c -> (c a) b"}> : (tensor<2x3x2xi32>) -> tensor<4x3xi32>
  return %0 : tensor<4x3xi32>
}

// gives: 1 1 1 2 2 2
func.func @broadcast(%arg0: tensor<2x1xf32>) -> tensor<2x3xf32> {
  %0 = "ttir.broadcast"(%arg0) <{broadcast_dimensions = array<i64: 1, 3>}> : (tensor<2x1xf32>) -> tensor<2x3xf32>
  return %0 : tensor<2x3xf32>
}

// gives: 1 2 1 2 1 2 1 2
func.func @repeat(%arg0: tensor<1x2xf32>) -> tensor<2x4xf32> {
  %0 = "ttir.repeat"(%arg0) <{repeat_dimensions = array<i64: 2, 2>}> : (tensor<1x2xf32>) -> tensor<2x4xf32>
  return %0 : tensor<2x4xf32>
}

// gives: 1 1 2 2
func.func @repeat_interleave(%arg0: tensor<2xf32>) -> tensor<4xf32> {
  %0 = "ttir.repeat_interleave"(%arg0) <{repeats = 2 : ui32, dim = -1 : si32}> : (tensor<2xf32>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}

// gives: 1 1 2 2 3 4
func.func @concat(%arg0: tensor<2x1xf32>, %arg1: tensor<2x0xf32>, %arg2: tensor<2x2xf32>) -> tensor<2x3xf32> {
  %0 = "ttir.concat"(%arg0, %arg1, %arg2) <{dim = -1 : si32}>
    : (tensor<2x1xf32>, tensor<2x0xf32>, tensor<2x2xf32>) -> tensor<2x3xf32>
  return %0 : tensor<2x3xf32>
}

// gives: 9 9 3 9 6 9
func.func @pad_and_crop(%arg0: tensor<2x3xf32>) -> tensor<3x2xf32> {
  %0 = "ttir.pad"(%arg0) <{padding = array<i32: 1, 0, -2, 1>, value = 9.0 : f32}>
    : (tensor<2x3xf32>) -> tensor<3x2xf32>
  return %0 : tensor<3x2xf32>
}

// gives: 10 8 6
func.func @slice(%arg0: tensor<2x5xf32>) -> tensor<1x3xf32> {
  %0 = "ttir.slice_static"(%arg0) <{begins = [-1 : i32, 4 : i32], ends = [2 : i32, -6 : i32], step = [1 : i32, -2 : i32]}>
    : (tensor<2x5xf32>) -> tensor<1x3xf32>
  return %0 : tensor<1x3xf32>
}

// gives: 3 4 1 2
func.func @reverse(%arg0: tensor<2x2xf32>) -> tensor<2x2xf32> {
  %0 = "ttir.reverse"(%arg0) <{dimensions = array<i64: 0>}> : (tensor<2x2xf32>) -> tensor<2x2xf32>
  return %0 : tensor<2x2xf32>
}

// arg0: 2 0 2
// gives: 5 6 1 2 5 6
func.func @embedding(%arg0: tensor<1x3xbf16>, %arg1: tensor<3x2xf32>) -> tensor<1x3x2xf32> {
  %0 = "ttir.embedding"(%arg0, %arg1) : (tensor<1x3xbf16>, tensor<3x2xf32>) -> tensor<1x3x2xf32>
  return %0 : tensor<1x3x2xf32>
}

// arg0: 2 0 2
// gives: 3 4 0 0 6 8
func.func @embedding_backward(%arg0: tensor<3xi32>, %arg1: tensor<3x2xf32>, %arg2: tensor<3x2xf32>) -> tensor<3x2xf32> {
  %0 = "ttir.embedding_backward"(%arg0, %arg1, %arg2)
    : (tensor<3xi32>, tensor<3x2xf32>, tensor<3x2xf32>) -> tensor<3x2xf32>
  return %0 : tensor<3x2xf32>
}

// arg1: 2 0
// gives: 3 4
func.func @gather(%arg0: tensor<2x3xf32>, %arg1: tensor<2x1xi32>) -> tensor<2x1xf32> {
  %0 = "ttir.gather"(%arg0, %arg1) <{dim = 1 : i32}> : (tensor<2x3xf32>, tensor<2x1xi32>) -> tensor<2x1xf32>
  return %0 : tensor<2x1xf32>
}

// arg1: 7 1
// gives: 5 6 3 4
func.func @gather_slices(%arg0: tensor<3x2xf32>, %arg1: tensor<2x1xi64>) -> tensor<2x2xf32> {
  %0 = "ttir.gather"(%arg0, %arg1) <{offset_dims = array<i64: 1>, collapsed_slice_dims = array<i64: 0>, start_index_map = array<i64: 0>,
    operand_batching_dims = array<i64>, start_indices_batching_dims = array<i64>, index_vector_dim = 1 : si64,
    slice_sizes = array<i64: 1, 2>}>
    : (tensor<3x2xf32>, tensor<2x1xi64>) -> tensor<2x2xf32>
  return %0 : tensor<2x2xf32>
}

// arg1: 3 0
// arg2: 7 8 9
// gives: 8 2 3 7
func.func @scatter(%arg0: tensor<4xf32>, %arg1: tensor<2xi32>, %arg2: tensor<3xf32>) -> tensor<4xf32> {
  %0 = "ttir.scatter"(%arg0, %arg1, %arg2) <{dim = 0 : i32, scatter_reduce_type = #ttcore.reduce_type<invalid>}>
    : (tensor<4xf32>, tensor<2xi32>, tensor<3xf32>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}

// arg1: 1 1
// gives: 1 5 3
func.func @scatter_sum(%arg0: tensor<3xf32>, %arg1: tensor<2xi64>, %arg2: tensor<2xf32>) -> tensor<3xf32> {
  %0 = "ttir.scatter"(%arg0, %arg1, %arg2) <{dim = 0 : i32, scatter_reduce_type = #ttcore.reduce_type<sum>}>
    : (tensor<3xf32>, tensor<2xi64>, tensor<2xf32>) -> tensor<3xf32>
  return %0 : tensor<3xf32>
}

// arg0: 2 NaN -1 5 2
// gives: -1 2 2 5 NaN
// gives: 2 0 4 3 1
func.func @sort(%arg0: tensor<5xf32>) -> (tensor<5xf32>, tensor<5xi16>) {
  %0, %1 = "ttir.sort"(%arg0) : (tensor<5xf32>) -> (tensor<5xf32>, tensor<5xi16>)
  return %0, %1 : tensor<5xf32>, tensor<5xi16>
}

// arg0: 4 9 -3 0
// gives: -3 0
// gives: 2 3
func.func @least_two(%arg0: tensor<4xi32>) -> (tensor<2xi32>, tensor<2xi32>) {
  %0, %1 = "ttir.topk"(%arg0) <{k = 2 : i32, largest = false}> : (tensor<4xi32>) -> (tensor<2xi32>, tensor<2xi32>)
  return %0, %1 : tensor<2xi32>, tensor<2xi32>
}

// arg1: 2 0 2
// gives: 4 6 3 4 11 14
func.func @scatter_rows(%arg0: tensor<3x2xf32>, %arg1: tensor<3x1xi64>) -> tensor<3x2xf32> {
  %0 = "ttir.repeat"(%arg1) <{repeat_dimensions = array<i64: 1, 2>}> : (tensor<3x1xi64>) -> tensor<3x2xi64>
  %1 = "ttir.scatter"(%arg0, %0, %arg0) <{dim = 0 : i32, scatter_reduce_type = #ttcore.reduce_type<sum>}>
    : (tensor<3x2xf32>, tensor<3x2xi64>, tensor<3x2xf32>) -> tensor<3x2xf32>
  return %1 : tensor<3x2xf32>
}
