// The datasets that pipelines start from. The caller has checked the arguments.

#pragma once

#include "runtime/data/Dataset.h"
#include "runtime/formats/Csv.h"

namespace graphjit::runtime {

/// The elements that `lookup` gives for the indices below `facts.count`.
DatasetRef indexed(Dataset::Facts facts, const Dataset::Lookup &lookup);
DatasetRef range(int64_t start, int64_t step, int64_t count);
/// The rows of arrays that have the same first size.
DatasetRef slices(Arrays arrays);

/// The index at `position` of a random order of `count`. A Feistel network permutes the numbers
/// below a power of four, and is applied until one is in range. So an order takes no memory.
int64_t permute(uint64_t position, uint64_t count, uint64_t seed);
/// The elements of `source`, which has a lookup, in that order.
CursorPtr open_permuted(const Pass &pass, const Dataset &source, uint64_t seed);

/// One file is open at a time.
DatasetRef tfrecords(const std::vector<std::string> &paths, int64_t max_bytes);
DatasetRef text_lines(const std::vector<std::string> &paths, std::string encoding,
                      int64_t max_bytes);
DatasetRef csv(const std::string &path, CsvLayout layout, const CsvOptions &options);

/// Sets the parts of the next element, or the failure that ends the pass. False at the end.
using Generator = std::function<bool(Item &)>;
/// `start` is called for each pass. An iterator that is inside a pass cannot be saved.
DatasetRef generated(std::function<Generator()> start, ElementType type);

/// The files that a shell pattern matches, sorted, or else the file of that very name.
absl::StatusOr<std::vector<std::string>> match_files(const std::string &pattern);

} // namespace graphjit::runtime
