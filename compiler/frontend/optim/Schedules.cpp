#include "compiler/frontend/ops/Fail.h"

#include <graphjit/ops.h>
#include <graphjit/optim.h>

namespace graphjit::optim {

using namespace detail;

namespace {

/// The schedule that is `rate` of the steps taken, measured in units of `steps`.
template <typename F>
Schedule overSteps(const char *name, int64_t steps, Location where, F rate) {
  OpScope scope(name, where);
  if (steps < 1)
    fail<ValueError>("steps is ", steps, ", and must be at least 1");
  return [steps, rate](const Tensor &step) { return rate(step.astype(float64) / steps); };
}

} // namespace

Tensor Schedule::operator()(const Tensor &step, Location where) const {
  OpScope scope("learning_rate", where);
  Tensor rate = rate_(step);
  if (rate.ndim() > step.ndim())
    fail<ValueError>("must be a scalar, but has the shape ", rate.shape());
  return rate;
}

Schedule linear_schedule(double start, double end, int64_t steps, Location where) {
  return overSteps("linear_schedule", steps, where, [=](const Tensor &progress) {
    return start + (end - start) * minimum(progress, 1);
  });
}

Schedule cosine_decay(double start, int64_t steps, double end, Location where) {
  return overSteps("cosine_decay", steps, where, [=](const Tensor &progress) {
    return end + (start - end) / 2 * (1 + cos(pi * minimum(progress, 1)));
  });
}

Schedule exponential_decay(double start, double factor, int64_t steps, Location where) {
  return overSteps("exponential_decay", steps, where,
                   [=](const Tensor &progress) { return start * pow(factor, progress); });
}

Schedule step_decay(double start, double factor, int64_t steps, Location where) {
  return overSteps("step_decay", steps, where,
                   [=](const Tensor &progress) { return start * pow(factor, floor(progress)); });
}

Schedule warmup(int64_t steps, const Schedule &schedule, Location where) {
  if (steps == 0)
    return schedule;
  Schedule ramp = overSteps("warmup", steps, where,
                            [](const Tensor &progress) { return minimum(progress, 1); });
  return [=](const Tensor &step) { return ramp(step) * schedule(maximum(step - steps, 0)); };
}

} // namespace graphjit::optim
