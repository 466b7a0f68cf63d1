#include "compiler/import/tensorflow/TextFormat.h"

#include "compiler/frontend/ops/Fail.h"
#include "compiler/import/tensorflow/GraphDef.h"
#include "runtime/Limits.h"
#include "llvm/ADT/StringExtras.h"

#include <charconv>
#include <protozero/pbf_writer.hpp>

namespace graphjit::importing::tensorflow {
namespace {

using llvm::StringRef;

/// What a field holds. From `Graph` on, these are messages.
// clang-format off
enum class Holds : uint8_t {
  Text, Integer, Float, Double, Type,
  Graph, Node, AttributeEntry, Attribute, List, Call, Shape, Dim, Tensor, Library, Function,
  Signature, Argument, NameEntry,
  /// Anything: a field that no import reads.
  Skipped
};
// clang-format on
using enum Holds;

struct FieldInfo {
  Holds message;
  StringRef name;
  uint32_t number = 0;
  Holds holds = Skipped;
};

/// An entry with no name stands for all other fields of its message.
// clang-format off
constexpr FieldInfo kSchema[] = {
    {Graph, "node", 1, Node}, {Graph, "library", 2, Library}, {Graph, "version"},
    {Graph, "versions"}, {Graph, "debug_info"},
    {Node, "name", 1, Text}, {Node, "op", 2, Text}, {Node, "input", 3, Text},
    {Node, "attr", 5, AttributeEntry}, {Node, "device"}, {Node, "experimental_debug_info"},
    {Node, "experimental_type"},
    {AttributeEntry, "key", 1, Text}, {AttributeEntry, "value", 2, Attribute},
    {Attribute, "list", 1, List}, {Attribute, "s", 2, Text}, {Attribute, "i", 3, Integer},
    {Attribute, "f", 4, Float}, {Attribute, "b", 5, Integer}, {Attribute, "type", 6, Type},
    {Attribute, "shape", 7, Shape}, {Attribute, "tensor", 8, Tensor},
    {Attribute, "placeholder", 9, Text}, {Attribute, "func", 10, Call},
    {List, "s", 2, Text}, {List, "i", 3, Integer}, {List, "f", 4, Float}, {List, "b", 5, Integer},
    {List, "type", 6, Type}, {List, "shape", 7, Shape}, {List, "tensor", 8, Tensor},
    {List, "func", 9, Call},
    {Call, "name", 1, Text}, {Call, "attr"},
    {Shape, "dim", 2, Dim}, {Shape, "unknown_rank", 3, Integer},
    {Dim, "size", 1, Integer}, {Dim, "name"},
    {Tensor, "dtype", 1, Type}, {Tensor, "tensor_shape", 2, Shape},
    {Tensor, "tensor_content", 4, Text}, {Tensor, "float_val", 5, Float},
    {Tensor, "double_val", 6, Double}, {Tensor, "int_val", 7, Integer},
    {Tensor, "string_val", 8, Text}, {Tensor, "int64_val", 10, Integer},
    {Tensor, "bool_val", 11, Integer}, {Tensor, "half_val", 13, Integer},
    {Tensor, "uint32_val", 16, Integer}, {Tensor, "uint64_val", 17, Integer},
    {Tensor, "version_number"}, {Tensor, "scomplex_val"}, {Tensor, "dcomplex_val"},
    {Tensor, "resource_handle_val"}, {Tensor, "variant_val"}, {Tensor, "float8_val"},
    {Library, "function", 1, Function}, {Library, ""},
    {Function, "signature", 1, Signature}, {Function, "node_def", 3, Node},
    {Function, "ret", 4, NameEntry}, {Function, "control_ret", 6, NameEntry}, {Function, ""},
    {Signature, "name", 1, Text}, {Signature, "input_arg", 2, Argument},
    {Signature, "output_arg", 3, Argument}, {Signature, ""},
    {Argument, "name", 1, Text}, {Argument, ""},
    {NameEntry, "key", 1, Text}, {NameEntry, "value", 2, Text},
    {Skipped, ""}};
// clang-format on

class Encoder {
public:
  explicit Encoder(StringRef text) : whole(text), rest(text) {}

