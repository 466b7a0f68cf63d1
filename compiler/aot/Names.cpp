#include "compiler/aot/Names.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

namespace graphjit::aot {

using llvm::StringRef;

std::string NameSet::claim(StringRef wanted, const llvm::Twine &fallback) {
  // Names end up as C strings.
  wanted = wanted.split('\0').first;
  std::string base = wanted.empty() ? fallback.str() : wanted.str();
  std::string name = base;
  for (int number = 1; !taken.insert(name).second; ++number)
    name = base + (base.ends_with('_') ? "" : "_") + std::to_string(number);
  return name;
}

std::vector<std::string> nameTensors(llvm::ArrayRef<std::string> names, size_t count,
                                     StringRef stem) {
  NameSet set;
  std::vector<std::string> distinct(count);
  for (auto [i, name] : llvm::enumerate(distinct))
    name = set.claim(i < names.size() ? StringRef(names[i]) : "", stem + llvm::Twine(i));
  return distinct;
}

std::string wordsOf(StringRef text) {
  std::string words;
  while (!(text = text.drop_until(llvm::isAlnum)).empty()) {
    StringRef word = text.take_while(llvm::isAlnum);
    words += (words.empty() ? "" : "_") + word.str();
    text = text.drop_front(word.size());
  }
  return words;
}

std::string parameterName(StringRef text) {
  constexpr StringRef kReserved =
      "alignas alignof and and_eq asm auto bitand bitor bool break case catch char class co_await "
      "co_return co_yield compl complex concept const const_cast consteval constexpr constinit "
      "continue decltype default delete do double dynamic_cast else enum errno explicit export "
      "extern false float for friend goto if imaginary inline int linux long major minor mutable "
      "namespace new noexcept noreturn not not_eq nullptr operator or or_eq private protected "
      "public register reinterpret_cast requires restrict return short signed sizeof static "
      "static_assert static_cast stderr stdin stdout struct switch template this thread_local "
      "throw true try typedef typeid typename typeof typeof_unqual union unix unsigned using "
      "virtual void volatile while xor xor_eq";
  std::string name = wordsOf(text);
  if (name.empty() || llvm::isDigit(name.front()))
    return "x" + name;
  bool isLikeMacro = llvm::isUpper(name.front());
  bool isLikeType = name.ends_with("_t") || name.starts_with("gj_");
  return isLikeMacro || isLikeType || llvm::is_contained(llvm::split(kReserved, ' '), name)
             ? name + "_"
             : name;
}

std::string quote(StringRef text) {
  std::string literal = "\"";
  for (unsigned char byte : text) {
    // Without `*` no comment begins or ends, and without `?` there is no trigraph.
    if (llvm::isPrint(byte) && !StringRef("\"\\*?").contains(byte))
      literal += byte;
    else
      literal += llvm::formatv("\\{0}{1}{2}", byte >> 6, byte >> 3 & 7, byte & 7);
  }
  return literal + '"';
}

} // namespace graphjit::aot
