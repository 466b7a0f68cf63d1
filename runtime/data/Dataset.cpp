#include "runtime/data/Dataset.h"

#include "runtime/base/Waiting.h"

#include <absl/strings/str_cat.h>

namespace graphjit::runtime {

Pass Pass::of_input(const Dataset &input, size_t slot) const {
  return {session, meter.input(slot, input.facts.stage), root, epoch, repeats, &input};
}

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
  return opener(pass.of_input(*this, slot));
}

std::string Dataset::describe() const {
  std::string arguments = facts.settings;
  for (size_t i = 1; i < facts.inputs.size(); ++i)
    absl::StrAppend(&arguments, arguments.empty() ? "" : ", ", facts.inputs[i]->describe());
  return absl::StrCat(facts.inputs.empty() ? "" : facts.inputs[0]->describe() + ".", facts.stage,
                      "(", arguments, ")");
}

DatasetRef Dataset::with_names(std::string names) const {
  Facts named = facts;
  named.names = std::move(names);
  return make<Dataset>(std::move(named), opener, lookup);
}

/// Buffers hold bare parts, so these must mean the same in each stage.
static void archive_parts(Archive &archive, const Dataset::Facts &facts) {
  std::string dtypes;
  for (const ArrayType &part : facts.type)
    absl::StrAppend(&dtypes, dtypes.empty() ? "" : ", ", ArrayType{part.dtype}.str());
  for (const std::string &own : {dtypes, facts.names}) {
    std::string saved = own;
    archive.text(saved);
    if (saved != own && !saved.empty() && !own.empty())
      throw Archive::Refusal{absl::StrCat("the elements of ", facts.stage, " have ", saved,
                                          " in the state, and ", own, " here")};
  }
  for (const DatasetRef &input : facts.inputs)
    archive_parts(archive, input->facts);
}

void Dataset::archive_identity(Archive &archive) const {
  std::string own = describe() + " of";
  for (const ArrayType &part : facts.type)
    absl::StrAppend(&own, " ", part.str());
  std::string saved = own;
  archive.text(saved);
  if (saved != own)
    throw Archive::Refusal{absl::StrCat("the state is that of ", saved, ", and this is ", own)};
  archive_parts(archive, facts);
}

} // namespace graphjit::runtime
