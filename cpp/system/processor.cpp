// __builtin_cpu_supports would be shorter, but not every compiler's run-time library has it.
#include "system/processor.hpp"

#if defined(__x86_64__)
#include <cpuid.h>
#endif

namespace pozzolan::system {

#if defined(__x86_64__)
namespace {

bool has_all(unsigned found, unsigned wanted) { return (found & wanted) == wanted; }

bool has_features(unsigned wanted) {
  unsigned eax, ebx, ecx, edx;
  return __get_cpuid(1, &eax, &ebx, &ecx, &edx) && has_all(ecx, wanted);
}

bool has_extended_features(unsigned wanted) {
  unsigned eax, ebx, ecx, edx;
  return __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) && has_all(ebx, wanted);
}

/// The registers that the system saves when it switches threads, as bits of XCR0.
constexpr unsigned kYmmRegisters = 0x06, kZmmRegisters = 0xe0;

/// Needs OSXSAVE.
bool saves(unsigned registers) {
  unsigned low, high;
  asm volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
#if defined(__APPLE__)
  low |= kZmmRegisters;  // macOS starts to save them when a thread first uses them
#endif
  return has_all(low, registers);
}

}  // namespace

bool has_avx2() {
  return has_features(bit_OSXSAVE | bit_AVX | bit_FMA) && has_extended_features(bit_AVX2) &&
         saves(kYmmRegisters);
}

bool has_avx512() {
  return has_avx2() && saves(kZmmRegisters) &&
         has_extended_features(bit_AVX512F | bit_AVX512CD | bit_AVX512DQ | bit_AVX512BW | bit_AVX512VL);
}
#else
bool has_avx2() { return false; }
bool has_avx512() { return false; }
#endif

}  // namespace pozzolan::system
