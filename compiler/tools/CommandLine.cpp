#include "compiler/tools/CommandLine.h"

#include "compiler/aot/Names.h"
#include "runtime/abi.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/Support/FormatVariadic.h"

#include <csignal>
#include <getopt.h>

namespace graphjit::tools {
namespace {

using llvm::formatv;
using llvm::StringRef;

/// What `getopt_long` returns for the first option. No letter is as large.
constexpr int kFirstCode = 256;

bool isOptional(const Option &option) { return StringRef(option.value).starts_with("[="); }

void printHelp(const Tool &tool) {
  std::string text = formatv("{0}\n\nOptions:\n", tool.summary);
  for (const Option &option : tool.options) {
    std::string usage = option.letter ? formatv("-{0}, --", option.letter).str() : "    --";
    usage += formatv("{0}{1}{2}", option.name, !option.value || isOptional(option) ? "" : " ",
                     StringRef(option.value));
    for (StringRef line : llvm::split(option.help, '\n'))
      text += formatv("  {0,-27} {1}\n", std::exchange(usage, ""), line);
  }
  text += formatv("\nExamples:\n{0}\nExit codes:\n", tool.examples);
  text += "  0  success\n"
          "  1  the model could not be compiled, or raised an error as it ran\n"
          "  2  the command line is wrong\n"
          "  3  a file is missing or damaged, does not suit the model, or cannot be written\n";
  std::fputs(text.c_str(), stdout);
}

std::pair<std::string, int64_t> parseSize(StringRef text) {
  auto [name, digits] = text.rsplit('=');
  int64_t size = 0;
  if (digits.getAsInteger(10, size) || size < 0)
    throw Stop{kUsage, "--size takes NAME=N, as in batch=1, not " + text.str()};
  return {name.str(), size};
}

/// Gives each option its values, and returns the other arguments.
std::vector<std::string> parse(const std::vector<Option> &options, int argc, char **argv) {
  std::vector<option> table;
  std::string letters = ":";
  for (auto [i, known] : llvm::enumerate(options)) {
    int argument = !known.value        ? no_argument
                   : isOptional(known) ? optional_argument
                                       : required_argument;
    table.push_back({known.name, argument, nullptr, kFirstCode + static_cast<int>(i)});
    if (known.letter)
      letters += known.letter + std::string(known.value ? ":" : "");
  }
  table.push_back({});
  for (int code = 0;
       (code = getopt_long(argc, argv, letters.c_str(), table.data(), nullptr)) != -1;) {
    if (code == ':' || code == '?') {
      bool isLetter = optopt > 0 && optopt < kFirstCode;
      std::string given = isLetter ? std::string{'-', static_cast<char>(optopt)} : argv[optind - 1];
      throw Stop{kUsage, code == ':' ? given + " needs a value" : "there is no option " + given};
    }
    const Option &found = code >= kFirstCode ? options[code - kFirstCode]
                                             : *std::ranges::find(options, code, &Option::letter);
    found.take(optarg ? optarg : "");
  }
  return {argv + optind, argv + argc};
}

} // namespace

void attempt(Exit code, llvm::function_ref<void()> step) try {
  step();
} catch (const Error &error) {
  throw Stop{code, error.what()};
}

int Tool::main(int argc, char **argv,
               llvm::function_ref<void(const std::string &, const ModelOptions &)> work) try {
  // A file that passes a limit on its size is then an error like a full disk.
  std::signal(SIGXFSZ, SIG_IGN);
  ModelOptions model;
  bool wantsHelp = false;
  bool wantsVersion = false;
  options.insert(options.end(),
                 {{"feed", "NAME", "make a named value an input; may be repeated",
                   [&](auto &label) { model.feeds.push_back(label); }},
                  {"fetch", "NAME", "make a named value a result; may be repeated",
                   [&](auto &label) { model.fetches.push_back(label); }},
                  {"size", "NAME=N", "fix a named size of an ONNX model, for faster code",
                   [&](auto &text) { model.sizes.insert(parseSize(text)); }},
                  {"help", nullptr, "show this text", [&](auto &) { wantsHelp = true; }, 'h'},
                  {"version", nullptr, "show the version", [&](auto &) { wantsVersion = true; }}});
  std::vector<std::string> models = parse(options, argc, argv);
  if (wantsHelp)
    printHelp(*this);
  else if (wantsVersion)
    std::printf("%s " GRAPHJIT_VERSION " (ABI %d, LLVM " LLVM_VERSION_STRING ")\n", name,
                GJ_ABI_VERSION);
  else if (models.size() != 1)
    throw Stop{kUsage, models.empty() ? "give a model" : "give one model, not also " + models[1]};
  else
    attempt(kFailure, [&] { work(models.front(), model); });
  if (std::fflush(stdout) != 0 || std::ferror(stdout))
    throw Stop{kBadFile, "cannot write to standard output"};
  return kSuccess;
} catch (const Stop &failure) {
  std::fflush(stdout);
  std::fprintf(stderr, "%s: %s\n", name, failure.message.c_str());
  if (failure.code == kUsage)
    std::fprintf(stderr, "See %s --help.\n", name);
  return failure.code;
} catch (const std::bad_alloc &) {
  std::fprintf(stderr, "%s: out of memory\n", name);
  return kFailure;
}

void checkEntry(const std::string &name, const std::vector<std::string> &entries) {
  if (!llvm::is_contained(entries, name))
    throw Stop{kUsage,
               formatv("there is no entry {0}; give --entry with one of {1}", aot::quote(name),
                       llvm::join(llvm::map_to_vector(entries, aot::quote), ", "))};
}

} // namespace graphjit::tools
