// Ops between the ranks of a job. Like those of data, they are carried out by the runtime library
// and keep their order. Ops on different ranks meet only if they have the same `channel`: the
// program's own have 0, and derivatives and partitions use others.

#ifndef GRAPH_RANK_OPS
#define GRAPH_RANK_OPS

include "dialect/DataOps.td"

def Graph_PlainTensor : AnyTypeOf<[Graph_BoolTensor, Graph_NumberTensor],
                                  "ranked tensor of booleans or numbers", "::mlir::RankedTensorType">;

class Graph_RankOp<string mnemonic, string what, dag inputs, list<Trait> traits = []>
    : Graph_StreamOp<mnemonic, what, traits> {
  let arguments = !con(inputs, (ins DefaultValuedAttr<I64Attr, "0">:$channel));
}

def Graph_RankIndexOp : Graph_DataOp<"rank", "The number of this rank", [NoMemoryEffect]> {
  let results = (outs Graph_Size:$result);
}

def Graph_AllReduceOp : Graph_RankOp<"all_reduce", "The reduction of a tensor over all ranks",
    (ins Graph_PlainTensor:$input, Graph_Reduction:$kind), [AllTypesMatch<["input", "result"]>]> {
  let description = "It takes no 16-bit floats, and of booleans only the `max` or the `min`.";
  let results = (outs Graph_PlainTensor:$result);
  let assemblyFormat = "$kind $input attr-dict `:` type($result)";
  let hasVerifier = 1;
}

def Graph_AllGatherOp : Graph_RankOp<"all_gather", "The tensors of all ranks, stacked",
    (ins Graph_PlainTensor:$input)> {
  let description = "It raises if the first size is static and is not the number of ranks.";
  let results = (outs Graph_PlainTensor:$result);
  let hasVerifier = 1;
}

def Graph_RankBroadcastOp : Graph_RankOp<"rank_broadcast", "The tensor of one rank, on all",
    (ins Graph_PlainTensor:$input, Graph_Size:$root), [AllTypesMatch<["input", "result"]>]> {
  let results = (outs Graph_PlainTensor:$result);
}

def Graph_RankSendOp : Graph_RankOp<"rank_send", "Sends a tensor to a rank, and does not wait for it",
    (ins Graph_PlainTensor:$input, Graph_Size:$peer, UnitAttr:$stop_gradient)> {
  let description = [{
    Unless it has `stop_gradient`, one of floats takes part in every derivative of its function, and
    so does the `rank_recv` that it meets: a tangent follows the tensor, and a cotangent comes back.
  }];
}

def Graph_RankRecvOp : Graph_RankOp<"rank_recv", "Waits for the next tensor from a rank",
    (ins Graph_Size:$peer, UnitAttr:$stop_gradient)> {
  let results = (outs Graph_PlainTensor:$result);
}

def Graph_StartReduceOp : Graph_RankOp<"start_reduce", "Starts an `all_reduce` of each input",
    (ins Variadic<Graph_PlainTensor>:$inputs, Graph_Reduction:$kind, DenseI64ArrayAttr:$places),
    [Graph_Internal]> {
  let description = [{
    The inputs have one element type, and are copied at once. `places` has the place of each in the
    program's order of all that start before the next `finish_reduce`, so other ranks may group and
    start theirs in another way. Only `--graph-bucket` makes these two ops.
  }];
  let results = (outs Graph_Size:$ticket);
  let assemblyFormat = "$kind $inputs `at` $places attr-dict `:` type($inputs)";
  let hasVerifier = 1;
}

def Graph_FinishReduceOp : Graph_StreamOp<"finish_reduce", "Waits for the results of a `start_reduce`",
    [Graph_Internal]> {
  let arguments = (ins Graph_Size:$ticket);
  let results = (outs Variadic<Graph_PlainTensor>:$results);
  let hasVerifier = 1;
}

#endif // GRAPH_RANK_OPS
