// `.gjit` files: a header, the graphs as MLIR bytecode, and their tensors as safetensors.
// docs/reference/formats.md has the layout, and the rules that keep old files readable.

#include <graphjit/data.h>

#include "compiler/driver/Executable.h"
#include "compiler/frontend/Bridge.h"
#include "compiler/frontend/Trace.h"
#include "compiler/frontend/store/Bytecode.h"
#include "compiler/frontend/store/Export.h"
#include "compiler/frontend/store/Import.h"
#include "dialect/Locations.h"
#include "runtime/formats/Checksum.h"
#include "runtime/formats/Files.h"
#include "llvm/ADT/StringExtras.h"

namespace graphjit {

using namespace detail;

namespace {

/// Rises with each addition that an older release would not understand.
constexpr uint32_t kFormatVersion = 1;

/// Little-endian. All format versions start with the magic number and the version.
struct Header {
  std::array<char, 8> magic{'\x89', 'G', 'J', 'I', 'T', '\r', '\n', '\x1a'};
  uint32_t version = kFormatVersion;
  /// The CRC-32C of all that follows it.
  uint32_t checksum = 0;
  uint64_t programBytes = 0;
  uint64_t tensorBytes = 0;

  absl::string_view bytes() const { return {reinterpret_cast<const char *>(this), sizeof *this}; }
};
static_assert(sizeof(Header) == 32);

constexpr size_t kCheckedFrom = offsetof(Header, programBytes);

/// Raises at the first op that only this process or only this release can run.
void checkStorable(mlir::func::FuncOp function) {
  mlir::Operation *refused = nullptr;
  function.getBody().walk([&](mlir::Operation *op) {
    bool isOfProgram = llvm::isa<mlir::func::ReturnOp>(op) ||
                       llvm::isa_and_present<ir::GraphDialect>(op->getDialect());
    if (!refused && (!isOfProgram || op->hasTrait<ir::Internal>() || llvm::isa<ir::CallbackOp>(op)))
      refused = op;
  });
  if (!refused)
    return;
  if (!llvm::isa<ir::CallbackOp>(refused))
    throw ValueError(formatv("the graph \"{0}\" has a {1}, which is internal to the compiler; save "
                             "the graph as it was traced",
                             function.getName(), refused->getName().getStringRef()));
  std::string line = ir::sourceLineOf(refused->getLoc());
  throw ValueError(
      formatv("the graph \"{0}\" has a callback{1}, and a file holds no host code; use "
              "print, check, save_checkpoint or a SummaryWriter instead",
              function.getName(), line.empty() ? "" : " at " + line));
}

/// The program and the tensors of `file`. Raises unless it is whole.
std::pair<absl::string_view, absl::string_view> openSections(absl::string_view file,
                                                             const std::string &path) {
  Header header;
  absl::string_view magic = header.bytes().substr(0, std::min(file.size(), header.magic.size()));
  if (file.substr(0, magic.size()) != magic)
    throw ValueError(formatv("cannot load {0}: it is damaged or no saved program, as it lacks the "
                             "magic number{1}",
                             path,
                             file.find('{') == 8 ? "; load_checkpoint reads a checkpoint" : ""));
  std::memcpy(&header, file.data(), std::min(file.size(), sizeof header));
  auto refuse = [&](const std::string &reason) {
    bool hasVersion = file.size() >= offsetof(Header, checksum);
    throw ValueError(formatv("cannot load {0}: {1} (it has {2}, and graphjit {3} reads up to "
                             "version {4})",
                             path, reason,
                             hasVersion ? "format version " + std::to_string(header.version)
                                        : "no format version",
                             GRAPHJIT_VERSION, kFormatVersion));
  };
  if (file.size() < sizeof header)
    refuse(formatv("the file is cut short: it has {0} bytes", file.size()));
  if (header.version > kFormatVersion)
    refuse("the file is from a newer release");
  if (header.version == 0)
    refuse("the file is damaged");
  uint64_t size =
      llvm::SaturatingAdd<uint64_t>(sizeof header, header.programBytes, header.tensorBytes);
  if (size != file.size())
    refuse(formatv("the file is {0}: it has {1} bytes, and should have {2}",
                   size > file.size() ? "cut short" : "damaged", file.size(), size));
  if (header.checksum != runtime::crc32c(file.substr(kCheckedFrom)))
    refuse("the file is damaged: its checksum does not match");
  file.remove_prefix(sizeof header);
  return {file.substr(0, header.programBytes), file.substr(header.programBytes)};
}

} // namespace

void save(const std::string &path, const std::map<std::string, Graph> &graphs,
          const SaveOptions &options, Location where) {
  OpScope scope("save", where);
  if (is_tracing())
    throw TypeError("in a trace this would happen once, not in each run; use save_checkpoint");
  if (graphs.empty() || graphs.contains(""))
    throw ValueError("a saved program needs at least one graph, and a name for each");
  Exported exported = exportGraphs(graphs, Form::Split, options.variables);
  llvm::for_each(exported.module->getOps<mlir::func::FuncOp>(), checkStorable);
  std::string bytecode = writeBytecode(exported.module.get());

  runtime::StoredTensors tensors;
  for (const auto &[key, x] : exported.tensors) {
    const gj_tensor &view = viewOf(x);
    tensors[key] = {
        view.dtype,
        {view.shape, view.shape + view.rank},
        {static_cast<char *>(view.data), static_cast<size_t>(runtime::byte_count(view))}};
  }
  runtime::SafetensorsImage image =
      valueOrRaise(runtime::lay_out_safetensors(tensors), "cannot write " + path);
  std::vector<absl::string_view> pieces = image.pieces();

  Header header{.programBytes = bytecode.size()};
  for (absl::string_view piece : pieces)
    header.tensorBytes += piece.size();
  pieces.insert(pieces.begin(), {header.bytes(), bytecode});
  uint32_t checksum = runtime::crc32c(header.bytes().substr(kCheckedFrom));
  for (absl::string_view piece : llvm::drop_begin(pieces))
    checksum = runtime::crc32c(piece, checksum);
  header.checksum = checksum;
  if (absl::Status status = runtime::replace_file(path, pieces); !status.ok())
    raise(status, "cannot write " + path);
}

Tensor detail::handle_at(const void *id) {
  return copyTensor({const_cast<void *>(id), nullptr, 0, GJ_RESOURCE});
}

const Graph &SavedProgram::operator[](const std::string &name) const {
  if (auto found = find(name); found != end())
    return found->second;
  OpScope scope("load", Location::unknown());
  throw ValueError(formatv("the program has no graph `{0}`, only `{1}`", name,
                           llvm::join(llvm::make_first_range(*this), "`, `")));
}

SavedProgram load(const std::string &path, Location where) {
  OpScope scope("load", where);
  SavedProgram program;
  runInterruptibly([&] {
    std::string file = valueOrRaise(runtime::read_whole_file(path), "cannot read " + path);
    auto [bytecode, image] = openSections(file, path);
    std::string place = "cannot load " + path;
    // A context of its own takes the program's constants away with it.
    std::shared_ptr<mlir::MLIRContext> context = ir::createContext();
    auto module = readBytecode(*context, {bytecode.data(), bytecode.size()},
                               place + ": the program is malformed");
    llvm::for_each(module->getOps<mlir::func::FuncOp>(), checkStorable);
    program =
        importGraphs(context, *module, valueOrRaise(runtime::parse_safetensors(image), place));
  });
  return program;
}

} // namespace graphjit
