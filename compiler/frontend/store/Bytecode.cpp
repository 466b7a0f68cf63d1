// See https://mlir.llvm.org/docs/BytecodeFormat, and BuiltinDialectBytecode.td for the codes.

#include "compiler/frontend/store/Bytecode.h"

#include "compiler/frontend/Program.h"
#include "dialect/Dialect.h"
#include "runtime/Limits.h"

#include "mlir/AsmParser/AsmParser.h"
#include "mlir/Bytecode/BytecodeWriter.h"
#include "mlir/Bytecode/Encoding.h"
#include "mlir/IR/Verifier.h"

namespace graphjit::detail {
namespace {

namespace Mask = mlir::bytecode::OpEncodingMask;
namespace Section = mlir::bytecode::Section;
using llvm::StringRef;
using mlir::Attribute;

/// Of regions, and of attributes and types.
constexpr unsigned kMaxDepth = limits::stored_nesting.most + 8;

// clang-format off
enum class AttributeCode : uint8_t {
  Array = 0, Dictionary = 1, String = 2, Type = 6, Unit = 7, Integer = 8, Float = 9, CallSite = 10,
  FileLineCol = 11, Fused = 12, FusedWithMetadata = 13, Name = 14, Unknown = 15, DenseArray = 17,
  DenseElements = 18
};
enum class TypeCode : uint8_t {
  Integer = 0, Function = 2, BFloat16 = 3, Float16 = 4, Float32 = 5, Float64 = 6, RankedTensor = 13
};
// clang-format on

struct Malformed {
  std::string reason;
};

void require(bool holds, const llvm::Twine &otherwise) {
  if (!holds)
    throw Malformed{otherwise.str()};
}

class Cursor {
public:
  explicit Cursor(StringRef bytes = {}) : rest(bytes) {}

  bool atEnd() const { return rest.empty(); }
  size_t left() const { return rest.size(); }
  StringRef bytes(uint64_t size) {
    require(size <= rest.size(), "a part of it ends early");
    StringRef taken = rest.take_front(size);
    rest = rest.drop_front(size);
    return taken;
  }
  uint8_t byte() { return bytes(1).front(); }
  StringRef blob() { return bytes(number()); }
  StringRef nullTerminated() {
    return bytes(std::min(rest.find('\0'), rest.size()) + 1).drop_back();
  }

  /// The trailing zeros of the first byte count the bytes that follow.
  uint64_t number() {
    uint8_t first = byte();
    unsigned more = llvm::countr_zero(first);
    uint64_t value = 0;
    std::memcpy(&value, bytes(more).data(), more);
    return more == 8 ? value : (value << 8 | first) >> (more + 1);
  }
  int64_t signedNumber() {
    uint64_t zigzag = number();
    return static_cast<int64_t>(zigzag >> 1 ^ -(zigzag & 1));
  }
  std::pair<uint64_t, bool> flaggedNumber() {
    uint64_t both = number();
    return {both >> 1, both & 1};
  }
  /// Of things that take a byte or more each.
  uint64_t count() {
    uint64_t value = number();
    require(value <= rest.size(), "a count is too large");
    return value;
  }
  template <typename Read>
  auto list(Read read) {
    SmallVector<decltype(read())> items;
    for (uint64_t left = count(); left > 0; --left)
      items.push_back(read());
    return items;
  }

private:
  StringRef rest;
};

template <typename T>
T &at(std::vector<T> &table, uint64_t index) {
  require(index < table.size(), "an index is out of range");
  return table[index];
}

template <typename T>
T as(auto value) {
  auto cast = llvm::dyn_cast_if_present<T>(value);
  require(static_cast<bool>(cast), "an attribute or a type is of the wrong kind");
  return cast;
}

class Reader {
public:
  explicit Reader(mlir::MLIRContext &context) : context(&context), builder(&context) {}

  mlir::OwningOpRef<mlir::ModuleOp> read(Cursor file) {
    require(file.bytes(4) == "ML\xefR" && file.number() == kBytecodeVersion,
            "it is not version 4 of MLIR's bytecode");
    file.nullTerminated();
    std::vector<Cursor> sections(Section::kNumSections);
    while (!file.atEnd()) {
      Cursor &section = at(sections, file.byte());
      section = Cursor(file.blob());
    }
    readStrings(sections[Section::kString]);
    readOpNames(sections[Section::kDialect]);
    findEntries(sections[Section::kAttrTypeOffset], sections[Section::kAttrType]);

    mlir::Block top;
    Scope scope;
    readBlock(sections[Section::kIR], top, scope, 0, 0);
    require(llvm::hasSingleElement(top) && llvm::isa<mlir::ModuleOp>(top.front()),
            "it is no module");
    auto module = llvm::cast<mlir::ModuleOp>(top.front());
    module->remove();
    return module;
  }

private:
  /// An attribute or a type, which is decoded when it is first asked for.
  template <typename T>
  struct Entry {
    StringRef bytes;
    bool isText;
    T value{};
    /// The longest chain of entries that it refers to.
    unsigned height = 0;
  };
  /// The values of the open regions, by number.
  using Scope = std::vector<mlir::Value>;

