// Blocks come in size classes, four to each doubling. A released block goes to its thread's cache
// if it is small and there is room, and otherwise to the pool that all threads share. So a steady
// workload makes no system call and meets no page fault.

#include "runtime/core/Allocator.h"

#include "runtime/core/Machine.h"

#include <pthread.h>
#include <stddef.h>
#include <stdlib.h>
#include <sys/mman.h>

namespace graphjit::runtime {
namespace {

constexpr int64_t kib = 1024;
constexpr int64_t mib = kib * kib;
constexpr int64_t huge_page = 2 * mib;
/// ASan sees only the C library's heap. For it, each block comes from there, is no larger than was
/// asked for, and goes back as soon as it is released.
constexpr bool is_watched = __has_feature(address_sanitizer);

constexpr int32_t class_of(int64_t bytes) {
  auto last = static_cast<uint64_t>(bytes > 0 ? bytes - 1 : 0);
  int32_t shift = 61 - __builtin_clzll(last | 256);
  return 4 * (shift - 6) + static_cast<int32_t>(last >> shift);
}

constexpr int64_t capacity_of(int32_t size_class) {
  return size_class < 4 ? int64_t{64} * (size_class + 1)
                        : int64_t{size_class % 4 + 5} << (size_class / 4 + 5);
}

static_assert(capacity_of(class_of(0)) == 64 && capacity_of(class_of(256)) == 256 &&
              capacity_of(class_of(257)) == 320 && capacity_of(class_of(mib)) == mib);

constexpr int64_t largest_block = int64_t{1} << 47;
constexpr int32_t class_count = class_of(largest_block) + 1;
constexpr int32_t thread_class_count = class_of(64 * kib) + 1;
constexpr int64_t thread_cache_bytes = is_watched ? 0 : mib;
/// Blocks from this size on are mapped one by one, so that freeing one returns its pages.
constexpr int64_t least_mapped = is_watched ? INT64_MAX : 128 * kib;

/// Lies just before the bytes of a block.
struct alignas(block_alignment) Header {
  Header *next;
  int64_t capacity;
  int32_t size_class;
  /// Null for a block from the C library's heap.
  void *mapping;
  int64_t mapped_bytes;
  void *unused[2];
  /// Tells the copies of this pool in a process apart. Its place is part of the ABI.
  void (*release)(void *) = runtime::release;
};
static_assert(sizeof(Header) == block_alignment &&
              offsetof(Header, release) == block_alignment - sizeof(void *));

void push(Header *&list, Header *block) {
  block->next = list;
  list = block;
}

Header *pop(Header *&list) {
  Header *block = list;
  if (block)
    list = block->next;
  return block;
}

//===----------------------------------------------------------------------===//
// Blocks from the system
//===----------------------------------------------------------------------===//

Header *take_from_heap(int64_t capacity) {
  void *memory = nullptr;
  if (posix_memalign(&memory, block_alignment, sizeof(Header) + capacity) != 0)
    return nullptr;
  auto *block = static_cast<Header *>(memory);
  *block = {.capacity = capacity};
  return block;
}

/// `serial` staggers blocks within a page, so that the streams of one loop use different cache
/// sets.
Header *take_mapping(int64_t capacity, uint64_t serial) {
  bool huge = capacity >= huge_page;
  int64_t stagger = static_cast<int64_t>(serial * 9 % 64) * block_alignment;
  int64_t used = stagger + block_alignment + capacity;
  int64_t mapped = used + (huge ? huge_page : 0);
  void *mapping = mmap(nullptr, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED)
    return nullptr;
  auto *start = static_cast<char *>(mapping);
  if (huge) {
    start = __builtin_align_up(start, huge_page);
    madvise(start, used, MADV_HUGEPAGE);
  }
  auto *block = reinterpret_cast<Header *>(start + stagger);
  *block = {.capacity = capacity, .mapping = mapping, .mapped_bytes = mapped};
  return block;
}

void give_to_system(Header *block) {
  if (block->mapping)
    munmap(block->mapping, block->mapped_bytes);
  else
    free(block);
}

//===----------------------------------------------------------------------===//
// The shared pool
//===----------------------------------------------------------------------===//

/// Used only through `LockedPool`.
class Pool {
public:
  Header *take(int64_t bytes) {
    int32_t size_class = class_of(bytes);
    last_use[size_class] = ++clock;
    if (Header *block = pop(lists[size_class])) {
      cached -= block->capacity;
      return block;
    }
    int64_t capacity = is_watched ? bytes + (bytes == 0) : capacity_of(size_class);
    int64_t in_use = reserved - cached + capacity;
    if (in_use > limit)
      return nullptr;
    shrink_to(limit - in_use);
    Header *block = take_fresh(capacity);
    if (!block) {
      shrink_to(0);
      block = take_fresh(capacity);
    }
    if (!block)
      return nullptr;
    block->size_class = size_class;
    reserved += capacity;
    peak = in_use > peak ? in_use : peak;
    return block;
  }

