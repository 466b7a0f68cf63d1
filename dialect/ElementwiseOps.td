// Elementwise ops. All operands have one shape. Floats round once, as written, to the element type,
// and integers wrap.

#ifndef GRAPH_ELEMENTWISE_OPS
#define GRAPH_ELEMENTWISE_OPS

include "dialect/Base.td"

class Graph_ElementwiseOp<string mnemonic, string what, list<Trait> traits = []>
    : Graph_ValueOp<mnemonic, !listconcat([Graph_Elementwise], traits)> {
  let summary = what;
}

// The front end and the tests learn all that they need of these from `kFunction`.
class Graph_ScalarFunction<string mnemonic, int arity, Graph_TensorOf type, string what,
                           list<Trait> traits> : Graph_ElementwiseOp<mnemonic, what, traits> {
  bit isElementary = false;
  let results = (outs type:$result);
  let extraClassDeclaration =
      "static constexpr ScalarFunction kFunction{\"graph." # mnemonic # "\", " # arity # ", " #
      type.elementTest # ", \"" # type.elements # "\", " #
      !if(isElementary, "true", "false") # "};";
}

class Graph_UnaryOp<string mnemonic, Graph_TensorOf type, string what>
    : Graph_ScalarFunction<mnemonic, 1, type, what, [AllTypesMatch<["input", "result"]>]> {
  let arguments = (ins type:$input);
  let assemblyFormat = "$input attr-dict `:` type($result)";
}

class Graph_BinaryOp<string mnemonic, Graph_TensorOf type, string what, list<Trait> traits = []>
    : Graph_ScalarFunction<mnemonic, 2, type, what,
                           !listconcat([AllTypesMatch<["lhs", "rhs", "result"]>], traits)> {
  let arguments = (ins type:$lhs, type:$rhs);
  let assemblyFormat = "$lhs `,` $rhs attr-dict `:` type($result)";
}

class Graph_FloatOp<string mnemonic, string what> : Graph_UnaryOp<mnemonic, Graph_FloatTensor, what>;

def Graph_NegOp : Graph_UnaryOp<"neg", Graph_NumberTensor, "Negation">;
def Graph_AbsOp : Graph_UnaryOp<"abs", Graph_NumberTensor, "Absolute value">;
def Graph_NotOp : Graph_UnaryOp<"not", Graph_BitsTensor, "Logical or bitwise not">;

def Graph_FloorOp : Graph_FloatOp<"floor", "Round down">;
def Graph_CeilOp : Graph_FloatOp<"ceil", "Round up">;
def Graph_TruncOp : Graph_FloatOp<"trunc", "Round towards zero">;
def Graph_RoundOp : Graph_FloatOp<"round", "Round to the nearest integer, ties to even">;
def Graph_SqrtOp : Graph_FloatOp<"sqrt", "Square root, correctly rounded">;

let isElementary = true in {
def Graph_ExpOp : Graph_FloatOp<"exp", "Exponential">;
def Graph_Expm1Op : Graph_FloatOp<"expm1", "`exp(x) - 1`, accurate near zero">;
def Graph_LogOp : Graph_FloatOp<"log", "Natural logarithm">;
def Graph_Log1pOp : Graph_FloatOp<"log1p", "`log(1 + x)`, accurate near zero">;
def Graph_Log2Op : Graph_FloatOp<"log2", "Logarithm to base 2">;
def Graph_Log10Op : Graph_FloatOp<"log10", "Logarithm to base 10">;
def Graph_LogisticOp : Graph_FloatOp<"logistic", "`1 / (1 + exp(-x))`">;
def Graph_ErfOp : Graph_FloatOp<"erf", "Error function">;
def Graph_SinOp : Graph_FloatOp<"sin", "Sine">;
def Graph_CosOp : Graph_FloatOp<"cos", "Cosine">;
def Graph_TanOp : Graph_FloatOp<"tan", "Tangent">;
def Graph_AsinOp : Graph_FloatOp<"asin", "Inverse sine">;
def Graph_AcosOp : Graph_FloatOp<"acos", "Inverse cosine">;
def Graph_AtanOp : Graph_FloatOp<"atan", "Inverse tangent">;
def Graph_SinhOp : Graph_FloatOp<"sinh", "Hyperbolic sine">;
def Graph_CoshOp : Graph_FloatOp<"cosh", "Hyperbolic cosine">;
def Graph_TanhOp : Graph_FloatOp<"tanh", "Hyperbolic tangent">;
def Graph_AsinhOp : Graph_FloatOp<"asinh", "Inverse hyperbolic sine">;
def Graph_AcoshOp : Graph_FloatOp<"acosh", "Inverse hyperbolic cosine">;
def Graph_AtanhOp : Graph_FloatOp<"atanh", "Inverse hyperbolic tangent">;
def Graph_PowOp : Graph_BinaryOp<"pow", Graph_NumberTensor,
    "Power; a negative integer exponent raises">;
def Graph_Atan2Op : Graph_BinaryOp<"atan2", Graph_FloatTensor, "Angle of the point `(rhs, lhs)`">;
}

