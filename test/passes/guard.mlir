// RUN: graph-opt %s --graph-guard | FileCheck %s --implicit-check-not=graph.check

// CHECK-LABEL: @sizes
//       CHECK:   %[[EQUAL:.*]] = graph.compare eq %[[A:.*]], %[[B:.*]] :
//  CHECK-NEXT:   graph.check value %[[EQUAL]], "a{{[{][{]}}b: operands have sizes {} and {} on axis 0; {{.*}} is not broadcast{{.*}}"(%[[A]], %[[B]]
//  CHECK-NEXT:   graph.add
//       CHECK:   graph.check value {{.*}} "cast: axis 0 has size {}, but must have size {}"
//       CHECK:   graph.check value {{.*}} "dot: contracted axes 0 and 0 have sizes {} and {}"
//       CHECK:   graph.check value {{.*}} "concat: parts have sizes {} and {} on axis 1"
//       CHECK:   graph.check value {{.*}} "append: rows have sizes {} and {} on axis 0; pad them
func.func @sizes(%x: tensor<?xf32>, %y: tensor<?xf32>, %a: tensor<?x?xf32>, %b: tensor<?x?xf32>) {
  %sum = graph.add %x, %y : tensor<?xf32> loc("a{b"("model.cpp":3:1))
  %same = graph.mul %sum, %x : tensor<?xf32>
  %cast = graph.cast %x : tensor<?xf32> to tensor<4xf32>
  %dot = graph.dot %x, %y contract [0] x [0] : tensor<?xf32>, tensor<?xf32> to tensor<f32>
  %concat = graph.concat %a, %b axis 0 : tensor<?x?xf32>, tensor<?x?xf32> to tensor<?x?xf32>
  %append = graph.append %a, %b : tensor<?x?xf32> into tensor<?x?xf32>
  return
}

// CHECK-LABEL: @new_sizes
//       CHECK:   graph.check value {{.*}} "iota: size {} is negative"(%arg1
//       CHECK:   graph.check value {{.*}} "reshape: size {} is negative"(%arg1
//       CHECK:   graph.check value {{.*}} "reshape: the size of shape [{}, {}] overflows"
//       CHECK:   graph.check value {{.*}} "reshape: cannot reshape {} elements into shape [{}, {}]"
//       CHECK:   graph.check value {{.*}} "overlap_add: {} windows do not fit into a length of {}"
func.func @new_sizes(%x: tensor<?x4xf32>, %n: tensor<i64>) {
  %rows = graph.dim %x axis 0 : tensor<?x4xf32>
  %safe = graph.reshape %x sizes(%rows) : tensor<?x4xf32> to tensor<2x?x2xf32>
  %iota = graph.iota sizes(%n) : tensor<?xi64>
  %other = graph.reshape %x sizes(%n) : tensor<?x4xf32> to tensor<?x2xf32>
  %sums = graph.overlap_add %x axis 0 stride 1 dilation 1 : tensor<?x4xf32> to tensor<9xf32>
  return
}

// Each product but the last may wrap to 0.
// CHECK-LABEL: @overflow
//       CHECK:   graph.check value {{.*}} "broadcast: the size of shape [{}, {}] overflows"
//       CHECK:   graph.check value {{.*}} "reshape: the size of shape [{}, {}] overflows"
//       CHECK:   graph.check value {{.*}} "reshape: cannot reshape
//       CHECK:   graph.check value {{.*}} "empty: the size of shape [{}, {}] overflows"
func.func @overflow(%x: tensor<f32>, %none: tensor<0x?xf32>) {
  %huge = graph.constant dense<4294967296> : tensor<i64>
  %all = graph.broadcast %x axes [0, 1] sizes(%huge, %huge) : tensor<f32> to tensor<?x?xf32>
  %n = graph.dim %none axis 1 : tensor<0x?xf32>
  %square = graph.reshape %none sizes(%n, %n) : tensor<0x?xf32> to tensor<?x?xf32>
  %outer = graph.empty sizes(%n, %n) : tensor<?x?xf32>
  %batch = graph.empty sizes(%n) : tensor<?x128xf32>
  return
}

// CHECK-LABEL: @integers
//       CHECK:   %[[EACH:.*]] = graph.compare ne %arg1
//  CHECK-NEXT:   %[[ALL:.*]] = graph.reduce min %[[EACH]]
//  CHECK-NEXT:   graph.check zero_division %[[ALL]], "mod: integer division by zero"
//       CHECK:   graph.check value {{.*}} "pow: cannot raise an integer to the negative power {}"
func.func @integers(%a: tensor<4xi32>, %b: tensor<4xi32>, %u: tensor<ui8>, %x: tensor<f32>) {
  %mod = graph.mod %a, %b : tensor<4xi32>
  %pow = graph.pow %a, %b : tensor<4xi32>
  %odd = graph.constant dense<[1, 3, 5, 7]> : tensor<4xi32>
  %by_constant = graph.floor_div %a, %odd : tensor<4xi32>
  %unsigned = graph.pow %u, %u : tensor<ui8>
  %real = graph.floor_div %x, %x : tensor<f32>
  return
}

