#include "compiler/import/tensorflow/Control.h"

#include <graphjit/control.h>
#include <graphjit/ops.h>

#include "compiler/frontend/control/Branches.h"
#include "compiler/frontend/ops/Fail.h"
#include "compiler/import/tensorflow/Lists.h"

namespace graphjit::importing::tensorflow {

using detail::fail;

namespace {

/// Parts the key of an array from the source of a gradient. No name of a node has it.
constexpr char kGradientMark = '\n';

/// The key of the array that `key` is a gradient of, or else `key`.
std::string arrayOf(const std::string &key) { return key.substr(0, key.rfind(kGradientMark)); }

std::string describeList(const std::string &key) { return "the list \"" + key + '"'; }

/// Tensors from outside that are the same on all paths are left out.
struct Crossing {
  flat::Tree flatten(const Values &values) const {
    flat::Tree tree;
    for (auto [layout, value] : llvm::zip_equal(layouts, values))
      if (layout)
        layout->flatten(value, tree.leaves);
    return tree;
  }

  Values unflatten(const flat::Tree &tree, Values values) const {
    std::span<const Tensor> leaves = tree.leaves;
    for (auto [layout, value] : llvm::zip_equal(layouts, values))
      if (layout)
        value = layout->unflatten(leaves);
    return values;
  }

  std::vector<std::optional<Layout>> layouts;
};

/// `values`, and then the lists of `heap` that `model` has.
Values withLists(Values values, const Heap &heap, const Heap &model) {
  for (const std::string &key : llvm::make_first_range(model.lists)) {
    auto found = heap.lists.find(key);
    values.push_back(found == heap.lists.end() ? Value() : found->second);
  }
  return values;
}

/// The reverse of `withLists`.
Values takeLists(Values values, Heap &heap) {
  for (Value &list : llvm::reverse(llvm::make_second_range(heap.lists))) {
    list = values.back();
    values.pop_back();
  }
  return values;
}

/// What the arms of a branch give, and leave on the heap.
class Arms {
public:
  Arms(const Heap &heap, llvm::function_ref<std::string(size_t)> nameOf)
      : before(heap), nameOf(nameOf) {}

  /// Call inside the arm.
  void add(Values results, const Heap &heap) {
    if (!arms.empty() && results.size() != arms.front().results.size())
      fail<ValueError>("the branches differ in their number of results");
    Arm &arm = arms.emplace_back(std::move(results), heap);
    llvm::append_range(arm.layouts, llvm::map_range(arm.results, Layout::of));
    for (const auto &[key, list] : heap.lists) {
      arm.listLayouts[key] = Layout::of(list);
      after.lists.try_emplace(key, list);
    }
  }

  /// Call inside each arm in turn, once all have been added.
  flat::Tree yield(size_t i) {
    if (i == 0)
      joinAll();
    arms[i].heap.adoptGradients(after);
    return crossing.flatten(withLists(arms[i].results, arms[i].heap, after));
  }

  Values finish(const flat::Tree &tree, Heap &heap) const {
    heap = after;
    return takeLists(crossing.unflatten(tree, withLists(arms.front().results, after, after)), heap);
  }

  const Heap before;

private:
  struct Arm {
    Values results;
    Heap heap;
    std::vector<Layout> layouts{};
    std::map<std::string, Layout> listLayouts{};
  };

  void joinAll() {
    for (const std::string &key : llvm::make_first_range(after.lists))
      for (Arm &arm : arms) {
        // A gradient that the arm is yet to adopt will be zeros like its array.
        bool adopts = !arm.heap.lists.contains(key) && arm.heap.lists.contains(arrayOf(key));
        arm.layouts.push_back(adopts ? Layout::join(Layout::of(Value(Kind::Zeros)),
                                                    arm.listLayouts[arrayOf(key)], key)
                                     : arm.listLayouts[key]);
      }
    std::vector<Values> all;
    all.reserve(arms.size());
    for (const Arm &arm : arms)
      all.push_back(withLists(arm.results, arm.heap, after));
    size_t count = arms.front().results.size();
    for (auto [i, first] : llvm::enumerate(all.front())) {
      std::optional<Layout> &joined = crossing.layouts.emplace_back();
      if (llvm::all_of(all, [&](const Values &values) { return values[i].isSameAs(first); }))
        continue;
      for (const Arm &arm : arms)
        joined = &arm == &arms.front()
                     ? arm.layouts[i]
                     : Layout::join(*joined, arm.layouts[i], i < count ? nameOf(i) : "a list");
    }
  }

  llvm::function_ref<std::string(size_t)> nameOf;
  std::vector<Arm> arms;
  /// Each list that some arm has.
  Heap after;
  Crossing crossing;
};

/// What is known of the values that pass from trip to trip, which widens until the body keeps it.
/// A list is carried only once the body has been seen to change it.
class Trips {
public:
  /// Thrown out of the body, to trace it anew.
  struct Widened {};

  Trips(const Heap &heap, const std::vector<Carry> &carries) : before(heap), carries(carries) {
    for (const Carry &carry : carries) {
      Layout layout = Layout::of(carry.value);
      // A number that is not fixed is likely a counter, and its first value tells nothing.
      if (layout.dims.empty())
        layout.facts.clear();
      crossing.layouts.push_back(carry.isFixed ? std::nullopt : std::optional(layout));
    }
  }

