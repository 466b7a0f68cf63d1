// Iterators and queues in the C interface.

#include "runtime/capi/Boundary.h"
#include "runtime/data/Iterator.h"
#include "runtime/data/Queue.h"

using namespace graphjit::runtime;

namespace {

struct HeldElement final : Object {
  HeldElement() : Object("<element>") {}
  Item item;
};

} // namespace

const gj_handle *gj_iterator_state(const gj_handle *iterator) {
  return guard_making(__func__, [&] {
    return String::copy_of(object_as<Iterator>(iterator, "an iterator").save());
  });
}

gj_status gj_iterator_restore(const gj_handle *iterator, const char *state, int64_t length) {
  return guard(__func__, [&] {
    check_at_least("the length", length, 0);
    object_as<Iterator>(iterator, "an iterator")
        .restore({state, state ? static_cast<size_t>(length) : 0});
  });
}

const gj_handle *gj_queue(const gj_tensor *types, int32_t count, int64_t capacity) {
  return guard_making(__func__, [&] {
    check_at_least("the capacity", capacity, 1);
    return make<Queue>(element_type_of(types, count), capacity);
  });
}

gj_status gj_queue_put(const gj_handle *queue, const gj_tensor *parts, int32_t count) {
  return guard(__func__, [&] {
    if (Failure failure = object_as<Queue>(queue, "a queue").put(copies_of(parts, count), false))
      throw Error(*failure);
  });
}

gj_status gj_queue_close(const gj_handle *queue) {
  return guard(__func__, [&] { object_as<Queue>(queue, "a queue").close(); });
}

gj_status gj_next(const gj_handle *source, gj_tensor *parts, int32_t count,
                  const gj_handle **element) {
  return guard(__func__, [&] {
    if (!parts || !element)
      reject("an argument is null");
    *element = nullptr;
    auto *iterator = dynamic_cast<Iterator *>(Object::of(source));
    Queue *queue = iterator ? nullptr : &object_as<Queue>(source, "an iterator or a queue");
    const ElementType &type = queue ? queue->type : iterator->dataset->facts.type;
    if (count != std::ssize(type))
      reject("an element has ", type.size(), " tensors, not ", count);

    Ref<HeldElement> held = make<HeldElement>();
    Item &item = held->item;
    if (queue)
      item.failure = queue->get(item.parts);
    else if (!iterator->next(item))
      throw Error{GJ_END_OF_DATA, "the iterator has no more elements"};
    if (item.failure)
      throw Error(*item.failure);
    std::ranges::transform(item.parts, parts, &Array::view);
    *element = gj_retain(held.get());
  });
}
