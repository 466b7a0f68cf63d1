#include "compiler/driver/Source.h"

#include "compiler/driver/Diagnostics.h"
#include "runtime/Limits.h"

#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/Parser/Parser.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/MemoryBuffer.h"

namespace mlir::graph {
namespace {

bool isInName(char c) { return llvm::isAlnum(c) || StringRef("_$.-").contains(c); }

/// How deep each alias of an attribute or a type nests, with those that it uses.
class Aliases {
public:
  /// The depth that the token at the start of `rest` reaches from within `open` brackets.
  size_t depthAt(StringRef rest, size_t open) {
    if (rest.starts_with('#') || rest.starts_with('!')) {
      StringRef name = rest.take_front(rest.drop_front().take_while(isInName).size() + 1);
      if (open == 0 && rest.drop_front(name.size()).ltrim().starts_with('='))
        defining = name;
      else if (name == defining)
        defining = {}; // Its definition is over at the latest when it is used.
      open += depths.lookup(name);
    }
    if (!defining.empty())
      depths[defining] = std::max(depths[defining], open);
    return open;
  }

private:
  DenseMap<StringRef, size_t> depths;
  StringRef defining;
};

/// Drops the comment, string, value name or single character that `rest` starts with.
StringRef dropToken(StringRef rest) {
  if (rest.starts_with("//"))
    return rest.drop_until([](char c) { return c == '\n' || c == '\r'; });
  if (rest.consume_front("\"")) {
    while (!rest.empty() && rest.front() != '"' && rest.front() != '\n')
      rest = rest.substr(rest.front() == '\\' ? 2 : 1);
  } else if (rest.consume_front("%")) {
    // The `<` of `scan %i < 8` is no bracket.
    rest = rest.drop_while(isInName).ltrim();
    rest.consume_front("<");
    return rest;
  } else if (rest.consume_front("->")) {
    return rest;
  }
  return rest.substr(1);
}

} // namespace

absl::Status checkBrackets(llvm::MemoryBufferRef source) {
  if (isBytecode(source))
    return absl::OkStatus();
  constexpr StringLiteral opening = "([{<";
  constexpr StringLiteral closing = ")]}>";
  StringRef text = source.getBuffer();
  std::string awaited;
  Aliases aliases;
  for (StringRef rest = text; !rest.empty(); rest = dropToken(rest)) {
    if (size_t kind = opening.find(rest.front()); kind != StringRef::npos)
      awaited.push_back(closing[kind]);
    else if (awaited.ends_with(rest.front()))
      awaited.pop_back();
    if (!graphjit::limits::brackets.admits(aliases.depthAt(rest, awaited.size())))
      return absl::InvalidArgumentError(llvm::formatv("{0}:{1}: error: {2}",
                                                      source.getBufferIdentifier(),
                                                      text.drop_back(rest.size()).count('\n') + 1,
                                                      graphjit::limits::brackets.refusal())
                                            .str());
  }
  return absl::OkStatus();
}

absl::StatusOr<OwningOpRef<ModuleOp>> parseModule(MLIRContext &context, StringRef text,
                                                  StringRef name) {
  // The parser reads the null that ends a copy.
  std::unique_ptr<llvm::MemoryBuffer> source = llvm::MemoryBuffer::getMemBufferCopy(text, name);
  if (absl::Status status = checkBrackets(*source); !status.ok())
    return status;
  Diagnostics diagnostics(&context);
  OwningOpRef<ModuleOp> module = parseSourceString<ModuleOp>(source->getBuffer(), &context, name);
  if (!module)
    return absl::InvalidArgumentError(diagnostics.errors());
  return module;
}

} // namespace mlir::graph
