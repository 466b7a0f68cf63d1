// Ops that are seen from outside the graph. They happen in program order.

#ifndef GRAPH_EFFECT_OPS
#define GRAPH_EFFECT_OPS

include "dialect/Base.td"

def Graph_Host : Resource<"::mlir::graph::HostResource">;

class Graph_HostOp<string mnemonic, list<Trait> traits = []>
    : Graph_Op<mnemonic, !listconcat([MemoryEffects<[MemWrite<Graph_Host>]>], traits)>;

class Graph_HoldsValue<string value>
    : TypesMatchWith<"the variable holds the type of " # value, value, "variable",
        "::mlir::graph::VariableType::get(::llvm::cast<::mlir::RankedTensorType>($_self))">;

def Graph_ReadOp : Graph_Op<"read", [Graph_HoldsValue<"result">]> {
  let summary = "The value that a variable holds";
  let arguments = (ins Arg<Graph_VariableType, "", [MemRead]>:$variable);
  let results = (outs Graph_Tensor:$result);
  let assemblyFormat = "$variable attr-dict `:` type($result)";
}

def Graph_AssignOp : Graph_Op<"assign", [Graph_HoldsValue<"value">]> {
  let summary = "Gives a variable a new value";
  let arguments = (ins Arg<Graph_VariableType, "", [MemWrite]>:$variable, Graph_Tensor:$value);
  let assemblyFormat = "$variable `,` $value attr-dict `:` type($value)";
}

def Graph_PublishOp : Graph_HostOp<"publish"> {
  let summary = "Shows other threads what variables hold now, all at once";
  let arguments = (ins Arg<Variadic<Graph_VariableType>, "", [MemRead]>:$variables);
  let assemblyFormat = "attr-dict ($variables^ `:` qualified(type($variables)))?";
}

def Graph_PrintOp : Graph_HostOp<"print"> {
  let summary = "Writes a line of text";
  let description = [{
    Each `{}` or `{:spec}` in `format` stands for the next value; `{{` and `}}` are braces.
  }];
  let arguments = (ins StrAttr:$format, Variadic<Graph_Tensor>:$values);
  let assemblyFormat = "$format (`(` $values^ `:` type($values) `)`)? attr-dict";
  let hasVerifier = 1;
}

def Graph_CallbackOp : Graph_HostOp<"callback"> {
  let summary = "Runs a function of the host";
  let description = [{
    It reads what the call has assigned so far. An error of the function ends the call.
  }];
  let arguments = (ins I64Attr:$function, Variadic<Graph_Tensor>:$inputs);
  let results = (outs Variadic<Graph_Tensor>:$results);
  let assemblyFormat = "$function `(` $inputs `)` attr-dict `:` functional-type($inputs, $results)";
}

// Once variables are plain values, an op that publishes has them as operands: `saved[i]` is the
// value of the variable that was argument `slots[i]` of the function.
class Graph_SavingOp<string mnemonic, list<Trait> traits = []> : Graph_HostOp<mnemonic, traits> {
  dag savingArguments = (ins Variadic<Graph_Tensor>:$saved, OptionalAttr<DenseI64ArrayAttr>:$slots);
  string savingFormat = "(`saving` $slots^ `(` $saved `:` type($saved) `)`)? attr-dict";
  let hasVerifier = 1;
}

def Graph_CheckOp : Graph_SavingOp<"check", [AttrSizedOperandSegments]> {
  let summary = "Raises unless a predicate holds";
  let description = [{
    `message` is formatted as in `print`. The variables are published before the call ends.
    `saved` and `slots` are the compiler's own, and a program leaves them out.
  }];
  let arguments = !con((ins Graph_Fault:$fault, Graph_Predicate:$predicate, StrAttr:$message,
                            Variadic<Graph_Tensor>:$values), savingArguments);
  let assemblyFormat =
      "$fault $predicate `,` $message (`(` $values^ `:` type($values) `)`)? " # savingFormat;
}

def Graph_PollOp : Graph_SavingOp<"poll", [Graph_Internal]> {
  let summary = "A place where a call may be cancelled";
  let arguments = savingArguments;
  let assemblyFormat = savingFormat;
}

def Graph_CommitOp : Graph_SavingOp<"commit", [Graph_Internal]> {
  let summary = "`publish`, once variables are plain values";
  let description = "With `local`, only the call's own thread sees them, unless the call fails.";
  let arguments = !con((ins UnitAttr:$local), savingArguments);
  let assemblyFormat = "(`local` $local^)? " # savingFormat;
}

#endif // GRAPH_EFFECT_OPS
