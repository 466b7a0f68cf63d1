// RUN: graph-opt %s --graph-verify-buffers --split-input-file --verify-diagnostics

// expected-error @below {{has no buffer plan}}
func.func @unplanned() {
  return
}

// -----

func.func @unfused(%x: tensor<100xf32>) attributes {graph.buffers = []} {
  // expected-error @below {{is not lowered}}
  %e = graph.exp %x : tensor<100xf32>
  return
}

// -----

func.func @too_small() attributes {graph.buffers = [{arena = 0, bytes = 399}]} {
  // expected-error @below {{result 0 has no slot that fits it}}
  %a = graph.empty {graph.slots = array<i64: 0>} : tensor<100xf32>
  return
}

// -----

func.func @overlap() attributes {graph.buffers = [{arena = 0, bytes = 400}, {arena = 384, bytes = 400}]} {
  // expected-note @below {{defined here}}
  %a = graph.empty {graph.slots = array<i64: 0>} : tensor<100xf32>
  %b = graph.empty {graph.slots = array<i64: 1>} : tensor<100xf32>
  // expected-error @below {{needs a value of slot 0 that may have been overwritten}}
  graph.print "{}"(%a : tensor<100xf32>)
  return
}

// -----

func.func @lost_on_the_second_trip(%p: tensor<i1>) attributes {graph.buffers = [{arena = 0, bytes = 400}]} {
  // expected-note @below {{defined here}}
  %a = graph.empty {graph.slots = array<i64: 0>} : tensor<100xf32>
  graph.while %p {
    // expected-error @below {{needs a value of slot 0 that may have been overwritten}}
    graph.print "{}"(%a : tensor<100xf32>)
    %b = graph.empty {graph.slots = array<i64: 0>} : tensor<100xf32>
    graph.yield %p : tensor<i1>
  }
  return
}

// -----

func.func @transposed_in_place() attributes {graph.buffers = [{arena = 0, bytes = 400}]} {
  %a = graph.empty {graph.slots = array<i64: 0>} : tensor<10x10xf32>
  // expected-error @below {{writes result 0 over operand 0 while reading it}}
  %b = graph.fusion(%x = %a : tensor<10x10xf32>) -> tensor<10x10xf32> attributes {graph.slots = array<i64: 0>} {
    %t = graph.transpose %x [1, 0] : tensor<10x10xf32> to tensor<10x10xf32>
    graph.output %t : tensor<10x10xf32>
  }
  return
}

// -----

func.func @result_in_the_arena() -> tensor<100xf32> attributes {graph.buffers = [{arena = 0, bytes = 400}]} {
  %a = graph.empty {graph.slots = array<i64: 0>} : tensor<100xf32>
  // expected-error @below {{result 0 is not in memory that the caller gets}}
  return %a : tensor<100xf32>
}

// -----

func.func @variable_lost_before_an_allocation(%v: tensor<100xf32>, %n: tensor<i64>)
    attributes {graph.buffers = [{arena = 0, bytes = 400}, {cell = 0}]} {
  // expected-note @below {{defined here}}
  %a = graph.empty {graph.slots = array<i64: 0>} : tensor<100xf32>
  graph.poll saving [0](%a : tensor<100xf32>)
  %b = graph.empty {graph.slots = array<i64: 0>} : tensor<100xf32>
  // expected-error @below {{needs a value of slot 0 that may have been overwritten}}
  %c = graph.empty sizes(%n) {graph.slots = array<i64: 1>} : tensor<?xf32>
  return
}
