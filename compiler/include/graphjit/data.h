// The input pipeline: datasets, their iterators, and queues. docs/data.md is the guide.
//
// None of these belongs to a graph: any graph on any thread may use them. Copies share their state.

#pragma once

#include <graphjit/detail/elements.h>
#include <graphjit/effects.h>

namespace graphjit {

namespace data {

/// A position in a dataset. Threads that share one get each element once between them. Its own
/// threads end with its last copy. As an argument of `jit` it is an input, so another iterator with
/// the same types needs no other code.
template <typename T>
class Iterator {
public:
  Iterator(detail::flat::Iterator iterator, detail::Nesting<T> nesting)
      : flat_(std::move(iterator)), nesting_(std::move(nesting)) {}

  /// Raises `EndOfData` at the end. After the error of an element, it goes on with the next one.
  T next(Location where = {}) const { return nesting_(flat_.next(where)); }
  /// Whether there is a next element, as a boolean scalar, and that element or else zeros.
  std::pair<Tensor, T> try_next(Location where = {}) const {
    auto [found, leaves] = flat_.try_next(where);
    return {found, nesting_(std::move(leaves))};
  }

  /// `carry = body(carry, element)` for each element that is left, as one loop of the graph.
  template <typename Init, typename Body>
  detail::ValueOf<Init> reduce(const Init &init, Body body, Location where = {}) const {
    return detail::drain(*this, init, body, where);
  }
  /// The same with no carry. An element that is a tuple may be taken spread out.
  template <typename Body>
  void for_each(Body body, Location where = {}) const {
    auto trip = [&](detail::Nothing, const T &element) -> detail::Nothing {
      return detail::with_carry<T>(body, detail::flatten<T>(element));
    };
    reduce(detail::Nothing(), trip, where);
  }

  /// The position as bytes, from which any iterator of the same pipeline goes on exactly.
  std::string state(Location where = {}) const { return flat_.state(where); }
  void restore(std::string_view state, Location where = {}) const { flat_.restore(state, where); }
  Stats stats(Location where = {}) const { return flat_.stats(where); }

  /// For a loop of C++, outside any trace.
  class Walk {
  public:
    using value_type = T;
    using difference_type = std::ptrdiff_t;

    Walk(Iterator iterator, Location where) : iterator_(std::move(iterator)), where_(where) {
      if (detail::OpScope scope("for", where); is_tracing())
        throw TypeError("a C++ loop cannot go over a dataset in a trace; use for_each or reduce");
      ++*this;
    }
    const T &operator*() const { return *element_; }
    Walk &operator++() {
      element_.reset();
      if (auto [found, element] = iterator_.try_next(where_); found)
        element_.emplace(std::move(element));
      return *this;
    }
    void operator++(int) { ++*this; }
    bool operator==(std::default_sentinel_t) const { return !element_; }

  private:
    Iterator iterator_;
    Location where_;
    std::optional<T> element_;
  };
  Walk begin(Location where = {}) const { return {*this, where}; }
  std::default_sentinel_t end() const { return {}; }

private:
  friend TreeNode<Iterator>;
  detail::flat::Iterator flat_;
  detail::Nesting<T> nesting_;
};

/// A recipe for a sequence of `T`, which is a tensor or any nesting of them. Each stage gives a new
/// dataset, and nothing is read until an iterator asks.
template <typename T>
class Dataset {
public:
  using value_type = T;

  Dataset(detail::flat::Dataset dataset, detail::Nesting<T> nesting = {})
      : flat_(std::move(dataset)), nesting_(std::move(nesting)) {}

