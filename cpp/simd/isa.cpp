#include "simd/isa.hpp"

#include <stdexcept>

#include "system/processor.hpp"

namespace pozzolan {
namespace {

#if defined(__x86_64__)
constexpr const char* kNames[] = {"baseline", "avx2", "avx512"};
#else
constexpr const char* kNames[] = {"neon"};
#endif

int best_isa() {
  static const int best = system::has_avx512() ? 2 : system::has_avx2() ? 1 : 0;
  return best;
}

}  // namespace

std::vector<std::string> available_isas() {
  std::vector<std::string> names;
  for (int isa = best_isa(); isa >= 0; --isa) names.emplace_back(kNames[isa]);
  return names;
}

std::string active_isa_name() { return kNames[static_cast<int>(active_isa.load())]; }

void use_isa(const std::string& name) {
  for (int isa = best_isa(); isa >= 0; --isa) {
    if (name == kNames[isa] || (name == "baseline" && isa == 0)) {
      active_isa = static_cast<Isa>(isa);
      return;
    }
  }
  throw std::invalid_argument("This processor cannot run the instruction set " + name + ".");
}

}  // namespace pozzolan
