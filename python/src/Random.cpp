// The class `random.Generator`.

#include "python/src/Define.h"

namespace graphjit::python {
namespace {

using OptionalShape = std::optional<Shape>;

/// NumPy calls the shape of a draw its size.
Shape shapeOrSize(const OptionalShape &shape, const OptionalShape &size) {
  return either(shape, size, "shape or size").value_or(Shape());
}

} // namespace

void bindRandom(nb::module_ &module) {
  using random::Generator;
  nb::class_<Generator> type(module, "Generator",
                             "A stream of random numbers. Each draw advances it, also in compiled "
                             "loops and branches.\nThe bits are the same compiled or not.");
  type.def(
          "__init__",
          [](Generator *self, Arg<Tensor> seed) {
            UserOp scope("Generator");
            new (self) Generator(unlocked([value = *seed] { return Generator(value); }));
          },
          "seed"_a = 0)
      .def_prop_ro(
          "state", &Generator::state,
          "The seed and the count of draws. Assign it to go back to a point of the stream.")
      .def("__getstate__", [](const Generator &self) { return self.state().value(); })
      .def("__setstate__", [](Generator *self, Arg<Tensor> state) {
        UserOp scope("Generator");
        new (self) Generator(unlocked([value = *state] {
          Generator restored;
          restored.state().assign(value);
          return restored;
        }));
      });

  auto draw = [&](const char *name, auto function, const auto &...extra) {
    method(type, name, asOp(name, function), extra...);
  };
  draw(
      "uniform",
      [](const Generator &self, const OptionalShape &shape, const OptionalShape &size,
         const Tensor &low, const Tensor &high,
         DType dtype) { return self.uniform(shapeOrSize(shape, size), {low, high, dtype}); },
      "shape"_a = nb::none(), nb::kw_only(), "size"_a = nb::none(), "low"_a = 0, "high"_a = 1,
      "dtype"_a = "float32", "Floats in `[low, high)`.");
  draw(
      "normal",
      [](const Generator &self, const OptionalShape &shape, const OptionalShape &size,
         const Tensor &mean, const Tensor &stddev,
         DType dtype) { return self.normal(shapeOrSize(shape, size), {mean, stddev, dtype}); },
      "shape"_a = nb::none(), nb::kw_only(), "size"_a = nb::none(), "mean"_a = 0, "stddev"_a = 1,
      "dtype"_a = "float32", "Normally distributed floats.");
  draw(
      "integers",
      [](const Generator &self, const Tensor &low, const OptionalTensor &high,
         const OptionalShape &shape, const OptionalShape &size, DType dtype, bool endpoint) {
        return self.integers(high ? low : Tensor(0), high.value_or(low), shapeOrSize(shape, size),
                             {dtype, endpoint});
      },
      "low"_a, "high"_a = nb::none(), "shape"_a = nb::none(), nb::kw_only(), "size"_a = nb::none(),
      "dtype"_a = "int64", "endpoint"_a = false,
      "Integers in `[low, high)`, or with one bound in `[0, low)`.");
  draw(
      "bernoulli",
      [](const Generator &self, const Tensor &p, const Shape &shape) {
        return self.bernoulli(p, shape);
      },
      "p"_a = 0.5, "shape"_a = nb::tuple(),
      "Booleans that are true with probability `p`, by default in its shape.");
  draw(
      "categorical",
      [](const Generator &self, const Tensor &logits, int64_t axis, const OptionalShape &shape) {
        return self.categorical(logits, {axis, shape});
      },
      "logits"_a, nb::kw_only(), "axis"_a = -1, "shape"_a = nb::none(),
      "Indices drawn with the probabilities `softmax(logits)`.");
  draw(
      "choice",
      [](const Generator &self, const Tensor &x, const OptionalShape &shape,
         const OptionalShape &size, bool replace, const OptionalTensor &p) {
        return self.choice(x, shapeOrSize(shape, size), {replace, orEmpty(p)});
      },
      "x"_a, "shape"_a = nb::none(), nb::kw_only(), "size"_a = nb::none(), "replace"_a = true,
      "p"_a = nb::none(), "Rows of `x`, or integers below it, drawn with the weights `p`.");
  method(
      type, "permutation",
      [](const Generator &self, nb::handle value) {
        UserOp scope("permutation");
        Tensor x = toTensor(value);
        if (x.ndim() != 0)
          return unlocked([&] { return self.permutation(x); });
        return unlocked([&, count = from<Size>(value)] { return self.permutation(count); });
      },
      "x"_a, "The integers below `x`, or the rows of `x`, in a random order.");
  draw(
      "bits", [](const Generator &self, const Shape &shape) { return self.bits(shape); },
      "shape"_a = nb::tuple(), "Raw uint64 values.");
}

} // namespace graphjit::python