  /// `function` is traced and compiled now, and later runs on several elements at once. It takes an
  /// element, spread out if that is a tuple. It may read variables. Its random numbers depend on
  /// the generator's seed, the epoch and the element.
  template <typename F>
  auto map(F function, Location where = {}) const {
    using U = detail::ValueOf<decltype(detail::with_carry<T>(function, {}))>;
    detail::Nesting<U> nesting;
    detail::flat::Dataset mapped = flat_.map(
        [&](const detail::flat::Leaves &leaves) {
          detail::flat::Tree result =
              detail::flatten<U>(detail::with_carry<T>(function, nesting_.tree(leaves)));
          nesting = {result.structure};
          return result.leaves;
        },
        where);
    return Dataset<U>(mapped, nesting);
  }
  /// The elements for which `predicate`, a function as for `map`, is true.
  template <typename F>
  Dataset filter(F predicate, Location where = {}) const {
    return like(flat_.filter(
        [&](const detail::flat::Leaves &leaves) -> detail::flat::Leaves {
          return {Tensor(detail::with_carry<T>(predicate, nesting_.tree(leaves)))};
        },
        where));
  }
  /// The elements of the datasets that `function` makes, a few from each in turn. It is not traced:
  /// it is called now with the first element, for the types, and later with each.
  template <typename F>
  auto interleave(F function, const InterleaveOptions &options = {}, Location where = {}) const {
    using Inner = decltype(detail::with_carry<T>(function, {}));
    auto first = std::make_shared<std::optional<decltype(Inner::nesting_)>>();
    detail::flat::Dataset mixed = flat_.interleave(
        [function, first, where, outer = nesting_](const detail::flat::Leaves &leaves) mutable {
          Inner inner = detail::with_carry<T>(function, outer.tree(leaves));
          if (!*first)
            *first = inner.nesting_;
          (*first)->expect(inner.nesting_.structure, "interleave", where);
          return inner.flat_;
        },
        options, where);
    return Inner(mixed, **first);
  }

  /// Draws at random from a buffer of `size` elements. With no size, the number of elements must be
  /// known, and all are shuffled. Each epoch of a later `repeat` has another order.
  Dataset shuffle(std::optional<int64_t> size = {}, const ShuffleOptions &options = {},
                  Location where = {}) const {
    return like(flat_.shuffle(size, options, where));
  }
  Dataset shuffle(const ShuffleOptions &options, Location where = {}) const {
    return shuffle(std::nullopt, options, where);
  }

  /// With no number, for ever.
  Dataset repeat(std::optional<int64_t> epochs = {}, Location where = {}) const {
    return like(flat_.repeat(epochs, false, where));
  }
  /// `{.with_epoch = true}` gives pairs of the epoch, from 0, and the element.
  Dataset<std::pair<Tensor, T>> repeat(std::optional<int64_t> epochs, WithEpoch,
                                       Location where = {}) const {
    return {flat_.repeat(epochs, true, where), {nesting_.structure}};
  }
  Dataset<std::pair<Tensor, T>> repeat(WithEpoch option, Location where = {}) const {
    return repeat(std::nullopt, option, where);
  }

  /// Stacks elements, which must have one shape.
  Dataset batch(int64_t size, const BatchOptions &options = {}, Location where = {}) const {
    return like(flat_.batch(size, options, where));
  }
  Dataset batch(int64_t size, std::same_as<bool> auto drop_remainder, Location where = {}) const {
    return batch(size, {.drop_remainder = drop_remainder}, where);
  }
  /// Stacks elements, with each axis filled up at its end.
  Dataset padded_batch(int64_t size, const PaddedBatchOptions &options = {},
                       Location where = {}) const {
    return like(flat_.padded_batch(size, options, where));
  }