  void give(Header *block) {
    last_use[block->size_class] = ++clock;
    push(lists[block->size_class], block);
    cached += block->capacity;
    // Enough for a workload whose phases need different sizes, yet a small part of the machine.
    int64_t bound = is_watched ? 0 : 32 * mib + 2 * peak;
    shrink_to(bound < limit / 8 ? bound : limit / 8);
  }

  /// Frees cached blocks, first those of the classes that have gone unused for longest.
  void shrink_to(int64_t bytes) {
    while (cached > bytes) {
      int32_t oldest = -1;
      for (int32_t i = 0; i < class_count; ++i)
        if (lists[i] && (oldest < 0 || last_use[i] < last_use[oldest]))
          oldest = i;
      while (cached > bytes && lists[oldest]) {
        Header *block = pop(lists[oldest]);
        cached -= block->capacity;
        reserved -= block->capacity;
        give_to_system(block);
      }
    }
  }

  int64_t limit = 0;
  int64_t reserved = 0;

private:
  Header *take_fresh(int64_t capacity) const {
    return capacity < least_mapped ? take_from_heap(capacity) : take_mapping(capacity, clock);
  }

  Header *lists[class_count] = {};
  uint64_t last_use[class_count] = {};
  uint64_t clock = 0;
  int64_t cached = 0;
  /// The most that has been in use at once.
  int64_t peak = 0;
};

constinit Pool pool;
pthread_mutex_t pool_mutex = PTHREAD_MUTEX_INITIALIZER;
pthread_once_t pool_once = PTHREAD_ONCE_INIT;
pthread_key_t thread_exit_key;
bool has_thread_exit_key = false;

void lock_pool() { pthread_mutex_lock(&pool_mutex); }
void unlock_pool() { pthread_mutex_unlock(&pool_mutex); }
void close_thread_cache(void * /*cache*/);

void start_pool() {
  pool.limit = usable_memory();
  has_thread_exit_key = pthread_key_create(&thread_exit_key, close_thread_cache) == 0;
  pthread_atfork(lock_pool, unlock_pool, unlock_pool);
}

struct LockedPool {
  LockedPool() {
    pthread_once(&pool_once, start_pool);
    lock_pool();
  }
  LockedPool(const LockedPool &) = delete;
  ~LockedPool() { unlock_pool(); }
  Pool *operator->() const { return &pool; }
};

//===----------------------------------------------------------------------===//
// The cache of one thread
//===----------------------------------------------------------------------===//

struct ThreadCache {
  Header *lists[thread_class_count];
  /// The bytes it may still take: none before it is opened, and none once its thread is ending.
  int64_t room;
  bool opened;
};

constinit thread_local ThreadCache thread_cache = {};

void empty_thread_cache() {
  LockedPool locked;
  for (Header *&list : thread_cache.lists)
    while (Header *block = pop(list)) {
      thread_cache.room += block->capacity;
      locked->give(block);
    }
}

void close_thread_cache(void * /*cache*/) {
  empty_thread_cache();
  thread_cache.room = 0;
}

[[gnu::noinline]] void release_to_pool(Header *block) {
  LockedPool locked;
  locked->give(block);
  if (!thread_cache.opened) {
    thread_cache.opened = true;
    if (has_thread_exit_key && pthread_setspecific(thread_exit_key, &thread_cache) == 0)
      thread_cache.room = thread_cache_bytes;
  }
}

[[gnu::noinline]] void *allocate_from_pool(int64_t bytes) {
  Header *block = LockedPool()->take(bytes);
  return block ? block + 1 : nullptr;
}

} // namespace

void *allocate(int64_t bytes) {
  if (bytes < 0 || bytes > largest_block)
    return nullptr;
  int32_t size_class = class_of(bytes);
  if (size_class < thread_class_count)
    if (Header *block = pop(thread_cache.lists[size_class])) {
      thread_cache.room += block->capacity;
      return block + 1;
    }
  return allocate_from_pool(bytes);
}

void release(void *block) {
  if (!block)
    return;
  Header *header = static_cast<Header *>(block) - 1;
  if (header->size_class < thread_class_count && header->capacity <= thread_cache.room) {
    thread_cache.room -= header->capacity;
    push(thread_cache.lists[header->size_class], header);
  } else {
    release_to_pool(header);
  }
}

void trim() {
  empty_thread_cache();
  LockedPool()->shrink_to(0);
}

void retire_pool() {
  close_thread_cache(nullptr);
  LockedPool locked;
  locked->shrink_to(0);
  if (has_thread_exit_key)
    pthread_key_delete(thread_exit_key);
  has_thread_exit_key = false;
}

int64_t reserved_bytes() { return LockedPool()->reserved; }

int64_t memory_limit() { return LockedPool()->limit; }

} // namespace graphjit::runtime
