// The library's modules, layers and optimizers, which the package's classes of those names wrap.

#include "python/src/Nn.h"

namespace graphjit::python {

using optim::Schedule;

/// Also a rate, which may be a variable, or a function of Python's.
GRAPHJIT_FROM_PYTHON(Schedule, "object");
Schedule From<Schedule>::get(nb::handle value) {
  if (nb::isinstance<Schedule>(value))
    return nb::cast<const Schedule &>(value);
  if (const Variable *variable = asVariable(value))
    return *variable;
  if (!PyCallable_Check(value.ptr()))
    return toTensor(value);
  return [function = share(value)](const Tensor &step) {
    static Imported capture("graphjit._capture", "capture");
    Locked lock;
    return toTensor(callUser((*capture)(nb::handle(function.get())), step));
  };
}

namespace {

using nn::Module;
using random::Generator;
using Variables = std::map<std::string, Variable>;

/// Binds the class of a layer, and the function of the same name in lower case that makes one. The
/// package keeps a recipe in each, from which it makes copies.
template <typename Layer, typename... Bases>
nb::class_<Layer, Bases...> bindClass(nb::module_ &module, const char *name, const char *maker,
                                      auto make) {
  nb::class_<Layer, Bases...> type(module, name, nb::dynamic_attr(), nb::is_weak_referenceable());
  module.def(maker, asOp(name, make));
  return type;
}

/// Binds `replace`, which gives a layer other variables by name. `members` are where it has them.
template <typename Layer>
void bindReplace(nb::class_<Layer, Module> &type, auto... members) {
  type.def("replace", [=](Layer &self, Arg<Variables> variables) {
    const Variables given = *variables;
    Module registered;
    for (const auto &[name, old] : self.variables()) {
      auto replace = [&](auto &member) {
        if (std::optional<Variable> held = member; held && held->id() == old.id())
          member = given.at(name);
      };
      (replace(self.*members), ...);
      registered.add(name, given.at(name));
    }
    static_cast<Module &>(self) = registered;
  });
}

template <typename Layer>
void bindLayer(nb::module_ &module, const char *name, const char *maker, auto make,
               auto... members) {
  auto type = bindClass<Layer, Module>(module, name, maker, make);
  method(type, "__call__", asOp(name, [](const Layer &self, const Tensor &x) { return self(x); }));
  if constexpr (sizeof...(members) > 0)
    bindReplace(type, members...);
}

void bindModule(nb::module_ &module) {
  nb::class_<Module> type(module, "Module");
  type.def(nb::init<>())
      .def("variables", &Module::variables)
      .def("parameters", &Module::parameters)
      .def("freeze", &Module::freeze)
      .def("unfreeze", &Module::unfreeze)
      .def("train", &Module::train)
      .def("training", &Module::training)
      .def("add", [](Module &self, const std::string &path, Arg<Variable> variable) {
        UserOp scope("Module");
        self.add(path, *variable);
      });
}

void bindLayers(nb::module_ &module) {
  using namespace nn;
  bindLayer<Linear>(
      module, "Linear", "linear",
      [](int64_t in, int64_t out, const Generator &rng, bool bias, DType dtype) {
        return Linear(in, out, rng, {bias, dtype});
      },
      &Linear::weight, &Linear::bias);
  bindLayer<Conv2d>(
      module, "Conv2d", "conv2d",
      [](int64_t in, int64_t out, const Spatial &size, const Generator &rng, const Spatial &stride,
         const Padding &padding, const Spatial &dilation, int64_t groups, bool bias, DType dtype) {
        return Conv2d(in, out, size, rng, {stride, padding, dilation, groups, bias, dtype});
      },
      &Conv2d::weight, &Conv2d::bias);
  bindLayer<Embedding>(
      module, "Embedding", "embedding",
      [](int64_t count, int64_t features, const Generator &rng, DType dtype) {
        return Embedding(count, features, rng, {dtype});
      },
      &Embedding::weight);
  bindLayer<LayerNorm>(
      module, "LayerNorm", "layer_norm",
      [](int64_t features, double eps, DType dtype) { return LayerNorm(features, {eps, dtype}); },
      &LayerNorm::weight, &LayerNorm::bias);
  bindLayer<BatchNorm>(
      module, "BatchNorm", "batch_norm",
      [](int64_t features, double momentum, double eps, DType dtype) {
        return BatchNorm(features, {momentum, eps, dtype});
      },
      &BatchNorm::weight, &BatchNorm::bias, &BatchNorm::running_mean, &BatchNorm::running_var);
  bindLayer<Dropout>(module, "Dropout", "dropout",
                     [](double rate, const Generator &rng) { return Dropout(rate, rng); });
}

template <typename Layer>
nb::class_<Layer, Module> bindRecurrent(nb::module_ &module, const char *name, const char *maker) {
  return bindClass<Layer, Module>(
      module, name, maker,
      [](int64_t in, int64_t hidden, const Generator &rng, bool timeMajor, bool reverse,
         DType dtype) { return Layer(in, hidden, rng, {timeMajor, reverse, dtype}); });
}

void bindRecurrentLayers(nb::module_ &module) {
  using nn::GRU;
  using nn::LSTM;
  auto gru = bindRecurrent<GRU>(module, "GRU", "gru");
  bindReplace(gru, &GRU::input_weight, &GRU::hidden_weight, &GRU::bias, &GRU::hidden_bias);
  method(gru, "__call__",
         asOp("GRU", [](const GRU &self, const Tensor &x, const OptionalTensor &h) {
           return self(x, orEmpty(h));
         }));
  method(gru, "step", asOp("GRU", [](const GRU &self, const Tensor &x, const Tensor &h) {
           return self.step(x, h);
         }));
  auto lstm = bindRecurrent<LSTM>(module, "LSTM", "lstm");
  bindReplace(lstm, &LSTM::input_weight, &LSTM::hidden_weight, &LSTM::bias);
  method(lstm, "__call__",
         asOp("LSTM", [](const LSTM &self, const Tensor &x, const OptionalTensor &h,
                         const OptionalTensor &c) { return self(x, {orEmpty(h), orEmpty(c)}); }));
  method(lstm, "step",
         asOp("LSTM", [](const LSTM &self, const Tensor &x, const Tensor &h, const Tensor &c) {
           return self.step(x, {h, c});
         }));
}

void bindSchedules(nb::module_ &module) {
  using namespace optim;
  nb::class_<Schedule> type(module, "Schedule");
  method(type, "__call__",
         asOp("Schedule", [](const Schedule &self, const Tensor &step) { return self(step); }));
  def(module, "linear_schedule",
      [](double start, double end, int64_t steps) { return linear_schedule(start, end, steps); });
  def(module, "cosine_decay",
      [](double start, int64_t steps, double end) { return cosine_decay(start, steps, end); });
  def(module, "exponential_decay", [](double start, double factor, int64_t steps) {
    return exponential_decay(start, factor, steps);
  });
  def(module, "step_decay",
      [](double start, double factor, int64_t steps) { return step_decay(start, factor, steps); });
  def(module, "warmup", [](int64_t steps, const Schedule &then) { return warmup(steps, then); });
}

template <typename Adam>
void bindAdam(nb::module_ &module, const char *name, const char *maker) {
  bindClass<Adam, optim::Optimizer>(
      module, name, maker,
      [](const Variables &variables, const Schedule &rate, double beta1, double beta2, double eps,
         OptionalDouble decay) { return Adam(variables, {rate, beta1, beta2, eps, decay}); });
}

void bindOptimizers(nb::module_ &module) {
  using namespace optim;
  // nanobind needs a base at offset 0, which the vtable takes here, so `Module` is not named as
  // one.
  nb::class_<Optimizer> type(module, "Optimizer");
  type.def("variables", [](const Optimizer &self) { return self.variables(); })
      .def("train", [](const Optimizer &self, bool training) { self.train(training); })
      .def("training", [](const Optimizer &self) { return self.training(); })
      .def("step_count", &Optimizer::step_count);
  method(type, "step", asOp("step", [](const Optimizer &self, const Gradients &gradients) {
           self.step(gradients);
         }));
  method(type, "learning_rate",
         asOp("learning_rate", [](const Optimizer &self) { return self.learning_rate(); }));
  bindClass<SGD, Optimizer>(
      module, "SGD", "sgd",
      [](const Variables &variables, const Schedule &rate, double momentum, double decay,
         bool nesterov) { return SGD(variables, {rate, momentum, decay, nesterov}); });
  bindAdam<Adam>(module, "Adam", "adam");
  bindAdam<AdamW>(module, "AdamW", "adamw");

  def(module, "global_norm", [](const Gradients &gradients) { return global_norm(gradients); });
  def(module, "clip_by_global_norm", [](const Gradients &gradients, const Tensor &limit) {
    return clip_by_global_norm(gradients, limit);
  });
  def(module, "clip_by_value", [](const Gradients &gradients, const Tensor &limit) {
    return clip_by_value(gradients, limit);
  });
}

} // namespace

void bindModules(nb::module_ &module) {
  bindModule(module);
  bindLayers(module);
  bindRecurrentLayers(module);
  bindSchedules(module);
  bindOptimizers(module);
}

} // namespace graphjit::python
