#include "compiler/frontend/nn/Common.h"

#include <graphjit/optim.h>

namespace graphjit::optim {

using namespace detail;

namespace {

void requireDecay(double value, const char *what) {
  if (!(value >= 0 && value < 1))
    fail<ValueError>(what, " is ", value, ", and must be at least 0 and less than 1");
}

void requireNotNegative(double value, const char *what) {
  if (!(value >= 0))
    fail<ValueError>(what, " is ", value, ", and must not be negative");
}

std::string namesOf(const std::map<std::string, Variable> &variables) {
  std::string names;
  for (const auto &[name, variable] : variables)
    names += (names.empty() ? "\"" : ", \"") + name + "\"";
  return names;
}

template <typename T>
std::map<std::string, T> namedByPlace(const std::vector<T> &list) {
  std::map<std::string, T> named;
  for (const T &item : list)
    named.emplace(std::to_string(named.size()), item);
  return named;
}

/// Moves `average` towards `value`, and returns it.
Tensor decayTowards(const Variable &average, const Tensor &value, double beta) {
  Tensor next = beta * average + (1 - beta) * value;
  average.assign(next);
  return next;
}

AdamOptions withDecay(AdamOptions options) {
  options.weight_decay = options.weight_decay.value_or(0.01);
  return options;
}

} // namespace

Parameters::Parameters(const std::vector<Variable> &list) : named(namedByPlace(list)) {}

Optimizer::Optimizer(const Parameters &parameters, Schedule learning_rate, Location where)
    : parameters_(parameters.named), learning_rate_(std::move(learning_rate)),
      step_count_(add("step_count", Variable(asarray(0), {.trainable = false}, where))) {
  OpScope scope("Optimizer", where);
  // Frozen variables stay, since they may be unfrozen later.
  std::erase_if(parameters_, [](const auto &entry) { return !is_floating(entry.second.dtype()); });
  if (parameters_.empty())
    fail<ValueError>("there are no float variables to train; register those of a module with add");
}

Optimizer::Slots Optimizer::add_slots(const std::string &name) {
  nn::Module group = add(name, nn::Module());
  Slots slots;
  for (const auto &[path, parameter] : parameters_) {
    Variable slot(zeros(parameter.shape(), promote_types(parameter.dtype(), float32)),
                  {.trainable = false});
    slots.emplace(path, group.add(path, slot));
  }
  return slots;
}

Tensor Optimizer::learning_rate(Location where) const {
  return learning_rate_(step_count_.value(where), where);
}

void Optimizer::step(const Gradients &gradients, Location where) const {
  OpScope scope("step", where);
  for (const auto &[name, gradient] : gradients) {
    auto found = parameters_.find(name);
    if (found == parameters_.end())
      fail<ValueError>(
          "got a gradient for \"", name, "\", but the parameters are ", namesOf(parameters_),
          "; pass only the gradient, and take it for the module that the optimizer was given");
    if (!gradient.shape().is_static() || gradient.shape() != found->second.shape())
      fail<ValueError>("the gradient for \"", name, "\" has the shape ", gradient.shape(),
                       ", but the parameter has ", found->second.shape());
  }

  Tensor rate = learning_rate();
  Tensor number = step_count_ + 1;
  for (const auto &[name, gradient] : gradients) {
    const Variable &parameter = parameters_.at(name);
    if (!parameter.trainable())
      continue;
    Tensor value = widened(parameter);
    Update update{name, value, gradient.astype(value.dtype()), rate.astype(value.dtype()), number};
    parameter.assign(next_value(update).astype(parameter.dtype()));
  }
  step_count_.assign(number);
}

void Optimizer::step(const std::vector<Tensor> &gradients, Location where) const {
  step(namedByPlace(gradients), where);
}

SGD::SGD(const Parameters &parameters, const SGDOptions &options, Location where)
    : Optimizer(parameters, options.learning_rate, where), options_(options) {
  OpScope scope("SGD", where);
  requireDecay(options.momentum, "momentum");
  requireNotNegative(options.weight_decay, "weight_decay");
  if (options.momentum > 0)
    velocity_ = add_slots("velocity");
}

Tensor SGD::next_value(const Update &update) const {
  Tensor direction = update.gradient;
  if (options_.weight_decay > 0)
    direction += options_.weight_decay * update.value;
  if (options_.momentum > 0) {
    const Variable &slot = velocity_.at(update.name);
    Tensor velocity = options_.momentum * slot + direction;
    slot.assign(velocity);
    direction = options_.nesterov ? direction + options_.momentum * velocity : velocity;
  }
  return update.value - update.rate * direction;
}

Adam::Adam(const Parameters &parameters, const AdamOptions &options, Location where)
    : Optimizer(parameters, options.learning_rate, where), options_(options),
      mean_(add_slots("mean")), mean_square_(add_slots("mean_square")) {
  OpScope scope("Adam", where);
  requireDecay(options.beta1, "beta1");
  requireDecay(options.beta2, "beta2");
  requireNotNegative(options.eps, "eps");
  requireNotNegative(options.weight_decay.value_or(0), "weight_decay");
}

Tensor Adam::next_value(const Update &update) const {
  // In float32, `1 - beta` would keep only a few digits.
  auto unbiasing = [&](double beta) {
    return (1 / (1 - pow(beta, update.step.astype(float64)))).astype(update.value.dtype());
  };
  Tensor first = decayTowards(mean_.at(update.name), update.gradient, options_.beta1);
  Tensor second =
      decayTowards(mean_square_.at(update.name), square(update.gradient), options_.beta2);
  Tensor change = update.rate * unbiasing(options_.beta1) * first /
                  (sqrt(second * unbiasing(options_.beta2)) + options_.eps);
  if (double decay = options_.weight_decay.value_or(0); decay > 0)
    change += update.rate * decay * update.value;
  return update.value - change;
}

AdamW::AdamW(const Parameters &parameters, const AdamOptions &options, Location where)
    : Adam(parameters, withDecay(options), where) {}

} // namespace graphjit::optim