  Dataset take(int64_t count, Location where = {}) const { return like(flat_.take(count, where)); }
  /// Warns after a shuffle with no seed, since a split made that way leaks.
  Dataset skip(int64_t count, Location where = {}) const { return like(flat_.skip(count, where)); }
  /// Every `count`th element, from the one at `index`.
  Dataset shard(int64_t count, int64_t index, Location where = {}) const {
    return like(flat_.shard(count, index, where));
  }
  /// Makes all ranks of a job take the same number of elements: each ends where the shortest does.
  /// Taking one is a collective, so this is the last stage.
  Dataset in_step(Location where = {}) const { return like(flat_.in_step(false, where)); }
  /// With `{.with_padding = true}` each goes on for as long as the longest, and gives pairs of
  /// whether an element is real, and that element or else zeros.
  Dataset<std::pair<Tensor, T>> in_step(WithPadding, Location where = {}) const {
    return {flat_.in_step(true, where), {nesting_.structure}};
  }
  /// Keeps in memory the first pass that reaches the end, for all later ones.
  Dataset cache() const { return like(flat_.cache()); }
  /// Passes over elements that cannot be read or computed. The iterator's stats count them.
  Dataset skip_errors() const { return like(flat_.skip_errors()); }
  /// Has a thread keep up to `count` elements ready.
  Dataset prefetch(int64_t count = 2, Location where = {}) const {
    return like(flat_.prefetch(count, where));
  }
  Dataset prefetch_to_device(std::string_view device, int64_t count = 2,
                             Location where = {}) const {
    return like(flat_.prefetch_to_device(device, count, where));
  }
  /// Pairs, until the shorter dataset ends.
  template <typename U>
  Dataset<std::pair<T, U>> zip(const Dataset<U> &other, Location where = {}) const {
    std::pair example(nesting_.example(element_specs()),
                      other.nesting_.example(other.element_specs()));
    return {detail::flat::Dataset::zip({flat_, other.flat_}, where),
            {detail::flatten<std::pair<T, U>>(example).structure}};
  }

  /// In a trace, each run of the graph makes a new one.
  Iterator<T> iterator(Location where = {}) const { return {flat_.iterator(where), nesting_}; }
  // These go over a new iterator.
  auto begin(Location where = {}) const { return iterator(where).begin(where); }
  std::default_sentinel_t end() const { return {}; }
  template <typename Init, typename Body>
  detail::ValueOf<Init> reduce(const Init &init, Body body, Location where = {}) const {
    return iterator(where).reduce(init, std::move(body), where);
  }
  template <typename Body>
  void for_each(Body body, Location where = {}) const {
    iterator(where).for_each(std::move(body), where);
  }

  /// The types of the tensors of an element, in order.
  std::vector<Spec> element_specs() const { return flat_.specs(); }
  /// The number of elements, if that is known and finite.
  std::optional<int64_t> size() const { return flat_.size(); }
  const void *id() const { return flat_.id(); }

private:
  template <typename>
  friend class Dataset;
  Dataset like(detail::flat::Dataset dataset) const { return {std::move(dataset), nesting_}; }

  detail::flat::Dataset flat_;
  detail::Nesting<T> nesting_;
};

/// The rows of tensors, or of containers of numbers or strings, in any nesting. Tensors are shared,
/// not copied.
template <typename Columns>
auto from_tensor_slices(const Columns &columns, Location where = {}) {
  using T = detail::ValueOf<decltype(detail::as_columns(columns))>;
  detail::flat::Tree tree = detail::flatten<T>(detail::as_columns(columns));
  return Dataset<T>(detail::flat::Dataset::from_tensor_slices(tree.leaves, where),
                    {tree.structure});
}

/// The integers of Python's `range`, as int64.
inline Dataset<Tensor> range(int64_t start, int64_t stop, int64_t step = 1, Location where = {}) {
  return detail::flat::Dataset::range(start, stop, step, where);
}
inline Dataset<Tensor> range(int64_t stop, Location where = {}) { return range(0, stop, 1, where); }

/// The names of files. A pattern that matches nothing raises.
inline Dataset<Tensor> files(const Paths &paths, Location where = {}) {
  return detail::flat::Dataset::files(paths, where);
}
/// The records of files, which may be compressed with gzip or zlib. Checksums are verified.
inline Dataset<Tensor> tfrecords(const Paths &paths, const RecordOptions &options = {},
                                 Location where = {}) {
  return detail::flat::Dataset::tfrecords(paths, options, where);
}
/// The lines of files, which may be compressed, without their ends.
inline Dataset<Tensor> text_lines(const Paths &paths, const TextOptions &options = {},
                                  Location where = {}) {
  return detail::flat::Dataset::text_lines(paths, options, where);
}

/// The rows of a table, by the names of its columns. The file is read once now, for their types.
inline Dataset<io::Example> csv(const std::string &path, const CsvOptions &options = {},
                                Location where = {}) {
  auto [rows, names] = detail::flat::Dataset::csv(path, options, /*sorts_columns=*/true, where);
  io::Example example;
  for (const std::string &name : names)
    example[name];
  return {rows, {detail::flatten<io::Example>(example).structure}};
}

/// `make()` is called for each pass. It returns a function that gives a `std::optional` of the next
/// element. `spec` is a `Spec`, or any nesting of them. Such an iterator cannot be saved.
template <typename Make, typename Specs>
Dataset<detail::ValueOf<Specs>> from_generator(Make make, const Specs &spec, Location where = {}) {
  using T = detail::ValueOf<Specs>;
  detail::flat::Tree types = detail::flatten<T>(spec);
  detail::Nesting<T> nesting{types.structure};
  auto start = [make, nesting, where]() mutable -> detail::flat::Dataset::Generator {
    return [next = make(), nesting, where]() mutable -> std::optional<detail::flat::Leaves> {
      if (auto element = next())
        return nesting.leaves(*element, "from_generator", where);
      return std::nullopt;
    };
  };
  return {detail::flat::Dataset::from_generator(start, detail::specs_of(types), where), nesting};
}

template <typename T, typename U>
auto zip(const Dataset<T> &first, const Dataset<U> &second, Location where = {}) {
  return first.zip(second, where);
}

/// Passes elements between threads, first in, first out. In a trace, each method but `size` is an
/// op. If a compiled call that puts into the queue fails, the queue is closed with that error.
template <typename T = Tensor>
class Queue {
public:
  /// `spec` is a `Spec`, or any nesting of them.
  template <typename Specs>
  Queue(const Specs &spec, int64_t capacity, Location where = {})
      : nesting_{detail::flatten<T>(spec).structure},
        flat_(detail::specs_of(detail::flatten<T>(spec)), capacity, where) {}

