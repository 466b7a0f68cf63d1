// Ops that the runtime library carries out: files, records, images, iterators and queues. Each
// becomes a `graph.invoke` of its operands and then its attributes, as `HostCall` lays them out.

#ifndef GRAPH_DATA_OPS
#define GRAPH_DATA_OPS

include "dialect/EffectOps.td"

class Graph_Handle<string name, string what>
    : Type<CPred<"::mlir::graph::isScalarOf<::mlir::graph::" # name # "Type>($_self)">, what,
           "::mlir::RankedTensorType">,
      BuildableType<"::mlir::RankedTensorType::get({}, $_builder.getType<::mlir::graph::" # name #
                    "Type>())">;

def Graph_String : Graph_Handle<"String", "tensor<!graph.string>">;
def Graph_Resource : Graph_Handle<"Resource", "tensor<!graph.resource>">;
def Graph_StringTensor : Graph_TensorOf<"isString", "strings">;

def Graph_CallsHost : Graph_Trait<"CallsHost">;

class Graph_DataOp<string mnemonic, string what, list<Trait> traits>
    : Graph_Op<mnemonic, !listconcat([Graph_CallsHost], traits)> {
  let summary = what;
  let assemblyFormat = "operands attr-dict `:` functional-type(operands, results)";
}

// It goes away when unused, and its errors with it. It is never speculated.
class Graph_DecodingOp<string mnemonic, string what, list<Trait> traits = []>
    : Graph_DataOp<mnemonic, what, !listconcat([NoMemoryEffect], traits)>;

class Graph_StreamOp<string mnemonic, string what, list<Trait> traits = []>
    : Graph_DataOp<mnemonic, what, !listconcat([MemoryEffects<[MemWrite<Graph_Host>]>], traits)>;

def Graph_EqualStringsOp : Graph_DecodingOp<"equal_strings", "Whether strings have the same bytes",
    [AllTypesMatch<["lhs", "rhs"]>, AllShapesMatch<["lhs", "result"]>]> {
  let arguments = (ins Graph_StringTensor:$lhs, Graph_StringTensor:$rhs);
  let results = (outs Graph_BoolTensor:$result);
}

def Graph_ReadFileOp : Graph_DataOp<"read_file", "The contents of a file",
                                    [MemoryEffects<[MemRead<Graph_Host>]>]> {
  let description = "It keeps its place among effects, and goes away when unused.";
  let arguments = (ins Graph_String:$path, ConfinedAttr<I64Attr, [IntNonNegative]>:$max_bytes);
  let results = (outs Graph_String:$result);
}

def Graph_ParseFeatureOp : Graph_DecodingOp<"parse_feature",
                                            "One feature of an Example or a SequenceExample"> {
  let description = [{
    The values are strings, `f32` or `i64`, and one size may be dynamic. With `lengths` the feature
    is a feature list: the values have a first, dynamic axis of steps, and are padded with zeros.
    A feature that is absent gives `fallback`, or no values if it is `optional`, or else raises.
  }];
  let arguments = (ins Graph_String:$record, Optional<Graph_Tensor>:$fallback, StrAttr:$key,
                       UnitAttr:$optional);
  let results = (outs Graph_Tensor:$values, Optional<Graph_IndexTensor>:$lengths);
  let hasVerifier = 1;
}

def Graph_DecodeRawOp : Graph_DecodingOp<"decode_raw", "A string as little-endian numbers"> {
  let arguments = (ins Graph_String:$bytes);
  let results = (outs Graph_NumberTensor:$result);
  let hasVerifier = 1;
}

def Graph_DecodeImageOp : Graph_DecodingOp<"decode_image", "The pixels of a PNG or a JPEG"> {
  let description = [{
    The result is `ui8` or `ui16`, with a dynamic height and width, and 1 to 4 channels or a dynamic
    number for the image's own. A JPEG is made `ratio` times smaller. With `orient`, the image is
    turned as its EXIF data says.
  }];
  let arguments = (ins Graph_String:$bytes, I64Attr:$ratio, UnitAttr:$orient, I64Attr:$max_pixels);
  let results = (outs Graph_IntegerTensor:$result);
  let hasVerifier = 1;
}

