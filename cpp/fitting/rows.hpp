// What the per-ISA loops of fitting share.
#pragma once

#include "fitting/loops.hpp"
#include "simd/real.hpp"

namespace pozzolan::POZZOLAN_ISA {
namespace {

using Rows = Real<4>;
static_assert(fitting::kPadding % Rows::size == 0);

POZZOLAN_INLINE Batch folded(Rows x, auto combine) {
  return combine(combine(x.v[0], x.v[1]), combine(x.v[2], x.v[3]));
}

POZZOLAN_INLINE double sum(Rows x) {
  return xsimd::reduce_add(folded(x, [](Batch a, Batch b) { return a + b; }));
}

POZZOLAN_INLINE double least(Rows x) {
  return xsimd::reduce_min(folded(x, [](Batch a, Batch b) { return xsimd::min(a, b); }));
}

}  // namespace
}  // namespace pozzolan::POZZOLAN_ISA
