#include "runtime/hostcalls/Checkpoint.h"

#include "runtime/data/Iterator.h"
#include "runtime/formats/Files.h"
#include "runtime/formats/Safetensors.h"
#include "runtime/ranks/Job.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <deque>

namespace graphjit::runtime {
namespace {

/// What a file will hold. It refers to the values that it is given.
struct Contents {
  Failure add(absl::Span<const std::string> names, absl::Span<const gj_tensor> values) {
    auto refuse = [&](const std::string &name, absl::string_view reason) {
      return fail({GJ_VALUE_ERROR, absl::StrCat("cannot save `", name, "`: ", reason)});
    };
    for (size_t i = 0; i < values.size(); ++i) {
      const gj_tensor &value = values[i];
      StoredTensor stored{
          value.dtype,
          {value.shape, value.shape + value.rank},
          {static_cast<char *>(value.data), static_cast<size_t>(byte_count(value))}};
      if (is_handle(value.dtype)) {
        auto *iterator = dynamic_cast<Iterator *>(Object::of(handles_in(value)[0]));
        if (!iterator)
          return refuse(names[i], "of all resources, only an iterator has a position");
        try {
          const std::string &position = kept.emplace_back(iterator->save());
          stored = {GJ_UINT8, {std::ssize(position)}, position};
        } catch (const Archive::Refusal &refusal) {
          return refuse(names[i], refusal.message);
        }
      }
      if (!tensors.emplace(names[i], std::move(stored)).second)
        return refuse(names[i], "two values have that name");
    }
    return nullptr;
  }

  /// Replaces the value of `name` by one for each rank.
  void split(const std::string &name, std::vector<std::string> each, bool is_position) {
    StoredTensor stored = tensors.extract(name).mapped();
    for (int rank = 0; rank < std::ssize(each); ++rank) {
      stored.bytes = kept.emplace_back(std::move(each[rank]));
      if (is_position)
        stored.shape = {std::ssize(stored.bytes)};
      tensors.emplace(name_on_rank(name, rank, static_cast<int>(each.size())), stored);
    }
  }

  Failure write(const std::string &path) const {
    absl::StatusOr<SafetensorsImage> image = lay_out_safetensors(tensors);
    absl::Status status = image.ok() ? replace_file(path, image->pieces()) : image.status();
    return status.ok() ? nullptr : fail(error_of(status, "cannot write " + path));
  }

  StoredTensors tensors;
  std::deque<std::string> kept;
};

/// Gives all ranks the failure of the first that has one.
Failure share_failure(const ranks::Call &call, const Failure &own) {
  std::string text = own ? static_cast<char>(own->status) + own->message : "";
  std::vector<std::string> all = ranks::Job::get().share(call, text);
  for (size_t rank = 0; rank < all.size(); ++rank)
    if (!all[rank].empty())
      return fail({static_cast<unsigned char>(all[rank][0]),
                   absl::StrCat("on rank ", rank, ": ", all[rank].substr(1))});
  return nullptr;
}

} // namespace

Failure save_checkpoint(const std::string &path, absl::Span<const std::string> names,
                        absl::Span<const gj_tensor> values) {
  Contents contents;
  Failure failure = contents.add(names, values);
  return failure ? failure : contents.write(path);
}

std::string name_on_rank(absl::string_view name, int rank, int size) {
  return absl::StrCat(name, "@", rank, "/", size);
}

Failure save_job_checkpoint(const std::string &path, absl::Span<const std::string> names,
                            absl::Span<const gj_tensor> values, const char *where) {
  ranks::Job &job = ranks::Job::get();
  Contents contents;
  ranks::Call call(absl::StrCat("save_checkpoint of ", names.size(), " values to ", path), {where});
  if (Failure failure = share_failure(call, contents.add(names, values)))
    return failure;
  for (size_t i = 0; i < values.size(); ++i) {
    bool is_position = is_handle(values[i].dtype);
    if (!is_position && values[i].dtype != GJ_UINT64)
      continue;
    std::string shape = absl::StrJoin(values[i].shape, values[i].shape + values[i].rank, ", ");
    std::vector<std::string> each =
        job.share({absl::StrCat("save_checkpoint of ", names[i], "[", shape, "]"), {where}},
                  std::string(contents.tensors.at(names[i]).bytes));
    if (std::ranges::count(each, each[0]) != job.size)
      contents.split(names[i], std::move(each), is_position);
  }
  return share_failure(call, job.rank == 0 ? contents.write(path) : nullptr);
}

} // namespace graphjit::runtime
