#include "runtime/aot/Processor.h"

#include "runtime/aot/Message.h"
#include "runtime/core/Text.h"

#include <string.h>

#if defined(__x86_64__)
#include <cpuid.h>
#else
#include <sys/auxv.h>
#endif

namespace graphjit::runtime {
namespace {

/// Where a feature's bit is: a leaf and a register of CPUID, or a word of the auxiliary vector.
enum Word : uint8_t { ecx_1, ebx_7, ecx_7, edx_7, eax_7_1, edx_7_1, ecx_extended, hwcap, hwcap2 };

/// The bits of XCR0 by which the system says that it saves a feature's registers.
constexpr uint32_t ymm = 0x6;
constexpr uint32_t zmm = 0xe6;
constexpr uint32_t more_integers = 1 << 19;

struct Feature {
  const char *name;
  Word word;
  uint8_t bit;
  uint32_t registers = 0;
};

// clang-format off
constexpr Feature features[] = {
    {"sse3", ecx_1, 0}, {"pclmul", ecx_1, 1}, {"ssse3", ecx_1, 9}, {"fma", ecx_1, 12, ymm},
    {"sse4.1", ecx_1, 19}, {"sse4.2", ecx_1, 20}, {"movbe", ecx_1, 22}, {"popcnt", ecx_1, 23},
    {"avx", ecx_1, 28, ymm}, {"f16c", ecx_1, 29, ymm},
    {"bmi", ebx_7, 3}, {"avx2", ebx_7, 5, ymm}, {"bmi2", ebx_7, 8}, {"avx512f", ebx_7, 16, zmm},
    {"avx512dq", ebx_7, 17, zmm}, {"adx", ebx_7, 19}, {"avx512ifma", ebx_7, 21, zmm},
    {"avx512cd", ebx_7, 28, zmm}, {"avx512bw", ebx_7, 30, zmm}, {"avx512vl", ebx_7, 31, zmm},
    {"avx512vbmi", ecx_7, 1, zmm}, {"avx512vbmi2", ecx_7, 6, zmm}, {"gfni", ecx_7, 8},
    {"vpclmulqdq", ecx_7, 10, ymm}, {"avx512vnni", ecx_7, 11, zmm},
    {"avx512bitalg", ecx_7, 12, zmm}, {"avx512vpopcntdq", ecx_7, 14, zmm},
    {"avx512fp16", edx_7, 23, zmm},
    {"avxvnni", eax_7_1, 4, ymm}, {"avx512bf16", eax_7_1, 5, zmm}, {"avxifma", eax_7_1, 23, ymm},
    {"avxvnniint8", edx_7_1, 4, ymm}, {"avxneconvert", edx_7_1, 5, ymm},
    {"avxvnniint16", edx_7_1, 10, ymm}, {"egpr", edx_7_1, 21, more_integers},
    {"sahf", ecx_extended, 0}, {"lzcnt", ecx_extended, 5}, {"sse4a", ecx_extended, 6},
    {"xop", ecx_extended, 11, ymm}, {"fma4", ecx_extended, 16, ymm}, {"tbm", ecx_extended, 21},

    {"neon", hwcap, 1}, {"lse", hwcap, 8}, {"fullfp16", hwcap, 10}, {"rdm", hwcap, 12},
    {"jsconv", hwcap, 13}, {"complxnum", hwcap, 14}, {"rcpc", hwcap, 15}, {"sha3", hwcap, 17},
    {"dotprod", hwcap, 20}, {"sve", hwcap, 22}, {"fp16fml", hwcap, 23}, {"rcpc-immo", hwcap, 26},
    {"flagm", hwcap, 27},
    {"sve2", hwcap2, 1}, {"sve-bitperm", hwcap2, 4}, {"fptoint", hwcap2, 8}, {"i8mm", hwcap2, 13},
    {"bf16", hwcap2, 14}, {"cssc", hwcap2, 34}, {"sve2p1", hwcap2, 36}, {"mops", hwcap2, 43},
    {"hbc", hwcap2, 44}, {"rcpc3", hwcap2, 46}, {"lut", hwcap2, 49}, {"faminmax", hwcap2, 50},
};
// clang-format on

const Feature *find(const char *name, size_t length) {
  for (const Feature &feature : features)
    if (strlen(feature.name) == length && memcmp(feature.name, name, length) == 0)
      return &feature;
  return nullptr;
}

struct Processor {
  Processor() {
#if defined(__x86_64__)
    struct Leaf {
      unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
      Leaf(unsigned leaf, unsigned part) { __get_cpuid_count(leaf, part, &eax, &ebx, &ecx, &edx); }
    };
    Leaf basic(1, 0), structured(7, 0), further(7, 1), extended(0x80000001, 0);
    words[ecx_1] = basic.ecx;
    words[ebx_7] = structured.ebx;
    words[ecx_7] = structured.ecx;
    words[edx_7] = structured.edx;
    words[eax_7_1] = further.eax;
    words[edx_7_1] = further.edx;
    words[ecx_extended] = extended.ecx;
    if (basic.ecx & bit_OSXSAVE)
      __asm__("xgetbv" : "=a"(registers) : "c"(0) : "edx");
#else
    words[hwcap] = getauxval(AT_HWCAP);
    words[hwcap2] = getauxval(AT_HWCAP2);
#endif
  }

  bool has(const Feature &feature) const {
    return (words[feature.word] >> feature.bit & 1) && (feature.registers & ~registers) == 0;
  }

  uint64_t words[hwcap2 + 1] = {};
  uint32_t registers = 0;
};

} // namespace

bool is_instruction_set(const char *feature) { return find(feature, strlen(feature)); }

gj_status check_processor(const gj_library &library) {
  Processor processor;
  Text lacking;
  for (const char *name = library.features; *name; name += *name == ',') {
    size_t length = strcspn(name, ",");
    if (const Feature *feature = find(name, length); !feature || !processor.has(*feature))
      lacking.printf("%s%.*s", lacking.size() ? ", " : "", static_cast<int>(length), name);
    name += length;
  }
  if (lacking.size() == 0)
    return GJ_OK;
  return refuse(GJ_UNSUPPORTED,
                "%s was compiled for the processor %s, and this one lacks %s; compile it again "
                "with another --cpu",
                library.stamp->name, library.cpu, lacking.c_str());
}

} // namespace graphjit::runtime