  void readStrings(Cursor in) {
    SmallVector<uint64_t> sizes = in.list([&] { return in.number(); });
    for (uint64_t size : llvm::reverse(sizes)) {
      require(size > 0, "a string has no end");
      strings.push_back(in.bytes(size).drop_back());
    }
  }

  void readOpNames(Cursor in) {
    std::vector<StringRef> dialects;
    for (uint64_t left = in.count(); left > 0; --left) {
      auto [name, hasVersion] = in.flaggedNumber();
      require(!hasVersion, "a dialect has a version");
      dialects.push_back(at(strings, name));
    }
    in.number(); // How many there are in all.
    while (!in.atEnd()) {
      StringRef dialect = at(dialects, in.number());
      for (uint64_t left = in.count(); left > 0; --left) {
        std::string name = (dialect + "." + at(strings, in.number())).str();
        auto known = mlir::RegisteredOperationName::lookup(name, context);
        require(known && (dialect == "graph" || dialect == "func" || name == "builtin.module"),
                "it has the unknown op " + name +
                    "; a later release of graphjit may have written it");
        opNames.push_back(*known);
      }
    }
  }

  void findEntries(Cursor sizes, Cursor data) {
    uint64_t attributeCount = sizes.number();
    sizes.number(); // All the others are types.
    while (!sizes.atEnd()) {
      sizes.number(); // The dialect. Only the builtin one has codes; the others are text.
      for (uint64_t left = sizes.count(); left > 0; --left) {
        auto [size, hasCode] = sizes.flaggedNumber();
        if (attributes.size() < attributeCount)
          attributes.push_back({data.bytes(size), !hasCode});
        else
          types.push_back({data.bytes(size), !hasCode});
      }
    }
  }

  template <typename T>
  T resolve(Entry<T> &entry) {
    if (!entry.value) {
      require(++depth <= kMaxDepth, "attributes or types nest too deeply");
      unsigned outer = std::exchange(height, 0);
      Cursor in(entry.bytes);
      entry.value = decode(in, entry);
      entry.height = std::exchange(height, outer) + 1;
      require(entry.height <= kMaxDepth, "attributes or types nest too deeply");
      --depth;
    }
    height = std::max(height, entry.height);
    return entry.value;
  }
  Attribute attribute(Cursor &in) { return resolve(at(attributes, in.number())); }
  mlir::Type type(Cursor &in) { return resolve(at(types, in.number())); }
  mlir::StringAttr text(Cursor &in) { return as<mlir::StringAttr>(attribute(in)); }
  mlir::Location location(Cursor &in) { return as<mlir::LocationAttr>(attribute(in)); }

  mlir::Type elementType(Cursor &in) {
    mlir::Type element = type(in);
    require(mlir::graph::isElementType(element), "a type is no dtype");
    return element;
  }

  mlir::Type decode(Cursor &in, const Entry<mlir::Type> &entry) {
    if (entry.isText) {
      // The parser recurses.
      StringRef spelling = in.nullTerminated();
      mlir::Type parsed;
      if (spelling.starts_with("!graph.") && spelling.size() < 1024)
        failureOf(context,
                  [&] { return mlir::success(!!(parsed = parseType(spelling, context))); });
      require(!!parsed, "it has the unknown type " + spelling.take_front(80));
      return parsed;
    }
    switch (uint64_t code = in.number(); static_cast<TypeCode>(std::min<uint64_t>(code, 255))) {
    case TypeCode::Integer: {
      uint64_t bits = in.number();
      require(bits >> 2 >= 1 && bits >> 2 <= 64 && (bits & 3) != 3, "an integer type is invalid");
      return mlir::IntegerType::get(context, bits >> 2,
                                    static_cast<mlir::IntegerType::SignednessSemantics>(bits & 3));
    }
    case TypeCode::Function: {
      auto inputs = in.list([&] { return type(in); });
      return builder.getFunctionType(inputs, in.list([&] { return type(in); }));
    }
    case TypeCode::BFloat16:
      return builder.getBF16Type();
    case TypeCode::Float16:
      return builder.getF16Type();
    case TypeCode::Float32:
      return builder.getF32Type();
    case TypeCode::Float64:
      return builder.getF64Type();
    case TypeCode::RankedTensor: {
      auto shape = in.list([&] { return in.signedNumber(); });
      int64_t bits = 64;
      for (int64_t size : shape)
        require(size == mlir::ShapedType::kDynamic ||
                    (size >= 0 && !llvm::MulOverflow(bits, std::max<int64_t>(size, 1), bits)),
                "a size is out of range");
      return mlir::RankedTensorType::get(shape, elementType(in));
    }
    default:
      throw Malformed{formatv("it has a type with the unknown code {0}", code)};
    }
  }

