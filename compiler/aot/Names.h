// Names from users may be any text, and need not differ.

#pragma once

#include "llvm/ADT/StringSet.h"

#include <string>

namespace graphjit::aot {

/// Gives out each name once.
class NameSet {
public:
  /// `wanted`, or `fallback` if that is empty, with a number added if need be.
  std::string claim(llvm::StringRef wanted, const llvm::Twine &fallback = "");

private:
  llvm::StringSet<> taken;
};

/// Distinct names for `count` tensors. One with none in `names` is "`stem`<position>".
std::vector<std::string> nameTensors(llvm::ArrayRef<std::string> names, size_t count,
                                     llvm::StringRef stem);

/// The ASCII letters and digits of `text`, with one `_` for all that is between. It may be empty.
std::string wordsOf(llvm::StringRef text);

/// A name for a parameter that no keyword, macro or type of C or C++ is likely to have.
std::string parameterName(llvm::StringRef text);

/// A C string literal for `text`, which is also safe in a comment.
std::string quote(llvm::StringRef text);

} // namespace graphjit::aot