  /// The fields of a message up to `closer`, or with none up to the end of the text.
  std::string fields(Holds message, StringRef closer, int depth) {
    if (!limits::messages.admits(depth))
      refuse(limits::messages.refusal());
    std::string bytes;
    protozero::pbf_writer writer(bytes);
    while (closer.empty() ? !atEnd() : !accept(closer)) {
      StringRef name = word("the name of a field");
      const FieldInfo *field = llvm::find_if(kSchema, [&](const FieldInfo &candidate) {
        return candidate.message == message && (candidate.name == name || candidate.name.empty());
      });
      if (field == std::end(kSchema))
        refuse("a GraphDef has no field `" + name.take_front(60).str() + "` here");
      accept(":");
      if (!accept("[")) {
        value(writer, *field, depth);
      } else {
        for (; !accept("]"); accept(","))
          value(writer, *field, depth);
      }
      if (!accept(","))
        accept(";");
    }
    return bytes;
  }

private:
  [[noreturn]] void refuse(const std::string &problem) const {
    detail::fail<ValueError>("line ", whole.drop_back(rest.size()).count('\n') + 1, ": ", problem);
  }

  [[noreturn]] void expected(const char *what) const {
    refuse(rest.empty() ? "the model is cut short: it ends inside a field"
                        : std::string("expected ") + what);
  }

  bool atEnd() {
    while ((rest = rest.ltrim()).starts_with("#"))
      rest = rest.drop_until([](char c) { return c == '\n'; });
    return rest.empty();
  }

  bool accept(StringRef token) { return !atEnd() && rest.consume_front(token); }
  bool atQuote() { return !atEnd() && (rest.front() == '"' || rest.front() == '\''); }

  StringRef word(const char *what) {
    atEnd();
    StringRef taken =
        rest.take_while([](char c) { return llvm::isAlnum(c) || StringRef("_+-.").contains(c); });
    if (taken.empty())
      expected(what);
    rest = rest.drop_front(taken.size());
    return taken;
  }

  char character() {
    if (rest.empty() || rest.front() == '\n')
      expected("the end of a string");
    return *std::exchange(rest, rest.drop_front()).data();
  }

  unsigned digits(size_t most, unsigned radix) {
    StringRef taken =
        rest.take_front(most).take_while([&](char c) { return llvm::hexDigitValue(c) < radix; });
    unsigned number = 0;
    if (taken.getAsInteger(radix, number) || number > 255)
      expected("an escape such as \\n, \\012 or \\x0a");
    rest = rest.drop_front(taken.size());
    return number;
  }

  char escaped() {
    constexpr StringRef kNames = "abfnrtv?\\'\"";
    constexpr StringRef kMeanings = "\a\b\f\n\r\t\v?\\'\"";
    if (!rest.empty() && kNames.contains(rest.front()))
      return kMeanings[kNames.find(character())];
    return static_cast<char>(rest.consume_front_insensitive("x") ? digits(2, 16) : digits(3, 8));
  }

  /// Adjacent strings are joined.
  std::string quoted() {
    if (!atQuote())
      expected("a string");
    std::string text;
    while (atQuote())
      for (char quote = character(), c = character(); c != quote; c = character())
        text.push_back(c == '\\' ? escaped() : c);
    return text;
  }

  uint64_t integer(Holds holds) {
    StringRef token = word("an integer");
    if (holds == Type && token.starts_with("DT_"))
      return typeNumber(token).value_or(0);
    for (auto [i, name] : llvm::enumerate(std::array{"false", "true", "False", "True", "f", "t"}))
      if (token == name)
        return i % 2;
    bool isNegative = token.consume_front("-");
    uint64_t magnitude = 0;
    if (token.getAsInteger(0, magnitude))
      expected("an integer");
    return isNegative ? -magnitude : magnitude;
  }

  double real() {
    StringRef token = word("a number");
    double number = 0;
    auto [end, error] = std::from_chars(token.begin(), token.end(), number);
    StringRef suffix(end, token.end() - end);
    if (error != std::errc() || !(suffix.empty() || suffix.equals_insensitive("f")))
      expected("a number");
    return number;
  }

  void value(protozero::pbf_writer &writer, const FieldInfo &field, int depth) {
    if (field.holds == Text)
      return writer.add_string(field.number, quoted());
    if (field.holds == Integer || field.holds == Type)
      return writer.add_uint64(field.number, integer(field.holds));
    if (field.holds == Float)
      return writer.add_float(field.number, static_cast<float>(real()));
    if (field.holds == Double)
      return writer.add_double(field.number, real());
    if (StringRef closer = accept("{") ? "}" : accept("<") ? ">" : ""; !closer.empty()) {
      std::string bytes = fields(field.holds, closer, depth + 1);
      if (field.holds != Skipped)
        writer.add_string(field.number, bytes);
    } else if (field.holds != Skipped) {
      expected("`{`");
    } else if (atQuote()) {
      quoted();
    } else {
      word("a value");
    }
  }

  StringRef whole;
  StringRef rest;
};

} // namespace

std::string encodeText(std::string_view text) { return Encoder(text).fields(Graph, "", 0); }

} // namespace graphjit::importing::tensorflow
