// arg1: 0.5 -3
// gives: 0.5 -3 1 -6
func.func @mixed_types(%arg0: tensor<2x1xbf16>, %arg1: tensor<2xf32>) -> tensor<2x2xbf16> {
  %0 = "ttir.multiply"(%arg0, %arg1) : (tensor<2x1xbf16>, tensor<2xf32>) -> tensor<2x2xbf16>
  return %0 : tensor<2x2xbf16>
}

// arg0: 7 -7
// arg1: 2 2
// gives: 3 -3
func.func @integer_quotient(%arg0: tensor<2xi32>, %arg1: tensor<2xi32>) -> tensor<2xi32> {
  %0 = "ttir.div"(%arg0, %arg1) : (tensor<2xi32>, tensor<2xi32>) -> tensor<2xi32>
  return %0 : tensor<2xi32>
}

// arg0: 7 -7
// arg1: 2 2
// gives: 3.5 -3.5
func.func @float_quotient_of_integers(%arg0: tensor<2xi32>, %arg1: tensor<2xi32>) -> tensor<2xf32> {
  %0 = "ttir.div"(%arg0, %arg1) : (tensor<2xi32>, tensor<2xi32>) -> tensor<2xf32>
  return %0 : tensor<2xf32>
}

// arg0: 7 -7 7 -7
// arg1: 3 3 -3 -3
// gives: 1 2 -2 -1
func.func @remainder(%arg0: tensor<4xf32>, %arg1: tensor<4xf32>) -> tensor<4xf32> {
  %0 = "ttir.remainder"(%arg0, %arg1) : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}

// arg0: 16777216 16777217
// arg1: 16777217
// gives: 0 1
func.func @large_integers_compare_exactly(%arg0: tensor<2xsi32>, %arg1: tensor<1xsi32>) -> tensor<2xbf16> {
  %0 = "ttir.eq"(%arg0, %arg1) : (tensor<2xsi32>, tensor<1xsi32>) -> tensor<2xbf16>
  return %0 : tensor<2xbf16>
}

// arg0: 0 0 -2 0.5
// arg1: 0 3 0 4
// gives: 0 1 1 0
func.func @logic_of_floats(%arg0: tensor<4xf32>, %arg1: tensor<4xf32>) -> tensor<4xf32> {
  %0 = "ttir.logical_xor"(%arg0, %arg1) : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}

// arg0: 0 1 -6
// gives: 1 0 0
func.func @not_of_integers(%arg0: tensor<3xi32>) -> tensor<3xi32> {
  %0 = "ttir.logical_not"(%arg0) : (tensor<3xi32>) -> tensor<3xi32>
  return %0 : tensor<3xi32>
}

// gives: 254 253
func.func @bitwise_not(%arg0: tensor<2xui8>) -> tensor<2xui8> {
  %0 = "ttir.bitwise_not"(%arg0) : (tensor<2xui8>) -> tensor<2xui8>
  return %0 : tensor<2xui8>
}

// arg0: -1 20
// arg1: 28 2
// gives: 15 5
func.func @shift_in_zeros(%arg0: tensor<2xi32>, %arg1: tensor<2xi32>) -> tensor<2xi32> {
  %0 = "ttir.logical_right_shift"(%arg0, %arg1) : (tensor<2xi32>, tensor<2xi32>) -> tensor<2xi32>
  return %0 : tensor<2xi32>
}

// arg0: -1 20
// arg1: 28 2
// gives: -1 5
func.func @shift_in_the_sign(%arg0: tensor<2xi32>, %arg1: tensor<2xi32>) -> tensor<2xi32> {
  %0 = "ttir.right_shift"(%arg0, %arg1) : (tensor<2xi32>, tensor<2xi32>) -> tensor<2xi32>
  return %0 : tensor<2xi32>
}

