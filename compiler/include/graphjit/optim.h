// Optimizers, learning-rate schedules and gradient clipping.

#pragma once

#include <graphjit/nn/module.h>

#include <functional>

namespace graphjit::optim {

/// A learning rate: a number, a scalar or a variable, or a function of the count of steps taken.
class GRAPHJIT_API Schedule {
public:
  template <std::convertible_to<Tensor> T>
  Schedule(T rate) : rate_([rate](const Tensor &) -> Tensor { return rate; }) {}
  template <std::invocable<Tensor> F>
    requires(!std::same_as<F, Schedule>)
  Schedule(F rate) : rate_(std::move(rate)) {}

  /// The rate of the step that follows `step` others.
  Tensor operator()(const Tensor &step, Location where = {}) const;

private:
  std::function<Tensor(const Tensor &)> rate_;
};

/// A straight line from `start` to `end` over `steps`, and `end` from then on.
GRAPHJIT_API Schedule linear_schedule(double start, double end, int64_t steps, Location where = {});
/// Half a cosine from `start` to `end` over `steps`, and `end` from then on.
GRAPHJIT_API Schedule cosine_decay(double start, int64_t steps, double end = 0,
                                   Location where = {});
/// `start * factor ** (step / steps)`.
GRAPHJIT_API Schedule exponential_decay(double start, double factor, int64_t steps = 1,
                                        Location where = {});
/// `start`, multiplied by `factor` after every `steps`.
GRAPHJIT_API Schedule step_decay(double start, double factor, int64_t steps, Location where = {});
/// A straight line from 0 over `steps`, and then `schedule` from its beginning.
GRAPHJIT_API Schedule warmup(int64_t steps, const Schedule &schedule, Location where = {});

/// The root of the sum of squares of all gradients. It is not finite if one of them is not.
GRAPHJIT_API Tensor global_norm(const Gradients &gradients, Location where = {});
/// The gradients, scaled together so that their `global_norm` is at most `max_norm`.
GRAPHJIT_API Gradients clip_by_global_norm(const Gradients &gradients, const Tensor &max_norm,
                                           Location where = {});
/// The gradients, with each element kept within `[-limit, limit]`.
GRAPHJIT_API Gradients clip_by_value(const Gradients &gradients, const Tensor &limit,
                                     Location where = {});

/// The variables to train, by name: those of a module, or a list, named "0", "1" and so on.
struct GRAPHJIT_API Parameters {
  Parameters(const nn::Module &model) : named(model.variables()) {}
  Parameters(std::map<std::string, Variable> named) : named(std::move(named)) {}
  Parameters(const std::vector<Variable> &list);
  Parameters(std::initializer_list<Variable> list) : Parameters(std::vector(list)) {}

  std::map<std::string, Variable> named;
};

/// The base of optimizers. It is a module, whose variables are its own state, so that it can be
/// saved like a model. State and arithmetic are at least float32.
class GRAPHJIT_API Optimizer : public nn::Module {
public:
  Optimizer(const Optimizer &) = default;
  Optimizer &operator=(const Optimizer &) = default;
  virtual ~Optimizer() = default;

  /// Updates each trainable variable that has a gradient.
  void step(const Gradients &gradients, Location where = {}) const;
  /// The same for the gradients of a list of variables, in its order.
  void step(const std::vector<Tensor> &gradients, Location where = {}) const;

  /// The steps taken so far, an int64 scalar.
  const Variable &step_count() const { return step_count_; }
  /// The rate that the next step uses.
  Tensor learning_rate(Location where = {}) const;

protected:
  /// A variable of state for each parameter, under the parameter's name.
  using Slots = std::map<std::string, Variable>;

  /// What one step knows of one parameter.
  struct Update {
    std::string name;
    Tensor value;
    Tensor gradient;
    Tensor rate;
    /// The number of this step, from 1.
    Tensor step;
  };

  Optimizer(const Parameters &parameters, Schedule learning_rate, Location where);
  /// Makes state that starts as zeros.
  Slots add_slots(const std::string &name);
  /// The next value of a parameter. Assigns its slots.
  virtual Tensor next_value(const Update &update) const = 0;

private:
  std::map<std::string, Variable> parameters_;
  Schedule learning_rate_;
  Variable step_count_;
};

struct SGDOptions {
  Schedule learning_rate = 0.01;
  double momentum = 0;
  /// Adds this multiple of a parameter to its gradient.
  double weight_decay = 0;
  bool nesterov = false;
};

/// Gradient descent: `velocity = momentum * velocity + gradient`, `value -= rate * velocity`.
class GRAPHJIT_API SGD : public Optimizer {
public:
  explicit SGD(const Parameters &parameters, const SGDOptions &options = {}, Location where = {});
  SGD(const Parameters &parameters, std::convertible_to<Schedule> auto rate, Location where = {})
      : SGD(parameters, {.learning_rate = rate}, where) {}

private:
  Tensor next_value(const Update &update) const override;

  SGDOptions options_;
  Slots velocity_;
};

struct AdamOptions {
  Schedule learning_rate = 1e-3;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double eps = 1e-8;
  /// Shrinks each parameter by `rate * weight_decay` a step. 0 for `Adam`, 0.01 for `AdamW`.
  std::optional<double> weight_decay{};
};

/// Kingma and Ba's Adam, with bias correction.
class GRAPHJIT_API Adam : public Optimizer {
public:
  explicit Adam(const Parameters &parameters, const AdamOptions &options = {}, Location where = {});
  Adam(const Parameters &parameters, std::convertible_to<Schedule> auto rate, Location where = {})
      : Adam(parameters, {.learning_rate = rate}, where) {}

private:
  Tensor next_value(const Update &update) const override;

  AdamOptions options_;
  Slots mean_;
  Slots mean_square_;
};

/// `Adam` with weight decay by default.
class GRAPHJIT_API AdamW : public Adam {
public:
  explicit AdamW(const Parameters &parameters, const AdamOptions &options = {},
                 Location where = {});
  AdamW(const Parameters &parameters, std::convertible_to<Schedule> auto rate, Location where = {})
      : AdamW(parameters, {.learning_rate = rate}, where) {}
};

} // namespace graphjit::optim
