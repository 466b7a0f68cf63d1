// Counter-based random numbers.

#pragma once

#include <graphjit/variable.h>

namespace graphjit::random {

struct UniformOptions {
  Tensor low = 0;
  Tensor high = 1;
  DType dtype = float32;
};

struct NormalOptions {
  Tensor mean = 0;
  Tensor stddev = 1;
  DType dtype = float32;
};

struct IntegerOptions {
  DType dtype = int64;
  /// Whether `high` itself can be drawn.
  bool endpoint = false;
};

struct CategoricalOptions {
  /// The axis of the classes.
  int64_t axis = -1;
  /// The shape of the result, to which the other axes of the logits are broadcast.
  std::optional<Shape> shape{};
};

struct ChoiceOptions {
  /// Whether a row can be drawn again.
  bool replace = true;
  /// The weight of each row, which need not sum to 1. By default all are equal.
  Tensor p{};
};

/// A stream of random numbers. Its state is a variable, so each draw advances it, also in compiled
/// loops and branches, and copies of a generator share it. The bits are the same compiled or not.
/// Under `vmap` each lane has its own.
class GRAPHJIT_API Generator {
public:
  explicit Generator(uint64_t seed = 0, Location where = {});
  /// The same for an integer scalar, which may be traced.
  explicit Generator(const Tensor &seed, Location where = {});

  /// Floats in `[low, high)`.
  Tensor uniform(const Shape &shape = {}, const UniformOptions &options = {},
                 Location where = {}) const;
  /// Normally distributed floats.
  Tensor normal(const Shape &shape = {}, const NormalOptions &options = {},
                Location where = {}) const;
  /// Integers in `[low, high)`, each as likely as the others. An empty range raises.
  Tensor integers(const Tensor &low, const Tensor &high, const Shape &shape = {},
                  const IntegerOptions &options = {}, Location where = {}) const;
  /// Booleans that are true with probability `p`, from 0 to 1, in its shape if `shape` is empty.
  Tensor bernoulli(const Tensor &p = 0.5, const Shape &shape = {}, Location where = {}) const;
  /// Indices drawn with the probabilities `softmax(logits)`.
  Tensor categorical(const Tensor &logits, const CategoricalOptions &options = {},
                     Location where = {}) const;
  /// Rows of `x`, drawn at random. A scalar stands for the integers below it.
  Tensor choice(const Tensor &x, const Shape &shape = {}, const ChoiceOptions &options = {},
                Location where = {}) const;
  /// The integers below `count` in a random order.
  Tensor permutation(const Size &count, Location where = {}) const;
  Tensor permutation(detail::Integer auto count, Location where = {}) const {
    return permutation(Size(count), where);
  }
  /// The rows of `x` in a random order. A scalar is a count.
  Tensor permutation(const Tensor &x, Location where = {}) const;
  /// Raw uint64 values.
  Tensor bits(const Shape &shape = {}, Location where = {}) const;

  /// The seed and the count of draws, as uint64[2]. Assign it to go back to a point of the stream.
  const Variable &state() const { return state_; }

private:
  Variable state_;
};

} // namespace graphjit::random
