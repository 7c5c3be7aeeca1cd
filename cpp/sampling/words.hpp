// What the loops over random words share.
#pragma once

#include "sampling/sampler.hpp"

// The compiler vectorises such a loop, unless it unrolls it first.
#define POZZOLAN_EACH_LANE(r, count) _Pragma("GCC unroll 1") for (std::size_t r = 0; r < count; ++r)

namespace pozzolan::POZZOLAN_ISA {

using Word = std::uint32_t;

/// The middle of the `word`th of 2^32 equal cells.
inline double to_uniform(Word word) {
  const double centred = static_cast<std::int32_t>(word ^ 0x80000000);
#if defined(__FP_FAST_FMA)
  return __builtin_fma(centred, 0x1p-32, 0.5 + 0x1p-33);  // exact either way
#else
  return centred * 0x1p-32 + (0.5 + 0x1p-33);
#endif
}

}  // namespace pozzolan::POZZOLAN_ISA
