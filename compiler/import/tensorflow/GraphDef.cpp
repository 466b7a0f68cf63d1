#include "compiler/import/tensorflow/GraphDef.h"

#include <graphjit/strings.h>

#include "compiler/frontend/Type.h"
#include "compiler/frontend/ops/Fail.h"
#include "compiler/import/Model.h"
#include "compiler/import/Wire.h"

namespace graphjit::importing::tensorflow {

using detail::fail;

namespace {

struct TypeInfo {
  std::string_view name;
  std::optional<DType> dtype{};
};

/// By number. A reference to a type has the number of that type plus `kReference`.
constexpr TypeInfo kTypes[] = {
    {"DT_INVALID"},      {"DT_FLOAT", float32}, {"DT_DOUBLE", float64},    {"DT_INT32", int32},
    {"DT_UINT8", uint8}, {"DT_INT16", int16},   {"DT_INT8", int8},         {"DT_STRING", string},
    {"DT_COMPLEX64"},    {"DT_INT64", int64},   {"DT_BOOL", bool_},        {"DT_QINT8"},
    {"DT_QUINT8"},       {"DT_QINT32"},         {"DT_BFLOAT16", bfloat16}, {"DT_QINT16"},
    {"DT_QUINT16"},      {"DT_UINT16", uint16}, {"DT_COMPLEX128"},         {"DT_HALF", float16},
    {"DT_RESOURCE"},     {"DT_VARIANT"},        {"DT_UINT32", uint32},     {"DT_UINT64", uint64}};
constexpr int64_t kReference = 100;

const TypeInfo *findType(int64_t type) {
  type -= type > kReference ? kReference : 0;
  return type >= 0 && type < std::ssize(kTypes) ? &kTypes[type] : nullptr;
}

/// The last field of `message` that has this number.
std::string_view bytesOf(std::string_view message, uint32_t number) {
  std::string_view bytes;
  forEachField(message, [&](const Field &field) {
    if (field.number() == number)
      bytes = field.bytes();
  });
  return bytes;
}

void addValues(Attribute &attribute, Attribute::Kind kind, const Field &field) {
  using enum Attribute::Kind;
  if (attribute.kind != Empty && attribute.kind != kind)
    fail<ValueError>("the model is damaged: an attribute has values of two kinds");
  attribute.kind = kind;
  if (kind == Float)
    field.appendTo(attribute.reals);
  else if (kind == Int || kind == Bool || kind == Type)
    field.appendTo(attribute.integers);
  else
    attribute.texts.push_back(kind == Function ? bytesOf(field.bytes(), 1) : field.bytes());
}

Attribute decodeAttribute(std::string_view bytes) {
  Attribute attribute;
  auto add = [&](const Field &field, uint32_t functionField) {
    if (field.number() == functionField)
      addValues(attribute, Attribute::Kind::Function, field);
    else if (field.number() >= 2 && field.number() <= 8)
      addValues(attribute, static_cast<Attribute::Kind>(field.number()), field);
  };
  forEachField(bytes, [&](const Field &field) {
    if (field.number() == 1)
      forEachField(field.bytes(), [&](const Field &item) { add(item, 9); });
    else if (field.number() == 9)
      fail<ValueError>("an attribute stands for the attribute `", field.bytes(),
                       "` of its function; functions with attributes are not supported");
    else
      add(field, 10);
  });
  return attribute;
}

Node decodeNode(std::string_view bytes) {
  Node node;
  forEachField(bytes, [&](const Field &field) {
    if (field.number() == 1)
      node.name = field.bytes();
    else if (field.number() == 2)
      node.op = field.bytes();
    else if (field.number() == 3)
      node.inputs.push_back(field.bytes());
    else if (field.number() == 5)
      node.attributes[bytesOf(field.bytes(), 1)] = decodeAttribute(bytesOf(field.bytes(), 2));
  });
  if (node.name.empty() || node.op.empty())
    fail<ValueError>("the model is damaged, or of another format: a node has no name or no op");
  return node;
}

std::pair<Name, Function> decodeFunction(std::string_view bytes) {
  Function function;
  std::string_view signature = bytesOf(bytes, 1);
  forEachField(signature, [&](const Field &field) {
    if (field.number() == 2 || field.number() == 3)
      (field.number() == 2 ? function.arguments : function.outputs)
          .push_back(bytesOf(field.bytes(), 1));
  });
  forEachField(bytes, [&](const Field &field) {
    if (field.number() == 3)
      function.nodes.push_back(decodeNode(field.bytes()));
    else if (field.number() == 4)
      function.returned[bytesOf(field.bytes(), 1)] = bytesOf(field.bytes(), 2);
    else if (field.number() == 6)
      function.targets.push_back(bytesOf(field.bytes(), 2));
  });
  return {bytesOf(signature, 1), std::move(function)};
}

/// The elements of a `TensorProto` that are listed one by one.
struct Listed {
  void add(const Field &field, DType dtype) {
    uint32_t expected = dtype == float32     ? 5
                        : dtype == float64   ? 6
                        : dtype == string    ? 8
                        : dtype == int64     ? 10
                        : dtype == bool_     ? 11
                        : is_floating(dtype) ? 13
                        : dtype == uint32    ? 16
                        : dtype == uint64    ? 17
                                             : 7;
    if (field.number() != expected)
      fail<ValueError>("a tensor of ", dtype, " lists elements of another type");
    if (dtype == string)
      texts.push_back(field.bytes());
    else if (dtype == float32)
      field.appendTo(floats);
    else if (dtype == float64)
      field.appendTo(doubles);
    else
      field.appendTo(integers);
  }

