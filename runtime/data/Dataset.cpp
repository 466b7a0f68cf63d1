#include "runtime/data/Dataset.h"

#include "runtime/base/Waiting.h"

#include <absl/strings/str_cat.h>

namespace graphjit::runtime {

bool Cursor::next(Item &item) {
  if (ended)
    return false;
  // A search that never waits and never ends must be stoppable too.
  if (++pulls == 0)
    InterruptScope::check();
  Charge charge(&pass.meter.serial);
  pass.session.end_if_forked();
  ended = !pull(item);
  pass.session.end_if_forked();
  pass.meter.elements += !ended && !item.failure ? 1 : 0;
  return !ended;
}

void Cursor::archive(Archive &archive) {
  archive.number(ended);
  if (!ended)
    archive_position(archive);
}

static Dataset::Facts inherit(Dataset::Facts facts) {
  for (const DatasetRef &input : facts.inputs) {
    facts.may_fail |= input->facts.may_fail;
    facts.is_reordered |= input->facts.is_reordered;
    facts.device = facts.device ? facts.device : input->facts.device;
  }
  return facts;
}

static int64_t count_stages(const std::vector<DatasetRef> &inputs) {
  int64_t count = 1;
  for (const DatasetRef &input : inputs)
    count += input->stages;
  return count;
}

Dataset::Dataset(Facts facts, Open open, Lookup lookup)
    : Object("<dataset>"), facts(inherit(std::move(facts))),
      stages(count_stages(this->facts.inputs)), lookup(std::move(lookup)), opener(std::move(open)) {
}

CursorPtr Dataset::open(const Pass &pass, size_t slot) const {
  return opener({pass.session, pass.meter.input(slot, facts.stage), pass.epoch});
}

std::string Dataset::describe() const {
  std::string arguments = facts.settings;
  for (size_t i = 1; i < facts.inputs.size(); ++i)
    absl::StrAppend(&arguments, arguments.empty() ? "" : ", ", facts.inputs[i]->describe());
  return absl::StrCat(facts.inputs.empty() ? "" : facts.inputs[0]->describe() + ".", facts.stage,
                      "(", arguments, ")");
}

} // namespace graphjit::runtime
