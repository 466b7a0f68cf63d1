// An entry is a file named after its key. It holds a checksum of the key and the contents, and then
// the contents. It is written under another name and renamed, so a reader sees all of it or none.

#include "compiler/driver/Cache.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/BLAKE3.h"
#include "llvm/Support/Endian.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/raw_ostream.h"

#include <atomic>
#include <dirent.h>
#include <fcntl.h>
#include <link.h>
#include <random>
#include <sys/stat.h>
#include <unistd.h>

namespace mlir::graph {
namespace {

constexpr StringLiteral kSuffix = ".gjcache";

StringRef buildIdIn(StringRef notes, uint64_t alignment) {
  while (notes.size() >= sizeof(ElfW(Nhdr))) {
    const auto *note = reinterpret_cast<const ElfW(Nhdr) *>(notes.data());
    uint64_t start = llvm::alignTo(sizeof *note + note->n_namesz, alignment);
    if (note->n_type == NT_GNU_BUILD_ID && notes.substr(sizeof *note).starts_with("GNU"))
      return notes.substr(start, note->n_descsz);
    notes = notes.substr(llvm::alignTo(start + note->n_descsz, alignment));
  }
  return {};
}

/// Of the library or program that holds this code, and so all of the compiler. It is read from
/// memory, as the file may have been replaced.
StringRef findBuildId() {
  auto visit = [](dl_phdr_info *object, size_t, void *id) {
    ArrayRef segments(object->dlpi_phdr, object->dlpi_phnum);
    auto here = reinterpret_cast<uintptr_t>(&findBuildId) - object->dlpi_addr;
    if (llvm::none_of(segments, [&](const ElfW(Phdr) & segment) {
          return segment.p_type == PT_LOAD && here - segment.p_vaddr < segment.p_memsz;
        }))
      return 0;
    auto &found = *static_cast<StringRef *>(id);
    for (const ElfW(Phdr) &segment : segments) {
      // NOLINTNEXTLINE(performance-no-int-to-ptr)
      const auto *bytes = reinterpret_cast<const char *>(object->dlpi_addr + segment.p_vaddr);
      if (segment.p_type == PT_NOTE && found.empty())
        found = buildIdIn({bytes, segment.p_memsz}, std::max<uint64_t>(segment.p_align, 4));
    }
    return 1;
  };
  StringRef id;
  dl_iterate_phdr(visit, &id);
  return id;
}

Cache::Key digest(ArrayRef<StringRef> parts) {
  llvm::BLAKE3 hash;
  for (StringRef part : parts) {
    hash.update(std::to_string(part.size()) + ":");
    hash.update(part);
  }
  return hash.final();
}

std::string nameOf(const Cache::Key &key) { return llvm::toHex(key, true) + kSuffix.str(); }

std::string checksumOf(const Cache::Key &key, StringRef contents) {
  return llvm::toStringRef(digest({llvm::toStringRef(key), contents})).str();
}

/// An entry is code that will run, so nobody else may have had the chance to write it.
bool isPrivate(const struct stat &status) {
  return status.st_uid == geteuid() && (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

using Directory = std::unique_ptr<DIR, int (*)(DIR *)>;

/// Null unless it is private. Files are reached through it, so that it cannot be swapped meanwhile.
Directory openPrivate(const std::string &path) {
  Directory directory(opendir(path.c_str()), closedir);
  struct stat status{};
  if (!directory || (fstat(dirfd(directory.get()), &status) == 0 && isPrivate(status)))
    return directory;
  static std::atomic_flag hasWarned;
  if (!hasWarned.test_and_set())
    llvm::errs() << "graphjit: not caching code in '" << path
                 << "', which other users can write; set GRAPHJIT_CACHE_DIR to a directory of your "
                    "own with mode 700\n";
  return {nullptr, closedir};
}

bool writeAll(int file, StringRef bytes) {
  llvm::raw_fd_ostream out(file, /*shouldClose=*/true);
  out << bytes;
  out.close();
  bool isWritten = !out.has_error();
  out.clear_error();
  return isWritten;
}

/// What a file costs on disk.
uint64_t footprint(uint64_t bytes) { return llvm::alignTo(bytes, 4096); }

/// Removes the oldest entries, and what dead writers left, until the rest fit. Other files stay.
void trim(DIR *directory, uint64_t maxBytes) {
  std::vector<std::tuple<time_t, long, uint64_t, std::string>> entries;
  // NOLINTNEXTLINE(concurrency-mt-unsafe): the stream is this thread's own.
  while (const dirent *entry = readdir(directory)) {
    struct stat status{};
    if (StringRef(entry->d_name).ends_with(kSuffix) &&
        fstatat(dirfd(directory), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0)
      entries.emplace_back(status.st_mtim.tv_sec, status.st_mtim.tv_nsec, status.st_size,
                           entry->d_name);
  }
  llvm::sort(entries, std::greater());
  uint64_t total = 0;
  for (const auto &[seconds, nanoseconds, bytes, name] : entries) {
    total += footprint(bytes);
    if (total > maxBytes)
      unlinkat(dirfd(directory), name.c_str(), 0);
  }
}

} // namespace

std::optional<Cache::Key> Cache::keyOf(ArrayRef<StringRef> parts) {
  static const StringRef buildId = findBuildId();
  if (buildId.empty())
    return std::nullopt;
  return digest({buildId, llvm::toStringRef(digest(parts))});
}

std::optional<std::string> Cache::find(const Key &key) const {
  Directory folder = openPrivate(directory);
  int flags = O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK;
  int file = folder ? openat(dirfd(folder.get()), nameOf(key).c_str(), flags) : -1;
  if (file < 0)
    return std::nullopt;
  struct stat status{};
  SmallVector<char, 0> bytes;
  if (fstat(file, &status) == 0 && S_ISREG(status.st_mode) && isPrivate(status) &&
      std::cmp_less_equal(status.st_size, maxBytes)) {
    llvm::consumeError(llvm::sys::fs::readNativeFileToEOF(file, bytes));
    futimens(file, nullptr);
  }
  close(file);

  StringRef entry(bytes.data(), bytes.size());
  StringRef contents = entry.substr(sizeof(Key));
  if (entry.take_front(sizeof(Key)) != checksumOf(key, contents))
    return std::nullopt;
  return contents.str();
}

void Cache::store(const Key &key, StringRef contents) const {
  uint64_t bytes = footprint(sizeof(Key) + contents.size());
  if (bytes > maxBytes / 4 || llvm::sys::fs::create_directories(directory, /*IgnoreExisting=*/true,
                                                                llvm::sys::fs::owner_all))
    return;
  Directory folder = openPrivate(directory);
  if (!folder)
    return;

  // `replace_file` would go by path and follow links, where only `folder` is known to be private.
  // It would also wait for the disk, which the checksum makes needless.
  int at = dirfd(folder.get());
  std::string draft = std::to_string(std::random_device()()) + "-" + nameOf(key);
  int file = openat(at, draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  if (file < 0)
    return;
  if (!writeAll(file, checksumOf(key, contents) + contents.str()) ||
      renameat(at, draft.c_str(), at, nameOf(key).c_str()) != 0)
    unlinkat(at, draft.c_str(), 0);

  // Listing the directory is slow. Keys are as good as random, so this does it about once for each
  // sixteenth of the limit that is written, with no count for processes to share.
  if (llvm::support::endian::read64le(key.data()) % (maxBytes / 16) < bytes)
    trim(folder.get(), maxBytes);
}

} // namespace mlir::graph
