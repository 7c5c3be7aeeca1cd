// The instruction sets that the vector code is compiled for, and the choice among them at run time.
//
// CMake compiles each per-ISA source once a set, inside the namespace pozzolan::POZZOLAN_ISA. Such a source
// should keep to raw pointers and its own templates: the linker keeps one copy of an inline function that
// lives outside that namespace, and it could be the AVX-512 one.
#pragma once

#include <atomic>
#include <string>
#include <vector>

namespace pozzolan {

/// On 64-bit Arm the baseline is NEON, and goes by that name.
enum class Isa { baseline, avx2, avx512 };

inline std::atomic<Isa> active_isa{Isa::baseline};

/// The sets that this processor runs, best first.
std::vector<std::string> available_isas();
std::string active_isa_name();
/// Throws std::invalid_argument unless `name` is available.
void use_isa(const std::string& name);

}  // namespace pozzolan

// POZZOLAN_PER_ISA(declarations) declares functions in every set's namespace;
// POZZOLAN_ACTIVE(name) is the active set's function of that name.
#if defined(__x86_64__)
#define POZZOLAN_PER_ISA(...) \
  namespace baseline {        \
  __VA_ARGS__                 \
  }                           \
  namespace avx2 {            \
  __VA_ARGS__                 \
  }                           \
  namespace avx512 {          \
  __VA_ARGS__                 \
  }
#define POZZOLAN_ACTIVE(name)                                                   \
  (::pozzolan::active_isa == ::pozzolan::Isa::avx512 ? ::pozzolan::avx512::name \
   : ::pozzolan::active_isa == ::pozzolan::Isa::avx2 ? ::pozzolan::avx2::name   \
                                                     : ::pozzolan::baseline::name)
#else
#define POZZOLAN_PER_ISA(...) \
  namespace baseline {        \
  __VA_ARGS__                 \
  }
#define POZZOLAN_ACTIVE(name) (::pozzolan::baseline::name)
#endif
