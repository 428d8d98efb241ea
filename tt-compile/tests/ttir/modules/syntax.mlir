#place = loc("a // b ) \" é.py":1:2)
#order = array<i64: 1, 0>
#set = affine_set<(d0) : (d0 >= 0, d0 <= 3)>
!pair = tensor<2 x si32>
!same = !pair

module @outer attributes {note = "}", other.map = affine_map<(d0) -> (d0)>, other.flag} {
  ttcore.device_module {
    builtin.module {
      // gives: 1 3 2 4
      func.func public @aliases(%x: tensor<2x2xf32> {ttir.name = "x"} loc(#place))
          -> (tensor<2x2xf32> {other.kind = #other<a b = [1]>}) attributes {other.unit} {
        %y.0 = "ttir.permute"(%x) {permutation = #order} // a comment ends it }
          : (tensor<2x2xf32>) -> tensor<2x2xf32> loc(fused[#place, #later])
        func.return %y.0 : tensor<2x2xf32> loc(unknown)
      } loc(#place)

      func.func private @declared(!pair) -> !pair

      func.func private @"sum and negation"(%a: !pair, %b: !same) -> (!pair, !pair) {
        %0 = "ttir.add"(%a, %b) : (!pair, !pair) -> !pair
        %1 = "ttir.neg"(%b) : (!pair) -> !pair
        "func.return"(%0, %1) : (!pair, !pair) -> ()
      }

      // gives: 1 2
      // gives: 1 2
      func.func @calls(%arg0: !pair) -> (!pair, !pair) {
        %0:2 = call @"sum and negation"(%arg0, %arg0) : (!pair, !pair) -> (!pair, !pair)
        %1, %2 = "func.call"(%0#0, %0#1) <{callee = @"sum and negation"}> : (!pair, !pair) -> (!pair, !pair)
        return %1, %2 : !pair, !pair
      }

      func.func private @fill(%cache: tensor<1x1x2x1xf32>) {
        %0 = ttir.empty() : tensor<3xf32>
        %1 = "ttir.zeros"() <{shape = array<i32: 1, 1, 1, 1>}> : () -> tensor<1x1x1x1xf32>
        "ttir.fill_cache"(%cache, %1) <{batch_offset = 0 : i32}> : (tensor<1x1x2x1xf32>, tensor<1x1x1x1xf32>) -> ()
        return
      }

      // gives: -1 -2
      // gives: 0 2
      func.func @a_callee_changes_a_cache(%arg0: tensor<1x1x2x1xf32>) -> (tensor<1x1x2x1xf32>, tensor<1x1x2x1xf32>) {
        %0 = "ttir.neg"(%arg0) : (tensor<1x1x2x1xf32>) -> tensor<1x1x2x1xf32>
        func.call @fill(%arg0) : (tensor<1x1x2x1xf32>) -> ()
        return %0, %arg0 : tensor<1x1x2x1xf32>, tensor<1x1x2x1xf32>
      }

      // gives: 1.5 -200 inf 0.25
      // gives: 1 -2
      // gives: -1 -1
      // gives: 1 0 1 0 0 0 0 0 0 1
      // gives: 1 0
      // gives: 258 -1
      // gives: -inf
      func.func @constants()
          -> (tensor<2x2xf32>, tensor<2xbf16>, tensor<2xi8>, tensor<10xi1>, tensor<2xi1>, tensor<2xi16>, tensor<f64>) {
        %0 = "ttir.constant"() <{value = dense<[[1.5, -2.0E+2], [0x7F800000, 2.5e-1]]> : tensor<2x2xf32>}>
          : () -> tensor<2x2xf32>
        %1 = "ttir.constant"() <{value = dense<"0x803F00c0"> : tensor<2xbf16>}> : () -> tensor<2xbf16>
        %2 = "ttir.constant"() <{value = dense<255> : tensor<2xi8>}> : () -> tensor<2xi8>
        %3 = "ttir.constant"() <{value = dense<"0x0502"> : tensor<10xi1>}> : () -> tensor<10xi1>
        %4 = "ttir.constant"() <{value = dense<[true, false]> : tensor<2xi1>}> : () -> tensor<2xi1>
        %5 = "ttir.constant"() <{value = dense_resource<blob> : tensor<2xi16>}> : () -> tensor<2xi16>
        %6 = "ttir.constant"() <{value = dense<0xFFF0000000000000> : tensor<f64>}> : () -> tensor<f64>
        return %0, %1, %2, %3, %4, %5, %6
          : tensor<2x2xf32>, tensor<2xbf16>, tensor<2xi8>, tensor<10xi1>, tensor<2xi1>, tensor<2xi16>, tensor<f64>
      }
    } loc(#place)
  }
}
#later = loc(callsite(#place at #place))

{-#
  dialect_resources: {
    builtin: {
      blob: "0x020000000201FFFF"
    }
  }
#-}
