#include "runtime/capi/LibraryFile.h"

#include "runtime/capi/Boundary.h"
#include "runtime/core/Fork.h"
#include "runtime/formats/Checksum.h"
#include "runtime/formats/Files.h"

#include <absl/strings/match.h>

#include <cstring>
#include <dlfcn.h>
#include <elf.h>
#include <map>
#include <mutex>

namespace graphjit::runtime {
namespace {

/// An ELF note up to its contents.
struct NoteStart {
  Elf64_Nhdr header;
  char owner[12];
};

bool holds(absl::string_view bytes, uint64_t offset, uint64_t count) {
  return offset <= bytes.size() && count <= bytes.size() - offset;
}

template <typename T>
T read_at(absl::string_view bytes, uint64_t offset) {
  T value;
  std::memcpy(&value, bytes.data() + offset, sizeof value);
  return value;
}

bool is_stamp(const Elf64_Shdr &section, absl::string_view contents) {
  if (section.sh_type != SHT_NOTE || contents.size() < sizeof(NoteStart) + sizeof(gj_stamp))
    return false;
  auto note = read_at<NoteStart>(contents, 0);
  return note.header.n_type == 1 && std::memcmp(note.owner, "graphjit", sizeof "graphjit") == 0;
}

/// Whether a segment maps the section to where it belongs, and lets it be used as it needs.
bool is_mapped(const Elf64_Shdr &section, const std::vector<Elf64_Phdr> &segments) {
  uint32_t access = PF_R | (section.sh_flags & SHF_WRITE ? PF_W : 0) |
                    (section.sh_flags & SHF_EXECINSTR ? PF_X : 0);
  return section.sh_size == 0 || std::ranges::any_of(segments, [&](const Elf64_Phdr &segment) {
           return segment.p_type == PT_LOAD && segment.p_flags == access &&
                  section.sh_offset >= segment.p_offset &&
                  section.sh_offset + section.sh_size <= segment.p_offset + segment.p_filesz &&
                  section.sh_addr - section.sh_offset == segment.p_vaddr - segment.p_offset;
         });
}

std::string machine_name(uint16_t machine) {
  return machine == EM_X86_64    ? "x86_64"
         : machine == EM_AARCH64 ? "aarch64"
                                 : absl::StrCat("the ELF machine ", machine);
}

#if defined(__x86_64__)
constexpr uint16_t this_machine = EM_X86_64;
#else
constexpr uint16_t this_machine = EM_AARCH64;
#endif

gj_stamp check_file(const std::string &path) {
  LibraryFile file =
      value_or_throw(LibraryFile::parse(value_or_throw(read_whole_file(path), path)), path);
  const gj_stamp &stamp = file.stamp;
  if (stamp.version > GJ_ABI_VERSION)
    throw Error{GJ_ABI_MISMATCH,
                absl::StrCat(path, ": the library has version ", stamp.version,
                             " of the ABI, from graphjit ", stamp.release,
                             ", and graphjit " GRAPHJIT_VERSION " runs up to version ",
                             GJ_ABI_VERSION, "; upgrade it")};
  if (stamp.checksum != file.checksum)
    reject(path, ": the library is damaged: its checksum does not match");
  if (file.machine != this_machine)
    throw Error{GJ_UNSUPPORTED,
                absl::StrCat(path, ": the library is for ", machine_name(file.machine),
                             ", and this machine is ", machine_name(this_machine))};
  return stamp;
}

Mutex mutex;
/// What `dlopen` gave for each library that is open.
auto &handles = *new std::multimap<const gj_library *, void *>;

const gj_library *open_library(std::string path) {
  gj_stamp stamp = check_file(path);
  std::string symbol = absl::StrCat(stamp.name, "_library");
  // `dlopen` answers a name that it knows with what it loaded then, though the file may be a new
  // one. So the name is spelled in other ways until the stamps agree.
  path.insert(0, absl::StartsWith(path, "/") ? "" : "./");
  for (;; path.insert(path.rfind('/'), "/")) {
    void *handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (!handle)
      reject(dlerror());
    auto *describe = reinterpret_cast<const gj_library *(*)()>(dlsym(handle, symbol.c_str()));
    if (describe && describe()->stamp->checksum == stamp.checksum) {
      std::scoped_lock lock(mutex);
      return handles.emplace(describe(), handle)->first;
    }
    dlclose(handle);
    if (path.size() >= PATH_MAX - 1)
      reject("the library has changed while it was loaded, or its stamp is damaged");
  }
}

} // namespace

absl::StatusOr<LibraryFile> LibraryFile::parse(absl::string_view bytes) {
  if (!absl::StartsWith(bytes, ELFMAG "\2\1"))
    return absl::InvalidArgumentError("not a 64-bit shared library");
  auto damaged = absl::InvalidArgumentError("the library is cut short or damaged");
  if (bytes.size() < sizeof(Elf64_Ehdr))
    return damaged;
  auto header = read_at<Elf64_Ehdr>(bytes, 0);
  if (!holds(bytes, header.e_phoff, header.e_phnum * sizeof(Elf64_Phdr)) ||
      !holds(bytes, header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr)))
    return damaged;
  std::vector<Elf64_Phdr> segments;
  for (size_t i = 0; i < header.e_phnum; ++i) {
    segments.push_back(read_at<Elf64_Phdr>(bytes, header.e_phoff + i * sizeof(Elf64_Phdr)));
    if (!holds(bytes, segments.back().p_offset, segments.back().p_filesz))
      return damaged;
  }

  LibraryFile file{.machine = header.e_machine};
  for (Elf64_Phdr segment : segments) {
    // A tool that strips the file may move what it keeps.
    segment.p_offset = segment.p_paddr = 0;
    file.checksum = crc32c({reinterpret_cast<char *>(&segment), sizeof segment}, file.checksum);
  }
  for (size_t i = 0; i < header.e_shnum; ++i) {
    auto section = read_at<Elf64_Shdr>(bytes, header.e_shoff + i * sizeof(Elf64_Shdr));
    if (!(section.sh_flags & SHF_ALLOC) || section.sh_type == SHT_NOBITS)
      continue;
    if (!holds(bytes, section.sh_offset, section.sh_size) || !is_mapped(section, segments))
      return damaged;
    absl::string_view contents = bytes.substr(section.sh_offset, section.sh_size);
    if (is_stamp(section, contents))
      file.stamp_offset = section.sh_offset + sizeof(NoteStart);
    else
      file.checksum = crc32c(contents, file.checksum);
  }
  if (file.stamp_offset == 0)
    return absl::InvalidArgumentError("graphjit did not make this library");
  file.stamp = read_at<gj_stamp>(bytes, file.stamp_offset);
  file.stamp.release[sizeof file.stamp.release - 1] = '\0';
  file.stamp.name[sizeof file.stamp.name - 1] = '\0';
  return file;
}

} // namespace graphjit::runtime

using namespace graphjit::runtime;

gj_status gj_open(const char *path, const gj_library **library) {
  return guard(__func__, [&] {
    if (!path || !library)
      reject("an argument is null");
    *library = nullptr;
    *library = open_library(path);
  });
}

void gj_close(const gj_library *library) {
  std::unique_lock lock(mutex);
  auto entry = handles.extract(library);
  lock.unlock();
  if (entry)
    dlclose(entry.mapped());
}
