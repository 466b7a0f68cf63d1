#include "runtime/formats/Files.h"

#include "runtime/formats/Input.h"

#include <absl/strings/str_cat.h>

#include <array>
#include <atomic>
#include <chrono>
#include <climits>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

namespace graphjit::runtime {
namespace {

class Descriptor {
public:
  Descriptor(const std::string &path, int flags, mode_t mode = 0666)
      : number(::open(path.c_str(), flags | O_CLOEXEC, mode)) {}
  ~Descriptor() {
    if (number >= 0)
      ::close(number);
  }
  Descriptor(const Descriptor &) = delete;
  Descriptor &operator=(const Descriptor &) = delete;

  explicit operator bool() const { return number >= 0; }

  const int number;
};

absl::Status check(bool succeeded) { return succeeded ? absl::OkStatus() : last_system_error(); }

absl::Status check_path(const std::string &path) {
  return path.find('\0') == std::string::npos
             ? absl::OkStatus()
             : absl::InvalidArgumentError("the path holds a null character");
}

absl::Status write_all(const Descriptor &file, absl::Span<const absl::string_view> pieces) {
  for (absl::string_view rest : pieces) {
    while (!rest.empty()) {
      ssize_t count = ::write(file.number, rest.data(), rest.size());
      if (count >= 0)
        rest.remove_prefix(count);
      else if (errno != EINTR)
        return last_system_error();
    }
  }
  return absl::OkStatus();
}

/// With the slash at its end.
std::string directory_of(const std::string &path) {
  size_t slash = path.rfind('/');
  return slash == std::string::npos ? "./" : path.substr(0, slash + 1);
}

/// Where the links at the end of `path` lead, whether or not a file is there.
std::string follow_links(std::string path) {
  constexpr int max_links = 40;
  std::array<char, PATH_MAX> target{};
  for (int i = 0; i < max_links; ++i) {
    ssize_t length = ::readlink(path.c_str(), target.data(), target.size());
    if (length <= 0)
      break;
    path = (target[0] == '/' ? "" : directory_of(path)) + std::string(target.data(), length);
  }
  return path;
}

std::atomic<int64_t> drafts = std::chrono::system_clock::now().time_since_epoch().count();

std::string draft_name(const std::string &directory) {
  return absl::StrCat(directory, ".graphjit-", ::getpid(), "-", absl::Hex(++drafts), ".draft");
}

/// Makes the file `draft` in `directory`, complete and on the disk.
absl::Status write_draft(const std::string &directory, const std::string &draft,
                         absl::Span<const absl::string_view> pieces, mode_t mode, bool is_exact) {
  auto fill = [&](const Descriptor &file) {
    // Some file systems have no permissions to keep.
    if (is_exact)
      ::fchmod(file.number, mode);
    absl::Status status = write_all(file, pieces);
    return status.ok() ? check(::fsync(file.number) == 0) : status;
  };
  // A file that gets its name last leaves nothing behind a kill. Not all file systems have those.
  if (Descriptor file{directory, O_TMPFILE | O_WRONLY, mode}) {
    if (absl::Status status = fill(file); !status.ok())
      return status;
    std::string nameless = absl::StrCat("/proc/self/fd/", file.number);
    if (::linkat(AT_FDCWD, nameless.c_str(), AT_FDCWD, draft.c_str(), AT_SYMLINK_FOLLOW) == 0)
      return absl::OkStatus();
  }
  Descriptor file(draft, O_CREAT | O_EXCL | O_WRONLY, mode);
  if (!file && errno == ENOENT)
    return absl::NotFoundError("no such directory");
  return file ? fill(file) : last_system_error();
}

} // namespace

absl::Status replace_file(const std::string &path, absl::Span<const absl::string_view> pieces,
                          bool is_executable) {
  if (absl::Status status = check_path(path); !status.ok())
    return status;
  struct stat old{};
  bool exists = ::stat(path.c_str(), &old) == 0;
  if (!exists && errno != ENOENT)
    return last_system_error();
  if (exists && !S_ISREG(old.st_mode)) {
    Descriptor stream(path, O_WRONLY);
    return stream ? write_all(stream, pieces) : last_system_error();
  }

  std::string target = follow_links(path);
  std::string directory = directory_of(target);
  std::string draft = draft_name(directory);
  mode_t new_mode = is_executable ? 0777 : 0666;
  absl::Status status =
      write_draft(directory, draft, pieces, exists ? old.st_mode & 0777 : new_mode, exists);
  if (status.ok())
    status = check(::rename(draft.c_str(), target.c_str()) == 0);
  if (status.ok())
    sync_file(directory).IgnoreError(); // Either way, one of the two files is whole.
  else
    ::unlink(draft.c_str());
  return status;
}

absl::Status append_to_file(const std::string &path, absl::string_view bytes) {
  if (absl::Status status = check_path(path); !status.ok())
    return status;
  Descriptor file(path, O_CREAT | O_WRONLY | O_APPEND);
  if (!file)
    return errno == ENOENT ? absl::NotFoundError("no such directory") : last_system_error();
  while (::flock(file.number, LOCK_EX) != 0 && errno == EINTR) {
  }
  off_t end = ::lseek(file.number, 0, SEEK_END);
  absl::Status status = write_all(file, {bytes});
  if (!status.ok())
    status.Update(check(::ftruncate(file.number, end) == 0));
  // A child that was forked meanwhile shares the lock, so closing would not release it.
  ::flock(file.number, LOCK_UN);
  return status;
}

absl::Status sync_file(const std::string &path) {
  Descriptor file(path, O_RDONLY);
  return check(file && ::fsync(file.number) == 0);
}

absl::StatusOr<std::string> read_whole_file(const std::string &path) {
  if (absl::Status status = check_path(path); !status.ok())
    return status;
  Descriptor file(path, O_RDONLY);
  struct stat facts{};
  if (!file || ::fstat(file.number, &facts) != 0)
    return last_system_error();
  if (S_ISCHR(facts.st_mode) || S_ISBLK(facts.st_mode))
    return absl::InvalidArgumentError("it is a device, not a file");

  // The byte to spare is where the end shows. A pipe has no size.
  std::string contents(facts.st_size + 1, '\0');
  size_t size = 0;
  while (true) {
    if (size == contents.size())
      contents.resize(2 * size);
    ssize_t count = ::read(file.number, contents.data() + size, contents.size() - size);
    if (count == 0)
      break;
    if (count > 0)
      size += count;
    else if (errno != EINTR)
      return last_system_error();
  }
  contents.resize(size);
  return contents;
}

} // namespace graphjit::runtime
