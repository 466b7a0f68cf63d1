include "passes/Base.td"

def StripPass : Graph_Pass<"strip"> {
  let summary = "Removes the markers that steer transforms";
  let description = [{
    Erases `name`, `stop_gradient` and `barrier`, and inlines `remat`, `fusion` and the primal
    region of `custom_vjp`. Barriers should stay until the last `--graph-simplify` has run.

    ```mlir
    %h = graph.name "hidden" %x : tensor<f32>
    %y = graph.exp %h : tensor<f32>
    // becomes
    %y = graph.exp %x : tensor<f32>
    ```
  }];
  let options = [Option<"keepBarriers", "keep-barriers", "bool", "false", "Leave barriers alone">];
}

def LowerHostPass : Graph_Pass<"lower-host"> {
  let summary = "Leaves strings, files and iterators to the runtime library";
  let description = [{
    Each op that the host carries out becomes an `invoke`, and each string or resource an `i64`
    handle, so that later passes know of neither. From here on those ops are effects, so what is
    unused must have been pruned.

    The context of a call keeps the objects behind new handles. So that a long loop does not pile
    them up, each trip ends by releasing those that are not among its carries.

    ```mlir
    %x = graph.decode_raw %s : (tensor<!graph.string>) -> tensor<?xui8>
    // becomes
    %x = graph.invoke -7(%s) : (tensor<i64>) -> tensor<?xui8>
    ```
  }];
}

def GuardPass : Graph_Pass<"guard"> {
  let summary = "Makes run-time errors and cancellation explicit";
  let description = [{
    Puts a `check` before each op for each way in which it could raise, unless sizes and ranges of
    integers prove that it cannot. Afterwards no value op raises where it stands, and the indices of
    `gather` and `scatter` are not negative. Those with indices of rank 0 become slices.

    Each trip of a loop starts with a `poll`, except in a `map` and in a counted loop that does
    little work in all.

    ```mlir
    %q = graph.floor_div %a, %b : tensor<i64>
    // becomes
    %ok = graph.compare ne %b, %zero : tensor<i64>
    graph.check zero_division %ok, "integer division by zero"
    %q = graph.floor_div %a, %b : tensor<i64>
    ```
  }];
}

def PromoteVariablesPass : Graph_Pass<"promote-variables"> {
  let summary = "Turns variables into plain values";
  let description = [{
    A variable becomes a tensor argument, and a carry or a result of each loop or branch that
    assigns it. The last value of each assigned variable is returned after the other results, and
    the attribute `graph.assigned` lists those arguments. Each `check` and `poll` saves the variables
    that may have been assigned by then; a `commit` does so for `publish`, and a local one before a
    `callback`.

    An op that runs out of memory publishes what the last `poll` saved. So one is added between an
    assignment and the next sort or op with a dynamic size. Loops should be lowered first, as that
    makes such ops.

    ```mlir
    func.func @f(%v: !graph.var<tensor<f32>>, %x: tensor<f32>) {
      graph.assign %v, %x : tensor<f32>
      return
    }
    // becomes
    func.func @f(%v: tensor<f32>, %x: tensor<f32>) -> tensor<f32>
        attributes {graph.assigned = array<i64: 0>} {
      return %x : tensor<f32>
    }
    ```
  }];
}

def LowerLoopsPass : Graph_Pass<"lower-loops"> {
  let summary = "Turns each loop into a `while` that has only carries";
  let description = [{
    The counter becomes the first carry, and rows of sequences become slices. A stack whose sizes are
    known before the loop is filled in place, and any other is a list. What was a `map` has the
    attribute `graph.parallel`. The program must have been through `--graph-guard`.

    ```mlir
    %ys = graph.scan %i < 8 -> tensor<8xi64> {
      graph.yield %i : tensor<i64>
    }
    // becomes
    %empty = graph.empty : tensor<8xi64>
    %r:2 = graph.while %any carry(%i = %zero : tensor<i64>, %ys = %empty : tensor<8xi64>)
        -> (tensor<i64>, tensor<8xi64>) {
      %row = graph.reshape %i : tensor<i64> to tensor<1xi64>
      %filled = graph.update_slice set %ys[%i], %row : tensor<1xi64> into tensor<8xi64>
      %next = graph.add %i, %one : tensor<i64>
      %more = graph.compare lt %next, %eight : tensor<i64>
      graph.yield %more, %next, %filled : tensor<i1>, tensor<i64>, tensor<8xi64>
    }
    ```
  }];
  let options = [Option<"keepMaps", "keep-maps", "bool", "false", "Leave each `map` as it is">];
}
