// Functions that work element by element, and facts about dtypes.

#include "python/src/Define.h"

namespace graphjit::python {
namespace {

constexpr Named<Unary> kUnary[] = {
    {"positive", positive, "`+x`."},
    {"negative", negative, "`-x`."},
    {"abs", abs, "The magnitude."},
    {"sign", sign, "-1, 0, 1 or NaN."},
    {"square", square, "`x * x`."},
    {"floor", floor, "Rounds down."},
    {"ceil", ceil, "Rounds up."},
    {"trunc", trunc, "Rounds towards zero."},
    {"rint", rint, "Rounds to the nearest integer, ties to even."},
    {"real", real, "`x`, since no dtype is complex."},
    {"imag", imag, "Zeros, since no dtype is complex."},
    {"conj", conj, "`x`, since no dtype is complex."},
    {"reciprocal", reciprocal, "`1 / x`."},
    {"sqrt", sqrt, "The square root."},
    {"rsqrt", rsqrt, "`1 / sqrt(x)`."},
    {"exp", exp, "The exponential."},
    {"exp2", exp2, "2 to the power `x`."},
    {"expm1", expm1, "`exp(x) - 1`, accurate near zero."},
    {"log", log, "The natural logarithm."},
    {"log1p", log1p, "`log(1 + x)`, accurate near zero."},
    {"log2", log2, "The logarithm to base 2."},
    {"log10", log10, "The logarithm to base 10."},
    {"sigmoid", sigmoid, "`1 / (1 + exp(-x))`."},
    {"erf", erf, "The error function."},
    {"sin", sin, "The sine."},
    {"cos", cos, "The cosine."},
    {"tan", tan, "The tangent."},
    {"asin", asin, "The inverse sine."},
    {"acos", acos, "The inverse cosine."},
    {"atan", atan, "The inverse tangent."},
    {"sinh", sinh, "The hyperbolic sine."},
    {"cosh", cosh, "The hyperbolic cosine."},
    {"tanh", tanh, "The hyperbolic tangent."},
    {"asinh", asinh, "The inverse hyperbolic sine."},
    {"acosh", acosh, "The inverse hyperbolic cosine."},
    {"atanh", atanh, "The inverse hyperbolic tangent."},
    {"isnan", isnan, "Whether an element is NaN."},
    {"isinf", isinf, "Whether an element is infinite."},
    {"isfinite", isfinite, "Whether an element is neither infinite nor NaN."},
    {"signbit", signbit, "Whether the sign bit is set, as it is for -0.0."},
    {"logical_not", logical_not, "Whether an element is zero."},
    {"bitwise_invert", bitwise_invert, "`~x`."},
};

constexpr Named<Binary> kBinary[] = {
    {"add", add, "The sum; for booleans, or."},
    {"subtract", subtract, "The difference."},
    {"multiply", multiply, "The product; for booleans, and."},
    {"divide", divide, "True division."},
    {"floor_divide", floor_divide, "Python's `//`. An integer divisor of zero raises."},
    {"remainder", remainder,
     "Python's `%`, with the sign of `x2`. An integer divisor of zero raises."},
    {"pow", pow, "The power. An integer to a negative integer raises."},
    {"maximum", maximum, "The greater, or NaN if either is."},
    {"minimum", minimum, "The lesser, or NaN if either is."},
    {"atan2", atan2, "The angle of the point `(x2, x1)`."},
    {"hypot", hypot, "`sqrt(x1 * x1 + x2 * x2)`, without needless overflow."},
    {"logaddexp", logaddexp, "`log(exp(x1) + exp(x2))`, without needless overflow."},
    {"copysign", copysign, "The magnitude of `x1` with the sign bit of `x2`."},
    {"nextafter", nextafter, "The float next to `x1` in the direction of `x2`."},
    {"equal", equal, "`x1 == x2`."},
    {"not_equal", not_equal, "`x1 != x2`, the only comparison that holds for a NaN."},
    {"less", less, "`x1 < x2`."},
    {"less_equal", less_equal, "`x1 <= x2`."},
    {"greater", greater, "`x1 > x2`."},
    {"greater_equal", greater_equal, "`x1 >= x2`."},
    {"logical_and", logical_and, "Whether neither is zero."},
    {"logical_or", logical_or, "Whether either is not zero."},
    {"logical_xor", logical_xor, "Whether exactly one is not zero."},
    {"bitwise_and", bitwise_and, "`x1 & x2`."},
    {"bitwise_or", bitwise_or, "`x1 | x2`."},
    {"bitwise_xor", bitwise_xor, "`x1 ^ x2`."},
    {"bitwise_left_shift", bitwise_left_shift,
     "`x1 << x2`. A count outside the width shifts every bit out."},
    {"bitwise_right_shift", bitwise_right_shift,
     "`x1 >> x2`, keeping the sign. A count outside the width shifts every bit out."},
    {"matmul", matmul,
     "Python's `@`: products of the last two axes, with leading axes broadcast. A vector is a "
     "row on the left and a column on the right."},
    {"dot", dot,
     "NumPy's `dot`: contracts the last axis of `x1` with the last but one, or only, axis of "
     "`x2`."},
    {"outer", outer, "The product of each element of `x1` with each of `x2`, as a matrix."},
    {"kron", kron, "The Kronecker product: a block `x1[i] * x2` for each element of `x1`."},
};

/// NumPy's spellings, each with the standard's.
constexpr std::pair<const char *, const char *> kAliases[] = {
    {"absolute", "abs"},
    {"arcsin", "asin"},
    {"arccos", "acos"},
    {"arctan", "atan"},
    {"arctan2", "atan2"},
    {"arcsinh", "asinh"},
    {"arccosh", "acosh"},
    {"arctanh", "atanh"},
    {"power", "pow"},
    {"mod", "remainder"},
    {"true_divide", "divide"},
    {"invert", "bitwise_invert"},
    {"bitwise_not", "bitwise_invert"},
    {"left_shift", "bitwise_left_shift"},
    {"right_shift", "bitwise_right_shift"},
};

void bindTypes(nb::module_ &ops) {
  nb::class_<FloatInfo>(ops, "FloatInfo", "The limits of a float dtype.")
      .def_ro("bits", &FloatInfo::bits)
      .def_ro("eps", &FloatInfo::eps)
      .def_ro("max", &FloatInfo::max)
      .def_ro("min", &FloatInfo::min)
      .def_ro("smallest_normal", &FloatInfo::smallest_normal)
      .def_ro("tiny", &FloatInfo::smallest_normal)
      .def_ro("dtype", &FloatInfo::dtype);
  nb::class_<IntegerInfo>(ops, "IntegerInfo", "The limits of an integer dtype.")
      .def_ro("bits", &IntegerInfo::bits)
      .def_ro("max", &IntegerInfo::max)
      .def_ro("min", &IntegerInfo::min)
      .def_ro("dtype", &IntegerInfo::dtype);

  def(
      ops, "finfo", [](DType dtype) { return finfo(dtype); }, "dtype"_a,
      "The limits of a float dtype.");
  def(
      ops, "iinfo", [](DType dtype) { return iinfo(dtype); }, "dtype"_a,
      "The limits of an integer dtype.");
  def(
      ops, "promote_types", [](DType lhs, DType rhs) { return promote_types(lhs, rhs); }, "type1"_a,
      "type2"_a, "The dtype of an op on these two.");
  def(
      ops, "can_cast", [](DType source, DType to) { return can_cast(source, to); }, "from_"_a,
      "to"_a, "Whether `from_` promotes to `to`.");
  ops.def(
      "isdtype",
      [](Arg<DType> dtype, nb::handle kind) {
        UserOp scope("isdtype");
        nb::list kinds = itemsOf(isSequence(kind) ? nb::borrow(kind) : nb::make_tuple(kind));
        for (nb::handle each : kinds)
          if (PyUnicode_Check(each.ptr()) ? isdtype(*dtype, from<std::string>(each))
                                          : *dtype == toDType(each))
            return true;
        return false;
      },
      "dtype"_a, "kind"_a,
      "Whether `dtype` is `kind`: a dtype, a name such as \"real floating\", or a tuple of those.");
  ops.def(
      "result_type",
      [](const nb::args &values) {
        UserOp scope("result_type");
        Tensors operands;
        for (nb::handle value : values)
          operands.push_back(isTensorLike(value) ? toTensor(value)
                                                 : Tensor::copy_of(nullptr, 0, toDType(value)));
        return result_type(operands);
      },
      "tensors_and_dtypes"_a, "The dtype of an op on all of these.");
  def(
      ops, "astype",
      [](const Tensor &x, DType dtype, bool, const OptionalString &device) {
        return device ? astype(x, dtype).to(*device) : astype(x, dtype);
      },
      "x"_a, "dtype"_a, nb::kw_only(), "copy"_a = true, "device"_a = nb::none(),
      "Floats round to nearest, integers wrap, and a float saturates as an integer, with NaN as "
      "0.");
  def(
      ops, "bitcast", [](const Tensor &x, DType dtype) { return bitcast(x, dtype); }, "x"_a,
      "dtype"_a, "The same bits as another dtype of that width.");
}

} // namespace

void bindElementwise(nb::module_ &ops) {
  for (const auto &row : kUnary)
    def(ops, row.name, [&row](const Tensor &x) { return row.function(x); }, "x"_a, row.doc);
  for (const auto &row : kBinary)
    def(
        ops, row.name, [&row](const Tensor &x1, const Tensor &x2) { return row.function(x1, x2); },
        "x1"_a, "x2"_a, row.doc);
  for (auto [alias, name] : kAliases)
    ops.attr(alias) = ops.attr(name);

  def(
      ops, "round", [](const Tensor &x, int64_t decimals) { return round(x, decimals); }, "x"_a,
      "decimals"_a = 0, "Rounds to a multiple of `10 ** -decimals`, ties to even.");
  ops.def("_where", asOp("where", [](const Tensor &condition, const Tensor &x1, const Tensor &x2) {
            return where(condition, x1, x2);
          }));
  def(
      ops, "clip",
      [](const Tensor &x, const OptionalTensor &min, const OptionalTensor &max,
         const OptionalTensor &numpyMin, const OptionalTensor &numpyMax) {
        return clip(x, orEmpty(either(min, numpyMin, "min or a_min")),
                    orEmpty(either(max, numpyMax, "max or a_max")));
      },
      "x"_a, "min"_a = nb::none(), "max"_a = nb::none(), nb::kw_only(), "a_min"_a = nb::none(),
      "a_max"_a = nb::none(), "`x` kept between two bounds. NaN stays NaN.");
  def(
      ops, "nan_to_num",
      [](const Tensor &x, double nan, OptionalDouble posinf, OptionalDouble neginf) {
        return nan_to_num(x, {nan, posinf, neginf});
      },
      "x"_a, nb::kw_only(), "nan"_a = 0.0, "posinf"_a = nb::none(), "neginf"_a = nb::none(),
      "`x` with NaNs and infinities replaced, the latter by default with the extreme finite "
      "values.");

  using Close = Tensor (*)(const Tensor &, const Tensor &, const CloseOptions &, Location);
  for (auto [name, function, doc] :
       {Named<Close>{"isclose", isclose, "Whether `abs(a - b) <= atol + rtol * abs(b)`."},
        {"allclose", allclose, "Whether `isclose` holds everywhere."}})
    def(
        ops, name,
        [function](const Tensor &a, const Tensor &b, double rtol, double atol, bool equalNan) {
          return function(a, b, {rtol, atol, equalNan}, {});
        },
        "a"_a, "b"_a, "rtol"_a = CloseOptions().rtol, "atol"_a = CloseOptions().atol,
        "equal_nan"_a = false, doc);
  def(
      ops, "array_equal",
      [](const Tensor &a1, const Tensor &a2, bool equalNan) {
        return array_equal(a1, a2, {equalNan});
      },
      "a1"_a, "a2"_a, "equal_nan"_a = false, "Whether the shapes and all elements are equal.");

  bindTypes(ops);
}

} // namespace graphjit::python
