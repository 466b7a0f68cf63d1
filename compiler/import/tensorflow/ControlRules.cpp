// Constants, control flow, calls and effects.

#include <graphjit/effects.h>
#include <graphjit/ops.h>
#include <graphjit/strings.h>
#include <graphjit/transforms.h>

#include "compiler/frontend/Conform.h"
#include "compiler/frontend/ops/Fail.h"
#include "compiler/import/tensorflow/Rules.h"
#include "compiler/import/tensorflow/Tracer.h"
#include "llvm/Support/xxhash.h"

namespace graphjit::importing::tensorflow {

using detail::escapeFormat;
using detail::fail;

namespace {

Value forward(const Op &op) { return op.value(0); }
Values nothing(const Op &) { return {}; }

Values switchOutputs(const Op &op) { return Values(armsOf(op.node), op.value(0)); }

/// For a Merge, which `schedule` makes a part of its loop or branch.
Values scheduled(const Op &) { fail<ValueError>("belongs to no loop or branch"); }

Tensor constant(const Op &op) {
  Tensor x = decodeTensor(op.text("value"));
  if (x.dtype() != op.dtype("dtype", x.dtype()))
    fail<TypeError>("the tensor is ", prim::describe(x), ", but the node says ", op.dtype("dtype"));
  return x;
}

/// A scalar is true unless it is zero, and any other tensor unless it is empty.
Tensor truthOf(const Tensor &x) {
  if (x.ndim() != 0)
    return Tensor(x.size()) > 0;
  return x.dtype() == string ? x != "" : astype(x, bool_);
}

std::string resultName(size_t i) { return "result " + std::to_string(i); }

Values callOneOf(const Op &op, const Tensor &selector, const std::vector<Name> &functions) {
  if (functions.empty())
    fail<ValueError>("has no branches");
  Values arguments(op.inputs.begin() + 1, op.inputs.end());
  auto arm = [&](size_t i) { return op.tracer.call(functions[i], arguments, op.key); };
  return op.tracer.choose(selector, functions.size(), arm, resultName);
}

Values whileLoop(const Op &op) {
  std::vector<bool> passed = op.tracer.passedThrough(op.text("body"));
  if (passed.size() != op.inputs.size())
    fail<ValueError>("has ", op.inputs.size(), " inputs, but its body ", passed.size(), " results");
  std::vector<Carry> carries;
  for (auto [i, input] : llvm::enumerate(op.inputs))
    carries.push_back({input, "input " + std::to_string(i), passed[i]});
  auto test = [&](const Values &values) {
    Values results = op.tracer.call(op.text("cond"), values, op.key);
    if (results.size() != 1)
      fail<ValueError>("the condition has ", results.size(), " results");
    return truthOf(results.front().dense());
  };
  auto body = [&](const Values &values) { return op.tracer.call(op.text("body"), values, op.key); };
  return loop(op.heap, carries, test, body);
}

Value optionalOf(const Op &op) {
  size_t place = op.tracer.openArm().value_or(0) + 1;
  Value optional(Kind::Optional, Values(place + 1));
  optional.parts.front() = prim::integer(int64, place);
  optional.parts.back() = Value(Kind::Tuple, op.inputs);
  return optional;
}

/// An arm of a gradient takes what the same arm of its branch gave.
Values optionalValues(const Op &op) {
  const Values &parts = op.value(0).as(Kind::Optional).parts;
  const Tensor &filled = parts.front().dense();
  std::vector<size_t> places;
  for (auto [place, part] : llvm::enumerate(parts))
    if (part.kind == Kind::Tuple)
      places.push_back(place);
  if (places.empty())
    fail<ValueError>("the optional holds no value on any path");
  if (std::optional<size_t> arm = op.tracer.openArm(); arm && llvm::is_contained(places, *arm + 1))
    places = {*arm + 1};
  Tensor matches = filled == tensorOf(places);
  prim::check(prim::Fault::Value, any(matches), "the optional holds no value for this arm");
  return op.tracer.choose(
      argmax(matches), places.size(), [&](size_t i) { return parts[places[i]].parts; }, resultName);
}

/// A format that shows `values`, with the strings that are constants in it.
Value messageOf(llvm::ArrayRef<Value> values) {
  Value message(Kind::Text);
  for (const Value &value : values) {
    message.label += message.label.empty() ? "" : " ";
    if (value.kind == Kind::Text) {
      message.label += value.label;
      llvm::append_range(message.parts, value.parts);
    } else if (const Tensor &x = value.dense();
               x.dtype() == string && !x.is_traced() && x.size() == 1) {
      message.label += escapeFormat(x.item<std::string>());
    } else {
      message.label += "{}";
      message.parts.push_back(value);
    }
  }
  return message;
}

Tensors shownIn(const Value &message) {
  Tensors shown;
  llvm::append_range(shown, llvm::map_range(message.parts, std::mem_fn(&Value::dense)));
  return shown;
}

Value stringFormat(const Op &op) {
  llvm::SmallVector<llvm::StringRef> pieces;
  llvm::StringRef mark = op.text("placeholder", "%s");
  if (!mark.empty())
    llvm::StringRef(op.text("template", "%s")).split(pieces, mark);
  if (pieces.size() != op.inputs.size() + 1)
    fail<ValueError>("the template does not have a place for each input");
  Value message(Kind::Text, op.inputs, escapeFormat(pieces.front()));
  for (llvm::StringRef piece : llvm::drop_begin(pieces))
    message.label += "{}" + escapeFormat(piece);
  return message;
}

Values assertion(const Op &op) {
  Tensor holds = all(op[0]);
  Value message = messageOf(llvm::ArrayRef(op.inputs).drop_front());
  prim::check(prim::Fault::User, holds, "assertion failed: " + message.label, shownIn(message));
  return {};
}

void show(const std::string &prefix, llvm::ArrayRef<Value> values) {
  Value message = messageOf(values);
  flat::print(escapeFormat(prefix) + message.label, shownIn(message));
}

/// Each node has a stream of its own, which advances from run to run, as in TensorFlow.
random::Generator generatorOf(const Op &op) {
  EagerScope outside;
  std::string seeds =
      std::to_string(op.integer("seed", 0)) + ' ' + std::to_string(op.integer("seed2", 0));
  return op.tracer.generators.try_emplace(op.key, llvm::xxh3_64bits(seeds + op.key)).first->second;
}

const Rule kRules[] = {
    {"Const HostConst", 0, constant, "dtype value"},
    {"Identity RefIdentity Snapshot", 1, forward},
    {"IdentityN", Rule::kAny, [](const Op &op) { return op.inputs; }},
    {"StopGradient PreventGradient", 1,
     [](const Op &op) -> Value {
       bool isFloat = op.value(0).kind == Kind::Dense && is_floating(op[0].dtype());
       return isFloat ? flat::stop_gradient(op[0]) : op.value(0);
     },
     "message"},
    {"PlaceholderWithDefault", 1, forward, "dtype shape"},
    // `import_graphdef` reports the ones that are not fed.
    {"Placeholder PlaceholderV2", 0, nothing, "dtype shape"},
    {"NoOp ControlTrigger", 0, nothing},

    {"Enter RefEnter", 1, forward, "frame_name is_constant parallel_iterations"},
    {"Exit RefExit NextIteration RefNextIteration LoopCond", 1, forward},
    {"Switch RefSwitch", 2, switchOutputs, "", "output_false output_true"},
    {"_SwitchN", 2, switchOutputs, "num_outs"},
    {"Merge RefMerge", Rule::kAny, scheduled, "", "output value_index"},

    {"While StatelessWhile", Rule::kAny, whileLoop, "cond body output_shapes parallel_iterations"},
    {"If StatelessIf", Rule::kAny,
     [](const Op &op) {
       return callOneOf(op, truthOf(op[0]), {op.text("else_branch"), op.text("then_branch")});
     },
     "then_branch else_branch Tout output_shapes"},
    {"Case StatelessCase", Rule::kAny,
     [](const Op &op) { return callOneOf(op, op[0], op.list("branches").texts); },
     "branches Tout output_shapes"},
    {"PartitionedCall StatefulPartitionedCall", Rule::kAny,
     [](const Op &op) { return op.tracer.call(op.text("f"), op.inputs, op.key); },
     "f Tout config config_proto executor_type"},
    {"ToBool", 1, [](const Op &op) { return truthOf(op[0]); }},

    {"OptionalFromValue", Rule::kAny, optionalOf, "Toutput_types"},
    {"OptionalNone", 0,
     [](const Op &) { return Value(Kind::Optional, {prim::integer(int64, 0)}); }},
    {"OptionalHasValue", 1,
     [](const Op &op) { return op.value(0).as(Kind::Optional).parts[0].dense() != 0; }},
    {"OptionalGetValue", 1, optionalValues, "output_types output_shapes"},
    {"FakeParam", 0, [](const Op &) { return Value(); }, "dtype shape"},

    {"Assert", Rule::kAny, assertion, "summarize"},
    {"CheckNumerics CheckNumericsV2", 1,
     [](const Op &op) {
       prim::check(prim::Fault::User, all(isfinite(op[0])),
                   escapeFormat(op.text("message")) + ": the tensor has a NaN or an infinity");
       return op[0];
     },
     "message"},
    {"StringFormat", Rule::kAny, stringFormat, "template placeholder summarize"},
    {"PrintV2", 1, [](const Op &op) { return show("", op.inputs), Values(); },
     "end=\n output_stream=stderr|stdout|log(info)|log(warning)|log(error)"},
    {"Print", Rule::kAny,
     [](const Op &op) {
       Value passed = op.value(0);
       show(std::string(op.text("message", "")), llvm::ArrayRef(op.inputs).drop_front());
       return passed;
     },
     "message summarize first_n=-1"},

    {"RandomUniform", 1,
     [](const Op &op) {
       return generatorOf(op).uniform(op.sizes(0), {.dtype = op.dtype("dtype")});
     },
     "dtype seed seed2"},
    {"RandomStandardNormal", 1,
     [](const Op &op) { return generatorOf(op).normal(op.sizes(0), {.dtype = op.dtype("dtype")}); },
     "dtype seed seed2"},
};

} // namespace

Rules controlRules() { return kRules; }

} // namespace graphjit::importing::tensorflow
