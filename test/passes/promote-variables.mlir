// RUN: graph-opt %s --graph-promote-variables --split-input-file --verify-diagnostics | FileCheck %s

// CHECK-LABEL: @straight(%arg0: tensor<f32>, %arg1: tensor<i1>, %arg2: tensor<f32>)
//  CHECK-SAME:     -> (tensor<f32>, tensor<f32>) attributes {graph.assigned = array<i64: 2>}
//  CHECK-NEXT:   graph.check user %arg1, "before"{{$}}
//  CHECK-NEXT:   %[[NEW:.*]] = graph.neg %arg0
//  CHECK-NEXT:   graph.check user %arg1, "after" saving [2](%[[NEW]] :
//  CHECK-NEXT:   graph.commit saving [2](%[[NEW]] :
//  CHECK-NEXT:   graph.print
//  CHECK-NEXT:   graph.commit local saving [2](%[[NEW]] :
//  CHECK-NEXT:   graph.callback
//  CHECK-NEXT:   return %[[NEW]], %[[NEW]]
func.func @straight(%only_read: !graph.var<tensor<f32>>, %p: tensor<i1>,
                    %v: !graph.var<tensor<f32>>) -> tensor<f32> {
  graph.check user %p, "before"
  %x = graph.read %only_read : tensor<f32>
  %y = graph.neg %x : tensor<f32>
  graph.assign %v, %y : tensor<f32>
  graph.check user %p, "after"
  graph.publish %only_read : !graph.var<tensor<f32>>
  graph.publish %only_read, %v : !graph.var<tensor<f32>>, !graph.var<tensor<f32>>
  graph.print "between"
  graph.callback 0() : () -> ()
  %z = graph.read %v : tensor<f32>
  return %z : tensor<f32>
}

// The poll comes before the assignment, but after that of the last trip.
// CHECK-LABEL: @control
//  CHECK-NEXT:   %[[R:.*]]:2 = graph.scan %{{.*}} < 4 carry(%[[V:.*]] = %arg0 : tensor<f32>)
//  CHECK-NEXT:     graph.poll saving [0](%[[V]] :
//  CHECK-NEXT:     %[[NEXT:.*]] = graph.cond
//  CHECK-NEXT:       %[[EXP:.*]] = graph.exp %[[V]]
//  CHECK-NEXT:       graph.yield %[[EXP]]
//  CHECK-NEXT:     } else {
//  CHECK-NEXT:       graph.yield %[[V]]
//  CHECK-NEXT:     }
//  CHECK-NEXT:     graph.yield %[[NEXT]], %[[V]]
//  CHECK-NEXT:   }
//  CHECK-NEXT:   return %[[R]]#1, %[[R]]#0
func.func @control(%v: !graph.var<tensor<f32>>, %p: tensor<i1>) -> tensor<4xf32> {
  %seen = graph.scan %i < 4 -> tensor<4xf32> {
    graph.poll
    %x = graph.read %v : tensor<f32>
    graph.cond %p {
      %y = graph.exp %x : tensor<f32>
      graph.assign %v, %y : tensor<f32>
      graph.yield
    } else {
      graph.yield
    }
    graph.yield %x : tensor<f32>
  }
  return %seen : tensor<4xf32>
}

// CHECK-LABEL: @swap
//  CHECK-NEXT:   return %arg1, %arg0
func.func @swap(%v: !graph.var<tensor<f32>>, %w: !graph.var<tensor<f32>>) {
  %x = graph.read %v : tensor<f32>
  %y = graph.read %w : tensor<f32>
  graph.assign %v, %y : tensor<f32>
  graph.assign %w, %x : tensor<f32>
  return
}

// CHECK-LABEL: @none() attributes {graph.assigned = array<i64>}
func.func @none() {
  return
}

// -----

func.func @marked() {
  // expected-error@+1 {{must be removed by --graph-strip}}
  graph.remat {
    graph.yield
  }
  return
}

// -----

// expected-error@+1 {{has both variables and 'graph.assigned'}}
func.func @twice(%v: !graph.var<tensor<f32>>) attributes {graph.assigned = array<i64>} {
  return
}

// -----

// What may allocate has a poll between it and the last assignment, and nothing else has.
// CHECK-LABEL: @memory
//  CHECK-NEXT:   graph.iota
//  CHECK-NEXT:   %[[A:.*]] = graph.neg
//  CHECK-NEXT:   %[[B:.*]] = graph.exp
//  CHECK-NEXT:   graph.poll saving [0](%[[B]] :
//  CHECK-NEXT:   graph.iota
//  CHECK-NEXT:   graph.iota
//  CHECK-NEXT:   %[[C:.*]] = graph.cond
//  CHECK-NEXT:     graph.poll saving [0](%[[A]] :
//  CHECK-NEXT:     graph.iota
//  CHECK-NEXT:     graph.yield
//  CHECK-NEXT:   } else {
//  CHECK-NEXT:     graph.iota
//  CHECK-NEXT:     graph.yield
//  CHECK-NEXT:   }
//  CHECK-NEXT:   graph.poll saving [0](%[[C]] :
//  CHECK-NEXT:   graph.argsort
func.func @memory(%v: !graph.var<tensor<2xf32>>, %n: tensor<i64>, %p: tensor<i1>) {
  %before = graph.iota sizes(%n) : tensor<?xi64>
  %x = graph.read %v : tensor<2xf32>
  %a = graph.neg %x : tensor<2xf32>
  graph.assign %v, %a : tensor<2xf32>
  %b = graph.exp %a : tensor<2xf32>
  graph.assign %v, %b : tensor<2xf32>
  %first = graph.iota sizes(%n) : tensor<?xi64>
  %second = graph.iota sizes(%n) : tensor<?xi64>
  graph.cond %p {
    graph.assign %v, %a : tensor<2xf32>
    %taken = graph.iota sizes(%n) : tensor<?xi64>
    graph.yield
  } else {
    %other = graph.iota sizes(%n) : tensor<?xi64>
    graph.yield
  }
  %order = graph.argsort %x : tensor<2xf32> to tensor<2xi64>
  return
}

// CHECK-LABEL: @returned_with_a_dynamic_size
//  CHECK-NEXT:   graph.poll saving [0](%arg1 :
//  CHECK-NEXT:   return %arg1
func.func @returned_with_a_dynamic_size(%v: !graph.var<tensor<?xf32>>, %x: tensor<?xf32>) {
  graph.assign %v, %x : tensor<?xf32>
  return
}

// CHECK-LABEL: @carried_with_a_dynamic_size
//       CHECK:   graph.while
//  CHECK-NEXT:     graph.poll saving [0](%arg1 :
//  CHECK-NEXT:     graph.yield
func.func @carried_with_a_dynamic_size(%v: !graph.var<tensor<?xf32>>, %x: tensor<?xf32>,
                                       %p: tensor<i1>) {
  graph.while %p {
    graph.assign %v, %x : tensor<?xf32>
    graph.yield %p : tensor<i1>
  }
  return
}