  static llvm::APInt bitsOf(Cursor &in, mlir::Type type) {
    unsigned width = type.getIntOrFloatBitWidth();
    return llvm::APInt(64, width <= 8 ? in.byte() : in.signedNumber()).zextOrTrunc(width);
  }

  Attribute decode(Cursor &in, const Entry<Attribute> &entry) {
    if (entry.isText)
      throw Malformed{"it has the unknown attribute " + in.nullTerminated().take_front(80).str()};
    uint64_t code = in.number();
    switch (auto known = static_cast<AttributeCode>(std::min<uint64_t>(code, 255))) {
    case AttributeCode::Array:
      return builder.getArrayAttr(in.list([&] { return attribute(in); }));
    case AttributeCode::Dictionary: {
      auto named = in.list([&] {
        mlir::StringAttr name = text(in);
        require(!name.empty(), "an attribute has no name");
        return mlir::NamedAttribute(name, attribute(in));
      });
      require(!mlir::DictionaryAttr::findDuplicate(named, false), "two attributes have one name");
      return builder.getDictionaryAttr(named);
    }
    case AttributeCode::String:
      return builder.getStringAttr(at(strings, in.number()));
    case AttributeCode::Type:
      return mlir::TypeAttr::get(type(in));
    case AttributeCode::Unit:
      return builder.getUnitAttr();
    case AttributeCode::Integer: {
      auto integer = as<mlir::IntegerType>(type(in));
      return builder.getIntegerAttr(integer, bitsOf(in, integer));
    }
    case AttributeCode::Float: {
      auto real = as<mlir::FloatType>(type(in));
      return builder.getFloatAttr(real, llvm::APFloat(real.getFloatSemantics(), bitsOf(in, real)));
    }
    case AttributeCode::CallSite: {
      mlir::Location callee = location(in);
      return mlir::CallSiteLoc::get(callee, location(in));
    }
    case AttributeCode::FileLineCol: {
      mlir::StringAttr file = text(in);
      uint64_t line = in.number();
      return mlir::FileLineColLoc::get(file, line, in.number());
    }
    case AttributeCode::Fused:
    case AttributeCode::FusedWithMetadata: {
      auto parts = in.list([&] { return location(in); });
      return mlir::FusedLoc::get(context, parts,
                                 known == AttributeCode::Fused ? nullptr : attribute(in));
    }
    case AttributeCode::Name: {
      mlir::StringAttr name = text(in);
      return mlir::NameLoc::get(name, location(in));
    }
    case AttributeCode::Unknown:
      return mlir::UnknownLoc::get(context);
    case AttributeCode::DenseArray: {
      mlir::Type element = elementType(in);
      uint64_t size = in.count();
      StringRef raw = in.blob();
      require(element.isIntOrFloat() && raw.size() == size * mlir::graph::byteWidth(element),
              "an array has the wrong size");
      return mlir::DenseArrayAttr::get(element, size, {raw.data(), raw.size()});
    }
    case AttributeCode::DenseElements: {
      auto tensor = as<mlir::RankedTensorType>(type(in));
      StringRef blob = in.blob();
      ArrayRef raw(blob.data(), blob.size());
      bool isSplat = false;
      require(tensor.hasStaticShape() && tensor.getElementType().isIntOrFloat() &&
                  mlir::DenseElementsAttr::isValidRawBuffer(tensor, raw, isSplat),
              "a constant has the wrong size");
      return mlir::DenseElementsAttr::getFromRawBuffer(tensor, raw);
    }
    default:
      throw Malformed{formatv("it has an attribute with the unknown code {0}", code)};
    }
  }

  /// The order of the uses of a value means nothing to a program.
  static void skipUseOrders(Cursor &in, size_t values) {
    for (uint64_t left = values > 1 ? in.count() : 1; left > 0; --left) {
      if (values > 1)
        in.number();
      for (uint64_t size = in.flaggedNumber().first; size > 0; --size)
        in.number();
    }
  }

