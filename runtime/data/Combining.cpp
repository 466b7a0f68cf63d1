// The stages that draw on several datasets.

#include "runtime/data/Stage.h"
#include "runtime/data/Stages.h"

#include <absl/strings/str_cat.h>

#include <algorithm>

namespace graphjit::runtime {
namespace {

class Zip final : public Cursor {
public:
  Zip(const Pass &pass, const std::vector<DatasetRef> &sources) : Cursor(pass), sources(sources) {
    for (const DatasetRef &source : sources)
      inputs.push_back(source->open(pass, inputs.size()));
  }

  bool pull(Item &item) override {
    while (pulled.size() < inputs.size()) {
      if (is_misaligned || !inputs[pulled.size()]->next(item))
        return false;
      if (item.failure && !item.failure->holds_place) {
        is_misaligned = true;
        Error error = *item.failure;
        error.message += "; zip cannot tell which elements belong together after this";
        error.is_skippable = false;
        item.failure = fail(std::move(error));
        return true;
      }
      pulled.push_back(std::move(item));
    }
    item = {.origin = pulled[0].origin, .key = pulled[0].key};
    for (Item &side : pulled) {
      std::ranges::move(side.parts, std::back_inserter(item.parts));
      if (side.failure && (!item.failure || item.failure->is_skippable))
        item.failure = side.failure;
    }
    pulled.clear();
    return true;
  }

  void archive_position(Archive &archive) override {
    archive.number(is_misaligned);
    int64_t held = std::ssize(pulled);
    archive.count(held, std::ssize(inputs));
    pulled.resize(held);
    for (int64_t i = 0; i < held; ++i)
      archive.item(pulled[i], sources[i]->facts.type);
    for (const CursorPtr &input : inputs)
      input->archive(archive);
  }

private:
  const std::vector<DatasetRef> &sources;
  std::vector<CursorPtr> inputs;
  std::vector<Item> pulled;
  bool is_misaligned = false;
};

class Interleave final : public Stage {
public:
  Interleave(const Pass &pass, const DatasetRef &source, const Expand &expand, int64_t cycle,
             int64_t block)
      : Stage(pass, source), expand(expand), cycle(cycle), block(block) {}

  bool pull(Item &item) override {
    while (true) {
      if (turn == std::ssize(lanes)) {
        if (turn < cycle && input->next(item)) {
          if (!add_lane(item))
            return true;
        } else if (lanes.empty()) {
          return false;
        } else {
          turn = 0;
        }
      }
      if (taken < block && lanes[turn].cursor->next(item)) {
        ++taken;
        return true;
      }
      if (std::exchange(taken, 0) == block) {
        ++turn;
      } else {
        lanes[turn].cursor.reset();
        lanes.erase(lanes.begin() + turn);
      }
    }
  }

  void archive_position(Archive &archive) override {
    int64_t count = std::ssize(lanes);
    archive.count(count, cycle);
    archive.count(turn, count);
    archive.count(taken, block);
    for (int64_t i = 0; i < count; ++i) {
      Item element = archive.is_loading() ? Item() : lanes[i].element;
      archive.item(element, type);
      if (archive.is_loading() && !add_lane(element))
        throw Archive::Refusal{element.failure->message};
      lanes[i].dataset->archive_identity(archive);
      lanes[i].cursor->archive(archive);
    }
    input->archive(archive);
  }

private:
  struct Lane {
    Item element;
    DatasetRef dataset;
    CursorPtr cursor;
  };

  bool add_lane(Item &element) {
    DatasetRef dataset = element.failure ? nullptr : expand(element);
    if (dataset)
      lanes.push_back({element, dataset, dataset->open(pass.through(*dataset, element.key), 1)});
    else
      displace(element);
    return static_cast<bool>(dataset);
  }

  const Expand &expand;
  int64_t cycle, block;
  std::vector<Lane> lanes;
  /// The lane whose turn it is, and how many it has given in this turn.
  int64_t turn = 0;
  int64_t taken = 0;
};

} // namespace

DatasetRef zip(std::vector<DatasetRef> inputs) {
  Dataset::Facts facts{"zip", {}, Dataset::endless, "", inputs};
  for (const DatasetRef &input : inputs) {
    std::ranges::copy(input->facts.type, std::back_inserter(facts.type));
    if (int64_t count = input->facts.count; count != Dataset::endless)
      facts.count = facts.count == Dataset::endless ? count : std::min(facts.count, count);
  }
  return make_dataset<Zip>(std::move(facts), std::move(inputs));
}

DatasetRef interleave(DatasetRef input, Expand expand, ElementType type, int64_t cycle,
                      int64_t block) {
  return make_dataset<Interleave>(
      {"interleave", type, Dataset::unknown, absl::StrCat(cycle, ", ", block), {input}, true},
      input, std::move(expand), cycle, block);
}

} // namespace graphjit::runtime