  /// The values before the first trip, with the lists.
  Values start() {
    before.adoptGradients(after);
    Values values;
    for (const Carry &carry : carries)
      values.push_back(carry.value);
    crossing.layouts.resize(carries.size());
    for (const auto &[key, list] : before.lists) {
      std::optional<Layout> &layout = crossing.layouts.emplace_back();
      if (auto changed = changedLists.find(key); changed != changedLists.end())
        layout = changed->second =
            Layout::join(changed->second, Layout::of(list), describeList(key));
    }
    return withLists(values, before, before);
  }

  flat::Tree finish(const Values &next, const Heap &heap) {
    after = heap;
    bool hasWidened = false;
    auto widen = [&](Layout &layout, const Value &value, const std::string &what) {
      Layout joined = Layout::join(layout, Layout::of(value), what);
      hasWidened |= std::exchange(layout, joined) != joined;
    };
    for (auto [carry, value, layout] : llvm::zip_first(carries, next, crossing.layouts))
      if (layout)
        widen(*layout, value, carry.name);
    for (const auto &[key, list] : heap.lists) {
      auto old = before.lists.find(key);
      if (old == before.lists.end() ? !before.lists.contains(arrayOf(key))
                                    : !changedLists.contains(key) && list.isSameAs(old->second))
        continue;
      auto [changed, isNew] = changedLists.try_emplace(key, Layout::of(list));
      hasWidened |= isNew;
      widen(changed->second, list, describeList(key));
    }
    if (hasWidened)
      throw Widened();
    return crossing.flatten(withLists(next, heap, before));
  }

  Heap before;
  Crossing crossing;

private:
  const std::vector<Carry> &carries;
  std::map<std::string, Layout> changedLists;
  /// Only its keys may be used: its tensors are those of a body that was given up.
  Heap after;
};

} // namespace

Value &Heap::operator[](const Value &handle) {
  auto found = lists.find(handle.as(Kind::Handle).label);
  if (found == lists.end())
    fail<ValueError>(describeList(handle.label), " is used after the trip of a loop that made it");
  return found->second;
}

Value Heap::add(const std::string &key, Value list) {
  lists[key] = std::move(list);
  return Value(Kind::Handle, {}, key);
}

Value Heap::gradientOf(const Value &handle, std::string_view source) {
  std::string key = handle.label + kGradientMark + std::string(source);
  return add(key, lists.contains(key) ? lists[key] : zerosLike((*this)[handle]));
}

bool Heap::isGradient(const Value &handle) {
  return llvm::is_contained(handle.label, kGradientMark);
}

bool Heap::adoptGradients(const Heap &other) {
  size_t count = lists.size();
  for (const std::string &key : llvm::make_first_range(other.lists))
    if (auto array = lists.find(arrayOf(key)); array != lists.end() && !lists.contains(key))
      lists[key] = zerosLike(array->second);
  return lists.size() != count;
}

Values branch(Heap &heap, const Tensor &selector, size_t count,
              llvm::function_ref<Values(size_t)> arm,
              llvm::function_ref<std::string(size_t)> nameOf) {
  bool isBoolean = selector.dtype() == bool_;
  Tensor chosen = prim::reshape(selector, {});
  auto last = static_cast<int64_t>(count) - 1;
  if (!isBoolean)
    chosen = where(chosen < 0 || chosen > last, last, astype(chosen, int64));
  // Graphs branch on ranks and static sizes, and the other arm may then make no sense.
  if (std::optional<Ints> known = count == 1 ? Ints{0} : knownInts(chosen))
    return arm(known->front());

  Arms arms(heap, nameOf);
  auto run = [&](size_t i) {
    heap = arms.before;
    arms.add(arm(isBoolean ? 1 - i : i), heap);
  };
  flat::Tree tree = detail::branch(chosen, count, run, [&](size_t i) { return arms.yield(i); });
  return arms.finish(tree, heap);
}

Values loop(Heap &heap, const std::vector<Carry> &carries,
            llvm::function_ref<Tensor(const Values &)> test,
            llvm::function_ref<Values(const Values &)> body) {
  Trips trips(heap, carries);
  for (;;) {
    Values start = trips.start();
    auto enter = [&](const flat::Tree &tree) {
      heap = trips.before;
      return takeLists(trips.crossing.unflatten(tree, start), heap);
    };
    auto holds = [&](const flat::Tree &tree) {
      Values values = enter(tree);
      Heap unchanged = heap;
      Tensor predicate = test(values);
      for (const auto &[key, list] : unchanged.lists)
        if (!list.isSameAs(heap.lists[key]))
          fail<ValueError>("the condition of the loop changes ", describeList(key),
                           "; only its body may");
      return predicate;
    };
    auto trip = [&](const flat::Tree &tree) {
      Values next = body(enter(tree));
      return trips.finish(next, heap);
    };
    try {
      return enter(flat::while_loop(holds, trip, trips.crossing.flatten(start)));
    } catch (const Trips::Widened &) {
      continue;
    }
  }
}

} // namespace graphjit::importing::tensorflow