  int64_t size() const { return texts.size() + floats.size() + doubles.size() + integers.size(); }

  /// The low bytes come first, so the address of an integer is also that of a narrower one.
  const void *address(int64_t i) const {
    if (!integers.empty())
      return &integers[i];
    return floats.empty() ? static_cast<const void *>(&doubles[i]) : &floats[i];
  }

  std::vector<std::string_view> texts;
  std::vector<float> floats;
  std::vector<double> doubles;
  Ints integers;
};

/// The last of the listed elements is repeated to fill the shape, and with none it is zeros.
Tensor expand(Listed listed, const Ints &shape, DType dtype) {
  int64_t width = itemsize(dtype);
  int64_t count = detail::checkedBytes(dtype, shape) / width;
  if (listed.size() > count)
    fail<ValueError>("the tensor has ", listed.size(), " elements, but ", Spec(Shape(shape), dtype),
                     " takes ", count);
  if (dtype == bool_)
    for (int64_t &integer : listed.integers)
      integer = integer != 0;
  if (listed.size() < count && !shape.empty()) {
    // A few bytes may describe a huge tensor, so the repetition is left to the run.
    int64_t given = listed.size();
    Tensor head = expand(std::move(listed), given > 1 ? Ints{given} : Ints(), dtype);
    if (given <= 1)
      return prim::splat(head, shape);
    return prim::reshape(prim::concat({head, prim::splat(head[given - 1], count - given)}, 0),
                         shape);
  }
  if (listed.size() < count)
    return prim::integer(dtype, 0);
  if (dtype == string)
    return detail::strings(listed.texts, shape);
  return prim::filled(dtype, shape, [&](void *data) {
    for (int64_t i = 0; i < count; ++i)
      std::memcpy(static_cast<char *>(data) + i * width, listed.address(i), width);
  });
}

} // namespace

GraphDef decodeGraph(std::string_view bytes) {
  GraphDef graph;
  forEachField(bytes, [&](const Field &field) {
    if (field.number() == 1)
      graph.nodes.push_back(decodeNode(field.bytes()));
    if (field.number() == 2)
      forEachField(field.bytes(), [&](const Field &entry) {
        if (entry.number() == 1)
          graph.functions.insert(decodeFunction(entry.bytes()));
      });
  });
  return graph;
}

PartialShape decodeShape(std::string_view bytes) {
  Ints sizes;
  bool hasRank = true;
  forEachField(bytes, [&](const Field &field) {
    if (field.number() == 3)
      hasRank = field.integer() == 0;
    if (field.number() != 2)
      return;
    sizes.push_back(0);
    forEachField(field.bytes(), [&](const Field &part) {
      if (part.number() == 1)
        sizes.back() = std::max(part.integer(), dynamic_size);
    });
  });
  return hasRank ? PartialShape(sizes) : std::nullopt;
}

Tensor decodeTensor(std::string_view bytes) {
  int64_t type = 0;
  forEachField(bytes, [&](const Field &field) {
    if (field.number() == 1)
      type = field.integer();
  });
  DType dtype = dtypeOf(type);
  PartialShape shape = decodeShape(bytesOf(bytes, 2));
  if (!shape || llvm::is_contained(*shape, dynamic_size))
    fail<ValueError>("the tensor has an unknown or negative size");
  if (std::string_view content = bytesOf(bytes, 4); !content.empty()) {
    if (dtype == string)
      fail<ValueError>("strings must be listed one by one, not packed as `tensor_content`");
    return tensorFromBytes(content, *shape, dtype, "the tensor");
  }
  Listed listed;
  forEachField(bytes, [&](const Field &field) {
    if (field.number() > 4)
      listed.add(field, dtype);
  });
  return expand(std::move(listed), *shape, dtype);
}

std::optional<int64_t> typeNumber(std::string_view name) {
  bool isReference = name.ends_with("_REF");
  name.remove_suffix(isReference ? 4 : 0);
  for (auto [number, type] : llvm::enumerate(kTypes))
    if (type.name == name)
      return static_cast<int64_t>(number) + (isReference ? kReference : 0);
  return std::nullopt;
}

std::string typeName(int64_t type) {
  const TypeInfo *info = findType(type);
  return info ? std::string(info->name) : "the type " + std::to_string(type);
}

std::optional<DType> findDType(int64_t type) {
  const TypeInfo *info = findType(type);
  return info ? info->dtype : std::nullopt;
}

DType dtypeOf(int64_t type) {
  if (std::optional<DType> dtype = findDType(type))
    return *dtype;
  fail<TypeError>("tensors of ", typeName(type), " are not supported");
}

bool isSupportedType(int64_t type) {
  return findDType(type) || typeName(type) == "DT_RESOURCE" || typeName(type) == "DT_VARIANT";
}

} // namespace graphjit::importing::tensorflow
