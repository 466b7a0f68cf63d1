#include <graphjit/effects.h>

#include "compiler/frontend/Body.h"
#include "compiler/frontend/Conform.h"
#include "compiler/frontend/Devices.h"
#include "compiler/frontend/Primitives.h"
#include "compiler/frontend/VariableState.h"

namespace graphjit {

using namespace detail;

namespace {

/// Assigns what `compute` gives. Outside a trace, no other writer comes between the two.
void update(const Variable &variable, function_ref<Tensor()> compute) {
  VariableState *state = &VariableState::of(variable);
  auto conformed = [&] { return conformTo(compute(), state->type, state->describe()); };
  if (Trace *trace = Trace::current()) {
    if (Body::isUnderVmap())
      throw TypeError(state->describe() + " is assigned under vmap, where every lane would write "
                                          "it; return the values, and assign outside");
    Value value = trace->valueOf(conformed());
    ir::AssignOp::create(trace->builder(), trace->valueOf(variable), value);
    return;
  }
  Turn turn(state, state);
  Tensor value = conformed();
  // A value from the host, such as one from a checkpoint, joins the variable where it is.
  gj_device device = implOf(value).device == GJ_HOST ? state->device.load() : implOf(value).device;
  value = moveTo(scopeDevice().value_or(device), value);
  publishValues(state, value);
}

std::vector<VariableState *> statesOf(const std::vector<Variable> &variables) {
  std::vector<VariableState *> states;
  states.reserve(variables.size());
  for (const Variable &variable : variables)
    states.push_back(&VariableState::of(variable));
  return states;
}

} // namespace

Variable::Variable(const Tensor &value, VariableOptions options, Location where) {
  OpScope scope("Variable", where);
  Tensor first = options.dtype ? prim::convert(value, *options.dtype) : prim::strong(value);
  Type type = Type::of(first);
  if (is_handle(type.dtype))
    throw TypeError("a variable holds booleans or numbers, but the value is " + type.str());
  if (!type.isStatic())
    throw TypeError("a variable needs a static shape, but the value is " + type.str());
  state_ =
      std::make_shared<VariableState>(type, std::move(options.name), Setting(options.trainable));
  if (Trace *trace = Trace::current()) {
    state_->published =
        prim::filled(type.dtype, {type.dims.begin(), type.dims.end()}, [&](void *data) {
          std::memset(data, 0, checkedBytes(type.dtype, type.dims));
        });
    assign(first);
    trace->addLocal(*this);
  } else {
    requireConcrete(first);
    state_->published = deliver(first);
    state_->device = implOf(state_->published).device;
  }
}

Tensor Variable::value(Location where) const {
  OpScope scope("value", where);
  if (Trace *trace = Trace::current())
    return trace->tensor(trace->builder().read(trace->valueOf(*this)));
  return publishedValues(state_.get()).front();
}

void Variable::assign(const Tensor &value, Location where) const {
  OpScope scope("assign", where);
  update(*this, [&] { return value; });
}

void Variable::assign_add(const Tensor &value, Location where) const {
  OpScope scope("assign_add", where);
  update(*this, [&] { return this->value() + value; });
}

void Variable::assign_sub(const Tensor &value, Location where) const {
  OpScope scope("assign_sub", where);
  update(*this, [&] { return this->value() - value; });
}

DType Variable::dtype() const { return state_->type.dtype; }

Shape Variable::shape() const { return {state_->type.dims.begin(), state_->type.dims.end()}; }

const std::string &Variable::name() const { return state_->name; }

bool Variable::trainable() const { return state_->trainable.get() != 0; }

void Variable::set_trainable(bool trainable) const {
  state_->trainable.set(trainable);
  state_->frozen.set(false);
}

bool flat::is_frozen(const Variable &variable) {
  return VariableState::of(variable).frozen.get() != 0;
}

void publish(const Variables &variables, Location where) {
  OpScope scope("publish", where);
  Trace *trace = Trace::current();
  if (!trace)
    return;
  llvm::SetVector<Value> values;
  for (const Variable &variable : variables.list)
    values.insert(trace->valueOf(variable));
  ir::PublishOp::create(trace->builder(), values.getArrayRef());
}

std::vector<Tensor> snapshot(const Variables &variables, Location where) {
  OpScope scope("snapshot", where);
  if (!is_tracing())
    return publishedValues(statesOf(variables.list));
  return {variables.list.begin(), variables.list.end()};
}

} // namespace graphjit