  /// The values of `block` are numbered from `next`.
  void readBlock(Cursor &in, mlir::Block &block, Scope &scope, size_t next, unsigned nesting) {
    auto [opCount, hasArguments] = in.flaggedNumber();
    if (hasArguments) {
      for (uint64_t left = in.count(); left > 0; --left) {
        auto [index, hasLocation] = in.flaggedNumber();
        mlir::Type argument = resolve(at(types, index));
        at(scope, next++) =
            block.addArgument(argument, hasLocation ? location(in) : builder.getUnknownLoc());
      }
      if (in.byte() != 0)
        skipUseOrders(in, block.getNumArguments());
    }
    for (; opCount > 0; --opCount)
      readOp(in, block, scope, next, nesting);
  }

  void readOp(Cursor &in, mlir::Block &block, Scope &scope, size_t &next, unsigned nesting) {
    mlir::OperationName name = at(opNames, in.number());
    uint8_t mask = in.byte();
    require(!(mask & (Mask::kHasSuccessors | Mask::kHasProperties)), "an op is not of a program");
    mlir::OperationState state(location(in), name);
    if (mask & Mask::kHasAttrs)
      state.attributes = as<mlir::DictionaryAttr>(attribute(in));
    if (mask & Mask::kHasResults)
      state.addTypes(in.list([&] { return type(in); }));
    if (mask & Mask::kHasOperands)
      state.addOperands(in.list([&] { return at(scope, in.number()); }));
    require(!llvm::is_contained(state.operands, nullptr), "a value is used before it is defined");
    if (mask & Mask::kHasUseListOrders)
      skipUseOrders(in, state.types.size());
    auto [regionCount, isIsolated] =
        mask & Mask::kHasInlineRegions ? in.flaggedNumber() : std::pair<uint64_t, bool>();
    Cursor own;
    if (isIsolated) {
      require(in.byte() == Section::kIR, "a region is out of place");
      own = Cursor(in.blob());
    }
    Cursor &regions = isIsolated ? own : in;
    require(regionCount <= regions.left(), "a count is too large");
    for (; regionCount > 0; --regionCount)
      state.addRegion();

    // An op would silently drop an attribute of the wrong kind.
    auto failure = failureOf(context, [&] {
      return name.verifyInherentAttrs(state.attributes, [&] { return emitError(state.location); });
    });
    require(!failure, failure ? failure->message : "");
    mlir::Operation *op = mlir::Operation::create(state);
    block.push_back(op);
    for (mlir::Value result : op->getResults())
      at(scope, next++) = result;
    Scope isolated;
    for (mlir::Region &region : op->getRegions())
      readRegion(regions, region, isIsolated ? isolated : scope, nesting + 1);
  }

  void readRegion(Cursor &in, mlir::Region &region, Scope &scope, unsigned nesting) {
    require(nesting <= kMaxDepth, "regions nest too deeply");
    require(in.number() == 1, "a region is not one block");
    size_t first = scope.size();
    scope.resize(first + in.count());
    readBlock(in, region.emplaceBlock(), scope, first, nesting);
    scope.resize(first);
  }

  mlir::MLIRContext *context;
  mlir::Builder builder;
  std::vector<StringRef> strings;
  std::vector<mlir::OperationName> opNames;
  std::vector<Entry<Attribute>> attributes;
  std::vector<Entry<mlir::Type>> types;
  unsigned depth = 0;
  /// The greatest among the entries that the one being decoded refers to.
  unsigned height = 0;
};

} // namespace

std::string writeBytecode(mlir::ModuleOp module) {
  std::string bytes;
  llvm::raw_string_ostream out(bytes);
  mlir::BytecodeWriterConfig config("graphjit");
  config.setDesiredBytecodeVersion(kBytecodeVersion);
  throwOnFailure(module.getContext(),
                 [&] { return mlir::writeBytecodeToFile(module, out, config); });
  readBytecode(*module.getContext(), bytes, "the program cannot be stored");
  return bytes;
}

mlir::OwningOpRef<mlir::ModuleOp> readBytecode(mlir::MLIRContext &context, StringRef bytes,
                                               const std::string &place) {
  try {
    mlir::OwningOpRef<mlir::ModuleOp> module = Reader(context).read(Cursor(bytes));
    if (auto failure = failureOf(&context, [&] { return mlir::verify(*module); }))
      throw Malformed{failure->message};
    return module;
  } catch (const Malformed &malformed) {
    throw ValueError(place + ": " + malformed.reason);
  }
}

} // namespace graphjit::detail
