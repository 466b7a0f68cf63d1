#include <graphjit/output.h>
#include <graphjit/profile.h>

#include "compiler/aot/Names.h"
#include "compiler/frontend/Bridge.h"
#include "compiler/frontend/Devices.h"
#include "compiler/frontend/Primitives.h"
#include "compiler/tools/CommandLine.h"
#include "compiler/tools/Mains.h"
#include "compiler/tools/Subject.h"
#include "runtime/formats/Files.h"
#include "runtime/formats/Npz.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/JSON.h"

#include <chrono>

namespace graphjit::tools {
namespace {

using namespace detail;

constexpr const char *kSummary =
    R"(usage: graph-run MODEL [--input x.npy]... [--output out.npz] [OPTION...]

Runs one graph of a model, or one entry of a library from graph-compile. MODEL is a .gjit, .mlir,
.onnx, .pb, .pbtxt or .so file. A library is machine code, so run only one that you trust.)";

constexpr const char *kExamples = R"(  graph-run digits.gjit --list
  graph-run digits.gjit --entry predict --input images.npy --output out.npz
  graph-run solver.mlir --input steps=100 --input x.npy --interpret
  graph-run net.onnx --input x.npy --profile=trace.json
  graph-run libdigits.so --entry predict --input images.npy --benchmark
)";

struct Request {
  std::optional<std::string> entry;
  std::vector<std::string> inputs;
  std::string output;
  bool lists = false;
  std::optional<double> benchmarkSeconds;
  /// The file for the trace, which may be empty.
  std::optional<std::string> profile;
  RunOptions options;
};

void show(const std::string &text) { std::fwrite(text.data(), 1, text.size(), stdout); }

void checkWritten(const absl::Status &status, const std::string &path) {
  if (!status.ok())
    throw Stop{kBadFile, "cannot write " + path + ": " + std::string(status.message())};
}

double parseSeconds(const std::string &text) {
  double seconds = 1;
  if (!text.empty() && (!llvm::to_float(text, seconds) || !(seconds >= 0 && seconds < 1e6)))
    throw Stop{kUsage, "--benchmark takes a number of seconds, not " + text};
  return seconds;
}

void checkRequest(const Request &request, const std::string &path, const ModelOptions &model) {
  if (isLibrary(path) &&
      (request.options.interpret || request.profile || !request.options.device.empty() ||
       !model.feeds.empty() || !model.fetches.empty() || !model.sizes.empty()))
    throw Stop{kUsage, "a library holds only machine code, so --interpret, --profile, --device, "
                       "--feed, --fetch and --size need the model that it was compiled from"};
  if (request.options.interpret && (request.profile || !request.options.device.empty()))
    throw Stop{kUsage, "--profile and --device need compiled code, and so no --interpret"};
  if (!request.options.device.empty())
    attempt(kUsage, [&] { checkDevice(request.options.device); });
}

const Subject &choose(const std::vector<Subject> &subjects, const Request &request) {
  std::string name = request.entry.value_or(subjects.size() == 1 ? subjects.front().name : "main");
  std::vector<std::string> names;
  llvm::append_range(names, llvm::map_range(subjects, std::mem_fn(&Subject::name)));
  checkEntry(name, names);
  return subjects[llvm::find(names, name) - names.begin()];
}

void deliver(const Subject &subject, std::vector<Tensor> results, const std::string &path) {
  aot::NameSet keys;
  std::vector<std::pair<std::string, gj_tensor>> arrays;
  for (auto [name, x] : llvm::zip_equal(subject.output_names, results)) {
    x = prim::strong(x);
    if (path.empty())
      show(aot::quote(name) + " = " + to_string(x) + "\n");
    arrays.emplace_back(keys.claim(llvm::json::isUTF8(name) ? name : llvm::json::fixUTF8(name)),
                        viewOf(x));
  }
  if (!path.empty())
    checkWritten(path.ends_with(".npy") ? runtime::write_npy(path, arrays.front().second)
                                        : runtime::write_npz(path, arrays),
                 path);
}

