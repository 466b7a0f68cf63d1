// A dataset is an immutable recipe for a sequence of elements. A cursor is one pass over it.

#pragma once

#include "runtime/data/Archive.h"
#include "runtime/data/Session.h"

#include <optional>

namespace graphjit::runtime {

class Cursor;
class Dataset;
using DatasetRef = Ref<const Dataset>;
using CursorPtr = std::unique_ptr<Cursor>;

/// What a cursor is opened with.
struct Pass {
  /// For the input of a `repeat`, whose first epoch is a plain pass.
  Pass in_epoch(uint64_t index) const {
    return {session, meter, root, index == 0 ? epoch : mix(mix(epoch, repeats), index),
            repeats + 1};
  }
  /// For the dataset that `interleave` has made of the element with `key`.
  Pass through(const Dataset &inner, uint64_t key) const {
    return {session, meter, inner, mix(epoch, key)};
  }
  /// For `input`, which is this stage's number `slot`.
  Pass of_input(const Dataset &input, size_t slot) const;

  Session &session;
  Meter &meter;
  /// The last stage of the pipeline.
  const Dataset &root;
  /// Stands for the epochs of all the stages downstream.
  uint64_t epoch = 0;
  /// How many of those repeat, which tells the epochs (0, 1) from (1, 0).
  uint64_t repeats = 0;
  /// The dataset that the cursor is of.
  const Dataset *stage = nullptr;
};

/// Used by one thread at a time.
class Cursor {
public:
  explicit Cursor(const Pass &pass) : pass(pass) {}
  virtual ~Cursor() = default;

  /// False at the end, and from then on. After an item with a failure, the cursor goes on with what
  /// follows. It may throw `Interrupted`, and then has lost nothing.
  bool next(Item &item);
  /// Saves the position, or loads it into a new cursor. That one finds the end anew, since its
  /// pipeline may have more epochs or longer files.
  void archive(Archive &archive) { archive_position(archive); }

protected:
  virtual bool pull(Item &item) = 0;
  virtual void archive_position(Archive &archive) = 0;

  const Pass pass;

private:
  bool ended = false;
  uint8_t pulls = 0;
};

class Dataset : public Object {
public:
  static constexpr int64_t unknown = -1;
  static constexpr int64_t endless = -2;

  struct Facts {
    const char *stage;
    ElementType type;
    /// The number of elements, if none fails.
    int64_t count = unknown;
    /// The stage's settings, as far as a saved position depends on them.
    std::string settings{};
    std::vector<DatasetRef> inputs{};
    bool may_fail = false;
    /// Whether each iterator has another order.
    bool is_reordered = false;
    /// Where iterators deliver the numbers. By default it is the first that an input has.
    std::optional<gj_device> device{};
    /// What the user calls the parts of an element, if that is known.
    std::string names{};
  };

  /// A cursor may refer to what this holds, since the dataset outlives it.
  using Open = std::function<CursorPtr(const Pass &)>;
  /// Sets the parts of the element at an index, and gives its index in the source.
  using Lookup = std::function<int64_t(int64_t, Arrays &)>;

  Dataset(Facts facts, Open open, Lookup lookup = nullptr);

  /// `pass` is that of the stage whose input number `slot` this is.
  CursorPtr open(const Pass &pass, size_t slot = 0) const;
  /// The whole pipeline, such as "range(5).batch(2)".
  std::string describe() const;
  DatasetRef with_names(std::string names) const;
  /// Saves what a position depends on, or refuses that of another pipeline.
  void archive_identity(Archive &archive) const;

  gj_device device() const { return facts.device.value_or(GJ_HOST); }

  const Facts facts;
  /// How many cursors a pass opens, with those of the inputs.
  const int64_t stages;
  /// Null unless elements can be had in any order.
  const Lookup lookup;
  /// Of a shuffle: whether a `skip` has been made of it, so that a `take` is the rest of a split,
  /// and whether a `repeat` has been made of either.
  mutable std::atomic<bool> is_split = false;
  mutable std::atomic<bool> has_repeated_part = false;

private:
  const Open opener;
};

/// A dataset whose cursors are made as `C(pass, settings...)`, from copies that it keeps.
template <typename C, typename... Settings>
DatasetRef make_dataset(Dataset::Facts facts, Settings... settings) {
  return make<Dataset>(std::move(facts), [... settings = std::move(settings)](const Pass &pass) {
    return std::make_unique<C>(pass, settings...);
  });
}

} // namespace graphjit::runtime