// CHECK-LABEL: @indices
//       CHECK:   graph.check index {{.*}} "gather: index {} is out of range for axis 0 of size {}"
//       CHECK:   %[[WRAPPED:.*]] = graph.select {{.*}}, %arg1 : tensor<3xi64>
//  CHECK-NEXT:   graph.gather %arg0[%[[WRAPPED]]]
//       CHECK:   graph.check index {{.*}} "scatter: index {} is out of range for axis 0 of size {}"
//       CHECK:   graph.update_slice add %arg0[%{{.*}}], %{{.*}} : tensor<1xf32> into
//       CHECK:   graph.check index {{.*}} "slice: a slice of {} elements from {} with stride -2 is out
func.func @indices(%x: tensor<8xf32>, %at: tensor<3xi64>, %i: tensor<i64>, %y: tensor<f32>) {
  %some = graph.gather %x[%at] axes [0] : tensor<8xf32>[tensor<3xi64>] to tensor<3xf32>
  %one = graph.scatter add %x[%i] axes [0], %y : tensor<f32> into tensor<8xf32>[tensor<i64>]
  %part = graph.slice %x[%i] strides [-2] : tensor<8xf32> to tensor<2xf32>
  return
}

// CHECK-LABEL: @proved
//   CHECK-NOT:   graph.select
//       CHECK:   return
func.func @proved(%x: tensor<12xf32>, %d: tensor<?xf32>, %k: tensor<i64>) {
  %zero = graph.constant dense<0> : tensor<i64>
  %four = graph.constant dense<4> : tensor<i64>
  graph.scan %i < 3 {
    %start = graph.mul %i, %four : tensor<i64>
    %batch = graph.slice %x[%start] : tensor<12xf32> to tensor<4xf32>
    graph.yield
  }
  %n = graph.dim %d axis 0 : tensor<?xf32>
  graph.map %i < %n over(%row = %d : tensor<?xf32>) {
    %own = graph.gather %d[%i] axes [0] : tensor<?xf32>[tensor<i64>] to tensor<f32>
    graph.yield
  }
  %order = graph.argsort %d : tensor<?xf32> to tensor<?xi64>
  %sorted = graph.gather %d[%order] axes [0] : tensor<?xf32>[tensor<?xi64>] to tensor<?xf32>
  %best = graph.arg_reduce max %x axis 0 : tensor<12xf32> to tensor<i64>
  %mod = graph.mod %k, %four : tensor<i64>
  %low = graph.max %k, %zero : tensor<i64>
  %clamped = graph.min %low, %four : tensor<i64>
  %a = graph.gather %x[%best] axes [0] : tensor<12xf32>[tensor<i64>] to tensor<f32>
  %b = graph.gather %x[%mod] axes [0] : tensor<12xf32>[tensor<i64>] to tensor<f32>
  %c = graph.gather %x[%clamped] axes [0] : tensor<12xf32>[tensor<i64>] to tensor<f32>
  return
}

// Each of these is one step beyond what can be proved.
// CHECK-LABEL: @not_proved
//       CHECK:   graph.check index {{.*}} "slice:
//       CHECK:   graph.check index {{.*}} "gather:
//       CHECK:   graph.check index {{.*}} "update_slice:
func.func @not_proved(%x: tensor<11xf32>, %d: tensor<?xf32>, %byte: tensor<ui8>, %y: tensor<1xf32>) {
  %four = graph.constant dense<4> : tensor<i64>
  graph.scan %i < 3 {
    %start = graph.mul %i, %four : tensor<i64>
    %batch = graph.slice %x[%start] : tensor<11xf32> to tensor<4xf32>
    graph.yield
  }
  %best = graph.arg_reduce max %d axis 0 : tensor<?xf32> to tensor<i64>
  %empty = graph.gather %d[%best] axes [0] : tensor<?xf32>[tensor<i64>] to tensor<f32>
  %ten = graph.constant dense<10> : tensor<ui8>
  %small = graph.min %byte, %ten : tensor<ui8>
  %wraps = graph.sub %small, %ten : tensor<ui8>
  %at = graph.convert %wraps : tensor<ui8> to tensor<i64>
  %set = graph.update_slice set %x[%at], %y : tensor<1xf32> into tensor<11xf32>
  return
}

// CHECK-LABEL: @rows
//       CHECK:   graph.check value {{.*}} "map: sequence 0 has {} rows, but the loop makes {} trips"
//       CHECK:   graph.scan %[[I:.*]] < %arg1 carry(%[[LAST:[a-z0-9]*]] =
//       CHECK:     graph.check value {{.*}} "map: two lanes give sizes {} and {} on axis 0 of stacked result 0; pad or mask to one shape"(%[[LAST]], %[[I]]
func.func @rows(%x: tensor<?xf32>, %n: tensor<i64>) -> tensor<?x?xi64> {
  %r:2 = graph.map %i < %n over(%row = %x : tensor<?xf32>) -> (tensor<?x?xi64>, tensor<?x?xf32>) {
    %ragged = graph.iota sizes(%i) : tensor<?xi64>
    graph.yield %ragged, %x : tensor<?xi64>, tensor<?xf32>
  }
  return %r#0 : tensor<?x?xi64>
}

// CHECK-LABEL: @polls
//  CHECK-NEXT:   graph.while
//  CHECK-NEXT:     graph.poll
//       CHECK:   graph.scan %{{.*}} < 1000 {
//  CHECK-NEXT:     graph.poll
//  CHECK-NEXT:     graph.scan %{{.*}} < 100 {
//  CHECK-NEXT:       graph.exp
//       CHECK:   graph.map
//  CHECK-NEXT:     graph.yield
func.func @polls(%p: tensor<i1>, %n: tensor<i64>, %x: tensor<1000xf32>) {
  graph.while %p {
    graph.yield %p : tensor<i1>
  }
  graph.scan %i < 1000 {
    graph.scan %j < 100 {
      %y = graph.exp %x : tensor<1000xf32>
      graph.yield
    }
    graph.yield
  }
  graph.map %i < %n {
    graph.yield
  }
  return
}
