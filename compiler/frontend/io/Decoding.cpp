// The ops that turn strings into tensors.

#include <graphjit/io.h>
#include <graphjit/ops.h>
#include <graphjit/transforms.h>

#include "compiler/frontend/Bridge.h"
#include "compiler/frontend/Primitives.h"
#include "compiler/frontend/Runnable.h"
#include "compiler/frontend/Trace.h"
#include "compiler/frontend/ops/Fail.h"

namespace graphjit::io {

using namespace detail;

namespace {

using Tensors = std::vector<Tensor>;

/// Runs `build` on the one string of `x`, or stacks what it gives for each.
Tensors forEachString(const Tensor &x, function_ref<Tensors(Trace &, Value)> build) {
  if (x.dtype() != string)
    throw TypeError("takes strings, not " + prim::describe(x));
  if (x.ndim() == 0)
    return stage([&](Trace &trace) { return build(trace, trace.operand(x)); });
  auto lane = [&](const flat::Tree &row) {
    return flat::Tree{forEachString(row.leaves[0], build)};
  };
  return flat::vmap(lane, {{x}}, {0}, {0}).leaves;
}

/// An op of one string and the attributes `settings`, whose result has `type`.
template <typename Op>
Tensor decode(const Tensor &x, const Type &type, auto... settings) {
  return forEachString(x, [&](Trace &trace, Value one) -> Tensors {
    return {
        trace.tensor(Op::create(trace.builder(), type.toMlir(trace.context()), one, settings...))};
  })[0];
}

/// The type in which a record holds `feature`.
Type storedType(const std::string &key, const Feature &feature) {
  DType dtype = feature.dtype == string ? string : is_floating(feature.dtype) ? float32 : int64;
  if (llvm::count(feature.shape, dynamic_size) > 1 ||
      llvm::any_of(feature.shape, [](int64_t size) { return size < dynamic_size; }))
    throw ValueError(formatv("the feature \"{0}\" has the shape {1}, but only one size may be "
                             "variable and none negative",
                             key, describeShape(feature.shape)));
  Type type{dtype, Dims(ArrayRef(feature.shape))};
  checkedBytes(type.dtype, type.dims);
  return type;
}

Value fallbackOf(Trace &trace, const std::string &key, const Feature &feature, const Type &type) {
  const Tensor &value = feature.default_value;
  if (!value.has_value())
    return {};
  if ((value.dtype() == string) != (type.dtype == string) ||
      (is_floating(value.dtype()) && !is_floating(type.dtype)))
    throw TypeError(formatv("the feature \"{0}\" is {1}, and cannot have the default {2}", key,
                            type.str(), prim::describe(value)));
  Tensor fallback = prim::convert(value, type.dtype);
  if (type.isStatic() && value.ndim() == 0)
    fallback = prim::splat(fallback, feature.shape);
  else if (value.ndim() != std::ssize(type.dims) || type.isStatic())
    fallback = fallback.reshape(feature.shape);
  return trace.valueOf(prim::castTo(fallback, feature.shape));
}

Tensor inDType(const Tensor &stored, const std::string &key, DType dtype) {
  Tensor converted = prim::convert(stored, dtype);
  if (stored.dtype() == int64 && dtype != int64 && dtype != uint64)
    prim::check(prim::Fault::Value, all(converted.astype(int64) == stored),
                "the feature \"{}\" has a value that does not fit " +
                    std::string(dtype_name(dtype)),
                {asarray(key)});
  return converted;
}

Tensor parseFeature(Trace &trace, Value record, const std::string &key, const Feature &feature) {
  Type type = storedType(key, feature);
  Value fallback = fallbackOf(trace, key, feature, type);
  auto op = ir::ParseFeatureOp::create(trace.builder(), type.toMlir(trace.context()), mlir::Type(),
                                       record, fallback, key, !type.isStatic());
  return inDType(trace.tensor(op.getValues()), key, feature.dtype);
}

bool hasLengths(const Feature &feature) { return llvm::is_contained(feature.shape, dynamic_size); }

void parseFeatureList(Trace &trace, Value record, const std::string &key, const Feature &feature,
                      Tensors &results) {
  Type type = storedType(key, feature);
  type.dims.insert(type.dims.begin(), dynamic_size);
  auto op = ir::ParseFeatureOp::create(trace.builder(), type.toMlir(trace.context()),
                                       Type{int64, {dynamic_size}}.toMlir(trace.context()), record,
                                       Value(), key, feature.default_value.has_value());
  results.push_back(inDType(trace.tensor(op.getValues()), key, feature.dtype));
  if (hasLengths(feature))
    results.push_back(trace.tensor(op.getLengths()));
}

} // namespace

Tensor read_file(const Tensor &path, const ReadOptions &options, Location where) {
  OpScope scope("read_file", where);
  checkAtLeast("max_bytes", options.max_bytes, 0);
  return decode<ir::ReadFileOp>(path, {string}, static_cast<uint64_t>(options.max_bytes));
}

Example parse_example(const Tensor &record, const Features &features, Location where) {
  OpScope scope("parse_example", where);
  return parse_sequence_example(record, features, {}).first;
}

std::pair<Example, Example> parse_sequence_example(const Tensor &record, const Features &context,
                                                   const Features &sequences, Location where) {
  OpScope scope("parse_sequence_example", where);
  Tensors values = forEachString(record, [&](Trace &trace, Value one) {
    Tensors results;
    for (const auto &[key, feature] : context)
      results.push_back(parseFeature(trace, one, key, feature));
    for (const auto &[key, feature] : sequences)
      parseFeatureList(trace, one, key, feature, results);
    return results;
  });
  std::pair<Example, Example> parsed;
  auto value = values.begin();
  for (const auto &[key, feature] : context)
    parsed.first[key] = *value++;
  for (const auto &[key, feature] : sequences) {
    parsed.second[key] = *value++;
    if (hasLengths(feature))
      parsed.second[key + ".lengths"] = *value++;
  }
  return parsed;
}

Tensor decode_raw(const Tensor &bytes, DType dtype, Location where) {
  OpScope scope("decode_raw", where);
  if (is_handle(dtype))
    throw TypeError(formatv("gives booleans or numbers, not {0}", dtype_name(dtype)));
  DType stored = dtype == bool_ ? uint8 : dtype;
  return prim::convert(decode<ir::DecodeRawOp>(bytes, {stored, {dynamic_size}}), dtype);
}

Tensor decode_image(const Tensor &bytes, const ImageOptions &options, Location where) {
  OpScope scope("decode_image", where);
  if (options.channels < 0 || options.channels > 4)
    throw ValueError(
        formatv("channels must be 1 to 4, or 0 for the image's own, not {0}", options.channels));
  if (options.dtype != uint8 && options.dtype != uint16)
    throw TypeError(formatv("gives uint8 or uint16, not {0}", dtype_name(options.dtype)));
  if (!llvm::is_contained({1, 2, 4, 8}, options.ratio))
    throw ValueError(formatv("the ratio must be 1, 2, 4 or 8, not {0}", options.ratio));
  checkAtLeast("max_pixels", options.max_pixels, 0);
  Type type{options.dtype,
            {dynamic_size, dynamic_size, options.channels == 0 ? dynamic_size : options.channels}};
  return decode<ir::DecodeImageOp>(bytes, type, static_cast<uint64_t>(options.ratio),
                                   options.exif_rotate, static_cast<uint64_t>(options.max_pixels));
}

} // namespace graphjit::io
