// Each step has one product of the state, for all gates at once, and one of the input.

#include "compiler/frontend/nn/Common.h"

#include <graphjit/control.h>
#include <graphjit/nn/recurrent.h>

#include <cmath>

namespace graphjit::nn {

using namespace detail;

namespace {

Variable gateWeights(const random::Generator &rng, int64_t inputs, int64_t hidden, int64_t gates,
                     DType dtype) {
  return uniformWeights(rng, {inputs, Size(hidden) * gates}, 1 / std::sqrt(hidden), dtype);
}

Tensor project(const Tensor &x, const Variable &weight, const Variable &bias) {
  requireFeatures(x, weight.shape()[0]);
  return matmul(x, weight) + bias;
}

/// The inputs of a scan, and what each step has to do to project its row.
class Projection {
public:
  Projection(const Tensor &steps, const Variable &weight, const Variable &bias)
      : weight(weight), bias(bias), inScan(fillsProduct(steps)),
        rows(inScan ? steps : project(steps, weight, bias)) {}

  const Tensor &sequence() const { return rows; }
  Tensor operator()(const Tensor &row) const { return inScan ? project(row, weight, bias) : row; }

private:
  /// A small batch makes a poor product, so all its steps are projected at once. That of a large
  /// one is as efficient, and its result stays in the cache.
  static bool fillsProduct(const Tensor &steps) {
    constexpr int64_t enoughRows = 16;
    int64_t batch = 1;
    for (int axis = 1; axis + 1 < steps.ndim(); ++axis)
      batch *= steps.size(axis).is_static() ? int64_t{steps.size(axis)} : enoughRows;
    return batch >= enoughRows;
  }

  Variable weight;
  Variable bias;
  bool inScan;
  Tensor rows;
};

/// The state for inputs whose batch starts at axis `first`: `given`, or else zeros.
Tensor stateFor(const Tensor &inputs, int first, const Tensor &weight, const Tensor &given) {
  Shape shape = inputs.shape();
  shape.erase(shape.begin(), shape.begin() + first);
  shape.back() = weight.size(0);
  return full(shape, given.has_value() ? given : 0, result_type({inputs, weight}));
}

struct GRUCell {
  Tensor operator()(const Tensor &projected, const Tensor &state) const {
    std::vector<Tensor> a = split(projected, 3, -1);
    std::vector<Tensor> b = split(matmul(state, weight), 3, -1);
    Tensor reset = sigmoid(a[0] + b[0]);
    Tensor update = sigmoid(a[1] + b[1]);
    Tensor candidate = tanh(a[2] + reset * (b[2] + bias));
    return candidate + update * (state - candidate);
  }

  Tensor start(const Tensor &projected, int first, const Tensor &given) const {
    return stateFor(projected, first, weight, given);
  }
  static Tensor output(const Tensor &state) { return state; }

  Tensor weight;
  Tensor bias;
};

struct LSTMCell {
  LSTM::State operator()(const Tensor &projected, const LSTM::State &state) const {
    std::vector<Tensor> gates = split(projected + matmul(state.first, weight), 4, -1);
    Tensor cell = sigmoid(gates[1]) * state.second + sigmoid(gates[0]) * tanh(gates[2]);
    return {sigmoid(gates[3]) * tanh(cell), cell};
  }

  LSTM::State start(const Tensor &projected, int first, const LSTM::State &given) const {
    return {stateFor(projected, first, weight, given.first),
            stateFor(projected, first, weight, given.second)};
  }
  static Tensor output(const LSTM::State &state) { return state.first; }

  Tensor weight;
};

/// The output of `cell` after each step of `sequence`, and its final state.
template <typename Layer, typename Cell, typename State>
std::pair<Tensor, State> scanCell(const Layer &layer, const Cell &cell, const Tensor &sequence,
                                  const State &initial, const RecurrentOptions &options) {
  if (sequence.ndim() < 2)
    fail<ValueError>("needs axes for time and features, but got the shape ", sequence.shape(),
                     "; use step for one input");
  Projection inputs(options.time_major ? sequence : moveaxis(sequence, -2, 0), layer.input_weight,
                    layer.bias);
  auto advance = [&](const State &state, const Tensor &row) {
    State next = cell(inputs(row), state);
    return std::pair(next, Cell::output(next));
  };
  auto [last, outputs] = scan(advance, cell.start(inputs.sequence(), 1, initial), inputs.sequence(),
                              {.reverse = options.reverse});
  return {options.time_major ? outputs : moveaxis(outputs, 0, -2), last};
}

} // namespace

GRU::GRU(int64_t input_size, int64_t hidden_size, const random::Generator &rng,
         const RecurrentOptions &options, Location where)
    : input_weight(within("GRU", where,
                          [&] {
                            return add("input_weight",
                                       gateWeights(rng, input_size, hidden_size, 3, options.dtype));
                          })),
      hidden_weight(
          add("hidden_weight", gateWeights(rng, hidden_size, hidden_size, 3, options.dtype))),
      bias(add("bias", Variable(zeros({3 * hidden_size}, options.dtype)))),
      hidden_bias(add("hidden_bias", Variable(zeros({hidden_size}, options.dtype)))),
      options_(options) {}

std::pair<Tensor, Tensor> GRU::operator()(const Tensor &sequence, const Tensor &initial,
                                          Location where) const {
  OpScope scope("GRU", where);
  return scanCell(*this, GRUCell{hidden_weight, hidden_bias}, sequence, initial, options_);
}

Tensor GRU::step(const Tensor &x, const Tensor &state, Location where) const {
  OpScope scope("GRU.step", where);
  GRUCell cell{hidden_weight, hidden_bias};
  Tensor projected = project(x, input_weight, bias);
  return cell(projected, cell.start(projected, 0, state));
}

LSTM::LSTM(int64_t input_size, int64_t hidden_size, const random::Generator &rng,
           const RecurrentOptions &options, Location where)
    : input_weight(within("LSTM", where,
                          [&] {
                            return add("input_weight",
                                       gateWeights(rng, input_size, hidden_size, 4, options.dtype));
                          })),
      hidden_weight(
          add("hidden_weight", gateWeights(rng, hidden_size, hidden_size, 4, options.dtype))),
      bias(add("bias", Variable(repeat(asarray({0, 1, 0, 0}, options.dtype), hidden_size)))),
      options_(options) {}

std::pair<Tensor, LSTM::State> LSTM::operator()(const Tensor &sequence, const State &initial,
                                                Location where) const {
  OpScope scope("LSTM", where);
  return scanCell(*this, LSTMCell{hidden_weight}, sequence, initial, options_);
}

LSTM::State LSTM::step(const Tensor &x, const State &state, Location where) const {
  OpScope scope("LSTM.step", where);
  LSTMCell cell{hidden_weight};
  Tensor projected = project(x, input_weight, bias);
  return cell(projected, cell.start(projected, 0, state));
}

} // namespace graphjit::nn
