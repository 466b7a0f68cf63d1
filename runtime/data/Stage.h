// What the cursors of stages share.

#pragma once

#include "runtime/data/Dataset.h"

namespace graphjit::runtime {

/// Marks a failure that has overtaken elements, or stands among batches of them.
inline void displace(Item &item) {
  Error error = *item.failure;
  error.holds_place = false;
  item.failure = fail(std::move(error));
}

/// A stage with one cursor over its input.
class Stage : public Cursor {
public:
  Stage(const Pass &pass, const DatasetRef &source)
      : Cursor(pass), type(source->facts.type), input(source->open(pass)) {}

protected:
  void archive_position(Archive &archive) override { input->archive(archive); }

  const ElementType &type;
  CursorPtr input;
};

inline int64_t divide_up(int64_t count, int64_t by) {
  return count == 0 ? 0 : (count - 1) / by + 1;
}

} // namespace graphjit::runtime
