// `numbers` writes the input of `squares`.
module {
  func.func @numbers() -> tensor<3xf32> {
    %0 = "ttir.constant"() <{value = dense<[1.0, -2.0, 3.0]> : tensor<3xf32>}> : () -> tensor<3xf32>
    return %0 : tensor<3xf32>
  }

  func.func @squares(%x: tensor<3xf32>) -> tensor<3xf32> {
    %0 = "ttir.multiply"(%x, %x) : (tensor<3xf32>, tensor<3xf32>) -> tensor<3xf32>
    return %0 : tensor<3xf32>
  }
}