  /// Waits for room. Raises `EndOfData` if the queue is closed.
  void put(const T &element, Location where = {}) const {
    flat_.put(nesting_.leaves(element, "put", where), false, where);
  }
  /// Puts each row.
  void put_many(const T &rows, Location where = {}) const {
    flat_.put(nesting_.leaves(rows, "put_many", where), true, where);
  }

  /// Waits for an element. Once the queue is closed and empty, raises `EndOfData` or the error that
  /// it was closed with.
  T get(Location where = {}) const { return nesting_(flat_.get({}, true, where).second); }
  /// A stack of `count` elements. If a closed queue has fewer, they stay in it.
  T get_many(int64_t count, Location where = {}) const {
    return nesting_(flat_.get(count, true, where).second);
  }
  /// As `get` or `get_many`, but as for an iterator, the plain end is no error.
  std::pair<Tensor, T> try_get(std::optional<int64_t> count = {}, Location where = {}) const {
    auto [found, leaves] = flat_.get(count, false, where);
    return {found, nesting_(std::move(leaves))};
  }

  /// Wakes all who wait. What is in the queue can still be got.
  void close(std::exception_ptr error = nullptr, Location where = {}) const {
    flat_.close(std::move(error), where);
  }

  int64_t size() const { return flat_.size(); }
  const void *id() const { return flat_.id(); }

private:
  detail::Nesting<T> nesting_;
  detail::flat::Queue flat_;
};

template <typename Specs>
Queue(const Specs &, int64_t) -> Queue<detail::ValueOf<Specs>>;

/// The scalar of the dtype `resource` that stands for a dataset or a queue, and keeps it alive.
/// A loaded graph takes one for each that it had captured when it was saved.
template <typename Source>
  requires requires(const Source &source) { source.size(), source.id(); }
Tensor handle_of(const Source &source) {
  return detail::handle_at(source.id());
}

} // namespace data

template <typename T>
struct TreeNode<data::Iterator<T>> {
  using Types = detail::flat::ElementTypes;

  static void write(TreeWriter &writer, const data::Iterator<T> &iterator) {
    writer.leaf(iterator.flat_.handle());
    writer.constant(
        detail::flat::Constant::of(Types(iterator.flat_.specs(), iterator.nesting_.structure)));
  }
  static data::Iterator<T> read(TreeReader &reader) {
    const auto &[specs, structure] = reader.constant().get<Types>();
    return {{reader.leaf(), specs}, {structure}};
  }
};

} // namespace graphjit
