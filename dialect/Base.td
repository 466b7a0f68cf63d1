// The dialect, its types and enums, and the classes that all ops derive from.

#ifndef GRAPH_BASE
#define GRAPH_BASE

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Graph_Dialect : Dialect {
  let name = "graph";
  let cppNamespace = "::mlir::graph";
  let summary = "Static tensor graphs with explicit loops and branches";
  let description = [{
    A program is a `func.func` of one block over ranked builtin tensors. Tensors are values. `i1`
    is the boolean, signless integers are signed, and `ui8` to `ui64` are unsigned. A size may be
    `?`, and is then a value of type `tensor<i64>`.

    Nothing is implicit: operands are not broadcast or converted. Where static sizes must be equal,
    dynamic ones must be equal at run time, or the op raises. An op that can raise is free of
    memory effects, so it goes away when unused, but is not speculatable, so it never moves onto a
    path that would not have run it.
  }];
  let hasConstantMaterializer = 1;
  let useDefaultTypePrinterParser = 1;
  let extraClassDeclaration = [{
  private:
    void registerOps();
    void registerKernelOps();
  }];
}

//===----------------------------------------------------------------------===//
// Types
//===----------------------------------------------------------------------===//

class Graph_TensorOf<string test, string what>
    : Type<And<[CPred<"::llvm::isa<::mlir::RankedTensorType>($_self)">,
                CPred<"::mlir::graph::" # test #
                      "(::llvm::cast<::mlir::RankedTensorType>($_self).getElementType())">]>,
           "ranked tensor of " # what, "::mlir::RankedTensorType"> {
  string elementTest = test;
  string elements = what;
}

def Graph_Tensor : Graph_TensorOf<"isElementType", "booleans, numbers or handles">;
def Graph_BoolTensor : Graph_TensorOf<"isBool", "booleans">;
def Graph_NumberTensor : Graph_TensorOf<"isNumber", "numbers">;
def Graph_FloatTensor : Graph_TensorOf<"isFloat", "floats">;
def Graph_IntegerTensor : Graph_TensorOf<"isInteger", "integers">;
def Graph_BitsTensor : Graph_TensorOf<"isBoolOrInteger", "booleans or integers">;
def Graph_IndexTensor : Graph_TensorOf<"isIndex", "i64">;

class Graph_Scalar<int width>
    : Type<CPred<"::mlir::graph::isScalarOfWidth($_self, " # width # ")">,
           "tensor<i" # width # ">", "::mlir::RankedTensorType">,
      BuildableType<"::mlir::RankedTensorType::get({}, $_builder.getIntegerType(" # width # "))">;

def Graph_Predicate : Graph_Scalar<1>;
def Graph_Size : Graph_Scalar<64>;

def Graph_StringType : TypeDef<Graph_Dialect, "String"> {
  let mnemonic = "string";
  let summary = "string";
  let description = [{
    An element of a tensor: any number of bytes. Ops may move strings, but only the host computes
    with them. There are no constants of strings, and those of an `empty` tensor are empty.
  }];
}

def Graph_ResourceType : TypeDef<Graph_Dialect, "Resource"> {
  let mnemonic = "resource";
  let summary = "resource";
  let description = "An element of a tensor, like a string: a dataset, an iterator or a queue.";
}

def Graph_VariableType : TypeDef<Graph_Dialect, "Variable"> {
  let mnemonic = "var";
  let summary = "variable";
  let description = [{
    A handle to a tensor that outlives the call. Variables are function arguments only, and two
    arguments are never the same variable.
  }];
  let parameters = (ins "::mlir::RankedTensorType":$valueType);
  let assemblyFormat = "`<` $valueType `>`";
  let builders = [TypeBuilderWithInferredContext<(ins "::mlir::RankedTensorType":$valueType),
                  [{ return $_get(valueType.getContext(), valueType); }]>];
}

//===----------------------------------------------------------------------===//
// Enums
//===----------------------------------------------------------------------===//

class Graph_Enum<string name, string summary, list<I32EnumAttrCase> cases>
    : I32EnumAttr<name, summary, cases> {
  let cppNamespace = "::mlir::graph";
}

def Graph_Comparison : Graph_Enum<"Comparison", "comparison", [
  I32EnumAttrCase<"Eq", 0, "eq">, I32EnumAttrCase<"Ne", 1, "ne">, I32EnumAttrCase<"Lt", 2, "lt">,
  I32EnumAttrCase<"Le", 3, "le">, I32EnumAttrCase<"Gt", 4, "gt">, I32EnumAttrCase<"Ge", 5, "ge">]>;

def Graph_Reduction : Graph_Enum<"Reduction", "reduction", [
  I32EnumAttrCase<"Sum", 0, "sum">, I32EnumAttrCase<"Prod", 1, "prod">,
  I32EnumAttrCase<"Max", 2, "max">, I32EnumAttrCase<"Min", 3, "min">]>;

def Graph_Update : Graph_Enum<"Update", "how an update meets the old value", [
  I32EnumAttrCase<"Set", 0, "set">, I32EnumAttrCase<"Add", 1, "add">]>;

def Graph_Fault : Graph_Enum<"Fault", "kind of error", [
  I32EnumAttrCase<"User", 0, "user">, I32EnumAttrCase<"Index", 1, "index">,
  I32EnumAttrCase<"Value", 2, "value">, I32EnumAttrCase<"ZeroDivision", 3, "zero_division">]>;

//===----------------------------------------------------------------------===//
// Op classes
//===----------------------------------------------------------------------===//

class Graph_Trait<string name> : NativeOpTrait<name> {
  let cppNamespace = "::mlir::graph";
}

// No operand or result has an encoding, or static sizes whose bytes overflow, or handles that the
// op would compute with.
def Graph_PlainTensors : Graph_Trait<"PlainTensors">;

class Graph_Op<string mnemonic, list<Trait> traits = []>
    : Op<Graph_Dialect, mnemonic, !listconcat([Graph_PlainTensors], traits)>;

// Only the compiler makes the op. No saved program holds it, so any release may change it.
def Graph_Internal : Graph_Trait<"Internal">;

// Speculatable exactly where `mlir::graph::mayRaise` is false, and folded by `foldValueOp`.
def Graph_RaisesOnBadInput : Graph_Trait<"RaisesOnBadInput">;

// A function of its operands.
class Graph_ValueOp<string mnemonic, list<Trait> traits = []>
    : Graph_Op<mnemonic, !listconcat([NoMemoryEffect, Graph_RaisesOnBadInput,
                                      ConditionallySpeculatable], traits)>;

// Each element of the result depends on the same element of each operand, and on nothing else.
def Graph_Elementwise : Graph_Trait<"Elementwise">;

// Each element of the result is a copy of one element of an operand.
def Graph_Remap : Graph_Trait<"Remap">;

#endif // GRAPH_BASE
