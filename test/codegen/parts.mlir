// RUN: graph-opt %s --graph-plan --graph-to-llvm=part-ops=4 | FileCheck %s --implicit-check-not=llvm.alloca
// RUN: graph-opt %s --graph-pipeline | FileCheck %s --check-prefix=WHOLE

// The entry allocates the shared block, enters the first part and releases the block.
// CHECK-LABEL: llvm.func @long
//       CHECK:   %[[SHARED:.*]] = llvm.call %{{.*}} -> !llvm.ptr
//       CHECK:   llvm.call @part(%[[SHARED]],
//       CHECK:   llvm.call %{{.*}}(%arg0, %[[SHARED]])
//       CHECK: llvm.func internal @part(
//       CHECK:   llvm.call musttail @part.1(%arg0,

// WHOLE-NOT: @part
func.func @long(%x: tensor<f32>, %y: tensor<f32>) -> tensor<f32> {
  %go = graph.compare gt %x, %y : tensor<f32>
  %r = graph.while %go carry(%a = %x : tensor<f32>) -> tensor<f32> {
    %b = graph.mul %a, %y : tensor<f32>
    %c = graph.sub %b, %x : tensor<f32>
    %again = graph.compare gt %c, %y : tensor<f32>
    graph.yield %again, %c : tensor<i1>, tensor<f32>
  }
  return %r : tensor<f32>
}
