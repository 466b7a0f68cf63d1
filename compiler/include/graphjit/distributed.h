// Training on several processes, the ranks of an MPI job. docs/distributed.md is the guide.
//
// A process that no launcher has started is rank 0 of 1. The ops here are effects, so they work in
// compiled loops and branches. All ranks must call the collectives in the same order and with the
// same types, or each raises an error that tells how two of them differ.

#pragma once

#include <graphjit/checkpoint.h>
#include <graphjit/detail/callable.h>

namespace graphjit::distributed {

/// Joins the job, as the first use of any other function here does. Raises if several ranks have
/// been started and the MPI plug-in cannot be loaded. The process leaves the job when it exits.
GRAPHJIT_API void init(Location where = {});
GRAPHJIT_API int rank(Location where = {});
GRAPHJIT_API int size(Location where = {});

enum class Op : uint8_t { sum, mean, prod, max, min };

// The gradient of a function with these ops is that of the sum of its results on all ranks.

/// Every rank gets the same bits. Only `sum` and `mean` have derivatives.
GRAPHJIT_API Tensor all_reduce(const Tensor &x, Op op = Op::sum, Location where = {});
/// The tensors of all ranks, stacked along a new first axis.
GRAPHJIT_API Tensor all_gather(const Tensor &x, Location where = {});
/// The `x` of the rank `root`, which is an integer scalar.
GRAPHJIT_API Tensor broadcast(const Tensor &x, const Tensor &root = 0, Location where = {});
/// Waits until all ranks are here.
GRAPHJIT_API void barrier(Location where = {});

struct MessageOptions {
  /// Otherwise, if one side of a message of floats is being differentiated, so must the other be.
  bool stop_gradient = false;
};

/// Does not wait for the receiver. Messages from one rank to another keep their order.
GRAPHJIT_API void send(const Tensor &x, const Tensor &destination,
                       const MessageOptions &options = {}, Location where = {});
/// Raises unless the next message from that rank fits `spec`, whose sizes may be dynamic.
GRAPHJIT_API Tensor recv(const Spec &spec, const Tensor &source, const MessageOptions &options = {},
                         Location where = {});

// The same for each tensor of a nested value, such as `Gradients`.

template <detail::Nested T>
T all_reduce(const T &values, Op op = Op::sum, Location where = {}) {
  return detail::map_leaves<T>(values, [&](const Tensor &x) { return all_reduce(x, op, where); });
}
template <detail::Nested T>
T all_gather(const T &values, Location where = {}) {
  return detail::map_leaves<T>(values, [&](const Tensor &x) { return all_gather(x, where); });
}
template <detail::Nested T>
T broadcast(const T &values, const Tensor &root = 0, Location where = {}) {
  return detail::map_leaves<T>(values, [&](const Tensor &x) { return broadcast(x, root, where); });
}
template <detail::Nested T>
void send(const T &values, const Tensor &destination, const MessageOptions &options = {},
          Location where = {}) {
  for (const Tensor &x : detail::flatten<T>(values).leaves)
    send(x, destination, options, where);
}
/// `specs` nests a `Spec`, or a tensor for its type, in the place of each.
template <typename Specs>
  requires detail::Nested<detail::ValueOf<Specs>>
detail::ValueOf<Specs> recv(const Specs &specs, const Tensor &source,
                            const MessageOptions &options = {}, Location where = {}) {
  return detail::map_leaves<detail::ValueOf<Specs>>(
      specs, [&](const Tensor &x) { return recv(Spec::of(x), source, options, where); });
}

/// Gives every rank the values that the variables of `tree` have on `root`, or on their owners.
GRAPHJIT_API void broadcast_variables(const StateTree &tree, int root = 0, Location where = {});
/// The one rank that has the value of `variable`, after a function that spans ranks has assigned
/// it.
GRAPHJIT_API std::optional<int> owner(const Variable &variable);

/// A `save_checkpoint` that all ranks call. Rank 0 writes the file, which is whole when any rank
/// goes on. It holds the iterators and random generators of each rank, and `load_checkpoint` gives
/// each its own.
GRAPHJIT_API void save_checkpoint(const Tensor &path, const StateTree &tree, Location where = {});
template <detail::Text T>
void save_checkpoint(const T &path, const StateTree &tree, Location where = {}) {
  distributed::save_checkpoint(asarray(path), tree, where);
}

} // namespace graphjit::distributed
