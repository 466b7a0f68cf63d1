#include "compiler/import/tensorflow/Rules.h"

#include <graphjit/ops/elementwise.h>
#include <graphjit/transforms.h>

#include "compiler/frontend/ops/Fail.h"
#include "compiler/import/tensorflow/Tracer.h"
#include "runtime/Limits.h"
#include "llvm/ADT/StringExtras.h"

namespace graphjit::importing::tensorflow {

using detail::fail;
using llvm::StringRef;

namespace {

/// Attributes that only repeat the number or the types of the inputs.
constexpr StringRef kImplied =
    "N T Tidx Tindices Tshape Tperm Tpaddings Tmultiples Tdim Taxis Tparams Tlen Tlabels TI Tshift "
    "Tsegmentids Tnumsegments Tblock_shape Tcrops Tk Tin Tcond Targmax Index SrcT U Ta Tb";

llvm::SmallVector<StringRef> wordsOf(StringRef text) {
  llvm::SmallVector<StringRef> words;
  llvm::SplitString(text, words, " ");
  return words;
}

const std::map<Name, const Rule *> &allRules() {
  static const auto rules = [] {
    std::map<Name, const Rule *> byOp;
    for (Rules table : {controlRules(), listRules(), mathRules(), shapeRules(), indexingRules(),
                        networkRules(), imageRules()})
      for (const Rule &rule : table)
        for (StringRef op : wordsOf(rule.ops))
          byOp[op] = &rule;
    return byOp;
  }();
  return rules;
}

/// A function's attributes would have to be placeholders in its nodes, which are refused.
const Rule kCall{"", Rule::kAny,
                 [](const Op &op) { return op.tracer.call(op.node.op, op.inputs, op.key); }};

std::string show(const Attribute &attribute) {
  std::vector<std::string> values;
  for (int64_t number : attribute.integers)
    values.push_back(attribute.kind == Attribute::Kind::Type   ? typeName(number)
                     : attribute.kind == Attribute::Kind::Bool ? (number ? "true" : "false")
                                                               : std::to_string(number));
  if (attribute.kind == Attribute::Kind::String)
    values.assign(attribute.texts.begin(), attribute.texts.end());
  return llvm::join(values, ",");
}

bool isVariable(StringRef op) {
  return op.starts_with("Variable") || op == "VarHandleOp" || op == "ReadVariableOp";
}

template <typename T>
const T &onlyOf(const std::vector<T> &values, Name name) {
  if (values.size() != 1)
    fail<ValueError>("the attribute `", name, "` is missing, or of the wrong kind");
  return values.front();
}

} // namespace

const Attribute &Attributes::list(Name name) const {
  static const Attribute kEmpty;
  auto found = node.attributes.find(name);
  return found == node.attributes.end() ? kEmpty : found->second;
}

int64_t Attributes::integer(Name name, std::optional<int64_t> otherwise) const {
  return otherwise && !has(name) ? *otherwise : onlyOf(list(name).integers, name);
}

double Attributes::real(Name name, double otherwise) const {
  return has(name) ? onlyOf(list(name).reals, name) : otherwise;
}

std::string_view Attributes::text(Name name, std::optional<std::string_view> otherwise) const {
  return otherwise && !has(name) ? *otherwise : onlyOf(list(name).texts, name);
}

DType Attributes::dtype(Name name, std::optional<DType> otherwise) const {
  return otherwise && !has(name) ? *otherwise : dtypeOf(integer(name));
}

PartialShape Attributes::shape(Name name) const {
  return has(name) ? decodeShape(text(name)) : std::nullopt;
}

const Value &Op::value(size_t i) const {
  if (i >= inputs.size())
    fail<ValueError>("takes more than ", inputs.size(), " inputs");
  return inputs[i];
}

Tensors Op::tensors(size_t first, size_t dropped) const {
  Tensors all{(*this)[first]};
  for (size_t i = first + 1; i + dropped < inputs.size(); ++i)
    all.push_back((*this)[i]);
  return all;
}

Ints Op::constants(size_t i) const {
  if (std::optional<Ints> known = knownInts((*this)[i]))
    return *known;
  fail<ValueError>("input ", i,
                   " must be the same in every run, since it decides an axis, a rank "
                   "or a stride; make it a constant");
}

int64_t Op::constant(size_t i) const {
  Ints all = constants(i);
  if (all.size() != 1)
    fail<ValueError>("input ", i, " must be one integer, not ", prim::describe((*this)[i]));
  return all.front();
}

const Rule *findRule(const GraphDef &graph, const Node &node) {
  if (graph.functions.contains(node.op))
    return &kCall;
  auto found = allRules().find(node.op);
  return found == allRules().end() ? nullptr : found->second;
}

std::vector<std::string> obstaclesOf(const Rule *rule, const Node &node) {
  std::string op(node.op);
  if (!rule)
    return {op + (isVariable(op) ? " (the graph is not frozen: turn its variables into constants "
                                   "with convert_variables_to_constants_v2)"
                                 : "")};
  std::vector<std::string> obstacles;
  llvm::SmallVector<StringRef> allowed = wordsOf(rule->attributes);
  llvm::SplitString(kImplied, allowed);
  for (const auto &[name, attribute] : node.attributes) {
    // TensorFlow's own kernels never read an attribute that starts so.
    if (name.starts_with('_'))
      continue;
    const StringRef *entry = llvm::find_if(
        allowed, [&](StringRef it) { return it.split('=').first == StringRef(name); });
    std::string phrase = op + " with the attribute `" + std::string(name) + '`';
    if (entry == allowed.end())
      obstacles.push_back(phrase);
    else if ((entry->contains('=') &&
              !llvm::is_contained(llvm::split(entry->split('=').second, '|'), show(attribute))) ||
             (attribute.kind == Attribute::Kind::Type &&
              !llvm::all_of(attribute.integers, isSupportedType)))
      obstacles.push_back(phrase + " = " + show(attribute));
  }
  return obstacles;
}

std::vector<std::string> supportedOps() {
  auto ops = llvm::make_first_range(allRules());
  return {ops.begin(), ops.end()};
}

size_t armsOf(const Node &node) {
  int64_t count = node.op == "_SwitchN" ? Attributes(node).integer("num_outs") : 2;
  if (count < 1 || !limits::node_outputs.admits(count))
    fail<ValueError>("\"", node.name, "\" cannot have ", count, " outputs");
  return count;
}

Size orIfNegative(const Size &size, const Size &otherwise) {
  if (isNonNegative(size))
    return size;
  return size.is_static() ? otherwise : Size::dynamic(where(Tensor(size) < 0, otherwise, size));
}

Tensor pullBack(const std::function<Tensor(const Tensor &)> &function, const Tensor &x,
                const Tensor &cotangent) {
  auto flatFunction = [&](const Tensors &inputs) { return flat::Tree{{function(inputs.front())}}; };
  return flat::vjp(flatFunction, {{.tensor = x}}).second({{cotangent}}).front();
}

} // namespace graphjit::importing::tensorflow
