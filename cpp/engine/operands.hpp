// An instruction's operands, as the code that tools/generate.py writes reads them.
#pragma once

#include "engine/kernel.hpp"
#include "simd/ops.hpp"

#define SLOT(k) \
  Slot { slots[step.operand[k]] }
#define SCALAR(k) \
  Scalar { frame.scalars[step.operand[k]] }

namespace pozzolan::POZZOLAN_ISA {

struct Slot {
  const double* rows;
  template <int N>
  POZZOLAN_INLINE Real<N> at(std::size_t row) const {
    return Real<N>::load(rows + row);
  }
};

struct Scalar {
  double value;
  template <int N>
  POZZOLAN_INLINE Real<N> at(std::size_t) const {
    return value;
  }
};

}  // namespace pozzolan::POZZOLAN_ISA
