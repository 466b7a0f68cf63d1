// The C header of a library: Header.h.in, with its blanks filled.

#include "compiler/aot/Description.h"
#include "compiler/aot/Kit.h"
#include "compiler/aot/Names.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/TargetParser/Triple.h"

namespace graphjit::aot {
namespace {

using llvm::formatv;
using llvm::StringRef;

/// `items` with commas between, in lines that fit. `start` is on the first, and `indent` on others.
std::string wrap(std::string start, llvm::ArrayRef<std::string> items, StringRef indent) {
  constexpr size_t kColumns = 96;
  size_t lineStart = 0;
  for (auto [i, item] : llvm::enumerate(items)) {
    start += i ? "," : "";
    if (i && start.size() - lineStart + item.size() >= kColumns) {
      lineStart = start.size() + 1;
      start += "\n" + indent.str();
    } else if (i) {
      start += " ";
    }
    start += item;
  }
  return start;
}

/// Ends so that a `*` or a name can follow.
std::string elementType(DType dtype) {
  if (detail::is_handle(dtype))
    return "const gj_handle *";
  if (is_floating(dtype))
    return dtype == float32 ? "float " : dtype == float64 ? "double " : "uint16_t ";
  return to_string(dtype) + (dtype == bool_ ? " " : "_t ");
}

std::string typeOf(const Datum &value, llvm::ArrayRef<std::string> sizes = {}) {
  auto show = [&](int64_t size) {
    return size >= 0             ? std::to_string(size)
           : size == GJ_ANY_SIZE ? "?"
                                 : sizes[GJ_NAMED_SIZE(size)];
  };
  return formatv("{0}[{1}]", to_string(value.dtype),
                 llvm::join(llvm::map_to_vector(value.shape, show), ", "));
}

/// The names of the state at `places` that has `role`.
std::vector<std::string> namesAt(const Description &library, llvm::ArrayRef<int32_t> places,
                                 gj_role role) {
  std::vector<std::string> names;
  for (int32_t place : places)
    if (std::string name = quote(library.state[place].name);
        library.state[place].role == role && !llvm::is_contained(names, name))
      names.push_back(name);
  return names;
}

std::string declareEntry(const Description &library, const Function &function) {
  NameSet names;
  std::vector<std::string> parameters{"gj_instance *" + names.claim("instance")};
  std::vector<std::string> sizes;
  for (const std::string &size : function.sizes)
    parameters.push_back("int64_t " + sizes.emplace_back(names.claim(parameterName(size))));

  std::string comment = "\n/* " + quote(function.name) + "\n";
  auto add = [&](const Datum &value, StringRef direction, const std::string &type, StringRef note) {
    std::string name = names.claim(parameterName(value.name));
    parameters.push_back(type + name);
    comment += formatv(" *   {0,-3} {1}: {2}{3}{4}\n", direction, name, typeOf(value, sizes),
                       name == value.name ? "" : ", called " + quote(value.name), note);
    return name;
  };
  for (const Datum &input : function.inputs) {
    std::string element = elementType(input.dtype);
    add(input, "in",
        input.shape.empty()              ? element
        : detail::is_handle(input.dtype) ? element + "const *"
                                         : "const " + element + "*",
        "");
  }
  for (const Datum &result : function.results) {
    std::string note = detail::is_handle(result.dtype) ? "; gj_release each element" : "";
    note += result.isDynamic() ? "; pass it to " + library.name + "_free" : "";
    std::string name =
        add(result, "out", elementType(result.dtype) + (result.isDynamic() ? "**" : "*"), note);
    if (result.isDynamic())
      parameters.push_back(
          formatv("int64_t {0}[{1}]", names.claim(wordsOf(name) + "_shape"), result.shape.size()));
  }
  if (auto assigned = namesAt(library, function.assigned, GJ_VARIABLE); !assigned.empty())
    comment += wrap(" * Assigns ", assigned, " *   ") + ".\n";
  if (auto slots = namesAt(library, function.captures, GJ_SLOT); !slots.empty())
    comment += wrap(" * First bind ", slots, " *   ") + ".\n";
  return comment + " */\n" + wrap("gj_status " + function.symbol + "(", parameters, "    ") +
         ");\n";
}

std::string listState(const Description &library, gj_role role) {
  std::string lines;
  for (const Datum &value : library.state)
    if (value.role == role)
      lines += formatv(" *   {0}: {1}\n", quote(value.name),
                       role == GJ_SLOT ? value.binding : typeOf(value));
  return lines.empty() ? " *   none\n" : lines;
}

std::string describeMachine(const Description &library) {
  std::string machine =
      formatv("Linux for {0}, and was compiled for the processor {1}",
              llvm::Triple(library.target.triple).getArchName(), library.target.cpu);
  if (library.features.empty())
    return machine;
  std::vector<std::string> features;
  llvm::append_range(features, llvm::map_range(llvm::split(library.features, ','),
                                               [](StringRef name) { return name.str(); }));
  return machine + ":\n" + wrap(" *   ", features, " *   ");
}

} // namespace

std::string writeHeader(const Description &library) {
  std::string entries;
  for (const Function &function : library.functions)
    entries += declareEntry(library, function);
  const llvm::StringMap<std::string> blanks{
      {"NAME", library.name},
      {"FILE", quote(library.fileName)},
      {"RELEASE", release().str()},
      {"HOST", library.needs.empty() ? "NULL" : "gj_runtime_library()"},
      {"FIRST", library.functions.front().symbol},
      {"MACHINE", describeMachine(library)},
      {"NEEDS", library.needs.empty()
                    ? "It needs nothing but the C library."
                    : "It uses " + library.needs +
                          ",\n * so include <graphjit/runtime.h> and link -lgraphjit-runtime too."},
      {"TYPES", kitFile("abi_types.h").str()},
      {"ENTRIES", entries},
      {"VARIABLES", listState(library, GJ_VARIABLE)},
      {"SLOTS", listState(library, GJ_SLOT)},
  };
  std::string header;
  bool isBlank = false;
  for (StringRef part : llvm::split(kitFile("Header.h.in"), '@'))
    header += std::exchange(isBlank, !isBlank) ? StringRef(blanks.at(part)) : part;
  return header;
}

} // namespace graphjit::aot
