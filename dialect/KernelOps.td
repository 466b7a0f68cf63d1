// The ops that a graph is lowered to. They never reach a stored program, and none checks its
// operands at run time.

include "dialect/Base.td"

class Graph_KernelOp<string mnemonic, list<Trait> traits = []>
    : Graph_Op<mnemonic, !listconcat([NoMemoryEffect, Graph_Internal], traits)>;

def Graph_FusionOp : Graph_KernelOp<"fusion", [IsolatedFromAbove]> {
  let summary = "Ops that run as one loop nest";
  let description = [{
    The body's outputs, its *roots*, are the only values that are stored. All of them range over one
    *domain*, up to axes of size 1: the input of a reduction, the update of an update, and the
    result of any other op.
  }];
  let arguments = (ins Variadic<Graph_Tensor>:$inputs);
  let results = (outs Variadic<Graph_Tensor>:$results);
  let regions = (region SizedRegion<1>:$body);
  let hasCustomAssemblyFormat = 1;
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    ::mlir::Block &getBlock() { return getBody().front(); }
    ::mlir::OperandRange getRoots() { return getBlock().back().getOperands(); }
  }];
}

def Graph_OutputOp : Graph_KernelOp<"output", [Terminator, HasParent<"FusionOp">]> {
  let summary = "The roots of a fusion";
  let arguments = (ins Variadic<Graph_Tensor>:$values);
  let assemblyFormat = "attr-dict $values `:` type($values)";
}

def Graph_MatmulOp : Graph_KernelOp<"matmul"> {
  let summary = "A `dot` in the form that the tiled kernel takes";
  let description = [{
    `lhs` is `B x M x K`. `rhs` is `B x K x N`, or is *packed* as `B x P x K x W`, with the columns
    cut into panels of `W`, a power of two, and the last one padded. The result's last axis is `N`, and the others are any
    split of `B x M`; `sizes` holds those that are dynamic.
  }];
  let arguments = (ins Graph_FloatTensor:$lhs, Graph_FloatTensor:$rhs, Variadic<Graph_Size>:$sizes);
  let results = (outs Graph_FloatTensor:$result);
  let assemblyFormat = [{
    $lhs `,` $rhs (`sizes` `(` $sizes^ `)`)? attr-dict
    `:` type($lhs) `,` type($rhs) `to` type($result)
  }];
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    bool isPacked() { return getRhs().getType().getRank() == 4; }
    int64_t getPanelWidth() { return getRhs().getType().getDimSize(3); }
  }];
}

def Graph_GrowOp : Graph_KernelOp<"grow", [AllTypesMatch<["list", "result"]>]> {
  let summary = "A list with room for more rows";
  let description = "`sizes` holds the new dynamic sizes. The new elements are unspecified.";
  let arguments = (ins Graph_Tensor:$list, Variadic<Graph_Size>:$sizes);
  let results = (outs Graph_Tensor:$result);
  let assemblyFormat = "$list `sizes` `(` $sizes `)` attr-dict `:` type($result)";
  let hasVerifier = 1;
}

def Graph_CopyOp : Graph_KernelOp<"copy", [AllTypesMatch<["input", "result"]>]> {
  let summary = "The same tensor in another slot";
  let description = [{
    With `swap`, no element moves: the two slots exchange their memory, and the input is lost.
  }];
  let arguments = (ins Graph_Tensor:$input, UnitAttr:$swap);
  let results = (outs Graph_Tensor:$result);
  let assemblyFormat = "(`swap` $swap^)? $input attr-dict `:` type($result)";
}

def Graph_SendOp : Graph_KernelOp<"send", [AllTypesMatch<["input", "result"]>]> {
  let summary = "The start of a transfer to another device";
  let description = [{
    The result is the tensor in flight. It has no memory, and its one use is a `recv` in the same
    block, on the device named.
  }];
  let arguments = (ins Graph_Tensor:$input, StrAttr:$to);
  let results = (outs Graph_Tensor:$result);
  let assemblyFormat = "$input `to` $to attr-dict `:` type($result)";
  let hasVerifier = 1;
}

def Graph_RecvOp : Graph_KernelOp<"recv", [AllTypesMatch<["input", "result"]>]> {
  let summary = "The end of a transfer from another device";
  let description = "What is sent must stay as it is until here.";
  let arguments = (ins Graph_Tensor:$input, StrAttr:$from);
  let results = (outs Graph_Tensor:$result);
  let assemblyFormat = "$input `from` $from attr-dict `:` type($result)";
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    /// The tensor that is sent.
    ::mlir::Value getSource() { return getInput().getDefiningOp()->getOperand(0); }
  }];
}