double secondsOf(function_ref<void()> work) {
  auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

std::string showTime(double seconds) {
  auto [scale, unit] = seconds >= 1      ? std::pair(1.0, "s")
                       : seconds >= 1e-3 ? std::pair(1e3, "ms")
                                         : std::pair(1e6, "us");
  return formatv("{0:f3} {1}", seconds * scale, unit);
}

void benchmark(function_ref<void()> call, double budget, double first) {
  // Short calls are timed in groups, so that reading the clock does not show.
  constexpr double kLeastSample = 1e-4;
  constexpr size_t kLeastSamples = 3;
  int64_t group = 1;
  auto sample = [&] {
    return secondsOf([&] {
      for (int64_t i = 0; i < group; ++i)
        call();
    });
  };
  while (sample() < kLeastSample)
    group *= 2;
  std::vector<double> times;
  for (double spent = 0; spent < budget || times.size() < kLeastSamples;)
    spent += group * times.emplace_back(sample() / group);
  llvm::sort(times);
  show(formatv("first call: {0}\n{1} calls: median {2}, fastest {3}, slowest {4}\n",
               showTime(first), times.size() * group, showTime(times[times.size() / 2]),
               showTime(times.front()), showTime(times.back())));
}

void run(const Request &request, const std::string &path, ModelOptions model) {
  checkRequest(request, path, model);
  if (request.entry)
    model.entries = {*request.entry};
  std::vector<Subject> subjects;
  attempt(kBadFile, [&] { subjects = openSubjects(path, model, request.options); });
  if (request.lists) {
    if (request.entry)
      subjects = {choose(subjects, request)};
    for (const Subject &subject : subjects)
      show(subject.str());
    return;
  }
  const Subject &subject = choose(subjects, request);
  if (request.output.ends_with(".npy") && subject.output_specs.size() != 1)
    throw Stop{kUsage, formatv("a .npy file holds one array, and there are {0} results; use .npz",
                               subject.output_specs.size())};
  std::vector<Tensor> inputs = subject.readInputs(request.inputs);
  std::vector<Tensor> results;
  auto call = [&] {
    results.clear();
    results = subject.call(inputs);
    for (const Tensor &x : results)
      x.block_until_ready();
  };

  double first = secondsOf(call);
  if (!request.output.empty() || !(request.benchmarkSeconds || request.profile))
    deliver(subject, results, request.output);
  PrintScope silence([](std::string_view) {});
  if (request.benchmarkSeconds)
    benchmark(call, *request.benchmarkSeconds, first);
  if (request.profile) {
    Profile profile;
    call();
    profile.stop();
    show(llvm::StringRef(profile.str()).rtrim().str() + "\n");
    if (const std::string &file = *request.profile; !file.empty())
      checkWritten(runtime::replace_file(file, {profile.chrome_trace()}), file);
  }
}

} // namespace

int run_main(int argc, char **argv) {
  Request request;
  Tool tool{"graph-run",
            kSummary,
            kExamples,
            {{"input", "[NAME=]FILE",
              "the next input, or the one named: a .npy file, or for a\n"
              "scalar its value; a bfloat16 input takes float32",
              [&](auto &text) { request.inputs.push_back(text); }, 'i'},
             {"output", "FILE",
              "write the results to a .npz file, or the only one to a\n"
              ".npy file, in place of printing them",
              [&](auto &path) { request.output = path; }, 'o'},
             {"entry", "NAME", "the graph to run, if there are several and it is not main",
              [&](auto &name) { request.entry = name; }},
             {"list", nullptr, "show the entries with their inputs and results, and stop",
              [&](auto &) { request.lists = true; }},
             {"interpret", nullptr, "run on the reference interpreter",
              [&](auto &) { request.options.interpret = true; }},
             {"device", "DEVICE", "cpu, cuda, cuda:N or auto",
              [&](auto &name) { request.options.device = name == "cuda" ? "cuda:0" : name; }},
             {"benchmark", "[=SECONDS]", "then time more calls, by default for a second",
              [&](auto &text) { request.benchmarkSeconds = parseSeconds(text); }},
             {"profile", "[=FILE]",
              "then show the time of each loop and kernel in one more call,\n"
              "and write a trace for Perfetto",
              [&](auto &path) { request.profile = path; }}}};
  return tool.main(argc, argv, [&](auto &path, auto &model) { run(request, path, model); });
}

} // namespace graphjit::tools
