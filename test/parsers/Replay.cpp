// Stands in for libFuzzer: runs a target once on each file that it is given.

#include "runtime/formats/Files.h"
#include "test/parsers/Target.h"

#include <cstdio>

int main(int argc, char **argv) {
  using namespace graphjit;
  parsers::require(argc > 1);
  for (const char *path : absl::Span(argv + 1, argc - 1)) {
    std::fprintf(stderr, "%s\n", path);
    parsers::try_input(runtime::read_whole_file(path).value());
  }
}
