// Datasets, iterators and queues whose elements are plain lists of tensors. The templates of
// <graphjit/data.h> add the nesting, as the Python package does, and tell what each function
// means.

#pragma once

#include <graphjit/data/options.h>
#include <graphjit/detail/flat.h>

namespace graphjit::detail::flat {

using Leaves = std::vector<Tensor>;

class GRAPHJIT_API Iterator {
public:
  /// `handle` may be traced.
  Iterator(Tensor handle, std::vector<Spec> specs)
      : handle_(std::move(handle)), specs_(std::move(specs)) {}

  Leaves next(Location where = {}) const;
  std::pair<Tensor, Leaves> try_next(Location where = {}) const;
  std::string state(Location where = {}) const;
  void restore(std::string_view state, Location where = {}) const;
  data::Stats stats(Location where = {}) const;

  /// A scalar of the dtype `resource`.
  const Tensor &handle() const { return handle_; }
  const std::vector<Spec> &specs() const { return specs_; }

  // For a host language whose lock the threads of an iterator may need.

  /// `wrapper` runs each `wait` for such threads to end.
  static void set_wait_wrapper(void (*wrapper)(const std::function<void()> &wait));
  /// Stops the background work of all iterators until more elements are asked for.
  static void pause_all();

private:
  Tensor handle_;
  std::vector<Spec> specs_;
};

class GRAPHJIT_API Dataset {
public:
  /// Gives the elements of one pass, and then nothing.
  using Generator = std::function<std::optional<Leaves>()>;

  static Dataset from_tensor_slices(const Leaves &tensors, Location where = {});
  static Dataset range(int64_t start, int64_t stop, int64_t step, Location where = {});
  static Dataset files(const data::Paths &paths, Location where = {});
  static Dataset tfrecords(const data::Paths &paths, const data::RecordOptions &options,
                           Location where = {});
  static Dataset text_lines(const data::Paths &paths, const data::TextOptions &options,
                            Location where = {});
  /// Also gives the names of the columns, which are in the order of the file or of the names.
  static std::pair<Dataset, std::vector<std::string>> csv(const std::string &path,
                                                          const data::CsvOptions &options,
                                                          bool sorts_columns, Location where = {});
  static Dataset from_generator(std::function<Generator()> start, const std::vector<Spec> &specs,
                                Location where = {});
  static Dataset zip(const std::vector<Dataset> &datasets, Location where = {});

  // These two trace their function before they return.
  Dataset map(const HostFunction &function, Location where = {}) const;
  Dataset filter(const HostFunction &predicate, Location where = {}) const;

  Dataset shuffle(std::optional<int64_t> size, const data::ShuffleOptions &options,
                  Location where = {}) const;
  Dataset repeat(std::optional<int64_t> epochs, bool with_epoch, Location where = {}) const;
  Dataset batch(int64_t size, const data::BatchOptions &options, Location where = {}) const;
  Dataset padded_batch(int64_t size, const data::PaddedBatchOptions &options,
                       Location where = {}) const;
  Dataset interleave(std::function<Dataset(const Leaves &)> function,
                     const data::InterleaveOptions &options, Location where = {}) const;
  Dataset take(int64_t count, Location where = {}) const;
  Dataset skip(int64_t count, Location where = {}) const;
  Dataset shard(int64_t count, int64_t index, Location where = {}) const;
  Dataset in_step(bool with_padding, Location where = {}) const;
  Dataset cache() const;
  Dataset skip_errors() const;
  Dataset prefetch(int64_t count, Location where = {}) const;
  Dataset prefetch_to_device(std::string_view device, int64_t count, Location where = {}) const;

  Iterator iterator(Location where = {}) const;
  std::vector<Spec> specs() const;
  std::optional<int64_t> size() const;
  /// Such as "range(5 from 0 by 1).batch(2)".
  std::string str() const;
  const void *id() const { return handle_.data(); }

  // For a host language.

  /// The same dataset, which refuses the state of one whose tensors have other `names`.
  Dataset with_names(std::string names) const;
  /// `handler` gets the warnings of stages, which otherwise go to standard error.
  static void set_warning_handler(void (*handler)(const std::string &message));

private:
  friend struct DatasetAccess;
  explicit Dataset(Tensor handle) : handle_(std::move(handle)) {}
  Tensor handle_;
};

class GRAPHJIT_API Queue {
public:
  Queue(std::vector<Spec> specs, int64_t capacity, Location where = {});

  void put(const Leaves &element, bool many, Location where = {}) const;
  /// With a `count`, a stack of that many. The first result is as of `Iterator::try_next`.
  std::pair<Tensor, Leaves> get(std::optional<int64_t> count, bool is_required,
                                Location where = {}) const;
  void close(std::exception_ptr error, Location where = {}) const;

  int64_t size() const;
  const std::vector<Spec> &specs() const { return specs_; }
  const void *id() const { return handle_.data(); }

private:
  std::vector<Spec> specs_;
  Tensor handle_;
  Tensor producer_;
};

} // namespace graphjit::detail::flat