// arg0: 0 -2
// arg2: 9
// gives: 9 9 1 2
func.func @where(%arg0: tensor<2x1xf32>, %arg1: tensor<2xbf16>, %arg2: tensor<1xbf16>) -> tensor<2x2xbf16> {
  %0 = "ttir.where"(%arg0, %arg1, %arg2) : (tensor<2x1xf32>, tensor<2xbf16>, tensor<1xbf16>) -> tensor<2x2xbf16>
  return %0 : tensor<2x2xbf16>
}

// gives: 1.5 2 3 3
func.func @clamp(%arg0: tensor<4xf32>) -> tensor<4xf32> {
  %0 = "ttir.clamp_scalar"(%arg0) <{min = 1.5 : f32, max = 3 : i32}> : (tensor<4xf32>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}

// arg0: 2.75 -2.75 0.5
// gives: 2 -2 0
func.func @to_integers(%arg0: tensor<3xf64>) -> tensor<3xi64> {
  %0 = "ttir.typecast"(%arg0) <{conservative_folding = false}> : (tensor<3xf64>) -> tensor<3xi64>
  return %0 : tensor<3xi64>
}

// arg0: -inf -2 -0 0 3
// gives: 1 1 1 0 0
func.func @signbit(%arg0: tensor<5xf32>) -> tensor<5xf32> {
  %0 = "ttir.signbit"(%arg0) : (tensor<5xf32>) -> tensor<5xf32>
  return %0 : tensor<5xf32>
}

// arg0: -inf inf 1 NaN
// gives: 0 0 1 0
func.func @isfinite(%arg0: tensor<4xf32>) -> tensor<4xi1> {
  %0 = "ttir.isfinite"(%arg0) : (tensor<4xf32>) -> tensor<4xi1>
  return %0 : tensor<4xi1>
}

// arg0: -4 -0.5 1.25 7
// gives: 0 -0.5 0.25 0
func.func @frac(%arg0: tensor<4xf32>) -> tensor<4xf32> {
  %0 = "ttir.frac"(%arg0) : (tensor<4xf32>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}

// arg0: -4 -0.5 1.25 7
// gives: -0.8 -0.333333 0.555556 0.875
func.func @softsign(%arg0: tensor<4xf32>) -> tensor<4xf32> {
  %0 = "ttir.softsign"(%arg0) : (tensor<4xf32>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}

// arg0: -4 -0.5 1.25 7
// gives: 0 0.416667 0.708333 1
func.func @hardsigmoid(%arg0: tensor<4xf32>) -> tensor<4xf32> {
  %0 = "ttir.hardsigmoid"(%arg0) : (tensor<4xf32>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}

// arg0: -4 -0.5 1.25 7
// gives: 0 0 1.25 6
func.func @relu6(%arg0: tensor<4xf32>) -> tensor<4xf32> {
  %0 = "ttir.relu6"(%arg0) : (tensor<4xf32>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}

// arg0: -4 -0.5 1.25 7
// gives: -0.0725917 -0.220744 1.13187 6.99999
func.func @mish(%arg0: tensor<4xf32>) -> tensor<4xf32> {
  %0 = "ttir.mish"(%arg0) : (tensor<4xf32>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}

// arg0: -4 -0.5 1.25 7
// gives: -1 -0.125 1.25 7
func.func @leaky_relu(%arg0: tensor<4xf32>) -> tensor<4xf32> {
  %0 = "ttir.leaky_relu"(%arg0) <{parameter = 0.25 : f32}> : (tensor<4xf32>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}

// arg0: -4 -0.5 1.25 7
// gives: -5.89011 -2.36082 2.5 14
func.func @selu(%arg0: tensor<4xf32>) -> tensor<4xf32> {
  %0 = "ttir.selu"(%arg0) <{scale = 2.0 : f32, alpha = 3.0 : f32}> : (tensor<4xf32>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}

// arg0: -4 -0.5 1.25 7
// gives: -7.02459e-05 -0.154286 1.11771 7
func.func @gelu(%arg0: tensor<4xf32>) -> tensor<4xf32> {
  %0 = "ttir.gelu"(%arg0) <{approximate = "tanh"}> : (tensor<4xf32>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}
