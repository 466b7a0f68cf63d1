// RUN: graph-opt %s --graph-plan --graph-verify-buffers \
// RUN:   | FileCheck %s --implicit-check-not=graph.copy --implicit-check-not=graph.poll

// A variable outlives the allocations around its update, and is still updated in place.
// CHECK-LABEL: @row_and_list
//       CHECK:   graph.copy %arg0
//       CHECK:   graph.while
//  CHECK-NEXT:     graph.poll saving [0]
//       CHECK:     graph.grow
//       CHECK:     %[[NEW:.*]]:2 = graph.fusion({{.*}} -> (tensor<?x100xf32>, tensor<8x100xf32>)
//       CHECK:     graph.poll saving [0](%[[NEW]]#1 :
//       CHECK:     graph.grow
//       CHECK:   graph.poll saving [0]
//  CHECK-NEXT:   return
func.func @row_and_list(%v: !graph.var<tensor<8x100xf32>>, %x: tensor<1x100xf32>)
    -> tensor<?x100xf32> {
  %zero = graph.constant dense<0> : tensor<i64>
  %none = graph.empty sizes(%zero) : tensor<?x100xf32>
  %r = graph.scan %i < 8 carry(%list = %none : tensor<?x100xf32>) -> tensor<?x100xf32> {
    %longer = graph.append %list, %x : tensor<1x100xf32> into tensor<?x100xf32>
    %old = graph.read %v : tensor<8x100xf32>
    %new = graph.update_slice add %old[%i, 0], %x : tensor<1x100xf32> into tensor<8x100xf32>
    graph.assign %v, %new : tensor<8x100xf32>
    %longest = graph.append %longer, %x : tensor<1x100xf32> into tensor<?x100xf32>
    graph.yield %longest : tensor<?x100xf32>
  }
  return %r : tensor<?x100xf32>
}

// A short loop of static shapes gains no poll from the allocation after it.
// CHECK-LABEL: @static_loop
//       CHECK:   %[[R:.*]]:2 = graph.while
//       CHECK:   graph.poll saving [0](%[[R]]#1 :
//  CHECK-NEXT:   graph.argsort
func.func @static_loop(%v: !graph.var<tensor<f32>>, %keys: tensor<100xui64>) -> tensor<100xi64> {
  graph.scan %i < 8 {
    %old = graph.read %v : tensor<f32>
    %new = graph.exp %old : tensor<f32>
    graph.assign %v, %new : tensor<f32>
    graph.yield
  }
  %order = graph.argsort %keys : tensor<100xui64> to tensor<100xi64>
  return %order : tensor<100xi64>
}