def Graph_AddOp : Graph_BinaryOp<"add", Graph_NumberTensor, "Sum", [Commutative]>;
def Graph_SubOp : Graph_BinaryOp<"sub", Graph_NumberTensor, "Difference">;
def Graph_MulOp : Graph_BinaryOp<"mul", Graph_NumberTensor, "Product", [Commutative]>;
def Graph_DivOp : Graph_BinaryOp<"div", Graph_FloatTensor, "Quotient">;
def Graph_FloorDivOp : Graph_BinaryOp<"floor_div", Graph_NumberTensor,
    "Quotient rounded down, as NumPy's `//`; an integer divisor of zero raises">;
def Graph_ModOp : Graph_BinaryOp<"mod", Graph_NumberTensor,
    "Remainder with the divisor's sign, as NumPy's `%`; an integer divisor of zero raises">;
def Graph_MaxOp : Graph_BinaryOp<"max", Graph_Tensor,
    "`lhs` if it is NaN or greater, otherwise `rhs`">;
def Graph_MinOp : Graph_BinaryOp<"min", Graph_Tensor,
    "`lhs` if it is NaN or less, otherwise `rhs`">;
def Graph_AndOp : Graph_BinaryOp<"and", Graph_BitsTensor, "Logical or bitwise and", [Commutative]>;
def Graph_OrOp : Graph_BinaryOp<"or", Graph_BitsTensor, "Logical or bitwise or", [Commutative]>;
def Graph_XorOp : Graph_BinaryOp<"xor", Graph_BitsTensor,
    "Logical or bitwise exclusive or", [Commutative]>;
def Graph_ShlOp : Graph_BinaryOp<"shl", Graph_IntegerTensor,
    "Shift left; a count outside `[0, width)` shifts every bit out">;
def Graph_ShrOp : Graph_BinaryOp<"shr", Graph_IntegerTensor,
    "Shift right, keeping the sign; a count outside `[0, width)` shifts every bit out">;
def Graph_HashOp : Graph_BinaryOp<"hash", Graph_TensorOf<"isRandomBits", "ui64">,
    "Threefry-2x32-20 of the counter `rhs` under the key `lhs`, low words first">;

class Graph_BoolsLike<string source, string bools>
    : TypesMatchWith<bools # " holds booleans in the shape of " # source, source, bools,
                     "::mlir::graph::boolsLike($_self)">;

def Graph_CompareOp : Graph_ElementwiseOp<"compare", "Comparison; only `ne` holds for a NaN",
    [AllTypesMatch<["lhs", "rhs"]>, Graph_BoolsLike<"lhs", "result">]> {
  let arguments = (ins Graph_Comparison:$comparison, Graph_Tensor:$lhs, Graph_Tensor:$rhs);
  let results = (outs Graph_BoolTensor:$result);
  let assemblyFormat = "$comparison $lhs `,` $rhs attr-dict `:` type($lhs)";
}

def Graph_SelectOp : Graph_ElementwiseOp<"select", "Choice between two values",
    [AllTypesMatch<["on_true", "on_false", "result"]>, Graph_BoolsLike<"result", "condition">]> {
  let arguments = (ins Graph_BoolTensor:$condition, Graph_Tensor:$on_true, Graph_Tensor:$on_false);
  let results = (outs Graph_Tensor:$result);
  let assemblyFormat = "$condition `,` $on_true `,` $on_false attr-dict `:` type($result)";
}

class Graph_RetypeOp<string mnemonic, string what>
    : Graph_ElementwiseOp<mnemonic, what, [AllShapesMatch<["input", "result"]>]> {
  let arguments = (ins Graph_Tensor:$input);
  let results = (outs Graph_Tensor:$result);
  let assemblyFormat = "$input attr-dict `:` type($input) `to` type($result)";
}

def Graph_ConvertOp : Graph_RetypeOp<"convert", "Change of element type"> {
  let description = [{
    A float result is rounded once, to nearest. Integers wrap. A float becomes an integer by
    rounding towards zero and saturating, and NaN gives 0. Anything but zero is true.
  }];
}

def Graph_BitcastOp : Graph_RetypeOp<"bitcast", "The same bits as another type of that width"> {
  let hasVerifier = 1;
}

#endif // GRAPH_ELEMENTWISE_OPS