def Graph_ResizeOp : Graph_DecodingOp<"resize", "Images resampled bilinearly"> {
  let description = "The last three axes are height, width and channels. `ui8` or `f32` gives `f32`.";
  let arguments = (ins Graph_NumberTensor:$images, Graph_Size:$height, Graph_Size:$width,
                       UnitAttr:$antialias);
  let results = (outs Graph_FloatTensor:$result);
  let hasVerifier = 1;
}

def Graph_IterateOp : Graph_StreamOp<"iterate", "A new iterator over a dataset"> {
  let arguments = (ins Graph_Resource:$dataset);
  let results = (outs Graph_Resource:$iterator);
}

def Graph_NextOp : Graph_StreamOp<"next", "The next element of an iterator"> {
  let description = [{
    At the end it raises if `required`. Otherwise `found` is false, and the parts are zeros with
    dynamic sizes of 0. It raises if the element is an error, or has other types.
  }];
  let arguments = (ins Graph_Resource:$iterator, UnitAttr:$required);
  let results = (outs Graph_Predicate:$found, Variadic<Graph_Tensor>:$parts);
}

def Graph_GetOp : Graph_StreamOp<"get", "Waits for an element of a queue"> {
  let description = [{
    With a `count` it gives a stack of that many. A closed queue that has too few is as an iterator
    at its end.
  }];
  let arguments = (ins Graph_Resource:$queue, UnitAttr:$required,
                       OptionalAttr<ConfinedAttr<I64Attr, [IntNonNegative]>>:$count);
  let results = (outs Graph_Predicate:$found, Variadic<Graph_Tensor>:$parts);
}

def Graph_PutOp : Graph_StreamOp<"put", "Waits for room in a queue, and adds an element"> {
  let description = "With `many`, each row is an element. It raises if the queue is closed.";
  let arguments = (ins Graph_Resource:$queue, Variadic<Graph_Tensor>:$parts, UnitAttr:$many);
}

def Graph_CloseOp : Graph_StreamOp<"close", "Closes a queue, which wakes all who wait for it"> {
  let arguments = (ins Graph_Resource:$queue);
}

def Graph_SaveCheckpointOp : Graph_StreamOp<"save_checkpoint", "Replaces a file with a checkpoint"> {
  let description = [{
    Each value goes under the name at its place in `names`. A scalar resource must be an iterator,
    and stands for its position. With `all_ranks` it is a collective, and rank 0 writes the file.
  }];
  let arguments = (ins Graph_String:$path, Variadic<Graph_Tensor>:$values, StrArrayAttr:$names,
                       UnitAttr:$all_ranks);
  let hasVerifier = 1;
}

def Graph_SummaryOp : Graph_StreamOp<"summary", "Appends a scalar to a file of TensorBoard events"> {
  let arguments = (ins Graph_String:$path, 0DTensorOf<[F32]>:$value, Graph_Size:$step, StrAttr:$tag);
}

def Graph_InvokeOp : Graph_SavingOp<"invoke", [AttrSizedOperandSegments, Graph_Internal]> {
  let summary = "Runs a function of the runtime library";
  let description = [{
    `function` is a negative number from `runtime/abi.h`. If it fails, the variables are published
    and the call ends. Only `--graph-lower-host` makes this op.
  }];
  let arguments = !con((ins I64Attr:$function, Variadic<Graph_Tensor>:$inputs), savingArguments);
  let results = (outs Variadic<Graph_Tensor>:$results);
  let assemblyFormat =
      "$function `(` $inputs `)` " # savingFormat # " `:` functional-type($inputs, $results)";
}

#endif // GRAPH_DATA_OPS
